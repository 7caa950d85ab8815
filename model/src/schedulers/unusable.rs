//! Input that is valid but not enough for a verdict.

use std::fmt;

use quiesce_api::manifest::{ManifestError, Origin};

use crate::ScenarioError;

/// How many problems are shown.
const MOST_SHOWN: usize = 20;

/// Everything that keeps the input from being checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unusable(Vec<String>);

impl Unusable {
    pub(crate) fn because(problem: impl fmt::Display) -> Self {
        Self(vec![problem.to_string()])
    }

    pub(crate) fn add(&mut self, problem: impl fmt::Display) {
        self.0.push(problem.to_string());
    }

    /// Notes that something refers to an object that is not there.
    pub(crate) fn lacks(
        &mut self,
        origin: &Origin,
        who: impl fmt::Display,
        kind: &str,
        name: impl fmt::Display,
    ) {
        self.add(
            origin.error(format!("{who} needs the {kind} {name}, which is missing from the input")),
        );
    }

    pub(crate) fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl From<ManifestError> for Unusable {
    fn from(error: ManifestError) -> Self {
        Self::because(error)
    }
}

impl From<ScenarioError> for Unusable {
    fn from(error: ScenarioError) -> Self {
        Self::because(error)
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..self.0.len().min(MOST_SHOWN)].join("\n"))?;
        match self.0.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}

impl std::error::Error for Unusable {}
