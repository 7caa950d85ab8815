//! What the checker needs of a scheduler.

use std::fmt::{self, Debug};
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use quiesce_api::{Action, Demand, Event, Ledger};

/// A scheduler that can be explored: a step function that may leave choices open.
///
/// Its hash is its canonical view. Equal views must give equal actions, and a view must hold no
/// clock or counter, or a cycle turns into an endless path.
pub trait Subject: Clone + Debug + Hash + Send + Sync + 'static {
    /// Takes note of an event.
    fn handle(&mut self, event: &Event);

    /// Every decision that it may take now, each with itself afterwards. It is asked again after
    /// each one, until it offers none.
    fn decisions(&self) -> Vec<(Self, Vec<Action>)>;

    /// Its books, if it opens them. Without them `cache-converges` is not judged.
    fn ledger(&self) -> Option<Ledger> {
        None
    }

    /// Whether its writes carry the pod's UID. One that does not lands on a namesake.
    fn pins_writes(&self) -> bool {
        true
    }

    /// Whether, on taking over, it makes sure that no bind of its predecessor lands after it has
    /// listed the pods.
    fn fences(&self) -> bool {
        true
    }

    /// What it records for its successor, if it keeps a record. Only then is it sent
    /// [`Event::Recalled`] and [`Event::Abandoned`].
    fn record(&self) -> Option<Vec<Demand>> {
        None
    }

    /// What takes over when it dies. `fresh` is the subject as the run began.
    #[must_use]
    fn successor(&self, fresh: &Self) -> Self {
        fresh.clone()
    }
}

/// A subject after a decision, and that decision.
pub(crate) type Choice = (Box<dyn AnySubject>, Vec<Action>);

/// A [`Subject`] of any type, so that the search is compiled once.
pub(crate) trait AnySubject: Debug + Send + Sync {
    fn boxed(&self) -> Box<dyn AnySubject>;
    fn hear(&mut self, event: &Event);
    fn choices(&self) -> Vec<Choice>;
    fn books(&self) -> Option<Ledger>;
    /// What its successor is told first.
    fn legacy(&self) -> Option<Event>;
    fn restarted(&self) -> Box<dyn AnySubject>;
    fn fingerprint(&self) -> u64;
}

/// A subject, and the same subject as the run began.
#[derive(Clone)]
pub(crate) struct Erased<S> {
    now: S,
    fresh: Arc<S>,
}

impl<S: Subject> Erased<S> {
    pub fn new(subject: &S) -> Self {
        Self { now: subject.clone(), fresh: Arc::new(subject.clone()) }
    }

    fn with(&self, now: S) -> Box<dyn AnySubject> {
        Box::new(Self { now, fresh: self.fresh.clone() })
    }
}

impl<S: Debug> Debug for Erased<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.now.fmt(f)
    }
}

impl<S: Subject> AnySubject for Erased<S> {
    fn boxed(&self) -> Box<dyn AnySubject> {
        self.with(self.now.clone())
    }

    fn hear(&mut self, event: &Event) {
        self.now.handle(event);
    }

    fn choices(&self) -> Vec<Choice> {
        self.now.decisions().into_iter().map(|(next, actions)| (self.with(next), actions)).collect()
    }

    fn books(&self) -> Option<Ledger> {
        self.now.ledger()
    }

    fn legacy(&self) -> Option<Event> {
        let demands = self.now.record().filter(|demands| !demands.is_empty())?;
        Some(Event::Recalled { demands })
    }

    fn restarted(&self) -> Box<dyn AnySubject> {
        self.with(self.now.successor(&self.fresh))
    }

    fn fingerprint(&self) -> u64 {
        fingerprint(&self.now)
    }
}

/// States are told apart by 64 bits, as in Stateright. The chance that two of 10^7 collide is
/// about three in a million.
pub(crate) fn fingerprint(value: &impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
