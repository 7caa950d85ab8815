//! A quick first look at one of many small clusters.
//!
//! It explores the same rules without watches, pod identities or fairness, so a cluster in which
//! no cycle contains an eviction is cleared in about a millisecond. A cycle that it does find is
//! only a suspicion, which the checker then confirms or dismisses.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

const MOST_STATES: usize = 200_000;

/// What the first look showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Screened {
    /// No cycle among this many states contains an eviction.
    Clear(usize),
    /// One does, or the search was given up.
    Suspect,
}

/// Explores every step from the start. Each step says whether it evicts.
pub(super) fn screen<S: Clone + Eq + Hash>(
    start: S,
    gives_up: &dyn Fn() -> bool,
    steps: impl Fn(&S) -> Vec<(bool, S)>,
) -> Screened {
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
            return Screened::Suspect;
        }
    }
    let mut component = vec![0; graph.node_count()];
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| component[member.index()] = number);
    }
    let mut evictions = graph.raw_edges().iter().filter(|edge| edge.weight);
    match evictions.any(|edge| component[edge.source().index()] == component[edge.target().index()])
    {
        true => Screened::Suspect,
        false => Screened::Clear(known.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_eviction_inside_a_cycle_is_suspect() {
        let evicting_at = |at: u8| {
            move |state: &u8| vec![(*state == at, if *state == 3 { 1 } else { state + 1 })]
        };
        assert_eq!(screen(0, &|| false, evicting_at(0)), Screened::Clear(4));
        assert_eq!(screen(0, &|| false, evicting_at(2)), Screened::Suspect);
    }
}
