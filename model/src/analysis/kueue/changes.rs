//! Changes of Kueue's settings that may end a loop, the mildest first.

use quiesce_api::manifest::kueue::{ClusterQueue, Policy, Strategy};
use quiesce_api::manifest::{Manifests, Origin};

use super::setup::PREEMPTOR_GATE;
use crate::analysis::part::Change;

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
pub(in crate::analysis) fn changes(tree: &Manifests) -> Vec<Change> {
    let mut changes = Vec::new();
    let config = tree.kueue.config.as_ref();
    if !tree.kueue.gates.get(PREEMPTOR_GATE).is_some_and(|on| on.value) {
        let text = format!("switch on the feature gate {PREEMPTOR_GATE}");
        changes.push(Change::new(config.map(|config| &config.origin), text, |tree| {
            tree.kueue.gates.insert(PREEMPTOR_GATE.into(), Origin::file("").of(true));
        }));
    }
    if let Some(config) =
        config.filter(|config| config.strategies.contains(&Strategy::LessThanInitialShare))
    {
        let text =
            "set fairSharing.preemptionStrategies to [LessThanOrEqualToFinalShare]".to_owned();
        changes.push(Change::new(Some(&config.origin), text, |tree| {
            tree.kueue
                .config
                .iter_mut()
                .for_each(|c| c.strategies = vec![Strategy::LessThanOrEqualToFinalShare]);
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
                changes.push(Change::new(Some(&queue.origin), text, move |tree| {
                    edit(&mut tree.kueue.queues[at])
                }));
            }
        }
        if affected.count() > 1 {
            changes.push(Change::new(
                None,
                format!("in every ClusterQueue of the cohort, {text}"),
                move |tree| {
                    tree.kueue.queues.iter_mut().for_each(|queue| edit(queue));
                },
            ));
        }
    }
    changes
}
