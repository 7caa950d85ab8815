//! The independent pieces that an input is checked in.

use quiesce_api::manifest::{Dialect, Manifests};

use super::model::Granularity;
use super::node_filter;
use super::unmodelled::Unmodelled;
use super::unusable::Unusable;

/// What a scheduler of pods says about an input without nodes.
pub(super) const NO_NODE: &str = "the input has no Node: add `kubectl get nodes -o yaml`";

/// Queues that can take room from each other and from nobody else, with their workloads.
pub(crate) struct Partition {
    pub name: String,
    /// A scheduler that has queues must see to it that every workload names one that is there.
    pub manifests: Manifests,
    pub unmodelled: Vec<Unmodelled>,
    /// Why nothing in it is ever evicted, if its settings alone say so.
    pub never_evicts: Option<&'static str>,
}

impl Partition {
    /// All nodes and queues, with the workloads that are written for this scheduler.
    pub(super) fn whole_cluster(
        input: &Manifests,
        dialect: Dialect,
        granularity: Granularity,
    ) -> Result<Self, Unusable> {
        let mut manifests = input.clone();
        manifests.workloads.retain(|workload| workload.dialect == dialect);
        let mut unmodelled = Unmodelled::unread(input, dialect);
        if granularity == Granularity::Pods {
            if manifests.nodes.is_empty() {
                return Err(Unusable::because(NO_NODE));
            }
            unmodelled.extend(manifests.workloads.iter().flat_map(node_filter::unmodelled));
        }
        Ok(Self { name: "the cluster".into(), manifests, unmodelled, never_evicts: None })
    }
}
