//! A gang as the input declares it, and Volcano's Jobs and PodGroups.

use std::cmp::Reverse;

use super::document::{Document, join};
use super::{Dialect, ManifestError, Manifests};
use crate::kubernetes::{self, Priorities};
use crate::{GangId, Pod, QueueName, Resources, RoleName};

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
        self.roles
            .iter()
            .for_each(|role| sum.add_times(&role.pod.requests, role.replicas as usize));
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
        match self.roles.iter_mut().find(alike) {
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

    /// The pods of the template at a path.
    pub(super) fn read(
        document: &Document,
        path: &str,
        replicas: u32,
        priorities: &Priorities,
    ) -> Result<Self, ManifestError> {
        let mut template: kubernetes::Pod = document.read(path)?;
        if !document.has(&join(path, "spec.containers")) {
            return Err(document.error(&join(path, "spec.containers"), "is missing"));
        }
        template.metadata.namespace = document.namespace().into();
        template
            .requests()
            .map_err(|error| document.error(&join(path, &error.field), error.cause))?;
        if !priorities.resolve(&mut template.spec) {
            return Err(missing_class(document, &join(path, "spec.priorityClassName")));
        }
        let pod = template.describe(true);
        let system = ["system-cluster-critical", "system-node-critical"];
        let critical = system.contains(&template.spec.priority_class_name.as_str());
        template.spec.priority = None;
        Ok(Self {
            critical: critical || document.namespace() == "kube-system",
            preemptable: !template.describe(false).protected,
            pod: Pod {
                priority: pod.priority,
                requests: pod.requests,
                gated: pod.gated,
                never_evicts: pod.never_evicts,
                protected: pod.protected,
                topology: pod.topology,
                constraints: pod.constraints,
                ..Pod::default()
            },
            ..Self::plain(pod.role, replicas, 0, Resources::NONE)
        })
    }
}

fn missing_class(document: &Document, path: &str) -> ManifestError {
    document
        .error(path, format!("the PriorityClass {} is missing from the input", document.text(path)))
}

/// What a PodGroup and a Volcano Job both say, without members.
pub(super) fn group(
    document: &Document,
    priorities: &Priorities,
    manifests: &mut Manifests,
) -> Result<Workload, ManifestError> {
    let queue = match document.read::<String>("spec.queue")?.as_str() {
        "" => document.read::<kubernetes::Metadata>("metadata")?.queue(),
        queue => queue.into(),
    };
    let mut class = kubernetes::PodSpec::default();
    class.priority_class_name = document.read("spec.priorityClassName")?;
    if !priorities.resolve(&mut class) {
        return Err(missing_class(document, "spec.priorityClassName"));
    }
    for path in ["spec.networkTopology", "spec.subGroupPolicy"]
        .into_iter()
        .filter(|path| document.has(path))
    {
        manifests.skip(None, document, path);
    }
    let name = GangId::within(document.namespace(), document.name());
    let min_resources = document.read::<Option<Resources>>("spec.minResources")?;
    let is_real =
        |name: &str| !["requests.", "limits.", "count/"].iter().any(|p| name.starts_with(p));
    let real = |all: Resources| {
        all.positive().filter(|(r, _)| is_real(r.as_str())).map(|(r, a)| (r.clone(), a)).collect()
    };
    Ok(Workload {
        priority: class.priority.unwrap_or(0),
        min: document.read::<u32>("spec.minMember")?.max(1),
        min_resources: min_resources.map(real),
        ..Workload::new(name, Dialect::Volcano, queue)
    })
}

/// A Volcano Job, with the defaults and the checks of its webhook.
pub(super) fn volcano_job(
    document: &Document,
    priorities: &Priorities,
    manifests: &mut Manifests,
) -> Result<Workload, ManifestError> {
    let mut job = group(document, priorities, manifests)?;
    let tasks = document.items("spec.tasks")?;
    let mut policies = document.items("spec.policies")?;
    let mut names = std::collections::BTreeSet::new();
    for (at, task) in tasks.iter().enumerate() {
        let replicas = document.read(&format!("{task}.replicas"))?;
        let mut role = Role::read(document, &format!("{task}.template"), replicas, priorities)?;
        role.name = match document.read::<String>(&format!("{task}.name"))?.as_str() {
            "" => RoleName::new(format!("default{at}")),
            name => name.into(),
        };
        role.min =
            document.read::<Option<u32>>(&format!("{task}.minAvailable"))?.unwrap_or(replicas);
        if role.min > replicas {
            return Err(document.error(
                &format!("{task}.minAvailable"),
                format!("is above the task's {replicas} replicas"),
            ));
        }
        if !names.insert(role.name.clone()) {
            return Err(document.error(&format!("{task}.name"), "another task has this name"));
        }
        policies.extend(document.items(&format!("{task}.policies"))?);
        manifests.skip_any(
            Dialect::Volcano,
            document,
            &[format!("{task}.dependsOn"), format!("{task}.partitionPolicy")],
        );
        job.roles.extend((replicas > 0).then_some(role));
    }
    if job.roles.is_empty() {
        return Err(document.error("spec.tasks", "the job has no task with replicas"));
    }
    job.min = match document.read("spec.minAvailable")? {
        0 => job.roles.iter().fold(0u32, |sum, role| sum.saturating_add(role.min)).max(1),
        min => min,
    };
    if u64::from(job.min) > job.size() {
        let cause =
            format!("{} is above the {} replicas of all tasks together", job.min, job.size());
        return Err(document.error("spec.minAvailable", cause));
    }
    // The model re-creates an evicted pod and leaves the rest of its job alone.
    policies.retain(|path| {
        let events = document.get(path)["events"].as_array().into_iter().flatten();
        events
            .chain([&document.get(path)["event"]])
            .any(|event| event == "PodEvicted" || event == "*")
    });
    manifests.skip_any(Dialect::Volcano, document, &policies);
    job.min_resources = Some(job.minimum_requests());
    job.awaits_admission = true;
    Ok(job)
}
