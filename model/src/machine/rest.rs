//! What must be true when nothing more will happen.

use super::cache::{Cache, Eviction};
use super::clause::Clause;
use super::held::claimed_places;
use super::standing::{Round, unit_gained};
use crate::property::{Property, Violation};

impl Cache {
    /// `evicts` says that the scheduler has adopted the eviction rule, so that a gang for which
    /// permitted victims would make room is one that could start.
    pub fn unfinished_business(&self, evicts: bool) -> Vec<Violation> {
        let mut found = Vec::new();
        for gang in self.gangs() {
            let excused = gang.bound().iter().any(|(_, known)| known.eviction == Eviction::Refused);
            if gang.is_partial() && !excused && self.path(gang.queue).is_some() {
                found.push(
                    Property::GangWhole
                        .broken(format!("{} holds room below its minimum for good", gang.id)),
                );
            }
            for claim in gang.claims() {
                found.push(match self.claim_stands(&claimed_places(&claim)) {
                    true => Property::NoLostWakeup
                        .broken(format!("{} never gets the room that it claimed", gang.id)),
                    false => Clause::OfUse.by(gang.id).violation(),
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
            let room =
                self.binds(&want.pods, 1).iter().any(|bind| self.breaches(bind, true).is_empty());
            let victims = want.starving && !self.claims(&want.pods, &[], 1).is_empty();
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
}
