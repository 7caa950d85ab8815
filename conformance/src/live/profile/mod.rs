//! How a trace is written in one scheduler's objects.

// Each module uses only those below it.
mod definition;
mod template;
pub(super) mod variables;

use std::sync::Arc;

pub use definition::Definition;
pub(super) use definition::as_object;
pub(super) use template::Template;

use crate::trace::{Declaration, FormatError};

/// Which scheduler is driven.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Profile {
    /// Quiesce: its own Queues, Volcano's PodGroups, and the scheduler name `quiesce`.
    Quiesce,
    /// Volcano: its Queues and PodGroups, and the scheduler name `volcano`.
    Volcano,
    /// Kueue: cohorts, ClusterQueues and suspended Jobs.
    Kueue,
    /// kube-scheduler: plain pods with priorities.
    KubeScheduler,
    /// KAI: its Queues, PodGroups and Topologies, and the scheduler name `kai-scheduler`.
    Kai,
    /// The Coscheduling plugin of scheduler-plugins, and its PodGroups.
    Coscheduling,
    /// What [`Profile::parse`] has read.
    File(Arc<Definition>),
}

impl Profile {
    /// Every built-in profile.
    pub const ALL: [Self; 6] = [
        Self::Quiesce,
        Self::Volcano,
        Self::Kueue,
        Self::KubeScheduler,
        Self::Kai,
        Self::Coscheduling,
    ];

    /// Reads a profile from YAML or JSON, and tries out its templates.
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let valid = Definition::read(text).and_then(|read| read.validate().map(|()| read));
        valid.map(|definition| Self::File(Arc::new(definition))).map_err(|mut error| {
            if let Some(at) = text.lines().position(|line| line.contains('\u{a0}')) {
                error.cause += &format!("; line {} has a no-break space", at + 1);
            }
            error
        })
    }

    /// Its name in reports and, if it is built in, on the command line.
    pub fn name(&self) -> String {
        self.definition().name
    }

    /// What the scheduler implements, as the test bed sets it up, and which policies it promises.
    pub fn declaration(&self) -> Declaration {
        self.definition().declaration()
    }

    pub(super) fn definition(&self) -> Definition {
        let text = match self {
            Self::File(definition) => return Definition::clone(definition),
            Self::Quiesce => include_str!("../../../profiles/quiesce.yaml"),
            Self::Volcano => include_str!("../../../profiles/volcano.yaml"),
            Self::Kueue => include_str!("kueue.yaml"),
            Self::KubeScheduler => include_str!("../../../profiles/kube-scheduler.yaml"),
            Self::Kai => include_str!("../../../profiles/kai.yaml"),
            Self::Coscheduling => include_str!("../../../profiles/coscheduling.yaml"),
        };
        let definition = Definition::read(text).expect("built-in profiles are tested");
        Definition { is_kueue: matches!(self, Self::Kueue), ..definition }
    }
}
