//! A memo of the scheduler's steps, shared by the threads of a search.
//!
//! Many states of the world share one state of the scheduler. Equal views give equal actions, so
//! each step of the scheduler is taken and judged once, and a state of the system holds only a
//! number. A state is large and is needed only for a step that is new, so few are kept. The others
//! are rebuilt on demand, by repeating the steps that first led to them.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Action, Event, Ledger, Uid};

use super::state_cache::{Slot, StateCache, lock};
use super::{JudgedSubject, Stepper, watch};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::{Scenario, Situation};
use crate::spec::property::Violation;
use crate::subject::fingerprint;

/// Roughly how many bytes of states are kept.
const SHELF_BYTES: usize = 400 << 20;
/// Roughly what a state takes, and what each object of the scenario adds.
const MIND_BYTES: usize = 14_000;
const OBJECT_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct JudgedId(u32);

/// The step by which a state was first reached.
enum Cause {
    Heard(Arc<Event>),
    Decided(u32),
    Restarted,
}

struct Decision {
    next: JudgedId,
    actions: Box<[Action]>,
    violation: Option<Box<Violation>>,
}

/// All that is kept for good of one state.
struct Record {
    origin: Option<(JudgedId, Cause)>,
    slot: Slot,
    has_ghost: bool,
    /// Where each delivery leads, by its fingerprint.
    heard: Mutex<Vec<(u64, JudgedId)>>,
    decisions: OnceLock<Box<[Decision]>>,
    /// In order.
    remembered: OnceLock<Box<[PodId]>>,
    /// A bit for each situation that the scenario asks about.
    shown: OnceLock<u16>,
    may_rest: OnceLock<bool>,
}

pub(crate) struct Memo {
    records: boxcar::Vec<Record>,
    ids: DashMap<u64, JudgedId, FixedState>,
    events: DashMap<u64, Arc<Event>, FixedState>,
    shelf: StateCache<JudgedId>,
    situations: Vec<Situation>,
    batching: bool,
}

/// Stands among the fingerprints of deliveries for a restart.
const RESTART: u64 = 0;

impl Memo {
    /// A memo that knows only the first state, and that state's number.
    pub fn new(first: JudgedSubject, scenario: &Scenario) -> (Self, JudgedId) {
        let pods: usize = scenario.gangs.iter().map(|gang| gang.size() as usize).sum();
        let objects = pods + scenario.nodes.len() + scenario.queues.len() + scenario.gangs.len();
        Self::keeping(SHELF_BYTES / (MIND_BYTES + objects * OBJECT_BYTES), first, scenario)
    }

