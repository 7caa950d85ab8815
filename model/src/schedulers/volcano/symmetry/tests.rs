//! The search with symmetry against the one that names everything, on random small clusters.

use std::collections::{BTreeSet, HashSet};

use quiesce_api::manifest::{Manifests, Reaction, Source};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::super::config::Version;
use super::super::model::Volcano;
use super::super::session::Status;
use super::super::setup::Setup;
use crate::schedulers::drivers::search::{self, Evictions};
use crate::schedulers::model::Model;

const CASES: u64 = 60;
const TIERS: [&str; 6] = [
    "[{plugins: [{name: priority}, {name: gang}]}, {plugins: [{name: drf}, {name: proportion}]}]",
    "[{plugins: [{name: priority}, {name: gang}]}, {plugins: [{name: predicates}, {name: capacity}]}]",
    "[{plugins: [{name: priority}]}, {plugins: [{name: predicates}, {name: proportion}]}]",
    "[{plugins: [{name: gang, enablePreemptable: false}, {name: conformance}, {name: capacity}]}]",
    "[{plugins: [{name: cdp}, {name: priority, enablePreemptable: false}, {name: capacity}]}]",
    "[{plugins: [{name: sla, arguments: {sla-waiting-time: 1h}}, {name: conformance}]}, \
     {plugins: [{name: gang}]}]",
];

/// Two or three nodes and up to four pods, of which some are usually alike.
fn draw(seed: u64) -> Setup {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let tiers = TIERS.choose(&mut random).unwrap();
    let mut text = format!("actions: enqueue, allocate, preempt, reclaim\ntiers: {tiers}\n");
    let mut add = |api: &str, kind: &str, name: String, rest: String| {
        text += &format!(
            "---\n{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}\n"
        );
    };
    for node in 0..*[2, 2, 2, 3].choose(&mut random).unwrap() {
        let cpu = [2, 2, 3].choose(&mut random).unwrap();
        add("v1", "Node", format!("n{node}"), format!("status: {{allocatable: {{cpu: {cpu}}}}}"));
    }
    for queue in ["a", "b"] {
        let spec = format!("spec: {{deserved: {{cpu: {}}}}}", random.random_range(1..5));
        add("scheduling.volcano.sh/v1beta1", "Queue", queue.into(), spec);
    }
    let sizes: &[&[u32]] = &[&[2, 2], &[3, 1], &[1, 1, 1], &[1, 1, 2], &[1, 1, 1, 1]];
    let mut spec = String::new();
    for (job, replicas) in sizes.choose(&mut random).unwrap().iter().enumerate() {
        let is_copy = *replicas == 1 && (job == 1 || job == 2) && spec.contains("replicas: 1");
        if !is_copy {
            spec = format!(
                "spec: {{queue: {}, minAvailable: {}, tasks: [{{name: w, replicas: {replicas}, \
                 template: {{spec: {{containers: [{{resources: {{requests: {{cpu: {}}}}}}}]}}}}}}]}}",
                if (job == 0) == random.random_ratio(3, 4) { "a" } else { "b" },
                random.random_range(1..=*replicas),
                [1, 2, 2, 3].choose(&mut random).unwrap(),
            );
        }
        add("batch.volcano.sh/v1alpha1", "Job", format!("j{job}"), spec.clone());
    }
    let mut manifests = Manifests::read(&[Source { name: "drawn".into(), text }]).unwrap();
    if let Some(last) = manifests.workloads.last_mut().filter(|_| random.random_ratio(1, 4)) {
        (last.roles[0].on_eviction, last.retries) = (Reaction::RestartJob, 1000);
    }
    manifests.workloads[0].roles[0].has_cooldown = true;
    // Each job may be overdue or not, which makes four too many for the full search.
    manifests.workloads.truncate(if tiers.contains("sla") { 3 } else { 4 });
    let version = if random.random_ratio(1, 3) { Version::V1_10 } else { Version::V1_15 };
    Setup::new(&manifests, version).unwrap()
}

/// What can be seen of a state without names: for each pod its queue and size, and the size of its
/// node and whether it is leaving.
type Projection = Vec<(usize, u128, Option<(u128, bool)>)>;

fn projections(model: &Volcano) -> BTreeSet<Projection> {
    let (setup, mut projections) = (&model.0, BTreeSet::new());
    let (mut open, mut known) = (vec![model.start()], HashSet::new());
    while let Some(state) = open.pop() {
        let mut projection = Vec::from_iter(state.cluster.tasks.iter().map(|task| {
            let is_leaving = matches!(task.status, Status::Releasing(_));
            let node = task.status.node().map(|node| (setup.nodes[node][1], is_leaving));
            (setup.jobs[task.job].queue, setup.role(task).requests[1], node)
        }));
        projection.sort_unstable();
        projections.insert(projection);
        let next = search::steps(model, &state).into_iter().map(|(_, next)| next);
        open.extend(next.filter(|next| known.insert(next.clone())));
    }
    assert!(!setup.truncation.happened());
    projections
}

/// How the reduced searches differ from the full one, if they do.
fn disagreement(setup: &Setup, reduced: &Volcano) -> Option<&'static str> {
    let full = Volcano(setup.clone().without_symmetry());
    let (evictions, seen) = (search::without_shortcuts(&full).0, projections(&full));
    let coarse = reduced.abstraction();
    let misses_loop = |it: &Volcano| search::without_shortcuts(it).0 != Evictions::MaybeEndless;
    [
        (search::without_shortcuts(reduced).0 != evictions, "the answers differ"),
        (projections(reduced) != seen, "the states differ"),
        (reduced.never_evicts() && evictions != Evictions::Never, "it evicts after all"),
        (
            coarse.iter().any(|it| !projections(it).is_superset(&seen)),
            "a state is lost with the ages",
        ),
        (
            evictions == Evictions::MaybeEndless && coarse.iter().any(misses_loop),
            "a loop is lost with the ages",
        ),
    ]
    .into_iter()
    .find_map(|(is_so, what)| is_so.then_some(what))
}

#[test]
fn symmetry_changes_no_answer_and_loses_no_state() {
    let (mut all_evictions, mut abstractions) = (Vec::new(), 0);
    for seed in 0..CASES {
        let setup = draw(seed);
        let reduced = Volcano(setup.clone().without_spare_nodes());
        assert_eq!(disagreement(&setup, &reduced), None, "seed {seed}");
        all_evictions.push(search::without_shortcuts(&reduced).0);
        abstractions += usize::from(reduced.abstraction().is_some());
    }
    for evictions in [Evictions::Never, Evictions::Finite, Evictions::MaybeEndless] {
        assert!(all_evictions.iter().filter(|it| **it == evictions).count() >= 5, "{evictions:?}");
    }
    assert!(abstractions >= 5);
}

#[test]
fn the_comparison_notices_nodes_or_jobs_that_are_wrongly_taken_for_alike() {
    let defects: [fn(&mut Setup); 2] =
        [|setup| setup.symmetry.nodes.fill(0), |setup| setup.symmetry.jobs.fill(0)];
    for defect in defects {
        assert!((0..CASES).map(draw).any(|setup| {
            let mut wrong = setup.clone();
            defect(&mut wrong);
            disagreement(&setup, &Volcano(wrong)).is_some()
        }));
    }
}
