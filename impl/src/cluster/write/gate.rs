//! The write gate: the one thing that the engine's thread shares with the tasks that watch, hold
//! the Lease and send.
//!
//! The engine [submits](Gate::submit) a job and moves on. Whoever sends it asks for a
//! [permit](Gate::permit) right before each request, so a job is withdrawn however long it waited
//! and whatever produced it.
//!
//! `tests/gate.rs` compiles this file against loom. That is why `sync` and `guard!` come from the
//! parent module: there, each guard can be removed to show that a test notices.

use std::collections::HashMap;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use quiesce_api::{Text, Uid};

use super::fair_queue::{FairQueue, Tenant, WritePriority};
use super::sync::{Mutex, MutexGuard};

/// Jobs that wait to be sent, and the conditions on sending them.
pub struct Gate<Job>(Mutex<State<Job>>);

struct State<Job> {
    jobs: FairQueue<Job>,
    /// The resourceVersion of each of our pods. Keeping the living rather than the dead needs no
    /// expiry, and covers deletions that only a relist reveals.
    pods: HashMap<Uid, Text>,
    leads_until: Option<Instant>,
    closed: bool,
    dispatcher: Option<Waker>,
}

/// Why a request must not be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withdrawn {
    /// Its pod no longer exists.
    Deleted,
    /// Another replica may be leading.
    NotLeading,
}

impl<Job> Gate<Job> {
    /// A gate that permits nothing until it is told to [lead](Self::lead_until).
    pub fn new() -> Self {
        Self(Mutex::new(State {
            jobs: FairQueue::default(),
            pods: HashMap::new(),
            leads_until: None,
            closed: false,
            dispatcher: None,
        }))
    }

    fn state(&self) -> MutexGuard<'_, State<Job>> {
        self.0.lock().expect("nothing panics while it holds the gate")
    }

    /// Queues a job. It never waits for a request.
    pub fn submit(&self, priority: WritePriority, job: Job) {
        let mut state = self.state();
        state.jobs.push(priority, job);
        guard!(wake_on_submit, state.wake());
    }

    /// The next job of a tenant that may send one, or `None` once there is none and the gate is
    /// closed. One task calls this.
    pub fn poll_next(
        &self,
        context: &Context<'_>,
        may_send: impl Fn(&Tenant) -> bool,
    ) -> Poll<Option<(Tenant, Job)>> {
        let mut state = self.state();
        let job = state.jobs.pop(may_send);
        if job.is_none() && !state.closed {
            state.dispatcher = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(job)
    }

    /// Permits one request, now. For a pod, it gives the latest known resourceVersion.
    pub fn permit(
        &self,
        pod: Option<&Uid>,
        clock: impl FnOnce() -> Instant,
    ) -> Result<Option<Text>, Withdrawn> {
        let state = self.state();
        let version = pod.and_then(|uid| state.pods.get(uid)).cloned();
        guard!(deleted, {
            if pod.is_some() && version.is_none() {
                return Err(Withdrawn::Deleted);
            }
        });
        guard!(closed, {
            if state.closed {
                return Err(Withdrawn::NotLeading);
            }
        });
        // The clock is read here, since a paused process wakes with its Lease task none the wiser.
        guard!(expired, {
            if state.leads_until.is_none_or(|deadline| clock() >= deadline) {
                return Err(Withdrawn::NotLeading);
            }
        });
        Ok(version)
    }

    /// Whether a request that is about no pod would be permitted now.
    pub fn is_leading(&self) -> bool {
        self.permit(None, Instant::now).is_ok()
    }

    /// The watch saw a pod. Call it before the engine hears of the pod.
    pub fn seen(&self, pod: Uid, version: Text) {
        advance(self.state().pods.entry(pod).or_default(), version);
    }

    /// A reply showed a pod's version. Unlike the watch, it may arrive after the deletion.
    pub fn refresh(&self, pod: &Uid, version: Text) {
        if let Some(known) = self.state().pods.get_mut(pod) {
            advance(known, version);
        }
    }

    /// The watch saw a deletion. Call it before the engine hears of that.
    pub fn deleted(&self, pod: &Uid) {
        self.state().pods.remove(pod);
    }

    /// The watch listed afresh: every other pod is deleted.
    pub fn listed(&self, pods: HashMap<Uid, Text>) {
        self.state().pods = pods;
    }

    /// No other replica can lead before this time.
    pub fn lead_until(&self, deadline: Instant) {
        self.state().leads_until = Some(deadline);
    }

    /// Permits nothing ever again.
    pub fn close(&self) {
        let mut state = self.state();
        state.closed = true;
        guard!(wake_on_close, state.wake());
    }
}

impl<Job> State<Job> {
    fn wake(&mut self) {
        if let Some(dispatcher) = self.dispatcher.take() {
            dispatcher.wake();
        }
    }
}

/// Keeps the later of two versions of one object. They are decimal numbers; if they were not, a
/// wrong choice would cost one conflict.
fn advance(known: &mut Text, version: Text) {
    if (version.len(), &version) > (known.len(), known) {
        *known = version;
    }
}
