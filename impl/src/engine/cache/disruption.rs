//! What PodDisruptionBudgets allow.

use quiesce_api::{Budget, Uid};

use super::{Cache, Eviction};

impl Cache {
    /// Whether the API server is expected to allow it. It never does under two budgets.
    pub fn could_evict(&self, uid: &Uid) -> bool {
        let info = self.pod(uid);
        let mut budgets = self.budgets.values().filter(|budget| budget.covers(&info.pod));
        info.eviction != Eviction::Refused
            && budgets.next().is_none_or(|budget| budget.allowed > 0)
            && budgets.next().is_none()
    }

    /// The evictions under a budget that have been decided, and that its status does not count yet.
    pub fn evictions_under(&self, budget: &Budget) -> usize {
        self.sets.evicting.iter().filter(|uid| budget.covers(&self.pod(uid).pod)).count()
    }

    /// Whether all of these pods could be evicted together.
    pub fn could_evict_all(&self, pods: &[Uid]) -> bool {
        let allows = |budget: &Budget| {
            let drawn = pods.iter().filter(|uid| budget.covers(&self.pod(uid).pod)).count();
            drawn == 0 || drawn + self.evictions_under(budget) <= budget.allowed as usize
        };
        pods.iter().all(|uid| self.could_evict(uid)) && self.budgets.values().all(|it| allows(it))
    }
}
