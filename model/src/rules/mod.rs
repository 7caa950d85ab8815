//! Checks of a user's own manifests, under Quiesce's rules or another scheduler's.
//!
//! [`review`] takes the manifests apart into independent sets of queues, makes a
//! [`Scenario`](crate::Scenario) of each, and checks it with the [`Rules`] as the subject. Each
//! other scheduler is one folder here.

mod audit;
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
mod sketch;
mod survey;
mod timeline;
mod timing;
mod trial;
mod volcano;

pub use audit::{Observation, Slot};
pub use finding::{Actor, Answer, Finding, Fix, Review};
pub use gap::Gap;
pub use missing::Unusable;
pub use name::Rules;
pub use review::{audit, explore, outlook, review};
pub use screen::Outlook;
pub use timeline::{Holding, Moment};
pub use timing::{Cue, Habits, Timing};
