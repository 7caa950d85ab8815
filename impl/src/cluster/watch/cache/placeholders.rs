//! Pods that a dry run makes up. A group that is not admitted has none, so a dry run would
//! otherwise say nothing of the evictions that its admission leads to.

use std::sync::Arc;

use quiesce_api::kubernetes::NodeGroupRules;
use quiesce_api::{
    Constraints, Event, GangId, Group, Membership, Object, Pod, PodName, Quantity, ResourceName,
    Resources, Text, Toleration, Uid,
};

use super::Cache;
use super::pods::ResolvedPod;

/// A minimum is anybody's to write, and must not exhaust the memory.
const MAX_PODS: u32 = 10_000;

impl Cache {
    /// Makes up the pods that a group would get, had a dry run's admission been written. They go
    /// when the group does, or gets a real one.
    pub fn add_placeholders(&mut self, gang: &GangId) -> Vec<Event> {
        let name = self.group_members.of(gang).map(|(name, _)| name.clone());
        let Some(group_members) = name.and_then(|name| self.group_members.get_mut(&name)) else {
            return Vec::new();
        };
        let podless =
            group_members.pods().next().is_none() && group_members.placeholders.is_empty();
        let Some(group) = group_members.group.clone().filter(|_| podless) else {
            return Vec::new();
        };
        let rules = self.queues.node_groups.get(&group.queue).cloned().unwrap_or_default();
        let mut events = Vec::new();
        for pod in placeholders(&group, &rules) {
            let (name, pod) = (Text::from(pod.name.as_str()), Arc::new(pod));
            group_members.placeholders.push(name.clone());
            self.pods.insert(name, ResolvedPod::new(pod.clone(), self.now));
            events.push(Event::Seen { object: Object::Pod(pod) });
        }
        events
    }
}

/// The group's minimum, as equal parts of its `minResources`. Their templates are not known, so
/// they tolerate every taint.
fn placeholders<'a>(
    group: &'a Group,
    rules: &NodeGroupRules,
) -> impl Iterator<Item = Pod> + use<'a> {
    let count = group.min.clamp(1, MAX_PODS);
    let mut constraints = Constraints {
        tolerations: vec![Toleration { key: None, value: None, effect: None }],
        ..Constraints::default()
    };
    rules.apply_to(&mut constraints);
    let constraints = Arc::new(constraints);
    let mut roles =
        (group.role_min.iter()).flat_map(|(role, min)| std::iter::repeat_n(role, *min as usize));
    (0..count).map(move |index| {
        let part = |(resource, Quantity(total)): (&ResourceName, Quantity)| {
            let odd = u128::from(index) < total % u128::from(count);
            let part = total / u128::from(count) + u128::from(odd);
            (part > 0).then(|| (resource.clone(), Quantity(part)))
        };
        let mut requests: Resources = group.min_resources.iter().filter_map(part).collect();
        requests.set(&ResourceName::PODS, Quantity(1));
        Pod {
            // No real pod has a colon in its name.
            name: PodName::new(format!("{}:stand-in-{index}", group.name)),
            uid: Uid::new(format!("{}:{index}", group.uid)),
            created: group.created,
            membership: Membership::Group { gang: group.name.clone() },
            role: roles.next().cloned().unwrap_or_default(),
            index: Some(index),
            priority: group.priority.unwrap_or(0),
            requests,
            constraints: constraints.clone(),
            ..Pod::default()
        }
    })
}
