//! Resolves a PodGroup: from what it says itself, from its pods, and from the time.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::kubernetes::{GroupConvention, GroupName, derived_from};
use quiesce_api::{Event, Key, Object, Text};

use super::adoption::Evidence;
use super::{Cache, Dirty, Requeue};
use crate::cluster::watch::entry::{Content, Detail, Entry};
use crate::cluster::watch::resource::Resource;

/// The length of a UID that the API server gives.
const UID_LENGTH: usize = 36;

impl Cache {
    /// Takes note that a PodGroup's entry has changed.
    pub(super) fn group_changed(&mut self, name: GroupName, is_new: bool, dirty: &mut Dirty) {
        let is_derived = |entry: &Entry| {
            let owner = entry.owner.as_ref().map(|owner| owner.uid.as_str());
            derived_from(name.name.name())
                .is_some_and(|uid| uid.len() == UID_LENGTH || Some(uid) == owner)
        };
        if is_new
            && name.dialect == GroupConvention::Volcano
            && self.store.group(&name).is_some_and(is_derived)
        {
            let evidence = if self.synced { Evidence::Witnessed } else { Evidence::Inherited };
            self.adoption.note_evidence(evidence);
        }
        self.group_members.get_or_create(&name);
        dirty.groups.insert(name);
    }

    /// Works a group out again, and adds to `dirty_pods` those that this may change. `edited` says
    /// that its PodGroup has changed.
    pub(super) fn resolve_group(
        &mut self,
        name: &GroupName,
        edited: bool,
        dirty_pods: &mut BTreeSet<Text>,
        events: &mut Vec<Event>,
    ) {
        let Some(group_members) = self.group_members.get_mut(name) else { return };
        let entry = self.store.group(name);
        let declared = entry.and_then(|entry| match &entry.content {
            Content::VolcanoGroup(group, class) => Some((&**group, self.priorities.value(class))),
            Content::Object(Object::Group(group)) => Some((&**group, group.priority)),
            _ => None,
        });
        let tasks = entry.and_then(|entry| match &entry.detail {
            Detail::Tasks(tasks, _) => Some(tasks),
            _ => None,
        });
        if let Some(Detail::Tasks(_, network)) = entry.filter(|_| edited).map(|it| &it.detail)
            && std::mem::replace(&mut group_members.network, network.clone())
                .or(network.clone())
                .is_some()
        {
            dirty_pods.extend(group_members.pods().cloned());
        }
        let (state, mut requeue_at) =
            group_members.compute_state(declared.map(|it| it.0.min).zip(tasks), self.now);
        let state_changed = std::mem::replace(&mut group_members.state, state) != state;
        let old = group_members.group.clone();
        group_members.restart.observe(group_members.presence(), declared.is_some(), self.now);
        if edited || state_changed || declared.is_none() {
            let new = if let Some((group, priority)) = declared {
                let group = group_members.resolve(group, priority);
                let owner = entry.and_then(|entry| entry.owner.as_deref());
                Some(Arc::new(group_members.restart.continued(group, owner, old.as_deref())))
            } else {
                let expected =
                    old.as_ref().and_then(|old| group_members.restart.expected(old, self.now));
                let (group, until) = expected.unzip();
                requeue_at = requeue_at.or(until);
                group.map(Arc::new)
            };
            // Beside another scheduler's pods, ours carry the minimum themselves.
            let mixed = state.placed_by_others > 0;
            let [old_for_pods, new_for_pods] = [&old, &new]
                .map(|it| it.as_ref().map(|group| (&group.queue, mixed.then_some(group.min))));
            if state_changed || old_for_pods != new_for_pods {
                dirty_pods.extend(group_members.pods().cloned());
            }
            if new != old {
                events.push(match new.clone() {
                    Some(group) => Event::Seen { object: Object::Group(group) },
                    None => Event::Gone { key: Key::Group(group_members.gang.clone()) },
                });
                group_members.group = new;
            }
        }

        // Placeholders last only while their group has no real pod, and is not replaced.
        let [old_uid, new_uid] = [&old, &group_members.group].map(|it| Some(&it.as_ref()?.uid));
        if old_uid != new_uid || group_members.pods().next().is_some() {
            for name in group_members.placeholders.drain(..) {
                if let Some(placeholder) = self.pods.remove(&name) {
                    events.push(Event::Gone { key: Key::Pod(placeholder.pod.reference()) });
                }
            }
        }
        self.group_members.remove_if_empty(name);
        self.requeue(Requeue::Group(name.clone()), requeue_at);
    }

    /// Reads the priority classes again, and tells whether they changed.
    pub(super) fn reload_priorities(&mut self, dirty: &mut Dirty) -> bool {
        let entries = self.store.entries(Resource::PriorityClasses);
        let classes = entries.filter_map(|(_, entry)| match &entry.content {
            Content::Class(class) => Some((**class).clone()),
            _ => None,
        });
        let changed = std::mem::replace(&mut self.priorities, classes.collect()) != self.priorities;
        if changed {
            dirty.groups.extend(self.group_members.iter().map(|(name, _)| name.clone()));
        }
        changed
    }
}
