//! Scenarios: a cluster, its gangs, what happens to them and what is expected, as data.

mod bounds;
mod devices;
mod expect;
mod gang;
mod script;
pub(crate) mod suite;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{GangId, NodeName, Queue, QueueName, Resources};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bounds::{Bounds, Fault};
pub use devices::{ClaimSpec, DevicePool};
pub use expect::{Between, Expect, Situation};
pub use gang::{
    AntiAffinity, Arrival, Ending, Exit, GangKind, GangSpec, MemberSpec, OnEviction, Replacement,
    Subgroups,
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
    /// The devices that resource claims get.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub devices: Vec<DevicePool>,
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

    /// A field that it uses and that only the checker knows, since the pipe does not carry it.
    pub fn beyond_traces(&self) -> Option<&'static str> {
        let members =
            |has: fn(&MemberSpec) -> bool| self.gangs.iter().flat_map(|it| &it.members).any(has);
        let fields = [
            ("minRunTime", self.queues.iter().any(|queue| queue.min_run_time.is_some())),
            ("cooldown", members(|it| it.cooldown > 0)),
            ("subgroups", members(|it| it.subgroups.is_some())),
            ("preferredNodes", members(|it| !it.preferred_nodes.is_empty())),
            ("RESOURCE@POOL", self.all_queues().any(|queue| queue.pools().next().is_some())),
            ("devices", !self.devices.is_empty() || members(|it| it.claim.is_some())),
        ];
        fields.into_iter().find_map(|(field, is_used)| is_used.then_some(field))
    }

    /// A queue's minimum run time, which may be an ancestor's.
    pub(crate) fn min_run_time(&self, queue: &QueueName) -> u32 {
        let named = |name: &QueueName| self.queues.iter().find(|queue| queue.name == *name);
        let path = std::iter::successors(named(queue), |queue| named(queue.parent.as_ref()?));
        path.take(self.queues.len()).find_map(|queue| queue.min_run_time).unwrap_or(0)
    }

    /// Its queues, and those that the script sets.
    pub fn all_queues(&self) -> impl Iterator<Item = &Queue> {
        let edited = self.script.iter().filter_map(|change| match change {
            Change::SetQueue(queue) => Some(queue),
            _ => None,
        });
        self.queues.iter().chain(edited)
    }
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            name: String::new(),
            about: String::new(),
            nodes: Vec::new(),
            devices: Vec::new(),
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
