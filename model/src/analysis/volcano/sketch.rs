//! Volcano without watches. A bound pod runs at once.

use std::time::Instant;

use quiesce_api::manifest::{ManifestError, Manifests};

use super::config::Version;
use super::controller::Controller;
use super::session::{Cluster, Phase, Status, Task};
use super::setup::{Job, Leaning, Role, Setup};
use crate::analysis::choices::{Choices, Overflow};
use crate::analysis::screen::{Outlook, Screen};
use crate::analysis::sketch::{Deed, Member, Pace, Round, Sketch, Study};

/// With more pods than this, a run against a clock draws one outcome of a session and lists none.
const MOST_LISTED: usize = 8;
/// So many twins are worth a first look without their ages.
const CROWD: usize = 3;

pub(in crate::analysis) struct Sessions(pub(super) Setup);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::analysis) struct State {
    pub(super) cluster: Cluster,
    /// One for each job.
    pub(super) controllers: Vec<Controller>,
    /// The pods that are gone and that nothing creates again, in order.
    pub(super) lost: Vec<Member>,
}

impl State {
    pub(super) fn rename_jobs(&mut self, renamed: &[usize]) {
        let controllers = self.controllers.clone();
        renamed.iter().zip(controllers).for_each(|(job, it)| self.controllers[*job] = it);
        self.cluster.jobs.iter_mut().for_each(|(job, _)| *job = renamed[*job]);
        self.cluster.tasks.iter_mut().for_each(|task| task.job = renamed[task.job]);
        self.cluster.tasks.sort_by_key(member);
        self.lost.iter_mut().for_each(|pod| pod.workload = renamed[pod.workload]);
        self.lost.sort_unstable();
    }
}

impl Sessions {
    pub fn new(
        manifests: &Manifests,
        version: Version,
        names_all: bool,
    ) -> Result<Self, ManifestError> {
        let setup = Setup::new(manifests, version)?;
        Ok(Self(if names_all { setup.naming_all() } else { setup.without_spare_nodes() }))
    }

    fn arrived(&self, state: &State, job: usize, place: usize) -> State {
        let mut next = state.clone();
        next.cluster.jobs.insert(place, (job, Phase::Pending));
        next.controllers[job].awaits_admission = self.0.jobs[job].awaits_admission;
        next
    }

    /// Where ages are forgotten, a job without pods matters only as the first of its queue, which
    /// it makes busy. Any other comes into view with its first pod, enqueued or not.
    fn arrived_with_a_pod(&self, arrived: &State, job: usize) -> Vec<State> {
        let mut enqueued = arrived.clone();
        enqueued.controllers[job].awaits_admission = false;
        let entry = enqueued.cluster.jobs.iter_mut().filter(|(other, _)| *other == job);
        entry.for_each(|(_, phase)| *phase = Phase::Inqueue);
        let first_pod = |state| self.filling(state, |slot| slot.workload == job);
        let mut states = [first_pod(arrived), first_pod(&enqueued)].concat();
        let queue = |job: usize| self.0.jobs[job].queue;
        let peers = arrived.cluster.jobs.iter().filter(|(other, _)| queue(*other) == queue(job));
        states.extend((peers.count() == 1).then(|| arrived.clone()));
        states
    }

    /// A pod whose index is blurred can take any place among those that wait.
    fn filling(&self, state: &State, picks: impl Fn(&Member) -> bool) -> Vec<State> {
        let named = |slot: &Member| self.0.likeness.named[slot.workload][slot.role];
        let mut slots = self.vacancies(state);
        slots.retain(picks);
        slots.iter_mut().for_each(|slot| slot.index = slot.index.min(named(slot)));
        slots.dedup();
        let (tasks, mut states) = (&state.cluster.tasks, Vec::new());
        for slot in slots {
            let first = tasks.partition_point(|task| member(task) < slot);
            let is_peer = |task: &&Task| {
                slot.index == named(&slot) && (task.job, task.role) == (slot.workload, slot.role)
            };
            let peers = tasks[first..].iter().take_while(is_peer).zip(first + 1..);
            let later = peers.filter(|(task, _)| task.nominated.is_some()).map(|(_, at)| at);
            for at in [first].into_iter().chain(later) {
                let mut next = state.clone();
                next.cluster.tasks.insert(at, Task::pending(slot.workload, slot.role, slot.index));
                states.push(next);
            }
        }
        states
    }

    fn round(&self, before: &State, mut cluster: Cluster) -> Round<State> {
        let (mut controllers, mut deeds) = (before.controllers.clone(), Vec::new());
        for (job, _) in cluster.jobs.iter().filter(|(_, phase)| *phase != Phase::Pending) {
            let was_waiting = std::mem::take(&mut controllers[*job].awaits_admission);
            deeds.extend(was_waiting.then_some(Deed::Enqueue(*job)));
        }
        for task in &mut cluster.tasks {
            if let Status::Binding(node) = task.status {
                task.status = Status::Running(node);
                deeds.push(Deed::Bind(member(task), node));
            }
            deeds.extend(task.yields_to.take().map(|_| Deed::Evict(member(task))));
        }
        Round { deeds, after: State { cluster, controllers, lost: before.lost.clone() } }
    }
}

