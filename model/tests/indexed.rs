//! The indexed judge gives the verdicts of the plain one, without its passes over the store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Action, Budget, Constraints, Event, Group, HostPort, Key, Kind, Membership, Node, Object,
    Phase, Place, Pod, PodTerm, Quantity, Queue, ResourceName, Resources, Selector, Timestamp, Uid,
};
use quiesce_model::{IndexedJudge, Property};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

type Pods = BTreeMap<Uid, Arc<Pod>>;

fn cpus(count: usize) -> Resources {
    [(ResourceName::CPU, Quantity(count as u128))].into_iter().filter(|_| count > 0).collect()
}

fn seen(pod: &Pod) -> Event {
    Event::Seen { object: Object::Pod(Arc::new(pod.clone())) }
}

fn anti_affinity(topology_key: &str) -> Arc<Constraints> {
    let term = PodTerm {
        selector: Some(Selector::default()),
        namespaces: vec!["default".into()],
        namespace_selector: None,
        topology_key: topology_key.into(),
    };
    Arc::new(Constraints { anti_affinity: vec![term], ..Constraints::default() })
}

/// Makes up changes to a few objects, with no regard to what a cluster would do.
struct Dice(ChaCha8Rng);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn name<T: for<'a> From<&'a str>>(&mut self, prefix: &str, among: usize) -> T {
        format!("{prefix}{}", self.below(among)).as_str().into()
    }

    fn amount(&mut self, one_in: usize, most: usize) -> Resources {
        if self.one_in(one_in) { cpus(1 + self.below(most)) } else { Resources::NONE }
    }

    fn membership(&mut self) -> Membership {
        match self.below(8) {
            0 => Membership::Foreign,
            1 => Membership::Solo { gang: self.name("s", 2), queue: self.name("q", 4) },
            2 => Membership::Labelled { gang: "l".into(), queue: self.name("q", 4), min: 2 },
            _ => Membership::Group { gang: self.name("g", 4) },
        }
    }

    fn pod(&mut self, pods: &Pods) -> Pod {
        let uid: Uid = self.name("p", 14);
        let Some(mut pod) = pods.get(&uid).map(|it| Pod::clone(it)) else {
            return self.new_pod(uid);
        };
        match self.below(12) {
            0 => (pod.terminating, pod.stuck) = (true, self.one_in(2)),
            1 | 2 => pod.phase = Phase::Succeeded,
            3 => pod.phase = Phase::Failed,
            4 => pod.membership = self.membership(),
            _ => pod.gated = false,
        }
        pod
    }

    fn new_pod(&mut self, uid: Uid) -> Pod {
        let mut pod = Pod {
            name: uid.as_str().into(),
            uid,
            created: Timestamp(self.below(5) as i64),
            membership: self.membership(),
            min: if self.one_in(12) { 3 } else { 0 },
            role: self.name("r", 2),
            requests: cpus(1 + self.below(2)),
            node: self.one_in(3).then(|| self.name("n", 3)),
            gated: self.one_in(12),
            never_evicts: self.one_in(4),
            ..Pod::default()
        };
        pod.topology.required = self.one_in(4).then(|| "rack".into());
        if self.one_in(12) {
            pod.constraints = anti_affinity("rack");
        } else if self.one_in(6) {
            let port = HostPort { port: 80, protocol: "TCP".into(), address: None };
            Arc::make_mut(&mut pod.constraints).ports.push(port);
        }
        pod
    }

    fn object(&mut self, pods: &Pods) -> Object {
        match self.below(20) {
            0 | 1 => Object::Node(Arc::new(Node {
                name: self.name("n", 3),
                allocatable: cpus(3 + self.below(6)),
                labels: [("rack".into(), self.name("r", 2))].into(),
                cordoned: self.one_in(12),
                ..Node::default()
            })),
            2..5 => Object::Queue(Arc::new(Queue {
                name: self.name("q", 5),
                parent: self.one_in(4).then(|| if self.one_in(9) { "q0" } else { "q4" }.into()),
                limit: self.amount(2, 6),
                reserved: self.amount(4, 8),
                guaranteed: self.amount(1, 6),
                reclaimable: !self.one_in(6),
                closed: self.one_in(12),
                namespaces: self.one_in(12).then(Vec::new),
                ..Queue::default()
            })),
            5..8 => Object::Group(Arc::new(Group {
                name: self.name("g", 4),
                uid: if self.one_in(6) { "new" } else { "old" }.into(),
                queue: self.name("q", 4),
                min: 1 + self.below(2) as u32,
                role_min: self.one_in(3).then(|| ("r0".into(), 1)).into_iter().collect(),
                min_resources: self.amount(4, 4),
                awaits_admission: self.one_in(8),
                ..Group::default()
            })),
            8 if self.one_in(4) => Object::Budget(Arc::new(Budget {
                name: "b".into(),
                selector: Selector::default(),
                allowed: 1,
                desired_healthy: 0,
            })),
            _ => Object::Pod(Arc::new(self.pod(pods))),
        }
    }

    fn event(&mut self, pods: &Pods) -> Event {
        match self.object(pods) {
            object if self.one_in(300) => {
                Event::Listed { kind: Kind::Budget, objects: vec![object] }
            }
            object if self.one_in(6) => Event::Gone { key: object.key() },
            object => Event::Seen { object },
        }
    }
}

