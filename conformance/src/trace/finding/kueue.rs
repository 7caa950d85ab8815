//! Kueue's quotas as the queues of a trace.

use std::collections::BTreeMap;

use quiesce_api::manifest::Manifests;
use quiesce_api::manifest::kueue::{ClusterQueue, Objects, Pool, Quota};
use quiesce_api::{Quantity, Queue, QueueName, Resources};
use quiesce_model::Scenario;
use quiesce_model::analysis::Finding;
use serde_json::{Map, Value, json};

use super::kueue_flavors;
use crate::trace::Staging;

type Specs = BTreeMap<QueueName, Map<String, Value>>;

/// Gives a scenario the queues of its workloads.
pub(super) fn add_staging(
    manifests: &Manifests,
    finding: &Finding,
    scenario: &mut Scenario,
    staging: &mut Staging,
) -> Option<()> {
    let busy = scenario.gangs.first()?.queue();
    scenario.queues = kueue_tree(&manifests.kueue, &busy, &mut staging.queue_specs)?;
    kueue_flavors::add_staging(&manifests.kueue, &finding.full_workloads, scenario, staging);
    Some(())
}

/// The cohort tree that has a ClusterQueue, as queues. The trace's node stands for its root.
fn kueue_tree(objects: &Objects, member: &QueueName, specs: &mut Specs) -> Option<Vec<Queue>> {
    let member = objects.queues.iter().find(|queue| queue.pool.name == *member)?;
    let parent_of = |name: &&QueueName| {
        objects.cohorts.iter().find(|cohort| cohort.name == **name)?.parent.as_ref()
    };
    let (mut tree, root) =
        (Tree { objects, specs, queues: Vec::new() }, member.pool.parent.as_ref());
    match std::iter::successors(root, parent_of).last() {
        Some(root) => drop(tree.add_children(root, None)),
        None => drop(tree.add_leaf(member, None)),
    }
    Some(tree.queues)
}

/// Cohorts and ClusterQueues may share a name, and a trace's queues may not.
pub(super) fn name_of_cohort(cohort: &Pool) -> QueueName {
    QueueName::new(format!("{}.cohort", cohort.name))
}

struct Tree<'a> {
    objects: &'a Objects,
    specs: &'a mut Specs,
    queues: Vec<Queue>,
}

/// Each of these returns the nominal quota of all that it adds.
impl Tree<'_> {
    fn add_children(&mut self, cohort: &QueueName, parent: Option<&QueueName>) -> Resources {
        let is_child = |pool: &Pool| pool.parent.as_ref() == Some(cohort);
        let (objects, mut quota) = (self.objects, Resources::NONE);
        for queue in objects.queues.iter().filter(|queue| is_child(&queue.pool)) {
            quota += &self.add_leaf(queue, parent);
        }
        for pool in objects.cohorts.iter().filter(|pool| is_child(pool)) {
            let name = name_of_cohort(pool);
            let below = self.add_children(&pool.name, Some(&name));
            quota += &self.add(pool, name, parent, below);
        }
        quota
    }

    fn add_leaf(&mut self, queue: &ClusterQueue, parent: Option<&QueueName>) -> Resources {
        let borrowing = match queue.borrow_up_to {
            None => json!({"policy": "Never"}),
            Some(i32::MAX) => json!({"policy": "LowerPriority"}),
            Some(most) => json!({"policy": "LowerPriority", "maxPriorityThreshold": most}),
        };
        let preemption = json!({
            "withinClusterQueue": queue.within_queue,
            "reclaimWithinCohort": queue.reclaim,
            "borrowWithinCohort": borrowing,
        });
        let spec = self.specs.entry(queue.pool.name.clone()).or_default();
        spec.insert("preemption".into(), preemption);
        if queue.strict {
            spec.insert("queueingStrategy".into(), "StrictFIFO".into());
        }
        let scope = json!({"admissionMode": "UsageBasedAdmissionFairSharing"});
        if queue.by_usage {
            spec.insert("admissionScope".into(), scope);
        }
        self.add(&queue.pool, queue.pool.name.clone(), parent, Resources::NONE)
    }

    fn add(
        &mut self,
        pool: &Pool,
        name: QueueName,
        parent: Option<&QueueName>,
        mut guaranteed: Resources,
    ) -> Resources {
        const WHOLE: u128 = 1_000_000_000;
        let amounts = |of: &dyn Fn(&Quota) -> Option<Quantity>| -> Resources {
            pool.quotas.iter().filter_map(|q| Some((q.resource.clone(), of(q)?))).collect()
        };
        guaranteed += &amounts(&|quota| Some(quota.nominal));
        let whole = |quota: &Quota| guaranteed.get(&quota.resource);
        if !pool.weight.is_multiple_of(WHOLE) {
            let weight = json!({"weight": format!("{}n", pool.weight)});
            self.specs.entry(name.clone()).or_default().insert("fairSharing".into(), weight);
        }
        self.queues.push(Queue {
            name,
            parent: parent.cloned(),
            weight: pool.weight.div_ceil(WHOLE) as u32,
            reserved: amounts(&|quota| Some(whole(quota).saturating_sub(quota.lending_limit?))),
            limit: amounts(&|quota| Some(whole(quota) + quota.borrowing_limit?)),
            guaranteed: guaranteed.clone(),
            ..Queue::default()
        });
        guaranteed
    }
}
