//! The workloads' controllers, for the sketch: which pods they create, and Job policies on
//! `PodEvicted`.

use quiesce_api::manifest::Reaction;

use super::session::{Phase, Status, Task};
use super::setup::Setup;
use super::sketch::{State, member};
use crate::analysis::sketch::Member;

/// What a job's controller remembers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Controller {
    /// It waits to be told that its job is enqueued.
    pub awaits_admission: bool,
    /// The role of an evicted pod that is gone, until it has reacted to that.
    pub provoked_by: Option<u16>,
    /// How often it has restarted its job, if that is limited.
    restarts: u16,
}

impl Setup {
    pub fn members(&self, workload: usize) -> impl Iterator<Item = Member> {
        self.jobs[workload].roles.iter().enumerate().flat_map(move |(role, spec)| {
            (0..spec.replicas).map(move |index| Member { workload, role, index })
        })
    }

    pub fn vacancies(&self, state: &State) -> Vec<Member> {
        let may_create = |(job, phase): &&(usize, Phase)| {
            let controller = state.controllers[*job];
            *phase != Phase::Deleted
                && !controller.awaits_admission
                && controller.provoked_by.is_none()
        };
        let slots = state.cluster.jobs.iter().filter(may_create).flat_map(|it| self.members(it.0));
        let is_vacant = |slot: &Member| {
            state.cluster.tasks.binary_search_by_key(slot, member).is_err()
                && !state.lost.contains(slot)
        };
        slots.filter(is_vacant).collect()
    }

    /// Volcano's job controller learns of an eviction only when the pod is gone.
    pub fn exit(&self, state: &mut State, gone: Member) {
        let Ok(at) = state.cluster.tasks.binary_search_by_key(&gone, member) else { return };
        let task = state.cluster.tasks.remove(at);
        if !self.jobs[task.job].comes_back {
            state.lost.insert(state.lost.partition_point(|other| *other < gone), gone);
        }
        if !task.dismissed && self.role(&task).on_eviction != Reaction::ReplacePod {
            state.controllers[task.job].provoked_by.get_or_insert(task.role as u16);
        }
    }

    /// Whichever pods a restart deletes, it deletes the PodGroup too, and the new one must be
    /// enqueued.
    pub fn react(&self, state: &mut State, job: usize) {
        let (spec, controller) = (&self.jobs[job], &mut state.controllers[job]);
        let Some(role) = controller.provoked_by.take().map(usize::from) else { return };
        controller.restarts += u16::from(spec.max_retry.is_some());
        let reaction = match spec.max_retry {
            Some(most) if controller.restarts >= most => Reaction::EndJob,
            _ => spec.roles[role].on_eviction,
        };
        state.cluster.tasks.retain_mut(|task: &mut Task| {
            if task.job != job || (reaction == Reaction::RestartRole && task.role != role) {
                return true;
            }
            task.dismissed = true;
            task.status.node().inspect(|node| task.status = Status::Releasing(*node)).is_some()
        });
        state.cluster.delete(job);
        if reaction == Reaction::EndJob {
            *controller = Controller::default();
        } else {
            controller.awaits_admission = spec.awaits_admission;
            state.cluster.renew(self, job);
        }
    }
}
