//! Kubernetes objects, and their translation to this crate's vocabulary.
//!
//! The structs hold only the fields that scheduling needs. They ignore all others and read `null`
//! as absent, so they serve for watches and for manifests alike. A change to an object that does
//! not matter to a scheduler leaves its translation equal.

/// Declares structs in which every field may be missing or `null`.
macro_rules! lenient {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident {
        $($(#[$attribute:meta])* $field_vis:vis $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $vis struct $name {$(
            $(#[$attribute])*
            #[serde(deserialize_with = "crate::kubernetes::or_default")]
            $field_vis $field: $type,
        )*}
    )*};
}

mod constraints;
mod devices;
mod group;
mod links;
mod membership;
mod meta;
mod network;
mod node;
mod node_groups;
mod pod;
mod policy;
mod queue;
mod requests;
mod slices;
mod storage;
#[cfg(test)]
mod tests;

pub use devices::{
    ClaimLink, ClaimState, DELETE_PROTECTION, DeviceClass, PublishedSlice, ResourceClaim,
    ResourceClaimTemplate, ResourceSlice,
};
pub use group::{CoschedulingGroup, VolcanoGroup};
pub use links::{GroupConvention, GroupName, Links, derived_from};
pub(crate) use meta::{LabelSelector, Metadata};
pub use meta::{Namespace, Owner};
pub use network::{
    GroupNetwork, HyperNode, HyperNodeMember, MemberSelector, NetworkTopology, SubGroupPolicy,
};
pub use node::Node;
pub use node_groups::NodeGroupRules;
pub use pod::Pod;
pub(crate) use pod::PodSpec;
pub use policy::{DisruptionBudget, Priorities, PriorityClass};
pub(crate) use queue::volcano_limit;
pub use queue::{Queue, QueueSpec, VOLCANO_ROOT, VolcanoQueue};
pub use storage::{
    CsiDriver, CsiNode, CsiStorageCapacity, PersistentVolume, PersistentVolumeClaim, SELECTED_NODE,
    StorageClass, VolumeAttachment,
};

fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    <Option<T> as serde::Deserialize>::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Kubernetes writes an absent text as an empty one.
fn present(text: &crate::Text) -> Option<crate::Text> {
    (!text.is_empty()).then(|| text.clone())
}
