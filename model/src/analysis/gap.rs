//! What a verdict leaves out.

use quiesce_api::GangId;
use quiesce_api::manifest::{Origin, Scope};
use serde::Serialize;

/// A setting in the input that the rules do not model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Where it is written.
    #[serde(flatten)]
    pub origin: Origin,
    /// What it is.
    pub setting: String,
    /// It could change the verdict, which is therefore inconclusive.
    pub decisive: bool,
    #[serde(skip)]
    pub(super) scope: Scope,
    /// It can only forbid moves, and is taken not to. So a pass covers it.
    #[serde(skip)]
    is_assumed: bool,
}

impl Gap {
    pub(super) fn new(origin: &Origin, setting: String, decisive: bool) -> Self {
        Self { origin: origin.clone(), setting, decisive, scope: Scope::Cluster, is_assumed: false }
    }

    pub(super) fn decisive(origin: &Origin, setting: String) -> Self {
        Self::new(origin, setting, true)
    }

    /// Something that may keep a workload out, and is taken not to.
    pub(super) fn assumed(origin: &Origin, setting: String, workload: GangId) -> Self {
        Self {
            is_assumed: true,
            ..Self::decisive(origin, setting).within(Scope::Workload(workload))
        }
    }

    pub(super) fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Whether there could be a violation where none was found.
    pub(super) fn may_hide(&self) -> bool {
        self.decisive && !self.is_assumed
    }

    /// Whether a violation might be none in which these of the input's workloads take part.
    pub(super) fn may_undo(&self, cast: &[&GangId]) -> bool {
        self.decisive
            && match &self.scope {
                Scope::Cluster | Scope::Queue(_) => true,
                Scope::Workload(workload) => cast.contains(&workload),
                Scope::Workloads => !cast.is_empty(),
                Scope::LeftOut => false,
            }
    }
}
