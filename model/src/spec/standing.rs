//! Units, ranks and standings: the one order behind reclaim and preemption, and the ranking that
//! every start and claim improves. `docs/proof.md` argues from the definitions here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quiesce_api::{GangId, PodRef, Quantity, Queue, QueueName, ResourceName, Resources, Timestamp};

use super::cache::{Cache, Known};
use super::gang::{Gang, Of};
use super::share::{Demand, guarantee};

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

/// A fixed total order. Nothing in it changes when a member is evicted and re-created.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub surplus: bool,
    pub priority: Reverse<i32>,
    age: Timestamp,
    pub gang: GangId,
    slot: (usize, usize),
}

impl Gang<'_> {
    pub fn rank(&self, surplus: bool, slot: (usize, usize)) -> Rank {
        Rank {
            surplus,
            priority: Reverse(self.priority),
            age: self.age,
            gang: self.id.clone(),
            slot,
        }
    }
}

/// A gang's minimum, or one member above it.
#[derive(Clone, Debug)]
pub(crate) struct Unit<'a> {
    pub standing: Round,
    pub rank: Rank,
    /// How many members the minimum of a partial gang lacks.
    lacks: usize,
    /// An earlier round that passed it over for a gang of higher priority, and still has room for
    /// it. It keeps that round's protection from other queues.
    shield: Option<Round>,
    /// Its gang cannot be repaired. This is worked out only for a claim.
    pub stranded: bool,
    /// It goes only with the rest of its gang.
    pub takes_the_gang: bool,
    /// Its queue has more than both its guarantee and its fair share, of a resource that it asks
    /// for and that the guarantee names.
    pub oversteps: bool,
    pub size: Resources,
    /// Its queue's ancestors from the top, then its queue.
    pub path: Vec<&'a Queue>,
    pub pods: Vec<&'a Known>,
}

/// The placed units, best first. Of two rankings the greater is the better: it has the earlier
/// unit, or the same unit with more of its minimum, where they first differ.
pub(crate) type Ranking = Vec<Reverse<(Round, Rank, usize)>>;

impl Unit<'_> {
    pub fn outranks(&self, other: &Self) -> bool {
        (self.standing, &self.rank) < (other.standing, &other.rank)
    }

    pub fn queue(&self) -> &Queue {
        self.path[self.path.len() - 1]
    }

    /// The queue whose guarantee covers it.
    pub fn guarantor(&self) -> Option<&Queue> {
        match self.shield.unwrap_or(self.standing) {
            Round::Guarantee => Some(self.queue()),
            Round::Ancestor { depth, .. } => Some(self.path[depth.0]),
            Round::FairShare | Round::Spare => None,
        }
    }
}

