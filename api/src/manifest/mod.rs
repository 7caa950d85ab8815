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
//!
//! # Adding a scheduler
//!
//! 1. Add a file or a folder here with a `READER`, whose fields `reader.rs` explains. `kai.rs` is
//!    the smallest, and `quiesce.rs` reads queues and pods.
//! 2. In this file, list it in `READERS`, and give it a [`Dialect`] and a field of [`Manifests`].
//!
//! That is all for a scheduler with queues, whose pods name it. Some need more:
//!
//! | If it | Edit |
//! |---|---|
//! | has a kind of workload or group of its own | `workloads/form.rs` for a `Form`, and `pod_sets.rs`, `fields.rs` and `reading.rs` there to read it. For a group, also `Collector::add` in `workloads/mod.rs` |
//! | admits workloads before they have pods, or runs under any name | `workloads/reading.rs`, and the exceptions for Kueue in `fields.rs` and `pod_policies.rs` there |
//! | takes another scheduler's workloads | `readers` in `workloads/gangs.rs` |
//! | needs more of a workload than `Workload` and `Role` hold | `workload.rs` and `workloads/template.rs` |
//! | heeds marks on namespaces, on nodes, or on kinds that are not read | `workloads/pod_policies.rs`, `Manifests::add`, or `unknown_kinds.rs` |
//! | has flags or a configuration that change how workloads are read | `install/mod.rs`, for a field of `Installation` |
//! | has a configuration without an `apiVersion` | `classify` in `kinds.rs`, `configure` in `install/mod.rs`, `takes` in `install/embedded.rs`, and `source.rs` for another file extension |
//! | has `featureGates` among its chart's values | `visit` in `install/embedded.rs` |
//! | has an operator that writes its configuration | `Category` in `kinds.rs`, `Manifests::add`, and `finish` in `install/mod.rs` |
//! | has kinds that change no decision | `ignored_kinds.rs`. Otherwise they are reported as unknown |

mod document;
mod ignored_kinds;
mod install;
mod inventory;
mod kai;
mod keywords;
mod kinds;
#[doc(hidden)]
pub mod kueue;
mod kustomization;
mod origin;
mod parents;
mod quiesce;
mod reader;
mod source;
#[cfg(test)]
mod tests;
mod unknown_kinds;
pub mod volcano;
mod workload;
mod workloads;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use document::Document;
use install::{ConfigLocation, Installation};
use inventory::Disposition;
pub use inventory::Listed;
#[doc(hidden)]
pub use inventory::{Scope, Unread};
use kinds::Category;
use kustomization::Files;
pub use origin::{Located, ManifestError, Origin};
#[doc(hidden)]
pub use parents::own_ancestor;
use reader::Reader;
pub use source::Source;
#[doc(hidden)]
pub use workload::{Reaction, Role, Workload};
use workloads::PodPolicies;

use crate::kubernetes;
use crate::{Labels, Node, NodeName, Quantity, Queue, ResourceName, Resources, Text};

/// The kubelet's default, for nodes that are written by hand.
const POD_SLOTS: Quantity = Quantity(110);

/// One for each [`Dialect`].
const READERS: &[Reader] = &[kueue::READER, volcano::READER, quiesce::READER, kai::READER];

/// Everything in the input that bears on scheduling, in the order in which it was written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Manifests {
    /// The nodes.
    pub nodes: Vec<Located<Node>>,
    /// What the bound pods of other schedulers take from each node.
    #[doc(hidden)]
    pub foreign: BTreeMap<NodeName, Resources>,
    /// The labels of each namespace.
    #[doc(hidden)]
    pub namespaces: BTreeMap<Text, Labels>,
    /// Quiesce's own queues.
    pub queues: Vec<Located<Queue>>,
    /// Volcano's queues and configuration.
    pub volcano: volcano::Objects,
    /// Kueue's queues and configuration.
    #[doc(hidden)]
    pub kueue: kueue::Objects,
    /// The workloads of all schedulers.
    #[doc(hidden)]
    pub workloads: Vec<Located<Workload>>,
    /// Settings that were seen but are not represented here.
    #[doc(hidden)]
    pub unread: Vec<Located<Unread>>,
    /// Every object, whether it was read or passed over.
    pub inventory: Vec<Located<Listed>>,
    /// The schedulers whose settings something unread may change. `None` stands for all.
    rewritable: BTreeSet<Option<Dialect>>,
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
        f.write_str(Reader::of(*self).name)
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
        let (mut installation, mut pod_policies) = Default::default();
        let (files, mut dispositions) = (Files::of(sources), Vec::new());
        for (category, document) in kinds.iter().zip(&documents) {
            keywords::note_placeholders(document, &mut manifests);
            dispositions.push(manifests.add(
                *category,
                document,
                &files,
                &mut installation,
                &mut pod_policies,
            )?);
        }
        installation.finish(sources, &mut manifests)?;
        parents::refuse_cycles(&manifests)?;
        let found =
            workloads::collect(&kinds, &documents, &installation, &pod_policies, &mut manifests)?;
        for (at, disposition) in found {
            dispositions[at] = disposition;
        }

        let list = |(document, disposition): (&Document, _)| {
            document.origin("").of(Listed::new(document, disposition))
        };
        manifests.inventory = documents.iter().zip(dispositions).map(list).collect();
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
        category: Category,
        document: &Document,
        files: &Files,
        installation: &mut Installation,
        pod_policies: &mut PodPolicies,
    ) -> Result<Disposition, ManifestError> {
        match category {
            Category::Node => {
                self.nodes.push(document.origin("").of(node(document)?));
                volcano::note_oversubscription(document, self);
            }
            Category::Namespace => {
                self.namespaces.insert(document.name().into(), document.read("metadata.labels")?);
                pod_policies.add(document)?;
            }
            Category::PodPolicy => pod_policies.add(document)?,
            Category::Setting(dialect) => return (Reader::of(dialect).read)(document, self),
            Category::Configuration => {
                installation.configure(document, ConfigLocation::Rendered, self)?
            }
            Category::MayEmbedSettings => return installation.search(document, self),
            Category::Operator => installation.add_operator(document, self)?,
            // It is read as a workload once everything else is known.
            Category::Workload(_) => {
                installation.read_flags(document, self);
                keywords::note_hook(document, self);
            }
            Category::Template => {
                keywords::note(document.value.as_str().unwrap_or_default(), document, "", self);
                return Ok(Disposition::NOT_UNDERSTOOD);
            }
            Category::Kustomization => return Ok(kustomization::add(document, files, self)),
            Category::Unknown => return Ok(unknown_kinds::add(document, self)),
            Category::Ignored(disposition) => return Ok(disposition),
        }
        Ok(Disposition::Read)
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
