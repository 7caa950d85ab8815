//! Volcano's PodGroups: those that are written, and those that its controller makes for pods.

use crate::kubernetes::{self, Metadata, PodSpec};
use crate::manifest::document::join;
use crate::manifest::workloads::Form;
use crate::manifest::workloads::pod_sets::{PodSet, mark};
use crate::manifest::workloads::reading::{Reading, Sharing};
use crate::manifest::{Dialect, ManifestError, Role, Scope, Unread, Workload};
use crate::{GangId, QueueName, Resources, RoleName};

pub(crate) const GROUP: &str = "scheduling.k8s.io/group-name";
pub(crate) const QUEUE: &str = "scheduling.volcano.sh/queue-name";
pub(crate) const MINIMUM: &str = "scheduling.volcano.sh/group-min-member";
const WAITING_TIME: &str = "volcano.sh/sla-waiting-time";
pub(crate) const NO_MINIMUM: &str = "a minimum of 0 is not modelled";

impl<'a> Reading<'a> {
    /// Volcano may be installed under any name.
    pub fn is_for_volcano(&self, set: &PodSet) -> bool {
        match set.spec("schedulerName") {
            "" | "default-scheduler" => self.installation.is_volcano("default-scheduler"),
            name => set.mark("annotations", GROUP).is_some() || self.installation.is_volcano(name),
        }
    }

    /// Pods of any controller but Volcano's own.
    pub fn read_for_volcano(&mut self, set: &PodSet) -> Result<(), ManifestError> {
        let (pod, role) = self.volcano_role(set)?;
        let queue = set.mark("annotations", QUEUE).map_or(QueueName::DEFAULT, Into::into);
        let mut gang = Workload {
            priority: pod.spec.priority.unwrap_or(0),
            comes_back: self.comes_back(),
            roles: vec![role],
            ..Workload::new(self.name(), Dialect::Volcano, queue)
        };
        if let Some(group) = set.mark("annotations", GROUP) {
            gang.name = GangId::within(self.document.namespace(), group);
            gang.roles[0].replicas = set.size();
            self.push(gang, Sharing::Member(join(&set.path, "metadata")));
            return Ok(());
        }
        // The queue is read only from the pod, and the minimum only from its owner.
        let min = self.owners_annotation(set, MINIMUM).and_then(|it| it.parse::<i32>().ok());
        if min == Some(0) {
            self.note_unread(&format!("{}.annotations.{MINIMUM}", set.owner), NO_MINIMUM);
        }
        (gang.min, gang.undeclared) = (min.unwrap_or(1).max(1).unsigned_abs(), min.is_none());
        gang.min_resources = Some(gang.minimum_requests());
        gang.has_waiting_time = self.owners_annotation(set, WAITING_TIME).is_some();
        self.move_to_namespaces_queue(&mut gang);
        self.push_by_owner(gang, set);
        Ok(())
    }

    pub fn volcano_role(&mut self, set: &PodSet) -> Result<(kubernetes::Pod, Role), ManifestError> {
        let (pod, mut role) = self.scheduled(set)?;
        role.name =
            pod.metadata.mark("volcano.sh/task-spec").map(RoleName::new).unwrap_or_default();
        let priority =
            set.mark("annotations", "volcano.sh/task-priority").and_then(|it| it.parse().ok());
        role.pod.priority = priority.unwrap_or(role.pod.priority);
        Ok((pod, role))
    }

    /// An annotation of the controller of these pods. A Deployment hands its own down.
    pub fn owners_annotation(&self, set: &PodSet, key: &str) -> Option<&'a str> {
        mark(self.document.get(&set.owner), "annotations", key).filter(|_| self.form != Form::Pod)
    }

    /// Adds one gang for each controller of these pods.
    pub fn push_by_owner(&mut self, mut gang: Workload, set: &PodSet) {
        if let Some(owner) = self.controller() {
            gang.name = GangId::within(self.document.namespace(), owner);
            self.push(gang, Sharing::ByName);
        } else if self.form == Form::JobSet {
            gang.name = GangId::new(format!("{}-{}", gang.name, set.name));
            self.push_copies(&gang, set.controllers);
        } else {
            self.push(gang, Sharing::Alone);
        }
    }

    /// A PodGroup of Volcano or of scheduler-plugins, without its pods.
    pub fn read_group(&mut self) -> Result<(), ManifestError> {
        let mut group = self.group()?;
        let min: u32 = self.document.read("spec.minMember")?;
        if self.form == Form::Coscheduling {
            group.dialect = Dialect::Quiesce;
        } else if min == 0 {
            self.note_unread("spec.minMember", NO_MINIMUM);
        }
        let min_resources = self.document.read::<Option<Resources>>("spec.minResources")?;
        let is_real =
            |name: &str| !["requests.", "limits.", "count/"].iter().any(|p| name.starts_with(p));
        let real = |all: Resources| {
            all.positive()
                .filter(|(r, _)| is_real(r.as_str()))
                .map(|(r, a)| (r.clone(), a))
                .collect()
        };
        // It comes back if any pod that joins it does.
        let group = Workload {
            min: min.max(1),
            min_resources: min_resources.map(real),
            comes_back: false,
            ..group
        };
        self.push(group, Sharing::Group);
        Ok(())
    }

    /// What a PodGroup and a Volcano Job both say.
    pub fn group(&mut self) -> Result<Workload, ManifestError> {
        let document = self.document;
        let queue = match document.read::<String>("spec.queue")?.as_str() {
            "" if self.form == Form::Coscheduling => document.read::<Metadata>("metadata")?.queue(),
            "" => QueueName::DEFAULT,
            queue => queue.into(),
        };
        let mut class = PodSpec::default();
        class.priority_class_name = document.read("spec.priorityClassName")?;
        if !self.pod_policies.priorities.resolve(&mut class) {
            return Err(self.missing_class(
                "PriorityClass",
                &class.priority_class_name,
                "spec.priorityClassName",
            ));
        }
        let mut group = Workload {
            priority: class.priority.unwrap_or(0),
            has_waiting_time: [WAITING_TIME, "sla-waiting-time"]
                .iter()
                .any(|key| self.mark("annotations", key).is_some()),
            ..Workload::new(self.name(), Dialect::Volcano, queue)
        };
        if self.form != Form::Coscheduling {
            self.move_to_namespaces_queue(&mut group);
        }
        Ok(group)
    }

    /// The webhook for this is on by default in Volcano's binary, and off in its chart. Unless the
    /// input says which holds, the annotation is believed, but no pass rests on it.
    fn move_to_namespaces_queue(&mut self, group: &mut Workload) {
        let Some(queue) = &self.pod_policies.namespace(self.document.namespace()).queue else {
            return;
        };
        let moves = self.installation.moves_groups;
        if group.queue != QueueName::DEFAULT || queue.value == "default" || moves == Some(false) {
            return;
        }
        group.queue = QueueName::new(&queue.value);
        // The webhook sees only a new group. For these kinds the controller may write it again.
        let is_rewritten =
            matches!(self.form, Form::Deployment | Form::ReplicaSet | Form::StatefulSet);
        if moves.is_none() || is_rewritten {
            let why = match moves {
                None => "where it stays unless the webhook /podgroups/mutate is on",
                Some(_) => "to which Volcano's controller may put it back",
            };
            let setting = format!("{} in the queue default, {why}", group.name);
            self.outcome.unread.push(queue.origin.of(Unread {
                dialect: None,
                setting,
                scope: Scope::LeftOut,
            }));
        }
    }
}
