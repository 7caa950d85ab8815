//! A quick first look at one of many small clusters.
//!
//! It explores the same rules without watches, pod identities or fairness, so a cluster in which
//! no cycle contains an eviction is cleared in about a millisecond. A cycle that it does find is
//! only a suspicion, which the checker then confirms or dismisses.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::sketch::{Sketch, Study};

const MOST_STATES: usize = 200_000;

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
pub(super) struct Screen;

impl Study for Screen {
    type Result = (Outlook, usize);

    fn of<S: Sketch>(self, sketch: &S) -> Self::Result {
        let gives_up = || sketch.overflow().is_late() || sketch.overflow().happened();
        explore(sketch.start(), &gives_up, |state| steps(sketch, state))
    }
}

fn steps<S: Sketch>(sketch: &S, state: &S::State) -> Vec<(bool, S::State)> {
    let rounds = sketch.rounds(state).into_iter().chain(sketch.batches(state));
    let mut steps: Vec<_> = rounds.map(|round| (round.evicts(), round.after)).collect();
    let arrivals = (0..sketch.workloads()).flat_map(|workload| sketch.submissions(state, workload));
    steps.extend(arrivals.map(|next| (false, next)));
    let mut vacancies = sketch.vacancies(state);
    vacancies.dedup_by_key(|member| (member.workload, member.role));
    for member in vacancies {
        let mut next = state.clone();
        sketch.create(&mut next, member);
        steps.push((false, next));
    }
    for member in sketch.leaving(state) {
        let mut next = state.clone();
        sketch.exit(&mut next, member);
        steps.push((false, next));
    }
    steps.iter_mut().for_each(|(_, next)| sketch.blur(next));
    steps
}

/// Explores every step from the start. Each step says whether it evicts.
fn explore<S: Clone + Eq + Hash>(
    start: S,
    gives_up: &dyn Fn() -> bool,
    steps: impl Fn(&S) -> Vec<(bool, S)>,
) -> (Outlook, usize) {
    let mut graph = DiGraph::<(), bool>::new();
    let mut known = HashMap::new();
    let mut open = vec![(graph.add_node(()), start.clone())];
    known.insert(start, open[0].0);
    while let Some((from, state)) = open.pop() {
        for (evicts, next) in steps(&state) {
            let to = *known.entry(next).or_insert_with_key(|next| {
                open.push((graph.add_node(()), next.clone()));
                open[open.len() - 1].0
            });
            graph.add_edge(from, to, evicts);
        }
        if known.len() > MOST_STATES || gives_up() {
            return (Outlook::Suspect, known.len());
        }
    }
    let mut evictions = graph.raw_edges().iter().filter(|edge| edge.weight).peekable();
    if evictions.peek().is_none() {
        return (Outlook::Peaceful, known.len());
    }
    let mut component = vec![0; graph.node_count()];
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| component[member.index()] = number);
    }
    let loops =
        evictions.any(|edge| component[edge.source().index()] == component[edge.target().index()]);
    (if loops { Outlook::Suspect } else { Outlook::Settles }, known.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_eviction_inside_a_cycle_is_suspect() {
        let evicting_at = |at: u8| {
            move |state: &u8| vec![(*state == at, if *state == 3 { 1 } else { state + 1 })]
        };
        assert_eq!(explore(0, &|| false, evicting_at(9)), (Outlook::Peaceful, 4));
        assert_eq!(explore(0, &|| false, evicting_at(0)), (Outlook::Settles, 4));
        assert_eq!(explore(0, &|| false, evicting_at(2)), (Outlook::Suspect, 4));
    }
}
