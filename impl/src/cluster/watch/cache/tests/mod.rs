mod adoption;
mod claims;
mod gangs;
mod network;
mod pods;
mod queues;
mod run_time;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use quiesce_api::{
    Action, Event, GangId, Group, Key, Kind, Membership, Object, Pod, PodRef, Quantity, QueueName,
    ResourceName, Scheduler, Text, Uid,
};
use serde_json::{Value, json};

use super::Cache;
use super::events::kind_of;
use crate::cluster::Scope;
use crate::cluster::watch::entry::{Entries, Entry, Update};
use crate::cluster::watch::resource::Resource;
use crate::{Engine, Settings};

fn entry(resource: Resource, object: &Value) -> Entry {
    let metadata = serde_json::from_str(&object["metadata"].to_string()).unwrap();
    let scope = Scope { schedulers: vec!["quiesce".into(), "volcano".into()], ..Scope::default() };
    Entry::read(resource, metadata, &object.to_string(), &scope)
}

pub fn see(cache: &mut Cache, resource: Resource, name: &str, object: &Value) -> Vec<Event> {
    cache.apply(resource, Update::Applied(name.into(), entry(resource, object)))
}

/// Files a version of a pod of ours that has no node.
pub fn see_waiting_pod(cache: &mut Cache, version: &str) -> PodRef {
    let pod =
        json!({"metadata": {"name": "p", "uid": "uid"}, "spec": {"schedulerName": "quiesce"}});
    let entry = Entry { version: version.into(), ..entry(Resource::Pods, &pod) };
    cache.apply(Resource::Pods, Update::Applied("default/p".into(), entry));
    PodRef { name: "default/p".into(), uid: "uid".into() }
}

fn complete() -> Cache {
    let mut cache = Cache::default();
    let mut lists =
        Resource::ALL.map(|resource| cache.apply(resource, Update::Listed(Entries::new())));
    let (last, earlier) = lists.split_last_mut().unwrap();
    assert!(earlier.iter().all(Vec::is_empty), "the engine heard of a partial cluster");
    for kind in Kind::REQUIRED {
        assert!(last.contains(&Event::Listed { kind, objects: Vec::new() }));
    }
    cache
}

/// When a [`Fixture`] begins, in seconds and as Kubernetes writes it.
const START: (u64, &str) = (1_800_000_000, "2027-01-15T08:00:00Z");

const OWNER: &str = "5d1f0c52-7a53-4f0e-9c11-0b6f3a1d2e47";

/// A cache, and what an engine knows that has heard only its events.
struct Fixture {
    cache: Cache,
    objects: BTreeMap<Key, (Kind, Object)>,
    engine: Engine,
}

impl Fixture {
    fn new() -> Self {
        Self::listing(&[])
    }

    /// Starts with these objects, listing the resources in the least convenient order.
    fn listing(objects: &[(Resource, Value)]) -> Self {
        let engine = Engine::new(Settings::default());
        let mut fixture = Self { cache: Cache::default(), objects: BTreeMap::new(), engine };
        fixture.at(0);
        for resource in Resource::ALL.into_iter().rev() {
            fixture.list(resource, objects);
        }
        fixture
    }

    fn list(&mut self, resource: Resource, objects: &[(Resource, Value)]) {
        let own = objects.iter().filter(|(it, _)| *it == resource);
        let entries =
            own.map(|(_, object)| (object_key(resource, object), entry(resource, object)));
        self.apply(resource, Update::Listed(entries.collect()));
    }

    fn see(&mut self, (resource, object): &(Resource, Value)) {
        self.apply(
            *resource,
            Update::Applied(object_key(*resource, object), entry(*resource, object)),
        );
    }

    fn delete(&mut self, (resource, object): &(Resource, Value)) {
        self.apply(*resource, Update::Deleted(object_key(*resource, object), Uid::default()));
    }

    fn apply(&mut self, resource: Resource, update: Update) {
        let events = self.cache.apply(resource, update);
        self.deliver(events);
    }

    /// Moves the clock to this many milliseconds after the start.
    fn at(&mut self, milliseconds: u64) {
        let events = self.cache.tick(time(milliseconds));
        self.deliver(events);
    }

    fn deliver(&mut self, events: Vec<Event>) {
        for event in events {
            self.engine.handle(&event);
            let (kind, objects) = match (kind_of(&event), event) {
                (kind, Event::Seen { object }) => (kind.unwrap_or(Kind::Queue), vec![object]),
                (_, Event::Listed { kind, objects }) => {
                    self.objects.retain(|_, (it, _)| *it != kind);
                    (kind, objects)
                }
                (_, Event::Gone { key }) => (self.objects.remove(&key).unwrap().0, Vec::new()),
                (_, other) => panic!("unexpected {other:?}"),
            };
            self.objects.extend(objects.into_iter().map(|it| (it.key(), (kind, it))));
        }
    }

    fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects.values().filter_map(|(_, object)| match object {
            Object::Pod(pod) => Some(&**pod),
            _ => None,
        })
    }

    fn pod(&self, name: &str) -> &Pod {
        self.pods().find(|pod| pod.name.name() == name).unwrap()
    }

    /// The binds and claims that the engine decides now.
    fn decisions(&mut self) -> String {
        fn names<'a>(pods: impl Iterator<Item = &'a PodRef>) -> String {
            let names: BTreeSet<_> = pods.map(|pod| format!(" {}", pod.name.name())).collect();
            names.into_iter().collect()
        }
        let mut decisions = Vec::new();
        while self.engine.has_work() {
            decisions.extend(self.engine.poll().iter().filter_map(|action| match action {
                Action::Bind { places } => {
                    Some(format!("bind{}", names(places.iter().map(|it| &it.pod))))
                }
                Action::Claim { victims, .. } => {
                    Some(format!("evict{}", names(victims.iter().map(|it| &it.pod))))
                }
                _ => None,
            }));
        }
        decisions.join("; ")
    }

    /// The gang in which the engine has a pod wait.
    fn waits_in(&self, pod: &str) -> String {
        let mut gangs = self.engine.gangs().into_iter();
        let gang = gangs.find(|gang| gang.pending.iter().any(|it| it.name.name() == pod));
        gang.unwrap().gang.name().into()
    }

    fn group(&self, name: &str) -> &Group {
        match &self.objects[&Key::Group(GangId::within("default", name))].1 {
            Object::Group(group) => group,
            other => panic!("unexpected {other:?}"),
        }
    }
}

fn time(milliseconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(START.0) + Duration::from_millis(milliseconds)
}

fn object_key(resource: Resource, object: &Value) -> Text {
    let name = object["metadata"]["name"].as_str().unwrap();
    let namespaced = matches!(resource.kind(), Some(Kind::Pod | Kind::Group | Kind::DeviceClaim));
    if namespaced { format!("default/{name}").into() } else { name.into() }
}

fn object(resource: Resource, name: &str, spec: Value) -> (Resource, Value) {
    let metadata = json!({"name": name, "uid": name, "creationTimestamp": START.1});
    (resource, json!({"metadata": metadata, "spec": spec}))
}

/// A pod of one cpu that belongs to a StatefulSet.
fn pod(name: &str, scheduler: &str, annotations: Value) -> (Resource, Value) {
    let containers = json!([{"resources": {"requests": {"cpu": 1}}}]);
    let mut pod =
        object(Resource::Pods, name, json!({"schedulerName": scheduler, "containers": containers}));
    pod.1["metadata"]["annotations"] = annotations;
    pod.1["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": OWNER, "controller": true},
    ]);
    pod
}

fn bound(mut pod: (Resource, Value)) -> (Resource, Value) {
    pod.1["spec"]["nodeName"] = "n".into();
    pod
}

fn member_of(name: &str) -> Membership {
    Membership::Group { gang: GangId::within("default", name) }
}

fn queue(weight: Value) -> Value {
    json!({"metadata": {"name": "q"}, "spec": {"weight": weight}})
}

fn weights(events: &[Event]) -> Vec<u32> {
    let objects = events.iter().flat_map(|event| match event {
        Event::Seen { object } => std::slice::from_ref(object),
        Event::Listed { objects, .. } => objects,
        other => panic!("unexpected {other:?}"),
    });
    objects.map(|object| if let Object::Queue(queue) = object { queue.weight } else { 0 }).collect()
}

#[test]
fn our_queue_hides_volcanos_namesake_until_it_is_deleted() {
    let mut cache = complete();
    assert_eq!(weights(&see(&mut cache, Resource::Queues, "q", &queue(json!(2)))), [2]);
    assert_eq!(see(&mut cache, Resource::VolcanoQueues, "q", &queue(json!(7))), []);
    assert_eq!(weights(&cache.apply(Resource::Queues, Update::Listed(Entries::new()))), [7]);
    let deletion =
        cache.apply(Resource::VolcanoQueues, Update::Deleted("q".into(), Uid::default()));
    assert_eq!(deletion, [Event::Gone { key: Key::Queue("q".into()) }]);
}

#[test]
fn an_unreadable_edit_leaves_the_last_readable_version_in_force() {
    let mut cache = complete();
    let unreadable = queue(json!("heavy"));
    see(&mut cache, Resource::Queues, "q", &queue(json!(2)));
    assert_eq!(see(&mut cache, Resource::Queues, "q", &unreadable), []);
    let list = Entries::from([("q".into(), entry(Resource::Queues, &unreadable))]);
    assert_eq!(weights(&cache.apply(Resource::Queues, Update::Listed(list))), [2]);
}

#[test]
fn a_priority_class_that_comes_late_ranks_its_groups() {
    let mut cache = complete();
    let group = json!({"metadata": {"name": "g"}, "spec": {"priorityClassName": "high"}});
    see(&mut cache, Resource::VolcanoGroups, "default/g", &group);
    let class = json!({"metadata": {"name": "high"}, "value": 9});
    let events = see(&mut cache, Resource::PriorityClasses, "high", &class);
    let [Event::Listed { objects, .. }] = &events[..] else { panic!("unexpected {events:?}") };
    assert!(matches!(&objects[..], [Object::Group(group)] if group.priority == Some(9)));
}
