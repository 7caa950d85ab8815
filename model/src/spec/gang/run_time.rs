//! Minimum run time. The cache has no clock: a pod is shown again when its time is over.

use super::Gang;
use crate::spec::cache::pod::CachedPod;

impl Gang<'_> {
    /// Whether a bound member has not run long enough to be a claimant's victim.
    ///
    /// A cooldown is the pod's own. A queue's minimum run time is the gang's, and is over once it is
    /// for one member, so that replacements do not begin it again.
    pub fn is_too_young(&self, member: &CachedPod) -> bool {
        let is_young = |cached: &CachedPod| cached.pod.min_run_time > 0;
        let are_all = || self.solo || self.bound().iter().all(|(_, cached)| is_young(cached));
        member.claimed.is_none() && (member.pod.cooldown > 0 || is_young(member) && are_all())
    }
}
