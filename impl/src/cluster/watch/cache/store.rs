//! The latest entry of every watched object, as each describes itself.

use std::collections::BTreeMap;

use quiesce_api::kubernetes::{GroupConvention, GroupName};
use quiesce_api::{Kind, Text};

use crate::cluster::watch::entry::{Content, Entries, Entry, Update};
use crate::cluster::watch::resource::{ObjectRef, Resource};

#[derive(Default)]
pub struct Store(BTreeMap<Resource, Entries>);

impl Store {
    /// Whether every resource was listed.
    pub fn is_complete(&self) -> bool {
        self.0.len() == Resource::ALL.len()
    }

    /// An update as the entries to replace or, with `None`, to remove. The resource counts as
    /// listed from here on.
    pub fn changes(&mut self, resource: Resource, update: Update) -> Vec<(Text, Option<Entry>)> {
        let stored = self.0.entry(resource).or_default();
        let listed = match update {
            Update::Applied(name, entry) => return vec![(name, Some(entry))],
            Update::Deleted(name, _) => return vec![(name, None)],
            Update::Listed(entries) => entries,
            Update::Uninstalled => Entries::new(),
        };
        let gone = stored.keys().filter(|name| !listed.contains_key(*name));
        let mut changes: Vec<_> = gone.map(|name| (name.clone(), None)).collect();
        changes.extend(listed.into_iter().map(|(name, entry)| (name, Some(entry))));
        changes
    }

    pub fn insert(&mut self, resource: Resource, name: Text, entry: Entry) {
        self.0.entry(resource).or_default().insert(name, entry);
    }

    pub fn remove(&mut self, resource: Resource, name: &str) -> Option<Entry> {
        self.0.get_mut(&resource)?.remove(name)
    }

    pub fn listed(&self, resource: Resource) -> Option<&Entries> {
        self.0.get(&resource)
    }

    pub fn entries(&self, resource: Resource) -> impl Iterator<Item = (&Text, &Entry)> {
        self.listed(resource).into_iter().flatten()
    }

    pub fn get(&self, resource: Resource, name: &str) -> Option<&Entry> {
        self.listed(resource)?.get(name)
    }

    pub fn group(&self, name: &GroupName) -> Option<&Entry> {
        self.get(group_resource(name.dialect)?, name.name.as_str())
    }

    /// An entry that means something to the engine, and where its object is.
    pub fn find(&self, resource: Resource, name: &str) -> Option<(ObjectRef, &Entry)> {
        let (name, entry) = self.listed(resource)?.get_key_value(name)?;
        matches!(entry.content, Content::Object(_) | Content::VolcanoGroup(..))
            .then(|| (ObjectRef { resource, name: name.clone(), uid: entry.uid.clone() }, entry))
    }
}

pub fn resources_of(kind: Kind) -> impl Iterator<Item = Resource> {
    Resource::ALL.into_iter().filter(move |resource| resource.kind() == Some(kind))
}

pub fn group_name(resource: Resource, name: &str) -> Option<GroupName> {
    let dialect =
        GroupConvention::ALL.into_iter().find(|it| group_resource(*it) == Some(resource))?;
    Some(GroupName { name: name.into(), dialect })
}

/// Where a dialect's PodGroups are.
pub fn group_resource(dialect: GroupConvention) -> Option<Resource> {
    match dialect {
        GroupConvention::Volcano => Some(Resource::VolcanoGroups),
        GroupConvention::Coscheduling => Some(Resource::CoschedulingGroups),
        GroupConvention::Kueue => None,
    }
}
