//! The resources that are watched, and what is kept of their objects.

use quiesce_api::kubernetes::{self, Owner, Priorities, PriorityClass};
use quiesce_api::{Group, Kind, Object, PodName, Resources, Text, Uid};
use serde::Deserialize;
use serde_json::{Value, from_str, json};
use tracing::warn;

use super::Scope;
use super::feed::Metadata;

macro_rules! sources {
    ($($source:ident: $api:literal, $plural:literal $(, $kind:ident)?;)*) => {
        /// A watched resource. Where two of one kind hold the same name, the earlier one counts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Source {
            $($source),*
        }

        impl Source {
            pub const ALL: [Self; [$($plural),*].len()] = [$(Self::$source),*];

            /// Its group and version, its plural, and the kind that it feeds.
            fn row(self) -> (&'static str, &'static str, Option<Kind>) {
                match self {
                    $(Self::$source => ($api, $plural, None$(.or(Some(Kind::$kind)))?)),*
                }
            }
        }
    };
}

// The kinds that the engine waits for come last, so that it has the others by then.
sources! {
    Classes: "scheduling.k8s.io/v1", "priorityclasses";
    Namespaces: "v1", "namespaces", Namespace;
    VolumeClaims: "v1", "persistentvolumeclaims", VolumeClaim;
    Volumes: "v1", "persistentvolumes", Volume;
    StorageClasses: "storage.k8s.io/v1", "storageclasses", StorageClass;
    StorageDrivers: "storage.k8s.io/v1", "csidrivers", StorageDriver;
    StorageCapacities: "storage.k8s.io/v1", "csistoragecapacities", StorageCapacity;
    AttachLimits: "storage.k8s.io/v1", "csinodes", AttachLimits;
    Attachments: "storage.k8s.io/v1", "volumeattachments", Attachment;
    Nodes: "v1", "nodes", Node;
    Queues: "quiesce.dev/v1alpha1", "queues", Queue;
    VolcanoQueues: "scheduling.volcano.sh/v1beta1", "queues", Queue;
    VolcanoGroups: "scheduling.volcano.sh/v1beta1", "podgroups", Group;
    CoschedulingGroups: "scheduling.x-k8s.io/v1alpha1", "podgroups", Group;
    Budgets: "policy/v1", "poddisruptionbudgets", Budget;
    Pods: "v1", "pods", Pod;
}

/// Where one object is, and which of its namesakes is meant.
#[derive(Clone, Debug)]
pub struct Address {
    pub source: Source,
    /// `namespace/name`, or a bare name.
    pub name: Text,
    pub uid: Uid,
}

/// What is kept of an object.
pub struct Record {
    pub uid: Uid,
    pub version: Text,
    /// The owner that manages it.
    pub owner: Option<Box<Owner>>,
    pub content: Content,
    /// Its status, if this scheduler may have to write that.
    pub status: Value,
}

/// What an object means to the scheduler.
pub enum Content {
    Object(Object),
    /// A group, whose priority is that of the named class.
    Ranked(Box<Group>, Text),
    Class(Box<PriorityClass>),
    /// Nothing, as with a budget that covers no pod.
    Irrelevant,
    Undecodable,
}

impl Source {
    pub fn kind(self) -> Option<Kind> {
        self.row().2
    }

    /// Whether it exists only while its CRD is installed.
    pub fn is_custom(self) -> bool {
        matches!(
            self,
            Self::Queues | Self::VolcanoQueues | Self::VolcanoGroups | Self::CoschedulingGroups
        )
    }

    /// Its name as kubectl takes it.
    pub fn name(self) -> String {
        let (api, plural, _) = self.row();
        api.split_once('/').map_or(plural.into(), |(group, _)| format!("{plural}.{group}"))
    }

    fn root(self) -> String {
        let api = self.row().0;
        if api.contains('/') { format!("/apis/{api}") } else { format!("/api/{api}") }
    }

    /// The path of all its objects.
    pub fn path(self) -> String {
        format!("{}/{}", self.root(), self.row().1)
    }

    /// The path of one object.
    pub fn path_of(self, name: &str) -> String {
        match name.split_once('/') {
            Some((namespace, name)) => {
                format!("{}/namespaces/{namespace}/{}/{name}", self.root(), self.row().1)
            }
            None => format!("{}/{name}", self.path()),
        }
    }

