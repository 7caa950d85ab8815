//! Traces that are made from a seed: whole clusters, and walks through another trace's scenario.

mod cluster;
mod dice;
mod ending;
mod exclusion;
mod gangs;
mod progress;
mod queues;
mod script;
mod walks;

pub(crate) use self::cluster::cluster_named;
pub use self::cluster::{generate_cluster, generate_clusters};
pub(crate) use self::dice::{Dice, seeds};
pub(crate) use self::progress::certain_progress;
pub(crate) use self::walks::walk_named;
pub use self::walks::{Generated, generate};
