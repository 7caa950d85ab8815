//! A queue tree as Kueue's cohorts and ClusterQueues.
//!
//! Kueue knows no nodes: what a cohort tree holds is the sum of its nominal quotas. So each queue
//! gets its guarantee less its children's, and a cohort at the top gets the rest of the nodes.

use std::iter;
use std::sync::Arc;

use quiesce_api::{Quantity, Queue, QueueName, ResourceName, Resources};
use serde_json::{Value, json};

use super::{CLUSTER_QUEUE, COHORT, FLAVOR, Settings, TOPOLOGY};
use crate::live::Record;
use crate::live::api::Address;
use crate::live::labels::{HOSTNAME, RUN};
use crate::live::objects::Objects;

/// The one flavor.
const ANY: &str = "any";
/// The cohort above all queues.
const TOP: &str = "zz-top";

pub(in crate::live) fn objects(
    names: &Objects,
    Record { nodes, queues, .. }: &Record,
    settings: &Settings,
) -> Vec<(Address, Value)> {
    let flavor = names.global(FLAVOR, ANY);
    let capacity: Resources = nodes.values().map(|node| &node.allocatable).sum();
    let covered: Vec<_> =
        capacity.iter().map(|(name, _)| name).filter(|name| **name != ResourceName::PODS).collect();
    let groups = |quota: &dyn Fn(&ResourceName) -> Value| {
        let resources: Vec<_> = covered.iter().map(|name| quota(name)).collect();
        let flavors = json!([{"name": flavor.name, "resources": resources}]);
        (!covered.is_empty()).then(|| json!([{"coveredResources": covered, "flavors": flavors}]))
    };
    // A lone queue with no guarantee would borrow all that it uses, and a borrower may not preempt.
    let mut queues = queues.clone();
    if let [queue] = &mut queues.values_mut().collect::<Vec<_>>()[..] {
        let queue = Arc::make_mut(queue);
        for name in &covered {
            let all = capacity.get(name);
            let most = queue.limit.named(name).map_or(all, |limit| limit.min(all));
            queue.guaranteed.set(name, queue.guaranteed.named(name).unwrap_or(most));
        }
    }
    let children = |parent: Option<&QueueName>| {
        queues
            .values()
            .map(AsRef::as_ref)
            .filter(|queue: &&Queue| queue.parent.as_ref() == parent)
            .collect::<Vec<_>>()
    };
    // A Cohort cannot be stopped, so each ClusterQueue below it is.
    let is_closed = |queue: &Arc<Queue>| {
        let lineage = iter::successors(Some(queue), |it| queues.get(it.parent.as_ref()?));
        lineage.take(queues.len()).any(|queue| queue.closed)
    };
    let own = |whole: &Resources, children: &[&Queue], resource: &ResourceName| {
        let promised: Quantity = children.iter().map(|child| child.guaranteed.get(resource)).sum();
        whole.get(resource).saturating_sub(promised).format(resource)
    };

    let top = groups(
        &|name| json!({"name": name, "nominalQuota": own(&capacity, &children(None), name)}),
    );
    let mut all = flavor_objects(names, settings);
    let top = json!({"spec": {"resourceGroups": top}});
    all.push((names.global(COHORT, TOP), with_overrides(names, &QueueName::new(""), top)));
    for queue in queues.values() {
        let below = children(Some(&queue.name));
        let quotas = groups(&|name| {
            let guaranteed = queue.guaranteed.get(name);
            let borrowed = queue.limit.named(name).map(|limit| limit.saturating_sub(guaranteed));
            let lent =
                queue.reserved.named(name).map(|reserved| guaranteed.saturating_sub(reserved));
            json!({
                "name": name,
                "nominalQuota": own(&queue.guaranteed, &below, name),
                "borrowingLimit": borrowed.map(|amount| amount.format(name)),
                "lendingLimit": lent.map(|amount| amount.format(name)),
            })
        });
        let parent = names.prefixed(queue.parent.as_ref().map_or(TOP, QueueName::as_str));
        let mut spec = json!({"resourceGroups": quotas, "fairSharing": {"weight": queue.weight}});
        let kind = if below.is_empty() {
            spec["cohortName"] = parent.into();
            spec["namespaceSelector"] = json!({});
            spec["preemption"] = settings.preemption.clone();
            spec["stopPolicy"] = if is_closed(queue) { "Hold" } else { "None" }.into();
            CLUSTER_QUEUE
        } else {
            spec["parentName"] = parent.into();
            COHORT
        };
        let body = with_overrides(names, &queue.name, json!({"spec": spec}));
        all.push((names.global(kind, queue.name.as_str()), body));
    }
    all
}

/// An object with the trace's own fields, and the run's names for the trace's own flavors.
fn with_overrides(names: &Objects, queue: &QueueName, body: Value) -> Value {
    let mut body = names.with_spec(queue, body);
    let groups = body["spec"]["resourceGroups"].as_array_mut().into_iter().flatten();
    for flavor in groups.filter_map(|group| group.get_mut("flavors")?.as_array_mut()).flatten() {
        if let Some(Value::String(name)) = flavor.get_mut("name") {
            *name = names.prefixed(names.unprefixed(name));
        }
    }
    body
}

fn flavor_objects(names: &Objects, settings: &Settings) -> Vec<(Address, Value)> {
    if !settings.flavors.is_empty() {
        let own = |(name, spec): (&String, _)| (names.global(FLAVOR, name), json!({"spec": spec}));
        return settings.flavors.iter().map(own).collect();
    }
    let flavor = names.global(FLAVOR, ANY);
    let Some(levels) = &settings.levels else { return vec![(flavor, json!({"spec": {}}))] };
    let topology = names.global(TOPOLOGY, ANY);
    let keys = levels.iter().map(String::as_str).chain([HOSTNAME]);
    let levels: Vec<_> = keys.map(|key| json!({"nodeLabel": key})).collect();
    let spec = json!({"nodeLabels": {RUN: names.run}, "topologyName": topology.name});
    vec![(topology, json!({"spec": {"levels": levels}})), (flavor, json!({"spec": spec}))]
}
