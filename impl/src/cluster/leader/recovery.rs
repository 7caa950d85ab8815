//! Keeps a victim gang's evictions all or none across a crash.
//!
//! They are recorded before the first is sent. A successor that finds them begun sends the rest
//! before it decides anything, or it would take the gang for a damaged one and evict another.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use quiesce_api::{GangId, Membership, Outcome, Phase, PodRef, Rule, Uid};
use serde::{Deserialize, Serialize};

use crate::cluster::watch::Cache;
use crate::cluster::write::EvictionCause;

/// How long a successor's first decision waits for the evictions that it completes.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Members of one gang that one decision evicts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvictionPlan {
    pub victims: Vec<Uid>,
    claimant: Option<GangId>,
    rule: Option<Rule>,
}

impl EvictionPlan {
    /// One for each gang that a crash could leave in part.
    pub fn of(
        victims: &[(&PodRef, Option<Rule>)],
        claimant: Option<&GangId>,
        cache: &Cache,
    ) -> Vec<Self> {
        let mut plans = BTreeMap::new();
        for (pod, rule) in victims {
            let Some(Membership::Group { gang } | Membership::Labelled { gang, .. }) =
                cache.pod(pod).map(|pod| &pod.membership)
            else {
                continue;
            };
            let empty = || Self { victims: Vec::new(), claimant: claimant.cloned(), rule: *rule };
            plans.entry(gang).or_insert_with(empty).victims.push(pod.uid.clone());
        }
        plans.into_values().filter(|plan| plan.victims.len() > 1).collect()
    }
}

/// How far a successor is with its predecessor's evictions.
pub enum Recovery {
    /// The cluster has not been listed.
    AwaitingSync(Vec<EvictionPlan>),
    /// Until the watch shows these pods leaving, or the deadline.
    Evicting {
        pods: BTreeSet<PodRef>,
        deadline: Instant,
    },
    Done,
}

impl Recovery {
    /// Moves on once the cluster is listed, and returns the evictions to send.
    pub fn advance(&mut self, cache: &Cache, now: Instant) -> Vec<(PodRef, EvictionCause)> {
        let mut evictions = Vec::new();
        if let Self::AwaitingSync(plans) = self
            && cache.has_synced()
        {
            evictions = remaining_victims(plans, cache);
            let pods = evictions.iter().map(|(pod, _)| pod.clone()).collect();
            *self = Self::Evicting { pods, deadline: now + RECOVERY_TIMEOUT };
        }
        if let Self::Evicting { pods, deadline } = self {
            pods.retain(|pod| cache.pod(pod).is_some_and(|pod| !pod.terminating));
            if pods.is_empty() || now >= *deadline {
                *self = Self::Done;
            }
        }
        evictions
    }

    pub fn answered(&mut self, pod: &PodRef, outcome: Outcome) {
        if let (Self::Evicting { pods, .. }, Outcome::Refused | Outcome::Failed) = (self, outcome) {
            pods.remove(pod);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Self::Evicting { deadline, .. } = self { Some(*deadline) } else { None }
    }
}

/// The victims that remain of evictions that have begun, unless their claimant no longer waits.
fn remaining_victims(plans: &[EvictionPlan], cache: &Cache) -> Vec<(PodRef, EvictionCause)> {
    if plans.is_empty() {
        return Vec::new();
    }
    let staying: HashMap<_, _> =
        cache.pods().filter(|pod| !pod.terminating).map(|pod| (&pod.uid, pod)).collect();
    let unbound = staying.values().filter(|pod| pod.node.is_none() && pod.phase == Phase::Active);
    let waiting: HashSet<_> = unbound.filter_map(|pod| pod.gang()).collect();
    let mut evictions = Vec::new();
    for EvictionPlan { victims, claimant, rule } in plans {
        let left: Vec<_> = victims.iter().filter_map(|uid| staying.get(uid)).collect();
        if left.len() < victims.len() && claimant.as_ref().is_none_or(|it| waiting.contains(it)) {
            let running = left.iter().filter(|pod| pod.phase == Phase::Active);
            evictions.extend(
                running.map(|pod| (pod.reference(), EvictionCause::of(claimant.clone(), *rule))),
            );
        }
    }
    evictions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fake_store::{Store, member};
    use crate::cluster::watch::Resource;

    #[test]
    fn evictions_are_completed_only_if_they_have_begun_and_their_claimant_waits() {
        for (begun, waits) in [(true, true), (true, false), (false, true)] {
            let (mut store, mut cache) = (Store::default(), Cache::default());
            let pods = [("low", 0), ("low", 1), ("high", 0)];
            let [first, second, claimant] =
                pods.map(|(gang, at)| store.create(member(gang, at, 0), 0));
            for resource in Resource::ALL {
                cache.apply(resource, store.list(resource));
            }
            let victims = [&first, &second].map(|pod| (pod, Some(Rule::Reclaim)));
            let plans = EvictionPlan::of(&victims, cache.pod(&claimant).unwrap().gang(), &cache);
            if begun {
                store.terminate(&first);
            }
            if !waits {
                store.delete(claimant.name.as_str());
            }
            cache.apply(Resource::Pods, store.list(Resource::Pods));

            let (mut recovery, now) = (Recovery::AwaitingSync(plans), Instant::now());
            let sent = recovery.advance(&cache, now).into_iter().map(|(pod, _)| pod);
            let expected = if begun && waits { vec![second] } else { Vec::new() };
            assert_eq!(sent.collect::<Vec<_>>(), expected);
            assert_eq!(recovery.deadline().is_some(), begun && waits);
            assert_eq!(recovery.advance(&cache, now + RECOVERY_TIMEOUT), []);
            assert!(matches!(recovery, Recovery::Done));
        }
    }
}
