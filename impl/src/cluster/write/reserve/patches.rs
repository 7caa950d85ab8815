//! The next write to one claim: its finalizer, its allocation, a reservation or a release.

use std::collections::BTreeSet;

use quiesce_api::kubernetes::{ClaimState, DELETE_PROTECTION};
use quiesce_api::{Outcome, PodName, PodRef, Text};
use serde_json::{Value, json};
use tracing::info;

use super::{ClaimPatch, ReserveStep, Reserver, Sent};
use crate::Engine;
use crate::cluster::watch::{Cache, Entry};
use crate::cluster::write::WritePriority;

impl Reserver {
    pub(super) fn advance_claim(
        &mut self,
        name: &Text,
        has_turn: bool,
        engine: &Engine,
        cache: &mut Cache,
    ) {
        let found = cache.claim(name);
        let version = found.map(|(entry, _)| &entry.version);
        if self.writes.get(name).is_some_and(|sent| Some(&sent.patch.version) == version) {
            return;
        }
        self.writes.remove(name);
        let mut change = None;
        if self.intents.contains_key(name) {
            change = self.reserve(name, found, has_turn, engine, cache);
        }
        let is_over = self.intents.get(name).is_none_or(|intent| intent.users.is_empty());
        if let Some((entry, claim)) = found {
            if is_over {
                change = Self::release(name, claim, engine, cache);
            }
            if let Some(body) = change {
                let tenant = self.intents.get(name).map(|it| it.tenant.clone()).unwrap_or_default();
                let version = entry.version.clone();
                let patch = ClaimPatch { name: name.clone(), version, body, tenant };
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
        cache: &Cache,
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
                    self.line.push(WritePriority::Binds(intent.tenant.clone()), name.clone());
                }
                return None;
            }
            let finalizers = claim.finalizers.iter().map(Text::as_str).chain([DELETE_PROTECTION]);
            return Some(json!({"metadata": {"finalizers": finalizers.collect::<Vec<_>>()}}));
        }
        let entry =
            |pod: &PodRef| json!({"resource": "pods", "name": pod.name.name(), "uid": pod.uid});
        let mut new: Vec<_> = intent.users.keys().filter(|pod| !is_reserved(pod)).collect();
        // The first reservation says who is charged, to a successor too.
        new.sort_by_key(|pod| cache.payer(name) != Some(pod.name.as_str()));
        let new = new.into_iter().map(entry);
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
}
