//! The line for quota. Under each limit, the waiting gang of the best rank keeps what it needs, so
//! that a stream of smaller gangs cannot starve it. What reservations leave of the cluster is one
//! more such limit.

use quiesce_api::{PodRef, Queue, QueueName, Resources};

use super::quota::MinResources;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};
use crate::spec::standing::Round;
use crate::spec::unit::{Unit, unit_gained};

/// What is left of each limit for some members, once the gang ahead of them has what it needs. No
/// name stands for the cluster.
pub(crate) type Allowance = Vec<(Option<QueueName>, Resources)>;

/// What a limit leaves of each resource that is needed.
pub(crate) fn remaining(limit: &Resources, needed: &Resources) -> Resources {
    let asked = limit.iter().filter(|(name, _)| needed.get(name).0 > 0);
    asked.map(|(name, most)| (name.clone(), most.saturating_sub(needed.get(name)))).collect()
}

fn is_placed(cached: &CachedPod) -> bool {
    cached.node(Horizon::Later).is_some()
}

impl Cache {
    /// A running gang must get its replacements and the members that it declared, or it might
    /// never finish.
    pub fn passes_the_line(&self, pods: &[PodRef]) -> bool {
        self.gang_of(&pods[0]).is_some_and(|gang| gang.is_degraded() || self.is_owed_room(gang.id))
    }

    /// Whether `pods` wait behind another gang's `ahead`. With both counted as placed, they pass if
    /// they outrank it or their own queue's guarantee covers them.
    ///
    /// Within a queue the rank alone decides, unless `ahead` is too big for the queue's share while
    /// other queues run: it may then never get room, and the share would lie idle.
    pub fn waits_behind(&self, pods: &[PodRef], ahead: &[PodRef]) -> bool {
        // A surplus subgroup stands where its first member does.
        let is_surplus_subgroup = self.pods[&pods[0].uid].pod.topology.subgroup.is_some()
            && self.gang_of(&pods[0]).is_some_and(|gang| gang.is_whole(&gang.placed()));
        let pods = if is_surplus_subgroup { &pods[..1] } else { pods };
        let both = self.with_placed(pods.iter().chain(ahead));
        let units = both.units();
        let own = unit_gained(&units, pods).map(|own| self.pushed_out(&units, own).unwrap_or(own));
        let Some((own, other)) = own.zip(unit_gained(&units, ahead)) else { return true };
        let is_due = || {
            let share = self.share(&self.supply(), &other.path, &self.demand(&self.gangs()));
            other.size.iter().all(|(name, amount)| amount <= share.get(name))
        };
        let is_alone = units.iter().all(|unit| unit.queue() == own.queue());
        if own.queue() == other.queue() && (is_alone || is_due()) {
            return own.rank > other.rank;
        }
        own.standing != Round::Guarantee && !own.outranks(other)
    }

    /// A newcomer in an earlier slot joins a minimum that is whole already. What its gang gains is
    /// then the member that becomes surplus.
    fn pushed_out<'u, 'a>(&self, units: &'u [Unit<'a>], joined: &Unit) -> Option<&'u Unit<'a>> {
        let is_surplus = |unit: &&Unit| unit.rank.gang == joined.rank.gang && unit.rank.surplus;
        let mut surplus = units.iter().filter(is_surplus).peekable();
        surplus.peek().filter(|_| !joined.rank.surplus)?;
        let before = self.units();
        surplus.find(|unit| before.iter().all(|old| old.rank != unit.rank))
    }

    /// Whether these members would start once all our other gangs have ended.
    fn could_start_alone(&self, pods: &[PodRef]) -> bool {
        self.fits_quota_alone(pods)
            && !self.placements(pods, self.permanent_load(pods), 1).is_empty()
    }

    pub fn allowance(&self, pods: &[PodRef]) -> Allowance {
        let mut limits: Vec<(Option<&Queue>, Resources)> =
            self.path_of(pods).into_iter().map(|it| (Some(it), it.limit.clone())).collect();
        limits.push((None, self.cluster_limit(MinResources::Ignored)));
        limits.retain(|(_, limit)| !limit.is_empty());
        let gang = (!limits.is_empty()).then(|| self.gang_of(&pods[0])).flatten();
        let Some(gang) = gang.filter(|_| !self.passes_the_line(pods)) else { return Vec::new() };

        let own = gang.rank(!gang.solo && gang.is_whole(&gang.placed()), (0, 0));
        let starving = self.pending_sets().into_iter().filter(|set| set.starving);
        let mut ahead: Vec<_> = starving
            .filter_map(|set| Some((self.gang_of(&set.pods[0])?.rank(false, (0, 0)), set.pods)))
            .filter(|(rank, _)| *rank < own && rank.gang != own.gang)
            .collect();
        ahead.sort_by(|a, b| a.0.cmp(&b.0));

        let left = |(queue, limit): (Option<&Queue>, Resources)| {
            let is_inside =
                |other: &[PodRef]| queue.is_none_or(|it| self.path_of(other).contains(&it));
            let inside = ahead.iter().map(|(_, other)| other).filter(|other| is_inside(other));
            let (cache, head) = inside
                .flat_map(|other| self.in_each_pool(other).into_iter().map(move |it| (it, other)))
                .find(|(cache, other)| cache.could_start_alone(other))?;
            // Whatever its standing, a gang that has room lacks only what its own queue holds.
            let waits = cache.waits_behind(pods, head)
                || self.path_of(pods) == self.path_of(head) && cache.has_room(head);
            let charges = cache.charges_without_and_with(head, MinResources::Counted, is_placed);
            let [before, mut needed] = charges.each_ref().map(|it| self.footprint(queue, it));
            needed -= &before;
            waits.then(|| (queue.map(|it| it.name.clone()), remaining(&limit, &needed)))
        };
        limits.into_iter().filter_map(left).chain(self.early_allowance(&gang)).collect()
    }

    /// Whether placing these members would take more than their allowance.
    pub fn overtakes(&self, pods: &[PodRef], allowance: &Allowance) -> bool {
        allowance.iter().any(|(name, left)| {
            let queue = name.as_ref().and_then(|name| self.queues.get(name));
            let min_resources =
                if queue.is_some() { MinResources::Counted } else { MinResources::Ignored };
            self.raises_past(
                queue.map(|it| &**it),
                &self.charges_without_and_with(pods, min_resources, is_placed),
                left,
            )
        })
    }

    /// Whether any gang waits for its turn, to start or to be admitted.
    pub fn has_line(&self) -> bool {
        let mut unadmitted = self.groups.values().filter(|group| group.awaits_admission);
        unadmitted.any(|group| self.could_admit(group) && !self.may_admit(group))
            || self.pending_sets().iter().any(|set| {
                self.in_each_pool(&set.pods)
                    .iter()
                    .any(|it| it.overtakes(&set.pods, &it.allowance(&set.pods)))
            })
    }
}
