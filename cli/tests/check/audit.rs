//! Holding the rules to histories, as the measure of their fidelity does.

use quiesce_api::manifest::{Manifests, Source};
use quiesce_model::analysis::Observation::{self, *};
use quiesce_model::analysis::{ObservedPod, audit};

use crate::volcano::{GANG_FIRST, config, job, nodes, queue};
use crate::{case, kueue};

const VOLCANO: &str = "volcano@1.15";
const KUEUE: &str = "kueue@0.19";

fn departure(text: &str, rules: &str, history: &[Observation]) -> Option<usize> {
    let manifests = Manifests::read(&[Source { name: "input".into(), text: text.into() }]).unwrap();
    audit(&manifests, rules.parse().unwrap(), history).unwrap()
}

fn slot(workload: &str, index: u32) -> ObservedPod {
    ObservedPod { workload: workload.into(), role: "w".into(), index }
}

#[test]
fn a_write_that_is_missing_extra_or_early_is_not_allowed() {
    let teams =
        queue("red", "") + &job("red", 1, 2, 2) + &queue("blue", "") + &job("blue", 1, 1, 2);
    let cluster = config("reclaim", GANG_FIRST) + &nodes(1, 4) + &teams;
    let (red, blue) = ("default/red-job", "default/blue-job");
    let history = [
        Submitted(red.into()),
        Enqueued(red.into()),
        Created(slot(red, 0)),
        Created(slot(red, 1)),
        Bound(slot(red, 1), "host0".into()),
        Bound(slot(red, 0), "host0".into()),
        Rested,
        Submitted(blue.into()),
        Enqueued(blue.into()),
        Created(slot(blue, 0)),
        Evicted(slot(red, 1)),
        Gone(slot(red, 1)),
        Bound(slot(blue, 0), "host0".into()),
        Rested,
    ];
    let edited = |edit: &dyn Fn(&mut Vec<Observation>)| {
        let mut history = history.to_vec();
        edit(&mut history);
        departure(&cluster, VOLCANO, &history)
    };
    assert_eq!(edited(&|_| ()), None);
    assert_eq!(edited(&|history| drop(history.drain(10..13))), Some(10));
    assert_eq!(edited(&|history| history.insert(11, Evicted(slot(red, 0)))), Some(11));
    assert_eq!(edited(&|history| history.swap(11, 12)), Some(11));
    // A history that is cut off need not come to rest.
    assert_eq!(edited(&|history| drop(history.splice(10.., [Ending]))), None);
}

#[test]
fn an_eviction_is_allowed_only_under_the_policy_that_makes_it() {
    let admitted =
        |name: &str| [Submitted(name.into()), Bound(slot(name, 0), "quota".into()), Rested];
    let claim = [
        Submitted("lab/a-hi".into()),
        Evicted(slot("lab/b-small", 0)),
        Evicted(slot("lab/b-large", 0)),
    ];
    let history = [admitted("lab/b-small"), admitted("lab/b-large"), claim].concat();
    assert_eq!(departure(&case("kueue-overshoot"), KUEUE, &history), None);
    assert_eq!(departure(&case("kueue-overshoot-control"), KUEUE, &history), Some(7));
}

