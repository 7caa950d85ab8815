//! The progress that every scheduler owes in a scenario, whatever its policies and the order.
//!
//! If all that is left when the script ends fits within every limit, and on the nodes wherever it
//! is placed, then nothing competes, and it must all run. If it does not fit, a gang still
//! must run which would fit alone, and which the plainest use of a feature puts before all others.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{GangId, NodeName, Queue, QueueName, Resources};
use quiesce_model::Scenario;
use quiesce_model::scenario::{
    Arrival, Between, Change, Exit, Expect, GangKind, GangSpec, MemberSpec, NodeSpec, OnEviction,
    Replacement,
};

use super::exclusion::exclude_each_other;
use crate::trace::Feature;

/// What a scheduler with these features must run at rest. It is nothing unless that is certain.
pub(crate) fn certain_progress(scenario: &Scenario, features: &BTreeSet<Feature>) -> Expect {
    let outcome = Outcome::of(scenario);
    let is_open_ended = |gang: &GangSpec| {
        let may_outlive_deletion = gang.arrives == Arrival::AnyTime
            && scenario.script.contains(&Change::Delete(gang.name.clone()));
        gang.exits == Exit::Never || may_outlive_deletion
    };
    if scenario.gangs.iter().any(is_open_ended)
        || outcome.queues.values().any(|queue| !queue.reserved.is_empty())
    {
        return Expect::default();
    }
    let all_fit = outcome.gangs.values().all(|gang| outcome.has_way(gang));
    let count = |gang: &Gang| {
        let count = match all_fit || gang.min == gang.replicas {
            true => Between::Exactly(gang.replicas),
            false => Between::Range(gang.min, gang.replicas),
        };
        (all_fit || outcome.prevails(gang, features)).then_some(count)
    };
    let owed = outcome.gangs.values().filter(|gang| gang.keeps_its_pods());
    let running = owed.filter_map(|gang| Some((gang.spec.name.clone(), count(gang)?)));
    Expect { running: running.collect(), ..Expect::default() }
}

pub(super) fn fits(requests: &Resources, room: &Resources) -> bool {
    requests.iter().all(|(resource, amount)| amount <= room.get(resource))
}

/// What exists once the script has run out.
#[derive(Clone)]
pub(super) struct Outcome<'a> {
    nodes: &'a [NodeSpec],
    ready: BTreeSet<&'a NodeName>,
    queues: BTreeMap<&'a QueueName, &'a Queue>,
    gangs: BTreeMap<&'a GangId, Gang<'a>>,
    /// The queues of deleted gangs that had no group. Nothing says that a victim among those will
    /// not come back, so a scheduler may go on keeping its queue a share.
    deserted: BTreeSet<QueueName>,
}

#[derive(Clone)]
struct Gang<'a> {
    spec: &'a GangSpec,
    min: u32,
    replicas: u32,
    may_have_succeeded: bool,
    is_gated: bool,
}

impl<'a> Gang<'a> {
    fn submitted(spec: &'a GangSpec) -> Self {
        let replicas = spec.size() - spec.later;
        let is_gated = spec.members.iter().any(|members| members.gated);
        Self { spec, min: spec.min(), replicas, may_have_succeeded: false, is_gated }
    }

    fn pods(&self) -> impl Iterator<Item = &'a MemberSpec> + use<'a> {
        let all = self.spec.members.iter().flat_map(|it| vec![it; it.count as usize]);
        all.take(self.replicas as usize)
    }

    fn requests(&self) -> Resources {
        self.pods().map(|pod| &pod.requests).sum()
    }

    /// Whether its controller ends up with all its pods, whatever was evicted on the way.
    fn keeps_its_pods(&self) -> bool {
        let spec = self.spec;
        spec.kind != GangKind::Foreign
            && spec.replaces != Replacement::Never
            && !spec.in_order
            && !self.may_have_succeeded
            && spec.members.iter().all(|members| members.on_eviction == OnEviction::ReplacePod)
    }

