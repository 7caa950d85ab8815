//! What outlives a gang's pods: its demand, its age, a refused bind, and whether it has run whole.

use std::collections::BTreeMap;

use quiesce_api::{GangId, Membership, NodeName};

use super::phase::RunHistory;
use super::slots::{Shape, Slots};
use super::{Gang, by_gang};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::runs;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct History {
    pub membership: Membership,
    pub slots: BTreeMap<Shape, Slots>,
    /// Where a bind was refused. Until this clears, a member is placed only after a dry run.
    pub refused_at: Option<NodeName>,
    pub run: RunHistory,
}

impl Cache {
    /// Brings the histories up to date with the pods.
    pub fn update_histories(&mut self) {
        let members = by_gang(&self.pods);
        for (id, members) in &members {
            let history = self.histories.entry(GangId::clone(id)).or_default();
            history.membership = members[members.len() - 1].pod.membership.clone();
            if self.groups.contains_key(*id) {
                self.had_pods.insert(GangId::clone(id));
            }
        }
        for (id, history) in &mut self.histories {
            let members = members.get(id).map_or(&[][..], Vec::as_slice);
            history.count_slots(members);
            if !members.iter().any(|cached| runs(&cached.pod)) {
                history.run = RunHistory::Incomplete;
            }
        }
        self.histories.retain(|id, history| !history.slots.is_empty() || members.contains_key(id));
        self.update_starts();
        self.clear_refusals();
    }

    fn update_starts(&mut self) {
        let whole_run = |gang: &Gang| Some((gang.id.clone(), gang.whole_run()?));
        let whole_runs: Vec<_> = self.gangs().iter().filter_map(whole_run).collect();
        for (id, run) in whole_runs {
            self.histories.entry(id).or_default().run = RunHistory::RanWhole(run);
        }
        for history in self.histories.values_mut() {
            if matches!(history.membership, Membership::Solo { .. }) {
                history.run.drop_presumption();
            }
        }
    }

    /// A refusal is cleared once every slot is filled and every pending member has passed a dry run.
    fn clear_refusals(&mut self) {
        let refused = self.histories.iter().filter(|(_, history)| history.refused_at.is_some());
        let awaits_dry_run = |id: &GangId| {
            self.pods_of(id).any(|cached| cached.is_pending() && !cached.passed_dry_run)
        };
        let cleared: Vec<GangId> = refused
            .map(|(id, _)| id)
            .filter(|id| !self.misses_members(id) && !awaits_dry_run(id))
            .cloned()
            .collect();
        for id in &cleared {
            self.histories.entry(id.clone()).or_default().refused_at = None;
        }
        for cached in self.pods.values_mut().filter(|cached| cached.passed_dry_run) {
            cached.passed_dry_run =
                cached.pod.gang().is_some_and(|id| self.histories[id].refused_at.is_some());
        }
    }
}
