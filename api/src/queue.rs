//! Queues, which form a forest.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{QueueName, Resources, is_default};

/// A queue. Gangs run in leaves; for each resource, reserved ≤ guaranteed ≤ limit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Queue {
    /// Its name.
    pub name: QueueName,
    /// The queue above it.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<QueueName>,
    /// Its part of what guarantees leave, relative to its siblings. Zero is served last.
    pub weight: u32,
    /// Never lent, even when idle.
    #[serde(skip_serializing_if = "is_default")]
    pub reserved: Resources,
    /// Lent when idle, and reclaimed on demand.
    #[serde(skip_serializing_if = "is_default")]
    pub guaranteed: Resources,
    /// Never exceeded. A resource that is not named has no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: Resources,
    /// Whether gangs outside it may evict gangs inside it.
    pub reclaimable: bool,
    /// A closed queue starts nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub closed: bool,
    /// The namespaces whose gangs it admits; all if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Option<Vec<String>>,
    /// For how many seconds a gang in it runs before it may be a claimant's victim.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub min_run_time: Option<u32>,
}

/// The queue `default` as it is when no object declares it.
impl Default for Queue {
    fn default() -> Self {
        Self {
            name: QueueName::DEFAULT,
            parent: None,
            weight: 1,
            reserved: Resources::NONE,
            guaranteed: Resources::NONE,
            limit: Resources::NONE,
            reclaimable: true,
            closed: false,
            namespaces: None,
            min_run_time: None,
        }
    }
}
