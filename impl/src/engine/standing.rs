//! Standings: the order in which units are covered, which decides who may evict whom.
//!
//! Equal members are walked as one run, so a walk costs by the gang and not by the pod. A unit's
//! standing depends only on the units before it, so one walk also tells where each contender
//! would stand if it alone were placed.

use std::cmp::Reverse;
use std::ops::Range;

use quiesce_api::{GangId, Resources, Timestamp};

use super::Engine;
use super::gang::{Class, Counts, Gang};
use super::shares::Appetites;

/// The rounds, earliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Round {
    /// The queue's own guarantee.
    Own,
    /// The queue's part of the guarantee of its ancestor at a depth, and then the rest of that.
    Inherited(Reverse<usize>, bool),
    Fair,
    Spare,
}

/// Where a run of units comes in the fixed order of ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub surplus: bool,
    pub priority: Reverse<i32>,
    age: Timestamp,
    pub gang: GangId,
    /// The class of single members; none for a gang's minimum.
    pub class: Option<usize>,
}

impl Rank {
    pub fn of(id: &GangId, gang: &Gang, class: Option<usize>) -> Self {
        let surplus = class.is_some() && !gang.is_solo();
        Self {
            surplus,
            priority: Reverse(gang.priority()),
            age: gang.age(),
            gang: id.clone(),
            class,
        }
    }
}

impl Gang {
    /// How many placed members of each class make up its minimum.
    pub fn minimum(&self) -> Counts {
        let placed = self.counts(Class::placed);
        if self.is_solo() {
            self.counts(|_| 0)
        } else {
            self.complete(|_| 0, &placed).unwrap_or(placed)
        }
    }
}

/// Placed units of one run that one round covers.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub round: Round,
    pub rank: Rank,
    pub leaf: usize,
    /// For single members, their positions among the placed members of their class.
    pub members: Range<usize>,
}

pub(super) struct Walk {
    /// Every placed unit, best first.
    pub spans: Vec<Span>,
    /// Each contender's standing.
    pub standings: Vec<Round>,
}

struct Run {
    rank: Rank,
    /// The contender that it stands for; it comes after the placed members of its class.
    contender: Option<usize>,
    leaf: usize,
    size: Resources,
    uncovered: Range<usize>,
    /// The gang's position, if the run is or must wait for a minimum.
    minimum: Option<usize>,
}

impl Engine {
    /// Walks the placed units and the contenders. A contender spends no budget unless it is the
    /// one `counted` as placed.
    pub(super) fn walk(&self, contenders: &[Rank], counted: Option<usize>) -> Walk {
        let tree = &*self.queues.tree;
        let (mut runs, demand) = self.runs(contenders);
        // A guarantee protects against other queues. With none in sight it would only keep a gang
        // that is too big for it from preempting the smaller ones that it covers.
        let contested = demand.iter().filter(|demand| !demand.is_empty()).count() > 1;
        let depth = tree.branches.last().map_or(0, |deepest| deepest.path.len() - 1);
        let inherited = (0..depth)
            .rev()
            .flat_map(|depth| [false, true].map(|rest| Round::Inherited(Reverse(depth), rest)));
        let guarantees = [Round::Own].into_iter().chain(inherited).filter(|_| contested);

        let appetites = Appetites::new(tree, demand);
        let mut spent = vec![Resources::NONE; tree.branches.len()];
        let mut minimum_covered = vec![false; self.gangs.len()];
        let mut walk = Walk { spans: Vec::new(), standings: vec![Round::Spare; contenders.len()] };
        for round in guarantees.chain([Round::Fair, Round::Spare]) {
            let budgets = self.budgets_of(round, &appetites);
            runs.retain_mut(|run| {
                let waits =
                    run.rank.surplus && run.minimum.is_some_and(|gang| !minimum_covered[gang]);
                let fitting = match &budgets[run.leaf] {
                    _ if round == Round::Spare => usize::MAX,
                    Some(budget) if !waits => budget.fitting(&run.size, &spent),
                    _ => 0,
                };
                let count = fitting.min(run.uncovered.len());
                if count == 0 {
                    return true;
                }
                let members = run.uncovered.start..run.uncovered.start + count;
                run.uncovered.start = members.end;
                match run.contender {
                    Some(contender) => walk.standings[contender] = round,
                    None => walk.spans.push(Span {
                        round,
                        rank: run.rank.clone(),
                        leaf: run.leaf,
                        members,
                    }),
                }
                if run.contender.is_none() || run.contender == counted {
                    tree.branches[run.leaf]
                        .path
                        .iter()
                        .for_each(|at| spent[*at].add_times(&run.size, count));
                    run.minimum.into_iter().for_each(|gang| minimum_covered[gang] = true);
                }
                !run.uncovered.is_empty()
            });
        }
        walk
    }

