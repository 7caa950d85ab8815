//! What a pod template becomes once the cluster has filled in its defaults.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Form;
use super::limit_range::fill;
use super::pod_sets::{PodSet, place};
use super::reading::Reading;
use crate::manifest::document::join;
use crate::manifest::{Dialect, ManifestError, Role, Scope, Unread};
use crate::{Pod, Resources, kubernetes};

/// At which point a template is looked at. Defaults apply in another order at each.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    /// In a Workload of Kueue, before any pod exists.
    Workload,
    /// As a pod that the API server has accepted.
    Pod,
}

impl Reading<'_> {
    /// A template after LimitRanges and its RuntimeClass have had their say. Its priority is
    /// only what is written.
    pub fn complete(
        &mut self,
        set: &PodSet,
        stage: Stage,
    ) -> Result<kubernetes::Pod, ManifestError> {
        let mut template = set.template.clone();
        if !template["spec"]["containers"][0].is_object() {
            return Err(self.document.error(&join(&set.path, "spec.containers"), "is missing"));
        }
        self.parse(set, &template)?;
        let limits = self.pod_policies.namespace(self.document.namespace()).limits.as_ref();
        let mut is_allowed = true;
        for list in ["containers", "initContainers"] {
            let containers = place(&mut template, &["spec", list]).and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                if stage == Stage::Pod {
                    request_limits(container);
                }
                is_allowed &= limits.is_none_or(|limits| limits.apply(container));
            }
        }
        if let Some(spec) = place(&mut template, &["spec"]) {
            if stage == Stage::Workload {
                request_limits(spec);
            }
            self.add_runtime(set, stage, spec);
        }
        let (pod, requests) = self.parse(set, &template)?;
        if limits.is_some_and(|limits| limits.is_unclear) {
            self.note_unread(&set.path, "its namespace's LimitRanges disagree, or bound a ratio");
        } else if !is_allowed || limits.is_some_and(|limits| !limits.allows(&requests)) {
            self.note_unread(&set.path, "a LimitRange refuses these pods");
        }
        Ok(pod)
    }

    /// A template as it stands, and what it asks for.
    pub fn parse(
        &self,
        set: &PodSet,
        template: &Value,
    ) -> Result<(kubernetes::Pod, Resources), ManifestError> {
        let document = self.document;
        let mut pod: kubernetes::Pod = serde::Deserialize::deserialize(template)
            .map_err(|cause| document.error(&set.path, cause))?;
        pod.metadata.namespace = document.namespace().into();
        let requests = pod
            .requests()
            .map_err(|error| document.error(&join(&set.path, &error.field), error.cause))?;
        Ok((pod, requests))
    }

    fn add_runtime(&mut self, set: &PodSet, stage: Stage, spec: &mut Value) {
        let class = set.spec("runtimeClassName");
        let has_overhead = spec["overhead"].as_object().is_some_and(|it| !it.is_empty());
        // The API server has dealt with a pod that it has stored.
        if class.is_empty() || has_overhead || self.is_stored_pod() {
            return;
        }
        let Some(runtime) = self.pod_policies.runtimes.get(class) else {
            let remark =
                format!("the RuntimeClass {class}, which may add overhead, is not in the input");
            return self.note_unread(&join(&set.path, "spec.runtimeClassName"), &remark);
        };
        spec["overhead"] = json!(runtime.overhead);
        if stage == Stage::Pod {
            for (key, value) in &runtime.node_selector {
                if let Some(it) = place(spec, &["nodeSelector", key]) {
                    *it = json!(value);
                }
            }
            let own = spec["tolerations"].as_array().into_iter().flatten();
            spec["tolerations"] = own.chain(&runtime.tolerations).cloned().collect();
        }
    }

    pub fn is_stored_pod(&self) -> bool {
        self.form == Form::Pod
            && self.document.has("metadata.uid")
            && self.document.has("metadata.creationTimestamp")
    }

    /// The pods of a template as a scheduler of pods meets them.
    pub fn scheduled(&mut self, set: &PodSet) -> Result<(kubernetes::Pod, Role), ManifestError> {
        let mut pod = self.complete(set, Stage::Pod)?;
        if !self.pod_policies.priorities.resolve(&mut pod.spec) {
            let path = join(&set.path, "spec.priorityClassName");
            return Err(self.missing_class("PriorityClass", &pod.spec.priority_class_name, &path));
        }
        if self.form != Form::Pod && !pod.spec.node_name.is_empty() {
            self.note_unread(&join(&set.path, "spec.nodeName"), "no scheduler places these pods");
        }
        if self.form == Form::Job {
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                pod.metadata.labels.insert(key.into(), self.document.name().into());
            }
        } else if self.form == Form::JobSet {
            let labels =
                [("jobset-name", self.document.name()), ("replicatedjob-name", set.name.as_str())];
            let labels =
                labels.map(|(key, it)| (format!("jobset.sigs.k8s.io/{key}").into(), it.into()));
            pod.metadata.labels.extend(labels);
        }
        let mut role = role(&pod, set.count);
        let budgets = &self.pod_policies.namespace(self.document.namespace()).budgets;
        if let Some(budget) = budgets.selecting(&pod.metadata.labels) {
            role.has_budget = true;
            let setting = format!(
                "PodDisruptionBudget {}, which selects {}",
                budget.name.name(),
                self.name()
            );
            let unread =
                Unread { dialect: Some(Dialect::Quiesce), setting, scope: Scope::Workloads };
            self.outcome.unread.push(budget.origin.of(unread));
        }
        Ok((pod, role))
    }

    pub fn missing_class(&self, kind: &str, class: &str, path: &str) -> ManifestError {
        self.document.error(path, format!("the {kind} {class} is missing from the input"))
    }
}

fn request_limits(holder: &mut Value) {
    let limits = holder["resources"]["limits"].clone();
    fill(holder, "requests", &limits);
}

pub(crate) fn role(template: &kubernetes::Pod, replicas: u32) -> Role {
    let mut pod = template.describe(true);
    // Each replica has slices of its own, so a template cannot stand for them all.
    if !pod.topology.domains.is_empty() {
        Arc::make_mut(&mut pod.constraints).unsupported.get_or_insert("topology slices".into());
    }
    let system = ["system-cluster-critical", "system-node-critical"];
    let mut ordinary = template.clone();
    ordinary.spec.priority = None;
    Role {
        critical: system.contains(&template.spec.priority_class_name.as_str())
            || template.metadata.namespace() == "kube-system",
        preemptable: !ordinary.describe(false).protected,
        has_cooldown: template.metadata.mark("volcano.sh/cooldown-time").is_some(),
        pod: Pod {
            priority: pod.priority,
            requests: pod.requests,
            gated: pod.gated,
            never_evicts: pod.never_evicts,
            protected: pod.protected,
            topology: pod.topology,
            constraints: pod.constraints,
            ..Pod::default()
        },
        ..Role::plain(pod.role, replicas, 0, Resources::NONE)
    }
}
