//! Another scheduler's rules without watches or an API server: it sees every change at once, and
//! its writes land at once. The screen, the search for a timing and the audit of histories all
//! walk this.

use std::hash::Hash;

use super::choices::Overflow;

/// A pod, by position. Under Kueue a whole workload is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Member {
    pub workload: usize,
    pub role: usize,
    pub index: u32,
}

impl Member {
    pub fn whole(workload: usize) -> Self {
        Self { workload, role: 0, index: 0 }
    }
}

/// A write of the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Deed {
    /// The workload's controller may create its pods.
    Enqueue(usize),
    /// With the node.
    Bind(Member, usize),
    Evict(Member),
}

/// One outcome of a round.
pub(super) struct Round<S> {
    pub deeds: Vec<Deed>,
    pub after: S,
}

impl<S> Round<S> {
    pub fn evicts(&self) -> bool {
        self.deeds.iter().any(|deed| matches!(deed, Deed::Evict(_)))
    }
}

/// The second of a workload's admission, and what orders those of one second.
pub(super) type Stamp = (u32, u32);

/// When a scheduler decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Once a second, and it binds pods.
    Sessions,
    /// As soon as anything changes, and it admits whole workloads.
    Cycles,
}

pub(super) trait Sketch: Sized {
    type State: Clone + Eq + Hash;

    const PACE: Pace;

    /// No workload has arrived.
    fn start(&self) -> Self::State;

    fn workloads(&self) -> usize;

    fn members(&self, workload: usize) -> Vec<Member> {
        vec![Member::whole(workload)]
    }

    /// How many members all workloads have.
    fn size(&self) -> usize {
        (0..self.workloads()).map(|workload| self.members(workload).len()).sum()
    }

    /// A workload arrives. Queues are as old as their order in the input.
    fn submit(&self, state: &mut Self::State, workload: usize);

    /// Every way in which it can arrive, with queues of any age; none if it is there.
    fn submissions(&self, state: &Self::State, workload: usize) -> Vec<Self::State>;

    /// The pods that controllers may create now.
    fn vacancies(&self, _: &Self::State) -> Vec<Member> {
        Vec::new()
    }

    /// Fills one of the vacancies.
    fn create(&self, _: &mut Self::State, _: Member) {}

    /// What filling any one vacancy can make of a [blurred](Self::blur) state.
    fn creations(&self, _: &Self::State) -> Vec<Self::State> {
        Vec::new()
    }

    /// The workloads whose controllers are about to restart or end them, for an eviction.
    fn provoked(&self, _: &Self::State) -> Vec<usize> {
        Vec::new()
    }

    /// Lets one of those controllers act.
    fn react(&self, _: &mut Self::State, _workload: usize) {}

    /// The pods that are evicted and still there.
    fn leaving(&self, state: &Self::State) -> Vec<Member>;

    /// Lets one of those go.
    fn exit(&self, state: &mut Self::State, member: Member);

    /// Every outcome of one round, also one that changes nothing.
    fn rounds(&self, state: &Self::State) -> Vec<Round<Self::State>>;

    /// The outcomes that a run against a clock draws from. Where there are many, some drawn with
    /// the seed will do.
    fn likely_rounds(
        &self,
        state: &Self::State,
        _seed: &mut dyn FnMut() -> u64,
    ) -> Vec<Round<Self::State>> {
        self.rounds(state)
    }

    /// Whether the scheduler has a timer running, for a batch of requeueing.
    fn awaits_batch(&self, _: &Self::State) -> bool {
        false
    }

    /// Every outcome of that batch, with the rounds that lead up to it and follow from it.
    fn batches(&self, _: &Self::State) -> Vec<Round<Self::State>> {
        Vec::new()
    }

    /// That batch alone, which leaves room for an exit to race with it.
    fn unpark(&self, _: &mut Self::State) {}

    /// Whether the order of admissions that the scheduler remembers is that of these stamps.
    fn fits_stamps(&self, _: &Self::State, _: &dyn Fn(usize) -> Stamp) -> bool {
        true
    }

    /// Renames pods, workloads and nodes that the rules cannot tell apart, so that states which
    /// differ only in such names mostly become equal.
    fn blur(&self, _: &mut Self::State) {}

    /// The last workload before this one that differs from it only in name. The screen lets such
    /// twins arrive only in their order.
    fn elder_twin(&self, _workload: usize) -> Option<usize> {
        None
    }

    /// Whether the settings and the workloads' sizes show that nothing is ever evicted.
    fn is_peaceful(&self) -> bool {
        false
    }

    /// A sketch with fewer states that can do all that this one can, if that is worth a try.
    fn coarser(&self) -> Option<Self> {
        None
    }

    /// Knows whether some round had too many outcomes to list, and when to give up.
    fn overflow(&self) -> &Overflow;
}

/// Something that can be done with either scheduler's sketch.
pub(super) trait Study {
    type Result;

    /// Whether it matters which of two nodes or pods that are alike is chosen.
    const NAMES_ALL: bool = false;

    fn of<S: Sketch>(self, sketch: &S) -> Self::Result;
}
