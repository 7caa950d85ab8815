//! Claims that have been made: whether each still stands, and whether its room is free yet.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{NodeName, Place, Resources};

use super::Accounting;
use crate::engine::cache::{Cache, Class, GangPhase, Horizon, Member, MemberSet};
use crate::engine::placement::{When, keeps_domains};
use crate::engine::queue::{OwedToOthers, Quota, Rank};

/// What stuck pods are taken to do. A claim that has been made counts on their going, and nothing
/// new does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StuckPods {
    Go,
    Stay,
}

/// Every claim with its rank, best first.
pub fn claims(cache: &Cache) -> Vec<(Rank, Vec<Place>)> {
    let place = |member: &Member| {
        let info = cache.pod(&member.uid);
        Some(Place { pod: info.pod.reference(), node: info.claim()?.clone() })
    };
    let mut claims = Vec::new();
    for id in cache.claimants() {
        let gang = cache.gang(id);
        if gang.is_solo() {
            for (at, class) in gang.classes.iter().enumerate() {
                let places = class.claimed.iter().filter_map(place);
                claims.extend(places.map(|place| (Rank::of(id, gang, Some(at)), vec![place])));
            }
        } else {
            let members = gang.classes.iter().flat_map(|class| &class.claimed);
            claims.push((Rank::of(id, gang, None), members.filter_map(place).collect()));
        }
    }
    claims.sort();
    claims
}

/// Whether members that have no room at the moment could claim these places again.
pub fn claim_stands(accounting: &Accounting, members: &MemberSet, places: &[Place]) -> bool {
    could_start(accounting.quota(), members)
        && is_clear(accounting, members, places, Horizon::Later)
        && accounting.cache().keeps_pool(members, places)
        && keeps_domains(accounting.cache(), members, places)
        && accounting.quota().admits(members, &OwedToOthers::default(), Horizon::Later)
}

/// Whether a claimant can be bound where it has claimed.
pub fn is_free(accounting: &Accounting, members: &MemberSet, places: &[Place]) -> bool {
    is_clear(accounting, members, places, Horizon::Now)
        && accounting.quota().admits(members, &OwedToOthers::default(), Horizon::Now)
}

/// Whether a claimant can be bound nowhere until pods leave its own nodes: those lack room now, and
/// no other will have enough for any member.
pub fn awaits_its_nodes(
    accounting: &mut Accounting,
    members: &MemberSet,
    places: &[Place],
) -> bool {
    let (nodes, mut lacking) = (accounting.cache().nodes(), members.size.clone());
    let own: BTreeSet<&NodeName> = places.iter().map(|place| &place.node).collect();
    for (node, info) in own.into_iter().filter_map(|name| nodes.get(name)) {
        let mut free = node.allocatable.clone();
        free -= &info.taken[Horizon::Now];
        lacking -= &free;
    }
    let mut rows = members.pods.chunk_by(|a, b| a.requests == b.requests);
    lacking.positive().next().is_some() && !rows.any(|row| accounting.could_take(&row[0].requests))
}

/// Whether members that have no room at the moment would get these places only if a stuck pod went.
pub fn waits_for_stuck_pod(accounting: &Accounting, members: &MemberSet, places: &[Place]) -> bool {
    let (cache, permanent) = (accounting.cache(), accounting.permanent_filters());
    !has_room(cache, members, places, Horizon::Later, StuckPods::Stay)
        || !accounting.has_devices(members, places, When::At(Horizon::Later))
        || places.iter().zip(&members.pods).any(|(place, pod)| {
            cache.nodes().get(&place.node).is_some_and(|(node, _)| permanent.clashes(pod, node))
        })
}

/// Whether a starving gang could start with these members, which have no room at the moment.
pub(super) fn could_start(quota: Quota, members: &MemberSet) -> bool {
    let (cache, gang) = (quota.cache(), quota.cache().gang(&members.gang));
    let among = |class: &Class| {
        members.pods.iter().filter(|pod| class.pending.contains(&Member::of(pod))).count()
    };
    let are_enough = || match gang.phase() {
        GangPhase::Solo => true,
        GangPhase::Undeclared | GangPhase::Claiming | GangPhase::Running => false,
        GangPhase::Degraded => !gang.is_whole(),
        GangPhase::Pending | GangPhase::FailedStart | GangPhase::Growing => {
            gang.complete(Class::placed, &gang.counts(among)).is_some()
        }
    };
    let mut infos = members.pods.iter().map(|pod| cache.pod(&pod.uid));
    quota.open_leaf(&members.gang).is_some()
        && !cache.run_is_ending(gang)
        && infos.all(|info| gang.may_place(info) && info.claim().is_none())
        && are_enough()
}

pub(super) fn has_room(
    cache: &Cache,
    members: &MemberSet,
    places: &[Place],
    horizon: Horizon,
    stuck_pods: StuckPods,
) -> bool {
    let nominated = cache.nominated_against(members);
    let mut asked: BTreeMap<&NodeName, Resources> = BTreeMap::new();
    for (place, pod) in places.iter().zip(&members.pods) {
        *asked.entry(&place.node).or_default() += &pod.requests;
    }
    asked.iter().all(|(name, asked)| {
        let Some((node, info)) = cache.nodes().get(name) else { return false };
        asked.iter().all(|(resource, amount)| {
            let mut taken = info.taken[horizon].get(resource);
            taken += nominated.get(*name).map(|it| it.get(resource)).unwrap_or_default();
            if horizon == Horizon::Later && stuck_pods == StuckPods::Go {
                taken = taken.saturating_sub(info.stuck.get(resource));
            }
            taken + amount <= node.allocatable.get(resource)
        })
    })
}

/// Affinity and spread were settled when the room was claimed, as they are for a pod that runs.
/// Looking again would let a later start undo a claim, and evictions could recur.
fn is_clear(
    accounting: &Accounting,
    members: &MemberSet,
    places: &[Place],
    horizon: Horizon,
) -> bool {
    let (cache, filters) = (accounting.cache(), accounting.filters(horizon));
    has_room(cache, members, places, horizon, StuckPods::Go)
        && accounting.has_devices(members, places, When::Claimed(horizon))
        && places.iter().zip(&members.pods).all(|(place, pod)| {
            cache.nodes().get(&place.node).is_some_and(|(node, _)| {
                filters.admits_alone(pod, node).is_ok() && !filters.clashes(pod, node)
            })
        })
}