    /// The same, with room for only `most` states.
    pub fn keeping(most: usize, first: JudgedSubject, scenario: &Scenario) -> (Self, JudgedId) {
        let memo = Self {
            records: boxcar::Vec::new(),
            ids: DashMap::default(),
            events: DashMap::default(),
            shelf: StateCache::new(most),
            situations: scenario.expect.reaches.clone(),
            batching: scenario.bounds.batching,
        };
        let (id, _) = memo.intern(first, None);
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
    fn intern(&self, judged: JudgedSubject, origin: Option<(JudgedId, Cause)>) -> (JudgedId, bool) {
        let view = fingerprint(&(judged.subject.fingerprint(), &judged.judge.cache));
        if let Some(id) = self.ids.get(&view).map(|id| *id) {
            return (id, false);
        }
        let record = Record {
            origin,
            has_ghost: judged.ghost(judged.subject.books().as_ref()).is_some(),
            slot: Slot::holding(Arc::new(judged)),
            heard: Mutex::default(),
            decisions: OnceLock::new(),
            remembered: OnceLock::new(),
            shown: OnceLock::new(),
            may_rest: OnceLock::new(),
        };
        let mut is_new = false;
        let id = *self.ids.entry(view).or_insert_with(|| {
            is_new = true;
            JudgedId(self.records.push(record).try_into().expect("memory runs out first"))
        });
        (id, is_new)
    }

    fn shelve(&self, id: JudgedId) {
        // Every rebuilding can start from the first state, so that one stays.
        if self.record(id).origin.is_some() {
            self.shelf.admit(id, |id| &self.record(id).slot);
        }
    }

    /// The state itself, rebuilt from its nearest ancestor at hand if need be.
    fn judged(&self, id: JudgedId) -> Arc<JudgedSubject> {
        let (mut at, mut way) = (id, Vec::new());
        let ancestor = loop {
            let record = self.record(at);
            if let Some(judged) = record.slot.get() {
                break judged;
            }
            let (parent, cause) = record.origin.as_ref().expect("the first judged stays");
            way.push((at, cause));
            at = *parent;
        };
        if way.is_empty() {
            return ancestor;
        }
        let mut judged = JudgedSubject::clone(&ancestor);
        while let Some((at, cause)) = way.pop() {
            match cause {
                Cause::Heard(event) => judged.hear(event),
                Cause::Restarted => judged = judged.restarted(),
                Cause::Decided(choice) => {
                    let (subject, actions) = judged.subject.choices().swap_remove(*choice as usize);
                    actions.iter().for_each(|action| judged.judge.cache.apply(action));
                    judged.subject = subject;
                }
            }
            // Its relatives are likely to be asked for next, and can then start from here.
            if way.len() >= 4 && way.len().is_power_of_two() {
                self.keep(at, judged.clone());
            }
        }
        self.keep(id, judged)
    }

    fn keep(&self, id: JudgedId, judged: JudgedSubject) -> Arc<JudgedSubject> {
        let judged = Arc::new(judged);
        self.record(id).slot.fill(judged.clone());
        self.shelve(id);
        judged
    }

    /// Moves along the step that `key` stands for, which is taken only if it is new.
    fn follow(
        &self,
        id: &mut JudgedId,
        key: u64,
        take: impl FnOnce(&JudgedSubject) -> (JudgedSubject, Cause),
    ) {
        let heard = &self.record(*id).heard;
        let known = lock(heard).iter().find(|(other, _)| *other == key).map(|(_, next)| *next);
        *id = known.unwrap_or_else(|| {
            let (judged, cause) = take(&self.judged(*id));
            let (next, is_new) = self.intern(judged, Some((*id, cause)));
            // A state whose decision is forced is passed through, and is never needed again.
            if is_new && !self.batching && self.decisions(next).len() == 1 {
                self.record(next).slot.take();
            } else if is_new {
                self.shelve(next);
            }
            lock(heard).push((key, next));
            next
        });
    }

    fn decisions(&self, id: JudgedId) -> &[Decision] {
        self.record(id).decisions.get_or_init(|| {
            let judged = self.judged(id);
            let decision = |((subject, actions), choice): ((_, Vec<Action>), u32)| {
                let mut judge = judged.judge.clone();
                let violation = watch(&mut judge, &actions).err().map(Box::new);
                let (next, is_new) = self
                    .intern(JudgedSubject { subject, judge }, Some((id, Cause::Decided(choice))));
                if is_new {
                    self.shelve(next);
                }
                Decision { next, actions: actions.into(), violation }
            };
            judged.subject.choices().into_iter().zip(0..).map(decision).collect()
        })
    }
}

impl Stepper for Memo {
    type Handle = JudgedId;

    fn hear(&self, id: &mut JudgedId, delivery: &Delivery, world: &World) {
        let key = fingerprint(delivery);
        self.follow(id, key, |judged| {
            let event =
                self.events.entry(key).or_insert_with(|| Arc::new(world.event(delivery))).clone();
            let mut judged = judged.clone();
            judged.hear(&event);
            (judged, Cause::Heard(event))
        });
    }

    fn restart(&self, id: &mut JudgedId) {
        self.follow(id, RESTART, |judged| (judged.restarted(), Cause::Restarted));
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

    fn knows(&self, id: &JudgedId, pod: PodId) -> bool {
        let remembered = self.record(*id).remembered.get_or_init(|| {
            let judged = self.judged(*id);
            let ledger = judged.subject.books();
            let mut pods: Vec<_> =
                judged.remembered(ledger.as_ref()).filter_map(PodId::of).collect();
            pods.sort_unstable();
            pods.dedup();
            pods.into()
        });
        remembered.binary_search(&pod).is_ok()
    }

    fn ghost(&self, id: &JudgedId) -> Option<Uid> {
        let judged = self.record(*id).has_ghost.then(|| self.judged(*id))?;
        judged.ghost(judged.subject.books().as_ref())
    }

    fn shows(&self, id: &JudgedId, situation: Situation) -> bool {
        let bit = |situation: &Situation| 1 << *situation as u16;
        let shown = self.record(*id).shown.get_or_init(|| {
            let judged = self.judged(*id);
            let shown = self.situations.iter().filter(|situation| judged.shows(**situation));
            shown.fold(0, |bits, situation| bits | bit(situation))
        });
        shown & bit(&situation) != 0
    }

    fn at_rest(&self, id: &JudgedId) -> Result<(), Violation> {
        let verdict = || self.judged(*id).judge.at_rest();
        if *self.record(*id).may_rest.get_or_init(|| verdict().is_ok()) {
            Ok(())
        } else {
            verdict()
        }
    }

    fn open(&self, id: &JudgedId) -> impl Deref<Target = JudgedSubject> {
        self.judged(*id)
    }

    fn books(&self, id: &JudgedId) -> Option<Ledger> {
        self.judged(*id).subject.books()
    }
}
