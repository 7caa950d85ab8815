//! Made-up sets of two and three workloads, for every pair and triple of queues.
//!
//! The rules look at sizes only to compare them, so one set stands for all in which every
//! comparison comes out the same, under the same policies.

mod bisection;
mod comparisons;
mod families;
mod priorities;
mod sizes;
#[cfg(test)]
pub(super) mod tests;

use std::collections::BTreeMap;
use std::iter::from_fn;
use std::time::Instant;

use foldhash::{HashSet, HashSetExt};
use quiesce_api::manifest::Manifests;
use quiesce_api::manifest::kueue::{ClusterQueue, Objects};
use rayon::prelude::*;

use super::partition::preempts;
use super::tree::Tree;

use crate::schedulers::workload_sets::{WorkloadSet, WorkloadSets};

/// How many choices of queues are sized at a time.
const BATCH: usize = 8;

/// The queue of each workload of a set, in order.
type QueueChoice = Vec<usize>;

/// The sets end early at the deadline.
pub(super) fn workload_sets(tree: &Manifests, deadline: Option<Instant>) -> WorkloadSets {
    let objects = tree.kueue.clone();
    let queues = match objects.queues.len() {
        1 => "the one queue",
        2 => "every pair of queues",
        _ => "every pair of queues and every triple",
    };
    let (mut queue_choices, mut seen) = (queue_choices(&objects), HashSet::new());
    let batches = from_fn(move || {
        let batch: Vec<_> = queue_choices.by_ref().take(BATCH).collect();
        if batch.is_empty() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return None;
        }
        let tree = Tree::new(&objects).ok()?;
        let sized: Vec<_> =
            batch.par_iter().map(|queues| families::sets(&tree, queues, deadline)).collect();
        let fresh = sized.into_iter().flatten().filter(|(digest, _)| seen.insert(*digest));
        let ranked = |(_, set): (u64, WorkloadSet)| priorities::variants(&objects, &set);
        Some(fresh.flat_map(ranked).collect::<Vec<_>>())
    });
    WorkloadSets {
        bounds: format!(
            "up to 3 whole workloads of any priorities, in {queues}; sized at the points where the \
             rules' comparisons change, or at quotas and halves for two flavors and for 3 \
             workloads in two resources"
        ),
        shortfall: None,
        sets: Box::new(batches.flatten()),
    }
}

/// Every choice of two queues and then of three, with repeats, of which one may preempt. Of those
/// that differ only in queues of equal settings, one stands for all.
fn queue_choices(objects: &Objects) -> impl Iterator<Item = QueueChoice> + use<> {
    // Each queue that is needed, with the one before it that has its settings.
    let (mut queues, mut equals) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (at, queue) in objects.queues.iter().enumerate() {
        let mut settings = ClusterQueue::clone(queue);
        (settings.pool.name, settings.namespaces) = Default::default();
        let equals = equals.entry(format!("{settings:?}")).or_default();
        if equals.len() < 3 {
            queues.push((at, equals.last().copied(), preempts(queue)));
            equals.push(at);
        }
    }
    let count = queues.len();
    let pairs = (0..count).flat_map(move |a| (a..count).map(move |b| vec![a, b]));
    let longer = move |pair: QueueChoice| (pair[1]..count).map(move |c| vec![pair[0], pair[1], c]);
    pairs.clone().chain(pairs.flat_map(longer)).filter_map(move |picks| {
        let picked = || picks.iter().map(|pick| queues[*pick]);
        let uses = |queue: usize| picked().filter(|(at, ..)| *at == queue).count();
        let is_first = picked().all(|(at, before, _)| before.is_none_or(|it| uses(it) >= uses(at)));
        (is_first && picked().any(|(.., preempts)| preempts))
            .then(|| picked().map(|(at, ..)| at).collect())
    })
}
