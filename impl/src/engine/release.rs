//! When a gang that is below its minimum gives up its room.
//!
//! A start that failed is rolled back. A gang that has run whole is its controller's business,
//! unless it is stranded: its replacements exist and cannot be placed. A starving gang may then take
//! its room. Either waits for a period of grace, and takes all of the gang or none.

use std::sync::Arc;

use quiesce_api::{Action, GangId, Pod, Timer, Uid};

use super::entry::{Entry, Eviction, Horizon};
use super::gang::{Gang, Member};
use super::pack::{Party, Room};
use super::sort::Sort;
use super::standing::Standings;
use super::{Engine, Stir};

impl Gang {
    pub fn bound_members(&self) -> impl Iterator<Item = &Uid> {
        self.classes.iter().flat_map(|class| &class.bound).map(|member| &member.uid)
    }
}

impl Engine {
    pub(super) fn tend_minimum(&mut self, id: &GangId) {
        let (gang, grace) = (&self.gangs[id], Timer::Grace(id.clone()));
        // Nothing is evicted because a group is missing from the cache.
        let is_partial = gang.queue().is_some() && gang.is_partial();
        let failed = is_partial && gang.ran.is_none();
        let is_ready = |member: &Member| !self.pods[&member.uid].pod.gated;
        let waits = |at: &usize| gang.classes[*at].pending.iter().any(is_ready);
        let releasing =
            failed || is_partial && gang.is_degraded() && gang.replacements().iter().any(waits);
        let keeps_room = self.vacated.contains_key(id) && gang.exiting == 0;
        let begins = releasing && !gang.releasing;
        self.gangs.entry(id.clone()).and_modify(|gang| gang.releasing = releasing);
        if !releasing {
            self.overdue.remove(id);
        }
        let overdue = self.overdue.contains(id);
        if failed && overdue {
            self.roll_back(id);
        }
        if !(releasing && !overdue || keeps_room) {
            self.cancel_timer(grace);
        } else if begins || !self.timers.contains(&grace) {
            self.set_timer(grace, self.settings.grace);
        }
    }

    fn roll_back(&mut self, id: &GangId) {
        let members: Vec<Uid> = self.gangs[id].bound_members().cloned().collect();
        if !members.iter().all(|uid| self.could_evict(uid)) || !self.budgets_allow(&members) {
            return;
        }
        let evict = |entry: &mut Entry| entry.eviction = Eviction::Sent;
        self.edit_members(members.iter().map(|uid| (uid, evict)));
        members.iter().for_each(|uid| self.owe(uid));
        let pods = members.iter().map(|uid| self.reference(uid)).collect();
        self.outbox.push(Action::Evict { pods, claimant: None });
        self.gang_chores.insert(id.clone());
        self.stir = Stir::Changed;
    }

    /// Whether the API server is expected to allow it. It never does under two budgets.
    pub(super) fn could_evict(&self, uid: &Uid) -> bool {
        let entry = &self.pods[uid];
        let mut budgets = self.budgets.values().filter(|budget| budget.covers(&entry.pod));
        entry.eviction != Eviction::Refused
            && budgets.next().is_none_or(|budget| budget.allowed > 0)
            && budgets.next().is_none()
    }

    fn budgets_allow(&self, members: &[Uid]) -> bool {
        self.budgets.values().all(|budget| {
            let covered = |uid: &&Uid| budget.covers(&self.pods[*uid].pod);
            let drawn = members.iter().filter(covered).count();
            drawn == 0
                || drawn + self.evicting.iter().filter(covered).count() <= budget.allowed as usize
        })
    }

    /// The stranded gangs whose grace is over.
    pub(super) fn stranded(&mut self, standings: &mut Standings) -> Vec<GangId> {
        let decided = self.outbox.len();
        if let Some((_, gangs)) = standings.stranded.as_ref().filter(|(at, _)| *at == decided) {
            return gangs.clone();
        }
        let mut gangs: Vec<_> = self.overdue.iter().cloned().collect();
        gangs.retain(|id| self.is_stranded(id));
        standings.stranded = Some((decided, gangs.clone()));
        gangs
    }

    fn is_stranded(&mut self, id: &GangId) -> bool {
        let declared = self.gangs.get(id).filter(|gang| gang.queue().is_some());
        let Some(gang) = declared.filter(|gang| gang.is_degraded() && !self.claimants.contains(id))
        else {
            return false;
        };
        let (mut exist, mut ready) = (false, Vec::<Arc<Pod>>::new());
        for class in gang.replacements() {
            let mut sorts = foldhash::HashSet::default();
            for entry in gang.classes[class].pending.iter().map(|member| &self.pods[&member.uid]) {
                exist |= !entry.pod.gated;
                if gang.may_place(entry) && sorts.insert(Sort::of(&entry.pod)) {
                    ready.push(entry.pod.clone());
                }
            }
        }
        let mut has_room = |party: Party| {
            self.quota_admits(id, &party, Horizon::Later)
                && self.pack(&party, Room::Freeing).is_some()
        };
        exist && !ready.into_iter().any(|pod| has_room(Party::new(vec![pod], false)))
    }
}
