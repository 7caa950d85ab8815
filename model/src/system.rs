//! The world, a scheduler and the judge as one transition system.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quiesce_api::{Action, Event, Ledger};

use crate::judge::Judge;
use crate::machine::cache::Eviction;
use crate::mind::{Memo, Mind};
use crate::property::{Property, Violation};
use crate::scenario::{Scenario, ScenarioError, Situation};
use crate::subject::{Erased, Subject, fingerprint};
use crate::world::{Effects, Origin, PodId, Step, World};

/// Forced decisions are folded into the step that causes them, up to this many.
const MOST_FOLDED: usize = 10_000;

/// Something that passed between the world and the scheduler during a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exchange {
    /// The scheduler was replaced by a fresh one.
    Restart,
    /// The scheduler was told this.
    Event(Event),
    /// The scheduler did this.
    Action(Action),
}

#[derive(Clone)]
pub(crate) struct State {
    pub world: World,
    pub mind: Arc<Mind>,
    /// A state that breaks a property has no successors.
    pub broken: Option<Arc<Violation>>,
}

pub(crate) struct System {
    pub first: State,
    /// What passed while the scheduler started.
    pub prelude: Vec<Exchange>,
    memo: Mutex<Memo>,
}

impl System {
    /// `remembered` bounds the memo of the scheduler's steps.
    pub fn new<S: Subject>(
        scenario: &Scenario,
        subject: &S,
        promised: &BTreeSet<Property>,
        remembered: usize,
    ) -> Result<Self, ScenarioError> {
        let mut world = World::new(scenario)?;
        world.pins_writes = subject.pins_writes();
        let mut memo = Memo::new(remembered);
        let mind = memo.intern(Box::new(Erased::new(subject)), Judge::new(promised.clone()));
        let (effects, mut prelude) = (world.begin(), Vec::new());
        let mut first = State { world, mind, broken: None };
        first.absorb(effects, &mut memo, &mut Some(&mut prelude));
        Ok(Self { first, prelude, memo: Mutex::new(memo) })
    }

    fn memo(&self) -> MutexGuard<'_, Memo> {
        self.memo.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every step that is enabled, and how many of the first of them can be taken next. A
    /// scheduler that does not batch decides before anything else happens; the other steps stay
    /// enabled as far as fairness is concerned.
    pub fn enabled(&self, state: &State, steps: &mut Vec<Step>) -> usize {
        steps.clear();
        if state.broken.is_some() {
            return 0;
        }
        let decisions = self.memo().decisions(&state.mind).len();
        steps.extend((0..decisions as u32).map(Step::Decide));
        state.world.steps(decisions > 0, steps);
        if decisions > 0 && !state.world.scenario().bounds.batching {
            decisions
        } else {
            steps.len()
        }
    }

    /// Takes a step, and says whether an eviction landed.
    pub fn advance(
        &self,
        state: &mut State,
        step: &Step,
        mut log: Option<&mut Vec<Exchange>>,
    ) -> bool {
        let mut memo = self.memo();
        if let Step::Decide(choice) = step {
            state.decide(*choice as usize, &mut memo, &mut log);
        }
        let effects = state.world.apply(step, |uid| state.mind.knows(uid));
        let evicted = effects.evicted;
        state.absorb(effects, &mut memo, &mut log);
        evicted
    }
}

type Log<'a, 'b> = &'a mut Option<&'b mut Vec<Exchange>>;

/// Whether any of these steps is the system's own.
pub(crate) fn is_restless(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.origin() == Origin::System)
}

impl State {
    fn absorb(&mut self, effects: Effects, memo: &mut Memo, log: Log) {
        effects.violations.into_iter().for_each(|violation| self.fail(violation));
        if effects.restarted {
            self.mind = memo.restart(&self.mind);
            log.iter_mut().for_each(|log| log.push(Exchange::Restart));
        }
        self.fold_decisions(memo, log);
        for delivery in &effects.deliveries {
            self.mind = memo.hear(&self.mind, fingerprint(delivery), || self.world.event(delivery));
            log.iter_mut().for_each(|log| log.push(Exchange::Event(self.world.event(delivery))));
            if let Some(uid) = &self.mind.ghost {
                let who =
                    PodId::of(uid).map_or_else(|| uid.to_string(), |pod| self.world.name_of(pod));
                self.fail(Property::NoDeletedScheduled.broken(format!(
                    "the scheduler keeps or queues {who}, which it knows to be deleted"
                )));
            }
            self.fold_decisions(memo, log);
        }
    }

