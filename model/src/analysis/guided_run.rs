//! A counterexample without a search: one run of the checker's world that keeps to a timing, until
//! a state comes back.

use std::collections::BTreeMap;
use std::time::Instant;

use foldhash::{HashMap, HashMapExt};
use quiesce_api::{GangId, QueueName};

use super::problem::Problem;
use super::{ExternalEvent, Timing};
use crate::checker::judged::Stepper;
use crate::checker::system::{State, System};
use crate::subject::fingerprint;
use crate::{Counterexample, Property, Scenario, Step};

/// How many rounds a run waits for rest, or for a state to come back.
const MOST_ROUNDS: usize = 200;
/// From one round to the next.
const PERIOD_MS: u32 = 1100;

/// The loop that the timing leads into, and how many states are on the way. A steady loop lasts
/// whichever way the rounds go, so they always take their first outcome, or always their last.
pub(super) fn find_loop(
    problem: &Problem,
    timing: &Timing,
    deadline: Option<Instant>,
) -> Option<(Counterexample, usize)> {
    let Problem { scenario, subject, promises, .. } = problem;
    let (system, first) = subject.system(scenario, promises).ok()?;
    [false, true].into_iter().find_map(|takes_last| {
        let (steps, waits, withheld, evictions) = Default::default();
        let (system, state) = (&system, first.clone());
        let mut run = GuidedRun {
            system,
            scenario,
            timing,
            deadline,
            takes_last,
            state,
            steps,
            waits,
            withheld,
            evictions,
        };
        let start = run.follow_events()?;
        let (states, cycle) = (run.steps.len() + 1, run.steps.split_off(start));
        let violation = run.state.broken.as_deref().cloned().unwrap_or_else(|| {
            Property::NoLivelock.broken("pods are evicted for ever, with nothing changing outside")
        });
        Some((Counterexample::replay(system, &first, violation, run.steps, cycle), states))
    })
}

struct GuidedRun<'a> {
    system: &'a System,
    scenario: &'a Scenario,
    timing: &'a Timing,
    deadline: Option<Instant>,
    takes_last: bool,
    state: State,
    steps: Vec<Step>,
    /// For each exit and re-creation that is due, how many rounds have passed it by.
    waits: BTreeMap<Step, u32>,
    /// For a gang, the slot from which on its controller is late.
    withheld: BTreeMap<usize, usize>,
    evictions: usize,
}

impl GuidedRun<'_> {
    /// Returns at which step the cycle starts.
    fn follow_events(&mut self) -> Option<usize> {
        let mut queues = Vec::new();
        for event in &self.timing.events {
            match event {
                ExternalEvent::Submit { workload, late_pods } => {
                    self.submit(workload, *late_pods, &mut queues)?
                }
                ExternalEvent::Complete { workload } => {
                    _ = self.withheld.remove(&self.gang(workload)?)
                }
            }
            if let Some(start) = self.run() {
                return self.withheld.is_empty().then_some(start);
            }
        }
        None
    }

    /// `queues` are those that have had jobs.
    fn submit(&mut self, name: &GangId, late: u32, queues: &mut Vec<QueueName>) -> Option<()> {
        let gang = self.gang(name)?;
        if late > 0 {
            let end: u32 = self.scenario.gangs[..=gang].iter().map(|gang| gang.size()).sum();
            self.withheld.insert(gang, (end - late) as usize);
        }
        self.take(Step::Arrive(gang as u16));
        // The scheduler's first decision is how old the job's queue is.
        let (queue, mut place) = (self.scenario.gangs[gang].queue(), 0);
        if !queues.contains(&queue) {
            let age = |queue: &QueueName| self.timing.queues.iter().position(|it| it == queue);
            place = queues.iter().filter(|other| age(other) < age(&queue)).count();
            queues.push(queue);
        }
        self.take(Step::Decide(place as u32));
        Some(())
    }

    /// Goes on until the cluster rests, or else returns at which step a cycle that evicts starts.
    /// The cycle is fair, since whatever is due happens within a few rounds.
    fn run(&mut self) -> Option<usize> {
        let mut seen = HashMap::new();
        for _ in 0..MOST_ROUNDS {
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
            self.catch_up();
            if self.state.broken.is_some() {
                return Some(self.steps.len());
            }
            let now = (self.steps.len(), self.evictions);
            if let Some((start, evictions)) =
                seen.insert(fingerprint(&(&self.state, &self.waits)), now)
            {
                return (evictions < self.evictions).then_some(start);
            }
            if let Some(last) = self.system.stepper.choices(&self.state.judged).checked_sub(1) {
                self.take(Step::Decide(if self.takes_last { last as u32 } else { 0 }));
            }
            for rounds in self.waits.values_mut() {
                *rounds += 1;
            }
        }
        None
    }

    /// Takes every step of the world whose time has come.
    fn catch_up(&mut self) {
        let mut due = Vec::new();
        while self.state.broken.is_none() {
            due.clear();
            self.state.world.steps(true, &mut due);
            let delays: Vec<_> = due.iter().filter_map(|it| Some((it, self.delay(it)?))).collect();
            self.waits.retain(|step, _| due.contains(step));
            let mut waited = |step: &Step| *self.waits.entry(step.clone()).or_default();
            let Some((step, _)) = delays.into_iter().find(|(step, delay)| waited(step) >= *delay)
            else {
                return;
            };
            self.waits.remove(step);
            self.take(step.clone());
        }
    }

    /// How many rounds pass a step by; nothing for one that waits for an external event.
    fn delay(&self, step: &Step) -> Option<u32> {
        let owner = |slot: u16| {
            let mut end = 0;
            self.scenario.gangs.iter().position(|gang| {
                end += gang.size();
                u32::from(slot) < end
            })
        };
        match step {
            Step::Arrive(_) => None,
            Step::Exit(pod) => Some(self.timing.delays[owner(pod.slot)?].exit_ms / PERIOD_MS),
            Step::Create(slot) => match (owner(*slot)?, usize::from(*slot)) {
                (gang, slot) if self.withheld.get(&gang).is_some_and(|late| slot >= *late) => None,
                _ if self.evictions == 0 => Some(0),
                (gang, _) => Some(self.timing.delays[gang].gap_ms / PERIOD_MS),
            },
            _ => Some(0),
        }
    }

    fn take(&mut self, step: Step) {
        self.evictions += usize::from(self.system.advance(&mut self.state, &step, None));
        self.steps.push(step);
    }

    fn gang(&self, name: &GangId) -> Option<usize> {
        self.scenario.gangs.iter().position(|gang| gang.name == *name)
    }
}
