//! What a check of manifests found, as a trace for the real scheduler.

use std::collections::BTreeMap;

use quiesce_api::manifest::Manifests;
use quiesce_api::manifest::kueue::{ClusterQueue, Objects, Pool, Quota};
use quiesce_api::{Quantity, Queue, QueueName, Resources};
use quiesce_model::Verdict;
use quiesce_model::rules::{Cue, Finding, Rules};
use quiesce_model::scenario::{Arrival, Change};
use serde_json::{Map, Value, json};

use super::{Feature, Staging, Trace};

type Specs = BTreeMap<QueueName, Map<String, Value>>;

impl Trace {
    /// The workloads of a finding, if it shows any, with their queues' settings. A loop is given
    /// the timing under which it lasts, or else the order of its counterexample.
    pub fn from_finding(finding: &Finding, manifests: &Manifests, rules: Rules) -> Option<Self> {
        let scenario = finding.scenario.as_ref()?;
        let mut trace = match &finding.search.as_ref()?.verdict {
            Verdict::Violated(found) if finding.timing.is_none() => {
                Self::from_counterexample(scenario, found)
            }
            _ => Self::from_scenario(scenario),
        };
        let (scenario, mut staging) = (&mut trace.scenario, Staging::default());
        match rules {
            Rules::Quiesce => return Some(trace),
            Rules::Kueue0_19 => {
                let busy = scenario.gangs.first()?.queue();
                scenario.queues = kueue_tree(&manifests.kueue, &busy, &mut staging.queue_specs)?;
            }
            _ => {
                for queue in manifests.volcano.queues.iter().filter(|queue| queue.priority != 0) {
                    if scenario.queues.iter().any(|kept| kept.name == queue.name) {
                        let spec = Map::from_iter([("priority".into(), queue.priority.into())]);
                        staging.queue_specs.insert(queue.name.clone(), spec);
                    }
                }
            }
        }
        if let Some(timing) = &finding.timing {
            let age = |queue: &Queue| timing.queues.iter().position(|name| *name == queue.name);
            scenario.queues.sort_by_key(age);
            scenario.gangs.iter_mut().for_each(|gang| gang.arrives = Arrival::AtStart);
            for cue in &timing.cues {
                let change = match cue {
                    Cue::Submit { workload, late_pods } => {
                        let gang = scenario.gangs.iter_mut().find(|gang| gang.name == *workload)?;
                        gang.later = *late_pods;
                        Change::Submit(workload.clone())
                    }
                    Cue::Complete { workload } => Change::Grow(workload.clone()),
                };
                scenario.script.extend([change, Change::Settle]);
            }
            staging.uid_order.clone_from(&timing.uid_order);
            for habits in &timing.habits {
                let gang = &habits.workload;
                staging.exit_ms.insert(gang.clone(), habits.exit_ms);
                staging.gap_ms.extend((habits.gap_ms > 0).then(|| (gang.clone(), habits.gap_ms)));
            }
        }
        trace.needs = Feature::used_by(scenario);
        trace.cluster = Some(staging);
        Some(trace)
    }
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
            // Cohorts and ClusterQueues may share a name, and a trace's queues may not.
            let name = QueueName::new(format!("{}.cohort", pool.name));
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
        spec.extend(queue.strict.then(|| ("queueingStrategy".into(), "StrictFIFO".into())));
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
