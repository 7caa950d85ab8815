//! The queue tree.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{GangId, Group, Queue, QueueName, Resources};

use super::pools::PoolGuarantee;

/// A queue that hangs from the top.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    pub queue: Arc<Queue>,
    /// What is guaranteed, which includes what is reserved and the sum of its pools.
    pub guarantee: Resources,
    pub in_pools: PoolGuarantee,
    /// Its ancestors from the top and then itself, as positions in the tree.
    pub path: Vec<usize>,
    pub children: Vec<usize>,
    /// Its highest ancestor that has a guarantee, or else itself. Only under one root does one
    /// queue's unit spend a budget that another's draws on.
    pub guarantee_root: usize,
    pub siblings: Arc<Siblings>,
    /// It is the leaf for gangs whose own queue is none: see [`fallback_leaf`].
    pub is_fallback: bool,
}

/// Sums over the children of one parent.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Siblings {
    pub guaranteed: Resources,
    pub reserved: Resources,
}

impl Branch {
    pub fn parent(&self) -> Option<usize> {
        self.path.iter().rev().nth(1).copied()
    }
}

fn guarantee(queue: &Queue) -> Resources {
    let mut guarantee = Resources::NONE;
    guarantee.raise_to(&queue.guaranteed.without_pools());
    guarantee.raise_to(&PoolGuarantee::of(queue).sums());
    guarantee.raise_to(&queue.reserved);
    guarantee
}

/// There is one of these at the top, for gangs whose queue is not in the tree, and one under each
/// parent, for the parent's own. It starts nothing and is served last, but what runs in it is
/// charged to the queues above it and can be reclaimed.
fn fallback_leaf(parent: Option<&QueueName>) -> Arc<Queue> {
    let name = QueueName::new(format!("{}/", parent.map_or("", QueueName::as_str)));
    Arc::new(Queue { name, parent: parent.cloned(), weight: 0, closed: true, ..Queue::default() })
}

/// The queues, parents before children. One whose ancestor is missing or is itself is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    pub declared: BTreeMap<QueueName, Arc<Queue>>,
    pub branches: Vec<Branch>,
    positions: BTreeMap<QueueName, usize>,
    /// The fallback leaf at the top.
    fallback_leaf: usize,
    /// What all queues reserve.
    pub reserved: Resources,
    /// For each branch and lastly the cluster, what the queues below it keep while nothing runs.
    pub idle: Vec<Resources>,
}

/// The rest follows from the declarations.
impl Hash for Tree {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.declared.hash(state);
    }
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
            let mut queues = under.remove(&parent).unwrap_or_default();
            let declared = queues.len();
            if declared > 0 || parent.is_none() {
                queues.push(fallback_leaf(parent.as_ref()));
            }
            let mut siblings = Siblings::default();
            for queue in &queues {
                siblings.guaranteed += &guarantee(queue);
                siblings.reserved += &queue.reserved;
            }
            let siblings = Arc::new(siblings);
            let root = above.iter().copied().find(|at| !branches[*at].guarantee.is_empty());
            for queue in queues {
                branches.push(Branch {
                    guarantee: guarantee(&queue),
                    in_pools: PoolGuarantee::of(&queue),
                    queue,
                    path: [above.as_slice(), &[branches.len()]].concat(),
                    children: Vec::new(),
                    guarantee_root: root.unwrap_or(branches.len()),
                    siblings: siblings.clone(),
                    is_fallback: branches.len() == first + declared,
                });
            }
            (first..branches.len()).collect()
        };
        let fallback_leaf = grow(&mut branches, None, Vec::new()).len() - 1;
        let mut at = 0;
        while let Some((name, path)) =
            branches.get(at).map(|branch| (branch.queue.name.clone(), branch.path.clone()))
        {
            branches[at].children = grow(&mut branches, Some(name), path);
            at += 1;
        }
        let positions = branches.iter().map(|branch| branch.queue.name.clone()).zip(0..).collect();
        let reserved = declared.values().map(|queue| &queue.reserved).sum();
        let mut idle = vec![Resources::NONE; branches.len() + 1];
        for (at, branch) in branches.iter().enumerate().rev() {
            let mut kept = idle[at].clone();
            kept.raise_to(&branch.queue.reserved);
            idle[branch.parent().unwrap_or(branches.len())] += &kept;
        }
        Self { declared, branches, positions, fallback_leaf, reserved, idle }
    }

    pub fn position(&self, name: &QueueName) -> Option<usize> {
        // With no queue object at all, everything runs in `default`.
        if self.declared.is_empty() { Some(0) } else { self.positions.get(name).copied() }
    }

    /// The position of a queue that can run gangs.
    pub fn leaf(&self, name: &QueueName) -> Option<usize> {
        self.position(name).filter(|at| self.branches[*at].children.is_empty())
    }

    /// The leaf that the gangs of a queue are charged to.
    pub fn charged_leaf(&self, name: &QueueName) -> usize {
        let Some(at) = self.position(name) else { return self.fallback_leaf };
        self.branches[at].children.last().copied().unwrap_or(at)
    }

    /// The position that stands for the whole cluster, after those of all branches.
    pub fn cluster(&self) -> usize {
        self.branches.len()
    }

    pub fn guarantee_root(&self, at: usize) -> usize {
        self.branches[at].guarantee_root
    }

    /// A branch and all below it.
    pub fn subtree(&self, top: usize) -> impl Iterator<Item = usize> {
        let (mut next, mut rest) = (Some(top), Vec::new());
        std::iter::from_fn(move || {
            let at = next.take().or_else(|| rest.pop())?;
            rest.extend(&self.branches[at].children);
            Some(at)
        })
    }

    /// How many branches two paths from the top share.
    pub fn shared_depth(&self, one: usize, other: usize) -> usize {
        let path = |at: usize| self.branches[at].path.iter();
        path(one).zip(path(other)).take_while(|(a, b)| a == b).count()
    }

    /// Whether every queue that room would leave, on its way from one leaf to another, allows it.
    pub fn is_reclaimable(&self, from: usize, to: usize) -> bool {
        self.path(from).skip(self.shared_depth(from, to)).all(|it| it.queue.reclaimable)
    }

    /// The limits that have a line, from a leaf's top down and lastly the cluster's.
    pub fn lines(&self, leaf: usize) -> impl Iterator<Item = usize> {
        let path = self.branches[leaf].path.iter().copied();
        let cluster = (!self.reserved.is_empty()).then_some(self.cluster());
        path.filter(|at| !self.branches[*at].queue.limit.is_empty()).chain(cluster)
    }

    /// Whether a branch or one above it has a limit.
    pub fn is_limited(&self, at: usize) -> bool {
        self.path(at).any(|branch| !branch.queue.limit.is_empty())
    }

    pub fn fits_limits(&self, at: usize, size: &Resources) -> bool {
        self.path(at).all(|it| it.queue.limit.iter().all(|(name, most)| size.get(name) <= most))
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

    /// Whether a group could ever run within its limits.
    pub fn could_run(&self, group: &Group) -> bool {
        let leaf = self.open_leaf(&group.queue, &group.name);
        leaf.is_some_and(|leaf| self.fits_limits(leaf, &group.min_resources))
    }
}
