//! What a scheduler makes of the time that it missed, after a restart or a broken watch.

use quiesce_api::{Demand, Pod, Uid};

use super::Cache;
use super::pod::{fills_a_slot, is_alive, runs};
use crate::spec::gang::slots::{Shape, Slots};

impl Cache {
    /// The demand of the gangs that are owed a victim.
    pub fn record(&self) -> Vec<Demand> {
        let mut record = Vec::new();
        for history in self.histories.values().filter(|history| history.is_owed()) {
            let owed = history.slots.iter().filter(|(_, slots)| slots.owed > 0);
            record.extend(owed.map(|(shape, slots)| Demand {
                membership: history.membership.clone(),
                min: shape.min,
                role: shape.role.clone(),
                priority: shape.priority.0,
                precedence: shape.precedence.0,
                requests: shape.requests.clone(),
                since: slots.since,
                members: slots.owed as u32,
                retired: slots.retired as u32,
            }));
        }
        record
    }

    pub(super) fn recall(&mut self, demand: &Demand) {
        let Some(gang) = demand.membership.gang() else { return };
        let history = self.histories.entry(gang.clone()).or_default();
        history.membership = demand.membership.clone();
        let (members, retired) = (demand.members as usize, demand.retired as usize);
        let slots = Slots { declared: members, since: demand.since, retired, owed: members };
        history.slots.insert(Shape::of(&demand.member()), slots);
    }

    /// In the first list, an exiting pod may be a predecessor's victim. It counts unless a pending
    /// one could be its replacement, or the record says how many there were.
    pub(super) fn count_exiting(&mut self) {
        for exiting in self.pods.values().map(|cached| &cached.pod).filter(|pod| pod.terminating) {
            let Some(gang) = exiting.gang() else { continue };
            let shape = Shape::of(exiting);
            let count = |which: fn(&Pod) -> bool| {
                let pods = self.pods.values().map(|cached| &cached.pod);
                pods.filter(|pod| pod.gang() == Some(gang) && shape.fits(pod) && which(pod)).count()
            };
            let pending = count(|pod| is_alive(pod) && pod.node.is_none());
            let all = count(fills_a_slot) + count(|pod| pod.terminating).saturating_sub(pending);
            let new = Slots { since: exiting.created, ..Slots::default() };
            let slots = self.histories.entry(gang.clone()).or_default().slots.entry(shape);
            let slots = slots.or_insert(new);
            if slots.owed == 0 {
                slots.declared = slots.declared.max(all);
                slots.since = slots.since.min(exiting.created);
            }
        }
    }

    /// A predecessor's start has not run whole if one of its binds never landed.
    pub(super) fn find_interrupted_starts(&mut self) {
        for (id, history) in &mut self.histories {
            let members = || self.pods.values().filter(|cached| cached.pod.gang() == Some(id));
            let mut bound_together =
                members().filter(|it| runs(&it.pod)).flat_map(|it| &it.pod.bound_with);
            let waits =
                |uid: &Uid| members().any(|cached| cached.pod.uid == *uid && cached.is_pending());
            if bound_together.any(waits) {
                history.run.drop_presumption();
            }
        }
    }

    /// A list hides what happened since the watch broke, so a gang whose binds have all ended may
    /// have run whole.
    pub(super) fn presume_runs(&mut self) {
        for (id, history) in &mut self.histories {
            let mut members = self.pods.values().filter(|cached| cached.pod.gang() == Some(id));
            let starts = members.any(|cached| cached.binding.is_some() || cached.claimed.is_some());
            if !starts && !self.refusals.contains_key(id) {
                history.run.presume_whole();
            }
        }
    }
}
