//! What cannot be played from outside a scheduler, or said in its objects.

use quiesce_api::{Queue, QueueName, Resources};
use quiesce_model::Origin;
use quiesce_model::scenario::{Change, Exit, GangKind, GangSpec, MemberSpec, OnEviction, Scenario};

use super::kueue::topology;
use super::labels::HOSTNAME;
use super::profile::Definition;
use crate::trace::Trace;

/// The first thing in the trace that a test bed with this profile cannot set up.
pub(super) fn find(profile: &Definition, trace: &Trace) -> Option<&'static str> {
    let scenario = &trace.scenario;
    in_order(trace)
        .or_else(|| scenario.gangs.iter().find_map(|gang| in_gang(profile, gang)))
        .or_else(|| scenario.all_queues().find_map(|it| in_queue(profile, it)))
        .or_else(|| scenario.script.iter().find_map(|change| in_change(profile, change)))
        .or_else(|| in_tree(scenario).or(in_kueue(scenario)).filter(|_| profile.is_kueue))
}

fn first<const N: usize>(conditions: [(bool, &'static str); N]) -> Option<&'static str> {
    conditions.into_iter().find_map(|(is_there, what)| is_there.then_some(what))
}

/// Arrivals, exits and replacements are in the test bed's hands. They are all that there is to
/// order where watches do not lag, and what a loop is taken to depend on.
fn in_order(trace: &Trace) -> Option<&'static str> {
    let Trace { order, repeat, scenario, .. } = trace;
    let has_fault = order.iter().chain(repeat).any(|step| step.origin() == Origin::Fault);
    let is_race = !order.is_empty() && repeat.is_empty() && scenario.bounds.lag > 0;
    first([(has_fault, "a fault"), (is_race, "an order of deliveries and writes")])
}

fn in_gang(profile: &Definition, gang: &GangSpec) -> Option<&'static str> {
    let refuses = gang.members.iter().any(|it| it.refuse_binds || it.refuse_evictions);
    let restarts = gang.members.iter().any(|it| it.on_eviction != OnEviction::ReplacePod);
    let is_admitted = gang.awaits_admission && profile.admits();
    let is_kueue = profile.is_kueue && gang.kind != GangKind::Foreign;
    let is_split = gang.kind == GangKind::Solo || gang.min() == 1;
    let is_one_job = gang.members.len() == 1 && gang.min() == gang.size();
    let placed: usize = gang.members.iter().map(|members| members.on.len()).sum();
    let is_partly_placed = placed > 0 && placed < gang.size() as usize;
    first([
        (gang.endless, "endless arrivals"),
        (gang.members.iter().any(|members| members.gated), "a scheduling gate"),
        (gang.members.iter().any(MemberSpec::has_exclusion), "a host port or anti-affinity"),
        (gang.max_unavailable.is_some(), "a disruption budget"),
        (refuses, "a refused write"),
        (gang.joins_late, "a group that arrives after its pods"),
        (gang.in_order || gang.cleans_up, "a controller that waits for its pods or cleans up"),
        (gang.exits != Exit::InTime || gang.exits_as.is_some(), "a pod that exits late or ends"),
        (restarts && !is_admitted, "a restart of a gang that awaits no admission"),
        (gang.preempts, "another scheduler's preemption"),
        (profile.needs_groups() && gang.kind == GangKind::Labelled, "a gang of labelled pods"),
        (gang.protected && !profile.reads("gang.protected"), "a protected gang"),
        (is_kueue && gang.never_evicts, "a gang that never evicts"),
        (is_kueue && gang.later > 0, "a gang that grows"),
        (is_kueue && !is_split && !is_one_job, "an elastic or mixed gang"),
        (is_kueue && is_partly_placed && (!is_split || gang.members.len() > 1), "a partial gang"),
    ])
}

fn in_queue(profile: &Definition, queue: &Queue) -> Option<&'static str> {
    let is_untold = |field| !profile.reads(field);
    // Kueue's quotas are written in code.
    let is_left_out = |field| !profile.is_kueue && is_untold(field);
    let amounts = [&queue.reserved, &queue.guaranteed, &queue.limit];
    let is_uncounted = profile.quota_resources.as_ref().is_some_and(|counted| {
        amounts.iter().flat_map(|it| it.iter()).any(|(name, _)| !counted.contains(name))
    });
    first([
        (queue.namespaces.is_some() && is_untold("queue.namespaces"), "a queue's namespaces"),
        (!queue.reclaimable && is_untold("queue.reclaimable"), "a queue that is not reclaimable"),
        (queue.closed && is_left_out("queue.closed"), "a closed queue"),
        (!queue.limit.is_empty() && is_left_out("queue.limit"), "a queue's limit"),
        (!queue.guaranteed.is_empty() && is_left_out("queue.guaranteed"), "a queue's guarantee"),
        (queue.weight != 1 && is_left_out("queue.weight"), "a queue's weight"),
        (queue.weight < profile.least_weight, "a queue of so low a weight"),
        (is_uncounted, "a quota of this resource"),
    ])
}

