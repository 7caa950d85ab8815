//! A round of status: explanations are asked for, and then compared with what the cluster shows.

use super::Decider;
use super::message::Output;
use crate::cluster::status;
use crate::cluster::telemetry::Measurement;
use crate::engine::Explanations;

impl Decider {
    pub(super) fn advance_status(&mut self) {
        if self.status_throttle.try_start(self.now.monotonic, self.needs_poll) {
            if self.engine.has_waiting_gangs() {
                self.outputs.push(Output::Explain(Box::new(self.engine.clone())));
            } else {
                self.explanations = Some(Explanations::default());
            }
        }
        if let Some(explanations) = self.explanations.take() {
            self.status_throttle.finish();
            self.update_status(explanations);
        }
    }

    fn update_status(&mut self, explanations: Explanations) {
        let (gangs, others) = self.engine.gangs_with(explanations);
        let queues = self.engine.queues().0;

        let pending = gangs.iter().flat_map(|gang| &gang.pending);
        self.nominations.reconcile(pending, self.engine.claimed(), &self.cache);
        self.nominate();
        self.sweep_victims();
        if !self.options.dry_run {
            self.outbox.replace(status::updates(&gangs, &queues, &self.cache, &self.options.scope));
        }
        self.outputs.push(Output::Measured(Measurement::Status { gangs, others, queues }));
    }
}
