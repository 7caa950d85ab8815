//! What a verdict leaves out.

use quiesce_api::manifest::Origin;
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
}

impl Gap {
    pub(super) fn new(origin: &Origin, setting: String, decisive: bool) -> Self {
        Self { origin: origin.clone(), setting, decisive }
    }

    pub(super) fn decisive(origin: &Origin, setting: String) -> Self {
        Self::new(origin, setting, true)
    }
}
