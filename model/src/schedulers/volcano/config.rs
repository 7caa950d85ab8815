//! Actions and plugins, as far as they are modelled.

use quiesce_api::Quantity;
use quiesce_api::manifest::{Located, ManifestError, volcano};
use serde_json::Value;

use crate::schedulers::unmodelled::Unmodelled;

/// The releases whose rules are modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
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
    NodeGroup,
    ResourceQuota,
    Sla,
    Pdb,
    Cdp,
    TaskTopology,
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

/// Actions that are not modelled. Any other name is a mistake, unless the scheduler is a fork.
const OTHER_ACTIONS: [(&str, Version); 4] = [
    ("shuffle", Version::V1_10),
    ("shuffle", Version::V1_15),
    ("gangpreempt", Version::V1_15),
    ("gangreclaim", Version::V1_15),
];

/// Volcano's own plugins. A configuration with another is for a fork.
const PLUGINS: [&str; 24] = [
    "binpack",
    "capacity",
    "cdp",
    "conformance",
    "deviceshare",
    "drf",
    "extender",
    "gang",
    "network-topology-aware",
    "nodegroup",
    "nodeorder",
    "numa-aware",
    "overcommit",
    "pdb",
    "predicates",
    "priority",
    "proportion",
    "rescheduling",
    "resource-strategy-fit",
    "resourcequota",
    "sla",
    "task-topology",
    "tdm",
    "usage",
];

/// Plugins that only score nodes. Every node is tried, so they take nothing from a pass.
/// network-topology-aware does more only for jobs with a `networkTopology`, which is named by itself.
const SCORERS: [&str; 4] =
    ["nodeorder", "binpack", "network-topology-aware", "resource-strategy-fit"];

/// Arguments that change scores, or concern only fields of pods that are named by themselves.
const HARMLESS: [&str; 12] = [
    "predicate.NodePortsEnable",
    "predicate.PodAffinityEnable",
    "predicate.NodeVolumeLimitsEnable",
    "predicate.VolumeZoneEnable",
    "predicate.VolumeBindingEnable",
    "predicate.PodTopologySpreadEnable",
    "predicate.DynamicResourceAllocationEnable",
    "predicate.CacheEnable",
    "capacity.DynamicResourceAllocationEnable",
    "capacity.DRAConsumableCapacityEnable",
    "task-topology.weight",
    "enablePreferredOrder",
];

#[derive(Clone, Debug)]
pub(super) struct Config {
    pub version: Version,
    pub actions: Vec<Action>,
    /// Each plugin with the hooks that are switched off.
    tiers: Vec<Vec<(Plugin, Vec<Hook>)>>,
    /// The plugins that heed `enableHierarchy` and have it.
    hierarchical: Vec<Plugin>,
    pub overcommit_permille: u128,
    /// capacity's `ancestorReclaimLevel`: how many ancestors of a queue have a say in reclaiming.
    pub ancestor_levels: usize,
    /// nodegroup's `strict`: a queue without an affinity gets no node.
    pub strict_groups: bool,
    /// sla has a waiting time for every job.
    pub has_waiting_time: bool,
    /// It has an action that can evict, modelled or not.
    pub evicts: bool,
}

