//! The job controller's part: a job gets its pods once it is admitted, and again when they are
//! gone.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use quiesce_api::Object;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::state::{JobState, Shared};
use crate::live::api::{Address, RETRY};
use crate::live::objects::Objects;
use crate::trace::ClusterEvent;

/// Lets a job have its pods once the scheduler has admitted its group.
pub(crate) async fn watch_groups(client: Client, objects: Objects, shared: Shared) {
    let Some(template) = &objects.profile.group else { return };
    let mut events = pin!(template.kind.watch(&client, &objects.selector()));
    while let Some(event) = events.next().await {
        let (Event::Apply(group) | Event::InitApply(group)) = event else { continue };
        match objects.is_admitted(&group.data["status"]) {
            Ok(true) => {}
            Ok(false) => continue,
            Err(error) => return shared.send_modify(|state| state.failure = Some(error)),
        }
        let address = Some(Address::of(&template.kind, &group));
        shared.send_modify(|state| {
            let waits =
                |managed: &&mut JobState| !managed.admitted && managed.admitted_as != group.uid();
            let mut jobs = state.jobs.values_mut().filter(waits);
            let Some(managed) =
                jobs.find(|managed| objects.group_address(&managed.job.name) == address)
            else {
                return;
            };
            (managed.admitted, managed.admitted_as) = (true, group.uid());
            if let Some(group) = &mut managed.job.group {
                group.awaits_admission = false;
                state.record.seen(Object::Group(Arc::new(group.clone())), ClusterEvent::Change);
            }
        });
    }
}

/// Fills every vacant slot, in order.
pub(crate) async fn create_pods(client: Client, objects: Objects, shared: Shared) {
    let (mut changes, mut delayed) = (shared.subscribe(), JoinSet::new());
    while changes.wait_for(|state| state.vacancy().is_some()).await.is_ok() {
        let mut next = None;
        shared.send_modify(|state| {
            let Some((gang, slot)) = state.vacancy() else { return };
            let Some(managed) = state.jobs.get_mut(&gang) else { return };
            let mut pod = managed.job.pods[slot].clone();
            pod.name = managed.name(slot, managed.generations[slot]);
            if managed.generations[slot] > 0 && pod.gang().is_some() {
                pod.node = None;
            }
            let gap = if managed.generations[slot] > 0 { managed.job.gap } else { Duration::ZERO };
            managed.generations[slot] += 1;
            managed.job.gate.pass();
            match objects.pod(&pod, managed.job.group.as_ref(), managed.job.exit) {
                Ok(mut body) => {
                    body["metadata"]["ownerReferences"] = json!(managed.owner.as_slice());
                    next = Some((objects.pod_address(&pod.name), body, gap));
                }
                Err(error) => state.failure = Some(error),
            }
            state.expected.insert(pod.name.clone(), pod);
        });
        let Some((address, body, gap)) = next else { continue };
        let creation = create_pod(client.clone(), address, body, shared.clone());
        if gap.is_zero() {
            creation.await;
        } else {
            while delayed.try_join_next().is_some() {}
            delayed.spawn(tokio::time::sleep(gap).then(|()| creation));
        }
    }
}

async fn create_pod(client: Client, address: Address, body: Value, shared: Shared) {
    while let Err(error) = address.create(&client, body.clone()).await {
        match error.code() {
            // An earlier attempt landed without an answer.
            Some(409) => break,
            Some(400 | 422) => return shared.send_modify(|state| state.failure = Some(error)),
            _ => tokio::time::sleep(RETRY).await,
        }
    }
}
