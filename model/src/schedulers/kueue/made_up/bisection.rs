//! Finds the regions of a grid of sizes in which some outcome is the same.
//!
//! From the smallest sizes, lines are followed through the whole grid, and bisection finds their
//! stretches of one outcome. A stretch with a new outcome is kept, and its ends are further
//! starting points.

use std::collections::VecDeque;

use foldhash::{HashSet, HashSetExt};

/// One point for each outcome that is found. Each size goes from one to its `most`.
pub(super) fn explore(
    most: &[u128],
    directions: &[Vec<i8>],
    mut outcome: impl FnMut(&[u128]) -> u64,
) -> Vec<Vec<u128>> {
    let (mut found, mut seen, mut lines) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut starts = VecDeque::from_iter((!most.contains(&0)).then(|| vec![1; most.len()]));
    while let Some(start) = starts.pop_front() {
        for direction in directions {
            let line = Line::through(&start, direction.clone(), most);
            if !lines.insert(line.clone()) {
                continue;
            }
            for (first, last, digest) in stretches(line.length, |step| outcome(&line.at(step))) {
                if seen.insert(digest) {
                    found.push(line.at(first));
                    starts.extend([line.at(first), line.at(last)]);
                }
            }
        }
    }
    found
}

/// For each size, whether it grows, stays or shrinks. The first that changes grows.
pub(super) fn directions(sizes: usize) -> impl Iterator<Item = Vec<i8>> {
    let signs = move |code: u32| {
        (0..sizes as u32).map(move |at| [0, 1, -1][(code / 3_u32.pow(at) % 3) as usize])
    };
    let all = (0..3_u32.pow(sizes as u32)).map(move |code| Vec::from_iter(signs(code)));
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

/// Cuts `1..=most` into stretches of one outcome each. An outcome that has ended is taken not to
/// come back.
fn stretches(most: u128, mut outcome: impl FnMut(u128) -> u64) -> Vec<(u128, u128, u64)> {
    let (mut done, mut open) = (Vec::new(), (1, 1, outcome(1)));
    let mut ahead = vec![(most, outcome(most))];
    while let Some(&(size, digest)) = ahead.last() {
        if digest == open.2 {
            open.1 = size;
        } else if size == open.1 + 1 {
            done.push(std::mem::replace(&mut open, (size, size, digest)));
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
