//! Volcano without watches. A bound pod runs at once.

use std::time::Instant;

use quiesce_api::manifest::{ManifestError, Manifests};

use super::config::Version;
use super::session::{Cluster, Leaning, Phase, Setup, Status, Task};
use crate::rules::choices::Overflow;
use crate::rules::screen::{Outlook, Screen};
use crate::rules::sketch::{Deed, Member, Pace, Round, Sketch, Study};

pub(in crate::rules) struct Sessions(Setup);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::rules) struct State {
    cluster: Cluster,
    /// Jobs whose controllers wait to be told of their enqueueing.
    unannounced: Vec<usize>,
}

impl Sessions {
    pub fn new(
        manifests: &Manifests,
        version: Version,
        names_all: bool,
    ) -> Result<Self, ManifestError> {
        Ok(Self(Setup { names_all, ..Setup::new(manifests, version)? }))
    }

    fn arrived(&self, state: &State, job: usize, place: usize) -> State {
        let mut next = state.clone();
        next.cluster.jobs.insert(place, (job, Phase::Pending));
        next.unannounced.extend(self.0.jobs[job].awaits_admission.then_some(job));
        next.unannounced.sort_unstable();
        next
    }
}

/// For workloads that can loop, a way of scoring nodes under which they cannot, if one is found.
pub(in crate::rules) fn saving_scores(
    manifests: &Manifests,
    version: Version,
    deadline: Option<Instant>,
) -> Result<Option<&'static str>, ManifestError> {
    for (leaning, words) in [(Leaning::Pack, "fullest"), (Leaning::Spread, "emptiest")] {
        let setup = Setup { leaning: Some(leaning), ..Setup::new(manifests, version)? };
        setup.overflow.give_up_at(deadline);
        if Screen.of(&Sessions(setup)).0 != Outlook::Suspect {
            return Ok(Some(words));
        }
    }
    Ok(None)
}

fn member(task: &Task) -> Member {
    Member { workload: task.job, role: task.role, index: task.index }
}

impl Sketch for Sessions {
    type State = State;

    const PACE: Pace = Pace::Sessions;

    fn start(&self) -> State {
        State::default()
    }

    fn workloads(&self) -> usize {
        self.0.jobs.len()
    }

    fn members(&self, workload: usize) -> Vec<Member> {
        let mut members = Vec::new();
        for (role, spec) in self.0.jobs[workload].roles.iter().enumerate() {
            members.extend((0..spec.replicas).map(|index| Member { workload, role, index }));
        }
        members
    }

    fn submit(&self, state: &mut State, job: usize) {
        let queue = |job: usize| self.0.jobs[job].queue;
        let place = state.cluster.jobs.partition_point(|(other, _)| queue(*other) <= queue(job));
        *state = self.arrived(state, job, place);
    }

    fn submissions(&self, state: &State, job: usize) -> Vec<State> {
        let places = self.0.places(&state.cluster, job);
        places.into_iter().map(|place| self.arrived(state, job, place)).collect()
    }

    fn vacancies(&self, state: &State) -> Vec<Member> {
        let jobs = state.cluster.jobs.iter().map(|(job, _)| *job);
        let slots =
            jobs.filter(|job| !state.unannounced.contains(job)).flat_map(|job| self.members(job));
        slots.filter(|slot| state.cluster.tasks.iter().all(|task| member(task) != *slot)).collect()
    }

    fn create(&self, state: &mut State, new: Member) {
        let at = state.cluster.tasks.partition_point(|task| member(task) < new);
        state.cluster.tasks.insert(at, Task::pending(new.workload, new.role, new.index));
    }

    fn leaving(&self, state: &State) -> Vec<Member> {
        let tasks = state.cluster.tasks.iter();
        tasks.filter(|task| matches!(task.status, Status::Releasing(_))).map(member).collect()
    }

    fn exit(&self, state: &mut State, gone: Member) {
        state.cluster.tasks.retain(|task| member(task) != gone);
    }

    fn rounds(&self, state: &State) -> Vec<Round<State>> {
        let round = |mut cluster: Cluster| {
            let mut unannounced = state.unannounced.clone();
            let enqueued = |job: &mut usize| !cluster.jobs.contains(&(*job, Phase::Pending));
            let mut deeds: Vec<_> =
                unannounced.extract_if(.., enqueued).map(Deed::Enqueue).collect();
            for task in &mut cluster.tasks {
                if let Status::Binding(node) = task.status {
                    task.status = Status::Running(node);
                    deeds.push(Deed::Bind(member(task), node));
                }
                deeds.extend(task.yields_to.take().map(|_| Deed::Evict(member(task))));
            }
            Round { deeds, after: State { cluster, unannounced } }
        };
        self.0.sessions(state.cluster.clone()).into_iter().map(round).collect()
    }

    fn blur(&self, state: &mut State) {
        for alike in state.cluster.tasks.chunk_by_mut(|a, b| (a.job, a.role) == (b.job, b.role)) {
            alike.sort_by_key(|task| (task.status, task.nominated));
            alike.iter_mut().zip(0..).for_each(|(task, index)| task.index = index);
        }
    }

    fn overflow(&self) -> &Overflow {
        &self.0.overflow
    }
}
