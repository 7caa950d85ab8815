//! The queue tree, what is charged to it, and its limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{GangId, Group, Queue, QueueName, Resources};

use super::Engine;
use super::entry::{Horizon, Horizons};
use super::gang::Gang;
use super::nodes::Sign;

/// A queue that hangs from the top.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Branch {
    pub queue: Arc<Queue>,
    /// What is guaranteed, which includes what is reserved.
    pub guarantee: Resources,
    /// Its ancestors from the top and then itself, as positions in the tree.
    pub path: Vec<usize>,
    pub children: Vec<usize>,
}

/// The queues, parents before children. One whose ancestor is missing or is itself is left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tree {
    pub declared: BTreeMap<QueueName, Arc<Queue>>,
    pub branches: Vec<Branch>,
    pub tops: Vec<usize>,
    positions: BTreeMap<QueueName, usize>,
    reserved: Resources,
}

impl Default for Tree {
    fn default() -> Self {
        Self::of(BTreeMap::new())
    }
}

impl Tree {
    pub fn of(declared: BTreeMap<QueueName, Arc<Queue>>) -> Self {
        let implicit = (!declared.contains_key(&QueueName::DEFAULT)).then(Arc::<Queue>::default);
        let mut under: BTreeMap<Option<QueueName>, Vec<Arc<Queue>>> = BTreeMap::new();
        for queue in declared.values().cloned().chain(implicit) {
            under.entry(queue.parent.clone()).or_default().push(queue);
        }
        let mut branches: Vec<Branch> = Vec::new();
        let mut grow = |branches: &mut Vec<Branch>,
                        parent: Option<QueueName>,
                        above: Vec<usize>|
         -> Vec<usize> {
            let first = branches.len();
            for queue in under.remove(&parent).unwrap_or_default() {
                let mut guarantee = Resources::NONE;
                guarantee.raise_to(&queue.guaranteed);
                guarantee.raise_to(&queue.reserved);
                let path = [above.as_slice(), &[branches.len()]].concat();
                branches.push(Branch { queue, guarantee, path, children: Vec::new() });
            }
            (first..branches.len()).collect()
        };
        let tops = grow(&mut branches, None, Vec::new());
        let mut at = 0;
        while let Some((name, path)) =
            branches.get(at).map(|branch| (branch.queue.name.clone(), branch.path.clone()))
        {
            branches[at].children = grow(&mut branches, Some(name), path);
            at += 1;
        }
        let positions = branches.iter().map(|branch| branch.queue.name.clone()).zip(0..).collect();
        let reserved = declared.values().map(|queue| &queue.reserved).sum();
        Self { declared, branches, tops, positions, reserved }
    }

    /// The position of a queue that can run gangs.
    pub fn leaf(&self, name: &QueueName) -> Option<usize> {
        // With no queue object at all, everything runs in `default`.
        let at =
            if self.declared.is_empty() { self.tops.first() } else { self.positions.get(name) };
        at.copied().filter(|at| self.branches[*at].children.is_empty())
    }

    /// A branch's ancestors from the top, then itself.
    pub fn path(&self, at: usize) -> impl Iterator<Item = &Branch> {
        self.branches[at].path.iter().map(|step| &self.branches[*step])
    }

    /// The leaf, if it and all above it are open to the gang's namespace.
    pub fn open_leaf(&self, name: &QueueName, gang: &GangId) -> Option<usize> {
        let admits = |queue: &Queue| {
            !queue.closed
                && queue
                    .namespaces
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|n| n == gang.namespace()))
        };
        self.leaf(name).filter(|leaf| self.path(*leaf).all(|branch| admits(&branch.queue)))
    }

    /// Whether a group could ever run within its limits. When it runs is decided for its pods.
    pub fn could_run(&self, group: &Group) -> bool {
        let within = |branch: &Branch| {
            branch.queue.limit.iter().all(|(name, most)| group.min_resources.get(name) <= most)
        };
        self.open_leaf(&group.queue, &group.name).is_some_and(|leaf| self.path(leaf).all(within))
    }
}

