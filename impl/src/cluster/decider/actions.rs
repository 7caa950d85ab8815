//! Turns the engine's actions into jobs.

use std::time::Duration;

use quiesce_api::{Action, Event, GangId, Kind, Outcome, Place, PodRef, Scheduler, Write};
use tracing::info;

use super::Decider;
use super::message::Output;
use crate::cluster::watch::Content;
use crate::cluster::write::{Job, PrebindStep, Tenant, WriteContext, WritePriority};

impl Decider {
    pub(super) fn decide(&mut self) {
        while let Some(timer) = self.timers.pop_due(self.now.monotonic) {
            self.inform_engine([Event::Fired { timer }]);
        }
        if !std::mem::take(&mut self.needs_poll) {
            return;
        }
        self.engine.handle(&self.cache.time());
        let actions = self.engine.poll_within_budget();
        self.needs_poll = self.engine.has_work();
        for action in &actions {
            self.note_nominations(action);
        }
        self.record_victims(&actions);
        // Those that the record has no room for go first, so that a successor finds whom the victims
        // left for.
        self.nominate();
        for action in actions {
            self.execute(action);
        }
        self.send_dry_runs();
        self.outputs.push(Output::Decided(self.pending_writes));
        self.status_throttle.invalidate();
    }

    fn note_nominations(&mut self, action: &Action) {
        match action {
            Action::Bind { places } => {
                for place in places {
                    self.nominations.forget(&place.pod);
                }
            }
            Action::Claim { places, displaced, .. } => {
                for pod in displaced {
                    self.nominations.set(pod, None);
                }
                for Place { pod, node } in places {
                    self.nominations.set(pod, Some(node.clone()));
                }
            }
            Action::Unclaim { pods } => {
                for pod in pods {
                    self.nominations.set(pod, None);
                }
            }
            _ => {}
        }
    }

    fn execute(&mut self, action: Action) {
        let dry_run = self.options.dry_run;
        let writes = action.writes();
        self.pending_writes += writes.len();
        match &action {
            Action::SetTimer { timer, after_ms } => {
                let deadline = self.now.monotonic + Duration::from_millis(*after_ms);
                self.timers.set(timer.clone(), deadline);
            }
            Action::CancelTimer { timer } => self.timers.cancel(timer),
            Action::Bind { places } => {
                for Place { pod, node } in places {
                    info!(pod = %pod.name, %node, dry_run, "bind");
                }
                if !dry_run {
                    self.link_start(places);
                    self.outbox.binding(places);
                    if self.hold_for_devices(places)
                        || self.prebinder.hold_if_unready(places, &self.engine, self.now.monotonic)
                    {
                        return;
                    }
                }
            }
            Action::Claim { places, .. } => {
                for Place { pod, node } in places {
                    info!(pod = %pod.name, %node, dry_run, "claim");
                }
                return self.queue_evictions(&action);
            }
            Action::Evict { .. } => return self.queue_evictions(&action),
            Action::Send { write: Write::Admit { gang } } => info!(%gang, dry_run, "admit"),
            _ => {}
        }
        for write in writes {
            self.send(write);
        }
    }

    /// Each bind of a start names the next, round in a ring. If only some land, one of those names
    /// a pod that is unbound, and a successor can tell the start from a gang that has run whole.
    fn link_start(&mut self, places: &[Place]) {
        let [first, _, ..] = places else { return };
        let gang = self.cache.pod(&first.pod).and_then(|pod| pod.gang());
        if gang.is_some_and(|gang| !self.engine.has_run(gang)) {
            let uids = places.iter().map(|place| place.pod.uid.clone());
            self.bound_with.extend(uids.clone().zip(uids.cycle().skip(1)));
        }
    }

    /// Moves on the binds that wait for volumes.
    pub(super) fn prebind(&mut self) {
        for step in self.prebinder.advance(&self.engine, &self.cache, self.now.monotonic) {
            match step {
                PrebindStep::Patch(patch) => self.submit(Job::PatchVolume(patch)),
                PrebindStep::Bind(place) => self.send(Write::Bind(place)),
                PrebindStep::Answer(place, outcome) => {
                    self.local_answers.push((Write::Bind(place), outcome));
                }
            }
        }
    }

    pub(super) fn nominate(&mut self) {
        let patches = self.nominations.patches(&self.cache);
        if !self.options.dry_run {
            for patch in patches {
                self.submit(Job::Nominate(patch));
            }
        }
    }

    pub(super) fn send(&mut self, write: Write) {
        if let Write::Evict { pod } = &write {
            self.evictions.sent(pod);
        }
        if self.options.dry_run {
            return self.local_answers.push((write, Outcome::Done));
        }
        let group = match &write {
            Write::Admit { gang } | Write::Confirm { gang, .. } => {
                self.cache.find(Kind::Group, gang.as_str())
            }
            _ => None,
        };
        let pending = group.as_ref().filter(|(_, entry)| {
            let is_volcanos = matches!(entry.content, Content::VolcanoGroup(..));
            is_volcanos && matches!(entry.status["phase"].as_str(), None | Some("" | "Pending"))
        });
        let pending_version = pending.map(|(_, entry)| entry.version.clone());
        let group = group.map(|(object, _)| object);
        let bound_with = write.pod().and_then(|pod| self.bound_with.get(&pod.uid)).cloned();
        let refused = match &write {
            Write::TryBind(place) => self.reserver.refusal(&place.pod),
            _ => None,
        };
        self.submit(Job::Write(
            write,
            WriteContext { group, pending_version, bound_with, refused },
        ));
    }

    pub(super) fn submit(&mut self, job: Job) {
        let tenant = self.tenant(&job).unwrap_or_default();
        let priority = match &job {
            Job::Write(Write::Bind(_), _) | Job::PatchClaim(_) => WritePriority::Binds(tenant),
            // Neither its controller nor its members wait for this.
            Job::Write(Write::Admit { gang }, _) if self.engine.starts_unadmitted(gang) => {
                WritePriority::Routine
            }
            _ => WritePriority::Urgent(tenant),
        };
        self.outputs.push(Output::Job(priority, job));
        self.outbox.defer(self.now.monotonic);
    }

    /// Whom a job is for. An eviction is for its claimant.
    fn tenant(&self, job: &Job) -> Option<Tenant> {
        let of_gang = |gang: &GangId| Tenant {
            queue: self.engine.queue_of(gang).cloned().unwrap_or_default(),
            namespace: gang.namespace().into(),
        };
        let of_pod = |pod: &PodRef| match self.evictions.cause(pod).and_then(|it| it.claimant()) {
            Some(claimant) => Some(of_gang(&claimant.into())),
            None => self.cache.pod(pod)?.gang().map(of_gang),
        };
        match job {
            Job::Write(Write::Admit { gang } | Write::Confirm { gang, .. }, _) => {
                Some(of_gang(gang))
            }
            Job::Write(write, _) => of_pod(write.pod()?),
            Job::DryRunEviction(_, pod) | Job::InheritedEviction(pod) => of_pod(pod),
            Job::FindGuards(dry_runs) => of_pod(&dry_runs.first()?.1),
            Job::Nominate(patch) => of_pod(&PodRef {
                name: patch.object.name.as_str().into(),
                uid: patch.object.uid.clone(),
            }),
            Job::PatchVolume(patch) => of_pod(&patch.pod),
            Job::PatchClaim(patch) => Some(patch.tenant.clone()),
            Job::Report(_) | Job::ReadOwners(_) => None,
        }
    }
}
