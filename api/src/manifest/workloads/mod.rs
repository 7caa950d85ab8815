//! Gathers pods and pod templates into gangs, as the schedulers' webhooks and controllers do.

mod app_wrapper;
mod budgets;
mod fields;
mod form;
mod gangs;
mod limit_range;
mod pod_policies;
pub(super) mod pod_sets;
mod ray;
pub(super) mod reading;
pub(super) mod template;
mod trainer;

use std::collections::BTreeSet;

pub(crate) use form::Form;
use gangs::Gangs;
pub(crate) use pod_policies::PodPolicies;
use reading::Reading;

use super::document::Document;
use super::install::Installation;
use super::inventory::Disposition;
use super::kinds::Category;
use super::{ManifestError, Manifests, Scope};
use crate::{Phase, kubernetes};

/// The namespace, kind and name of an object.
type Identity<'a> = (&'a str, &'a str, &'a str);

struct Collector<'a> {
    installation: &'a Installation,
    pod_policies: &'a PodPolicies,
    gangs: Gangs,
    /// Every object that may be a workload.
    present: BTreeSet<Identity<'a>>,
    /// Those whose pods are accounted for.
    accounted: BTreeSet<Identity<'a>>,
}

/// Adds the workloads, and returns the position and disposition of each object that may be one.
pub(crate) fn collect(
    kinds: &[Category],
    documents: &[Document],
    installation: &Installation,
    pod_policies: &PodPolicies,
    manifests: &mut Manifests,
) -> Result<Vec<(usize, Disposition)>, ManifestError> {
    let form = |(at, category): (usize, &Category)| match category {
        Category::Workload(form) => Some((at, *form)),
        _ => None,
    };
    let mut objects: Vec<_> = kinds.iter().enumerate().filter_map(form).collect();
    objects.sort_by_key(|(_, form)| form.stage());
    let mut collector = Collector {
        installation,
        pod_policies,
        gangs: Gangs::default(),
        present: objects.iter().map(|(at, _)| identity(&documents[*at])).collect(),
        accounted: BTreeSet::new(),
    };
    let mut dispositions = Vec::new();
    for (at, form) in objects {
        dispositions.push((at, collector.add(form, &documents[at], manifests)?));
    }
    collector.gangs.finish(manifests);
    pod_policies.apply_quotas(manifests);
    Ok(dispositions)
}

impl<'a> Collector<'a> {
    fn add(
        &mut self,
        form: Form,
        document: &'a Document,
        manifests: &mut Manifests,
    ) -> Result<Disposition, ManifestError> {
        if form == Form::Scaler {
            return Ok(self.add_scaler(document, manifests));
        }
        let disposition = if owners(document).any(|owner| self.accounted.contains(&owner)) {
            Disposition::PassedOver("counted with its owner")
        } else if has_ended(document) {
            Disposition::PassedOver("finished or inactive")
        } else if self.is_derived(form, document) {
            return Ok(Disposition::PassedOver("counted with its owner"));
        } else {
            let job = (form == Form::CronJob).then(|| pod_sets::scheduled_job(document));
            let (form, read) = job.as_ref().map_or((form, document), |(form, job)| (*form, job));
            let labelled = pod_sets::with_default_labels(form, read);
            let read = labelled.as_ref().unwrap_or(read);
            let spare = self.gangs.spare_copies();
            let mut reading =
                Reading::new(form, read, self.installation, self.pod_policies, manifests, spare);
            reading.run()?;
            if job.is_some() {
                reading.note_further_jobs(document);
            }
            let outcome = reading.outcome;
            let disposition = outcome.disposition();
            self.gangs.add(outcome, read, manifests)?;
            if ![Disposition::Read, Disposition::PassedOver(reading::NO_PODS)]
                .contains(&disposition)
            {
                if form == Form::Pod {
                    take_room(document, manifests)?;
                }
                return Ok(disposition);
            }
            if matches!(form, Form::VolcanoGroup | Form::Coscheduling) {
                return Ok(disposition);
            }
            disposition
        };
        self.accounted.insert(identity(document));
        Ok(disposition)
    }

    /// Whether Volcano's controller made this PodGroup for a workload, from which it follows.
    fn is_derived(&self, form: Form, group: &Document) -> bool {
        let makes_pods =
            |(_, kind, _): &Identity| ["ReplicaSet", "StatefulSet", "Job"].contains(kind);
        form == Form::VolcanoGroup
            && group.name().starts_with("podgroup-")
            && owners(group).filter(makes_pods).any(|owner| self.present.contains(&owner))
    }

    fn add_scaler(&self, scaler: &Document, manifests: &mut Manifests) -> Disposition {
        let path =
            if scaler.has("spec.targetRef") { "spec.targetRef" } else { "spec.scaleTargetRef" };
        let target = scaler.get(path);
        let (kind, name) = (target["kind"].as_str(), target["name"].as_str());
        let target = (scaler.namespace(), kind.unwrap_or("Deployment"), name.unwrap_or_default());
        if !self.accounted.contains(&target) {
            return Disposition::PassedOver("scales no workload that is read");
        }
        manifests.note_unread(
            None,
            Scope::LeftOut,
            scaler,
            path,
            "only the size that is written is checked",
        );
        Disposition::NOT_UNDERSTOOD
    }
}

fn identity(document: &Document) -> Identity<'_> {
    (document.namespace(), document.kind(), document.name())
}

fn owners(document: &Document) -> impl Iterator<Item = Identity<'_>> {
    let owners = document.get("metadata.ownerReferences").as_array().into_iter().flatten();
    owners.filter_map(|it| Some((document.namespace(), it["kind"].as_str()?, it["name"].as_str()?)))
}

/// A bound pod that no batch scheduler would move still takes room on its node.
fn take_room(pod: &Document, manifests: &mut Manifests) -> Result<(), ManifestError> {
    let pod = pod.read::<kubernetes::Pod>("")?.describe(false);
    if let Some(node) = pod.node.filter(|_| pod.phase == Phase::Active) {
        *manifests.foreign.entry(node).or_default() += &pod.requests;
    }
    Ok(())
}

/// Whether an exported workload will never ask for room again.
fn has_ended(document: &Document) -> bool {
    let over =
        ["Succeeded", "Failed", "Complete", "Completed", "Finished", "Aborted", "Terminated"];
    let conditions = document.get("status.conditions").as_array().into_iter().flatten();
    let held = conditions.filter(|c| c["status"] == "True").filter_map(|c| c["type"].as_str());
    let phases = ["status.phase", "status.state.phase", "status.jobDeploymentStatus"];
    held.chain(phases.map(|path| document.text(path))).any(|state| over.contains(&state))
        || document.get("spec.active") == false
}
