//! Finding nodes for members that are placed together.
//!
//! The search is exact for equal members, and for small sets of unequal ones. Beyond that it is
//! best fit, largest member first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Place, Pod, Quantity, Resources, Text};

use super::Engine;
use super::entry::{Horizon, Horizons};
use super::filter::Filters;
use super::nodes::{Host, Nodes};

/// Unequal members are searched with backtracking if there are at most this many of them, and for
/// at most this many tries.
const MOST_TO_BACKTRACK: usize = 16;
const MOST_TRIES: usize = 4096;

/// What room is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    /// Free now, and claimed by nobody.
    Free,
    /// Free once the leaving pods are gone.
    Freeing,
    /// Free if all of our pods finished.
    Eventual,
}

/// Members of one gang that are to be placed together.
#[derive(Clone, Debug)]
pub(super) struct Party {
    pub pods: Vec<Arc<Pod>>,
    pub size: Resources,
    /// It must leave the room of the head of the line alone.
    pub yields: bool,
}

impl Party {
    pub fn new(pods: Vec<Arc<Pod>>, yields: bool) -> Self {
        Self { size: pods.iter().map(|pod| &pod.requests).sum(), pods, yields }
    }
}

/// Whether one pod fits wherever the other does.
pub(super) fn interchangeable(a: &Pod, b: &Pod) -> bool {
    (&a.requests, &a.constraints, &a.topology) == (&b.requests, &b.constraints, &b.topology)
        && !Filters::depends_on_pods(a)
}

/// A label that some members share, and the values that the members already placed allow.
struct Shared {
    label: Text,
    required: bool,
    allowed: Option<BTreeSet<Text>>,
}

impl Shared {
    fn binds(&self, pod: &Pod) -> bool {
        let wish = if self.required { &pod.topology.required } else { &pod.topology.preferred };
        wish.as_ref() == Some(&self.label)
    }
}

type Seat<'a> = (&'a Node, &'a Host);

struct Packer<'a> {
    nodes: &'a Nodes,
    filters: &'a mut Horizons<Filters>,
    room: Room,
    /// Largest first.
    pods: Vec<&'a Arc<Pod>>,
    /// Some member's constraints look at other pods, so tried places go into the filters.
    social: bool,
    held: BTreeMap<&'a NodeName, Resources>,
    tried: BTreeMap<&'a NodeName, Resources>,
    seats: Vec<&'a Node>,
    /// The domain chosen for each shared label, with its nodes in order of name.
    domains: Vec<(&'a Shared, &'a Text, Vec<Seat<'a>>)>,
    tries: usize,
}

