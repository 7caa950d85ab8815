//! What must be true when nothing more will happen.

use quiesce_api::{Action, GangId, Place, PodRef};

use super::actions::Scope;
use super::clause::Clause;
use super::{Property, Violation};
use crate::spec::cache::Cache;
use crate::spec::eviction::objections;
use crate::spec::gang::pending::PendingSet;
use crate::spec::placement::held_room::{claimed_places, pods_of};
use crate::spec::standing::Round;
use crate::spec::unit::{Unit, unit_gained};

impl Cache {
    /// `wakes` says that the scheduler promises to start what could start. `evicts` says that it has
    /// adopted the eviction rule, so that a gang for which permitted victims would make room is such
    /// a one.
    pub fn violations_at_rest(&self, wakes: bool, evicts: bool) -> Vec<Violation> {
        let mut found = Vec::new();
        for gang in self.gangs() {
            if gang.failed_to_start() && self.releasable(&gang).is_some() {
                let because = format!("{} holds room below its minimum for good", gang.id);
                found.push(Property::GangWhole.broken(because));
            }
            for claim in gang.claims() {
                found.extend(self.unfinished_claim(gang.id, &claimed_places(&claim), evicts));
            }
        }
        if let Some(place) = self.hold.first().filter(|_| !self.hold_is_valid(&self.hold)) {
            found.push(Clause::OfUse.by(&place.pod.name).violation());
        }
        if !wakes && self.stranded().is_empty() {
            return found;
        }
        for group in self.groups.values() {
            if group.awaits_admission && self.may_admit(group) {
                let because = format!("{} is never admitted", group.name);
                found.push(Property::NoLostWakeup.broken(because));
            }
        }
        for set in self.pending_sets() {
            for cache in self.in_each_pool(&set.pods) {
                cache.lost_wakeups(&set, evicts, &mut found);
            }
        }
        found
    }

    fn lost_wakeups(&self, set: &PendingSet, evicts: bool, found: &mut Vec<Violation>) {
        let PendingSet { pods, starving } = set;
        let who = &pods[0].name;
        let has_room = self.could_bind(pods);
        let has_victims = *starving && self.has_victims(pods);
        let how = || self.remedy(pods, has_room);
        if has_victims && !has_room {
            found.extend(self.stranded_in_the_way(pods));
        }
        if has_room || has_victims && evicts {
            let because = format!("{who} waits for good although it could start{}", how());
            found.push(Property::NoLostWakeup.broken(because));
        }
        if has_victims && self.is_guaranteed(pods) {
            let because = format!(
                "{who} waits for good although its guarantee covers it and it could start{}",
                how()
            );
            found.insert(0, Property::GuaranteeHonoured.broken(because));
        }
    }

    /// A claim may last only while it waits for a stuck pod and has nowhere else to go.
    fn unfinished_claim(&self, gang: &GangId, places: &[Place], evicts: bool) -> Option<Violation> {
        if !self.claim_is_valid(places) {
            return Some(Clause::OfUse.by(gang).violation());
        }
        let pods = pods_of(places);
        let has_alternative = || {
            let cache = self.tried_at(places).without_claims(&pods);
            cache.could_bind(&pods) || evicts && self.may_move(&pods) && cache.has_victims(&pods)
        };
        (self.stalled(&pods).is_none() || has_alternative()).then(|| {
            Property::NoLostWakeup.broken(format!("{gang} never gets the room that it claimed"))
        })
    }

    fn is_guaranteed(&self, pods: &[PodRef]) -> bool {
        let counted = self.with_placed(pods);
        unit_gained(&counted.units(), pods).is_some_and(|unit| unit.standing < Round::FairShare)
    }

    pub(super) fn could_bind(&self, pods: &[PodRef]) -> bool {
        self.binds(pods, 1).iter().any(|bind| self.breaches(bind, Scope::All).is_empty())
    }

    /// A stranded gang in whose room alone these members could start.
    fn stranded_in_the_way(&self, pods: &[PodRef]) -> Option<Violation> {
        let stranded = self.stranded();
        stranded.first()?;
        let (counted, line_rules) = (self.with_placed(pods), self.line_rules(pods));
        let units = self.units_for_claim(&counted, pods);
        let claimant = unit_gained(&units, pods)?;
        let in_the_way = |unit: &&Unit| {
            let victims = unit.pods.iter().map(|cached| cached.pod.reference()).collect::<Vec<_>>();
            let is_permitted =
                objections(claimant, unit).is_empty() && self.overdrawn(&victims).is_none();
            let emptied = self.after(&Action::Evict { pods: victims, claimant: None });
            is_permitted && !emptied.later_placements(pods, &line_rules, 1).is_empty()
        };
        let mut others =
            units.iter().filter(|it| it.stranded && it.rank.gang != claimant.rank.gang);
        let gang = &others.find(in_the_way)?.rank.gang;
        let because = format!("{gang} cannot be repaired, and keeps {} waiting", pods[0].name);
        Some(Property::GangWhole.broken(because))
    }
}
