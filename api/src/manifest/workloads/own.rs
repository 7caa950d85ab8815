//! Pods that name Quiesce, read as the scheduler reads them.

use super::pod_sets::PodSet;
use super::reading::{Reading, Sharing};
use super::volcano::MINIMUM;
use crate::Membership;
use crate::manifest::document::join;
use crate::manifest::{Dialect, ManifestError, Workload};

impl Reading<'_> {
    pub fn read_for_quiesce(&mut self, set: &PodSet) -> Result<(), ManifestError> {
        let (mut pod, role) = self.scheduled(set)?;
        // The owner's minimum reaches the scheduler in the PodGroup that Volcano's controller makes.
        if let Some(min) = self.owners_annotation(set, MINIMUM) {
            pod.metadata.annotations.entry(MINIMUM.into()).or_insert(min.into());
        }
        let mut gang = Workload {
            priority: role.pod.priority,
            comes_back: self.comes_back(),
            roles: vec![role],
            ..Workload::new(self.name(), Dialect::Quiesce, pod.metadata.queue())
        };
        match pod.describe(true).membership {
            Membership::Group { gang: name } => {
                (gang.name, gang.roles[0].replicas) = (name, set.size());
                self.push(gang, Sharing::Member(join(&set.path, "metadata")));
            }
            // A name with a colon is made of the owner's.
            Membership::Labelled { gang: name, min, .. } if !name.as_str().contains(':') => {
                (gang.name, gang.min, gang.roles[0].replicas) = (name, min, set.size());
                self.push(gang, Sharing::ByName);
            }
            Membership::Labelled { min, .. } => self.push_by_owner(Workload { min, ..gang }, set),
            _ => self.push_by_owner(Workload { undeclared: true, ..gang }, set),
        }
        Ok(())
    }
}
