//! Persistent volumes, as far as they decide where a pod can run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Labels, NodeName, NodeTerm, Selector, Text, Uid};

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeClaim {
    /// Its `namespace/name`.
    pub name: Text,
    /// Its identity.
    pub uid: Uid,
    /// Its controlling owner.
    pub owner: Option<Uid>,
    /// It is being deleted, or has lost its volume.
    pub lost: bool,
    /// The volume that it names.
    pub volume: Option<Text>,
    /// It is bound to that volume.
    pub bound: bool,
    /// The node for which a volume is being provisioned.
    pub selected_node: Option<NodeName>,
    /// What it asks for.
    pub wants: Storage,
    /// The labels that an existing volume must have.
    pub selector: Selector,
}

/// What a claim asks for or a volume offers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// The storage class; empty for none.
    pub class: Text,
    /// The volume attributes class; empty for none.
    pub attributes: Text,
    /// The size.
    pub bytes: u64,
    /// The access modes.
    pub access: BTreeSet<Access>,
    /// A raw device, not a file system.
    pub block: bool,
}

/// Who may mount a volume at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Access {
    /// One pod.
    ReadWriteOncePod,
    /// The pods of one node.
    ReadWriteOnce,
    /// Readers anywhere.
    ReadOnlyMany,
    /// Anybody.
    ReadWriteMany,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    /// Its name.
    pub name: Text,
    /// Its labels, which on older volumes also name their zone.
    pub labels: Labels,
    /// What it offers.
    pub offers: Storage,
    /// If present, a node that mounts it must meet one of these terms.
    pub node_affinity: Option<Vec<NodeTerm>>,
    /// What attaching it counts as, if that counts against a limit.
    pub disk: Option<Disk>,
    /// The `namespace/name` of the claim that it is meant for.
    pub claim: Option<Text>,
    /// That claim's identity, unless any claim of the name will do.
    pub claim_uid: Option<Uid>,
    /// Any claim may take it.
    pub available: bool,
}

/// Something that a driver attaches to nodes. Several volumes can stand for one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Disk {
    /// The CSI driver.
    pub driver: Text,
    /// The driver's name for it.
    pub handle: Text,
}

/// A StorageClass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClass {
    /// Its name.
    pub name: Text,
    /// The driver that makes its volumes, unless they are made by hand.
    pub provisioner: Option<Text>,
    /// Its claims stay unbound until a scheduler chooses a node: `WaitForFirstConsumer`.
    pub waits: bool,
    /// If present, volumes are made only for nodes that meet one of these terms.
    pub topologies: Option<Vec<NodeTerm>>,
}

/// A CSIDriver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageDriver {
    /// Its name.
    pub name: Text,
    /// It makes volumes only where a [`StorageCapacity`] says that it can.
    pub reports_capacity: bool,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct StorageCapacity {
    /// Its `namespace/name`.
    pub name: Text,
    /// The storage class.
    pub class: Text,
    /// The nodes that it speaks for; none if absent.
    pub nodes: Option<Selector>,
    /// The largest volume that can be made for them.
    pub bytes: u64,
}

/// A CSINode.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct AttachLimits {
    /// The node's name.
    pub name: Text,
    /// How many disks each driver can attach to it. A driver that is not named has no limit.
    pub limits: BTreeMap<Text, u32>,
}

/// A VolumeAttachment, which can outlast the pod that it was made for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Attachment {
    /// Its name.
    pub name: Text,
    /// The node.
    pub node: NodeName,
    /// The volume.
    pub volume: Text,
}
