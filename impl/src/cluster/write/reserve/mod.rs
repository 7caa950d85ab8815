//! Holds binds back until their pods' resource claims are allocated and reserved, and takes back
//! the reservations of pods that were not bound after all.
//!
//! A claim gets Kubernetes' finalizer, then its allocation together with a reservation, and only
//! then are the gang's pods bound. So whatever a crash leaves has an owner: kube-controller-manager
//! frees the devices of pods that end, and the [`Reserver`] those of pods that still wait.
//!
//! Every write names the version that it changes, and a claim has one write at a time. Once the
//! watch shows a later version, that write has landed or never will. Until then its devices count
//! as taken.
//!
//! `batch` follows the binds that were decided together, and `patches` one claim.

mod allocation;
mod batch;
mod patches;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use quiesce_api::{Deadlines, Event, Outcome, Place, PodName, PodRef, Text, Uid};
use serde_json::Value;

use self::batch::{Batch, BatchId};
use super::fair_queue::{FairQueue, Tenant};
use super::job::ClaimPatch;
use crate::Engine;
use crate::cluster::watch::Cache;

/// The pause before a write that failed is sent again.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// With this many writes under way no further claim is begun, so the first gangs of a backlog are
/// bound before the last get their finalizers. A tenant that has none of them need not wait.
const MOST_WRITES: usize = 128;

#[derive(Default)]
pub struct Reserver {
    batches: HashMap<BatchId, Batch>,
    next_batch: BatchId,
    intents: BTreeMap<Text, Intent>,
    writes: HashMap<Text, Sent>,
    /// The claims to look at, those that wait for their turn, and those that wait for a pause.
    due: BTreeSet<Text>,
    line: FairQueue<Text>,
    pauses: Deadlines<Text, Instant>,
    /// For each pod, the write that was refused. A dry run of its bind tries that too.
    refusals: HashMap<PodName, (Uid, ClaimPatch)>,
    steps: Vec<ReserveStep>,
}

/// What is to become of a claim.
struct Intent {
    uid: Uid,
    tenant: Tenant,
    devices: BTreeSet<Text>,
    /// What to write, unless it had these devices already.
    allocation: Option<Value>,
    users: BTreeMap<PodRef, BatchId>,
    is_in_line: bool,
}

struct Sent {
    patch: ClaimPatch,
    /// A write to this version got no answer, and can land until the claim changes.
    in_doubt: bool,
    /// It has failed, and the next is sent after a pause.
    has_failed: bool,
}

/// What is to be done next.
pub enum ReserveStep {
    Patch(ClaimPatch),
    /// The engine has to learn of this.
    Tell(Event),
    /// These pods have their devices.
    Bind(Vec<Place>),
    /// The binds are never sent, and this is their answer.
    Answer(Vec<Place>, Outcome),
}

impl Reserver {
    /// These claims have changed, or a bind of one of their pods has failed.
    pub fn requeue<'a>(&mut self, claims: impl IntoIterator<Item = &'a Text>) {
        self.due.extend(claims.into_iter().cloned());
    }

    /// The claims were listed.
    pub fn requeue_all(&mut self, cache: &Cache) {
        self.due.extend(
            cache.claim_names().chain(self.intents.keys()).chain(self.writes.keys()).cloned(),
        );
    }

    /// A write to this version of a claim has failed.
    pub fn failed(&mut self, name: &Text, version: &Text, outcome: Outcome, now: Instant) {
        let Some(sent) = self.writes.get_mut(name).filter(|it| it.patch.version == *version) else {
            return;
        };
        sent.in_doubt |= outcome == Outcome::Unknown;
        sent.has_failed = true;
        self.pauses.set(name.clone(), now + RETRY_PAUSE);
        if outcome == Outcome::Refused {
            let patch = sent.patch.clone();
            for (pod, batch) in self.users(name) {
                self.refusals.insert(pod.name, (pod.uid, patch.clone()));
                self.fail(batch, Outcome::Refused, "a write to a claim was refused");
            }
        }
    }

    /// The write that was last refused for a pod's sake.
    pub fn refusal(&self, pod: &PodRef) -> Option<ClaimPatch> {
        self.refusals.get(&pod.name).filter(|(uid, _)| *uid == pod.uid).map(|(_, it)| it.clone())
    }

    /// The pod of this name is gone.
    pub fn forget(&mut self, pod: &str) {
        if !self.refusals.is_empty() {
            self.refusals.remove(&PodName::new(pod));
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.pauses.earliest()
    }

    /// Whether [`advance`](Self::advance) has something to do at once.
    pub fn has_work(&self) -> bool {
        !self.due.is_empty()
    }

    /// Gives up every batch, and tells how many binds that leaves unsent.
    pub fn abandon(&mut self) -> usize {
        self.intents.clear();
        self.batches.drain().map(|(_, batch)| batch.places.len()).sum()
    }

    /// Moves every claim on as far as the watch allows.
    pub fn advance(&mut self, engine: &Engine, cache: &mut Cache, now: Instant) {
        while let Some(name) = self.pauses.pop_due(now) {
            match self.writes.get_mut(&name).filter(|sent| sent.has_failed) {
                Some(sent) if sent.in_doubt => {
                    sent.has_failed = false;
                    self.steps.push(ReserveStep::Patch(sent.patch.fence()));
                }
                Some(_) => _ = self.writes.remove(&name),
                None => {}
            }
            self.due.insert(name);
        }
        loop {
            if let Some(name) = self.due.pop_first() {
                self.advance_claim(&name, false, engine, cache);
            } else if let Some((_, name)) = self.line.pop(|tenant| {
                self.writes.len() < MOST_WRITES
                    || self.writes.values().all(|sent| sent.patch.tenant != *tenant)
            }) {
                self.intents.entry(name.clone()).and_modify(|it| it.is_in_line = false);
                self.advance_claim(&name, true, engine, cache);
            } else {
                return;
            }
        }
    }

    pub fn take_steps(&mut self) -> Vec<ReserveStep> {
        std::mem::take(&mut self.steps)
    }

    fn users(&self, claim: &Text) -> Vec<(PodRef, BatchId)> {
        self.intents.get(claim).into_iter().flat_map(|intent| intent.users.clone()).collect()
    }
}
