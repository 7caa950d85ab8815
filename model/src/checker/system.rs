//! The world, a scheduler and the judge as one transition system.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Action, Event, Ledger, Uid};

use crate::checker::judged::{JudgedId, JudgedSubject, Memo, Stepper};
use crate::environment::{ClientBehaviour, Effects, Origin, PodId, Step, World};
use crate::scenario::{Scenario, ScenarioError, Situation};
use crate::spec::property::judge::Judge;
use crate::spec::property::{Property, Violation};
use crate::subject::DynSubject;

/// Forced decisions are folded into the step that causes them, up to this many.
const MAX_FOLDED: usize = 10_000;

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

#[derive(PartialEq, Hash)]
pub(crate) struct State<H = JudgedId> {
    pub world: World,
    pub judged: H,
    /// A state that breaks a property has no successors.
    pub broken: Option<Arc<Violation>>,
}

impl Clone for State {
    fn clone(&self) -> Self {
        Self { world: self.world.clone(), judged: self.judged, broken: self.broken.clone() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.world.clone_from(&source.world);
        (self.judged, self.broken) = (source.judged, source.broken.clone());
    }
}

pub(crate) struct System<M = Memo> {
    pub stepper: M,
    pub promised: BTreeSet<Property>,
    /// What passed while the scheduler started.
    pub prelude: Vec<Exchange>,
}

type Log<'a, 'b> = &'a mut Option<&'b mut Vec<Exchange>>;

/// Whether any of these steps is the system's own.
fn has_system_step(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.origin() == Origin::System)
}

impl<M: Stepper> System<M> {
    /// The system and its first state. `stepper` is given the scheduler before any event.
    pub fn start(
        scenario: &Scenario,
        subject: &dyn DynSubject,
        promised: &BTreeSet<Property>,
        stepper: impl FnOnce(JudgedSubject, &Scenario) -> (M, M::Handle),
    ) -> Result<(Self, State<M::Handle>), ScenarioError> {
        let mut world = World::new(scenario)?;
        world.client = ClientBehaviour {
            pins_writes: subject.pins_writes(),
            fences: subject.fences(),
            keeps_record: subject.record().is_some(),
        };
        let judge = Judge::new(promised.clone());
        let (stepper, judged) =
            stepper(JudgedSubject { subject: subject.clone_box(), judge }, scenario);
        let system = Self { stepper, promised: promised.clone(), prelude: Vec::new() };
        let (effects, mut prelude) = (world.begin(), Vec::new());
        let mut first = State { world, judged, broken: None };
        system.apply_effects(&mut first, effects, &mut Some(&mut prelude));
        Ok((Self { prelude, ..system }, first))
    }

    /// Every step that is enabled, and how many of the first of them can be taken next. A
    /// scheduler that does not batch decides before anything else happens; the other steps stay
    /// enabled as far as fairness is concerned.
    pub fn enabled(&self, state: &State<M::Handle>, steps: &mut Vec<Step>) -> usize {
        steps.clear();
        if state.broken.is_some() {
            return 0;
        }
        let decisions = self.stepper.choices(&state.judged);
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
        state: &mut State<M::Handle>,
        step: &Step,
        mut log: Option<&mut Vec<Exchange>>,
    ) -> bool {
        if let Step::Decide(choice) = step {
            self.decide(state, *choice as usize, &mut log);
        }
        let effects = state.world.apply(step, |pod| self.stepper.remembers(&state.judged, pod));
        let evicted = effects.evicted;
        self.apply_effects(state, effects, &mut log);
        evicted
    }

    fn apply_effects(&self, state: &mut State<M::Handle>, effects: Effects, log: Log) {
        for violation in effects.violations {
            self.fail(state, violation);
        }
        if effects.restarted {
            if let Some(log) = log {
                log.push(Exchange::Restart);
                log.extend(self.stepper.handover(&state.judged).map(Exchange::Event));
            }
            self.stepper.restart(&mut state.judged);
        }
        self.fold_decisions(state, log);
        for delivery in &effects.deliveries {
            if let Err(violation) = self.stepper.deliver(&mut state.judged, delivery, &state.world)
            {
                self.fail(state, violation);
            }
            if let Some(log) = log {
                log.push(Exchange::Event(state.world.event(delivery)));
            }
            if let Some(uid) = self.stepper.deleted_pod_kept(&state.judged) {
                let who = name(&state.world, &uid);
                let because =
                    format!("the scheduler keeps or queues {who}, which it knows to be deleted");
                self.fail(state, Property::NoDeletedScheduled.broken(because));
            }
            self.fold_decisions(state, log);
        }
        if state.world.script_waits() && self.stepper.choices(&state.judged) == 0 {
            state.world.start_script();
        }
    }

