//! The sizes at which the rules' comparisons change, for workloads that compete for one slot.
//!
//! From the smallest sizes, one workload at a time is grown through its whole range, and bisection
//! finds the stretches in which no comparison changes. Each stretch with a new outcome is kept, and
//! its ends are further starting points.

use std::collections::VecDeque;

use foldhash::{HashSet, HashSetExt};

use super::comparisons::{Load, fingerprint};
use crate::rules::kueue::setup::Setup;

/// Into how many steps the smallest difference between quotas is cut at least, so that three
/// workloads fit into it. Shares of unequal weight cross between those steps.
const STEPS: (u128, u128) = (4, 8);
const MOST_STEPS: u128 = 1000;

/// The amounts that sizes of a slot are compared with.
pub(super) fn marks(setup: &Setup, slot: usize) -> Vec<u128> {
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
    let is_weighted = !setup.strategies.is_empty() && weights().min() != weights().max();
    let fewest = if is_weighted { STEPS.1 } else { STEPS.0 };
    (fewest..=MOST_STEPS).find(|steps| common.is_multiple_of(*steps)).map_or(1, |it| common / it)
}

/// Sizes in units, one choice for each way in which the comparisons were found to come out.
pub(super) fn search(setup: &Setup, queues: &[usize], slot: usize) -> Vec<Vec<u128>> {
    let unit = unit(setup, slot);
    let load = |queue: &usize| Load { queue: *queue, options: vec![vec![(slot, unit)]] };
    let mut scan = Scan { setup, unit, loads: queues.iter().map(load).collect() };
    let (mut found, mut seen, mut lines) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut starts = VecDeque::from([vec![1; queues.len()]]);
    while let Some(start) = starts.pop_front() {
        for (axis, queue) in queues.iter().enumerate() {
            let at = |size: u128| {
                let mut sizes = start.clone();
                sizes[axis] = size;
                sizes
            };
            if !lines.insert(at(0)) {
                continue;
            }
            let most = setup.potential(*queue, slot) / unit;
            for (first, last, print) in stretches(most, |size| scan.outcome(&at(size))) {
                if seen.insert(print) {
                    found.push(at(first));
                    starts.extend([at(first), at(last)]);
                }
            }
        }
    }
    found
}

struct Scan<'a> {
    setup: &'a Setup,
    unit: u128,
    loads: Vec<Load>,
}

impl Scan<'_> {
    fn outcome(&mut self, sizes: &[u128]) -> u64 {
        for (load, size) in self.loads.iter_mut().zip(sizes) {
            load.options[0][0].1 = size * self.unit;
        }
        fingerprint(self.setup, &Vec::from_iter(&self.loads))
    }
}

/// Cuts `1..=most` into stretches of one outcome each. An outcome that has ended is taken not to
/// come back.
fn stretches(most: u128, mut outcome: impl FnMut(u128) -> u64) -> Vec<(u128, u128, u64)> {
    if most == 0 {
        return Vec::new();
    }
    let (mut done, mut open) = (Vec::new(), (1, 1, outcome(1)));
    let mut ahead = vec![(most, outcome(most))];
    while let Some(&(size, print)) = ahead.last() {
        if print == open.2 {
            open.1 = size;
        } else if size == open.1 + 1 {
            done.push(std::mem::replace(&mut open, (size, size, print)));
        } else {
            let middle = open.1.midpoint(size);
            ahead.push((middle, outcome(middle)));
            continue;
        }
        ahead.pop();
    }
    done.push(open);
    done
}
