//! Disruption budgets and priority classes.

use std::collections::BTreeMap;

use super::pod::SYSTEM_CRITICAL;
use super::{LabelSelector, Metadata, PodSpec};
use crate::{Budget, BudgetName, Text};

lenient! {
    /// A `policy/v1` PodDisruptionBudget.
    pub struct DisruptionBudget {
        /// Its metadata.
        pub metadata: Metadata,
        spec: BudgetSpec,
        status: BudgetStatus,
    }

    struct BudgetSpec {
        selector: Option<LabelSelector>,
    }

    struct BudgetStatus {
        disruptions_allowed: i32,
        desired_healthy: i32,
    }

    /// A `scheduling.k8s.io/v1` PriorityClass.
    pub struct PriorityClass {
        /// Its metadata.
        pub metadata: Metadata,
        /// The priority.
        pub value: i32,
        /// It applies to pods that name no class.
        pub global_default: bool,
        preemption_policy: Text,
    }
}

impl DisruptionBudget {
    /// The budget, unless it has no selector and so covers no pod.
    pub fn translate(&self) -> Option<Budget> {
        Some(Budget {
            name: BudgetName::within(self.metadata.namespace(), &self.metadata.name),
            selector: self.spec.selector.as_ref()?.translate(),
            allowed: self.status.disruptions_allowed.try_into().unwrap_or(0),
            desired_healthy: self.status.desired_healthy.try_into().unwrap_or(0),
        })
    }
}

/// A cluster's priority classes. The two `system-` classes are always among them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Priorities(BTreeMap<Text, PriorityClass>);

impl Priorities {
    /// Adds or replaces a class.
    pub(crate) fn insert(&mut self, class: PriorityClass) {
        self.0.insert(class.metadata.name.clone(), class);
    }

    /// The priority of a class.
    pub fn value(&self, name: &str) -> Option<i32> {
        match name {
            "system-cluster-critical" => Some(SYSTEM_CRITICAL),
            "system-node-critical" => Some(SYSTEM_CRITICAL + 1000),
            _ => self.0.get(name).map(|class| class.value),
        }
    }

    /// Gives a template its class's priority and preemption policy, as the API server does to a
    /// new pod. Returns false if it has no priority and names a class that does not exist.
    #[must_use]
    pub(crate) fn resolve(&self, spec: &mut PodSpec) -> bool {
        let name = spec.priority_class_name.as_str();
        let defaults = self.0.values().filter(|class| name.is_empty() && class.global_default);
        let class = self.0.get(name).or(defaults.min_by_key(|class| class.value));
        spec.priority = spec.priority.or(class.map(|class| class.value)).or(self.value(name));
        if let Some(class) = class.filter(|_| spec.preemption_policy.is_empty()) {
            spec.preemption_policy = class.preemption_policy.clone();
        }
        spec.priority.is_some() || name.is_empty()
    }
}

impl FromIterator<PriorityClass> for Priorities {
    fn from_iter<I: IntoIterator<Item = PriorityClass>>(classes: I) -> Self {
        Self(classes.into_iter().map(|class| (class.metadata.name.clone(), class)).collect())
    }
}
