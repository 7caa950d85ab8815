//! What outlives a gang's pods: its demand, its age and its successes.
//!
//! Demand lasts while a member is exiting or a victim is owed, so that no share moves under a claim.

use std::collections::BTreeMap;

use quiesce_api::{Demand, GangId, Pod, Uid};

use super::lifecycle::PodCreation;
use super::{Cache, Change, Class, Gang, Horizon, PodInfo, Update, WakeUp};

impl Gang {
    /// Whether it has a member that is neither terminating nor has ended.
    pub fn is_alive(&self) -> bool {
        self.total(|class| class.filled + class.retired - class.succeeded) > 0
    }

    /// Whether its missing members stay demand however long they take.
    pub fn keeps_demand(&self) -> bool {
        self.exiting > 0 || self.classes.iter().any(|class| class.owed > 0)
    }

    /// Raises its demand to the members that it has. Says whether that is more than before.
    fn raise_demand(&mut self) -> bool {
        let has_grown = self.classes.iter().any(|class| class.filled > class.declared);
        for class in &mut self.classes {
            class.declared = class.declared.max(class.filled);
        }
        has_grown
    }

    /// A new pod takes the slot of a success that was deleted. And successes belong to one run: the
    /// next under this name needs its whole minimum.
    fn settle_successes(&mut self) {
        for class in &mut self.classes {
            let replaced = class.retired.saturating_sub(class.declared - class.filled);
            class.count_retired(replaced, Change::Remove);
        }
        self.settle_debts();
        if !self.is_alive() && self.total(Class::missing) == 0 {
            self.classes.retain_mut(|class| {
                class.declared -= class.retired;
                class.count_retired(class.retired, Change::Remove);
                class.declared > 0
            });
        }
    }

