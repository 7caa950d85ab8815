//! Choosing victims: the cheapest candidates that make room, with none to spare.
//!
//! As in kube-scheduler, candidates are removed until the claimant fits, and then as many as
//! possible are reprieved, the dearest first.

use std::collections::BTreeSet;

use quiesce_api::{Budget, NodeName, Place, Resources};

use super::attempt::Attempt;
use super::candidates::Candidate;
use super::loss::{Loss, by_domain, least_work_first};
use super::transaction::{Removal, Transaction};
use super::{Accounting, Contender};
use crate::engine::cache::{Cache, Horizon};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::table::Table;

/// How many victim sets are tried before the disruption budgets are taken to forbid them all.
const MOST_ATTEMPTS: usize = 64;

/// How many domains are compared for a claimant that requires one.
const MOST_DOMAINS: usize = 8;

/// What becomes of the accounts once victims are found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Commit,
    RollBack,
}

/// The search for one claimant's victims.
pub struct Search<'a> {
    pub claimant: &'a Contender,
    pub keep_off: KeepOff<'a>,
}

/// The claimant's places, and the units that make way for it.
pub type Choice<'c> = (Vec<Place>, Vec<&'c Candidate>);

type Removed<'c> = (&'c Candidate, Removal);

impl Search<'_> {
    /// Chooses victims within the disruption budgets, and removes them from the accounts. If there
    /// are none that do, nothing is changed.
    pub fn choose<'c>(
        &self,
        accounting: &mut Accounting,
        candidates: &'c [Candidate],
    ) -> Option<Choice<'c>> {
        let mut useful = self.on_useful_nodes(accounting, candidates);
        least_work_first(accounting, &self.claimant.members, &mut useful);
        let cheapest = self.in_cheapest_domain(accounting, &useful);
        self.within_budgets(accounting, cheapest.unwrap_or(useful), Ending::Commit)
    }

    /// The candidates in the domain that costs least to free, if the claimant requires one and has
    /// a choice. Taken in their order, they would free whichever domain happens to be first.
    fn in_cheapest_domain<'c>(
        &self,
        accounting: &mut Accounting,
        candidates: &[&'c Candidate],
    ) -> Option<Vec<&'c Candidate>> {
        let domains = by_domain(accounting, &self.claimant.members, candidates, MOST_DOMAINS);
        if domains.len() < 2 {
            return None;
        }
        let tried = domains.into_iter().filter_map(|inside| {
            let (_, victims) = self.within_budgets(accounting, inside.clone(), Ending::RollBack)?;
            Some((Loss::of(accounting.cache(), &victims), inside))
        });
        Some(tried.min_by_key(|(loss, _)| *loss)?.1)
    }

    fn within_budgets<'c>(
        &self,
        accounting: &mut Accounting,
        candidates: Vec<&'c Candidate>,
        ending: Ending,
    ) -> Option<Choice<'c>> {
        let (mut attempts, mut choice) = (vec![Attempt::new(candidates)], None);
        for _ in 0..MOST_ATTEMPTS {
            let attempt = attempts.pop()?;
            accounting.transaction(|transaction| {
                let (places, victims) = self.make_room(transaction, &attempt)?;
                if let Some(others) = attempt.keeping_charges(transaction, &victims) {
                    attempts.extend(others);
                    return None;
                }
                let overdrawing = overdrawing(transaction.cache(), &victims);
                // A set within the budget lacks one of these.
                for unit in overdrawing.iter().rev().take(MOST_ATTEMPTS) {
                    attempts.extend(attempt.sparing(|it| std::ptr::eq(it, *unit)));
                }
                choice = overdrawing.is_empty().then_some((places, victims));
                (choice.is_some() && ending == Ending::Commit).then_some(())
            });
            if choice.is_some() {
                break;
            }
        }
        choice
    }

    fn make_room<'c>(
        &self,
        transaction: &mut Transaction,
        Attempt { candidates, forced }: &Attempt<'c>,
    ) -> Option<Choice<'c>> {
        for unit in forced {
            transaction.remove(&unit.pods);
        }
        let (mut places, removed) = self.remove_until_it_fits(transaction, candidates)?;

        // A reprieve only ever makes the next one harder, so one pass leaves none to spare.
        let (mut victims, mut ended) = (forced.clone(), BTreeSet::new());
        for (unit, removal) in removed.into_iter().rev() {
            // A gang's surplus goes with its minimum.
            if !ended.contains(&unit.rank.gang) {
                transaction.undo(removal);
                if self.still_fits(transaction, &mut places) {
                    continue;
                }
                transaction.remove(&unit.pods);
            }
            if unit.rank.is_whole_minimum() {
                ended.insert(&unit.rank.gang);
            }
            victims.push(unit);
        }
        Some((places, victims))
    }

    /// Packing costs more than removing, so each batch is half as large as all before it.
    fn remove_until_it_fits<'c>(
        &self,
        transaction: &mut Transaction,
        candidates: &[&'c Candidate],
    ) -> Option<(Vec<Place>, Vec<Removed<'c>>)> {
        let mut removed = Vec::new();
        loop {
            if transaction.admits(self.claimant, Horizon::Later)
                && let Some(places) = self.pack(transaction)
            {
                return Some((places, removed));
            }
            let rest = Some(&candidates[removed.len()..]).filter(|rest| !rest.is_empty())?;
            for unit in rest.iter().take(1 + removed.len() / 2) {
                removed.push((*unit, transaction.remove(&unit.pods)));
            }
        }
    }

    /// Whether the claimant fits after a reprieve. If it has to move for that, `places` is updated.
    fn still_fits(&self, accounting: &mut Accounting, places: &mut Vec<Place>) -> bool {
        if !accounting.deficit(&self.claimant.members.size).is_empty()
            || !accounting.admits(self.claimant, Horizon::Later)
        {
            return false;
        }
        if !accounting.fits_at(places, Room::Freeing, self.keep_off) {
            let Some(elsewhere) = self.pack(accounting) else { return false };
            *places = elsewhere;
        }
        true
    }

    fn pack(&self, accounting: &mut Accounting) -> Option<Vec<Place>> {
        accounting.pack(&self.claimant.members, Room::Freeing, self.keep_off)
    }

    /// The candidates without those that are only on nodes where no member would fit even if all of
    /// them went. Trying a unit is costly, and earlier claims leave many such behind.
    fn on_useful_nodes<'c>(
        &self,
        accounting: &Accounting,
        candidates: &'c [Candidate],
    ) -> Vec<&'c Candidate> {
        let (cache, pods) = (accounting.cache(), &self.claimant.members.pods);
        if !accounting.admits(self.claimant, Horizon::Later)
            || accounting.shares_across_nodes()
            || pods.iter().any(|pod| accounting.filters(Horizon::Later).looks_beyond_node(pod))
        {
            return candidates.iter().collect();
        }
        let room = |unit: &'c Candidate| {
            let infos = unit.pods.iter().map(|uid| cache.pod(uid));
            infos.filter_map(|info| Some((info.node(Horizon::Later)?, &info.pod.requests)))
        };
        let mut freed = Table::<&NodeName, Resources>::default();
        for (node, requests) in candidates.iter().flat_map(room) {
            *freed.entry(node).or_default() += requests;
        }
        let sizes: BTreeSet<_> = pods.iter().map(|pod| &pod.requests).collect();
        freed.retain(|node, freed| {
            let Some((node, info)) = cache.nodes().get(node) else { return false };
            let pool = self.claimant.members.pool.as_ref();
            if pool.is_some_and(|pool| !pods.iter().any(|pod| pool.admits(pod, node))) {
                return false;
            }
            let fits = |(name, amount)| amount <= info.free(name) + freed.get(name);
            sizes.iter().any(|size| size.positive().all(fits))
        });
        let helps = |at: usize| room(&candidates[at]).any(|(node, _)| freed.contains_key(node));
        with_their_surplus(&Vec::from_iter(candidates), helps)
    }
}

