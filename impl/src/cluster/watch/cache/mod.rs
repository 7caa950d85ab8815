//! The informers' store, and its translation into the engine's events.
//!
//! Most objects pass through as they are. Queues, groups and pods depend on each other and on the
//! time, so the cache keeps what it last told the engine of them, and tells the difference.
//!
//! An update replaces entries in the `store` and marks what depends on them as [`Dirty`]. Then
//! `queues`, `groups` and `pods` resolve those again, in that order. `lookup` has what the rest of
//! the shell may ask.

mod adoption;
mod claims;
mod events;
mod group_members;
mod groups;
mod hyper_nodes;
mod job_restart;
mod lookup;
mod member;
mod membership;
mod network;
mod nodes;
mod placeholders;
mod pods;
mod queues;
mod run_time;
mod slices;
mod store;
mod time;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use quiesce_api::kubernetes::{GroupName, Priorities};
use quiesce_api::{Deadlines, Event, Kind, NodeName, Text};

use self::adoption::Adoption;
use self::claims::Claims;
use self::events::difference;
use self::group_members::MembersByGroup;
use self::hyper_nodes::HyperNodes;
use self::member::memberships;
use self::pods::ResolvedPod;
use self::queues::Queues;
use self::slices::Slices;
use self::store::{Store, group_name};
use self::time::UnixTime;
use super::entry::{Entry, Update};
use super::resource::Resource;

/// What has to be resolved again.
#[derive(Default)]
struct Dirty {
    /// Those whose pods have changed.
    group_members: BTreeSet<GroupName>,
    /// Those whose PodGroup has.
    groups: BTreeSet<GroupName>,
    pods: BTreeSet<Text>,
    hyper_nodes: BTreeSet<Text>,
    slices: BTreeSet<Text>,
    /// The claims that pods name directly, and that another of them may have to pay for.
    shared_claims: BTreeSet<Text>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Requeue {
    Pod(Text),
    Group(GroupName),
}

/// The latest entry of every watched object, and what the engine was told of it.
#[derive(Default)]
pub struct Cache {
    store: Store,
    /// The engine has had its first lists.
    synced: bool,
    now: UnixTime,
    /// When pods and groups must be resolved again, though nothing has changed.
    requeues: Deadlines<Requeue, UnixTime>,
    priorities: Priorities,
    queues: Queues,
    hyper_nodes: HyperNodes,
    group_members: MembersByGroup,
    adoption: Adoption,
    pods: BTreeMap<Text, ResolvedPod>,
    slices: Slices,
    claims: Claims,
    /// For each node, the pods on it whose size is not known.
    full_nodes: BTreeMap<NodeName, BTreeSet<Text>>,
}

impl Cache {
    /// Whether every resource was listed. Until then the engine hears nothing.
    pub fn has_synced(&self) -> bool {
        self.synced
    }

    /// Stores an update, and returns what it means to the engine.
    pub fn apply(&mut self, resource: Resource, update: Update) -> Vec<Event> {
        let (mut dirty, mut events) = (Dirty::default(), Vec::new());
        let installed = !matches!(update, Update::Uninstalled);
        if resource == Resource::VolcanoGroups && self.adoption.set_crd_installed(installed) {
            dirty.pods.extend(self.pods.keys().cloned());
        }
        let is_list = matches!(update, Update::Listed(_) | Update::Uninstalled);
        let mut edited = false;
        for (name, entry) in self.store.changes(resource, update) {
            edited |= self.replace(resource, name, entry, &mut dirty, &mut events);
        }
        if !self.synced {
            return if self.store.is_complete() { self.initial_sync() } else { Vec::new() };
        }
        let reprioritized =
            resource == Resource::PriorityClasses && self.reload_priorities(&mut dirty);
        if edited && resource.kind() == Some(Kind::Queue) {
            events.extend(self.rebuild_queue_tree(&mut dirty));
        }
        events.extend(self.rebuild_network(&mut dirty));
        events.extend(self.resolve(dirty));
        if reprioritized {
            self.replace_with_list(Kind::Group, &mut events);
        } else if is_list && let Some(kind) = resource.kind() {
            self.replace_with_list(kind, &mut events);
        }
        events
    }

    /// Sets the wall clock, and returns what has come due.
    pub fn tick(&mut self, now: SystemTime) -> Vec<Event> {
        self.now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut dirty = Dirty::default();
        while let Some(requeue) = self.requeues.pop_due(self.now) {
            match requeue {
                Requeue::Pod(name) => dirty.pods.insert(name),
                Requeue::Group(name) => dirty.group_members.insert(name),
            };
        }
        self.resolve(dirty)
    }

    /// When something next comes due.
    pub fn deadline(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(self.requeues.earliest()?)
    }

