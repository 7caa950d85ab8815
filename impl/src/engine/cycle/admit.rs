//! Admitting PodGroups, which makes their controllers create pods. `queue/admission.rs` has the order.

use quiesce_api::{GangId, Timer, Write};

use super::CycleContext;

impl CycleContext<'_> {
    /// Admits a group that has no turn to wait for. Says whether it has just begun to wait.
    pub(super) fn review_admission(&mut self, id: &GangId) -> bool {
        let (gang, tree) = (self.accounting.cache().gang(id), self.accounting.quota().tree());
        let group = gang.group.as_ref().filter(|group| {
            gang.awaits_admission()
                && tree.could_run(group)
                && !self.cycle.outbox.is_set(&Timer::Backoff(id.clone()))
        });
        match group {
            Some(group)
                if tree.is_limited(tree.charged_leaf(&group.queue)) && gang.bound() == 0 =>
            {
                return self.cycle.unadmitted.insert(id.clone());
            }
            Some(_) => self.admit(id),
            None => _ = self.cycle.unadmitted.remove(id),
        }
        false
    }

    pub(super) fn admit_in_turn(&mut self) {
        for (id, wait) in self.accounting.quota().admissions(self.settings, &self.cycle.unadmitted)
        {
            if wait.is_none() {
                self.admit(&id);
            }
        }
    }

    fn admit(&mut self, id: &GangId) {
        self.cycle.unadmitted.remove(id);
        self.update(|update| update.send_admission(id));
        self.cycle.outbox.send(Write::Admit { gang: id.clone() });
    }
}
