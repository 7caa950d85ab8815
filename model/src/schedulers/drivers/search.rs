//! The search without lag: is there any cycle with an eviction?
//!
//! The scheduler sees every change at once, and its writes land at once. There is no fairness, and
//! one state stands for all that differ only in the names of equal pods, workloads and nodes. A
//! small cluster without such a cycle is cleared in about a millisecond. A cycle that is found is
//! only a suspicion, which the checker then confirms or dismisses.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};

use super::simulation;
use crate::schedulers::model::{Granularity, Model};
use crate::subject::fingerprint;

/// A state costs about as much time as it has pods, so this is divided by their number. It keeps
/// the states' fingerprints below 100 MB.
const MOST_WORK: usize = 16_000_000;
const MOST_STATES: usize = 2_000_000;
/// The same for the states that wait on the search's path, which are kept whole: about 200 MB.
const MOST_HELD: usize = 1_000_000;
/// Past this many pods, a single scheduling cycle takes too long.
pub(crate) const MOST_PODS: usize = 512;
/// With more pods than this, a few simulated runs come before the search.
pub(crate) const MANY_PODS: usize = 8;

/// What the search without lag shows about evictions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evictions {
    /// Nothing is ever evicted.
    Never,
    /// Something can be evicted, but not for ever.
    Finite,
    /// There may be a loop, or the search was given up.
    MaybeEndless,
}

/// Tries what is quicker than a whole search first. It also counts the states, and gives up after
/// so many if it has not before.
pub(crate) fn with_shortcuts<M: Model>(model: &M, most_states: usize) -> (Evictions, usize) {
    if model.never_evicts() {
        return (Evictions::Never, 0);
    }
    let has_many_pods = M::GRANULARITY == Granularity::Pods && model.size() > MANY_PODS;
    if model.size() > MOST_PODS || (has_many_pods && simulation::finds_loop_quickly(model)) {
        return (Evictions::MaybeEndless, 0);
    }
    let search = |model| search_up_to(model, most_states.min(MOST_STATES));
    let abstraction = model.abstraction();
    let first = abstraction.as_ref().map(search);
    let cleared = first.filter(|(evictions, _)| *evictions != Evictions::MaybeEndless);
    cleared.unwrap_or_else(|| search(model))
}

#[cfg(test)]
pub(crate) fn without_shortcuts(model: &impl Model) -> (Evictions, usize) {
    search_up_to(model, MOST_STATES)
}

fn search_up_to(model: &impl Model, most_states: usize) -> (Evictions, usize) {
    let size = model.size().max(1);
    let gives_up = |states: usize, held: usize| {
        states > most_states.min(MOST_WORK / size)
            || held * (size + 3) > MOST_HELD
            || model.truncation().is_late()
            || model.truncation().happened()
    };
    explore(model.start(), &gives_up, |state| steps(model, state))
}

/// Every step from a state, and whether it evicts. The last is tried first.
pub(crate) fn steps<M: Model>(model: &M, state: &M::State) -> Vec<(bool, M::State)> {
    let mut arrivals: Vec<_> =
        (0..model.workloads()).map(|workload| (workload, Vec::new())).collect();
    let mut is_awaited = vec![false; arrivals.len()];
    for (workload, ways) in &mut arrivals {
        is_awaited[*workload] =
            model.previous_equal(*workload).is_some_and(|equal| is_awaited[equal]);
        if !is_awaited[*workload] {
            *ways = model.submissions(state, *workload);
            is_awaited[*workload] = !ways.is_empty();
        }
    }
    let mut steps: Vec<_> =
        arrivals.into_iter().flat_map(|it| it.1).map(|it| (false, it)).collect();
    let outcomes = model.cycle_outcomes(state).into_iter().chain(model.requeue_outcomes(state));
    steps.extend(outcomes.map(|outcome| (outcome.evicts(), outcome.after)));
    steps.extend(model.creations(state).into_iter().map(|next| (false, next)));
    for pod in model.leaving(state) {
        let mut next = state.clone();
        model.exit(&mut next, pod);
        steps.push((false, next));
    }
    for workload in model.pending_restarts(state) {
        let mut next = state.clone();
        model.restart(&mut next, workload);
        steps.push((false, next));
    }
    for (_, next) in &mut steps {
        model.canonicalize(next);
    }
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
) -> (Evictions, usize) {
    let mut numbers = HashMap::<u64, u32>::new();
    // The states whose component is not complete, in order of their numbers.
    let mut open: Vec<u32> = Vec::new();
    // The first state of each such component, and whether the step into it evicts.
    let mut roots: Vec<(u32, bool)> = Vec::new();
    // For each state on the path, its number and the steps that are left.
    let mut path = vec![(u32::MAX, vec![(false, start)])];
    let (mut evictions, mut held) = (Evictions::Never, 1);
    while let Some((from, left)) = path.last_mut() {
        let Some((evicts, state)) = left.pop() else {
            if roots.pop_if(|(root, _)| root == from).is_some() {
                open.truncate(open.partition_point(|number| number < from));
            }
            path.pop();
            continue;
        };
        held -= 1;
        evictions = if evicts { Evictions::Finite } else { evictions };
        let unused = numbers.len() as u32;
        let to = *numbers.entry(fingerprint(&state)).or_insert(unused);
        if to == unused {
            let next = steps(&state);
            held += next.len();
            open.push(to);
            roots.push((to, evicts));
            path.push((to, next));
            if gives_up(numbers.len(), held) {
                return (Evictions::MaybeEndless, numbers.len());
            }
        } else if open.binary_search(&to).is_ok() {
            let merged = roots.drain(roots.partition_point(|(root, _)| *root <= to)..);
            if merged.fold(evicts, |any, (_, evicts)| any || evicts) {
                return (Evictions::MaybeEndless, numbers.len());
            }
        }
    }
    (evictions, numbers.len())
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn only_an_eviction_inside_a_cycle_may_be_endless() {
        let evicting_at = |at: u8| {
            move |state: &u8| vec![(*state == at, if *state == 3 { 1 } else { state + 1 })]
        };
        assert_eq!(explore(0, &|_, _| false, evicting_at(9)), (Evictions::Never, 4));
        assert_eq!(explore(0, &|_, _| false, evicting_at(0)), (Evictions::Finite, 4));
        assert_eq!(explore(0, &|_, _| false, evicting_at(2)), (Evictions::MaybeEndless, 4));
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
            assert_eq!(
                explore(0, &|_, _| false, steps).0 == Evictions::MaybeEndless,
                loops,
                "{edges:?}"
            );
        }
    }

    #[test]
    fn a_search_that_is_given_up_clears_nothing() {
        let endless = |state: &u32| vec![(false, state + 1)];
        assert_eq!(explore(0, &|states, _| states > 9, endless), (Evictions::MaybeEndless, 10));
    }
}
