//! Remembers why each victim is evicted, until it is known whether it was.

use std::collections::HashMap;

use quiesce_api::{GangId, Outcome, PodRef, Rule};

/// Why a pod is evicted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// For a claimant, under a rule.
    Claim(GangId, Rule),
    /// Its gang stayed below its minimum.
    Release,
}

impl Cause {
    /// The rule's name in Events, logs and metrics.
    pub fn rule(&self) -> &'static str {
        match self {
            Self::Claim(_, Rule::Reclaim) => "reclaim",
            Self::Claim(_, Rule::Preemption) => "preemption",
            Self::Release => "release",
        }
    }

    pub fn claimant(&self) -> Option<&str> {
        match self {
            Self::Claim(claimant, _) => Some(claimant.as_str()),
            Self::Release => None,
        }
    }
}

/// Evictions that were decided and are not yet known to have landed.
#[derive(Default)]
pub struct Evictions(HashMap<PodRef, Attempt>);

struct Attempt {
    cause: Cause,
    answered: bool,
    may_have_landed: bool,
}

impl Evictions {
    pub fn decided(&mut self, pod: PodRef, cause: Cause) {
        self.0.insert(pod, Attempt { cause, answered: false, may_have_landed: false });
    }

    /// An eviction is sent, perhaps not for the first time.
    pub fn sent(&mut self, pod: &PodRef) {
        if let Some(attempt) = self.0.get_mut(pod) {
            attempt.answered = false;
        }
    }

    /// The cause, if the eviction landed.
    pub fn answered(&mut self, pod: &PodRef, outcome: Outcome) -> Option<Cause> {
        let attempt = self.0.get_mut(pod)?;
        attempt.answered = true;
        attempt.may_have_landed |= outcome == Outcome::Unknown;
        if outcome == Outcome::Done { self.0.remove(pod).map(|it| it.cause) } else { None }
    }

    /// Forgets victims that are leaving, and returns those whose eviction lost its reply.
    pub fn sweep(&mut self, leaves: impl Fn(&PodRef) -> bool) -> Vec<(PodRef, Cause)> {
        let ended = self.0.extract_if(|pod, attempt| attempt.answered && leaves(pod));
        ended.filter(|(_, it)| it.may_have_landed).map(|(pod, it)| (pod, it.cause)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eviction_is_recorded_once_and_only_if_it_may_have_landed() {
        let pod = PodRef::default();
        for (outcome, on_answer, on_leaving) in
            [(Outcome::Done, true, 0), (Outcome::Unknown, false, 1), (Outcome::Refused, false, 0)]
        {
            let mut evictions = Evictions::default();
            evictions.decided(pod.clone(), Cause::Release);
            assert_eq!(evictions.sweep(|_| true), [], "the watch may overtake the answer");
            assert_eq!(evictions.answered(&pod, outcome).is_some(), on_answer);
            assert_eq!(evictions.sweep(|_| false), []);
            assert_eq!(evictions.sweep(|_| true).len(), on_leaving);
            assert!(evictions.0.is_empty());
        }
    }
}
