//! Another tenant's small pods, with a queue and a node of their own.

use std::time::{Duration, Instant};

use kube::Client;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep, timeout};

use crate::harness::Process;
use crate::measure::Measure;
use crate::objects::{self, PODS, post};
use crate::observer::Record;

/// The name of their queue and of their node, and the start of their own.
pub const NAME: &str = "probe";

/// Probes come at this pace whether or not the earlier ones are bound, so a stall counts in full.
const PERIOD: Duration = Duration::from_millis(100);
const LEAST: usize = 100;

/// Those whose cost is measured come singly, so that each pays for all the work that it causes.
const SINGLE_PERIOD: Duration = Duration::from_millis(1200);
const SINGLES: u32 = 5;

/// How the probes fared. Waits are seconds from before a probe's creation until its bind is seen.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Probed {
    pub count: usize,
    pub bound: usize,
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    pub longest: f64,
    /// The contender's, for each probe once the noise has settled.
    pub cpu_seconds: f64,
}

pub struct Prober {
    client: Client,
    record: watch::Receiver<Record>,
    limit: Duration,
    created: usize,
    waits: Vec<Option<Duration>>,
}

impl Prober {
    pub fn new(client: Client, record: watch::Receiver<Record>, limit: Duration) -> Self {
        Self { client, record, limit, created: 0, waits: Vec::new() }
    }

    /// Creates a probe, and gives its wait unless that passes the limit.
    pub fn probe(&mut self) -> impl Future<Output = Option<Duration>> + use<> {
        self.created += 1;
        let name = format!("{NAME}-{:05}", self.created);
        let (client, mut record, limit) = (self.client.clone(), self.record.clone(), self.limit);
        async move {
            let created = Instant::now();
            post(&client, PODS, &pod(&name)).await;
            let seen = timeout(limit, record.wait_for(|it| it.probes.contains_key(&name))).await;
            Some(seen.ok()?.expect("a watch").probes[&name] - created)
        }
    }

    /// Probes until so many newcomers are bound, and for some time in any case.
    pub async fn probe_until(&mut self, bound: usize) {
        let (started, mut ticks, mut probes) = (Instant::now(), interval(PERIOD), JoinSet::new());
        while (probes.len() < LEAST || self.record.borrow().bound < bound)
            && started.elapsed() < self.limit
        {
            ticks.tick().await;
            probes.spawn(self.probe());
        }
        self.waits = probes.join_all().await;
    }

    /// Measures what single probes cost, and sums up.
    pub async fn finish(mut self, contender: &Process) -> Probed {
        let before = contender.cpu();
        for _ in 0..SINGLES {
            tokio::join!(self.probe(), sleep(SINGLE_PERIOD));
        }
        let cpu_seconds = ((contender.cpu() - before) / SINGLES).as_secs_f64();
        let count = self.waits.len();
        let Measure { bound, p50, p99, elapsed, .. } =
            Measure::of(self.waits.into_iter().flatten(), count, self.limit);
        Probed { count, bound, p50, p99, longest: elapsed, cpu_seconds }
    }
}

pub fn node() -> Value {
    let mut node = objects::node(NAME);
    node["spec"] = json!({"taints": [{"key": NAME, "effect": "NoSchedule"}]});
    let room = json!({"cpu": "10", "memory": "10000Gi", "pods": "10000"});
    (node["status"]["allocatable"], node["status"]["capacity"]) = (room.clone(), room);
    node
}

pub fn queue() -> Value {
    objects::queue(NAME, Some("root"), json!({"cpu": "10"}))
}

fn pod(name: &str) -> Value {
    let mut pod = objects::pod(name, "high", 1, None);
    pod["metadata"]["labels"] = json!({"quiesce.dev/queue": NAME});
    pod["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": NAME});
    pod["spec"]["tolerations"] = json!([{"key": NAME, "operator": "Exists"}]);
    pod
}
