//! Volcano's scheduler, written from the behaviour of releases 1.10.2 and 1.15.1.
//!
//! Each `session` of Volcano takes a snapshot and runs the configured actions on it:
//! `enqueue`, `allocate`, `preempt` and `reclaim`. Those ask the plugins for their `order`, their
//! `votes` and their `victims`. Whatever Go's map order or the scoring of nodes leaves open is a
//! choice here.

mod allocate;
mod config;
mod controller;
mod drf_tree;
mod enqueue;
mod fixes;
mod made_up;
mod model;
mod no_eviction;
mod node_groups;
mod order;
mod partition;
mod preempt;
mod queues;
mod reclaim;
mod scenario;
mod session;
mod setup;
mod shares;
mod symmetry;
mod victims;
mod votes;

use std::time::Instant;

use quiesce_api::manifest::{Dialect, Located, Manifests, Origin, volcano};
use quiesce_api::{Queue, QueueName, Resources};

pub(super) use self::config::Version::{V1_10, V1_15};
use self::config::{Config, Hook, Plugin, Version};
use self::model::Volcano;
use self::setup::{NodeScoring, Setup};
use super::drivers::AnyModel;
use super::drivers::search::{self, Evictions};
use super::partition::Partition;
use super::quiesce::Quiesce;
use super::release::{CandidateFix, SchedulerRelease, describe_quotas, has_workload};
use super::unusable::Unusable;
use super::workload_sets::WorkloadSets;
use crate::Property;

impl SchedulerRelease for Version {
    fn dialect(&self) -> Dialect {
        Dialect::Volcano
    }

    fn model(&self, cluster: &Manifests) -> Result<Box<dyn AnyModel>, Unusable> {
        Ok(Box::new(Volcano(Setup::new(cluster, *self)?)))
    }

    /// Quiesce serves Volcano's queues and PodGroups too.
    fn is_addressed(&self, input: &Manifests) -> bool {
        let has_objects = has_workload(input, Dialect::Volcano) || !input.volcano.queues.is_empty();
        input.volcano.config.is_some() || (has_objects && !Quiesce.is_addressed(input))
    }

    fn partitions(&self, input: &Manifests) -> Result<Vec<Partition>, Unusable> {
        Ok(vec![partition::whole_cluster(input, *self)?])
    }

    /// Without the gang plugin, Volcano makes no promise about gangs.
    fn has_job_controller(&self) -> bool {
        true
    }

    fn promises(&self, cluster: &Manifests) -> Vec<Property> {
        let mut promises = vec![Property::NoLivelock, Property::NodeCapacity];
        if let Some(written) = &cluster.volcano.config
            && let Ok(config) = Config::new(written, *self, &mut Vec::new())
            && config.asks(Hook::JobReady, Plugin::Gang)
        {
            promises.push(Property::GangStart);
        }
        promises
    }

    fn made_up_workloads(&self, cluster: &Manifests, deadline: Option<Instant>) -> WorkloadSets {
        made_up::workload_sets(cluster, *self, deadline)
    }

    /// Looks for a way of scoring nodes under which there is no loop.
    fn doubt_about_loop(
        &self,
        cluster: &Manifests,
        deadline: Option<Instant>,
    ) -> Result<Option<String>, Unusable> {
        for (scoring, node) in [(NodeScoring::Pack, "fullest"), (NodeScoring::Spread, "emptiest")] {
            let setup = Setup { scoring: Some(scoring), ..Setup::new(cluster, *self)? };
            setup.truncation.give_up_at(deadline);
            if search::with_shortcuts(&Volcano(setup), usize::MAX).0 != Evictions::MaybeEndless {
                return Ok(Some(format!(
                    "the scores of nodes are not modelled, and there is none if they favour the \
                     {node} node"
                )));
            }
        }
        Ok(None)
    }

    fn queues_by_age(&self, cluster: &Manifests) -> Vec<QueueName> {
        cluster.volcano.queues.iter().map(|queue| queue.name.clone()).collect()
    }

    fn sort_queues(&self, cluster: &mut Manifests, key: &dyn Fn(&QueueName) -> Option<usize>) {
        cluster.volcano.queues.sort_by_cached_key(|queue| key(&queue.name));
    }

    fn fixes(&self, cluster: &Manifests) -> Vec<CandidateFix> {
        fixes::fixes(cluster)
    }

    fn guaranteed(&self, input: &Manifests) -> Resources {
        let queues: Vec<_> = input.volcano.queues.iter().map(|queue| queue.served()).collect();
        // A child's guarantee is a part of its parent's.
        queues.iter().filter(|queue| queue.parent.is_none()).map(|queue| &queue.guaranteed).sum()
    }

    fn describe_queues(&self, cluster: &Manifests) -> Vec<Located<(QueueName, String)>> {
        let describe = |queue: &Located<volcano::Queue>| {
            let amounts = [
                ("guarantee", &queue.guarantee),
                ("deserved", &queue.deserved),
                ("capability", &queue.capability),
            ];
            queue.origin.of((queue.name.clone(), describe_quotas(amounts, queue.weight)))
        };
        cluster.volcano.queues.iter().map(describe).collect()
    }

    fn origin<'a>(&self, cluster: &'a Manifests) -> Option<&'a Origin> {
        cluster.volcano.config.as_ref().map(|config| &config.origin)
    }

    fn scenario_queues(&self, cluster: &Manifests) -> Vec<Queue> {
        scenario::queues(cluster)
    }

    fn scenario_node_labels(&self) -> &'static [&'static str] {
        &[volcano::NODE_GROUP]
    }
}
