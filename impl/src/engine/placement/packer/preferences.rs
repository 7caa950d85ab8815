//! Choosing among the nodes that fit. [`Rating`] has the order of the preferences.
//!
//! Each is a reason by itself, and a later one only breaks the ties of those before it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use quiesce_api::{Node, Pod, PodTerm, Preferences, Text, Weighted};

use super::{Candidate, Packer};
use crate::engine::Strategy;
use crate::engine::cache::Horizon;
use crate::engine::placement::Room;
use crate::engine::placement::filter::{node_weight, soft_taints};

/// What a pod has against a node, whoever else is there. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Dislike {
    /// The taints with `PreferNoSchedule` that it does not tolerate.
    taints: usize,
    /// The weights of its preferred affinity that the node meets.
    affinity: Reverse<i64>,
    /// The node has an accelerator, and the pod needs none.
    strands: bool,
}

impl Dislike {
    pub const MOST: Self = Self { taints: usize::MAX, affinity: Reverse(0), strands: true };

    pub fn of(pod: &Pod, node: &Node) -> Self {
        Self {
            taints: soft_taints(&pod.constraints, node),
            affinity: Reverse(node_weight(&pod.constraints, node)),
            strands: node.allocatable.has_accelerator() && !pod.requests.has_accelerator(),
        }
    }
}

/// How a node suits the next member. Less is better.
///
/// A pod goes to an accelerator's node to be near something, and never only to be apart: such nodes
/// have none of its like, so they would always win.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rating {
    /// With pod affinity, as far as that outweighs anti-affinity.
    dislike: Dislike,
    /// The weight of anti-affinity, as far as that outweighs affinity.
    repulsion: i64,
    /// The pods in its domains that the pod is to be spread from.
    crowd: i64,
    /// What is free, if pods are spread. Otherwise nodes stay in their order, tightest first.
    free: Reverse<u128>,
}

/// A sum over the pods in each domain of a label.
struct Tally<'a> {
    label: &'a Text,
    is_spread: bool,
    by_domain: BTreeMap<Text, i64>,
    /// What each member that is being placed adds for the next.
    per_member: i64,
}

/// A node that takes some of the members.
struct Offer<'a> {
    candidate: Candidate<'a>,
    dislike: Dislike,
    capacity: usize,
    free: u128,
    /// For each tally, where the sum of the node's domain is.
    slots: Vec<Option<usize>>,
}

/// The tallies of the domains on offer, as members are placed.
struct Sums<'a> {
    tallies: Vec<Tally<'a>>,
    sums: Vec<i64>,
}

impl<'a> Sums<'a> {
    fn new(tallies: Vec<Tally<'a>>, offers: &mut [Offer]) -> Self {
        let mut sums = Vec::new();
        for tally in &tallies {
            let mut slots = foldhash::HashMap::default();
            for offer in offers.iter_mut() {
                offer.slots.push(offer.candidate.0.labels.get(tally.label).map(|value| {
                    *slots.entry(value).or_insert_with(|| {
                        sums.push(tally.by_domain.get(value).copied().unwrap_or(0));
                        sums.len() - 1
                    })
                }));
            }
        }
        Self { tallies, sums }
    }

    fn rate(&self, offer: &Offer) -> Rating {
        let (mut pull, mut crowd) = (0, 0);
        for (tally, slot) in self.tallies.iter().zip(&offer.slots) {
            match (tally.is_spread, slot.map(|at| self.sums[at])) {
                // As in kube-scheduler, a node in no domain is the worst for a spread.
                (true, sum) => crowd += sum.unwrap_or(u32::MAX.into()),
                (false, sum) => pull += sum.unwrap_or(0),
            }
        }
        let affinity = Reverse(offer.dislike.affinity.0 + pull.max(0));
        let dislike = Dislike { affinity, ..offer.dislike };
        Rating { dislike, repulsion: (-pull).max(0), crowd, free: Reverse(offer.free) }
    }

    fn add_member(&mut self, offer: &Offer) {
        for (tally, slot) in self.tallies.iter().zip(&offer.slots) {
            if let Some(at) = slot {
                self.sums[*at] += tally.per_member;
            }
        }
    }
}

impl<'a> Packer<'a> {
    /// Whether best fit could pass over a node that some member before `end` likes better.
    pub(super) fn has_preferences(&self, end: usize) -> bool {
        let states = |pod: &&Arc<Pod>| pod.constraints.preferences != Preferences::default();
        self.room != Room::Eventual
            && (self.strategy == Strategy::Spread
                || self.free_room.soft_tainted > 0
                || !self.wishes.is_empty()
                || self.pods[self.chosen.len()..end].iter().any(states))
    }

    /// The least that the pod could dislike a node, unless it likes them all the same.
    pub(super) fn ideal(&self, pod: &Pod) -> Option<Dislike> {
        let terms = &pod.constraints.preferences.nodes;
        let could_strand = self.free_room.accelerated > 0 && !pod.requests.has_accelerator();
        let affinity = Reverse(terms.iter().map(|it| i64::from(it.weight)).sum());
        (could_strand || self.free_room.soft_tainted > 0 || !terms.is_empty()).then_some(Dislike {
            taints: 0,
            affinity,
            strands: false,
        })
    }

    /// Gives each member before `end` the best node that is left. That is exact for equal members.
    pub(super) fn place_as_preferred(&mut self, end: usize) -> bool {
        let pods = self.pods[self.chosen.len()..end].to_vec();
        let runs: Vec<_> =
            pods.chunk_by(|a, b| self.alike(a, b) && self.selected_alike(a, b)).collect();
        runs.into_iter().all(|run| self.place_run(run[0], run.len()))
    }

