//! What makes a claim's victims justified, whichever queue they are in.

use quiesce_api::{Action, Place, PodRef, Rule, Victim};

use super::cache::Cache;
use super::cache::pod::{CachedPod, Eviction, Horizon, runs};
use super::gang::Gang;
use super::placement::held_room::pods_of;
use super::property::clause::{Breach, Clause};
use super::queue::quota::MinResources;
use super::unit::{Unit, unit_gained};
use super::{preemption, reclaim};

/// Every reason why `claimant` may not take the room of `victim`.
pub(crate) fn objections(claimant: &Unit, victim: &Unit) -> Vec<Clause> {
    if victim.pods.iter().all(|cached| cached.claimed.is_some()) {
        // The displaced claimant would evict again, so this is preemption at one remove.
        let is_ahead = claimant.queue() != victim.queue() || claimant.rank < victim.rank;
        let displaces = claimant.may_evict && is_ahead && claimant.outranks(victim);
        return Clause::broken([(Clause::Displaces, displaces)]);
    }
    let mut objections = if victim.stranded {
        Clause::broken([(Clause::Reclaimable, reclaim::is_reclaimable(claimant, victim))])
    } else if claimant.queue() == victim.queue() {
        preemption::objections(claimant, victim)
    } else {
        reclaim::objections(claimant, victim)
    };
    let exposed =
        |cached: &&CachedPod| !cached.pod.protected && cached.eviction != Eviction::Refused;
    objections.extend(Clause::broken([
        (Clause::Unprotected, victim.pods.iter().all(exposed)),
        // A stranded gang gets nothing done by running on.
        (Clause::RunTime, !victim.too_young || victim.stranded),
        (Clause::MayEvict, claimant.may_evict),
    ]));
    objections
}

/// Whether every minimum among `taken` comes with all of its gang's surplus.
pub(crate) fn takes_gangs_whole(units: &[Unit], taken: &[&Unit]) -> bool {
    let count = |minimum: &Unit, among: &mut dyn Iterator<Item = &Unit>| {
        among.filter(|unit| unit.rank.gang == minimum.rank.gang).count()
    };
    let mut minimums = taken.iter().filter(|unit| unit.takes_the_gang);
    minimums.all(|minimum| {
        count(minimum, &mut units.iter()) == count(minimum, &mut taken.iter().copied())
    })
}

/// The claim that takes the room of these units.
pub(crate) fn claim(claimant: &Unit, taken: &[&Unit], places: Vec<Place>) -> Action {
    let (mut victims, mut displaced) = (Vec::new(), Vec::new());
    for unit in taken {
        let rule = if unit.queue() == claimant.queue() { Rule::Preemption } else { Rule::Reclaim };
        for cached in &unit.pods {
            match cached.claimed {
                Some(_) => displaced.push(cached.pod.reference()),
                None => victims.push(Victim { pod: cached.pod.reference(), rule }),
            }
        }
    }
    Action::Claim { places, victims, displaced }
}

fn victim_pods(victims: &[Victim]) -> Vec<PodRef> {
    victims.iter().map(|victim| victim.pod.clone()).collect()
}

impl Cache {
    /// The first disruption budget that these evictions, and those in flight, would overdraw.
    ///
    /// What a budget allows may not count earlier evictions yet, since its watch is not that of the
    /// pods. So the pods that would be left are counted too.
    pub fn overdrawn(&self, victims: &[PodRef]) -> Option<Breach> {
        let chosen = |cached: &CachedPod| victims.iter().any(|victim| victim.uid == cached.pod.uid);
        let overdrawn = self.budgets.values().find_map(|budget| {
            let covered = || self.pods.values().filter(|cached| budget.covers(&cached.pod));
            let drawn =
                covered().filter(|cached| chosen(cached) || cached.is_being_evicted()).count();
            let stays = |cached: &&CachedPod| !chosen(cached) && !cached.is_being_evicted();
            let left = covered().filter(|cached| runs(&cached.pod)).filter(stays).count();
            let allows =
                drawn <= budget.allowed as usize && left >= budget.desired_healthy as usize;
            Clause::Budget.unless(allows || !covered().any(chosen), &budget.name)
        });
        overdrawn.or_else(|| {
            victims.iter().filter_map(|victim| self.pods.get(&victim.uid)).find_map(|cached| {
                let budgets = self.budgets.values().filter(|budget| budget.covers(&cached.pod));
                Clause::OneBudget.unless(budgets.count() <= 1, &cached.pod.name)
            })
        })
    }

