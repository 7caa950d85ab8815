//! What follows from events and decisions: releases, admissions, repeated writes and timers.

use quiesce_api::{Action, GangId, Place, Timer, Uid, Write};

use super::Engine;
use super::entry::{Eviction, Grant};
use super::gang::Class;

impl Engine {
    /// `changed` says that what queues are committed to may have changed.
    pub(super) fn do_chores(&mut self, mut changed: bool) {
        while let Some(id) = self.gang_chores.pop_first() {
            if self.gangs.contains_key(&id) {
                self.tend_vacated(&id);
                self.tend_minimum(&id);
                self.tend_demand(&id);
                changed |= self.tend_admission(&id);
                self.tend_group(&id);
            }
        }
        if changed && !self.unadmitted.is_empty() {
            self.admit_in_turn();
        }
        while let Some(uid) = self.pod_chores.pop_first() {
            self.tend_pod(&uid);
        }
    }

    /// Missing members count as demand for a full period after the latest of them is gone.
    fn tend_demand(&mut self, id: &GangId) {
        let Some(gang) = self.gangs.get_mut(id) else { return };
        let missing = if gang.keeps_demand() { 0 } else { gang.total(Class::missing) };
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
