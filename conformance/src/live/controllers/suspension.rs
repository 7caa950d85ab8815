//! The job controller's part under Kueue: pods follow `spec.suspend`.
//!
//! Kueue frees a suspended Job's quota when `status.active` is zero. So that count rises before
//! any pod is bound, and falls only when the last one is gone.

use std::ops::Range;
use std::pin::pin;

use futures::StreamExt;
use kube::api::PostParams;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use quiesce_api::{GangId, NodeName, Phase, PodRef};
use serde::Deserialize;
use serde_json::{Value, json};

use super::state::{JobState, JobView, Shared, State};
use crate::live::Error;
use crate::live::api::{Address, Grace, RETRY};
use crate::live::kueue::topology::Assignment;
use crate::live::kueue::{JOB, WORKLOAD, delete_job, parts, workloads_of};
use crate::live::labels::{NAME, PROBE_NAME};
use crate::live::objects::Objects;

pub enum JobWrite {
    SetActive { part: GangId, count: usize, version: Option<String> },
    Bind { pod: PodRef, job_uid: String, taken: Vec<NodeName> },
    Evict(PodRef),
    Finish(GangId),
}

pub fn next_write(state: &State) -> Option<JobWrite> {
    if state.suspensions.is_empty() {
        return None;
    }
    state.jobs.values().find_map(|managed| {
        let mut parts = parts(&managed.job, managed.generations.len()).into_iter();
        parts.find_map(|(part, slots)| write_for(state, managed, part, slots))
    })
}

fn write_for(
    state: &State,
    managed: &JobState,
    part: GangId,
    slots: Range<usize>,
) -> Option<JobWrite> {
    let (view, size) = (state.suspensions.get(&part)?, slots.len());
    let names: Vec<_> = slots.filter_map(|slot| managed.current(slot)).collect();
    let members: Vec<_> = state.record.pods().filter(|pod| names.contains(&pod.name)).collect();
    let is_complete = match managed.job.recreates {
        true => members.len() == size,
        false => names.len() == size && names.iter().all(|it| !state.expected.contains_key(it)),
    };
    let active = members.iter().filter(|pod| pod.phase == Phase::Active);
    let mut staying = active.clone().filter(|pod| !pod.terminating);
    let taken: Vec<_> = active.filter_map(|pod| pod.node.clone()).collect();
    let set =
        |count| JobWrite::SetActive { part: part.clone(), count, version: view.version.clone() };
    match (view.suspended, view.active) {
        _ if is_complete && members.iter().all(|pod| pod.phase == Phase::Succeeded) => {
            Some(JobWrite::Finish(part))
        }
        (false, false) => Some(set(size)),
        (false, true) => {
            let pod = staying.find(|pod| pod.node.is_none())?.reference();
            Some(JobWrite::Bind { pod, job_uid: view.uid.clone(), taken })
        }
        (true, true) => match staying.find(|pod| pod.node.is_some()) {
            Some(pod) => Some(JobWrite::Evict(pod.reference())),
            // In the model a victim's quota is released as it is replaced, so one event times both.
            None => (is_complete && taken.is_empty()).then(|| set(0)),
        },
        (true, false) => None,
    }
}

pub async fn watch_jobs(client: Client, objects: Objects, shared: Shared) {
    let mut events = pin!(JOB.watch(&client, &objects.selector()));
    while let Some(event) = events.next().await {
        let (job, exists) = match event {
            Event::Apply(job) | Event::InitApply(job) => (job, true),
            Event::Delete(job) => (job, false),
            Event::Init | Event::InitDone => continue,
        };
        let part = GangId::new(job.annotations().get(NAME).map_or("", String::as_str));
        let view = JobView {
            uid: job.uid().unwrap_or_default(),
            suspended: job.data["spec"]["suspend"] == true,
            active: job.data["status"]["active"].as_u64().is_some_and(|count| count > 0),
            version: job.resource_version(),
        };
        shared.send_modify(|state| {
            if !exists {
                state.suspensions.remove(&part);
            } else if part.namespace() != PROBE_NAME {
                state.suspensions.insert(part, view);
            } else if !view.suspended {
                state.probed = Some(job.name_any());
            }
        });
    }
}