    fn settle_history(&mut self) -> WakeUp {
        let before = self.history;
        self.advance_history();
        let has_changed = self.history != before && (self.history.has_run() || before.has_run());
        // The echo that completes a start changes nothing for a gang that is still whole.
        if has_changed && self.pending() + self.claimed() > 0 {
            WakeUp::Changed
        } else {
            WakeUp::None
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
}

impl Class {
    fn count_retired(&mut self, count: usize, change: Change) {
        change.number(&mut self.retired, count);
        change.number(&mut self.succeeded, count);
    }
}

impl Cache {
    /// The demand of gangs whose evicted members have not all come back, in order of gang.
    pub fn demand_record(&self) -> Vec<Demand> {
        let count = |count: usize| count.try_into().unwrap_or(u32::MAX);
        let mut record = Vec::new();
        let is_owed = |class: &Class| class.owed > 0;
        for gang in self.gangs_where(|gang| gang.classes.iter().any(is_owed)).into_values() {
            let owed = gang.classes.iter().filter(|class| is_owed(class));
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
}

impl Update<'_> {
    /// A member has been chosen for eviction, and stays demand until it is back.
    pub fn owe(&mut self, uid: &Uid) {
        let pod = self.cache.pod(uid).pod.clone();
        let Some(id) = pod.gang() else { return };
        self.edit_gang(id, |gang| {
            let class = gang.class_of(&pod);
            class.owed = class.owed.max(class.filled + class.retired);
        });
    }

    /// Missing members have been gone for long enough to be demand no more.
    pub fn expire_demand(&mut self, id: &GangId) {
        if let Some(gang) = self.cache.gangs.get(id).filter(|gang| !gang.keeps_demand()) {
            self.recount_demand(id, if gang.is_alive() { |it| it.retired > 0 } else { |_| false });
        }
    }

    /// Takes over a predecessor's record.
    pub(super) fn recall(&mut self, demand: &Demand) {
        let Some(id) = demand.membership.gang() else { return };
        self.edit_gang(id, |gang| {
            gang.membership = demand.membership.clone();
            let class = gang.class_of(&demand.member());
            (class.declared, class.owed) = (demand.members as usize, demand.members as usize);
            class.count_retired(class.retired, Change::Remove);
            class.count_retired(demand.retired as usize, Change::Add);
        });
        self.touch(id);
    }

    /// The owner of a gang's victims cannot bring them back.
    pub(super) fn abandon(&mut self, id: &GangId) {
        let Some(gang) = self.cache.gangs.get_mut(id) else { return };
        for class in &mut gang.classes {
            class.owed = 0;
        }
        self.touch(id);
    }

    /// A member that had succeeded is deleted.
    pub(super) fn retire(&mut self, pod: &Pod) {
        if let Some(id) = pod.gang() {
            self.edit_gang(id, |gang| gang.class_of(pod).count_retired(1, Change::Add));
        }
    }

    /// In the first list, an exiting pod may be a predecessor's victim. It counts unless a pending
    /// one could be its replacement, or the record says how many there were.
    pub(super) fn count_exiting(&mut self) {
        let (cache, mut exiting) = (&mut *self.cache, BTreeMap::<_, usize>::new());
        for pod in cache.pods.values().map(|info| &info.pod).filter(|pod| pod.terminating) {
            let Some(id) = pod.gang() else { continue };
            let Some(gang) = cache.gangs.get_mut(id) else { continue };
            let alike = (id, pod.precedence, pod.priority, &pod.role, &pod.requests, pod.min);
            let count = exiting.entry(alike).or_default();
            *count += 1;
            let class = gang.class_of(pod);
            if class.owed == 0 {
                let all = class.filled + count.saturating_sub(class.pending.len());
                class.declared = class.declared.max(all);
                class.since = class.since.min(pod.created);
            }
        }
    }

    /// Counts a gang's demand and age afresh from the members that it has, and from the successes
    /// in the classes that `keeps` picks.
    pub(super) fn recount_demand(&mut self, id: &GangId, keeps: fn(&Class) -> bool) {
        let pods = self.cache.gang(id).pods.clone();
        let members: Vec<PodInfo> = pods.iter().filter_map(|uid| self.remove_pod(uid)).collect();
        self.edit_gang(id, |gang| gang.classes.retain(keeps));
        for member in members {
            self.insert_pod(member);
        }
        self.edit_gang(id, |gang| {
            for class in &mut gang.classes {
                class.declared = class.filled + class.retired;
            }
        });
        self.wake(WakeUp::Changed);
    }

    /// Brings all that a gang remembers up to date, once an event about it has been taken in whole.
    pub(super) fn settle(&mut self, id: &GangId) {
        let Some(gang) = self.cache.gangs.get_mut(id) else { return };
        if gang.group.is_some() && !gang.pods.is_empty() {
            gang.pod_creation = PodCreation::Begun;
        }
        let runs = self.was_synced && gang.group.is_some() && gang.on_nodes[Horizon::Now] > 0;
        if gang.raise_demand() && runs && gang.total(|class| class.declared) > gang.min() {
            gang.minimum_check.doubt();
        }
        gang.classes.sort_by(|a, b| a.order().cmp(&b.order()));
        let has_refusal = gang.refused_at.is_some();

        if gang.total(|class| class.retired) == 0 {
            gang.settle_debts();
            self.delta.wake_up.raise(gang.settle_history());
        } else {
            self.settle_with_successes(id);
        }
        if has_refusal {
            self.settle_refusal(id);
        }
    }

    /// Successes bear on what a gang is charged, so this goes through its counters.
    fn settle_with_successes(&mut self, id: &GangId) {
        let wake_up = self.edit_gang(id, |gang| {
            let before = gang.total(|class| class.retired);
            gang.settle_successes();
            let has_changed = gang.total(|class| class.retired) != before;
            gang.settle_history().max(if has_changed { WakeUp::Changed } else { WakeUp::None })
        });
        self.wake(wake_up);
    }
}
