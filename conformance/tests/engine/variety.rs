//! Many small clusters that differ in everything a queue or a gang can say, judged by the model.

use quiesce_api::{POOL_LABELS, Quantity, Queue, ResourceName, Resources};
use quiesce_model::Scenario;
use quiesce_model::scenario::{
    Arrival, Bounds, Change, Fault, GangKind, GangSpec, MemberSpec, NodeSpec, Replacement,
    Subgroups,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::histories::{amounts, play};

/// Each queue with its parent.
const TREE: [(&str, Option<&str>); 7] = [
    ("org", None),
    ("team", Some("org")),
    ("a", Some("team")),
    ("b", Some("team")),
    ("c", Some("org")),
    ("d", None),
    ("e", None),
];
const LEAVES: [&str; 5] = ["a", "b", "c", "d", "e"];

struct Generator(ChaCha8Rng);

impl Generator {
    fn below(&mut self, bound: u32) -> u32 {
        self.0.random_range(0..bound)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn queue(&mut self, (name, parent): (&str, Option<&str>)) -> Queue {
        let gpus = self.below(2) * self.below(6);
        let limit = [("gpu".into(), Quantity((gpus + self.below(4)).into()))];
        Queue {
            name: name.into(),
            parent: parent.map(Into::into),
            weight: self.below(4),
            reserved: amounts(0, if self.one_in(6) { gpus / 2 } else { 0 }),
            guaranteed: amounts(u32::from(self.one_in(6)) * 3, gpus),
            limit: if self.one_in(6) { Resources::from_iter(limit) } else { Resources::NONE },
            reclaimable: !self.one_in(10),
            closed: self.one_in(40),
            ..Queue::default()
        }
    }

    fn members(&mut self, role: &str) -> MemberSpec {
        let (count, cpu) = (1 + self.below(3), self.below(3));
        MemberSpec {
            role: role.into(),
            count,
            requests: amounts(cpu, u32::from(cpu == 0) + self.below(2)),
            min: self.below(2) * self.below(count + 1),
            ..MemberSpec::default()
        }
    }

    fn gang(&mut self, at: u32) -> GangSpec {
        let kinds = [GangKind::Solo, GangKind::Labelled, GangKind::Group, GangKind::Group];
        let kind = kinds[self.below(4) as usize];
        let roles = if self.one_in(4) { &["lead", "work"][..] } else { &["work"] };
        let mut members: Vec<_> = roles.iter().map(|role| self.members(role)).collect();
        if kind != GangKind::Group {
            for role in &mut members {
                role.min = 0;
            }
        }
        let size = members.iter().map(|members| members.count).sum();
        let promises = kind == GangKind::Group && self.one_in(6);
        GangSpec {
            name: format!("g{at}").as_str().into(),
            kind,
            queue: Some(LEAVES[self.below(5) as usize].into()),
            priority: self.below(3) as i32,
            min: Some(1 + self.below(size)),
            members,
            min_resources: amounts(0, if promises { 3 } else { 0 }),
            replaces: if self.one_in(4) {
                Replacement::WhileExiting
            } else {
                Replacement::AfterExit
            },
            required_topology: self.one_in(8).then(|| "rack".into()),
            protected: self.one_in(12),
            never_evicts: self.one_in(12),
            arrives: Arrival::AtStart,
            ..GangSpec::default()
        }
    }

    fn node(&mut self, at: u32) -> NodeSpec {
        NodeSpec {
            name: format!("n{at}").as_str().into(),
            allocatable: amounts(2 + self.below(4), 1 + self.below(4)),
            labels: [("rack".into(), format!("r{}", at / 2))].into(),
            absent: false,
        }
    }

    /// The later gangs arrive when the cluster is full, so that they have to claim their room.
    fn scenario(&mut self) -> Scenario {
        let gangs: Vec<_> = (0..4 + self.below(3)).map(|at| self.gang(at)).collect();
        let submit = |gang: &GangSpec| [Change::Settle, Change::Submit(gang.name.clone())];
        let mut script: Vec<_> = gangs[2..].iter().flat_map(submit).collect();
        let edited = TREE[self.below(7) as usize];
        script.extend([Change::SetQueue(self.queue(edited)), Change::Finish("g0".into())]);
        let fault = Fault::ALL[self.below(Fault::ALL.len() as u32) as usize];
        Scenario {
            name: "variety".into(),
            nodes: (0..1 + self.below(3)).map(|at| self.node(at)).collect(),
            queues: TREE.map(|queue| self.queue(queue)).into(),
            gangs,
            script,
            bounds: Bounds { faults: [(fault, 1)].into(), ..Bounds::default() },
            ..Scenario::default()
        }
    }

    /// The same with subgroups, preferences and minimum run times.
    fn scenario_with_placement(&mut self) -> Scenario {
        let mut scenario = self.scenario();
        scenario.script.retain(|change| !matches!(change, Change::SetQueue(_)));
        for queue in &mut scenario.queues {
            queue.min_run_time = self.one_in(3).then(|| 60 * self.below(2));
        }
        for members in scenario.gangs.iter_mut().flat_map(|gang| &mut gang.members) {
            members.cooldown = u32::from(self.one_in(6));
            if self.one_in(4) {
                members.preferred_nodes.insert("rack".into(), "r1".into());
            }
            if self.one_in(2) {
                let required_topology = self.one_in(2).then(|| "rack".into());
                let size = (1 + self.below(2)).try_into().unwrap();
                members.subgroups = Some(Subgroups { size, required_topology });
            }
        }
        scenario
    }

    fn pool(&mut self, pools: u32) -> String {
        format!("p{}", self.below(pools))
    }

    fn name_pools(&mut self, queue: &mut Queue) {
        for (amounts, rarity) in [(&mut queue.guaranteed, 2), (&mut queue.limit, 8)] {
            for _ in 0..2 {
                let resource = ResourceName::new(if self.one_in(8) { "cpu" } else { "gpu" });
                let unit = if resource.is_cpu() { 1000 } else { 1 };
                let name = resource.in_pool(&self.pool(2).as_str().into());
                if self.one_in(rarity) {
                    amounts.set(&name, Quantity((unit * self.below(4)).into()));
                }
            }
        }
    }

    /// Queues name two of the nodes' three pools, and some members choose one.
    fn scenario_with_pools(&mut self) -> Scenario {
        let mut scenario =
            if self.one_in(3) { self.scenario_with_placement() } else { self.scenario() };
        scenario.nodes = (0..2 + self.below(3)).map(|at| self.node(at)).collect();
        for node in &mut scenario.nodes {
            node.labels.insert(POOL_LABELS[0].into(), self.pool(3));
        }
        let edited = scenario.script.iter_mut().filter_map(|change| match change {
            Change::SetQueue(queue) => Some(queue),
            _ => None,
        });
        for queue in scenario.queues.iter_mut().chain(edited) {
            if LEAVES.contains(&queue.name.as_str()) || self.one_in(3) {
                self.name_pools(queue);
            }
        }
        for members in scenario.gangs.iter_mut().flat_map(|gang| &mut gang.members) {
            if self.one_in(4) {
                members.node_selector.insert(POOL_LABELS[0].into(), self.pool(2));
            }
        }
        scenario
    }
}

#[test]
fn varied_subgroups_preferences_and_run_times_keep_every_property() {
    for seed in 0..100 {
        let scenario = Generator(ChaCha8Rng::seed_from_u64(seed)).scenario_with_placement();
        if let Err(failure) = play(&scenario, seed) {
            panic!("seed {seed}: {failure}\n{}", serde_json::to_string(&scenario).unwrap());
        }
    }
}

#[test]
fn varied_queues_and_gangs_keep_every_property() {
    for seed in 0..100 {
        let scenario = Generator(ChaCha8Rng::seed_from_u64(seed)).scenario();
        if let Err(failure) = play(&scenario, seed) {
            panic!("seed {seed}: {failure}\n{}", serde_json::to_string(&scenario).unwrap());
        }
    }
}

#[test]
fn varied_pools_keep_every_property() {
    for seed in 0..100 {
        let scenario = Generator(ChaCha8Rng::seed_from_u64(seed)).scenario_with_pools();
        if let Err(failure) = play(&scenario, seed) {
            panic!("seed {seed}: {failure}\n{}", serde_json::to_string(&scenario).unwrap());
        }
    }
}
