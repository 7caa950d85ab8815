//! The record of demand: gangs whose evicted members have not all come back, and the owners that
//! could bring them back. With the evictions that are under way and the claims that are not
//! nominated yet, it is what a successor cannot see in the pods.

mod abandonment;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use quiesce_api::{Demand, Event, GangId, Kind, Object, Pod, PodRef};
use serde::{Deserialize, Serialize};
use tracing::warn;

use self::abandonment::OwnerPoll;
use super::recovery::EvictionPlan;
use crate::cluster::watch::{Cache, OwnerRef};
use crate::cluster::write::{Claims, EvictionTracker};

/// Half of what an object's annotations may hold. The claims have a bound of their own.
const MAX_RECORD_BYTES: usize = 128 * 1024;

/// The record as it is stored; empty if nobody is missing.
#[derive(Clone, Debug)]
pub struct Revision {
    /// Counts from one in each process.
    pub number: u64,
    pub text: String,
}

/// The gangs that are in the engine's record, or have lost a pod and may be about to be.
pub struct DemandRecord {
    gangs: BTreeMap<GangId, MissingMembers>,
    plans: Vec<EvictionPlan>,
    claims: Claims,
    stored: Revision,
    /// `gangs`, `plans` or `claims` may differ from what is stored.
    changed: bool,
    /// What is stored leaves something out.
    truncated: bool,
    interval: Duration,
    owner_poll: OwnerPoll,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored<Gangs, Plans> {
    gangs: Gangs,
    evictions: Plans,
    #[serde(default, skip_serializing_if = "Claims::is_empty")]
    claims: Claims,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MissingMembers {
    demands: Vec<Demand>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    owners: BTreeSet<OwnerRef>,
    /// Since when, in Unix time, it depends on an owner that cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable_since: Option<u64>,
    /// At the last poll, no owner would have replaced its members.
    #[serde(skip)]
    unreplaced: bool,
}

impl DemandRecord {
    /// Takes over a predecessor's record. Owners are then read once an `interval`.
    pub fn parse(text: &str, interval: Duration) -> Self {
        let read = if text.is_empty() { Ok(Stored::default()) } else { serde_json::from_str(text) };
        let Stored { gangs, evictions: plans, claims } = read.unwrap_or_else(|cause| {
            warn!(%cause, "cannot read the record of demand, and go on without it");
            Stored::default()
        });
        let stored = Revision { number: 0, text: text.into() };
        Self {
            gangs,
            plans,
            claims,
            stored,
            changed: true,
            truncated: false,
            interval,
            owner_poll: OwnerPoll::Idle,
        }
    }

    /// What a new engine is told of that record.
    pub fn recalled(&self) -> Option<Event> {
        let demands: Vec<_> = self.gangs.values().flat_map(|it| it.demands.clone()).collect();
        (!demands.is_empty()).then_some(Event::Recalled { demands })
    }

    /// A predecessor's claims, as the nominations that it did not get to write.
    pub fn nominated(&self, cache: &Cache) -> Vec<Event> {
        let claims = self.claims.iter();
        let nodes: HashMap<_, _> =
            claims.flat_map(|(node, pods)| pods.iter().map(move |uid| (uid, node))).collect();
        let unbound = cache.pods().filter(|pod| pod.node.is_none());
        let nominate = |pod: &Pod| {
            let pod = Pod { nominated: Some((*nodes.get(&pod.uid)?).clone()), ..pod.clone() };
            Some(Event::Seen { object: Object::Pod(pod.into()) })
        };
        unbound.filter_map(nominate).collect()
    }

    pub fn set_claims(&mut self, claims: Claims) {
        self.changed |= std::mem::replace(&mut self.claims, claims) != self.claims;
    }

    /// The pod with this name is about to go, and with it the only mention of its owner.
    pub fn note_owner(&mut self, name: &str, cache: &Cache) {
        if let Some((address, _)) = cache.find(Kind::Pod, name)
            && let Some(pod) = cache.pod(&PodRef { name: name.into(), uid: address.uid })
            && let Some(gang) = pod.gang()
        {
            let missing = self.gangs.entry(gang.clone()).or_default();
            missing.unreplaced = false;
            let is_new = owner(pod, cache).is_some_and(|owner| missing.owners.insert(owner));
            self.changed |= is_new && !missing.demands.is_empty();
        }
    }

    /// The evictions that are under way; at first, the predecessor's.
    pub fn plans(&self) -> &[EvictionPlan] {
        &self.plans
    }

    pub fn add_plans(&mut self, plans: Vec<EvictionPlan>) {
        self.changed |= !plans.is_empty();
        self.plans.extend(plans);
    }

    /// Drops the plans of which no eviction is outstanding.
    pub fn drop_finished_plans(&mut self, evictions: &EvictionTracker) {
        let before = self.plans.len();
        self.plans.retain(|plan| plan.victims.iter().any(|uid| evictions.includes(uid)));
        self.changed |= self.plans.len() < before;
    }

    /// The number of the latest revision.
    pub fn revision(&self) -> u64 {
        self.stored.number
    }

    /// Follows the engine's record, and returns what is to be stored if that has changed.
    pub fn update(&mut self, record: Vec<Demand>, cache: &Cache) -> Option<Revision> {
        let mut by_gang = BTreeMap::<GangId, Vec<Demand>>::new();
        for demand in record {
            if let Some(gang) = demand.membership.gang() {
                by_gang.entry(gang.clone()).or_default().push(demand);
            }
        }
        let new_gangs: HashSet<_> =
            by_gang.keys().filter(|it| !self.gangs.contains_key(it)).collect();
        if !new_gangs.is_empty() {
            for pod in
                cache.pods().filter(|pod| pod.gang().is_some_and(|it| new_gangs.contains(it)))
            {
                self.note_owner(pod.name.as_str(), cache);
            }
            for gang in new_gangs {
                self.gangs.entry(gang.clone()).or_default();
            }
        }
        for (gang, missing) in &mut self.gangs {
            let demands = by_gang.remove(gang).unwrap_or_default();
            self.changed |= std::mem::replace(&mut missing.demands, demands) != missing.demands;
        }
        let text = std::mem::take(&mut self.changed).then(|| self.serialize())?;
        (text != self.stored.text).then(|| {
            self.stored = Revision { number: self.stored.number + 1, text };
            self.stored.clone()
        })
    }

    /// As many gangs as fit: first those that have an owner, and of those the largest.
    fn serialize(&mut self) -> String {
        let mut gangs: Vec<_> =
            self.gangs.iter().filter(|(_, it)| !it.demands.is_empty()).collect();
        gangs.sort_by_cached_key(|(_, it)| {
            let members: u64 = it.demands.iter().map(|demand| u64::from(demand.members)).sum();
            (it.owners.is_empty(), Reverse(members))
        });
        let mut room = MAX_RECORD_BYTES / 2;
        let evictions = take_fitting(&self.plans, &mut room);
        room += MAX_RECORD_BYTES / 2 - r#"{"gangs":{},"evictions":[]}"#.len();
        let kept: BTreeMap<_, _> = take_fitting(&gangs, &mut room).into_iter().copied().collect();
        let truncated = kept.len() < gangs.len() || evictions.len() < self.plans.len();
        if !std::mem::replace(&mut self.truncated, truncated) && truncated {
            warn!("the record of demand is full; a successor will not know of some victims");
        }
        if kept.is_empty() && evictions.is_empty() && self.claims.is_empty() {
            return String::new();
        }
        let claims = self.claims.clone();
        serde_json::to_string(&Stored { gangs: kept, evictions, claims }).unwrap_or_default()
    }
}

/// The first items that fit as JSON, each with a comma. One that is huge is passed over.
fn take_fitting<'a, T: Serialize>(items: &'a [T], room: &mut usize) -> Vec<&'a T> {
    let mut kept = Vec::new();
    for item in items {
        let bytes = serde_json::to_vec(item).map_or(usize::MAX, |json| json.len() + 1);
        if let Some(left) = room.checked_sub(bytes) {
            *room = left;
            kept.push(item);
        } else if bytes < MAX_RECORD_BYTES / 4 {
            break;
        }
    }
    kept
}

fn owner(pod: &Pod, cache: &Cache) -> Option<OwnerRef> {
    let owner = cache.owner(&pod.reference())?;
    Some(OwnerRef {
        api_version: owner.api_version.clone(),
        kind: owner.kind.clone(),
        namespace: pod.name.namespace().into(),
        name: owner.name.clone(),
        uid: owner.uid.clone(),
    })
}

#[cfg(test)]
mod tests;
