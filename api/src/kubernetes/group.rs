//! Volcano's and scheduler-plugins' PodGroups.

use std::collections::BTreeMap;

use super::{GroupNetwork, Metadata, NetworkTopology, Priorities, SubGroupPolicy, present};
use crate::{GangId, Group, QueueName, Resources, RoleName, Text};

lenient! {
    /// A `scheduling.volcano.sh/v1beta1` PodGroup.
    pub struct VolcanoGroup {
        /// Its metadata.
        pub metadata: Metadata,
        /// Its spec.
        pub spec: VolcanoGroupSpec,
        /// Its status.
        pub status: VolcanoGroupStatus,
    }

    /// The spec of a [`VolcanoGroup`].
    pub struct VolcanoGroupSpec {
        /// How many members must start together.
        pub min_member: u32,
        /// How many of each role must be among them.
        pub min_task_member: BTreeMap<RoleName, u32>,
        /// The gang's size before its pods exist.
        pub min_resources: Resources,
        /// Its queue; `default` if empty.
        pub queue: Text,
        /// Its priority class; none if empty.
        pub priority_class_name: Text,
        /// A constraint in terms of Volcano's HyperNodes.
        pub network_topology: Option<NetworkTopology>,
        /// Gangs within the gang.
        pub sub_group_policy: Vec<SubGroupPolicy>,
    }

    /// The status of a [`VolcanoGroup`].
    pub struct VolcanoGroupStatus {
        /// Its phase.
        pub phase: Text,
    }

    /// A `scheduling.x-k8s.io/v1alpha1` PodGroup.
    pub struct CoschedulingGroup {
        /// Its metadata, which may name a queue as a pod's does.
        pub metadata: Metadata,
        /// Its spec.
        pub spec: CoschedulingGroupSpec,
    }

    /// The spec of a [`CoschedulingGroup`].
    pub struct CoschedulingGroupSpec {
        /// How many members must start together.
        pub min_member: u32,
        /// The gang's size before its pods exist.
        pub min_resources: Resources,
    }
}

impl VolcanoGroup {
    /// The group. It has a priority of its own only if it names a class that exists.
    pub fn translate(&self, priorities: &Priorities) -> Group {
        let spec = &self.spec;
        let mut role_min = spec.min_task_member.clone();
        role_min.retain(|_, min| *min > 0);
        // Volcano ignores the roles' minimums when they add up to more than the gang's.
        if role_min.values().map(|min| u64::from(*min)).sum::<u64>() > spec.min_member.into() {
            role_min.clear();
        }
        let mut min = spec.min_member;
        let needed = spec.sub_group_policy.iter().filter(|policy| policy.min_sub_groups > 0);
        // A policy's pods count as a role of its name, whose minimum is whole subgroups.
        for policy in needed {
            let (size, pods) = (policy.size(), role_min.entry(RoleName::new(&policy.name)));
            let pods = pods.or_default();
            *pods = pods.div_ceil(size).max(policy.min_sub_groups).saturating_mul(size);
            min = role_min.values().copied().fold(0, u32::saturating_add).max(min);
        }
        // A Job of one task has no pods outside its partitions, and none of those starts in part.
        if let [policy] = &spec.sub_group_policy[..]
            && spec.min_task_member.len() == 1
            && spec.min_task_member.get(&RoleName::new(&policy.name)) >= Some(&spec.min_member)
        {
            min = min.max(1).div_ceil(policy.size()).saturating_mul(policy.size());
        }
        // One that has ended is promised nothing.
        let ended = self.status.phase == "Completed";
        let min_resources = if ended { &Resources::NONE } else { &spec.min_resources };
        Group {
            queue: present(&spec.queue).map_or(QueueName::DEFAULT, QueueName::new),
            priority: priorities.value(&spec.priority_class_name),
            role_min,
            awaits_admission: ["", "Pending"].contains(&self.status.phase.as_str()),
            ..group(&self.metadata, min, min_resources)
        }
    }

    /// Its network topology and its subgroups, if it has any.
    pub fn network(&self) -> Option<GroupNetwork> {
        let network = GroupNetwork {
            topology: self.spec.network_topology.clone(),
            policies: self.spec.sub_group_policy.clone(),
        };
        (network != GroupNetwork::default()).then_some(network)
    }
}

impl CoschedulingGroup {
    /// The group.
    pub fn translate(&self) -> Group {
        group(&self.metadata, self.spec.min_member, &self.spec.min_resources)
    }
}

fn group(metadata: &Metadata, min: u32, min_resources: &Resources) -> Group {
    // Volcano's controllers repeat each amount under the names that a ResourceQuota would use.
    let is_quota =
        |name: &str| ["requests.", "limits.", "count/"].iter().any(|p| name.starts_with(p));
    let real = min_resources.positive().filter(|(resource, _)| !is_quota(resource.as_str()));
    Group {
        name: GangId::within(metadata.namespace(), &metadata.name),
        uid: metadata.uid.clone(),
        created: metadata.created(),
        queue: metadata.queue(),
        min,
        min_resources: real.map(|(resource, amount)| (resource.clone(), amount)).collect(),
        ..Group::default()
    }
}
