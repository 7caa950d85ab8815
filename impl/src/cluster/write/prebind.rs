//! Holds binds back until their pods' `WaitForFirstConsumer` claims have volumes.
//!
//! A gang's binds wait together, so a volume that cannot be made leaves no partial gang. To the
//! engine they are slow writes, and their room stays taken.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quiesce_api::kubernetes::SELECTED_NODE;
use quiesce_api::{Kind, NodeName, Outcome, Place, PodRef, Text};
use serde_json::{Value, json};
use tracing::warn;

use super::job::VolumePatch;
use crate::cluster::watch::Cache;
use crate::engine::Binding;
use crate::{Engine, Misfit};

/// How long binds wait for their volumes. It is kube-scheduler's default.
const BIND_TIMEOUT: Duration = Duration::from_secs(600);

/// The binds that wait.
#[derive(Default)]
pub struct Prebinder(Vec<Batch>);

/// Binds that were decided together.
struct Batch {
    places: Vec<Place>,
    deadline: Instant,
    claims: BTreeMap<Text, Progress>,
    /// How a patch for it failed.
    failure: Option<Outcome>,
}

/// How far one claim has come.
enum Progress {
    /// This version of the object at this path was patched.
    Patched(String, Text),
    /// The watch has shown that it is on its way to a volume.
    UnderWay,
}

/// What is to be done next.
pub enum PrebindStep {
    Patch(VolumePatch),
    Bind(Place),
    /// The bind is never sent, and this is its answer.
    Answer(Place, Outcome),
}

impl Prebinder {
    /// Takes over the binds if one of them has to wait, and tells whether it did.
    pub fn hold_if_unready(&mut self, places: &[Place], engine: &Engine, now: Instant) -> bool {
        let ready = places.iter().all(|place| engine.bindings(place).is_ok_and(|it| it.is_empty()));
        if !ready {
            self.0.push(Batch {
                places: places.to_vec(),
                deadline: now + BIND_TIMEOUT,
                claims: BTreeMap::new(),
                failure: None,
            });
        }
        !ready
    }

    /// When the next batch is given up.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.iter().map(|batch| batch.deadline).min()
    }

    /// A patch for this pod failed.
    pub fn failed(&mut self, pod: &PodRef, outcome: Outcome) {
        for batch in self.0.iter_mut().filter(|it| it.places.iter().any(|place| place.pod == *pod))
        {
            // Whatever became of the patch, no bind has landed and the pod is not known to be gone.
            let refused = outcome == Outcome::Refused;
            batch.failure = Some(if refused { Outcome::Refused } else { Outcome::Failed });
        }
    }

    /// Gives up every batch, and tells how many binds that leaves unsent.
    pub fn abandon(&mut self) -> usize {
        self.0.drain(..).map(|batch| batch.places.len()).sum()
    }

    /// Moves every batch on as far as the watches allow.
    pub fn advance(&mut self, engine: &Engine, cache: &Cache, now: Instant) -> Vec<PrebindStep> {
        let mut next = Vec::new();
        self.0.retain_mut(|batch| match batch.advance(engine, cache, now) {
            Ok(Some(patches)) => {
                next.extend(patches.into_iter().map(PrebindStep::Patch));
                true
            }
            Ok(None) => {
                next.extend(batch.places.drain(..).map(PrebindStep::Bind));
                false
            }
            Err(outcome) => {
                next.extend(
                    batch.places.drain(..).map(|place| PrebindStep::Answer(place, outcome)),
                );
                false
            }
        });
        next
    }
}

impl Batch {
    /// The patches that are due, or nothing once every claim is bound.
    fn advance(
        &mut self,
        engine: &Engine,
        cache: &Cache,
        now: Instant,
    ) -> Result<Option<Vec<VolumePatch>>, Outcome> {
        if let Some(outcome) = self.failure {
            return Err(outcome);
        }
        let (mut patches, mut waits) = (Vec::new(), false);
        for place in &self.places {
            let refuse = |cause: &dyn std::fmt::Display| {
                warn!(pod = %place.pod.name, node = %place.node, %cause, "cannot bind volumes");
                Outcome::Refused
            };
            let bindings = match engine.bindings(place) {
                Ok(bindings) if bindings.is_empty() => continue,
                Ok(bindings) => bindings,
                // The watch of claims can be ahead of that of volumes.
                Err(Misfit::ClaimUnbound(_)) => Vec::new(),
                Err(misfit) => return Err(refuse(&misfit)),
            };
            if now >= self.deadline {
                return Err(refuse(&"its claims stayed unbound"));
            }
            waits = true;
            for binding in bindings {
                if binding.under_way {
                    self.claims.insert(binding.claim, Progress::UnderWay);
                    continue;
                }
                let Some((path, version, patch)) = patch(&binding, &place.node, cache) else {
                    continue;
                };
                match self.claims.get(&binding.claim) {
                    // A provisioner takes the annotation away to ask for another node.
                    Some(Progress::UnderWay) => {
                        return Err(refuse(&format_args!("{} was turned down", binding.claim)));
                    }
                    Some(Progress::Patched(at, seen)) if (at, seen) == (&path, &version) => {
                        continue;
                    }
                    _ => {}
                }
                self.claims.insert(binding.claim, Progress::Patched(path.clone(), version));
                patches.push(VolumePatch { pod: place.pod.clone(), path, patch });
            }
        }
        Ok(waits.then_some(patches))
    }
}

/// The path and version of the object to change, and the change. The version keeps it from
/// taking a volume that somebody else has taken since.
fn patch(binding: &Binding, node: &NodeName, cache: &Cache) -> Option<(String, Text, Value)> {
    let Binding { claim, uid, volume, .. } = binding;
    let ((object, entry), mut patch) = match volume {
        None => (
            cache.find(Kind::VolumeClaim, claim)?,
            json!({"metadata": {"annotations": {SELECTED_NODE: node}}}),
        ),
        Some(volume) => {
            let (namespace, name) = claim.split_once('/')?;
            let claim = json!({
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": namespace,
                "name": name,
                "uid": uid,
            });
            let mut patch = json!({"spec": {"claimRef": claim}});
            if !binding.reserved {
                // The volume controller frees such a volume again if the claim gets another.
                patch["metadata"] =
                    json!({"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}});
            }
            (cache.find(Kind::Volume, volume)?, patch)
        }
    };
    patch["metadata"]["resourceVersion"] = entry.version.as_str().into();
    Some((object.path(), entry.version.clone(), patch))
}
