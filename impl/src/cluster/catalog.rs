//! Merges the sources into the engine's kinds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use quiesce_api::kubernetes::{Owner, Priorities};
use quiesce_api::{Event, GangId, Group, Kind, Object, Pod, PodRef, Text};

use super::source::{Address, Content, Record, Source};

/// A source's objects, by `namespace/name` or name.
pub type Records = BTreeMap<Text, Record>;

/// What a watch learnt.
pub enum Update {
    Listed(Records),
    /// An object as it now is, if it still exists.
    Changed(Text, Option<Record>),
}

/// The latest record of every watched object.
#[derive(Default)]
pub struct Catalog {
    sources: BTreeMap<Source, Records>,
    priorities: Priorities,
}

impl Catalog {
    /// Whether every source was listed. Until then the engine hears nothing.
    pub fn is_complete(&self) -> bool {
        self.sources.len() == Source::ALL.len()
    }

    /// Files an update, and returns what it means to the engine.
    pub fn apply(&mut self, source: Source, update: Update) -> Vec<Event> {
        let was_complete = self.is_complete();
        let mut events = Vec::new();
        match update {
            Update::Listed(records) => {
                let mut old = self.sources.remove(&source).unwrap_or_default();
                let readable = |(name, new)| {
                    let record = last_readable(old.remove(&name), new);
                    (name, record)
                };
                self.sources.insert(source, records.into_iter().map(readable).collect());
                events.extend(source.kind().filter(|_| was_complete).map(|kind| self.list(kind)));
            }
            Update::Changed(name, new) => {
                let before = source.kind().and_then(|kind| self.object(kind, &name));
                let records = self.sources.entry(source).or_default();
                let old = records.remove(&name);
                records.extend(new.map(|new| (name.clone(), last_readable(old, new))));
                let after = source.kind().and_then(|kind| self.object(kind, &name));
                if before != after {
                    let gone = before.map(|object| Event::Gone { key: object.key() });
                    events.extend(after.map(|object| Event::Seen { object }).or(gone));
                }
            }
        }
        if source == Source::Classes && self.rank() {
            events.push(self.list(Kind::Group));
        }
        match (was_complete, self.is_complete()) {
            (true, _) => events,
            (false, false) => Vec::new(),
            (false, true) => {
                let mut kinds: Vec<_> = Source::ALL.iter().filter_map(|it| it.kind()).collect();
                kinds.dedup();
                kinds.into_iter().map(|kind| self.list(kind)).collect()
            }
        }
    }

    /// One pod, and not a namesake.
    pub fn pod(&self, pod: &PodRef) -> Option<&Pod> {
        match &self.sources.get(&Source::Pods)?.get(pod.name.as_str())?.content {
            Content::Object(Object::Pod(found)) if found.uid == pod.uid => Some(found),
            _ => None,
        }
    }

    /// The owner that manages a pod.
    pub fn owner(&self, pod: &PodRef) -> Option<&Owner> {
        let record = self.sources.get(&Source::Pods)?.get(pod.name.as_str())?;
        record.owner.as_deref().filter(|_| record.uid == pod.uid)
    }

    /// Sets the wall clock, and returns what has come due.
    pub fn tick(&mut self, _now: SystemTime) -> Vec<Event> {
        Vec::new()
    }

    /// When something next comes due.
    pub fn deadline(&self) -> Option<SystemTime> {
        None
    }

    /// Makes up the pods that a group would get, had a dry run's admission been written.
    pub fn stand_in(&mut self, _gang: &GangId) -> Vec<Event> {
        Vec::new()
    }

    /// Every pod.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        let records = self.of(Kind::Pod).flat_map(|(_, records)| records.values());
        records.filter_map(|record| match &record.content {
            Content::Object(Object::Pod(pod)) => Some(&**pod),
            _ => None,
        })
    }

    /// The record behind the object that the engine knows by this name.
    pub fn find(&self, kind: Kind, name: &str) -> Option<(Address, &Record)> {
        self.of(kind).find_map(|(source, records)| {
            let (name, record) = records.get_key_value(name)?;
            let counts = matches!(record.content, Content::Object(_) | Content::Ranked(..));
            counts
                .then(|| (Address { source, name: name.clone(), uid: record.uid.clone() }, record))
        })
    }

    fn of(&self, kind: Kind) -> impl Iterator<Item = (Source, &Records)> {
        let all = self.sources.iter().map(|(source, records)| (*source, records));
        all.filter(move |(source, _)| source.kind() == Some(kind))
    }

    fn object(&self, kind: Kind, name: &str) -> Option<Object> {
        match &self.find(kind, name)?.1.content {
            Content::Object(object) => Some(object.clone()),
            Content::Ranked(group, class) => {
                let priority = self.priorities.value(class);
                Some(Object::Group(Arc::new(Group { priority, ..Group::clone(group) })))
            }
            Content::Class(_) | Content::Irrelevant | Content::Undecodable => None,
        }
    }

    fn list(&self, kind: Kind) -> Event {
        let names: BTreeSet<_> = self.of(kind).flat_map(|(_, records)| records.keys()).collect();
        let objects = names.into_iter().filter_map(|name| self.object(kind, name)).collect();
        Event::Listed { kind, objects }
    }

    /// Reads the priority classes again, and tells whether they changed.
    fn rank(&mut self) -> bool {
        let records = self.sources.get(&Source::Classes).into_iter().flat_map(Records::values);
        let classes = records.filter_map(|record| match &record.content {
            Content::Class(class) => Some((**class).clone()),
            _ => None,
        });
        std::mem::replace(&mut self.priorities, classes.collect()) != self.priorities
    }
}

/// An edit that cannot be read must not look like a deletion, which would give the room away.
fn last_readable(old: Option<Record>, new: Record) -> Record {
    match (old, &new.content) {
        (Some(old), Content::Undecodable) if old.uid == new.uid => {
            Record { version: new.version, ..old }
        }
        _ => new,
    }
}

#[cfg(test)]
pub mod tests;
