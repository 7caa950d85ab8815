//! Fair cycles in a graph.
//!
//! Each edge discharges an *obligation*. A cycle is fair if every obligation is discharged on it or
//! is not due in one of its states: weak fairness. A strongly connected component contains a fair
//! cycle through any given edge exactly if the cycle through all of its edges is fair, so the
//! maximal components are all that need to be looked at.

use std::collections::{HashMap, HashSet, VecDeque};

/// The target of an edge that is due but cannot be taken from its state.
pub(super) const NOWHERE: u32 = u32::MAX;

/// The obligation to catch up. It is due while a decision is open and no edge discharges it, so a
/// scheduler cannot put one choice off for ever by taking others. It excuses no cycle that evicts.
pub(super) const CATCH_UP: u32 = u32::MAX >> 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge {
    pub to: u32,
    /// The obligation, and in the lowest bit whether the edge evicts.
    label: u32,
}

impl Edge {
    pub fn new(to: u32, obligation: u32, evicts: bool) -> Self {
        Self { to, label: obligation << 1 | u32::from(evicts) }
    }

    pub fn obligation(self) -> u32 {
        self.label >> 1
    }

    fn evicts(self) -> bool {
        self.label & 1 == 1
    }
}

/// States are numbered as they are added. An edge may lead to one that is not added yet.
#[derive(Debug, Default)]
pub(super) struct Graph {
    ends: Vec<usize>,
    edges: Vec<Edge>,
}

/// A strongly connected component with a fair cycle through all of its states.
pub(super) struct Component<'a> {
    graph: &'a Graph,
    /// In order.
    pub states: Vec<u32>,
    /// It has no fair cycle after all, and no way out either: no fair run goes on from here.
    pub is_trap: bool,
}

impl Graph {
    pub fn len(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn add_state(&mut self, edges: impl IntoIterator<Item = Edge>) {
        self.edges.extend(edges);
        self.ends.push(self.edges.len());
    }

    fn edges(&self, state: u32) -> &[Edge] {
        let state = state as usize;
        &self.edges[state.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[state]]
    }

    /// The obligations that are due in all of `states` and that none of `taken` discharges.
    fn neglected(&self, states: &[u32], taken: impl Iterator<Item = Edge>) -> Vec<u32> {
        let mut due: Vec<u32> =
            self.edges(states[0]).iter().map(|edge| edge.obligation()).collect();
        due.retain(|obligation| states.iter().all(|state| self.is_due(*state, *obligation)));
        for edge in taken {
            due.retain(|it| *it != edge.obligation() && !(*it == CATCH_UP && edge.evicts()));
        }
        due
    }

    fn is_due(&self, state: u32, obligation: u32) -> bool {
        self.edges(state).iter().any(|edge| edge.obligation() == obligation)
    }

    /// The fair components, by their first state. This is Tarjan's algorithm without recursion,
    /// since a path can be millions of states long.
    pub fn fair_components(&self) -> Vec<Component<'_>> {
        const UNSEEN: u32 = 0;
        const DONE: u32 = u32::MAX;
        let mut low = vec![UNSEEN; self.ends.len()];
        let (mut open, mut calls, mut found) = (Vec::new(), Vec::new(), Vec::new());
        for root in 0..self.ends.len() as u32 {
            let mut entering = (low[root as usize] == UNSEEN).then_some(root);
            loop {
                if let Some(state) = entering.take() {
                    open.push(state);
                    low[state as usize] = open.len() as u32;
                    calls.push((state, open.len() as u32, self.edges(state)));
                }
                let Some((state, height, edges)) = calls.last_mut() else { break };
                let (state, height) = (*state as usize, *height);
                if let Some(edge) = edges.first() {
                    match low.get(edge.to as usize).copied().unwrap_or(DONE) {
                        UNSEEN => entering = Some(edge.to),
                        reached => (low[state], *edges) = (low[state].min(reached), &edges[1..]),
                    }
                    continue;
                }
                calls.pop();
                if low[state] == height {
                    let members = &mut open[height as usize - 1..];
                    for member in &*members {
                        low[*member as usize] = DONE;
                    }
                    found.extend(self.if_fair(members));
                    open.truncate(height as usize - 1);
                }
            }
        }
        found.sort_by_key(|component| component.states[0]);
        found
    }

    fn if_fair(&self, states: &mut [u32]) -> Option<Component<'_>> {
        if let [only] = states
            && self.edges(*only).iter().all(|edge| edge.to != *only)
        {
            return None;
        }
        states.sort_unstable();
        let component = Component { graph: self, states: states.to_vec(), is_trap: false };
        let inner = states.iter().flat_map(|state| component.inner_edges(*state));
        if self.neglected(states, inner).is_empty() {
            return Some(component);
        }
        let mut edges = states.iter().flat_map(|state| self.edges(*state));
        let is_trap =
            edges.all(|edge| edge.to == NOWHERE || states.binary_search(&edge.to).is_ok());
        is_trap.then_some(Component { is_trap, ..component })
    }
}

impl Component<'_> {
    fn inner_edges(&self, state: u32) -> impl Iterator<Item = Edge> {
        self.graph
            .edges(state)
            .iter()
            .copied()
            .filter(|edge| self.states.binary_search(&edge.to).is_ok())
    }

    pub fn evicts(&self) -> bool {
        self.states.iter().any(|state| self.inner_edges(*state).any(Edge::evicts))
    }

    /// A short fair cycle from `start` back to it, through an eviction if the component has one.
    pub fn cycle(&self, start: u32) -> Vec<Edge> {
        let end = |cycle: &[Edge]| cycle.last().map_or(start, |edge| edge.to);
        let evicts = self.evicts();
        let mut cycle = self.route(start, |edge| edge.evicts() || !evicts);
        loop {
            let states: Vec<u32> =
                [start].into_iter().chain(cycle.iter().map(|edge| edge.to)).collect();
            let neglected = self.graph.neglected(&states, cycle.iter().copied());
            let relieves = |edge: Edge| {
                neglected.iter().any(|d| edge.obligation() == *d || !self.graph.is_due(edge.to, *d))
            };
            match (neglected.is_empty(), end(&cycle)) {
                (true, at) if at == start => return cycle,
                (true, at) => cycle.extend(self.route(at, |edge| edge.to == start)),
                (false, at) => cycle.extend(self.route(at, relieves)),
            }
        }
    }

    /// A shortest path within the component that ends with an edge that `arrives` picks.
    fn route(&self, from: u32, arrives: impl Fn(Edge) -> bool) -> Vec<Edge> {
        let mut came_by: HashMap<u32, (u32, Edge)> = HashMap::new();
        let (mut frontier, mut seen) = (VecDeque::from([from]), HashSet::from([from]));
        while let Some(mut state) = frontier.pop_front() {
            if let Some(last) = self.inner_edges(state).find(|edge| arrives(*edge)) {
                let mut route = vec![last];
                while let Some((before, edge)) = came_by.get(&state) {
                    route.push(*edge);
                    state = *before;
                }
                route.reverse();
                return route;
            }
            for edge in self.inner_edges(state).filter(|edge| seen.insert(edge.to)) {
                came_by.insert(edge.to, (state, edge));
                frontier.push_back(edge.to);
            }
        }
        unreachable!("a fair component has every edge that a fair cycle needs")
    }
}

#[cfg(test)]
mod tests;
