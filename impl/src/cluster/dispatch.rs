//! Takes jobs from the gate, runs a bounded number at once, and answers each exactly once.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::{Outcome, PodRef, Uid, Write};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::task::JoinSet;

use super::decide::Input;
use super::feed::Head;
use super::notice::Notice;
use super::owner::{self, Owner};
use super::prebind::Prebind;
use super::report::{Patch, Report};
use super::send::{Sender, Step};
use super::server::Request;
use super::source::{Address, Source};
use super::vetting::Ticket;

/// The least time that a report takes, and that a failed one does. Few run at once, so these bound
/// the load that status puts on the API server.
const REPORT_PACE: Duration = Duration::from_millis(40);
const FAILED_REPORT_PACE: Duration = Duration::from_secs(1);

/// What a write needs beyond what the engine says.
#[derive(Default)]
pub struct Particulars {
    /// Where its PodGroup is, if it is about one.
    pub group: Option<Address>,
    /// For a bind, the next member of the same start.
    pub bound_with: Option<Uid>,
}

/// Something to send.
pub enum Job {
    /// One of the engine's writes.
    Write(Write, Particulars),
    /// The dry run of one of a decision's evictions.
    Vet(Ticket, PodRef),
    /// An eviction that a predecessor decided and did not get to.
    Complete(PodRef),
    /// Owners are read, to learn whether they will create more pods.
    Inspect(Vec<Owner>),
    /// Room is held for a pod, or no longer.
    Nominate(Patch),
    /// A claim is given a volume or a node.
    Prebind(Prebind),
    Report(Report),
}

/// Runs until the gate is closed.
pub async fn dispatch(sender: Arc<Sender>, concurrency: usize) {
    let (mut running, mut reading) = (JoinSet::new(), JoinSet::new());
    loop {
        // A job leaves the gate only when it can start, so that decisions overtake status.
        let has_room = running.len() < concurrency;
        tokio::select! {
            job = poll_fn(|context| sender.shared.gate.poll_next(context)), if has_room => {
                let Some(job) = job else { return };
                // One inspection runs at a time, and it may take long, so it takes no write's slot.
                let set = if matches!(job, Job::Inspect(_)) { &mut reading } else { &mut running };
                set.spawn(run(sender.clone(), job));
            }
            Some(ended) = reading.join_next() => ended.expect("an inspection was left unanswered"),
            Some(ended) = running.join_next() => ended.expect("a write was left unanswered"),
        }
    }
}

async fn run(sender: Arc<Sender>, job: Job) {
    let started = Instant::now();
    let input = match job {
        Job::Write(write, particulars) => {
            let outcome = sender.write(&write, &particulars).await;
            sender.shared.metrics.wrote(&write, outcome, started.elapsed());
            Input::Answered(write, outcome)
        }
        Job::Vet(ticket, pod) => {
            Input::Vetted(ticket, sender.insist(Write::TryEvict { pod }).await)
        }
        Job::Complete(pod) => {
            Input::Completed(pod.clone(), sender.insist(Write::Evict { pod }).await)
        }
        Job::Inspect(owners) => Input::Inspected(owner::inspect(&sender.server, owners).await),
        Job::Nominate(patch) => match sender.patch(&patch).await {
            Ok(()) | Err(Outcome::Gone) => return,
            Err(_) => Input::Unnominated(patch.object.name),
        },
        Job::Prebind(prebind) => match sender.prebind(&prebind).await {
            Ok(()) => return,
            Err(outcome) => Input::Unprepared(prebind.pod, outcome),
        },
        Job::Report(report) => {
            let outcome = sender.report(&report).await.err().unwrap_or(Outcome::Done);
            sender.shared.metrics.reported(outcome);
            let failed = !matches!(outcome, Outcome::Done | Outcome::Gone);
            if failed {
                sender.shared.tell(Input::Outdated);
            }
            let pace = if failed { FAILED_REPORT_PACE } else { REPORT_PACE };
            tokio::time::sleep_until((started + pace).into()).await;
            Input::Reported
        }
    };
    sender.shared.tell(input);
}

impl Sender {
    async fn report(&self, report: &Report) -> Step<()> {
        if let Some(patch) = &report.patch {
            self.patch(patch).await?;
        }
        if let Some(notice) = &report.notice {
            self.post(notice).await?;
        }
        Ok(())
    }

    /// A conflict counts as gone: the watch is about to bring the version that replaced this one.
    async fn patch(&self, Patch { object, version, status }: &Patch) -> Step<()> {
        // The version keeps a late "not scheduled" from overwriting what a bind wrote.
        let body = json!({"metadata": {"resourceVersion": version}, "status": status});
        let (path, request) = match object.source {
            Source::Pods => (format!("{}/status", object.path()), Request::Strategic(&body)),
            // Volcano's PodGroup has no status subresource.
            Source::VolcanoGroups => (object.path(), Request::Merge(&body)),
            _ => (format!("{}/status", object.path()), Request::Merge(&body)),
        };
        self.permit((object.source == Source::Pods).then_some(&object.uid))?;
        let reply: Head = self.send(&path, request).await?.ok_or(Outcome::Gone)?;
        // The next bind should not have to wait for the watch to learn of this.
        self.shared.gate.refresh(&object.uid, reply.metadata.resource_version);
        Ok(())
    }

    async fn post(&self, notice: &Notice) -> Step<()> {
        let event = notice.event(&self.identity);
        self.permit(None)?;
        self.send::<IgnoredAny>(&notice.path(), Request::Post(&event)).await.map(drop)
    }
}
