//! The job controller's part when an evicted pod restarts or ends its whole gang.

use std::sync::Arc;

use kube::Client;
use quiesce_api::{GangId, Group, Key, Object, Pod, PodRef};
use quiesce_model::scenario::OnEviction;

use super::state::{Shared, State};
use crate::live::Error;
use crate::live::api::Grace;
use crate::live::labels::RUN;
use crate::live::objects::Objects;
use crate::trace::ClusterEvent;

/// The pods to delete, and the PodGroup that takes the place of the old one, if any does.
struct Restart {
    gang: GangId,
    pods: Vec<PodRef>,
    group: Option<Group>,
    members: Vec<Pod>,
}

impl State {
    /// Notes that a pod which the scheduler evicted is gone.
    pub(crate) fn request_restart(&mut self, pod: &Pod) {
        let Some(managed) = pod.gang().and_then(|gang| self.jobs.get_mut(gang)) else { return };
        if managed.job.on_eviction.contains_key(&pod.role) && managed.restart_for.is_none() {
            (managed.restart_for, managed.admitted) = (Some(pod.role.clone()), false);
        }
    }

    pub(crate) fn has_restart_due(&self) -> bool {
        self.jobs.values().any(|managed| managed.restart_for.is_some())
    }

    fn begin_restart(&mut self) -> Option<Restart> {
        let managed = self.jobs.values_mut().find(|managed| managed.restart_for.is_some())?;
        let (gang, role) = (managed.job.name.clone(), managed.restart_for.clone()?);
        managed.job.restarts_left = managed.job.restarts_left.map(|left| left.saturating_sub(1));
        let reaction = match managed.job.restarts_left {
            Some(0) => OnEviction::EndGang,
            _ => *managed.job.on_eviction.get(&role)?,
        };
        let is_hit = |pod: &&Arc<Pod>| {
            pod.gang() == Some(&gang) && (reaction != OnEviction::RestartRole || pod.role == role)
        };
        let pods: Vec<_> = self.record.pods().filter(is_hit).map(|pod| pod.reference()).collect();
        self.deleted.extend(pods.iter().map(|pod| pod.uid.clone()));
        self.record.gone(Key::Group(gang.clone()));
        let group = managed.job.group.as_mut().filter(|_| reaction != OnEviction::EndGang);
        let group = group.map(|group| {
            group.awaits_admission = true;
            self.record.seen(Object::Group(Arc::new(group.clone())), ClusterEvent::Change);
            group.clone()
        });
        Some(Restart { gang, pods, group, members: managed.job.pods.clone() })
    }
}

/// Deletes the pods and the PodGroup of each gang that must restart, as Volcano's controller does,
/// and creates the PodGroup again.
pub(crate) async fn restart_jobs(client: Client, objects: Objects, shared: Shared) {
    let mut changes = shared.subscribe();
    while changes.wait_for(State::has_restart_due).await.is_ok() {
        let mut restart = None;
        shared.send_modify(|state| restart = state.begin_restart());
        let Some(restart) = restart else { return };
        let failure = restart.write(&client, &objects).await.err();
        shared.send_modify(|state| {
            state.failure = state.failure.take().or(failure);
            if let Some(managed) = state.jobs.get_mut(&restart.gang) {
                managed.restart_for = None;
            }
        });
    }
}

impl Restart {
    async fn write(&self, client: &Client, objects: &Objects) -> Result<(), Error> {
        for pod in &self.pods {
            let address = objects.pod_address(&pod.name);
            address.delete(client, Some(pod.uid.as_str()), Grace::Usual).await?;
        }
        if let Some(address) = objects.group_address(&self.gang) {
            address.delete(client, None, Grace::Usual).await?;
        }
        let Some(group) = &self.group else { return Ok(()) };
        let Some((address, mut group)) = objects.group(group, &self.members)? else {
            return Ok(());
        };
        group["metadata"]["labels"][RUN] = objects.run.as_str().into();
        address.create(client, group).await.map(drop)
    }
}
