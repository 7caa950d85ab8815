//! The search for a node for each member.
//!
//! `domains` chooses a domain for each set of members. Within those, members go by their
//! `preferences` and otherwise by best fit, largest member first, which is exact for equal members.
//! Where it fails, `shapes` and `counts` search over how many members of each shape a node takes.
//! What they cannot decide is searched pod by pod, if they are few.

mod counts;
mod devices;
mod domains;
mod parts;
mod preferences;
mod shapes;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Place, Pod, Quantity, Resources, SharedDomain};

use self::counts::Outcome;
use self::domains::Domains;
pub(super) use self::domains::Shared;
pub(super) use self::parts::share_domains_alike;
use super::feasible::Feasible;
use super::free_room::{ByFree, FreeRoom, emptiest_first};
use super::wishes::Wishes;
use super::{DeviceSupply, Placement, Residents, Room, interchangeable};
use crate::engine::Strategy;
use crate::engine::cache::{
    Change, Confinement, Horizon, MemberSet, NodeInfo, Nodes, depends_on_pods,
};

/// Unequal members are searched with backtracking if there are at most this many of them, and for
/// at most this many tries.
const MOST_TO_BACKTRACK: usize = 16;
const MOST_TRIES: usize = 4096;

type Candidate<'a> = (&'a Node, &'a NodeInfo);

/// Room by node.
pub(super) type Held = BTreeMap<NodeName, Resources>;

pub(super) struct Packer<'a> {
    pub nodes: &'a Nodes,
    free_room: &'a FreeRoom,
    feasible: &'a Feasible,
    filters: &'a mut Residents,
    wishes: &'a Wishes,
    strategy: Strategy,
    room: Room,
    pool: Option<&'a Confinement>,
    /// Absent unless some member needs devices.
    devices: Option<DeviceSupply<'a>>,
    /// In the order in which they are placed.
    pub pods: Vec<&'a Arc<Pod>>,
    /// Some member's constraints look at other pods, so tried places go into the filters.
    is_inter_pod: bool,
    held: Held,
    nominated: Held,
    tried: BTreeMap<&'a NodeName, Resources>,
    /// The nodes of the members that are placed so far.
    pub chosen: Vec<&'a Node>,
    domains: Domains<'a>,
    /// The work done so far: places tried in backtracking, steps of the search over counts, and
    /// nodes and pods that were looked at.
    tries: usize,
    steps: usize,
    visits: usize,
    /// Where the visits are added up.
    work: &'a mut usize,
    /// How often a node had room, and did not suit.
    misfits: Cell<usize>,
    is_greedy: bool,
}

/// Takes the tried places out of the filters.
impl Drop for Packer<'_> {
    fn drop(&mut self) {
        *self.work += self.visits;
        if self.is_inter_pod {
            self.truncate(0);
        }
    }
}

impl<'a> Packer<'a> {
    /// `held` is room that has to be left alone later, and `nominated` from now on.
    pub fn new(
        nodes: &'a Nodes,
        placement: &'a mut Placement,
        members: &'a MemberSet,
        room: Room,
        held: Held,
        nominated: Held,
    ) -> Self {
        Self {
            nodes,
            free_room: &placement.free_room.index,
            feasible: &placement.feasible,
            filters: &mut placement.filters,
            wishes: &placement.wishes,
            strategy: placement.strategy,
            room,
            pool: members.pool.as_ref(),
            devices: None,
            pods: members.pods.iter().collect(),
            is_inter_pod: members.pods.iter().any(|pod| depends_on_pods(pod)),
            held,
            nominated,
            tried: BTreeMap::new(),
            chosen: Vec::new(),
            domains: Domains::default(),
            tries: 0,
            steps: 0,
            visits: 0,
            work: &mut placement.work,
            misfits: Cell::new(0),
            is_greedy: false,
        }
    }

    /// The same, which gives up where best fit fails.
    pub fn greedy_only(mut self) -> Self {
        self.is_greedy = true;
        self
    }

    /// How many such pods the node takes.
    pub fn capacity(&self, pod: &Pod, candidate: Candidate<'a>) -> usize {
        self.within_devices(pod, candidate.0, self.capacity_without_devices(pod, candidate))
    }

