//! A Volcano Job, with the defaults and checks of its webhook and the pods of its controller.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::manifest::document::join;
use crate::manifest::workloads::pod_sets::{PodSet, count};
use crate::manifest::workloads::reading::{Reading, Sharing};
use crate::manifest::{ManifestError, Reaction, Role, Workload};
use crate::{Resources, RoleName};

const DEFAULT_RETRIES: u32 = 3;

/// The labels and annotations of a Job that override those of its pods.
const HANDED_DOWN: [&str; 2] = ["volcano.sh/preemptable", "volcano.sh/cooldown-time"];

impl Reading<'_> {
    pub fn read_volcano_job(&mut self, sets: &[PodSet]) -> Result<(), ManifestError> {
        let document = self.document;
        let mut job = self.group()?;
        let of_the_job = self.reaction("spec.policies")?;
        let (mut names, mut as_written) = (BTreeSet::new(), Vec::new());
        for (at, set) in sets.iter().enumerate() {
            let task = format!("spec.tasks[{at}]");
            let name = match document.read::<String>(&join(&task, "name"))?.as_str() {
                "" => RoleName::new(format!("default{at}")),
                name => name.into(),
            };
            let (_, mut role) = self.volcano_role(&self.as_created(set, &name, &job))?;
            role.min = count(document, &join(&task, "minAvailable"), set.count)?;
            if role.min > set.count {
                let cause = format!("is above the task's {} replicas", set.count);
                return Err(document.error(&join(&task, "minAvailable"), cause));
            }
            if !names.insert(name.clone()) {
                return Err(document.error(&join(&task, "name"), "another task has this name"));
            }
            role.name = name;
            role.on_eviction =
                self.reaction(&join(&task, "policies"))?.or(of_the_job).unwrap_or_default();
            self.check_scheduler(set);
            if set.count > 0 {
                as_written.push(Role { min: role.min, ..self.as_written(set)? });
                job.roles.push(role);
            }
        }
        if job.roles.is_empty() {
            return Err(document.error("spec.tasks", "the job has no task with replicas"));
        }
        job.min = match document.read("spec.minAvailable")? {
            0 => job.roles.iter().fold(0u32, |sum, role| sum.saturating_add(role.min)),
            min => min,
        };
        if u64::from(job.min) > job.size() {
            let cause =
                format!("{} is above the {} replicas of all tasks together", job.min, job.size());
            return Err(document.error("spec.minAvailable", cause));
        }
        if job.min == 0 {
            self.note_unread("spec.minAvailable", super::workloads::NO_MINIMUM);
            job.min = 1;
        }
        job.min_resources = Some(Workload { roles: as_written, ..job.clone() }.minimum_requests());
        job.retries =
            Some(document.read("spec.maxRetry")?).filter(|it| *it > 0).unwrap_or(DEFAULT_RETRIES);
        job.awaits_admission = true;
        self.push(job, Sharing::Alone);
        Ok(())
    }

    /// A task's template with what the controller adds from the Job.
    fn as_created(&self, set: &PodSet, task: &RoleName, job: &Workload) -> PodSet {
        let mut created = set.clone();
        if set.spec("priorityClassName").is_empty() {
            created.set(
                &["spec", "priorityClassName"],
                self.document.text("spec.priorityClassName").into(),
            );
        }
        for (part, key) in
            HANDED_DOWN.iter().flat_map(|key| [("annotations", key), ("labels", key)])
        {
            if let Some(value) = self.mark(part, key) {
                created.set(&["metadata", part, key], value.into());
            }
        }
        let labels = [
            ("volcano.sh/job-name", self.document.name()),
            ("volcano.sh/job-namespace", self.document.namespace()),
            ("volcano.sh/queue-name", job.queue.as_str()),
            ("volcano.sh/task-spec", task.as_str()),
        ];
        for (key, value) in labels {
            created.set(&["metadata", "labels", key], value.into());
        }
        created
    }

    /// A task as the controller counts it for `minResources`: with only the requests and the
    /// priority class that its template spells out.
    fn as_written(&self, set: &PodSet) -> Result<Role, ManifestError> {
        fn drop_limits(holder: &mut Value) {
            if let Some(Value::Object(resources)) = holder.get_mut("resources") {
                resources.remove("limits");
            }
        }
        let mut template = set.template.clone();
        for list in ["/spec/containers", "/spec/initContainers"] {
            let containers = template.pointer_mut(list).and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                drop_limits(container);
            }
        }
        if let Some(spec) = template.get_mut("spec") {
            drop_limits(spec);
        }
        let requests: Resources = self.parse(set, &template)?.1;
        let priority = self.pod_policies.priorities.value(set.spec("priorityClassName"));
        Ok(Role::plain(set.name.clone(), set.count, priority.unwrap_or(0), requests))
    }

    fn check_scheduler(&mut self, set: &PodSet) {
        let (name, path) = match set.spec("schedulerName") {
            "" => (self.document.text("spec.schedulerName"), "spec.schedulerName".into()),
            name => (name, join(&set.path, "spec.schedulerName")),
        };
        if name == "default-scheduler" && !self.installation.is_volcano(name) {
            self.note_unread(&path, "another scheduler places these pods");
        }
    }

    /// What the first policy for an eviction does, if there is one.
    fn reaction(&mut self, policies: &str) -> Result<Option<Reaction>, ManifestError> {
        let mut first = None;
        for path in self.document.items(policies)? {
            let policy = self.document.get(&path);
            let events =
                policy["events"].as_array().into_iter().flatten().chain([&policy["event"]]);
            let has = |event: &str| events.clone().any(|it| it == event);
            let is_timed = !policy["timeout"].is_null();
            if has("Unknown") || has("PodPending") && is_timed {
                self.note_unread(&path, "a policy for a job that waits for room");
            }
            if !has("PodEvicted") && !has("*") {
                continue;
            }
            let reaction = match policy["action"].as_str().unwrap_or_default() {
                "RestartJob" => Some(Reaction::RestartJob),
                "RestartTask" => Some(Reaction::RestartRole),
                "AbortJob" | "CompleteJob" | "TerminateJob" => Some(Reaction::EndJob),
                _ => None,
            };
            if reaction.is_none() || is_timed {
                self.note_unread(&path, "this reaction to an eviction is not modelled");
            }
            first.get_or_insert(reaction.unwrap_or_default());
        }
        Ok(first)
    }
}
