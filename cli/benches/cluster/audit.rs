//! Checks that a run did the work that it is scored for.

use std::collections::{BTreeMap, BTreeSet};

/// What happened to a pod on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Bound,
    /// Its deletion began. It keeps its room.
    Evicted,
    Gone,
}

/// What the audit knows of a pod.
pub struct Tenant {
    /// The node that it was bound to, if it ever was.
    pub node: Option<String>,
    pub millicores: u32,
    /// It ran from the start, and may be evicted. Every other pod must be bound, and stay.
    pub resident: bool,
}

/// Replays all changes in the store's order, and says what is wrong.
pub fn faults<'a>(
    pods: &BTreeMap<String, Tenant>,
    changes: impl IntoIterator<Item = (&'a str, Change)>,
    node_millicores: u32,
) -> Vec<String> {
    let mut used = BTreeMap::<_, u32>::new();
    for pod in pods.values().filter(|pod| pod.resident) {
        *used.entry(&pod.node).or_default() += pod.millicores;
    }
    let (mut overfilled, mut placed) = (BTreeSet::new(), BTreeSet::new());
    for (name, change) in changes {
        let pod = &pods[name];
        let used = used.entry(&pod.node).or_default();
        match change {
            Change::Bound => *used += pod.millicores,
            Change::Evicted => {}
            Change::Gone => *used -= pod.millicores,
        }
        if *used > node_millicores {
            overfilled.insert(&pod.node);
        }
        _ = if change == Change::Bound { placed.insert(name) } else { placed.remove(name) };
    }
    let misplaced = |(name, pod): &(&String, &Tenant)| {
        !(pod.resident || pod.node.is_some() && placed.contains(name.as_str()))
    };
    let counts = [
        ("nodes overfilled", overfilled.len()),
        ("pods unbound", pods.iter().filter(misplaced).count()),
    ];
    let found = counts.into_iter().filter(|(_, count)| *count > 0);
    found.map(|(what, count)| format!("{what}: {count}")).collect()
}
