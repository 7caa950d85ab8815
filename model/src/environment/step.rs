//! The steps of the world.

use quiesce_api::{Kind, Timer, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::store::PodId;
use crate::scenario::Fault;

/// One thing that happens. Numbers are positions in the scenario's lists.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Step {
    /// The scheduler takes this one of the decisions open to it.
    Decide(u32),
    /// The oldest undelivered event of a kind reaches the scheduler.
    Deliver(Kind),
    /// A watch that was down lists again.
    Relist(Kind),
    /// A write reaches the store.
    Land(Write),
    /// A write's answer reaches the scheduler.
    Answer(Write),
    /// A write that timed out reaches the store after all.
    LandLate(Write),
    /// A write that timed out is dropped for good.
    Drop(Write),
    /// A controller creates a pod for this slot.
    Create(u16),
    /// A pod that is terminating, has failed or has lost its node is removed.
    Exit(PodId),
    /// A terminating pod succeeds or fails.
    End(PodId),
    /// A terminating pod outstays its grace period.
    Overstay(PodId),
    /// A pod that its gang no longer wants is deleted.
    Collect(PodId),
    /// A member of an endless gang finishes.
    Complete(PodId),
    /// A pod is put into its group.
    Join(PodId),
    /// The scheduler finds that a gang's victims will not be replaced.
    Abandon(u16),
    /// Another scheduler evicts for a pod of its own, and nominates the node.
    Preempt(PodId),
    /// Another scheduler binds a pod of its own.
    Seat(PodId),
    /// A pod's nomination reaches the store.
    Nominate(PodId),
    /// A timer fires.
    Fire(Timer),
    /// A gang that may arrive at any time does.
    Arrive(u16),
    /// The script's next change happens.
    Play,
    /// A fault: somebody deletes a pod.
    DeletePod(PodId),
    /// A fault: somebody deletes a gang.
    DeleteGang(u16),
    /// A fault: a pod succeeds.
    SucceedPod(PodId),
    /// A fault: a pod fails.
    FailPod(PodId),
    /// A fault: a node is deleted.
    LoseNode(u16),
    /// A node that was lost is re-created.
    ReturnNode(u16),
    /// A fault: a write fails without landing.
    FailWrite(Write),
    /// A fault: a write times out before it has landed.
    TimeOut(Write),
    /// A fault: a write lands and its answer is lost.
    LoseAnswer(Write),
    /// A fault: a watch breaks and loses its events.
    Break(Kind),
    /// A fault: the scheduler restarts.
    Restart,
    /// A fault: the scheduler restarts while its writes can still land.
    Takeover,
    /// A fault: a pod's nomination never lands.
    LoseNomination(PodId),
    /// A gang's controller restarts or ends it, since an evicted member is gone.
    React(u16),
    /// A pod has run for its minimum run time and its cooldown.
    #[schemars(skip)]
    Mature(PodId),
}

/// Where a step comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The system itself. Such steps have no budget, and one that stays possible happens.
    System,
    /// The scenario's arrivals and script.
    Script,
    /// A budget of faults.
    Fault,
}

impl Step {
    /// Where it comes from.
    pub fn origin(&self) -> Origin {
        match self {
            Self::Arrive(_) | Self::Play => Origin::Script,
            Self::ReturnNode(_) => Origin::Fault,
            _ if self.fault().is_some() => Origin::Fault,
            _ => Origin::System,
        }
    }

    /// The budget that it draws on.
    pub fn fault(&self) -> Option<Fault> {
        Some(match self {
            Self::DeletePod(_) => Fault::PodDeletion,
            Self::DeleteGang(_) => Fault::GangDeletion,
            Self::SucceedPod(_) => Fault::PodSuccess,
            Self::FailPod(_) => Fault::PodFailure,
            Self::LoseNode(_) => Fault::NodeLoss,
            Self::FailWrite(_) | Self::LoseNomination(_) => Fault::FailedWrite,
            Self::TimeOut(_) | Self::LoseAnswer(_) => Fault::LostAnswer,
            Self::Break(_) => Fault::Relist,
            Self::Restart => Fault::Restart,
            Self::Takeover => Fault::Takeover,
            _ => return None,
        })
    }
}
