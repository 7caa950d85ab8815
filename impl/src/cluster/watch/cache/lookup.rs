//! What the rest of the shell may ask of the cache.

use quiesce_api::kubernetes::{Links, Owner};
use quiesce_api::{GangId, Kind, Membership, Pod, PodRef, QueueName};

use super::Cache;
use super::store::{group_resource, resources_of};
use crate::cluster::watch::entry::Entry;
use crate::cluster::watch::resource::{ObjectRef, Resource};

impl Cache {
    /// One pod, and not a namesake.
    pub fn pod(&self, pod: &PodRef) -> Option<&Pod> {
        let name = pod.name.as_str();
        let known = self.pods.get(name).map(|resolved| &resolved.pod);
        let found = known.or_else(|| Some(self.store.get(Resource::Pods, name)?.pod()?.0))?;
        (found.uid == pod.uid).then_some(&**found)
    }

    /// The owner that manages a pod.
    pub fn owner(&self, pod: &PodRef) -> Option<&Owner> {
        let entry = self.store.get(Resource::Pods, pod.name.as_str())?;
        entry.owner.as_deref().filter(|_| entry.uid == pod.uid)
    }

    /// A pod's queue, through its PodGroup if it has one.
    pub fn queue(&self, pod: &Pod) -> Option<QueueName> {
        match &pod.membership {
            Membership::Foreign => None,
            Membership::Group { gang } => {
                Some(self.group_members.of(gang)?.1.group.as_ref()?.queue.clone())
            }
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => {
                Some(queue.clone())
            }
        }
    }

    /// What a pod says that the engine is not told.
    pub fn links(&self, pod: &Pod) -> Option<&Links> {
        Some(self.store.get(Resource::Pods, pod.name.as_str())?.pod()?.1)
    }

    /// Every pod, as the engine knows it.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().map(|resolved| &*resolved.pod)
    }

    /// The pods of any scheduler that name a gang's PodGroup, or that it was made for.
    pub fn pods_of(&self, gang: &GangId) -> impl Iterator<Item = (&Pod, &Links)> {
        let names = self
            .group_members
            .of(gang)
            .into_iter()
            .flat_map(|(_, group_members)| group_members.pods());
        let pods = names.filter_map(|name| Some(&*self.pods.get(name)?.pod));
        pods.filter_map(|pod| Some((pod, self.links(pod)?)))
    }

    /// Whether a gang's pods are held back for a moment, while the rest of them arrive.
    pub fn awaits_members(&self, gang: &GangId) -> bool {
        self.group_members
            .of(gang)
            .is_some_and(|(_, group_members)| group_members.state.awaits_members)
    }

    /// The gangs of all dialects that go by a `namespace/name`.
    pub fn namesakes(&self, name: &GangId) -> impl Iterator<Item = &GangId> {
        self.group_members.namesakes(name.clone()).map(|(_, group_members)| &group_members.gang)
    }

    /// Every gang whose PodGroup has an owner, with that owner.
    pub fn owned_groups(&self) -> impl Iterator<Item = (&GangId, &Owner)> {
        (self.group_members.iter())
            .filter_map(|(name, it)| Some((&it.gang, self.store.group(name)?.owner.as_deref()?)))
    }

    /// The entry behind the object that the engine knows by this name.
    pub fn find(&self, kind: Kind, name: &str) -> Option<(ObjectRef, &Entry)> {
        if kind == Kind::Group {
            let (group, _) = self.group_members.of(&name.into())?;
            return self.store.find(group_resource(group.dialect)?, group.name.as_str());
        }
        resources_of(kind).find_map(|resource| self.store.find(resource, name))
    }
}
