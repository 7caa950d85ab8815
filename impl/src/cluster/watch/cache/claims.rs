//! Resource claims: what a pod needs through them, and what its queue is charged for that.
//!
//! A charge never depends on where the pod is placed, and comes from the template while the claim
//! is still to be made. So a pod's replacement asks for the same from the moment it appears.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::kubernetes::{ClaimLink, ClaimState, DeviceClass, Links};
use quiesce_api::{
    DeviceClaim, DeviceNeed, DeviceRequest, DeviceSpec, Event, Kind, Membership, Object, Phase,
    Pod, Quantity, ResourceName, Resources, Text,
};

use super::events::difference;
use super::member::gang_name;
use super::queues::path;
use super::slices::Count;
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
            // A limit can rule a claim out.
            Resource::Queues | Resource::VolcanoQueues => {
                dirty.pods.extend(self.claims.pods().cloned());
            }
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

    /// A shared claim is charged once: to the oldest pod that it is reserved for, or else the oldest
    /// that waits for it.
    pub(super) fn choose_payers(&mut self, dirty: &mut Dirty) {
        for name in std::mem::take(&mut dirty.shared_claims) {
            let allocation = self.claim(&name).and_then(|(_, claim)| claim.allocation.as_ref());
            let rank = |user: &Text| {
                let (pod, links) = self.store.get(Resource::Pods, user)?.pod()?;
                let is_reserved = allocation.is_some_and(|it| it.users.contains(&pod.uid));
                let is_over = (pod.phase != Phase::Active, pod.terminating);
                let rank = (is_over, !is_reserved, pod.gated, pod.created, user.clone());
                (links.served || pod.node.is_some()).then_some(rank)
            };
            let users = || self.claims.users(Resource::DeviceClaims, &name);
            let payer = users().filter_map(rank).min().map(|(.., user)| user);
            if payer.as_ref() != self.claims.payers.get(&name) {
                dirty.pods.extend(users().cloned());
                match payer {
                    Some(payer) => self.claims.payers.insert(name, payer),
                    None => self.claims.payers.remove(&name),
                };
            }
        }
    }
}

