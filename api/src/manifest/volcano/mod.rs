//! Volcano's queues, its scheduler's configuration, and its workloads.

mod flags;
mod install;
mod job;
mod marks;
pub(super) mod workloads;

use std::collections::BTreeMap;

use serde_json::Value;

use super::document::Document;
use super::inventory::Disposition;
use super::kinds::Category;
use super::reader::{Keywords, PodReader, QueueNames, Reader};
use super::workloads::Form;
use super::{Dialect, Located, ManifestError, Manifests, parents};
use crate::kubernetes::{VolcanoQueue, volcano_limit};
use crate::{QueueName, Resources, Text};

pub(super) const API_GROUP: &str = "scheduling.volcano.sh";
const BATCH_GROUP: &str = "batch.volcano.sh";
/// How the configuration of Volcano's agent scheduler is named. That scheduler never evicts.
pub(super) const AGENT_CONF: &str = "agent-scheduler";

pub(super) const READER: Reader = Reader {
    dialect: Dialect::Volcano,
    name: "Volcano",
    kinds: &[(API_GROUP, "Queue", &["v1beta1"])],
    read: |document, manifests| add_queue(document, manifests).map(|()| Disposition::Read),
    other_kinds: &[
        (API_GROUP, "PodGroup", &["v1beta1"], Category::Workload(Form::VolcanoGroup)),
        (BATCH_GROUP, "Job", &["v1alpha1"], Category::Workload(Form::VolcanoJob)),
    ],
    further_kinds: &[(BATCH_GROUP, "CronJob", &["v1alpha1"], Category::Workload(Form::CronJob))],
    cluster_scoped: &["Queue"],
    refuse_cycles,
    queue_names: QueueNames {
        kinds: &[(API_GROUP, "Queue")],
        paths: &["metadata.name", "spec.parent"],
        // Quiesce serves these queues too.
        concerns: None,
    },
    understands_mark: |key, _, manifests| marks::is_understood(key, manifests),
    pods: Some(PodReader { scheduler_name: "volcano", read: |it, set| it.read_for_volcano(set) }),
    keywords: Keywords {
        names: &["volcano"],
        settings: &[
            &["scheduling.volcano.sh/v1"],
            &["scheduler_config"],
            &["actions", "tiers", "plugins"],
        ],
        workloads: &[
            &["scheduling.volcano.sh/queue-name"],
            &["batch.volcano.sh/v1"],
            &["schedulerName", "volcano"],
        ],
        queue_marks: &[workloads::QUEUE],
        keys: &["deserved", "reclaimable"],
        is_own_group: |group| group.ends_with("volcano.sh"),
    },
    install: install::READER,
};

/// Annotations whose amounts Volcano adds to a node's.
const OVERSUBSCRIPTION: [&str; 2] =
    ["volcano.sh/oversubscription-cpu", "volcano.sh/oversubscription-memory"];

/// Volcano's part of the input, workloads aside.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// The scheduler's configuration.
    #[doc(hidden)]
    pub config: Option<Located<Config>>,
    /// The queues, without `root`.
    pub queues: Vec<Located<Queue>>,
    /// The queue `root`, which stands for the whole cluster.
    pub root: Option<Located<Queue>>,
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
    /// `spec.affinity`.
    #[doc(hidden)]
    pub affinity: Option<Affinity>,
    /// The annotation `volcano.sh/hierarchy`: its path in the tree of the drf plugin, below `root`.
    /// Each step has its weight from `volcano.sh/hierarchy-weights`, in thousandths.
    #[doc(hidden)]
    pub drf_path: Vec<(Text, u64)>,
}

/// The groups of nodes that a queue seeks and avoids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Affinity {
    /// `nodeGroupAffinity`.
    pub near: NodeGroups,
    /// `nodeGroupAntiAffinity`.
    pub far: NodeGroups,
}

/// Values of the nodes' label [`NODE_GROUP`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct NodeGroups {
    /// `requiredDuringSchedulingIgnoredDuringExecution`.
    pub required: Vec<Text>,
    /// `preferredDuringSchedulingIgnoredDuringExecution`.
    pub preferred: Vec<Text>,
}

/// The label that puts a node into a group.
#[doc(hidden)]
pub const NODE_GROUP: &str = "volcano.sh/nodegroup-name";

#[doc(hidden)]
impl Objects {
    /// A queue, and then those above it as far as they are there, without `root`.
    pub fn lineage<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> {
        let parent = |child: &&Queue| {
            let name = child.parent.as_ref()?;
            self.queues.iter().map(|queue| &queue.value).find(|queue| queue.name == *name)
        };
        std::iter::successors(Some(queue), parent).take(self.queues.len().max(1))
    }

    fn plugins(&self) -> impl Iterator<Item = &Located<Plugin>> {
        self.config.iter().flat_map(|config| config.tiers.iter().flatten())
    }

    /// Whether the configuration has a plugin of this name.
    pub fn has_plugin(&self, name: &str) -> bool {
        self.plugins().any(|plugin| plugin.name == name)
    }

    /// Whether the configuration has a plugin of this name with `enableHierarchy`.
    pub fn has_hierarchy(&self, plugin: &str) -> bool {
        self.plugins()
            .find(|other| other.name == plugin)
            .is_some_and(|plugin| plugin.switches.get("enableHierarchy") == Some(&true))
    }
}

