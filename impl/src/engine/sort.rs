//! Pods that, given equal requests, fare alike wherever they are tried.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Constraints, Labels, Pod, Topology};

use super::filter::Filters;
use super::sign::Sign;
use super::table::Table;

/// If a pod finds no room, then neither does another of its sort and size, unless the first was
/// kept out by other pods' anti-affinity.
#[derive(Clone, Debug)]
pub(super) struct Sort(Arc<Pod>);

impl Sort {
    pub fn of(pod: &Arc<Pod>) -> Self {
        Self(pod.clone())
    }

    fn traits(&self) -> (&Arc<Constraints>, &Topology, bool, Option<&Labels>) {
        let pod = &self.0;
        let labels = Filters::depends_on_pods(pod).then_some(&pod.labels);
        (&pod.constraints, &pod.topology, pod.never_evicts, labels)
    }
}

impl PartialEq for Sort {
    fn eq(&self, other: &Self) -> bool {
        self.traits() == other.traits()
    }
}

impl Eq for Sort {}

impl Hash for Sort {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.traits().hash(state);
    }
}

/// How many pods there are of each sort.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sorts(Table<Sort, usize>);

impl Sorts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn count(&mut self, sort: Sort, sign: Sign) {
        let count = self.0.entry(sort.clone()).or_default();
        sign.add(count, 1);
        if *count == 0 {
            self.0.remove(&sort);
            // Most gangs run, and have no use for a table.
            if self.0.is_empty() {
                self.0.shrink_to_fit();
            }
        }
    }
}
