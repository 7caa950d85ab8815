//! Taking in the answers to writes.

use quiesce_api::{Outcome, Timer, Uid, Write};

use super::entry::{Eviction, Grant};
use super::observe::Touched;
use super::{Engine, Stir};

impl Engine {
    pub(super) fn answer(&mut self, write: &Write, outcome: Outcome, touched: &mut Touched) {
        match (write, write.pod()) {
            (_, Some(pod)) if !self.pods.contains_key(&pod.uid) => {}
            (_, Some(pod)) if outcome == Outcome::Gone => {
                self.lose_pod(&pod.uid, touched);
                self.tombstones.insert(pod.uid.clone());
            }
            (Write::Bind(_) | Write::Evict { .. }, _) if outcome == Outcome::Done => {}
            (_, Some(pod)) => self.answer_about_pod(&pod.uid, write, outcome, touched),
            (Write::Admit { gang: id } | Write::Confirm { gang: id, .. }, _) => {
                let Some(gang) = self.gangs.get_mut(id) else { return };
                let failed = outcome != Outcome::Done;
                if matches!(write, Write::Admit { .. }) {
                    gang.admitting &= !failed;
                } else {
                    gang.confirming = false;
                    gang.grown |= failed && gang.group.is_some();
                    self.stir = Stir::Changed;
                }
                if failed {
                    self.set_timer(Timer::Backoff(id.clone()), self.settings.retry);
                }
                touched.insert(id.clone());
            }
            _ => {}
        }
    }

    fn answer_about_pod(
        &mut self,
        uid: &Uid,
        write: &Write,
        outcome: Outcome,
        touched: &mut Touched,
    ) {
        use Outcome::{Done, Refused, Unknown};
        let Some(mut entry) = self.take_entry(uid) else { return };
        let before = entry.clone();
        let (mut refused_at, mut rests) = (None, outcome != Done);
        entry.asking &= matches!(write, Write::Bind(_) | Write::Evict { .. });
        match (write, outcome, before.grant.clone()) {
            (Write::Bind(_), Unknown, Grant::Assumed(node)) => {
                (entry.grant, rests) = (Grant::Doubtful(node), false)
            }
            (Write::Bind(_), Refused, Grant::Assumed(node)) => refused_at = Some(node),
            (Write::Settle { .. }, Refused, Grant::Doubtful(node)) if entry.timed_out => {
                refused_at = Some(node)
            }
            // The bind has certainly not landed, for a passing reason: its room is kept for it.
            (Write::Bind(_), _, Grant::Assumed(node)) => entry.grant = Grant::Claimed(node),
            (Write::Settle { .. }, Refused, Grant::Doubtful(node)) => {
                (entry.grant, entry.timed_out, rests) = (Grant::Claimed(node), true, false);
            }
            (Write::Settle { .. }, Done, Grant::Doubtful(node)) => {
                entry.grant = Grant::Assumed(node)
            }
            (Write::TryBind(_), Done, _) => entry.vetted = entry.is_unbound(),
            (Write::TryEvict { .. }, Done, _) if entry.eviction == Eviction::Refused => {
                entry.eviction = Eviction::None
            }
            (Write::Evict { .. }, ..) if entry.eviction == Eviction::Sent => {
                entry.eviction =
                    if outcome == Refused { Eviction::Refused } else { Eviction::Owed };
            }
            (Write::Bind(_) | Write::Evict { .. }, ..) => rests = false,
            _ => {}
        }
        if refused_at.is_some() || entry.claim().is_some() && !entry.stays() {
            entry.grant = Grant::None;
        }
        if let Some(id) = entry.pod.gang() {
            let gang = self.gangs.entry(id.clone()).or_default();
            entry.vetted &= refused_at.is_none() && gang.refused_at.is_some();
            if refused_at.is_some() {
                gang.refused_at = refused_at;
                // A refused bind cancels a start whole. Lost ones can be bad luck, which is the
                // likelier the larger the gang, so they leave it its period of grace.
                if matches!(write, Write::Bind(_)) && gang.ran.is_none() {
                    self.overdue.insert(id.clone());
                }
            }
            touched.insert(id.clone());
        }
        if rests && !std::mem::replace(&mut entry.resting, true) {
            let pause = if outcome == Refused { self.settings.probe } else { self.settings.retry };
            self.set_timer(Timer::Retry(uid.clone()), pause);
        }
        self.stir_if(
            (&entry.grant, entry.eviction, entry.vetted)
                != (&before.grant, before.eviction, before.vetted),
        );
        self.pod_chores.insert(uid.clone());
        self.put_entry(entry);
    }
}
