//! Pods that a dry run makes up. A group that is not admitted has none, so a dry run would
//! otherwise say nothing of the evictions that its admission leads to.

use std::sync::Arc;

use quiesce_api::{
    Constraints, Group, Membership, Pod, PodName, Quantity, ResourceName, Resources, Selector,
    Toleration, Uid,
};

/// A minimum is anybody's to write, and must not exhaust the memory.
const MOST: u32 = 10_000;

/// The group's minimum, as equal parts of its `minResources`. Their templates are not known, so
/// they tolerate every taint.
pub fn of(group: &Group, node_selector: Selector) -> impl Iterator<Item = Pod> {
    let count = group.min.clamp(1, MOST);
    let constraints = Arc::new(Constraints {
        node_selector,
        tolerations: vec![Toleration { key: None, value: None, effect: None }],
        ..Constraints::default()
    });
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
