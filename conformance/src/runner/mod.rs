//! Playing traces to a scheduler in virtual time, and judging what it did.

mod candidate;
mod clock;
mod cuts;
mod explored;
mod failure;
mod judge;
mod judgement;
pub mod pipe;
mod play;
mod report;
mod requirement;
mod restless;
mod session;
mod setting;
mod shrink;

use quiesce_model::Step;

pub(crate) use self::candidate::audit;
pub use self::candidate::{Broken, Candidate, InProcess};
pub(crate) use self::clock::Clock;
pub use self::explored::Explored;
pub use self::failure::{Cycle, Failure, Verdict};
pub use self::judgement::{Judgement, Unsupported};
pub use self::play::play;
use self::play::play_guided;
pub use self::report::{Report, Totals};
pub use self::requirement::{Requirement, UnknownRequirement, Unmet};
use self::session::Session;
pub(crate) use self::shrink::{Shrinker, Steps};
use crate::trace::{Declaration, History, Observed, Trace};

/// A candidate that has broken this often is not asked again: each hang costs real time.
pub(crate) const MOST_BREAKS: u32 = 3;
/// The most runs that are spent on cutting one failure down.
const MOST_RERUNS: usize = 300;

/// Holds one scheduler to traces.
pub struct Runner {
    declaration: Declaration,
    session: Session,
    breaks: u32,
}

impl Runner {
    /// A runner for this scheduler.
    pub fn new(candidate: impl Candidate) -> Self {
        let declaration = candidate.declaration().clone();
        Self { declaration, session: Session::new(candidate), breaks: 0 }
    }

    /// What the scheduler says of itself.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// Plays a trace, and cuts it down if it fails. The history is that of the whole trace.
    pub fn run(&mut self, trace: &Trace) -> (Judgement, History) {
        let (mut judgement, history) = self.record(trace);
        self.cut_down(trace, &mut judgement);
        (judgement, history)
    }

    /// If the trace failed, looks for the least of it that breaks the same rule.
    pub fn cut_down(&mut self, trace: &Trace, judgement: &mut Judgement) {
        if let Ok(Verdict::Violated(failure)) = &mut judgement.verdict {
            let mut shrinker = Shrinker::new(trace, failure, Steps::Each, MOST_RERUNS);
            while let Some(smaller) = shrinker.propose() {
                let (judgement, _) = self.record(&smaller);
                shrinker.take_result(smaller, judgement);
            }
        }
    }

    /// Plays a trace once.
    pub fn record(&mut self, trace: &Trace) -> (Judgement, History) {
        self.record_guided(trace, |_, _| None)
    }

    /// Whether the scheduler has broken so often that it is not asked again.
    pub fn has_given_up(&self) -> bool {
        self.breaks >= MOST_BREAKS
    }

    /// Asks the scheduler again, however often it has broken.
    pub(crate) fn forgive_breaks(&mut self) {
        self.breaks = 0;
    }

    /// `guide` is given the possible steps and the number of events so far, until it chooses none.
    pub(crate) fn record_guided(
        &mut self,
        trace: &Trace,
        mut guide: impl FnMut(&[Step], usize) -> Option<Step>,
    ) -> (Judgement, History) {
        let given_up = || Broken(format!("not run: the scheduler has broken {MOST_BREAKS} times"));
        let broken = self.has_given_up().then(given_up);

        let session = self.session.begin(trace, broken);
        let guide = &mut |possible: &[Step]| guide(possible, session.told());
        let mut judgement = play_guided(trace, &session, &self.declaration, guide);

        let (round_trips, broken) = self.session.end();
        let mut history =
            History::new(self.declaration.clone(), trace.clone(), Observed::Pipe(round_trips));
        if let Some(broken) = broken.filter(|_| trace.lacks(&self.declaration).is_empty()) {
            self.breaks += 1;
            judgement = Judgement::inconclusive(trace, &broken);
            history.cut_short = Some(broken.0);
        }
        (judgement, history)
    }
}
