//! Quiesce's queues, and the pods that name it, read as the scheduler reads them.

use super::document::{Document, join};
use super::inventory::Disposition;
use super::reader::{InstallReader, Keywords, PodReader, QueueNames, Reader};
use super::volcano::workloads::MINIMUM;
use super::workloads::pod_sets::PodSet;
use super::workloads::reading::{Reading, Sharing};
use super::{Dialect, ManifestError, Manifests, Workload, parents, volcano};
use crate::{Membership, kubernetes};

pub(super) const READER: Reader = Reader {
    dialect: Dialect::Quiesce,
    name: "Quiesce",
    kinds: &[("quiesce.dev", "Queue", &["v1alpha1"])],
    read: read_queue,
    other_kinds: &[],
    further_kinds: &[],
    cluster_scoped: &["Queue"],
    refuse_cycles,
    queue_names: QueueNames {
        kinds: &[("quiesce.dev", "Queue")],
        paths: &["metadata.name", "spec.parent"],
        concerns: None,
    },
    // Its pods are translated by the scheduler's own code, which reads every mark that it heeds.
    understands_mark: |_, _, _| true,
    pods: Some(PodReader { scheduler_name: "quiesce", read: |it, set| it.read_for_quiesce(set) }),
    keywords: Keywords {
        names: &["quiesce"],
        settings: &[&["quiesce.dev/v1"]],
        workloads: &[&["schedulerName", "quiesce"]],
        queue_marks: &[],
        keys: &[],
        is_own_group: |group| group == "quiesce.dev",
    },
    install: InstallReader { charts: &["quiesce"], ..InstallReader::NONE },
};

/// Quiesce serves Volcano's queues too, unless one of its own has the name.
fn refuse_cycles(manifests: &Manifests) -> Result<(), ManifestError> {
    volcano::refuse_cycles(manifests)?;
    let served = manifests.volcano.queues.iter().map(|it| (&it.name, (&it.parent, &it.origin)));
    let own = manifests.queues.iter().map(|it| (&it.name, (&it.parent, &it.origin)));
    parents::refuse("Queue", &served.chain(own).collect())
}

fn read_queue(
    document: &Document,
    manifests: &mut Manifests,
) -> Result<Disposition, ManifestError> {
    let fields = [
        "parent",
        "weight",
        "reserved",
        "guaranteed",
        "limit",
        "reclaimable",
        "allowedNamespaces",
        "minRunTime",
    ];
    if let Some(path) = document.other_fields("spec", &fields).first() {
        return Err(
            document.error(path, format!("unknown field; a Queue has {}", fields.join(", ")))
        );
    }
    let queue = document.read::<kubernetes::Queue>("")?.translate();
    if let Some(fault) = queue.pool_fault() {
        return Err(document.error("spec", fault));
    }
    let above =
        queue.limit.iter().find(|(resource, limit)| queue.guaranteed.get(resource) > *limit);
    if let Some((resource, _)) = above {
        return Err(document.error("spec.limit", format!("{resource} is below the guarantee")));
    }
    manifests.queues.push(document.origin("").of(queue));
    Ok(Disposition::Read)
}

impl Reading<'_> {
    fn read_for_quiesce(&mut self, set: &PodSet) -> Result<(), ManifestError> {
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
