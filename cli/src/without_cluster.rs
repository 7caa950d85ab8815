//! What stands in for `cluster/` in a build without that feature: everything in it is refused.

use std::ffi::OsString;
use std::path::Path;

use miette::{Report, Result, miette};
use quiesce_api::manifest::Source;

use crate::exit::Exit;

pub type Run = Unavailable;
pub type Explain = Unavailable;
pub type Queues = Unavailable;

/// Takes any arguments, so that the refusal is not hidden behind a complaint about one of them.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Unavailable {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl Unavailable {
    pub fn run(self) -> Result<Exit> {
        Err(refusal("this command"))
    }
}

pub fn crds() -> Result<Exit> {
    Err(refusal("this command"))
}

pub fn export(_kubeconfig: &Path, _with_workloads: bool) -> Result<Vec<Source>> {
    Err(refusal("--kubeconfig"))
}

pub fn refusal(what: &str) -> Report {
    miette!("{what} needs the cargo feature `cluster`: build without --no-default-features")
}
