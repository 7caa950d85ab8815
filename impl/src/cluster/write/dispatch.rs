//! Takes jobs from the gate, runs a bounded number at once, and answers each exactly once.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use quiesce_api::{Outcome, Write};
use tokio::task::JoinSet;

use super::fair_queue::Tenant;
use super::job::{Job, Reply};
use super::writer::Writer;
use crate::cluster::watch::read_owners;

/// The least time that a report takes, and that a failed one does. Few run at once, so these bound
/// the load that status puts on the API server.
const REPORT_PACE: Duration = Duration::from_millis(40);
const FAILED_REPORT_PACE: Duration = Duration::from_secs(1);

/// Runs until the gate is closed.
pub async fn dispatch(
    writer: Arc<Writer>,
    concurrency: usize,
    reply: impl Fn(Reply) + Clone + Send + 'static,
) {
    let (mut writes, mut reads) = (JoinSet::new(), JoinSet::new());
    let mut slots = Slots::new(concurrency);
    loop {
        // A job leaves the gate only when it can start, so that decisions overtake status.
        let next = poll_fn(|context| writer.gate().poll_next(context, |it| slots.admits(it)));
        tokio::select! {
            next = next, if !slots.is_full() => {
                let Some((tenant, job)) = next else { return };
                // One job at a time reads owners. It may be slow, so it takes no write's slot.
                let is_read = matches!(job, Job::ReadOwners(_));
                let job = run(writer.clone(), job, reply.clone());
                if is_read {
                    reads.spawn(job);
                } else {
                    slots.take(tenant.clone());
                    writes.spawn(job.map(|()| tenant));
                }
            }
            Some(ended) = reads.join_next() => ended.expect("a read of owners was left unanswered"),
            Some(ended) = writes.join_next() => {
                slots.release(&ended.expect("a write was left unanswered"));
            }
        }
    }
}

/// The jobs that are under way. An eighth of the slots is kept for tenants that have none, so that
/// one whose requests hang, as behind a webhook that is down, does not stop the others.
struct Slots {
    count: usize,
    taken: usize,
    by_tenant: HashMap<Tenant, usize>,
}

impl Slots {
    fn new(count: usize) -> Self {
        Self { count, taken: 0, by_tenant: HashMap::new() }
    }

    fn is_full(&self) -> bool {
        self.taken == self.count
    }

    /// Whether a tenant may have a slot, if one is free.
    fn admits(&self, tenant: &Tenant) -> bool {
        self.taken < self.count - self.count / 8 || !self.by_tenant.contains_key(tenant)
    }

    fn take(&mut self, tenant: Tenant) {
        self.taken += 1;
        *self.by_tenant.entry(tenant).or_default() += 1;
    }

    fn release(&mut self, tenant: &Tenant) {
        self.taken -= 1;
        match self.by_tenant.get_mut(tenant) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.by_tenant.remove(tenant),
        }
    }
}

async fn run(writer: Arc<Writer>, job: Job, reply: impl Fn(Reply)) {
    let ended = match job {
        Job::Write(write, context) => {
            let outcome = writer.write(&write, &context).await;
            Reply::Write(write, outcome)
        }
        Job::DryRunEviction(batch, pod) => {
            Reply::DryRunEviction(batch, writer.write_with_retries(Write::TryEvict { pod }).await)
        }
        Job::FindGuards(dry_runs) => {
            let is_guarded = writer.finds_guards(&dry_runs[0].1).await;
            Reply::Guards { dry_runs, is_guarded }
        }
        Job::InheritedEviction(pod) => {
            let outcome = writer.write_with_retries(Write::Evict { pod: pod.clone() }).await;
            Reply::InheritedEviction(pod, outcome)
        }
        Job::Nominate(patch) => match writer.patch_status(&patch).await {
            Ok(()) | Err(Outcome::Gone) => return,
            Err(_) => Reply::NominationFailed(patch.object.name),
        },
        Job::PatchVolume(patch) => match writer.patch_volume(&patch).await {
            Ok(()) => return,
            Err(outcome) => Reply::VolumePatchFailed(patch.pod, outcome),
        },
        Job::PatchClaim(patch) => match writer.patch_claim(&patch, false).await {
            Ok(()) => return,
            Err(outcome) => Reply::ClaimPatchFailed(patch, outcome),
        },
        Job::Report(report) => {
            let started = Instant::now();
            let failed = !matches!(writer.report(&report).await, Outcome::Done | Outcome::Gone);
            if failed {
                reply(Reply::ReportFailed);
            }
            let pace = if failed { FAILED_REPORT_PACE } else { REPORT_PACE };
            tokio::time::sleep_until((started + pace).into()).await;
            Reply::ReportEnded
        }
        Job::ReadOwners(owners) => Reply::Owners(read_owners(writer.server(), owners).await),
    };
    reply(ended);
}
