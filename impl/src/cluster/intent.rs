//! Keeps a victim gang's evictions all or none across a crash.
//!
//! They are recorded before the first is sent. A successor that finds them begun sends the rest
//! before it decides anything, or it would take the gang for a damaged one and evict another.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use quiesce_api::{GangId, Membership, Outcome, Phase, PodRef, Rule, Uid};
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::evictions::Cause;

/// How long a successor's first decision waits for the evictions that it completes.
const PATIENCE: Duration = Duration::from_secs(10);

/// Members of one gang that one decision evicts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub victims: Vec<Uid>,
    claimant: Option<GangId>,
    rule: Option<Rule>,
}

impl Intent {
    /// One for each gang that a crash could leave in part.
    pub fn of(
        victims: &[(&PodRef, Option<Rule>)],
        claimant: Option<&GangId>,
        catalog: &Catalog,
    ) -> Vec<Self> {
        let mut intents = BTreeMap::new();
        for (pod, rule) in victims {
            let Some(Membership::Group { gang } | Membership::Labelled { gang, .. }) =
                catalog.pod(pod).map(|pod| &pod.membership)
            else {
                continue;
            };
            let empty = || Self { victims: Vec::new(), claimant: claimant.cloned(), rule: *rule };
            intents.entry(gang).or_insert_with(empty).victims.push(pod.uid.clone());
        }
        intents.into_values().filter(|intent| intent.victims.len() > 1).collect()
    }
}

/// How far a successor is with its predecessor's evictions.
pub enum Completion {
    /// The cluster has not been listed.
    Unlisted(Vec<Intent>),
    /// Until the watch shows these pods leaving, or the deadline.
    Sent(BTreeSet<PodRef>, Instant),
    Over,
}

impl Completion {
    /// Moves on once the cluster is listed, and returns the evictions to send.
    pub fn advance(&mut self, catalog: &Catalog, now: Instant) -> Vec<(PodRef, Cause)> {
        let mut evictions = Vec::new();
        if let Self::Unlisted(intents) = self {
            evictions = remainder(intents, catalog);
            let pods = evictions.iter().map(|(pod, _)| pod.clone()).collect();
            *self = Self::Sent(pods, now + PATIENCE);
        }
        if let Self::Sent(pods, deadline) = self {
            pods.retain(|pod| catalog.pod(pod).is_some_and(|pod| !pod.terminating));
            if pods.is_empty() || now >= *deadline {
                *self = Self::Over;
            }
        }
        evictions
    }

    pub fn answered(&mut self, pod: &PodRef, outcome: Outcome) {
        if let (Self::Sent(pods, _), Outcome::Refused | Outcome::Failed) = (self, outcome) {
            pods.remove(pod);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Self::Sent(_, deadline) = self { Some(*deadline) } else { None }
    }
}

/// The victims that remain of evictions that have begun, unless their claimant no longer waits.
fn remainder(intents: &[Intent], catalog: &Catalog) -> Vec<(PodRef, Cause)> {
    if intents.is_empty() {
        return Vec::new();
    }
    let staying: HashMap<_, _> =
        catalog.pods().filter(|pod| !pod.terminating).map(|pod| (&pod.uid, pod)).collect();
    let unbound = staying.values().filter(|pod| pod.node.is_none() && pod.phase == Phase::Active);
    let waiting: HashSet<_> = unbound.filter_map(|pod| pod.gang()).collect();
    let mut evictions = Vec::new();
    for Intent { victims, claimant, rule } in intents {
        let left = Vec::from_iter(victims.iter().filter_map(|uid| staying.get(uid)));
        if left.len() < victims.len() && claimant.as_ref().is_none_or(|it| waiting.contains(it)) {
            let running = left.iter().filter(|pod| pod.phase == Phase::Active);
            evictions
                .extend(running.map(|pod| (pod.reference(), Cause::of(claimant.clone(), *rule))));
        }
    }
    evictions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::decide::tests::store::{Store, member};
    use crate::cluster::source::Source;

    #[test]
    fn evictions_are_completed_only_if_they_have_begun_and_their_claimant_waits() {
        for (begun, waits) in [(true, true), (true, false), (false, true)] {
            let (mut store, mut catalog) = (Store::default(), Catalog::default());
            let pods = [("low", 0), ("low", 1), ("high", 0)];
            let [first, second, claimant] =
                pods.map(|(gang, at)| store.create(member(gang, at, 0), 0));
            Source::ALL
                .into_iter()
                .for_each(|source| _ = catalog.apply(source, store.list(source)));
            let victims = [&first, &second].map(|pod| (pod, Some(Rule::Reclaim)));
            let intents = Intent::of(&victims, catalog.pod(&claimant).unwrap().gang(), &catalog);
            if begun {
                store.terminate(&first);
            }
            if !waits {
                store.delete(claimant.name.as_str());
            }
            catalog.apply(Source::Pods, store.list(Source::Pods));

            let (mut completion, now) = (Completion::Unlisted(intents), Instant::now());
            let sent = completion.advance(&catalog, now).into_iter().map(|(pod, _)| pod);
            assert_eq!(Vec::from_iter(sent), Vec::from_iter((begun && waits).then_some(second)));
            assert_eq!(completion.deadline().is_some(), begun && waits);
            assert_eq!(completion.advance(&catalog, now + PATIENCE), []);
            assert!(matches!(completion, Completion::Over));
        }
    }
}
