//! What outlives a gang's pods: its demand, its age, and whether it has run whole.
//!
//! Demand lasts while a member is exiting or a victim is owed, so that no share moves under a claim.

use std::collections::BTreeMap;

use quiesce_api::{Demand, GangId, Pod, Uid};

use super::entry::{Entry, Grant, Horizon};
use super::gang::{Class, Gang, Ran};
use super::observe::Touched;
use super::{Engine, Stir};

impl Gang {
    fn is_owed(&self) -> bool {
        self.classes.iter().any(|class| class.owed > 0)
    }

    /// Whether it has a member that is neither terminating nor has ended.
    pub fn is_alive(&self) -> bool {
        self.total(|class| class.filled + class.retired - class.succeeded) > 0
    }

    /// Whether its missing members stay demand however long they take.
    pub fn keeps_demand(&self) -> bool {
        self.exiting > 0 || self.is_owed()
    }

    /// A new pod takes the slot of a success that was deleted. And successes belong to one run: the
    /// next under this name needs its whole minimum.
    fn settle_successes(&mut self) {
        for class in &mut self.classes {
            let replaced = class.retired.saturating_sub(class.declared - class.filled);
            class.retired -= replaced;
            class.succeeded -= replaced;
        }
        self.settle_debts();
        if !self.is_alive() && self.total(Class::missing) == 0 {
            self.classes.retain_mut(|class| {
                let retired = std::mem::take(&mut class.retired);
                class.succeeded -= retired;
                class.declared -= retired;
                class.declared > 0
            });
        }
    }

    fn settle_debts(&mut self) {
        for class in self.classes.iter_mut().filter(|class| class.owed > 0) {
            // A pod that appears before a victim terminates is not its replacement.
            class.owed = class.owed.max(class.filled + class.retired);
            if class.placed() + class.pending.len() + class.succeeded >= class.owed {
                class.owed = 0;
            }
        }
    }

    fn note_run(&mut self) {
        let running = self.total(|class| class.running);
        if running == 0 {
            (self.ran, self.presumed) = (None, false);
        } else if self.queue().is_some()
            && !self.is_solo()
            && (self.presumed && self.ran.is_none() || self.lack(|_, class| class.running) == 0)
        {
            let (min, before) = (self.min(), self.ran.map_or(0, |ran| ran.members));
            let members = running + self.total(|class| class.succeeded);
            self.ran = Some(Ran { min, members: members.max(min).max(before) });
        }
        self.presumed &= self.ran.is_none() && !self.is_solo();
    }
}

impl Engine {
    /// The demand of gangs whose evicted members have not all come back, in order of gang. A
    /// successor is given it as [`Event::Recalled`](quiesce_api::Event::Recalled).
    pub fn record(&self) -> Vec<Demand> {
        let count = |count: usize| count.try_into().unwrap_or(u32::MAX);
        let mut record = Vec::new();
        for gang in self.gangs.values() {
            let owed = gang.classes.iter().filter(|class| class.owed > 0);
            record.extend(owed.map(|class| Demand {
                membership: gang.membership.clone(),
                min: class.min,
                role: class.role.clone(),
                priority: class.priority.0,
                precedence: class.precedence.0,
                requests: class.requests.clone(),
                since: class.since,
                members: count(class.owed),
                retired: count(class.retired),
            }));
        }
        record
    }

    pub(super) fn recall(&mut self, demand: &Demand, touched: &mut Touched) {
        let Some(id) = demand.membership.gang() else { return };
        self.edit_gang(id, |gang| {
            gang.membership = demand.membership.clone();
            let class = gang.class_of(&demand.member());
            (class.declared, class.owed) = (demand.members as usize, demand.members as usize);
            class.succeeded -= class.retired;
            class.retired = demand.retired as usize;
            class.succeeded += class.retired;
        });
        touched.insert(id.clone());
    }

    pub(super) fn abandon(&mut self, id: &GangId, touched: &mut Touched) {
        if let Some(gang) = self.gangs.get_mut(id) {
            gang.classes.iter_mut().for_each(|class| class.owed = 0);
            touched.insert(id.clone());
        }
    }

    /// A member has been chosen for eviction.
    pub(super) fn owe(&mut self, uid: &Uid) {
        let pod = &self.pods[uid].pod;
        if let Some(gang) = pod.gang().and_then(|id| self.gangs.get_mut(id)) {
            let class = gang.class_of(pod);
            class.owed = class.owed.max(class.filled + class.retired);
        }
    }

    /// A member that had succeeded is deleted.
    pub(super) fn retire(&mut self, pod: &Pod) {
        let Some(id) = pod.gang() else { return };
        self.edit_gang(id, |gang| {
            let class = gang.class_of(pod);
            class.retired += 1;
            class.succeeded += 1;
        });
    }

