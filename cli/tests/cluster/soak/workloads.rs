//! Workloads of every kind, updates, drains and restarts, beside real controllers.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use quiesce_api::{Quantity, ResourceName};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::judge::{Evidence, declare, gang_snapshot};
use super::setting;
use crate::testbed::*;

const NODES: usize = 3;
const CPUS: usize = 4;
const QUEUES: [&str; 3] = ["a", "b", "c"];
/// From half this many on, demand is more than the nodes have.
const MAX_WORKLOADS: usize = 14;

/// A workload, and the budget that it may have.
struct Submitted {
    workload: Object,
    budget: Option<Object>,
}

struct Soak {
    bed: TestCluster,
    random: ChaCha8Rng,
    submitted: Vec<Submitted>,
    draining: Option<String>,
}

impl Soak {
    /// Takes a step, and returns what kind it was. Each draws the same numbers in every run.
    async fn step(&mut self, number: u64) -> &'static str {
        if let Some(node) = &self.draining {
            self.bed.evict_from(node).await;
        }
        let (roll, pick) = (self.random.random_range(0..100), self.random.random_range(0..1000));
        let count = self.submitted.len();
        match roll {
            _ if count < MAX_WORKLOADS / 2 => self.submit(&format!("w{number}")).await,
            0..3 => {
                self.bed.scheduler.restart(&self.bed.cluster, ["KILL", "TERM"][pick % 2]).await;
                "restart"
            }
            3..11 => self.toggle_drain(pick).await,
            11..21 => self.disturb(pick, |pod| Write::delete(pod)).await,
            21..25 => self.disturb(pick, |pod| TestCluster::ending(pod, 1)).await,
            25..40 => self.update(pick).await,
            40..70 => "pause",
            _ if count > MAX_WORKLOADS / 2 + pick % (MAX_WORKLOADS / 2) => {
                let Submitted { workload, budget } = self.submitted.remove(pick % count);
                for object in budget.iter().chain([&workload]) {
                    self.bed.send(Write::delete(object)).await;
                }
                "deletion"
            }
            _ => self.submit(&format!("w{number}")).await,
        }
    }

    async fn submit(&mut self, name: &str) -> &'static str {
        let manifest = random_workload(name, &mut self.random);
        let workload = self.bed.create(manifest).await;
        let mut protection = None;
        if is_service(&workload) && self.random.random_ratio(1, 3) {
            let manifest = budget(name, json!({"app": name}), self.random.random_range(1..=3));
            protection = Some(self.bed.create(manifest).await);
        }
        self.submitted.push(Submitted { workload, budget: protection });
        "submission"
    }

    async fn toggle_drain(&mut self, pick: usize) -> &'static str {
        if let Some(node) = self.draining.take() {
            self.bed.cordon(&node, false).await;
            return "uncordon";
        }
        let node = self.draining.insert(format!("n{}", pick % NODES + 1));
        self.bed.cordon(node, true).await;
        "drain"
    }

    /// Deletes or fails a pod, unless that has just changed.
    async fn disturb(&self, pick: usize, write: impl Fn(&Object) -> Write) -> &'static str {
        let serving = self.bed.serving(self.submitted[pick % self.submitted.len()].workload.name());
        if let Some(pod) = serving.get(pick / MAX_WORKLOADS % serving.len().max(1)) {
            _ = self.bed.try_send(write(pod)).await;
        }
        "lost pod"
    }

    async fn update(&self, pick: usize) -> &'static str {
        let all = self.submitted.iter().map(|submitted| &submitted.workload);
        let services: Vec<_> = all.filter(|workload| is_service(workload)).collect();
        let Some(service) = services.get(pick % services.len().max(1)) else { return "pause" };
        if pick < 600 {
            self.bed.roll(service).await;
            return "rolling update";
        }
        self.bed.send(Write::patch(service, json!({"spec": {"replicas": pick % 5}}))).await;
        "scaling"
    }
}

fn is_service(workload: &Object) -> bool {
    workload["kind"] != "Job"
}

fn random_workload(name: &str, random: &mut ChaCha8Rng) -> Value {
    let min = random.random_range(1..=3);
    let workload = Workload::new(name, min + random.random_range(0..=1))
        .cpu(["500m", "1", "1", "2"][random.random_range(0..4)])
        .priority(PRIORITIES[random.random_range(0..PRIORITIES.len())].0)
        // The last outlasts `--grace`.
        .exits_after_ms([0, 300, 1000, 3000][random.random_range(0..4)]);
    let workload = if random.random() { workload.exits_cleanly() } else { workload };
    let workload = declare(workload, min, QUEUES[random.random_range(0..QUEUES.len())]);
    let finite = workload.clone().min(min).succeeds_after_ms(random.random_range(3000..15_000));
    match random.random_range(0..7) {
        0 => workload.annotation(MIN_MEMBER, min).deployment(),
        1 => {
            let mut deployment = workload.min(min).deployment();
            deployment["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": "100%"}});
            deployment
        }
        2 | 3 if min == 1 => workload.stateful_set(),
        2 | 3 => workload.min(min).stateful_set(),
        4 => finite.job(),
        _ => finite.volcano_job(),
    }
}

