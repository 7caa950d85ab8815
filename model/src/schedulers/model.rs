//! A scheduler's rules as a state machine.

use std::fmt::Debug;
use std::hash::Hash;

use super::choices::Truncation;

/// The rules of a scheduler for one set of nodes, queues and workloads, which it knows by their
/// positions in the manifests. Nodes and queues do not change, and no write fails.
///
/// The required methods are the scheduler itself. The others add a job controller or a timer, or
/// make a search smaller. One may not be left out: rules that look at the age of queues must
/// override [`submissions`](Self::submissions), or only one order of ages is tried.
///
/// A cycle that depends on something which the manifests do not say, such as the order of a Go map,
/// must list every outcome. [`Choices`](super::choices::Choices) does that for straight-line code.
/// A cycle that binds pods asks [`admits`](super::node_filter::admits) which nodes they may use.
pub(crate) trait Model: Debug + Send + Sync + Sized + 'static {
    /// All that it remembers. There must be no clock or counter in it, or a loop turns into an
    /// endless path.
    type State: Clone + Debug + Ord + Hash + Send + Sync;

    /// What it places. Its [`SchedulerRelease`](super::SchedulerRelease) must say the same.
    const GRANULARITY: Granularity = Granularity::Pods;

    /// How many workloads there are.
    fn workloads(&self) -> usize;

    /// A workload's pods, in order.
    fn pods(&self, workload: usize) -> Vec<PodIndex>;

    /// The state before any workload has arrived.
    fn start(&self) -> Self::State;

    /// Takes note of a change in the cluster.
    fn observe(&self, state: &mut Self::State, update: Update);

    /// Whether a workload has ever been submitted.
    fn has_workload(&self, state: &Self::State, workload: usize) -> bool;

    /// Whether a pod has been created and is not gone.
    fn has_pod(&self, state: &Self::State, pod: PodIndex) -> bool;

    /// The pods that are evicted and still there.
    fn leaving(&self, state: &Self::State) -> Vec<PodIndex>;

    /// Every outcome of one scheduling cycle, also one that changes nothing.
    fn cycle_outcomes(&self, state: &Self::State) -> Vec<CycleOutcome<Self::State>>;

    /// Where a cycle notes that it had too many outcomes to list, so that no pass is claimed.
    fn truncation(&self) -> &Truncation;

    // Free choices.

    /// Every way in which a workload can arrive, if it matters how old its queue is. There is none
    /// if it has arrived.
    fn submissions(&self, state: &Self::State, workload: usize) -> Vec<Self::State> {
        if self.has_workload(state, workload) {
            return Vec::new();
        }
        vec![self.after(state, Update::Submitted(workload))]
    }

    /// The outcomes that a simulation draws from. Where there are many, some drawn with the seed
    /// will do.
    fn likely_outcomes(
        &self,
        state: &Self::State,
        _seed: &mut dyn FnMut() -> u64,
    ) -> Vec<CycleOutcome<Self::State>> {
        self.cycle_outcomes(state)
    }

    /// Whether the order of admissions that it remembers is that of these timestamps.
    fn agrees_with_timestamps(&self, _: &Self::State, _: &dyn Fn(usize) -> Timestamp) -> bool {
        true
    }

    // The job controller. The checker's world has one of its own, so only the search without lag,
    // the simulation and the audit use these. By default, any missing pod is created.

    /// It has a job controller that waits for [`Write::Enqueue`] and follows restart policies.
    /// Its [`SchedulerRelease`](super::SchedulerRelease) must say the same.
    const HAS_JOB_CONTROLLER: bool = false;

    /// The pods that may be created now.
    fn missing_pods(&self, state: &Self::State) -> Vec<PodIndex> {
        if Self::GRANULARITY == Granularity::Workloads {
            return Vec::new();
        }
        let submitted = (0..self.workloads()).filter(|it| self.has_workload(state, *it));
        submitted.flat_map(|it| self.pods(it)).filter(|pod| !self.has_pod(state, *pod)).collect()
    }

    /// Lets a pod go that is leaving.
    fn exit(&self, state: &mut Self::State, pod: PodIndex) {
        self.observe(state, Update::Gone(pod));
    }

    /// The workloads that are about to be restarted or ended, for an eviction.
    fn pending_restarts(&self, _: &Self::State) -> Vec<usize> {
        Vec::new()
    }

    /// Restarts or ends one of those.
    fn restart(&self, _: &mut Self::State, _workload: usize) {
        unimplemented!("a model with pending restarts must say what they do")
    }

    // Requeueing, for a scheduler that parks workloads and tries them again a second after quota
    // was released.

    /// Whether that timer is running.
    fn awaits_requeue(&self, _: &Self::State) -> bool {
        false
    }

    /// Whether any workload is parked.
    fn has_parked(&self, _: &Self::State) -> bool {
        false
    }

    /// Every outcome of the timer's firing, with the cycles just before and after it.
    fn requeue_outcomes(&self, state: &Self::State) -> Vec<CycleOutcome<Self::State>> {
        assert!(
            !self.awaits_requeue(state),
            "a model that awaits a requeue must say what that does"
        );
        Vec::new()
    }

    /// The firing alone, which leaves room for an exit to race with it.
    fn unpark(&self, state: &mut Self::State) {
        assert!(
            !self.awaits_requeue(state),
            "a model that awaits a requeue must say what that does"
        );
    }

    // Reductions. Test each against the search without it, as `volcano/symmetry/tests.rs` does.

    /// Whether the settings and the workloads' sizes show that nothing is ever evicted.
    fn never_evicts(&self) -> bool {
        false
    }

    /// Renames pods, workloads and nodes that the rules cannot tell apart, so that states which
    /// differ only in such names mostly become equal.
    fn canonicalize(&self, _: &mut Self::State) {}

    /// What creating any one missing pod can make of a [canonical](Self::canonicalize) state.
    fn creations(&self, state: &Self::State) -> Vec<Self::State> {
        let missing = self.missing_pods(state).into_iter();
        missing.map(|pod| self.after(state, Update::Created(pod))).collect()
    }

    /// The last workload before this one that differs from it only in name. The search without lag
    /// lets such workloads arrive only in their order.
    fn previous_equal(&self, _workload: usize) -> Option<usize> {
        None
    }

    /// A model with fewer states that can do all that this one can, if that is worth a try.
    fn abstraction(&self) -> Option<Self> {
        None
    }

    /// The same without the nodes that stay empty whatever happens. The others may be renumbered.
    fn without_spare_nodes(self) -> Self {
        self
    }

    /// The same, but its cycles try every one of several nodes or pods that are alike.
    fn without_symmetry(self) -> Self {
        self
    }

    // Shorthands.

    /// How many pods all workloads have.
    fn size(&self) -> usize {
        (0..self.workloads()).map(|workload| self.pods(workload).len()).sum()
    }

    /// What an update makes of a state.
    fn after(&self, state: &Self::State, update: Update) -> Self::State {
        let mut next = state.clone();
        self.observe(&mut next, update);
        next
    }
}

