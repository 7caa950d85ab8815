//! Looking for failures beyond the written traces: by seeded runs, or through every interleaving.

mod case;
mod coverage;
mod exhaustive;
mod order;
mod planner;
mod replies;
mod sampling;

pub use self::case::Case;
pub use self::exhaustive::{CheckError, check};
pub use self::sampling::Exploration;
