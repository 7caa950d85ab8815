//! A memo of the scheduler's steps, shared by the threads of a search.
//!
//! Many states of the world share one state of the scheduler. Equal views give equal actions, so
//! each step of the scheduler is taken and judged once, and a state of the system holds only a
//! number. A scheduler's state is large and is needed only for a step that is new, so a cache keeps
//! some. The others are rebuilt on demand, by repeating the steps that first led to them.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Action, Event, Ledger, Uid};

use super::state_cache::{self, StateCache};
use super::{JudgedSubject, Stepper};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::{Scenario, Situation};
use crate::spec::property::Violation;
use crate::subject::fingerprint;

/// Stands among the fingerprints of deliveries for a restart.
const RESTART: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct JudgedId(u32);

/// The step by which a state was first reached.
enum Cause {
    Event(Arc<Event>),
    Decision(u32),
    Restart,
}

struct JudgedDecision {
    next: JudgedId,
    actions: Box<[Action]>,
    violation: Option<Box<Violation>>,
}

/// All that is kept for good of one state.
struct Record {
    origin: Option<(JudgedId, Cause)>,
    /// What the event that leads here breaks. It is part of the view.
    violation: Option<Box<Violation>>,
    keeps_deleted_pod: bool,
    /// Where each delivery leads, by its fingerprint.
    successors: Mutex<Vec<(u64, JudgedId)>>,
    decisions: OnceLock<Box<[JudgedDecision]>>,
    /// In order.
    remembered: OnceLock<Box<[PodId]>>,
    /// A bit for each situation that the scenario asks about.
    shown: OnceLock<u16>,
    may_rest: OnceLock<bool>,
}

impl Record {
    fn new(
        judged: &JudgedSubject,
        origin: Option<(JudgedId, Cause)>,
        violation: Option<Violation>,
    ) -> Self {
        Self {
            origin,
            violation: violation.map(Box::new),
            keeps_deleted_pod: judged.deleted_pod_kept(judged.subject.ledger().as_ref()).is_some(),
            successors: Mutex::default(),
            decisions: OnceLock::new(),
            remembered: OnceLock::new(),
            shown: OnceLock::new(),
            may_rest: OnceLock::new(),
        }
    }

    /// A panic in one thread ends the whole search, so poison has nothing to add.
    fn successors(&self) -> MutexGuard<'_, Vec<(u64, JudgedId)>> {
        self.successors.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Memo {
    records: boxcar::Vec<Record>,
    ids: DashMap<u64, JudgedId, FixedState>,
    events: DashMap<u64, Arc<Event>, FixedState>,
    /// Every other state can be rebuilt from this one.
    first: Arc<JudgedSubject>,
    state_cache: StateCache,
    situations: Vec<Situation>,
    batching: bool,
}

impl Memo {
    /// A memo that knows only the first state, and that state's number.
    pub fn new(first: JudgedSubject, scenario: &Scenario) -> (Self, JudgedId) {
        Self::with_capacity(state_cache::capacity_for(scenario), first, scenario)
    }

    /// The same, with room in the cache for `capacity` states.
    pub fn with_capacity(
        capacity: usize,
        first: JudgedSubject,
        scenario: &Scenario,
    ) -> (Self, JudgedId) {
        let memo = Self {
            records: boxcar::Vec::new(),
            ids: DashMap::default(),
            events: DashMap::default(),
            first: Arc::new(first),
            state_cache: state_cache::with_capacity(capacity),
            situations: scenario.expect.reaches.clone(),
            batching: scenario.bounds.batching,
        };
        let (id, _) = memo.intern(&memo.first, None, None);
        (memo, id)
    }

    /// How many distinct states of the scheduler have been met.
    pub fn len(&self) -> usize {
        self.records.count()
    }

    fn record(&self, id: JudgedId) -> &Record {
        &self.records[id.0 as usize]
    }

    /// The state's number, and whether it is new.
    fn intern(
        &self,
        judged: &JudgedSubject,
        origin: Option<(JudgedId, Cause)>,
        violation: Option<Violation>,
    ) -> (JudgedId, bool) {
        let view = fingerprint(&(judged.subject.fingerprint(), &judged.judge, &violation));
        if let Some(id) = self.ids.get(&view).map(|id| *id) {
            return (id, false);
        }
        let record = Record::new(judged, origin, violation);
        let mut is_new = false;
        let id = *self.ids.entry(view).or_insert_with(|| {
            is_new = true;
            JudgedId(self.records.push(record).try_into().expect("memory runs out first"))
        });
        (id, is_new)
    }

    /// The state itself, rebuilt from its nearest cached ancestor if need be.
    fn state(&self, id: JudgedId) -> Arc<JudgedSubject> {
        let (mut at, mut path) = (id, Vec::new());
        let ancestor = loop {
            let Some((parent, cause)) = &self.record(at).origin else { break self.first.clone() };
            if let Some(judged) = self.state_cache.get(&at) {
                break judged;
            }
            path.push((at, cause));
            at = *parent;
        };
        if path.is_empty() {
            return ancestor;
        }
        let mut judged = JudgedSubject::clone(&ancestor);
        while let Some((at, cause)) = path.pop() {
            cause.apply(&mut judged);
            // Its relatives are likely to be asked for next, and can then start from here.
            if path.len() >= 4 && path.len().is_power_of_two() {
                self.state_cache.insert(at, Arc::new(judged.clone()));
            }
        }
        let judged = Arc::new(judged);
        self.state_cache.insert(id, judged.clone());
        judged
    }

