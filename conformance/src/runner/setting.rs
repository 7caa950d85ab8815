//! The cluster that a story begins with, in words. What has its default value is left out.

use quiesce_api::{Queue, Resources};
use quiesce_model::Scenario;
use quiesce_model::scenario::{Exit, GangKind, GangSpec, MemberSpec, NodeSpec, OnEviction};

use super::failure::listed;

/// A setting that is longer than this gets a line for each queue and gang.
const LONGEST_LINE: usize = 90;

pub(super) fn describe_cluster(scenario: &Scenario) -> String {
    let nodes = format!("Nodes: {}.", listed(scenario.nodes.iter().map(describe_node)));
    let queues: Vec<_> = scenario.queues.iter().map(describe_queue).collect();
    let gangs: Vec<_> = scenario.gangs.iter().map(describe_gang).collect();
    let line = format!("{nodes} Gangs: {}.", listed(&gangs));
    if queues.is_empty() && line.len() <= LONGEST_LINE {
        return line;
    }
    let queues = queues.iter().map(|queue| format!("\nQueue {queue}."));
    let gangs = gangs.iter().map(|gang| format!("\nGang {gang}."));
    [nodes].into_iter().chain(queues).chain(gangs).collect()
}

fn with_facts(name: impl ToString, facts: impl IntoIterator<Item = Option<String>>) -> String {
    match Vec::from_iter(facts.into_iter().flatten()).join("; ") {
        facts if facts.is_empty() => name.to_string(),
        facts => format!("{} ({facts})", name.to_string()),
    }
}

fn flag(is_set: bool, words: &str) -> Option<String> {
    is_set.then(|| words.to_owned())
}

fn amount(what: &str, resources: &Resources) -> Option<String> {
    (!resources.is_empty()).then(|| format!("{what} {resources}"))
}

fn describe_node(node: &NodeSpec) -> String {
    let labels = node.labels.iter().map(|(key, value)| Some(format!("{key}={value}")));
    let facts = [Some(node.allocatable.to_string()), flag(node.absent, "not there yet")];
    with_facts(&node.name, facts.into_iter().chain(labels))
}

pub(super) fn describe_queue(queue: &Queue) -> String {
    let facts = [
        queue.parent.as_ref().map(|parent| format!("under {parent}")),
        amount("reserved", &queue.reserved),
        amount("guaranteed", &queue.guaranteed),
        amount("limit", &queue.limit),
        (queue.weight != 1).then(|| format!("weight {}", queue.weight)),
        flag(!queue.reclaimable, "not reclaimable"),
        flag(queue.closed, "closed"),
        queue.namespaces.as_ref().map(|names| format!("admits the namespaces [{}]", listed(names))),
    ];
    with_facts(&queue.name, facts)
}

fn describe_gang(gang: &GangSpec) -> String {
    let has_minimum = matches!(gang.kind, GangKind::Group | GangKind::Labelled);
    let facts = [
        (has_minimum && gang.min() != gang.size()).then(|| format!("minimum {}", gang.min())),
        flag(gang.kind == GangKind::Solo && gang.size() > 1, "each a gang of one"),
        flag(gang.kind == GangKind::Foreign, "another scheduler's"),
        gang.queue.as_ref().map(|queue| format!("queue {queue}")),
        (gang.priority != 0).then(|| format!("priority {}", gang.priority)),
        amount("charged at least", &gang.min_resources),
        gang.required_topology.as_ref().map(|label| format!("requires one {label}")),
        gang.preferred_topology.as_ref().map(|label| format!("prefers one {label}")),
        gang.max_unavailable.map(|most| format!("a budget lets {most} be down")),
        flag(gang.protected, "protected"),
        flag(gang.never_evicts, "never evicts"),
        flag(gang.awaits_admission, "awaits admission"),
        flag(gang.namesakes, "replacements keep their names"),
        flag(gang.endless, "arrives for ever"),
        flag(gang.exits == Exit::Never, "never finishes terminating"),
    ];
    let members = gang.members.iter().filter(|members| members.count > 0).map(describe_members);
    with_facts(&gang.name, members.map(Some).chain(facts))
}

fn describe_members(members: &MemberSpec) -> String {
    let MemberSpec { role, count, requests, min, on, anti_affinity, .. } = members;
    let role = if role.as_str().is_empty() { String::new() } else { format!("{role}: ") };
    let selector = members.node_selector.iter().map(|(key, value)| format!("needs {key}={value}"));
    let facts = [
        Some(format!("{role}{count} x {requests}")),
        (*min > 0).then(|| format!("at least {min}")),
        (!on.is_empty()).then(|| format!("on {}", listed(on))),
        members.host_port.map(|port| format!("takes port {port}")),
        anti_affinity.as_ref().map(|it| format!("shares no {} with {}", it.topology_key, it.gang)),
        flag(members.gated, "gated"),
        flag(members.refuse_binds, "binds refused"),
        flag(members.refuse_evictions, "evictions refused"),
        flag(members.on_eviction == OnEviction::RestartRole, "an eviction restarts the role"),
        flag(members.on_eviction == OnEviction::RestartGang, "an eviction restarts the gang"),
        flag(members.on_eviction == OnEviction::EndGang, "an eviction ends the gang"),
    ];
    listed(facts.into_iter().flatten().chain(selector))
}
