//! Merges the sources into the engine's kinds.
//!
//! Most objects pass through as they are. Queues, groups and pods depend on each other and on the
//! time, so the catalog keeps what it last told the engine of them, and tells the difference.

mod adoption;
mod alarms;
mod queues;
mod resolve;
mod restart;
mod roster;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use quiesce_api::kubernetes::{Dialect, GroupName, Links, Owner, Priorities};
use quiesce_api::{
    Event, GangId, Key, Kind, Membership, NodeName, Object, Pod, PodRef, Quantity, QueueName,
    ResourceName, Text,
};

use self::adoption::Adoption;
use self::alarms::{Alarms, Moment, Subject};
use self::queues::Queues;
use self::resolve::{Stale, View};
use self::roster::Rosters;
use super::source::{Address, Content, Record, Source};

/// A source's objects, by `namespace/name` or name.
pub type Records = BTreeMap<Text, Record>;

/// What a watch learnt.
pub enum Update {
    Listed(Records),
    /// The resource's CRD is not installed.
    Uninstalled,
    /// An object as it now is, if it still exists.
    Changed(Text, Option<Record>),
}

/// The latest record of every watched object.
#[derive(Default)]
pub struct Catalog {
    sources: BTreeMap<Source, Records>,
    /// The engine has had its first lists.
    begun: bool,
    now: Moment,
    alarms: Alarms,
    priorities: Priorities,
    queues: Queues,
    rosters: Rosters,
    adoption: Adoption,
    views: BTreeMap<Text, View>,
    /// For each node, the pods on it whose size is not known.
    blinded: BTreeMap<NodeName, BTreeSet<Text>>,
}

impl Catalog {
    /// Whether every source was listed. Until then the engine hears nothing.
    pub fn is_complete(&self) -> bool {
        self.sources.len() == Source::ALL.len()
    }

    /// Files an update, and returns what it means to the engine.
    pub fn apply(&mut self, source: Source, update: Update) -> Vec<Event> {
        let (mut stale, mut events) = (Stale::default(), Vec::new());
        let installed = !matches!(update, Update::Uninstalled);
        if source == Source::VolcanoGroups && self.adoption.possible != installed {
            self.adoption.possible = installed;
            stale.pods.extend(self.views.keys().cloned());
        }
        let records = self.sources.entry(source).or_default();
        let is_list = !matches!(update, Update::Changed(..));
        let changes: Vec<_> = match update {
            Update::Changed(name, record) => vec![(name, record)],
            Update::Uninstalled => records.keys().map(|name| (name.clone(), None)).collect(),
            Update::Listed(list) => {
                let gone = records.keys().filter(|name| !list.contains_key(*name));
                let gone: Vec<_> = gone.map(|name| (name.clone(), None)).collect();
                gone.into_iter()
                    .chain(list.into_iter().map(|(name, it)| (name, Some(it))))
                    .collect()
            }
        };
        let mut edited = false;
        for (name, record) in changes {
            edited |= self.file(source, name, record, &mut stale, &mut events);
        }
        if !self.begun {
            return if self.is_complete() { self.begin() } else { Vec::new() };
        }
        let reranked = source == Source::Classes && self.rank(&mut stale);
        if edited && source.kind() == Some(Kind::Queue) {
            events.extend(self.plant(&mut stale));
        }
        events.extend(self.resolve(stale));
        let listed = if reranked { Some(Kind::Group) } else { source.kind().filter(|_| is_list) };
        if let Some(kind) = listed {
            // The list says all that there is to say of its own kind.
            let is_of_kind = |event: &Event| kind_of(event).is_none_or(|it| it == kind);
            events.retain(|event| !is_of_kind(event) || self.is_step_aside(event));
            // A group goes before the pods that it changes, and after those that change it.
            events.insert(if kind == Kind::Pod { events.len() } else { 0 }, self.list(kind));
        }
        events
    }

    /// Sets the wall clock, and returns what has come due.
    pub fn tick(&mut self, now: SystemTime) -> Vec<Event> {
        self.now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut stale = Stale::default();
        while let Some(subject) = self.alarms.pop(self.now) {
            match subject {
                Subject::Pod(name) => stale.pods.insert(name),
                Subject::Group(name) => stale.rosters.insert(name),
            };
        }
        self.resolve(stale)
    }

