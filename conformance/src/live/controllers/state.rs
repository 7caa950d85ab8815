//! What the controllers of a test bed know, and which slots are due to get a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{GangId, Node, Phase, Pod, PodName, Resources, RoleName, Uid};
use serde_json::Value;
use tokio::sync::watch;

use crate::live::job::ReplacementGate;
use crate::live::{Error, Job, Record};

/// What a test bed and its tasks share. Every change wakes whoever waits.
pub(crate) type Shared = watch::Sender<State>;

pub(crate) struct State {
    pub record: Record,
    pub jobs: BTreeMap<GangId, JobState>,
    /// Pods that are being created, as the record will show them.
    pub expected: BTreeMap<PodName, Pod>,
    /// Pods that the test bed deleted itself, so their end is no eviction.
    pub deleted: BTreeSet<Uid>,
    /// Bound pods that the kubelet has yet to start.
    pub starting: BTreeSet<Uid>,
    /// Under Kueue, each Job, by the name of the [part](crate::live::kueue::parts) that it stands
    /// for.
    pub suspensions: BTreeMap<GangId, JobView>,
    /// The last probe that a watch has shown as started.
    pub probed: Option<String>,
    /// A write that the API server will never accept.
    pub failure: Option<Error>,
}

/// A job in the controller's care.
pub(crate) struct JobState {
    pub job: Job,
    pub admitted: bool,
    /// For each slot, how many pods it has had.
    pub generations: Vec<u32>,
    /// The owner that pods with no gang of their own share.
    pub owner: Option<Value>,
    /// The role of an evicted pod that is gone, until the job has been restarted for it.
    pub restart_for: Option<RoleName>,
    /// The UID of the last PodGroup that was admitted. A restart needs a new one.
    pub admitted_as: Option<String>,
}

/// A Job as the watch last showed it.
pub struct JobView {
    pub uid: String,
    pub suspended: bool,
    pub active: bool,
    pub version: Option<String>,
}

impl JobState {
    pub fn new(job: Job, slots: usize, owner: Option<Value>) -> Self {
        let generations = vec![0; slots];
        Self { job, admitted: false, generations, owner, restart_for: None, admitted_as: None }
    }

    /// The name of a slot's latest pod.
    pub fn current(&self, slot: usize) -> Option<PodName> {
        self.generations.get(slot)?.checked_sub(1).map(|generation| self.name(slot, generation))
    }

    fn awaits_turn(&self, slot: usize) -> bool {
        self.job.gate == ReplacementGate::Closed && self.generations[slot] > 0
    }

    pub fn name(&self, slot: usize, generation: u32) -> PodName {
        let first = &self.job.pods[slot].name;
        if generation == 0 || self.job.namesakes {
            first.clone()
        } else {
            PodName::new(format!("{first}-r{generation}"))
        }
    }
}

impl State {
    pub fn new() -> Self {
        Self {
            record: Record::new(),
            jobs: BTreeMap::new(),
            expected: BTreeMap::new(),
            deleted: BTreeSet::new(),
            starting: BTreeSet::new(),
            suspensions: BTreeMap::new(),
            probed: None,
            failure: None,
        }
    }

    /// A slot that is due to get a pod now.
    pub fn vacancy(&self) -> Option<(GangId, usize)> {
        let (managed, slot) =
            self.vacancies().find(|(managed, slot)| !managed.awaits_turn(*slot))?;
        Some((managed.job.name.clone(), slot))
    }

    /// Whether a replacement in this gang waits for its turn in the event order.
    pub fn awaits_turn(&self, gang: &GangId) -> bool {
        self.vacancies()
            .any(|(managed, slot)| managed.job.name == *gang && managed.awaits_turn(slot))
    }

    /// The pods that exist or are being created.
    pub fn alive(&self) -> impl Iterator<Item = &Pod> {
        self.record.pods().map(AsRef::as_ref).chain(self.expected.values())
    }

    pub fn vacancies(&self) -> impl Iterator<Item = (&JobState, usize)> {
        let alive: BTreeSet<_> = self.alive().map(|pod| &pod.name).collect();
        let admitted = self.jobs.values().filter(|managed| managed.admitted);
        let slots = admitted
            .flat_map(|managed| (0..managed.generations.len()).map(move |slot| (managed, slot)));
        slots.filter(move |(managed, slot)| {
            managed
                .current(*slot)
                .is_none_or(|name| managed.job.recreates && !alive.contains(&name))
                && self.may_appear(&managed.job.pods[*slot])
        })
    }

    /// Another scheduler binds its pod only where there is room.
    fn may_appear(&self, pod: &Pod) -> bool {
        let Some(name) = pod.node.as_ref().filter(|_| pod.gang().is_none()) else { return true };
        let there = self.alive().filter(|it| it.node == pod.node && it.phase == Phase::Active);
        let mut taken: Resources = there.map(|other| &other.requests).sum();
        taken += &pod.requests;
        let fits =
            |node: &Arc<Node>| taken.iter().all(|(name, sum)| sum <= node.allocatable.get(name));
        self.record.nodes.get(name).is_some_and(fits)
    }
}
