//! The Workloads that Kueue makes of an object.

use super::priority::Class;
use crate::manifest::document::join;
use crate::manifest::kueue::gates::is_on;
use crate::manifest::workloads::Form;
use crate::manifest::workloads::pod_sets::{PodSet, count, mark};
use crate::manifest::workloads::reading::{NO_PODS, Reading, Sharing};
use crate::manifest::workloads::template::{Stage, role};
use crate::manifest::{Dialect, ManifestError, Workload};
use crate::{GangId, Resources};

const QUEUE: &str = "kueue.x-k8s.io/queue-name";
const GROUP: &str = "kueue.x-k8s.io/pod-group-name";
const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
const FEWEST: &str = "kueue.x-k8s.io/job-min-parallelism";
const DEFAULT: &str = "default";

/// What Kueue admits of an object.
#[derive(Clone, Copy)]
pub(crate) enum ManagedPart<'a> {
    /// The object itself, through this LocalQueue.
    Whole(&'a str),
    /// Nothing: it is suspended for good, since it has no queue.
    Held,
    /// The Jobs or pods that the object makes, each for itself.
    Offspring,
}

impl<'a> Reading<'a> {
    pub fn managed_part(&mut self, sets: &[PodSet]) -> Option<ManagedPart<'a>> {
        if self.form == Form::Workload {
            return Some(ManagedPart::Whole(self.document.text("spec.queueName")));
        }
        let managed_jobs = &self.installation.kueue;
        let label = self.mark("labels", QUEUE);
        if !managed_jobs.manages(self.document.namespace(), self.manifests) {
            self.outcome.skip_reason = label.map(|_| "Kueue does not manage its namespace");
            return None;
        }
        let has_integration = !matches!(
            self.form,
            Form::Pod
                | Form::ReplicaSet
                | Form::DaemonSet
                | Form::VolcanoJob
                | Form::VolcanoGroup
                | Form::Coscheduling
        );
        if has_integration && managed_jobs.integrates(self.document.kind()) {
            match label.or(self.default_queue()) {
                Some(queue) => return Some(ManagedPart::Whole(queue)),
                None if managed_jobs.manages_unlabelled && self.form != Form::Deployment => {
                    return Some(ManagedPart::Held);
                }
                None => {}
            }
        } else if label.is_some() && !managed_jobs.integrates(self.document.kind()) {
            self.outcome.skip_reason = Some("Kueue's integration for its kind is off");
        }
        let is_taken = |set| self.pods_queue(set).is_some() || self.jobs_queue(set).is_some();
        sets.iter().any(is_taken).then_some(ManagedPart::Offspring)
    }

    /// The LocalQueue of a new object that names none.
    fn default_queue(&self) -> Option<&'static str> {
        let key = (self.document.namespace().into(), DEFAULT.into());
        self.manifests.kueue.local_queues.contains_key(&key).then_some(DEFAULT)
    }

    /// The LocalQueue of pods whose owner Kueue does not manage.
    fn pods_queue<'s>(&self, set: &'s PodSet) -> Option<&'s str> {
        // Kueue's webhook has seen a stored pod, and marked it if it took it.
        let is_taken = match self.is_stored_pod() {
            true => set.mark("labels", "kueue.x-k8s.io/managed").is_some(),
            false => self.installation.kueue.integrates("Pod"),
        };
        set.mark("labels", QUEUE).or(self.default_queue()).filter(|_| is_taken)
    }

    /// The LocalQueue of the Jobs of a JobSet that Kueue does not manage.
    fn jobs_queue(&self, set: &PodSet) -> Option<&'a str> {
        let is_taken = self.form == Form::JobSet && self.installation.kueue.integrates("Job");
        mark(self.document.get(&set.owner), "labels", QUEUE)
            .or(self.default_queue())
            .filter(|_| is_taken)
    }

    pub fn read_for_kueue(
        &mut self,
        managed: ManagedPart,
        sets: &[PodSet],
    ) -> Result<(), ManifestError> {
        let prebuilt = "kueue.x-k8s.io/prebuilt-workload-name";
        match managed {
            ManagedPart::Held | ManagedPart::Whole("") => {
                self.outcome.skip_reason = Some("Kueue holds it back: it has no queue")
            }
            _ if sets.iter().all(|set| set.size() == 0) => {
                _ = self.outcome.skip_reason.get_or_insert(NO_PODS)
            }
            ManagedPart::Whole(_)
                if self
                    .mark("labels", prebuilt)
                    .or(self.mark("annotations", prebuilt))
                    .is_some() =>
            {
                self.leave_out(
                    Dialect::Kueue,
                    "metadata",
                    "it runs as a Workload that is made apart",
                );
            }
            ManagedPart::Whole(queue) if self.form == Form::Deployment => {
                self.read_pods(&sets[0], queue, true)?;
            }
            ManagedPart::Whole(queue) => {
                self.check_admitted(sets);
                let class = self.priority_class("metadata");
                let workload = self.workload(queue, class, sets, Stage::Workload)?;
                match self.form {
                    Form::LeaderWorkerSet => {
                        self.push_copies(&workload, count(self.document, "spec.replicas", 1)?)
                    }
                    _ => self.push(workload, Sharing::Alone),
                }
            }
            ManagedPart::Offspring if !self.form.is_plain() => {
                self.leave_out(Dialect::Kueue, "", "Kueue admits its pods one by one");
            }
            ManagedPart::Offspring => {
                for set in sets.iter().filter(|set| set.size() > 0) {
                    self.read_offspring(set)?;
                }
            }
        }
        Ok(())
    }

    /// Kueue writes the flavor's labels and the admitted size into a job that it starts, and takes
    /// them back when it evicts it. An export does not tell them from the job's own.
    fn check_admitted(&mut self, sets: &[PodSet]) {
        let suspends = ["spec.suspend", "spec.runPolicy.suspend"];
        if !self.document.has("metadata.uid")
            || suspends.iter().all(|it| self.document.get(it) != false)
        {
            return;
        }
        if self.mark("annotations", FEWEST).is_some() {
            self.note_unread("spec.parallelism", "Kueue may have lowered it");
        }
        let flavors = &self.manifests.kueue.flavors;
        for set in sets.iter().filter(|_| flavors.len() > 1) {
            let selector = &set.template["spec"]["nodeSelector"];
            let mut labels = flavors.values().flat_map(|flavor| flavor.labels.iter());
            if labels.any(|(key, value)| selector[key.as_str()] == value.as_str()) {
                self.note_unread(&join(&set.path, "spec.nodeSelector"), "Kueue may have added it");
            }
        }
    }

    fn read_offspring(&mut self, set: &PodSet) -> Result<(), ManifestError> {
        if let Some(queue) = self.jobs_queue(set) {
            let job = [PodSet { controllers: 1, ..set.clone() }];
            let mut workload =
                self.workload(queue, self.priority_class(&set.owner), &job, Stage::Workload)?;
            workload.name = GangId::new(format!("{}-{}", workload.name, set.name));
            self.push_copies(&workload, set.controllers);
            if mark(self.document.get(&set.owner), "annotations", FEWEST).is_some() {
                self.note_unread(&format!("{}.annotations.{FEWEST}", set.owner), "");
            }
        } else if let Some(queue) = self.pods_queue(set) {
            if self.installation.kueue.selects_pods {
                self.note_unread(&set.path, "integrations.podOptions may exclude these pods");
            }
            self.read_pods(set, queue, false)?;
        }
        Ok(())
    }

    /// Pods that are admitted singly, or in the group that they name. `is_whole` tells that Kueue
    /// manages their Deployment.
    fn read_pods(
        &mut self,
        set: &PodSet,
        queue: &str,
        is_whole: bool,
    ) -> Result<(), ManifestError> {
        let metadata = join(&set.path, "metadata");
        // With the gate on, the default class is written into a Deployment, and from there to its pods.
        let is_preset = is_whole && self.default_priority().is_some();
        let class = self.priority_class("metadata").filter(|_| is_whole);
        let class = class.or(self.priority_class(&metadata).filter(|_| !is_preset));
        let one = [PodSet { count: 1, controllers: 1, ..set.clone() }];
        let mut workload = self.workload(queue, class, &one, Stage::Pod)?;
        let Some(group) = set.mark("annotations", GROUP).or(set.mark("labels", GROUP)) else {
            match self.form {
                Form::Pod => self.push(workload, Sharing::Alone),
                _ => self.push_copies(&workload, set.size()),
            }
            return Ok(());
        };
        let size =
            set.mark("annotations", GROUP_SIZE).and_then(|it| it.parse().ok()).filter(|it| *it > 0);
        let cause =
            format!("a pod of a group needs a positive number in the annotation {GROUP_SIZE}");
        workload.min = size.ok_or_else(|| self.document.error(&metadata, cause))?;
        workload.name = GangId::within(self.document.namespace(), group);
        let (replicas, sharing) =
            match set.mark("annotations", "kueue.x-k8s.io/pod-group-fast-admission") {
                Some("true") => (workload.min, Sharing::FirstForAll),
                _ => (set.size(), Sharing::ByName),
            };
        workload.roles[0].replicas = replicas;
        self.push(workload, sharing);
        Ok(())
    }

    fn workload(
        &mut self,
        queue: &str,
        class: Option<Class>,
        sets: &[PodSet],
        stage: Stage,
    ) -> Result<Workload, ManifestError> {
        let mut workload = Workload {
            priority: self.priority(class, sets)?,
            comes_back: self.comes_back(),
            min: 0,
            ..Workload::new(self.name(), Dialect::Kueue, queue.into())
        };
        for set in sets.iter().filter(|set| set.size() > 0) {
            let mut role = role(&self.complete(set, stage)?, set.size());
            role.name = set.name.clone();
            role.pod.requests = self.charged(queue, &role.pod.requests);
            role.fewest = self.fewest(set, stage)?;
            self.read_topology(set, &mut role.pod.topology);
            workload.min = workload.min.saturating_add(role.fewest.unwrap_or(role.replicas));
            workload.roles.push(role);
            if !set.template["spec"]["resourceClaims"][0].is_null() {
                self.note_unread(&join(&set.path, "spec.resourceClaims"), "");
            }
        }
        Ok(workload)
    }

    fn charged(&self, queue: &str, requests: &Resources) -> Resources {
        let (managed_jobs, objects) = (&self.installation.kueue, &self.manifests.kueue);
        let charged = managed_jobs.transformations.apply(requests);
        let local = objects.local_queues.get(&(self.document.namespace().into(), queue.into()));
        let Some(declared) = local.and_then(|local| managed_jobs.declared.get(&local.queue)) else {
            return charged;
        };
        let kept = charged.iter().filter(|(name, _)| declared.contains(*name));
        kept.map(|(name, amount)| (name.clone(), amount)).collect()
    }

    /// How few pods of a set Kueue may admit instead of all.
    fn fewest(&self, set: &PodSet, stage: Stage) -> Result<Option<u32>, ManifestError> {
        let (path, fewest) = match self.form {
            Form::Workload => {
                let path = format!("{}minCount", set.path.trim_end_matches("template"));
                let fewest: Option<u32> = self.document.read(&path)?;
                (path, fewest)
            }
            Form::Job if stage == Stage::Workload => {
                let written = mark(self.document.get(&set.owner), "annotations", FEWEST);
                (
                    format!("{}.annotations.{FEWEST}", set.owner),
                    written.map(|it| it.parse().unwrap_or(0)),
                )
            }
            _ => return Ok(None),
        };
        if fewest.is_some_and(|it| it == 0 || it > set.size()) {
            return Err(self
                .document
                .error(&path, format!("must be a number from 1 to {}", set.size())));
        }
        Ok(fewest.filter(|it| *it < set.size() && is_on("PartialAdmission", self.manifests)))
    }
}
