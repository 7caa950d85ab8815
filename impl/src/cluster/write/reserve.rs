//! Holds binds back until their pods' resource claims are allocated and reserved, and takes back
//! the reservations of pods that were not bound after all.
//!
//! A claim gets Kubernetes' finalizer, then its allocation together with a reservation, and only
//! then are the gang's pods bound. So whatever a crash leaves has an owner: kube-controller-manager
//! frees the devices of pods that end, and [`Reserver::release`] those of pods that still wait.
//!
//! Every write names the version that it changes, and a claim has one write at a time. Once the
//! watch shows a later version, that write has landed or never will. Until then its devices count
//! as taken.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use quiesce_api::kubernetes::{ClaimState, DELETE_PROTECTION};
use quiesce_api::{Deadlines, DeviceClaim, Event, Outcome, Place, PodName, PodRef, Text, Uid};
use serde_json::{Value, json};
use tracing::{info, warn};

use super::allocation;
use super::job::ClaimPatch;
use crate::Engine;
use crate::cluster::watch::{Cache, Entry};

/// The pause before a write that failed is sent again.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// With this many writes under way no further claim is begun, so the first gangs of a backlog are
/// bound before the last get their finalizers.
const MOST_WRITES: usize = 128;

type BatchId = u64;

#[derive(Default)]
pub struct Reserver {
    batches: HashMap<BatchId, Batch>,
    next_batch: BatchId,
    intents: BTreeMap<Text, Intent>,
    writes: HashMap<Text, Sent>,
    /// The claims to look at, those that wait for their turn, and those that wait for a pause.
    due: BTreeSet<Text>,
    line: VecDeque<Text>,
    pauses: Deadlines<Text, Instant>,
    /// For each pod, the write that was refused. A dry run of its bind tries that too.
    refusals: HashMap<PodName, (Uid, ClaimPatch)>,
    steps: Vec<ReserveStep>,
}

/// Binds that were decided together.
struct Batch {
    places: Vec<Place>,
    /// The claims that are not reserved for them yet.
    awaited: BTreeSet<Text>,
    /// The claims that are allocated for them.
    allocated: Vec<Text>,
}

/// What is to become of a claim.
struct Intent {
    uid: Uid,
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
    /// Takes over the binds if one of their pods has a claim, and tells whether it did. The engine
    /// must be told of its [`steps`](Self::take_steps) before it is asked for more devices.
    pub fn hold(&mut self, places: &[Place], engine: &Engine, cache: &mut Cache) -> bool {
        let mut users = BTreeMap::<Text, Vec<PodRef>>::new();
        for Place { pod, .. } in places {
            for claim in cache.pod(pod).into_iter().flat_map(|it| &it.device_claims) {
                users.entry(claim.clone()).or_default().push(pod.clone());
            }
        }
        if users.is_empty() {
            return false;
        }
        let id = self.next_batch;
        self.next_batch += 1;
        let awaited = users.keys().cloned().collect();
        self.batches.insert(id, Batch { places: places.to_vec(), awaited, allocated: Vec::new() });
        let allocations = match engine.allocate(places) {
            Ok(allocations) => allocations,
            Err(misfit) => {
                self.fail(id, Outcome::Failed, &misfit.to_string());
                return true;
            }
        };
        let mut allocations: HashMap<_, _> =
            allocations.into_iter().map(|it| (it.claim.clone(), it)).collect();
        for (name, pods) in users {
            let mut json = None;
            if let Some((new, (_, claim))) = allocations.remove(&name).zip(cache.claim(&name)) {
                json = Some(allocation::to_json(&new, claim, cache));
                let assumed = DeviceClaim {
                    name: name.clone(),
                    devices: new.requests.into_iter().flat_map(|(_, devices)| devices).collect(),
                    nodes: new.nodes.map(|term| vec![term]),
                    users: pods.iter().map(|pod| pod.uid.clone()).collect(),
                    kept: false,
                };
                self.steps.extend(cache.assume(&name, Some(assumed)).map(ReserveStep::Tell));
                self.batches.entry(id).and_modify(|batch| batch.allocated.push(name.clone()));
            }
            let Some(((entry, _), given)) = cache.claim(&name).zip(cache.allocation(&name)) else {
                self.fail(id, Outcome::Failed, "a claim is gone");
                break;
            };
            let intent = self.intents.entry(name.clone()).or_insert_with(|| Intent {
                uid: entry.uid.clone(),
                devices: given.devices.clone(),
                allocation: json,
                users: BTreeMap::new(),
                is_in_line: false,
            });
            intent.users.extend(pods.into_iter().map(|pod| (pod, id)));
            self.due.insert(name);
        }
        true
    }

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
            } else if self.writes.len() < MOST_WRITES
                && let Some(name) = self.line.pop_front()
            {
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
}

impl Reserver {
    fn advance_claim(&mut self, name: &Text, has_turn: bool, engine: &Engine, cache: &mut Cache) {
        let found = cache.claim(name);
        let version = found.map(|(entry, _)| &entry.version);
        if self.writes.get(name).is_some_and(|sent| Some(&sent.patch.version) == version) {
            return;
        }
        self.writes.remove(name);
        let mut change = None;
        if self.intents.contains_key(name) {
            change = self.reserve(name, found, has_turn, engine);
        }
        let is_over = self.intents.get(name).is_none_or(|intent| intent.users.is_empty());
        if let Some((entry, claim)) = found {
            if is_over {
                change = Self::release(name, claim, engine, cache);
            }
            if let Some(body) = change {
                let patch = ClaimPatch { name: name.clone(), version: entry.version.clone(), body };
                self.steps.push(ReserveStep::Patch(patch.clone()));
                self.writes
                    .insert(name.clone(), Sent { patch, in_doubt: false, has_failed: false });
            }
        }
        if is_over && self.intents.remove(name).is_some() {
            self.steps.extend(cache.assume(name, None).map(ReserveStep::Tell));
        }
    }

