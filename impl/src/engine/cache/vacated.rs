//! The place of a member that a degraded gang has lost.
//!
//! A StatefulSet creates a replacement only once the old pod is gone. With any backlog the room
//! would be taken by then, and a rolling update would strand the gang. So it is kept while the member
//! exits and for a period of grace after, from gangs of no higher priority that evict nobody.

use quiesce_api::{GangId, Membership, NodeName, Pod, Resources};

use super::{Cache, Gang, Update, WakeUp};

/// Room that is kept for a gang's replacement.
pub struct VacatedPlace<'a> {
    pub gang: &'a Gang,
    pub node: &'a NodeName,
    pub requests: &'a Resources,
}

impl Gang {
    fn places_to_keep(&self) -> usize {
        let is_degraded = self.queue().is_some() && self.is_degraded();
        if is_degraded { self.lack(|_, class| class.placed()) } else { 0 }
    }
}

impl Cache {
    pub fn has_vacated_places(&self) -> bool {
        !self.vacated.is_empty()
    }

    pub fn keeps_places_for(&self, id: &GangId) -> bool {
        self.vacated.contains_key(id)
    }

    /// The places that a gang leaves to others.
    pub fn places_kept_from(&self, id: &GangId) -> Vec<VacatedPlace<'_>> {
        let mut kept = Vec::new();
        for (other, places) in self.vacated.iter().filter(|(other, _)| *other != id) {
            let gang = self.gang(other);
            if gang.priority() >= self.gang(id).priority() {
                let latest = places.iter().rev().take(gang.places_to_keep());
                kept.extend(latest.map(|(node, requests)| VacatedPlace { gang, node, requests }));
            }
        }
        kept
    }
}

impl Update<'_> {
    /// A running member is lost, and not to an eviction of ours.
    pub(super) fn vacate(&mut self, pod: &Pod) {
        if let Some((id, node)) = pod.gang().zip(pod.node.clone())
            && !matches!(pod.membership, Membership::Solo { .. })
        {
            self.cache.vacated.entry(id.clone()).or_default().push((node, pod.requests.clone()));
        }
    }

    /// Lets go of the places that a gang no longer needs.
    pub fn trim_vacated(&mut self, id: &GangId) {
        let Some(places) = self.cache.vacated.get_mut(id) else { return };
        let spare = places.len().saturating_sub(self.cache.gangs[id].places_to_keep());
        places.drain(..spare);
        if places.is_empty() {
            self.cache.vacated.remove(id);
        }
        if spare > 0 {
            self.wake(WakeUp::RoomFreed);
        }
    }

    /// The gang's period of grace is over.
    pub fn expire_vacated(&mut self, id: &GangId) {
        self.cache.vacated.remove(id);
        self.wake(WakeUp::Changed);
    }
}
