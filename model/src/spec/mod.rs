//! The specification: what a scheduler knows, and what it is allowed to do with that.
//!
//! Start with `reclaim.rs`, which is the rule between queues on one screen, and `preemption.rs`,
//! which is the rule within a queue. Both rest on the order in `standing.rs`.
//!
//! | Open | For |
//! |---|---|
//! | `property/` | The properties, and which of their clauses an action or a state at rest breaks |
//! | `eviction.rs` | What any claim needs: its victims are permitted, suffice and are all needed |
//! | `reclaim.rs`, `preemption.rs` | Who may evict whom |
//! | `standing.rs` | The order behind every eviction; `unit.rs` and `round_budget.rs` are its parts |
//! | `placement/` | Room on nodes, held room, preferences, and every way to place a gang |
//! | `topology.rs` | Required domains |
//! | `queue/` | The tree, fair shares, limits, pools, the waiting line, admission |
//! | `gang/` | A gang's phase, minimum, subgroups, run time and demand, and when it is rolled back |
//! | `cache/` | The only state: what follows from the events and actions so far |
//!
//! The specification is a relation, not an algorithm. Each rule is a function of the cache that is
//! computed from scratch, and none says which permitted victim is best.
//! `docs/eviction.md` defines the words.

pub(crate) mod cache;
#[cfg(test)]
mod differential;
mod eviction;
pub(crate) mod gang;
pub(crate) mod placement;
mod preemption;
pub(crate) mod property;
pub(crate) mod queue;
mod reclaim;
mod round_budget;
mod standing;
mod topology;
mod unit;