    /// When something next comes due.
    pub fn deadline(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(self.alarms.next()?)
    }

    /// Makes up the pods that a group would get, had a dry run's admission been written. They go
    /// when the group does, or gets a real one.
    pub fn stand_in(&mut self, gang: &GangId) -> Vec<Event> {
        let name = self.rosters.of(gang).map(|(name, _)| name.clone());
        let Some(roster) = name.and_then(|name| self.rosters.get_mut(&name)) else {
            return Vec::new();
        };
        let podless = roster.pods().next().is_none() && roster.stand_ins.is_empty();
        let Some(group) = roster.group.clone().filter(|_| podless) else { return Vec::new() };
        let nodes = self.queues.node_groups.get(&group.queue).cloned().unwrap_or_default();
        let file = |pod: Pod| {
            let (name, pod) = (Text::from(pod.name.as_str()), Arc::new(pod));
            roster.stand_ins.push(name.clone());
            self.views.insert(name, View::of(pod.clone(), self.now));
            Event::Seen { object: Object::Pod(pod) }
        };
        stand_ins::of(&group, nodes).map(file).collect()
    }

    /// One pod, and not a namesake.
    pub fn pod(&self, pod: &PodRef) -> Option<&Pod> {
        let name = pod.name.as_str();
        let known = self.views.get(name).map(|view| &view.pod);
        let found = known.or_else(|| Some(self.record(Source::Pods, name)?.pod()?.0))?;
        (found.uid == pod.uid).then_some(&**found)
    }

    /// The owner that manages a pod.
    pub fn owner(&self, pod: &PodRef) -> Option<&Owner> {
        let record = self.record(Source::Pods, pod.name.as_str())?;
        record.owner.as_deref().filter(|_| record.uid == pod.uid)
    }

    /// A pod's queue, through its PodGroup if it has one.
    pub fn queue(&self, pod: &Pod) -> Option<QueueName> {
        match &pod.membership {
            Membership::Foreign => None,
            Membership::Group { gang } => {
                Some(self.rosters.of(gang)?.1.group.as_ref()?.queue.clone())
            }
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => {
                Some(queue.clone())
            }
        }
    }

    /// What a pod says that the engine is not told.
    pub fn links(&self, pod: &Pod) -> Option<&Links> {
        Some(self.record(Source::Pods, pod.name.as_str())?.pod()?.1)
    }

