//! Why a node will not do.

use quiesce_api::Text;
use serde::Serialize;

/// A hard constraint that keeps a pod from a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, thiserror::Error)]
#[serde(tag = "type", content = "of", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Misfit {
    /// The pod sets this field, which is not implemented or cannot be read.
    #[error("{0} is not supported")]
    Unsupported(Text),
    /// The node is cordoned.
    #[error("cordoned")]
    Cordoned,
    /// The node has a taint with this key.
    #[error("taint {0} is not tolerated")]
    Taint(Text),
    /// The node fails the pod's `nodeSelector`.
    #[error("node selector does not match")]
    NodeSelector,
    /// The node fails the pod's required node affinity.
    #[error("node affinity does not match")]
    NodeAffinity,
    /// The node lacks this label, which the pod's affinity or spread goes by.
    #[error("label {0} is missing")]
    NoTopology(Text),
    /// This host port is taken.
    #[error("host port {0} is taken")]
    HostPort(u16),
    /// No pod that it must be near shares this label with the node.
    #[error("pod affinity finds no pod in the same {0}")]
    Affinity(Text),
    /// A pod that it must avoid shares this label with the node.
    #[error("pod anti-affinity finds a pod in the same {0}")]
    AntiAffinity(Text),
    /// A pod that must avoid it shares this label with the node.
    #[error("a pod in the same {0} has anti-affinity to it")]
    Repelled(Text),
    /// The pods would be spread too unevenly over this label.
    #[error("the spread over {0} would pass its maxSkew")]
    Spread(Text),
    /// This claim does not exist, is not the pod's own, is being deleted or has lost its volume.
    #[error("volume claim {0} is missing, lost or being deleted")]
    ClaimMissing(Text),
    /// This claim waits for the volume controller, or its volume has not been seen.
    #[error("volume claim {0} has no volume yet")]
    ClaimUnbound(Text),
    /// This `ReadWriteOncePod` claim is in use.
    #[error("volume claim {0} is ReadWriteOncePod and in use")]
    ClaimInUse(Text),
    /// This claim's volume is, or will be, out of the node's reach.
    #[error("the volume of claim {0} is elsewhere")]
    VolumeElsewhere(Text),
    /// This claim can get no volume on the node.
    #[error("no volume is free or can be made for claim {0}")]
    NoVolume(Text),
    /// This driver can attach no more disks to the node.
    #[error("the attach limit of {0} is reached")]
    AttachLimit(Text),
    /// One of its resource claims cannot be used yet, for this reason.
    #[error("{0}")]
    DeviceClaimWaits(Text),
    /// This resource claim is reserved for as many pods as it can be.
    #[error("resource claim {0} is reserved for 256 pods")]
    DeviceClaimFull(Text),
    /// This resource claim has devices that it is about to lose.
    #[error("resource claim {0} is being deallocated")]
    DevicesReturning(Text),
    /// This resource claim has devices that the node does not reach.
    #[error("the devices of resource claim {0} are elsewhere")]
    DevicesElsewhere(Text),
    /// A selector of one of its resource claims gives this error.
    #[error("a device selector fails: {0}")]
    SelectorFails(Text),
    /// A device that it could use sets this field, which is not implemented.
    #[error("devices with {0} are not supported")]
    DeviceUnsupported(Text),
    /// A pool of devices lacks some of its slices, or lists a device twice.
    #[error("a device pool is incomplete")]
    PoolIncomplete,
    /// The free devices do not meet its resource claims.
    #[error("too few matching devices are free")]
    NoDevices,
}

impl Misfit {
    /// Whether it is the same on every node, so that no further node would help.
    pub fn is_everywhere(&self) -> bool {
        matches!(
            self,
            Self::Unsupported(_)
                | Self::ClaimMissing(_)
                | Self::ClaimUnbound(_)
                | Self::ClaimInUse(_)
        ) || self.is_about_device_claim()
    }

    /// Whether something has to happen to a resource claim before any node will do.
    pub(crate) fn is_about_device_claim(&self) -> bool {
        matches!(
            self,
            Self::DeviceClaimWaits(_)
                | Self::DeviceClaimFull(_)
                | Self::DevicesReturning(_)
                | Self::SelectorFails(_)
        )
    }
}

/// Fails with the misfit unless the condition holds.
pub(super) fn ensure(holds: bool, misfit: impl FnOnce() -> Misfit) -> Result<(), Misfit> {
    if holds { Ok(()) } else { Err(misfit()) }
}
