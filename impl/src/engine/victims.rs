//! Making room for a starving gang, with the fewest and cheapest victims.

use std::collections::BTreeSet;

use quiesce_api::{Action, NodeName, Place, Resources, Uid, Victim};

use super::Engine;
use super::entry::{Entry, Eviction, Grant, Horizon};
use super::pack::{Party, Room};
use super::prey::{Hunter, Prey};
use super::rank::{Rank, Run};
use super::standing::Standings;
use super::table::Table;

/// How many victim sets are tried before the disruption budgets are taken to forbid them all.
const MOST_ATTEMPTS: usize = 64;
/// Before more units than this are tried, it pays to ask whether the party could ever fit.
const MANY: usize = 64;

impl Engine {
    /// Claims room for a party if permitted victims, or pods that are leaving anyway, make enough.
    pub(super) fn claim(&mut self, standings: &mut Standings, run: Run, party: &mut Party) -> bool {
        let (rank, deficit) = (run.rank.clone(), self.nodes.deficit(&party.size));
        let limited = self.limit_passed(&rank.gang, &party.size, Horizon::Later);
        (party.yields, party.spares) = (false, false);
        let is_freeing = limited.is_none() && self.pack(party, Room::Freeing).is_some();
        if is_freeing {
            party.yields = self.yields_to_hold(standings, &rank);
            party.spares = true;
            if self.spares_quota(&rank.gang, &party.size) && self.claim_from(&rank, party, &[]) {
                return true;
            }
            // Nobody is evicted to get round a place that is kept only for a while.
            party.spares = false;
            if !self.vacated.is_empty()
                && self.quota_admits(&rank.gang, party, Horizon::Later)
                && self.pack(party, Room::Freeing).is_some()
            {
                return false;
            }
        }
        let gang = &self.gangs[&rank.gang];
        let running =
            gang.classes.iter().filter(|_| !gang.is_solo()).flat_map(|class| &class.bound);
        let mut members = running.map(|member| &self.pods[&member.uid].pod).chain(&party.pods);
        // It displaces no claimant either, since that would then evict again.
        if members.any(|pod| pod.never_evicts) {
            return false;
        }
        // A gang that has room and only waits its turn gains nothing by a release.
        let stranded = if is_freeing { Vec::new() } else { self.stranded(standings) };
        if !stranded.is_empty() && self.pack(party, Room::Eventual).is_none() {
            return false;
        }
        self.refresh(standings);
        let holds_its_own = is_freeing
            && party.yields
            && self.holder().is_some_and(|it| self.open_leaf(&it.gang) == Some(run.leaf));
        let hunter = Hunter::new(self, standings, run, &stranded, holds_its_own)
            .filter(|hunter| hunter.has_hope(self, standings, deficit.clone(), limited));
        let Some(hunter) = hunter else { return false };
        if !is_freeing {
            party.yields = self.yields_to_hold(standings, &rank);
        }

        // The list of prey grows only while it falls short, so a claim costs by what it needs.
        let mut least = 1;
        loop {
            let prey = hunter.prey(self, standings, deficit.clone(), least);
            if self.claim_from(&rank, party, &prey) {
                return true;
            }
            if prey.len() < least || prey.len() > MANY && self.pack(party, Room::Eventual).is_none()
            {
                return false;
            }
            least = 4 * prey.len();
        }
    }

    fn take(&mut self, unit: &Prey) {
        self.edit_members(unit.pods.iter().map(|(uid, claim)| {
            (uid, move |entry: &mut Entry| match claim {
                Some(_) => entry.grant = Grant::None,
                None => entry.eviction = Eviction::Sent,
            })
        }));
    }

    fn spare(&mut self, unit: &Prey) {
        self.edit_members(unit.pods.iter().map(|(uid, claim)| {
            (uid, move |entry: &mut Entry| match claim {
                Some(node) => entry.grant = Grant::Claimed(node.clone()),
                None => entry.eviction = Eviction::None,
            })
        }));
    }

    /// Takes the cheapest units that make room, with none to spare. If there are none, nothing
    /// is changed.
    fn make_room<'a>(
        &mut self,
        claimant: &Rank,
        party: &Party,
        prey: &[&'a Prey],
    ) -> Option<(Vec<Place>, Vec<&'a Prey>)> {
        let admitted = |engine: &Self| engine.quota_admits(&claimant.gang, party, Horizon::Later);
        let mut count = 0;
        let mut places = loop {
            if let Some(places) = admitted(self).then(|| self.pack(party, Room::Freeing)).flatten()
            {
                break places;
            }
            if count == prey.len() {
                prey.iter().for_each(|unit| self.spare(unit));
                return None;
            }
            let more = (count + 1 + count / 2).min(prey.len());
            prey[count..more].iter().for_each(|unit| self.take(unit));
            count = more;
        };
        // Sparing one only ever makes it harder to spare another, so one pass leaves none to spare.
        let (mut taken, mut whole_gangs) = (Vec::new(), BTreeSet::new());
        for unit in prey[..count].iter().rev() {
            if !whole_gangs.contains(&unit.rank.gang) {
                self.spare(unit);
                if self.nodes.deficit(&party.size).is_empty() && admitted(self) {
                    if self.fits_at(&places, party.yields, Room::Freeing) {
                        continue;
                    }
                    if let Some(elsewhere) = self.pack(party, Room::Freeing) {
                        places = elsewhere;
                        continue;
                    }
                }
                self.take(unit);
            }
            whole_gangs.extend(unit.rank.class.is_none().then_some(&unit.rank.gang));
            taken.push(*unit);
        }
        Some((places, taken))
    }

