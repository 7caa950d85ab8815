//! When a gang that is below its minimum gives up its room.
//!
//! A start that failed is rolled back. A degraded gang is released only to a claimant, if it is
//! stranded. Either waits for a period of grace, and takes all of the gang or none.

use std::collections::BTreeMap;

use quiesce_api::{Action, GangId, Timer, Uid};

use super::CycleContext;
use crate::engine::cache::{GangPhase, PodInfo, WakeUp};

/// How far a gang's release has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Release {
    /// Its period of grace runs.
    Waiting,
    /// A bind was refused, so it gets no grace if the next poll finds its start failed.
    Cancelled,
    Overdue,
}

/// The gangs that are on their way to a release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Releases(BTreeMap<GangId, Release>);

impl Releases {
    /// The gangs that have no grace left.
    pub fn overdue(&self) -> impl Iterator<Item = GangId> {
        self.0.iter().filter(|(_, it)| **it != Release::Waiting).map(|(id, _)| id.clone())
    }

    pub fn cancel_start(&mut self, id: &GangId) {
        let next = match self.0.get(id) {
            None | Some(Release::Cancelled) => Release::Cancelled,
            Some(Release::Waiting | Release::Overdue) => Release::Overdue,
        };
        self.0.insert(id.clone(), next);
    }

    pub fn end_grace(&mut self, id: &GangId) {
        if let Some(release @ Release::Waiting) = self.0.get_mut(id) {
            *release = Release::Overdue;
        }
    }

    /// Takes note of whether a gang is to be released. Returns its state before and after.
    fn review(&mut self, id: &GangId, is_due: bool) -> [Option<Release>; 2] {
        let before = self.0.remove(id);
        let after = is_due.then_some(match before {
            None | Some(Release::Waiting) => Release::Waiting,
            Some(Release::Cancelled | Release::Overdue) => Release::Overdue,
        });
        if let Some(after) = after {
            self.0.insert(id.clone(), after);
        }
        [before, after]
    }
}

impl CycleContext<'_> {
    pub(super) fn review_release(&mut self, id: &GangId, may_roll_back: bool) {
        let cache = self.accounting.cache();
        let gang = cache.gang(id);
        let phase = gang.phase();
        let is_due = match phase {
            GangPhase::FailedStart => true,
            GangPhase::Degraded => cache.has_replacement(gang),
            _ => false,
        };
        // The same timer ends the keeping of a lost member's place, and starts once that has exited.
        let keeps_places = cache.keeps_places_for(id) && gang.exiting == 0;

        let [before, after] = self.cycle.releases.review(id, is_due);
        if may_roll_back && phase == GangPhase::FailedStart && after == Some(Release::Overdue) {
            self.roll_back(id);
        }
        let (grace, outbox) = (Timer::Grace(id.clone()), &mut self.cycle.outbox);
        let begins = is_due && matches!(before, None | Some(Release::Cancelled));
        if after != Some(Release::Waiting) && !keeps_places {
            outbox.cancel_timer(grace);
        } else if begins || !outbox.is_set(&grace) {
            outbox.set_timer(grace, self.settings.grace);
        }
    }

    fn roll_back(&mut self, id: &GangId) {
        let cache = self.accounting.cache();
        let members: Vec<Uid> = cache.gang(id).bound_members().cloned().collect();
        if !cache.could_evict_all(&members) {
            return;
        }
        let pods = members.iter().map(|uid| cache.pod(uid).pod.reference()).collect();
        self.update(|update| {
            update.edit_members(members.iter().map(|uid| (uid, PodInfo::evict)));
            for uid in &members {
                update.owe(uid);
            }
            update.wake(WakeUp::Changed);
        });
        self.cycle.outbox.push(Action::Evict { pods, claimant: None });
        self.cycle.gangs_to_follow_up.insert(id.clone());
    }
}
