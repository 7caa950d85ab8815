//! The relation itself: which clauses an action breaks, given what the scheduler knows.

use std::collections::BTreeSet;

use quiesce_api::{Action, Phase, Place, PodRef, Write};

use super::clause::{Breach, Clause};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{Eviction, Horizon};
use crate::spec::placement::held_room::{claimed_places, pods_of};
use crate::spec::queue::quota::MinResources;

/// Which clauses are sure to be looked at. Those of the policies cost much more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Universal,
    All,
}

impl Cache {
    pub fn breaches(&self, action: &Action, scope: Scope) -> Vec<Breach> {
        let (places, evicted): (&[Place], Vec<&PodRef>) = match action {
            Action::Bind { places } | Action::Hold { places } => (places, Vec::new()),
            Action::Claim { places, victims, .. } => {
                (places, victims.iter().map(|victim| &victim.pod).collect())
            }
            Action::Evict { pods, .. } => (&[], pods.iter().collect()),
            Action::Unclaim { pods } => return self.judge_unclaim(pods).into_iter().collect(),
            Action::Send { write } => return self.judge_send(write, scope),
            _ => return Vec::new(),
        };
        let mut breaches = self.judge_pods(places, &evicted);
        if !breaches.is_empty() {
            return breaches;
        }
        for pod in &evicted {
            breaches.extend(Clause::Once.unless(!self.pods[&pod.uid].is_leaving(), &pod.name));
        }
        match action {
            Action::Bind { places } if !places.is_empty() => {
                breaches.extend(self.judge_start(places));
                breaches.extend(self.tried_at(places).judge_bind(places, scope));
            }
            Action::Claim { places, victims, displaced } if !places.is_empty() => {
                breaches.extend(self.judge_start(places));
                if scope == Scope::All {
                    breaches.extend(self.tried_at(places).judge_claim(places, victims, displaced));
                }
            }
            Action::Hold { places } => breaches.extend(self.judge_hold(places)),
            _ => {
                for pod in &evicted {
                    let is_release = self.gang_of(pod).is_some_and(|gang| gang.is_partial());
                    breaches.extend(Clause::Claimant.unless(is_release, &pod.name));
                }
                let for_claimant = matches!(action, Action::Evict { claimant: Some(_), .. });
                breaches.extend(self.judge_release(&evicted, for_claimant));
            }
        }
        breaches
    }

    /// What must hold of the pods before anything else can be asked.
    pub(super) fn judge_pods(&self, places: &[Place], evicted: &[&PodRef]) -> Vec<Breach> {
        let mut seen = BTreeSet::new();
        let mut placed = |pod: &PodRef| {
            let clause = match self.pods.get(&pod.uid) {
                _ if !self.is_listed() => Clause::Listed,
                None => Clause::Exists,
                Some(cached) if cached.pod.terminating || cached.pod.phase != Phase::Active => {
                    Clause::Alive
                }
                Some(cached)
                    if cached.node(Horizon::Now).is_some() || !seen.insert(pod.uid.clone()) =>
                {
                    Clause::Unbound
                }
                Some(cached) if cached.pod.gated => Clause::Ungated,
                Some(cached)
                    if cached.pod.gang() != self.pods.get(&places[0].pod.uid)?.pod.gang() =>
                {
                    Clause::OneGang
                }
                Some(_) => return None,
            };
            Some(clause.by(&pod.name))
        };
        let missing = evicted
            .iter()
            .filter_map(|pod| Clause::Exists.unless(self.pods.contains_key(&pod.uid), &pod.name));
        places.iter().filter_map(|place| placed(&place.pod)).chain(missing).collect()
    }

    /// What binds and claims have in common.
    fn judge_start(&self, places: &[Place]) -> Vec<Breach> {
        let Some(gang) = self.gang_of(&places[0].pod) else {
            return vec![Clause::OneGang.by(&places[0].pod.name)];
        };
        let pods = pods_of(places);
        let mut members = gang.bound();
        let starts: BTreeSet<_> = pods.iter().map(|pod| (&pod.uid, &pod.name)).collect();
        members.extend(
            gang.members.iter().filter(|(_, it)| starts.contains(&(&it.pod.uid, &it.pod.name))),
        );
        let is_new = pods.iter().any(|pod| self.pods[&pod.uid].claimed.is_none());
        let split = gang.split_subgroup(&pods).filter(|_| is_new);
        let breaches = [
            split.map(|subgroup| Clause::Subgroup.by(&subgroup.name)),
            Clause::Open.unless(self.may_start(&gang), gang.id),
            Clause::Minimum.unless(gang.is_whole(&members) || gang.is_degraded(), gang.id),
            self.unsuitable(places).map(|place| Clause::Suits.by(&place.pod.name)),
            self.outside_pool(places).map(|place| Clause::Pool.by(&place.pod.name)),
            self.without_claims(&pods)
                .outside_domain(places)
                .map(|place| Clause::Domain.by(&place.pod.name)),
        ];
        breaches.into_iter().flatten().collect()
    }