    fn fold_decisions(&self, state: &mut State<M::Handle>, log: Log) {
        for _ in 0..MAX_FOLDED {
            if state.broken.is_some()
                || state.world.scenario().bounds.batching
                || self.stepper.choices(&state.judged) != 1
            {
                return;
            }
            self.decide(state, 0, log);
        }
    }

    fn decide(&self, state: &mut State<M::Handle>, choice: usize, log: Log) {
        let mut on_the_store = Vec::new();
        let verdict = self.stepper.decide(&mut state.judged, choice, |actions| {
            on_the_store.extend(actions.iter().filter_map(|action| state.world.perform(action)));
            if let Some(log) = log {
                log.extend(actions.iter().cloned().map(Exchange::Action));
            }
        });
        for violation in verdict.err().into_iter().chain(on_the_store) {
            self.fail(state, violation);
        }
    }

    fn fail(&self, state: &mut State<M::Handle>, violation: Violation) {
        if state.broken.is_none() && self.promised.contains(&violation.property) {
            state.broken = Some(Arc::new(violation));
        }
    }

    /// Judges a state as terminal, or as part of a fair cycle without evictions.
    pub fn at_rest(&self, state: &State<M::Handle>) -> Result<(), Violation> {
        let if_promised = |found: Option<Violation>| {
            found.filter(|found| self.promised.contains(&found.property)).map_or(Ok(()), Err)
        };
        // While arrivals go on for ever nothing is at rest, and only progress can be asked for.
        if !state.world.scenario().gangs.iter().any(|gang| gang.endless) {
            if let Some(ledger) = self.stepper.ledger(&state.judged) {
                if_promised(ledger_mismatch(&state.world, &ledger))?;
            }
            self.stepper.at_rest(&state.judged)?;
        }
        if_promised(state.world.missed_progress())
    }

    /// Judges a state in which `steps` are enabled: as at rest, if none of them is the system's.
    pub fn verdict(&self, state: &State<M::Handle>, steps: &[Step]) -> Result<(), Violation> {
        match &state.broken {
            Some(violation) => Err(Violation::clone(violation)),
            None if has_system_step(steps) => Ok(()),
            None => self.at_rest(state),
        }
    }

    /// The promised properties that could not be judged, in any state that was reached so far.
    pub fn not_judged(&self, state: &State<M::Handle>) -> BTreeSet<Property> {
        let never_rests = state.world.scenario().gangs.iter().any(|gang| gang.endless);
        let is_unobserved = |property: &Property| match property {
            Property::CacheConverges => never_rests || self.stepper.ledger(&state.judged).is_none(),
            Property::GangWhole | Property::NoLostWakeup | Property::GuaranteeHonoured => {
                never_rests
            }
            _ => false,
        };
        self.promised.iter().copied().filter(is_unobserved).chain(self.cut_short(state)).collect()
    }

    /// Those of them that rest on a search for a placement or for victims, if one was given up.
    pub fn cut_short(&self, state: &State<M::Handle>) -> BTreeSet<Property> {
        use Property::*;
        let was_given_up = self.stepper.has_guessed(&state.judged);
        [
            GangWhole,
            NoLostWakeup,
            GuaranteeHonoured,
            EvictionJustified,
            RoomHeld,
            ReleaseJustified,
            LineKept,
        ]
        .into_iter()
        .filter(|property| was_given_up && self.promised.contains(property))
        .collect()
    }

    pub fn shows(&self, state: &State<M::Handle>, situation: Situation) -> bool {
        state.world.shows(situation).unwrap_or_else(|| self.stepper.shows(&state.judged, situation))
    }
}

fn name(world: &World, uid: &Uid) -> String {
    PodId::of(uid).map_or_else(|| uid.to_string(), |pod| world.name_of(pod))
}

/// How the scheduler's ledger differs from a recount of the store.
fn ledger_mismatch(world: &World, ledger: &Ledger) -> Option<Violation> {
    let truth = world.recount();
    let because = match ledger.pods.symmetric_difference(&truth.pods).next() {
        Some(uid) => format!(
            "the cache and the store disagree for good on whether {} exists",
            name(world, uid)
        ),
        None if *ledger == truth => return None,
        None => format!(
            "the cache charges {:?} {:?}, and a recount {:?} {:?}",
            ledger.nodes, ledger.queues, truth.nodes, truth.queues
        ),
    };
    Some(Property::CacheConverges.broken(because))
}
