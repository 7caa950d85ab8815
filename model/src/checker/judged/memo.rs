//! A memo of the scheduler's steps, shared by the threads of a search.
//!
//! Many states of the world share one state of the scheduler. Equal views give equal actions, so
//! each step of the scheduler is taken once, and a state of the system holds only a number. A step
//! is known by its event and not by the scenario, so one memo can serve several.

use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Action, Event, Ledger, Uid};

use super::judge_memo::{JudgeId, JudgeMemo};
use super::states::{Cause, Replay, States};
use super::{JudgedSubject, Stepper, state_cache, verdicts};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::{Scenario, Situation};
use crate::spec::property::Violation;
use crate::spec::property::judge::Judge;
use crate::subject::{DynSubject, fingerprint};

/// Stands among the fingerprints of steps for a restart.
const RESTART: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct JudgedId(u32);

type Scheduler = Box<dyn DynSubject>;

struct JudgedDecision {
    next: JudgedId,
    actions: Arc<[Action]>,
}

struct Facts {
    judge: JudgeId,
    /// What the step that leads here breaks. It is part of the view.
    violation: Option<Box<Violation>>,
    keeps_deleted_pod: bool,
    decisions: OnceLock<Box<[JudgedDecision]>>,
    /// In order.
    remembered: OnceLock<Box<[PodId]>>,
}

impl Facts {
    fn new(judge: JudgeId, violation: Option<Violation>, keeps_deleted_pod: bool) -> Self {
        let (decisions, remembered) = Default::default();
        Self { judge, violation: violation.map(Box::new), keeps_deleted_pod, decisions, remembered }
    }
}

impl Replay for Scheduler {
    fn replay(&mut self, cause: &Cause, first: &Self) {
        match cause {
            Cause::Event(event) => self.handle(event),
            Cause::Decision(choice, _) => *self = self.decisions().swap_remove(*choice as usize).0,
            Cause::Restart => {
                let handover = verdicts::handover(&**self);
                *self = self.successor(&**first);
                handover.into_iter().for_each(|event| self.handle(&event));
            }
        }
    }
}

pub(crate) struct Memo {
    schedulers: Arc<States<Scheduler, Facts>>,
    judges: Arc<JudgeMemo>,
    /// This scenario's events with their fingerprints, by those of their deliveries.
    events: DashMap<u64, (u64, Arc<Event>), FixedState>,
    batching: bool,
    /// Whether a step that leads to a known view is recounted too.
    pub recounts_every_step: bool,
}

impl Memo {
    /// A memo that knows only the first state, and that state's number.
    pub fn new(first: JudgedSubject, scenario: &Scenario) -> (Self, JudgedId) {
        Self::with_capacity(Self::capacity_for(scenario), first, scenario)
    }

    /// How many states of this scenario fit in the memory that a search may use for them.
    pub fn capacity_for(scenario: &Scenario) -> usize {
        state_cache::capacity_for(scenario)
    }

    /// The same as [`Self::new`], with room in the cache for `capacity` states.
    pub fn with_capacity(
        capacity: usize,
        JudgedSubject { subject, judge }: JudgedSubject,
        scenario: &Scenario,
    ) -> (Self, JudgedId) {
        let view = fingerprint(&(subject.fingerprint(), JudgeMemo::FIRST));
        let facts = Facts::new(JudgeMemo::FIRST, None, false);
        let memo = Self {
            schedulers: Arc::new(States::new(subject, view, facts, capacity)),
            judges: Arc::new(JudgeMemo::new(judge, scenario.expect.reaches.clone(), capacity)),
            events: DashMap::default(),
            batching: scenario.bounds.batching,
            recounts_every_step: true,
        };
        (memo, JudgedId(0))
    }

    /// The same memo for another scenario, which must ask about the same situations.
    pub fn shared(&self) -> (Self, JudgedId) {
        let (schedulers, judges) = (self.schedulers.clone(), self.judges.clone());
        (Self { schedulers, judges, events: DashMap::default(), ..*self }, JudgedId(0))
    }

    /// How many distinct states of the scheduler have been met.
    pub fn len(&self) -> usize {
        self.schedulers.len()
    }

    pub fn judge(&self, id: JudgedId) -> Arc<Judge> {
        self.judges.state(self.facts(id).judge)
    }

    fn facts(&self, id: JudgedId) -> &Facts {
        self.schedulers.facts(id.0)
    }

    fn state(&self, id: JudgedId) -> Arc<Scheduler> {
        self.schedulers.state(id.0)
    }

    fn verdict(&self, id: JudgedId) -> Result<(), Violation> {
        self.facts(id).violation.as_deref().cloned().map_or(Ok(()), Err)
    }

    /// The number of the state that a step has led to, and whether that is new.
    fn intern(&self, from: JudgedId, cause: Cause, to: &Scheduler, judge: JudgeId) -> (u32, bool) {
        let recount = || verdicts::miscount(&**to, self.judges.first());
        let sound = fingerprint(&(to.fingerprint(), judge));
        let known = self.schedulers.find(sound);
        let is_recounted = self.recounts_every_step || known.is_none();
        let miscount = (is_recounted && !matches!(cause, Cause::Restart)).then(recount).flatten();
        let (view, known) = match &miscount {
            Some(miscount) => (fingerprint(&(sound, miscount)), None),
            None => (sound, known),
        };
        if let Some(id) = known {
            return (id, false);
        }
        let violation = self.judges.violation(judge).cloned().or(miscount);
        let kept = to
            .ledger()
            .and_then(|it| verdicts::deleted_pod_kept(&self.judges.state(judge), Some(&it)));
        let facts = Facts::new(judge, violation, kept.is_some());
        (self.schedulers.add(view, Some((from.0, cause)), facts), true)
    }

