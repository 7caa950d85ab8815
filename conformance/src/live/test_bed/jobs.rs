//! What a user does to jobs and their pods.

use std::sync::Arc;

use quiesce_api::{GangId, Key, Membership, Object, Phase, Pod, Queue, QueueName, Timestamp, Uid};
use quiesce_model::scenario::Member;
use serde_json::json;

use super::TestBed;
use crate::live::api::Grace;
use crate::live::controllers::state::{JobState, State};
use crate::live::{Error, Job, kueue};

impl TestBed {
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
        let mut written = None;
        if let Some(group) = &mut job.group {
            group.awaits_admission &= self.objects.profile.admits();
            admitted = !group.awaits_admission;
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
            group.created = Timestamp(now.as_secs() as i64);
            group.uid = Uid::new(format!("{}-{}", group.name, now.as_micros()));
            self.record_change(Object::Group(Arc::new(group.clone())));
            if let Some(priority) = group.priority {
                self.ensure_priority(priority, false).await?;
            }
            written = self.objects.group(group, &job.pods)?;
        }
        let slots = job.pods.len().saturating_sub(job.later);
        self.put_suspended(&job, slots).await?;
        let mut owner = None;
        if job.pods.iter().any(|pod| matches!(pod.membership, Membership::Solo { .. })) {
            owner = Some(self.put_owner(&job.name).await?);
        }
        let (name, managed) = (job.name.clone(), JobState::new(job, slots, owner));
        self.shared.send_modify(|state| drop(state.jobs.insert(name.clone(), managed)));
        if let Some((address, body)) = written {
            self.put(&address, body).await?;
        }
        self.change_job(&name, |managed| managed.admitted |= admitted).await
    }

    /// Changes what the controller keeps, and returns when the pods that follow from it exist.
    async fn change_job(
        &self,
        gang: &GangId,
        change: impl FnOnce(&mut JobState),
    ) -> Result<(), Error> {
        self.shared.send_modify(|state| {
            if let Some(managed) = state.jobs.get_mut(gang) {
                change(managed);
            }
        });
        let all_exist = |state: &State| state.expected.is_empty() && state.vacancy().is_none();
        self.wait("the API server did not accept a job's pods", all_exist).await
    }

    pub(crate) fn has_job(&self, gang: &GangId) -> bool {
        self.shared.borrow().jobs.contains_key(gang)
    }

    /// The pod that is in a slot now.
    pub(crate) fn member(&self, member: &Member) -> Option<Arc<Pod>> {
        let state = self.shared.borrow();
        let name = state.jobs.get(&member.gang)?.current(member.member as usize)?;
        state.record.pods().find(|pod| pod.name == name).cloned()
    }

    /// Fills the slots that a job left for later, except the last `later` ones.
    pub(crate) async fn grow_but_for(&mut self, gang: &GangId, later: usize) -> Result<(), Error> {
        let job = self.shared.borrow().jobs.get(gang).map(|managed| managed.job.clone());
        let Some(job) = job else { return Ok(()) };
        let slots = job.pods.len().saturating_sub(later);
        self.put_suspended(&job, slots).await?;
        self.change_job(gang, |managed| managed.generations.resize(slots, 0)).await
    }

    /// Edits a group's minimum.
    pub(crate) async fn set_min(&mut self, gang: &GangId, min: u32) -> Result<(), Error> {
        let mut edited = None;
        self.change_job(gang, |managed| {
            if let Some(group) = &mut managed.job.group {
                group.min = min;
            }
            edited = managed.job.group.clone().zip(Some(managed.job.pods.clone()));
        })
        .await?;
        let Some((group, members)) = edited else { return Ok(()) };
        let written = self.objects.group(&group, &members)?;
        self.record_change(Object::Group(Arc::new(group)));
        let Some((address, mut body)) = written else { return Ok(()) };
        if let Some(fields) = body.as_object_mut() {
            fields.remove("status");
        }
        self.put(&address, body).await
    }

    /// Deletes a job, its pods and its group.
    pub async fn withdraw(&mut self, gang: &GangId) -> Result<(), Error> {
        let mut managed = None;
        self.shared.send_modify(|state| managed = state.jobs.remove(gang));
        let managed = managed.ok_or_else(|| Error::Missing(format!("job {gang}")))?;
        self.wait("the API server did not accept a pod", |state| state.expected.is_empty()).await?;
        let names: Vec<_> =
            (0..managed.generations.len()).filter_map(|slot| managed.current(slot)).collect();
        self.delete_pods(Grace::Usual, |pod| names.contains(&pod.name) || pod.gang() == Some(gang))
            .await?;
        if self.objects.profile.is_kueue {
            // Kueue frees the quota as soon as the Job is gone.
            let gone = |state: &State| state.record.pods().all(|pod| pod.gang() != Some(gang));
            self.wait("a job's pods did not exit", gone).await?;
            for (part, _) in kueue::parts(&managed.job, managed.generations.len()) {
                self.remove(&self.objects.job_address(&part)).await?;
            }
        }
        if managed.job.group.is_some() {
            if let Some(address) = self.objects.group_address(gang) {
                self.remove(&address).await?;
            }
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

    pub(super) async fn delete_pods(
        &self,
        grace: Grace,
        picked: impl Fn(&Pod) -> bool,
    ) -> Result<(), Error> {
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
