//! The search for seats.
//!
//! `domains` chooses a domain for each set of members. Within those, best fit comes first, largest
//! member first, which is exact for equal members. Where it fails, `shapes` and `counts` search
//! over how many members of each shape a node takes. What they cannot decide is searched pod by
//! pod, if the party is small.

mod counts;
mod domains;
mod shapes;

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Pod, Resources};

use self::counts::Outcome;
use self::domains::Domains;
pub(super) use self::domains::{Scope, Shared};
use super::entry::{Horizon, Horizons};
use super::filter::Filters;
use super::nodes::{Host, Nodes};
use super::pack::{Held, Party, Room, interchangeable};
use super::vacancies::emptiest_first;

/// Unequal members are searched with backtracking if there are at most this many of them, and for
/// at most this many tries.
const MOST_TO_BACKTRACK: usize = 16;
const MOST_TRIES: usize = 4096;

type Seat<'a> = (&'a Node, &'a Host);

pub(super) struct Packer<'a> {
    pub nodes: &'a Nodes,
    filters: &'a mut Horizons<Filters>,
    room: Room,
    /// In the order in which they are seated.
    pub pods: Vec<&'a Arc<Pod>>,
    /// Some member's constraints look at other pods, so tried places go into the filters.
    social: bool,
    held: Held,
    nominated: Held,
    tried: BTreeMap<&'a NodeName, Resources>,
    pub seats: Vec<&'a Node>,
    domains: Domains<'a>,
    /// The work done so far: places tried in backtracking, steps of the search over counts, and
    /// nodes and pods that were looked at.
    tries: usize,
    steps: usize,
    visits: usize,
}

impl<'a> Packer<'a> {
    /// `held` is room that has to be left alone later, and `nominated` from now on.
    pub fn new(
        nodes: &'a Nodes,
        filters: &'a mut Horizons<Filters>,
        party: &'a Party,
        room: Room,
        held: Held,
        nominated: Held,
    ) -> Self {
        Self {
            nodes,
            filters,
            room,
            pods: party.pods.iter().collect(),
            social: party.pods.iter().any(|pod| Filters::depends_on_pods(pod)),
            held,
            nominated,
            tried: BTreeMap::new(),
            seats: Vec::new(),
            domains: Domains::default(),
            tries: 0,
            steps: 0,
            visits: 0,
        }
    }

