//! What a verdict leaves out.

use quiesce_api::GangId;
use quiesce_api::manifest::{Dialect, Manifests, Origin, Scope};
use serde::Serialize;

/// A setting in the input that the rules do not model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Unmodelled {
    /// Where it is written.
    #[serde(flatten)]
    pub origin: Origin,
    /// What it is.
    pub setting: String,
    /// It could change the verdict, which is therefore inconclusive.
    pub decisive: bool,
    #[serde(skip)]
    pub(crate) scope: Scope,
    /// It can only forbid moves, and is taken not to. So a pass covers it.
    #[serde(skip)]
    pub(crate) only_forbids: bool,
}

impl Unmodelled {
    pub(crate) fn new(origin: &Origin, setting: String, decisive: bool) -> Self {
        Self {
            origin: origin.clone(),
            setting,
            decisive,
            scope: Scope::Cluster,
            only_forbids: false,
        }
    }

    pub(crate) fn decisive(origin: &Origin, setting: String) -> Self {
        Self::new(origin, setting, true)
    }

    /// Something that may keep a workload out, and is taken not to.
    pub(crate) fn assumed(origin: &Origin, setting: String, workload: GangId) -> Self {
        Self {
            only_forbids: true,
            ..Self::decisive(origin, setting).within(Scope::Workload(workload))
        }
    }

    /// The settings that the reader passed over and that this scheduler would act on.
    pub(crate) fn unread(input: &Manifests, dialect: Dialect) -> Vec<Self> {
        let own = input.unread.iter().filter(|it| it.dialect.is_none_or(|its| its == dialect));
        own.map(|it| Self::decisive(&it.origin, it.setting.clone()).within(it.scope.clone()))
            .collect()
    }

    pub(crate) fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }
}