    /// Every pod, as the engine knows it.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.views.values().map(|view| &*view.pod)
    }

    /// The pods of any scheduler that name a gang's PodGroup, or that it was made for.
    pub fn pods_of(&self, gang: &GangId) -> impl Iterator<Item = (&Pod, &Links)> {
        let names = self.rosters.of(gang).into_iter().flat_map(|(_, roster)| roster.pods());
        let pods = names.filter_map(|name| Some(&*self.views.get(name)?.pod));
        pods.filter_map(|pod| Some((pod, self.links(pod)?)))
    }

    /// Whether a gang's pods are held back for a moment, while the rest of them arrive.
    pub fn is_gathering(&self, gang: &GangId) -> bool {
        self.rosters.of(gang).is_some_and(|(_, roster)| roster.state.gathering)
    }

    /// The gangs of all dialects that go by a `namespace/name`.
    pub fn namesakes(&self, name: &GangId) -> impl Iterator<Item = &GangId> {
        self.rosters.namesakes(name.clone()).map(|(_, roster)| &roster.gang)
    }

    /// Every gang whose PodGroup has an owner, with that owner.
    pub fn owned_groups(&self) -> impl Iterator<Item = (&GangId, &Owner)> {
        (self.rosters.iter())
            .filter_map(|(name, it)| Some((&it.gang, self.group(name)?.owner.as_deref()?)))
    }

    /// The record behind the object that the engine knows by this name.
    pub fn find(&self, kind: Kind, name: &str) -> Option<(Address, &Record)> {
        let within = |source: Source, name: &str| {
            let (name, record) = self.sources.get(&source)?.get_key_value(name)?;
            let counts = matches!(record.content, Content::Object(_) | Content::Ranked(..));
            counts
                .then(|| (Address { source, name: name.clone(), uid: record.uid.clone() }, record))
        };
        if kind == Kind::Group {
            let (group, _) = self.rosters.of(&name.into())?;
            return within(resolve::source(group.dialect)?, group.name.as_str());
        }
        sources(kind).find_map(|source| within(source, name))
    }

    fn record(&self, source: Source, name: &str) -> Option<&Record> {
        self.sources.get(&source)?.get(name)
    }

    fn group(&self, name: &GroupName) -> Option<&Record> {
        self.record(resolve::source(name.dialect)?, name.name.as_str())
    }

    /// Replaces one record, and tells whether that may have changed its meaning.
    fn file(
        &mut self,
        source: Source,
        name: Text,
        new: Option<Record>,
        stale: &mut Stale,
        events: &mut Vec<Event>,
    ) -> bool {
        let passes = |kind: &Kind| ![Kind::Queue, Kind::Group, Kind::Pod].contains(kind);
        let plain = source.kind().filter(|kind| self.begun && passes(kind));
        let before = plain.and_then(|kind| self.object(kind, &name));
        let records = self.sources.entry(source).or_default();
        let old = records.remove(&name);
        let pair = old.as_ref().zip(new.as_ref());
        let is_new = pair.is_none_or(|(old, new)| old.uid != new.uid);
        let edited = pair.is_none_or(|(old, new)| {
            (&old.content, &old.detail, &old.blinds) != (&new.content, &new.detail, &new.blinds)
        });
        let seats = old.iter().filter_map(Record::pod).flat_map(|it| roster::seats(it.0, it.1));
        let was_on = seats.map(|(group, _)| group.clone()).collect();
        let blinded = old.as_ref().and_then(|old| old.blinds.clone());
        // A group alone says nothing of a name: it may have been made for the owner's other pods.
        let [before_edit, after_edit] =
            [&old, &new].map(|it| it.as_ref()?.pod().filter(|(_, links)| links.is_adopted()));
        if let Some((_, links)) = after_edit.filter(|_| is_new || before_edit.is_none()) {
            self.adoption.learn(&links.scheduler);
        }
        records.extend(new.map(|new| (name.clone(), new.or_last_readable(old))));
        if !(self.begun && edited) {
            return edited;
        }
        if let Some(kind) = plain {
            events.extend(change(before, self.object(kind, &name)));
        } else if source == Source::Pods {
            events.extend(self.blind(&name, blinded));
            self.pod_changed(name, was_on, stale);
        } else if let Some(group) = group_name(source, &name) {
            self.group_changed(group, is_new, stale);
        }
        true
    }

    /// Relates all objects to each other, in an order that does not depend on which list came
    /// first, and lists them.
    fn begin(&mut self) -> Vec<Event> {
        let mut stale = Stale::default();
        self.rank(&mut stale);
        self.plant(&mut stale);
        for source in [Source::VolcanoGroups, Source::CoschedulingGroups, Source::Pods] {
            let names = self.sources.get(&source).into_iter().flat_map(Records::keys);
            for name in names.cloned().collect::<Vec<_>>() {
                if let Some(group) = group_name(source, &name) {
                    self.group_changed(group, true, &mut stale);
                } else {
                    self.blind(&name, None);
                    self.pod_changed(name, Vec::new(), &mut stale);
                }
            }
        }
        self.resolve(stale);
        self.begun = true;
        let mut kinds: Vec<_> = Source::ALL.iter().filter_map(|it| it.kind()).collect();
        kinds.dedup();
        kinds.into_iter().map(|kind| self.list(kind)).collect()
    }

    /// An object that depends on no other of its kind.
    fn object(&self, kind: Kind, name: &str) -> Option<Object> {
        match &self.find(kind, name)?.1.content {
            Content::Object(Object::Node(node)) if self.blinded.contains_key(&node.name) => {
                let mut full = node.clone();
                Arc::make_mut(&mut full).allocatable.set(&ResourceName::PODS, Quantity::ZERO);
                Some(Object::Node(full))
            }
            Content::Object(object) => Some(object.clone()),
            _ => None,
        }
    }

    fn list(&self, kind: Kind) -> Event {
        let objects = match kind {
            Kind::Queue => self.queues.tree.values().cloned().map(Object::Queue).collect(),
            Kind::Group => {
                let groups = self.rosters.iter().filter_map(|(_, roster)| roster.group.clone());
                groups.map(Object::Group).collect()
            }
            Kind::Pod => self.views.values().map(|view| Object::Pod(view.pod.clone())).collect(),
            _ => {
                let records = sources(kind).filter_map(|source| self.sources.get(&source));
                records.flat_map(Records::keys).filter_map(|it| self.object(kind, it)).collect()
            }
        };
        Event::Listed { kind, objects }
    }

    /// A node takes no more pods while it has one of unknown size. Returns the nodes that change.
    fn blind(&mut self, pod: &Text, old: Option<NodeName>) -> Vec<Event> {
        let new = self.record(Source::Pods, pod).and_then(|record| record.blinds.clone());
        if new == old {
            return Vec::new();
        }
        if let Some(node) = &old {
            self.blinded.entry(node.clone()).or_default().remove(pod);
            self.blinded.retain(|_, pods| !pods.is_empty());
        }
        if let Some(node) = &new {
            self.blinded.entry(node.clone()).or_default().insert(pod.clone());
        }
        let nodes = old.iter().chain(&new).filter_map(|it| self.object(Kind::Node, it.as_str()));
        nodes.map(|object| Event::Seen { object }).collect()
    }

    /// Reads the priority classes again, and tells whether they changed.
    fn rank(&mut self, stale: &mut Stale) -> bool {
        let records = self.sources.get(&Source::Classes).into_iter().flat_map(Records::values);
        let classes = records.filter_map(|record| match &record.content {
            Content::Class(class) => Some((**class).clone()),
            _ => None,
        });
        let changed = std::mem::replace(&mut self.priorities, classes.collect()) != self.priorities;
        if changed {
            stale.groups.extend(self.rosters.iter().map(|(name, _)| name.clone()));
        }
        changed
    }

    /// Builds the queue tree again, and returns what that changes.
    fn plant(&mut self, stale: &mut Stale) -> Option<Event> {
        let [ours, volcanos] =
            [Source::Queues, Source::VolcanoQueues].map(|it| self.sources.get(&it));
        let new = Queues::of(ours?, volcanos?);
        let old = std::mem::replace(&mut self.queues, new);
        let new = &self.queues;
        if old.node_groups != new.node_groups {
            stale.pods.extend(self.views.keys().cloned());
        } else if !old.tree.keys().eq(new.tree.keys()) {
            let pods = self.sources.get(&Source::Pods).into_iter().flatten();
            let charged = pods.filter(|(_, record)| {
                record.pod().is_some_and(|(pod, links)| !links.served && pod.gang().is_some())
            });
            stale.pods.extend(charged.map(|(name, _)| name.clone()));
        }
        let names: BTreeSet<_> = old.tree.keys().chain(new.tree.keys()).collect();
        let mut changes = names.into_iter().filter_map(|name| {
            let [old, new] = [&old, new].map(|it| it.tree.get(name).cloned().map(Object::Queue));
            change(old, new)
        });
        let first = changes.next()?;
        // Several at once must not pass through a tree that never was.
        Some(if changes.next().is_none() { first } else { self.list(Kind::Queue) })
    }
}

fn sources(kind: Kind) -> impl Iterator<Item = Source> {
    Source::ALL.into_iter().filter(move |source| source.kind() == Some(kind))
}

fn group_name(source: Source, name: &str) -> Option<GroupName> {
    let dialect = Dialect::ALL.into_iter().find(|it| resolve::source(*it) == Some(source))?;
    Some(GroupName { name: name.into(), dialect })
}

fn change(before: Option<Object>, after: Option<Object>) -> Option<Event> {
    match (before, after) {
        (before, Some(object)) => {
            (before.as_ref() != Some(&object)).then_some(Event::Seen { object })
        }
        (before, None) => Some(Event::Gone { key: before?.key() }),
    }
}

/// The kind of an event's subject, if it is one that an update of another kind can change.
fn kind_of(event: &Event) -> Option<Kind> {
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

#[cfg(test)]
pub mod tests;