    /// Trims an object to its record.
    pub fn decode(self, text: &str, scope: &Scope) -> serde_json::Result<(Content, Value)> {
        macro_rules! translate {
            ($from:ident => $to:ident) => {
                Content::Object(Object::$to(
                    from_str::<kubernetes::$from>(text)?.translate().into(),
                ))
            };
        }
        let content = match self {
            Self::Classes => Content::Class(from_str(text)?),
            Self::Namespaces => translate!(Namespace => Namespace),
            Self::VolumeClaims => translate!(PersistentVolumeClaim => VolumeClaim),
            Self::Volumes => translate!(PersistentVolume => Volume),
            Self::StorageClasses => translate!(StorageClass => StorageClass),
            Self::StorageDrivers => translate!(CsiDriver => StorageDriver),
            Self::StorageCapacities => translate!(CsiStorageCapacity => StorageCapacity),
            Self::AttachLimits => translate!(CsiNode => AttachLimits),
            Self::Attachments => translate!(VolumeAttachment => Attachment),
            Self::Nodes => translate!(Node => Node),
            Self::Queues => translate!(Queue => Queue),
            Self::VolcanoQueues => {
                let translated = from_str::<kubernetes::VolcanoQueue>(text)?.translate();
                translated
                    .map_or(Content::Irrelevant, |it| Content::Object(Object::Queue(it.into())))
            }
            Self::VolcanoGroups => {
                let group = from_str::<kubernetes::VolcanoGroup>(text)?;
                let translated = owned(group.translate(&Priorities::default()), scope);
                Content::Ranked(translated.into(), group.spec.priority_class_name)
            }
            Self::CoschedulingGroups => {
                let group = from_str::<kubernetes::CoschedulingGroup>(text)?.translate();
                Content::Object(Object::Group(owned(group, scope).into()))
            }
            Self::Budgets => match from_str::<kubernetes::DisruptionBudget>(text)?.translate() {
                Some(budget) => Content::Object(Object::Budget(budget.into())),
                None => Content::Irrelevant,
            },
            Self::Pods => {
                let pod = from_str::<kubernetes::Pod>(text)?.translate(&scope.schedulers);
                Content::Object(Object::Pod(pod.into()))
            }
        };
        let status = match &content {
            Content::Object(Object::Pod(pod)) if pod.gang().is_some() && pod.node.is_none() => {
                scheduling_condition(&from_str::<WithStatus>(text)?.status)
            }
            Content::Object(Object::Queue(_)) | Content::Ranked(..) => {
                from_str::<WithStatus>(text)?.status
            }
            _ => Value::Null,
        };
        Ok((content, status))
    }
}

#[derive(Deserialize)]
struct WithStatus {
    #[serde(default)]
    status: Value,
}

/// The one part of a pod's status that is compared.
fn scheduling_condition(status: &Value) -> Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let found = conditions.find(|condition| condition["type"] == "PodScheduled");
    found.map_or(Value::Null, |condition| json!({"conditions": [condition]}))
}

/// A group names no scheduler. Outside the owned queues, it counts only through pods that do.
fn owned(group: Group, scope: &Scope) -> Group {
    if scope.owns(&group.queue) {
        return group;
    }
    Group { awaits_admission: false, min_resources: Resources::NONE, ..group }
}

/// The name by which an object is filed.
pub fn filed(metadata: &Metadata) -> Text {
    if metadata.namespace.is_empty() {
        return metadata.name.clone();
    }
    format!("{}/{}", metadata.namespace, metadata.name).into()
}

pub fn pod_path(name: &PodName) -> String {
    Source::Pods.path_of(name.as_str())
}

impl Address {
    pub fn path(&self) -> String {
        self.source.path_of(&self.name)
    }
}

impl Record {
    /// Trims an object, given as JSON.
    pub fn read(source: Source, metadata: Metadata, text: &str, scope: &Scope) -> Self {
        let (content, status) = source.decode(text, scope).unwrap_or_else(|cause| {
            warn!(resource = source.name(), object = %filed(&metadata), %cause, "cannot decode");
            (Content::Undecodable, Value::Null)
        });
        let mut owners = metadata.owner_references.into_iter().flatten();
        let owner = owners.find(|owner| owner.controller).map(Box::new);
        Self { uid: metadata.uid, version: metadata.resource_version, owner, content, status }
    }

    /// Whether it is a pod that this scheduler may write to.
    pub fn is_ours(&self) -> bool {
        match &self.content {
            Content::Object(Object::Pod(pod)) => pod.gang().is_some(),
            // Its last readable version stays in force, and may be ours.
            Content::Undecodable => true,
            _ => false,
        }
    }
}