    /// How many such pods the node takes.
    pub fn capacity(&self, pod: &Pod, (node, host): Seat<'a>) -> usize {
        let (held, tried) = (self.held.get(&node.name), self.tried.get(&node.name));
        let counts = pod.requests.positive().map(|(name, amount)| {
            let of = |sum: Option<&Resources>| sum.map(|sum| sum.get(name)).unwrap_or_default();
            let later = host.taken[Horizon::Later].get(name) + of(held);
            let nominated = of(self.nominated.get(&node.name));
            let taken = match self.room {
                Room::Free => later.max(host.taken[Horizon::Now].get(name)) + nominated,
                Room::Freeing => later + nominated,
                Room::Eventual => host.foreign.get(name) + host.stuck.get(name) + of(held),
            };
            node.allocatable.get(name).saturating_sub(taken + of(tried)).0 / amount.0
        });
        let count = counts.min().and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX);
        if count > 0 && self.suits(pod, node) { count } else { 0 }
    }

    fn suits(&self, pod: &Pod, node: &Node) -> bool {
        let later = &self.filters[Horizon::Later];
        self.domains.of(pod).all(|(label, value)| node.labels.get(&label) == Some(value))
            && match self.room {
                // As in Kubernetes, affinity is to the pods that are there, terminating or not.
                Room::Free => {
                    self.filters[Horizon::Now].admits(pod, node).is_ok()
                        && !later.clashes(pod, node)
                }
                Room::Freeing => later.admits(pod, node).is_ok(),
                Room::Eventual => later.admits_alone(pod, node).is_ok(),
            }
    }

    /// Other pods' anti-affinity, that of fellow members too, can tell equal members apart.
    fn alike(&self, a: &Pod, b: &Pod) -> bool {
        interchangeable(a, b)
            && (!self.social || a.labels == b.labels)
            && self.filters[Horizon::Later].repels_alike(a, b)
    }

    /// Seats the next member.
    pub fn push(&mut self, node: &'a Node) {
        let pod = self.pods[self.seats.len()];
        *self.tried.entry(&node.name).or_default() += &pod.requests;
        self.seats.push(node);
        self.visits += 1;
        if self.social {
            Horizon::BOTH
                .into_iter()
                .for_each(|horizon| self.filters[horizon].insert(pod, &node.name));
        }
    }

    /// Takes the tried places out of the filters again.
    pub fn finish(mut self) {
        if self.social {
            self.truncate(0);
        }
    }

    fn truncate(&mut self, len: usize) {
        while self.seats.len() > len {
            let Some(node) = self.seats.pop() else { break };
            let pod = self.pods[self.seats.len()];
            *self.tried.entry(&node.name).or_default() -= &pod.requests;
            if self.social {
                Horizon::BOTH
                    .into_iter()
                    .for_each(|horizon| self.filters[horizon].remove(pod, &node.name));
            }
        }
    }

    /// The nodes of the pod's domain that could take it, the tightest first. Room is held where
    /// most is free, since that is likely to come soonest.
    fn candidates(&self, pod: &Pod) -> Box<dyn Iterator<Item = Seat<'a>> + 'a> {
        let (nodes, (resource, amount)) = (self.nodes, self.nodes.scarcest(&pod.requests));
        let (label, value) = self.domains.of(pod).last().unzip();
        let order = nodes.vacancies().order(label.as_ref(), resource);
        let value = value.cloned().unwrap_or_default();
        let Some(domain) = order.domains.get(&value) else { return Box::new(std::iter::empty()) };
        let seat = |(_, name): &(_, NodeName)| nodes.get(name);
        match self.room {
            Room::Eventual => Box::new(emptiest_first(&domain.nodes).filter_map(seat)),
            _ => Box::new(domain.nodes.range((amount, NodeName::default())..).filter_map(seat)),
        }
    }

    /// Equal members go on from the node where the one before them stopped.
    fn greedy(&mut self, end: usize) -> bool {
        let pods = self.pods[self.seats.len()..end].to_vec();
        let runs: Vec<_> = pods.chunk_by(|a, b| self.alike(a, b)).collect();
        for run in runs {
            let (first, mut candidates) = (self.seats.len(), self.candidates(run[0]));
            while let left @ 1.. = first + run.len() - self.seats.len() {
                let Some(seat) = candidates.next() else { return false };
                self.visits += 1;
                (0..self.capacity(run[0], seat).min(left)).for_each(|_| self.push(seat.0));
            }
            // Ranks follow the hosts' order.
            self.seats[first..].sort_by_key(|node| &node.name);
        }
        true
    }

    fn backtrack(&mut self, end: usize) -> bool {
        let at = self.seats.len();
        let Some(pod) = self.pods[..end].get(at).copied() else { return true };
        for seat in self.candidates(pod) {
            if self.tries >= MOST_TRIES {
                break;
            }
            if self.capacity(pod, seat) > 0 {
                self.tries += 1;
                self.push(seat.0);
                if self.backtrack(end) {
                    return true;
                }
                self.truncate(at);
            }
        }
        false
    }

    /// Seats all of the members before `end` that have no seat yet, or none of them.
    fn seat(&mut self, end: usize) -> bool {
        let from = self.seats.len();
        if self.greedy(end) {
            return true;
        }
        self.truncate(from);
        match self.seat_by_shape(end) {
            Outcome::Found(()) => true,
            Outcome::Impossible => false,
            Outcome::Unknown => end - from <= MOST_TO_BACKTRACK && self.backtrack(end),
        }
    }
}
