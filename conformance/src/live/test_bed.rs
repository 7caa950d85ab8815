//! A corner of a cluster in which a scheduler is given work and watched.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use quiesce_api::{
    GangId, Key, Membership, Node, NodeName, Object, Phase, Pod, Queue, QueueName, Timestamp, Uid,
};
use quiesce_model::scenario::Member;
use serde_json::json;
use tokio::task::JoinSet;

use super::api::{Address, Grace, Kind};
use super::controller::{self, Kept, Shared, State};
use super::objects::Objects;
use super::{Error, Job, Profile, Record, kueue, play_kubelet, restart};
use crate::trace::ClusterEvent;

/// How many probes in a row must be bound with nothing else happening. The first shows that the
/// scheduler has seen everything, and the second that what it then decided has been written.
const QUIET_PROBES: u32 = 2;

/// Fake nodes, a scheduler's own objects, a kubelet and a job controller.
///
/// On the cluster, names get a prefix of the test bed's own; its pods fit only its nodes, and its
/// nodes take only its pods. [`TestBed::close`] removes it all.
pub struct TestBed {
    pub(super) client: Client,
    pub(super) objects: Objects,
    /// In order of creation.
    pub(super) created: Vec<Address>,
    pub(super) probes: u32,
    pub(super) kueue: kueue::Settings,
    pub(super) shared: Shared,
    pub(super) tasks: JoinSet<()>,
    pub(super) patience: Duration,
}

impl TestBed {
    /// Starts to play kubelet and job controller. Nothing is created yet.
    pub async fn open(client: Client, profile: Profile) -> Result<Self, Error> {
        let (objects, shared) = (Objects::new(profile), Shared::new(State::new()));
        let mut tasks = JoinSet::new();
        tasks.spawn(play_kubelet(client.clone(), objects.selector()));
        tasks.spawn(controller::watch_pods(client.clone(), objects.clone(), shared.clone()));
        tasks.spawn(controller::create_pods(client.clone(), objects.clone(), shared.clone()));
        if profile.has_pod_groups() {
            let groups = Kind::POD_GROUP.api(&client, None);
            groups.list(&ListParams::default().limit(1)).await.map_err(|error| Error::Api {
                attempt: "list Volcano's PodGroups, whose CRD this profile needs".to_owned(),
                source: Box::new(error),
            })?;
            tasks.spawn(controller::watch_groups(client.clone(), objects.clone(), shared.clone()));
            tasks.spawn(restart::restart_jobs(client.clone(), objects.clone(), shared.clone()));
        }
        if profile == Profile::Kueue {
            tasks.spawn(kueue::watch_jobs(client.clone(), objects.clone(), shared.clone()));
            tasks.spawn(kueue::follow_suspension(client.clone(), objects.clone(), shared.clone()));
        }
        let patience = Duration::from_secs(90);
        Ok(Self {
            client,
            objects,
            created: Vec::new(),
            probes: 0,
            kueue: kueue::Settings::default(),
            shared,
            tasks,
            patience,
        })
    }

    /// Sets how long to wait for anything before giving up. It starts at 90 seconds.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    /// What a node, queue or namespace of the test bed is called on the cluster.
    pub fn cluster_name(&self, name: &str) -> String {
        self.objects.prefixed(name)
    }

    /// What has happened so far.
    pub fn record(&self) -> Record {
        self.shared.borrow().record.clone()
    }

    /// Creates or changes a node.
    pub async fn put_node(&mut self, node: &Node) -> Result<(), Error> {
        self.enter(Object::Node(Arc::new(node.clone())));
        let address = self.objects.global(Kind::NODE, node.name.as_str());
        self.put(&address, self.objects.node(node)).await?;
        self.put_quotas().await
    }

    /// Deletes a node and, as the pod garbage collector does, its pods.
    pub async fn remove_node(&mut self, name: &NodeName) -> Result<(), Error> {
        self.remove(&self.objects.global(Kind::NODE, name.as_str())).await?;
        self.shared.send_modify(|state| state.record.gone(Key::Node(name.clone())));
        self.put_quotas().await?;
        self.delete_pods(Grace::None, |pod| pod.node.as_ref() == Some(name)).await
    }

    /// Creates or changes a queue.
    pub async fn put_queue(&mut self, queue: &Queue) -> Result<(), Error> {
        self.put_queues(std::slice::from_ref(queue)).await
    }

    /// Under Kueue, whether a queue is a cohort depends on the others, so they are written
    /// together.
    pub(super) async fn put_queues(&mut self, queues: &[Queue]) -> Result<(), Error> {
        for queue in queues {
            self.enter(Object::Queue(Arc::new(queue.clone())));
            if let Some((address, body)) = self.objects.queue(queue) {
                self.put(&address, body).await?;
            }
        }
        self.put_quotas().await
    }

