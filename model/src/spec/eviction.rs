//! What makes a claim's victims justified, whichever queue they are in.

use quiesce_api::{Action, Place, PodRef, Rule, Victim};

use super::cache::{Cache, Eviction, Known, When};
use super::clause::{Breach, Clause};
use super::held::pods_of;
use super::quota::Promises;
use super::standing::{Unit, unit_gained};
use super::{preemption, reclaim};

/// Every reason why `claimant` may not take the room of `victim`.
pub(crate) fn objections(claimant: &Unit, victim: &Unit) -> Vec<Clause> {
    let evicts = claimant.pods.iter().all(|known| !known.pod.never_evicts);
    if victim.pods.iter().all(|known| known.claimed.is_some()) {
        // The displaced claimant would evict again, so this is preemption at one remove.
        let is_ahead = claimant.queue() != victim.queue() || claimant.rank < victim.rank;
        let displaces = evicts && is_ahead && claimant.outranks(victim);
        return Clause::broken([(Clause::Displaces, displaces)]);
    }
    let mut objections = if victim.stranded {
        Clause::broken([(Clause::Reclaimable, reclaim::is_reclaimable(claimant, victim))])
    } else if claimant.queue() == victim.queue() {
        preemption::objections(claimant, victim)
    } else {
        reclaim::objections(claimant, victim)
    };
    let exposed = |known: &&Known| !known.pod.protected && known.eviction != Eviction::Refused;
    objections.extend(Clause::broken([
        (Clause::Unprotected, victim.pods.iter().all(exposed)),
        (Clause::MayEvict, evicts),
    ]));
    objections
}

/// Whether every minimum among `taken` comes with all of its gang's surplus.
pub(crate) fn takes_gangs_whole(units: &[Unit], taken: &[&Unit]) -> bool {
    let count = |minimum: &Unit, among: &mut dyn Iterator<Item = &Unit>| {
        among.filter(|u| u.rank.gang == minimum.rank.gang).count()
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
        for known in &unit.pods {
            match known.claimed {
                Some(_) => displaced.push(known.pod.reference()),
                None => victims.push(Victim { pod: known.pod.reference(), rule }),
            }
        }
    }
    Action::Claim { places, victims, displaced }
}

pub(crate) fn victim_pods(victims: &[Victim]) -> Vec<PodRef> {
    victims.iter().map(|victim| victim.pod.clone()).collect()
}

impl Cache {
    /// The first disruption budget that these evictions, and those in flight, would overdraw.
    pub fn overdrawn(&self, victims: &[PodRef]) -> Option<Breach> {
        let chosen = |known: &Known| victims.iter().any(|victim| victim.uid == known.pod.uid);
        let overdrawn = self.budgets.values().find_map(|budget| {
            let covered = || self.pods.values().filter(|known| budget.covers(&known.pod));
            let drawn = covered().filter(|known| chosen(known) || known.is_being_evicted()).count();
            Clause::Budget
                .unless(drawn <= budget.allowed as usize || !covered().any(chosen), &budget.name)
        });
        overdrawn.or_else(|| {
            victims.iter().filter_map(|victim| self.pods.get(&victim.uid)).find_map(|known| {
                let budgets = self.budgets.values().filter(|budget| budget.covers(&known.pod));
                Clause::OneBudget.unless(budgets.count() <= 1, &known.pod.name)
            })
        })
    }

    /// The units of `counted`, which is this cache with `pods` counted as placed. If they have room
    /// and only wait their turn, no gang is stranded for them. And if their own queue holds that
    /// room, it would overstep by taking more.
    pub(super) fn units_in<'a>(&self, counted: &'a Self, pods: &[PodRef]) -> Vec<Unit<'a>> {
        let (mut units, mut stranded) = (counted.units(), self.stranded());
        let has_room = || self.limit_passed(pods, When::Later).is_none() && self.has_room(pods);
        if !stranded.is_empty() && has_room() {
            stranded.clear();
        }
        let oversteps = self.path_of(pods) == self.path_of(&pods_of(&self.hold))
            && self.terms(pods).yields
            && has_room();
        for unit in &mut units {
            unit.stranded = stranded.contains(&unit.rank.gang);
            unit.oversteps |= oversteps;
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
        let mut breaches = Vec::new();

        // Only a starving gang claims, and only for what its minimum lacks.
        let members: Vec<_> = gang
            .members
            .iter()
            .copied()
            .filter(|(_, k)| pods.contains(&k.pod.reference()))
            .collect();
        let trusted = members.iter().all(|(_, known)| gang.may_place(known));
        let for_minimum = match gang.solo {
            true => members.len() == 1 && members[0].1.claimed.is_none(),
            false => gang.claims().is_empty() && gang.needs(members).len() == pods.len(),
        };
        breaches.extend(Clause::Starving.unless(for_minimum, gang.id));
        breaches.extend(Clause::MayEvict.unless(trusted, gang.id));

        let counted = self.counting(&pods);
        let units = self.units_in(&counted, &pods);
        let Some(claimant) = unit_gained(&units, &pods) else { return breaches };
        let named = |known: &&Known| match known.claimed {
            Some(_) => displaced.contains(&known.pod.reference()),
            None => victims.iter().any(|victim| victim.pod.uid == known.pod.uid),
        };
        let taken: Vec<&Unit> = units.iter().filter(|unit| unit.pods.iter().any(named)).collect();
        for pod in victims.iter().map(|victim| &victim.pod).chain(displaced) {
            let found = taken
                .iter()
                .flat_map(|unit| &unit.pods)
                .any(|known| known.pod.uid == pod.uid && named(known));
            breaches.extend(Clause::Placed.unless(found, &pod.name));
        }
        for unit in &taken {
            let who = &unit.pods[0].pod.name;
            breaches.extend(objections(claimant, unit).into_iter().map(|clause| clause.by(who)));
            let whole = unit.pods.iter().all(named)
                && (!unit.takes_the_gang || takes_gangs_whole(&units, &taken));
            breaches.extend(Clause::WholeGang.unless(whole, &unit.rank.gang));
        }
        breaches.extend(self.overdrawn(&victim_pods(victims)));

        let terms = self.terms(&pods);
        let emptied = self.after(&Action::Claim {
            places: Vec::new(),
            victims: victims.to_vec(),
            displaced: displaced.to_vec(),
        });
        let load = emptied.with_stuck(emptied.load(When::Later));
        let suffices = emptied.overflow(load, places).is_none()
            && !emptied.breaks_quota(&pods, Promises::Counted);
        breaches.extend(match suffices {
            true => emptied.intrusion(places, &terms),
            false => Some(Clause::Suffices.by(gang.id)),
        });

        for unit in
            taken.iter().filter(|unit| unit.pods.iter().any(|known| known.claimed.is_none()))
        {
            let others: Vec<&Unit> =
                taken.iter().copied().filter(|other| other.rank != unit.rank).collect();
            let would_fit = || {
                !self
                    .after(&claim(claimant, &others, Vec::new()))
                    .later_placements(&pods, &terms, 1)
                    .is_empty()
            };
            if takes_gangs_whole(&units, &others) && would_fit() {
                breaches.push(Clause::NoneToSpare.by(&unit.pods[0].pod.name));
            }
        }
        breaches
    }
}
