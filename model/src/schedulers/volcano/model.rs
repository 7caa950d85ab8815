//! Volcano's cache and sessions as a state machine. A bound pod runs by the next session.

use super::controller::{self, Controller};
use super::session::{Cluster, Phase, Status, Task, set_phase};
use super::setup::{Job, Role, Setup};
use crate::schedulers::choices::{Choices, Truncation};
use crate::schedulers::model::{CycleOutcome, Model, PodIndex, Update, Write};

/// With more pods than this, a run against a clock draws one outcome of a session and lists none.
const MOST_LISTED: usize = 8;
/// From so many equal jobs on, they are first searched without their ages.
const FEWEST_ABSTRACTED: usize = 3;

#[derive(Debug)]
pub(super) struct Volcano(pub Setup);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct State {
    pub(super) cluster: Cluster,
    /// One for each job.
    pub(super) controllers: Vec<Controller>,
    /// The pods that are gone and that nothing creates again, in order.
    pub(super) lost: Vec<PodIndex>,
}

impl State {
    /// Where a pod is among the tasks.
    pub fn task(&self, pod: PodIndex) -> Option<usize> {
        self.cluster.tasks.binary_search_by_key(&pod, pod_index).ok()
    }

    pub(super) fn rename_jobs(&mut self, renamed: &[usize]) {
        let controllers = self.controllers.clone();
        for (job, controller) in renamed.iter().zip(controllers) {
            self.controllers[*job] = controller;
        }
        for (job, _) in &mut self.cluster.jobs {
            *job = renamed[*job];
        }
        for task in &mut self.cluster.tasks {
            task.job = renamed[task.job];
        }
        self.cluster.tasks.sort_by_key(pod_index);
        for pod in &mut self.lost {
            pod.workload = renamed[pod.workload];
        }
        self.lost.sort_unstable();
    }
}

