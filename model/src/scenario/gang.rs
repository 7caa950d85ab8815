//! A gang of a scenario, and how its controller and its pods behave.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use quiesce_api::{GangId, NodeName, QueueName, Resources, RoleName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClaimSpec, is_default};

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
    /// Labels that their node should have.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub preferred_nodes: BTreeMap<String, String>,
    /// How they form gangs within the gang.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub subgroups: Option<Subgroups>,
    /// The seconds for which each runs before it can be a victim.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub cooldown: u32,
    /// They are created with a scheduling gate, until the script ungates their gang.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gated: bool,
    /// A port that each takes on its node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_port: Option<u16>,
    /// The devices that each needs.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub claim: Option<ClaimSpec>,
    /// Pods that each must keep away from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub anti_affinity: Option<AntiAffinity>,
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

impl MemberSpec {
    /// Whether they have a host port or anti-affinity.
    pub fn has_exclusion(&self) -> bool {
        self.host_port.is_some() || self.anti_affinity.is_some()
    }
}

/// Runs of members, each of which starts together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subgroups {
    /// How many members each has.
    pub size: NonZeroU32,
    /// A node label whose value the members of each must share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required_topology: Option<String>,
}

/// A required anti-affinity term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AntiAffinity {
    /// The gang whose members it selects, which may be their own.
    pub gang: GangId,
    /// The node label of which no value may be shared with those.
    pub topology_key: String,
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