    /// Takes a step other than a decision, after which the judge is `judge`.
    fn add_successor(&self, id: JudgedId, cause: Cause, judge: JudgeId) -> u32 {
        let mut scheduler = Scheduler::clone(&self.state(id));
        scheduler.replay(&cause, &self.schedulers.first);
        let (next, is_new) = self.intern(id, cause, &scheduler, judge);
        if is_new {
            let decide = || self.take_decisions(JudgedId(next), &scheduler);
            // A state whose decision is forced is passed through, and is never needed again.
            if self.batching || self.facts(JudgedId(next)).decisions.get_or_init(decide).len() != 1
            {
                self.schedulers.keep(next, scheduler);
            }
        }
        next
    }

    fn decisions(&self, id: JudgedId) -> &[JudgedDecision] {
        self.facts(id).decisions.get_or_init(|| self.take_decisions(id, &self.state(id)))
    }

    /// Takes and judges every decision of a state.
    fn take_decisions(&self, id: JudgedId, scheduler: &Scheduler) -> Box<[JudgedDecision]> {
        let take = |((after, actions), choice): ((Scheduler, Vec<Action>), u32)| {
            let actions = Arc::<[Action]>::from(actions);
            let cause = Cause::Decision(choice, actions.clone());
            let key = fingerprint(&("decision", &actions));
            let judge = self.judges.after(self.facts(id).judge, key, &cause);
            let (next, is_new) = self.intern(id, cause, &after, judge);
            if is_new {
                self.schedulers.keep(next, after);
            }
            JudgedDecision { next: JudgedId(next), actions }
        };
        scheduler.decisions().into_iter().zip(0..).map(take).collect()
    }
}

impl Stepper for Memo {
    type Handle = JudgedId;

    fn deliver(
        &self,
        id: &mut JudgedId,
        delivery: &Delivery,
        world: &World,
    ) -> Result<(), Violation> {
        let delivered = fingerprint(delivery);
        let expand = || {
            let event = world.event(delivery);
            (fingerprint(&event), Arc::new(event))
        };
        let event = || self.events.entry(delivered).or_insert_with(expand).clone();
        let key = self.events.get(&delivered).map(|it| it.0).unwrap_or_else(|| event().0);
        id.0 = self.schedulers.follow(id.0, key, || {
            let cause = Cause::Event(event().1);
            let judge = self.judges.after(self.facts(*id).judge, key, &cause);
            self.add_successor(*id, cause, judge)
        });
        self.verdict(*id)
    }

    fn restart(&self, id: &mut JudgedId) {
        id.0 = self.schedulers.follow(id.0, RESTART, || {
            let mut judge = self.judges.after(self.facts(*id).judge, RESTART, &Cause::Restart);
            if let Some(event) = self.handover(id) {
                judge = self.judges.after(judge, fingerprint(&event), &Cause::Event(event.into()));
            }
            self.add_successor(*id, Cause::Restart, judge)
        });
    }

    fn choices(&self, id: &JudgedId) -> usize {
        self.decisions(*id).len()
    }

    fn decide(
        &self,
        id: &mut JudgedId,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation> {
        let decision = &self.decisions(*id)[choice];
        perform(&decision.actions);
        *id = decision.next;
        self.verdict(*id)
    }

    fn remembers(&self, id: &JudgedId, pod: PodId) -> bool {
        let facts = self.facts(*id);
        let remembered = facts.remembered.get_or_init(|| {
            let (judge, ledger) = (self.judges.state(facts.judge), self.ledger(id));
            let mut pods: Vec<_> =
                verdicts::remembered(&judge, ledger.as_ref()).filter_map(PodId::of).collect();
            pods.sort_unstable();
            pods.dedup();
            pods.into()
        });
        remembered.binary_search(&pod).is_ok()
    }

    fn deleted_pod_kept(&self, id: &JudgedId) -> Option<Uid> {
        let facts = self.facts(*id);
        let judge = facts.keeps_deleted_pod.then(|| self.judges.state(facts.judge))?;
        verdicts::deleted_pod_kept(&judge, self.ledger(id).as_ref())
    }

    fn shows(&self, id: &JudgedId, situation: Situation) -> bool {
        self.judges.shows(self.facts(*id).judge, situation)
    }

    fn at_rest(&self, id: &JudgedId) -> Result<(), Violation> {
        self.judges.at_rest(self.facts(*id).judge)
    }

    fn handover(&self, id: &JudgedId) -> Option<Event> {
        verdicts::handover(&**self.state(*id))
    }

    fn has_guessed(&self, _: &JudgedId) -> bool {
        self.judges.first().cache.cut_short.is_set()
    }

    fn ledger(&self, id: &JudgedId) -> Option<Ledger> {
        self.state(*id).ledger()
    }
}