    fn capacity_without_devices(&self, pod: &Pod, (node, info): Candidate<'a>) -> usize {
        let (held, tried) = (self.held.get(&node.name), self.tried.get(&node.name));
        let counts = pod.requests.positive().map(|(name, amount)| {
            let of = |sum: Option<&Resources>| sum.map(|sum| sum.get(name)).unwrap_or_default();
            let later = info.taken[Horizon::Later].get(name) + of(held);
            let nominated = of(self.nominated.get(&node.name));
            let taken = match self.room {
                Room::Free => later.max(info.taken[Horizon::Now].get(name)) + nominated,
                Room::Freeing => later + nominated,
                Room::Eventual => info.foreign.get(name) + info.stuck.get(name) + of(held),
            };
            node.allocatable.get(name).saturating_sub(taken + of(tried)).0 / amount.0
        });
        let count = counts.min().and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX);
        if count > 0 && !self.suits(pod, node) {
            self.misfits.update(|misfits| misfits + 1);
            return 0;
        }
        count
    }

    fn suits(&self, pod: &Pod, node: &Node) -> bool {
        let (later, permanent) = (&self.filters.at[Horizon::Later], &self.filters.permanent);
        self.domains.of(pod).all(|(label, value)| node.labels.get(label) == Some(value))
            && self.pool.is_none_or(|pool| pool.admits(pod, node))
            && match self.room {
                // As in Kubernetes, affinity is to the pods that are there, terminating or not.
                Room::Free => {
                    self.filters.at[Horizon::Now].admits(pod, node).is_ok()
                        && !later.clashes(pod, node)
                }
                Room::Freeing => {
                    later.admits(pod, node).is_ok()
                        && (self.nodes.stuck_pods() == 0 || !permanent.clashes(pod, node))
                }
                Room::Eventual => {
                    later.admits_alone(pod, node).is_ok() && !permanent.clashes(pod, node)
                }
            }
    }

    /// Other pods' anti-affinity, that of fellow members too, can tell equal members apart.
    fn alike(&self, a: &Pod, b: &Pod) -> bool {
        interchangeable(a, b)
            && (!self.is_inter_pod || a.labels == b.labels)
            && self.filters.repel_alike(a, b)
    }

    /// Places the next member.
    pub fn push(&mut self, node: &'a Node) {
        let pod = self.pods[self.chosen.len()];
        *self.tried.entry(&node.name).or_default() += &pod.requests;
        self.chosen.push(node);
        self.visits += 1;
        self.count_in_filters(self.chosen.len() - 1, Change::Add);
    }

    fn count_in_filters(&mut self, member: usize, change: Change) {
        let (pod, node) = (self.pods[member], &self.chosen[member].name);
        match self.room {
            _ if !self.is_inter_pod => {}
            Room::Eventual => self.filters.permanent.count_pod(pod, node, change),
            Room::Free | Room::Freeing => {
                for horizon in Horizon::BOTH {
                    self.filters.at[horizon].count_pod(pod, node, change);
                }
            }
        }
    }

    /// Searches for the places of all the members. Also says how often a node did not suit.
    pub fn into_places(
        mut self,
        scopes: &'a BTreeMap<SharedDomain, Shared>,
        members: &MemberSet,
    ) -> (Option<Vec<Place>>, usize) {
        let places = self.search(scopes, &members.size).then(|| {
            let chosen = self.pods.iter().zip(&self.chosen);
            chosen
                .map(|(pod, node)| Place { pod: pod.reference(), node: node.name.clone() })
                .collect()
        });
        (places, self.misfits.get())
    }

    fn truncate(&mut self, len: usize) {
        for at in (len..self.chosen.len()).rev() {
            let tried = self.tried.entry(&self.chosen[at].name).or_default();
            Change::Remove.resources(tried, &self.pods[at].requests);
            self.count_in_filters(at, Change::Remove);
        }
        self.chosen.truncate(len);
    }

    /// The nodes of the pod's domain that could take it, the tightest first. Room is held where
    /// most is free, since that is likely to come soonest.
    fn candidates(&self, pod: &Pod) -> Box<dyn Iterator<Item = Candidate<'a>> + 'a> {
        self.nodes_for(
            pod,
            if self.room == Room::Eventual { Strategy::Spread } else { Strategy::Pack },
        )
    }

    /// The same in the order of a strategy. Nodes with an accelerator come after all others, which
    /// keeps a pod that needs none from stranding it.
    fn nodes_for(
        &self,
        pod: &Pod,
        order: Strategy,
    ) -> Box<dyn Iterator<Item = Candidate<'a>> + 'a> {
        let (nodes, (resource, amount)) = (self.nodes, self.nodes.scarcest(&pod.requests));
        let Some(domain) = self.narrowest_domain(pod, &resource) else {
            return Box::new(std::iter::empty());
        };
        let may_narrow = self.room != Room::Eventual && pod.topology.shared().next().is_none();
        let (plain, accelerated) = match self.feasible.order(pod, &resource).filter(|_| may_narrow)
        {
            Some(order) => (&order.plain, &order.accelerated),
            None => (&domain.plain, &domain.accelerated),
        };
        let skips_plain =
            !plain.is_empty() && !accelerated.is_empty() && pod.requests.has_accelerator();
        let sets = [plain, accelerated].into_iter().skip(skips_plain.into());
        let least = if self.room == Room::Eventual { Quantity::ZERO } else { amount };
        let candidate = |(_, name): &(_, NodeName)| nodes.get(name);
        match order {
            Strategy::Pack => {
                let tightest = move |set: &'a ByFree| set.range((least, NodeName::default())..);
                Box::new(sets.flat_map(tightest).filter_map(candidate))
            }
            Strategy::Spread => {
                let emptiest =
                    move |set: &'a ByFree| emptiest_first(set).take_while(move |it| it.0 >= least);
                Box::new(sets.flat_map(emptiest).filter_map(candidate))
            }
        }
    }

    /// Equal members go on from the node where the one before them stopped.
    fn greedy(&mut self, end: usize) -> bool {
        let pods = self.pods[self.chosen.len()..end].to_vec();
        let runs: Vec<_> = pods.chunk_by(|a, b| self.alike(a, b)).collect();
        for run in runs {
            let (first, mut candidates) = (self.chosen.len(), self.candidates(run[0]));
            while let left @ 1.. = first + run.len() - self.chosen.len() {
                let Some(candidate) = candidates.next() else { return false };
                self.visits += 1;
                for _ in 0..self.capacity(run[0], candidate).min(left) {
                    self.push(candidate.0);
                }
            }
            self.sort_by_node(first);
        }
        true
    }

    /// Gives the equal members from `first` on their nodes in order of name, so that ranks follow
    /// the hosts' order.
    fn sort_by_node(&mut self, first: usize) {
        for at in first..self.chosen.len() {
            self.count_in_filters(at, Change::Remove);
        }
        self.chosen[first..].sort_by_key(|node| &node.name);
        for at in first..self.chosen.len() {
            self.count_in_filters(at, Change::Add);
        }
    }

    fn backtrack(&mut self, end: usize) -> bool {
        let at = self.chosen.len();
        let Some(pod) = self.pods[..end].get(at).copied() else { return true };
        for candidate in self.candidates(pod) {
            if self.tries >= MOST_TRIES {
                break;
            }
            if self.capacity(pod, candidate) > 0 {
                self.tries += 1;
                self.push(candidate.0);
                if self.backtrack(end) {
                    return true;
                }
                self.truncate(at);
            }
        }
        false
    }

    /// Places all of the members before `end` that have no node yet, or none of them.
    fn place(&mut self, end: usize) -> bool {
        let from = self.chosen.len();
        // Unequal members may fit only against their preferences, which must not cost a start.
        if self.has_preferences(end) {
            if self.place_as_preferred(end) {
                return true;
            }
            self.truncate(from);
        }
        if self.greedy(end) {
            return true;
        }
        self.truncate(from);
        if self.is_greedy {
            return false;
        }
        match self.place_by_shape(end) {
            Outcome::Found(()) => true,
            _ if self.devices_tie_nodes() => self.place_around_first(end),
            Outcome::Impossible => false,
            Outcome::Unknown => end - from <= MOST_TO_BACKTRACK && self.backtrack(end),
        }
    }
}
