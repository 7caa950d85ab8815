//! Input that cannot be simulated.

use std::fmt;

use quiesce_api::manifest::Origin;

/// Why jobs, a cluster or a change to it cannot be simulated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct InputError {
    /// The place at fault, if it is in a file.
    pub origin: Option<Origin>,
    /// What is wrong.
    pub cause: String,
}

impl InputError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self { origin: None, cause: cause.into() }
    }

    pub(super) fn at(origin: &Origin, cause: impl Into<String>) -> Self {
        Self { origin: Some(origin.clone()), cause: cause.into() }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(f, "{origin}: ")?;
        }
        f.write_str(&self.cause)
    }
}
