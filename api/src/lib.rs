//! The vocabulary that the model, the engine and the conformance suite share.
//!
//! A scheduler is a step function: [`Event`]s go in and [`Action`]s come out. This crate names
//! those and the objects that they carry. It holds no scheduling decision, because a model that
//! calls the code it judges proves nothing.
//!
//! The JSON Schemas are those of the pipe protocol, so they skip what its runner never sends.

mod action;
mod constraints;
mod deadlines;
mod demand;
mod device;
mod event;
#[cfg(feature = "kubernetes")]
#[doc(hidden)]
pub mod kubernetes;
mod ledger;
#[cfg(feature = "kubernetes")]
pub mod manifest;
mod name;
mod object;
mod pod;
mod pool;
mod quantity;
mod queue;
mod resources;
mod selector;
mod storage;
mod topology;

pub use action::{Action, Place, Rule, Timer, Victim, Write};
pub use constraints::{
    Constraints, Effect, HostPort, Mount, NodeTerm, PodTerm, Preferences, Spread, Taint,
    Toleration, Weighted,
};
#[doc(hidden)]
pub use deadlines::Deadlines;
pub use demand::Demand;
pub use device::{
    Attribute, AttributeMatch, Device, DeviceClaim, DeviceNeed, DeviceRequest, DeviceSlice,
    DeviceSpec,
};
pub use event::{Event, Outcome, Scheduler};
pub use ledger::Ledger;
pub use name::{
    BudgetName, GangId, NodeName, PodName, Pool, QueueName, ResourceName, RoleName, Uid,
};
pub use object::{Budget, Group, Key, Kind, Namespace, Node, Object, Timestamp};
pub use pod::{Membership, Phase, Pod, PodRef};
pub use pool::POOL_LABELS;
pub use quantity::{Quantity, QuantityError};
pub use queue::Queue;
pub use resources::Resources;
pub use selector::{Labels, Operator, Requirement, Selector};
pub use smol_str::SmolStr as Text;
pub use storage::{
    Access, AttachLimits, Attachment, Disk, Storage, StorageCapacity, StorageClass, StorageDriver,
    Volume, VolumeClaim,
};
pub use topology::{SharedDomain, Subgroup, Topology};

/// Keeps default values out of serialised objects.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
