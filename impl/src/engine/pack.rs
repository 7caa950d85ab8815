//! Finding nodes for members that are placed together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{NodeName, Place, Pod, Resources, Text};

use super::Engine;
use super::entry::Horizon;
use super::filter::Filters;
use super::packer::{Packer, Shared};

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
            let mut shared =
                Shared { label: label.clone(), required, allowed: None, size: Resources::NONE };
            shared.size =
                party.pods.iter().filter(|pod| shared.binds(pod)).map(|pod| &pod.requests).sum();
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
        Packer::new(&self.nodes, &mut self.filters, party, room, held)
    }

    /// Nodes for a party that has no room yet. Quota is not looked at.
    pub(super) fn pack(&mut self, party: &Party, room: Room) -> Option<Vec<Place>> {
        let within = |(name, amount)| amount <= self.nodes.supply.get(name);
        if !party.size.iter().all(within)
            || room != Room::Eventual && !self.nodes.deficit(&party.size).is_empty()
        {
            return None;
        }
        let labels = self.shared_labels(party);
        let rows = party.pods.chunk_by(|a, b| a.requests == b.requests).map(|row| &row[0].requests);
        let sizes = rows.chain(labels.iter().map(|shared| &shared.size));
        let mut criteria = BTreeSet::new();
        for (resource, _) in sizes.map(|size| self.nodes.scarcest(size)) {
            let labels = labels.iter().map(|shared| Some(shared.label.clone())).chain([None]);
            criteria.extend(labels.map(|label| (label, resource.clone())));
        }
        self.nodes.refresh().keep(&criteria);

        let mut packer = self.packer(party, room);
        let (resource, _) = packer.nodes.scarcest(&party.size);
        packer.pods.sort_by_key(|pod| Reverse(pod.requests.get(&resource)));
        let found = packer.search(&labels);
        let places = packer
            .pods
            .iter()
            .zip(&packer.seats)
            .map(|(pod, node)| Place { pod: pod.reference(), node: node.name.clone() });
        let places = places.collect();
        packer.finish();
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
            let seat = packer.nodes.get(&place.node).filter(|seat| packer.capacity(pod, *seat) > 0);
            seat.map(|(node, _)| packer.push(node)).is_some()
        });
        packer.finish();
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
