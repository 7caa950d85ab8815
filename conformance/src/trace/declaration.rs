//! What a scheduler declares: the features that it has and the policies that it promises.

use std::collections::BTreeSet;

use quiesce_model::Property;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Feature;

/// What a scheduler says of itself. It decides which traces run and which policies are judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Declaration {
    /// Its name, for reports.
    pub name: String,
    /// What it implements.
    pub features: BTreeSet<Feature>,
    /// The policies that it keeps. The universal properties bind it whether or not they are here.
    pub promises: BTreeSet<Property>,
}

impl Declaration {
    /// Declares every feature and makes the promises that Quiesce makes.
    pub fn complete(name: impl Into<String>) -> Self {
        Self { name: name.into(), features: Feature::ALL.into(), promises: Property::all() }
    }

    /// Everything that the scheduler is at fault for breaking.
    pub(crate) fn obligations(&self) -> BTreeSet<Property> {
        &Property::universal() | &self.promises
    }
}
