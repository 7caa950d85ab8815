//! A scheduler together with its judge, and the two ways to step it: in place along a single path,
//! or through a memo in a search.

mod in_place;
mod judge_memo;
mod memo;
mod state_cache;
mod states;
mod verdicts;

use quiesce_api::{Action, Event, Ledger, Uid};

pub(crate) use self::in_place::{InPlace, InPlaceState};
pub(crate) use self::memo::{JudgedId, Memo};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::spec::property::judge::Judge;
use crate::subject::DynSubject;

/// A way to hold the states of a scheduler and to step them.
pub(crate) trait Stepper {
    /// What a state of the system keeps of the scheduler.
    type Handle;

    /// Tells the scheduler something, and judges where that leaves it.
    fn deliver(
        &self,
        handle: &mut Self::Handle,
        delivery: &Delivery,
        world: &World,
    ) -> Result<(), Violation>;

    fn restart(&self, handle: &mut Self::Handle);

    /// How many decisions are open.
    fn choices(&self, handle: &Self::Handle) -> usize;

    /// Takes one of them, hands its actions to `perform`, and judges it.
    fn decide(
        &self,
        handle: &mut Self::Handle,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation>;

    /// Whether the scheduler may still remember the pod.
    fn remembers(&self, handle: &Self::Handle, pod: PodId) -> bool;

    /// See [`verdicts::deleted_pod_kept`].
    fn deleted_pod_kept(&self, handle: &Self::Handle) -> Option<Uid>;

    /// See [`verdicts::shows`].
    fn shows(&self, handle: &Self::Handle, situation: Situation) -> bool;

    /// See [`Judge::at_rest`].
    fn at_rest(&self, handle: &Self::Handle) -> Result<(), Violation>;

    /// See [`verdicts::handover`].
    fn handover(&self, handle: &Self::Handle) -> Option<Event>;

    /// Whether the judge has given up a search for a placement or for victims, in any state so far.
    fn has_guessed(&self, handle: &Self::Handle) -> bool;

    /// The scheduler's own ledger, if it shows one.
    fn ledger(&self, handle: &Self::Handle) -> Option<Ledger>;
}

/// Both as a run begins.
pub(crate) struct JudgedSubject {
    pub subject: Box<dyn DynSubject>,
    pub judge: Judge,
}
