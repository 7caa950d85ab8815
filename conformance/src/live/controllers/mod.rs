//! The parts of a cluster that a test bed plays itself. Each is a task, and they share one state.

pub mod event_order;
pub mod heartbeat;
pub mod job;
pub mod kubelet;
pub mod pod_watch;
pub mod restart;
pub mod state;
pub mod suspension;

use self::state::State;

impl State {
    /// Whether the kubelet and the job controller have nothing left to do.
    pub fn is_idle(&self) -> bool {
        self.expected.is_empty()
            && self.starting.is_empty()
            && self.deleted.is_empty()
            && !self.has_restart_due()
            && self.vacancies().next().is_none()
            && suspension::next_write(self).is_none()
            && !self.record.pods().any(|pod| pod.terminating)
    }
}
