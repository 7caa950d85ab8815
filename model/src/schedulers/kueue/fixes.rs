//! Changes of Kueue's settings that may end a loop, the mildest first.

use quiesce_api::manifest::kueue::{ClusterQueue, Policy, Strategy};
use quiesce_api::manifest::{Manifests, Origin};

use super::setup::PREEMPTOR_GATE;
use crate::schedulers::CandidateFix;

type Edit = fn(&mut ClusterQueue);

const EDITS: [(&str, Edit); 4] = [
    ("set preemption.borrowWithinCohort.policy to Never", |queue| queue.borrow_up_to = None),
    ("set preemption.reclaimWithinCohort to LowerPriority", |queue| {
        if queue.reclaim == Policy::Any {
            queue.reclaim = Policy::LowerPriority;
        }
    }),
    ("set preemption.withinClusterQueue to Never", |queue| queue.within_queue = Policy::Never),
    ("set preemption.reclaimWithinCohort to Never and remove borrowWithinCohort", |queue| {
        (queue.reclaim, queue.borrow_up_to) = (Policy::Never, None);
    }),
];

/// The workloads of `tree` are those that loop.
pub(super) fn fixes(tree: &Manifests) -> Vec<CandidateFix> {
    let mut fixes = Vec::new();
    let config = tree.kueue.config.as_ref();
    if !tree.kueue.gates.get(PREEMPTOR_GATE).is_some_and(|on| on.value) {
        let text = format!("switch on the feature gate {PREEMPTOR_GATE}");
        fixes.push(CandidateFix::new(config.map(|config| &config.origin), text, |tree| {
            tree.kueue.gates.insert(PREEMPTOR_GATE.into(), Origin::file("").of(true));
        }));
    }
    if let Some(config) =
        config.filter(|config| config.strategies.contains(&Strategy::LessThanInitialShare))
    {
        let text =
            "set fairSharing.preemptionStrategies to [LessThanOrEqualToFinalShare]".to_owned();
        fixes.push(CandidateFix::new(Some(&config.origin), text, |tree| {
            if let Some(config) = &mut tree.kueue.config {
                config.strategies = vec![Strategy::LessThanOrEqualToFinalShare];
            }
        }));
    }
    for (text, edit) in EDITS {
        let affected = tree.kueue.queues.iter().enumerate().filter(|(_, queue)| {
            let mut edited = queue.value.clone();
            edit(&mut edited);
            edited != queue.value
        });
        for (at, queue) in affected.clone() {
            if tree.workloads.iter().any(|workload| workload.queue == queue.pool.name) {
                let text = format!("in ClusterQueue {}, {text}", queue.pool.name);
                fixes.push(CandidateFix::new(Some(&queue.origin), text, move |tree| {
                    edit(&mut tree.kueue.queues[at])
                }));
            }
        }
        if affected.count() > 1 {
            fixes.push(CandidateFix::new(
                None,
                format!("in every ClusterQueue of the cohort, {text}"),
                move |tree| {
                    for queue in &mut tree.kueue.queues {
                        edit(queue);
                    }
                },
            ));
        }
    }
    fixes
}
