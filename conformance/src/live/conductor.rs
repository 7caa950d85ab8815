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

use super::api::Grace;
use super::controller::{Shared, State};
use super::kubelet::RETRY;
use super::objects::Objects;
use super::{Job, TestBed};
use crate::trace::{ClusterEvent, Trace};

/// How long a pod is held for a write that does not come. It spans a cycle of Volcano's and a
/// batch of Kueue's, which are a second apart.
const STALL: Duration = Duration::from_secs(3);
/// The kubelet leaves a conducted pod alone.
const NEVER: Duration = Duration::from_millis(u32::MAX as u64);

/// What happens to one of a gang's pods. Another pod of the same gang does as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Bind,
    Evict,
    Exit,
    Replace,
}

type Cue = (Act, GangId);

/// The steps of a trace that show on a cluster, from its first eviction on.
#[derive(Clone, Debug)]
pub(super) struct Score {
    once: Vec<Cue>,
    repeat: Vec<Cue>,
    /// The gangs whose pods exit in the trace, and have no exit time of their own.
    conducted: BTreeSet<GangId>,
}

impl Score {
    pub fn of(trace: &Trace) -> Self {
        let gangs = trace.scenario.gangs.iter();
        let slots: Vec<_> = gangs.flat_map(|gang| (0..gang.size()).map(move |_| gang)).collect();
        let cue = |step: &Step| {
            let (act, slot) = match step {
                Step::Land(Write::Bind(place)) => (Act::Bind, PodId::of(&place.pod.uid)?.slot),
                Step::Land(Write::Evict { pod, .. }) => (Act::Evict, PodId::of(&pod.uid)?.slot),
                Step::Exit(pod) => (Act::Exit, pod.slot),
                Step::Create(slot) => (Act::Replace, *slot),
                _ => return None,
            };
            let gang = slots.get(usize::from(slot)).filter(|it| it.kind != GangKind::Foreign)?;
            Some((act, gang.name.clone()))
        };
        let once = trace.order.iter().filter_map(cue).skip_while(|(act, _)| *act != Act::Evict);
        let once: Vec<_> = once.collect();
        let mut repeat: Vec<_> = trace.repeat.iter().filter_map(cue).collect();
        let is_timed = |gang| trace.cluster.iter().any(|it| it.exit_ms.contains_key(gang));
        let exits = once.iter().chain(&repeat).filter(|(act, _)| *act == Act::Exit);
        let exiting = exits.map(|(_, gang)| gang).filter(|it| !is_timed(it));
        let conducted: BTreeSet<GangId> = exiting.cloned().collect();
        // Every lap lets each gang's pods go, also if the trace's loop does not, or it has none.
        for gang in &conducted {
            let mut missing = vec![(Act::Exit, gang.clone()), (Act::Replace, gang.clone())];
            missing.retain(|cue| !repeat.contains(cue));
            repeat.extend(missing);
        }
        Self { once, repeat, conducted }
    }

    /// Makes the job's exits and replacements wait for their cues, if it has any.
    pub fn cast(&self, job: &mut Job) {
        if self.conducted.contains(&job.name) {
            (job.exit, job.on_cue) = (NEVER, true);
        }
    }
}

impl TestBed {
    /// Follows the score for as long as the test bed is open.
    pub(super) fn conduct(&mut self, score: Score) {
        if !score.conducted.is_empty() {
            let (client, objects) = (self.client.clone(), self.objects.clone());
            let shared = self.shared.clone();
            let conductor = Conductor { client, objects, shared, heard: 0, landed: [].into() };
            self.tasks.spawn(conductor.follow(score));
        }
    }
}

struct Conductor {
    client: Client,
    objects: Objects,
    shared: Shared,
    /// How many entries of the record have been read.
    heard: usize,
    /// How many writes have landed that no cue has accounted for.
    landed: BTreeMap<Cue, usize>,
}

impl Conductor {
    async fn follow(mut self, Score { once, repeat, conducted }: Score) {
        let holds = |state: &State| {
            let is_held = |gang| state.exiting(gang).is_some() || state.awaits_cue(gang);
            conducted.iter().any(is_held)
        };
        // The scheduler has left the trace's path, so the next pod that can go does.
        let mut astray = false;
        for (act, gang) in once.into_iter().chain(repeat.into_iter().cycle()) {
            drop(self.shared.subscribe().wait_for(holds).await);
            let released = match act {
                Act::Bind | Act::Evict => {
                    astray = astray || timeout(STALL, self.hear((act, gang))).await.is_err();
                    continue;
                }
                _ if !conducted.contains(&gang) => continue,
                Act::Exit => self.exit(&gang).await,
                Act::Replace => self.replace(&gang).await,
            };
            if released && std::mem::take(&mut astray) {
                self.landed.clear();
            }
        }
    }

    /// Waits for a write that no earlier cue has accounted for.
    async fn hear(&mut self, cue: Cue) {
        let has_landed = |state: &State| {
            for entry in &state.record.entries()[self.heard..] {
                let (act, pod) = match &entry.event {
                    ClusterEvent::Bind(Event::Seen { object: Object::Pod(pod) }) => {
                        (Act::Bind, pod)
                    }
                    ClusterEvent::Eviction(Event::Seen { object: Object::Pod(pod) }) => {
                        (Act::Evict, pod)
                    }
                    _ => continue,
                };
                // The score begins with the first eviction.
                let counts = act == Act::Evict || self.heard > 0 || !self.landed.is_empty();
                if let Some(gang) = pod.gang().filter(|_| counts) {
                    *self.landed.entry((act, gang.clone())).or_default() += 1;
                }
            }
            self.heard = state.record.entries().len();
            self.landed.get_mut(&cue).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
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
        let cued = self.shared.send_if_modified(|state| {
            let due = state.awaits_cue(gang);
            state.jobs.get_mut(gang).filter(|_| due).map(|kept| kept.cued = true).is_some()
        });
        let exists = |state: &State| {
            state.expected.is_empty() && state.jobs.get(gang).is_none_or(|kept| !kept.cued)
        };
        drop(self.shared.subscribe().wait_for(exists).await);
        cued
    }
}

impl State {
    fn exiting(&self, gang: &GangId) -> Option<PodRef> {
        let mut members = self.record.pods().filter(|pod| pod.gang() == Some(gang));
        members.find(|pod| pod.terminating).map(|pod| pod.reference())
    }
}
