//! How long pods have run: whether that is long enough to be evicted, and what would be lost.
//!
//! Whoever has the clock shows a pod again when its minimum run time or its cooldown is over. So
//! what is allowed never depends on the time, and the time only orders and explains.

use quiesce_api::{Pod, Resources, Timestamp, Uid};

use super::{Cache, Gang};

impl Cache {
    pub fn knows_the_time(&self) -> bool {
        self.now.is_some()
    }

    /// Whether no member has run for its queue's minimum run time. So a replacement does not begin
    /// that again, and a gang cannot stay young by losing a pod now and then.
    pub fn is_young(&self, gang: &Gang) -> bool {
        let mut members = gang.bound_members().map(|uid| &self.pod(uid).pod);
        !gang.is_solo() && gang.bound() > 0 && members.all(|pod| pod.min_run_time > 0)
    }

    /// Whether a member has yet to run long enough, whatever the rest of its gang has.
    pub fn is_young_alone(&self, gang: &Gang, uid: &Uid) -> bool {
        let pod = &self.pod(uid).pod;
        pod.cooldown > 0 || pod.min_run_time > 0 && gang.is_solo()
    }

    /// What a gang takes that its queue's minimum run time shields.
    pub fn young_part(&self, gang: &Gang) -> Resources {
        let is_shielded = gang.is_solo() || self.is_young(gang);
        let pods = gang.bound_members().take_while(|_| is_shielded).map(|uid| &self.pod(uid).pod);
        pods.filter(|pod| pod.min_run_time > 0).map(|pod| &pod.requests).sum()
    }

    /// When a pod will have run for so many seconds. Nothing for zero, which is over already.
    pub fn end_of(&self, pod: &Pod, seconds: u32) -> Option<Timestamp> {
        let Timestamp(start) = pod.started.or(self.now).unwrap_or_default();
        (seconds > 0).then_some(Timestamp(start.saturating_add(seconds.into())))
    }

    /// When some bound members of a gang will all have run long enough, unless they have.
    pub fn young_until(&self, gang: &Gang, pods: &[&Pod]) -> Option<Timestamp> {
        let matures = |pod: &Pod| self.end_of(pod, pod.min_run_time);
        let of_queue = if gang.is_solo() {
            pods.iter().map(|pod| matures(pod)).max()
        } else {
            gang.bound_members().map(|uid| matures(&self.pod(uid).pod)).min()
        };
        pods.iter().map(|pod| self.end_of(pod, pod.cooldown)).chain(of_queue).max()?
    }

    /// What is lost with a pod: its part of the cluster, times the seconds that it has begun.
    pub fn work(&self, uid: &Uid) -> u128 {
        let pod = &self.pod(uid).pod;
        let ran = self.now.zip(pod.started).map_or(0, |(now, start)| now.0.saturating_sub(start.0));
        let seconds = u128::try_from(ran).unwrap_or(0) + 1;
        let (resource, amount) = self.nodes.scarcest(&pod.requests);
        ((amount.0 << 32) / self.nodes.supply().get(&resource).0.max(1)).min(1 << 32) * seconds
    }
}