/// The candidates at the positions that help. A minimum goes only with its surplus, wherever that is.
pub(super) fn with_their_surplus<'c>(
    candidates: &[&'c Candidate],
    helps: impl Fn(usize) -> bool,
) -> Vec<&'c Candidate> {
    let all = || candidates.iter().copied().enumerate();
    let minimums = all().filter(|(at, unit)| unit.rank.is_whole_minimum() && helps(*at));
    let whole: BTreeSet<_> = minimums.map(|(_, unit)| &unit.rank.gang).collect();
    let kept = all().filter(|(at, unit)| helps(*at) || whole.contains(&unit.rank.gang));
    kept.map(|(_, unit)| unit).collect()
}

/// Those of the victims that draw on the first disruption budget that is overdrawn.
fn overdrawing<'c>(cache: &Cache, victims: &[&'c Candidate]) -> Vec<&'c Candidate> {
    let drawing_on = |budget: &Budget| {
        let covered =
            |unit: &'c Candidate| unit.evicted().find(|uid| budget.covers(&cache.pod(uid).pod));
        let units: Vec<_> = victims.iter().copied().filter(|it| covered(it).is_some()).collect();
        let near = covered(units.first()?)?;
        (!cache.budget_allows(budget, &BTreeSet::new(), near)).then_some(units)
    };
    cache.disruption_budgets().values().find_map(|budget| drawing_on(budget)).unwrap_or_default()
}
