//! What follows from events and decisions: releases, admissions, repeated writes and timers.

use quiesce_api::{Action, GangId, Place, Timer, Uid, Write};

use super::entry::{Entry, Eviction, Grant};
use super::{Engine, Stir};

impl Engine {
    pub(super) fn do_chores(&mut self) {
        while let Some(id) = self.gang_chores.pop_first() {
            if self.gangs.contains_key(&id) {
                self.tend_minimum(&id);
                self.tend_demand(&id);
                self.tend_group(&id);
            }
        }
        while let Some(uid) = self.pod_chores.pop_first() {
            self.tend_pod(&uid);
        }
    }

    /// A partial gang has a period of grace in which to be repaired, and is then released.
    fn tend_minimum(&mut self, id: &GangId) {
        let (gang, grace) = (&self.gangs[id], Timer::Grace(id.clone()));
        // Nothing is evicted because an object is missing from the cache.
        let known = gang.queue().is_some_and(|queue| self.queues.tree.leaf(queue).is_some());
        if !(known && gang.is_partial()) {
            self.gangs.get_mut(id).into_iter().for_each(|gang| gang.overdue = false);
            self.cancel_timer(grace);
        } else if gang.overdue {
            let members = gang
                .classes
                .iter()
                .flat_map(|class| &class.bound)
                .map(|member| &self.pods[&member.uid]);
            let pods: Vec<_> = members
                .filter(|entry| entry.eviction != Eviction::Refused)
                .map(|e| e.pod.reference())
                .collect();
            if !pods.is_empty() {
                let evict = |entry: &mut Entry| entry.eviction = Eviction::Sent;
                self.edit_members(pods.iter().map(|pod| (&pod.uid, evict)));
                self.outbox.push(Action::Evict { pods, claimant: None });
                self.gang_chores.insert(id.clone());
                self.stir = Stir::Changed;
            }
            self.cancel_timer(grace);
        } else if !self.timers.contains(&grace) {
            self.set_timer(grace, self.settings.grace);
        }
    }

    /// Missing members count as demand for a full period after the latest of them went.
    fn tend_demand(&mut self, id: &GangId) {
        let Some(gang) = self.gangs.get_mut(id) else { return };
        let missing = gang.total(|class| class.declared - class.filled);
        let forget = Timer::Forget(id.clone());
        let more = missing > std::mem::replace(&mut gang.missing, missing);
        if missing == 0 {
            self.cancel_timer(forget);
        } else if more || !self.timers.contains(&forget) {
            self.set_timer(forget, self.settings.forget);
        }
    }

    fn tend_group(&mut self, id: &GangId) {
        let Some(gang) = self.gangs.get_mut(id) else { return };
        if gang.refused_at.is_some() {
            self.pod_chores.extend(gang.pods.iter().cloned());
        }
        let backoff = Timer::Backoff(id.clone());
        let Some(group) = &gang.group else {
            if gang.pods.is_empty() && gang.classes.is_empty() && !gang.confirming {
                self.gangs.remove(id);
                self.register.outdate(id);
            }
            return self.cancel_timer(backoff);
        };
        if self.timers.contains(&backoff) {
            return;
        }
        if group.awaits_admission && !gang.admitting && self.queues.tree.could_run(group) {
            gang.admitting = true;
            self.outbox.push(Action::Send { write: Write::Admit { gang: id.clone() } });
        }
        if gang.grown && !gang.confirming {
            (gang.grown, gang.confirming) = (false, true);
            self.outbox
                .push(Action::Send { write: Write::Confirm { gang: id.clone(), min: group.min } });
        }
    }

    fn tend_pod(&mut self, uid: &Uid) {
        let Some(entry) = self.pods.get_mut(uid).filter(|entry| !entry.resting) else { return };
        if entry.eviction == Eviction::Owed {
            entry.eviction = Eviction::Sent;
            self.outbox.push(Action::Send { write: Write::Evict { pod: entry.pod.reference() } });
        }
        let pod = entry.pod.reference();
        let refused_at = entry.pod.gang().and_then(|id| self.gangs.get(id)?.refused_at.clone());
        let write = match refused_at {
            _ if entry.asking => return,
            _ if matches!(entry.grant, Grant::Doubtful(_)) => Write::Settle { pod },
            Some(node) if entry.is_unbound() && !entry.vetted => {
                Write::TryBind(Place { pod, node })
            }
            _ if entry.eviction == Eviction::Refused => Write::TryEvict { pod },
            _ => return,
        };
        entry.asking = true;
        self.outbox.push(Action::Send { write });
    }
}
