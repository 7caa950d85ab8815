use quiesce_api::Key;
use serde_json::{Value, json};

use super::*;
use crate::cluster::Scope;

fn record(source: Source, object: &Value) -> Record {
    let metadata = serde_json::from_value(object["metadata"].clone()).unwrap();
    Record::read(source, metadata, &object.to_string(), &Scope::default())
}

fn see(catalog: &mut Catalog, source: Source, name: &str, object: &Value) -> Vec<Event> {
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