    fn fold_decisions(&mut self, memo: &mut Memo, log: Log) {
        for _ in 0..MOST_FOLDED {
            if self.broken.is_some()
                || self.world.scenario().bounds.batching
                || memo.decisions(&self.mind).len() != 1
            {
                return;
            }
            self.decide(0, memo, log);
        }
    }

    fn decide(&mut self, choice: usize, memo: &mut Memo, log: Log) {
        let mind = self.mind.clone();
        let decision = &memo.decisions(&mind)[choice];
        decision.actions.iter().for_each(|action| self.world.perform(action));
        log.iter_mut()
            .for_each(|log| log.extend(decision.actions.iter().cloned().map(Exchange::Action)));
        self.mind = decision.next.clone();
        if let Err(violation) = &decision.verdict {
            self.fail(violation.clone());
        }
    }

    fn fail(&mut self, violation: Violation) {
        if self.broken.is_none() && self.mind.judge.promised().contains(&violation.property) {
            self.broken = Some(Arc::new(violation));
        }
    }

    /// Judges this state as terminal, or as part of a fair cycle without evictions.
    pub fn at_rest(&self) -> Result<(), Violation> {
        let judge = &self.mind.judge;
        // While arrivals go on for ever nothing is at rest, and only progress can be asked for.
        if !self.world.scenario().gangs.iter().any(|gang| gang.endless) {
            let drift = self.mind.ledger.as_ref().and_then(|ledger| self.drift(ledger));
            judge.first(drift.map(|because| Property::CacheConverges.broken(because)))?;
            self.mind.at_rest()?;
        }
        judge.first(self.world.missed_progress())
    }

    fn drift(&self, ledger: &Ledger) -> Option<String> {
        let truth = self.world.recount();
        if let Some(uid) = ledger.pods.symmetric_difference(&truth.pods).next() {
            let who = PodId::of(uid).map_or_else(|| uid.to_string(), |pod| self.world.name_of(pod));
            return Some(format!(
                "the cache and the store disagree for good on whether {who} exists"
            ));
        }
        (*ledger != truth).then(|| {
            format!(
                "the cache charges {:?} {:?}, and a recount {:?} {:?}",
                ledger.nodes, ledger.queues, truth.nodes, truth.queues
            )
        })
    }

    pub fn shows(&self, situation: Situation) -> bool {
        let cache = &self.mind.judge.cache;
        match situation {
            Situation::Claim => cache.pods.values().any(|known| known.claimed.is_some()),
            Situation::Hold => !cache.hold.is_empty(),
            Situation::PartialGang => cache.gangs().iter().any(|gang| gang.is_partial()),
            Situation::RefusedBind => {
                cache.memories.values().any(|memory| memory.refused_at.is_some())
            }
            Situation::RefusedEviction => {
                cache.pods.values().any(|known| known.eviction == Eviction::Refused)
            }
            _ => self.world.shows(situation),
        }
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.world, self.mind.fingerprint, &self.broken).hash(hasher);
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (&self.world, self.mind.fingerprint, &self.broken)
            == (&other.world, other.mind.fingerprint, &other.broken)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cache = &self.mind.judge.cache;
        let claims = cache
            .pods
            .values()
            .filter_map(|known| Some(format!("{} on {}", known.pod.name, known.claimed.as_ref()?)));
        let hold = cache.hold.iter().map(|place| format!("{} on {}", place.pod.name, place.node));
        f.debug_struct("State")
            .field("world", &self.world)
            .field("room held for claimants", &claims.collect::<Vec<_>>())
            .field("room held for the head of the line", &hold.collect::<Vec<_>>())
            .field("broken", &self.broken.as_ref().map(ToString::to_string))
            .finish()
    }
}