    /// Deletes a queue.
    pub(super) async fn remove_queue(&mut self, name: &QueueName) -> Result<(), Error> {
        self.shared.send_modify(|state| state.record.gone(Key::Queue(name.clone())));
        for kind in [Kind::QUEUE, Kind::VOLCANO_QUEUE] {
            self.remove(&self.objects.global(kind, name.as_str())).await?;
        }
        Ok(())
    }

    /// Creates a job's group and hands the job to the controller. Returns when the pods exist,
    /// unless they wait for the group's admission.
    pub async fn submit(&mut self, mut job: Job) -> Result<(), Error> {
        self.ensure_namespace(job.name.namespace()).await?;
        // The test bed's `default` has a prefix like any other queue, so it needs an object.
        let default = QueueName::DEFAULT;
        if job.queue() == Some(&default)
            && !self.shared.borrow().record.queues.contains_key(&default)
        {
            self.put_queue(&Queue::default()).await?;
        }
        for pod in &job.pods {
            self.ensure_priority(pod.priority, pod.never_evicts).await?;
        }
        let mut admitted = true;
        let mut body = None;
        if let Some(group) = &mut job.group {
            group.awaits_admission &= self.objects.profile.has_pod_groups();
            admitted = !group.awaits_admission;
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
            group.created = Timestamp(now.as_secs() as i64);
            group.uid = Uid::new(format!("{}-{}", group.name, now.as_micros()));
            self.enter(Object::Group(Arc::new(group.clone())));
            if let Some(priority) = group.priority {
                self.ensure_priority(priority, false).await?;
            }
            body = self.objects.profile.has_pod_groups().then(|| self.objects.group(group));
        }
        let slots = job.pods.len().saturating_sub(job.later);
        self.put_suspended(&job, slots).await?;
        let mut owner = None;
        if job.pods.iter().any(|pod| matches!(pod.membership, Membership::Solo { .. })) {
            owner = Some(self.put_owner(&job.name).await?);
        }
        let (name, lives) = (job.name.clone(), vec![0; slots]);
        let (provoked_by, admitted_as) = (None, None);
        let kept =
            Kept { job, admitted: false, lives, owner, cued: false, provoked_by, admitted_as };
        self.shared.send_modify(|state| drop(state.jobs.insert(name.clone(), kept)));
        if let Some(body) = body {
            self.put(&self.objects.group_address(&name), body).await?;
        }
        self.change_job(&name, |kept| kept.admitted |= admitted).await
    }

    /// Changes what the controller keeps, and returns when the pods that follow from it exist.
    async fn change_job(&self, gang: &GangId, change: impl FnMut(&mut Kept)) -> Result<(), Error> {
        self.shared.send_modify(|state| state.jobs.get_mut(gang).into_iter().for_each(change));
        let all_exist = |state: &State| state.expected.is_empty() && state.vacancy().is_none();
        self.wait("the API server did not accept a job's pods", all_exist).await
    }

    pub(super) fn has_job(&self, gang: &GangId) -> bool {
        self.shared.borrow().jobs.contains_key(gang)
    }

    /// The pod that is in a slot now.
    pub(super) fn member(&self, member: &Member) -> Option<Arc<Pod>> {
        let state = self.shared.borrow();
        let name = state.jobs.get(&member.gang)?.current(member.member as usize)?;
        state.record.pods().find(|pod| pod.name == name).cloned()
    }

    /// Fills the slots that a job left for later.
    pub(super) async fn grow(&mut self, gang: &GangId) -> Result<(), Error> {
        let job = self.shared.borrow().jobs.get(gang).map(|kept| kept.job.clone());
        let Some(job) = job else { return Ok(()) };
        self.put_suspended(&job, job.pods.len()).await?;
        self.change_job(gang, |kept| kept.lives.resize(kept.job.pods.len(), 0)).await
    }

    /// Edits a group's minimum.
    pub(super) async fn set_min(&mut self, gang: &GangId, min: u32) -> Result<(), Error> {
        let mut edited = None;
        self.change_job(gang, |kept| {
            kept.job.group.iter_mut().for_each(|group| group.min = min);
            edited = kept.job.group.clone();
        })
        .await?;
        let Some(group) = edited else { return Ok(()) };
        self.enter(Object::Group(Arc::new(group)));
        if self.objects.profile.has_pod_groups() {
            self.put(&self.objects.group_address(gang), json!({"spec": {"minMember": min}}))
                .await?;
        }
        Ok(())
    }