    /// Whether nothing shields it, and it does nothing but come back.
    fn is_evictable(&self) -> bool {
        let spec = self.spec;
        let is_plain = |members: &MemberSpec| {
            !members.refuse_evictions && members.on_eviction == OnEviction::ReplacePod
        };
        spec.kind != GangKind::Foreign
            && !(spec.protected || spec.endless || spec.joins_late)
            && spec.max_unavailable.is_none()
            && spec.min_resources.is_empty()
            && spec.members.iter().all(is_plain)
    }

    /// Whether it would start, and stay, in an empty cluster of any size.
    fn can_start(&self) -> bool {
        let spec = self.spec;
        let has_role = |members: &MemberSpec| {
            self.pods().filter(|pod| pod.role == members.role).count() >= members.min as usize
        };
        !(spec.endless || spec.joins_late || spec.preempts || self.is_gated)
            && self.min.max(spec.min()) <= self.replicas
            && fits(&spec.min_resources, &self.requests())
            && spec.members.iter().all(|members| !members.refuse_binds && has_role(members))
    }
}

impl<'a> Outcome<'a> {
    pub fn of(scenario: &'a Scenario) -> Self {
        let (nodes, scripted) = (&scenario.nodes, scenario.scripted_gangs());
        let first = scenario.gangs.iter().filter(|gang| !scripted.contains(&gang.name));
        let mut outcome = Self {
            nodes,
            ready: nodes.iter().filter(|node| !node.absent).map(|node| &node.name).collect(),
            queues: scenario.queues.iter().map(|queue| (&queue.name, queue)).collect(),
            gangs: first.map(|gang| (&gang.name, Gang::submitted(gang))).collect(),
            deserted: BTreeSet::new(),
        };
        for change in &scenario.script {
            outcome.apply(change, &scenario.gangs);
        }
        outcome
    }

    fn apply(&mut self, change: &'a Change, specs: &'a [GangSpec]) {
        let mut edit = |name, edit: &dyn Fn(&mut Gang)| self.gangs.get_mut(name).map_or((), edit);
        match change {
            Change::Finish(gang) => edit(gang, &|gang| gang.may_have_succeeded = true),
            Change::SucceedPod(pod) => edit(&pod.gang, &|gang| gang.may_have_succeeded = true),
            Change::Ungate(gang) => edit(gang, &|gang| gang.is_gated = false),
            Change::Grow(gang) => edit(gang, &|gang| gang.replicas = gang.spec.size()),
            Change::Shrink { gang, members } => {
                edit(gang, &|gang| gang.replicas = gang.replicas.min(*members));
            }
            Change::SetMin { gang, min } => edit(gang, &|gang| gang.min = *min),
            Change::Submit(name) => {
                if let Some(spec) = specs.iter().find(|spec| spec.name == *name) {
                    self.gangs.entry(name).or_insert(Gang::submitted(spec));
                }
            }
            Change::Delete(gang) => {
                let spec = self.gangs.remove(gang).map(|gang| gang.spec);
                let has_no_group =
                    |it: &&GangSpec| matches!(it.kind, GangKind::Solo | GangKind::Labelled);
                self.deserted.extend(spec.filter(has_no_group).map(GangSpec::queue));
            }
            Change::AddNode(node) => _ = self.ready.insert(node),
            Change::DeleteNode(node) | Change::Cordon(node) => _ = self.ready.remove(node),
            Change::SetQueue(queue) => _ = self.queues.insert(&queue.name, queue),
            Change::DeleteQueue(queue) => _ = self.queues.remove(queue),
            _ => {}
        }
    }

    pub fn is_ready(&self, node: &NodeName) -> bool {
        self.ready.contains(node)
    }

