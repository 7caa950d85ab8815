//! Quiesce's and Volcano's Queues.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::node_groups::{Affinity, NodeGroupRules};
use super::{Metadata, present};
use crate::{Quantity, QueueName, ResourceName, Resources, Text, is_default};

/// The queue that Volcano puts above all others. Here the top has no name.
pub const VOLCANO_ROOT: &str = "root";

/// A share of the cluster. Gangs run in leaves; for each resource, reserved ≤ guaranteed ≤ limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueSpec {
    /// The queue above it.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<QueueName>,
    /// Its part of what guarantees leave, relative to its siblings. Zero is served last.
    pub weight: u32,
    /// Never lent, even when idle.
    #[serde(skip_serializing_if = "is_default")]
    pub reserved: Resources,
    /// Lent when idle, and reclaimed on demand. It is at least what is reserved.
    /// `RESOURCE@POOL` names the part in one pool.
    #[serde(skip_serializing_if = "is_default")]
    pub guaranteed: Resources,
    /// Never exceeded. A resource that is not named has no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: Resources,
    /// Whether gangs outside it may evict gangs inside it.
    pub reclaimable: bool,
    /// The namespaces whose gangs it admits; all if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_namespaces: Option<Vec<String>>,
    /// How long a gang in it runs before it may be a claimant's victim, such as `1h30m`.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "duration")]
    #[schemars(with = "Option<String>", regex(pattern = DURATION), length(min = 2))]
    pub min_run_time: Option<SignedDuration>,
}

/// Whole hours, minutes and seconds.
const DURATION: &str = "^([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$";

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SignedDuration>, D::Error> {
    let is_whole = |time: &SignedDuration| !time.is_negative() && time.subsec_nanos() == 0;
    let time = Option::deserialize(from).ok().filter(|time: &Option<_>| time.iter().all(is_whole));
    time.ok_or_else(|| {
        de::Error::custom("expected whole hours, minutes and seconds, such as 1h30m")
    })
}

lenient! {
    /// A `quiesce.dev/v1alpha1` Queue.
    pub struct Queue {
        /// Its metadata.
        pub metadata: Metadata,
        /// Its spec.
        pub spec: QueueSpec,
    }

    /// A `scheduling.volcano.sh/v1beta1` Queue.
    pub struct VolcanoQueue {
        /// Its metadata.
        pub metadata: Metadata,
        /// Its spec.
        pub spec: VolcanoQueueSpec,
        status: VolcanoStatus,
    }

    /// The spec of a [`VolcanoQueue`].
    pub struct VolcanoQueueSpec {
        /// The queue above it; none if empty or `root`.
        pub parent: Text,
        /// Its weight; 1 if absent.
        pub weight: Option<u32>,
        /// What is reserved.
        pub guarantee: VolcanoGuarantee,
        /// What is guaranteed.
        pub deserved: Resources,
        /// The limit.
        pub capability: Resources,
        /// Whether other queues may evict its gangs; true if absent.
        pub reclaimable: Option<bool>,
        /// Its place in Volcano's order of queues. Quiesce has no such order.
        pub priority: i32,
        affinity: Option<Affinity>,
    }

    /// The `guarantee` of a [`VolcanoQueue`].
    pub struct VolcanoGuarantee {
        /// The amounts.
        pub resource: Resources,
    }

    struct VolcanoStatus {
        state: Text,
    }
}

impl Default for QueueSpec {
    fn default() -> Self {
        Self {
            parent: None,
            weight: 1,
            reserved: Resources::NONE,
            guaranteed: Resources::NONE,
            limit: Resources::NONE,
            reclaimable: true,
            allowed_namespaces: None,
            min_run_time: None,
        }
    }
}

impl QueueSpec {
    fn into_queue(mut self, metadata: &Metadata) -> crate::Queue {
        self.guaranteed.raise_to(&self.reserved);
        crate::Queue {
            name: QueueName::new(&metadata.name),
            parent: self.parent.filter(|parent| !parent.as_str().is_empty()),
            weight: self.weight,
            reserved: self.reserved,
            guaranteed: self.guaranteed,
            limit: self.limit,
            reclaimable: self.reclaimable,
            closed: false,
            namespaces: self.allowed_namespaces,
            min_run_time: self.min_run_time.map(|it| it.as_secs().try_into().unwrap_or(u32::MAX)),
        }
    }
}

impl Queue {
    /// The queue.
    pub fn translate(&self) -> crate::Queue {
        self.spec.clone().into_queue(&self.metadata)
    }
}

impl VolcanoQueue {
    /// The queue, unless it is Volcano's `root`, which stands for the whole cluster.
    ///
    /// One without a state is open, since no controller of Volcano's may be there to open it.
    pub fn translate(&self) -> Option<crate::Queue> {
        let spec = &self.spec;
        let mut guaranteed = spec.deserved.clone();
        guaranteed.raise_to(&spec.guarantee.resource);
        let ours = QueueSpec {
            parent: present(&spec.parent).filter(|name| name != VOLCANO_ROOT).map(QueueName::new),
            weight: spec.weight.unwrap_or(1),
            // A pool cannot be reserved, and Volcano's CRD does not refuse that.
            reserved: spec.guarantee.resource.without_pools(),
            guaranteed,
            limit: volcano_limit(&spec.capability),
            reclaimable: spec.reclaimable.unwrap_or(true),
            allowed_namespaces: None,
            min_run_time: None,
        };
        let closed = !["", "Open"].contains(&self.status.state.as_str());
        let queue = crate::Queue { closed, ..ours.into_queue(&self.metadata) };
        (self.metadata.name != VOLCANO_ROOT).then_some(queue)
    }

    /// The queue to put above all others, if this is Volcano's `root` and it sets a limit.
    pub fn translate_root(&self) -> Option<crate::Queue> {
        let limit = volcano_limit(&self.spec.capability);
        (self.metadata.name == VOLCANO_ROOT && !limit.is_empty()).then(|| crate::Queue {
            name: VOLCANO_ROOT.into(),
            limit,
            ..crate::Queue::default()
        })
    }

    /// Where its pods go. Without an affinity it has that of the queue above it.
    pub fn node_groups(&self) -> Option<NodeGroupRules> {
        self.spec.affinity.as_ref().map(Affinity::translate)
    }
}

/// Volcano reads a capability of no cpu or no memory as no limit. For a device, zero is zero.
pub(crate) fn volcano_limit(capability: &Resources) -> Resources {
    let limits = capability.iter().filter(|(resource, amount)| {
        *amount > Quantity::ZERO || ![ResourceName::CPU, ResourceName::MEMORY].contains(resource)
    });
    limits.map(|(resource, amount)| (resource.clone(), amount)).collect()
}