    /// In the first list, an exiting pod may be a predecessor's victim. It counts unless a pending
    /// one could be its replacement, or the record says how many there were.
    pub(super) fn count_exiting(&mut self) {
        let mut exiting = BTreeMap::new();
        for pod in self.pods.values().map(|entry| &entry.pod).filter(|pod| pod.terminating) {
            let Some((id, gang)) = pod.gang().and_then(|id| Some((id, self.gangs.get_mut(id)?)))
            else {
                continue;
            };
            let alike = (id, pod.precedence, pod.priority, &pod.role, &pod.requests, pod.min);
            let count: &mut usize = exiting.entry(alike).or_default();
            *count += 1;
            let class = gang.class_of(pod);
            if class.owed == 0 {
                let all = class.filled + count.saturating_sub(class.pending.len());
                (class.declared, class.since) =
                    (class.declared.max(all), class.since.min(pod.created));
            }
        }
    }

    /// A predecessor's start has not run whole if one of its binds never landed.
    pub(super) fn find_cut_starts(&mut self) {
        for pod in self.pods.values().filter(|entry| entry.runs()).map(|entry| &entry.pod) {
            let fellow = pod.bound_with.as_ref().and_then(|uid| self.pods.get(uid));
            if fellow.is_some_and(|it| it.is_unbound() && it.pod.gang() == pod.gang())
                && let Some(gang) = pod.gang().and_then(|id| self.gangs.get_mut(id))
            {
                gang.presumed = false;
            }
        }
    }

    /// Whether a gang has run whole, and some member has run ever since.
    pub fn has_run(&self, id: &GangId) -> bool {
        self.gangs.get(id).is_some_and(|gang| gang.ran.is_some())
    }

    /// A list hides what happened since the watch broke, so a gang whose binds have all ended may
    /// have run whole.
    pub(super) fn presume_runs(&mut self) {
        for gang in self.gangs.values_mut().filter(|gang| !gang.pods.is_empty()) {
            let starts = gang.pods.iter().any(|uid| self.pods[uid].grant != Grant::None);
            gang.presumed |= !starts && gang.refused_at.is_none();
        }
    }

    /// Counts a gang's demand and age afresh from the members that it has, and from the successes
    /// in the classes that `keeps` picks.
    pub(super) fn forget(&mut self, id: &GangId, keeps: fn(&Class) -> bool) {
        let pods: Vec<Uid> =
            self.gangs.get(id).iter().flat_map(|gang| &gang.pods).cloned().collect();
        let entries: Vec<Entry> = pods.iter().filter_map(|uid| self.take_entry(uid)).collect();
        self.edit_gang(id, |gang| gang.classes.retain(keeps));
        entries.into_iter().for_each(|entry| self.put_entry(entry));
        self.edit_gang(id, |gang| {
            gang.classes.iter_mut().for_each(|class| class.declared = class.filled + class.retired)
        });
        self.stir = Stir::Changed;
    }

    /// Brings a gang's memory up to date. That waits for the end of an event, since in the middle
    /// of a list a replacement can be counted beside the pod that it replaces.
    pub(super) fn remember(&mut self, id: &GangId) {
        let Some(gang) = self.gangs.get_mut(id) else { return };
        gang.served |= gang.group.is_some() && !gang.pods.is_empty();
        let grew = gang.classes.iter().any(|class| class.filled > class.declared);
        gang.classes.iter_mut().for_each(|class| class.declared = class.declared.max(class.filled));
        let runs = self.begun && gang.group.is_some() && gang.seated[Horizon::Now] > 0;
        gang.grown |= grew && runs && gang.total(|class| class.declared) > gang.min();
        gang.classes.sort_by(|a, b| a.order().cmp(&b.order()));
        if gang.total(|class| class.retired) == 0 {
            gang.settle_debts();
        } else {
            let before = gang.total(|class| class.retired);
            self.edit_gang(id, Gang::settle_successes);
            self.stir_if(self.gangs[id].total(|class| class.retired) != before);
        }
        let Some(gang) = self.gangs.get_mut(id) else { return };
        let before = gang.ran;
        gang.note_run();
        // The echo that completes a start changes nothing for a gang that is still whole.
        if gang.ran != before && gang.total(|class| class.pending.len() + class.claimed.len()) > 0 {
            self.stir = Stir::Changed;
        }

        // A refusal is forgiven once every slot is filled and every unbound member is vetted.
        let doubted = |uid: &Uid| self.pods[uid].is_unbound() && !self.pods[uid].vetted;
        if gang.refused_at.is_some()
            && gang.total(Class::missing) == 0
            && !gang.pods.iter().any(doubted)
        {
            gang.refused_at = None;
            self.clear_vetting(id);
        }
    }

    pub(super) fn clear_vetting(&mut self, id: &GangId) {
        for uid in self.gangs.get(id).iter().flat_map(|gang| &gang.pods) {
            self.pods.entry(uid.clone()).and_modify(|entry| entry.vetted = false);
        }
    }
}
