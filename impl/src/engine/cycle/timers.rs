//! What each timer ends.

use quiesce_api::{Timer, Uid};

use super::CycleContext;
use crate::engine::cache::WakeUp;

impl CycleContext<'_> {
    pub(super) fn fire(&mut self, timer: &Timer) {
        if !self.cycle.outbox.expire(timer) {
            return;
        }
        match timer {
            Timer::Retry(uid) => self.end_backoff(uid),
            Timer::Grace(id) => {
                self.cycle.releases.end_grace(id);
                self.update(|update| {
                    update.expire_vacated(id);
                    update.touch(id);
                });
            }
            Timer::Forget(id) => self.update(|update| {
                update.expire_demand(id);
                update.touch(id);
            }),
            Timer::Backoff(id) => self.update(|update| update.touch(id)),
            _ => {}
        }
    }

    /// The timer is cancelled when its pod goes, so the pod is there.
    fn end_backoff(&mut self, uid: &Uid) {
        self.update(|update| update.edit_pod(uid, |info| info.end_backoff()));
        if self.accounting.cache().pod(uid).is_unbound() {
            self.cycle.wake_up.raise(WakeUp::Changed);
        }
        self.cycle.pods_to_follow_up.insert(uid.clone());
    }
}
