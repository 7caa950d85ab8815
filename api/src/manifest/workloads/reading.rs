//! The reading of one object: which scheduler takes it, and what it comes to.

use super::pod_sets::{self, PodSet, mark};
use super::{Form, PodPolicies};
use crate::GangId;
use crate::manifest::document::Document;
use crate::manifest::install::Installation;
use crate::manifest::inventory::Disposition;
use crate::manifest::reader::Reader;
use crate::manifest::{
    Dialect, Located, ManifestError, Manifests, Reaction, Scope, Unread, Workload,
};

/// How many like workloads one object may stand for, as a Deployment does under Kueue.
const MOST_COPIES: u32 = 100;

pub(crate) const NO_PODS: &str = "it has no pods";

pub(crate) struct Reading<'a> {
    pub form: Form,
    pub document: &'a Document,
    pub installation: &'a Installation,
    pub pod_policies: &'a PodPolicies,
    pub manifests: &'a Manifests,
    /// How many more copies of workloads the whole input may make.
    spare_copies: u32,
    pub outcome: Outcome,
}

/// What an object comes to.
#[derive(Default)]
pub(crate) struct Outcome {
    pub gangs: Vec<Gang>,
    /// What is not known about these gangs.
    pub unread_of_gangs: Vec<Located<String>>,
    /// What is not known about anything else.
    pub unread: Vec<Located<Unread>>,
    /// Why there is no gang, unless the object is simply another scheduler's.
    pub skip_reason: Option<&'static str>,
}

pub(crate) struct Gang {
    pub workload: Workload,
    pub sharing: Sharing,
}

/// Whether other objects have pods in the same gang.
#[derive(PartialEq)]
pub(crate) enum Sharing {
    Alone,
    /// The pods of every object that gives this name.
    ByName,
    /// The same, but the first object speaks for all.
    FirstForAll,
    /// It is a PodGroup, which pods join.
    Group,
    /// The pods join a PodGroup, which they name at this path.
    Member(String),
}

impl Outcome {
    pub fn disposition(&self) -> Disposition {
        match self.skip_reason {
            _ if !self.gangs.is_empty() => Disposition::Read,
            Some(skip_reason) => Disposition::PassedOver(skip_reason),
            None => Disposition::PassedOver("its pods are for no batch scheduler"),
        }
    }
}

impl<'a> Reading<'a> {
    pub fn new(
        form: Form,
        document: &'a Document,
        installation: &'a Installation,
        pod_policies: &'a PodPolicies,
        manifests: &'a Manifests,
        spare_copies: u32,
    ) -> Self {
        let outcome = Outcome::default();
        Self { form, document, installation, pod_policies, manifests, spare_copies, outcome }
    }

    pub fn run(&mut self) -> Result<(), ManifestError> {
        let sets = match self.form {
            Form::TrainJob => self.trainers_sets()?,
            form => pod_sets::of(form, self.document, "")?,
        };
        let managed = self.managed_part(&sets);
        let schedulers: Vec<_> = sets.iter().map(|set| self.scheduler(set)).collect();
        let names = |dialect| schedulers.contains(&Some(dialect));
        let is_volcanos =
            matches!(self.form, Form::VolcanoJob | Form::VolcanoGroup | Form::Coscheduling);
        let is_served = is_volcanos || self.form.is_plain() && names(Dialect::Quiesce);
        match managed {
            Some(managed) if !is_served => {
                self.read_for_kueue(managed, &sets)?;
                for (dialect, _) in Reader::of_pods() {
                    if names(dialect) && self.form.is_plain() {
                        self.leave_out(dialect, "", "Kueue decides when its pods start");
                    }
                }
            }
            _ => {
                if managed.is_some() {
                    self.leave_out(Dialect::Kueue, "", "it is read for the scheduler of its pods");
                }
                self.read_for_scheduler(&sets, &schedulers)?;
            }
        }
        if !self.form.is_plain() && !is_volcanos && self.form != Form::Workload {
            // An operator may be started so that it gives all of its pods to a gang scheduler.
            let is_operated = !matches!(self.form, Form::DaemonSet);
            for (dialect, _) in Reader::of_pods() {
                if is_operated || names(dialect) {
                    self.leave_out(
                        dialect,
                        "",
                        "its controller decides on its pods and their group",
                    );
                }
            }
        }
        self.check_fields(&sets);
        Ok(())
    }

