//! Passes the end of each job on to whoever waits for it.

use std::time::{Duration, SystemTime};

use quiesce_api::{Event, Outcome, Place, PodRef, Write};

use super::Decider;
use super::message::Output;
use crate::cluster::telemetry::Measurement;
use crate::cluster::write::Reply;

impl Decider {
    pub(super) fn replied(&mut self, reply: Reply) {
        match reply {
            Reply::Write(write, outcome) => self.answered(write, outcome),
            Reply::DryRunEviction(batch, outcome) => {
                self.eviction_queue.dry_run_ended(batch, outcome)
            }
            Reply::Guards { dry_runs, is_guarded } => self.guards_found(dry_runs, is_guarded),
            Reply::InheritedEviction(pod, outcome) => {
                self.inherited_eviction_answered(&pod, outcome)
            }
            Reply::NominationFailed(name) => {
                self.nominations.failed(&name);
                self.status_throttle.invalidate();
            }
            Reply::VolumePatchFailed(pod, outcome) => self.prebinder.failed(&pod, outcome),
            Reply::ClaimPatchFailed(patch, outcome) => {
                self.reserver.failed(&patch.name, &patch.version, outcome, self.now.monotonic);
                self.follow_reserver();
            }
            Reply::ReportFailed => self.status_throttle.invalidate(),
            Reply::ReportEnded => self.outbox.finish(),
            Reply::Owners(states) => {
                self.demands.owners_read(states);
                self.status_throttle.invalidate();
            }
        }
    }

    pub(super) fn answer_locally(&mut self) {
        for (write, outcome) in std::mem::take(&mut self.local_answers) {
            self.answered(write, outcome);
        }
    }

    fn answered(&mut self, write: Write, outcome: Outcome) {
        self.pending_writes -= 1;
        self.outbox.defer(self.now.monotonic);
        let mut placeholders = Vec::new();
        match &write {
            Write::Bind(place) => {
                self.bound_with.remove(&place.pod.uid);
                self.outbox.bind_answered(place, outcome);
            }
            Write::Evict { pod } => self.eviction_answered(pod, outcome),
            Write::Admit { gang } if self.options.dry_run => {
                placeholders = self.cache.add_placeholders(gang);
            }
            _ => {}
        }
        if let (Write::Bind(Place { pod, .. }) | Write::Settle { pod }, Outcome::Done) =
            (&write, outcome)
        {
            self.measure_wait(pod);
        }
        if let Write::Bind(Place { pod, .. }) | Write::Settle { pod } = &write
            && outcome != Outcome::Done
            && !self.options.dry_run
        {
            self.review_devices(pod);
        }
        self.inform_engine([Event::Answered { write, outcome }]);
        self.inform_engine(placeholders);
    }

    fn measure_wait(&mut self, pod: &PodRef) {
        let Some(found) = self.cache.pod(pod).filter(|_| !self.options.dry_run) else { return };
        let created = Duration::from_secs(found.created.0.try_into().unwrap_or(0));
        let now = self.now.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let wait = Measurement::Bound(self.queue_of(pod), now.saturating_sub(created));
        self.outputs.push(Output::Measured(wait));
    }
}
