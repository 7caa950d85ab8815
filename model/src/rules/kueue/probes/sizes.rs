//! The sizes at which the rules' comparisons change, for workloads that compete for one slot.
//!
//! From the smallest sizes, workloads are grown through their whole range: alone, together, and one
//! at another's cost. Bisection finds the stretches in which no comparison changes. Each stretch
//! with a new outcome is kept, and its ends are further starting points.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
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
    let most = Vec::from_iter(queues.iter().map(|queue| setup.potential(*queue, slot) / unit));
    let (mut found, mut seen, mut lines) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut starts = VecDeque::from_iter((!most.contains(&0)).then(|| vec![1; queues.len()]));
    while let Some(start) = starts.pop_front() {
        for direction in directions(queues.len()) {
            let line = Line::through(&start, direction, &most);
            if !lines.insert(line.clone()) {
                continue;
            }
            for (first, last, print) in stretches(line.length, |step| scan.outcome(&line.at(step)))
            {
                if seen.insert(print) {
                    found.push(line.at(first));
                    starts.extend([line.at(first), line.at(last)]);
                }
            }
        }
    }
    found
}

/// For each workload, whether it grows, stays or shrinks. The first that changes grows.
fn directions(workloads: usize) -> impl Iterator<Item = Vec<i8>> {
    let signs = move |code: u32| {
        (0..workloads as u32).map(move |at| [0, 1, -1][(code / 3_u32.pow(at) % 3) as usize])
    };
    let all = (0..3_u32.pow(workloads as u32)).map(move |code| Vec::from_iter(signs(code)));
    all.filter(|signs: &Vec<i8>| signs.iter().find(|sign| **sign != 0) == Some(&1))
}

/// Sizes that differ by steps in one direction, as far as all stay in their ranges.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Line {
    first: Vec<u128>,
    direction: Vec<i8>,
    length: u128,
}

impl Line {
    fn through(sizes: &[u128], direction: Vec<i8>, most: &[u128]) -> Self {
        let room = |way: i8| {
            let left = |at: usize| match direction[at] * way {
                0 => u128::MAX,
                1 => most[at] - sizes[at],
                _ => sizes[at] - 1,
            };
            (0..sizes.len()).map(left).min().unwrap_or(0)
        };
        let (behind, ahead) = (room(-1), room(1));
        let first = moved(sizes, &direction, -(behind as i128));
        Self { first, direction, length: behind + 1 + ahead }
    }

    /// Steps count from one.
    fn at(&self, step: u128) -> Vec<u128> {
        moved(&self.first, &self.direction, step as i128 - 1)
    }
}

fn moved(sizes: &[u128], direction: &[i8], steps: i128) -> Vec<u128> {
    let size = |(size, sign): (&u128, &i8)| size.saturating_add_signed(i128::from(*sign) * steps);
    sizes.iter().zip(direction).map(size).collect()
}

struct Scan<'a> {
    setup: &'a Setup,
    unit: u128,
    loads: Vec<Load>,
}

impl Scan<'_> {
    /// Equal workloads of a queue are set aside together, so their sizes are compared too.
    fn outcome(&mut self, sizes: &[u128]) -> u64 {
        for (load, size) in self.loads.iter_mut().zip(sizes) {
            load.options[0][0].1 = size * self.unit;
        }
        let pairs = (0..sizes.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let rivals = pairs.filter(|(a, b)| self.loads[*a].queue == self.loads[*b].queue);
        let ranks = Vec::from_iter(rivals.map(|(a, b)| sizes[a].cmp(&sizes[b])));
        let print = fingerprint(self.setup, &Vec::from_iter(&self.loads));
        FixedState::default().hash_one((print, ranks))
    }
}

/// Cuts `1..=most` into stretches of one outcome each. An outcome that has ended is taken not to
/// come back.
fn stretches(most: u128, mut outcome: impl FnMut(u128) -> u64) -> Vec<(u128, u128, u64)> {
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
