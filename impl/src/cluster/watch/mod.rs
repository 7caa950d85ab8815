//! The informers: how the cluster's objects become the engine's events.
//!
//! One [`Reflector`] for each [`Resource`] lists and watches it, trims each object to an [`Entry`]
//! and hands on [`Update`]s. The [`Cache`], which has no I/O, stores those and returns what they
//! mean to the engine. The owners of evicted pods can be of any kind, so they are read and not
//! watched.

mod cache;
mod entry;
mod list_watch;
mod owner;
mod reflector;
mod resource;

pub use self::cache::Cache;
#[cfg(test)]
pub use self::cache::tests::{see, see_waiting_pod};
pub use self::entry::{Content, Entries, Entry, Update};
pub use self::list_watch::{Metadata, PartialObject};
pub use self::owner::{OwnerRef, OwnerState, OwnerStates, read_owners};
pub use self::reflector::{Reflector, list};
pub use self::resource::{ObjectRef, Resource, pod_path};
