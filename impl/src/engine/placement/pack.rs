//! Finding nodes for members that are placed together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{NodeName, Place, Pod, SharedDomain};

use super::free_room::Criterion;
use super::packer::{Held, Packer, Shared};
use super::{DeviceSupply, Placement, When};
use crate::engine::cache::{Cache, Horizon, MemberSet, depends_on_pods};
use crate::engine::queue::Packing;

/// What room is looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// Free now, and claimed by nobody.
    Free,
    /// Free once the leaving pods are gone.
    Freeing,
    /// Free if all of our other gangs finished.
    Eventual,
}

/// Room that is free or freeing, and that the members must leave alone all the same.
#[derive(Clone, Copy, Debug)]
pub struct KeepOff<'a> {
    /// What is held for the gang at the head of the line.
    pub hold: &'a [Place],
    /// Whether that goes for the places of other gangs' lost members too.
    pub vacated: bool,
}

impl KeepOff<'_> {
    pub const NOTHING: Self = Self { hold: &[], vacated: false };
}

impl Placement {
    /// Nodes for members that have no room yet.
    pub fn pack(
        &mut self,
        cache: &Cache,
        members: &MemberSet,
        room: Room,
        keep_off: KeepOff,
    ) -> Option<Vec<Place>> {
        let within = |(name, amount)| amount <= cache.nodes().supply().get(name);
        if !members.size.iter().all(within)
            || room != Room::Eventual && !self.deficit(cache, &members.size).is_empty()
        {
            return None;
        }
        let scopes = shared_scopes(cache, members);
        self.free_room(cache).keep(&criteria(cache, members, &scopes));

        let (places, misfits) = self.with_packer(cache, members, room, keep_off, |packer| {
            packer.into_places(&scopes, members)
        });
        if misfits > 0 && room != Room::Eventual && scopes.is_empty() {
            let filters = &self.filters.at[Horizon::Later];
            self.feasible.count_misfits(cache.nodes(), filters, &members.pods[0], misfits);
        }
        places
    }

    /// Other nodes in the same domains for some members of a claimant, by best fit alone.
    pub fn repack(
        &mut self,
        cache: &Cache,
        former: &[Place],
        keep_off: KeepOff,
    ) -> Option<Vec<Place>> {
        let members = cache.members_at(former)?;
        if !self.deficit(cache, &members.size).is_empty() {
            return None;
        }
        let mut scopes = shared_scopes(cache, &members);
        for (place, pod) in former.iter().zip(&members.pods) {
            let (node, _) = cache.nodes().get(&place.node)?;
            for scope in pod.topology.shared() {
                let value = node.labels.get(&scope.label).cloned();
                scopes.get_mut(&scope)?.allowed = Some(value.into_iter().collect());
            }
        }
        self.free_room(cache).keep(&criteria(cache, &members, &scopes));
        self.with_packer(cache, &members, Room::Freeing, keep_off, |packer| {
            packer.greedy_only().into_places(&scopes, &members).0
        })
    }

    /// Whether pods that have no room yet fit these very places, taken in order.
    pub fn fits_at(
        &mut self,
        cache: &Cache,
        places: &[Place],
        room: Room,
        keep_off: KeepOff,
    ) -> bool {
        let members = cache.members_at(places);
        let Some(members) =
            members.filter(|it| keeps_domains(cache, it, places) && cache.keeps_pool(it, places))
        else {
            return false;
        };
        self.with_packer(cache, &members, room, keep_off, |mut packer| {
            for (place, pod) in places.iter().zip(&members.pods) {
                match packer.nodes.get(&place.node) {
                    Some((node, info)) if packer.capacity(pod, (node, info)) > 0 => {
                        packer.push(node)
                    }
                    _ => break,
                }
            }
            packer.chosen.len() == places.len()
        })
    }

    /// Runs a search, and leaves the filters as they were.
    fn with_packer<R>(
        &mut self,
        cache: &Cache,
        members: &MemberSet,
        room: Room,
        keep_off: KeepOff,
        search: impl FnOnce(Packer) -> R,
    ) -> R {
        let (mut held, mut fellows) = match room {
            Room::Free | Room::Freeing => (kept_off(cache, members, keep_off), Vec::new()),
            Room::Eventual => (Held::new(), bound_fellows(cache, members)),
        };
        for (pod, node) in &fellows {
            *held.entry(NodeName::clone(node)).or_default() += &pod.requests;
        }
        if !members.pods.iter().any(|pod| depends_on_pods(pod)) {
            fellows.retain(|(pod, _)| depends_on_pods(pod));
        }
        for (pod, node) in &fellows {
            self.filters.permanent.insert(pod, node);
        }
        let nominated = cache.nominated_against(members);
        let (when, hold) = match room {
            Room::Free => (When::At(Horizon::Now), standing_hold(cache, keep_off)),
            Room::Freeing => (When::At(Horizon::Later), standing_hold(cache, keep_off)),
            Room::Eventual => (When::Eventually, &[][..]),
        };
        let devices = self.devices.clone();
        let devices = DeviceSupply::new(&devices, cache, members, when, hold);
        let packer = Packer::new(cache.nodes(), self, members, room, held, nominated);
        let found = search(packer.with_devices(devices));
        for (pod, node) in fellows {
            self.filters.permanent.remove(pod, node);
        }
        found
    }
}

