//! Volcano's HyperNodes, and what a PodGroup asks of them.

use smol_str::format_smolstr;

use super::LabelSelector;
use crate::{Labels, Selector, Text};

lenient! {
    /// A `topology.volcano.sh/v1alpha1` HyperNode.
    pub struct HyperNode {
        /// Its spec.
        pub spec: HyperNodeSpec,
    }

    /// The spec of a [`HyperNode`].
    pub struct HyperNodeSpec {
        /// The lower it is, the faster the network within.
        pub tier: u32,
        /// Another name for that tier.
        pub tier_name: Text,
        /// What is in it.
        pub members: Vec<HyperNodeMember>,
    }

    /// Some nodes or HyperNodes.
    pub struct HyperNodeMember {
        /// `Node` or `HyperNode`.
        pub r#type: Text,
        selector: WrittenSelector,
    }

    struct WrittenSelector {
        exact_match: Option<ExactMatch>,
        regex_match: Option<RegexMatch>,
        label_match: Option<LabelSelector>,
    }

    struct ExactMatch {
        name: Text,
    }

    struct RegexMatch {
        pattern: Text,
    }

    /// A Volcano `networkTopology`.
    pub struct NetworkTopology {
        /// `soft` for a preference. Anything else is a demand.
        pub mode: Text,
        /// The pods are in one HyperNode of at most this tier.
        pub highest_tier_allowed: Option<u32>,
        /// The same by name; none if empty.
        pub highest_tier_name: Text,
    }

    /// How some of a PodGroup's pods form gangs within the gang.
    pub struct SubGroupPolicy {
        /// Its name.
        pub name: Text,
        /// How many pods of a subgroup start together; 1 if absent.
        pub sub_group_size: Option<u32>,
        /// How many subgroups the gang needs.
        pub min_sub_groups: u32,
        /// What each subgroup asks of HyperNodes.
        pub network_topology: Option<NetworkTopology>,
        label_selector: LabelSelector,
        match_label_keys: Vec<Text>,
    }
}

/// The parts of a PodGroup that reach the engine in its pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupNetwork {
    /// What the whole gang asks of HyperNodes.
    pub topology: Option<NetworkTopology>,
    /// The first that selects a pod counts.
    pub policies: Vec<SubGroupPolicy>,
}

/// How a [`HyperNodeMember`] is found.
#[derive(Clone, Debug, PartialEq)]
pub enum MemberSelector {
    /// By its name.
    Name(Text),
    /// By a regular expression that matches somewhere in its name.
    Pattern(Text),
    /// By its labels.
    Labels(Selector),
}

impl HyperNodeMember {
    /// Nothing if it selects nothing, as an empty `labelMatch` does.
    pub fn selector(&self) -> Option<MemberSelector> {
        let WrittenSelector { exact_match, regex_match, label_match } = &self.selector;
        let labels = || label_match.as_ref().map(LabelSelector::translate);
        (exact_match.as_ref().map(|it| MemberSelector::Name(it.name.clone())))
            .or_else(|| regex_match.as_ref().map(|it| MemberSelector::Pattern(it.pattern.clone())))
            .or_else(|| labels().filter(|it| !it.0.is_empty()).map(MemberSelector::Labels))
    }
}

impl SubGroupPolicy {
    /// How many pods of a subgroup start together.
    pub fn size(&self) -> u32 {
        self.sub_group_size.unwrap_or(1).max(1)
    }

    /// The name of the subgroup that a pod with these labels is in.
    pub fn subgroup(&self, labels: &Labels) -> Option<Text> {
        self.label_selector.translate().matches(labels).then_some(())?;
        let value = |key| labels.get(key).map(Text::as_str).filter(|value| !value.is_empty());
        let values: Vec<&str> = self.match_label_keys.iter().map(value).collect::<Option<_>>()?;
        Some(format_smolstr!("{}/{}", self.name, values.join("/")))
    }
}
