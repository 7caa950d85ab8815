//! Remembers why each victim is evicted, until it is known whether it was.

use std::collections::HashMap;

use quiesce_api::{GangId, Outcome, PodRef, QueueName, Rule, Uid};

/// Why a pod is evicted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvictionCause {
    /// For a claimant, under a rule.
    Claim(GangId, Rule),
    /// Its gang failed to start.
    Release,
    /// Its gang's replacements cannot be placed, and this gang could start in its room.
    ReleaseFor(GangId),
}

impl EvictionCause {
    pub fn of(claimant: Option<GangId>, rule: Option<Rule>) -> Self {
        match (claimant, rule) {
            (Some(claimant), Some(rule)) => Self::Claim(claimant, rule),
            (Some(claimant), None) => Self::ReleaseFor(claimant),
            (None, _) => Self::Release,
        }
    }

    /// The rule's name in Events, logs and metrics.
    pub fn rule(&self) -> &'static str {
        match self {
            Self::Claim(_, Rule::Reclaim) => "reclaim",
            Self::Claim(_, Rule::Preemption) => "preemption",
            Self::Release | Self::ReleaseFor(_) => "release",
        }
    }

    pub fn claimant(&self) -> Option<&str> {
        match self {
            Self::Claim(claimant, _) | Self::ReleaseFor(claimant) => Some(claimant.as_str()),
            Self::Release => None,
        }
    }
}

/// What is reported of an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: PodRef,
    pub cause: EvictionCause,
    /// The victim's.
    pub queue: QueueName,
}

/// Evictions that were decided and that the watch has not yet shown.
#[derive(Default)]
pub struct EvictionTracker(HashMap<Uid, Attempt>);

struct Attempt {
    eviction: Eviction,
    awaits_answer: bool,
    landed: Landed,
}

/// What the answers so far say of an eviction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Landed {
    No,
    /// A reply was lost, so only the watch can tell.
    Maybe,
    Yes,
}

impl Landed {
    fn after(self, outcome: Outcome) -> Self {
        match (self, outcome) {
            (_, Outcome::Done) => Self::Yes,
            (Self::No, Outcome::Unknown) => Self::Maybe,
            _ => self,
        }
    }
}

impl EvictionTracker {
    pub fn decided(&mut self, eviction: Eviction) {
        let uid = eviction.pod.uid.clone();
        self.0.insert(uid, Attempt { eviction, awaits_answer: true, landed: Landed::No });
    }

    pub fn cause(&self, pod: &PodRef) -> Option<&EvictionCause> {
        Some(&self.0.get(&pod.uid)?.eviction.cause)
    }

    /// Whether the pod is evicted, or may be about to be.
    pub fn includes(&self, pod: &Uid) -> bool {
        self.0.contains_key(pod)
    }

    /// An eviction is sent, perhaps not for the first time.
    pub fn sent(&mut self, pod: &PodRef) {
        if let Some(attempt) = self.0.get_mut(&pod.uid) {
            attempt.awaits_answer = true;
        }
    }

    /// The eviction, if this is the first answer to say that it landed.
    pub fn answered(&mut self, pod: &PodRef, outcome: Outcome) -> Option<Eviction> {
        let attempt = self.0.get_mut(&pod.uid)?;
        let before = attempt.landed;
        (attempt.awaits_answer, attempt.landed) = (false, before.after(outcome));
        match (before, outcome) {
            (Landed::No | Landed::Maybe, Outcome::Done) => Some(attempt.eviction.clone()),
            (Landed::No, Outcome::Refused) => {
                self.0.remove(&pod.uid);
                None
            }
            _ => None,
        }
    }

    /// Forgets victims that are leaving, and returns the evictions that lost their replies.
    pub fn sweep(&mut self, leaves: impl Fn(&PodRef) -> bool) -> Vec<Eviction> {
        let ended = self.0.extract_if(|_, it| !it.awaits_answer && leaves(&it.eviction.pod));
        let unreported = ended.filter(|(_, it)| it.landed == Landed::Maybe);
        unreported.map(|(_, it)| it.eviction).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::write::PodEvent;

    #[test]
    fn an_eviction_is_recorded_once_and_only_if_it_may_have_landed() {
        let pod = PodRef::default();
        for (outcome, on_answer, on_leaving) in
            [(Outcome::Done, true, 0), (Outcome::Unknown, false, 1), (Outcome::Refused, false, 0)]
        {
            let mut evictions = EvictionTracker::default();
            evictions.decided(Eviction {
                pod: pod.clone(),
                cause: EvictionCause::Release,
                queue: QueueName::DEFAULT,
            });
            assert_eq!(evictions.sweep(|_| true), [], "the watch may overtake the answer");
            assert_eq!(evictions.answered(&pod, outcome).is_some(), on_answer);
            assert_eq!(evictions.sweep(|_| false), []);
            assert_eq!(evictions.sweep(|_| true).len(), on_leaving);
            assert!(evictions.0.is_empty());
        }
    }

    #[test]
    fn a_release_for_another_gang_names_it() {
        let cause = EvictionCause::of(Some("team/next".into()), None);
        assert_eq!((cause.claimant(), cause.rule()), (Some("team/next"), "release"));
        let note = &PodEvent::preempted(&PodRef::default(), &cause).to_json("")["note"];
        assert!(note.as_str().unwrap().contains("team/next"), "{note}");
    }
}