/// Calls `ask` at each step of seeded histories, once it has held the judge to a plain one.
fn at_each_step(mut ask: impl FnMut(&IndexedJudge, &Pods, &mut Dice)) {
    for seed in 0..100 {
        let (mut dice, mut indexed) = (Dice(ChaCha8Rng::seed_from_u64(seed)), IndexedJudge::new());
        let (mut plain, mut pods) = (indexed.to_judge([]), Pods::new());
        for _ in 0..200 {
            let mut event = dice.event(&pods);
            if let Event::Seen { object: Object::Pod(pod) } = &event
                && pod.node.is_none()
                && dice.one_in(2)
            {
                let place = Place { pod: pod.reference(), node: dice.name("n", 3) };
                event = seen(&Pod { node: Some(place.node.clone()), ..Pod::clone(pod) });
                indexed.note_bind(&place);
                plain.observe_action(&Action::Bind { places: vec![place] }).unwrap();
            }
            match &event {
                Event::Seen { object: Object::Pod(it) } => pods.insert(it.uid.clone(), it.clone()),
                Event::Gone { key: Key::Pod(pod) } => pods.remove(&pod.uid),
                _ => None,
            };
            indexed.observe_event(&event);
            plain.observe_event(&event);
            assert_eq!(indexed.to_judge([]), plain, "seed {seed}, after {event:?}");
            ask(&indexed, &pods, &mut dice);
        }
    }
}

#[test]
fn no_bind_that_the_specification_forbids_is_plainly_allowed() {
    let (mut allowed, mut broken) = (0, BTreeSet::new());
    at_each_step(|indexed, pods, dice| {
        for pod in pods.values().filter(|pod| pod.node.is_none()) {
            let place = Place { pod: pod.reference(), node: dice.name("n", 3) };
            let (is_plain, mut plain) =
                (indexed.plainly_allows(&place), indexed.to_judge(IndexedJudge::OF_ONE_BIND));
            let found = plain.observe_action(&Action::Bind { places: vec![place] });
            assert!(found.is_ok() || !is_plain, "{found:?} in {plain:?}");
            allowed += usize::from(is_plain);
            broken.extend(found.err().map(|violation| violation.property));
        }
    });
    assert!(allowed > 1000 && broken == IndexedJudge::OF_ONE_BIND.into(), "{allowed} {broken:?}");
}