    /// Those of the units taken that draw on the first disruption budget that is overdrawn.
    fn overdrawing<'a>(&self, taken: &[&'a Prey]) -> Vec<&'a Prey> {
        let drawing = |budget: &std::sync::Arc<quiesce_api::Budget>| {
            let covered = |uid: &Uid| budget.covers(&self.pods[uid].pod);
            let units: Vec<&Prey> =
                taken.iter().copied().filter(|unit| unit.evicted().any(covered)).collect();
            let overdrawn = || {
                self.evicting.iter().filter(|uid| covered(uid)).count() > budget.allowed as usize
            };
            (!units.is_empty() && overdrawn()).then_some(units)
        };
        self.budgets.values().find_map(drawing).unwrap_or_default()
    }

    /// The prey without what is only on nodes where no member would fit even if all of it went.
    /// Trying a unit is costly, and earlier claims leave many such behind.
    fn promising<'a>(&self, claimant: &Rank, party: &Party, prey: &'a [Prey]) -> Vec<&'a Prey> {
        if !self.quota_admits(&claimant.gang, party, Horizon::Later)
            || party.pods.iter().any(|pod| self.filters[Horizon::Later].looks_afar(pod))
        {
            return prey.iter().collect();
        }
        let seats = |unit: &'a Prey| {
            let entries = unit.pods.iter().map(|(uid, _)| &self.pods[uid]);
            entries.filter_map(|entry| Some((entry.node(Horizon::Later)?, &entry.pod.requests)))
        };
        let mut freed = Table::<&NodeName, Resources>::default();
        for (node, requests) in prey.iter().flat_map(seats) {
            *freed.entry(node).or_default() += requests;
        }
        let sizes: BTreeSet<_> = party.pods.iter().map(|pod| &pod.requests).collect();
        freed.retain(|node, freed| {
            let Some((_, host)) = self.nodes.get(node) else { return false };
            let fits = |(name, amount)| amount <= host.free(name) + freed.get(name);
            sizes.iter().any(|size| size.positive().all(fits))
        });
        let helps = |unit: &'a Prey| seats(unit).any(|(node, _)| freed.contains_key(node));
        // A minimum goes only with its surplus, wherever that is.
        let minimums = prey.iter().filter(|unit| unit.rank.class.is_none() && helps(unit));
        let whole: BTreeSet<_> = minimums.map(|unit| &unit.rank.gang).collect();
        prey.iter().filter(|unit| helps(unit) || whole.contains(&unit.rank.gang)).collect()
    }

    /// Claims room if some of `prey` make enough within the disruption budgets.
    fn claim_from(&mut self, claimant: &Rank, party: &Party, prey: &[Prey]) -> bool {
        let mut attempts = vec![self.promising(claimant, party, prey)];
        for _ in 0..MOST_ATTEMPTS {
            let Some(prey) = attempts.pop() else { break };
            let Some((places, taken)) = self.make_room(claimant, party, &prey) else { continue };
            let overdrawing = self.overdrawing(&taken);
            if overdrawing.is_empty() {
                self.commit_claim(places, &taken);
                return true;
            }
            taken.iter().for_each(|unit| self.spare(unit));
            // A set within the budget lacks one of these, and with it its gang's minimum.
            for out in overdrawing.iter().rev().take(MOST_ATTEMPTS) {
                let goes = |unit: &&Prey| {
                    std::ptr::eq(*unit, *out)
                        || unit.rank.class.is_none() && unit.rank.gang == out.rank.gang
                };
                attempts.push(prey.iter().copied().filter(|unit| !goes(unit)).collect());
            }
        }
        false
    }

    pub(super) fn commit_claim(&mut self, places: Vec<Place>, taken: &[&Prey]) {
        let (mut victims, mut displaced) = (Vec::new(), Vec::new());
        for unit in taken {
            self.gang_chores.insert(unit.rank.gang.clone());
            unit.evicted().for_each(|uid| self.owe(uid));
            for (uid, claim) in &unit.pods {
                match claim {
                    Some(_) => displaced.push(self.reference(uid)),
                    None => victims.push(Victim { pod: self.reference(uid), rule: unit.rule }),
                }
            }
        }
        self.grant(&places, Grant::Claimed);
        self.outbox.push(Action::Claim { places, victims, displaced });
    }
}
