//! Kueue without watches.

use std::cmp::Reverse;

use quiesce_api::manifest::{ManifestError, Manifests};

use super::cycle::{Queues, Rule, Status};
use super::quota::Setup;
use crate::rules::choices::{Choices, Overflow};
use crate::rules::sketch::{Deed, Member, Pace, Round, Sketch, Stamp};

pub(in crate::rules) struct Cycles(Setup);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::rules) struct State(Queues);

impl Cycles {
    pub fn new(manifests: &Manifests) -> Result<Self, ManifestError> {
        Ok(Self(Setup::new(manifests)?.without_idle_pools()))
    }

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
        let evicted = |workload: &usize| state.0.status[*workload] == Status::Evicted;
        (0..self.workloads()).filter(evicted).map(Member::whole).collect()
    }

    fn exit(&self, state: &mut State, member: Member) {
        state.0.queue(&self.0, member.workload);
    }

    fn rounds(&self, state: &State) -> Vec<Round<State>> {
        self.apply(Queues::cycle, state)
    }

    fn awaits_batch(&self, state: &State) -> bool {
        state.0.released
    }

    fn batches(&self, state: &State) -> Vec<Round<State>> {
        if state.0.released { self.apply(Queues::requeue, state) } else { Vec::new() }
    }

    fn unpark(&self, state: &mut State) {
        state.0.unpark();
    }

    fn fits_stamps(&self, state: &State, stamp: &dyn Fn(usize) -> Stamp) -> bool {
        let key = |at: &usize| (Reverse(self.0.workloads[*at].priority), stamp(*at));
        state.0.admitted.is_sorted_by_key(key)
    }

    fn overflow(&self) -> &Overflow {
        &self.0.overflow
    }
}