impl Config {
    pub fn new(
        written: &volcano::Config,
        version: Version,
        unmodelled: &mut Vec<Unmodelled>,
    ) -> Result<Self, ManifestError> {
        let mut config = Self {
            version,
            actions: Vec::new(),
            tiers: Vec::new(),
            hierarchical: Vec::new(),
            overcommit_permille: 1200,
            ancestor_levels: 0,
            strict_groups: true,
            has_waiting_time: false,
            evicts: false,
        };
        let origin = &written.actions.origin;
        let is_fork = written.tiers.iter().flatten().any(|it| !PLUGINS.contains(&it.name.as_str()));
        for name in written.actions.iter() {
            let action = match (name.as_str(), version) {
                ("enqueue", _) => Action::Enqueue,
                ("allocate", _) => Action::Allocate,
                ("preempt", _) => Action::Preempt,
                ("reclaim", _) => Action::Reclaim,
                ("backfill", _) => Action::Backfill,
                (other, _) if is_fork || OTHER_ACTIONS.contains(&(other, version)) => {
                    unmodelled.push(Unmodelled::decisive(origin, format!("the action {name}")));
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
            unmodelled.push(Unmodelled::new(
                &argument.origin,
                setting,
                key != "predicateErrorCacheEnable",
            ));
        }
        for tier in &written.tiers {
            config.tiers.push(Vec::new());
            for plugin in tier {
                config.add(plugin, unmodelled);
            }
            let proportion = tier.iter().find(|plugin| plugin.name == "proportion");
            if let Some(proportion) = proportion
                && tier.iter().any(|plugin| plugin.name == "drf")
                && config.is_hierarchical(Plugin::Drf)
            {
                let cause = "Volcano refuses proportion in one tier with drf's enableHierarchy";
                return Err(proportion.origin.error(cause));
            }
        }
        Ok(config)
    }

    fn add(&mut self, written: &Located<volcano::Plugin>, unmodelled: &mut Vec<Unmodelled>) {
        let name = written.name.as_str();
        let mut note = |setting: String, decisive| {
            unmodelled.push(Unmodelled::new(&written.origin, setting, decisive))
        };
        let plugin = match name {
            "priority" => Plugin::Priority,
            "gang" => Plugin::Gang,
            "conformance" => Plugin::Conformance,
            "drf" => Plugin::Drf,
            "proportion" => Plugin::Proportion,
            "capacity" => Plugin::Capacity,
            "overcommit" => Plugin::Overcommit,
            "predicates" => Plugin::Predicates,
            "nodegroup" => Plugin::NodeGroup,
            "resourcequota" => Plugin::ResourceQuota,
            "sla" => Plugin::Sla,
            "pdb" => Plugin::Pdb,
            "cdp" => Plugin::Cdp,
            "task-topology" => Plugin::TaskTopology,
            // With that argument, resource-strategy-fit also turns nodes down.
            _ if SCORERS.contains(&name) && !written.arguments.contains_key("proportional") => {
                return note(
                    format!("the scores of the plugin {name}: every node is tried"),
                    false,
                );
            }
            _ => return note(format!("the plugin {name}"), true),
        };
        let divides = |plugin| matches!(plugin, Plugin::Proportion | Plugin::Capacity);
        if divides(plugin) && (self.has(Plugin::Proportion) || self.has(Plugin::Capacity)) {
            return note(
                format!("the plugin {name} beside another that divides the cluster"),
                true,
            );
        }
        // Before 1.11 only drf knows a hierarchy.
        let knows_trees = match plugin {
            Plugin::Capacity | Plugin::NodeGroup => self.version == Version::V1_15,
            _ => plugin == Plugin::Drf,
        };
        if knows_trees && written.switches.get("enableHierarchy") == Some(&true) {
            self.hierarchical.push(plugin);
        }
        for (key, value) in &written.arguments {
            if self.take_argument(plugin, key, value).is_none() {
                note(format!("the argument {key} of the plugin {name}"), true);
            }
        }
        let is_off = |(key, _): &&(&str, Hook)| written.switches.get(*key) == Some(&false);
        let off = SWITCHES.iter().filter(is_off).map(|(_, hook)| *hook).collect();
        if let Some(tier) = self.tiers.last_mut() {
            tier.push((plugin, off));
        }
    }

    /// Returns nothing for an argument that is not modelled.
    fn take_argument(&mut self, plugin: Plugin, key: &str, value: &Value) -> Option<()> {
        match (plugin, key) {
            (Plugin::Overcommit, "overcommit-factor") => {
                let factor = Quantity::parse_scaled(&value.to_string(), 3).ok()?.0;
                self.overcommit_permille = (1000..1 << 30).contains(&factor).then_some(factor)?;
            }
            (Plugin::Capacity, "ancestorReclaimLevel") => {
                self.ancestor_levels = value.as_i64()?.try_into().unwrap_or(0);
            }
            (Plugin::NodeGroup, "strict") => self.strict_groups = value.as_bool()?,
            (Plugin::Sla, "sla-waiting-time") => {
                // Go takes only a duration with a unit, and sla only one above zero.
                let text = value.as_str().unwrap_or_default();
                self.has_waiting_time = text.ends_with(['h', 'm', 's'])
                    && text.contains(|digit| ('1'..='9').contains(&digit))
                    && !text.starts_with('-');
            }
            (_, "predicate.NodeAffinityEnable" | "predicate.TaintTolerationEnable") => {
                value.as_bool().filter(|is_on| *is_on)?;
            }
            _ => HARMLESS.contains(&key).then_some(())?,
        }
        Some(())
    }

    pub fn is_hierarchical(&self, plugin: Plugin) -> bool {
        self.hierarchical.contains(&plugin)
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

    /// Whether a plugin has a say in who is preempted, or in who is reclaimed.
    pub fn picks_victims(&self, hook: Hook, plugin: Plugin) -> bool {
        let preempts = hook == Hook::Preemptable;
        match plugin {
            Plugin::Gang | Plugin::Conformance | Plugin::Pdb => true,
            Plugin::Cdp => preempts || self.version == Version::V1_15,
            Plugin::Priority => preempts,
            Plugin::Drf => preempts || self.is_hierarchical(plugin),
            Plugin::Proportion | Plugin::Capacity => !preempts,
            _ => false,
        }
    }

    /// The plugin that divides the cluster among queues, if it answers this question.
    pub fn quota_plugin(&self, hook: Hook) -> Option<Plugin> {
        self.plugins(hook).find(|plugin| matches!(plugin, Plugin::Proportion | Plugin::Capacity))
    }
}
