use std::collections::BTreeSet;

use rand::{Rng, SeedableRng};
use stateright::{Checker, Model, Property};

use super::*;

const EVICT: u32 = 9;

/// Edges as (from, to, duty). The duty `EVICT` evicts.
fn graph(states: u32, edges: &[(u32, u32, u32)]) -> Graph {
    let mut graph = Graph::default();
    for state in 0..states {
        let own = edges.iter().filter(|(from, ..)| *from == state);
        graph.add_state(
            own.map(|(_, to, obligation)| Edge::new(*to, *obligation, *obligation == EVICT)),
        );
    }
    graph
}

fn fair(graph: &Graph) -> Vec<Vec<u32>> {
    graph.fair_components().into_iter().map(|component| component.states).collect()
}

fn visits(component: &Component) -> Vec<u32> {
    component.cycle(component.states[0]).iter().map(|edge| edge.to).collect()
}

/// State 3 is rest, and the same duty can lead to it or round the loop.
const LOOP_BESIDE_REST: [(u32, u32, u32); 4] = [(0, 1, 0), (1, 2, EVICT), (2, 1, 1), (2, 3, 1)];

struct LoopBesideRest;

impl Model for LoopBesideRest {
    type State = u32;
    type Action = u32;

    fn init_states(&self) -> Vec<u32> {
        vec![0]
    }

    fn actions(&self, state: &u32, actions: &mut Vec<u32>) {
        actions.extend(LOOP_BESIDE_REST.iter().filter(|edge| edge.0 == *state).map(|edge| edge.1));
    }

    fn next_state(&self, _: &u32, to: u32) -> Option<u32> {
        Some(to)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::eventually("comes to rest", |_, state| *state == 3)]
    }
}

#[test]
fn finds_the_cycle_that_staterights_eventually_misses() {
    let checker = LoopBesideRest.checker().spawn_bfs().join();
    assert!(checker.discovery("comes to rest").is_none());

    let graph = graph(4, &LOOP_BESIDE_REST);
    let found = graph.fair_components();
    assert_eq!(fair(&graph), [[1, 2]]);
    assert!(found[0].evicts());
    assert_eq!(visits(&found[0]), [2, 1]);
}

#[test]
fn a_scheduler_that_never_catches_up_is_excused_only_while_it_evicts_nothing() {
    let behind = [(0, NOWHERE, CATCH_UP), (1, NOWHERE, CATCH_UP), (1, 0, 1), (1, 2, 1)];
    assert!(fair(&graph(3, &[&behind[..], &[(0, 1, 0)]].concat())).is_empty());

    let graph = graph(3, &[&behind[..], &[(0, 1, EVICT)]].concat());
    assert_eq!(visits(&graph.fair_components()[0]), [1, 0]);
}

#[test]
fn a_cycle_that_neglects_a_duty_throughout_is_unfair() {
    let graph = graph(3, &[(0, 1, EVICT), (1, 0, 1), (0, 2, 2), (1, 2, 2)]);
    assert!(fair(&graph).is_empty());
}

#[test]
fn a_duty_that_is_only_now_and_then_due_forces_nothing() {
    let graph = graph(3, &[(0, 1, EVICT), (1, 0, 1), (0, 2, 2)]);
    assert_eq!(fair(&graph), [[0, 1]]);
}

#[test]
fn a_duty_that_is_due_but_cannot_be_taken_still_counts() {
    let graph = graph(3, &[(0, 1, EVICT), (1, 0, 1), (0, 2, 2), (1, NOWHERE, 2)]);
    assert!(fair(&graph).is_empty());
}

#[test]
fn a_timer_that_re_arms_itself_is_a_fair_cycle_without_evictions() {
    let graph = graph(2, &[(0, 1, EVICT), (1, 1, 0)]);
    assert_eq!(fair(&graph), [[1]]);
    assert!(!graph.fair_components()[0].evicts());
}

#[test]
fn the_reported_cycle_takes_a_detour_to_be_fair() {
    let graph = graph(3, &[(0, 1, EVICT), (1, 0, 1), (0, 2, 2), (1, 2, 2), (2, 0, 3)]);
    assert_eq!(visits(&graph.fair_components()[0]), [1, 2, 0]);
}

#[test]
fn a_very_long_cycle_needs_no_stack() {
    let mut graph = Graph::default();
    for next in 1..=1_000_000 {
        graph.add_state([Edge::new(next % 1_000_000, 0, false)]);
    }
    assert_eq!(fair(&graph)[0].len(), 1_000_000);
}

#[test]
fn components_agree_with_mutual_reachability_on_seeded_graphs() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..300 {
        let edges: Vec<_> =
            (0..10).map(|_| (random.random_range(0..7), random.random_range(0..7), 0)).collect();
        let mut reaches = [[false; 7]; 7];
        for (from, to, _) in &edges {
            reaches[*from as usize][*to as usize] = true;
        }
        for (via, from, to) in (0..343).map(|n| (n / 49, n / 7 % 7, n % 7)) {
            reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
        let around = |a: usize| {
            (0..7).filter(|b| reaches[a][*b] && reaches[*b][a]).map(|b| b as u32).collect()
        };
        let expected: BTreeSet<Vec<u32>> = (0..7).filter(|a| reaches[*a][*a]).map(around).collect();
        assert_eq!(fair(&graph(7, &edges)), Vec::from_iter(expected));
    }
}

#[test]
fn an_unfair_cycle_with_no_way_out_is_a_trap() {
    let graph = graph(2, &[(0, 1, 0), (1, 0, 0), (0, NOWHERE, 2), (1, NOWHERE, 2)]);
    assert!(graph.fair_components()[0].is_trap);
}