/// `volcano-scheduler.conf`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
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
#[doc(hidden)]
pub struct Plugin {
    /// Its name.
    pub name: String,
    /// Its switches, such as `enablePreemptable`, as far as they are written.
    pub switches: BTreeMap<String, bool>,
    /// Its arguments.
    pub arguments: BTreeMap<String, Value>,
}

#[doc(hidden)]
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
            affinity: None,
            drf_path: Vec::new(),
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
            min_run_time: None,
        }
    }
}

pub(super) fn note_oversubscription(node: &Document, manifests: &mut Manifests) {
    for key in OVERSUBSCRIPTION {
        let amount = &node.get("metadata.annotations")[key];
        if !amount.is_null() && amount != "0" {
            let path = format!("metadata.annotations.{key}");
            manifests.note_unread_field(Some(Dialect::Volcano), node, &path);
        }
    }
}

pub(super) fn refuse_cycles(manifests: &Manifests) -> Result<(), ManifestError> {
    let queues = manifests.volcano.queues.iter().map(|it| (&it.name, (&it.parent, &it.origin)));
    parents::refuse("Queue", &queues.collect())
}

fn add_queue(document: &Document, manifests: &mut Manifests) -> Result<(), ManifestError> {
    let queue: VolcanoQueue = document.read("")?;
    let is_root = queue.translate().is_none();
    let root = || crate::Queue { name: document.name().into(), ..crate::Queue::default() };
    let served = queue.translate().unwrap_or_else(root);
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
    // Nothing reads the last three.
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
    let terms = [
        "requiredDuringSchedulingIgnoredDuringExecution",
        "preferredDuringSchedulingIgnoredDuringExecution",
    ];
    let unknown = [
        document.stray_fields(),
        document.other_fields("spec", &known),
        document.other_fields("spec.guarantee", &["resource"]),
        document.other_fields("spec.affinity", &["nodeGroupAffinity", "nodeGroupAntiAffinity"]),
        document.other_fields("spec.affinity.nodeGroupAffinity", &terms),
        document.other_fields("spec.affinity.nodeGroupAntiAffinity", &terms),
    ];
    manifests.note_unread_fields(Dialect::Volcano, document, &unknown.concat());
    let queue = document.origin("").of(Queue {
        name: served.name,
        parent: served.parent,
        weight: served.weight.max(1),
        priority: spec.priority,
        guarantee: spec.guarantee.resource,
        deserved: spec.deserved,
        capability: spec.capability,
        reclaimable: served.reclaimable,
        open: !served.closed,
        affinity: affinity(document)?,
        drf_path: drf_path(document)?,
    });
    match is_root {
        true => manifests.volcano.root = Some(queue),
        false => manifests.volcano.queues.push(queue),
    }
    Ok(())
}

fn affinity(document: &Document) -> Result<Option<Affinity>, ManifestError> {
    let groups = |side: &str| {
        let list = |kind: &str| {
            document
                .read(&format!("spec.affinity.{side}.{kind}DuringSchedulingIgnoredDuringExecution"))
        };
        Ok(NodeGroups { required: list("required")?, preferred: list("preferred")? })
    };
    let (near, far) = (groups("nodeGroupAffinity")?, groups("nodeGroupAntiAffinity")?);
    Ok(document.get("spec.affinity").is_object().then_some(Affinity { near, far }))
}

/// The webhook puts `root` in front of a path that lacks it, and refuses weights that do not fit.
fn drf_path(document: &Document) -> Result<Vec<(Text, u64)>, ManifestError> {
    let annotations = document.get("metadata.annotations");
    let steps = |key: &str| {
        let text = annotations[key].as_str().filter(|text| !text.is_empty());
        text.into_iter().flat_map(|text| text.split('/')).collect::<Vec<_>>()
    };
    let (names, weights) = (steps("volcano.sh/hierarchy"), steps("volcano.sh/hierarchy-weights"));
    let thousandths = |weight: &&str| {
        let weight = weight.parse::<f64>().ok().filter(|weight| *weight > 0.0)?;
        Some((weight.clamp(1.0, 1e6) * 1000.0).round() as u64)
    };
    let weights: Option<Vec<_>> = weights.iter().map(thousandths).collect();
    let weights = weights.filter(|weights| weights.len() == names.len()).ok_or_else(|| {
        let cause = "volcano.sh/hierarchy-weights needs a positive number for each step of \
                     volcano.sh/hierarchy";
        document.error("metadata.annotations", cause)
    })?;
    let has_root = names.first().is_some_and(|first| first.starts_with("root"));
    Ok(names.into_iter().map(Text::from).zip(weights).skip(has_root.into()).collect())
}

fn add_config(document: &Document, manifests: &mut Manifests) -> Result<(), ManifestError> {
    if let Some(earlier) = &manifests.volcano.config {
        let cause = format!("Volcano's scheduler is already configured at {}", earlier.origin);
        return Err(document.error("", cause));
    }
    let actions: String = document.read("actions")?;
    if actions.trim().is_empty() {
        return Err(document.error("actions", "is missing"));
    }
    let actions = actions.split(',').map(|action| action.trim().to_owned()).collect();
    // Only the plugin `usage` reads `metrics`.
    let unknown = document.other_fields("", &["actions", "tiers", "configurations", "metrics"]);
    manifests.note_unread_fields(Dialect::Volcano, document, &unknown);
    let mut tiers = Vec::new();
    for tier in document.items("tiers")? {
        manifests.note_unread_fields(
            Dialect::Volcano,
            document,
            &document.other_fields(&tier, &["plugins"]),
        );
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
