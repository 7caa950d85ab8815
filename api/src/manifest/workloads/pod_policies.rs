//! The objects that change a pod on its way into the cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use super::budgets::Budgets;
use super::limit_range::{LimitRanges, exceeds};
use super::pod_sets::mark;
use super::trainer::TrainingRuntime;
use crate::kubernetes::{DisruptionBudget, Priorities};
use crate::manifest::document::Document;
use crate::manifest::reader::Reader;
use crate::manifest::{Dialect, Located, ManifestError, Manifests, Scope, Unread};
use crate::{Labels, Resources, Text};

/// The most bounds of a ResourceQuota, and labels and tolerations of a RuntimeClass.
const MOST_ENTRIES: usize = 256;

#[derive(Default)]
pub(crate) struct PodPolicies {
    pub(crate) priorities: Priorities,
    pub(crate) runtimes: BTreeMap<Text, Runtime>,
    /// By namespace, unless it is the cluster's, and name.
    pub(crate) trainers: BTreeMap<(Option<Text>, Text), TrainingRuntime>,
    namespaces: BTreeMap<Text, Namespace>,
    /// Stands for a namespace of which the input says nothing.
    empty: Namespace,
}

/// A RuntimeClass.
pub(crate) struct Runtime {
    pub overhead: Resources,
    pub node_selector: Labels,
    pub tolerations: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct Namespace {
    pub limits: Option<LimitRanges>,
    pub budgets: Budgets,
    /// What each ResourceQuota lets its pods ask for.
    quotas: Vec<Located<Resources>>,
    /// Its `scheduling.volcano.sh/queue-name`.
    pub queue: Option<Located<Text>>,
}

impl PodPolicies {
    pub(crate) fn add(&mut self, document: &Document) -> Result<(), ManifestError> {
        let (kind, origin) = (document.kind(), document.origin(""));
        let namespace = if kind == "Namespace" { document.name() } else { document.namespace() };
        let namespace = self.namespaces.entry(namespace.into()).or_default();
        match kind {
            "PriorityClass" => self.priorities.insert(document.read("")?),
            "RuntimeClass" => {
                let runtime = Runtime {
                    overhead: document.read("overhead.podFixed")?,
                    node_selector: document.read("scheduling.nodeSelector")?,
                    tolerations: document.read("scheduling.tolerations")?,
                };
                if runtime.node_selector.len() + runtime.tolerations.len() > MOST_ENTRIES {
                    return Err(document
                        .error("scheduling", format!("has more than {MOST_ENTRIES} entries")));
                }
                self.runtimes.insert(document.name().into(), runtime);
            }
            "TrainingRuntime" | "ClusterTrainingRuntime" => {
                let home = (kind == "TrainingRuntime").then(|| document.namespace().into());
                let runtime = TrainingRuntime::read(document)?;
                self.trainers.extend(runtime.map(|it| ((home, document.name().into()), it)));
            }
            "LimitRange" => namespace.limits.get_or_insert_default().add(document)?,
            "PodDisruptionBudget" => {
                let budget = document.read::<DisruptionBudget>("")?.translate();
                if let Some(budget) = budget {
                    namespace.budgets.add(origin.of(budget));
                }
            }
            "ResourceQuota" => namespace.quotas.push(origin.of(quota(document)?)),
            _ => {
                let queue = mark(
                    document.get("metadata"),
                    "annotations",
                    crate::manifest::volcano::workloads::QUEUE,
                );
                namespace.queue =
                    queue.map(|it| document.origin("metadata.annotations").of(it.into()));
            }
        }
        Ok(())
    }

    pub(crate) fn namespace(&self, name: &str) -> &Namespace {
        self.namespaces.get(name).unwrap_or(&self.empty)
    }

    /// Marks the workloads that a ResourceQuota covers. If it cannot hold them all, the API
    /// server may keep back part of a gang, which no rules expect. Kueue's quota is taken either way.
    pub(crate) fn apply_quotas(&self, manifests: &mut Manifests) {
        let mut demands: BTreeMap<Text, (Resources, bool)> = BTreeMap::new();
        for workload in &mut manifests.workloads {
            workload.has_resource_quota =
                !self.namespace(workload.name.namespace()).quotas.is_empty();
            if workload.has_resource_quota && workload.dialect != Dialect::Kueue {
                let (sum, has_gang) = demands.entry(workload.name.namespace().into()).or_default();
                *sum += &workload.requests();
                *has_gang |= workload.size() > 1;
            }
        }
        for (name, (sum, _)) in demands.iter().filter(|(_, (_, has_gang))| *has_gang) {
            for quota in self.namespace(name).quotas.iter().filter(|quota| exceeds(sum, quota)) {
                let setting = format!(
                    "the ResourceQuota of {name}, which may keep back some pods of a workload"
                );
                for dialect in Reader::of_pods().map(|(dialect, _)| Some(dialect)) {
                    let unread =
                        Unread { dialect, setting: setting.clone(), scope: Scope::LeftOut };
                    manifests.unread.push(quota.origin.of(unread));
                }
            }
        }
    }
}

/// A bound on limits bounds the requests too.
fn quota(document: &Document) -> Result<Resources, ManifestError> {
    let hard: BTreeMap<String, Value> = document.read("spec.hard")?;
    if hard.len() > MOST_ENTRIES {
        return Err(document.error("spec.hard", format!("has more than {MOST_ENTRIES} entries")));
    }
    let mut bounds = Resources::NONE;
    for (key, amount) in hard {
        let name = ["requests.", "limits.", "count/"].iter().find_map(|it| key.strip_prefix(it));
        let bound: Resources =
            serde_json::from_value(serde_json::json!({name.unwrap_or(&key): amount}))
                .map_err(|cause| document.error(&format!("spec.hard.{key}"), cause))?;
        for (name, amount) in bound.iter() {
            bounds.set(name, bounds.named(name).map_or(amount, |old| old.min(amount)));
        }
    }
    Ok(bounds)
}
