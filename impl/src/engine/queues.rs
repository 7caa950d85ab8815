//! What is charged to each queue, and whether limits and reservations admit more.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{GangId, Quantity, QueueName, ResourceName, Resources};

use super::Engine;
use super::entry::{Horizon, Horizons};
use super::gang::Gang;
use super::pack::Party;
use super::sign::Sign;
use super::tree::Tree;

/// What the gangs of one queue have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Account {
    /// What their pods take.
    pub taken: Horizons<Resources>,
    /// That, and what is kept for members that appear later.
    pub charged: Horizons<Resources>,
}

/// One gang's part of an account.
type Bill = Option<(QueueName, Account)>;

impl Gang {
    pub fn bill(&self) -> Bill {
        let queue = self.queue().filter(|_| Horizon::BOTH.iter().any(|at| self.seated[*at] > 0))?;
        let charged = Horizons::from_fn(|horizon| self.charge(horizon));
        Some((queue.clone(), Account { taken: self.taken.clone(), charged }))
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
    /// The same without what is kept for members that appear later.
    bare: Horizons<Vec<Resources>>,
}

/// Whether a running gang is charged for members that it has declared and does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Promises {
    Counted,
    Ignored,
}

impl Default for Queues {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

/// A change to one leaf's charges.
pub(super) struct Trial {
    leaf: usize,
    less: Resources,
    more: Resources,
    /// The charges that it is made to; none for an empty cluster.
    horizon: Option<Horizon>,
    promises: Promises,
}

/// Carries a change of charges up the tree, less what falls within reservations.
fn spread(tree: &Tree, inside: &mut [Resources], leaf: usize, change: &Resources, sign: Sign) {
    let mut change = change.clone();
    for at in tree.branches[leaf].path.iter().rev() {
        let idle = |inside: &Resources| {
            let mut idle = tree.branches[*at].queue.reserved.clone();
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
    sign.apply(&mut inside[tree.branches.len()], &change);
}

impl Queues {
    pub fn new(tree: Arc<Tree>) -> Self {
        let inside = Horizons::from_fn(|_| tree.idle.clone());
        Self {
            tree,
            accounts: BTreeMap::new(),
            promised: Resources::NONE,
            bare: inside.clone(),
            inside,
        }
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
            for horizon in Horizon::BOTH {
                sign.apply(&mut account.taken[horizon], &part.taken[horizon]);
                sign.apply(&mut account.charged[horizon], &part.charged[horizon]);
            }
            if *account == Account::default() {
                self.accounts.remove(&queue);
            }
            let (tree, leaf) = (&self.tree, self.tree.home(&queue));
            for horizon in Horizon::BOTH {
                spread(tree, &mut self.inside[horizon], leaf, &part.charged[horizon], sign);
                spread(tree, &mut self.bare[horizon], leaf, &part.taken[horizon], sign);
            }
        }
    }

    pub fn ledger(&self) -> BTreeMap<QueueName, Resources> {
        let used = self.accounts.iter().map(|(name, it)| (name, &it.taken[Horizon::Now]));
        let used = used.filter(|(_, taken)| !taken.is_empty());
        used.map(|(name, taken)| (name.clone(), taken.clone())).collect()
    }

    /// The footprint of a branch, or lastly of the cluster, before and after a trial.
    pub fn footprints(&self, top: usize, trial: &Trial, resource: &ResourceName) -> [Quantity; 2] {
        let branches = &self.tree.branches;
        let inside = match (trial.horizon, trial.promises) {
            (None, _) => &self.tree.idle,
            (Some(horizon), Promises::Counted) => &self.inside[horizon],
            (Some(horizon), Promises::Ignored) => &self.bare[horizon],
        };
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
        [before, after]
    }

    /// Whether a trial takes that footprint past `limit`. A limit that was lowered below what is in
    /// use stops only what would add to it.
    pub fn passes(&self, top: usize, trial: &Trial, limit: &Resources) -> bool {
        limit.iter().any(|(resource, most)| {
            let [before, after] = self.footprints(top, trial, resource);
            after > most.max(before)
        })
    }

    /// Whether a trial takes its leaf's charges past `share`.
    fn passes_share(&self, trial: &Trial, share: &Resources) -> bool {
        let before = &self.inside[Horizon::Later][trial.leaf];
        let mut after = before.clone();
        after -= &trial.less;
        after += &trial.more;
        after.iter().any(|(name, amount)| amount > share.get(name).max(before.get(name)))
    }
}

impl Engine {
    /// The position of the gang's leaf, if the gang may start there. A queue that starts nothing new
    /// still lets a running gang replace what it loses.
    pub(super) fn open_leaf(&self, id: &GangId) -> Option<usize> {
        let gang = self
            .gangs
            .get(id)
            .filter(|gang| gang.group.as_ref().is_none_or(|group| group.unsupported.is_none()))?;
        let (tree, queue) = (&self.queues.tree, gang.queue()?);
        tree.open_leaf(queue, id).or_else(|| gang.lost_a_member().then(|| tree.home(queue)))
    }

    /// The gang takes `size` more. Without a horizon, it does so in a cluster in which none of our
    /// other gangs runs.
    pub(super) fn trial(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Option<Horizon>,
        promises: Promises,
    ) -> Option<Trial> {
        let gang = &self.gangs[id];
        let own = horizon.or(Some(Horizon::Later).filter(|_| !gang.is_solo()));
        let mut taken = own.map(|horizon| gang.taken[horizon].clone()).unwrap_or_default();
        taken += size;
        let (less, more) = match promises {
            Promises::Counted => (horizon.map(|it| gang.charge(it)), gang.charge_for(taken)),
            Promises::Ignored => (horizon.map(|it| gang.taken[it].clone()), taken),
        };
        let leaf = self.queues.tree.home(gang.queue()?);
        Some(Trial { leaf, less: less.unwrap_or_default(), more, horizon, promises })
    }

    fn first_limit(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Option<Horizon>,
    ) -> Option<usize> {
        let tree = &self.queues.tree;
        let leaf =
            Some(tree.home(self.gangs[id].queue()?)).filter(|leaf| tree.is_limited(*leaf))?;
        let trial = self.trial(id, size, horizon, Promises::Counted)?;
        let mut path = tree.branches[leaf].path.iter().copied();
        path.find(|at| self.queues.passes(*at, &trial, &tree.branches[*at].queue.limit))
    }

    /// The highest branch whose limit the gang would pass by taking `size` more.
    pub(super) fn limit_passed(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Horizon,
    ) -> Option<usize> {
        self.first_limit(id, size, Some(horizon))
    }

    /// What our pods may take in all, of each resource that is reserved or promised.
    pub(super) fn cluster_limit(&self, promises: Promises) -> Resources {
        let (queues, nodes) = (&self.queues, &self.nodes);
        let promised = queues.promised.iter().filter(|_| promises == Promises::Counted);
        let left = |name| nodes.supply.get(name).saturating_sub(nodes.foreign.get(name));
        let named = promised.chain(queues.tree.reserved.iter());
        named.map(|(name, _)| (name.clone(), left(name))).collect()
    }

    /// Whether `size` more would take room that is idle but reserved or promised.
    pub(super) fn takes_reserved(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Option<Horizon>,
        promises: Promises,
    ) -> bool {
        let (limit, cluster) = (self.cluster_limit(promises), self.queues.tree.branches.len());
        let trial = || self.trial(id, size, horizon, promises);
        !limit.is_empty() && trial().is_some_and(|it| self.queues.passes(cluster, &it, &limit))
    }

    /// Whether limits and reservations would admit `size` once all other gangs have ended.
    pub(super) fn fits_quota_alone(&self, id: &GangId, size: &Resources) -> bool {
        self.first_limit(id, size, None).is_none()
            && !self.takes_reserved(id, size, None, Promises::Counted)
    }

    /// Whether `size` more would take room that is promised to running gangs. No promise keeps a
    /// queue from its fair `share`.
    pub(super) fn breaks_promise(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Horizon,
        share: &Resources,
    ) -> bool {
        let trial = || self.trial(id, size, Some(Horizon::Later), Promises::Counted);
        self.takes_reserved(id, size, Some(horizon), Promises::Counted)
            && trial().is_some_and(|trial| self.queues.passes_share(&trial, share))
    }

    pub(super) fn quota_admits(&self, id: &GangId, party: &Party, horizon: Horizon) -> bool {
        let (size, terms) = (&party.size, &party.terms);
        self.limit_passed(id, size, horizon).is_none()
            && !self.takes_reserved(id, size, Some(horizon), Promises::Ignored)
            && terms.share.as_ref().is_none_or(|it| !self.breaks_promise(id, size, horizon, it))
            && (horizon == Horizon::Now || self.overtaken(id, party).is_none())
    }
}