    /// The units of `counted`, which is this cache with `pods` counted as placed. Their own gang is
    /// not stranded for them, and no gang is if they have room and only wait their turn. And if
    /// their own queue holds that room, it would be over its share by taking more.
    pub(super) fn units_for_claim<'a>(&self, counted: &'a Self, pods: &[PodRef]) -> Vec<Unit<'a>> {
        let (mut units, mut stranded) = (counted.units(), self.stranded());
        let has_room = || self.limit_passed(pods, Horizon::Later).is_none() && self.has_room(pods);
        if !stranded.is_empty() && has_room() {
            stranded.clear();
        }
        let over_share = self.path_of(pods) == self.path_of(&pods_of(&self.hold))
            && self.line_rules(pods).yields_to_hold
            && has_room();
        let members = || pods.iter().filter_map(|pod| self.pods.get(&pod.uid));
        for unit in &mut units {
            let is_own = members().any(|cached| cached.pod.gang() == Some(&unit.rank.gang));
            unit.stranded = !is_own && stranded.contains(&unit.rank.gang);
            // The unit that a newcomer gains may hold another of its like, whose policy is its own.
            if is_own && unit.is_solo() {
                unit.may_evict = members().all(|cached| !cached.pod.never_evicts);
            }
            unit.over_share |= over_share;
        }
        units
    }

    pub(super) fn judge_claim(
        &self,
        places: &[Place],
        victims: &[Victim],
        displaced: &[PodRef],
    ) -> Vec<Breach> {
        let pods = pods_of(places);
        let Some(gang) = self.gang_of(&pods[0]) else { return Vec::new() };
        let mut breaches = judge_claimant(&gang, &pods);

        let counted = self.with_placed(&pods);
        let units = self.units_for_claim(&counted, &pods);
        let Some(claimant) = unit_gained(&units, &pods) else {
            breaches.push(Clause::Declared.by(gang.id));
            return breaches;
        };
        let named = |cached: &&CachedPod| match cached.claimed {
            Some(_) => displaced.contains(&cached.pod.reference()),
            None => victims.iter().any(|victim| victim.pod.uid == cached.pod.uid),
        };
        let taken: Vec<&Unit> = units.iter().filter(|unit| unit.pods.iter().any(named)).collect();

        // The victims are permitted.
        for pod in victims.iter().map(|victim| &victim.pod).chain(displaced) {
            let mut members = taken.iter().flat_map(|unit| &unit.pods);
            let is_placed = members.any(|cached| cached.pod.uid == pod.uid && named(cached));
            breaches.extend(Clause::Placed.unless(is_placed, &pod.name));
        }
        for unit in &taken {
            let who = &unit.pods[0].pod.name;
            breaches.extend(objections(claimant, unit).into_iter().map(|clause| clause.by(who)));
            let whole = unit.pods.iter().all(named)
                && (!unit.takes_the_gang || takes_gangs_whole(&units, &taken));
            breaches.extend(Clause::WholeGang.unless(whole, &unit.rank.gang));
        }
        breaches.extend(self.overdrawn(&victim_pods(victims)));

        // They suffice.
        let line_rules = self.line_rules(&pods);
        let (victims, displaced) = (victims.to_vec(), displaced.to_vec());
        let emptied = self.after(&Action::Claim { places: Vec::new(), victims, displaced });
        let load = emptied.with_stuck(emptied.load(Horizon::Later));
        let suffices = emptied.overflow(load, places).is_none()
            && !emptied.breaks_quota(&pods, MinResources::Counted);
        breaches.extend(match suffices {
            true => emptied.jumps_the_line(places, &line_rules),
            false => Some(Clause::Suffices.by(gang.id)),
        });

        // None of them could be spared.
        let is_evicted = |unit: &&&Unit| unit.pods.iter().any(|cached| cached.claimed.is_none());
        for unit in taken.iter().filter(is_evicted) {
            let mut others = taken.clone();
            others.retain(|other| other.rank != unit.rank);
            let would_fit = || {
                let emptied = self.after(&claim(claimant, &others, Vec::new()));
                !emptied.later_placements(&pods, &line_rules, 1).is_empty()
            };
            if takes_gangs_whole(&units, &others) && would_fit() {
                breaches.push(Clause::NoneToSpare.by(&unit.pods[0].pod.name));
            }
        }
        breaches
    }
}

/// Only a starving gang claims, and only for what its minimum lacks.
fn judge_claimant(gang: &Gang, pods: &[PodRef]) -> Vec<Breach> {
    let mut members = gang.members.clone();
    members.retain(|(_, cached)| pods.contains(&cached.pod.reference()));
    let may_place = members.iter().all(|(_, cached)| gang.may_place(cached));
    let for_minimum = match gang.solo {
        true => members.len() == 1 && members[0].1.claimed.is_none(),
        false => gang.claims().is_empty() && gang.needs(members).len() == pods.len(),
    };
    let broken = Clause::broken([
        (Clause::Starving, for_minimum),
        (Clause::MayEvict, may_place),
        (Clause::OfUse, !gang.run_is_ending()),
    ]);
    broken.into_iter().map(|clause| clause.by(gang.id)).collect()
}

#[cfg(test)]
mod tests;