    fn selected_alike(&self, a: &Pod, b: &Pod) -> bool {
        let (own, filters) = (&a.constraints.preferences, &self.filters.at[Horizon::Later]);
        let wishes = own.pods.iter().chain(self.wishes.iter().map(|(wish, _)| wish));
        let mut terms = wishes.map(|wish| &wish.term).chain(&own.spread);
        a.labels == b.labels || terms.all(|it| filters.selects(it, a) == filters.selects(it, b))
    }

    fn place_run(&mut self, pod: &'a Pod, count: usize) -> bool {
        let (first, tallies) = (self.chosen.len(), self.tallies(pod));
        let is_plain = tallies.is_empty() && pod.constraints.preferences.nodes.is_empty();
        let mut offers = self.offers(pod, is_plain.then_some(count));
        let mut sums = Sums::new(tallies, &mut offers);
        let is_fixed =
            self.strategy == Strategy::Pack && sums.tallies.iter().all(|it| it.per_member == 0);
        if is_fixed {
            offers.sort_by_cached_key(|offer| sums.rate(offer));
        }
        let (_, amount) = self.nodes.scarcest(&pod.requests);
        let mut offers = VecDeque::from(offers);
        while self.chosen.len() < first + count {
            let rivals = if is_fixed { offers.len().min(1) } else { offers.len() };
            let Some(best) = (0..rivals).min_by_key(|at| sums.rate(&offers[*at])) else {
                return false;
            };
            let offer = &mut offers[best];
            if self.capacity(pod, offer.candidate) > 0 {
                self.push(offer.candidate.0);
                sums.add_member(offer);
                offer.free = offer.free.saturating_sub(amount.0);
            }
            offer.capacity -= 1;
            if offer.capacity == 0 {
                offers.remove(best);
            }
        }
        self.sort_by_node(first);
        true
    }

    /// The nodes that take the pod, in the order of the strategy. If only taints could change that
    /// order, the list ends once it has untainted nodes `enough` for so many pods.
    fn offers(&mut self, pod: &Pod, mut enough: Option<usize>) -> Vec<Offer<'a>> {
        let (mut offers, (resource, _)) = (Vec::new(), self.nodes.scarcest(&pod.requests));
        for candidate @ (node, info) in self.nodes_for(pod, self.strategy) {
            self.visits += 1;
            let capacity @ 1.. = self.capacity(pod, candidate).min(self.pods.len()) else {
                continue;
            };
            let dislike = Dislike::of(pod, node);
            let tried = self.tried.get(&node.name).map(|sum| sum.get(&resource));
            let (free, takes) = match self.strategy {
                Strategy::Pack => (0, capacity),
                Strategy::Spread => {
                    (info.free(&resource).saturating_sub(tried.unwrap_or_default()).0, 1)
                }
            };
            offers.push(Offer { candidate, dislike, capacity, free, slots: Vec::new() });
            // A node with earlier members is fuller than its place in the order says.
            let is_in_order = self.strategy == Strategy::Pack || tried.is_none();
            if dislike.taints == 0 && is_in_order {
                enough = enough.map(|count| count.saturating_sub(takes));
            }
            if enough == Some(0) {
                break;
            }
        }
        offers
    }

    /// What draws the pod to domains or keeps it from them: its own terms, and those that select it.
    fn tallies(&self, pod: &'a Pod) -> Vec<Tally<'a>> {
        let (own, filters) = (&pod.constraints.preferences, &self.filters.at[Horizon::Later]);
        let members = || self.pods.iter().copied().zip(self.chosen.iter().copied());
        let tally = |term: &'a PodTerm, weight: i64, nodes: &mut dyn Iterator<Item = &Node>| {
            let mut by_domain = BTreeMap::new();
            for value in nodes.filter_map(|node| node.labels.get(&term.topology_key)) {
                *by_domain.entry(value.clone()).or_default() += weight;
            }
            Tally { label: &term.topology_key, is_spread: false, by_domain, per_member: 0 }
        };
        let of_own = |term: &'a PodTerm, weight: i64, is_spread: bool| {
            // If members look at other pods, they are in the filters already.
            let selected =
                members().filter(|(it, _)| !self.is_inter_pod && filters.selects(term, it));
            let mut tally = tally(term, weight, &mut selected.map(|(_, node)| node));
            for (value, count) in filters.count_by_domain(term) {
                *tally.by_domain.entry(value).or_default() += weight * i64::from(count);
            }
            // The affinity between two members counts from both sides.
            let sides = if is_spread { 1 } else { 2 };
            let per_member = if filters.selects(term, pod) { sides * weight } else { 0 };
            Tally { is_spread, per_member, ..tally }
        };
        let mut tallies: Vec<_> = own.spread.iter().map(|term| of_own(term, 1, true)).collect();
        tallies.extend(own.pods.iter().map(|it| of_own(&it.term, it.weight.into(), false)));

        let mut wishes = BTreeMap::<&'a Weighted<PodTerm>, Vec<&Node>>::new();
        for (wish, pods) in self.wishes.iter().filter(|(it, _)| filters.selects(&it.term, pod)) {
            let nodes = pods.values().filter_map(|name| Some(self.nodes.get(name)?.0));
            wishes.insert(wish, nodes.collect());
        }
        for (member, node) in members() {
            let terms = member.constraints.preferences.pods.iter();
            for wish in terms.filter(|wish| filters.selects(&wish.term, pod)) {
                wishes.entry(wish).or_default().push(node);
            }
        }
        for (wish, nodes) in wishes {
            tallies.push(tally(&wish.term, wish.weight.into(), &mut nodes.into_iter()));
        }
        tallies
    }
}