    /// Deletes a job, its pods and its group.
    pub async fn withdraw(&mut self, gang: &GangId) -> Result<(), Error> {
        let mut kept = None;
        self.shared.send_modify(|state| kept = state.jobs.remove(gang));
        let kept = kept.ok_or_else(|| Error::Missing(format!("job {gang}")))?;
        self.wait("the API server did not accept a pod", |state| state.expected.is_empty()).await?;
        let names: Vec<_> = (0..kept.lives.len()).filter_map(|slot| kept.current(slot)).collect();
        self.delete_pods(Grace::Usual, |pod| names.contains(&pod.name) || pod.gang() == Some(gang))
            .await?;
        if self.objects.profile == Profile::Kueue {
            // Kueue frees the quota as soon as the Job is gone.
            let gone = |state: &State| state.record.pods().all(|pod| pod.gang() != Some(gang));
            self.wait("a job's pods did not exit", gone).await?;
            for (part, _) in kueue::parts(&kept.job, kept.lives.len()) {
                self.remove(&self.objects.job_address(&part)).await?;
            }
        }
        if kept.job.group.is_some() {
            self.remove(&self.objects.group_address(gang)).await?;
            self.shared.send_modify(|state| state.record.gone(Key::Group(gang.clone())));
        }
        Ok(())
    }

    /// Deletes one pod, as its user would.
    pub async fn delete_pod(&mut self, uid: &Uid) -> Result<(), Error> {
        self.delete_pods(Grace::Usual, |pod| pod.uid == *uid).await
    }

    /// Lets a pod succeed or fail, if it runs. A failed pod is then deleted, as its controller
    /// does.
    pub async fn end_pod(&mut self, pod: &Pod, phase: Phase) -> Result<(), Error> {
        if pod.node.is_none() || pod.phase != Phase::Active {
            return Ok(());
        }
        // The kubelet's own write must not come after this one.
        self.wait("a pod did not start", |state| !state.starting.contains(&pod.uid)).await?;
        let word = if phase == Phase::Failed { "Failed" } else { "Succeeded" };
        let patch = json!({"metadata": {"uid": pod.uid}, "status": {"phase": word}});
        self.objects.pod_address(&pod.name).patch_status(&self.client, &patch).await?;
        if phase == Phase::Failed { self.delete_pod(&pod.uid).await } else { Ok(()) }
    }

    /// Waits until the record shows something.
    pub async fn until(&self, shown: impl Fn(&Record) -> bool) -> Result<(), Error> {
        self.wait("the scheduler did not do what was waited for", |state| shown(&state.record))
            .await
    }

    /// Waits until the scheduler has seen everything and does nothing more. It may still act on a
    /// timer of its own.
    pub async fn rest(&mut self) -> Result<(), Error> {
        let (patience, mut quiet) = (self.patience, 0);
        let deadline = tokio::time::Instant::now() + patience;
        while quiet < QUIET_PROBES {
            if tokio::time::Instant::now() > deadline {
                let what = "the scheduler did not come to rest".to_owned();
                return Err(Error::Timeout { what, patience });
            }
            self.wait("pods kept starting or leaving", State::is_idle).await?;
            let before = self.shared.borrow().record.entries().len();
            tokio::time::sleep(self.objects.profile.probe_gap()).await;
            self.probe().await?;
            let unchanged = self.shared.borrow().record.entries().len() == before;
            quiet = if unchanged { quiet + 1 } else { 0 };
        }
        self.shared.send_modify(|state| state.record.enter(ClusterEvent::Settled));
        Ok(())
    }

    fn enter(&self, object: Object) {
        self.shared.send_modify(|state| state.record.seen(object, ClusterEvent::Change));
    }

    pub(super) async fn wait(
        &self,
        what: &str,
        done: impl Fn(&State) -> bool,
    ) -> Result<(), Error> {
        let mut changes = self.shared.subscribe();
        let over = async { changes.wait_for(|s| s.failure.is_some() || done(s)).await.is_ok() };
        if tokio::time::timeout(self.patience, over).await.is_err() {
            return Err(Error::Timeout { what: what.to_owned(), patience: self.patience });
        }
        let mut failure = None;
        self.shared.send_if_modified(|state| {
            failure = state.failure.take();
            false
        });
        failure.map_or(Ok(()), Err)
    }

    async fn delete_pods(&self, grace: Grace, picked: impl Fn(&Pod) -> bool) -> Result<(), Error> {
        let mut pods = Vec::new();
        self.shared.send_modify(|state| {
            pods.extend(state.record.pods().filter(|pod| picked(pod)).map(|pod| pod.reference()));
            state.deleted.extend(pods.iter().map(|pod| pod.uid.clone()));
        });
        for pod in &pods {
            let address = self.objects.pod_address(&pod.name);
            address.delete(&self.client, Some(pod.uid.as_str()), grace).await?;
        }
        let shown = |state: &State| {
            pods.iter().all(|pod| state.record.pod(&pod.uid).is_none_or(|pod| pod.terminating))
        };
        self.wait("the watch did not show a deletion", shown).await
    }
}
