//! Claims, volumes and what CSI drivers publish.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use smol_str::format_smolstr;

use super::constraints::NodeSelector;
use super::{LabelSelector, Metadata, present};
use crate::{
    Access, AttachLimits, Attachment, Disk, NodeName, NodeTerm, Operator, Quantity, Requirement,
    ResourceName, Resources, Selector, Storage, StorageCapacity, StorageDriver, Text, Uid, Volume,
    VolumeClaim,
};

/// The annotation on a claim by which a scheduler asks for a volume near a node.
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// The provisioners that were once built into Kubernetes, and the drivers that stand in for them.
const MIGRATED: [(&str, &str); 6] = [
    ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("kubernetes.io/portworx-volume", "pxd.portworx.com"),
    ("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
];

lenient! {
    /// A `v1` PersistentVolumeClaim.
    pub struct PersistentVolumeClaim {
        /// Its metadata.
        pub metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    /// A `v1` PersistentVolume.
    pub struct PersistentVolume {
        /// Its metadata.
        pub metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    /// The specs of claims and volumes overlap, and one struct reads both.
    struct Spec {
        storage_class_name: Text,
        volume_attributes_class_name: Text,
        volume_mode: Text,
        access_modes: BTreeSet<Access>,
        volume_name: Text,
        resources: Size,
        selector: LabelSelector,
        capacity: Resources,
        claim_ref: Option<Metadata>,
        node_affinity: VolumeAffinity,
        csi: Option<Csi>,
        aws_elastic_block_store: Option<IgnoredAny>,
        azure_disk: Option<IgnoredAny>,
        cinder: Option<IgnoredAny>,
        gce_persistent_disk: Option<IgnoredAny>,
        portworx_volume: Option<IgnoredAny>,
        vsphere_volume: Option<IgnoredAny>,
    }

    struct Size {
        requests: Resources,
    }

    struct VolumeAffinity {
        required: Option<NodeSelector>,
    }

    struct Csi {
        driver: Text,
        volume_handle: Text,
    }

    struct Status {
        phase: Text,
    }

    /// A `storage.k8s.io/v1` StorageClass.
    pub struct StorageClass {
        /// Its metadata.
        pub metadata: Metadata,
        provisioner: Text,
        volume_binding_mode: Text,
        allowed_topologies: Vec<TopologyTerm>,
    }

    struct TopologyTerm {
        match_label_expressions: Vec<TopologyValues>,
    }

    struct TopologyValues {
        key: Text,
        values: Vec<Text>,
    }

    /// A `storage.k8s.io/v1` CSIDriver.
    pub struct CsiDriver {
        /// Its metadata.
        pub metadata: Metadata,
        spec: DriverSpec,
    }

    struct DriverSpec {
        storage_capacity: bool,
    }

    /// A `storage.k8s.io/v1` CSIStorageCapacity.
    pub struct CsiStorageCapacity {
        /// Its metadata.
        pub metadata: Metadata,
        storage_class_name: Text,
        node_topology: Option<LabelSelector>,
        capacity: Text,
        maximum_volume_size: Option<Text>,
    }

    /// A `storage.k8s.io/v1` CSINode.
    pub struct CsiNode {
        /// Its metadata.
        pub metadata: Metadata,
        spec: NodeSpec,
    }

    struct NodeSpec {
        drivers: Vec<NodeDriver>,
    }

    struct NodeDriver {
        name: Text,
        allocatable: Count,
    }

    struct Count {
        count: Option<u32>,
    }

    /// A `storage.k8s.io/v1` VolumeAttachment.
    pub struct VolumeAttachment {
        /// Its metadata.
        pub metadata: Metadata,
        spec: AttachmentSpec,
    }

    struct AttachmentSpec {
        node_name: NodeName,
        source: AttachmentSource,
    }

    struct AttachmentSource {
        persistent_volume_name: Text,
    }
}

fn qualified(metadata: &Metadata) -> Text {
    format_smolstr!("{}/{}", metadata.namespace(), metadata.name)
}

fn bytes(amount: Quantity) -> u64 {
    amount.0.try_into().unwrap_or(u64::MAX)
}

impl Spec {
    fn storage(&self, metadata: &Metadata, size: &Resources) -> Storage {
        let legacy = metadata.annotations.get("volume.beta.kubernetes.io/storage-class");
        Storage {
            class: legacy.unwrap_or(&self.storage_class_name).clone(),
            attributes: self.volume_attributes_class_name.clone(),
            bytes: bytes(size.get(&ResourceName::new("storage"))),
            access: self.access_modes.clone(),
            block: self.volume_mode == "Block",
        }
    }

    fn disk(&self, volume: &Text) -> Option<Disk> {
        if let Some(csi) = &self.csi {
            return Some(Disk { driver: csi.driver.clone(), handle: csi.volume_handle.clone() });
        }
        // In the order of `MIGRATED`.
        let sources = [
            self.aws_elastic_block_store,
            self.azure_disk,
            self.cinder,
            self.gce_persistent_disk,
            self.portworx_volume,
            self.vsphere_volume,
        ];
        let (_, driver) = MIGRATED[sources.iter().position(Option::is_some)?];
        Some(Disk { driver: driver.into(), handle: volume.clone() })
    }
}

impl PersistentVolumeClaim {
    /// The claim.
    pub fn translate(&self) -> VolumeClaim {
        let Self { metadata, spec, status } = self;
        let volume = present(&spec.volume_name);
        let completed = metadata.annotations.contains_key("pv.kubernetes.io/bind-completed");
        VolumeClaim {
            name: qualified(metadata),
            uid: metadata.uid.clone(),
            owner: metadata.controller().map(|owner| owner.uid.clone()),
            lost: metadata.deletion_timestamp.is_some() || status.phase == "Lost",
            bound: volume.is_some() && completed,
            volume,
            selected_node: metadata.annotations.get(SELECTED_NODE).map(NodeName::new),
            wants: spec.storage(metadata, &spec.resources.requests),
            selector: spec.selector.translate(),
        }
    }
}

impl PersistentVolume {
    /// The volume.
    pub fn translate(&self) -> Volume {
        let Self { metadata, spec, status } = self;
        let claim = spec.claim_ref.as_ref();
        Volume {
            name: metadata.name.clone(),
            labels: metadata.labels.clone(),
            offers: spec.storage(metadata, &spec.capacity),
            node_affinity: spec.node_affinity.required.as_ref().map(NodeSelector::translate),
            disk: spec.disk(&metadata.name),
            claim: claim.map(qualified),
            claim_uid: claim.map(|claim| claim.uid.clone()).filter(|uid| *uid != Uid::default()),
            available: claim.is_none()
                && status.phase == "Available"
                && metadata.deletion_timestamp.is_none(),
        }
    }
}

impl StorageClass {
    /// The class.
    pub fn translate(&self) -> crate::StorageClass {
        let one_of = |TopologyValues { key, values }: &TopologyValues| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: values.clone(),
        };
        let term = |term: &TopologyTerm| NodeTerm {
            labels: Selector(term.match_label_expressions.iter().map(one_of).collect()),
            ..NodeTerm::default()
        };
        let topologies: Vec<_> = self.allowed_topologies.iter().map(term).collect();
        let provisioner = match MIGRATED.iter().find(|(old, _)| *old == self.provisioner) {
            Some((_, driver)) => Some((*driver).into()),
            None => present(&self.provisioner),
        };
        crate::StorageClass {
            name: self.metadata.name.clone(),
            provisioner: provisioner.filter(|name| name != "kubernetes.io/no-provisioner"),
            waits: self.volume_binding_mode == "WaitForFirstConsumer",
            topologies: (!topologies.is_empty()).then_some(topologies),
        }
    }
}

impl CsiDriver {
    /// The driver.
    pub fn translate(&self) -> StorageDriver {
        let name = self.metadata.name.clone();
        StorageDriver { name, reports_capacity: self.spec.storage_capacity }
    }
}

impl CsiStorageCapacity {
    /// The capacity, which is zero if it is missing or cannot be read.
    pub fn translate(&self) -> StorageCapacity {
        let largest = self.maximum_volume_size.as_ref().unwrap_or(&self.capacity);
        StorageCapacity {
            name: qualified(&self.metadata),
            class: self.storage_class_name.clone(),
            nodes: self.node_topology.as_ref().map(LabelSelector::translate),
            bytes: Quantity::parse_scaled(largest, 0).map_or(0, bytes),
        }
    }
}

impl CsiNode {
    /// The node's limits.
    pub fn translate(&self) -> AttachLimits {
        let limit = |driver: &NodeDriver| Some((driver.name.clone(), driver.allocatable.count?));
        let limits = self.spec.drivers.iter().filter_map(limit).collect();
        AttachLimits { name: self.metadata.name.clone(), limits }
    }
}

impl VolumeAttachment {
    /// The attachment.
    pub fn translate(&self) -> Attachment {
        Attachment {
            name: self.metadata.name.clone(),
            node: self.spec.node_name.clone(),
            volume: self.spec.source.persistent_volume_name.clone(),
        }
    }
}
