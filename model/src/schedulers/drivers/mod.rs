//! All that is made of a [`Model`], whoever's it is.
//!
//! | Module | What it does with the rules |
//! |---|---|
//! | `subject` | Plays them in the checker's world, with its writes, controllers and fairness |
//! | `search` | Explores them without watches or an API server, in far fewer states |
//! | `simulation` | Runs them against a clock, to see whether a loop lasts |
//! | `history` | Holds them to what the real scheduler was seen to do |

mod checkable;
pub(crate) mod history;
pub(crate) mod search;
pub(crate) mod simulation;
mod subject;

use std::sync::Arc;

pub(crate) use self::checkable::Checkable;
use self::history::History;
use self::search::Evictions;
use self::simulation::Plan;
use self::subject::ModelSubject;
use super::choices::Truncation;
use super::model::{Granularity, Model};
use super::unusable::Unusable;
use crate::Scenario;

/// A [`Model`] of any type, so that the analyses are compiled once.
pub(crate) trait AnyModel: Send + Sync {
    fn granularity(&self) -> Granularity;

    fn has_job_controller(&self) -> bool;

    fn truncation(&self) -> &Truncation;

    /// Its subject in a scenario that was made from the same manifests.
    fn subject(self: Arc<Self>, scenario: &Scenario) -> Arc<dyn Checkable>;

    /// What becomes of evictions without lag, and in how many states. It gives up after so many.
    fn search(self: Box<Self>, most_states: usize) -> (Evictions, usize);

    /// The plan under which evictions last most often, and in how many runs, if they ever do.
    fn simulate(self: Box<Self>) -> Option<(Plan, u32)>;

    /// The position of the first entry that no run of the rules explains, if there is one.
    fn audit(self: Box<Self>, history: &History) -> Result<Option<usize>, Unusable>;
}

impl<M: Model> AnyModel for M {
    fn granularity(&self) -> Granularity {
        M::GRANULARITY
    }

    fn has_job_controller(&self) -> bool {
        M::HAS_JOB_CONTROLLER
    }

    fn truncation(&self) -> &Truncation {
        Model::truncation(self)
    }

    fn subject(self: Arc<Self>, scenario: &Scenario) -> Arc<dyn Checkable> {
        Arc::new(ModelSubject::new(self, scenario))
    }

    fn search(self: Box<Self>, most_states: usize) -> (Evictions, usize) {
        search::with_shortcuts(&self.without_spare_nodes(), most_states)
    }

    fn simulate(self: Box<Self>) -> Option<(Plan, u32)> {
        simulation::best_plan(&self.without_spare_nodes())
    }

    fn audit(self: Box<Self>, history: &History) -> Result<Option<usize>, Unusable> {
        history.first_departure(&self.without_symmetry())
    }
}
