//! What follows from events and decisions, for the gangs and pods that they were about.

use quiesce_api::{GangId, Place, Timer, Uid, Write};

use super::CycleContext;
use crate::engine::cache::{Assignment, Class, Eviction, PodInfo, WakeUp};

impl CycleContext<'_> {
    /// `wake_up` is the most that the poll has dealt with. A failed start that has not had its turn
    /// may yet be completed, and is not rolled back.
    pub(super) fn follow_up(&mut self, wake_up: WakeUp, has_tried_all: bool) {
        let mut may_admit = wake_up == WakeUp::Changed;
        while let Some(id) = self.cycle.gangs_to_follow_up.pop_first() {
            if self.accounting.cache().gangs().contains_key(&id) {
                self.update(|update| update.trim_vacated(&id));
                let leaf = self.accounting.quota().open_leaf(&id);
                let is_halted = leaf.is_some_and(|leaf| self.budget.halted.contains(&leaf));
                self.review_release(&id, has_tried_all && !is_halted);
                self.review_demand(&id);
                may_admit |= self.review_admission(&id);
                self.review_group(&id);
            }
        }
        if may_admit && !self.cycle.unadmitted.is_empty() {
            self.admit_in_turn();
        }
        while let Some(uid) = self.cycle.pods_to_follow_up.pop_first() {
            if self.accounting.cache().pods().get(&uid).is_some_and(|it| !it.is_backing_off()) {
                self.resend_eviction(&uid);
                self.ask_about(&uid);
            }
        }
    }

    /// Missing members count as demand for a full period after the latest of them is gone.
    fn review_demand(&mut self, id: &GangId) {
        let gang = self.accounting.cache().gang(id);
        let missing = if gang.keeps_demand() { 0 } else { gang.total(Class::missing) };
        let (forget, outbox) = (Timer::Forget(id.clone()), &mut self.cycle.outbox);
        if missing == 0 {
            self.cycle.missing_members.remove(id);
            return outbox.cancel_timer(forget);
        }
        let before = self.cycle.missing_members.insert(id.clone(), missing).unwrap_or(0);
        if missing > before || !outbox.is_set(&forget) {
            outbox.set_timer(forget, self.settings.forget);
        }
    }

    fn review_group(&mut self, id: &GangId) {
        let (gang, backoff) = (self.accounting.cache().gang(id), Timer::Backoff(id.clone()));
        if gang.refused_at.is_some() {
            self.cycle.pods_to_follow_up.extend(gang.pods.iter().cloned());
        }
        if gang.group.is_none() {
            self.update(|update| update.drop_if_empty(id));
            self.cycle.outbox.cancel_timer(backoff);
        } else if !self.cycle.outbox.is_set(&backoff)
            && let Some(min) = self.update(|update| update.begin_minimum_check(id))
        {
            self.cycle.outbox.send(Write::Confirm { gang: id.clone(), min });
        }
    }

    fn resend_eviction(&mut self, uid: &Uid) {
        let info = self.accounting.cache().pod(uid);
        if info.eviction == Eviction::Failed {
            self.cycle.outbox.send(Write::Evict { pod: info.pod.reference() });
            self.update(|update| update.edit_pod(uid, |info| info.eviction = Eviction::Sent));
        }
    }

    /// Sends the question that would clear up a doubt or a refusal.
    fn ask_about(&mut self, uid: &Uid) {
        let cache = self.accounting.cache();
        let (info, pod) = (cache.pod(uid), cache.pod(uid).pod.reference());
        let refused_at = info.pod.gang().and_then(|id| cache.gang(id).refused_at.clone());
        let question = match refused_at {
            _ if info.is_asking() => return,
            _ if matches!(info.assignment, Assignment::InDoubt(_)) => Write::Settle { pod },
            Some(node) if info.is_unbound() && !info.passed_dry_run => {
                Write::TryBind(Place { pod, node })
            }
            _ if info.eviction == Eviction::Refused => Write::TryEvict { pod },
            _ => return,
        };
        self.update(|update| update.edit_pod(uid, PodInfo::ask));
        self.cycle.outbox.send(question);
    }
}
