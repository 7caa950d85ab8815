//! What the scheduler still has to tell the cluster: nominations, status and Events.
//!
//! It waits here and not in the gate, so that a newer status replaces an older one.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use quiesce_api::{Kind, NodeName, PodRef, Text};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::notice::Notice;
use super::source::{Address, Source};

/// How many reports are under way at once.
const AT_ONCE: usize = 4;

/// Events are best effort: beyond this many, the oldest are dropped.
const MOST_NOTICES: usize = 10_000;

/// A change to the status of one version of an object.
pub struct Patch {
    pub object: Address,
    pub version: Text,
    pub status: Value,
}

/// A patch, an Event, or a patch and then an Event if the patch lands.
pub struct Report {
    pub patch: Option<Patch>,
    pub notice: Option<Notice>,
}

type Subject = (Source, Text);

/// Reports that wait for their turn.
#[derive(Default)]
pub struct Outbox {
    evictions: VecDeque<Notice>,
    bindings: VecDeque<Notice>,
    statuses: BTreeMap<Subject, Report>,
    /// Statuses take turns from here, so that one that keeps changing starves no other.
    last: Option<Subject>,
    under_way: usize,
}

impl Outbox {
    pub fn evicted(&mut self, notice: Notice) {
        push(&mut self.evictions, notice);
    }

    pub fn bound(&mut self, notice: Notice) {
        push(&mut self.bindings, notice);
    }

    /// Replaces all statuses that wait.
    pub fn replace(&mut self, statuses: impl IntoIterator<Item = (Patch, Option<Notice>)>) {
        let file = |(patch, notice): (Patch, _)| {
            (
                (patch.object.source, patch.object.name.clone()),
                Report { patch: Some(patch), notice },
            )
        };
        self.statuses = statuses.into_iter().map(file).collect();
    }

    /// Drops a pod's status, which would only make its bind conflict.
    pub fn forget(&mut self, pod: &PodRef) {
        self.statuses.remove(&(Source::Pods, pod.name.as_str().into()));
    }

    /// The next report, if there is room for one.
    pub fn start(&mut self) -> Option<Report> {
        if self.under_way == AT_ONCE {
            return None;
        }
        let alone = |notice| Report { patch: None, notice: Some(notice) };
        let report = self.evictions.pop_front().map(alone).or_else(|| self.next_status());
        let report = report.or_else(|| self.bindings.pop_front().map(alone))?;
        self.under_way += 1;
        Some(report)
    }

    fn next_status(&mut self) -> Option<Report> {
        let later = self.statuses.range((self.last.take().map_or(Unbounded, Excluded), Unbounded));
        self.last = later.chain(&self.statuses).next().map(|(subject, _)| subject.clone());
        self.statuses.remove(self.last.as_ref()?)
    }

    pub fn finish(&mut self) {
        self.under_way -= 1;
    }

    /// Whether everything was sent.
    pub fn is_idle(&self) -> bool {
        self.under_way == 0
    }
}

fn push(notices: &mut VecDeque<Notice>, notice: Notice) {
    if notices.len() == MOST_NOTICES {
        notices.pop_front();
    }
    notices.push_back(notice);
}

/// The `nominatedNodeName` that pods should have. It is how held room survives a restart.
///
/// A wish is kept until its pod is bound or gone, since an earlier patch may still land.
#[derive(Default)]
pub struct Nominations {
    wishes: HashMap<Text, (PodRef, Option<NodeName>)>,
    due: BTreeSet<Text>,
}

impl Nominations {
    pub fn wish(&mut self, pod: &PodRef, node: Option<NodeName>) {
        let name = Text::from(pod.name.as_str());
        self.wishes.insert(name.clone(), (pod.clone(), node));
        self.due.insert(name);
    }

    /// A pod changed, so a patch of its earlier version may have conflicted.
    pub fn review(&mut self, name: &Text) {
        if self.wishes.contains_key(name) {
            self.due.insert(name.clone());
        }
    }

    pub fn review_all(&mut self) {
        self.due.extend(self.wishes.keys().cloned());
    }

    /// The patches that are due.
    pub fn patches(&mut self, catalog: &Catalog) -> Vec<Patch> {
        let patch = |name: Text| {
            let (pod, node) = self.wishes.get(&name)?;
            let Some(pod) = catalog.pod(pod).filter(|pod| pod.node.is_none()) else {
                self.wishes.remove(&name);
                return None;
            };
            let (object, record) =
                catalog.find(Kind::Pod, &name).filter(|_| pod.nominated != *node)?;
            let status = json!({"nominatedNodeName": node});
            Some(Patch { object, version: record.version.clone(), status })
        };
        std::mem::take(&mut self.due).into_iter().filter_map(patch).collect()
    }
}
