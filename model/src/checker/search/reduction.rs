//! What a reduced search leaves out. Fair cycles are kept.
//!
//! - **Spent faults.** States that differ only in those are one, and the search goes on to a further
//!   fault only when it has run out of other steps. So it meets each state with the most budget left.
//!   No fault is on a cycle, so a cycle is found whole. This assumes nothing of the scheduler.
//! - **Lives of a pod.** A step that only gives a replacement another identity is not taken, and
//!   stays due as far as fairness is concerned. This assumes that the scheduler does no more with a
//!   pod's name and UID than to tell it from other pods and to order it among other slots'.

use crate::checker::options::Options;
use crate::checker::system::State;
use crate::environment::{Step, WithoutFaults};
use crate::subject::fingerprint;

#[derive(Clone, Copy)]
pub(super) struct Reduction {
    of_faults: bool,
    of_lives: bool,
}

impl Reduction {
    pub fn new(first: &State, options: &Options) -> Self {
        let reduces = options.reduces;
        Self { of_faults: reduces && first.world.has_one_fault_budget(), of_lives: reduces }
    }

    /// What a state is known by.
    pub fn key(self, state: &State) -> u64 {
        let State { world, judged, broken } = state;
        match self.of_faults {
            true => fingerprint(&(WithoutFaults(world), judged, broken)),
            false => fingerprint(state),
        }
    }

    /// Whether the state after this step waits until all with fewer faults have been expanded.
    pub fn defers(self, step: &Step) -> bool {
        self.of_faults && step.fault().is_some()
    }

    pub fn skips(self, state: &State, step: &Step) -> bool {
        self.of_lives && state.world.only_renames_a_pod(step)
    }
}
