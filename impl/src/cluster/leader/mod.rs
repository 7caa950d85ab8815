//! Being the one replica that writes, and taking over from the one before.
//!
//! A replica wins the Lease through the [`LeaderElector`], and then [fences](fence_earlier_writes)
//! its predecessor's binds. The Lease carries the [`DemandRecord`], from which [`Recovery`]
//! completes the evictions that the predecessor began. Those two have no I/O.

mod demand;
mod election;
mod fencing;
mod lease;
mod recovery;

pub use self::demand::{DemandRecord, Revision};
pub use self::election::LeaderElector;
pub use self::fencing::fence_earlier_writes;
pub use self::recovery::{EvictionPlan, Recovery};