    /// Where the step that `key` stands for leads. It is taken only if it is new.
    fn follow(&self, id: JudgedId, key: u64, cause: impl FnOnce() -> Cause) -> JudgedId {
        let known = self.record(id).successors().iter().find(|(other, _)| *other == key).copied();
        match known {
            Some((_, next)) => next,
            None => self.add_successor(id, key, cause()),
        }
    }

    fn add_successor(&self, id: JudgedId, key: u64, cause: Cause) -> JudgedId {
        let mut judged = JudgedSubject::clone(&self.state(id));
        let mut violation = None;
        match &cause {
            Cause::Event(event) => violation = judged.judge_event(event).err(),
            _ => cause.apply(&mut judged),
        }
        let (next, is_new) = self.intern(&judged, Some((id, cause)), violation);
        if is_new {
            let decisions =
                || self.record(next).decisions.get_or_init(|| self.judge(next, &judged));
            // A state whose decision is forced is passed through, and is never needed again.
            if self.batching || decisions().len() != 1 {
                self.state_cache.insert(next, Arc::new(judged));
            }
        }
        self.record(id).successors().push((key, next));
        next
    }

    fn decisions(&self, id: JudgedId) -> &[JudgedDecision] {
        self.record(id).decisions.get_or_init(|| self.judge(id, &self.state(id)))
    }

    /// Takes and judges every decision of a state.
    fn judge(&self, id: JudgedId, judged: &JudgedSubject) -> Box<[JudgedDecision]> {
        let mut decisions = Vec::new();
        for ((subject, actions), choice) in judged.subject.decisions().into_iter().zip(0..) {
            let mut after = judged.with(subject);
            let violation = after.judge_actions(&actions).err().map(Box::new);
            let (next, is_new) = self.intern(&after, Some((id, Cause::Decision(choice))), None);
            if is_new {
                self.state_cache.insert(next, Arc::new(after));
            }
            decisions.push(JudgedDecision { next, actions: actions.into(), violation });
        }
        decisions.into()
    }
}

impl Cause {
    /// The step has been judged before, so the judge only takes note of it.
    fn apply(&self, judged: &mut JudgedSubject) {
        match self {
            Self::Event(event) => judged.handle(event),
            Self::Restart => *judged = judged.restarted(),
            Self::Decision(choice) => {
                let (subject, actions) = judged.subject.decisions().swap_remove(*choice as usize);
                _ = judged.judge.observe_decision(&actions);
                judged.subject = subject;
            }
        }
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
        let key = fingerprint(delivery);
        let event =
            || self.events.entry(key).or_insert_with(|| Arc::new(world.event(delivery))).clone();
        *id = self.follow(*id, key, || Cause::Event(event()));
        self.record(*id).violation.as_deref().cloned().map_or(Ok(()), Err)
    }

    fn restart(&self, id: &mut JudgedId) {
        *id = self.follow(*id, RESTART, || Cause::Restart);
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
        decision.violation.as_deref().cloned().map_or(Ok(()), Err)
    }

    fn remembers(&self, id: &JudgedId, pod: PodId) -> bool {
        let remembered = self.record(*id).remembered.get_or_init(|| {
            let judged = self.state(*id);
            let ledger = judged.subject.ledger();
            let mut pods: Vec<_> =
                judged.remembered(ledger.as_ref()).filter_map(PodId::of).collect();
            pods.sort_unstable();
            pods.dedup();
            pods.into()
        });
        remembered.binary_search(&pod).is_ok()
    }

    fn deleted_pod_kept(&self, id: &JudgedId) -> Option<Uid> {
        let judged = self.record(*id).keeps_deleted_pod.then(|| self.state(*id))?;
        judged.deleted_pod_kept(judged.subject.ledger().as_ref())
    }

    fn shows(&self, id: &JudgedId, situation: Situation) -> bool {
        let bit = |situation: &Situation| 1 << *situation as u16;
        let shown = self.record(*id).shown.get_or_init(|| {
            let judged = self.state(*id);
            let shown = self.situations.iter().filter(|situation| judged.shows(**situation));
            shown.fold(0, |bits, situation| bits | bit(situation))
        });
        shown & bit(&situation) != 0
    }

    fn at_rest(&self, id: &JudgedId) -> Result<(), Violation> {
        let verdict = || self.state(*id).judge.at_rest();
        if *self.record(*id).may_rest.get_or_init(|| verdict().is_ok()) {
            Ok(())
        } else {
            verdict()
        }
    }

    fn subject(&self, id: &JudgedId) -> impl Deref<Target = JudgedSubject> {
        self.state(*id)
    }

    fn ledger(&self, id: &JudgedId) -> Option<Ledger> {
        self.state(*id).subject.ledger()
    }
}
