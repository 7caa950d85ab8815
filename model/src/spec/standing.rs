//! Standings: the one order behind reclaim and preemption, and the ranking that every claim
//! improves and no start worsens. `docs/proof.md` argues from the definitions here.
//!
//! In each round every leaf queue has a budget, which covers its units in order of rank as far as
//! it reaches. A unit's standing is the first round that covers it.

use std::cmp::{Ordering, Reverse};

use foldhash::HashMap;
use quiesce_api::{PodRef, Queue, QueueName, Resources};

use super::cache::Cache;
use super::queue::share::{QueueDemand, guarantee};
use super::round_budget::{Covered, RoundBudget};
use super::unit::{Rank, Unit, unit_gained, units_of};

/// The rounds, earliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Round {
    /// The queue's own guarantee.
    Guarantee,
    /// The queue's part of the guarantee of its ancestor at this depth, then the rest of it.
    Ancestor {
        depth: Reverse<usize>,
        rest: bool,
    },
    FairShare,
    Spare,
}

/// The placed units, best first. Of two rankings the greater is the better: it has the earlier
/// unit, or the same unit with more of its minimum, where they first differ.
pub(crate) type Ranking = Vec<Reverse<(Round, Rank, usize)>>;

fn best_first(a: &Unit, b: &Unit) -> Ordering {
    (a.standing, &a.rank).cmp(&(b.standing, &b.rank))
}

/// The rounds that can cover anything, earliest first.
fn rounds(units: &[Unit], demand: &QueueDemand) -> Vec<Round> {
    let mut rounds = Vec::new();
    // A guarantee protects against other queues. With none in sight it would only keep a gang
    // that is too big for it from preempting the smaller ones that it covers.
    if demand.values().filter(|demand| !demand.is_empty()).count() > 1 {
        rounds.push(Round::Guarantee);
        let ancestors = units.iter().map(|unit| unit.path.len() - 1).max().unwrap_or(0);
        for depth in (0..ancestors).rev().map(Reverse) {
            rounds.extend([false, true].map(|rest| Round::Ancestor { depth, rest }));
        }
    }
    rounds.push(Round::FairShare);
    rounds
}

/// Gives this round as a standing to each unit that is still spare and that its budget covers.
fn cover<'a>(
    round: Round,
    units: &mut [Unit<'a>],
    budgets: &HashMap<&QueueName, Vec<RoundBudget>>,
    covered: &mut Covered<'a>,
) {
    for at in 0..units.len() {
        let unit = &units[at];
        let mut so_far = budgets[&unit.queue().name].iter().filter(|budget| budget.round <= round);
        let has_room = |budget: &RoundBudget| budget.has_room(unit, covered);
        let takes_it = |budget: &RoundBudget| {
            budget.round == round && !budget.passes_over(&unit.rank) && has_room(budget)
        };
        if unit.standing != Round::Spare
            || !so_far.clone().any(takes_it)
            || awaits_minimum(unit, units)
        {
            continue;
        }
        let protected_by = so_far.find(|budget| budget.passes_over(&unit.rank) && has_room(budget));
        for queue in &unit.path {
            *covered.entry(&queue.name).or_default() += &*unit.charge();
        }
        (units[at].standing, units[at].protected_by) =
            (round, protected_by.map(|budget| budget.round));
    }
}

/// A surplus member never stands above its gang's minimum.
fn awaits_minimum(unit: &Unit, units: &[Unit]) -> bool {
    let is_its_minimum = |other: &&Unit| other.takes_the_gang && other.rank.gang == unit.rank.gang;
    unit.rank.surplus
        && units.iter().find(is_its_minimum).is_some_and(|minimum| minimum.standing == Round::Spare)
}

impl Cache {
    /// Every placed unit with its standing, best first.
    pub fn units(&self) -> Vec<Unit<'_>> {
        let gangs = self.gangs();
        let demand = self.demand(&gangs);
        let mut units: Vec<_> = gangs.iter().flat_map(|gang| units_of(self, gang)).collect();
        units.sort_by(best_first);

        let rounds = rounds(&units, &demand);
        let mut budgets: HashMap<&QueueName, Vec<RoundBudget>> = HashMap::default();
        for unit in &units {
            let budget = |round: &Round| self.round_budget(*round, &unit.path, &gangs, &demand);
            let of_leaf = || rounds.iter().filter_map(budget).collect();
            budgets.entry(&unit.queue().name).or_insert_with(of_leaf);
        }

        let mut covered = Covered::new();
        for round in rounds {
            cover(round, &mut units, &budgets, &mut covered);
        }
        self.mark_over_share(&mut units, &demand);
        units.sort_by(best_first);
        units
    }

    fn mark_over_share(&self, units: &mut [Unit], demand: &QueueDemand) {
        let mut paths: HashMap<&QueueName, Vec<&Queue>> = HashMap::default();
        for unit in units.iter().filter(|unit| !guarantee(unit.queue()).is_empty()) {
            paths.entry(&unit.queue().name).or_insert_with(|| unit.path.clone());
        }
        for (leaf, path) in paths {
            let inside = |unit: &Unit| unit.queue().name == *leaf;
            let mut placed = Resources::NONE;
            for unit in units.iter().filter(|it| inside(it)) {
                placed += &*unit.charge();
            }
            for (name, guaranteed) in guarantee(path[path.len() - 1]).positive() {
                let share = || self.share(&self.supply(), &path, demand).get(name);
                if placed.get(name) > guaranteed && placed.get(name) > share() {
                    for unit in units.iter_mut().filter(|unit| inside(unit)) {
                        let is_at_home = unit.pool.as_ref().is_some_and(|pool| {
                            let name = name.in_pool(pool);
                            let most = unit.queue().guaranteed.named(&name);
                            most.is_some_and(|most| placed.get(&name) <= most)
                        });
                        unit.over_share |= unit.size.get(name).0 > 0 && !is_at_home;
                    }
                }
            }
        }
    }

    /// Whether these members, once placed, would outrank the units of all those pods.
    pub fn outranks_all<'a>(
        &self,
        pods: &[PodRef],
        mut others: impl Iterator<Item = &'a PodRef>,
    ) -> bool {
        let counted = self.with_placed(pods);
        let units = counted.units();
        let unit_of =
            |pod: &PodRef| units.iter().find(|it| it.pods.iter().any(|it| it.pod.uid == pod.uid));
        unit_gained(&units, pods)
            .is_some_and(|own| others.all(|it| unit_of(it).is_some_and(|it| own.outranks(it))))
    }

    pub fn ranking(&self) -> Ranking {
        self.units()
            .into_iter()
            .map(|unit| Reverse((unit.standing, unit.rank, unit.shortfall)))
            .collect()
    }
}