fn units_of<'a>(gang: &Gang<'a>, path: &[&'a Queue]) -> Vec<Unit<'a>> {
    let unit = |rank, size, members: &[Of<&'a Known>]| Unit {
        standing: Round::Spare,
        rank,
        lacks: 0,
        shield: None,
        stranded: false,
        takes_the_gang: false,
        oversteps: false,
        size,
        path: path.to_vec(),
        pods: members.iter().map(|(_, known)| *known).collect(),
    };
    let (minimum, singles) = match gang.pick(&[], gang.placed()) {
        _ if gang.solo => (Vec::new(), gang.placed()),
        Some(split) => split,
        None => (gang.placed(), Vec::new()),
    };
    let mut units = Vec::new();
    if !minimum.is_empty() {
        let unit = unit(gang.rank(false, (0, 0)), gang.minimums().iter().sum(), &minimum);
        units.push(Unit { lacks: gang.lack(&minimum), takes_the_gang: true, ..unit });
    }
    for alike in singles.chunk_by(|a, b| a.0 == b.0) {
        for (ordinal, member) in alike.chunks(1).enumerate() {
            units.push(unit(
                gang.rank(!gang.solo, (member[0].0, ordinal)),
                gang.size_of(member),
                member,
            ));
        }
    }
    units
}

impl Cache {
    /// Every placed unit with its standing, best first.
    pub fn units(&self) -> Vec<Unit<'_>> {
        let gangs = self.gangs();
        let demand = self.demand(&gangs);
        let mut units: Vec<_> =
            gangs.iter().flat_map(|gang| units_of(gang, &self.path(gang.queue))).collect();
        units.sort_by(|a, b| a.rank.cmp(&b.rank));

        // A guarantee protects against other queues. With none in sight it would only keep a gang
        // that is too big for it from preempting the smaller ones that it covers.
        let contested = demand.values().filter(|demand| !demand.is_empty()).count() > 1;
        let depths = (0..units.iter().map(|unit| unit.path.len() - 1).max().unwrap_or(0)).rev();
        let ancestors = depths
            .flat_map(|d| [false, true].map(|rest| Round::Ancestor { depth: Reverse(d), rest }));
        let guarantees = [Round::Guarantee].into_iter().chain(ancestors).filter(|_| contested);

        let mut covered: BTreeMap<&QueueName, Resources> = BTreeMap::new();
        let mut budgets = BTreeMap::new();
        for round in guarantees.chain([Round::FairShare]) {
            for at in 0..units.len() {
                let unit = &units[at];
                let its_minimum =
                    |other: &&Unit| other.takes_the_gang && other.rank.gang == unit.rank.gang;
                let waits = || {
                    unit.rank.surplus
                        && units
                            .iter()
                            .find(its_minimum)
                            .is_some_and(|m| m.standing == Round::Spare)
                };
                let leaf = &unit.path[unit.path.len() - 1].name;
                let budgets: &mut BTreeMap<_, _> = budgets.entry(leaf).or_default();
                let budget = budgets.entry(round).or_insert_with(|| {
                    let budget = self.budget(round, &unit.path, &demand)?;
                    Some(Budget { bar: self.bar(&budget, &unit.path, &gangs, &demand), ..budget })
                });
                let covers = |it: &Budget| !it.bars(&unit.rank) && it.covers(&unit.size, &covered);
                if unit.standing == Round::Spare && budget.as_ref().is_some_and(covers) && !waits()
                {
                    let shields =
                        |it: &Budget| it.bars(&unit.rank) && it.covers(&unit.size, &covered);
                    let shield = budgets.iter().find(|(_, it)| it.as_ref().is_some_and(shields));
                    for queue in &unit.path {
                        *covered.entry(&queue.name).or_default() += &unit.size;
                    }
                    (units[at].standing, units[at].shield) = (round, shield.map(|it| *it.0));
                }
            }
        }
        self.mark_overstepping(&mut units, &demand);
        units.sort_by_key(|unit| unit.standing);
        units
    }

    /// The highest priority at which a leaf's demand outgrows a guarantee. Gangs of lower priority
    /// are passed over in that round, or they would stand above gangs that should preempt them. A
    /// minimum that is too big for the fair share does not count: it could not keep what it took.
    fn bar(
        &self,
        budget: &Budget,
        path: &[&Queue],
        gangs: &[Gang],
        demand: &Demand,
    ) -> Option<i32> {
        budget.only.as_ref().filter(|_| budget.amount.positive().next().is_some())?;
        let leaf = &path[path.len() - 1].name;
        let mut inside: Vec<_> = gangs.iter().filter(|it| self.home(it.queue) == leaf).collect();
        inside.sort_by_key(|gang| Reverse(gang.priority));
        let (fair, nothing) = (self.budget(Round::FairShare, path, demand)?, BTreeMap::new());
        let mut sum = Resources::NONE;
        let outgrows = |gang: &&Gang| {
            let minimums = gang.minimums();
            minimums.iter().filter(|size| fair.covers(size, &nothing)).for_each(|size| sum += size);
            budget.asked(&sum).any(|(name, amount)| amount > budget.amount.get(name))
        };
        inside.into_iter().find(outgrows).map(|gang| gang.priority)
    }

    fn mark_overstepping(&self, units: &mut [Unit], demand: &Demand) {
        let guaranteed = units.iter().filter(|unit| !guarantee(unit.queue()).is_empty());
        let paths: BTreeMap<_, _> =
            guaranteed.map(|unit| (unit.queue().name.clone(), unit.path.clone())).collect();
        for path in paths.into_values() {
            let queue = path[path.len() - 1];
            let inside = |unit: &Unit| unit.queue().name == queue.name;
            let placed: Resources = units.iter().filter(|it| inside(it)).map(|it| &it.size).sum();
            for (name, guaranteed) in guarantee(queue).positive() {
                let share = || self.share(&self.supply(), &path, demand).get(name);
                if placed.get(name) > guaranteed && placed.get(name) > share() {
                    let asking =
                        units.iter_mut().filter(|it| inside(it) && it.size.get(name).0 > 0);
                    asking.for_each(|unit| unit.oversteps = true);
                }
            }
        }
    }

    fn budget<'a>(
        &'a self,
        round: Round,
        path: &[&'a Queue],
        demand: &Demand,
    ) -> Option<Budget<'a>> {
        let leaf = path.len() - 1;
        let (guarantor, spender) = match round {
            Round::Guarantee => (leaf, leaf),
            Round::Ancestor { depth, rest } if depth.0 < leaf => {
                (depth.0, if rest { depth.0 } else { leaf })
            }
            Round::FairShare => {
                let amount = self.share(&self.supply(), path, demand);
                return Some(Budget { spender: &path[leaf].name, amount, only: None, bar: None });
            }
            Round::Ancestor { .. } | Round::Spare => return None,
        };
        let named: Vec<_> = self.children(path[guarantor].parent.as_ref()).map(guarantee).collect();
        Some(Budget {
            spender: &path[spender].name,
            amount: self.share(
                &guarantee(path[guarantor]),
                &path[guarantor + 1..spender + 1],
                demand,
            ),
            only: Some(named.iter().sum()),
            bar: None,
        })
    }

    pub fn ranking(&self) -> Ranking {
        self.units()
            .into_iter()
            .map(|unit| Reverse((unit.standing, unit.rank, unit.lacks)))
            .collect()
    }
}

