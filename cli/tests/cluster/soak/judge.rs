//! Holds each eviction that the store shows against the reason that the scheduler logged for it.
//!
//! The log only names the reason. Whether that was true is read from the store, where a gang is the
//! pods of one controller and its minimum is what the soak wrote, whatever the scheduler made of it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::testbed::{
    Decision, Eviction, Kind, NAMESPACE, Object, PRIORITIES, Store, Workload, count, text,
};

/// The annotations in which a pod carries the truth about its gang.
const MIN: &str = "test.quiesce.dev/min";
const QUEUE: &str = "test.quiesce.dev/queue";

/// How far the scheduler's view may be behind the store.
const LAG: SignedDuration = SignedDuration::from_secs(5);

/// A workload with a minimum and a queue that the judge can read.
pub fn declare(workload: Workload, min: usize, queue: &str) -> Workload {
    workload.queue(queue).annotation(QUEUE, queue).annotation(MIN, min)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gang {
    /// The name of its pods' controller.
    owner: String,
    queue: String,
    priority: i32,
    min: usize,
    /// Members that are bound, and neither leaving nor ended.
    placed: usize,
    succeeded: usize,
    /// Members that wait for a node, or for their Volcano Job's admission.
    waiting: usize,
}

impl Gang {
    fn is_starving(&self) -> bool {
        self.placed + self.succeeded < self.min && self.waiting > 0
    }
}

/// The gangs, by the UID of their controller.
pub type GangSnapshot = BTreeMap<String, Gang>;

pub fn gang_snapshot(store: &Store) -> GangSnapshot {
    let mut gang_snapshot = GangSnapshot::new();
    for pod in store.all(Kind::POD).filter(|pod| !pod.is_terminating()) {
        let Some(owner) = pod.controller() else { continue };
        let gang = gang_snapshot.entry(text(&owner["uid"]).to_owned()).or_insert_with(|| Gang {
            owner: text(&owner["name"]).to_owned(),
            queue: pod.annotation(QUEUE).unwrap().to_owned(),
            priority: count(&pod["spec"]["priority"]) as i32,
            min: pod.annotation(MIN).unwrap().parse().unwrap(),
            ..Gang::default()
        });
        match (pod.phase(), pod.node()) {
            ("Failed", _) => {}
            ("Succeeded", _) => gang.succeeded += 1,
            (_, Some(_)) => gang.placed += 1,
            (_, None) => gang.waiting += 1,
        }
    }
    for job in store.all(Kind::VOLCANO_JOB).filter(|job| job.phase() == "Pending") {
        let (spec, min) = (&job["spec"], count(&job["spec"]["minAvailable"]));
        let class = PRIORITIES.into_iter().find(|(name, _)| spec["priorityClassName"] == *name);
        gang_snapshot.entry(job.uid().to_owned()).or_insert_with(|| Gang {
            owner: job.name().to_owned(),
            queue: text(&spec["queue"]).to_owned(),
            priority: class.map_or(0, |(_, value)| value),
            min,
            waiting: min,
            ..Gang::default()
        });
    }
    gang_snapshot
}

/// What the store showed and the scheduler logged, each oldest first.
pub struct Evidence {
    pub snapshots: Vec<(Timestamp, GangSnapshot)>,
    pub decisions: Vec<Decision>,
}

impl Evidence {
    /// The rule that explains an eviction, or why none does.
    pub fn explain(&self, Eviction { pod, at }: &Eviction) -> Result<&str, String> {
        let decision = self.decision(pod, *at).ok_or("the scheduler logged no reason")?;
        let uid = text(&pod.controller().unwrap()["uid"]);
        let before = &self.snapshots[..self.snapshots.partition_point(|(since, _)| since < at)];
        let Some(claimant) = &decision.claimant else {
            return match has_run_whole(before, uid) {
                true => Err("it has no claimant, and its gang had run whole".to_owned()),
                false => Ok("failed start"),
            };
        };

        let first = before.partition_point(|(since, _)| *since < decision.timestamp - LAG);
        let first = first.saturating_sub(1);
        let recent = || before[first..].iter().map(|(_, gang_snapshot)| gang_snapshot);
        let others = recent().flatten().filter(|(other, _)| *other != uid);
        let mut named = others.filter(|(uid, gang)| names(claimant, uid, gang));
        let Some((_, starving)) = named.find(|(_, gang)| gang.is_starving()) else {
            return Err(format!("its claimant {claimant} is no other gang that was starving"));
        };
        let yields = |victim: &Gang| match decision.rule.as_str() {
            "reclaim" => victim.queue != starving.queue,
            "preemption" => {
                let has_surplus = victim.placed + victim.succeeded > victim.min;
                let lower = victim.priority < starving.priority + i32::from(has_surplus);
                victim.queue == starving.queue && lower
            }
            _ => false,
        };
        // A gang whose replacements cannot be placed yields to any gang that could start.
        let is_degraded = |index: usize| {
            before[index].1.get(uid).is_some_and(Gang::is_starving)
                && has_run_whole(&before[..=index], uid)
        };
        match recent().filter_map(|gang_snapshot| gang_snapshot.get(uid)).any(yields) {
            true => Ok(&decision.rule),
            false if (first..before.len()).any(is_degraded) => Ok("lost its minimum"),
            false => Err(format!("{} gives {starving:?} no right to it", decision.rule)),
        }
    }

    /// The last decision about this pod, and not about an earlier one of the same name.
    fn decision(&self, pod: &Object, evicted: Timestamp) -> Option<&Decision> {
        let name = format!("{NAMESPACE}/{}", pod.name());
        let created: Timestamp = text(&pod["metadata"]["creationTimestamp"]).parse().unwrap();
        let life = created..=evicted;
        self.decisions.iter().rfind(|it| it.pod == name && life.contains(&it.timestamp))
    }
}

/// Whether a gang has reached its minimum since it last held nothing.
fn has_run_whole(snapshots: &[(Timestamp, GangSnapshot)], uid: &str) -> bool {
    let backwards = snapshots.iter().rev().map(|(_, gang_snapshot)| gang_snapshot.get(uid));
    let mut holding = backwards.map_while(|gang| gang.filter(|gang| gang.placed > 0));
    holding.any(|gang| gang.placed + gang.succeeded >= gang.min)
}

/// A PodGroup's name ends in its owner's UID. A gang that has none yet is `KIND:OWNER` and more.
fn names(claimant: &str, uid: &str, gang: &Gang) -> bool {
    claimant.contains(uid) || claimant.split(':').any(|part| part == gang.owner)
}
