//! Playing traces to a scheduler in virtual time, and judging what it did.

mod candidate;
mod clock;
mod failure;
mod judge;
mod judgement;
pub mod pipe;
mod play;
mod report;
mod session;
mod shrink;

pub use self::candidate::{Broken, Candidate, InProcess};
pub use self::failure::{Cycle, Failure, Verdict};
pub use self::judgement::{Judgement, Unsupported};
pub use self::play::play;
pub use self::report::{Report, Totals};
use self::session::Session;
pub(crate) use self::shrink::{Shrinker, Steps};
use crate::trace::{Declaration, History, Observed, Trace};

/// A candidate that has broken this often is not asked again: each hang costs real time.
const MOST_BREAKS: u32 = 3;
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
        if let Ok(Verdict::Violated(failure)) = &mut judgement.verdict {
            let mut shrinker = Shrinker::new(trace, failure, Steps::Each, MOST_RERUNS);
            while let Some(smaller) = shrinker.propose() {
                let (judgement, _) = self.record(&smaller);
                shrinker.take_result(smaller, judgement);
            }
        }
        (judgement, history)
    }

    /// Plays a trace once.
    pub fn record(&mut self, trace: &Trace) -> (Judgement, History) {
        let given_up = || Broken(format!("not run: the scheduler has broken {MOST_BREAKS} times"));
        let broken = (self.breaks >= MOST_BREAKS).then(given_up);

        let mut judgement = play(trace, &self.session.begin(broken), &self.declaration);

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
