//! Held room: a claimant's, which its victims are freeing, and that of the gang at the head of
//! the line, which frees as other gangs finish.

use quiesce_api::{Place, PodRef};

use super::capacity::Load;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};
use crate::spec::property::clause::{Breach, Clause};
use crate::spec::queue::line::Allowance;
use crate::spec::queue::quota::MinResources;
use crate::spec::unit::Rank;

/// What some members must leave to gangs that wait ahead of them. It is settled before any victim
/// is chosen.
#[derive(Default)]
pub(crate) struct LineRules {
    /// They leave the room of the head of the line alone.
    pub yields_to_hold: bool,
    pub allowance: Allowance,
}

pub(crate) fn pods_of(places: &[Place]) -> Vec<PodRef> {
    places.iter().map(|place| place.pod.clone()).collect()
}

pub(crate) fn claimed_places(claim: &[&CachedPod]) -> Vec<Place> {
    claim
        .iter()
        .filter_map(|cached| {
            Some(Place { pod: cached.pod.reference(), node: cached.claimed.clone()? })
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
            gang.members
                .iter()
                .copied()
                .find(|(_, cached)| cached.pod.uid == pod.uid && gang.may_place(cached))
        };
        let Some(mut members) = pods.iter().map(member).collect::<Option<Vec<_>>>() else {
            return false;
        };
        members.extend(gang.placed());
        let suffices = gang.is_whole(&members) || gang.is_degraded();
        self.may_start(&gang)
            && !gang.run_is_ending()
            && (gang.solo || !gang.is_whole(&gang.placed()) && suffices)
            && self.unsuitable(places).is_none()
            && self.outside_domain(places).is_none()
            && self.outside_pool(places).is_none()
            && self.limit_passed(&pods, Horizon::Later).is_none()
    }

    /// Whether claimed room will let its gang start once the leaving pods are gone, stuck ones too.
    pub fn claim_is_valid(&self, places: &[Place]) -> bool {
        let pods = pods_of(places);
        let cache = self.tried_at(places).without_claims(&pods);
        cache.could_start(places)
            && cache
                .overflow(cache.with_nominees(cache.load(Horizon::Later), &pods), places)
                .is_none()
            && !cache.breaks_quota(&pods, MinResources::Ignored)
    }

    /// The room claimed for these members, if it waits for a stuck pod.
    pub fn stalled(&self, pods: &[PodRef]) -> Option<Vec<Place>> {
        self.pods.values().find(|cached| cached.is_stuck())?;
        let claim: Option<Vec<_>> = pods.iter().map(|pod| self.pods.get(&pod.uid)).collect();
        let (places, cache) = (claimed_places(&claim?), self.without_claims(pods));
        let load = cache.with_nominees(cache.with_stuck(cache.load(Horizon::Later)), pods);
        (cache.overflow(load, &places).is_some() && self.claim_is_valid(&places)).then_some(places)
    }

    /// A stalled claim may move to other victims, once for each stuck pod in the cluster. Without
    /// that bound, victims that are all slow would be evicted in turn for ever.
    pub fn may_move(&self, pods: &[PodRef]) -> bool {
        let stuck = self.pods.values().filter(|cached| cached.is_stuck()).count();
        self.stalled(pods).is_some() && pods.iter().all(|pod| self.pods[&pod.uid].moves < stuck)
    }

    /// Whether a starving gang would start at these places once our other gangs finish, and is not
    /// behind another in the line for quota.
    pub fn hold_is_valid(&self, places: &[Place]) -> bool {
        let (pods, cache) = (pods_of(places), self.tried_at(places));
        let unclaimed =
            |pod: &PodRef| self.pods.get(&pod.uid).is_some_and(|cached| cached.claimed.is_none());
        let gang = pods.first().and_then(|pod| self.gang_of(pod));
        gang.is_some_and(|gang| gang.solo || gang.claims().is_empty())
            && pods.iter().all(unclaimed)
            && cache.could_start(places)
            && self.overflow(self.permanent_load(&pods), places).is_none()
            && cache.fits_quota_alone(&pods)
            && !cache.overtakes(&pods, &cache.allowance(&pods))
    }

    /// The head of the line is the waiting gang of the best rank.
    pub fn place_in_line(&self, places: &[Place]) -> Option<Rank> {
        Some(self.gang_of(&places.first()?.pod)?.rank(false, (0, 0)))
    }

    pub fn line_rules(&self, pods: &[PodRef]) -> LineRules {
        let held = pods_of(&self.hold);
        let gang = |pods: &[PodRef]| self.pods.get(&pods.first()?.uid)?.pod.gang();
        let yields_to_hold = self.hold_is_valid(&self.hold)
            && gang(pods) != gang(&held)
            && !self.passes_the_line(pods)
            && self.tried_at(&self.hold).waits_behind(pods, &held);
        LineRules { yields_to_hold, allowance: self.allowance(pods) }
    }

    /// What these members cannot have later, with the head of the line's room if they yield to that.
    pub fn later_load(&self, pods: &[PodRef], yields_to_hold: bool) -> Load {
        let mut load = self.with_nominees(self.with_stuck(self.load(Horizon::Later)), pods);
        // A stranded gang that is being evicted has no more use for its hold.
        let holder =
            self.hold.first().filter(|_| yields_to_hold).and_then(|place| self.gang_of(&place.pod));
        let stays = holder
            .is_some_and(|gang| gang.history.run.whole_run().is_none() || !gang.bound().is_empty());
        for place in self.hold.iter().filter(|_| stays) {
            if let Some(cached) = self.pods.get(&place.pod.uid) {
                load.keep_room(&place.node, &cached.pod);
            }
        }
        load
    }

    /// How places for which there is room would take what is somebody else's turn.
    pub fn jumps_the_line(&self, places: &[Place], line_rules: &LineRules) -> Option<Breach> {
        let pods = pods_of(places);
        let overflow = |yields_to_hold, clause: Clause| {
            let place = self.overflow(self.later_load(&pods, yields_to_hold), places);
            place.map(|place| clause.by(&place.pod.name))
        };
        overflow(false, Clause::Nominated)
            .or_else(|| line_rules.yields_to_hold.then(|| overflow(true, Clause::Held)).flatten())
            .or_else(|| {
                Clause::Line.unless(!self.overtakes(&pods, &line_rules.allowance), &pods[0].name)
            })
    }
}