impl<'a> Packer<'a> {
    fn fits(&self, pod: &Pod, (node, host): Seat<'a>) -> bool {
        let of = |map: &BTreeMap<&NodeName, Resources>, name| {
            map.get(&node.name).map(|sum| sum.get(name)).unwrap_or_default()
        };
        let has_room = pod.requests.positive().all(|(name, amount)| {
            let later = host.taken[Horizon::Later].get(name) + of(&self.held, name);
            let taken = match self.room {
                Room::Free => later.max(host.taken[Horizon::Now].get(name)),
                Room::Freeing => later,
                Room::Eventual => host.foreign.get(name),
            };
            taken + of(&self.tried, name) + amount <= node.allocatable.get(name)
        });
        let later = &self.filters[Horizon::Later];
        has_room
            && self.domains.iter().all(|(shared, value, _)| {
                !shared.binds(pod) || node.labels.get(&shared.label) == Some(value)
            })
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
    fn push(&mut self, node: &'a Node) {
        let pod = self.pods[self.seats.len()];
        *self.tried.entry(&node.name).or_default() += &pod.requests;
        self.seats.push(node);
        if self.social {
            Horizon::BOTH
                .into_iter()
                .for_each(|horizon| self.filters[horizon].insert(pod, &node.name));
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

    fn candidates(&self, pod: &'a Pod) -> Box<dyn Iterator<Item = Seat<'a>> + 'a> {
        let domain = self.domains.iter().rfind(|(shared, ..)| shared.binds(pod));
        match (domain, self.nodes.scarcest(&pod.requests)) {
            (Some((.., seats)), _) => Box::new(seats.clone().into_iter()),
            (None, None) => Box::new(self.nodes.all()),
            (None, Some((resource, _))) if self.room == Room::Eventual => {
                let mut emptiest: Vec<Seat> = self.nodes.all().collect();
                emptiest.sort_by_key(|(_, host)| Reverse(host.free(resource)));
                Box::new(emptiest.into_iter())
            }
            (None, Some((resource, amount))) => Box::new(self.nodes.with_free(resource, amount)),
        }
    }

    /// Equal members go on from the node where the one before them stopped.
    fn greedy(&mut self) -> bool {
        let pods = self.pods.clone();
        let runs: Vec<_> = pods.chunk_by(|a, b| self.alike(a, b)).collect();
        for run in runs {
            let (first, mut candidates) = (self.seats.len(), self.candidates(run[0]).peekable());
            while self.seats.len() < first + run.len() {
                match candidates.peek().copied() {
                    Some(seat) if self.fits(run[0], seat) => self.push(seat.0),
                    Some(_) => _ = candidates.next(),
                    None => return false,
                }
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
            if self.tries < MOST_TRIES && self.fits(pod, seat) {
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
    fn search(&mut self, labels: &'a [Shared]) -> bool {
        let Some((shared, others)) = labels.split_first() else {
            let equal = self.pods.iter().all(|pod| self.alike(pod, self.pods[0]));
            return self.greedy() || {
                self.truncate(0);
                !equal && self.pods.len() <= MOST_TO_BACKTRACK && self.backtrack()
            };
        };
        let mut domains: BTreeMap<&Text, Vec<Seat>> = BTreeMap::new();
        for seat in self.nodes.all() {
            let value = seat
                .0
                .labels
                .get(&shared.label)
                .filter(|value| shared.allowed.as_ref().is_none_or(|all| all.contains(*value)));
            value.into_iter().for_each(|value| domains.entry(value).or_default().push(seat));
        }
        let size: Resources =
            self.pods.iter().filter(|pod| shared.binds(pod)).map(|pod| &pod.requests).sum();
        let scarcest = self.nodes.scarcest(&size);
        let free = |seats: &[Seat]| -> Quantity {
            scarcest
                .iter()
                .flat_map(|(name, _)| seats.iter().map(|(_, host)| host.free(name)))
                .sum()
        };
        let mut domains: Vec<_> =
            domains.into_iter().map(|(value, seats)| (free(&seats), value, seats)).collect();
        if self.room == Room::Eventual {
            domains.sort_by_key(|(free, ..)| Reverse(*free));
        } else {
            domains.retain(|(free, ..)| scarcest.is_none_or(|(_, needed)| *free >= needed));
            domains.sort_by_key(|(free, ..)| *free);
        }
        for (_, value, seats) in domains {
            self.domains.push((shared, value, seats));
            let found = self.search(others);
            self.domains.pop();
            if found {
                return true;
            }
        }
        !shared.required && self.search(others)
    }
}

impl Engine {
    /// The labels that a party shares, the required ones first.
    fn shared_labels(&self, party: &Party) -> Vec<Shared> {
        let required = party
            .pods
            .iter()
            .filter_map(|pod| Some((Reverse(true), pod.topology.required.as_ref()?)));
        let preferred = party
            .pods
            .iter()
            .filter_map(|pod| Some((Reverse(false), pod.topology.preferred.as_ref()?)));
        let labels: BTreeSet<_> = required.chain(preferred).collect();
        let share = |(Reverse(required), label): (_, &Text)| {
            let mut shared = Shared { label: label.clone(), required, allowed: None };
            let gang = party.pods[0].gang().and_then(|id| self.gangs.get(id));
            let members = gang.into_iter().flat_map(|gang| &gang.pods).map(|uid| &self.pods[uid]);
            let homes: Vec<_> = members
                .filter(|entry| shared.binds(&entry.pod))
                .filter_map(|e| e.node(Horizon::Later))
                .collect();
            // If they are all on unknown nodes, no domain is known to be theirs and none is allowed.
            let values =
                homes.iter().filter_map(|name| self.nodes.get(name)?.0.labels.get(label)).cloned();
            shared.allowed = (!homes.is_empty()).then(|| values.collect());
            shared
        };
        labels.into_iter().map(share).collect()
    }

    fn packer<'a>(&'a mut self, party: &'a Party, room: Room) -> Packer<'a> {
        let mut held: BTreeMap<&NodeName, Resources> = BTreeMap::new();
        for place in self.hold.iter().filter(|_| party.yields) {
            self.pods
                .get(&place.pod.uid)
                .into_iter()
                .for_each(|entry| *held.entry(&place.node).or_default() += &entry.pod.requests);
        }
        Packer {
            nodes: &self.nodes,
            filters: &mut self.filters,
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

    /// Nodes for a party that has no room yet. Quota is not looked at.
    pub(super) fn pack(&mut self, party: &Party, room: Room) -> Option<Vec<Place>> {
        let labels = self.shared_labels(party);
        let mut packer = self.packer(party, room);
        if let Some((resource, _)) = packer.nodes.scarcest(&party.size) {
            packer.pods.sort_by_key(|pod| Reverse(pod.requests.get(resource)));
        }
        let found = packer.search(&labels);
        let places = packer
            .pods
            .iter()
            .zip(&packer.seats)
            .map(|(pod, node)| Place { pod: pod.reference(), node: node.name.clone() });
        let places = places.collect();
        packer.truncate(0);
        found.then_some(places)
    }

    /// The party that these places are for, if all of its pods still exist.
    pub(super) fn party_at(&self, places: &[Place], yields: bool) -> Option<Party> {
        let pods = places.iter().map(|place| Some(self.pods.get(&place.pod.uid)?.pod.clone()));
        Some(Party::new(pods.collect::<Option<_>>()?, yields))
    }

    /// Whether pods that have no room yet fit these very places, taken in order.
    pub(super) fn fits_at(&mut self, places: &[Place], yields: bool, room: Room) -> bool {
        let Some(party) =
            self.party_at(places, yields).filter(|party| self.keeps_domains(party, places))
        else {
            return false;
        };
        let mut packer = self.packer(&party, room);
        let fits = places.iter().zip(&party.pods).all(|(place, pod)| {
            let seat = packer.nodes.get(&place.node).filter(|seat| packer.fits(pod, *seat));
            seat.map(|(node, _)| packer.push(node)).is_some()
        });
        packer.truncate(0);
        fits
    }

    /// Whether the places are in the party's required domains.
    pub(super) fn keeps_domains(&self, party: &Party, places: &[Place]) -> bool {
        self.shared_labels(party).iter().filter(|shared| shared.required).all(|shared| {
            let bound = places.iter().zip(&party.pods).filter(|(_, pod)| shared.binds(pod));
            let values: BTreeSet<_> = bound.map(|(place, _)| self.nodes.get(&place.node)?.0.labels.get(&shared.label)).collect();
            matches!(Vec::from_iter(values)[..], [Some(value)] if shared.allowed.as_ref().is_none_or(|all| all.contains(value)))
        })
    }
}
