//! The sizes at which the rules' comparisons change, for workloads that compete for some slots.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::bisection::{directions, explore};
use super::comparisons::{Load, fingerprint};
use crate::schedulers::kueue::setup::Setup;

/// Into how many steps the smallest difference between quotas is cut at least, so that three
/// workloads fit into it. Shares of unequal weight cross between those steps.
const STEPS: (u128, u128) = (4, 8);
const MOST_STEPS: u128 = 1000;

/// The amounts that sizes of a slot are compared with.
fn marks(setup: &Setup, slot: usize) -> Vec<u128> {
    let resource = setup.resources.iter().position(|slots| slots.contains(&slot)).unwrap_or(0);
    let of_pool = |at: usize| {
        let pool = &setup.pools[at];
        [pool.quota[slot], pool.kept[slot], setup.potential(at, slot), pool.lendable[resource]]
    };
    let limits = setup.pools.iter().map(|pool| pool.borrowing_limit[slot].unwrap_or(0));
    (0..setup.pools.len()).flat_map(of_pool).chain(limits).collect()
}

/// The step by which the sizes of a slot grow. It divides every mark.
pub(super) fn unit(setup: &Setup, slot: usize) -> u128 {
    fn divisor(a: u128, b: u128) -> u128 {
        if b == 0 { a } else { divisor(b, a % b) }
    }
    let common = marks(setup, slot).into_iter().fold(0, divisor).max(1);
    let weights = || setup.pools.iter().filter(|it| it.parent.is_some()).map(|pool| pool.weight);
    let is_weighted = setup.has_fair_sharing() && weights().min() != weights().max();
    let fewest = if is_weighted { STEPS.1 } else { STEPS.0 };
    (fewest..=MOST_STEPS).find(|steps| common.is_multiple_of(*steps)).map_or(1, |it| common / it)
}

/// Slots that agree in these have the same sizes, in units.
pub(super) fn proportions(setup: &Setup, slot: usize) -> Vec<u128> {
    let unit = unit(setup, slot);
    marks(setup, slot).into_iter().map(|mark| mark / unit).collect()
}

/// Sizes of one slot in units, one choice for each way in which the comparisons come out.
pub(super) fn search(setup: &Setup, queues: &[usize], slot: usize) -> Vec<Vec<u128>> {
    let unit = unit(setup, slot);
    let most = Vec::from_iter(queues.iter().map(|queue| setup.potential(*queue, slot) / unit));
    let load = |queue: &usize| Load { queue: *queue, options: vec![Vec::new()] };
    let mut loads = Vec::from_iter(queues.iter().map(load));
    explore(&most, &Vec::from_iter(directions(queues.len())), |sizes| {
        for (load, size) in loads.iter_mut().zip(sizes) {
            load.options[0].clear();
            load.options[0].push((slot, size * unit));
        }
        outcome(setup, &loads)
    })
}

/// The same for two workloads and two slots, of which each may do without one. A choice has the
/// first workload's sizes, and then the second's.
pub(super) fn search_two(setup: &Setup, queues: [usize; 2], slots: [usize; 2]) -> Vec<Vec<u128>> {
    const DIRECTIONS: [[i8; 4]; 8] = [
        [1, 0, 0, 0],
        [0, 1, 0, 0],
        [0, 0, 1, 0],
        [0, 0, 0, 1],
        [1, 0, 1, 0],
        [1, 0, -1, 0],
        [0, 1, 0, 1],
        [0, 1, 0, -1],
    ];
    let units = slots.map(|slot| unit(setup, slot));
    // Steps count from one, and the first is to ask for nothing.
    let steps = |queue| [0, 1].map(|at| setup.potential(queue, slots[at]) / units[at] + 1);
    let mut loads = queues.map(|queue| Load { queue, options: vec![Vec::new()] });
    let mut found = explore(&queues.map(steps).concat(), &DIRECTIONS.map(Vec::from), |steps| {
        for (load, steps) in loads.iter_mut().zip(steps.chunks(2)) {
            let amounts = [0, 1].map(|at| (slots[at], (steps[at] - 1) * units[at]));
            load.options[0].clear();
            load.options[0].extend(amounts.into_iter().filter(|(_, amount)| *amount > 0));
        }
        outcome(setup, &loads)
    });
    for step in found.iter_mut().flatten() {
        *step -= 1;
    }
    found.retain(|sizes| sizes.chunks(2).all(|own| own != [0, 0]));
    found
}

/// Equal workloads of a queue are set aside together, so their sizes are compared too.
fn outcome(setup: &Setup, loads: &[Load]) -> u64 {
    let pairs = (0..loads.len()).flat_map(|a| (0..a).map(move |b| (&loads[a], &loads[b])));
    let rivals = pairs.filter(|(a, b)| a.queue == b.queue);
    let ranks = Vec::from_iter(rivals.map(|(a, b)| a.options.cmp(&b.options)));
    FixedState::default().hash_one((fingerprint(setup, &Vec::from_iter(loads)), ranks))
}
