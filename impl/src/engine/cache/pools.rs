//! Pools: the sets of nodes that quota tells apart, and which of them each gang is in.
//!
//! A pod is *pooled* if it asks for a resource of which its queue, or one above it, has quota by
//! pool. The pooled members of a gang run in one pool, so that what the gang is charged is fixed
//! from its start until it leaves. Each member of a solo gang has a pool of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Place, Pod, Pool, QueueName, ResourceName, Resources};

use super::{Cache, Class, Gang, Horizon, Member, MemberSet, Nodes};

/// A pool that some queue names, in order of name. Before them come all other nodes, as one pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId(usize);

/// The resources of which a queue has quota by pool.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Split(Arc<[ResourceName]>);

impl Split {
    fn applies_to(&self, requests: &Resources) -> bool {
        self.0.iter().any(|resource| requests.get(resource).0 > 0)
    }
}

/// What the queues say about pools. Most clusters have none, and nothing is then counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pools {
    /// Each with the resources that are counted in it, and their names there.
    named: Vec<(Pool, BTreeMap<ResourceName, ResourceName>)>,
    splits: BTreeMap<QueueName, Split>,
}

impl Pools {
    pub fn new<'a>(
        named: impl Iterator<Item = (ResourceName, Pool)>,
        splits: impl Iterator<Item = (&'a QueueName, BTreeSet<ResourceName>)>,
    ) -> Self {
        let mut pools = BTreeMap::<Pool, BTreeMap<_, _>>::new();
        for (resource, pool) in named {
            let name = resource.in_pool(&pool);
            pools.entry(pool).or_default().insert(resource, name);
        }
        let splits = splits.filter(|(_, resources)| !resources.is_empty());
        Self {
            named: pools.into_iter().collect(),
            splits: splits
                .map(|(queue, it)| (queue.clone(), Split(it.into_iter().collect())))
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// A node that is not known is in none of the named pools.
    pub(super) fn of(&self, node: Option<&Node>) -> PoolId {
        let find = |name| self.named.binary_search_by(|(pool, _)| pool.as_str().cmp(name)).ok();
        PoolId(node.and_then(Node::pool).and_then(find).map_or(0, |at| at + 1))
    }

    pub(super) fn at(&self, nodes: &Nodes, name: &NodeName) -> PoolId {
        self.of(nodes.get(name).map(|(node, _)| node))
    }

    /// What `size` is charged in a pool, on top of itself.
    pub fn charge(&self, size: &Resources, PoolId(pool): PoolId) -> Resources {
        let names = pool.checked_sub(1).into_iter().flat_map(|at| &self.named[at].1);
        let amounts = names.map(|(resource, name)| (name.clone(), size.get(resource)));
        amounts.filter(|(_, amount)| amount.0 > 0).collect()
    }
}

/// The one pool to which the pooled pods of a [`MemberSet`] are confined.
#[derive(Clone, Debug)]
pub struct Confinement {
    pools: Arc<Pools>,
    split: Split,
    pub id: PoolId,
    /// What they are charged there.
    pub charge: Resources,
}

impl Confinement {
    pub fn admits(&self, pod: &Pod, node: &Node) -> bool {
        !self.confines(pod) || self.pools.of(Some(node)) == self.id
    }

    pub fn confines(&self, pod: &Pod) -> bool {
        self.split.applies_to(&pod.requests)
    }
}

/// What a unit counts for in the pools.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolCharge {
    Unpooled,
    /// Its gang is in several pools, or has yet to choose one. No guarantee covers it.
    Unsettled,
    Settled(Resources),
}

static NOTHING: Resources = Resources::NONE;

impl PoolCharge {
    pub fn amounts(&self) -> &Resources {
        match self {
            Self::Settled(amounts) => amounts,
            Self::Unpooled | Self::Unsettled => &NOTHING,
        }
    }
}

impl Cache {
    pub fn pools(&self) -> &Pools {
        &self.pools
    }

    fn split(&self, gang: &Gang) -> Option<&Split> {
        if self.pools.is_empty() { None } else { self.pools.splits.get(gang.queue()?) }
    }

    /// Whether a member of the gang that asks for this is pooled.
    pub fn is_pooled(&self, gang: &Gang, requests: &Resources) -> bool {
        self.split(gang).is_some_and(|split| split.applies_to(requests))
    }

    /// The pools that a gang's pooled members are placed in.
    fn occupied(&self, gang: &Gang) -> BTreeSet<PoolId> {
        let pooled = gang.classes.iter().filter(|class| self.is_pooled(gang, &class.requests));
        pooled.flat_map(|class| class.pools.keys().copied()).collect()
    }

    /// The pools that more of a gang's members may go to.
    fn open_pools(&self, gang: &Gang) -> BTreeSet<PoolId> {
        let occupied = Some(self.occupied(gang)).filter(|it| it.len() == 1 && !gang.is_solo());
        occupied.unwrap_or_else(|| (0..=self.pools.named.len()).map(PoolId).collect())
    }

