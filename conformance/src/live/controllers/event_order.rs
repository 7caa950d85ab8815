//! Imposes a counterexample's order of exits and replacements on a running scheduler.
//!
//! Whether a loop lasts can depend on that order alone, and fixed exit times drift out of it. So a
//! victim exits, and is replaced, only once the binds and evictions before that have landed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::Client;
use quiesce_api::{Event, GangId, Object, PodRef, Write};
use quiesce_model::scenario::GangKind;
use quiesce_model::{PodId, Step};
use tokio::time::{sleep, timeout};

use super::state::{Shared, State};
use crate::live::api::{Grace, RETRY};
use crate::live::job::{Job, ReplacementGate};
use crate::live::objects::Objects;
use crate::trace::{ClusterEvent, Trace};

/// How long a pod is held for a write that does not come. It spans a cycle of Volcano's and a
/// batch of Kueue's, which are a second apart.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3);
/// The kubelet leaves a pod alone whose exit is ordered.
const NEVER: Duration = Duration::from_millis(u32::MAX as u64);

/// What happens to one of a gang's pods. Another pod of the same gang does as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum PodEvent {
    Bind,
    Evict,
    Exit,
    Replace,
}

type GangEvent = (PodEvent, GangId);

/// The steps of a trace that show on a cluster, from its first eviction on.
#[derive(Clone, Debug)]
pub(crate) struct EventOrder {
    once: Vec<GangEvent>,
    repeat: Vec<GangEvent>,
    /// The gangs whose pods exit in the trace, and have no exit time of their own.
    ordered_gangs: BTreeSet<GangId>,
}

impl EventOrder {
    pub fn of(trace: &Trace) -> Self {
        let gangs = trace.scenario.gangs.iter();
        let slots: Vec<_> = gangs.flat_map(|gang| (0..gang.size()).map(move |_| gang)).collect();
        let event = |step: &Step| {
            let (kind, slot) = match step {
                Step::Land(Write::Bind(place)) => (PodEvent::Bind, PodId::of(&place.pod.uid)?.slot),
                Step::Land(Write::Evict { pod, .. }) => {
                    (PodEvent::Evict, PodId::of(&pod.uid)?.slot)
                }
                Step::Exit(pod) => (PodEvent::Exit, pod.slot),
                Step::Create(slot) => (PodEvent::Replace, *slot),
                _ => return None,
            };
            let gang = slots.get(usize::from(slot)).filter(|it| it.kind != GangKind::Foreign)?;
            Some((kind, gang.name.clone()))
        };
        let once =
            trace.order.iter().filter_map(event).skip_while(|(kind, _)| *kind != PodEvent::Evict);
        let once: Vec<_> = once.collect();
        let mut repeat: Vec<_> = trace.repeat.iter().filter_map(event).collect();
        let is_timed = |gang| trace.cluster.iter().any(|it| it.exit_ms.contains_key(gang));
        let exits = once.iter().chain(&repeat).filter(|(kind, _)| *kind == PodEvent::Exit);
        let exiting = exits.map(|(_, gang)| gang).filter(|it| !is_timed(it));
        let ordered_gangs: BTreeSet<GangId> = exiting.cloned().collect();
        // Every lap lets each gang's pods go, also if the trace's loop does not, or it has none.
        for gang in &ordered_gangs {
            let mut missing =
                vec![(PodEvent::Exit, gang.clone()), (PodEvent::Replace, gang.clone())];
            missing.retain(|event| !repeat.contains(event));
            repeat.extend(missing);
        }
        Self { once, repeat, ordered_gangs }
    }

    /// Makes the job's exits and replacements wait for their turns, if the order has any.
    pub fn apply_to(&self, job: &mut Job) {
        if self.ordered_gangs.contains(&job.name) {
            (job.exit, job.gate) = (NEVER, ReplacementGate::Closed);
        }
    }
}

