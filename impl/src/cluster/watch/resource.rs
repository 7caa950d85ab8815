//! The resources that are watched, and where their objects are.

use quiesce_api::{Kind, PodName, Text, Uid};

use super::list_watch::Metadata;

macro_rules! resources {
    ($($resource:ident: $api:literal, $plural:literal $(, $kind:ident)?;)*) => {
        /// A watched resource. Where two of one kind hold the same name, the earlier one counts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Resource {
            $($resource),*
        }

        impl Resource {
            pub const ALL: [Self; [$($plural),*].len()] = [$(Self::$resource),*];

            /// Its group and version, its plural, and the kind that it feeds.
            fn row(self) -> (&'static str, &'static str, Option<Kind>) {
                match self {
                    $(Self::$resource => ($api, $plural, None$(.or(Some(Kind::$kind)))?)),*
                }
            }
        }
    };
}

// The kinds that the engine waits for come last, so that it has the others by then.
resources! {
    PriorityClasses: "scheduling.k8s.io/v1", "priorityclasses";
    Namespaces: "v1", "namespaces", Namespace;
    VolumeClaims: "v1", "persistentvolumeclaims", VolumeClaim;
    Volumes: "v1", "persistentvolumes", Volume;
    StorageClasses: "storage.k8s.io/v1", "storageclasses", StorageClass;
    StorageDrivers: "storage.k8s.io/v1", "csidrivers", StorageDriver;
    StorageCapacities: "storage.k8s.io/v1", "csistoragecapacities", StorageCapacity;
    AttachLimits: "storage.k8s.io/v1", "csinodes", AttachLimits;
    Attachments: "storage.k8s.io/v1", "volumeattachments", Attachment;
    HyperNodes: "topology.volcano.sh/v1alpha1", "hypernodes";
    DeviceClasses: "resource.k8s.io/v1", "deviceclasses";
    DeviceSlices: "resource.k8s.io/v1", "resourceslices";
    ClaimTemplates: "resource.k8s.io/v1", "resourceclaimtemplates";
    DeviceClaims: "resource.k8s.io/v1", "resourceclaims", DeviceClaim;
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
pub struct ObjectRef {
    pub resource: Resource,
    /// `namespace/name`, or a bare name.
    pub name: Text,
    pub uid: Uid,
}

impl Resource {
    pub fn kind(self) -> Option<Kind> {
        self.row().2
    }

    /// Whether it exists only while its CRD is installed.
    pub fn is_custom(self) -> bool {
        matches!(
            self,
            Self::HyperNodes
                | Self::Queues
                | Self::VolcanoQueues
                | Self::VolcanoGroups
                | Self::CoschedulingGroups
        )
    }

    /// Whether a cluster can be without it. Kubernetes has `resource.k8s.io/v1` from 1.34 on.
    pub fn is_optional(self) -> bool {
        self.is_custom() || self.row().0 == "resource.k8s.io/v1"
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
}

/// An object's `namespace/name`, or its bare name.
pub fn object_key(metadata: &Metadata) -> Text {
    if metadata.namespace.is_empty() {
        return metadata.name.clone();
    }
    format!("{}/{}", metadata.namespace, metadata.name).into()
}

pub fn pod_path(name: &PodName) -> String {
    Resource::Pods.path_of(name.as_str())
}

impl ObjectRef {
    pub fn path(&self) -> String {
        self.resource.path_of(&self.name)
    }
}
