//! What is charged to each queue, and whether limits and reservations admit more.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{GangId, Quantity, QueueName, ResourceName, Resources};

use super::Engine;
use super::entry::{Horizon, Horizons};
use super::gang::Gang;
use super::sign::Sign;
use super::tree::Tree;

/// What the gangs of one queue have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Account {
    /// What their pods take now.
    pub taken: Resources,
    /// That, and what is kept for members that appear later.
    pub charged: Horizons<Resources>,
}

/// One gang's part of an account.
type Bill = Option<(QueueName, Account)>;

impl Gang {
    pub fn bill(&self) -> Bill {
        let queue = self.queue().filter(|_| Horizon::BOTH.iter().any(|at| self.seated[*at] > 0))?;
        let charged = Horizons::from_fn(|horizon| self.charge(horizon));
        Some((queue.clone(), Account { taken: self.taken[Horizon::Now].clone(), charged }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Queues {
    pub tree: Arc<Tree>,
    pub accounts: BTreeMap<QueueName, Account>,
    /// The sum of all groups' `min_resources`.
    pub promised: Resources,
    /// For each branch and lastly the cluster: its own charges and its children's footprints. A
    /// branch's footprint is what it keeps from all others: this, or more where more is reserved.
    inside: Horizons<Vec<Resources>>,
}

impl Default for Queues {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

/// A change to one leaf's charges.
struct Trial {
    leaf: usize,
    less: Resources,
    more: Resources,
    /// The charges that it is made to; none for an empty cluster.
    horizon: Option<Horizon>,
}

impl Queues {
    pub fn new(tree: Arc<Tree>) -> Self {
        let inside = Horizons::from_fn(|_| tree.idle.clone());
        Self { tree, accounts: BTreeMap::new(), promised: Resources::NONE, inside }
    }

    pub fn set_tree(&mut self, tree: Tree) {
        let old = std::mem::replace(self, Self::new(Arc::new(tree)));
        self.promised = old.promised;
        old.accounts.into_iter().for_each(|account| self.rebill(None, Some(account)));
    }

    pub fn rebill(&mut self, old: Bill, new: Bill) {
        if old == new {
            return;
        }
        for ((queue, part), sign) in Sign::of_change(old, new) {
            let account = self.accounts.entry(queue.clone()).or_default();
            sign.apply(&mut account.taken, &part.taken);
            for horizon in Horizon::BOTH {
                sign.apply(&mut account.charged[horizon], &part.charged[horizon]);
            }
            if *account == Account::default() {
                self.accounts.remove(&queue);
            }
            if let Some(at) = self.tree.position(&queue) {
                Horizon::BOTH
                    .into_iter()
                    .for_each(|it| self.spread(at, it, &part.charged[it], sign));
            }
        }
    }

    /// Carries a change of charges up the tree, less what falls within reservations.
    fn spread(&mut self, at: usize, horizon: Horizon, change: &Resources, sign: Sign) {
        let (inside, mut change) = (&mut self.inside[horizon], change.clone());
        for at in self.tree.branches[at].path.iter().rev() {
            let idle = |inside: &Resources| {
                let mut idle = self.tree.branches[*at].queue.reserved.clone();
                idle -= inside;
                idle
            };
            let before = idle(&inside[*at]);
            sign.apply(&mut inside[*at], &change);
            let after = idle(&inside[*at]);
            let (more, less) = if sign == Sign::Plus { (after, before) } else { (before, after) };
            change += &more;
            change -= &less;
        }
        sign.apply(&mut inside[self.tree.branches.len()], &change);
    }

    pub fn ledger(&self) -> BTreeMap<QueueName, Resources> {
        let used = self.accounts.iter().filter(|(_, account)| !account.taken.is_empty());
        used.map(|(name, account)| (name.clone(), account.taken.clone())).collect()
    }

    /// Whether a trial takes the footprint of a branch, or lastly of the cluster, past `most`. A
    /// limit that was lowered below what is in use stops only what would add to it.
    fn passes(&self, top: usize, trial: &Trial, resource: &ResourceName, most: Quantity) -> bool {
        let branches = &self.tree.branches;
        let inside = trial.horizon.map_or(&self.tree.idle, |horizon| &self.inside[horizon]);
        let (mut before, mut after) = (trial.less.get(resource), trial.more.get(resource));
        for at in branches[trial.leaf].path.iter().rev().copied().chain([branches.len()]) {
            let sum = inside[at].get(resource);
            let floor =
                branches.get(at).map(|it| it.queue.reserved.get(resource)).unwrap_or_default();
            (before, after) = (sum.max(floor), (sum.saturating_sub(before) + after).max(floor));
            if at == top {
                break;
            }
        }
        after > most.max(before)
    }
}

impl Engine {
    /// The position of the gang's queue, if the gang may start there.
    pub(super) fn open_leaf(&self, id: &GangId) -> Option<usize> {
        let gang = self
            .gangs
            .get(id)
            .filter(|gang| gang.group.as_ref().is_none_or(|group| group.unsupported.is_none()))?;
        self.queues.tree.open_leaf(gang.queue()?, id)
    }

    fn trial(&self, id: &GangId, size: &Resources, horizon: Option<Horizon>) -> Option<Trial> {
        let gang = &self.gangs[id];
        let mut taken = horizon.map(|horizon| gang.taken[horizon].clone()).unwrap_or_default();
        taken += size;
        let less = horizon.map(|horizon| gang.charge(horizon)).unwrap_or_default();
        Some(Trial {
            leaf: self.queues.tree.leaf(gang.queue()?)?,
            less,
            more: gang.charge_for(taken),
            horizon,
        })
    }

    /// The highest branch whose limit the gang would pass by taking `size` more.
    pub(super) fn limit_passed(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Horizon,
    ) -> Option<usize> {
        let (trial, branches) = (self.trial(id, size, Some(horizon))?, &self.queues.tree.branches);
        branches[trial.leaf].path.iter().copied().find(|at| {
            let mut limit = branches[*at].queue.limit.iter();
            limit.any(|(resource, most)| self.queues.passes(*at, &trial, resource, most))
        })
    }

    /// Whether `size` more would take room that is idle but reserved or promised. Without a
    /// horizon, that is asked of a cluster in which none of our pods runs.
    pub(super) fn takes_reserved(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Option<Horizon>,
    ) -> bool {
        let (queues, nodes) = (&self.queues, &self.nodes);
        let mut named = queues.promised.iter().chain(queues.tree.reserved.iter()).peekable();
        let trial = named.peek().and_then(|_| self.trial(id, size, horizon));
        trial.is_some_and(|trial| {
            named.any(|(resource, _)| {
                let left = nodes.supply.get(resource).saturating_sub(nodes.foreign.get(resource));
                queues.passes(queues.tree.branches.len(), &trial, resource, left)
            })
        })
    }

    pub(super) fn quota_admits(&self, id: &GangId, size: &Resources, horizon: Horizon) -> bool {
        self.limit_passed(id, size, horizon).is_none()
            && !self.takes_reserved(id, size, Some(horizon))
    }
}
