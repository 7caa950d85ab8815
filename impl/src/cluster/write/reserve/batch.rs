//! Binds that were decided together: they get their devices at once, and go or fail as one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use quiesce_api::{DeviceClaim, Outcome, Place, PodRef, Text};
use tracing::warn;

use super::{Intent, ReserveStep, Reserver, allocation};
use crate::Engine;
use crate::cluster::watch::Cache;
use crate::cluster::write::Tenant;

pub(super) type BatchId = u64;

pub(super) struct Batch {
    pub places: Vec<Place>,
    /// The claims that are not reserved for them yet.
    awaited: BTreeSet<Text>,
    /// The claims that are allocated for them.
    allocated: Vec<Text>,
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
                tenant: Tenant {
                    queue: cache.pod(&pods[0]).and_then(|it| cache.queue(it)).unwrap_or_default(),
                    namespace: pods[0].name.namespace().into(),
                },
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

    /// A claim is reserved for all of a batch's pods that use it.
    pub(super) fn reserved(&mut self, id: BatchId, claim: &Text, engine: &Engine) {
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
    pub(super) fn fail(&mut self, id: BatchId, outcome: Outcome, cause: &str) {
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
