//! What outlives a gang's pods: its demand, its age, and whether it has run whole.

use std::collections::BTreeMap;

use quiesce_api::{GangId, Membership};

use super::phase::RunHistory;
use super::slots::{Shape, Slots};
use super::{Gang, by_gang};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::runs;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct History {
    pub membership: Membership,
    pub slots: BTreeMap<Shape, Slots>,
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
}
