//! One try at a set of victims, and the tries that follow when that set may not go.
//!
//! One pod is charged for a resource claim that several share. Were it evicted without the others,
//! its charge would pass to one of them, who could be evicted for that in turn, and so on for ever.
//! So it goes with all of them or stays.

use quiesce_api::Uid;

use super::Accounting;
use super::candidates::Candidate;
use super::victims::with_their_surplus;
use crate::engine::cache::Horizon;

pub(super) struct Attempt<'c> {
    /// They go as far as the claimant needs their room.
    pub candidates: Vec<&'c Candidate>,
    /// They go in any case.
    pub forced: Vec<&'c Candidate>,
}

impl<'c> Attempt<'c> {
    pub fn new(candidates: Vec<&'c Candidate>) -> Self {
        Self { candidates, forced: Vec::new() }
    }

    /// The same without some units, and without their gangs' minimums, which cannot go while they
    /// stay. Nothing if one of them is forced.
    pub fn sparing(&self, is_spared: impl Fn(&Candidate) -> bool) -> Option<Self> {
        let (spared, mut candidates): (Vec<_>, Vec<_>) =
            self.candidates.iter().copied().partition(|unit| is_spared(unit));
        let gangs: foldhash::HashSet<_> = spared.iter().map(|unit| &unit.rank.gang).collect();
        candidates.retain(|it| !(it.rank.is_whole_minimum() && gangs.contains(&it.rank.gang)));
        let may_spare = !self.forced.iter().any(|unit| is_spared(unit));
        may_spare.then(|| Self { candidates, forced: self.forced.clone() })
    }

    /// What to try instead, the better last, if a charge would move with these victims gone.
    pub fn keeping_charges(
        &self,
        accounting: &Accounting,
        victims: &[&'c Candidate],
    ) -> Option<Vec<Self>> {
        let moves = |unit: &Candidate| sharers(accounting, unit).next().is_some();
        let payer = *victims.iter().find(|unit| moves(unit))?;
        let listed: foldhash::HashSet<&Uid> =
            self.candidates.iter().flat_map(|unit| &unit.pods).collect();
        let is_shielded =
            |unit: &Candidate| sharers(accounting, unit).any(|it| !listed.contains(it));
        if is_shielded(payer) {
            return Some(Vec::from_iter(self.sparing(is_shielded)));
        }
        let users = accounting.sharers(payer.evicted());
        let users: foldhash::HashSet<&Uid> = users.chain(&payer.pods).collect();
        let uses = |at: usize| self.candidates[at].pods.iter().any(|uid| users.contains(uid));
        let tied = with_their_surplus(&self.candidates, uses);
        let mut candidates = self.candidates.clone();
        candidates.retain(|unit| !tied.iter().any(|it| std::ptr::eq(*it, *unit)));
        let together = Self { candidates, forced: [&self.forced[..], &tied].concat() };
        Some([together].into_iter().chain(self.sparing(moves)).collect())
    }
}

/// The pods that would still use a claim for which the unit is charged, once it has gone.
fn sharers<'a>(accounting: &'a Accounting, unit: &'a Candidate) -> impl Iterator<Item = &'a Uid> {
    accounting.sharers(unit.evicted()).filter(|uid| {
        accounting.cache().pods().get(*uid).is_some_and(|info| {
            let goes_too = match unit.rank.is_whole_minimum() {
                true => info.pod.gang() == Some(&unit.rank.gang),
                false => unit.pods.contains(uid),
            };
            info.node(Horizon::Later).is_some() && !goes_too
        })
    })
}
