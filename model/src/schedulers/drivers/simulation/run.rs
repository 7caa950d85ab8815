//! One run of a model against a clock.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::plan::Plan;
use crate::schedulers::model::{CycleOutcome, Granularity, Model, PodIndex, Update, Write};

/// How many steps a run may take for each pod, counting at least ten.
const STEPS_PER_POD: usize = 500;

/// A scheduler of pods waits a second after each cycle, which takes a while to write its statuses.
const PERIOD_MS: Range<u32> = 1000..1250;
/// From a change until a scheduler of whole workloads has reacted to it.
const WAKE_UP_MS: Range<u32> = 5..40;
pub(crate) const REQUEUE_MS: u32 = 1000;
/// From rest until the next arrival.
const PAUSE_MS: Range<u32> = 2000..3000;
/// From a write to the reaction of a kubelet or a controller.
const REACTION_MS: Range<u32> = 20..300;
/// From the start of a session until its evictions are seen.
const EVICTION_MS: Range<u32> = 20..250;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Exit(PodIndex),
    Restart(usize),
    Create(PodIndex),
    Requeue,
    Cycle,
}

pub(super) struct Run<'a, M: Model> {
    model: &'a M,
    plan: &'a Plan,
    random: &'a mut ChaCha8Rng,
    state: M::State,
    now: u32,
    due: BTreeMap<Event, u32>,
    /// When each workload was last admitted.
    admitted: BTreeMap<usize, u32>,
    uids: Vec<u32>,
    /// The pods that controllers are late with.
    withheld: BTreeSet<PodIndex>,
    /// The workloads that their controllers have restarted.
    restarted: BTreeSet<usize>,
    /// The order of the input does not say how old the queues are.
    draws_ages: bool,
}

impl<'a, M: Model> Run<'a, M> {
    pub fn new(model: &'a M, plan: &'a Plan, random: &'a mut ChaCha8Rng) -> Self {
        let (due, admitted, withheld, restarted, now, draws_ages) = Default::default();
        let mut uids: Vec<u32> = plan.times.iter().map(|_| random.random()).collect();
        let mut ordered: Vec<_> = plan.uid_order.iter().map(|workload| uids[*workload]).collect();
        ordered.sort_unstable();
        for (workload, uid) in plan.uid_order.iter().zip(ordered) {
            uids[*workload] = uid;
        }
        let state = model.start();
        Self {
            model,
            plan,
            random,
            state,
            now,
            due,
            admitted,
            uids,
            withheld,
            restarted,
            draws_ages,
        }
    }

    pub fn with_queues_of_any_age(self) -> Self {
        Self { draws_ages: true, ..self }
    }

    /// How many scheduling cycles evict after the last arrival, up to `most`.
    pub fn laps(mut self, most: usize) -> usize {
        let (mut arrivals, mut laps) = (self.plan.order.iter().enumerate(), 0);
        let truncation = self.model.truncation();
        let most_steps = STEPS_PER_POD * self.model.size().max(10);
        for _ in (0..most_steps).take_while(|_| !truncation.is_late()) {
            let next = self.due.iter().map(|(event, at)| (*at, *event)).min();
            let before = self.state.clone();
            if let Some((at, event)) = next {
                self.now = at;
                self.due.remove(&event);
                laps += usize::from(self.perform(event));
            } else if let Some((turn, &workload)) = arrivals.next() {
                (self.now, laps) = (self.now + self.random.random_range(PAUSE_MS), 0);
                if self.plan.order[..turn].contains(&workload) {
                    self.withheld.retain(|pod| pod.workload != workload);
                } else {
                    let last = self.model.pods(workload).into_iter().rev();
                    self.withheld.extend(last.take(self.plan.late[workload] as usize));
                    self.submit(workload);
                }
            } else {
                break;
            }
            if laps == most {
                break;
            }
            self.schedule_reactions(self.state != before);
        }
        laps
    }

    fn submit(&mut self, workload: usize) {
        let ways = self.draws_ages.then(|| self.model.submissions(&self.state, workload));
        match ways.as_ref().and_then(|ways| ways.choose(self.random)) {
            Some(state) => self.state = state.clone(),
            None => self.model.observe(&mut self.state, Update::Submitted(workload)),
        }
    }