/// The most that the pods of any node ask for.
fn fullest_node(store: &Store) -> Quantity {
    let mut taken = BTreeMap::<_, Quantity>::new();
    for pod in store.all(Kind::POD).filter(|pod| pod.node().is_some() && !pod.has_ended()) {
        let cpu = text(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
        *taken.entry(pod.node()).or_default() += Quantity::parse(cpu, &ResourceName::CPU).unwrap();
    }
    taken.into_values().max().unwrap_or_default()
}

/// How many evictions each rule explains, or those that none does.
fn judge(bed: &TestCluster, evidence: &Evidence) -> Result<BTreeMap<String, usize>, Vec<String>> {
    let (mut explained, mut faults) = (BTreeMap::new(), Vec::new());
    for eviction in bed.read(|store| store.evictions.clone()) {
        match evidence.explain(&eviction) {
            Ok(rule) => *explained.entry(rule.to_owned()).or_default() += 1,
            Err(why) => faults.push(format!("{} at {}: {why}", eviction.pod.name(), eviction.at)),
        }
    }
    if faults.is_empty() { Ok(explained) } else { Err(faults) }
}

#[tokio::test]
async fn every_eviction_has_a_claimant_or_a_failed_start() {
    let seed = setting("QUIESCE_SOAK_SEED", 1);
    let pace = setting("QUIESCE_SOAK_STEP_MS", 400);
    let steps = setting("QUIESCE_SOAK_SECONDS", 45) * 1000 / pace;
    let bed = TestCluster::start(&[CPUS; NODES]).await;
    for name in QUEUES {
        bed.add_queue(name, json!({"deserved": {"cpu": 3}, "capability": {"cpu": 8}})).await;
    }
    let (snapshots, fullest) = (bed.sample(gang_snapshot), bed.sample(fullest_node));

    let random = ChaCha8Rng::seed_from_u64(seed);
    let mut soak = Soak { bed, random, submitted: Vec::new(), draining: None };
    let mut taken = BTreeMap::<_, usize>::new();
    let mut ticks = tokio::time::interval(Duration::from_millis(pace));
    for number in 0..steps {
        ticks.tick().await;
        *taken.entry(soak.step(number).await).or_default() += 1;
    }
    let mut bed = soak.bed;
    bed.scheduler.leads().await;
    bed.rest().await;

    let evidence =
        Evidence { snapshots: snapshots.timeline(), decisions: bed.scheduler.decisions() };
    let (verdict, binds) = (judge(&bed, &evidence), bed.read(|store| store.binds.len()));
    println!("seed {seed}: {taken:?}, {binds} binds");
    let explained = verdict.unwrap_or_else(|faults| panic!("unexplained evictions: {faults:#?}"));
    println!("evictions: {explained:?}");
    assert!(!explained.is_empty(), "too short a run to judge");
    assert!(fullest.values().all(|taken| taken <= Quantity(CPUS as u128 * 1000)));
}

#[tokio::test]
async fn a_stray_eviction_fails_the_soak_whatever_reason_is_logged() {
    let bed = TestCluster::start(&[3]).await;
    let snapshots = bed.sample(gang_snapshot);
    let gang = |name, pods| declare(Workload::gang(name, pods), pods, "default");
    let healthy = bed.run(gang("healthy", 2).never_exits().stateful_set(), 2).await;
    let served = bed.run(gang("served", 1).spec("nodeName", "n1").priority("high").job(), 1).await;
    let peer = bed.create(gang("peer", 2).job()).await;
    bed.waits("peer", 2).await;

    let timestamp = Timestamp::now();
    bed.send(Write::evict(&bed.serving("healthy")[0])).await;
    bed.until("the eviction is recorded", |store| store.evictions.len() == 1).await;

    let logged = |claimant: Option<&Object>, rule: &str| {
        let claimant = claimant.map(|owner| format!("{NAMESPACE}/podgroup-{}", owner.uid()));
        let pod = format!("{NAMESPACE}/healthy-0");
        vec![Decision { timestamp, pod, claimant, rule: rule.to_owned() }]
    };
    for (decisions, fault) in [
        (bed.scheduler.decisions(), "logged no reason"),
        (logged(None, "release"), "had run whole"),
        (logged(Some(&healthy), "preemption"), "no other gang that was starving"),
        (logged(Some(&served), "preemption"), "no other gang that was starving"),
        (logged(Some(&peer), "preemption"), "no right to it"),
        (logged(Some(&peer), "reclaim"), "no right to it"),
    ] {
        let faults =
            judge(&bed, &Evidence { snapshots: snapshots.timeline(), decisions }).unwrap_err();
        assert!(faults[0].starts_with("healthy-0") && faults[0].contains(fault), "{faults:?}");
    }
}