/// Resolving a pod.
impl Cache {
    /// The pod with what its claims add. `known` is what the engine was last told of it.
    pub(super) fn with_devices(
        &self,
        mut pod: Arc<Pod>,
        links: &Links,
        known: Option<&Pod>,
    ) -> Arc<Pod> {
        if links.claims.is_empty() && pod.constraints.devices.is_empty() {
            return pod;
        }
        let waits = pod.node.is_none() && pod.phase == Phase::Active && !pod.terminating;
        let (mut charge, mut needs, mut unsupported) = (Resources::NONE, Vec::new(), None);
        let mut is_forgotten = false;
        for link in &links.claims {
            let field =
                |field: &str| Some(format!("{field} of resource claim {}", link.entry).into());
            let spec = match self.spec(link) {
                Some(Ok(spec)) => spec.clone(),
                Some(Err(it)) => {
                    unsupported = unsupported.or(field(it));
                    continue;
                }
                None => {
                    is_forgotten = true;
                    Arc::default()
                }
            };
            let pays = link.template.is_some() || self.payer(link) == Some(pod.name.as_str());
            for (at, request) in spec.requests.iter().enumerate() {
                for (resource, count) in self.counts(request) {
                    if !count.is_exact && self.is_limited(&pod, &resource) {
                        let name = if request.len() > 1 {
                            "firstAvailable"
                        } else {
                            "exactly.allocationMode"
                        };
                        let it = format!(
                            "under a limit on {resource}, spec.devices.requests[{at}].{name}"
                        );
                        unsupported = unsupported.or(field(&it));
                    }
                    if pays {
                        charge += &[(resource, Quantity(count.least.into()))].into_iter().collect();
                    }
                }
            }
            needs.push(self.need(&pod, links, link, spec));
        }

        let it = Arc::make_mut(&mut pod);
        // A claim and its template can go before the pod does.
        if let Some(known) = known.filter(|_| is_forgotten && !waits) {
            charge = known.requests.clone();
            charge -= &it.requests;
        }
        it.requests += &charge;
        // The claims of a pod that is bound have their devices, and say so themselves.
        let is_placed_by_us = links.served && waits;
        let constraints = Arc::make_mut(&mut it.constraints);
        constraints.devices = if is_placed_by_us { needs } else { Vec::new() };
        if is_placed_by_us {
            constraints.unsupported = constraints.unsupported.take().or(unsupported);
            it.device_claims =
                links.claims.iter().map(|it| it.claim.clone().unwrap_or_default()).collect();
        }
        pod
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

    fn payer(&self, link: &ClaimLink) -> Option<&str> {
        self.claims.payers.get(link.claim.as_ref()?).map(Text::as_str)
    }

    /// What a request comes to in each class, whichever alternative it takes.
    fn counts(&self, alternatives: &[DeviceRequest]) -> BTreeMap<ResourceName, Count> {
        let count = |class: &Text, it: &DeviceRequest| match it.count {
            _ if it.class != *class => Count { least: 0, is_exact: true },
            Some(least) => Count { least, is_exact: true },
            None => self.slices.count_all(it),
        };
        let either = |a: Count, b: Count| Count {
            least: a.least.min(b.least),
            is_exact: a.is_exact && b.is_exact && a.least == b.least,
        };
        let of = |class: &Text| {
            let count = alternatives.iter().map(|it| count(class, it)).reduce(either)?;
            Some((ResourceName::of_device_class(class), count))
        };
        alternatives.iter().filter_map(|it| of(&it.class)).collect()
    }

    /// Whether the pod's queue or one above it has a limit on the resource.
    fn is_limited(&self, pod: &Pod, resource: &ResourceName) -> bool {
        self.queue(pod).is_some_and(|name| {
            path(&self.queues.tree, &name).any(|queue| queue.limit.named(resource).is_some())
        })
    }

    fn need(
        &self,
        pod: &Pod,
        links: &Links,
        link: &ClaimLink,
        spec: Arc<DeviceSpec>,
    ) -> DeviceNeed {
        let claim = link.claim.as_ref().and_then(|name| self.claim(name));
        let allocation = claim.and_then(|(_, claim)| claim.allocation.as_ref());
        let is_own = link.template.is_some();
        let mut classes = spec.requests.iter().flatten().map(|it| &it.class);
        let missing_class = classes.find(|class| self.device_class(class).is_none());
        // Pods with claims of their own wait alike, whatever those are called.
        let name = link.claim.as_ref().filter(|_| !is_own).unwrap_or(&link.entry);
        let waits = match (claim, &link.template) {
            (None, Some(template)) => Some(format!("is not made yet from template {template}")),
            (None, None) => Some("does not exist".into()),
            (Some((_, claim)), _) if claim.deleting => Some("is being deleted".into()),
            (Some((entry, _)), Some(_))
                if entry.owner.as_ref().is_none_or(|it| it.uid != pod.uid) =>
            {
                Some("belongs to another pod".into())
            }
            _ if allocation.is_some() => None,
            _ => (missing_class
                .map(|class| format!("names device class {class}, which does not exist")))
            .or_else(|| {
                self.awaited_payer(pod, links, link)
                    .map(|it| format!("is charged to pod {it}, which starts first"))
            }),
        };
        // Somebody else has chosen the devices of a claim that is kept, and they stay.
        let is_shared = !is_own || allocation.is_some_and(|it| it.kept);
        DeviceNeed {
            shared: link.claim.clone().filter(|_| is_shared),
            spec,
            waits: waits.map(|why| format!("resource claim {name} {why}").into()),
        }
    }

    /// The pod that pays for a shared claim, unless this one starts with it. If others could have
    /// the claim allocated, they would pass the limit that keeps that one waiting.
    fn awaited_payer(&self, pod: &Pod, links: &Links, link: &ClaimLink) -> Option<&str> {
        let payer =
            self.payer(link).filter(|it| link.template.is_none() && *it != pod.name.as_str())?;
        let (_, theirs) = self.store.get(Resource::Pods, payer)?.pod()?;
        let is_solo = matches!(pod.membership, Membership::Solo { .. });
        (is_solo || gang_name(links) != gang_name(theirs)).then_some(payer)
    }

    pub(super) fn allocated_claim(&self, name: &str) -> Option<Object> {
        self.allocation(name).cloned().map(Object::DeviceClaim)
    }
}
