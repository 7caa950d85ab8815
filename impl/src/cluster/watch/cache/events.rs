//! Puts what the cache holds into events.

use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Object, Quantity, ResourceName};

use super::Cache;
use super::store::resources_of;
use crate::cluster::watch::entry::Content;

impl Cache {
    /// An object that depends on no other of its kind.
    pub(super) fn object(&self, kind: Kind, name: &str) -> Option<Object> {
        let mut object = self.written_object(kind, name)?;
        if let Object::Node(node) = &mut object
            && let Some(labels) = self.hyper_nodes.labels_of(name)
        {
            Arc::make_mut(node).labels.extend(labels.iter().map(|(k, v)| (k.clone(), v.clone())));
        }
        Some(object)
    }

    fn written_object(&self, kind: Kind, name: &str) -> Option<Object> {
        if kind == Kind::DeviceClaim {
            return self.allocated_claim(name);
        }
        match &self.find(kind, name)?.1.content {
            Content::Object(Object::Node(node)) => {
                let mut node = node.clone();
                self.slices.equip(&mut node);
                if self.full_nodes.contains_key(&node.name) {
                    Arc::make_mut(&mut node).allocatable.set(&ResourceName::PODS, Quantity::ZERO);
                }
                Some(Object::Node(node))
            }
            Content::Object(object) => Some(object.clone()),
            _ => None,
        }
    }

    pub(super) fn list(&self, kind: Kind) -> Event {
        let objects = match kind {
            Kind::Queue => self.queues.tree.values().cloned().map(Object::Queue).collect(),
            Kind::Group => {
                let groups = self
                    .group_members
                    .iter()
                    .filter_map(|(_, group_members)| group_members.group.clone());
                groups.map(Object::Group).collect()
            }
            Kind::Pod => {
                self.pods.values().map(|resolved| Object::Pod(resolved.pod.clone())).collect()
            }
            _ => {
                let entries = resources_of(kind).flat_map(|resource| self.store.entries(resource));
                entries.filter_map(|(name, _)| self.object(kind, name)).collect()
            }
        };
        Event::Listed { kind, objects }
    }

    /// Puts a list in place of the events about its kind, since it says all that there is to say.
    pub(super) fn replace_with_list(&self, kind: Kind, events: &mut Vec<Event>) {
        let is_of_kind = |event: &Event| kind_of(event).is_none_or(|it| it == kind);
        events.retain(|event| !is_of_kind(event) || self.is_intermediate(event));
        // A group goes before the pods that it changes, and after those that change it.
        events.insert(if kind == Kind::Pod { events.len() } else { 0 }, self.list(kind));
    }
}

pub(super) fn difference(before: Option<Object>, after: Option<Object>) -> Option<Event> {
    match (before, after) {
        (before, Some(object)) => {
            (before.as_ref() != Some(&object)).then_some(Event::Seen { object })
        }
        (before, None) => Some(Event::Gone { key: before?.key() }),
    }
}

/// The kind of an event's subject, if it is one that an update of another kind can change.
pub(super) fn kind_of(event: &Event) -> Option<Kind> {
    let key = match event {
        Event::Seen { object } => &object.key(),
        Event::Gone { key } => key,
        _ => return None,
    };
    match key {
        Key::Node(_) => Some(Kind::Node),
        Key::Group(_) => Some(Kind::Group),
        Key::Pod(_) => Some(Kind::Pod),
        _ => None,
    }
}
