//! An eviction's way through the core: it is recorded, tried as a dry run, sent and reported.

use std::collections::BTreeMap;

use quiesce_api::{Action, Event, Outcome, PodRef, Rule, Text, Write};
use tracing::{info, warn};

use super::message::Output;
use super::{Decider, Phase};
use crate::cluster::leader::{EvictionPlan, Recovery};
use crate::cluster::telemetry::Measurement;
use crate::cluster::write::{DryRun, Eviction, EvictionCause, Job, Ready};

/// From this many dry runs in a namespace on, it is cheaper to ask first what could refuse one.
const MANY_DRY_RUNS: usize = 16;

impl Decider {
    /// Records the victims of these actions, before any of them is carried out.
    pub(super) fn record_victims(&mut self, actions: &[Action]) {
        let mut any = false;
        for action in actions {
            any |= self.plan_evictions(action);
        }
        if any || self.nominations.outdates_record() {
            self.update_record();
        }
    }

    /// Notes an action's victims, and tells whether it has any.
    fn plan_evictions(&mut self, action: &Action) -> bool {
        let claimant = match action {
            Action::Claim { places, .. } => {
                let member = places.first().and_then(|place| self.cache.pod(&place.pod));
                Some(member.and_then(|pod| pod.gang().cloned()).unwrap_or_default())
            }
            Action::Evict { claimant, .. } => claimant.clone(),
            _ => return false,
        };
        let victims = victims(action);
        self.demands.add_plans(EvictionPlan::of(&victims, claimant.as_ref(), &self.cache));
        for (pod, rule) in &victims {
            self.note_victim(pod, EvictionCause::of(claimant.clone(), *rule));
        }
        !victims.is_empty()
    }

    fn note_victim(&mut self, pod: &PodRef, cause: EvictionCause) {
        self.demands.note_owner(pod.name.as_str(), &self.cache);
        self.evictions.decided(Eviction { pod: pod.clone(), cause, queue: self.queue_of(pod) });
    }

    /// Sends what remains of the evictions that a predecessor began, and starts deciding once
    /// they are over.
    pub(super) fn recover(&mut self) {
        let Phase::Recovering(recovery) = &mut self.phase else { return };
        let victims = recovery.advance(&self.cache, self.now.monotonic);
        if let Recovery::Done = recovery {
            self.phase = Phase::Deciding;
            self.inform_engine(self.demands.nominated(&self.cache));
        }
        for (pod, cause) in victims {
            self.note_victim(&pod, cause);
            self.log_eviction(&pod);
            self.pending_writes += 1;
            self.submit(Job::InheritedEviction(pod));
        }
    }

    pub(super) fn inherited_eviction_answered(&mut self, pod: &PodRef, outcome: Outcome) {
        self.pending_writes -= 1;
        if let Phase::Recovering(recovery) = &mut self.phase {
            recovery.answered(pod, outcome);
        }
        // Nobody sends it again, so a failure is as final as a refusal.
        let outcome = if outcome == Outcome::Failed { Outcome::Refused } else { outcome };
        self.eviction_answered(pod, outcome);
    }

    pub(super) fn queue_evictions(&mut self, action: &Action) {
        let pods = victims(action).into_iter().map(|(pod, _)| pod.clone()).collect();
        if self.options.dry_run {
            return self.send_evictions(pods);
        }
        self.dry_runs.extend(self.eviction_queue.push(pods, self.demands.revision()));
    }

    pub(super) fn send_dry_runs(&mut self) {
        let mut by_namespace = BTreeMap::<Text, Vec<_>>::new();
        for (batch, pod) in self.dry_runs.drain(..) {
            by_namespace.entry(pod.name.namespace().into()).or_default().push((batch, pod));
        }
        for dry_runs in by_namespace.into_values() {
            if dry_runs.len() >= MANY_DRY_RUNS {
                self.submit(Job::FindGuards(dry_runs));
            } else {
                self.send_each(dry_runs);
            }
        }
    }

    fn send_each(&mut self, dry_runs: Vec<DryRun>) {
        for (batch, pod) in dry_runs {
            self.submit(Job::DryRunEviction(batch, pod));
        }
    }

    pub(super) fn guards_found(&mut self, dry_runs: Vec<DryRun>, is_guarded: bool) {
        if !is_guarded {
            for (batch, _) in dry_runs {
                self.eviction_queue.dry_run_ended(batch, Outcome::Done);
            }
        } else if let Phase::Deciding = self.phase {
            self.send_each(dry_runs);
        }
    }

    /// Evictions go ahead without their record, but then after their claimants' nominations.
    pub(super) fn recorded(&mut self, number: u64, is_kept: bool) {
        self.eviction_queue.recorded(number);
        if !is_kept {
            self.nominations.release();
            self.nominate();
        }
    }

    pub(super) fn send_ready_evictions(&mut self) {
        while let Some(ready) = self.eviction_queue.pop_ready() {
            match ready {
                Ready::Send(pods) => self.send_evictions(pods),
                Ready::Withhold(pods) => {
                    warn!(pods = pods.len(), "withholding evictions, since a dry run did not pass");
                    // After any other answer the engine would send them one by one.
                    let refused = |pod| (Write::Evict { pod }, Outcome::Refused);
                    self.local_answers.extend(pods.into_iter().map(refused));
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

    fn update_record(&mut self) {
        self.demands.set_claims(self.nominations.record(&self.cache, self.now.monotonic));
        let revision = self.demands.update(self.engine.record(), &self.cache);
        if let Some(revision) = revision
            && !self.options.dry_run
        {
            self.outputs.push(Output::Record(revision));
        }
    }

    pub(super) fn eviction_answered(&mut self, pod: &PodRef, outcome: Outcome) {
        if let Some(eviction) = self.evictions.answered(pod, outcome) {
            self.report_eviction(eviction);
        }
    }

    fn report_eviction(&mut self, Eviction { pod, cause, queue }: Eviction) {
        if !self.options.dry_run {
            self.outputs.push(Output::Measured(Measurement::Evicted(queue, cause.rule())));
            self.outbox.evicted(&pod, &cause);
        }
    }

    /// Forgets the evictions that the watch has shown, and the demand that nobody will meet.
    pub(super) fn sweep_victims(&mut self) {
        let leaves = |pod: &PodRef| self.cache.pod(pod).is_none_or(|pod| pod.terminating);
        for eviction in self.evictions.sweep(leaves) {
            self.report_eviction(eviction);
        }
        self.demands.drop_finished_plans(&self.evictions);
        self.update_record();
        for gang in self.demands.abandoned(&self.cache, &self.evictions, self.now.wall) {
            info!(%gang, "its evicted members are not coming back");
            self.inform_engine([Event::Abandoned { gang }]);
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
