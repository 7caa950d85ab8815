//! Limits on mounting: `ReadWriteOncePod`, and the disks that a node can take.

use std::collections::BTreeSet;

use quiesce_api::{Access, Disk, Mount, Node, Pod};

use super::misfit::{Misfit, ensure};
use super::{Filters, Objects};

impl Filters {
    pub(super) fn sole_use(&self, pod: &Pod) -> Result<(), Misfit> {
        for Mount { claim, .. } in &pod.constraints.mounts {
            let known = self.objects.claims.get(claim);
            let sole = known.is_some_and(|it| it.wants.access.contains(&Access::ReadWriteOncePod));
            let in_use = self.placed.mounts.of(claim).next().is_some();
            ensure(!(sole && in_use), || Misfit::ClaimInUse(claim.clone()))?;
        }
        Ok(())
    }

    pub(super) fn attach_limits(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        let objects = &*self.objects;
        if pod.constraints.mounts.is_empty() {
            return Ok(());
        }
        let Some(limits) = objects.limits.get(node.name.as_str()) else { return Ok(()) };
        let mut disks: BTreeSet<_> =
            self.pods_on(&node.name).flat_map(|other| objects.disks(other)).collect();
        let new: Vec<_> = objects.disks(pod).filter(|disk| !disks.contains(disk)).collect();
        let attached = objects.index.attached.of(&node.name);
        disks.extend(attached.filter_map(|volume| objects.volumes.get(volume)?.disk.clone()));
        disks.extend(new.iter().cloned());
        for Disk { driver, .. } in &new {
            let count = disks.iter().filter(|disk| disk.driver == *driver).count();
            let fits = limits.limits.get(driver).is_none_or(|limit| count <= *limit as usize);
            ensure(fits, || Misfit::AttachLimit(driver.clone()))?;
        }
        Ok(())
    }
}

impl Objects {
    /// The disks that a pod attaches. A claim without a volume stands for the one it will get.
    fn disks(&self, pod: &Pod) -> impl Iterator<Item = Disk> {
        pod.constraints.mounts.iter().filter_map(|mount| {
            let claim = self.claims.get(&mount.claim)?;
            match claim.volume.as_ref().and_then(|volume| self.volumes.get(volume)) {
                Some(volume) => volume.disk.clone(),
                None => {
                    let driver = self.classes.get(&claim.wants.class)?.provisioner.clone()?;
                    Some(Disk { driver, handle: claim.name.clone() })
                }
            }
        })
    }
}
