//! Checks of a user's own manifests, under Quiesce's rules or another scheduler's.
//!
//! [`review`] takes the manifests apart into independent sets of queues, makes a
//! [`Scenario`](crate::Scenario) of each, and checks it with the [`Rules`] as the subject. Each
//! other scheduler is one folder here.

mod audit;
mod choices;
mod finding;
mod fix;
mod gap;
mod given;
mod guarantees;
mod kueue;
mod missing;
mod name;
mod outcome;
mod own;
mod parallel;
mod part;
mod placement;
mod ratio;
mod review;
mod reviewer;
mod scenario;
mod screen;
mod sketch;
mod survey;
mod timeline;
mod timing;
mod trial;
mod volcano;
mod why;

pub use audit::{Observation, Slot};
pub use finding::{Actor, Answer, Entry, Finding, Fix, Quotas, Review};
pub use gap::Gap;
pub use missing::Unusable;
pub use name::Rules;
pub use review::{Question, audit, explore, outlook, review};
pub use screen::Outlook;
pub use timeline::{Holding, Moment};
pub use timing::{Cue, Habits, Timing};
