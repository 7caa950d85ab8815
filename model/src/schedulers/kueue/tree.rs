//! From ClusterQueues and Cohorts to the tree of quotas.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use quiesce_api::manifest::ManifestError;
use quiesce_api::manifest::kueue::{self, Objects};
use quiesce_api::{QueueName, ResourceName, Text};

use super::quota::{Pool, potential};

const MOST_DEPTH: usize = 32;

/// One resource of one flavor.
pub(super) type FlavorResource<'a> = (&'a ResourceName, &'a Text);

/// Every pool and every slot of some objects.
pub(super) struct Tree<'a> {
    pub objects: &'a Objects,
    /// In order, so those of one resource are neighbours. A *slot* is a position in this list.
    pub slots: Vec<FlavorResource<'a>>,
    /// The ClusterQueues, then the cohorts.
    pub pools: Vec<Pool>,
}

impl<'a> Tree<'a> {
    pub fn new(objects: &'a Objects) -> Result<Self, ManifestError> {
        let queues = objects.queues.iter().map(|queue| &queue.pool);
        let specs: Vec<_> = queues.chain(objects.cohorts.iter().map(|it| &it.value)).collect();
        let quotas = specs.iter().flat_map(|pool| &pool.quotas);
        let slots: BTreeSet<_> = quotas.map(|quota| (&quota.resource, &quota.flavor)).collect();
        let mut tree = Self { objects, slots: slots.into_iter().collect(), pools: Vec::new() };
        tree.link(&specs);

        let depth = |at: usize| tree.path(at).take(MOST_DEPTH + 1).count();
        let mut cohorts = objects.cohorts.iter().zip(objects.queues.len()..);
        if let Some((cohort, _)) = cohorts.find(|(_, at)| depth(*at) > MOST_DEPTH) {
            return Err(cohort.origin.error(format!(
                "Cohort {}: its parents form a cycle, or are more than {MOST_DEPTH}",
                cohort.name
            )));
        }
        let mut bottom_up: Vec<_> = (0..specs.len()).collect();
        bottom_up.sort_by_key(|at| std::cmp::Reverse(depth(*at)));
        for at in bottom_up {
            tree.assign_quotas(at, specs[at]);
        }
        Ok(tree)
    }

    fn link(&mut self, specs: &[&kueue::Pool]) {
        let mut cohorts: BTreeMap<&QueueName, usize> =
            (self.objects.queues.len()..specs.len()).map(|at| (&specs[at].name, at)).collect();
        let empty = Pool {
            quota: vec![0; self.slots.len()],
            kept: vec![0; self.slots.len()],
            borrowing_limit: vec![None; self.slots.len()],
            ..Pool::default()
        };
        let pools = &mut self.pools;
        pools.resize(specs.len(), empty.clone());
        for (at, spec) in specs.iter().enumerate() {
            pools[at].weight = spec.weight;
            let Some(parent) = &spec.parent else { continue };
            // A cohort without an object is a root with no quota of its own.
            let parent = *cohorts.entry(parent).or_insert(pools.len());
            if parent == pools.len() {
                pools.push(empty.clone());
            }
            pools[at].parent = Some(parent);
            pools[parent].children.push(at);
        }
    }

    /// Gives a pool its own quotas, and its parent what it lends. Its children have had their turn.
    fn assign_quotas(&mut self, at: usize, spec: &kueue::Pool) {
        for quota in &spec.quotas {
            let slot = self.slot(quota);
            let pool = &mut self.pools[at];
            pool.quota[slot] += quota.nominal.0;
            pool.kept[slot] =
                quota.lending_limit.map_or(0, |lent| pool.quota[slot].saturating_sub(lent.0));
            pool.borrowing_limit[slot] = quota.borrowing_limit.map(|limit| limit.0);
        }
        let pools = &mut self.pools;
        let Some(parent) = pools[at].parent else { return };
        pools[parent].height = pools[parent].height.max(pools[at].height + 1);
        for slot in 0..self.slots.len() {
            pools[parent].quota[slot] += pools[at].quota[slot] - pools[at].kept[slot];
        }
    }

    /// The slot of one of the objects' quotas.
    pub fn slot(&self, quota: &kueue::Quota) -> usize {
        self.slots.partition_point(|slot| *slot < (&quota.resource, &quota.flavor))
    }

    /// A pool, then the cohorts above it.
    pub fn path(&self, pool: usize) -> impl Iterator<Item = usize> {
        successors(Some(pool), |pool| self.pools[*pool].parent)
    }

    /// What a pool could use of a slot if nobody else used anything.
    pub fn potential(&self, pool: usize, slot: usize) -> u128 {
        potential(&self.pools, pool, slot)
    }

    /// What a pool's parent can lend of a resource, in all of its flavors.
    pub fn lendable(&self, pool: usize, resource: &ResourceName) -> u128 {
        let Some(parent) = self.pools[pool].parent else { return 0 };
        let slots = (0..self.slots.len()).filter(|slot| self.slots[*slot].0 == resource);
        slots.map(|slot| self.potential(parent, slot)).sum()
    }
}
