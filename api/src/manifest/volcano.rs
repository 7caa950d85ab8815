//! Volcano's queues and its scheduler's configuration.

use std::collections::BTreeMap;

use serde_json::Value;

use super::document::Document;
use super::{Dialect, Located, ManifestError, Manifests};
use crate::kubernetes::{VolcanoQueue, volcano_limit};
use crate::{QueueName, Resources};

/// Volcano's part of the input, workloads aside.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// The scheduler's configuration.
    pub config: Option<Located<Config>>,
    /// The queues, without `root`.
    pub queues: Vec<Located<Queue>>,
}

/// A queue, in Volcano's own terms.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Queue {
    /// Its name.
    pub name: QueueName,
    /// `spec.parent`, unless that is `root`.
    pub parent: Option<QueueName>,
    /// `spec.weight`, at least 1.
    pub weight: u32,
    /// `spec.priority`.
    pub priority: i32,
    /// `spec.guarantee.resource`.
    pub guarantee: Resources,
    /// `spec.deserved`.
    pub deserved: Resources,
    /// `spec.capability`.
    pub capability: Resources,
    /// `spec.reclaimable`.
    pub reclaimable: bool,
    /// Its state is `Open`, or it has none.
    pub open: bool,
}

/// `volcano-scheduler.conf`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The actions of a session, in order.
    pub actions: Located<Vec<String>>,
    /// The plugins, tier by tier.
    pub tiers: Vec<Vec<Located<Plugin>>>,
    /// Arguments of actions: each action's name, with the key and value of one argument.
    pub arguments: Vec<Located<(String, String, Value)>>,
}

/// An entry of a tier.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plugin {
    /// Its name.
    pub name: String,
    /// Its switches, such as `enablePreemptable`, as far as they are written.
    pub switches: BTreeMap<String, bool>,
    /// Its arguments.
    pub arguments: BTreeMap<String, Value>,
}

impl Queue {
    /// The queue that Volcano's scheduler creates if it is not there.
    pub fn implicit() -> Self {
        Self {
            name: QueueName::DEFAULT,
            parent: None,
            weight: 1,
            priority: 0,
            guarantee: Resources::NONE,
            deserved: Resources::NONE,
            capability: Resources::NONE,
            reclaimable: true,
            open: true,
        }
    }

    /// The queue as Quiesce serves it.
    pub fn served(&self) -> crate::Queue {
        let mut guaranteed = self.deserved.clone();
        guaranteed.raise_to(&self.guarantee);
        crate::Queue {
            name: self.name.clone(),
            parent: self.parent.clone(),
            weight: self.weight,
            reserved: self.guarantee.clone(),
            guaranteed,
            limit: volcano_limit(&self.capability),
            reclaimable: self.reclaimable,
            closed: !self.open,
            namespaces: None,
        }
    }
}

pub(super) fn add_queue(
    document: &Document,
    manifests: &mut Manifests,
) -> Result<(), ManifestError> {
    let queue: VolcanoQueue = document.read("")?;
    let Some(served) = queue.translate() else {
        manifests.skip_any(Dialect::Volcano, document, &["spec.guarantee.resource"]);
        return Ok(());
    };
    if served.weight > u16::MAX.into() {
        return Err(document.error("spec.weight", "is above 65535"));
    }
    let spec = queue.spec;
    for (path, amounts) in
        [("spec.guarantee", &spec.guarantee.resource), ("spec.deserved", &spec.deserved)]
    {
        let mut limits = spec.capability.positive();
        if let Some((resource, _)) = limits.find(|(resource, limit)| amounts.get(resource) > *limit)
        {
            return Err(document.error(path, format!("{resource} is above spec.capability")));
        }
    }
    // Only plugins that are not modelled read `affinity`, and nothing reads the other three.
    let known = [
        "weight",
        "priority",
        "guarantee",
        "deserved",
        "capability",
        "reclaimable",
        "parent",
        "affinity",
        "dequeueStrategy",
        "extendClusters",
        "type",
    ];
    manifests.skip_any(Dialect::Volcano, document, &document.other_fields("spec", &known));
    manifests.skip_any(
        Dialect::Volcano,
        document,
        &document.other_fields("spec.guarantee", &["resource"]),
    );
    manifests.volcano.queues.push(document.origin("").of(Queue {
        name: served.name,
        parent: served.parent,
        weight: served.weight.max(1),
        priority: spec.priority,
        guarantee: spec.guarantee.resource,
        deserved: spec.deserved,
        capability: spec.capability,
        reclaimable: served.reclaimable,
        open: !served.closed,
    }));
    Ok(())
}

pub(super) fn add_config(
    document: &Document,
    manifests: &mut Manifests,
) -> Result<(), ManifestError> {
    if let Some(earlier) = &manifests.volcano.config {
        let cause = format!("Volcano's scheduler is already configured at {}", earlier.origin);
        return Err(document.error("", cause));
    }
    let actions: String = document.read("actions")?;
    if actions.trim().is_empty() {
        return Err(document.error("actions", "is missing"));
    }
    let actions = actions.split(',').map(|action| action.trim().to_owned()).collect();
    let mut tiers = Vec::new();
    for tier in document.items("tiers")? {
        let plugins = document.items(&format!("{tier}.plugins"))?;
        tiers.push(plugins.iter().map(|path| plugin(document, path)).collect::<Result<_, _>>()?);
    }
    let mut arguments = Vec::new();
    for path in document.items("configurations")? {
        let action: String = document.read(&format!("{path}.name"))?;
        let given: BTreeMap<String, Value> = document.read(&format!("{path}.arguments"))?;
        arguments.extend(
            given
                .into_iter()
                .map(|(key, value)| document.origin(&path).of((action.clone(), key, value))),
        );
    }
    let config = Config { actions: document.origin("actions").of(actions), tiers, arguments };
    manifests.volcano.config = Some(document.origin("").of(config));
    Ok(())
}

fn plugin(document: &Document, path: &str) -> Result<Located<Plugin>, ManifestError> {
    let name: String = document.read(&format!("{path}.name"))?;
    if name.is_empty() {
        return Err(document.error(path, "the plugin has no name"));
    }
    let mut switches = BTreeMap::new();
    for switch in document.other_fields(path, &["name", "arguments"]) {
        let key = switch.rsplit('.').next().unwrap_or_default();
        switches.insert(key.to_owned(), document.read(&switch)?);
    }
    let arguments = document.read(&format!("{path}.arguments"))?;
    Ok(document.origin(path).of(Plugin { name, switches, arguments }))
}
