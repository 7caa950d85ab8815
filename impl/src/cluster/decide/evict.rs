//! An eviction's way through the core: it is recorded, vetted, sent and reported.

use quiesce_api::{Action, Event, Outcome, PodRef, Rule, Write};
use tracing::{info, warn};

use super::{Decider, Output};
use crate::cluster::dispatch::Job;
use crate::cluster::evictions::{Cause, Eviction};
use crate::cluster::intent::Intent;
use crate::cluster::metrics::Measurement;
use crate::cluster::notice::Notice;
use crate::cluster::vetting::Verdict;

impl Decider {
    /// Records the victims of these actions, before any of them is carried out.
    pub(super) fn record_victims(&mut self, actions: &[Action]) {
        let mut any = false;
        actions.iter().for_each(|action| any |= self.intend(action));
        if any {
            self.record_demand();
        }
    }

    /// Notes an action's victims, and tells whether it has any.
    fn intend(&mut self, action: &Action) -> bool {
        let claimant = match action {
            Action::Claim { places, .. } => {
                let member = places.first().and_then(|place| self.catalog.pod(&place.pod));
                Some(member.and_then(|pod| pod.gang().cloned()).unwrap_or_default())
            }
            Action::Evict { claimant, .. } => claimant.clone(),
            _ => return false,
        };
        let victims = victims(action);
        self.demands.intend(Intent::of(&victims, claimant.as_ref(), &self.catalog));
        victims
            .iter()
            .for_each(|(pod, rule)| self.note_victim(pod, Cause::of(claimant.clone(), *rule)));
        !victims.is_empty()
    }

    fn note_victim(&mut self, pod: &PodRef, cause: Cause) {
        self.demands.note(pod.name.as_str(), &self.catalog);
        self.evictions.decided(Eviction { pod: pod.clone(), cause, queue: self.queue(pod) });
    }

    /// Sends what remains of the evictions that a predecessor began.
    pub(super) fn complete(&mut self) {
        for (pod, cause) in self.completion.advance(&self.catalog, self.now.monotonic) {
            self.note_victim(&pod, cause);
            self.log_eviction(&pod);
            self.unanswered += 1;
            self.submit(Job::Complete(pod));
        }
    }

    pub(super) fn vet(&mut self, action: &Action) {
        let pods = victims(action).into_iter().map(|(pod, _)| pod.clone()).collect();
        if self.options.dry_run {
            return self.send_evictions(pods);
        }
        for (ticket, pod) in self.vetting.hold(pods, self.demands.revision()) {
            self.submit(Job::Vet(ticket, pod));
        }
    }

    pub(super) fn send_vetted(&mut self) {
        while let Some(verdict) = self.vetting.next() {
            match verdict {
                Verdict::Send(pods) => self.send_evictions(pods),
                Verdict::Withhold(pods) => {
                    warn!(pods = pods.len(), "withholding evictions, since a dry run did not pass");
                    // After any other answer the engine would send them one by one.
                    let refused = |pod| (Write::Evict { pod }, Outcome::Refused);
                    self.own_answers.extend(pods.into_iter().map(refused));
                }
            }
        }
    }

    fn send_evictions(&mut self, pods: Vec<PodRef>) {
        for pod in pods {
            self.log_eviction(&pod);
            self.send(Write::Evict { pod });
        }
    }

    fn log_eviction(&self, pod: &PodRef) {
        if let Some(cause) = self.evictions.cause(pod) {
            let (claimant, rule, dry_run) = (cause.claimant(), cause.rule(), self.options.dry_run);
            info!(pod = %pod.name, claimant, rule, dry_run, "evict");
        }
    }

    fn record_demand(&mut self) {
        let revision = self.demands.update(self.engine.record(), &self.catalog);
        self.outputs.extend(revision.filter(|_| !self.options.dry_run).map(Output::Record));
    }

    pub(super) fn evicted(&mut self, Eviction { pod, cause, queue }: Eviction) {
        if !self.options.dry_run {
            self.outputs.push(Output::Measured(Measurement::Evicted(queue, cause.rule())));
            self.outbox.evicted(Notice::evicted(&pod, &cause));
        }
    }

    /// Forgets the evictions that the watch has shown, and the demand that nobody will meet.
    pub(super) fn review_victims(&mut self) {
        let leaves = |pod: &PodRef| self.catalog.pod(pod).is_none_or(|pod| pod.terminating);
        self.evictions.sweep(leaves).into_iter().for_each(|it| self.evicted(it));
        self.demands.settle(&self.evictions);
        self.record_demand();
        for gang in self.demands.abandoned(&self.catalog, &self.evictions, self.now) {
            info!(%gang, "its evicted members are not coming back");
            self.tell(&Event::Abandoned { gang });
        }
    }
}

/// Whom an action evicts, each with its rule unless it is released.
fn victims(action: &Action) -> Vec<(&PodRef, Option<Rule>)> {
    match action {
        Action::Claim { victims, .. } => {
            victims.iter().map(|it| (&it.pod, Some(it.rule))).collect()
        }
        Action::Evict { pods, .. } => pods.iter().map(|pod| (pod, None)).collect(),
        _ => Vec::new(),
    }
}
