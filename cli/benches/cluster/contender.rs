//! Who takes part, and how each is started.

use std::fmt;
use std::process::Command;

use clap::ValueEnum;
use serde::Serialize;

use crate::harness::{Cluster, Process};
use crate::workload::{Plan, SCHEDULER, Workload};

/// Volcano's default configuration, with `preempt` added.
const VOLCANO_CONFIGURATION: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cluster/volcano.yaml");
/// With `reclaim` and the plugin `capacity`, which reads what a queue deserves, and without the
/// plugins that would keep jobs out of a full cluster, or a job's only pod from being reclaimed.
const VOLCANO_RECLAIM_CONFIGURATION: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cluster/volcano-reclaim.yaml");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Contender {
    Quiesce,
    KubeScheduler,
    Volcano,
    /// A client that posts ready-made evictions and bindings
    Bare,
}

impl Contender {
    /// kube-scheduler has no queues. The bare client lists nothing, and it and Volcano are not set
    /// up for devices and probes.
    pub fn takes_part_in(self, workload: Workload) -> bool {
        match workload {
            Workload::Backlog | Workload::Preemption | Workload::PreemptionPvs => true,
            Workload::Reclaim => self != Self::KubeScheduler,
            _ => matches!(self, Self::Quiesce | Self::KubeScheduler),
        }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().unwrap().get_name())
    }
}

/// The executables that are not on `PATH`.
pub struct Programs {
    pub quiesce: String,
    pub volcano: Option<String>,
}

impl Programs {
    fn of(&self, contender: Contender) -> String {
        match contender {
            Contender::Quiesce => self.quiesce.clone(),
            Contender::KubeScheduler => "kube-scheduler".into(),
            Contender::Volcano => self.volcano.clone().unwrap(),
            Contender::Bare => std::env::current_exe().unwrap().display().to_string(),
        }
    }

    /// What a contender says of its version. Asking also brings it into the page cache.
    pub fn version(&self, contender: Contender) -> String {
        let output = Command::new(self.of(contender)).arg("--version").output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {contender}: {error}"));
        String::from_utf8_lossy(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Starts a contender with its defaults, and with no limit on its rate of requests.
    pub fn start(&self, contender: Contender, cluster: &Cluster, plan: &Plan) -> Process {
        let kubeconfig = cluster.kubeconfig().display().to_string();
        let name = format!("--scheduler-name={SCHEDULER}");
        let (workload, scale) = (plan.workload.to_string(), plan.scale.to_string());
        let arguments: &[&str] = match contender {
            Contender::Quiesce => &["run", "--kubeconfig", &kubeconfig, &name],
            Contender::KubeScheduler => return cluster.kube_scheduler_named(SCHEDULER),
            Contender::Volcano => &[
                "--kubeconfig",
                &kubeconfig,
                &name,
                "--scheduler-conf",
                match plan.workload {
                    Workload::Reclaim => VOLCANO_RECLAIM_CONFIGURATION,
                    _ => VOLCANO_CONFIGURATION,
                },
                "--kube-api-qps=1000000",
                "--kube-api-burst=1000000",
                "--schedule-period=100ms",
                "--leader-elect=false",
                "--cache-dumper=false",
                "--listen-address=127.0.0.1:0",
                "--healthz-address=127.0.0.1:0",
            ],
            Contender::Bare => &["--bare", &kubeconfig, "--workload", &workload, "--scale", &scale],
        };
        Process::start(&self.of(contender), arguments)
    }
}
