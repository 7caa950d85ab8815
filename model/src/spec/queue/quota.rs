//! Queues' limits, and what is reserved or promised in the cluster.

use std::collections::BTreeMap;

use foldhash::HashMap;
use quiesce_api::{GangId, PodRef, Queue, QueueName, Resources};

use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};

/// What gangs are charged, by their leaf.
pub(crate) type Charges<'a> = BTreeMap<&'a QueueName, Resources>;

/// Whether a running gang is charged its group's `minResources`, which promises room to members
/// that it does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MinResources {
    Counted,
    Ignored,
}

impl Cache {
    /// A gang is charged what its members take and, until one succeeds, at least `min_resources`.
    fn charges(
        &self,
        min_resources: MinResources,
        takes_room: impl Fn(&CachedPod) -> bool,
    ) -> Charges<'_> {
        let mut gangs: HashMap<&GangId, (Resources, &CachedPod)> = HashMap::default();
        for cached in self.pods.values().filter(|cached| takes_room(cached) && !cached.is_stuck()) {
            if let Some(gang) = cached.pod.gang() {
                gangs.entry(gang).or_insert((Resources::NONE, cached)).0 +=
                    &*self.charge_of(cached);
            }
        }
        let mut charges = Charges::new();
        for (id, (mut taken, member)) in gangs {
            let declares = self.groups.get(id).is_some_and(|it| !it.min_resources.is_empty());
            if min_resources == MinResources::Counted
                && declares
                && let Some(gang) = self.gang_of(&member.pod.reference())
                && let Some(min_resources) = gang.min_resources()
            {
                taken.raise_to(min_resources);
            }
            if let Some(queue) = self.queue_of(id) {
                *charges.entry(self.leaf_of(queue)).or_default() += &taken;
            }
        }
        charges
    }

    /// Whether a running gang takes less than it is charged.
    pub fn is_owed_room(&self, gang: &GangId) -> bool {
        let its_own = |cached: &CachedPod| {
            cached.pod.gang() == Some(gang) && cached.node(Horizon::Later).is_some()
        };
        self.charges(MinResources::Counted, its_own) != self.charges(MinResources::Ignored, its_own)
    }

    /// What a queue, or the whole cluster, keeps from others: its charges, or more if reserved.
    pub fn footprint(&self, queue: Option<&Queue>, charges: &Charges) -> Resources {
        let mut footprint =
            queue.and_then(|queue| charges.get(&queue.name)).cloned().unwrap_or_default();
        for child in self.children(queue.map(|queue| &queue.name)) {
            footprint += &self.footprint(Some(child), charges);
        }
        if let Some(queue) = queue {
            footprint.raise_to(&queue.reserved);
        }
        footprint
    }

    /// The charges without and with these members of one gang, given who else takes room.
    pub fn charges_without_and_with(
        &self,
        pods: &[PodRef],
        min_resources: MinResources,
        others: impl Fn(&CachedPod) -> bool,
    ) -> [Charges<'_>; 2] {
        let among = |cached: &CachedPod| pods.iter().any(|pod| pod.uid == cached.pod.uid);
        [
            self.charges(min_resources, |cached| others(cached) && !among(cached)),
            self.charges(min_resources, |cached| others(cached) || among(cached)),
        ]
    }

    pub fn raises_past(
        &self,
        queue: Option<&Queue>,
        [before, after]: &[Charges; 2],
        limit: &Resources,
    ) -> bool {
        let (before, after) = (self.footprint(queue, before), self.footprint(queue, after));
        limit
            .iter()
            .any(|(name, limit)| after.get(name) > limit && after.get(name) > before.get(name))
    }

    /// From the top down to the leaf of these members of one gang.
    pub fn path_of(&self, pods: &[PodRef]) -> Vec<&Queue> {
        let gang = pods.first().and_then(|pod| self.pods.get(&pod.uid)?.pod.gang());
        gang.and_then(|gang| self.queue_of(gang)).map(|queue| self.path(queue)).unwrap_or_default()
    }

    /// The queue whose limit would be passed by placing these members of one gang.
    pub fn limit_passed(&self, pods: &[PodRef], horizon: Horizon) -> Option<&QueueName> {
        let path = self.path_of(pods);
        let mut limited = path.into_iter().filter(|queue| !queue.limit.is_empty()).peekable();
        limited.peek()?;
        let charges = self.charges_without_and_with(pods, MinResources::Counted, |cached| {
            cached.node(horizon).is_some()
        });
        limited
            .find(|queue| self.raises_past(Some(queue), &charges, &queue.limit))
            .map(|queue| &queue.name)
    }

    /// What our pods may take in all, of each resource that is reserved or promised.
    pub fn cluster_limit(&self, min_resources: MinResources) -> Resources {
        let groups = self.groups.values().filter(|_| min_resources == MinResources::Counted);
        let reserved = self.queues.values().map(|queue| &queue.reserved);
        let named: Resources = reserved.chain(groups.map(|group| &group.min_resources)).sum();
        if named.is_empty() {
            return named;
        }
        let (supply, foreign) =
            (self.supply(), self.foreign_load().taken.values().sum::<Resources>());
        let left = |name| supply.get(name).saturating_sub(foreign.get(name));
        named.iter().map(|(name, _)| (name.clone(), left(name))).collect()
    }

    /// Whether placing these members would take room that is idle but reserved or promised.
    pub fn takes_reserved(
        &self,
        pods: &[PodRef],
        horizon: Horizon,
        min_resources: MinResources,
    ) -> bool {
        let passes = |min_resources| {
            let limit = self.cluster_limit(min_resources);
            let charges = || {
                self.charges_without_and_with(pods, min_resources, |cached| {
                    cached.node(horizon).is_some()
                })
            };
            !limit.is_empty() && self.raises_past(None, &charges(), &limit)
        };
        passes(MinResources::Ignored)
            || min_resources == MinResources::Counted
                && passes(min_resources)
                && self.passes_share(pods)
    }

    /// No promise to another gang keeps a queue from its fair share.
    fn passes_share(&self, pods: &[PodRef]) -> bool {
        let path = self.path_of(pods);
        let [before, mut after] =
            self.charges_without_and_with(pods, MinResources::Counted, |cached| {
                cached.node(Horizon::Later).is_some()
            });
        let Some(leaf) = path.last().map(|leaf| &leaf.name) else { return true };
        let share = self.share(&self.supply(), &path, &self.demand(&self.gangs()));
        let after = after.remove(leaf).unwrap_or_default();
        let had = |name| before.get(leaf).map(|had| had.get(name)).unwrap_or_default();
        let mut shared = after.iter().filter(|(name, _)| !name.has_pool());
        shared.any(|(name, amount)| amount > share.get(name).max(had(name)))
    }

    pub fn breaks_quota(&self, pods: &[PodRef], min_resources: MinResources) -> bool {
        self.limit_passed(pods, Horizon::Later).is_some()
            || self.takes_reserved(pods, Horizon::Later, min_resources)
    }

    /// Whether limits and reservations would admit these members once all other gangs have ended.
    pub fn fits_quota_alone(&self, pods: &[PodRef]) -> bool {
        let mut limits: Vec<_> =
            self.path_of(pods).into_iter().map(|it| (Some(it), it.limit.clone())).collect();
        limits.push((None, self.cluster_limit(MinResources::Counted)));
        limits.retain(|(_, limit)| !limit.is_empty());
        let in_same_gang = |cached: &CachedPod| {
            cached.node(Horizon::Later).is_some() && self.is_in_same_gang(cached, pods)
        };
        limits.is_empty() || {
            let [_, alone] =
                self.charges_without_and_with(pods, MinResources::Counted, in_same_gang);
            let charges = [Charges::new(), alone];
            !limits.iter().any(|(queue, limit)| self.raises_past(*queue, &charges, limit))
        }
    }
}
