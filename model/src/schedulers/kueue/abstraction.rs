//! An over-approximation for many workloads, of which most are equal.
//!
//! It does not tell equal workloads apart, and forgets in which order they came and were admitted:
//! wherever that order counts, it tries every one. So it can do all that Kueue can and more, in few
//! states. If it has no loop, Kueue has none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cycle::Eviction;
use super::queues::{Queues, Status};
use super::setup::Setup;
use crate::schedulers::choices::Choices;

/// A cycle in which any waiting workload of a priority may be the oldest.
pub(super) fn cycle(queues: &mut Queues, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
    if !setup.heeds_age() {
        // Only the heads' ages are ever compared, so one workload of each kind is enough.
        let mut kinds = BTreeMap::new();
        for workload in queues.created.iter().copied().filter(|it| queues.is(*it, Status::Queued)) {
            let is_preemptor = queues.preemptor.contains(&Some(workload));
            let (scan, spared) = (queues.scan(workload), queues.fitted_beside(workload));
            kinds.entry((setup.class(workload), scan, spared, is_preemptor)).or_insert(workload);
        }
        let mut leaders: Vec<_> = kinds.into_values().collect();
        let priority = |workload: &usize| Reverse(setup.workloads[*workload].priority);
        leaders.sort_by_key(priority);
        let peers = leaders.chunk_by(|a, b| priority(a) == priority(b));
        let order: Vec<_> = peers.flat_map(|it| choices.shuffle(it.to_vec(), |it| *it)).collect();
        let place = |workload: &usize| order.iter().position(|leader| leader == workload);
        queues.created.sort_by_key(|it| (priority(it), place(it).unwrap_or(usize::MAX)));
    }
    queues.cycle(setup, choices)
}

/// A batch of requeueing alone, between any two cycles.
pub(super) fn batch(queues: &mut Queues, _: &Setup, _: &mut Choices) -> Vec<Eviction> {
    queues.unpark();
    Vec::new()
}

/// Gives equal workloads their numbers in the order of what they are doing.
pub(super) fn canonicalize(queues: &mut Queues, setup: &Setup) {
    let mut by_class: Vec<_> = (0..setup.workloads.len()).collect();
    by_class.sort_by_key(|it| setup.class(*it));
    let mut by_status = by_class.clone();
    by_status.sort_by_cached_key(|it| {
        let age = queues.age(*it).filter(|_| setup.heeds_age());
        let holds = (queues.status[*it], queues.grants.get(it), queues.scan(*it));
        let is_absent = queues.is(*it, Status::Absent);
        (setup.class(*it), is_absent, age, holds, queues.preemptor.contains(&Some(*it)))
    });
    let mut numbers = vec![0; by_class.len()];
    for (old, new) in by_status.into_iter().zip(by_class) {
        numbers[old] = new;
    }
    queues.renumber(&numbers);

    let key = |workload: &usize| (Reverse(setup.workloads[*workload].priority), *workload);
    queues.admitted.sort_by_key(key);
    if !setup.heeds_age() {
        queues.created.sort_by_key(key);
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::schedulers::drivers::search::{Evictions, without_shortcuts as search};
    use crate::schedulers::kueue::made_up::tests::{cohort, workload};
    use crate::schedulers::kueue::{Kueue, preemption};

    #[test]
    fn the_abstraction_evicts_and_loops_wherever_its_workloads_do_one_by_one() {
        let (mut random, mut agreed) = (ChaCha8Rng::seed_from_u64(1), BTreeMap::new());
        for _ in 0..3500 {
            let mut tree = cohort(&mut random, 2, 3);
            let total = tree.kueue.queues.iter().map(|it| it.pool.quotas[0].nominal.0).sum();
            for count in [2, 1, 1] {
                let (queue, priority) = (random.random_range(0..2), random.random_range(0..2));
                let kind = workload(&tree, queue, priority, random.random_range(1..=total));
                tree.workloads.extend(vec![kind; count]);
            }
            let rank =
                |it| [Evictions::Never, Evictions::Finite].iter().take_while(|o| **o != it).count();
            let cycles = Kueue(Setup::new(&tree).unwrap());
            let (exact, abstraction) =
                (rank(search(&cycles).0), rank(search(&cycles.abstracted()).0));
            assert!(
                abstraction >= exact && (exact == 0 || !preemption::is_forbidden(&tree)),
                "{tree:?}"
            );
            *agreed.entry(exact).or_insert(0) += usize::from(abstraction == exact);
        }
        assert!(agreed.len() == 3 && agreed.values().all(|count| *count >= 10), "{agreed:?}");
    }
}
