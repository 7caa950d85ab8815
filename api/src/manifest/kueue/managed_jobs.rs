//! Which objects Kueue's Configuration has it manage.

use std::collections::{BTreeMap, BTreeSet};

use super::gates::is_on;
use super::transformations::Transformations;
use crate::kubernetes::LabelSelector;
use crate::manifest::document::Document;
use crate::manifest::{Dialect, ManifestError, Manifests, Scope};
use crate::{QueueName, ResourceName, Selector, Text};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The part of the Configuration that turns objects into Workloads. The default stands for a
/// Configuration that is not in the input.
#[derive(Default)]
pub(crate) struct ManagedJobs {
    /// The kinds that it has an integration for, in lower case; every kind if absent.
    frameworks: Option<BTreeSet<String>>,
    /// The namespaces that it manages; all but the system's and its own if absent.
    namespaces: Option<Selector>,
    home: Option<Text>,
    /// `manageJobsWithoutQueueName`.
    pub manages_unlabelled: bool,
    /// It has `podOptions`, whose selectors are not read.
    pub selects_pods: bool,
    /// `quotaCheckStrategy` is `IgnoreUndeclared`.
    ignores_undeclared: bool,
    /// The resources that each ClusterQueue has quota for, if others are ignored.
    pub declared: BTreeMap<QueueName, BTreeSet<ResourceName>>,
    pub transformations: Transformations,
}

/// How [`ManagedJobs`] spells the integration of a kind, or one of `integrations.frameworks`.
pub(crate) fn framework(name: &str) -> String {
    name.rsplit('/').next().unwrap_or_default().to_lowercase()
}

impl ManagedJobs {
    pub(crate) fn read(
        config: &Document,
        manifests: &mut Manifests,
    ) -> Result<Self, ManifestError> {
        let mut own: Vec<String> = config.read("integrations.frameworks")?;
        if own.is_empty() {
            own.push("batch/job".into());
        }
        // These are written `Kind.version.group`.
        let external: Vec<String> = config.read("integrations.externalFrameworks")?;
        let external = external.iter().filter_map(|it| it.split('.').next());
        let namespaces: Option<LabelSelector> = config.read("managedJobsNamespaceSelector")?;
        if config.has("resources.deviceClassMappings") {
            manifests.note_unread(
                Some(Dialect::Kueue),
                Scope::Workloads,
                config,
                "resources.deviceClassMappings",
                "",
            );
        }
        Ok(Self {
            frameworks: Some(
                own.iter().map(String::as_str).chain(external).map(framework).collect(),
            ),
            namespaces: namespaces.as_ref().map(LabelSelector::translate),
            home: config.read("namespace")?,
            manages_unlabelled: config.read("manageJobsWithoutQueueName")?,
            selects_pods: config.has("integrations.podOptions"),
            ignores_undeclared: config.text("resources.quotaCheckStrategy") == "IgnoreUndeclared",
            declared: BTreeMap::new(),
            transformations: Transformations::read(config, manifests)?,
        })
    }

    /// Called once the queues and the feature gates are known.
    pub(crate) fn finish(&mut self, manifests: &Manifests) {
        if self.ignores_undeclared && is_on("QuotaCheckStrategy", manifests) {
            for pool in manifests.kueue.queues.iter().map(|queue| &queue.pool) {
                let resources = pool.quotas.iter().map(|quota| quota.resource.clone());
                self.declared
                    .insert(pool.name.clone(), resources.chain([ResourceName::PODS]).collect());
            }
        }
    }

    pub fn integrates(&self, kind: &str) -> bool {
        self.frameworks.as_ref().is_none_or(|all| all.contains(&framework(kind)))
    }

    /// Of a Namespace that is not in the input only the name is known. It is taken to have the
    /// labels that Kueue asks for.
    pub fn manages(&self, namespace: &str, manifests: &Manifests) -> bool {
        let Some(selector) = &self.namespaces else {
            return !["kube-system", self.home.as_deref().unwrap_or("kueue-system")]
                .contains(&namespace);
        };
        let labels = manifests.namespaces.get(namespace);
        selector.0.iter().all(|requirement| match labels {
            _ if requirement.key == NAME_LABEL => requirement.accepts(Some(&namespace.into())),
            Some(labels) => requirement.accepts(labels.get(&requirement.key)),
            None => true,
        })
    }
}