pub async fn follow_suspension(client: Client, objects: Objects, shared: Shared) {
    let mut changes = shared.subscribe();
    loop {
        let due = changes.wait_for(|state| next_write(state).is_some()).await;
        let Some(write) = due.ok().and_then(|state| next_write(&state)) else { return };
        if perform(&client, &objects, &shared, &write).await.is_ok() {
            // Going on before the watch shows the write could report no pod while one is bound.
            let shown = |state: &State| state.has_shown(&write);
            drop(changes.wait_for(shown).await);
        } else {
            tokio::time::sleep(RETRY).await;
        }
    }
}

impl State {
    fn has_shown(&self, write: &JobWrite) -> bool {
        match write {
            JobWrite::SetActive { part, version, .. } => {
                self.suspensions.get(part).is_none_or(|view| view.version != *version)
            }
            JobWrite::Bind { pod, .. } => {
                self.record.pod(&pod.uid).is_none_or(|pod| pod.node.is_some())
            }
            JobWrite::Evict(pod) => self.record.pod(&pod.uid).is_none_or(|pod| pod.terminating),
            JobWrite::Finish(part) => !self.suspensions.contains_key(part),
        }
    }
}

async fn perform(
    client: &Client,
    objects: &Objects,
    shared: &Shared,
    write: &JobWrite,
) -> Result<(), Error> {
    match write {
        JobWrite::SetActive { part, count, version } => {
            let patch =
                json!({"metadata": {"resourceVersion": version}, "status": {"active": count}});
            objects.job_address(part).patch_status(client, &patch).await
        }
        JobWrite::Bind { pod, job_uid, taken } => {
            let address = objects.pod_address(&pod.name);
            let assigned = assigned(client, &address, job_uid).await?;
            let has_room = |node: &&NodeName| {
                let (name, members) = (objects.prefixed(node.as_str()), taken.iter());
                let there = members.filter(|other| other == node).count();
                assigned
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|it| it.0 == name && it.1 > there))
            };
            let node = shared.borrow().record.nodes.keys().find(has_room).cloned();
            let node = node.ok_or_else(|| Error::Missing(format!("node for {}", pod.name)))?;
            let binding = json!({
                "metadata": {"name": address.name, "uid": pod.uid},
                "target": {"name": objects.prefixed(node.as_str())},
            });
            let (api, params) = (address.api(client), PostParams::default());
            let bound =
                api.create_subresource::<_, Value>("binding", &address.name, &params, &binding);
            bound.await.map(drop).map_err(|error| address.failed("bind", error))
        }
        JobWrite::Evict(pod) => {
            objects
                .pod_address(&pod.name)
                .delete(client, Some(pod.uid.as_str()), Grace::Usual)
                .await
        }
        JobWrite::Finish(part) => delete_job(client, &objects.job_address(part)).await,
    }
}

/// The nodes that Kueue has assigned to a pod's Job, or `None` if it admitted the Job to any. This
/// is read afresh, since a watch on Workloads could be behind the one that showed the Job start.
async fn assigned(
    client: &Client,
    pod: &Address,
    job_uid: &str,
) -> Result<Option<Vec<(String, usize)>>, Error> {
    let failed = |error| pod.failed("read the Workload of", error);
    let api = WORKLOAD.api(client, pod.namespace.as_deref());
    let workloads = api.list(&workloads_of(job_uid)).await.map_err(failed)?;
    let admitted = workloads.iter().map(|it| &it.data["status"]["admission"]["podSetAssignments"]);
    let Some(pod_set) = admitted.filter_map(|sets| sets.get(0)).next() else {
        return Ok(Some(Vec::new()));
    };
    let assignment = Option::<Assignment>::deserialize(&pod_set["topologyAssignment"]);
    Ok(assignment.map_err(kube::Error::SerdeError).map_err(failed)?.map(|it| it.nodes()))
}
