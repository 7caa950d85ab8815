//! Explanations that are worked out on a copy of the engine, while the engine goes on deciding.

use std::collections::BTreeMap;

use quiesce_api::{GangId, Scheduler};

use super::report::Report;
use super::{Deferred, Explanation, GangStatus};
use crate::Engine;
use crate::engine::cache::Gang;

/// Why each gang waited, at some earlier time.
#[derive(Default)]
pub struct Explanations(BTreeMap<GangId, (Explanation, Vec<Deferred>)>);

impl Engine {
    /// Whether there is anything to explain.
    pub(crate) fn has_waiting_gangs(&self) -> bool {
        !(self.cache.waiting().is_empty() && self.cache.claimants().is_empty())
            || self.cache.gangs().values().any(|gang| gang.awaits_admission())
    }

    /// This can take as long as many polls.
    pub(crate) fn into_explanations(mut self) -> Explanations {
        if self.has_work() {
            self.poll();
        }
        let mut report = Report::of(&self);
        let ids = self.cache.gangs_where(|_| true).into_keys();
        Explanations(ids.filter_map(|id| Some((id.clone(), report.explain(id)?))).collect())
    }

    /// The gangs that wait or have a PodGroup, as they are now, and how many others there are. One
    /// that still waits has the cause that it had.
    pub(crate) fn gangs_with(
        &self,
        Explanations(mut known): Explanations,
    ) -> (Vec<GangStatus>, usize) {
        let waits = |gang: &Gang| gang.pending() + gang.claimed() > 0 || gang.awaits_admission();
        let shown = self.cache.gangs_where(|gang| waits(gang) || gang.group.is_some());
        let status = |(id, gang)| self.status(id, known.remove(id).filter(|_| waits(gang)));
        let gangs: Vec<_> = shown.into_iter().map(status).collect();
        let others = self.cache.gangs().len() - gangs.len();
        (gangs, others)
    }
}
