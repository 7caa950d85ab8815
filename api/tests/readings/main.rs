//! The reader against what Kueue 0.19.2 and Volcano 1.15.1 made of the same objects.
//!
//! The first line of each recording lists the objects of a cluster. Each further line has the
//! objects of one workload and the facts that were seen.
//!
//! Kueue had ample quota, and a workload "comes back" if it was admitted again after its ClusterQueue
//! was drained. One TrainJob on which Kueue's webhook fails is left out. Volcano's scheduler did not
//! run: groups were set to `Inqueue` and pods to `Running`, and one pod was deleted to see which
//! outlived it.

mod kueue;
mod volcano;

use quiesce_api::manifest::{Manifests, Source};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads each recorded case's objects in their cluster, and fails with every case that differs.
#[track_caller]
fn compare<T: DeserializeOwned>(recording: &str, difference: fn(&Manifests, T) -> Option<String>) {
    let mut lines = recording.lines();
    let cluster = Source { name: "cluster".into(), text: lines.next().unwrap().into() };
    let differ = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let objects = Source { name: "case".into(), text: case["objects"].to_string() };
        let manifests = Manifests::read(&[cluster.clone(), objects]);
        let manifests = manifests.unwrap_or_else(|error| panic!("{error}\n{line}"));
        let difference = difference(&manifests, serde_json::from_value(case).unwrap())?;
        Some(format!("{line}\n{difference}"))
    };
    let differences: Vec<_> = lines.filter_map(differ).collect();
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n\n"));
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}
