//! What the job controller is asked to keep running.

use std::time::Duration;

use quiesce_api::{GangId, Group, Membership, Pod, PodName, QueueName, Resources};

/// A gang and its controller's habits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// The gang's name.
    pub name: GangId,
    /// Its PodGroup, if it has one.
    pub group: Option<Group>,
    /// One pod for each slot.
    pub pods: Vec<Pod>,
    /// How many of the last slots stay empty until the job grows.
    pub later: usize,
    /// Whether a pod that is gone is created again.
    pub recreates: bool,
    /// Whether it then has its old name.
    pub namesakes: bool,
    /// How long its pods take to exit.
    pub exit: Duration,
}

impl Job {
    /// A job whose pods exit at once and are created again.
    pub fn new(name: GangId, group: Option<Group>, pods: Vec<Pod>) -> Self {
        Self {
            name,
            group,
            pods,
            later: 0,
            recreates: true,
            namesakes: false,
            exit: Duration::ZERO,
        }
    }

    /// A PodGroup of identical members in the namespace `default`.
    pub fn gang(name: &str, queue: &str, min: u32, replicas: u32, requests: &Resources) -> Self {
        let gang = GangId::within("default", name);
        let member = |index| Pod {
            name: PodName::within("default", &format!("{name}-{index}")),
            membership: Membership::Group { gang: gang.clone() },
            requests: requests.clone(),
            ..Pod::default()
        };
        let pods = (0..replicas).map(member).collect();
        let group = Group { name: gang.clone(), queue: queue.into(), min, ..Group::default() };
        Self::new(gang, Some(group), pods)
    }

    pub(super) fn queue(&self) -> Option<&QueueName> {
        match &self.pods.first()?.membership {
            Membership::Foreign => None,
            Membership::Group { .. } => Some(&self.group.as_ref()?.queue),
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
        }
    }

    /// Gives the group and every member a priority.
    #[must_use]
    pub fn with_priority(mut self, priority: i32) -> Self {
        self.group.iter_mut().for_each(|group| group.priority = Some(priority));
        self.pods.iter_mut().for_each(|pod| pod.priority = priority);
        self
    }
}
