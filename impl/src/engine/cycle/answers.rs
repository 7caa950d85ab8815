//! Taking in the answers to writes.
//!
//! What an answer does to a pod's room is a transition of its [`PodInfo`]. This file does the rest:
//! the pause before the next write, and what a refusal means for the gang.

use quiesce_api::{GangId, Outcome, Timer, Uid, Write};

use super::CycleContext;
use crate::engine::cache::{AfterAnswer, PodInfo, WakeUp};

impl CycleContext<'_> {
    pub(super) fn answer(&mut self, write: &Write, outcome: Outcome) {
        if let Write::Admit { gang } | Write::Confirm { gang, .. } = write {
            return self.answer_about_group(gang, write, outcome);
        }
        let is_known = |uid: &&Uid| self.accounting.cache().pods().contains_key(*uid);
        let Some(uid) = write.pod().map(|pod| &pod.uid).filter(is_known) else { return };
        match (write, outcome) {
            (_, Outcome::Gone) => self.update(|update| update.tombstone(uid)),
            // The accounts have counted on this since it was sent.
            (Write::Bind(_) | Write::Evict { .. }, Outcome::Done) => {}
            _ => self.answer_about_pod(uid, write, outcome),
        }
    }

    fn answer_about_pod(&mut self, uid: &Uid, write: &Write, outcome: Outcome) {
        let before = self.accounting.cache().pod(uid).clone();
        let gang = before.pod.gang().map(|id| (id, self.accounting.cache().gang(id)));
        let needs_dry_run = gang.is_none_or(|(_, gang)| gang.refused_at.is_some());
        let never_ran = gang.filter(|(_, gang)| !gang.history.has_run()).map(|(id, _)| id.clone());

        let after = self.update(|update| {
            let after = update.edit_pod(uid, |info| {
                let after = transition(info, write, outcome);
                info.passed_dry_run &= needs_dry_run;
                after
            });
            if let Some(id) = before.pod.gang() {
                if let AfterAnswer::BindRefused(node) = &after {
                    update.refuse_bind(id, node.clone());
                }
                update.touch(id);
            }
            if update.cache().pod(uid).differs_for_decisions(&before) {
                update.wake(WakeUp::Changed);
            }
            after
        });

        // A refused bind cancels a start whole. Lost ones can be bad luck, which is the likelier the
        // larger the gang, so they leave it its period of grace.
        if let (Write::Bind(_), AfterAnswer::BindRefused(_), Some(id)) = (write, &after, &never_ran)
        {
            self.cycle.releases.cancel_start(id);
        }
        if after != AfterAnswer::Proceed && !before.is_backing_off() {
            self.back_off(uid, outcome);
        }
        self.cycle.pods_to_follow_up.insert(uid.clone());
    }

    fn back_off(&mut self, uid: &Uid, outcome: Outcome) {
        self.update(|update| update.edit_pod(uid, PodInfo::back_off));
        let pause =
            if outcome == Outcome::Refused { self.settings.probe } else { self.settings.retry };
        self.cycle.outbox.set_timer(Timer::Retry(uid.clone()), pause);
    }

    fn answer_about_group(&mut self, id: &GangId, write: &Write, outcome: Outcome) {
        if !self.accounting.cache().gangs().contains_key(id) {
            return;
        }
        let is_done = outcome == Outcome::Done;
        self.update(|update| {
            match write {
                Write::Confirm { .. } => update.end_minimum_check(id, is_done),
                _ if !is_done => update.fail_admission(id),
                // An admission is over once the watch shows it.
                _ => {}
            }
            update.touch(id);
        });
        if !is_done {
            self.cycle.outbox.set_timer(Timer::Backoff(id.clone()), self.settings.retry);
        }
    }
}

fn transition(info: &mut PodInfo, write: &Write, outcome: Outcome) -> AfterAnswer {
    match write {
        Write::Bind(_) => info.bind_answered(outcome),
        Write::Evict { .. } => info.eviction_answered(outcome),
        Write::Settle { .. } => info.settle_answered(outcome),
        Write::TryBind(_) => info.dry_run_bind_answered(outcome),
        Write::TryEvict { .. } => info.dry_run_eviction_answered(outcome),
        _ => AfterAnswer::Proceed,
    }
}