/// What a scheduler places, and when it decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Granularity {
    /// It binds pods to nodes, in a cycle once a second.
    Pods,
    /// It admits whole workloads, in a cycle as soon as anything changes. A workload counts as one
    /// pod, which exists from its submission on, and to bind that to node 0 is to admit it. When it
    /// is [gone](Update::Gone), the workload has released its quota and waits again.
    Workloads,
}

/// A pod, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PodIndex {
    pub workload: usize,
    pub role: usize,
    pub index: u32,
}

impl PodIndex {
    /// The pod that stands for a [whole workload](Granularity::Workloads).
    pub fn whole(workload: usize) -> Self {
        Self { workload, role: 0, index: 0 }
    }
}

/// A change in the cluster.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Update {
    /// A workload arrives. Its queue is as old as its place in the manifests says.
    Submitted(usize),
    /// A restart policy has deleted a workload's group.
    Withdrawn(usize),
    /// It has created that group again.
    Resubmitted(usize),
    Created(PodIndex),
    /// A bound pod is being deleted, by an eviction or by a restart policy.
    Terminating(PodIndex),
    Gone(PodIndex),
}

/// A write of the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Write {
    /// The workload's controller may create its pods.
    Enqueue(usize),
    /// A pod and its node.
    Bind(PodIndex, usize),
    /// A victim, and the workload that it makes room for. A real history does not show that one.
    Evict(PodIndex, Option<usize>),
}

/// One outcome of a scheduling cycle.
pub(crate) struct CycleOutcome<S> {
    pub writes: Vec<Write>,
    /// The state once the writes have landed: bound pods run, and victims are leaving.
    pub after: S,
}

impl<S> CycleOutcome<S> {
    pub fn evicts(&self) -> bool {
        self.writes.iter().any(|write| matches!(write, Write::Evict(..)))
    }
}

/// The second of a workload's admission, and what orders those of one second.
pub(crate) type Timestamp = (u32, u32);
