//! What a pod demands of its node, beyond room.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DeviceNeed, Node, Requirement, Selector, Text, is_default};

/// A pod's placement constraints. The default demands nothing and tolerates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Constraints {
    /// Labels that the node must have.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: Selector,
    /// If present, the node must meet one of these terms.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// The taints that do not keep it away.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub tolerations: Vec<Toleration>,
    /// In each term's domain there must be a pod that all of the terms select.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub affinity: Vec<PodTerm>,
    /// It shares no term's domain with a pod that the term selects, whichever came first.
    #[serde(skip_serializing_if = "is_default")]
    pub anti_affinity: Vec<PodTerm>,
    /// How evenly it and its like must be spread.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub spread: Vec<Spread>,
    /// The ports that it takes on its node.
    #[serde(skip_serializing_if = "is_default")]
    pub ports: Vec<HostPort>,
    /// The persistent volume claims that it mounts.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub mounts: Vec<Mount>,
    /// Which of the nodes that take it it likes best.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub preferences: Preferences,
    /// The devices that it needs. Its requests count them too, by class.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub devices: Vec<DeviceNeed>,
    /// The field of a hard constraint that is not implemented. Such a pod is never placed.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub unsupported: Option<Text>,
}

/// Soft constraints. They never keep a pod from starting, and nobody is evicted for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    /// Preferred node affinity.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes: Vec<Weighted<NodeTerm>>,
    /// Preferred pod affinity and, with negative weights, anti-affinity.
    #[serde(skip_serializing_if = "is_default")]
    pub pods: Vec<Weighted<PodTerm>>,
    /// Spread with `ScheduleAnyway`: the fewer pods of each term in its domain, the better.
    #[serde(skip_serializing_if = "is_default")]
    pub spread: Vec<PodTerm>,
}

/// A term, and how much it counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Weighted<Term> {
    /// Its weight.
    pub weight: i32,
    /// The term.
    pub term: Term,
}

/// Conditions on a node that must all hold. With none, no node meets the term.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeTerm {
    /// Conditions on its labels.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: Selector,
    /// Conditions on its fields, of which there is one: `metadata.name`.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Selector,
}

impl NodeTerm {
    /// Whether the node meets it.
    pub fn matches(&self, node: &Node) -> bool {
        let by_name = |field: &Requirement| {
            field.key == "metadata.name" && field.accepts(Some(&node.name.as_str().into()))
        };
        let is_empty = self.labels.0.is_empty() && self.fields.0.is_empty();
        !is_empty && self.labels.matches(&node.labels) && self.fields.0.iter().all(by_name)
    }
}

/// A mark on a node that keeps away the pods that do not tolerate it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Taint {
    /// Its key.
    pub key: Text,
    /// Its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Text,
    /// Its effect.
    pub effect: Effect,
}

/// What a [`Taint`] does to the pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// New pods stay away.
    NoSchedule,
    /// Running pods are evicted too.
    NoExecute,
    /// New pods go elsewhere if there is room.
    PreferNoSchedule,
}

/// A pattern of [`Taint`]s. A part that is absent matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Toleration {
    /// The taint's key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<Text>,
    /// The taint's value.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<Text>,
    /// The taint's effect.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<Effect>,
}

/// Some pods, and the node label whose value says which of them are near.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    /// The pods' labels. If absent, it selects no pod.
    pub selector: Option<Selector>,
    /// Namespaces that it selects from.
    #[schemars(with = "Vec<String>")]
    pub namespaces: Vec<Text>,
    /// The labels of further namespaces that it selects from.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: Option<Selector>,
    /// The node label.
    #[schemars(with = "String")]
    pub topology_key: Text,
}

/// A bound on how unevenly some pods of one namespace lie over the values of a node label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    /// The pods' labels. If absent or empty, no pod is counted.
    pub selector: Option<Selector>,
    /// The node label.
    pub topology_key: Text,
    /// How many more of them the pod's domain may have than the emptiest one.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest counts as having none.
    pub min_domains: u32,
    /// Nodes count even if the pod's node selector or affinity excludes them.
    pub ignores_affinity: bool,
    /// Nodes count only if the pod tolerates their taints.
    pub honours_taints: bool,
}

/// A port of a node.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct HostPort {
    /// Its number.
    pub port: u16,
    /// `TCP`, `UDP` or `SCTP`.
    #[schemars(with = "String")]
    pub protocol: Text,
    /// The address; every address if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub address: Option<Text>,
}

/// A pod's use of a persistent volume claim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Mount {
    /// The claim's `namespace/name`.
    pub claim: Text,
    /// The claim is made for this pod, which must own it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ephemeral: bool,
}
