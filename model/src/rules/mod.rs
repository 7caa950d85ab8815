//! Checks of a user's own manifests, under Quiesce's rules or another scheduler's.
//!
//! [`review`] takes the manifests apart into independent sets of queues, makes a
//! [`Scenario`](crate::Scenario) of each, and checks it with the [`Rules`] as the subject. Each
//! other scheduler is one folder here.

mod choices;
mod finding;
mod gap;
mod guarantees;
mod kueue;
mod missing;
mod name;
mod own;
mod part;
mod placement;
mod ratio;
mod review;
mod scenario;
mod screen;
mod timeline;
mod trial;
mod volcano;

pub use finding::{Actor, Answer, Finding, Fix, Review};
pub use gap::Gap;
pub use missing::Unusable;
pub use name::Rules;
pub use review::{explore, review};
pub use timeline::{Holding, Moment};
