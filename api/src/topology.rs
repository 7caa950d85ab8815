//! Which members of a gang run near each other, and which start together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Text, is_default};

/// Node labels whose value the members of a gang share. Members of one set that name the same
/// label share one domain of it.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct Topology {
    /// The members must share this label's value.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub required: Option<Text>,
    /// The members share this label's value if there is room.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub preferred: Option<Text>,
    /// The part of the gang that shares a domain, such as one of Kueue's PodSets.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub set: Text,
    /// Further domains, those of the larger sets first: of a HyperNode, a subgroup or a slice.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub domains: Vec<SharedDomain>,
    /// The part of the gang that it starts with.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub subgroup: Option<Subgroup>,
}

/// The members of a gang that name the same one of these share one value of its label.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct SharedDomain {
    /// They share it only if there is room.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred: bool,
    /// The node label.
    pub label: Text,
    /// The name of the part of the gang.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Text,
}

/// A gang within a gang.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subgroup {
    /// What tells it from the gang's other subgroups.
    pub name: Text,
    /// How many of its members must start together.
    pub size: u32,
}

impl Topology {
    /// Every domain that the pod shares.
    pub fn shared(&self) -> impl Iterator<Item = SharedDomain> {
        let own = [(false, &self.required), (true, &self.preferred)];
        let own = own.into_iter().filter_map(|(preferred, label)| {
            Some(SharedDomain { preferred, label: label.clone()?, set: self.set.clone() })
        });
        own.chain(self.domains.iter().cloned())
    }

    /// The domains that the pod must share.
    pub fn required_domains(&self) -> impl Iterator<Item = SharedDomain> {
        self.shared().filter(|domain| !domain.preferred)
    }
}
