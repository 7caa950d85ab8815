//! The lemma behind `no-livelock`: a start or a claim improves the ranking.
//!
//! It is a consequence of the rule, and so must never be a condition of a move. Only the judge asks.

use quiesce_api::{Action, PodRef, Write};

use super::clause::{Breach, Clause};
use crate::spec::cache::Cache;

impl Cache {
    pub(super) fn judge_lemma(&self, action: &Action) -> Option<Breach> {
        let (places, evicted): (_, Vec<&PodRef>) = match action {
            Action::Bind { places } => (places, Vec::new()),
            Action::Claim { places, victims, .. } => {
                (places, victims.iter().map(|victim| &victim.pod).collect())
            }
            Action::Send { write: Write::Bind(place) } => {
                return self.judge_lemma(&Action::Bind { places: vec![place.clone()] });
            }
            _ => return None,
        };
        let first = places.first().filter(|_| self.judge_pods(places, &evicted).is_empty())?;
        let (before, after) = (self.ranking(), self.after(action).ranking());
        // Binding a claimant changes nothing: it has counted as placed since its claim.
        let was_counted = places.iter().all(|place| self.pods[&place.pod.uid].claimed.is_some());
        // Only something outside strands a gang, so releases cannot recur by themselves.
        let releases = || {
            let stranded = self.stranded();
            let mut gangs = evicted.iter().filter_map(|pod| self.pods[&pod.uid].pod.gang());
            gangs.any(|gang| stranded.contains(gang))
        };
        let improves = after > before || was_counted && after == before || releases();
        Clause::Improves.unless(improves, &first.pod.name)
    }
}
