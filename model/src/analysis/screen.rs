//! A quick first look at some workloads.
//!
//! It explores the same rules without watches or fairness, and with one state for all that differ
//! only in the names of equal pods, workloads and nodes. A small cluster in which no cycle contains
//! an eviction is cleared in about a millisecond. A cycle that it does find is only a suspicion,
//! which the checker then confirms or dismisses.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};

use super::sketch::{Pace, Sketch, Study};
use super::timing;
use crate::subject::fingerprint;

/// A state costs about as much time as it has pods, so this is divided by their number. It keeps
/// the states' fingerprints below 100 MB.
const MOST_WORK: usize = 16_000_000;
const MOST_STATES: usize = 2_000_000;
/// The same for the states that wait on the search's path, which are kept whole: about 200 MB.
const MOST_HELD: usize = 1_000_000;
/// Past this many pods, a single round takes too long.
pub(super) const MOST_PODS: usize = 512;
/// With more pods than this, a few simulated runs come before the search.
pub(super) const MANY_PODS: usize = 8;

/// What a first look at some workloads shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// Nothing is ever evicted.
    Peaceful,
    /// Something can be evicted, but not for ever.
    Settles,
    /// There may be a loop, or the look was given up.
    Suspect,
}

/// Arrivals, exits, re-creations and rounds, in every order. It also counts the states.
pub(super) struct Screen {
    /// It gives up after so many, if it has not before.
    pub most_states: usize,
}

impl Screen {
    pub const FULL: Self = Self { most_states: MOST_STATES };
}

impl Study for Screen {
    type Result = (Outlook, usize);

    fn of<S: Sketch>(self, sketch: &S) -> Self::Result {
        if sketch.is_peaceful() {
            return (Outlook::Peaceful, 0);
        }
        if sketch.size() > MOST_PODS
            || (S::PACE == Pace::Sessions
                && sketch.size() > MANY_PODS
                && timing::glimpses_loop(sketch))
        {
            return (Outlook::Suspect, 0);
        }
        let search = |sketch| search_up_to(sketch, self.most_states.min(MOST_STATES));
        let coarser = sketch.coarser();
        let first = coarser.as_ref().map(search);
        first.filter(|(outlook, _)| *outlook != Outlook::Suspect).unwrap_or_else(|| search(sketch))
    }
}

/// The screen without its short cuts.
#[cfg(test)]
pub(super) fn search(sketch: &impl Sketch) -> (Outlook, usize) {
    search_up_to(sketch, MOST_STATES)
}

fn search_up_to(sketch: &impl Sketch, most_states: usize) -> (Outlook, usize) {
    let size = sketch.size().max(1);
    let gives_up = |states: usize, held: usize| {
        states > most_states.min(MOST_WORK / size)
            || held * (size + 3) > MOST_HELD
            || sketch.overflow().is_late()
            || sketch.overflow().happened()
    };
    explore(sketch.start(), &gives_up, |state| steps(sketch, state))
}

/// Every step from a state, and whether it evicts. The last is tried first.
pub(super) fn steps<S: Sketch>(sketch: &S, state: &S::State) -> Vec<(bool, S::State)> {
    let mut arrivals: Vec<_> =
        (0..sketch.workloads()).map(|workload| (workload, Vec::new())).collect();
    let mut is_awaited = vec![false; arrivals.len()];
    for (workload, ways) in &mut arrivals {
        is_awaited[*workload] = sketch.elder_twin(*workload).is_some_and(|elder| is_awaited[elder]);
        if !is_awaited[*workload] {
            *ways = sketch.submissions(state, *workload);
            is_awaited[*workload] = !ways.is_empty();
        }
    }
    let mut steps: Vec<_> =
        arrivals.into_iter().flat_map(|it| it.1).map(|it| (false, it)).collect();
    let rounds = sketch.rounds(state).into_iter().chain(sketch.batches(state));
    steps.extend(rounds.map(|round| (round.evicts(), round.after)));
    steps.extend(sketch.creations(state).into_iter().map(|next| (false, next)));
    let mut change = |change: &dyn Fn(&mut S::State)| {
        let mut next = state.clone();
        change(&mut next);
        steps.push((false, next));
    };
    sketch.leaving(state).into_iter().for_each(|pod| change(&|next| sketch.exit(next, pod)));
    sketch.provoked(state).into_iter().for_each(|of| change(&|next| sketch.react(next, of)));
    steps.iter_mut().for_each(|(_, next)| sketch.blur(next));
    steps.dedup();
    steps
}

