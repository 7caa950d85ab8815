//! The flags of `quiesce conform --kubeconfig`. A build that refuses them still knows them.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
#[group(id = "cluster")]
pub struct LiveArguments {
    /// Drive the scheduler that runs on this cluster.
    #[arg(long, value_name = "FILE", requires = "on-cluster", conflicts_with_all = ["exec", "list"])]
    pub kubeconfig: Option<PathBuf>,
    /// Which scheduler that is: quiesce, volcano, kueue, kube-scheduler, kai, coscheduling, or the
    /// file of a profile.
    #[arg(long, requires = "kubeconfig", group = "on-cluster")]
    pub profile: Option<PathBuf>,
    /// Remove what killed runs have left on that cluster, and run nothing.
    #[arg(long, requires = "kubeconfig", group = "on-cluster")]
    #[arg(conflicts_with_all = ["traces", "save", "json", "junit"])]
    pub clean_up: bool,
    /// Run even if the cluster has nodes of its own.
    #[arg(long, requires = "kubeconfig")]
    pub allow_real_nodes: bool,
    /// How long the scheduler may take to start a probe, to come to rest, or to act on a timer.
    #[arg(long, value_name = "SECONDS", default_value_t = 90, requires = "kubeconfig")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub patience: u32,
    /// The most runs that are spent on cutting one failure down.
    #[arg(long, value_name = "N", default_value_t = 20, requires = "kubeconfig")]
    pub reruns: usize,
}
