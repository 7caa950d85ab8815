//! Kueue's queues and cycles as a state machine.

use std::cmp::Reverse;

use super::abstraction;
use super::cycle::{Eviction, Rule};
use super::queues::{Queues, Status};
use super::setup::Setup;
use crate::schedulers::choices::{Choices, Truncation};
use crate::schedulers::model::{
    CycleOutcome, Granularity, Model, PodIndex, Timestamp, Update, Write,
};

/// From so many workloads on, their [`abstraction`] is searched first.
const FEWEST_ABSTRACTED: usize = 5;

#[derive(Debug)]
pub(super) struct Kueue(pub Setup);

impl Kueue {
    pub fn abstracted(&self) -> Self {
        Self(Setup { is_abstract: true, ..self.0.clone() })
    }

    /// Every outcome of a rule.
    fn apply(&self, rule: Rule, before: &Queues) -> Vec<CycleOutcome<Queues>> {
        let outcomes = Choices::outcomes(&self.0.truncation, |choices| {
            let mut after = before.clone();
            (rule(&mut after, &self.0, choices), after)
        });
        let outcome = |(evictions, after): (Vec<Eviction>, Queues)| {
            let admitted = after.admitted.iter().filter(|it| !before.admitted.contains(it));
            let binds = admitted.map(|workload| Write::Bind(PodIndex::whole(*workload), 0));
            let evict = |(victim, claimant)| Write::Evict(PodIndex::whole(victim), Some(claimant));
            CycleOutcome { writes: binds.chain(evictions.into_iter().map(evict)).collect(), after }
        };
        outcomes.into_iter().map(outcome).collect()
    }
}

impl Model for Kueue {
    type State = Queues;

    const GRANULARITY: Granularity = Granularity::Workloads;

    fn workloads(&self) -> usize {
        self.0.workloads.len()
    }

    fn pods(&self, workload: usize) -> Vec<PodIndex> {
        vec![PodIndex::whole(workload)]
    }

    fn start(&self) -> Queues {
        Queues::new(&self.0)
    }

    fn observe(&self, queues: &mut Queues, update: Update) {
        if let Update::Submitted(workload) | Update::Gone(PodIndex { workload, .. }) = update {
            queues.queue(&self.0, workload);
        }
    }

    fn has_workload(&self, queues: &Queues, workload: usize) -> bool {
        !queues.is(workload, Status::Absent)
    }

    fn has_pod(&self, queues: &Queues, pod: PodIndex) -> bool {
        !matches!(queues.status[pod.workload], Status::Absent | Status::Gone)
    }

    fn leaving(&self, queues: &Queues) -> Vec<PodIndex> {
        let evicted = |workload: &usize| queues.is(*workload, Status::Evicted);
        (0..self.workloads()).filter(evicted).map(PodIndex::whole).collect()
    }

    fn cycle_outcomes(&self, queues: &Queues) -> Vec<CycleOutcome<Queues>> {
        self.apply(if self.0.is_abstract { abstraction::cycle } else { Queues::cycle }, queues)
    }

    fn truncation(&self) -> &Truncation {
        &self.0.truncation
    }

    fn agrees_with_timestamps(&self, queues: &Queues, time: &dyn Fn(usize) -> Timestamp) -> bool {
        let key = |at: &usize| (Reverse(self.0.workloads[*at].priority), time(*at));
        queues.admitted.is_sorted_by_key(key)
    }

    fn awaits_requeue(&self, queues: &Queues) -> bool {
        queues.released
    }

    fn has_parked(&self, queues: &Queues) -> bool {
        queues.status.contains(&Status::Parked)
    }

    fn requeue_outcomes(&self, queues: &Queues) -> Vec<CycleOutcome<Queues>> {
        let batch = if self.0.is_abstract { abstraction::batch } else { Queues::requeue };
        if queues.released { self.apply(batch, queues) } else { Vec::new() }
    }

    fn unpark(&self, queues: &mut Queues) {
        queues.unpark();
    }

    fn canonicalize(&self, queues: &mut Queues) {
        if self.0.is_abstract {
            abstraction::canonicalize(queues, &self.0);
        }
    }

    fn previous_equal(&self, workload: usize) -> Option<usize> {
        (0..workload).rfind(|other| self.0.class(*other) == self.0.class(workload))
    }

    fn abstraction(&self) -> Option<Self> {
        (self.workloads() >= FEWEST_ABSTRACTED).then(|| self.abstracted())
    }
}
