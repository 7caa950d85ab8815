//! Reads a cluster's scheduling configuration as people keep it: YAML or JSON, in files, folders
//! or Lists, with unrelated objects in between.
//!
//! The reader applies the defaults that webhooks would, refuses what they would refuse, and keeps
//! the file and line of everything. It takes no scheduling decision.
//!
//! ```
//! use quiesce_api::manifest::{Manifests, Source};
//!
//! let text = "{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: a}}";
//! let manifests = Manifests::read(&[Source { name: "a.yaml".into(), text: text.into() }])?;
//! assert_eq!(manifests.volcano.queues[0].weight, 1);
//! assert_eq!(manifests.volcano.queues[0].origin.to_string(), "a.yaml:1");
//! # Ok::<(), quiesce_api::manifest::ManifestError>(())
//! ```

mod document;
mod kinds;
pub mod kueue;
mod origin;
mod source;
#[cfg(test)]
mod tests;
mod tree;
pub mod volcano;
mod workload;
mod workloads;

use std::collections::BTreeMap;

use document::Document;
use kinds::Known;
pub use origin::{Located, ManifestError, Origin};
use serde::Serialize;
pub use source::Source;
pub use workload::{Reaction, Role, Workload};

use crate::kubernetes::{self, Priorities};
use crate::{
    GangId, Labels, Node, NodeName, Quantity, Queue, QueueName, ResourceName, Resources, Text,
};

/// The kubelet's default, for nodes that are written by hand.
const POD_SLOTS: Quantity = Quantity(110);

/// Everything in the input that bears on scheduling, in the order in which it was written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Manifests {
    /// The nodes.
    pub nodes: Vec<Located<Node>>,
    /// What the bound pods of other schedulers take from each node.
    pub foreign: BTreeMap<NodeName, Resources>,
    /// The labels of each namespace.
    pub namespaces: BTreeMap<Text, Labels>,
    /// Quiesce's own queues.
    pub queues: Vec<Located<Queue>>,
    /// Volcano's queues and configuration.
    pub volcano: volcano::Objects,
    /// Kueue's queues and configuration.
    pub kueue: kueue::Objects,
    /// The workloads of all three.
    pub workloads: Vec<Located<Workload>>,
    /// Settings that were seen but are not represented here.
    pub unread: Vec<Located<Unread>>,
    /// Every object, whether it was read or passed over.
    pub inventory: Vec<Located<Listed>>,
}

/// The scheduler that an object is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Dialect {
    /// Quiesce.
    Quiesce,
    /// Volcano.
    Volcano,
    /// Kueue.
    Kueue,
    /// KAI Scheduler, whose objects are only recognised.
    Kai,
}

/// A setting that can change who is evicted, but that the reader does not represent.
#[derive(Clone, Debug, PartialEq)]
pub struct Unread {
    /// The scheduler that acts on it; every one if absent.
    pub dialect: Option<Dialect>,
    /// The object and the field.
    pub setting: String,
    /// What it bears on.
    pub scope: Scope,
}

/// What an unread setting bears on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Any workload in any queue.
    Cluster,
    /// Any workload in this ClusterQueue or Volcano queue.
    Queue(QueueName),
    /// This workload of the input.
    Workload(GangId),
    /// All workloads of the input, and no others.
    Workloads,
    /// It may be a workload, and is left out. A loop among the others is one all the same.
    LeftOut,
}

/// An object of the input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listed {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Why it was passed over, if it was. Objects that are passed over alike have the same words.
    pub passed_over: Option<&'static str>,
}

impl Manifests {
    /// Reads every object that bears on scheduling, and passes over the others.
    pub fn read(sources: &[Source]) -> Result<Self, ManifestError> {
        let mut documents = Vec::new();
        for source in sources {
            documents.extend(kinds::recognise(Document::all_of(source)?)?);
        }
        kinds::drop_repeats(&mut documents)?;

        let mut manifests = Self::default();
        let mut priorities = Priorities::default();
        for (known, document) in &documents {
            match known {
                Known::PriorityClass => priorities.insert(document.read("")?),
                _ => manifests.add(*known, document)?,
            }
        }
        let of_the_cluster = manifests.unread.len();
        workloads::collect(&documents, &priorities, &mut manifests)?;
        for unread in &mut manifests.unread[of_the_cluster..] {
            unread.scope = Scope::Workloads;
        }
        Ok(manifests)
    }

