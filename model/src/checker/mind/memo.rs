//! A memo of the scheduler's steps, shared by the threads of a search.
//!
//! Many states of the world share one state of the scheduler. Equal views give equal actions, so
//! each step of the scheduler is taken and judged once, and a state of the system holds only a
//! number. A mind is large and is needed only for a step that is new, so few are kept. The others
//! are rebuilt on demand, by repeating the steps that first led to them.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Action, Event, Ledger, Uid};

use super::shelf::{Shelf, Slot, lock};
use super::{Mind, Minds, watch};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::{Scenario, Situation};
use crate::spec::property::Violation;
use crate::subject::fingerprint;

/// Roughly how many bytes of minds are kept.
const SHELF_BYTES: usize = 400 << 20;
/// Roughly what a mind takes, and what each object of the scenario adds.
const MIND_BYTES: usize = 14_000;
const OBJECT_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MindId(u32);

/// The step by which a mind was first reached.
enum Cause {
    Heard(Arc<Event>),
    Decided(u32),
    Restarted,
}

struct Decision {
    next: MindId,
    actions: Box<[Action]>,
    violation: Option<Box<Violation>>,
}

/// All that is kept for good of one mind.
struct Record {
    origin: Option<(MindId, Cause)>,
    slot: Slot,
    has_ghost: bool,
    /// Where each delivery leads, by its fingerprint.
    heard: Mutex<Vec<(u64, MindId)>>,
    decisions: OnceLock<Box<[Decision]>>,
    /// In order.
    remembered: OnceLock<Box<[PodId]>>,
    /// A bit for each situation that the scenario asks about.
    shown: OnceLock<u16>,
    may_rest: OnceLock<bool>,
}

pub(crate) struct Memo {
    records: boxcar::Vec<Record>,
    ids: DashMap<u64, MindId, FixedState>,
    events: DashMap<u64, Arc<Event>, FixedState>,
    shelf: Shelf<MindId>,
    situations: Vec<Situation>,
    batching: bool,
}

/// Stands among the fingerprints of deliveries for a restart.
const RESTART: u64 = 0;

impl Memo {
    /// A memo that knows only the first mind, and that mind's number.
    pub fn new(first: Mind, scenario: &Scenario) -> (Self, MindId) {
        let pods: usize = scenario.gangs.iter().map(|gang| gang.size() as usize).sum();
        let objects = pods + scenario.nodes.len() + scenario.queues.len() + scenario.gangs.len();
        Self::keeping(SHELF_BYTES / (MIND_BYTES + objects * OBJECT_BYTES), first, scenario)
    }

