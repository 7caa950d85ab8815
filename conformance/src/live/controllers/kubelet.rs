//! The kubelet's part: bound pods run, and deleted pods exit.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use quiesce_api::Deadlines;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::live::api::{Address, Grace, Kind, RETRY};
use crate::live::labels::EXIT_MS;

enum PodWrite {
    Start,
    Remove,
}

/// The writes that are still to be made, by the pod's UID.
#[derive(Default)]
struct Pending {
    writes: BTreeMap<String, (Address, PodWrite)>,
    deadlines: Deadlines<String, Instant>,
}

/// Plays kubelet for every pod that a label selector picks, until the future is dropped.
///
/// A bound pod becomes `Running` and ready. A deleted one is removed, after the milliseconds in its
/// annotation [`EXIT_MS`] if it has one.
pub async fn play_kubelet(client: Client, selector: String) {
    let mut events = pin!(Kind::POD.watch(&client, &selector));
    let mut pending = Pending::default();
    loop {
        let earliest = pending.deadlines.earliest();
        let due = earliest.unwrap_or_else(Instant::now);
        tokio::select! {
            biased;
            Some(event) = events.next() => pending.handle(event),
            () = sleep_until(due), if earliest.is_some() => pending.send_due(&client, due).await,
        }
    }
}

impl Pending {
    fn handle(&mut self, event: Event<DynamicObject>) {
        let pod = match event {
            Event::Apply(pod) | Event::InitApply(pod) => pod,
            Event::Delete(pod) => return self.cancel(&pod.uid().unwrap_or_default()),
            Event::Init => return *self = Self::default(),
            Event::InitDone => return,
        };
        let (uid, address) = (pod.uid().unwrap_or_default(), Address::of(&Kind::POD, &pod));
        let bound = pod.data["spec"]["nodeName"].is_string();
        if pod.metadata.deletion_timestamp.is_some() {
            if !matches!(self.writes.get(&uid), Some((_, PodWrite::Remove))) {
                let exit = pod.annotations().get(EXIT_MS).and_then(|ms| ms.parse::<u32>().ok());
                let delay = Duration::from_millis(exit.unwrap_or(0).into());
                self.plan(uid, delay, address, PodWrite::Remove);
            }
        } else if bound && pod.data["status"]["phase"] == "Pending" {
            self.plan(uid, Duration::ZERO, address, PodWrite::Start);
        } else {
            self.cancel(&uid);
        }
    }

    fn plan(&mut self, uid: String, delay: Duration, pod: Address, write: PodWrite) {
        self.deadlines.set(uid.clone(), Instant::now() + delay);
        self.writes.insert(uid, (pod, write));
    }

    fn cancel(&mut self, uid: &String) {
        self.deadlines.cancel(uid);
        self.writes.remove(uid);
    }

    async fn send_due(&mut self, client: &Client, now: Instant) {
        let due = self.deadlines.pop_due(now).and_then(|uid| self.writes.remove_entry(&uid));
        let Some((uid, (pod, write))) = due else { return };
        let done = match write {
            PodWrite::Start => {
                let ready = json!([{"type": "Ready", "status": "True"}]);
                let status = json!({"phase": "Running", "conditions": ready});
                let patch = json!({"metadata": {"uid": uid}, "status": status});
                let (api, patch) = (pod.api(client), kube::api::Patch::Strategic(patch));
                api.patch_status(&pod.name, &Default::default(), &patch).await.is_ok()
            }
            PodWrite::Remove => pod.delete(client, Some(&uid), Grace::None).await.is_ok(),
        };
        if !done {
            self.plan(uid, RETRY, pod, write);
        }
    }
}
