//! `quiesce run` in Volcano's place, through any number of restarts.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::workload::SCHEDULER;
use crate::harness::{Cluster, Process, eventually};

/// Its `--grace`.
pub const GRACE: Duration = Duration::from_secs(2);

/// An eviction that the scheduler has logged.
#[derive(Clone, Debug, Deserialize)]
pub struct Decision {
    pub timestamp: Timestamp,
    /// With its namespace.
    pub pod: String,
    pub claimant: Option<String>,
    pub rule: String,
}

pub struct Scheduler {
    process: Process,
    /// What its predecessors logged.
    earlier: Vec<Decision>,
}

impl Scheduler {
    pub fn start(cluster: &Cluster) -> Self {
        Self { process: run(cluster), earlier: Vec::new() }
    }

    /// Ends it with a signal, such as `KILL` or `TERM`, and starts a successor.
    pub async fn restart(&mut self, cluster: &Cluster, signal: &str) {
        self.assert_runs();
        self.process.signal(signal);
        eventually("the scheduler has ended", async || self.process.ended()).await;
        *self = Self { earlier: self.decisions(), process: run(cluster) };
    }

    pub fn assert_runs(&mut self) {
        assert_eq!(self.process.ended(), None, "the scheduler ended by itself");
    }

    pub async fn leads(&self) {
        let leads = async || self.process.log().contains(r#""message":"leading""#).then_some(());
        eventually("the scheduler leads", leads).await;
    }

    /// Every eviction that it and its predecessors have decided, oldest first.
    pub fn decisions(&self) -> Vec<Decision> {
        let log = self.process.log();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let evictions = whole.filter(|line| line.contains(r#""message":"evict""#));
        let own = evictions.map(|line| serde_json::from_str(line).expect(line));
        self.earlier.iter().cloned().chain(own).collect()
    }
}

fn run(cluster: &Cluster) -> Process {
    cluster.quiesce(&[
        &format!("--scheduler-name={SCHEDULER}"),
        &format!("--grace={}s", GRACE.as_secs()),
        "--status-interval=200ms",
        "--lease-duration=4s",
        "--renew-deadline=3s",
        "--retry-period=300ms",
    ])
}
