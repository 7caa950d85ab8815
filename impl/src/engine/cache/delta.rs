//! What an update of the cache tells the layers above it.

use std::sync::Arc;

use quiesce_api::{GangId, Group, NodeName, Pod, QueueName, Resources, Uid};

use super::nodes::is_stuck;
use super::{Change, Gang, Horizon, Horizons};

#[derive(Debug, Default)]
#[must_use = "the layers above have to follow it"]
pub struct Delta {
    /// For `queue`: the gangs whose members or declaration changed, each with its bill before that.
    pub bills: Vec<(GangId, Option<Bill>)>,
    /// For `queue`: the PodGroups that came and went.
    pub groups: Vec<(Arc<Group>, Change)>,
    /// For `placement`: the pods that took or left room, in order.
    pub moves: Vec<Move>,
    /// For `placement`: the nodes on which what will be free has changed.
    pub nodes: Vec<NodeName>,
    /// For `queue` and `cycle`: the gangs that an event was about.
    pub touched: Vec<GangId>,
    /// For `cycle`: the pods that are gone, in order.
    pub gone: Vec<Uid>,
    /// For `cycle`: how much has to be decided again.
    pub wake_up: WakeUp,
}

impl Delta {
    /// Notes a gang's bill before a change. Of several, only the earliest is kept in the end.
    pub(super) fn note_bill(&mut self, id: &GangId, gang: &Gang) {
        if self.bills.last().is_none_or(|(last, _)| last != id) {
            self.bills.push((id.clone(), Bill::of(gang)));
        }
    }

    pub(super) fn touch(&mut self, id: &GangId) {
        if self.touched.last() != Some(id) {
            self.touched.push(id.clone());
        }
    }
}

/// A pod takes or leaves room on a node. If it had that room already, it is a newer version.
#[derive(Clone, Debug)]
pub struct Move {
    pub pod: Arc<Pod>,
    pub node: NodeName,
    pub horizon: Horizon,
    pub change: Change,
}

impl Move {
    /// Whether the pod would keep that room if all of our gangs finished.
    pub fn is_permanent(&self) -> bool {
        match self.horizon {
            Horizon::Now => is_stuck(&self.pod),
            Horizon::Later => self.pod.gang().is_none(),
        }
    }
}

/// How much has changed since the engine last decided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WakeUp {
    #[default]
    None,
    /// Only what was already counted on has happened: gangs may start, and every claim stands.
    RoomFreed,
    /// Anything else that bears on a decision.
    Changed,
}

impl WakeUp {
    pub fn raise(&mut self, to: Self) {
        *self = to.max(*self);
    }
}

/// What one gang or queue has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    /// What its pods take.
    pub taken: Horizons<Resources>,
    /// That, and what is kept for members that appear later.
    pub charged: Horizons<Resources>,
}

/// One gang's part of its queue's usage.
#[derive(Debug, PartialEq, Eq)]
pub struct Bill {
    pub queue: QueueName,
    pub usage: Usage,
}

impl Bill {
    /// Nothing, if the gang has no queue or no room.
    pub fn of(gang: &Gang) -> Option<Self> {
        let queue = gang.queue().filter(|_| gang.takes_room())?.clone();
        let charged = Horizons::from_fn(|horizon| gang.charge(horizon));
        Some(Self { queue, usage: Usage { taken: gang.taken.clone(), charged } })
    }
}