    fn judge_bind(&self, places: &[Place], scope: Scope) -> Vec<Breach> {
        let (pods, who) = (pods_of(places), &places[0].pod.name);
        let overflow = |cache: &Self, load, clause: Clause| {
            cache.overflow(load, places).map(|place| clause.by(&place.pod.name))
        };
        // A promise made after a claim does not undo it.
        let has_claimed = pods.iter().all(|pod| self.pods[&pod.uid].claimed.is_some());
        let min_resources = if has_claimed { MinResources::Ignored } else { MinResources::Counted };
        let mut breaches = vec![
            overflow(self, self.load(Horizon::Now), Clause::Fits),
            self.limit_passed(&pods, Horizon::Now).map(|queue| Clause::Limit.by(queue)),
            self.takes_reserved(&pods, Horizon::Now, min_resources).then(|| {
                // How far a promise binds other queues rests on fair shares, which are a policy.
                let is_reserved = self.takes_reserved(&pods, Horizon::Now, MinResources::Ignored);
                if is_reserved { Clause::Reserved } else { Clause::Promised }.by(who)
            }),
        ];
        if scope == Scope::All && breaches.iter().all(Option::is_none) {
            let cache = self.without_claims(&pods);
            let its_own = places
                .iter()
                .all(|place| self.pods[&place.pod.uid].claimed.as_ref() == Some(&place.node));
            let load = cache.load(Horizon::Later);
            let load = if its_own { load } else { cache.with_stuck(load) };
            let claimed = overflow(&cache, load, Clause::Claimed)
                .or_else(|| Clause::Claimed.unless(!cache.breaks_quota(&pods, min_resources), who));
            let jumps_the_line = || cache.jumps_the_line(places, &cache.line_rules(&pods));
            let nominated = || {
                overflow(
                    self,
                    self.with_nominees(self.load(Horizon::Now), &pods),
                    Clause::Nominated,
                )
            };
            breaches.push(
                claimed.or_else(nominated).or_else(|| (!its_own).then(jumps_the_line).flatten()),
            );
        }
        breaches.into_iter().flatten().collect()
    }

    fn judge_unclaim(&self, pods: &[PodRef]) -> Option<Breach> {
        let kept = |pod: &PodRef| {
            let claims = self.gang_of(pod)?.claims();
            let claim =
                claims.iter().find(|claim| claim.iter().any(|cached| cached.pod.uid == pod.uid))?;
            let places = claimed_places(claim);
            let is_done = !self.claim_is_valid(&places) || self.may_move(&pods_of(&places));
            Clause::Keeps.unless(is_done, &pod.name)
        };
        pods.iter().find_map(kept)
    }

    fn judge_hold(&self, places: &[Place]) -> Option<Breach> {
        let ahead = self
            .place_in_line(places)
            .is_some_and(|new| Some(new) < self.place_in_line(&self.hold));
        match places.first() {
            Some(place) if !self.hold_is_valid(places) => Some(Clause::OfUse.by(&place.pod.name)),
            _ if self.hold_is_valid(&self.hold) => {
                Clause::Keeps.unless(ahead, &self.hold[0].pod.name)
            }
            _ => None,
        }
    }

    fn judge_send(&self, write: &Write, scope: Scope) -> Vec<Breach> {
        let is_retry = |pod: &PodRef| {
            self.pods.get(&pod.uid).is_some_and(|cached| cached.eviction == Eviction::Failed)
        };
        let breach = match write {
            Write::Bind(place) => {
                return self.breaches(&Action::Bind { places: vec![place.clone()] }, scope);
            }
            Write::Evict { pod } if !is_retry(pod) => {
                let eviction = Action::Evict { pods: vec![pod.clone()], claimant: None };
                return self.breaches(&eviction, scope);
            }
            Write::Admit { gang } => match self.groups.get(gang) {
                Some(group) if self.could_admit(group) => {
                    Clause::Turn.unless(self.may_admit(group), gang)
                }
                _ => Some(Clause::Open.by(gang)),
            },
            _ => write
                .pod()
                .and_then(|pod| Clause::Exists.unless(self.pods.contains_key(&pod.uid), &pod.name)),
        };
        breach.into_iter().collect()
    }
}
