//! Scenarios: a cluster, its gangs, what happens to them and what is expected, as data.

mod bounds;
mod expect;
pub(crate) mod suite;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{GangId, NodeName, Queue, QueueName, Resources, RoleName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bounds::{Bounds, Fault};
pub use expect::{Between, Expect, Situation};
pub use validate::ScenarioError;

/// One situation to check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    /// The format's version: [`Scenario::VERSION`].
    pub version: u32,
    /// A short name.
    pub name: String,
    /// What it is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: String,
    /// The nodes.
    pub nodes: Vec<NodeSpec>,
    /// The queues. `default` exists without being listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queues: Vec<Queue>,
    /// The gangs, oldest first.
    pub gangs: Vec<GangSpec>,
    /// Outside changes. They happen in this order, each at any moment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub script: Vec<Change>,
    /// How hostile the world is.
    #[serde(default)]
    pub bounds: Bounds,
    /// The progress that a scheduler must make.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Expect,
}

impl Scenario {
    /// The version of the format that this release writes.
    pub const VERSION: u32 = 1;

    /// The gangs that wait for the script: its first word on each of them is `submit`.
    pub fn scripted_gangs(&self) -> BTreeSet<&GangId> {
        let (mut scripted, mut deleted) = (BTreeSet::new(), BTreeSet::new());
        for change in &self.script {
            match change {
                Change::Delete(gang) => _ = deleted.insert(gang),
                Change::Submit(gang) if !deleted.contains(gang) => _ = scripted.insert(gang),
                _ => {}
            }
        }
        scripted
    }
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            name: String::new(),
            about: String::new(),
            nodes: Vec::new(),
            queues: Vec::new(),
            gangs: Vec::new(),
            script: Vec::new(),
            bounds: Bounds::default(),
            expect: Expect::default(),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeSpec {
    /// Its name.
    pub name: NodeName,
    /// What pods may take.
    pub allocatable: Resources,
    /// Its labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// It exists only once the script adds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub absent: bool,
}

/// A gang and its controller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct GangSpec {
    /// Its name, with or without a namespace.
    pub name: GangId,
    /// How it is declared.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: GangKind,
    /// Its queue; `default` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub queue: Option<QueueName>,
    /// Its priority.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// How many members must start together; all that it is submitted with if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub min: Option<u32>,
    /// Its members, in sets of equals.
    pub members: Vec<MemberSpec>,
    /// How many of the last members are created only when the script grows the gang.
    #[serde(skip_serializing_if = "is_default")]
    pub later: u32,
    /// When it is submitted, unless the script's first word on it is `submit`.
    #[serde(skip_serializing_if = "is_default")]
    pub arrives: Arrival,
    /// When its controller replaces a lost member.
    #[serde(skip_serializing_if = "is_default")]
    pub replaces: Replacement,
    /// A replacement has the name of the pod that it replaces.
    #[serde(skip_serializing_if = "is_default")]
    pub namesakes: bool,
    /// Its group waits to be admitted. Until then it gets no pods, unless they join late.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_admission: bool,
    /// What it is charged at least while it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub min_resources: Resources,
    /// A node label whose value its members must share.
    #[serde(skip_serializing_if = "is_default")]
    pub required_topology: Option<String>,
    /// A node label whose value its members should share.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred_topology: Option<String>,
    /// Nothing is evicted for it.
    #[serde(skip_serializing_if = "is_default")]
    pub never_evicts: bool,
    /// It is never a claimant's victim.
    #[serde(skip_serializing_if = "is_default")]
    pub protected: bool,
    /// A disruption budget: how many members may be down at once.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable: Option<u32>,
    /// Each member finishes and a new one arrives, forever.
    #[serde(skip_serializing_if = "is_default")]
    pub endless: bool,
    /// Each pod appears as a gang of one in `default`, and is put into its group later.
    #[serde(skip_serializing_if = "is_default")]
    pub joins_late: bool,
    /// Its controller creates a first pod only while all before it run.
    #[serde(skip_serializing_if = "is_default")]
    pub in_order: bool,
    /// Its controller deletes members that have succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub cleans_up: bool,
    /// How long its pods take to go once they are terminating.
    #[serde(skip_serializing_if = "is_default")]
    pub exits: Exit,
    /// The phase that its pods reach while they are terminating.
    #[serde(skip_serializing_if = "is_default")]
    pub exits_as: Option<Ending>,
    /// It is foreign, and its scheduler evicts pods of lower priority for it, nominates its node and
    /// binds it once there is room.
    #[serde(skip_serializing_if = "is_default")]
    pub preempts: bool,
    /// It fails at this restart by `onEviction`. If absent, it restarts for ever.
    #[serde(skip_serializing_if = "is_default")]
    pub max_retry: Option<u16>,
}

