//! What is charged to each queue, summed up the tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Quantity, QueueName, ResourceName, Resources};

use super::Tree;
use crate::engine::cache::{Bill, Change, Horizon, Horizons, Usage};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Accounts {
    tree: Arc<Tree>,
    usage: BTreeMap<QueueName, Usage>,
    /// The sum of all groups' `min_resources`.
    promised: Resources,
    /// For each branch and lastly the cluster: its own charges and its children's footprints. A
    /// branch's footprint is what it keeps from all others: this, or more where more is reserved.
    charged: Horizons<Vec<Resources>>,
    /// The same without what is kept for members that appear later.
    taken: Horizons<Vec<Resources>>,
}

/// Whether a running gang is charged for members that it has declared and does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promises {
    Counted,
    Ignored,
}

/// A change to one leaf's charges that is being considered.
pub(super) struct Proposal {
    pub leaf: usize,
    pub less: Resources,
    pub more: Resources,
    /// The charges that it is made to; none for an empty cluster.
    pub horizon: Option<Horizon>,
    pub promises: Promises,
}

impl Default for Accounts {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Accounts {
    fn new(tree: Arc<Tree>) -> Self {
        let idle = Horizons::from_fn(|_| tree.idle.clone());
        let (usage, promised) = (BTreeMap::new(), Resources::NONE);
        Self { tree, usage, promised, charged: idle.clone(), taken: idle }
    }

    pub fn emptied(&self) -> Self {
        Self::new(self.tree.clone())
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn shared_tree(&self) -> Arc<Tree> {
        self.tree.clone()
    }

    pub fn usage(&self) -> &BTreeMap<QueueName, Usage> {
        &self.usage
    }

    /// What the pods in and below a branch take.
    pub fn taken(&self, branch: usize, horizon: Horizon) -> &Resources {
        &self.taken[horizon][branch]
    }

    pub fn promised(&self) -> &Resources {
        &self.promised
    }

    pub fn set_tree(&mut self, tree: Tree) {
        let old = std::mem::replace(self, Self::new(Arc::new(tree)));
        self.promised = old.promised;
        for (queue, usage) in old.usage {
            self.rebill(None, Some(&Bill { queue, usage }));
        }
    }

    pub fn count_promise(&mut self, min_resources: &Resources, change: Change) {
        change.resources(&mut self.promised, min_resources);
    }

    pub fn rebill<'b>(&mut self, old: Option<&'b Bill>, new: Option<&'b Bill>) {
        if old == new {
            return;
        }
        // Evictions and claims move only one of the horizons.
        let moves = Horizons::from_fn(|at| {
            let of = |bill: &'b Bill| (&bill.queue, &bill.usage.taken[at], &bill.usage.charged[at]);
            old.map(of) != new.map(of)
        });
        for (Bill { queue, usage: part }, change) in Change::between(old, new) {
            let (tree, leaf) = (&self.tree, self.tree.charged_leaf(queue));
            let usage = self.usage.entry(queue.clone()).or_default();
            for horizon in Horizon::BOTH.into_iter().filter(|at| moves[*at]) {
                let (taken, charged) = (&part.taken[horizon], &part.charged[horizon]);
                change.resources(&mut usage.taken[horizon], taken);
                change.resources(&mut usage.charged[horizon], charged);
                carry_up(tree, &mut self.taken[horizon], leaf, taken, change);
                carry_up(tree, &mut self.charged[horizon], leaf, charged, change);
            }
            if *usage == Usage::default() {
                self.usage.remove(queue);
            }
        }
    }

    /// The footprint of a branch, or lastly of the cluster, before and after a proposal.
    pub fn footprints(
        &self,
        top: usize,
        proposal: &Proposal,
        resource: &ResourceName,
    ) -> [Quantity; 2] {
        let branches = &self.tree.branches;
        let sums = match (proposal.horizon, proposal.promises) {
            (None, _) => &self.tree.idle,
            (Some(horizon), Promises::Counted) => &self.charged[horizon],
            (Some(horizon), Promises::Ignored) => &self.taken[horizon],
        };
        let (mut before, mut after) = (proposal.less.get(resource), proposal.more.get(resource));
        for at in branches[proposal.leaf].path.iter().rev().copied().chain([self.tree.cluster()]) {
            let sum = sums[at].get(resource);
            let floor =
                branches.get(at).map(|it| it.queue.reserved.get(resource)).unwrap_or_default();
            (before, after) = (sum.max(floor), (sum.saturating_sub(before) + after).max(floor));
            if at == top {
                break;
            }
        }
        [before, after]
    }

    /// Whether a proposal takes that footprint past `limit`. A limit that was lowered below what is
    /// in use stops only what would add to it.
    pub fn exceeds(&self, top: usize, proposal: &Proposal, limit: &Resources) -> bool {
        limit.iter().any(|(resource, most)| {
            let [before, after] = self.footprints(top, proposal, resource);
            after > most.max(before)
        })
    }

    /// Whether a proposal takes its leaf's charges past `share`.
    pub fn exceeds_share(&self, proposal: &Proposal, share: &Resources) -> bool {
        let before = &self.charged[Horizon::Later][proposal.leaf];
        let mut after = before.clone();
        Change::Remove.resources(&mut after, &proposal.less);
        after += &proposal.more;
        let mut shared = after.iter().filter(|(name, _)| !name.has_pool());
        shared.any(|(name, amount)| amount > share.get(name).max(before.get(name)))
    }
}

/// Carries a change of charges up the tree, less what falls within reservations.
fn carry_up(tree: &Tree, sums: &mut [Resources], leaf: usize, amount: &Resources, change: Change) {
    let mut amount = Cow::Borrowed(amount);
    for at in tree.branches[leaf].path.iter().rev() {
        if tree.branches[*at].queue.reserved.is_empty() {
            change.resources(&mut sums[*at], &amount);
            continue;
        }
        let idle = |sum: &Resources| {
            let mut idle = tree.branches[*at].queue.reserved.clone();
            idle -= sum;
            idle
        };
        let before = idle(&sums[*at]);
        change.resources(&mut sums[*at], &amount);
        let after = idle(&sums[*at]);
        let (more, less) = if change == Change::Add { (after, before) } else { (before, after) };
        *amount.to_mut() += &more;
        Change::Remove.resources(amount.to_mut(), &less);
    }
    change.resources(&mut sums[tree.cluster()], &amount);
}
