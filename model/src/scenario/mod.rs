//! Scenarios: a cluster, its gangs, what happens to them and what is expected, as data.

mod bounds;
mod expect;
mod gang;
mod script;
pub(crate) mod suite;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{GangId, NodeName, Queue, Resources};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bounds::{Bounds, Fault};
pub use expect::{Between, Expect, Situation};
pub use gang::{
    AntiAffinity, Arrival, Ending, Exit, GangKind, GangSpec, MemberSpec, OnEviction, Replacement,
};
pub use script::{Change, Member};
pub use validate::ScenarioError;

/// One situation to check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    /// The format's version: [`Scenario::VERSION`].
    pub version: u32,
    /// A short name.
    pub name: String,
    /// What it is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: String,
    /// The nodes.
    pub nodes: Vec<NodeSpec>,
    /// The queues. `default` exists without being listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queues: Vec<Queue>,
    /// The gangs, oldest first.
    pub gangs: Vec<GangSpec>,
    /// Outside changes. They happen in this order, each at any moment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub script: Vec<Change>,
    /// How hostile the world is.
    #[serde(default)]
    pub bounds: Bounds,
    /// The progress that a scheduler must make.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Expect,
}

impl Scenario {
    /// The version of the format that this release writes.
    pub const VERSION: u32 = 1;

    /// The gangs that wait for the script: its first word on each of them is `submit`.
    pub fn scripted_gangs(&self) -> BTreeSet<&GangId> {
        let (mut scripted, mut deleted) = (BTreeSet::new(), BTreeSet::new());
        for change in &self.script {
            match change {
                Change::Delete(gang) => _ = deleted.insert(gang),
                Change::Submit(gang) if !deleted.contains(gang) => _ = scripted.insert(gang),
                _ => {}
            }
        }
        scripted
    }
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            name: String::new(),
            about: String::new(),
            nodes: Vec::new(),
            queues: Vec::new(),
            gangs: Vec::new(),
            script: Vec::new(),
            bounds: Bounds::default(),
            expect: Expect::default(),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeSpec {
    /// Its name.
    pub name: NodeName,
    /// What pods may take.
    pub allocatable: Resources,
    /// Its labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// It exists only once the script adds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub absent: bool,
}