    /// Keeps only nodes, queues and configuration.
    pub fn forget_workloads(&mut self) {
        self.workloads.clear();
        self.foreign.clear();
        self.unread.retain(|unread| matches!(unread.scope, Scope::Cluster | Scope::Queue(_)));
    }

    fn add(&mut self, known: Known, document: &Document) -> Result<(), ManifestError> {
        match known {
            Known::Node => self.nodes.push(document.origin("").of(node(document)?)),
            Known::Namespace => {
                self.namespaces.insert(document.name().into(), document.read("metadata.labels")?);
            }
            Known::Queue => self.queues.push(document.origin("").of(own_queue(document)?)),
            Known::VolcanoQueue => volcano::add_queue(document, self)?,
            Known::VolcanoConfig => volcano::add_config(document, self)?,
            Known::KueueObject => kueue::add(document, self)?,
            Known::ConfigMap => {
                let keys =
                    document.get("data").as_object().into_iter().flat_map(|data| data.keys());
                for key in keys {
                    if key.starts_with("volcano-scheduler") && key.ends_with(".conf") {
                        document
                            .embedded(key)?
                            .iter()
                            .try_for_each(|c| volcano::add_config(c, self))?;
                    } else if key == "controller_manager_config.yaml" {
                        let config =
                            document.embedded(key)?.filter(|c| c.api().0 == kinds::KUEUE_CONFIG);
                        config.iter().try_for_each(|config| kueue::add(config, self))?;
                    }
                }
            }
            Known::Controller => kueue::add_gates(document, self),
            Known::Kai => self.skip(Some(Dialect::Kai), document, ""),
            _ => {}
        }
        Ok(())
    }

    /// Lists a setting as unread.
    fn skip(&mut self, dialect: Option<Dialect>, document: &Document, path: &str) {
        self.unread.push(document.origin(path).of(Unread {
            dialect,
            setting: document.label(path),
            scope: Scope::Cluster,
        }));
    }

    /// Lists those of a queue's settings as unread that are there.
    fn skip_of_queue(&mut self, dialect: Dialect, queue: &Document, paths: &[impl AsRef<str>]) {
        let earlier = self.unread.len();
        self.skip_any(dialect, queue, paths);
        for unread in &mut self.unread[earlier..] {
            unread.scope = Scope::Queue(queue.name().into());
        }
    }

    /// Lists those of the settings as unread that are there.
    fn skip_any(&mut self, dialect: Dialect, document: &Document, paths: &[impl AsRef<str>]) {
        for path in paths.iter().map(AsRef::as_ref).filter(|path| document.has(path)) {
            self.skip(Some(dialect), document, path);
        }
    }
}

fn node(document: &Document) -> Result<Node, ManifestError> {
    let mut node = document.read::<kubernetes::Node>("")?.translate();
    if node.allocatable.is_empty() {
        return Err(
            document.error("status.allocatable", "is missing, so the node's size is unknown")
        );
    }
    if node.allocatable.named(&ResourceName::PODS).is_none() {
        node.allocatable.set(&ResourceName::PODS, POD_SLOTS);
    }
    Ok(node)
}

fn own_queue(document: &Document) -> Result<Queue, ManifestError> {
    let fields =
        ["parent", "weight", "reserved", "guaranteed", "limit", "reclaimable", "allowedNamespaces"];
    if let Some(path) = document.other_fields("spec", &fields).first() {
        return Err(
            document.error(path, format!("unknown field; a Queue has {}", fields.join(", ")))
        );
    }
    let queue = document.read::<kubernetes::Queue>("")?.translate();
    let above =
        queue.limit.iter().find(|(resource, limit)| queue.guaranteed.get(resource) > *limit);
    match above {
        Some((resource, _)) => {
            Err(document.error("spec.limit", format!("{resource} is below the guarantee")))
        }
        None => Ok(queue.clone()),
    }
}