/// What a controller does once an evicted member is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnEviction {
    /// It leaves the other members alone.
    #[default]
    ReplacePod,
    /// It deletes the members of that role, and submits the group anew.
    RestartRole,
    /// It deletes all members, and submits the group anew.
    RestartGang,
    /// It deletes all members and the group.
    EndGang,
}

/// How long a terminating pod stays. Any of these can outlast every timer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Exit {
    /// It goes within its grace period.
    #[default]
    InTime,
    /// It may be stuck past its grace period first.
    Late,
    /// It is stuck for as long as its node exists.
    Never,
}

/// How a terminating pod ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    /// Its containers exit with 0.
    Succeeded,
    /// They do not.
    Failed,
}

/// How a gang is declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum GangKind {
    /// By a PodGroup.
    #[default]
    Group,
    /// By labels on its pods.
    Labelled,
    /// Not at all: its pods share an owner, and each is a gang of one.
    Solo,
    /// Its pods are another scheduler's. Each appears on the node that `on` names, if it fits.
    Foreign,
}

/// When a gang is submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Arrival {
    /// It is there, with its pods, when the scheduler starts.
    #[default]
    AtStart,
    /// At any moment.
    AnyTime,
}

/// When a controller replaces a lost member. There is always a gap of any length after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Replacement {
    /// Once the old pod is gone.
    #[default]
    AfterExit,
    /// Once the old pod is terminating.
    WhileExiting,
    /// Never.
    Never,
}

/// Members of a gang that are alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MemberSpec {
    /// Their role.
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: RoleName,
    /// How many there are.
    pub count: u32,
    /// What each requests.
    pub requests: Resources,
    /// How many of this role must be among those that start together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min: u32,
    /// The nodes that the first of them already run on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on: Vec<NodeName>,
    /// Labels that their node must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// A webhook refuses every bind of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refuse_binds: bool,
    /// A webhook refuses every eviction of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refuse_evictions: bool,
    /// What their controller does once one of them is evicted and gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_eviction: OnEviction,
}

impl GangSpec {
    /// Its queue.
    pub fn queue(&self) -> QueueName {
        self.queue.clone().unwrap_or(QueueName::DEFAULT)
    }

    /// How many members it has in all.
    pub fn size(&self) -> u32 {
        self.members.iter().fold(0, |sum, members| sum.saturating_add(members.count))
    }

    /// How many members must start together when it is submitted.
    pub fn min(&self) -> u32 {
        self.min.unwrap_or(self.size().saturating_sub(self.later))
    }
}

/// An outside change. A `member` is a position in its gang, counted from zero over all roles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Change {
    /// The script goes on once nothing is left to happen but timers.
    Settle,
    /// The script goes on once nothing is left to happen but retries.
    Rest,
    /// A gang is submitted, or submitted again once its old pods are gone.
    Submit(GangId),
    /// A gang is deleted, and after it its pods.
    Delete(GangId),
    /// A gang's running members succeed.
    Finish(GangId),
    /// A gang's `later` members are asked for.
    Grow(GangId),
    /// A gang is scaled down: its controller deletes the last members.
    Shrink {
        /// The gang.
        gang: GangId,
        /// How many members it keeps.
        members: u32,
    },
    /// A rolling update: a gang's running pods are deleted one by one, each while all others run.
    Roll(GangId),
    /// A gang's minimum is edited.
    SetMin {
        /// The gang.
        gang: GangId,
        /// Its new minimum.
        min: u32,
    },
    /// A pod is deleted, if it exists.
    DeletePod(Member),
    /// A pod succeeds, if it runs.
    SucceedPod(Member),
    /// A pod fails, if it runs.
    FailPod(Member),
    /// A node is deleted. Its pods follow later, unless it is back first.
    DeleteNode(NodeName),
    /// A node is created, re-created or uncordoned.
    AddNode(NodeName),
    /// A node stops taking new pods.
    Cordon(NodeName),
    /// A queue is created or edited.
    SetQueue(Queue),
    /// A queue is deleted.
    DeleteQueue(QueueName),
    /// The scheduler restarts, or another replica takes over.
    Restart,
}

/// One member of a gang.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    /// The gang.
    pub gang: GangId,
    /// Its position in the gang.
    pub member: u32,
}
