//! Held room: a claimant's, which its victims are freeing, and that of the gang at the head of
//! the line, which frees as other gangs finish.

use quiesce_api::{Place, PodRef};

use super::cache::{Cache, Known, When};
use super::capacity::Load;
use super::standing::{Rank, Round, unit_gained};

pub(crate) fn pods_of(places: &[Place]) -> Vec<PodRef> {
    places.iter().map(|place| place.pod.clone()).collect()
}

pub(crate) fn claimed_places(claim: &[&Known]) -> Vec<Place> {
    claim
        .iter()
        .filter_map(|known| {
            Some(Place { pod: known.pod.reference(), node: known.claimed.clone()? })
        })
        .collect()
}

impl Cache {
    /// Whether a starving gang, with no room claimed for these members, could start at these
    /// places if they were free.
    fn could_start(&self, places: &[Place]) -> bool {
        let pods = pods_of(places);
        let Some(gang) = pods.first().and_then(|pod| self.gang_of(pod)) else { return false };
        let member = |pod: &PodRef| {
            gang.members.iter().copied().find(|(_, k)| k.pod.uid == pod.uid && gang.may_place(k))
        };
        let Some(mut members) = pods.iter().map(member).collect::<Option<Vec<_>>>() else {
            return false;
        };
        members.extend(gang.placed());
        self.lets_start(&gang)
            && (gang.solo || !gang.is_whole(&gang.placed()) && gang.is_whole(&members))
            && self.misfit(places).is_none()
            && self.stray(places).is_none()
            && self.limit_passed(&pods, When::Later).is_none()
    }

    /// Whether claimed room will let its gang start once the leaving pods are gone.
    pub fn claim_stands(&self, places: &[Place]) -> bool {
        let pods = pods_of(places);
        let cache = self.without_claims(&pods);
        cache.could_start(places)
            && cache.overflow(cache.load(When::Later), places).is_none()
            && !cache.breaks_quota(&pods, When::Later)
    }

    /// Whether a gang that holds nothing would start at these places once our other pods finish.
    pub fn hold_stands(&self, places: &[Place]) -> bool {
        let gang = places.first().and_then(|place| self.gang_of(&place.pod));
        let unclaimed = |place: &Place| {
            self.pods.get(&place.pod.uid).is_some_and(|known| known.claimed.is_none())
        };
        gang.is_some_and(|gang| gang.solo || gang.placed().is_empty())
            && places.iter().all(unclaimed)
            && self.could_start(places)
            && self.overflow(self.foreign_load(), places).is_none()
            && !self.takes_reserved(&pods_of(places), |_| false)
    }

    /// The head of the line is the waiting gang of the best rank.
    pub fn place_in_line(&self, places: &[Place]) -> Option<Rank> {
        Some(self.gang_of(&places.first()?.pod)?.rank(false, (0, 0)))
    }

    /// Whether `pods` must leave the head of the line's room alone. With both counted as placed,
    /// they need not if they outrank it or their own queue's guarantee covers them.
    pub fn yields_to_hold(&self, pods: &[PodRef]) -> bool {
        let held = pods_of(&self.hold);
        let gang = |pods: &[PodRef]| self.pods.get(&pods.first()?.uid)?.pod.gang();
        if !self.hold_stands(&self.hold) || gang(pods) == gang(&held) {
            return false;
        }
        // A running gang must get the members that it declared, or it might never finish.
        if gang(pods).is_some_and(|gang| self.is_owed_room(gang)) {
            return false;
        }
        let both = self.counting(pods.iter().chain(&held));
        let units = both.units();
        match (unit_gained(&units, pods), unit_gained(&units, &held)) {
            (Some(own), Some(holder)) => own.standing != Round::Guarantee && !own.outranks(holder),
            _ => true,
        }
    }

    /// What is taken later, with the head of the line's room if that has to be left alone.
    pub fn later_load(&self, yields: bool) -> Load {
        let mut load = self.load(When::Later);
        for place in self.hold.iter().filter(|_| yields) {
            self.pods
                .get(&place.pod.uid)
                .into_iter()
                .for_each(|known| load.add(&place.node, &known.pod.requests));
        }
        load
    }
}
