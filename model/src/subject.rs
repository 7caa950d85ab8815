//! What the checker needs of a scheduler.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{BuildHasher, Hash};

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

    /// What it charges to each node and queue, if it shows that. Otherwise `cache-converges` is not judged.
    fn ledger(&self) -> Option<Ledger> {
        None
    }

    /// Which of its indexes differs from a recount, if it keeps any outside its view. States that
    /// differ only in those are taken for one, so it is asked after every step that is new, or in a
    /// sweep once for each view. An answer breaks `cache-converges`.
    fn miscount(&self) -> Option<&'static str> {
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

/// [`Subject`] as a trait object, so that the checker is compiled once for all subjects. `Subject`
/// cannot be one itself, since it is `Clone` and `Hash` and its methods return `Self`.
pub(crate) trait DynSubject: Any + Send + Sync {
    fn clone_box(&self) -> Box<dyn DynSubject>;
    fn fingerprint(&self) -> u64;
    fn handle(&mut self, event: &Event);
    fn decisions(&self) -> Vec<Decision>;
    fn ledger(&self) -> Option<Ledger>;
    fn miscount(&self) -> Option<&'static str>;
    fn pins_writes(&self) -> bool;
    fn fences(&self) -> bool;
    fn record(&self) -> Option<Vec<Demand>>;
    fn successor(&self, fresh: &dyn DynSubject) -> Box<dyn DynSubject>;
}

impl Clone for Box<dyn DynSubject> {
    fn clone(&self) -> Self {
        self.clone_box()
    }
}

/// A subject after a decision, and that decision's actions.
pub(crate) type Decision = (Box<dyn DynSubject>, Vec<Action>);

impl<S: Subject> DynSubject for S {
    fn clone_box(&self) -> Box<dyn DynSubject> {
        Box::new(self.clone())
    }

    fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }

    fn handle(&mut self, event: &Event) {
        Subject::handle(self, event);
    }

    fn decisions(&self) -> Vec<Decision> {
        let boxed = |(next, actions)| -> Decision { (Box::<S>::new(next), actions) };
        Subject::decisions(self).into_iter().map(boxed).collect()
    }

    fn ledger(&self) -> Option<Ledger> {
        Subject::ledger(self)
    }

    fn miscount(&self) -> Option<&'static str> {
        Subject::miscount(self)
    }

    fn pins_writes(&self) -> bool {
        Subject::pins_writes(self)
    }

    fn fences(&self) -> bool {
        Subject::fences(self)
    }

    fn record(&self) -> Option<Vec<Demand>> {
        Subject::record(self)
    }

    fn successor(&self, fresh: &dyn DynSubject) -> Box<dyn DynSubject> {
        let fresh = (fresh as &dyn Any).downcast_ref().expect("a run has one type of subject");
        Box::new(Subject::successor(self, fresh))
    }
}

/// States are told apart by 64 bits, as in Stateright. The chance that two of 10^7 collide is
/// about three in a million.
pub(crate) fn fingerprint(value: &impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