/// Seen on Volcano 1.15.1. The session that binds blue's third pod leaves none of its pods running,
/// so blue must be enqueued again, and overcommit refuses that.
#[test]
fn a_job_that_swaps_one_pod_for_another_loses_its_turn() {
    let tiers = GANG_FIRST.replace("{name: proportion}", "{name: capacity}, {name: overcommit}");
    let red = queue("red", "deserved: {cpu: 4}") + &job("red", 1, 1, 3);
    let blue = queue("blue", "priority: 1, deserved: {cpu: 7}") + &job("blue", 1, 3, 5);
    let cluster = config("reclaim", &tiers) + &nodes(1, 10) + &red + &blue;
    let (red, blue) = ("default/red-job", "default/blue-job");
    let history = |winner| {
        let mut history = vec![Submitted(red.into()), Enqueued(red.into())];
        history.extend([Submitted(blue.into()), Enqueued(blue.into())]);
        history.extend((0..3).map(|index| Created(slot(blue, index))));
        history.extend((0..2).map(|index| Bound(slot(blue, index), "host0".into())));
        history.extend([Rested, Created(slot(red, 0))]);
        history.extend([Evicted(slot(blue, 0)), Gone(slot(blue, 0)), Created(slot(blue, 0))]);
        history.extend([Bound(slot(blue, 2), "host0".into()), Evicted(slot(blue, 1))]);
        history.extend([Gone(slot(blue, 1)), Bound(slot(winner, 0), "host0".into()), Rested]);
        history
    };
    assert_eq!(departure(&cluster, VOLCANO, &history(red)), None);
    assert!(departure(&cluster, VOLCANO, &history(blue)).is_some());
}

/// Seen on a Kueue 0.19.2 so slow that a batch came before it had dealt with the last exit.
#[test]
fn a_batch_of_requeueing_may_race_with_an_exit() {
    let config = "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, fairSharing: \
                  {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}}\n";
    let queues = kueue::queue("a", 2, "fairSharing: {weight: 0}")
        + &kueue::queue("b", 3, "preemption: {reclaimWithinCohort: Any}");
    let jobs = [("two", "a", 2), ("three", "a", 3), ("four", "b", 4)];
    let jobs = jobs.map(|(name, queue, cpu)| kueue::job(name, queue, 0, cpu)).concat();
    let cohort = config.to_owned() + &kueue::basics() + &queues + &jobs;
    let (two, three) = (|| slot("default/two", 0), || slot("default/three", 0));
    let admitted = |slot| Bound(slot, "quota".into());
    let mut history = vec![Submitted(two().workload), admitted(two()), Rested];
    history.extend([Submitted(three().workload), admitted(three()), Rested]);
    history.extend([Submitted("default/four".into()), Evicted(two()), Evicted(three())]);
    history.extend([Gone(three()), Gone(two()), admitted(three()), Evicted(three())]);
    history.extend([Gone(three()), admitted(two()), admitted(three()), Rested]);
    assert_eq!(departure(&cohort, KUEUE, &history), None);
    history.insert(9, Rested);
    history.insert(10, admitted(slot("default/four", 0)));
    assert_eq!(departure(&cohort, KUEUE, &history), Some(10));
}

/// Seen on Volcano 1.15.1. The queue is full, so `allocate` passes over the small pod, and its
/// nomination does not hold it back.
#[test]
fn a_pod_of_a_full_queue_preempts_again_in_spite_of_its_nomination() {
    let large = job("red", 1, 2, 10).replace("spec: {queue", "spec: {priorityClassName: p1, queue");
    let jobs = kueue::basics() + &large + &job("red", 1, 1, 1).replace("red-job", "small");
    let cluster = config("preempt", GANG_FIRST) + &nodes(2, 10) + &queue("red", "") + &jobs;
    let (large, small) = ("default/red-job", "default/small");
    let bound = |workload, index, node: &str| Bound(slot(workload, index), node.into());
    let mut history = vec![Submitted(large.into()), Enqueued(large.into())];
    history.extend([Created(slot(large, 0)), Created(slot(large, 1))]);
    history.extend([bound(large, 0, "host0"), bound(large, 1, "host1"), Rested]);
    history.extend([Submitted(small.into()), Enqueued(small.into()), Created(slot(small, 0))]);
    history.extend([Evicted(slot(large, 0)), Gone(slot(large, 0)), Created(slot(large, 0))]);
    history.extend([bound(large, 0, "host0"), Evicted(slot(large, 1))]);
    assert_eq!(departure(&cluster, VOLCANO, &history), None);
    let unchecked = cluster.replace("{name: predicates}, ", "");
    assert_eq!(departure(&unchecked, VOLCANO, &history), Some(14));
}
