//! Pods that, given equal requests, fare alike wherever they are tried.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Constraints, Pod, Topology};

use super::Change;
use crate::engine::table::Table;

/// Whether the pod's own constraints look at other pods. Then the members of its gang are not
/// interchangeable, and a pod that comes or goes anywhere may make it fit.
pub fn depends_on_pods(pod: &Pod) -> bool {
    // The pattern names every field, so a new constraint cannot be overlooked.
    let Constraints {
        affinity,
        anti_affinity,
        spread,
        ports,
        mounts,
        // Devices are counted like room, and the packer asks how many such pods get theirs.
        devices: _,
        node_selector: _,
        node_affinity: _,
        tolerations: _,
        preferences: _,
        unsupported: _,
    } = &*pod.constraints;
    !(affinity.is_empty()
        && anti_affinity.is_empty()
        && spread.is_empty()
        && ports.is_empty()
        && mounts.is_empty())
}

/// If a pod finds no room, then neither does another of its equivalence class and size, unless the
/// first was kept out by other pods' anti-affinity.
#[derive(Clone, Debug)]
pub struct EquivalenceClass {
    pod: Arc<Pod>,
    /// Its labels count only for which of its own terms they match.
    matches: Vec<bool>,
}

impl EquivalenceClass {
    pub fn of(pod: &Arc<Pod>) -> Self {
        let Constraints { affinity, anti_affinity, spread, .. } = &*pod.constraints;
        let terms = affinity.iter().chain(anti_affinity).map(|term| &term.selector);
        let selectors = terms.chain(spread.iter().map(|spread| &spread.selector)).flatten();
        Self { pod: pod.clone(), matches: selectors.map(|it| it.matches(&pod.labels)).collect() }
    }

    fn key(&self) -> (&Arc<Constraints>, &Topology, bool, Option<&str>) {
        let pod = &self.pod;
        let namespace = depends_on_pods(pod).then(|| pod.name.namespace());
        (&pod.constraints, &pod.topology, pod.never_evicts, namespace)
    }
}

/// Comparing the slices would call `memcmp`, which is slow for empty ones.
impl PartialEq for EquivalenceClass {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key() && self.matches.iter().eq(&other.matches)
    }
}

impl Eq for EquivalenceClass {}

impl Hash for EquivalenceClass {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.key(), &self.matches).hash(state);
    }
}

/// How many pods there are of each equivalence class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EquivalenceCounts(Table<EquivalenceClass, usize>);

impl EquivalenceCounts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn count(&mut self, class: EquivalenceClass, change: Change) {
        let count = self.0.entry(class.clone()).or_default();
        change.number(count, 1);
        if *count == 0 {
            self.0.remove(&class);
            // Most gangs run, and have no use for a table.
            if self.0.is_empty() {
                self.0.shrink_to_fit();
            }
        }
    }
}
