//! The queue tree, its limits, and what is reserved in it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use quiesce_api::{GangId, Group, Phase, PodRef, Queue, QueueName, Resources};

use super::cache::{Cache, Known, When};
use super::gang::Gang;

static DEFAULT: LazyLock<Queue> = LazyLock::new(Queue::default);

/// What gangs are charged, by their own queue.
type Charges<'a> = BTreeMap<&'a QueueName, Resources>;

impl Cache {
    fn all_queues(&self) -> impl Iterator<Item = &Queue> {
        let implicit = (!self.queues.contains_key(&QueueName::DEFAULT)).then_some(&*DEFAULT);
        self.queues.values().map(|queue| &**queue).chain(implicit)
    }

    /// The queues under `parent`, or the top ones.
    pub fn children<'a>(
        &'a self,
        parent: Option<&'a QueueName>,
    ) -> impl Iterator<Item = &'a Queue> {
        self.all_queues().filter(move |queue| queue.parent.as_ref() == parent)
    }

    /// With no queue object at all, everything runs in `default`.
    pub fn home<'a>(&self, queue: &'a QueueName) -> &'a QueueName {
        if self.queues.is_empty() { &DEFAULT.name } else { queue }
    }

    /// From the top down to a queue that can run gangs: a leaf whose ancestors all exist.
    pub fn path(&self, leaf: &QueueName) -> Option<Vec<&Queue>> {
        let (mut path, leaf) = (Vec::new(), self.home(leaf));
        let mut next = Some(leaf);
        while let Some(name) = next {
            let queue = self
                .all_queues()
                .find(|queue| queue.name == *name)
                .filter(|queue| !path.contains(queue))?;
            path.insert(0, queue);
            next = queue.parent.as_ref();
        }
        self.children(Some(leaf)).next().is_none().then_some(path)
    }

    fn is_open_to(&self, queue: &QueueName, gang: &GangId) -> bool {
        let admits = |queue: &&Queue| {
            !queue.closed
                && queue
                    .namespaces
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|n| n == gang.namespace()))
        };
        self.path(queue).is_some_and(|path| path.iter().all(admits))
    }

    pub fn lets_start(&self, gang: &Gang) -> bool {
        self.is_open_to(gang.queue, gang.id)
            && gang.group.is_none_or(|group| group.unsupported.is_none())
    }

    /// A group is admitted if it could ever run within its limits. When it does run is decided
    /// for its pods, where priority and reclaim apply.
    pub fn lets_admit(&self, group: &Group) -> bool {
        let within = |queue: &&Queue| {
            queue.limit.iter().all(|(name, limit)| group.min_resources.get(name) <= limit)
        };
        self.is_open_to(&group.queue, &group.name)
            && self.path(&group.queue).is_some_and(|path| path.iter().all(within))
    }

    /// A gang is charged what its members take and, until one succeeds, at least `min_resources`.
    fn charges(&self, takes_room: impl Fn(&Known) -> bool) -> Charges<'_> {
        let mut gangs: BTreeMap<&GangId, Resources> = BTreeMap::new();
        for known in self.pods.values().filter(|known| takes_room(known)) {
            known
                .pod
                .gang()
                .into_iter()
                .for_each(|gang| *gangs.entry(gang).or_default() += &known.pod.requests);
        }
        let mut charges = Charges::new();
        for (gang, mut taken) in gangs {
            let promise = self
                .groups
                .get(gang)
                .map(|group| &group.min_resources)
                .filter(|promise| !promise.is_empty());
            if let Some(promise) =
                promise.filter(|_| self.pods_of(gang).all(|k| k.pod.phase != Phase::Succeeded))
            {
                taken.raise_to(promise);
            }
            self.queue_of(gang)
                .into_iter()
                .for_each(|queue| *charges.entry(self.home(queue)).or_default() += &taken);
        }
        charges
    }

    /// Whether a running gang takes less than it is charged.
    pub fn is_owed_room(&self, gang: &GangId) -> bool {
        let its_own =
            |known: &Known| known.pod.gang() == Some(gang) && known.seat(When::Later).is_some();
        let taken: Resources = self
            .pods
            .values()
            .filter(|known| its_own(known))
            .map(|known| &known.pod.requests)
            .sum();
        self.charges(its_own).values().any(|charge| *charge != taken)
    }

    /// What a queue, or the whole cluster, keeps from others: its charges, or more if reserved.
    fn footprint(&self, queue: Option<&Queue>, charges: &Charges) -> Resources {
        let mut footprint =
            queue.and_then(|queue| charges.get(&queue.name)).cloned().unwrap_or_default();
        for child in self.children(queue.map(|queue| &queue.name)) {
            footprint += &self.footprint(Some(child), charges);
        }
        queue.into_iter().for_each(|queue| footprint.raise_to(&queue.reserved));
        footprint
    }

    /// The charges without and with these members of one gang, given who else takes room.
    fn around(&self, pods: &[PodRef], others: impl Fn(&Known) -> bool) -> [Charges<'_>; 2] {
        let among = |known: &Known| pods.iter().any(|pod| pod.uid == known.pod.uid);
        [
            self.charges(|known| others(known) && !among(known)),
            self.charges(|known| others(known) || among(known)),
        ]
    }

    fn raises_past(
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

    /// The queue whose limit would be passed by placing these members of one gang.
    pub fn limit_passed(&self, pods: &[PodRef], when: When) -> Option<&QueueName> {
        let leaf = self.queue_of(self.pods.get(&pods.first()?.uid)?.pod.gang()?)?;
        let mut limited =
            self.path(leaf)?.into_iter().filter(|queue| !queue.limit.is_empty()).peekable();
        limited.peek()?;
        let charges = self.around(pods, |known| known.seat(when).is_some());
        limited
            .find(|queue| self.raises_past(Some(queue), &charges, &queue.limit))
            .map(|queue| &queue.name)
    }

    /// Whether placing these members beside `others` would take room that is idle but promised.
    pub fn takes_reserved(&self, pods: &[PodRef], others: impl Fn(&Known) -> bool) -> bool {
        let promises = self
            .queues
            .values()
            .map(|q| &q.reserved)
            .chain(self.groups.values().map(|g| &g.min_resources));
        let promised: Resources = promises.sum();
        if promised.is_empty() {
            return false;
        }
        let foreign: Resources = self.foreign_load().0.values().sum();
        let supply = self.supply();
        let left = promised
            .iter()
            .map(|(name, _)| (name.clone(), supply.get(name).saturating_sub(foreign.get(name))));
        self.raises_past(None, &self.around(pods, others), &left.collect())
    }

    pub fn breaks_quota(&self, pods: &[PodRef], when: When) -> bool {
        self.limit_passed(pods, when).is_some()
            || self.takes_reserved(pods, |known| known.seat(when).is_some())
    }
}
