//! Finding nodes for members that are placed together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{NodeName, Place, Pod, Resources, Uid};

use super::Engine;
use super::entry::{Entry, Horizon};
use super::filter::Filters;
use super::line::Terms;
use super::packer::{Packer, Scope, Shared};
use super::table::Table;

/// What room is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    /// Free now, and claimed by nobody.
    Free,
    /// Free once the leaving pods are gone.
    Freeing,
    /// Free if all of our other gangs finished.
    Eventual,
}

/// Members of one gang that are to be placed together.
#[derive(Clone, Debug)]
pub(super) struct Party {
    pub pods: Vec<Arc<Pod>>,
    pub size: Resources,
    /// It must leave the room of the head of the line alone.
    pub yields: bool,
    /// It leaves the places of other gangs' lost members alone.
    pub spares: bool,
    pub terms: Terms,
}

impl Party {
    pub fn new(pods: Vec<Arc<Pod>>, yields: bool) -> Self {
        let size = pods.iter().map(|pod| &pod.requests).sum();
        Self { size, pods, yields, spares: false, terms: Terms::default() }
    }
}

/// Whether one pod fits wherever the other does.
pub(super) fn interchangeable(a: &Pod, b: &Pod) -> bool {
    (&a.requests, &a.constraints, &a.topology) == (&b.requests, &b.constraints, &b.topology)
        && !Filters::depends_on_pods(a)
}

/// Room by node.
pub(super) type Held = BTreeMap<NodeName, Resources>;

/// The room of other schedulers' nominees that a party must leave alone. As in kube-scheduler, that
/// is of all whose priority is no lower.
pub(super) fn nominated(nominees: &BTreeSet<Uid>, pods: &Table<Uid, Entry>, party: &Party) -> Held {
    let mut held = Held::new();
    let lowest = nominees.first().and_then(|_| party.pods.iter().map(|pod| pod.priority).min());
    for pod in nominees.iter().map(|uid| &pods[uid].pod) {
        if let Some(node) = pod.nominated.as_ref().filter(|_| Some(pod.priority) >= lowest) {
            *held.entry(node.clone()).or_default() += &pod.requests;
        }
    }
    held
}

impl Engine {
    /// The domains that members of a party share.
    fn shared_labels(&self, party: &Party) -> BTreeMap<Scope, Shared> {
        let mut labels = BTreeMap::<Scope, Shared>::new();
        for pod in &party.pods {
            Scope::of(pod).for_each(|scope| labels.entry(scope).or_default().size += &pod.requests);
        }
        let gang = party.pods.first().filter(|_| !labels.is_empty()).and_then(|pod| pod.gang());
        let members = gang.and_then(|id| self.gangs.get(id)).into_iter().flat_map(|it| &it.pods);
        for entry in members.map(|uid| &self.pods[uid]) {
            let Some(home) = entry.node(Horizon::Later) else { continue };
            for scope in Scope::of(&entry.pod) {
                let Some(shared) = labels.get_mut(&scope) else { continue };
                // If they are all on unknown nodes, no domain is known to be theirs and none is allowed.
                let value = self.nodes.get(home).and_then(|(it, _)| it.labels.get(&scope.label));
                shared.allowed.get_or_insert_default().extend(value.cloned());
            }
        }
        labels
    }

    fn packer<'a>(&'a mut self, party: &'a Party, room: Room) -> Packer<'a> {
        let mut held = Held::new();
        let gang = party.pods.first().and_then(|pod| pod.gang());
        if room != Room::Eventual
            && let Some(id) = gang.filter(|_| party.spares)
        {
            for (_, node, requests) in self.kept_from(id) {
                *held.entry(node.clone()).or_default() += requests;
            }
        }
        if room == Room::Eventual {
            let gang = gang.and_then(|id| self.gangs.get(id));
            let fellows =
                gang.filter(|it| !it.is_solo()).into_iter().flat_map(|it| it.bound_members());
            for entry in fellows.map(|uid| &self.pods[uid]) {
                if let Some(node) = entry.node(Horizon::Later) {
                    *held.entry(node.clone()).or_default() += &entry.pod.requests;
                }
            }
        } else {
            // A stranded gang that is being evicted has no more use for its hold.
            let holder = self.hold.first().and_then(|it| self.pods.get(&it.pod.uid)?.pod.gang());
            let holder = holder.filter(|_| party.yields).map(|id| &self.gangs[id]);
            let stays =
                holder.is_some_and(|it| it.ran.is_none() || it.bound_members().next().is_some());
            for place in self.hold.iter().filter(|_| stays) {
                if let Some(entry) = self.pods.get(&place.pod.uid) {
                    *held.entry(place.node.clone()).or_default() += &entry.pod.requests;
                }
            }
        }
        let nominated = nominated(&self.nominees, &self.pods, party);
        Packer::new(&self.nodes, &mut self.filters, party, room, held, nominated)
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
        let sizes = rows.chain(labels.values().map(|shared| &shared.size));
        let resources: BTreeSet<_> = sizes.map(|size| self.nodes.scarcest(size).0).collect();
        let mut criteria = BTreeSet::new();
        for label in labels.keys().map(|scope| Some(&scope.label)).chain([None]) {
            criteria.extend(resources.iter().map(|resource| (label.cloned(), resource.clone())));
        }
        self.nodes.refresh().keep(&criteria);

        let mut packer = self.packer(party, room);
        let found = packer.search(&labels, &party.size);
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
        let labels = self.shared_labels(party);
        let mut chosen = BTreeMap::new();
        places.iter().zip(&party.pods).all(|(place, pod)| {
            Scope::of(pod).filter(|scope| scope.required).all(|scope| {
                let node = self.nodes.get(&place.node);
                node.and_then(|(node, _)| node.labels.get(&scope.label)).is_some_and(|value| {
                    labels[&scope].allowed.as_ref().is_none_or(|all| all.contains(value))
                        && *chosen.entry(scope).or_insert(value) == value
                })
            })
        })
    }
}
