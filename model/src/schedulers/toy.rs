//! A scheduler with only the required methods, for the tests and as an example.
//!
//! It gives every node one pod. A waiting pod takes a free node, or else evicts a pod whose
//! priority is not above its own. So two pods of equal priority can take turns for ever.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::{Dialect, Manifests};

use super::choices::Truncation;
use super::drivers::AnyModel;
use super::model::{CycleOutcome, Model, PodIndex, Update, Write};
use super::node_filter::admits;
use super::unusable::Unusable;
use super::{Rules, SchedulerRelease};

/// A real scheduler has this in `RELEASES`, and a dialect of its own.
pub(crate) const RULES: Rules = Rules::new("toy@1", &Release);

struct Release;

impl SchedulerRelease for Release {
    fn dialect(&self) -> Dialect {
        Dialect::Quiesce
    }

    fn model(&self, partition: &Manifests) -> Result<Box<dyn AnyModel>, Unusable> {
        Ok(Box::new(Toy { manifests: partition.clone(), truncation: Truncation::default() }))
    }
}

#[derive(Debug)]
struct Toy {
    manifests: Manifests,
    truncation: Truncation,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cache {
    workloads: BTreeSet<usize>,
    pods: BTreeMap<PodIndex, Status>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Status {
    Waiting,
    Running(usize),
    Leaving(usize),
}

impl Model for Toy {
    type State = Cache;

    fn workloads(&self) -> usize {
        self.manifests.workloads.len()
    }

    fn pods(&self, workload: usize) -> Vec<PodIndex> {
        let mut pods = Vec::new();
        for (role, spec) in self.manifests.workloads[workload].roles.iter().enumerate() {
            pods.extend((0..spec.replicas).map(|index| PodIndex { workload, role, index }));
        }
        pods
    }

    fn start(&self) -> Cache {
        Cache::default()
    }

    fn observe(&self, cache: &mut Cache, update: Update) {
        match update {
            Update::Submitted(workload) => _ = cache.workloads.insert(workload),
            Update::Created(pod) => _ = cache.pods.insert(pod, Status::Waiting),
            Update::Gone(pod) => _ = cache.pods.remove(&pod),
            // Without a job controller, only its own victims terminate.
            Update::Terminating(_) | Update::Withdrawn(_) | Update::Resubmitted(_) => {}
        }
    }

    fn has_workload(&self, cache: &Cache, workload: usize) -> bool {
        cache.workloads.contains(&workload)
    }

    fn has_pod(&self, cache: &Cache, pod: PodIndex) -> bool {
        cache.pods.contains_key(&pod)
    }

    fn leaving(&self, cache: &Cache) -> Vec<PodIndex> {
        cache.having(|status| matches!(status, Status::Leaving(_))).collect()
    }

    /// A cycle serves the first waiting pod of the highest priority.
    fn cycle_outcomes(&self, cache: &Cache) -> Vec<CycleOutcome<Cache>> {
        let priority = |pod: &PodIndex| self.manifests.workloads[pod.workload].priority;
        let outcome = |pod, status, write| {
            let mut after = cache.clone();
            after.pods.insert(pod, status);
            CycleOutcome { writes: vec![write], after }
        };
        let idle = vec![CycleOutcome { writes: Vec::new(), after: cache.clone() }];
        let waiting = cache.having(|status| status == Status::Waiting);
        let Some(claimant) = waiting.min_by_key(|pod| -priority(pod)) else { return idle };
        if !self.leaving(cache).is_empty() {
            return idle;
        }
        let on = |node| cache.having(move |status| status == Status::Running(node)).next();
        let pod = &self.manifests.workloads[claimant.workload].roles[claimant.role].pod;
        let nodes =
            (0..self.manifests.nodes.len()).filter(|at| admits(&self.manifests.nodes[*at], pod));
        if let Some(free) = nodes.clone().find(|node| on(*node).is_none()) {
            return vec![outcome(claimant, Status::Running(free), Write::Bind(claimant, free))];
        }
        let evict = |node| {
            let victim = on(node).filter(|victim| priority(victim) <= priority(&claimant))?;
            Some(outcome(
                victim,
                Status::Leaving(node),
                Write::Evict(victim, Some(claimant.workload)),
            ))
        };
        let evictions: Vec<_> = nodes.filter_map(evict).collect();
        if evictions.is_empty() { idle } else { evictions }
    }

    fn truncation(&self) -> &Truncation {
        &self.truncation
    }
}

impl Cache {
    fn having(&self, test: impl Fn(Status) -> bool) -> impl Iterator<Item = PodIndex> {
        self.pods.iter().filter(move |(_, status)| test(**status)).map(|(pod, _)| *pod)
    }
}