    /// Replaces one entry, and tells whether that may have changed its meaning.
    fn replace(
        &mut self,
        resource: Resource,
        name: Text,
        new: Option<Entry>,
        dirty: &mut Dirty,
        events: &mut Vec<Event>,
    ) -> bool {
        let passes_through = |kind: &Kind| ![Kind::Queue, Kind::Group, Kind::Pod].contains(kind);
        let plain_kind = resource.kind().filter(|kind| self.synced && passes_through(kind));
        let before = plain_kind.and_then(|kind| self.object(kind, &name));
        let old = self.store.remove(resource, &name);
        let pair = old.as_ref().zip(new.as_ref());
        let is_new = pair.is_none_or(|(old, new)| old.uid != new.uid);
        let edited = pair.is_none_or(|(old, new)| !old.means_the_same_as(new));

        let old_pod = old.as_ref().and_then(Entry::pod);
        let old_memberships = old_pod.into_iter().flat_map(|(pod, links)| memberships(pod, links));
        let old_sets = old_memberships.map(|(group, _)| group.clone()).collect();
        let filled_node = old.as_ref().and_then(|old| old.fills_node.clone());
        // A group alone says nothing of a name: it may have been made for the owner's other pods.
        let was_adopted = !is_new && old_pod.is_some_and(|(_, links)| links.is_adopted());
        if let Some((_, links)) = new.as_ref().and_then(Entry::pod)
            && links.is_adopted()
            && !was_adopted
        {
            self.adoption.note_scheduler(&links.scheduler);
        }
        if let Some(new) = new {
            self.store.insert(resource, name.clone(), new.or_last_readable(old));
        }

        if !(self.synced && edited) {
            return edited;
        }
        if resource == Resource::Nodes {
            self.locate_node(&name);
        }
        self.device_object_changed(resource, &name, dirty);
        if let Some(kind) = plain_kind {
            events.extend(difference(before, self.object(kind, &name)));
        } else if resource == Resource::Pods {
            events.extend(self.update_full_nodes(&name, filled_node));
            self.pod_changed(name, old_sets, dirty);
        } else if resource == Resource::HyperNodes {
            dirty.hyper_nodes.insert(name);
        } else if let Some(group) = group_name(resource, &name) {
            self.group_changed(group, is_new, dirty);
        }
        true
    }

    /// Brings what is dirty up to date, and returns the changes.
    fn resolve(&mut self, mut dirty: Dirty) -> Vec<Event> {
        let mut events = Vec::new();
        self.resolve_slices(&mut dirty, &mut events);
        let payers = self.choose_payers(&mut dirty);
        for name in dirty.groups.union(&dirty.group_members) {
            self.resolve_group(name, dirty.groups.contains(name), &mut dirty.pods, &mut events);
        }
        // A charge leaves one pod before it reaches the next, or it would count twice as demand.
        dirty.pods.retain(|name| !payers.contains(name));
        for name in dirty.pods.into_iter().chain(payers) {
            self.resolve_pod(name, &mut events);
        }
        events
    }

    /// Sets or clears the time at which a pod or a group is resolved again.
    fn requeue(&mut self, object: Requeue, time: Option<UnixTime>) {
        match time {
            Some(time) => self.requeues.set(object, time),
            None => self.requeues.cancel(&object),
        }
    }

    /// Relates all objects to each other, in an order that does not depend on which list came
    /// first, and lists them.
    fn initial_sync(&mut self) -> Vec<Event> {
        let mut dirty = Dirty::default();
        self.reload_priorities(&mut dirty);
        self.rebuild_queue_tree(&mut dirty);
        let hyper_nodes = self.store.entries(Resource::HyperNodes);
        dirty.hyper_nodes.extend(hyper_nodes.map(|(name, _)| name.clone()));
        self.rebuild_network(&mut dirty);
        for resource in [Resource::VolcanoGroups, Resource::CoschedulingGroups, Resource::Pods] {
            let names: Vec<_> =
                self.store.entries(resource).map(|(name, _)| name.clone()).collect();
            for name in names {
                if let Some(group) = group_name(resource, &name) {
                    self.group_changed(group, true, &mut dirty);
                } else {
                    self.update_full_nodes(&name, None);
                    self.pod_changed(name, Vec::new(), &mut dirty);
                }
            }
        }
        dirty
            .slices
            .extend(self.store.entries(Resource::DeviceSlices).map(|(name, _)| name.clone()));
        self.resolve(dirty);
        self.synced = true;
        let mut kinds: Vec<_> = Resource::ALL.iter().filter_map(|it| it.kind()).collect();
        kinds.dedup();
        kinds.into_iter().map(|kind| self.list(kind)).collect()
    }
}

#[cfg(test)]
pub mod tests;