/// Lets pods exit and be replaced in this order, until the future is dropped.
pub async fn impose(client: Client, objects: Objects, shared: Shared, order: EventOrder) {
    if !order.ordered_gangs.is_empty() {
        Sequencer { client, objects, shared, entries_read: 0, landed: [].into() }
            .follow(order)
            .await;
    }
}

struct Sequencer {
    client: Client,
    objects: Objects,
    shared: Shared,
    /// How many entries of the record have been read.
    entries_read: usize,
    /// How many writes have landed that no event of the order has accounted for.
    landed: BTreeMap<GangEvent, usize>,
}

impl Sequencer {
    async fn follow(mut self, EventOrder { once, repeat, ordered_gangs }: EventOrder) {
        let has_held_pod = |state: &State| {
            let is_held = |gang| state.exiting(gang).is_some() || state.awaits_turn(gang);
            ordered_gangs.iter().any(is_held)
        };
        // The scheduler has left the trace's path, so the next pod that can go does.
        let mut has_diverged = false;
        for (kind, gang) in once.into_iter().chain(repeat.into_iter().cycle()) {
            drop(self.shared.subscribe().wait_for(has_held_pod).await);
            let released = match kind {
                PodEvent::Bind | PodEvent::Evict => {
                    has_diverged = has_diverged
                        || timeout(WRITE_TIMEOUT, self.await_write((kind, gang))).await.is_err();
                    continue;
                }
                _ if !ordered_gangs.contains(&gang) => continue,
                PodEvent::Exit => self.exit(&gang).await,
                PodEvent::Replace => self.replace(&gang).await,
            };
            if released && std::mem::take(&mut has_diverged) {
                self.landed.clear();
            }
        }
    }

    /// Waits for a write that no earlier event of the order has accounted for.
    async fn await_write(&mut self, event: GangEvent) {
        let has_landed = |state: &State| {
            for entry in &state.record.entries()[self.entries_read..] {
                let (kind, pod) = match &entry.event {
                    ClusterEvent::Bind(Event::Seen { object: Object::Pod(pod) }) => {
                        (PodEvent::Bind, pod)
                    }
                    ClusterEvent::Eviction(Event::Seen { object: Object::Pod(pod) }) => {
                        (PodEvent::Evict, pod)
                    }
                    _ => continue,
                };
                // The order begins with the first eviction.
                let counts =
                    kind == PodEvent::Evict || self.entries_read > 0 || !self.landed.is_empty();
                if let Some(gang) = pod.gang().filter(|_| counts) {
                    *self.landed.entry((kind, gang.clone())).or_default() += 1;
                }
            }
            self.entries_read = state.record.entries().len();
            let Some(count @ 1..) = self.landed.get_mut(&event) else { return false };
            *count -= 1;
            true
        };
        drop(self.shared.subscribe().wait_for(has_landed).await);
    }

    async fn exit(&self, gang: &GangId) -> bool {
        let Some(pod) = self.shared.borrow().exiting(gang) else { return false };
        let address = self.objects.pod_address(&pod.name);
        while address.delete(&self.client, Some(pod.uid.as_str()), Grace::None).await.is_err() {
            sleep(RETRY).await;
        }
        drop(self.shared.subscribe().wait_for(|state| state.record.pod(&pod.uid).is_none()).await);
        true
    }

    async fn replace(&self, gang: &GangId) -> bool {
        let opened = self.shared.send_if_modified(|state| {
            let due = state.awaits_turn(gang);
            let Some(managed) = state.jobs.get_mut(gang).filter(|_| due) else { return false };
            managed.job.gate.open();
            true
        });
        let exists = |state: &State| {
            state.expected.is_empty()
                && state
                    .jobs
                    .get(gang)
                    .is_none_or(|managed| managed.job.gate != ReplacementGate::Open)
        };
        drop(self.shared.subscribe().wait_for(exists).await);
        opened
    }
}

impl State {
    fn exiting(&self, gang: &GangId) -> Option<PodRef> {
        let mut members = self.record.pods().filter(|pod| pod.gang() == Some(gang));
        members.find(|pod| pod.terminating).map(|pod| pod.reference())
    }
}