    /// The runs in order of rank, and each queue's declared demand.
    fn runs(&self, contenders: &[Rank]) -> (Vec<Run>, Vec<Resources>) {
        let tree = &self.queues.tree;
        let mut demand = vec![Resources::NONE; tree.branches.len()];
        let mut by_gang: Vec<usize> = (0..contenders.len()).collect();
        by_gang.sort_by_key(|at| &contenders[*at].gang);
        let mut by_gang = by_gang.into_iter().peekable();
        let mut runs = Vec::new();
        for (position, (id, gang)) in self.gangs.iter().enumerate() {
            let own: Vec<usize> =
                std::iter::from_fn(|| by_gang.next_if(|at| contenders[*at].gang == *id)).collect();
            let Some(leaf) = gang.queue().and_then(|queue| tree.leaf(queue)) else { continue };
            gang.classes
                .iter()
                .for_each(|class| demand[leaf].add_times(&class.requests, class.open()));
            if gang.seated[super::entry::Horizon::Later] == 0 && own.is_empty() {
                continue;
            }
            let in_minimum = gang.minimum();
            let minimum = in_minimum.iter().any(|count| *count > 0).then_some(position);
            let mut add = |class: Option<usize>, uncovered: Range<usize>, contender| {
                let size = class.map_or_else(
                    || gang.minimum_size(),
                    |class| gang.classes[class].requests.clone(),
                );
                runs.push(Run {
                    rank: Rank::of(id, gang, class),
                    contender,
                    leaf,
                    size,
                    uncovered,
                    minimum,
                });
            };
            if minimum.is_some() {
                add(None, 0..1, None);
            }
            for (at, class) in gang
                .classes
                .iter()
                .enumerate()
                .filter(|(at, class)| class.placed() > in_minimum[*at])
            {
                add(Some(at), in_minimum[at]..class.placed(), None);
            }
            own.into_iter().for_each(|at| add(contenders[at].class, 0..1, Some(at)));
        }
        // A partial gang that contends is already a unit, and stands where that does.
        let behind = |run: &Run| run.contender.is_some() == run.rank.class.is_some();
        runs.sort_by(|a, b| (&a.rank, behind(a)).cmp(&(&b.rank, behind(b))));
        (runs, demand)
    }

    /// The budget that each leaf draws on in a round.
    fn budgets_of(&self, round: Round, appetites: &Appetites) -> Vec<Option<Budget>> {
        let tree = &self.queues.tree;
        let mut shares = vec![Resources::NONE; tree.branches.len()];
        match round {
            Round::Fair => appetites.divide(&self.nodes.supply, &tree.tops, &mut shares),
            Round::Inherited(Reverse(depth), false) => {
                let ancestors =
                    tree.branches.iter().filter(|branch| branch.path.len() == depth + 1);
                ancestors.for_each(|branch| {
                    appetites.divide(&branch.guarantee, &branch.children, &mut shares)
                });
            }
            _ => {}
        }
        let named_by = |siblings: &[usize]| -> Resources {
            siblings.iter().map(|at| &tree.branches[*at].guarantee).sum()
        };
        let (tops, under): (_, Vec<_>) =
            (named_by(&tree.tops), tree.branches.iter().map(|b| named_by(&b.children)).collect());
        let budget = |(leaf, share): (usize, Resources)| {
            let path = &tree.branches[leaf].path;
            let named = |depth: usize| {
                Some(depth.checked_sub(1).map_or(&tops, |above| &under[path[above]]).clone())
            };
            let whole = |at: usize, depth| Budget {
                spender: at,
                amount: tree.branches[at].guarantee.clone(),
                named: named(depth),
            };
            match round {
                Round::Own => Some(whole(leaf, path.len() - 1)),
                Round::Inherited(Reverse(depth), _) if depth + 1 >= path.len() => None,
                Round::Inherited(Reverse(depth), false) => {
                    Some(Budget { spender: leaf, amount: share, named: named(depth) })
                }
                Round::Inherited(Reverse(depth), true) => Some(whole(path[depth], depth)),
                Round::Fair => Some(Budget { spender: leaf, amount: share, named: None }),
                Round::Spare => None,
            }
        };
        shares.into_iter().enumerate().map(budget).collect()
    }
}

/// What a queue may have covered by the end of a round.
struct Budget {
    spender: usize,
    amount: Resources,
    /// A guarantee looks only at the resources that some sibling's names, and only at units that
    /// ask for one of them.
    named: Option<Resources>,
}

impl Budget {
    /// How many units of this size fit in what is left.
    fn fitting(&self, size: &Resources, spent: &[Resources]) -> usize {
        let asked = size
            .positive()
            .filter(|(name, _)| self.named.as_ref().is_none_or(|named| named.get(name).0 > 0));
        let counts = asked.map(|(name, each)| {
            self.amount.get(name).saturating_sub(spent[self.spender].get(name)).0 / each.0
        });
        match counts.min() {
            Some(count) => count.try_into().unwrap_or(usize::MAX),
            None if self.named.is_some() => 0,
            None => usize::MAX,
        }
    }
}
