//! What the threads and tasks of one process share.

use std::sync::{Arc, mpsc};

use tokio::sync::watch;

use crate::cluster::decider::Input;
use crate::cluster::leader::Revision;
use crate::cluster::telemetry::{Health, Metrics};
use crate::cluster::watch::{Resource, Update};
use crate::cluster::write::{Gate, Job};

/// Only the gate bears on what is written.
pub struct Shared {
    pub gate: Arc<Gate<Job>>,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    /// The record of demand that the Lease should carry, once the engine has one.
    pub record: watch::Sender<Option<Revision>>,
    inputs: mpsc::Sender<Input>,
}

impl Shared {
    pub fn new(inputs: mpsc::Sender<Input>) -> Self {
        Self {
            gate: Arc::new(Gate::new()),
            metrics: Arc::new(Metrics::new()),
            health: Arc::default(),
            record: watch::Sender::new(None),
            inputs,
        }
    }

    pub fn send_to_decider(&self, input: Input) {
        // Nobody listens only while the process ends.
        _ = self.inputs.send(input);
    }

    /// The gate hears of a pod before the engine does, so it knows of every pod that a job names,
    /// and of each deletion at once.
    pub fn watched(&self, resource: Resource, update: Update) {
        if resource == Resource::Pods {
            match &update {
                Update::Listed(pods) => {
                    let ours = pods.values().filter(|pod| pod.is_ours());
                    self.gate
                        .listed(ours.map(|pod| (pod.uid.clone(), pod.version.clone())).collect());
                }
                Update::Applied(_, pod) if pod.is_ours() => {
                    self.gate.seen(pod.uid.clone(), pod.version.clone())
                }
                Update::Deleted(_, uid) => self.gate.deleted(uid),
                Update::Applied(..) | Update::Uninstalled => {}
            }
        }
        self.send_to_decider(Input::Watched(resource, update));
    }
}
