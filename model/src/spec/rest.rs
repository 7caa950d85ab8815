//! What must be true when nothing more will happen.

use quiesce_api::{Action, PodRef};

use super::cache::Cache;
use super::clause::Clause;
use super::eviction::objections;
use super::held::{claimed_places, pods_of};
use super::standing::{Round, Unit, unit_gained};
use crate::spec::property::{Property, Violation};

impl Cache {
    /// `evicts` says that the scheduler has adopted the eviction rule, so that a gang for which
    /// permitted victims would make room is one that could start.
    pub fn unfinished_business(&self, evicts: bool) -> Vec<Violation> {
        let mut found = Vec::new();
        for gang in self.gangs() {
            if gang.failed_to_start() && self.releasable(&gang).is_some() {
                found.push(
                    Property::GangWhole
                        .broken(format!("{} holds room below its minimum for good", gang.id)),
                );
            }
            for claim in gang.claims() {
                let places = claimed_places(&claim);
                let pods = pods_of(&places);
                let waits = self.stalled(&pods).is_some() && {
                    let cache = self.without_claims(&pods);
                    let could_move = || !cache.claims(&pods, &[], 1).is_empty();
                    !(cache.could_bind(&pods) || evicts && self.may_move(&pods) && could_move())
                };
                found.extend(match self.claim_stands(&places) {
                    true if waits => None,
                    true => Some(
                        Property::NoLostWakeup
                            .broken(format!("{} never gets the room that it claimed", gang.id)),
                    ),
                    false => Some(Clause::OfUse.by(gang.id).violation()),
                });
            }
        }
        if let Some(place) = self.hold.first().filter(|_| !self.hold_stands(&self.hold)) {
            found.push(Clause::OfUse.by(&place.pod.name).violation());
        }
        for group in
            self.groups.values().filter(|group| group.awaits_admission && self.lets_admit(group))
        {
            found.push(Property::NoLostWakeup.broken(format!("{} is never admitted", group.name)));
        }
        for want in self.wants() {
            let who = &want.pods[0].name;
            let room = self.could_bind(&want.pods);
            let victims = want.starving && !self.claims(&want.pods, &[], 1).is_empty();
            if victims && !room {
                found.extend(self.stranded_in_the_way(&want.pods));
            }
            if room || victims && evicts {
                found.push(
                    Property::NoLostWakeup
                        .broken(format!("{who} waits for good although it could start")),
                );
            }
            let covered = || {
                let counted = self.counting(&want.pods);
                unit_gained(&counted.units(), &want.pods)
                    .is_some_and(|unit| unit.standing < Round::FairShare)
            };
            if victims && covered() {
                let because = format!(
                    "{who} waits for good although its guarantee covers it and room could be made"
                );
                found.insert(0, Property::GuaranteeHonoured.broken(because));
            }
        }
        found
    }

    fn could_bind(&self, pods: &[PodRef]) -> bool {
        self.binds(pods, 1).iter().any(|bind| self.breaches(bind, true).is_empty())
    }

    /// A stranded gang in whose room alone these members could start.
    fn stranded_in_the_way(&self, pods: &[PodRef]) -> Option<Violation> {
        let stranded = self.stranded();
        stranded.first()?;
        let (counted, terms) = (self.counting(pods), self.terms(pods));
        let units = self.units_in(&counted, pods);
        let claimant = unit_gained(&units, pods)?;
        let in_the_way = |unit: &&Unit| {
            let pods_of_it =
                unit.pods.iter().map(|known| known.pod.reference()).collect::<Vec<_>>();
            let is_permitted =
                objections(claimant, unit).is_empty() && self.overdrawn(&pods_of_it).is_none();
            let emptied = self.after(&Action::Evict { pods: pods_of_it, claimant: None });
            is_permitted && !emptied.later_placements(pods, &terms, 1).is_empty()
        };
        let mut others =
            units.iter().filter(|it| it.stranded && it.rank.gang != claimant.rank.gang);
        let gang = &others.find(in_the_way)?.rank.gang;
        let because = format!("{gang} cannot be repaired, and keeps {} waiting", pods[0].name);
        Some(Property::GangWhole.broken(because))
    }
}
