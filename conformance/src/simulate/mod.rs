//! Replays a job trace through the production engine, in virtual time.
//!
//! ```
//! use quiesce_api::manifest::{Manifests, Source};
//! use quiesce_conformance::simulate::{Cluster, Hardware, Jobs, Settings, Verdict, replay};
//! use quiesce_scheduler::Engine;
//!
//! let text = "timestamp,duration,num_gpus\n0,60,8\n0,60,8\n";
//! let jobs = Jobs::read(&Source { name: "jobs.csv".into(), text: text.into() })?;
//! let mut hardware = Hardware::default();
//! hardware.nodes = Some(1);
//! let cluster = Cluster::new(&jobs, &Manifests::default(), &hardware)?;
//!
//! let figures = replay(Engine::default(), &jobs, &cluster, &Settings::default(), &|| ());
//! assert_eq!(figures.verdict, Verdict::Holds);
//! assert_eq!(figures.total.wait_seconds.unwrap().longest, 60.0);
//! # Ok::<(), quiesce_conformance::simulate::InputError>(())
//! ```

mod audit;
mod change;
mod cluster;
mod error;
mod figures;
mod jobs;
mod log;
mod replay;
mod store;
mod summary;

use std::borrow::Borrow;
use std::time::Duration;

use quiesce_api::Scheduler;
use quiesce_scheduler::Engine;

pub use self::change::Change;
pub use self::cluster::{Cluster, Hardware};
pub use self::error::InputError;
pub use self::figures::{
    Figures, QueueFigures, Stranded, TimedViolation, Timeline, Usage, Verdict, Waits,
};
pub use self::jobs::Jobs;
pub use self::replay::Replay;

/// A length of virtual time, or a moment counted from the first submission.
type Millis = u64;

/// How jobs behave, and how closely the engine is watched.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// How often a running job saves its work. Without it, an evicted job starts over.
    pub checkpoint: Option<Duration>,
    /// How long an evicted job keeps its GPUs.
    pub exit_time: Duration,
    /// Judge the policies too. Every event then costs as much as all pods that exist.
    pub policies: bool,
    /// The real time after which a replay is cut short, at its next step.
    pub most_time: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            checkpoint: Some(Duration::from_secs(3600)),
            exit_time: Duration::from_secs(30),
            policies: false,
            most_time: None,
        }
    }
}

/// Plays the jobs on a cluster that was made for them, and calls `finished` as each one ends.
/// The engine must know nothing yet. It may be wrapped, as it is to seed defects.
pub fn replay(
    engine: impl Scheduler + Borrow<Engine>,
    jobs: &Jobs,
    cluster: &Cluster,
    settings: &Settings,
    finished: &dyn Fn(),
) -> Figures {
    Replay::new(jobs, cluster, settings.clone()).play(engine, finished)
}
