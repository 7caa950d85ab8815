//! Choosing victims: the cheapest candidates that make room, with none to spare.
//!
//! As in kube-scheduler, candidates are removed until the claimant fits, and then as many as
//! possible are reprieved, the dearest first.

use std::cell::Cell;
use std::collections::BTreeSet;

use quiesce_api::{Budget, GangId, NodeName, Place, Resources};

use super::attempt::Attempt;
use super::candidates::Candidate;
use super::loss::{Loss, by_domain, least_work_first};
use super::plan::Plan;
use super::transaction::{Removal, Transaction};
use super::{Accounting, Contender};
use crate::engine::cache::{Cache, Confinement, Horizon};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::table::Table;

/// How many victim sets are tried before the disruption budgets are taken to forbid them all.
const MOST_ATTEMPTS: usize = 64;

/// How many domains are compared for a claimant that requires one.
const MOST_DOMAINS: usize = 8;

/// After this much work on reprieves, only the members that one displaces are packed again.
const MOST_REPACKING: usize = 1 << 17;

/// What becomes of the accounts once victims are found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Commit,
    RollBack,
}

/// The search for one claimant's victims.
pub struct Search<'a> {
    pub claimant: &'a Contender,
    keep_off: KeepOff<'a>,
    looks_beyond_node: bool,
    /// The count of work at which it gives up.
    limit: usize,
    /// Some victims that made room could not go together.
    has_spared: Cell<bool>,
}

/// The claimant's places, and the units that make way for it.
pub type Choice<'c> = (Vec<Place>, Vec<&'c Candidate>);

type Removed<'c> = (&'c Candidate, Removal);

impl<'a> Search<'a> {
    /// One that may do so much `work`.
    pub fn new(
        accounting: &Accounting,
        claimant: &'a Contender,
        keep_off: KeepOff<'a>,
        work: usize,
    ) -> Self {
        let looks_beyond_node = accounting.looks_beyond_node(&claimant.members);
        let limit = accounting.work().saturating_add(work);
        Self { claimant, keep_off, looks_beyond_node, limit, has_spared: Cell::new(false) }
    }

    pub fn is_spent(&self, accounting: &Accounting) -> bool {
        accounting.work() >= self.limit
    }

    /// Whether neither quota, held room, a disruption budget nor a shared claim has been in its way.
    pub fn met_only_nodes(&self, accounting: &Accounting) -> bool {
        accounting.admits(self.claimant, Horizon::Later)
            && self.keep_off.hold.is_empty()
            && !self.has_spared.get()
    }

