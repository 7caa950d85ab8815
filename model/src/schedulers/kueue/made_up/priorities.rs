//! The priorities of a made-up set.

use std::collections::BTreeSet;

use quiesce_api::manifest::kueue::Objects;

use crate::schedulers::kueue::setup::Policies;
use crate::schedulers::workload_sets::WorkloadSet;

/// The set with every order of priorities, among themselves and against the queues' thresholds,
/// under which one of its workloads may evict another. The fewest different priorities come first.
pub(super) fn variants(objects: &Objects, set: &WorkloadSet) -> Vec<WorkloadSet> {
    let queue = |at: usize| objects.queues.iter().find(|queue| queue.pool.name == set[at].queue);
    let policies: Vec<_> = (0..set.len()).filter_map(queue).map(|it| Policies::of(it)).collect();
    let thresholds: BTreeSet<_> =
        policies.iter().filter_map(|it| it.borrow_up_to).filter(|it| *it < i32::MAX).collect();
    let mut values = BTreeSet::from([0, 1, 2]);
    for threshold in &thresholds {
        values.extend((-2..=3).filter_map(|step| threshold.checked_add(step)));
    }

    let mut all = vec![Vec::new()];
    for _ in set {
        let longer = |start: &Vec<i32>| {
            Vec::from_iter(values.iter().map(|it| [&start[..], &[*it]].concat()))
        };
        all = all.iter().flat_map(longer).collect();
    }
    all.sort_by_cached_key(|priorities| {
        let distance: u64 = priorities.iter().map(|it| u64::from(it.unsigned_abs())).sum();
        (BTreeSet::from_iter(priorities).len(), priorities.iter().any(|it| *it < 0), distance)
    });
    let pairs = || (0..set.len()).flat_map(|a| (0..set.len()).map(move |b| (a, b)));
    let mut seen = BTreeSet::new();
    all.retain(|priorities| {
        let rank = |(a, b): (usize, usize)| priorities[b].cmp(&priorities[a]);
        let may_evict = |(a, b): (usize, usize)| {
            a != b && policies[a].permit(set[a].queue == set[b].queue, rank((a, b)), true)
        };
        let levels = priorities.iter().map(|it| thresholds.range(..*it).count());
        pairs().any(may_evict)
            && seen.insert((Vec::from_iter(pairs().map(rank)), Vec::from_iter(levels)))
    });
    let ranked = |priorities: Vec<i32>| {
        let mut set = set.clone();
        for (workload, priority) in set.iter_mut().zip(priorities) {
            workload.priority = priority;
        }
        set
    };
    all.into_iter().map(ranked).collect()
}
