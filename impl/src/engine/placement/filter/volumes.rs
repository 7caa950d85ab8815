//! Where a pod's volumes are, and which ones its unbound claims get.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Access, Mount, Node, Pod, Text, Volume, VolumeClaim};

use super::memo::Allotment;
use super::misfit::{Misfit, ensure};
use super::{Filters, Objects, node};

/// The labels by which older volumes name their zone and region, each with its successor.
const ZONE_LABELS: [(&str, &str); 2] = [
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
];

/// What must happen to one unbound claim before its pod is bound.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg(any(test, feature = "cluster"))]
pub struct Binding {
    /// The claim's `namespace/name`.
    pub claim: Text,
    /// The claim's identity.
    pub uid: quiesce_api::Uid,
    /// The volume that it gets. If absent, one is made for the pod's node.
    pub volume: Option<Text>,
    /// That volume names the claim already, though perhaps not its identity.
    pub reserved: bool,
    /// The choice is written, and only the volume controller or a provisioner is awaited.
    pub under_way: bool,
}

/// How far a claim has come.
enum Source<'a> {
    /// This volume is its own, or will be.
    Fixed(&'a Volume),
    /// It waits for a scheduler's choice.
    Open(&'a VolumeClaim),
}

impl Filters {
    pub(super) fn volumes_alone(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        let objects = &*self.objects;
        for mount in &pod.constraints.mounts {
            let elsewhere = || Misfit::VolumeElsewhere(mount.claim.clone());
            match objects.source(objects.mounted(pod, mount)?)? {
                Source::Fixed(volume) => ensure(reaches(node, volume), elsewhere)?,
                Source::Open(claim) => {
                    ensure(!is_pinned_away(claim, node), elsewhere)?;
                    let found = objects.can_make(claim, node)
                        || objects.suitable(claim).any(|volume| reaches(node, volume));
                    ensure(found, || Misfit::NoVolume(claim.name.clone()))?;
                }
            }
        }
        Ok(())
    }

    /// The pod's unbound claims must make do with what those of placed pods leave.
    pub(super) fn volumes_among_others(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        let objects = &*self.objects;
        let mut open: Vec<_> =
            pod.constraints.mounts.iter().filter_map(|it| objects.open(&it.claim)).collect();
        if open.is_empty() {
            return Ok(());
        }
        open.sort_by_key(|claim| &claim.name);
        open.dedup_by_key(|claim| &claim.name);
        let mut memo = self.memo.open();
        let allotment = memo.allotment.get_or_insert_with(|| self.allot());
        let mut matching = Matching::default();
        for claim in open {
            let elsewhere = || Misfit::VolumeElsewhere(claim.name.clone());
            let allotted = allotment.by_claim.get(&claim.name);
            if let Some(volume) = allotted.and_then(|name| objects.volumes.get(name)) {
                ensure(reaches(node, volume), elsewhere)?;
            } else if let Some(first) = self.placed.mounts.of(&claim.name).next() {
                let near = *first == node.name || is_shared(claim);
                ensure(near && objects.can_make(claim, node), elsewhere)?;
            } else if !objects.can_make(claim, node) {
                let left = |it: &&Volume| !allotment.taken.contains(&it.name) && reaches(node, it);
                let found = matching.add(&claim.name, objects.suitable(claim).filter(left));
                ensure(found, || Misfit::NoVolume(claim.name.clone()))?;
            }
        }
        Ok(())
    }

    /// What must happen to the claims of a pod that has room, before it is bound there.
    #[cfg(any(test, feature = "cluster"))]
    pub fn bindings(&self, pod: &Pod, node: &Node) -> Result<Vec<Binding>, Misfit> {
        let mut bindings = Vec::new();
        for mount in &pod.constraints.mounts {
            let claim = self.objects.mounted(pod, mount)?;
            let source = self.objects.source(claim)?;
            let elsewhere = || Misfit::VolumeElsewhere(claim.name.clone());
            let (volume, under_way) = match source {
                Source::Fixed(volume) if !reaches(node, volume) => return Err(elsewhere()),
                Source::Fixed(_) if claim.bound => continue,
                Source::Open(_) if is_pinned_away(claim, node) => return Err(elsewhere()),
                Source::Fixed(volume) => (Some(volume.name.clone()), volume.claim_uid.is_some()),
                Source::Open(_) => {
                    let mut memo = self.memo.open();
                    let allotment = memo.allotment.get_or_insert_with(|| self.allot());
                    (allotment.by_claim.get(&claim.name).cloned(), claim.selected_node.is_some())
                }
            };
            // Reported capacity may already be less by the very volume that is being made.
            let possible = under_way || volume.is_some() || self.objects.can_make(claim, node);
            ensure(possible, || Misfit::NoVolume(claim.name.clone()))?;
            bindings.push(Binding {
                claim: claim.name.clone(),
                uid: claim.uid.clone(),
                volume,
                reserved: matches!(source, Source::Fixed(_)),
                under_way,
            });
        }
        Ok(bindings)
    }

    /// Shares out the free volumes. It is a maximum matching, so that the outcome does not depend
    /// on the order in which the pods were placed.
    pub(super) fn allot(&self) -> Allotment {
        let objects = &*self.objects;
        if objects.index.free.is_empty() {
            return Allotment::default();
        }
        let users = |claim| self.placed.mounts.of(claim).filter_map(|node| self.nodes.get(node));
        let mut open: Vec<_> = self.placed.mounts.keys().filter_map(|c| objects.open(c)).collect();
        // Claims for which no volume can be made choose first.
        open.sort_by_cached_key(|claim| users(&claim.name).all(|n| objects.can_make(claim, n)));
        let mut matching = Matching::default();
        for claim in open {
            let near = |volume: &&Volume| users(&claim.name).all(|node| reaches(node, volume));
            matching.add(&claim.name, objects.suitable(claim).filter(near));
        }
        let pairs = matching.holders.iter().map(|(&it, &claim)| (claim.clone(), it.clone()));
        let by_claim = pairs.collect();
        Allotment { by_claim, taken: matching.holders.into_keys().cloned().collect() }
    }
}

impl Objects {
    fn mounted(&self, pod: &Pod, mount: &Mount) -> Result<&VolumeClaim, Misfit> {
        let own = |claim: &VolumeClaim| !mount.ephemeral || claim.owner.as_ref() == Some(&pod.uid);
        let claim = self.claims.get(&mount.claim).filter(|claim| !claim.lost && own(claim));
        claim.map(|claim| &**claim).ok_or_else(|| Misfit::ClaimMissing(mount.claim.clone()))
    }

    fn source<'a>(&'a self, claim: &'a VolumeClaim) -> Result<Source<'a>, Misfit> {
        let unbound = || Misfit::ClaimUnbound(claim.name.clone());
        if claim.bound {
            let volume = claim.volume.as_ref().and_then(|name| self.volumes.get(name));
            return volume.map(|volume| Source::Fixed(volume)).ok_or_else(unbound);
        }
        let waits = self.classes.get(&claim.wants.class).is_some_and(|class| class.waits);
        ensure(waits && claim.volume.is_none(), unbound)?;
        let mut meant = self.index.meant.of(&claim.name).filter_map(|name| self.volumes.get(name));
        let own = meant.find(|volume| {
            volume.claim_uid.as_ref().is_none_or(|uid| *uid == claim.uid) && holds(volume, claim)
        });
        Ok(own.map_or(Source::Open(claim), |volume| Source::Fixed(volume)))
    }

    pub(super) fn open(&self, claim: &Text) -> Option<&VolumeClaim> {
        match self.source(self.claims.get(claim)?) {
            Ok(Source::Open(claim)) => Some(claim),
            _ => None,
        }
    }

    /// The free volumes that would do for the claim, smallest first. Once a volume is being made
    /// for it, there are none.
    fn suitable<'a>(&'a self, claim: &'a VolumeClaim) -> impl Iterator<Item = &'a Volume> {
        let free = self.index.free.of(&claim.wants.class);
        let free = free.take_while(|_| claim.selected_node.is_none());
        free.filter_map(|(_, name)| self.volumes.get(name)).map(|it| &**it).filter(|volume| {
            holds(volume, claim)
                && volume.offers.access.is_superset(&claim.wants.access)
                && claim.selector.matches(&volume.labels)
        })
    }

    fn can_make(&self, claim: &VolumeClaim, node: &Node) -> bool {
        let Some(class) = self.classes.get(&claim.wants.class) else { return false };
        let Some(driver) = &class.provisioner else { return false };
        let reports = self.drivers.get(driver).is_some_and(|driver| driver.reports_capacity);
        let reported = self.index.capacities.of(&class.name);
        let mut enough = (reported.filter_map(|name| self.capacities.get(name)))
            .filter(|capacity| capacity.bytes >= claim.wants.bytes)
            .filter_map(|capacity| capacity.nodes.as_ref());
        node::meets(node, class.topologies.as_deref())
            && (!reports || enough.any(|nodes| nodes.matches(&node.labels)))
    }
}

fn holds(volume: &Volume, claim: &VolumeClaim) -> bool {
    let (offers, wants) = (&volume.offers, &claim.wants);
    offers.bytes >= wants.bytes
        && offers.block == wants.block
        && offers.attributes == wants.attributes
}

/// A gang whose members share an unbound claim could never start if all had to be on the node
/// for which the volume is made. Each is bound only once the volume exists and is in its reach.
fn is_shared(claim: &VolumeClaim) -> bool {
    [Access::ReadOnlyMany, Access::ReadWriteMany].iter().any(|it| claim.wants.access.contains(it))
}

fn is_pinned_away(claim: &VolumeClaim, node: &Node) -> bool {
    claim.selected_node.as_ref().is_some_and(|it| *it != node.name) && !is_shared(claim)
}

fn reaches(node: &Node, volume: &Volume) -> bool {
    let label = |key: &str| node.labels.get(key);
    let within = |key: &str, value: Option<&Text>| {
        let zones = volume.labels.get(key);
        zones.is_none_or(|zones| value.is_some_and(|it| zones.split("__").any(|zone| zone == it)))
    };
    let in_zone = |(old, new): &(&str, &str)| {
        within(old, label(old).or(label(new))) && within(new, label(new))
    };
    // A node with none of these labels is taken to be in a cluster of one zone.
    let zoneless = || ZONE_LABELS.iter().all(|(old, new)| label(old).or(label(new)).is_none());
    node::meets(node, volume.node_affinity.as_deref())
        && (ZONE_LABELS.iter().all(in_zone) || zoneless())
}

/// Claims matched with volumes.
#[derive(Default)]
struct Matching<'a> {
    choices: BTreeMap<&'a Text, Vec<&'a Text>>,
    /// For each volume that is taken, its claim.
    holders: BTreeMap<&'a Text, &'a Text>,
}

impl<'a> Matching<'a> {
    /// Finds the claim one of the volumes, moving earlier claims to others if that helps.
    fn add(&mut self, claim: &'a Text, volumes: impl Iterator<Item = &'a Volume>) -> bool {
        self.choices.insert(claim, volumes.map(|volume| &volume.name).collect());
        self.augment(claim, &mut BTreeSet::new())
    }

    fn augment(&mut self, claim: &'a Text, tried: &mut BTreeSet<&'a Text>) -> bool {
        let choices = self.choices[claim].clone();
        let free = choices.iter().copied().find(|volume| !self.holders.contains_key(volume));
        let found = free.or_else(|| {
            let mut taken = choices.into_iter();
            taken.find(|volume| tried.insert(volume) && self.augment(self.holders[volume], tried))
        });
        let Some(volume) = found else { return false };
        self.holders.insert(volume, claim);
        true
    }
}
