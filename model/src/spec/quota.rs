//! Queues' limits, and what is reserved or promised in the cluster.

use std::collections::BTreeMap;

use quiesce_api::{GangId, PodRef, Queue, QueueName, Resources};

use super::cache::{Cache, Known, When};

/// What gangs are charged, by their leaf.
pub(super) type Charges<'a> = BTreeMap<&'a QueueName, Resources>;

/// Whether a running gang is charged for members that it has declared and does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Promises {
    Counted,
    Ignored,
}

impl Cache {
    /// A gang is charged what its members take and, until one succeeds, at least `min_resources`.
    fn charges(&self, promises: Promises, takes_room: impl Fn(&Known) -> bool) -> Charges<'_> {
        let mut gangs: BTreeMap<&GangId, (Resources, &Known)> = BTreeMap::new();
        for known in self.pods.values().filter(|known| takes_room(known) && !known.is_stuck()) {
            if let Some(gang) = known.pod.gang() {
                gangs.entry(gang).or_insert((Resources::NONE, known)).0 += &known.pod.requests;
            }
        }
        let mut charges = Charges::new();
        for (id, (mut taken, member)) in gangs {
            let declares = self.groups.get(id).is_some_and(|it| !it.min_resources.is_empty());
            if promises == Promises::Counted
                && declares
                && let Some(gang) = self.gang_of(&member.pod.reference())
                && let Some(promise) = gang.promise()
            {
                taken.raise_to(promise);
            }
            if let Some(queue) = self.queue_of(id) {
                *charges.entry(self.home(queue)).or_default() += &taken;
            }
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
        self.charges(Promises::Counted, its_own).values().any(|charge| *charge != taken)
    }

    /// What a queue, or the whole cluster, keeps from others: its charges, or more if reserved.
    pub(super) fn footprint(&self, queue: Option<&Queue>, charges: &Charges) -> Resources {
        let mut footprint =
            queue.and_then(|queue| charges.get(&queue.name)).cloned().unwrap_or_default();
        for child in self.children(queue.map(|queue| &queue.name)) {
            footprint += &self.footprint(Some(child), charges);
        }
        queue.into_iter().for_each(|queue| footprint.raise_to(&queue.reserved));
        footprint
    }

    /// The charges without and with these members of one gang, given who else takes room.
    pub(super) fn around(
        &self,
        pods: &[PodRef],
        promises: Promises,
        others: impl Fn(&Known) -> bool,
    ) -> [Charges<'_>; 2] {
        let among = |known: &Known| pods.iter().any(|pod| pod.uid == known.pod.uid);
        [
            self.charges(promises, |known| others(known) && !among(known)),
            self.charges(promises, |known| others(known) || among(known)),
        ]
    }

    pub(super) fn raises_past(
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
    pub(super) fn path_of(&self, pods: &[PodRef]) -> Vec<&Queue> {
        let gang = pods.first().and_then(|pod| self.pods.get(&pod.uid)?.pod.gang());
        gang.and_then(|gang| self.queue_of(gang)).map(|queue| self.path(queue)).unwrap_or_default()
    }

    /// The queue whose limit would be passed by placing these members of one gang.
    pub fn limit_passed(&self, pods: &[PodRef], when: When) -> Option<&QueueName> {
        let path = self.path_of(pods);
        let mut limited = path.into_iter().filter(|queue| !queue.limit.is_empty()).peekable();
        limited.peek()?;
        let charges = self.around(pods, Promises::Counted, |known| known.seat(when).is_some());
        limited
            .find(|queue| self.raises_past(Some(queue), &charges, &queue.limit))
            .map(|queue| &queue.name)
    }

    /// What our pods may take in all, of each resource that is reserved or promised.
    pub(super) fn cluster_limit(&self, promises: Promises) -> Resources {
        let groups = self.groups.values().filter(|_| promises == Promises::Counted);
        let reserved = self.queues.values().map(|queue| &queue.reserved);
        let named: Resources = reserved.chain(groups.map(|group| &group.min_resources)).sum();
        if named.is_empty() {
            return named;
        }
        let (supply, foreign) = (self.supply(), self.foreign_load().0.values().sum::<Resources>());
        let left = |name| supply.get(name).saturating_sub(foreign.get(name));
        named.iter().map(|(name, _)| (name.clone(), left(name))).collect()
    }

    /// Whether placing these members would take room that is idle but reserved or promised.
    pub fn takes_reserved(&self, pods: &[PodRef], when: When, promises: Promises) -> bool {
        let passes = |promises| {
            let limit = self.cluster_limit(promises);
            let charges = || self.around(pods, promises, |known| known.seat(when).is_some());
            !limit.is_empty() && self.raises_past(None, &charges(), &limit)
        };
        passes(Promises::Ignored)
            || promises == Promises::Counted && passes(promises) && self.passes_share(pods)
    }

    /// No promise to another gang keeps a queue from its fair share.
    fn passes_share(&self, pods: &[PodRef]) -> bool {
        let path = self.path_of(pods);
        let [before, mut after] =
            self.around(pods, Promises::Counted, |known| known.seat(When::Later).is_some());
        let Some(leaf) = path.last().map(|leaf| &leaf.name) else { return true };
        let share = self.share(&self.supply(), &path, &self.demand(&self.gangs()));
        let after = after.remove(leaf).unwrap_or_default();
        let had = |name| before.get(leaf).map(|had| had.get(name)).unwrap_or_default();
        after.iter().any(|(name, amount)| amount > share.get(name).max(had(name)))
    }

    pub fn breaks_quota(&self, pods: &[PodRef], promises: Promises) -> bool {
        self.limit_passed(pods, When::Later).is_some()
            || self.takes_reserved(pods, When::Later, promises)
    }

    /// Whether limits and reservations would admit these members once all other gangs have ended.
    pub fn fits_quota_alone(&self, pods: &[PodRef]) -> bool {
        let mut limits: Vec<_> =
            self.path_of(pods).into_iter().map(|it| (Some(it), it.limit.clone())).collect();
        limits.push((None, self.cluster_limit(Promises::Counted)));
        limits.retain(|(_, limit)| !limit.is_empty());
        let fellow =
            |known: &Known| known.seat(When::Later).is_some() && self.is_fellow(known, pods);
        limits.is_empty() || {
            let [_, alone] = self.around(pods, Promises::Counted, fellow);
            let charges = [Charges::new(), alone];
            !limits.iter().any(|(queue, limit)| self.raises_past(*queue, &charges, limit))
        }
    }
}