    pub fn queue(&self, name: &QueueName) -> Option<&'a Queue> {
        self.queues.get(name).copied()
    }

    pub fn gang_names(&self) -> Vec<GangId> {
        self.gangs.keys().copied().cloned().collect()
    }

    /// Whether nothing can keep the gang from running whole.
    fn has_way(&self, gang: &Gang<'a>) -> bool {
        gang.can_start()
            && !self.may_be_excluded(gang)
            && (gang.spec.kind == GangKind::Foreign || self.has_quota(gang) && self.has_room(gang))
    }

    /// Whether a port or anti-affinity sets one of its pods against any other, its own included.
    fn may_be_excluded(&self, gang: &Gang<'a>) -> bool {
        let pods = |gang: &Gang<'a>| {
            let name = &gang.spec.name;
            gang.pods().map(move |pod| (name, pod)).enumerate()
        };
        pods(gang).any(|(at, pod)| {
            let all = self.gangs.values().flat_map(pods);
            let mut others = all.filter(|(other_at, other)| (*other_at, other.0) != (at, pod.0));
            others.any(|(_, other)| exclude_each_other(pod, other))
        })
    }

    /// Whether the gang would run alone, and all others must make way for it.
    fn prevails(&self, gang: &Gang<'a>, features: &BTreeSet<Feature>) -> bool {
        let alone = Self { gangs: [(&gang.spec.name, gang.clone())].into(), ..self.clone() };
        let may_exceed_its_share =
            !self.has_guarantees() && self.deserted.iter().any(|queue| *queue != gang.spec.queue());
        gang.spec.kind != GangKind::Solo
            && !may_exceed_its_share
            && !gang.spec.never_evicts
            && gang.min == gang.spec.min()
            && self.rivals(&gang.spec.name, features).is_empty()
            && !self.may_be_excluded(gang)
            && alone.has_way(gang)
    }

    /// The other gangs, but for those that the features are sure to evict for this one.
    pub fn rivals(&self, name: &GangId, features: &BTreeSet<Feature>) -> Vec<GangId> {
        let Some(gang) = self.gangs.get(name) else { return Vec::new() };
        let yields = |other: &Gang| {
            other.is_evictable()
                && (features.contains(&Feature::Preemption) && self.preempts(gang, other)
                    || features.contains(&Feature::Reclaim) && self.reclaims(gang, other))
        };
        let rivals = self.gangs.values().filter(|it| it.spec.name != *name && !yields(it));
        rivals.map(|it| it.spec.name.clone()).collect()
    }

    /// They share a queue, and nothing but priority tells them apart.
    fn preempts(&self, gang: &Gang, other: &Gang) -> bool {
        gang.spec.queue() == other.spec.queue()
            && gang.spec.priority > other.spec.priority
            && !self.has_guarantees()
    }

    fn has_guarantees(&self) -> bool {
        self.queues.values().any(|queue| !queue.guaranteed.is_empty())
    }

    /// The gang is within every guarantee above it, and the other only borrows.
    fn reclaims(&self, gang: &Gang, other: &Gang) -> bool {
        let (Some(own), Some(others)) = (self.lineage(gang), self.lineage(other)) else {
            return false;
        };
        gang.spec.priority >= other.spec.priority
            && !own.is_empty()
            && own.iter().all(|queue| fits(&gang.requests(), &queue.guaranteed))
            && others.iter().all(|queue| queue.reclaimable && queue.guaranteed.is_empty())
    }

    /// The gang's queue and those above it, if that is a leaf and none is missing.
    fn lineage(&self, gang: &Gang) -> Option<Vec<&'a Queue>> {
        let leaf = gang.spec.queue();
        if self.queues.values().any(|queue| queue.parent.as_ref() == Some(&leaf)) {
            return None;
        }
        let is_implicit = leaf == QueueName::DEFAULT && self.queue(&leaf).is_none();
        let (mut lineage, mut next) = (Vec::new(), Some(&leaf).filter(|_| !is_implicit));
        while let Some(name) = next {
            let queue = self.queue(name).filter(|queue| !lineage.contains(queue))?;
            lineage.push(queue);
            next = queue.parent.as_ref();
        }
        Some(lineage)
    }

    fn has_quota(&self, gang: &Gang) -> bool {
        let admits = |queue: &&Queue| {
            let is_below = |other: &&Gang| {
                other.spec.kind != GangKind::Foreign
                    && self.lineage(other).is_some_and(|lineage| lineage.contains(queue))
            };
            let below: Vec<_> = self.gangs.values().filter(is_below).map(Gang::requests).collect();
            let used: Resources = below.iter().sum();
            let namespace = gang.spec.name.namespace();
            !queue.closed
                && queue.namespaces.as_ref().is_none_or(|all| all.iter().any(|it| it == namespace))
                && queue.limit.iter().all(|(resource, most)| used.get(resource) <= most)
        };
        self.lineage(gang).is_some_and(|lineage| lineage.iter().all(admits))
    }

    /// Whether the other pods are too few to keep any member off all the nodes that suit it. A
    /// gang that requires a domain may have begun in any.
    fn has_room(&self, gang: &Gang) -> bool {
        let domain = |node: &'a NodeSpec| match &gang.spec.required_topology {
            Some(key) => node.labels.get(key).map(String::as_str),
            None => Some(""),
        };
        let domains: BTreeSet<_> = self.nodes.iter().filter_map(domain).collect();
        let has_room = |pod: &MemberSpec, within: &str| {
            let mut others: Vec<_> = self.gangs.values().flat_map(Gang::pods).collect();
            others.swap_remove(others.iter().position(|it| *it == pod).expect("it is one of all"));
            let suits = |node: &&'a NodeSpec| {
                let has = |(key, value)| node.labels.get(key) == Some(value);
                self.is_ready(&node.name)
                    && domain(node) == Some(within)
                    && pod.node_selector.iter().all(has)
            };
            let nodes = self.nodes.iter().filter(suits);
            nodes.map(|node| fewest_to_block(node, pod, &others)).sum::<usize>() > others.len()
        };
        !domains.is_empty() && gang.pods().all(|pod| domains.iter().all(|it| has_room(pod, it)))
    }
}

