//! The flags of `quiesce conform --kubeconfig`. A build that refuses them still knows them.

use std::path::PathBuf;

use clap::Args;

#[cfg(feature = "cluster")]
type Profile = quiesce_conformance::live::Profile;
#[cfg(not(feature = "cluster"))]
type Profile = String;

#[derive(Args)]
#[group(id = "cluster")]
pub struct LiveArguments {
    /// Drive the scheduler that runs on this cluster.
    #[arg(long, value_name = "FILE", requires = "profile", conflicts_with_all = ["exec", "list"])]
    pub kubeconfig: Option<PathBuf>,
    /// Which scheduler that is.
    #[arg(long, requires = "kubeconfig")]
    #[cfg_attr(feature = "cluster", arg(value_parser = profiles()))]
    pub profile: Option<Profile>,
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

#[cfg(feature = "cluster")]
fn profiles() -> impl clap::builder::TypedValueParser<Value = Profile> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};

    let named = |name: String| Profile::ALL.into_iter().find(|it| it.name() == name).ok_or(name);
    PossibleValuesParser::new(Profile::ALL.map(Profile::name)).try_map(named)
}
