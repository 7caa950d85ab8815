//! The trace, and the clusters that it is played on.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, bail};
use quiesce_api::manifest::{Manifests, Source};
use quiesce_conformance::simulate::{Change, Cluster, Hardware, Jobs};

#[derive(Clone, clap::Args)]
pub struct Selection {
    /// The trace, or `-` for standard input: a table with the columns timestamp, duration (seconds),
    /// num_gpus, and optionally queue and priority; the output of Slurm's `sacct --parsable2`; or a
    /// file in the Standard Workload Format.
    #[arg(value_name = "TRACE")]
    jobs: PathBuf,
    /// Manifests with queues, nodes or both: files or folders. What they lack is derived.
    #[arg(value_name = "PATH")]
    manifests: Vec<PathBuf>,
    /// The column or field of the trace that names a job's queue, such as Partition.
    #[arg(long, value_name = "NAME")]
    queue_by: Option<String>,
    /// How many nodes there are. By default, enough for the demand 90% of the time.
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// How many GPUs each of them has [default: 8]
    #[arg(long, value_name = "N")]
    gpus_per_node: Option<u64>,
    /// What the manifests call a GPU [default: nvidia.com/gpu]
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// Also play the trace with this change, and compare: QUEUE.guaranteed=GPUS (likewise reserved,
    /// limit, weight, reclaimable, minRunTime) or nodes=N. Several changes apply together.
    #[arg(long, value_name = "CHANGE")]
    pub what_if: Vec<Change>,
}

pub struct Input {
    pub name: String,
    pub jobs: Jobs,
    pub baseline: Cluster,
    pub changed: Option<Cluster>,
}

impl Selection {
    pub fn read(&self) -> Result<Input> {
        if self.jobs.is_dir() {
            bail!("{}: this is a folder, and the trace must be a file", self.jobs.display());
        }
        let source = Source::load(std::slice::from_ref(&self.jobs)).into_diagnostic()?.remove(0);
        let jobs = Jobs::read_by(&source, self.queue_by.as_deref()).into_diagnostic()?;
        let baseline = self.cluster(&jobs)?;
        let changed = (!self.what_if.is_empty()).then(|| baseline.changed(&self.what_if));
        let changed = changed.transpose().into_diagnostic()?;
        Ok(Input { name: source.name, jobs, baseline, changed })
    }

    fn cluster(&self, jobs: &Jobs) -> Result<Cluster> {
        let sources = Source::load(&self.manifests).into_diagnostic()?;
        let manifests = Manifests::read(&sources).into_diagnostic()?;
        let mut hardware = Hardware::default();
        (hardware.nodes, hardware.gpus_per_node) = (self.nodes, self.gpus_per_node);
        hardware.resource = self.resource.as_deref().map_or(hardware.resource, Into::into);
        let cluster = Cluster::new(jobs, &manifests, &hardware).into_diagnostic()?;
        let found = manifests.nodes.len() + manifests.queues.len() + manifests.volcano.queues.len();
        match self.manifests.first() {
            Some(path) if found == 0 => bail!("{}: no Node or Queue was found", path.display()),
            _ => Ok(cluster),
        }
    }
}
