//! Volcano's cache, and its sessions as decisions.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::manifest::{ManifestError, Manifests};
use quiesce_api::{Action, Event, GangId, Group, Key, Object, Place, Pod, PodRef, Write};

use super::config::{Hook, Plugin, Version};
use super::session::{Cluster, Phase, Status, Task};
use super::setup::Setup;
use crate::analysis::choices::Overflow;
use crate::{Property, Scenario, Subject};

/// Volcano in a scenario that was made from the same manifests. Nodes and queues do not change
/// there, and no write fails.
#[derive(Clone, Debug)]
pub(in crate::analysis) struct Volcano {
    setup: Arc<Setup>,
    scenario: Arc<Scenario>,
    cluster: Cluster,
    /// Jobs that were seen and have no place in the cluster's list yet.
    arriving: Vec<usize>,
    /// The pod of each task.
    pods: Vec<PodRef>,
    /// Jobs whose controllers wait to be told of their enqueueing.
    unannounced: Vec<usize>,
    /// A session starts once the writes of the one before have landed.
    unanswered: usize,
}

impl Volcano {
    pub fn new(
        manifests: &Manifests,
        version: Version,
        scenario: &Scenario,
    ) -> Result<Self, ManifestError> {
        Ok(Self {
            setup: Arc::new(Setup::new(manifests, version)?),
            scenario: Arc::new(scenario.clone()),
            cluster: Cluster::default(),
            arriving: Vec::new(),
            pods: Vec::new(),
            unannounced: Vec::new(),
            unanswered: 0,
        })
    }

    /// Without the gang plugin, Volcano makes no promise about gangs.
    pub fn promises(&self) -> Vec<Property> {
        let gangs =
            self.setup.config.asks(Hook::JobReady, Plugin::Gang).then_some(Property::GangStart);
        [Property::NoLivelock, Property::NodeCapacity].into_iter().chain(gangs).collect()
    }

    pub fn overflow(&self) -> &Overflow {
        &self.setup.overflow
    }

    fn job(&self, name: &GangId) -> Option<usize> {
        self.scenario.gangs.iter().position(|gang| gang.name == *name)
    }

    fn see_group(&mut self, group: &Group) -> Option<()> {
        let job = self.job(&group.name).filter(|job| !self.arriving.contains(job))?;
        match self.cluster.jobs.iter().find(|(other, _)| *other == job) {
            None => self.arriving.push(job),
            Some((_, Phase::Deleted)) => self.cluster.renew(&self.setup, job),
            Some(_) => return None,
        }
        self.unannounced.extend(group.awaits_admission.then_some(job));
        Some(())
    }

    fn see(&mut self, pod: &Pod) -> Option<()> {
        let job = self.job(pod.gang()?)?;
        let role =
            self.scenario.gangs[job].members.iter().position(|members| members.role == pod.role)?;
        let task = Task::pending(job, role, pod.index?);
        let slot = |task: &Task| (task.job, task.role, task.index);
        let at = self.cluster.tasks.binary_search_by_key(&slot(&task), slot).unwrap_or_else(|at| {
            self.cluster.tasks.insert(at, task);
            self.pods.insert(at, pod.reference());
            at
        });
        let node =
            self.scenario.nodes.iter().position(|node| Some(&node.name) == pod.node.as_ref())?;
        self.cluster.tasks[at].status =
            if pod.terminating { Status::Releasing(node) } else { Status::Running(node) };
        Some(())
    }

    /// Takes on the outcome of a session, and returns its writes.
    fn commit(&mut self, mut after: Cluster) -> Vec<Action> {
        let name = |job: usize| self.scenario.gangs[job].name.clone();
        let enqueued = |job: &mut usize| !after.jobs.contains(&(*job, Phase::Pending));
        let admit = |job| Action::Send { write: Write::Admit { gang: name(job) } };
        let mut actions: Vec<_> = self.unannounced.extract_if(.., enqueued).map(admit).collect();

        let (mut binds, mut evictions) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (task, pod) in after.tasks.iter_mut().zip(&self.pods) {
            if let Status::Binding(node) = task.status {
                let node = self.scenario.nodes[node].name.clone();
                binds.entry(task.job).or_default().push(Place { pod: pod.clone(), node });
            }
            if let Some(claimant) = task.yields_to.take() {
                evictions.entry(claimant).or_default().push(pod.clone());
            }
        }
        actions.extend(binds.into_values().map(|places| Action::Bind { places }));
        actions.extend(
            evictions
                .into_iter()
                .map(|(job, pods)| Action::Evict { pods, claimant: Some(name(job)) }),
        );
        self.unanswered = actions.iter().map(|action| action.writes().len()).sum();
        self.cluster = after;
        actions
    }
}

impl Subject for Volcano {
    fn handle(&mut self, event: &Event) {
        match event {
            Event::Seen { object: Object::Pod(pod) } => _ = self.see(pod),
            Event::Seen { object: Object::Group(group) } => _ = self.see_group(group),
            Event::Gone { key: Key::Group(name) } => {
                if let Some(job) = self.job(name) {
                    self.cluster.delete(job);
                    self.unannounced.retain(|other| *other != job);
                }
            }
            Event::Gone { key: Key::Pod(pod) } => {
                if let Some(at) = self.pods.iter().position(|known| known == pod) {
                    self.pods.remove(at);
                    self.cluster.tasks.remove(at);
                }
            }
            Event::Answered { .. } => self.unanswered -= 1,
            _ => {}
        }
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if let Some(&job) = self.arriving.first() {
            let placed = |place| {
                let mut next = self.clone();
                next.cluster.jobs.insert(place, (next.arriving.remove(0), Phase::Pending));
                (next, Vec::new())
            };
            return self.setup.places(&self.cluster, job).into_iter().map(placed).collect();
        }
        if self.unanswered > 0 {
            return Vec::new();
        }
        let decision = |after| {
            let mut next = self.clone();
            let actions = next.commit(after);
            (next, actions)
        };
        let outcomes = self.setup.sessions(self.cluster.clone()).into_iter();
        outcomes.filter(|after| *after != self.cluster).map(decision).collect()
    }
}

impl Hash for Volcano {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.cluster, &self.arriving, &self.pods, &self.unannounced, self.unanswered)
            .hash(hasher);
    }
}