/// What the gangs of one queue have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Account {
    /// What their pods take now.
    pub taken: Resources,
    /// That, and what is kept for members that appear later.
    pub charged: Horizons<Resources>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Queues {
    pub tree: Arc<Tree>,
    pub accounts: BTreeMap<QueueName, Account>,
    /// The sum of all groups' `min_resources`.
    pub promised: Resources,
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
    pub fn book(&mut self, gang: &Gang, sign: Sign) {
        let Some(queue) =
            gang.queue().filter(|_| Horizon::BOTH.iter().any(|h| gang.seated[*h] > 0))
        else {
            return;
        };
        let account = self.accounts.entry(queue.clone()).or_default();
        sign.apply(&mut account.taken, &gang.taken[Horizon::Now]);
        for horizon in Horizon::BOTH {
            sign.apply(&mut account.charged[horizon], &gang.charge(horizon));
        }
        if *account == Account::default() {
            self.accounts.remove(queue);
        }
    }

    pub fn ledger(&self) -> BTreeMap<QueueName, Resources> {
        let used = self.accounts.iter().filter(|(_, account)| !account.taken.is_empty());
        used.map(|(name, account)| (name.clone(), account.taken.clone())).collect()
    }

    /// What some branches keep from all others, before and after a trial: their charges, or more
    /// where more is reserved.
    fn footprints(&self, branches: &[usize], trial: &Trial) -> [Resources; 2] {
        let mut sums = [Resources::NONE, Resources::NONE];
        for at in branches {
            let branch = &self.tree.branches[*at];
            let mut own = self.footprints(&branch.children, trial);
            let accounts = match &branch.queue.name {
                _ if self.tree.declared.is_empty() => self.accounts.range::<QueueName, _>(..),
                name => self.accounts.range::<QueueName, _>(name..=name),
            };
            for ((_, account), horizon) in accounts.zip(trial.horizon.into_iter().cycle()) {
                own.iter_mut().for_each(|own| *own += &account.charged[horizon]);
            }
            if *at == trial.leaf {
                own[1] -= &trial.less;
                own[1] += &trial.more;
            }
            for (sum, mut own) in sums.iter_mut().zip(own) {
                own.raise_to(&branch.queue.reserved);
                *sum += &own;
            }
        }
        sums
    }

    /// A limit that was lowered below what is in use stops only what would add to it.
    fn passes(&self, branches: &[usize], trial: &Trial, limit: &Resources) -> bool {
        if limit.is_empty() {
            return false;
        }
        let [before, after] = self.footprints(branches, trial);
        limit.iter().any(|(name, most)| after.get(name) > most.max(before.get(name)))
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

    /// The queue whose limit the gang would pass by taking `size` more.
    pub(super) fn limit_passed(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Horizon,
    ) -> Option<&Queue> {
        let (trial, tree) = (self.trial(id, size, Some(horizon))?, &self.queues.tree);
        let passed =
            |at: &&usize| self.queues.passes(&[**at], &trial, &tree.branches[**at].queue.limit);
        tree.branches[trial.leaf].path.iter().find(passed).map(|at| &*tree.branches[*at].queue)
    }

    /// Whether `size` more would take room that is idle but reserved or promised. Without a
    /// horizon, that is asked of a cluster in which none of our pods runs.
    pub(super) fn takes_reserved(
        &self,
        id: &GangId,
        size: &Resources,
        horizon: Option<Horizon>,
    ) -> bool {
        let named = self.queues.promised.iter().chain(self.queues.tree.reserved.iter());
        let left = named.map(|(name, _)| {
            (name.clone(), self.nodes.supply.get(name).saturating_sub(self.nodes.foreign.get(name)))
        });
        self.trial(id, size, horizon).is_some_and(|trial| {
            self.queues.passes(&self.queues.tree.tops, &trial, &left.collect())
        })
    }

    pub(super) fn quota_admits(&self, id: &GangId, size: &Resources, horizon: Horizon) -> bool {
        self.limit_passed(id, size, horizon).is_none()
            && !self.takes_reserved(id, size, Some(horizon))
    }
}
