//! Resource claims: which pods name them, and the allocations that are being written.
//!
//! `needs` adds them to a pod, `charge` says what they count for, and `payer` who is charged for one
//! that pods share.

mod charge;
mod needs;
mod payer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::kubernetes::{ClaimLink, ClaimState, DeviceClass};
use quiesce_api::{DeviceClaim, DeviceSpec, Event, Kind, Object, Text};

use self::charge::Counts;
pub use self::charge::Rationed;
use super::events::difference;
use super::{Cache, Dirty};
use crate::cluster::watch::entry::{Content, Entry};
use crate::cluster::watch::resource::Resource;

#[derive(Default)]
pub struct Claims {
    /// The claims of each pod that has some.
    links: BTreeMap<Text, Vec<ClaimLink>>,
    /// The pods that name each claim and template.
    users: BTreeMap<(Resource, Text), BTreeSet<Text>>,
    /// For each claim that pods name directly, the one of them that is charged for it.
    payers: BTreeMap<Text, Text>,
    /// The allocations that are being written.
    assumed: BTreeMap<Text, Arc<DeviceClaim>>,
    counts: Counts,
}

impl Claims {
    /// The pods that have claims.
    pub fn pods(&self) -> impl Iterator<Item = &Text> {
        self.links.keys()
    }

    fn users(&self, resource: Resource, name: &Text) -> impl Iterator<Item = &Text> + use<'_> {
        self.users.get(&(resource, name.clone())).into_iter().flatten()
    }
}

/// What the rest of the shell may ask and tell.
impl Cache {
    pub fn claim(&self, name: &str) -> Option<(&Entry, &ClaimState)> {
        let entry = self.store.get(Resource::DeviceClaims, name)?;
        if let Content::Claim(claim) = &entry.content { Some((entry, claim)) } else { None }
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &Text> {
        self.store.entries(Resource::DeviceClaims).map(|(name, _)| name)
    }

    pub fn device_class(&self, name: &str) -> Option<&DeviceClass> {
        let content = &self.store.get(Resource::DeviceClasses, name)?.content;
        if let Content::DeviceClass(class) = content { Some(class) } else { None }
    }

    /// A claim's devices, as the watch shows them or else as they are assumed.
    pub fn allocation(&self, name: &str) -> Option<&Arc<DeviceClaim>> {
        self.claim(name)?.1.allocation.as_ref().or(self.claims.assumed.get(name))
    }

    /// Counts a claim as having these devices while the watch shows none, or no longer.
    pub fn assume(&mut self, name: &Text, devices: Option<DeviceClaim>) -> Option<Event> {
        let before = self.object(Kind::DeviceClaim, name);
        match devices {
            Some(devices) => self.claims.assumed.insert(name.clone(), Arc::new(devices)),
            None => self.claims.assumed.remove(name),
        };
        difference(before, self.object(Kind::DeviceClaim, name))
    }
}

/// Following changes.
impl Cache {
    /// Marks what depends on an object, if that has to do with devices.
    pub(super) fn device_object_changed(&self, resource: Resource, name: &Text, dirty: &mut Dirty) {
        match resource {
            Resource::DeviceSlices => _ = dirty.slices.insert(name.clone()),
            Resource::DeviceClasses => {
                let slices = self.store.entries(Resource::DeviceSlices);
                dirty.slices.extend(slices.map(|(name, _)| name.clone()));
                dirty.pods.extend(self.claims.pods().cloned());
            }
            Resource::DeviceClaims | Resource::ClaimTemplates => {
                dirty.pods.extend(self.claims.users(resource, name).cloned());
                dirty.shared_claims.extend(self.claims.payers.get(name).map(|_| name.clone()));
            }
            Resource::Nodes => self.outdate_counts(dirty),
            _ => {}
        }
    }

    /// Takes note of the claims that a pod's entry names now.
    pub(super) fn link_claims(&mut self, pod: &Text, dirty: &mut Dirty) {
        let entry = self.store.get(Resource::Pods, pod).and_then(Entry::pod);
        let new = entry.map_or(&[][..], |(_, links)| &links.claims);
        let old = self.claims.links.remove(pod).unwrap_or_default();
        for (link, is_new) in
            old.iter().map(|it| (it, false)).chain(new.iter().map(|it| (it, true)))
        {
            let names =
                [(Resource::DeviceClaims, &link.claim), (Resource::ClaimTemplates, &link.template)];
            for key in names.into_iter().filter_map(|(it, name)| Some((it, name.clone()?))) {
                let users = self.claims.users.entry(key.clone()).or_default();
                if is_new {
                    users.insert(pod.clone());
                } else if users.remove(pod) && users.is_empty() {
                    self.claims.users.remove(&key);
                }
            }
            dirty.shared_claims.extend(link.claim.clone().filter(|_| link.template.is_none()));
        }
        if !new.is_empty() {
            self.claims.links.insert(pod.clone(), new.to_vec());
        }
    }

    fn spec(&self, link: &ClaimLink) -> Option<&Result<Arc<DeviceSpec>, Text>> {
        let claim = link.claim.as_ref().and_then(|name| self.claim(name));
        claim.map(|(_, claim)| &claim.spec).or_else(|| {
            match &self.store.get(Resource::ClaimTemplates, link.template.as_ref()?)?.content {
                Content::ClaimTemplate(spec) => Some(spec),
                _ => None,
            }
        })
    }

    pub(super) fn allocated_claim(&self, name: &str) -> Option<Object> {
        self.allocation(name).cloned().map(Object::DeviceClaim)
    }
}