/// How few of the others leave no room for the pod on a node. If all do not, one more than all.
fn fewest_to_block(node: &NodeSpec, pod: &MemberSpec, others: &[&MemberSpec]) -> usize {
    let by_resource = node.allocatable.iter().chain(pod.requests.iter()).map(|(resource, _)| {
        let mut sizes: Vec<_> = others.iter().map(|it| it.requests.get(resource).0).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let sums = [pod.requests.get(resource).0].into_iter().chain(sizes).scan(0, |sum, size| {
            *sum += size;
            Some(*sum)
        });
        sums.take_while(|sum| *sum <= node.allocatable.get(resource).0).count()
    });
    by_resource.min().unwrap_or(others.len() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owed(rest: &str) -> Vec<String> {
        let text = format!(
            "version: 1\nname: it\n{rest}
nodes: [{{name: n1, allocatable: {{cpu: 2}}}}, {{name: n2, allocatable: {{cpu: 2}}}}]
gangs:
  - {{name: large, members: [{{count: 1, requests: {{cpu: 2}}}}]}}
  - {{name: small, min: 1, members: [{{count: 2, requests: {{cpu: 1}}}}]}}"
        );
        let running = certain_progress(&Scenario::parse(&text).unwrap(), &[].into()).running;
        running.iter().map(|(gang, count)| format!("{gang} {count}")).collect()
    }

    #[test]
    fn nothing_is_owed_while_some_placement_or_limit_could_keep_a_gang_out() {
        for rest in [
            "",
            "script: [{delete: small}, {cordon: n1}, {deleteNode: n2}]",
            "script: [{delete: small}, {setMin: {gang: large, min: 2}}]",
            "script: [{delete: small}, {setQueue: {name: default, limit: {cpu: 1}}}]",
            "script: [{delete: small}, {setQueue: {name: default, closed: true}}]",
            "script: [{delete: small}, {finish: large}]",
        ] {
            assert_eq!(owed(rest), [""; 0], "{rest}");
        }
    }

    #[test]
    fn a_feature_owes_room_only_where_nothing_shields_the_victims() {
        use Feature::{Preemption, Reclaim};

        let guarantee = "[{name: q, guaranteed: {cpu: 2}}]";
        for (feature, queues, claimant, victim, is_owed) in [
            (Preemption, "[]", "priority: 1", "priority: 0", true),
            (Reclaim, "[]", "priority: 1", "priority: 0", false),
            (Preemption, "[]", "priority: 1", "priority: 1", false),
            (Preemption, "[]", "priority: 1", "protected: true", false),
            (Preemption, "[]", "priority: 1", "maxUnavailable: 0", false),
            (Preemption, "[]", "neverEvicts: true", "priority: -1", false),
            (Preemption, guarantee, "priority: 1", "priority: 0", false),
            (Reclaim, guarantee, "queue: q", "priority: 0", true),
            (Reclaim, guarantee, "queue: q", "priority: 1", false),
            (Reclaim, guarantee, "queue: q", "queue: q", false),
            (Reclaim, "[{name: q, guaranteed: {cpu: 1}}]", "queue: q", "priority: 0", false),
        ] {
            let text = format!(
                "version: 1\nname: it\nnodes: [{{name: n1, allocatable: {{cpu: 2}}}}]
queues: {queues}
gangs:
  - {{name: a, {claimant}, members: [{{count: 1, requests: {{cpu: 2}}}}]}}
  - {{name: b, {victim}, members: [{{count: 1, requests: {{cpu: 2}}}}]}}"
            );
            let expect = certain_progress(&Scenario::parse(&text).unwrap(), &[feature].into());
            assert_eq!(!expect.running.is_empty(), is_owed, "{feature}: {text}");
        }
    }

    #[test]
    fn nothing_is_owed_to_pods_that_may_exclude_each_other() {
        let avoids = |gang| format!("antiAffinity: {{gang: {gang}, topologyKey: rack}}");
        for (pair, single, script, is_owed) in [
            ("hostPort: 80", "min: 0", "[]", false),
            ("min: 0", "hostPort: 80", "[]", true),
            (&avoids("a"), "min: 0", "[]", false),
            ("min: 0", &avoids("b"), "[]", true),
            ("min: 0", &avoids("a"), "[]", false),
            ("min: 0", &avoids("a"), "[delete: a]", true),
        ] {
            let text = format!(
                "version: 1\nname: it\nnodes: [{{name: n1, allocatable: {{cpu: 3}}}}]
script: {script}
gangs:
  - {{name: a, members: [{{count: 2, requests: {{cpu: 1}}, {pair}}}]}}
  - {{name: b, members: [{{count: 1, requests: {{cpu: 1}}, {single}}}]}}"
            );
            let expect = certain_progress(&Scenario::parse(&text).unwrap(), &[].into());
            assert_eq!(!expect.running.is_empty(), is_owed, "{text}");
        }
    }

    #[test]
    fn no_preemption_is_owed_while_a_deleted_gang_may_keep_a_share() {
        for (kind, queue, is_owed) in
            [("group", "b", true), ("solo", "a", true), ("solo", "b", false)]
        {
            let members = "members: [{count: 1, requests: {cpu: 1}}]";
            let text = format!(
                "version: 1\nname: it\nnodes: [{{name: n1, allocatable: {{cpu: 1}}}}]
queues: [{{name: a}}, {{name: b}}]
script: [delete: gone]
gangs:
  - {{name: gone, kind: {kind}, queue: {queue}, {members}}}
  - {{name: low, queue: a, {members}}}
  - {{name: high, queue: a, priority: 1, {members}}}"
            );
            let features = [Feature::Preemption].into();
            let expect = certain_progress(&Scenario::parse(&text).unwrap(), &features);
            assert_eq!(!expect.running.is_empty(), is_owed, "{text}");
        }
    }

    #[test]
    fn what_fits_wherever_it_is_placed_is_owed() {
        assert_eq!(owed("script: [{delete: large}, {cordon: n1}]"), ["small 2"]);
        assert_eq!(owed("script: [{shrink: {gang: small, members: 1}}]"), ["large 1", "small 1"]);
    }
}
