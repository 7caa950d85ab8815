//! When demand ends, because no owner will bring the evicted members back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{GangId, Phase, Uid};
use tracing::warn;

use super::{DemandRecord, MissingMembers};
use crate::cluster::watch::{Cache, OwnerRef, OwnerState, OwnerStates};
use crate::cluster::write::EvictionTracker;

/// How long an owner that cannot be read is trusted to bring its pods back.
pub const UNREADABLE_OWNER_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// The periodic reading of owners.
pub enum OwnerPoll {
    Idle,
    Due(Instant),
    UnderWay,
    Ended(OwnerStates),
}

impl DemandRecord {
    /// When owners are next to be read.
    pub fn deadline(&self) -> Option<Instant> {
        if let OwnerPoll::Due(due) = self.owner_poll { Some(due) } else { None }
    }

    /// The owners to read, if it is time for that.
    pub fn owners_to_read(&mut self, now: Instant) -> Option<Vec<OwnerRef>> {
        match self.owner_poll {
            OwnerPoll::Idle if !self.gangs.is_empty() => {
                self.owner_poll = OwnerPoll::Due(now + self.interval);
                None
            }
            OwnerPoll::Due(due) if due <= now => {
                self.owner_poll = OwnerPoll::UnderWay;
                let missed = self.gangs.values().filter(|it| !it.demands.is_empty());
                let owners: BTreeSet<_> = missed.flat_map(|it| &it.owners).collect();
                Some(owners.into_iter().cloned().collect())
            }
            _ => None,
        }
    }

    pub fn owners_read(&mut self, states: OwnerStates) {
        self.owner_poll = OwnerPoll::Ended(states);
    }

    /// After a poll, the gangs whose members nobody will bring back. It takes two in a row, since a
    /// controller further up may be about to create a new owner. Call `update` first.
    pub fn abandoned(
        &mut self,
        cache: &Cache,
        evictions: &EvictionTracker,
        now: SystemTime,
    ) -> Vec<GangId> {
        let OwnerPoll::Ended(states) = &mut self.owner_poll else { return Vec::new() };
        let states = std::mem::take(states);
        self.owner_poll = OwnerPoll::Idle;
        self.gangs.retain(|_, missing| !missing.demands.is_empty());
        if self.gangs.is_empty() {
            return Vec::new();
        }
        let (mut exiting, mut active) = (HashSet::new(), HashMap::<&Uid, u64>::new());
        for pod in cache.pods().filter(|pod| pod.phase == Phase::Active && !pod.stuck) {
            let Some(gang) = pod.gang() else { continue };
            if pod.terminating || evictions.includes(&pod.uid) {
                exiting.insert(gang);
            } else if let Some(owner) = cache.owner(&pod.reference()) {
                *active.entry(&owner.uid).or_default() += 1;
            }
        }
        let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut abandoned = Vec::new();
        for (gang, missing) in &mut self.gangs {
            let replaceable = missing.may_be_replaced(gang, &states, &active, seconds);
            let unreplaced = !replaceable && !exiting.contains(gang);
            if std::mem::replace(&mut missing.unreplaced, unreplaced) && unreplaced {
                abandoned.push(gang.clone());
            }
        }
        self.changed = true;
        abandoned
    }
}

impl MissingMembers {
    /// Whether an owner may yet create pods. `active` counts each owner's pods.
    fn may_be_replaced(
        &mut self,
        gang: &GangId,
        states: &OwnerStates,
        active: &HashMap<&Uid, u64>,
        now_seconds: u64,
    ) -> bool {
        // An owner that was noted during the poll of the owners is taken to be at work.
        let state = |owner: &OwnerRef| *states.get(&owner.uid).unwrap_or(&OwnerState::Active);
        self.owners.retain(|owner| state(owner) != OwnerState::Gone);
        let creates = self.owners.iter().any(|owner| match state(owner) {
            OwnerState::Keeps(pods) => pods > *active.get(&owner.uid).unwrap_or(&0),
            other => other == OwnerState::Active,
        });
        let unreadable = self.owners.iter().find(|owner| state(owner) == OwnerState::Unreadable);
        let Some(OwnerRef { api_version, kind, name, .. }) = unreadable.filter(|_| !creates) else {
            self.unreadable_since = None;
            return creates;
        };
        let since = *self.unreadable_since.get_or_insert_with(|| {
            warn!(%gang, %api_version, %kind, %name, "cannot read the owner of evicted pods");
            now_seconds
        });
        now_seconds.saturating_sub(since) < UNREADABLE_OWNER_TIMEOUT.as_secs()
    }
}
