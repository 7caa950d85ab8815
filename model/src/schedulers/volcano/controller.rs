//! Volcano's job controller: which pods it creates, and its policies on `PodEvicted`.

use quiesce_api::manifest::Reaction;

use super::model::{State, Volcano};
use super::session::Phase;
use crate::schedulers::model::{Model, PodIndex, Update};

/// What a job's controller remembers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Controller {
    /// It waits to be told that its job is enqueued.
    pub awaits_admission: bool,
    /// The role of an evicted pod that is gone, until it has reacted to that.
    pub restart_cause: Option<u16>,
    /// How often it has restarted its job, if that is limited.
    restarts: u16,
}

pub(super) fn missing_pods(Volcano(setup): &Volcano, state: &State) -> Vec<PodIndex> {
    let may_create = |(job, phase): &&(usize, Phase)| {
        let controller = state.controllers[*job];
        *phase != Phase::Deleted
            && !controller.awaits_admission
            && controller.restart_cause.is_none()
    };
    let pods = state.cluster.jobs.iter().filter(may_create).flat_map(|(job, _)| setup.pods(*job));
    pods.filter(|pod| state.task(*pod).is_none() && !state.lost.contains(pod)).collect()
}

/// The controller learns of an eviction only when the pod is gone.
pub(super) fn exit(volcano: &Volcano, state: &mut State, pod: PodIndex) {
    let Some(task) = state.task(pod).map(|at| state.cluster.tasks[at]) else { return };
    volcano.observe(state, Update::Gone(pod));
    if !volcano.0.jobs[task.job].comes_back {
        state.lost.insert(state.lost.partition_point(|other| *other < pod), pod);
    }
    if !task.deleted_by_controller && volcano.0.role(&task).on_eviction != Reaction::ReplacePod {
        state.controllers[task.job].restart_cause.get_or_insert(task.role as u16);
    }
}

/// Whichever pods a restart deletes, it deletes the PodGroup too, and the new one must be enqueued.
pub(super) fn restart(volcano: &Volcano, state: &mut State, job: usize) {
    let (spec, controller) = (&volcano.0.jobs[job], &mut state.controllers[job]);
    let Some(role) = controller.restart_cause.take().map(usize::from) else { return };
    controller.restarts += u16::from(spec.max_retry.is_some());
    let reaction = match spec.max_retry {
        Some(most) if controller.restarts >= most => Reaction::EndJob,
        _ => spec.roles[role].on_eviction,
    };
    state.cluster.tasks.retain_mut(|task| {
        if task.job != job || (reaction == Reaction::RestartRole && task.role != role) {
            return true;
        }
        task.deleted_by_controller = true;
        task.release();
        task.status.node().is_some()
    });
    volcano.observe(state, Update::Withdrawn(job));
    if reaction == Reaction::EndJob {
        state.controllers[job] = Controller::default();
    } else {
        volcano.observe(state, Update::Resubmitted(job));
    }
}