    /// Chooses victims within the disruption budgets, and removes them from the accounts. If there
    /// are none that do, nothing is changed. It pays to `sift` them if some are of no use alone.
    pub fn choose<'c>(
        &self,
        accounting: &mut Accounting,
        mut candidates: Vec<&'c Candidate>,
        sift: bool,
    ) -> Option<Choice<'c>> {
        least_work_first(accounting, &self.claimant.members, &mut candidates);
        let useful = if sift { self.node_by_node(accounting, candidates) } else { candidates };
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
                    self.has_spared.set(true);
                    return None;
                }
                let overdrawing = overdrawing(transaction.cache(), &victims);
                // A set within the budget lacks one of these.
                for unit in overdrawing.iter().rev().take(MOST_ATTEMPTS) {
                    attempts.extend(attempt.sparing(|it| std::ptr::eq(it, *unit)));
                }
                self.has_spared.update(|has| has || !overdrawing.is_empty());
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
        let (mut plan, start) = (None, transaction.work());
        for (unit, removal) in removed.into_iter().rev() {
            if self.is_spent(transaction) {
                break;
            }
            if plan.is_none()
                && !self.looks_beyond_node
                && transaction.work() - start > MOST_REPACKING
            {
                plan = Some(Plan::of(transaction, std::mem::take(&mut places)));
            }
            // A gang's surplus goes with its minimum.
            if !ended.contains(&unit.rank.gang) {
                transaction.undo(removal);
                let fits = transaction.admits(self.claimant, Horizon::Later)
                    && match &mut plan {
                        Some(plan) => plan.makes_way(transaction, unit, self.keep_off),
                        None => self.still_fits(transaction, &mut places),
                    };
                if fits {
                    continue;
                }
                transaction.remove(&unit.pods);
            }
            if unit.rank.is_whole_minimum() {
                ended.insert(&unit.rank.gang);
            }
            victims.push(unit);
        }
        let places = plan.map_or(places, |plan| plan.into_places(transaction));
        (!self.is_spent(transaction)).then_some((places, victims))
    }

    /// Packing costs more than removing, so each batch is as large as all since it was first tried.
    fn remove_until_it_fits<'c>(
        &self,
        transaction: &mut Transaction,
        candidates: &[&'c Candidate],
    ) -> Option<(Vec<Place>, Vec<Removed<'c>>)> {
        let (mut removed, mut first_tried) = (Vec::new(), None);
        while !self.is_spent(transaction) {
            if transaction.admits(self.claimant, Horizon::Later)
                && transaction.deficit(&self.claimant.members.size).is_empty()
            {
                if let Some(places) = self.pack(transaction) {
                    return Some((places, removed));
                }
                first_tried.get_or_insert(removed.len());
            }
            let rest = Some(&candidates[removed.len()..]).filter(|rest| !rest.is_empty())?;
            for unit in
                rest.iter().take(first_tried.map_or(0, |first| removed.len() - first).max(1))
            {
                removed.push((*unit, transaction.remove(&unit.pods)));
            }
        }
        None
    }

    /// Whether the claimant fits after a reprieve. If it has to move for that, `places` is updated.
    fn still_fits(&self, accounting: &mut Accounting, places: &mut Vec<Place>) -> bool {
        if !accounting.deficit(&self.claimant.members.size).is_empty() {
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

    /// The candidates in the order in which they come to be of use: each once so many on its node
    /// have had their turn that some member fits there. Trying a unit is costly.
    fn node_by_node<'c>(
        &self,
        accounting: &Accounting,
        candidates: Vec<&'c Candidate>,
    ) -> Vec<&'c Candidate> {
        let (cache, members) = (accounting.cache(), &self.claimant.members);
        if !accounting.admits(self.claimant, Horizon::Later) || self.looks_beyond_node {
            return candidates;
        }
        let sizes: BTreeSet<_> = members.pods.iter().map(|pod| &pod.requests).collect();
        let takes_a_member = |name: &NodeName, freed: &Resources| {
            cache.nodes().get(name).is_some_and(|(node, info)| {
                let fits = |(name, amount)| amount <= info.free(name) + freed.get(name);
                let is_in =
                    |pool: &Confinement| members.pods.iter().any(|pod| pool.admits(pod, node));
                sizes.iter().any(|size| size.positive().all(fits))
                    && members.pool.as_ref().is_none_or(is_in)
            })
        };
        let mut turns = vec![usize::MAX; candidates.len()];
        // What is freed on each node, and the candidates there for which that is too little so far.
        let mut nodes = Table::<&NodeName, (Resources, Vec<usize>)>::default();
        for (at, unit) in candidates.iter().enumerate() {
            for info in unit.pods.iter().map(|uid| cache.pod(uid)) {
                let Some(node) = info.node(Horizon::Later) else { continue };
                let (freed, waiting) = nodes.entry(node).or_default();
                *freed += &info.pod.requests;
                waiting.push(at);
                if takes_a_member(node, freed) {
                    for other in waiting.drain(..) {
                        turns[other] = turns[other].min(at);
                    }
                }
            }
        }
        // A minimum goes only with its surplus, wherever that is.
        let mut minimums = Table::<&GangId, usize>::default();
        for (unit, turn) in candidates.iter().zip(&mut turns).rev() {
            if unit.rank.is_whole_minimum() {
                minimums.insert(&unit.rank.gang, *turn);
            } else if let Some(latest) = minimums.get(&unit.rank.gang) {
                *turn = (*turn).min(*latest);
            }
        }
        let mut useful: Vec<_> =
            turns.into_iter().zip(candidates).filter(|(turn, _)| *turn < usize::MAX).collect();
        useful.sort_by_key(|(turn, _)| *turn);
        useful.into_iter().map(|(_, unit)| unit).collect()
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