    fn read_for_scheduler(
        &mut self,
        sets: &[PodSet],
        schedulers: &[Option<Dialect>],
    ) -> Result<(), ManifestError> {
        match self.form {
            Form::VolcanoJob => return self.read_volcano_job(sets),
            Form::VolcanoGroup | Form::Coscheduling => return self.read_group(),
            form if !form.is_plain() => return Ok(()),
            _ => {}
        }
        for (set, scheduler) in sets.iter().zip(schedulers) {
            match scheduler.and_then(|dialect| Reader::of(dialect).pods.as_ref()) {
                Some(_) if set.size() == 0 => self.outcome.skip_reason = Some(NO_PODS),
                Some(reader) => (reader.read)(self, set)?,
                None => {}
            }
        }
        Ok(())
    }

    fn scheduler(&self, set: &PodSet) -> Option<Dialect> {
        let name = set.spec("schedulerName");
        let named = Reader::of_pods().find(|(_, pods)| pods.scheduler_name == name);
        named.map(|(dialect, _)| dialect).or(self.is_for_volcano(set).then_some(Dialect::Volcano))
    }

    /// One of the object's own `labels` or `annotations`.
    pub fn mark(&self, part: &str, key: &str) -> Option<&'a str> {
        mark(self.document.get("metadata"), part, key)
    }

    pub fn name(&self) -> GangId {
        GangId::within(self.document.namespace(), self.document.name())
    }

    /// The name of the object that re-creates it, if it is a pod and has one.
    pub fn controller(&self) -> Option<&'a str> {
        let mut owners = self.document.get("metadata.ownerReferences").as_array()?.iter();
        owners.find(|owner| self.form == Form::Pod && owner["controller"] == true)?["name"].as_str()
    }

    pub fn comes_back(&self) -> bool {
        self.form != Form::Pod || self.controller().is_some()
    }

    /// Notes something unknown about the object's gangs.
    pub fn note_unread(&mut self, path: &str, remark: &str) {
        self.outcome
            .unread_of_gangs
            .push(self.document.origin(path).of(self.document.remark(path, remark)));
    }

    /// Notes that a scheduler may have workloads from this object that its rules do not get.
    pub fn leave_out(&mut self, dialect: Dialect, path: &str, remark: &str) {
        let setting = self.document.remark(path, remark);
        let unread = Unread { dialect: Some(dialect), setting, scope: Scope::LeftOut };
        self.outcome.unread.push(self.document.origin(path).of(unread));
        self.outcome.skip_reason.get_or_insert("left out, if it is a workload of this scheduler");
    }

    /// A CronJob is read as one Job. It may have several at once, and replaces one that has ended.
    pub fn note_further_jobs(&mut self, cron: &Document) {
        let mut roles = self.outcome.gangs.iter().flat_map(|gang| &gang.workload.roles);
        let policy = "spec.concurrencyPolicy";
        let (path, remark) = if self.outcome.gangs.is_empty() {
            return;
        } else if !["Forbid", "Replace"].contains(&cron.text(policy)) {
            (policy, "its Jobs may pile up, and only one is checked")
        } else if roles.any(|role| role.on_eviction != Reaction::ReplacePod) {
            ("spec.schedule", "evictions can end its Job, and the next one is not checked")
        } else {
            return;
        };
        let unread =
            Unread { dialect: None, setting: cron.remark(path, remark), scope: Scope::LeftOut };
        self.outcome.unread.push(cron.origin(path).of(unread));
    }

    pub fn push(&mut self, workload: Workload, sharing: Sharing) {
        self.outcome.gangs.push(Gang { workload, sharing });
    }

    /// Adds like workloads, numbered from 0.
    pub fn push_copies(&mut self, workload: &Workload, copies: u32) {
        let kept = copies.min(MOST_COPIES).min(self.spare_copies);
        self.spare_copies -= kept;
        if kept < copies {
            let remark = format!("only {kept} of its {copies} like workloads are checked");
            self.leave_out(workload.dialect, "", &remark);
        }
        for index in 0..kept {
            let name = GangId::new(format!("{}-{index}", workload.name));
            self.push(Workload { name, ..workload.clone() }, Sharing::Alone);
        }
    }
}
