//! What all objects have in common.

use crate::{Labels, QueueName, Requirement, Selector, Text, Timestamp, Uid};

/// The labels or annotations that name a queue. The first that is present counts.
const QUEUE_KEYS: [&str; 4] = [
    "quiesce.dev/queue",
    "scheduling.volcano.sh/queue-name",
    "volcano.sh/queue-name",
    "kueue.x-k8s.io/queue-name",
];

lenient! {
    /// An object's `metadata`.
    pub struct Metadata {
        /// Its name.
        pub name: Text,
        /// Its namespace, as written. See [`Metadata::namespace`].
        pub namespace: Text,
        /// Its identity.
        pub uid: Uid,
        /// Its version in the store.
        pub resource_version: Text,
        /// When it was created.
        pub creation_timestamp: Option<jiff::Timestamp>,
        /// Present once its deletion has begun.
        pub deletion_timestamp: Option<jiff::Timestamp>,
        /// Its labels.
        pub labels: Labels,
        /// Its annotations.
        pub annotations: Labels,
        /// Its owners.
        pub owner_references: Vec<Owner>,
    }

    /// An entry of `metadata.ownerReferences`.
    pub struct Owner {
        /// The owner's API group and version.
        pub api_version: Text,
        /// The owner's kind.
        pub kind: Text,
        /// The owner's name.
        pub name: Text,
        /// The owner's identity.
        pub uid: Uid,
        /// It is the one owner that manages the object.
        pub controller: bool,
    }

    /// A `v1` Namespace, of which only the metadata matters.
    pub struct Namespace {
        /// Its metadata.
        pub metadata: Metadata,
    }

    /// A selector as Kubernetes writes it.
    pub struct LabelSelector {
        match_labels: Labels,
        match_expressions: Vec<Requirement>,
    }
}

impl Metadata {
    /// Its namespace, which is `default` if a manifest names none.
    pub fn namespace(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    /// When it was created, or zero if it never was.
    pub fn created(&self) -> Timestamp {
        Timestamp(self.creation_timestamp.map_or(0, jiff::Timestamp::as_second))
    }

    /// The owner that manages it.
    pub fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// The annotation with this key, else the label, unless it is empty.
    pub fn mark(&self, key: &str) -> Option<&Text> {
        let marks = [&self.annotations, &self.labels].into_iter();
        marks.filter_map(|marks| marks.get(key)).find(|value| !value.is_empty())
    }

    /// The queue that its labels or annotations name, else `default`.
    pub fn queue(&self) -> QueueName {
        self.named_queue().unwrap_or(QueueName::DEFAULT)
    }

    pub(super) fn named_queue(&self) -> Option<QueueName> {
        QUEUE_KEYS.iter().find_map(|key| self.mark(key)).map(QueueName::new)
    }
}

impl Namespace {
    /// The namespace.
    pub fn translate(&self) -> crate::Namespace {
        crate::Namespace { name: self.metadata.name.clone(), labels: self.metadata.labels.clone() }
    }
}

impl LabelSelector {
    /// The same selector, as requirements.
    pub fn translate(&self) -> Selector {
        let mut selector = Selector::having(&self.match_labels);
        selector.0.extend(self.match_expressions.iter().cloned());
        selector
    }
}
