//! The objects that a scheduler watches.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AttachLimits, Attachment, BudgetName, DeviceClaim, DeviceSlice, GangId, Labels, NodeName, Pod,
    PodRef, Queue, QueueName, Resources, RoleName, Selector, StorageCapacity, StorageClass,
    StorageDriver, Taint, Text, Uid, Volume, VolumeClaim, is_default,
};

/// A time in seconds, from 1970 on a real cluster. It orders gangs and victims, and permits nothing.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct Timestamp(pub i64);

/// A node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    /// Its name.
    pub name: NodeName,
    /// What pods may take.
    pub allocatable: Resources,
    /// Its labels.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub labels: Labels,
    /// It takes no new pods.
    #[serde(skip_serializing_if = "is_default")]
    pub cordoned: bool,
    /// It takes only pods that tolerate all of these.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub taints: Vec<Taint>,
    /// Its taints with `PreferNoSchedule`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub soft_taints: Vec<Taint>,
    /// The devices that it reaches. What is allocatable counts them too, by class.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub devices: Vec<Arc<DeviceSlice>>,
}

/// A gang's declaration: a PodGroup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Group {
    /// Its `namespace/name`.
    pub name: GangId,
    /// Its identity.
    pub uid: Uid,
    /// The gang's age.
    pub created: Timestamp,
    /// The gang's queue.
    pub queue: QueueName,
    /// The gang's priority. If absent, that of its highest member.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Option<i32>,
    /// How many members must start together. Zero counts as one.
    pub min: u32,
    /// How many members of each role must be among them.
    #[serde(skip_serializing_if = "is_default")]
    pub role_min: BTreeMap<RoleName, u32>,
    /// What the gang is charged at least while it runs, for members that appear later.
    #[serde(skip_serializing_if = "is_default")]
    pub min_resources: Resources,
    /// Its controller creates no pods until the scheduler admits it.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_admission: bool,
    /// The field of a hard constraint that is not implemented. Such a gang is never placed.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub unsupported: Option<Text>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Budget {
    /// Its `namespace/name`.
    pub name: BudgetName,
    /// The pods of its namespace that it covers.
    pub selector: Selector,
    /// How many of them may be evicted now.
    pub allowed: u32,
    /// How many of them must keep running. Unlike `allowed`, evictions do not make it stale.
    #[serde(skip_serializing_if = "is_default")]
    pub desired_healthy: u32,
}

impl Budget {
    /// Whether evicting the pod draws on this budget.
    pub fn covers(&self, pod: &Pod) -> bool {
        self.name.namespace() == pod.name.namespace() && self.selector.matches(&pod.labels)
    }
}

/// A namespace. Pod affinity can select by its labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Namespace {
    /// Its name.
    pub name: Text,
    /// Its labels.
    pub labels: Labels,
}

/// What one watch delivers. There is no order between kinds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Kind {
    /// [`Node`]s.
    Node,
    /// [`Queue`]s.
    Queue,
    /// [`Group`]s.
    Group,
    /// [`Budget`]s.
    Budget,
    /// [`Pod`]s.
    Pod,
    /// [`Namespace`] objects.
    Namespace,
    /// [`VolumeClaim`] objects.
    VolumeClaim,
    /// [`Volume`] objects.
    Volume,
    /// [`StorageClass`] objects.
    StorageClass,
    /// [`StorageDriver`] objects.
    StorageDriver,
    /// [`StorageCapacity`] objects.
    StorageCapacity,
    /// [`AttachLimits`].
    AttachLimits,
    /// [`Attachment`] objects.
    Attachment,
    /// [`DeviceClaim`] objects.
    DeviceClaim,
}

impl Kind {
    /// The kinds that must all be listed before a scheduler decides anything.
    pub const REQUIRED: [Self; 5] = [Self::Node, Self::Queue, Self::Group, Self::Budget, Self::Pod];
}

/// An object of any kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Object {
    /// A node.
    Node(Arc<Node>),
    /// A queue.
    Queue(Arc<Queue>),
    /// A group.
    Group(Arc<Group>),
    /// A disruption budget.
    Budget(Arc<Budget>),
    /// A pod.
    Pod(Arc<Pod>),
    /// A namespace.
    #[schemars(skip)]
    Namespace(Arc<Namespace>),
    /// A persistent volume claim.
    #[schemars(skip)]
    VolumeClaim(Arc<VolumeClaim>),
    /// A persistent volume.
    #[schemars(skip)]
    Volume(Arc<Volume>),
    /// A storage class.
    #[schemars(skip)]
    StorageClass(Arc<StorageClass>),
    /// A storage driver.
    #[schemars(skip)]
    StorageDriver(Arc<StorageDriver>),
    /// A storage capacity.
    #[schemars(skip)]
    StorageCapacity(Arc<StorageCapacity>),
    /// A node's attach limits.
    #[schemars(skip)]
    AttachLimits(Arc<AttachLimits>),
    /// A volume attachment.
    #[schemars(skip)]
    Attachment(Arc<Attachment>),
    /// A resource claim that has devices.
    #[schemars(skip)]
    DeviceClaim(Arc<DeviceClaim>),
}

/// The identity of an object of any kind.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Key {
    /// A node's.
    Node(NodeName),
    /// A queue's.
    Queue(QueueName),
    /// A group's.
    Group(GangId),
    /// A disruption budget's.
    Budget(BudgetName),
    /// A pod's.
    Pod(PodRef),
    /// That of a namespace.
    #[schemars(skip)]
    Namespace(Text),
    /// That of a persistent volume claim.
    #[schemars(skip)]
    VolumeClaim(Text),
    /// That of a persistent volume.
    #[schemars(skip)]
    Volume(Text),
    /// That of a storage class.
    #[schemars(skip)]
    StorageClass(Text),
    /// That of a storage driver.
    #[schemars(skip)]
    StorageDriver(Text),
    /// That of a storage capacity.
    #[schemars(skip)]
    StorageCapacity(Text),
    /// That of a node's attach limits.
    #[schemars(skip)]
    AttachLimits(Text),
    /// That of a volume attachment.
    #[schemars(skip)]
    Attachment(Text),
    /// That of a resource claim that has devices.
    #[schemars(skip)]
    DeviceClaim(Text),
}

impl Object {
    /// Its identity.
    pub fn key(&self) -> Key {
        match self {
            Self::Node(node) => Key::Node(node.name.clone()),
            Self::Queue(queue) => Key::Queue(queue.name.clone()),
            Self::Group(group) => Key::Group(group.name.clone()),
            Self::Budget(budget) => Key::Budget(budget.name.clone()),
            Self::Pod(pod) => Key::Pod(pod.reference()),
            Self::Namespace(it) => Key::Namespace(it.name.clone()),
            Self::VolumeClaim(it) => Key::VolumeClaim(it.name.clone()),
            Self::Volume(it) => Key::Volume(it.name.clone()),
            Self::StorageClass(it) => Key::StorageClass(it.name.clone()),
            Self::StorageDriver(it) => Key::StorageDriver(it.name.clone()),
            Self::StorageCapacity(it) => Key::StorageCapacity(it.name.clone()),
            Self::AttachLimits(it) => Key::AttachLimits(it.name.clone()),
            Self::Attachment(it) => Key::Attachment(it.name.clone()),
            Self::DeviceClaim(it) => Key::DeviceClaim(it.name.clone()),
        }
    }
}