    /// The pools in which to try a gang's pending members, or a solo gang's of one class. Nothing,
    /// if none of them is pooled.
    pub fn pools_to_try(&self, gang: &Gang, class: Option<usize>) -> Option<BTreeSet<PoolId>> {
        let split = self.split(gang)?;
        // A surplus member can bring others with it, as a subgroup.
        let class = class.filter(|_| gang.is_solo());
        let classes = class.map_or(&gang.classes[..], |at| &gang.classes[at..=at]);
        let waits = |class: &Class| !class.pending.is_empty() && split.applies_to(&class.requests);
        classes.iter().any(waits).then(|| self.open_pools(gang))
    }

    /// The members, with those that are pooled confined to a pool.
    pub fn confine(&self, members: MemberSet, pool: Option<PoolId>) -> MemberSet {
        let confinement = |id| {
            let split = self.split(self.gangs.get(&members.gang)?)?.clone();
            let (pools, charge) = (self.pools.clone(), self.pools.charge(&members.size, id));
            split.applies_to(&members.size).then_some(Confinement { pools, split, id, charge })
        };
        MemberSet { pool: pool.and_then(confinement), ..members }
    }

    /// The members in each pool that is open to them; nothing if none of them is pooled.
    pub fn in_each_pool(&self, members: &MemberSet) -> Vec<MemberSet> {
        let gang = self.gang(&members.gang);
        if !self.is_pooled(gang, &members.size) {
            return Vec::new();
        }
        let pools = self.open_pools(gang).into_iter();
        pools.map(|pool| self.confine(members.clone(), Some(pool))).collect()
    }

    /// The pool of the first of these places that is for a pooled pod.
    pub fn pool_at(&self, places: &[Place]) -> Option<PoolId> {
        if self.pools.is_empty() {
            return None;
        }
        places.iter().find_map(|place| {
            let pod = &self.pods.get(&place.pod.uid)?.pod;
            let is_pooled = self.is_pooled(self.gangs.get(pod.gang()?)?, &pod.requests);
            is_pooled.then(|| self.pools.at(&self.nodes, &place.node))
        })
    }

    /// Whether members that have no room at the moment may have these places, as far as pools go.
    pub fn keeps_pool(&self, members: &MemberSet, places: &[Place]) -> bool {
        let Some(pool) = &members.pool else { return true };
        let is_inside = |(place, pod): (&Place, &Arc<Pod>)| {
            self.nodes.get(&place.node).is_some_and(|(node, _)| pool.admits(pod, node))
        };
        self.open_pools(self.gang(&members.gang)).contains(&pool.id)
            && places.iter().zip(&members.pods).all(is_inside)
    }

    /// A class's placed members in one pool, in the order in which standings count them.
    pub fn placed_in<'a>(
        &'a self,
        class: &'a Class,
        pool: PoolId,
    ) -> impl DoubleEndedIterator<Item = &'a Member> {
        class.placed_members().filter(move |member| {
            let node = self.pod(&member.uid).node(Horizon::Later);
            node.is_some_and(|node| self.pools.at(&self.nodes, node) == pool)
        })
    }

    /// The charge of a single member of a class, or else of the minimum, that has this size. The
    /// members that are `tried` in a pool count as placed there.
    pub fn pool_charge(
        &self,
        gang: &Gang,
        class: Option<usize>,
        size: &Resources,
        tried: Option<PoolId>,
    ) -> PoolCharge {
        if !self.is_pooled(gang, size) {
            return PoolCharge::Unpooled;
        }
        let mut pools = if gang.is_solo() { BTreeSet::new() } else { self.occupied(gang) };
        pools.extend(tried);
        match pools.first() {
            Some(pool)
                if pools.len() == 1
                    && (class.is_some() || self.is_anchored(gang, tried.is_some())) =>
            {
                PoolCharge::Settled(self.pools.charge(size, *pool))
            }
            _ => PoolCharge::Unsettled,
        }
    }

    /// Whether a pooled member of a class that has a slot in the minimum is placed, or is among
    /// those that start next. Any other could be evicted as surplus, and take the pool with it.
    fn is_anchored(&self, gang: &Gang, counts_next: bool) -> bool {
        let slots = gang.classes.iter().zip(gang.minimum_slots());
        let anchors =
            slots.filter(|(class, slots)| *slots > 0 && self.is_pooled(gang, &class.requests));
        let mut anchors = anchors.map(|(class, _)| class);
        let next = || {
            let ready = self.missing_members(gang);
            ready.or_else(|| self.missing_among(gang, |info| gang.may_place(info)))
        };
        anchors.clone().any(|class| class.placed() > 0)
            || counts_next
                && next().is_some_and(|next| {
                    anchors.any(|it| next.iter().any(|pod| it.pending.contains(&Member::of(pod))))
                })
    }
}