/// For workloads that can loop, a way of scoring nodes under which they cannot, if one is found.
pub(in crate::analysis) fn saving_scores(
    manifests: &Manifests,
    version: Version,
    deadline: Option<Instant>,
) -> Result<Option<&'static str>, ManifestError> {
    for (leaning, words) in [(Leaning::Pack, "fullest"), (Leaning::Spread, "emptiest")] {
        let setup = Setup { leaning: Some(leaning), ..Setup::new(manifests, version)? };
        setup.overflow.give_up_at(deadline);
        if Screen::FULL.of(&Sessions(setup)).0 != Outlook::Suspect {
            return Ok(Some(words));
        }
    }
    Ok(None)
}

pub(super) fn member(task: &Task) -> Member {
    Member { workload: task.job, role: task.role, index: task.index }
}

impl Sketch for Sessions {
    type State = State;

    const PACE: Pace = Pace::Sessions;

    fn start(&self) -> State {
        let controllers = vec![Controller::default(); self.workloads()];
        State { cluster: Cluster::default(), controllers, lost: Vec::new() }
    }

    fn workloads(&self) -> usize {
        self.0.jobs.len()
    }

    fn members(&self, workload: usize) -> Vec<Member> {
        self.0.members(workload).collect()
    }

    fn size(&self) -> usize {
        self.0.jobs.iter().map(Job::size).sum()
    }

    fn submit(&self, state: &mut State, job: usize) {
        let queue = |job: usize| self.0.jobs[job].queue;
        let place = state.cluster.jobs.partition_point(|(other, _)| queue(*other) <= queue(job));
        *state = self.arrived(state, job, place);
    }

    fn submissions(&self, state: &State, job: usize) -> Vec<State> {
        let places = self.0.places(&state.cluster, job).into_iter();
        let arrived = places.map(|place| self.arrived(state, job, place));
        match self.0.is_ageless {
            true => arrived.flat_map(|state| self.arrived_with_a_pod(&state, job)).collect(),
            false => arrived.collect(),
        }
    }

    fn vacancies(&self, state: &State) -> Vec<Member> {
        self.0.vacancies(state)
    }

    fn create(&self, state: &mut State, new: Member) {
        let at = state.cluster.tasks.partition_point(|task| member(task) < new);
        state.cluster.tasks.insert(at, Task::pending(new.workload, new.role, new.index));
    }

    fn creations(&self, state: &State) -> Vec<State> {
        self.filling(state, |_| true)
    }

    fn provoked(&self, state: &State) -> Vec<usize> {
        (0..self.workloads()).filter(|job| state.controllers[*job].provoked_by.is_some()).collect()
    }

    fn react(&self, state: &mut State, job: usize) {
        self.0.react(state, job);
    }

    fn leaving(&self, state: &State) -> Vec<Member> {
        let tasks = state.cluster.tasks.iter();
        tasks.filter(|task| matches!(task.status, Status::Releasing(_))).map(member).collect()
    }

    fn exit(&self, state: &mut State, gone: Member) {
        self.0.exit(state, gone);
    }

    fn rounds(&self, state: &State) -> Vec<Round<State>> {
        let outcomes = self.0.sessions(state.cluster.clone()).into_iter();
        outcomes.map(|cluster| self.round(state, cluster)).collect()
    }

    /// A scheduler that only waits for a cooldown or a waiting time to end is not at rest.
    fn likely_rounds(&self, state: &State, seed: &mut dyn FnMut() -> u64) -> Vec<Round<State>> {
        let has_clock = self.0.roles().any(|role| role.has_cooldown)
            || self.0.jobs.iter().any(|job| job.has_waiting_time);
        if self.size() <= MOST_LISTED && !has_clock {
            return self.rounds(state);
        }
        let mut draw =
            |is_late| self.0.session(state.cluster.clone(), is_late, &mut Choices::drawn(seed()));
        let mut after = draw(false);
        if has_clock && after == state.cluster {
            after = draw(true);
        }
        vec![self.round(state, after)]
    }

    fn blur(&self, state: &mut State) {
        self.0.blur(state);
    }

    fn elder_twin(&self, job: usize) -> Option<usize> {
        let twins = &self.0.likeness.jobs;
        twins[..job].iter().rposition(|first| *first == twins[job])
    }

    fn is_peaceful(&self) -> bool {
        self.0.is_peaceful()
    }

    /// `backfill` serves jobs by age alone, so pods that ask for nothing keep theirs.
    fn coarser(&self) -> Option<Self> {
        let twins = &self.0.likeness.jobs;
        let is_crowd = |first: &usize| twins.iter().filter(|it| *it == first).count() >= CROWD;
        let is_apt = twins.iter().any(is_crowd) && !self.0.roles().any(Role::is_best_effort);
        is_apt.then(|| Self(Setup { is_ageless: true, ..self.0.clone() }.with_likeness()))
    }

    fn overflow(&self) -> &Overflow {
        &self.0.overflow
    }
}
