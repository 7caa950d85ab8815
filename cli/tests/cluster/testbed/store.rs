//! What the API server holds, and every bind and eviction that it has shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};

use super::object::{Kind, Object, text};

const WATCHED: [Kind; 10] = [
    Kind::NODE,
    Kind::POD,
    Kind::QUOTA,
    Kind::REPLICA_SET,
    Kind::STATEFUL_SET,
    Kind::JOB,
    Kind::BUDGET,
    Kind::VOLCANO_JOB,
    Kind::POD_GROUP,
    Kind::QUEUE,
];

/// A deletion through the Eviction API that was not a drain's, and so is the scheduler's.
#[derive(Clone, Debug)]
pub struct Eviction {
    pub pod: Object,
    /// When the watch showed it.
    pub at: Timestamp,
}

/// The objects, by kind and name.
#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Kind, BTreeMap<String, Object>>,
    /// The names that a list under way has shown.
    listing: BTreeMap<Kind, BTreeSet<String>>,
    /// Pods as they were when they got a node, oldest first.
    pub binds: Vec<Object>,
    /// Oldest first.
    pub evictions: Vec<Eviction>,
    /// The UIDs of pods that a drain has evicted or is evicting.
    pub(super) drained: BTreeSet<String>,
    /// How often a pod has appeared, got a node or a phase, begun to terminate or gone.
    pub(super) moves: usize,
}

/// The changes to all watched kinds. Only those of one kind are in order.
pub(super) fn changes(client: &Client) -> impl Stream<Item = (Kind, Event<DynamicObject>)> + use<> {
    futures::stream::select_all(WATCHED.map(|kind| {
        let api = Api::<DynamicObject>::all_with(client.clone(), &kind.resource());
        let events = watcher::watcher(api, watcher::Config::default()).default_backoff();
        events.filter_map(move |event| std::future::ready(event.ok().map(|it| (kind, it)))).boxed()
    }))
}

impl Store {
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.objects.get(&kind)?.get(name)
    }

    /// The pods of a workload, by name.
    pub fn pods(&self, workload: &str) -> impl Iterator<Item = &Object> {
        self.all(Kind::POD).filter(move |pod| pod.workload() == workload)
    }

    pub fn serving(&self, workload: &str) -> usize {
        self.pods(workload).filter(|pod| pod.is_serving()).count()
    }

    /// How many pods of a workload the scheduler has looked at and left unbound.
    pub fn waiting(&self, workload: &str) -> usize {
        self.pods(workload).filter_map(Object::waits_because).count()
    }

    /// How many pods of a workload have ever been bound.
    pub fn bound(&self, workload: &str) -> usize {
        self.binds.iter().filter(|pod| pod.workload() == workload).count()
    }

    /// The workload of each evicted pod, oldest first.
    pub fn evicted(&self) -> Vec<String> {
        self.evictions.iter().map(|eviction| eviction.pod.workload().to_owned()).collect()
    }

    pub(super) fn apply(&mut self, kind: Kind, event: Event<DynamicObject>) {
        let read = |mut object: DynamicObject| {
            object.metadata.managed_fields = None;
            let mut json = serde_json::to_value(object).unwrap();
            // The items of a list come without these.
            (json["apiVersion"], json["kind"]) = (kind.0.into(), kind.1.into());
            Object(Arc::new(json))
        };
        match event {
            Event::Apply(object) => self.put(kind, read(object), false),
            Event::Delete(object) => self.put(kind, read(object), true),
            Event::Init => _ = self.listing.remove(&kind),
            Event::InitApply(object) => {
                let object = read(object);
                self.listing.entry(kind).or_default().insert(object.name().to_owned());
                self.put(kind, object, false);
            }
            Event::InitDone => {
                let listed = self.listing.remove(&kind).unwrap_or_default();
                self.objects.entry(kind).or_default().retain(|name, _| listed.contains(name));
            }
        }
    }

    fn put(&mut self, kind: Kind, object: Object, gone: bool) {
        let objects = self.objects.entry(kind).or_default();
        let before = if gone {
            objects.remove(object.name())
        } else {
            objects.insert(object.name().to_owned(), object.clone())
        };
        if kind == Kind::POD {
            self.record(before.as_ref().filter(|it| it.uid() == object.uid()), &object, gone);
        }
    }

    fn record(&mut self, before: Option<&Object>, pod: &Object, gone: bool) {
        let binds = pod.node().is_some() && before.and_then(Object::node).is_none();
        let leaves = (gone || pod.is_terminating()) && !before.is_some_and(Object::is_terminating);
        if binds {
            self.binds.push(pod.clone());
        }
        let disruption = pod.condition("DisruptionTarget");
        let evicted = disruption.is_some_and(|it| it["reason"] == "EvictionByEvictionAPI");
        if leaves && evicted && !self.drained.contains(pod.uid()) {
            self.evictions.push(Eviction { pod: pod.clone(), at: Timestamp::now() });
        }
        let changes_phase = before.is_none_or(|before| before.phase() != pod.phase());
        self.moves += usize::from(binds || leaves || gone || changes_phase);
    }
}

/// The groups and pods, for whoever reads a failure.
impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in self.all(Kind::POD_GROUP) {
            let owner = text(&group["metadata"]["ownerReferences"][0]["name"]);
            writeln!(f, "group {} of {owner}: {} {}", group.name(), group.phase(), group["spec"])?;
        }
        for pod in self.all(Kind::POD) {
            let state = if pod.is_terminating() { "Terminating" } else { pod.phase() };
            let why = pod.condition("PodScheduled").map_or("", |it| text(&it["message"]));
            writeln!(f, "pod {}: {state} {}", pod.name(), pod.node().unwrap_or(why))?;
        }
        let last = self.evictions.iter().rev().take(20).rev().map(|it| it.pod.name());
        write!(f, "{} evictions, ending in {:?}", self.evictions.len(), Vec::from_iter(last))
    }
}
