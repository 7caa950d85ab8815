//! Queues and cohorts must form trees.

use std::collections::BTreeMap;

use super::{ManifestError, Manifests, Origin, READERS};
use crate::QueueName;

/// A queue that is its own ancestor, given each queue that has a parent, and that parent.
pub fn own_ancestor<'a>(
    parents: impl IntoIterator<Item = (&'a QueueName, &'a QueueName)>,
) -> Option<&'a QueueName> {
    let parents: BTreeMap<_, _> = parents.into_iter().collect();
    // Each queue is passed once. A walk that meets its own trail has gone round.
    let mut passed_by = BTreeMap::new();
    for start in parents.keys() {
        let mut queue = *start;
        while !passed_by.contains_key(queue) {
            let Some(parent) = parents.get(queue) else { break };
            passed_by.insert(queue, start);
            queue = parent;
            if passed_by.get(queue) == Some(&start) {
                return Some(queue);
            }
        }
    }
    None
}

pub(super) fn refuse_cycles(manifests: &Manifests) -> Result<(), ManifestError> {
    // A cycle of queues is reported before one of Kueue's cohorts.
    READERS.iter().rev().try_for_each(|reader| (reader.refuse_cycles)(manifests))
}

/// Refuses a cycle among objects of one kind, given the parent and the origin of each.
pub(super) fn refuse(
    kind: &str,
    queues: &BTreeMap<&QueueName, (&Option<QueueName>, &Origin)>,
) -> Result<(), ManifestError> {
    let parents = queues.iter().filter_map(|(name, (parent, _))| Some((*name, parent.as_ref()?)));
    match own_ancestor(parents) {
        Some(name) => Err(queues[name].1.error(format!("{kind} {name}: its parents form a cycle"))),
        None => Ok(()),
    }
}
