//! Topology-aware scheduling, under which Kueue knows nodes and assigns each member to one.

use std::collections::BTreeSet;

use quiesce_model::Scenario;
use quiesce_model::scenario::{Change, GangKind};
use serde::Deserialize;

/// The labels of the levels above single nodes, widest first. There is no topology if quota alone
/// can stand for the scenario's nodes: there is one, and it takes any pod.
pub fn levels(scenario: &Scenario) -> Option<Vec<String>> {
    let Scenario { nodes, gangs, script, .. } = scenario;
    let asked = gangs.iter().flat_map(|gang| [&gang.required_topology, &gang.preferred_topology]);
    let mut levels = Vec::from_iter(asked.flatten().cloned().collect::<BTreeSet<_>>());
    levels.sort_by_key(|key| {
        nodes.iter().map(|node| node.labels.get(key)).collect::<BTreeSet<_>>().len()
    });
    let is_about_nodes = |change: &Change| {
        matches!(change, Change::AddNode(_) | Change::DeleteNode(_) | Change::Cordon(_))
    };
    let quota_suffices = matches!(&nodes[..], [node] if !node.absent)
        && levels.is_empty()
        && !script.iter().any(is_about_nodes)
        && gangs.iter().all(|gang| gang.kind != GangKind::Foreign)
        && gangs.iter().flat_map(|gang| &gang.members).all(|it| it.node_selector.is_empty());
    (!quota_suffices).then_some(levels)
}

/// A Workload's `topologyAssignment`, in which the only level is the hostname.
#[derive(Deserialize)]
pub struct Assignment {
    slices: Vec<Slice>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Slice {
    values_per_level: [Hosts; 1],
    pod_counts: Counts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Hosts {
    Universal(String),
    Individual {
        #[serde(default)]
        prefix: String,
        #[serde(default)]
        suffix: String,
        roots: Vec<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Counts {
    Universal(usize),
    Individual(Vec<usize>),
}

impl Assignment {
    /// Each node, and how many members it takes.
    pub fn nodes(&self) -> Vec<(String, usize)> {
        let mut nodes = Vec::new();
        for Slice { values_per_level: [hosts], pod_counts } in &self.slices {
            let hosts = match hosts {
                Hosts::Universal(host) => vec![host.clone()],
                Hosts::Individual { prefix, suffix, roots } => {
                    roots.iter().map(|root| format!("{prefix}{root}{suffix}")).collect()
                }
            };
            let counts = match pod_counts {
                Counts::Universal(count) => vec![*count; hosts.len()],
                Counts::Individual(counts) => counts.clone(),
            };
            nodes.extend(hosts.into_iter().zip(counts));
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_encodings_of_an_assignment_are_read() {
        let several = json!({"individual": {"prefix": "rack-", "roots": ["a", "b"]}});
        let slices = json!([
            {"valuesPerLevel": [{"universal": "one"}], "podCounts": {"universal": 3}},
            {"valuesPerLevel": [several], "podCounts": {"universal": 1}},
            {"valuesPerLevel": [several], "podCounts": {"individual": [4, 5]}},
        ]);
        let nodes = Assignment::deserialize(json!({"slices": slices})).unwrap().nodes();
        let expected = [("one", 3), ("rack-a", 1), ("rack-b", 1), ("rack-a", 4), ("rack-b", 5)];
        assert_eq!(nodes, expected.map(|(node, count)| (node.to_owned(), count)));
    }
}