    /// The same, with room for only `most` minds.
    pub fn keeping(most: usize, first: Mind, scenario: &Scenario) -> (Self, MindId) {
        let memo = Self {
            records: boxcar::Vec::new(),
            ids: DashMap::default(),
            events: DashMap::default(),
            shelf: Shelf::new(most),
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

    fn record(&self, id: MindId) -> &Record {
        &self.records[id.0 as usize]
    }

    /// The mind's number, and whether it is new.
    fn intern(&self, mind: Mind, origin: Option<(MindId, Cause)>) -> (MindId, bool) {
        let view = fingerprint(&(mind.subject.fingerprint(), &mind.judge.cache));
        if let Some(id) = self.ids.get(&view).map(|id| *id) {
            return (id, false);
        }
        let record = Record {
            origin,
            has_ghost: mind.ghost(mind.subject.books().as_ref()).is_some(),
            slot: Slot::holding(Arc::new(mind)),
            heard: Mutex::default(),
            decisions: OnceLock::new(),
            remembered: OnceLock::new(),
            shown: OnceLock::new(),
            may_rest: OnceLock::new(),
        };
        let mut is_new = false;
        let id = *self.ids.entry(view).or_insert_with(|| {
            is_new = true;
            MindId(self.records.push(record).try_into().expect("memory runs out first"))
        });
        (id, is_new)
    }

    fn shelve(&self, id: MindId) {
        // Every rebuilding can start from the first mind, so that one stays.
        if self.record(id).origin.is_some() {
            self.shelf.admit(id, |id| &self.record(id).slot);
        }
    }

    /// The mind itself, rebuilt from its nearest ancestor at hand if need be.
    fn mind(&self, id: MindId) -> Arc<Mind> {
        let (mut at, mut way) = (id, Vec::new());
        let ancestor = loop {
            let record = self.record(at);
            if let Some(mind) = record.slot.get() {
                break mind;
            }
            let (parent, cause) = record.origin.as_ref().expect("the first mind stays");
            way.push((at, cause));
            at = *parent;
        };
        if way.is_empty() {
            return ancestor;
        }
        let mut mind = Mind::clone(&ancestor);
        while let Some((at, cause)) = way.pop() {
            match cause {
                Cause::Heard(event) => mind.hear(event),
                Cause::Restarted => mind = mind.restarted(),
                Cause::Decided(choice) => {
                    let (subject, actions) = mind.subject.choices().swap_remove(*choice as usize);
                    actions.iter().for_each(|action| mind.judge.cache.apply(action));
                    mind.subject = subject;
                }
            }
            // Its relatives are likely to be asked for next, and can then start from here.
            if way.len() >= 4 && way.len().is_power_of_two() {
                self.keep(at, mind.clone());
            }
        }
        self.keep(id, mind)
    }

    fn keep(&self, id: MindId, mind: Mind) -> Arc<Mind> {
        let mind = Arc::new(mind);
        self.record(id).slot.fill(mind.clone());
        self.shelve(id);
        mind
    }

    /// Moves along the step that `key` stands for, which is taken only if it is new.
    fn follow(&self, id: &mut MindId, key: u64, take: impl FnOnce(&Mind) -> (Mind, Cause)) {
        let heard = &self.record(*id).heard;
        let known = lock(heard).iter().find(|(other, _)| *other == key).map(|(_, next)| *next);
        *id = known.unwrap_or_else(|| {
            let (mind, cause) = take(&self.mind(*id));
            let (next, is_new) = self.intern(mind, Some((*id, cause)));
            // A mind whose decision is forced is passed through, and is never needed again.
            if is_new && !self.batching && self.decisions(next).len() == 1 {
                self.record(next).slot.take();
            } else if is_new {
                self.shelve(next);
            }
            lock(heard).push((key, next));
            next
        });
    }

    fn decisions(&self, id: MindId) -> &[Decision] {
        self.record(id).decisions.get_or_init(|| {
            let mind = self.mind(id);
            let judged = |((subject, actions), choice): ((_, Vec<Action>), u32)| {
                let mut judge = mind.judge.clone();
                let violation = watch(&mut judge, &actions).err().map(Box::new);
                let (next, is_new) =
                    self.intern(Mind { subject, judge }, Some((id, Cause::Decided(choice))));
                if is_new {
                    self.shelve(next);
                }
                Decision { next, actions: actions.into(), violation }
            };
            mind.subject.choices().into_iter().zip(0..).map(judged).collect()
        })
    }
}

impl Minds for Memo {
    type Handle = MindId;

    fn hear(&self, id: &mut MindId, delivery: &Delivery, world: &World) {
        let key = fingerprint(delivery);
        self.follow(id, key, |mind| {
            let event =
                self.events.entry(key).or_insert_with(|| Arc::new(world.event(delivery))).clone();
            let mut mind = mind.clone();
            mind.hear(&event);
            (mind, Cause::Heard(event))
        });
    }

    fn restart(&self, id: &mut MindId) {
        self.follow(id, RESTART, |mind| (mind.restarted(), Cause::Restarted));
    }

    fn choices(&self, id: &MindId) -> usize {
        self.decisions(*id).len()
    }

    fn decide(
        &self,
        id: &mut MindId,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation> {
        let decision = &self.decisions(*id)[choice];
        perform(&decision.actions);
        *id = decision.next;
        decision.violation.as_deref().cloned().map_or(Ok(()), Err)
    }

    fn knows(&self, id: &MindId, pod: PodId) -> bool {
        let remembered = self.record(*id).remembered.get_or_init(|| {
            let mind = self.mind(*id);
            let ledger = mind.subject.books();
            let mut pods: Vec<_> = mind.remembered(ledger.as_ref()).filter_map(PodId::of).collect();
            pods.sort_unstable();
            pods.dedup();
            pods.into()
        });
        remembered.binary_search(&pod).is_ok()
    }

    fn ghost(&self, id: &MindId) -> Option<Uid> {
        let mind = self.record(*id).has_ghost.then(|| self.mind(*id))?;
        mind.ghost(mind.subject.books().as_ref())
    }

    fn shows(&self, id: &MindId, situation: Situation) -> bool {
        let bit = |situation: &Situation| 1 << *situation as u16;
        let shown = self.record(*id).shown.get_or_init(|| {
            let mind = self.mind(*id);
            let shown = self.situations.iter().filter(|situation| mind.shows(**situation));
            shown.fold(0, |bits, situation| bits | bit(situation))
        });
        shown & bit(&situation) != 0
    }

    fn at_rest(&self, id: &MindId) -> Result<(), Violation> {
        let verdict = || self.mind(*id).judge.at_rest();
        if *self.record(*id).may_rest.get_or_init(|| verdict().is_ok()) {
            Ok(())
        } else {
            verdict()
        }
    }

    fn open(&self, id: &MindId) -> impl Deref<Target = Mind> {
        self.mind(*id)
    }

    fn books(&self, id: &MindId) -> Option<Ledger> {
        self.mind(*id).subject.books()
    }
}
