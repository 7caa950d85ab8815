//! What the scheduler tells people and autoscalers: status and Events. No decision depends on it,
//! and nothing here does I/O.
//!
//! When the [`Throttle`] allows, [`updates`] compares the engine's status with what the cluster
//! shows. The differences wait in the [`Outbox`], with the Events of its recorder, for a lull in
//! the decisions.

mod outbox;
mod patch;
mod pod;
mod pod_group;
mod queue;
mod recorder;
mod throttle;
mod update;

pub use self::outbox::Outbox;
pub use self::throttle::Throttle;
pub use self::update::updates;