    /// The next change that the claim's intent calls for.
    fn reserve(
        &mut self,
        name: &Text,
        found: Option<(&Entry, &ClaimState)>,
        has_turn: bool,
        engine: &Engine,
    ) -> Option<Value> {
        let intent = &self.intents[name];
        let is_as_meant = |(entry, claim): &(&Entry, &ClaimState)| {
            let allocation = claim.allocation.as_ref();
            entry.uid == intent.uid
                && !claim.deleting
                && allocation.map_or(intent.allocation.is_some(), |it| it.devices == intent.devices)
        };
        let Some((_, claim)) = found.filter(is_as_meant) else {
            for (_, batch) in self.users(name) {
                self.fail(batch, Outcome::Failed, "somebody else has changed a claim");
            }
            return None;
        };

        // A batch's pods are added in one write, but some may have been there from an earlier one.
        let is_reserved =
            |pod: &PodRef| claim.allocation.iter().any(|it| it.users.contains(&pod.uid));
        let users = self.users(name);
        let waiting: BTreeSet<_> =
            users.iter().filter(|it| !is_reserved(&it.0)).map(|it| it.1).collect();
        for (pod, batch) in users.into_iter().filter(|(_, batch)| !waiting.contains(batch)) {
            self.intents.get_mut(name)?.users.remove(&pod);
            self.reserved(batch, name, engine);
        }

        let intent = self.intents.get_mut(name).filter(|intent| !intent.users.is_empty())?;
        if claim.allocation.is_none() && !claim.is_protected() {
            if !has_turn {
                if !std::mem::replace(&mut intent.is_in_line, true) {
                    self.line.push_back(name.clone());
                }
                return None;
            }
            let finalizers = claim.finalizers.iter().map(Text::as_str).chain([DELETE_PROTECTION]);
            return Some(json!({"metadata": {"finalizers": finalizers.collect::<Vec<_>>()}}));
        }
        let entry =
            |pod: &PodRef| json!({"resource": "pods", "name": pod.name.name(), "uid": pod.uid});
        let new = intent.users.keys().filter(|pod| !is_reserved(pod)).map(entry);
        let reserved: Vec<_> = claim.reserved_for.iter().cloned().chain(new).collect();
        Some(match claim.allocation {
            Some(_) => json!({"status": {"reservedFor": reserved}}),
            None => json!({"status": {"reservedFor": reserved, "allocation": intent.allocation}}),
        })
    }

    /// The change that takes back the reservations of our pods that are neither bound nor being
    /// bound. With the last of them goes the allocation, unless a scheduler did not make it.
    fn release(name: &Text, claim: &ClaimState, engine: &Engine, cache: &Cache) -> Option<Value> {
        let (namespace, _) = name.split_once('/')?;
        let is_stale = |entry: &Value| {
            let pod = ClaimState::consuming_pod(entry).zip(entry["name"].as_str());
            let pod = pod.map(|(uid, name)| PodRef { name: PodName::within(namespace, name), uid });
            // The bind of a pod that is terminating may have landed. It is the controller's to free.
            pod.as_ref().and_then(|pod| cache.pod(pod)).is_some_and(|pod| {
                pod.node.is_none()
                    && !pod.terminating
                    && cache.links(pod).is_some_and(|links| links.served)
                    && engine.awaits_room(&pod.uid)
            })
        };
        let kept: Vec<_> = claim.reserved_for.iter().filter(|entry| !is_stale(entry)).collect();
        if kept.len() == claim.reserved_for.len() {
            return None;
        }
        info!(claim = %name, "release");
        Some(if kept.is_empty() && claim.is_protected() {
            json!({"status": {"reservedFor": null, "allocation": null, "devices": null}})
        } else {
            json!({"status": {"reservedFor": kept}})
        })
    }

    fn users(&self, claim: &Text) -> Vec<(PodRef, BatchId)> {
        self.intents.get(claim).into_iter().flat_map(|intent| intent.users.clone()).collect()
    }

    /// A claim is reserved for all of a batch's pods that use it.
    fn reserved(&mut self, id: BatchId, claim: &Text, engine: &Engine) {
        let Some(batch) = self.batches.get_mut(&id) else { return };
        batch.awaited.remove(claim);
        if !batch.awaited.is_empty() {
            return;
        }
        // The watch is in order, so an allocation that came before ours has been seen by now.
        if batch.allocated.iter().any(|claim| engine.is_contested(claim)) {
            self.fail(id, Outcome::Failed, "another scheduler has allocated the same device");
        } else if !batch.places.iter().all(|place| engine.is_binding(&place.pod.uid)) {
            self.fail(id, Outcome::Failed, "a member is gone");
        } else {
            self.steps
                .extend(self.batches.remove(&id).map(|batch| ReserveStep::Bind(batch.places)));
        }
    }

    /// None of the batch is bound. Once the engine has the answers, its claims are released.
    fn fail(&mut self, id: BatchId, outcome: Outcome, cause: &str) {
        let Some(Batch { places, awaited, .. }) = self.batches.remove(&id) else { return };
        warn!(pod = %places[0].pod.name, pods = places.len(), cause, "cannot reserve devices");
        for claim in awaited {
            if let Some(intent) = self.intents.get_mut(&claim) {
                intent.users.retain(|_, batch| *batch != id);
            }
            self.due.insert(claim);
        }
        self.steps.push(ReserveStep::Answer(places, outcome));
    }
}
