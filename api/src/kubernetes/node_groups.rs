//! The affinity of a Volcano Queue to groups of nodes.

use crate::{Constraints, NodeTerm, Operator, Requirement, Selector, Text, Weighted};

/// The node label that names a node's group.
const NODE_GROUP: &str = "volcano.sh/nodegroup-name";

/// What Volcano's `nodegroup` plugin scores a required and a preferred group with.
const REQUIRED_WEIGHT: i32 = 100;
const PREFERRED_WEIGHT: i32 = 50;

lenient! {
    pub(super) struct Affinity {
        node_group_affinity: NodeGroups,
        node_group_anti_affinity: NodeGroups,
    }

    struct NodeGroups {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<Text>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: Vec<Text>,
    }
}

/// What a queue's affinity adds to the constraints of its pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeGroupRules {
    allowed: Selector,
    preferred: Vec<Weighted<NodeTerm>>,
}

impl NodeGroupRules {
    /// Adds them.
    pub fn apply_to(&self, constraints: &mut Constraints) {
        constraints.node_selector.0.extend_from_slice(&self.allowed.0);
        constraints.preferences.nodes.extend_from_slice(&self.preferred);
    }
}

impl Affinity {
    pub(super) fn translate(&self) -> NodeGroupRules {
        let (near, far) = (&self.node_group_affinity, &self.node_group_anti_affinity);
        // Volcano lets a group pass that either preferred list names.
        let allowed = match near.required[..] {
            [] => Vec::new(),
            _ => [&near.required[..], &near.preferred, &far.preferred].concat(),
        };
        let weighted = |weight, among: &[Text]| {
            let labels = selector(among, &far.preferred);
            Weighted { weight, term: NodeTerm { labels, ..NodeTerm::default() } }
        };
        let mut preferred = Vec::new();
        if !(near.preferred.is_empty() && far.preferred.is_empty()) {
            let liked = [(REQUIRED_WEIGHT, &near.required), (PREFERRED_WEIGHT, &near.preferred)];
            let liked = liked.into_iter().filter(|(_, groups)| !groups.is_empty());
            preferred.extend(liked.map(|(weight, groups)| weighted(weight, groups)));
            preferred.extend((!far.preferred.is_empty()).then(|| weighted(1, &[])));
        }
        NodeGroupRules { allowed: selector(&allowed, &far.required), preferred }
    }
}

/// The nodes among some groups and outside others. An empty list rules nothing out.
fn selector(among: &[Text], outside: &[Text]) -> Selector {
    let lists = [(Operator::In, among), (Operator::NotIn, outside)].into_iter();
    let requirement = |(operator, values): (_, &[Text])| Requirement {
        key: NODE_GROUP.into(),
        operator,
        values: values.to_vec(),
    };
    Selector(lists.filter(|(_, values)| !values.is_empty()).map(requirement).collect())
}