#[test]
fn a_start_is_judged_from_its_gang_as_from_the_whole_store() {
    let mut broken = 0;
    at_each_step(|indexed, pods, dice| {
        for pod in pods.values().filter(|pod| pod.node.is_none() && pod.gang().is_some()) {
            let judge = indexed.judge_of_start(&pod.reference());
            let place = Place { pod: pod.reference(), node: dice.name("n", 3) };
            let bind = Action::Bind { places: vec![place] };
            let found = judge.map_or(Ok(()), |mut judge| judge.observe_action(&bind));
            assert_eq!(found, indexed.to_judge([Property::GangStart]).observe_action(&bind));
            broken += usize::from(found.is_err());
        }
    });
    assert!(broken > 100, "{broken}");
}

#[test]
fn an_eviction_is_judged_from_an_excerpt_as_from_the_whole_store() {
    let mut broken = 0;
    at_each_step(|indexed, pods, dice| {
        let bound = pods.values().filter(|pod| pod.node.is_some() && dice.one_in(4));
        let victims: Vec<_> = bound.map(|pod| pod.reference()).collect();
        let (object, mut plain) =
            (dice.object(pods), indexed.to_judge([Property::EvictionPermitted]));
        let arrives = matches!(object, Object::Pod(_) | Object::Group(_));
        let arrivals = Vec::from_iter(arrives.then_some(Event::Seen { object }));
        arrivals.iter().for_each(|event| plain.observe_event(event));
        let found = indexed.judge_eviction(&arrivals, &victims);
        let evict = Action::Evict { pods: victims, claimant: None };
        assert_eq!(found, plain.observe_action(&evict), "{plain:?}");
        broken += usize::from(found.is_err());
    });
    assert!(broken > 100, "{broken}");
}

/// Each of them fills its nodes and its queues to the brim.
#[test]
fn no_bind_in_a_large_cluster_takes_a_pass_over_the_store() {
    const PODS: usize = 1000;
    for (gangs, nodes, queues) in [(1, 1, 1), (1, PODS, 1), (PODS, 1, 1), (PODS, PODS, PODS)] {
        let (mut judge, name) = (IndexedJudge::new(), |at: usize| at.to_string());
        let top = Queue { name: "top".into(), limit: cpus(PODS), ..Queue::default() };
        let queue = |at| Queue {
            name: name(at).as_str().into(),
            parent: Some(top.name.clone()),
            limit: cpus(PODS / queues),
            reserved: cpus(PODS / queues),
            ..Queue::default()
        };
        let node = |at| Node {
            name: name(at).as_str().into(),
            allocatable: cpus(PODS / nodes),
            labels: [("host".into(), name(at).into()), ("zone".into(), "z".into())].into(),
            ..Node::default()
        };
        let group = |at| Group {
            name: name(at).as_str().into(),
            queue: name(at % queues).as_str().into(),
            min_resources: cpus(PODS / gangs),
            ..Group::default()
        };
        let objects =
            (0..queues).map(queue).chain([top.clone()]).map(|it| Object::Queue(it.into()));
        let objects = objects.chain((0..nodes).map(|at| Object::Node(node(at).into())));
        for object in objects.chain((0..gangs).map(|at| Object::Group(group(at).into()))) {
            judge.observe_event(&Event::Seen { object });
        }
        for at in 0..PODS {
            let mut pod = Pod {
                uid: name(at).as_str().into(),
                membership: Membership::Group { gang: name(at % gangs).as_str().into() },
                requests: cpus(1),
                constraints: if nodes == PODS { anti_affinity("host") } else { Arc::default() },
                ..Pod::default()
            };
            pod.topology.required = Some("zone".into());
            judge.observe_event(&seen(&pod));
            let place = Place { pod: pod.reference(), node: name(at % nodes).as_str().into() };
            assert!(judge.plainly_allows(&place), "{at} of {gangs}, {nodes} and {queues}");
            judge.note_bind(&place);
            judge.observe_event(&seen(&Pod { node: Some(place.node), ..pod }));
        }
    }
}
