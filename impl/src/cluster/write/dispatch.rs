//! Takes jobs from the gate, runs a bounded number at once, and answers each exactly once.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::{Outcome, Write};
use tokio::task::JoinSet;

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
    loop {
        // A job leaves the gate only when it can start, so that decisions overtake status.
        let has_room = writes.len() < concurrency;
        tokio::select! {
            job = poll_fn(|context| writer.gate().poll_next(context)), if has_room => {
                let Some(job) = job else { return };
                // One job at a time reads owners. It may be slow, so it takes no write's slot.
                let set = if matches!(job, Job::ReadOwners(_)) { &mut reads } else { &mut writes };
                set.spawn(run(writer.clone(), job, reply.clone()));
            }
            Some(ended) = reads.join_next() => ended.expect("a read of owners was left unanswered"),
            Some(ended) = writes.join_next() => ended.expect("a write was left unanswered"),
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