impl Packing for Placement {
    fn fits_eventually(&mut self, cache: &Cache, members: &MemberSet) -> bool {
        self.pack(cache, members, Room::Eventual, KeepOff::NOTHING).is_some()
    }

    fn fits_soon(&mut self, cache: &Cache, members: &MemberSet) -> bool {
        self.pack(cache, members, Room::Freeing, KeepOff::NOTHING).is_some()
    }
}

/// Whether the places are in the members' required domains.
pub fn keeps_domains(cache: &Cache, members: &MemberSet, places: &[Place]) -> bool {
    let (scopes, mut chosen) = (shared_scopes(cache, members), BTreeMap::new());
    places.iter().zip(&members.pods).all(|(place, pod)| {
        pod.topology.required_domains().all(|scope| {
            let node = cache.nodes().get(&place.node);
            node.and_then(|(node, _)| node.labels.get(&scope.label)).is_some_and(|value| {
                scopes[&scope].allowed.as_ref().is_none_or(|all| all.contains(value))
                    && *chosen.entry(scope).or_insert(value) == value
            })
        })
    })
}

/// The domains that the members share, with each other and with those that have room.
fn shared_scopes(cache: &Cache, members: &MemberSet) -> BTreeMap<SharedDomain, Shared> {
    let mut scopes = BTreeMap::<SharedDomain, Shared>::new();
    for pod in &members.pods {
        for scope in pod.topology.shared() {
            let shared = scopes.entry(scope).or_default();
            shared.size += &pod.requests;
            shared.members += 1;
        }
    }
    if scopes.is_empty() {
        return scopes;
    }
    for info in cache.gang(&members.gang).pods.iter().map(|uid| cache.pod(uid)) {
        let Some(node) = info.node(Horizon::Later) else { continue };
        for scope in info.pod.topology.shared() {
            let Some(shared) = scopes.get_mut(&scope) else { continue };
            // If they are all on unknown nodes, no domain is known to be theirs and none is allowed.
            let value = cache.nodes().get(node).and_then(|(it, _)| it.labels.get(&scope.label));
            shared.allowed.get_or_insert_default().extend(value.cloned());
        }
    }
    scopes
}

/// The orders of free room that the search will walk.
fn criteria(
    cache: &Cache,
    members: &MemberSet,
    scopes: &BTreeMap<SharedDomain, Shared>,
) -> BTreeSet<Criterion> {
    let rows = members.pods.chunk_by(|a, b| a.requests == b.requests).map(|row| &row[0].requests);
    let sizes = rows.chain(scopes.values().map(|shared| &shared.size));
    let resources: BTreeSet<_> = sizes.map(|size| cache.nodes().scarcest(size).0).collect();
    let mut criteria = BTreeSet::new();
    for label in scopes.keys().map(|scope| Some(&scope.label)).chain([None]) {
        criteria.extend(resources.iter().map(|resource| (label.cloned(), resource.clone())));
    }
    criteria
}

fn kept_off(cache: &Cache, members: &MemberSet, keep_off: KeepOff) -> Held {
    let mut held = Held::new();
    if keep_off.vacated {
        for place in cache.places_kept_from(&members.gang) {
            *held.entry(place.node.clone()).or_default() += place.requests;
        }
    }
    for place in standing_hold(cache, keep_off) {
        if let Some(info) = cache.pods().get(&place.pod.uid) {
            *held.entry(place.node.clone()).or_default() += &info.pod.requests;
        }
    }
    held
}

/// A stranded gang that is being evicted has no more use for its hold.
fn standing_hold<'a>(cache: &Cache, keep_off: KeepOff<'a>) -> &'a [Place] {
    let first = keep_off.hold.first().and_then(|place| cache.pods().get(&place.pod.uid));
    let holder = first.and_then(|info| info.pod.gang()).map(|id| cache.gang(id));
    let stands = holder.is_some_and(|gang| !gang.history.has_run() || gang.bound() > 0);
    if stands { keep_off.hold } else { &[] }
}

/// A gang's own members stay even once all other gangs have finished.
fn bound_fellows<'a>(cache: &'a Cache, members: &MemberSet) -> Vec<(&'a Arc<Pod>, &'a NodeName)> {
    let gang = Some(cache.gang(&members.gang)).filter(|gang| !gang.is_solo());
    let infos = gang.into_iter().flat_map(|gang| gang.bound_members()).map(|uid| cache.pod(uid));
    infos.filter_map(|info| Some((&info.pod, info.node(Horizon::Later)?))).collect()
}
