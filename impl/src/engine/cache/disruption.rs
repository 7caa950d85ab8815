//! What PodDisruptionBudgets allow.

use std::collections::BTreeSet;

use quiesce_api::{Budget, BudgetName, Pod, Uid};

use super::{Cache, Eviction, PodInfo};

impl Cache {
    /// Whether the API server is expected to allow it. It never does under two budgets.
    pub fn could_evict(&self, uid: &Uid) -> bool {
        let info = self.pod(uid);
        let mut budgets = self.budgets_over(&info.pod);
        info.eviction != Eviction::Refused
            && budgets.next().is_none_or(|budget| budget.allowed > 0)
            && budgets.next().is_none()
    }

    /// The evictions under a budget that have been decided, and that its status does not count yet.
    pub fn evictions_under(&self, budget: &Budget) -> usize {
        self.sets.evicting.iter().filter(|uid| budget.covers(&self.pod(uid).pod)).count()
    }

    /// Whether a budget allows the evictions that have been decided, and those of `more` pods.
    /// `near` is one of the pods under it.
    ///
    /// Budgets and pods have separate watches, so a victim can be seen to leave while the status
    /// still counts it. That is why the pods that stay are counted too.
    pub fn budget_allows(&self, budget: &Budget, more: &BTreeSet<&Uid>, near: &Uid) -> bool {
        let stays = |info: &PodInfo| info.stays() && !more.contains(&info.pod.uid);
        let needed = budget.desired_healthy as usize;
        more.len() + self.evictions_under(budget) <= budget.allowed as usize
            && self.running_under(budget, near, needed, stays) == needed
    }

    /// How many evictions a budget allows, those that have been decided included.
    pub fn disruptions_allowed(&self, budget: &Budget, near: &Uid) -> usize {
        let (needed, allowed) = (budget.desired_healthy as usize, budget.allowed as usize);
        if needed == 0 {
            return allowed;
        }
        self.running_under(budget, near, needed + allowed, |_| true).saturating_sub(needed)
    }

    /// Counts a budget's running pods, up to `most`. Most budgets are for one gang, so looking at
    /// that of `near` first spares the walk over every pod.
    fn running_under(
        &self,
        budget: &Budget,
        near: &Uid,
        most: usize,
        counts: impl Fn(&PodInfo) -> bool,
    ) -> usize {
        let counts = |info: &&PodInfo| info.runs() && budget.covers(&info.pod) && counts(info);
        let gang = self.pod(near).pod.gang().into_iter().flat_map(|id| &self.gang(id).pods);
        match gang.map(|uid| self.pod(uid)).filter(counts).take(most).count() {
            found if found == most => most,
            _ => self.pods.values().filter(counts).take(most).count(),
        }
    }

    /// Whether a budget may allow more once this pod runs.
    pub(super) fn counts_as_healthy(&self, pod: &Pod) -> bool {
        self.budgets_over(pod).any(|budget| budget.desired_healthy > 0)
    }

    /// The budgets that cover a pod. Only those of its namespace are looked at.
    fn budgets_over<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Budget> {
        // A bare name is in `default` too, wherever it sorts.
        let start = match pod.name.namespace() {
            _ if self.budgets.is_empty() => BudgetName::default(),
            "default" => BudgetName::default(),
            namespace => BudgetName::within(namespace, ""),
        };
        let near = self.budgets.range(start.clone()..);
        let near = near.take_while(move |(name, _)| name.as_str().starts_with(start.as_str()));
        near.map(|(_, budget)| &**budget).filter(|budget| budget.covers(pod))
    }

    /// Whether all of these pods could be evicted together.
    pub fn could_evict_all(&self, pods: &[Uid]) -> bool {
        let allows = |budget: &Budget| {
            let drawn: BTreeSet<_> =
                pods.iter().filter(|uid| budget.covers(&self.pod(uid).pod)).collect();
            drawn.first().is_none_or(|first| self.budget_allows(budget, &drawn, first))
        };
        pods.iter().all(|uid| self.could_evict(uid)) && self.budgets.values().all(|it| allows(it))
    }
}
