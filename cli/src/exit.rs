//! The exit statuses that every command shares.

use std::process::ExitCode;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Done; for a check, every property holds within the printed bounds.
    Holds = 0,
    /// A property is violated.
    Violated = 1,
    /// The input or the usage is wrong.
    BadInput = 2,
    /// There is no verdict.
    Inconclusive = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
