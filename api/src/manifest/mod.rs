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

mod account;
mod clues;
mod document;
mod harmless;
mod install;
mod kinds;
pub mod kueue;
mod kustomization;
mod origin;
mod parents;
mod source;
mod strangers;
#[cfg(test)]
mod tests;
mod tree;
pub mod volcano;
mod workload;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use account::Fate;
pub use account::{Listed, Scope, Unread};
use document::Document;
use install::{Installation, Place};
use kinds::Known;
use kustomization::Files;
pub use origin::{Located, ManifestError, Origin};
pub use parents::own_ancestor;
pub use source::Source;
pub use workload::{Reaction, Role, Workload};
use workloads::Surroundings;

use crate::kubernetes;
use crate::{Labels, Node, NodeName, Quantity, Queue, ResourceName, Resources, Text};

/// The kubelet's default, for nodes that are written by hand.
const POD_SLOTS: Quantity = Quantity(110);

/// Annotations whose amounts Volcano adds to a node's.
const OVERSUBSCRIPTION: [&str; 2] =
    ["volcano.sh/oversubscription-cpu", "volcano.sh/oversubscription-memory"];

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
    /// The schedulers whose settings something unread may change. `None` stands for all.
    distrusted: BTreeSet<Option<Dialect>>,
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

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Quiesce => "Quiesce",
            Self::Volcano => "Volcano",
            Self::Kueue => "Kueue",
            Self::Kai => "KAI Scheduler",
        })
    }
}

impl Manifests {
    /// Reads every object that bears on scheduling, and accounts for the others.
    pub fn read(sources: &[Source]) -> Result<Self, ManifestError> {
        let mut documents = Vec::new();
        for source in sources {
            documents.extend(Document::all_of(source)?);
        }
        let kinds = kinds::recognise(&documents)?;

        let mut manifests = Self::default();
        let (mut installation, mut surroundings) = Default::default();
        let (files, mut fates) = (Files::of(sources), Vec::new());
        for (known, document) in kinds.iter().zip(&documents) {
            clues::note_placeholders(document, &mut manifests);
            fates.push(manifests.add(
                *known,
                document,
                &files,
                &mut installation,
                &mut surroundings,
            )?);
        }
        installation.finish(sources, &mut manifests)?;
        parents::refuse_cycles(&manifests)?;
        let found =
            workloads::collect(&kinds, &documents, &installation, &surroundings, &mut manifests)?;
        for (at, fate) in found {
            fates[at] = fate;
        }

        let list =
            |(document, fate): (&Document, _)| document.origin("").of(Listed::new(document, fate));
        manifests.inventory = documents.iter().zip(fates).map(list).collect();
        Ok(manifests)
    }

    /// Keeps only nodes, queues and configuration.
    pub fn forget_workloads(&mut self) {
        self.workloads.clear();
        self.foreign.clear();
        self.unread.retain(|unread| matches!(unread.scope, Scope::Cluster | Scope::Queue(_)));
    }

    fn add(
        &mut self,
        known: Known,
        document: &Document,
        files: &Files,
        installation: &mut Installation,
        surroundings: &mut Surroundings,
    ) -> Result<Fate, ManifestError> {
        match known {
            Known::Node => {
                self.nodes.push(document.origin("").of(node(document)?));
                for key in OVERSUBSCRIPTION {
                    let amount = &document.get("metadata.annotations")[key];
                    if !amount.is_null() && amount != "0" {
                        self.skip(
                            Some(Dialect::Volcano),
                            document,
                            &format!("metadata.annotations.{key}"),
                        );
                    }
                }
            }
            Known::Namespace => {
                self.namespaces.insert(document.name().into(), document.read("metadata.labels")?);
                surroundings.add(document)?;
            }
            Known::Surrounding => surroundings.add(document)?,
            Known::Queue => self.queues.push(document.origin("").of(own_queue(document)?)),
            Known::VolcanoQueue => volcano::add_queue(document, self)?,
            Known::KueueObject => {
                installation.has_topology |= document.has("spec.topologyName");
                kueue::add(document, self)?;
            }
            Known::Configuration => installation.configure(document, Place::Rendered, self)?,
            Known::Carrier => return installation.search(document, self),
            Known::Operator => installation.add_operator(document, self)?,
            // It is read as a workload once everything else is known.
            Known::Workload(_) => {
                installation.read_flags(document, self);
                clues::note_hook(document, self);
            }
            Known::Kai => {
                self.skip(Some(Dialect::Kai), document, "");
                return Ok(Fate::NOT_UNDERSTOOD);
            }
            Known::Template => {
                clues::note(document.value.as_str().unwrap_or_default(), document, "", self);
                return Ok(Fate::NOT_UNDERSTOOD);
            }
            Known::Kustomization => return Ok(kustomization::add(document, files, self)),
            Known::Stranger => return Ok(strangers::add(document, self)),
            Known::Idle(fate) => return Ok(fate),
        }
        Ok(Fate::Read)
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
