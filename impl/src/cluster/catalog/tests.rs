mod adoption;
mod gangs;
mod pods;
mod queues;

use std::time::Duration;

use quiesce_api::{Group, Scheduler};
use serde_json::{Value, json};

use super::*;
use crate::cluster::Scope;
use crate::{Engine, Settings};

fn record(source: Source, object: &Value) -> Record {
    let metadata = serde_json::from_str(&object["metadata"].to_string()).unwrap();
    let scope = Scope { schedulers: vec!["quiesce".into(), "volcano".into()], ..Scope::default() };
    Record::read(source, metadata, &object.to_string(), &scope)
}

pub fn see(catalog: &mut Catalog, source: Source, name: &str, object: &Value) -> Vec<Event> {
    catalog.apply(source, Update::Changed(name.into(), Some(record(source, object))))
}

/// Files a version of a pod of ours that has no node.
pub fn see_waiting_pod(catalog: &mut Catalog, version: &str) -> PodRef {
    let pod =
        json!({"metadata": {"name": "p", "uid": "uid"}, "spec": {"schedulerName": "quiesce"}});
    let record = Record { version: version.into(), ..record(Source::Pods, &pod) };
    catalog.apply(Source::Pods, Update::Changed("default/p".into(), Some(record)));
    PodRef { name: "default/p".into(), uid: "uid".into() }
}

fn complete() -> Catalog {
    let mut catalog = Catalog::default();
    let mut lists = Source::ALL.map(|source| catalog.apply(source, Update::Listed(Records::new())));
    let (last, earlier) = lists.split_last_mut().unwrap();
    assert!(earlier.iter().all(Vec::is_empty), "the engine heard of a partial cluster");
    for kind in Kind::REQUIRED {
        assert!(last.contains(&Event::Listed { kind, objects: Vec::new() }));
    }
    catalog
}

/// When a [`Told`] begins, in seconds and as Kubernetes writes it.
const START: (u64, &str) = (1_800_000_000, "2027-01-15T08:00:00Z");

const OWNER: &str = "5d1f0c52-7a53-4f0e-9c11-0b6f3a1d2e47";

/// A catalog, and what an engine knows that has heard only its events.
struct Told {
    catalog: Catalog,
    objects: BTreeMap<Key, (Kind, Object)>,
    engine: Engine,
}

impl Told {
    fn new() -> Self {
        Self::listing(&[])
    }

    /// Starts with these objects, listing the sources in the least convenient order.
    fn listing(objects: &[(Source, Value)]) -> Self {
        let engine = Engine::new(Settings::default());
        let mut told = Self { catalog: Catalog::default(), objects: BTreeMap::new(), engine };
        told.at(0);
        Source::ALL.into_iter().rev().for_each(|source| told.list(source, objects));
        told
    }

    fn list(&mut self, source: Source, objects: &[(Source, Value)]) {
        let own = objects.iter().filter(|(it, _)| *it == source);
        let records = own.map(|(_, object)| (filed(source, object), record(source, object)));
        self.apply(source, Update::Listed(records.collect()));
    }

    fn see(&mut self, (source, object): &(Source, Value)) {
        self.apply(*source, Update::Changed(filed(*source, object), Some(record(*source, object))));
    }

    fn delete(&mut self, (source, object): &(Source, Value)) {
        self.apply(*source, Update::Changed(filed(*source, object), None));
    }

    fn apply(&mut self, source: Source, update: Update) {
        let events = self.catalog.apply(source, update);
        self.hear(events);
    }

    /// Moves the clock to this many milliseconds after the start.
    fn at(&mut self, milliseconds: u64) {
        let events = self.catalog.tick(time(milliseconds));
        self.hear(events);
    }

    fn hear(&mut self, events: Vec<Event>) {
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

fn filed(source: Source, object: &Value) -> Text {
    let name = object["metadata"]["name"].as_str().unwrap();
    let namespaced = matches!(source.kind(), Some(Kind::Pod | Kind::Group));
    if namespaced { format!("default/{name}").into() } else { name.into() }
}

fn object(source: Source, name: &str, spec: Value) -> (Source, Value) {
    let metadata = json!({"name": name, "uid": name, "creationTimestamp": START.1});
    (source, json!({"metadata": metadata, "spec": spec}))
}

/// A pod of one cpu that belongs to a StatefulSet.
fn pod(name: &str, scheduler: &str, annotations: Value) -> (Source, Value) {
    let containers = json!([{"resources": {"requests": {"cpu": 1}}}]);
    let mut pod =
        object(Source::Pods, name, json!({"schedulerName": scheduler, "containers": containers}));
    pod.1["metadata"]["annotations"] = annotations;
    pod.1["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": OWNER, "controller": true},
    ]);
    pod
}

fn bound(mut pod: (Source, Value)) -> (Source, Value) {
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
    let mut catalog = complete();
    assert_eq!(weights(&see(&mut catalog, Source::Queues, "q", &queue(json!(2)))), [2]);
    assert_eq!(see(&mut catalog, Source::VolcanoQueues, "q", &queue(json!(7))), []);
    assert_eq!(weights(&catalog.apply(Source::Queues, Update::Listed(Records::new()))), [7]);
    let deletion = catalog.apply(Source::VolcanoQueues, Update::Changed("q".into(), None));
    assert_eq!(deletion, [Event::Gone { key: Key::Queue("q".into()) }]);
}

#[test]
fn an_unreadable_edit_leaves_the_last_readable_version_in_force() {
    let mut catalog = complete();
    let unreadable = queue(json!("heavy"));
    see(&mut catalog, Source::Queues, "q", &queue(json!(2)));
    assert_eq!(see(&mut catalog, Source::Queues, "q", &unreadable), []);
    let list = Records::from([("q".into(), record(Source::Queues, &unreadable))]);
    assert_eq!(weights(&catalog.apply(Source::Queues, Update::Listed(list))), [2]);
}

#[test]
fn a_priority_class_that_comes_late_ranks_its_groups() {
    let mut catalog = complete();
    let group = json!({"metadata": {"name": "g"}, "spec": {"priorityClassName": "high"}});
    see(&mut catalog, Source::VolcanoGroups, "default/g", &group);
    let class = json!({"metadata": {"name": "high"}, "value": 9});
    let events = see(&mut catalog, Source::Classes, "high", &class);
    let [Event::Listed { objects, .. }] = &events[..] else { panic!("unexpected {events:?}") };
    assert!(matches!(&objects[..], [Object::Group(group)] if group.priority == Some(9)));
}
