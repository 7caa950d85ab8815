//! When a gang whose bind was refused is trusted again.
//!
//! A refusal outlives the gang's pods and its group. A controller may answer a release by creating
//! both again, and the same start would fail for ever. The new pods come one by one, so no number of
//! dry runs clears it before the gang has started.

use super::Gang;
use super::phase::GangPhase;
use crate::spec::cache::Cache;

impl Cache {
    /// A refusal is cleared once the gang's minimum is bound, every slot is filled and every pending
    /// member has passed a dry run.
    pub fn clear_refusals(&mut self) {
        if !self.refusals.is_empty() {
            let is_cleared = |gang: &&Gang| {
                gang.is_refused
                    && gang.phase() == GangPhase::Running
                    && !self.misses_members(gang.id)
                    && self.pods_of(gang.id).all(|it| !it.is_pending() || it.passed_dry_run)
            };
            let cleared: Vec<_> =
                self.gangs().iter().filter(is_cleared).map(|gang| gang.id.clone()).collect();
            self.refusals.retain(|id, _| !cleared.contains(id));
        }
        for cached in self.pods.values_mut().filter(|cached| cached.passed_dry_run) {
            cached.passed_dry_run =
                cached.pod.gang().is_some_and(|id| self.refusals.contains_key(id));
        }
    }
}
