//! The search for seats.
//!
//! It is exact for equal members, and for small sets of unequal ones. Beyond that it is best fit,
//! largest member first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Pod, Resources, Text};

use super::entry::{Horizon, Horizons};
use super::filter::Filters;
use super::nodes::{Host, Nodes};
use super::pack::{Party, Room, interchangeable};
use super::vacancies::emptiest_first;

/// Unequal members are searched with backtracking if there are at most this many of them, and for
/// at most this many tries.
const MOST_TO_BACKTRACK: usize = 16;
const MOST_TRIES: usize = 4096;

/// A label that some members share, and the values that the members already placed allow.
pub(super) struct Shared {
    pub label: Text,
    pub required: bool,
    pub allowed: Option<BTreeSet<Text>>,
    /// What the members that share it ask for.
    pub size: Resources,
}

impl Shared {
    pub fn binds(&self, pod: &Pod) -> bool {
        let wish = if self.required { &pod.topology.required } else { &pod.topology.preferred };
        wish.as_ref() == Some(&self.label)
    }
}

type Seat<'a> = (&'a Node, &'a Host);

pub(super) struct Packer<'a> {
    pub nodes: &'a Nodes,
    filters: &'a mut Horizons<Filters>,
    room: Room,
    /// Largest first.
    pub pods: Vec<&'a Arc<Pod>>,
    /// Some member's constraints look at other pods, so tried places go into the filters.
    social: bool,
    held: BTreeMap<&'a NodeName, Resources>,
    tried: BTreeMap<&'a NodeName, Resources>,
    pub seats: Vec<&'a Node>,
    /// The domain chosen for each shared label.
    domains: Vec<(&'a Shared, &'a Text)>,
    tries: usize,
}

impl<'a> Packer<'a> {
    /// `held` is the room that has to be left alone.
    pub fn new(
        nodes: &'a Nodes,
        filters: &'a mut Horizons<Filters>,
        party: &'a Party,
        room: Room,
        held: BTreeMap<&'a NodeName, Resources>,
    ) -> Self {
        Self {
            nodes,
            filters,
            room,
            pods: party.pods.iter().collect(),
            social: party.pods.iter().any(|pod| Filters::depends_on_pods(pod)),
            held,
            tried: BTreeMap::new(),
            seats: Vec::new(),
            domains: Vec::new(),
            tries: 0,
        }
    }

    /// How many such pods the node takes.
    pub fn capacity(&self, pod: &Pod, (node, host): Seat<'a>) -> usize {
        let (held, tried) = (self.held.get(&node.name), self.tried.get(&node.name));
        let counts = pod.requests.positive().map(|(name, amount)| {
            let of = |sum: Option<&Resources>| sum.map(|sum| sum.get(name)).unwrap_or_default();
            let later = host.taken[Horizon::Later].get(name) + of(held);
            let taken = match self.room {
                Room::Free => later.max(host.taken[Horizon::Now].get(name)),
                Room::Freeing => later,
                Room::Eventual => host.foreign.get(name),
            };
            node.allocatable.get(name).saturating_sub(taken + of(tried)).0 / amount.0
        });
        let count = counts.min().and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX);
        if count > 0 && self.suits(pod, node) { count } else { 0 }
    }

    fn suits(&self, pod: &Pod, node: &Node) -> bool {
        let later = &self.filters[Horizon::Later];
        self.domains.iter().all(|(shared, value)| {
            !shared.binds(pod) || node.labels.get(&shared.label) == Some(value)
        }) && match self.room {
            // As in Kubernetes, affinity is to the pods that are there, terminating or not.
            Room::Free => {
                self.filters[Horizon::Now].admits(pod, node).is_ok() && !later.clashes(pod, node)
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
        let domain = self.domains.iter().rfind(|(shared, _)| shared.binds(pod));
        let order = nodes.vacancies().order(domain.map(|(shared, _)| &shared.label), resource);
        let value = domain.map(|(_, value)| Text::clone(value)).unwrap_or_default();
        let Some(domain) = order.domains.get(&value) else { return Box::new(std::iter::empty()) };
        let seat = |(_, name): &(_, NodeName)| nodes.get(name);
        match self.room {
            Room::Eventual => Box::new(emptiest_first(&domain.nodes).filter_map(seat)),
            _ => Box::new(domain.nodes.range((amount, NodeName::default())..).filter_map(seat)),
        }
    }

    /// The values of a label whose nodes together could do, in the same order.
    fn values(&self, shared: &'a Shared) -> Box<dyn Iterator<Item = &'a Text> + 'a> {
        let (resource, needed) = self.nodes.scarcest(&shared.size);
        let order = self.nodes.vacancies().order(Some(&shared.label), resource);
        let could_do = move |value: &&Text| {
            order.domains.get(*value).is_some_and(|domain| domain.supply >= needed.0)
        };
        let value = |(_, value): &'a (_, Text)| value;
        match (&shared.allowed, self.room) {
            (Some(allowed), _) => Box::new(allowed.iter().filter(could_do)),
            (None, Room::Eventual) => {
                Box::new(emptiest_first(&order.by_free).map(value).filter(could_do))
            }
            (None, _) => Box::new(order.by_free.range((needed.0, Text::default())..).map(value)),
        }
    }

    /// Equal members go on from the node where the one before them stopped.
    fn greedy(&mut self) -> bool {
        let pods = self.pods.clone();
        let runs: Vec<_> = pods.chunk_by(|a, b| self.alike(a, b)).collect();
        for run in runs {
            let (first, mut candidates) = (self.seats.len(), self.candidates(run[0]));
            while let left @ 1.. = first + run.len() - self.seats.len() {
                let Some(seat) = candidates.next() else { return false };
                (0..self.capacity(run[0], seat).min(left)).for_each(|_| self.push(seat.0));
            }
            // Ranks follow the hosts' order.
            self.seats[first..].sort_by_key(|node| &node.name);
        }
        true
    }

    fn backtrack(&mut self) -> bool {
        let at = self.seats.len();
        let Some(pod) = self.pods.get(at).copied() else { return true };
        for seat in self.candidates(pod) {
            if self.tries < MOST_TRIES && self.capacity(pod, seat) > 0 {
                self.tries += 1;
                self.push(seat.0);
                if self.backtrack() {
                    return true;
                }
                self.truncate(at);
            }
        }
        false
    }

    /// Tries the domains of each shared label in turn, the tightest that could do first.
    pub fn search(&mut self, labels: &'a [Shared]) -> bool {
        let Some((shared, others)) = labels.split_first() else {
            return self.greedy() || {
                self.truncate(0);
                self.pods.len() <= MOST_TO_BACKTRACK
                    && !self.pods[1..].iter().all(|pod| self.alike(pod, self.pods[0]))
                    && self.backtrack()
            };
        };
        for value in self.values(shared) {
            self.domains.push((shared, value));
            let found = self.search(others);
            self.domains.pop();
            if found {
                return true;
            }
        }
        !shared.required && self.search(others)
    }
}
