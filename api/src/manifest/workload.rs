//! A gang as the input declares it.

use std::cmp::Reverse;

use super::Dialect;
use crate::{GangId, Pod, QueueName, Resources, RoleName};

/// How many of a gang's latest roles a new member is compared with.
const MOST_COMPARED: usize = 64;

/// A gang and the templates of its members.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// Its `namespace/name`.
    pub name: GangId,
    /// The scheduler that it is written for.
    pub dialect: Dialect,
    /// The queue that it names. For Kueue that is a LocalQueue.
    pub queue: QueueName,
    /// Its LocalQueue, once Kueue's rules have put the ClusterQueue in `queue`.
    pub local_queue: Option<QueueName>,
    /// Its priority.
    pub priority: i32,
    /// How many members must start together; at least 1.
    pub min: u32,
    /// Its PodGroup's `minResources`.
    pub min_resources: Option<Resources>,
    /// Its controller creates no pods until the scheduler admits it.
    pub awaits_admission: bool,
    /// Nothing declares it: its pods only share an owner.
    pub undeclared: bool,
    /// What is evicted comes back. Nothing re-creates a pod that has no owner.
    pub comes_back: bool,
    /// How often a policy may restart it before it fails: a Volcano Job's `maxRetry`.
    pub retries: u32,
    /// It names a waiting time for Volcano's sla plugin.
    pub has_waiting_time: bool,
    /// Its namespace has a ResourceQuota.
    pub has_resource_quota: bool,
    /// Its members. For Kueue these are its pod sets, in Kueue's order.
    pub roles: Vec<Role>,
}

/// The members of a gang that are alike.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Role {
    /// Its name.
    pub name: RoleName,
    /// How many there are.
    pub replicas: u32,
    /// How many of them are declared to be needed.
    pub min: u32,
    /// What each is like, without identity, membership or node.
    pub pod: Pod,
    /// They are in `kube-system` or have one of the two `system-` priority classes.
    pub critical: bool,
    /// They are not marked with `volcano.sh/preemptable: "false"`.
    pub preemptable: bool,
    /// They name a `volcano.sh/cooldown-time`.
    pub has_cooldown: bool,
    /// A PodDisruptionBudget selects them.
    pub has_budget: bool,
    /// What a Volcano Job's policies make of the eviction of one.
    pub on_eviction: Reaction,
    /// How many Kueue may admit instead of all: `minCount`.
    pub fewest: Option<u32>,
}

/// What a controller does about an evicted pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reaction {
    /// It leaves the other pods alone.
    #[default]
    ReplacePod,
    /// It deletes the pods of the role, and creates them again.
    RestartRole,
    /// It deletes all pods of the job, and starts the job again.
    RestartJob,
    /// It deletes all pods of the job for good.
    EndJob,
}

impl Workload {
    /// A gang of one in its queue, without members so far.
    pub fn new(name: GangId, dialect: Dialect, queue: QueueName) -> Self {
        Self {
            name,
            dialect,
            queue,
            local_queue: None,
            priority: 0,
            min: 1,
            min_resources: None,
            awaits_admission: false,
            undeclared: false,
            comes_back: true,
            retries: 0,
            has_waiting_time: false,
            has_resource_quota: false,
            roles: Vec::new(),
        }
    }

    /// How many members it has.
    pub fn size(&self) -> u64 {
        self.roles.iter().map(|role| u64::from(role.replicas)).sum()
    }

    /// What all of its members ask for.
    pub fn requests(&self) -> Resources {
        let mut sum = Resources::NONE;
        for role in &self.roles {
            sum.add_times(&role.pod.requests, role.replicas as usize);
        }
        sum
    }

    /// What the members of its minimum ask for, as Volcano's job controller counts: the roles'
    /// own minimums first, then any members, both in order of priority.
    pub fn minimum_requests(&self) -> Resources {
        let mut roles: Vec<_> = self.roles.iter().collect();
        roles.sort_by_key(|role| Reverse(role.pod.priority));
        let honoured = roles.iter().map(|role| u64::from(role.min)).sum::<u64>() <= self.min.into();
        let own = |role: &Role| if honoured { role.min } else { 0 };
        let first = roles.iter().map(|role| (role, own(role)));
        let then = roles.iter().map(|role| (role, role.replicas.saturating_sub(own(role))));
        let (mut sum, mut left) = (Resources::NONE, self.min);
        for (role, count) in first.chain(then) {
            sum.add_times(&role.pod.requests, count.min(left) as usize);
            left -= count.min(left);
        }
        sum
    }

    /// Adds members, to a role of their like if there is one.
    pub(super) fn join(&mut self, role: Role) {
        let alike = |other: &&mut Role| {
            Role { replicas: role.replicas, min: role.min, ..(**other).clone() } == role
        };
        match self.roles.iter_mut().rev().take(MOST_COMPARED).find(alike) {
            Some(known) => known.replicas = known.replicas.saturating_add(role.replicas),
            None if role.replicas > 0 => self.roles.push(role),
            None => {}
        }
    }
}

impl Role {
    /// Ordinary pods that only ask for resources.
    pub fn plain(name: RoleName, replicas: u32, priority: i32, requests: Resources) -> Self {
        let pod = Pod { priority, requests, ..Pod::default() };
        Self {
            name,
            replicas,
            min: 0,
            pod,
            critical: false,
            preemptable: true,
            has_cooldown: false,
            has_budget: false,
            on_eviction: Reaction::ReplacePod,
            fewest: None,
        }
    }
}
