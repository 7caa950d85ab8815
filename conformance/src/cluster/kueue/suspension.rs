//! The job controller's part under Kueue: pods follow `spec.suspend`.
//!
//! Kueue frees a suspended Job's quota when `status.active` is zero. So that count rises before
//! any pod is bound, and falls only when the last one is gone.

use std::pin::pin;

use futures::StreamExt;
use kube::api::PostParams;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use quiesce_api::{GangId, Phase, PodRef};
use serde_json::{Value, json};

use super::{JOB, delete_job};
use crate::cluster::api::Grace;
use crate::cluster::controller::{Shared, State};
use crate::cluster::kubelet::RETRY;
use crate::cluster::objects::{NAME, Objects};
use crate::cluster::{Error, probe};

/// A Job as the watch last showed it.
pub struct JobView {
    suspended: bool,
    active: bool,
    version: Option<String>,
}

#[derive(PartialEq, Eq)]
pub enum Chore {
    SetActive { gang: GangId, count: usize, version: Option<String> },
    Bind(PodRef),
    Evict(PodRef),
    Finish(GangId),
}

pub fn next_chore(state: &State) -> Option<Chore> {
    state.suspensions.iter().find_map(|(gang, view)| {
        let size = state.jobs.get(gang)?.job.pods.len();
        let members = state.record.pods().filter(|pod| pod.gang() == Some(gang));
        let succeeded = members.clone().filter(|pod| pod.phase == Phase::Succeeded).count();
        let active = members.filter(|pod| pod.phase == Phase::Active);
        let mut staying = active.clone().filter(|pod| !pod.terminating);
        let set =
            |count| Chore::SetActive { gang: gang.clone(), count, version: view.version.clone() };
        match (view.suspended, view.active) {
            _ if succeeded == size => Some(Chore::Finish(gang.clone())),
            (false, false) => Some(set(size)),
            (false, true) => Some(Chore::Bind(staying.find(|pod| pod.node.is_none())?.reference())),
            (true, true) => match staying.find(|pod| pod.node.is_some()) {
                Some(pod) => Some(Chore::Evict(pod.reference())),
                None => active.clone().all(|pod| pod.node.is_none()).then(|| set(0)),
            },
            (true, false) => None,
        }
    })
}

pub async fn watch_jobs(client: Client, objects: Objects, shared: Shared) {
    let mut events = pin!(JOB.watch(&client, &objects.selector()));
    while let Some(event) = events.next().await {
        let (job, exists) = match event {
            Event::Apply(job) | Event::InitApply(job) => (job, true),
            Event::Delete(job) => (job, false),
            Event::Init | Event::InitDone => continue,
        };
        let gang = GangId::new(job.annotations().get(NAME).map_or("", String::as_str));
        let view = JobView {
            suspended: job.data["spec"]["suspend"] == true,
            active: job.data["status"]["active"].as_u64().is_some_and(|count| count > 0),
            version: job.resource_version(),
        };
        shared.send_modify(|state| {
            if !exists {
                state.suspensions.remove(&gang);
            } else if gang.namespace() != probe::NAME {
                state.suspensions.insert(gang, view);
            } else if !view.suspended {
                state.probed = Some(job.name_any());
            }
        });
    }
}

pub async fn follow_suspension(client: Client, objects: Objects, shared: Shared) {
    let mut changes = shared.subscribe();
    loop {
        let due = changes.wait_for(|state| next_chore(state).is_some()).await;
        let Some(chore) = due.ok().and_then(|state| next_chore(&state)) else { return };
        if perform(&client, &objects, &shared, &chore).await.is_ok() {
            // Going on before the watch shows the write could report no pod while one is bound.
            let shown = |state: &State| state.has_shown(&chore);
            drop(changes.wait_for(shown).await);
        } else {
            tokio::time::sleep(RETRY).await;
        }
    }
}

impl State {
    fn has_shown(&self, chore: &Chore) -> bool {
        match chore {
            Chore::SetActive { gang, version, .. } => {
                self.suspensions.get(gang).is_none_or(|view| view.version != *version)
            }
            Chore::Bind(pod) => self.record.pod(&pod.uid).is_none_or(|pod| pod.node.is_some()),
            Chore::Evict(pod) => self.record.pod(&pod.uid).is_none_or(|pod| pod.terminating),
            Chore::Finish(gang) => !self.suspensions.contains_key(gang),
        }
    }
}

async fn perform(
    client: &Client,
    objects: &Objects,
    shared: &Shared,
    chore: &Chore,
) -> Result<(), Error> {
    match chore {
        Chore::SetActive { gang, count, version } => {
            let patch =
                json!({"metadata": {"resourceVersion": version}, "status": {"active": count}});
            objects.job_address(gang).patch_status(client, &patch).await
        }
        Chore::Bind(pod) => {
            let node = shared.borrow().record.nodes.keys().next().cloned().unwrap_or_default();
            let address = objects.pod_address(&pod.name);
            let binding = json!({
                "metadata": {"name": address.name, "uid": pod.uid},
                "target": {"name": objects.prefixed(node.as_str())},
            });
            let (api, params) = (address.api(client), PostParams::default());
            let bound =
                api.create_subresource::<_, Value>("binding", &address.name, &params, &binding);
            bound.await.map(drop).map_err(|error| address.failed("bind", error))
        }
        Chore::Evict(pod) => {
            objects
                .pod_address(&pod.name)
                .delete(client, Some(pod.uid.as_str()), Grace::Usual)
                .await
        }
        Chore::Finish(gang) => delete_job(client, &objects.job_address(gang)).await,
    }
}
