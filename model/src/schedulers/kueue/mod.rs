//! Kueue's scheduler, written from the behaviour of release 0.19.2.
//!
//! Kueue admits whole workloads against quota. In each `cycle` it takes the head of every
//! ClusterQueue and finds flavors and victims for it (`nomination`). The heads then take their
//! turns (`admission_order`), and each is admitted, preempts, or is set aside.
//!
//! # Classic preemption and fair sharing
//!
//! The Configuration's `fairSharing` switches from the one to the other. They differ in two places.
//! The last column is for comparison: `docs/eviction.md` and `spec/reclaim.rs` have Quiesce's rule.
//!
//! | | Classic | Fair sharing | Quiesce |
//! |---|---|---|---|
//! | Who goes first (`admission_order.rs`) | The head that borrows least | A tournament down the cohort tree, which the lowest share wins | The gang with the best standing (`spec/standing.rs`): covered by a guarantee, then by a fair share, then by spare room. Priority and age break ties |
//! | Who is evicted (`preemption/`) | `classic.rs`: borrowers, by priority. A claimant that borrows too needs `borrowWithinCohort` | `fair_sharing.rs`: workloads of the borrower with the highest share. A claimant that borrows too needs a lower share, as `preemptionStrategies` measures it | Only what the claimant would outrank once placed, in that same order, and never what the guarantee of another queue covers |
//!
//! A share is what a queue borrows of what its cohort can lend, over its weight: `Usage::share` in
//! `quota.rs`. *Admission* fair sharing is another feature. It orders the LocalQueues of one
//! ClusterQueue by their past usage, which is one of the `unknowns`.

mod abstraction;
mod admission_order;
mod cycle;
mod describe;
mod eligibility;
mod fixes;
mod made_up;
mod model;
mod nomination;
mod partition;
mod preemption;
mod queues;
mod quota;
mod setup;
mod tree;
mod unknowns;

use std::time::Instant;

use quiesce_api::manifest::{Dialect, Located, Manifests, Origin, Workload};
use quiesce_api::{QueueName, Resources};

use self::model::Kueue;
use self::setup::Setup;
use super::drivers::AnyModel;
use super::model::{Granularity, Model};
use super::partition::Partition;
use super::release::{CandidateFix, SchedulerRelease, has_workload};
use super::unusable::Unusable;
use super::workload_sets::WorkloadSets;

/// The one release that is modelled.
pub(super) struct V0_19;

impl SchedulerRelease for V0_19 {
    fn dialect(&self) -> Dialect {
        Dialect::Kueue
    }

    fn model(&self, tree: &Manifests) -> Result<Box<dyn AnyModel>, Unusable> {
        Ok(Box::new(Kueue(Setup::new(tree)?)))
    }

    fn granularity(&self) -> Granularity {
        Kueue::GRANULARITY
    }

    fn is_addressed(&self, input: &Manifests) -> bool {
        let objects = &input.kueue;
        has_workload(input, Dialect::Kueue)
            || objects.config.is_some()
            || !objects.queues.is_empty()
            || !objects.cohorts.is_empty()
            || !objects.local_queues.is_empty()
            || !objects.flavors.is_empty()
    }

    fn partitions(&self, input: &Manifests) -> Result<Vec<Partition>, Unusable> {
        partition::cohort_trees(input)
    }

    fn made_up_workloads(&self, tree: &Manifests, deadline: Option<Instant>) -> WorkloadSets {
        made_up::workload_sets(tree, deadline)
    }

    fn forbids_preemption(&self, tree: &Manifests) -> bool {
        preemption::is_forbidden(tree)
    }

    fn unknown(&self, tree: &Manifests) -> Option<&'static str> {
        unknowns::unknown(tree)
    }

    fn without_unknowns(&self, tree: &Manifests) -> Option<Manifests> {
        unknowns::without_unknowns(tree)
    }

    fn fixes(&self, tree: &Manifests) -> Vec<CandidateFix> {
        fixes::fixes(tree)
    }

    /// All nominal quotas together.
    fn guaranteed(&self, input: &Manifests) -> Resources {
        let mut sum = Resources::NONE;
        for quota in partition::pools(&input.kueue).flat_map(|(_, pool)| &pool.quotas) {
            sum.set(&quota.resource, sum.get(&quota.resource) + quota.nominal);
        }
        sum
    }

    fn describe_queues(&self, tree: &Manifests) -> Vec<Located<(QueueName, String)>> {
        let queues = tree.kueue.queues.iter();
        queues.map(|it| it.origin.of((it.pool.name.clone(), describe::quotas(tree, it)))).collect()
    }

    fn describe_size(&self, tree: &Manifests, workload: &Workload) -> Option<String> {
        Some(describe::size(tree, workload))
    }

    fn reclaim_reason(&self, tree: &Manifests, claimant: &Workload) -> &'static str {
        describe::reclaim_reason(tree, claimant)
    }

    fn origin<'a>(&self, tree: &'a Manifests) -> Option<&'a Origin> {
        tree.kueue.queues.first().map(|queue| &queue.origin)
    }
}
