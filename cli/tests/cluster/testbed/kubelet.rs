//! The kubelets of all nodes that are ready, with the status that real controllers look at.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::object::{Kind, Object, items};
use super::{Store, Write};

/// How many milliseconds a pod runs before it succeeds. Without it, it runs until it is deleted.
pub const RUN_MS: &str = "test.quiesce.dev/run-ms";
/// How many milliseconds a deleted pod takes to exit. Without it, none.
pub const EXIT_MS: &str = "test.quiesce.dev/exit-ms";
/// The code with which a deleted pod exits. Without it, that of SIGTERM.
pub const EXIT_CODE: &str = "test.quiesce.dev/exit-code";

const TERMINATED: u64 = 143;

/// Since when each pod, by UID, has been running or exiting.
#[derive(Default)]
pub struct Kubelet(HashMap<(String, bool), Instant>);

impl Kubelet {
    pub fn plan(&mut self, store: &Store) -> Vec<Write> {
        let earlier = std::mem::take(&mut self.0);
        let has_kubelet = |pod: &&Object| {
            pod.node().and_then(|name| store.get(Kind::NODE, name)).is_some_and(|it| it.is("Ready"))
        };
        let tend = |pod: &Object| {
            let key = (pod.uid().to_owned(), pod.is_terminating());
            let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
            self.0.insert(key, since);
            next_write(pod, since.elapsed())
        };
        store.all(Kind::POD).filter(has_kubelet).filter_map(tend).collect()
    }
}

fn next_write(pod: &Object, elapsed: Duration) -> Option<Write> {
    let setting = |key| pod.annotation(key).map(|number| number.parse::<u64>().unwrap());
    let is_over = |ms| elapsed >= Duration::from_millis(ms);
    let status = match (pod.is_terminating(), pod.has_ended()) {
        (false, true) => return None,
        (true, true) => {
            // After that only a finalizer keeps it.
            let removed = pod["metadata"]["deletionGracePeriodSeconds"] == 0;
            return (!removed).then(|| Write::remove(pod));
        }
        (true, false) if is_over(setting(EXIT_MS).unwrap_or(0)) => {
            ended(pod, setting(EXIT_CODE).unwrap_or(TERMINATED))
        }
        (false, false) if pod.phase() == "Pending" => {
            status(pod, "Running", &json!({"running": {"startedAt": now()}}))
        }
        (false, false) if setting(RUN_MS).is_some_and(is_over) => ended(pod, 0),
        _ => return None,
    };
    Some(Write::status(pod, status).unless_changed(pod))
}

/// The status of a pod whose containers have exited with `code`.
pub fn ended(pod: &Object, code: u64) -> Value {
    let (phase, reason) = if code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
    let exit = json!({"exitCode": code, "reason": reason, "finishedAt": now()});
    status(pod, phase, &json!({"terminated": exit}))
}

fn status(pod: &Object, phase: &str, state: &Value) -> Value {
    let runs = phase == "Running";
    let condition = |kind| {
        let status = if runs { "True" } else { "False" };
        json!({"type": kind, "status": status, "lastTransitionTime": now()})
    };
    let container = |spec: &Value| {
        json!({
            "name": spec["name"],
            "image": spec["image"],
            "imageID": spec["image"],
            "restartCount": 0,
            "started": runs,
            "ready": runs,
            "state": state,
        })
    };
    json!({
        "phase": phase,
        "startTime": pod["status"].get("startTime").cloned().unwrap_or_else(now),
        "conditions": [condition("ContainersReady"), condition("Ready")],
        "containerStatuses": Vec::from_iter(items(&pod["spec"]["containers"]).map(container)),
    })
}

fn now() -> Value {
    format!("{:.0}", jiff::Timestamp::now()).into()
}
