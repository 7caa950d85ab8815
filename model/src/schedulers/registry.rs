//! The schedulers whose rules can be checked.

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use quiesce_api::manifest::{Dialect, Located, Manifests, Reaction, Workload};
use serde::{Serialize, Serializer};

use super::drivers::AnyModel;
use super::partition::Partition;
use super::unmodelled::Unmodelled;
use super::unusable::Unusable;
use super::{SchedulerRelease, kueue, quiesce, volcano};

/// One line for each scheduler, with its newest release last.
const RELEASES: &[&[Rules]] = &[
    &[Rules::QUIESCE],
    &[Rules::new("volcano@1.10", &volcano::V1_10), Rules::new("volcano@1.15", &volcano::V1_15)],
    &[Rules::new("kueue@0.19", &kueue::V0_19)],
];

/// A scheduler and its release. It is parsed from a name such as `kueue@0.19`.
#[derive(Clone, Copy)]
pub struct Rules {
    name: &'static str,
    pub(crate) scheduler: &'static dyn SchedulerRelease,
}

impl Rules {
    /// Quiesce's production engine.
    pub const QUIESCE: Self = Self::new("quiesce", &quiesce::Quiesce);

    pub(crate) const fn new(name: &'static str, scheduler: &'static dyn SchedulerRelease) -> Self {
        Self { name, scheduler }
    }

    /// All of them, each scheduler's newest last.
    pub fn all() -> impl Iterator<Item = Self> {
        RELEASES.iter().copied().flatten().copied()
    }

    /// The newest rules of each scheduler.
    pub fn newest() -> impl Iterator<Item = Self> {
        RELEASES.iter().filter_map(|releases| releases.last().copied())
    }

    /// The newest rules of each scheduler that some of the objects belong to.
    pub fn suited_to(manifests: &Manifests) -> Vec<Self> {
        Self::newest().filter(|rules| rules.scheduler.is_addressed(manifests)).collect()
    }

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The scheduler, whatever its release.
    pub fn dialect(self) -> Dialect {
        self.scheduler.dialect()
    }

    /// The scheduler's partitions. What needs a job controller that its model lacks is listed as
    /// not modelled, whatever the scheduler itself says.
    pub(crate) fn partitions(self, input: &Manifests) -> Result<Vec<Partition>, Unusable> {
        let mut partitions = self.scheduler.partitions(input)?;
        if !self.scheduler.has_job_controller() {
            for Partition { manifests, unmodelled, .. } in &mut partitions {
                unmodelled.extend(manifests.workloads.iter().filter_map(needs_controller));
            }
        }
        Ok(partitions)
    }

    /// The model of one partition. From the deadline on, it lists one outcome of each cycle.
    pub(crate) fn model(
        self,
        partition: &Manifests,
        deadline: Option<Instant>,
    ) -> Result<Box<dyn AnyModel>, Unusable> {
        let model = self.scheduler.model(partition)?;
        let stated = (self.scheduler.granularity(), self.scheduler.has_job_controller());
        assert_eq!(
            (model.granularity(), model.has_job_controller()),
            stated,
            "{self} and its model"
        );
        model.truncation().give_up_at(deadline);
        Ok(model)
    }
}

fn needs_controller(workload: &Located<Workload>) -> Option<Unmodelled> {
    let restarts = workload.roles.iter().any(|role| role.on_eviction != Reaction::ReplacePod);
    (restarts || workload.awaits_admission).then(|| {
        let setting =
            format!("{}: a controller that waits to be enqueued, or restarts", workload.name);
        Unmodelled::decisive(&workload.origin, setting)
    })
}

impl PartialEq for Rules {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rules {}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl FromStr for Rules {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names = || Self::all().map(Self::name).collect::<Vec<_>>().join(", ");
        let known = Self::all().find(|rules| rules.name.eq_ignore_ascii_case(text));
        known.ok_or_else(|| format!("the rules are {}", names()))
    }
}

impl Serialize for Rules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