impl Volcano {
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
        set_phase(&mut enqueued.cluster.jobs, job, Phase::Inqueue);
        let first_pod = |state| self.with_one_more_pod(state, |slot| slot.workload == job);
        let mut states = [first_pod(arrived), first_pod(&enqueued)].concat();
        let queue = |job: usize| self.0.jobs[job].queue;
        let peers = arrived.cluster.jobs.iter().filter(|(other, _)| queue(*other) == queue(job));
        if peers.count() == 1 {
            states.push(arrived.clone());
        }
        states
    }

    /// A pod that is not told apart by its index can take any place among those that wait.
    fn with_one_more_pod(&self, state: &State, picks: impl Fn(&PodIndex) -> bool) -> Vec<State> {
        let named = |slot: &PodIndex| self.0.symmetry.named[slot.workload][slot.role];
        let mut slots = self.missing_pods(state);
        slots.retain(picks);
        for slot in &mut slots {
            slot.index = slot.index.min(named(slot));
        }
        slots.dedup();
        let (tasks, mut states) = (&state.cluster.tasks, Vec::new());
        for slot in slots {
            let first = tasks.partition_point(|task| pod_index(task) < slot);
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

    fn outcome(&self, before: &State, mut cluster: Cluster) -> CycleOutcome<State> {
        let (mut controllers, mut writes) = (before.controllers.clone(), Vec::new());
        for (job, _) in cluster.jobs.iter().filter(|(_, phase)| *phase != Phase::Pending) {
            if std::mem::take(&mut controllers[*job].awaits_admission) {
                writes.push(Write::Enqueue(*job));
            }
        }
        for task in &mut cluster.tasks {
            if let Status::Binding(node) = task.status {
                task.status = Status::Running(node);
                writes.push(Write::Bind(pod_index(task), node));
            }
            if let Some(claimant) = task.yields_to.take() {
                writes.push(Write::Evict(pod_index(task), Some(claimant)));
            }
        }
        CycleOutcome { writes, after: State { cluster, controllers, lost: before.lost.clone() } }
    }
}

pub(super) fn pod_index(task: &Task) -> PodIndex {
    PodIndex { workload: task.job, role: task.role, index: task.index }
}

impl Model for Volcano {
    type State = State;

    fn workloads(&self) -> usize {
        self.0.jobs.len()
    }

    fn pods(&self, job: usize) -> Vec<PodIndex> {
        self.0.pods(job).collect()
    }

    fn start(&self) -> State {
        let controllers = vec![Controller::default(); self.workloads()];
        State { cluster: Cluster::default(), controllers, lost: Vec::new() }
    }

    fn observe(&self, state: &mut State, update: Update) {
        let (setup, cluster) = (&self.0, &mut state.cluster);
        match update {
            Update::Submitted(job) => {
                let queue = |job: usize| setup.jobs[job].queue;
                let place = cluster.jobs.partition_point(|(other, _)| queue(*other) <= queue(job));
                *state = self.arrived(state, job, place);
            }
            Update::Withdrawn(job) => {
                cluster.delete(job);
                state.controllers[job].awaits_admission = false;
            }
            Update::Resubmitted(job) => {
                cluster.renew(setup, job);
                state.controllers[job].awaits_admission = setup.jobs[job].awaits_admission;
            }
            Update::Created(pod) => {
                let at = cluster.tasks.partition_point(|task| pod_index(task) < pod);
                cluster.tasks.insert(at, Task::pending(pod.workload, pod.role, pod.index));
            }
            Update::Terminating(pod) => {
                if let Some(at) = state.task(pod) {
                    state.cluster.tasks[at].release();
                }
            }
            Update::Gone(pod) => cluster.tasks.retain(|task| pod_index(task) != pod),
        }
    }

    fn has_workload(&self, state: &State, job: usize) -> bool {
        state.cluster.jobs.iter().any(|(other, _)| *other == job)
    }

    fn has_pod(&self, state: &State, pod: PodIndex) -> bool {
        state.task(pod).is_some()
    }

    fn leaving(&self, state: &State) -> Vec<PodIndex> {
        let tasks = state.cluster.tasks.iter();
        tasks.filter(|task| matches!(task.status, Status::Releasing(_))).map(pod_index).collect()
    }

    fn cycle_outcomes(&self, state: &State) -> Vec<CycleOutcome<State>> {
        let outcomes = self.0.sessions(state.cluster.clone()).into_iter();
        outcomes.map(|cluster| self.outcome(state, cluster)).collect()
    }

    fn truncation(&self) -> &Truncation {
        &self.0.truncation
    }

    fn submissions(&self, state: &State, job: usize) -> Vec<State> {
        let places = self.0.places(&state.cluster, job).into_iter();
        let arrived = places.map(|place| self.arrived(state, job, place));
        match self.0.is_ageless {
            true => arrived.flat_map(|state| self.arrived_with_a_pod(&state, job)).collect(),
            false => arrived.collect(),
        }
    }

    /// A scheduler that only waits for a cooldown or a waiting time to end is not at rest.
    fn likely_outcomes(
        &self,
        state: &State,
        seed: &mut dyn FnMut() -> u64,
    ) -> Vec<CycleOutcome<State>> {
        let has_clock = self.0.roles().any(|role| role.has_cooldown)
            || self.0.jobs.iter().any(|job| job.has_waiting_time);
        if self.size() <= MOST_LISTED && !has_clock {
            return self.cycle_outcomes(state);
        }
        let mut draw =
            |is_late| self.0.session(state.cluster.clone(), is_late, &mut Choices::drawn(seed()));
        let mut after = draw(false);
        if has_clock && after == state.cluster {
            after = draw(true);
        }
        vec![self.outcome(state, after)]
    }

    const HAS_JOB_CONTROLLER: bool = true;

    fn missing_pods(&self, state: &State) -> Vec<PodIndex> {
        controller::missing_pods(self, state)
    }

    fn exit(&self, state: &mut State, pod: PodIndex) {
        controller::exit(self, state, pod);
    }

    fn pending_restarts(&self, state: &State) -> Vec<usize> {
        let is_due = |job: &usize| state.controllers[*job].restart_cause.is_some();
        (0..self.workloads()).filter(is_due).collect()
    }

    fn restart(&self, state: &mut State, job: usize) {
        controller::restart(self, state, job);
    }

    fn creations(&self, state: &State) -> Vec<State> {
        self.with_one_more_pod(state, |_| true)
    }

    fn canonicalize(&self, state: &mut State) {
        self.0.canonicalize(state);
    }

    fn previous_equal(&self, job: usize) -> Option<usize> {
        let classes = &self.0.symmetry.jobs;
        classes[..job].iter().rposition(|first| *first == classes[job])
    }

    fn never_evicts(&self) -> bool {
        self.0.never_evicts()
    }

    /// `backfill` serves jobs by age alone, so pods that ask for nothing keep theirs.
    fn abstraction(&self) -> Option<Self> {
        let classes = &self.0.symmetry.jobs;
        let has_many_equals =
            |first: &usize| classes.iter().filter(|it| *it == first).count() >= FEWEST_ABSTRACTED;
        let is_apt =
            classes.iter().any(has_many_equals) && !self.0.roles().any(Role::is_best_effort);
        is_apt.then(|| Self(Setup { is_ageless: true, ..self.0.clone() }.with_symmetry()))
    }

    fn without_spare_nodes(self) -> Self {
        Self(self.0.without_spare_nodes())
    }

    fn without_symmetry(self) -> Self {
        Self(self.0.without_symmetry())
    }

    fn size(&self) -> usize {
        self.0.jobs.iter().map(Job::size).sum()
    }
}