    /// Returns whether anything was evicted.
    fn perform(&mut self, event: Event) -> bool {
        let outcomes = match event {
            Event::Cycle => self.model.likely_outcomes(&self.state, &mut || self.random.random()),
            Event::Restart(workload) => {
                self.model.restart(&mut self.state, workload);
                self.restarted.insert(workload);
                for pod in self.model.leaving(&self.state) {
                    self.let_leave(pod);
                }
                return false;
            }
            Event::Requeue => {
                self.model.unpark(&mut self.state);
                return false;
            }
            Event::Create(pod) => {
                if self.model.missing_pods(&self.state).contains(&pod) {
                    self.model.observe(&mut self.state, Update::Created(pod));
                }
                return false;
            }
            Event::Exit(pod) => {
                self.model.exit(&mut self.state, pod);
                if self.model.missing_pods(&self.state).contains(&pod) {
                    let gap = self.plan.times[pod.workload].1;
                    self.after(gap + 20..gap + 150, Event::Create(pod));
                }
                return false;
            }
        };
        let outcome = self.choose(outcomes);
        for write in &outcome.writes {
            match *write {
                Write::Bind(pod, _) if M::GRANULARITY == Granularity::Workloads => {
                    self.admitted.insert(pod.workload, self.now);
                }
                Write::Evict(pod, _) => self.let_leave(pod),
                _ => {}
            }
        }
        let evicts = outcome.evicts();
        self.state = outcome.after;
        evicts
    }

    /// A Job starts even if the very next cycle evicts it, so that one too takes its time.
    fn let_leave(&mut self, pod: PodIndex) {
        let exit = self.plan.times[pod.workload].0;
        let lag = if M::GRANULARITY == Granularity::Pods { EVICTION_MS } else { REACTION_MS };
        self.after(exit + lag.start..exit + lag.end, Event::Exit(pod));
    }

    /// The clock and the UIDs decide what they can, and chance the rest.
    fn choose(&mut self, mut outcomes: Vec<CycleOutcome<M::State>>) -> CycleOutcome<M::State> {
        outcomes.shuffle(self.random);
        let fits = |outcome: &CycleOutcome<M::State>| {
            let stamp = |workload: usize| {
                let is_new = outcome.writes.contains(&Write::Bind(PodIndex::whole(workload), 0));
                let earlier = self.admitted.get(&workload).filter(|_| !is_new);
                // Of one second, the lowest UID counts as the newest.
                (earlier.unwrap_or(&self.now) / 1000, !self.uids[workload])
            };
            self.model.agrees_with_timestamps(&outcome.after, &stamp)
        };
        outcomes.swap_remove(outcomes.iter().position(fits).unwrap_or(0))
    }

    fn schedule_reactions(&mut self, changed: bool) {
        for pod in self.model.missing_pods(&self.state) {
            if !self.withheld.contains(&pod) {
                let is_again = self.restarted.contains(&pod.workload);
                let gap = if is_again { self.plan.times[pod.workload].1 } else { 0 };
                self.after(gap + REACTION_MS.start..gap + REACTION_MS.end, Event::Create(pod));
            }
        }
        for workload in self.model.pending_restarts(&self.state) {
            self.after(REACTION_MS, Event::Restart(workload));
        }
        if self.model.awaits_requeue(&self.state) {
            self.after(REQUEUE_MS..REQUEUE_MS + 1, Event::Requeue);
        }
        match M::GRANULARITY {
            Granularity::Pods if changed || !self.due.is_empty() => {
                self.after(PERIOD_MS, Event::Cycle)
            }
            Granularity::Workloads if changed => self.after(WAKE_UP_MS, Event::Cycle),
            _ => {}
        }
    }

    /// An event that is already due keeps its time.
    fn after(&mut self, delay: Range<u32>, event: Event) {
        self.due.entry(event).or_insert_with(|| self.now + self.random.random_range(delay));
    }
}
