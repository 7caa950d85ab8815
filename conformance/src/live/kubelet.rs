//! The kubelet's part: bound pods run, and deleted pods exit.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::api::{Address, Grace, Kind};

/// The annotation that says how many milliseconds a pod takes to exit.
pub(super) const EXIT_MS: &str = "conform.quiesce.dev/exit-ms";

/// How soon a failed write is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(200);

enum Chore {
    Start,
    Remove,
}

/// Plays kubelet for every pod that a label selector picks, until the future is dropped.
///
/// A bound pod becomes `Running` and ready. A deleted one is removed, after the milliseconds in its
/// annotation `conform.quiesce.dev/exit-ms` if it has one.
pub async fn play_kubelet(client: Client, selector: String) {
    let mut events = pin!(Kind::POD.watch(&client, &selector));
    let mut chores = BTreeMap::<String, (Instant, Address, Chore)>::new();
    loop {
        let next = chores.iter().map(|(uid, (due, ..))| (*due, uid.clone())).min();
        let due = next.as_ref().map_or_else(Instant::now, |(due, _)| *due);
        tokio::select! {
            biased;
            Some(event) = events.next() => note(&mut chores, event),
            () = sleep_until(due), if next.is_some() => {
                let Some((uid, (_, pod, chore))) = next.and_then(|(_, uid)| chores.remove_entry(&uid))
                else {
                    continue;
                };
                let done = match chore {
                    Chore::Start => {
                        let ready = json!([{"type": "Ready", "status": "True"}]);
                        let status = json!({"phase": "Running", "conditions": ready});
                        let patch = json!({"metadata": {"uid": uid}, "status": status});
                        let (api, patch) = (pod.api(&client), kube::api::Patch::Strategic(patch));
                        api.patch_status(&pod.name, &Default::default(), &patch).await.is_ok()
                    }
                    Chore::Remove => pod.delete(&client, Some(&uid), Grace::None).await.is_ok(),
                };
                if !done {
                    chores.insert(uid, (Instant::now() + RETRY, pod, chore));
                }
            }
        }
    }
}

fn note(chores: &mut BTreeMap<String, (Instant, Address, Chore)>, event: Event<DynamicObject>) {
    let pod = match event {
        Event::Apply(pod) | Event::InitApply(pod) => pod,
        Event::Delete(pod) => return drop(chores.remove(&pod.uid().unwrap_or_default())),
        Event::Init => return chores.clear(),
        Event::InitDone => return,
    };
    let (uid, address) = (pod.uid().unwrap_or_default(), Address::of(Kind::POD, &pod));
    let bound = pod.data["spec"]["nodeName"].is_string();
    if pod.metadata.deletion_timestamp.is_some() {
        if !matches!(chores.get(&uid), Some((.., Chore::Remove))) {
            let exit = pod.annotations().get(EXIT_MS).and_then(|ms| ms.parse::<u32>().ok());
            let due = Instant::now() + Duration::from_millis(exit.unwrap_or(0).into());
            chores.insert(uid, (due, address, Chore::Remove));
        }
    } else if bound && pod.data["status"]["phase"] == "Pending" {
        chores.insert(uid, (Instant::now(), address, Chore::Start));
    } else {
        chores.remove(&uid);
    }
}