/// What a queue may cover up to and including a round.
struct Budget<'a> {
    spender: &'a QueueName,
    amount: Resources,
    /// A guarantee round looks only at the resources that some sibling's guarantee names.
    only: Option<Resources>,
    /// See [`Cache::bar`].
    bar: Option<i32>,
}

impl Budget<'_> {
    /// Whether it passes over the unit, which is so if a gang at the bar could preempt that.
    fn bars(&self, rank: &Rank) -> bool {
        self.bar.is_some_and(|bar| rank.priority.0 < bar || rank.surplus && rank.priority.0 == bar)
    }

    fn asked<'s>(
        &'s self,
        size: &'s Resources,
    ) -> impl Iterator<Item = (&'s ResourceName, Quantity)> + Clone {
        let counts = |name| self.only.as_ref().is_none_or(|only| only.named(name).is_some());
        size.positive().filter(move |(name, _)| counts(name))
    }

    fn covers(&self, size: &Resources, covered: &BTreeMap<&QueueName, Resources>) -> bool {
        let spent =
            |name| covered.get(self.spender).map(|spent| spent.get(name)).unwrap_or_default();
        let mut asked = self.asked(size);
        (self.only.is_none() || asked.clone().next().is_some())
            && asked.all(|(name, amount)| spent(name) + amount <= self.amount.get(name))
    }
}

/// The unit that placing `pods` adds or makes whole. `units` are those with them placed.
///
/// Members of one shape are interchangeable, so a newcomer stands last among its like whatever
/// its name.
pub(crate) fn unit_gained<'u, 'a>(units: &'u [Unit<'a>], pods: &[PodRef]) -> Option<&'u Unit<'a>> {
    let holds_one = |unit: &&Unit| {
        unit.pods.iter().any(|known| pods.iter().any(|pod| pod.uid == known.pod.uid))
    };
    let first = units.iter().find(holds_one)?;
    let alike = |unit: &&Unit| {
        let (a, b) = (&unit.rank, &first.rank);
        (&a.gang, a.surplus, a.slot.0) == (&b.gang, b.surplus, b.slot.0)
    };
    units.iter().rfind(alike)
}
