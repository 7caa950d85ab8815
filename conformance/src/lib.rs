//! Holds a scheduler to the model.

mod candidate;
#[cfg(feature = "cluster")]
pub mod cluster;
mod format;
mod history;
pub mod pipe;
mod play;
mod production;
mod report;
mod runner;
mod shrink;
mod trace;
mod verdict;

pub use candidate::{Broken, Candidate, Declaration, InProcess};
pub use format::FormatError;
pub use history::{Entry, History, Observed, Sighting, Turn};
pub use play::play;
pub use production::Production;
pub use report::{Report, Totals};
pub use runner::Runner;
pub use trace::{Feature, Staging, Trace, generate, suite};
pub use verdict::{Cycle, Failure, Judgement, Verdict};
