//! What a trace needs beyond its scenario to be played on a cluster.

use std::collections::BTreeMap;

use quiesce_api::{GangId, QueueName, Resources};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Settings that only a run on a cluster reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Staging {
    /// How many milliseconds a gang's pods take to exit. Those of other gangs exit at once.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub exit_ms: BTreeMap<GangId, u32>,
    /// How many milliseconds pass before a gang's pod that is gone is created again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gap_ms: BTreeMap<GangId, u32>,
    /// Annotations of a gang's PodGroup and of its pods.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gang_annotations: BTreeMap<GangId, BTreeMap<String, String>>,
    /// Annotations of a queue.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub queue_annotations: BTreeMap<QueueName, BTreeMap<String, String>>,
    /// How many pods of each namespace a PodDisruptionBudget lets go, whatever has gone before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disruptions_allowed: Option<u32>,
    /// What a ResourceQuota of each namespace has left, whatever runs there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_quota: Option<Resources>,
    /// Under Kueue, gangs whose Workloads get UIDs that ascend in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uid_order: Vec<GangId>,
    /// Fields of a queue's `spec` in the scheduler's own terms. They replace those that follow
    /// from the scenario.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub queue_specs: BTreeMap<QueueName, Map<String, Value>>,
    /// Under Kueue, the `spec` of each ResourceFlavor. With any, `queueSpecs` has all quotas: those
    /// of the cohort above all queues are under the empty name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kueue_flavors: BTreeMap<String, Map<String, Value>>,
    /// Under Kueue, what the Job of a gang of one pod says beyond the scenario.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kueue_jobs: BTreeMap<GangId, KueueJob>,
    /// Under Kueue, `spec.preemption` of every ClusterQueue. If absent, a queue reclaims from any
    /// borrower and preempts its own lower priorities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kueue_preemption: Option<Map<String, Value>>,
}

impl Staging {
    /// The queues of the scenario that it has fields for.
    pub(super) fn queues(&self) -> impl Iterator<Item = &QueueName> {
        let is_top = |name: &QueueName| name.as_str().is_empty() && !self.kueue_flavors.is_empty();
        self.queue_specs.keys().filter(move |name| !is_top(name))
    }
}

/// A Job that one pod of the scenario stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct KueueJob {
    /// How many pods it has.
    pub count: u32,
    /// How few of them may be admitted.
    pub min_count: u32,
    /// What each asks for.
    pub requests: Resources,
    /// The terms of their required node affinity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_selector_terms: Vec<Value>,
    /// Their tolerations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Value>,
}
