//! Volcano's HyperNodes, turned into node labels.
//!
//! For each tier, a node is labelled with its highest HyperNode of at most that tier. So nodes are in
//! one HyperNode of at most a tier exactly if they share that label's value, even in a tree that
//! skips tiers. No real label has such a key, so no selector sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::kubernetes::{HyperNode, MemberSelector};
use quiesce_api::{Labels, Node, Selector, Text};
use regex::Regex;
use tracing::warn;

#[derive(Default)]
pub struct HyperNodes {
    declared: BTreeMap<Text, Declared>,
    /// For each node, the HyperNodes that select it, the lowest first. Only that one counts.
    selecting: BTreeMap<Text, BTreeSet<(u32, Text)>>,
    /// For each HyperNode, the labels of its own nodes.
    labels: BTreeMap<Text, Arc<Labels>>,
    pub tiers: Tiers,
}

/// The tiers that some HyperNode has.
#[derive(Clone, Default, PartialEq)]
pub struct Tiers {
    pub numbers: BTreeSet<u32>,
    /// A name that several tiers have stands for the lowest.
    pub names: BTreeMap<Text, u32>,
}

struct Declared {
    tier: u32,
    tier_name: Text,
    nodes: Members,
    children: Members,
}

#[derive(Default)]
struct Members {
    names: BTreeSet<Text>,
    patterns: Vec<Regex>,
    selectors: Vec<Selector>,
}

/// The node label of a tier.
pub fn tier_label(tier: u32) -> Text {
    format!("HyperNode of tier {tier}").into()
}

impl Members {
    fn of(name: &str, written: &HyperNode, kind: &str) -> Self {
        let mut members = Self::default();
        let of_kind = written.spec.members.iter().filter(|member| member.r#type == kind);
        for selector in of_kind.filter_map(|member| member.selector()) {
            match selector {
                MemberSelector::Name(name) => _ = members.names.insert(name),
                MemberSelector::Labels(selector) => members.selectors.push(selector),
                MemberSelector::Pattern(pattern) => match Regex::new(&pattern) {
                    Ok(pattern) => members.patterns.push(pattern),
                    Err(cause) => warn!(hyper_node = name, %cause, "a pattern selects nothing"),
                },
            }
        }
        members
    }

    fn have_name(&self, name: &str) -> bool {
        self.names.contains(name) || self.patterns.iter().any(|pattern| pattern.is_match(name))
    }

    fn have_node(&self, node: &Node) -> bool {
        self.have_name(node.name.as_str())
            || self.selectors.iter().any(|it| it.matches(&node.labels))
    }
}

impl HyperNodes {
    pub fn labels_of(&self, node: &str) -> Option<&Arc<Labels>> {
        self.labels.get(&self.selecting.get(node)?.first()?.1)
    }

    /// Takes note of a node as it is now.
    pub fn set_node(&mut self, name: &Text, node: Option<&Node>) {
        let selects =
            |(_, it): &(&Text, &Declared)| node.is_some_and(|node| it.nodes.have_node(node));
        let selecting = self.declared.iter().filter(selects);
        let selecting: BTreeSet<_> = selecting.map(|(name, it)| (it.tier, name.clone())).collect();
        if selecting.is_empty() {
            self.selecting.remove(name);
        } else {
            self.selecting.insert(name.clone(), selecting);
        }
    }

    /// Takes note of a HyperNode as it is now. [`Self::link`] must follow the last such call.
    pub fn set(&mut self, name: &Text, written: Option<&HyperNode>, nodes: &[&Node]) {
        if let Some(old) = self.declared.remove(name) {
            let entry = (old.tier, name.clone());
            self.selecting.retain(|_, all| !(all.remove(&entry) && all.is_empty()));
        }
        let Some(written) = written else { return };
        let declared = Declared {
            tier: written.spec.tier,
            tier_name: written.spec.tier_name.clone(),
            nodes: Members::of(name, written, "Node"),
            children: Members::of(name, written, "HyperNode"),
        };
        for node in nodes.iter().filter(|node| declared.nodes.have_node(node)) {
            let selecting = self.selecting.entry(node.name.as_str().into()).or_default();
            selecting.insert((declared.tier, name.clone()));
        }
        self.declared.insert(name.clone(), declared);
    }

    /// Works out the tree. A parent has a higher tier than its children, so there is no cycle.
    pub fn link(&mut self) {
        let mut by_tier = Vec::from_iter(&self.declared);
        by_tier.sort_by_key(|(_, it)| it.tier);
        let named = by_tier.iter().rev().filter(|(_, it)| !it.tier_name.is_empty());
        self.tiers = Tiers {
            numbers: by_tier.iter().map(|(_, it)| it.tier).collect(),
            names: named.map(|(_, it)| (it.tier_name.clone(), it.tier)).collect(),
        };
        self.labels.clear();
        for (name, own) in by_tier.iter().rev() {
            let higher = &by_tier[by_tier.partition_point(|(_, it)| it.tier <= own.tier)..];
            let parent = higher.iter().find(|(_, it)| it.children.have_name(name));
            let above = parent.map(|(parent, _)| &self.labels[*parent]);
            let label = |tier: &u32| {
                let label = tier_label(*tier);
                let highest = above.and_then(|above| above.get(&label)).unwrap_or(name).clone();
                (label, highest)
            };
            let labels = self.tiers.numbers.range(own.tier..).map(label).collect();
            self.labels.insert(Text::clone(name), Arc::new(labels));
        }
    }
}