fn in_change(profile: &Definition, change: &Change) -> Option<&'static str> {
    match change {
        Change::Restart => Some("a restart"),
        Change::Shrink { .. } | Change::Roll(_) => Some("an update of a workload"),
        Change::SetMin { .. } if profile.group.is_none() => Some("a change of minimum"),
        Change::SucceedPod(_) if profile.is_kueue => Some("a member that succeeds alone"),
        Change::DeleteQueue(_) if profile.queue.is_none() => Some("a queue's deletion"),
        _ => None,
    }
}

/// The queues at the start, and after each edit.
fn queue_trees(scenario: &Scenario) -> Vec<Vec<Queue>> {
    let (mut trees, mut queues) = (vec![scenario.queues.clone()], scenario.queues.clone());
    for change in &scenario.script {
        let Change::SetQueue(edited) = change else { continue };
        queues.retain(|queue| queue.name != edited.name);
        queues.push(edited.clone());
        trees.push(queues.clone());
    }
    trees
}

/// A queue with children is a Cohort, one without is a ClusterQueue, and neither becomes the other.
fn in_tree(scenario: &Scenario) -> Option<&'static str> {
    let is_parent = |queues: &[Queue], of: &Queue| {
        queues.iter().any(|queue| queue.parent.as_ref() == Some(&of.name))
    };
    let found = queue_trees(scenario).windows(2).any(|pair| {
        pair[0].iter().any(|queue| is_parent(&pair[0], queue) != is_parent(&pair[1], queue))
    });
    first([(found, "a queue that gets its first child or loses its last")])
}

/// With a topology, Kueue sees only nodes that have a label for every level, and the test bed sets
/// the lowest. Without one it sees none, and takes the guarantees for what there is.
fn in_kueue(scenario: &Scenario) -> Option<&'static str> {
    let Some(levels) = topology::levels(scenario) else {
        let exceeds = |queues: &Vec<Queue>| {
            let mut excess = guaranteed_under(None, queues);
            for node in &scenario.nodes {
                excess -= &node.allocatable;
            }
            !excess.is_empty()
        };
        let found = queue_trees(scenario).iter().any(exceeds);
        return first([(found, "guarantees of more than the nodes have")]);
    };
    let fits = |labels: &std::collections::BTreeMap<String, String>| {
        !labels.contains_key(HOSTNAME) && levels.iter().all(|key| labels.contains_key(key))
    };
    first([(!scenario.nodes.iter().all(|node| fits(&node.labels)), "these node labels")])
}

/// Children can be guaranteed more than their parent is.
fn guaranteed_under(parent: Option<&QueueName>, queues: &[Queue]) -> Resources {
    let mut sum = Resources::NONE;
    for queue in queues.iter().filter(|queue| queue.parent.as_ref() == parent) {
        let mut own = guaranteed_under(Some(&queue.name), queues);
        own.raise_to(&queue.guaranteed);
        sum += &own;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::Profile;

    #[test]
    fn an_edit_of_a_queue_can_be_what_kueue_cannot_be_told() {
        let after = |edit: &str| {
            let text = format!(
                "version: 1\nname: it\nscript: [{{setQueue: {edit}}}]
nodes: [{{name: n1, allocatable: {{cpu: 2}}}}]
queues: [{{name: a, guaranteed: {{cpu: 1}}}}, {{name: b}}]
gangs: [{{name: one, queue: a, members: [{{count: 1, requests: {{cpu: 1}}}}]}}]"
            );
            let trace = Trace::from_scenario(&Scenario::parse(&text).unwrap());
            find(&Profile::Kueue.definition(), &trace).unwrap_or("nothing")
        };
        assert_eq!(after("{name: b, guaranteed: {cpu: 1}}"), "nothing");
        assert!(after("{name: b, guaranteed: {cpu: 2}}").starts_with("guarantees of more"));
        assert!(after("{name: b, parent: a}").contains("first child"));
    }
}
