//! Actions and plugins, as far as they are modelled.

use quiesce_api::Quantity;
use quiesce_api::manifest::{Located, ManifestError, volcano};

use crate::rules::gap::Gap;

/// The releases whose rules are modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::rules) enum Version {
    V1_10,
    V1_15,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Enqueue,
    Allocate,
    Preempt,
    Reclaim,
    Backfill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Plugin {
    Priority,
    Gang,
    Conformance,
    Drf,
    Proportion,
    Capacity,
    Overcommit,
    Predicates,
}

/// A question that a session puts to its plugins. Each can be switched off for a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hook {
    JobOrder,
    TaskOrder,
    QueueOrder,
    JobReady,
    JobPipelined,
    JobStarving,
    JobEnqueued,
    Preemptable,
    Reclaimable,
    Preemptive,
    Overused,
    Allocatable,
    Predicate,
}

/// Volcano spells its switches in two ways, and ignores the other.
const SWITCHES: [(&str, Hook); 13] = [
    ("enableJobOrder", Hook::JobOrder),
    ("enableTaskOrder", Hook::TaskOrder),
    ("enableQueueOrder", Hook::QueueOrder),
    ("enableJobReady", Hook::JobReady),
    ("enableJobPipelined", Hook::JobPipelined),
    ("enableJobStarving", Hook::JobStarving),
    ("enableJobEnqueued", Hook::JobEnqueued),
    ("enablePreemptable", Hook::Preemptable),
    ("enableReclaimable", Hook::Reclaimable),
    ("enablePreemptive", Hook::Preemptive),
    ("enabledOverused", Hook::Overused),
    ("enabledAllocatable", Hook::Allocatable),
    ("enablePredicate", Hook::Predicate),
];

/// Plugins that only score nodes. Every node is tried, so they take nothing from a pass.
const SCORERS: [&str; 2] = ["nodeorder", "binpack"];

#[derive(Debug)]
pub(super) struct Config {
    pub version: Version,
    pub actions: Vec<Action>,
    /// Each plugin with the hooks that are switched off.
    tiers: Vec<Vec<(Plugin, Vec<Hook>)>>,
    pub overcommit_permille: u128,
    /// It has an action that can evict, modelled or not.
    pub evicts: bool,
}

impl Config {
    pub fn new(
        written: &volcano::Config,
        version: Version,
        gaps: &mut Vec<Gap>,
    ) -> Result<Self, ManifestError> {
        let mut config = Self {
            version,
            actions: Vec::new(),
            tiers: Vec::new(),
            overcommit_permille: 1200,
            evicts: false,
        };
        let origin = &written.actions.origin;
        for name in written.actions.iter() {
            let action = match (name.as_str(), version) {
                ("enqueue", _) => Action::Enqueue,
                ("allocate", _) => Action::Allocate,
                ("preempt", _) => Action::Preempt,
                ("reclaim", _) => Action::Reclaim,
                ("backfill", _) => Action::Backfill,
                ("shuffle", _) | ("gangpreempt" | "gangreclaim", Version::V1_15) => {
                    gaps.push(Gap::decisive(origin, format!("the action {name}")));
                    config.evicts = true;
                    continue;
                }
                _ => {
                    return Err(
                        origin.error(format!("actions: this Volcano has no action `{name}`"))
                    );
                }
            };
            config.evicts |= matches!(action, Action::Preempt | Action::Reclaim);
            config.actions.push(action);
        }
        for argument in written.arguments.iter().filter(|argument| argument.value.2 != false) {
            let (action, key, _) = &argument.value;
            let setting = format!("the argument {key} of the action {action}");
            gaps.push(Gap::new(&argument.origin, setting, key != "predicateErrorCacheEnable"));
        }
        for tier in &written.tiers {
            config.tiers.push(Vec::new());
            tier.iter().for_each(|plugin| config.add(plugin, gaps));
        }
        Ok(config)
    }

    fn add(&mut self, written: &Located<volcano::Plugin>, gaps: &mut Vec<Gap>) {
        let name = written.name.as_str();
        let mut gap =
            |setting: String, decisive| gaps.push(Gap::new(&written.origin, setting, decisive));
        let plugin = match name {
            "priority" => Plugin::Priority,
            "gang" => Plugin::Gang,
            "conformance" => Plugin::Conformance,
            "drf" => Plugin::Drf,
            "proportion" => Plugin::Proportion,
            "capacity" => Plugin::Capacity,
            "overcommit" => Plugin::Overcommit,
            "predicates" => Plugin::Predicates,
            _ if SCORERS.contains(&name) => {
                return gap(format!("the scores of the plugin {name}: every node is tried"), false);
            }
            _ => return gap(format!("the plugin {name}"), true),
        };
        let divides = |plugin| matches!(plugin, Plugin::Proportion | Plugin::Capacity);
        if divides(plugin) && (self.has(Plugin::Proportion) || self.has(Plugin::Capacity)) {
            return gap(format!("the plugin {name} beside another that divides the cluster"), true);
        }
        // Before 1.11 only drf knows a hierarchy.
        let knows_trees =
            plugin == Plugin::Drf || (plugin == Plugin::Capacity && self.version == Version::V1_15);
        if knows_trees && written.switches.get("enableHierarchy") == Some(&true) {
            gap(format!("enableHierarchy of the plugin {name}"), true);
        }
        for (key, value) in &written.arguments {
            match Quantity::parse_scaled(&value.to_string(), 3) {
                Ok(factor) if key == "overcommit-factor" && (1000..1 << 30).contains(&factor.0) => {
                    self.overcommit_permille = factor.0;
                }
                _ => gap(format!("the argument {key} of the plugin {name}"), true),
            }
        }
        let is_off = |(key, _): &&(&str, Hook)| written.switches.get(*key) == Some(&false);
        let off = SWITCHES.iter().filter(is_off).map(|(_, hook)| *hook).collect();
        if let Some(tier) = self.tiers.last_mut() {
            tier.push((plugin, off));
        }
    }

    pub fn has(&self, plugin: Plugin) -> bool {
        self.tiers.iter().flatten().any(|(other, _)| *other == plugin)
    }

    /// The plugins that answer a question, tier by tier.
    pub fn tiers(&self, hook: Hook) -> impl Iterator<Item = impl Iterator<Item = Plugin>> {
        let answers =
            move |(plugin, off): &(Plugin, Vec<Hook>)| (!off.contains(&hook)).then_some(*plugin);
        self.tiers.iter().map(move |tier| tier.iter().filter_map(answers))
    }

    pub fn plugins(&self, hook: Hook) -> impl Iterator<Item = Plugin> {
        self.tiers(hook).flatten()
    }

    pub fn asks(&self, hook: Hook, plugin: Plugin) -> bool {
        self.plugins(hook).any(|other| other == plugin)
    }

    /// The plugin that divides the cluster among queues, if it answers this question.
    pub fn quota_plugin(&self, hook: Hook) -> Option<Plugin> {
        self.plugins(hook).find(|plugin| matches!(plugin, Plugin::Proportion | Plugin::Capacity))
    }
}
