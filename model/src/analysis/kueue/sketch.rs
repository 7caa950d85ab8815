//! Kueue without watches.

use std::cmp::Reverse;

use quiesce_api::manifest::{ManifestError, Manifests};

use super::crowd;
use super::cycle::Rule;
use super::queues::{Queues, Status};
use super::setup::Setup;
use crate::analysis::choices::{Choices, Overflow};
use crate::analysis::sketch::{Deed, Member, Pace, Round, Sketch, Stamp};

/// From so many workloads on, they are first looked at as a crowd.
const CROWD: usize = 5;

pub(in crate::analysis) struct Cycles(Setup);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::analysis) struct State(Queues);

impl Cycles {
    pub fn new(manifests: &Manifests) -> Result<Self, ManifestError> {
        Ok(Self(Setup::new(manifests)?))
    }

    pub(super) fn as_crowd(&self) -> Self {
        Self(Setup { is_crowd: true, ..self.0.clone() })
    }

    /// Every outcome of a rule.
    fn apply(&self, rule: Rule, State(before): &State) -> Vec<Round<State>> {
        let outcomes = Choices::outcomes(&self.0.overflow, |choices| {
            let mut after = before.clone();
            (rule(&mut after, &self.0, choices), after)
        });
        let round = |(evictions, after): (Vec<(usize, usize)>, Queues)| {
            let admitted = after.admitted.iter().filter(|it| !before.admitted.contains(it));
            let binds = admitted.map(|workload| Deed::Bind(Member::whole(*workload), 0));
            let evictions = evictions.iter().map(|(victim, _)| Deed::Evict(Member::whole(*victim)));
            Round { deeds: binds.chain(evictions).collect(), after: State(after) }
        };
        outcomes.into_iter().map(round).collect()
    }
}

impl Sketch for Cycles {
    type State = State;

    const PACE: Pace = Pace::Cycles;

    fn start(&self) -> State {
        State(Queues::new(&self.0))
    }

    fn workloads(&self) -> usize {
        self.0.workloads.len()
    }

    fn submit(&self, state: &mut State, workload: usize) {
        state.0.queue(&self.0, workload);
    }

    fn submissions(&self, state: &State, workload: usize) -> Vec<State> {
        if state.0.status[workload] != Status::Absent {
            return Vec::new();
        }
        let mut next = state.clone();
        self.submit(&mut next, workload);
        vec![next]
    }

    fn leaving(&self, state: &State) -> Vec<Member> {
        let evicted = |workload: &usize| state.0.is(*workload, Status::Evicted);
        (0..self.workloads()).filter(evicted).map(Member::whole).collect()
    }

    fn exit(&self, state: &mut State, member: Member) {
        state.0.queue(&self.0, member.workload);
    }

    fn rounds(&self, state: &State) -> Vec<Round<State>> {
        self.apply(if self.0.is_crowd { crowd::cycle } else { Queues::cycle }, state)
    }

    fn awaits_batch(&self, state: &State) -> bool {
        state.0.released
    }

    fn batches(&self, state: &State) -> Vec<Round<State>> {
        let batch = if self.0.is_crowd { crowd::batch } else { Queues::requeue };
        if state.0.released { self.apply(batch, state) } else { Vec::new() }
    }

    fn unpark(&self, state: &mut State) {
        state.0.unpark();
    }

    fn fits_stamps(&self, state: &State, stamp: &dyn Fn(usize) -> Stamp) -> bool {
        let key = |at: &usize| (Reverse(self.0.workloads[*at].priority), stamp(*at));
        state.0.admitted.is_sorted_by_key(key)
    }

    fn blur(&self, state: &mut State) {
        if self.0.is_crowd {
            crowd::blur(&mut state.0, &self.0);
        }
    }

    fn elder_twin(&self, workload: usize) -> Option<usize> {
        (0..workload).rfind(|other| self.0.class(*other) == self.0.class(workload))
    }

    fn coarser(&self) -> Option<Self> {
        (self.workloads() >= CROWD).then(|| self.as_crowd())
    }

    fn overflow(&self) -> &Overflow {
        &self.0.overflow
    }
}