/// Explores depth first, and stops at the first cycle that evicts. This is Couvreur's algorithm: it
/// keeps no edges, and of each state off its path only a fingerprint. `gives_up` is told how many
/// states are known, and how many are held whole.
fn explore<S: Hash>(
    start: S,
    gives_up: &dyn Fn(usize, usize) -> bool,
    steps: impl Fn(&S) -> Vec<(bool, S)>,
) -> (Outlook, usize) {
    let mut numbers = HashMap::<u64, u32>::new();
    // The states whose component is not complete, in order of their numbers.
    let mut open: Vec<u32> = Vec::new();
    // The first state of each such component, and whether the step into it evicts.
    let mut roots: Vec<(u32, bool)> = Vec::new();
    // For each state on the path, its number and the steps that are left.
    let mut path = vec![(u32::MAX, vec![(false, start)])];
    let (mut outlook, mut held) = (Outlook::Peaceful, 1);
    while let Some((from, left)) = path.last_mut() {
        let Some((evicts, state)) = left.pop() else {
            if roots.pop_if(|(root, _)| root == from).is_some() {
                open.truncate(open.partition_point(|number| number < from));
            }
            path.pop();
            continue;
        };
        held -= 1;
        outlook = if evicts { Outlook::Settles } else { outlook };
        let unused = numbers.len() as u32;
        let to = *numbers.entry(fingerprint(&state)).or_insert(unused);
        if to == unused {
            let next = steps(&state);
            held += next.len();
            open.push(to);
            roots.push((to, evicts));
            path.push((to, next));
            if gives_up(numbers.len(), held) {
                return (Outlook::Suspect, numbers.len());
            }
        } else if open.binary_search(&to).is_ok() {
            let merged = roots.drain(roots.partition_point(|(root, _)| *root <= to)..);
            if merged.fold(evicts, |any, (_, evicts)| any || evicts) {
                return (Outlook::Suspect, numbers.len());
            }
        }
    }
    (outlook, numbers.len())
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn only_an_eviction_inside_a_cycle_is_suspect() {
        let evicting_at = |at: u8| {
            move |state: &u8| vec![(*state == at, if *state == 3 { 1 } else { state + 1 })]
        };
        assert_eq!(explore(0, &|_, _| false, evicting_at(9)), (Outlook::Peaceful, 4));
        assert_eq!(explore(0, &|_, _| false, evicting_at(0)), (Outlook::Settles, 4));
        assert_eq!(explore(0, &|_, _| false, evicting_at(2)), (Outlook::Suspect, 4));
    }

    #[test]
    fn it_finds_a_cycle_exactly_when_a_reachable_eviction_has_a_way_back() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for _ in 0..2000 {
            let mut edge = |_| {
                (random.random_range(0..8), random.random_range(0..8), random.random_ratio(1, 6))
            };
            let edges: Vec<(u8, u8, bool)> = (0..14).map(&mut edge).collect();
            let steps = |from: &u8| -> Vec<_> {
                edges.iter().filter(|edge| edge.0 == *from).map(|edge| (edge.2, edge.1)).collect()
            };
            let widen = |set: u8, _| {
                let onward = edges.iter().filter(|edge| set >> edge.0 & 1 == 1);
                onward.fold(set, |set, edge| set | 1 << edge.1)
            };
            let leads = |from: u8, to: u8| (0..8).fold(1 << from, widen) >> to & 1 == 1;
            let loops = edges.iter().any(|&(a, b, evicts)| evicts && leads(0, a) && leads(b, a));
            assert_eq!(explore(0, &|_, _| false, steps).0 == Outlook::Suspect, loops, "{edges:?}");
        }
    }

    #[test]
    fn a_search_that_is_given_up_clears_nothing() {
        let endless = |state: &u32| vec![(false, state + 1)];
        assert_eq!(explore(0, &|states, _| states > 9, endless), (Outlook::Suspect, 10));
    }
}
