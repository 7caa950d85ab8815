//! The record of demand: gangs whose evicted members have not all come back, and the owners that
//! could bring them back. With the evictions that are under way, it is what a successor cannot see
//! in the pods.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{Demand, Event, GangId, Kind, Phase, Pod, PodRef, Uid};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::catalog::Catalog;
use super::decide::Now;
use super::evictions::Evictions;
use super::intent::Intent;
use super::owner::{Owner, Prospect, Prospects};

/// Half of what an object's annotations may hold.
const LONGEST_RECORD_BYTES: usize = 128 * 1024;

/// How long an owner that cannot be read is trusted to bring its pods back.
const UNREADABLE_PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

/// The record as it is stored; empty if nobody is missing.
#[derive(Clone, Debug)]
pub struct Revision {
    /// Counts from one in each process.
    pub number: u64,
    pub text: String,
}

/// The gangs that are in the engine's record, or have lost a pod and may be about to be.
pub struct Demands {
    gangs: BTreeMap<GangId, Absence>,
    intents: Vec<Intent>,
    stored: Revision,
    /// `gangs` or `intents` may differ from what is stored.
    changed: bool,
    /// What is stored leaves something out.
    full: bool,
    interval: Duration,
    inspection: Inspection,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored<Gangs, Intents> {
    gangs: Gangs,
    evictions: Intents,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Absence {
    demands: Vec<Demand>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    owners: BTreeSet<Owner>,
    /// Since when, in Unix time, its only hope is an owner that cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreadable_since: Option<u64>,
    /// The last inspection found no hope for it.
    #[serde(skip)]
    hopeless: bool,
}

enum Inspection {
    Idle,
    Due(Instant),
    UnderWay,
    Ended(Prospects),
}

impl Demands {
    /// Takes over a predecessor's record. Owners are then read once an `interval`.
    pub fn recall(text: &str, interval: Duration) -> Self {
        let read = if text.is_empty() { Ok(Stored::default()) } else { serde_json::from_str(text) };
        let Stored { gangs, evictions: intents } = read.unwrap_or_else(|cause| {
            warn!(%cause, "cannot read the record of demand, and go on without it");
            Stored::default()
        });
        let stored = Revision { number: 0, text: text.into() };
        Self {
            gangs,
            intents,
            stored,
            changed: true,
            full: false,
            interval,
            inspection: Inspection::Idle,
        }
    }

    /// What a new engine is told of that record.
    pub fn recalled(&self) -> Option<Event> {
        let demands = Vec::from_iter(self.gangs.values().flat_map(|it| it.demands.clone()));
        (!demands.is_empty()).then_some(Event::Recalled { demands })
    }

    /// The pod with this name is about to go, and with it the only mention of its owner.
    pub fn note(&mut self, name: &str, catalog: &Catalog) {
        if let Some((address, _)) = catalog.find(Kind::Pod, name)
            && let Some(pod) = catalog.pod(&PodRef { name: name.into(), uid: address.uid })
            && let Some(gang) = pod.gang()
        {
            let absence = self.gangs.entry(gang.clone()).or_default();
            absence.hopeless = false;
            let is_new = owner(pod, catalog).is_some_and(|owner| absence.owners.insert(owner));
            self.changed |= is_new && !absence.demands.is_empty();
        }
    }

    /// The evictions that are under way; at first, the predecessor's.
    pub fn intents(&self) -> &[Intent] {
        &self.intents
    }

    pub fn intend(&mut self, intents: Vec<Intent>) {
        self.changed |= !intents.is_empty();
        self.intents.extend(intents);
    }

    /// Drops the intents of which no eviction is outstanding.
    pub fn settle(&mut self, evictions: &Evictions) {
        let before = self.intents.len();
        self.intents.retain(|intent| intent.victims.iter().any(|uid| evictions.includes(uid)));
        self.changed |= self.intents.len() < before;
    }

    /// The number of the latest revision.
    pub fn revision(&self) -> u64 {
        self.stored.number
    }

    /// Follows the engine's record, and returns what is to be stored if that has changed.
    pub fn update(&mut self, record: Vec<Demand>, catalog: &Catalog) -> Option<Revision> {
        let mut by_gang = BTreeMap::<GangId, Vec<Demand>>::new();
        for demand in record {
            if let Some(gang) = demand.membership.gang() {
                by_gang.entry(gang.clone()).or_default().push(demand);
            }
        }
        let unnoted: HashSet<_> =
            by_gang.keys().filter(|it| !self.gangs.contains_key(it)).collect();
        if !unnoted.is_empty() {
            for pod in
                catalog.pods().filter(|pod| pod.gang().is_some_and(|it| unnoted.contains(it)))
            {
                self.note(pod.name.as_str(), catalog);
            }
            unnoted.into_iter().for_each(|gang| _ = self.gangs.entry(gang.clone()).or_default());
        }
        for (gang, absence) in &mut self.gangs {
            let demands = by_gang.remove(gang).unwrap_or_default();
            self.changed |= std::mem::replace(&mut absence.demands, demands) != absence.demands;
        }
        let text = std::mem::take(&mut self.changed).then(|| self.text())?;
        (text != self.stored.text).then(|| {
            self.stored = Revision { number: self.stored.number + 1, text };
            self.stored.clone()
        })
    }

    /// As many gangs as fit: first those that have an owner, and of those the largest.
    fn text(&mut self) -> String {
        let mut gangs = Vec::from_iter(self.gangs.iter().filter(|(_, it)| !it.demands.is_empty()));
        gangs.sort_by_cached_key(|(_, it)| {
            let members: u64 = it.demands.iter().map(|demand| u64::from(demand.members)).sum();
            (it.owners.is_empty(), Reverse(members))
        });
        let mut room = LONGEST_RECORD_BYTES / 2;
        let evictions = fitting(&self.intents, &mut room);
        room += LONGEST_RECORD_BYTES / 2 - r#"{"gangs":{},"evictions":[]}"#.len();
        let kept: BTreeMap<_, _> = fitting(&gangs, &mut room).into_iter().copied().collect();
        let full = kept.len() < gangs.len() || evictions.len() < self.intents.len();
        if !std::mem::replace(&mut self.full, full) && full {
            warn!("the record of demand is full; a successor will not know of some victims");
        }
        if kept.is_empty() && evictions.is_empty() {
            return String::new();
        }
        serde_json::to_string(&Stored { gangs: kept, evictions }).unwrap_or_default()
    }

    /// When owners are next to be read.
    pub fn deadline(&self) -> Option<Instant> {
        if let Inspection::Due(due) = self.inspection { Some(due) } else { None }
    }

    /// The owners to read, if it is time for that.
    pub fn inspection(&mut self, now: Instant) -> Option<Vec<Owner>> {
        match self.inspection {
            Inspection::Idle if !self.gangs.is_empty() => {
                self.inspection = Inspection::Due(now + self.interval);
                None
            }
            Inspection::Due(due) if due <= now => {
                self.inspection = Inspection::UnderWay;
                let missed = self.gangs.values().filter(|it| !it.demands.is_empty());
                let owners: BTreeSet<_> = missed.flat_map(|it| &it.owners).collect();
                Some(owners.into_iter().cloned().collect())
            }
            _ => None,
        }
    }

    pub fn inspected(&mut self, prospects: Prospects) {
        self.inspection = Inspection::Ended(prospects);
    }

    /// After an inspection, the gangs whose members nobody will bring back. It takes two in a row,
    /// since a controller further up may be about to create a new owner. Call `update` first.
    pub fn abandoned(&mut self, catalog: &Catalog, evictions: &Evictions, now: Now) -> Vec<GangId> {
        let Inspection::Ended(prospects) = &mut self.inspection else { return Vec::new() };
        let prospects = std::mem::take(prospects);
        self.inspection = Inspection::Idle;
        self.gangs.retain(|_, absence| !absence.demands.is_empty());
        if self.gangs.is_empty() {
            return Vec::new();
        }
        let (mut exiting, mut active) = (HashSet::new(), HashMap::<&Uid, u64>::new());
        for pod in catalog.pods().filter(|pod| pod.phase == Phase::Active && !pod.stuck) {
            let Some(gang) = pod.gang() else { continue };
            if pod.terminating || evictions.includes(&pod.uid) {
                exiting.insert(gang);
            } else if let Some(owner) = catalog.owner(&pod.reference()) {
                *active.entry(&owner.uid).or_default() += 1;
            }
        }
        let seconds = now.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut abandoned = Vec::new();
        for (gang, absence) in &mut self.gangs {
            let hope = absence.has_hope(gang, &prospects, &active, seconds);
            let hopeless = !hope && !exiting.contains(gang);
            if std::mem::replace(&mut absence.hopeless, hopeless) && hopeless {
                abandoned.push(gang.clone());
            }
        }
        self.changed = true;
        abandoned
    }
}

impl Absence {
    /// Whether an owner may yet create pods. `active` counts each owner's pods.
    fn has_hope(
        &mut self,
        gang: &GangId,
        prospects: &Prospects,
        active: &HashMap<&Uid, u64>,
        now_seconds: u64,
    ) -> bool {
        // An owner that was noted during the inspection is taken to be at work.
        let prospect = |owner: &Owner| *prospects.get(&owner.uid).unwrap_or(&Prospect::Active);
        self.owners.retain(|owner| prospect(owner) != Prospect::Gone);
        let creates = self.owners.iter().any(|owner| match prospect(owner) {
            Prospect::Keeps(pods) => pods > *active.get(&owner.uid).unwrap_or(&0),
            other => other == Prospect::Active,
        });
        let unreadable = self.owners.iter().find(|owner| prospect(owner) == Prospect::Unreadable);
        let Some(Owner { api_version, kind, name, .. }) = unreadable.filter(|_| !creates) else {
            self.unreadable_since = None;
            return creates;
        };
        let since = *self.unreadable_since.get_or_insert_with(|| {
            warn!(%gang, %api_version, %kind, %name, "cannot read the owner of evicted pods");
            now_seconds
        });
        now_seconds.saturating_sub(since) < UNREADABLE_PATIENCE.as_secs()
    }
}

/// The first items that fit as JSON, each with a comma. One that is huge is passed over.
fn fitting<'a, T: Serialize>(items: &'a [T], room: &mut usize) -> Vec<&'a T> {
    let mut kept = Vec::new();
    for item in items {
        let bytes = serde_json::to_vec(item).map_or(usize::MAX, |json| json.len() + 1);
        if let Some(left) = room.checked_sub(bytes) {
            *room = left;
            kept.push(item);
        } else if bytes < LONGEST_RECORD_BYTES / 4 {
            break;
        }
    }
    kept
}

fn owner(pod: &Pod, catalog: &Catalog) -> Option<Owner> {
    let owner = catalog.owner(&pod.reference())?;
    Some(Owner {
        api_version: owner.api_version.clone(),
        kind: owner.kind.clone(),
        namespace: pod.name.namespace().into(),
        name: owner.name.clone(),
        uid: owner.uid.clone(),
    })
}

#[cfg(test)]
mod tests;
