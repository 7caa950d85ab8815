//! `eviction-permitted`: the evictions that no policy allows.
//!
//! These rules read the objects, and know nothing of standings or ranks. Where policies differ, as
//! on what a guarantee of some resources means for the others, they allow what any policy does.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, GangId, PodRef, Queue, QueueName, Resources, Uid, Write};

use super::{Property, Violation};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, runs};
use crate::spec::gang::{Gang, by_gang};
use crate::spec::queue::share;

/// An action that evicts, in any of its three forms.
pub(super) struct Eviction<'a> {
    /// In order of UID, without those that are leaving already.
    pub victims: Vec<&'a CachedPod>,
    pub claimant: Option<&'a GangId>,
    /// What the rest of the same decision evicts. A gang may be taken pod by pod.
    pub later: Vec<&'a PodRef>,
}

fn evicted_by(action: &Action) -> Vec<&PodRef> {
    match action {
        Action::Claim { victims, .. } => victims.iter().map(|victim| &victim.pod).collect(),
        Action::Evict { pods, .. } => pods.iter().collect(),
        Action::Send { write: Write::Evict { pod } } => vec![pod],
        _ => Vec::new(),
    }
}

impl<'a> Eviction<'a> {
    pub fn of(cache: &'a Cache, action: &'a Action, later: &'a [Action]) -> Option<Self> {
        let uids: BTreeSet<_> = evicted_by(action).into_iter().map(|pod| &pod.uid).collect();
        let known = uids.into_iter().filter_map(|uid| cache.pods.get(uid));
        let victims: Vec<_> = known.filter(|cached| !cached.is_leaving()).collect();
        victims.first()?;
        let claimant = match action {
            Action::Evict { claimant, .. } => claimant.as_ref(),
            Action::Claim { places, .. } => {
                places.first().and_then(|place| cache.pods.get(&place.pod.uid)?.pod.gang())
            }
            _ => None,
        };
        Some(Self { victims, claimant, later: later.iter().flat_map(evicted_by).collect() })
    }

    fn takes_now(&self, cached: &CachedPod) -> bool {
        self.victims.binary_search_by_key(&&cached.pod.uid, |victim| &victim.pod.uid).is_ok()
    }

    /// Whether this action, one in flight or the rest of the decision evicts the pod.
    pub fn takes(&self, cached: &CachedPod) -> bool {
        self.takes_now(cached)
            || cached.is_being_evicted()
            || self.later.iter().any(|pod| pod.uid == cached.pod.uid)
    }

    /// Whether it leaves the gang below its minimum.
    pub fn ends(&self, gang: &Gang) -> bool {
        let mut staying = gang.bound();
        staying.retain(|(_, cached)| !self.takes(cached));
        !gang.is_whole(&staying)
    }
}

/// Whether the watch shows the gang at its minimum. Any other may be released.
pub(super) fn runs_whole(gang: &Gang) -> bool {
    let mut running = gang.running();
    running.retain(|(_, cached)| !cached.is_leaving());
    gang.is_whole(&running)
}

/// The most that any policy charges a gang: what it takes, and what its minimum has declared.
fn charge(gang: &Gang) -> Resources {
    let placed = gang.placed();
    if gang.solo || placed.is_empty() {
        return gang.size_of(&placed);
    }
    let (minimum, surplus) = gang.pick(&[], placed.clone()).unwrap_or((placed, Vec::new()));
    let mut charge = gang.size_of(&minimum);
    charge.raise_to(&gang.minimums().iter().sum());
    charge += &gang.size_of(&surplus);
    charge.raise_to(gang.min_resources().unwrap_or(&Resources::NONE));
    charge
}

impl Cache {
    /// `uncounted` are the evictions in flight that no disruption budget can show yet.
    pub(super) fn forbidden_eviction(
        &self,
        eviction: &Eviction,
        uncounted: &BTreeSet<Uid>,
    ) -> Option<Violation> {
        let gangs = self.gangs();
        let inquiry = Inquiry::new(self, eviction, &gangs);
        let of_victim = |victim: &&CachedPod| {
            Some(format!("{} is evicted{}", victim.pod.name, inquiry.objection(victim)?))
        };
        let because = eviction.victims.iter().find_map(of_victim);
        let because = because.or_else(|| self.budget_overdrawn(eviction, uncounted))?;
        Some(Property::EvictionPermitted.broken(because))
    }

    fn budget_overdrawn(&self, eviction: &Eviction, uncounted: &BTreeSet<Uid>) -> Option<String> {
        self.budgets.values().find_map(|budget| {
            let draws = |cached: &&CachedPod| runs(&cached.pod) && budget.covers(&cached.pod);
            let victims = eviction.victims.iter().copied().filter(draws);
            let last = victims.clone().next_back()?;
            let in_flight = uncounted.iter().filter_map(|uid| self.pods.get(uid)).filter(draws);
            let count = victims.count() + in_flight.count();
            (count > budget.allowed as usize).then(|| {
                format!(
                    "{} is evicted against the disruption budget {}, which allows {} and loses \
                     {count}",
                    last.pod.name, budget.name, budget.allowed
                )
            })
        })
    }

    /// The gangs that have a pending pod or have yet to get their pods.
    pub(super) fn waiting_gangs(&self) -> BTreeSet<&GangId> {
        let pending = self.pods.values().filter(|cached| cached.is_pending());
        let podless = self.groups.keys().filter(|group| !self.had_pods.contains(*group));
        pending.filter_map(|cached| cached.pod.gang()).chain(podless).collect()
    }
}

/// What is asked about each victim of an eviction, with the answers that they share.
struct Inquiry<'a> {
    cache: &'a Cache,
    eviction: &'a Eviction<'a>,
    /// Each with whether it runs whole.
    gangs: BTreeMap<&'a GangId, (&'a Gang<'a>, bool)>,
    waiting: BTreeSet<&'a GangId>,
    /// Those whose pending pods are all gated or never evict.
    harmless: BTreeSet<&'a GangId>,
    /// The gangs inside each queue, and whether the eviction cuts into its guarantee.
    queues: BTreeMap<&'a QueueName, (Vec<&'a Gang<'a>>, OnceCell<bool>)>,
}

impl<'a> Inquiry<'a> {
    fn new(cache: &'a Cache, eviction: &'a Eviction, gangs: &'a [Gang]) -> Self {
        let is_harmless = |pods: &[&CachedPod]| {
            let mut pending = pods.iter().filter(|cached| cached.is_pending()).peekable();
            pending.peek().is_some() && pending.all(|it| it.pod.gated || it.pod.never_evicts)
        };
        let harmless = by_gang(&cache.pods).into_iter().filter(|(_, pods)| is_harmless(pods));
        let mut queues = BTreeMap::<_, (Vec<_>, _)>::new();
        for gang in gangs {
            for queue in cache.lineage(gang.id) {
                queues.entry(&queue.name).or_default().0.push(gang);
            }
        }
        Self {
            cache,
            eviction,
            gangs: gangs.iter().map(|gang| (gang.id, (gang, runs_whole(gang)))).collect(),
            waiting: cache.waiting_gangs(),
            harmless: harmless.map(|(gang, _)| gang).collect(),
            queues,
        }
    }

    fn objection(&self, victim: &CachedPod) -> Option<String> {
        let Some(id) = victim.pod.gang() else {
            return Some(" although it is another scheduler's".into());
        };
        let gang = self.gangs.get(id);
        // A partial gang's pods and those of a lost node may be cleared away, for nobody.
        let is_of_use = gang.is_some_and(|(_, runs_whole)| *runs_whole)
            && victim.pod.node.as_ref().is_some_and(|node| self.cache.nodes.contains_key(node));
        if self.eviction.claimant.is_none() && !is_of_use {
            return None;
        }
        if victim.pod.protected {
            return Some(" although it is protected".into());
        }
        if gang?.0.is_too_young(victim) && is_of_use {
            return Some(" before its minimum run time or its cooldown is over".into());
        }
        let bar = |claimant| self.bar(id, claimant);
        if let Some(claimant) = self.eviction.claimant {
            return Some(format!(" for {claimant}, although {}", bar(claimant)?));
        }
        // It could be for any gang that waits, so one that may have it is excuse enough.
        let mut waiting = self.waiting.iter().copied().filter(|other| *other != id);
        let bars: Vec<_> = waiting.clone().map(bar).collect::<Option<_>>()?;
        let (first, bar) = waiting.next().zip(bars.first())?;
        Some(format!(", and no gang that waits may have its room: not {first}, since {bar}"))
    }

    /// Why the claimant may have none of the victim's room.
    fn bar(&self, victim: &GangId, claimant: &GangId) -> Option<String> {
        if self.harmless.contains(claimant) {
            return Some(format!("the pods of {claimant} are gated or never evict"));
        }
        self.cache.named_queue(claimant)?;
        let lineage = self.cache.lineage(victim);
        lineage.iter().filter(|queue| !self.cache.is_inside(claimant, queue)).find_map(|queue| {
            if !queue.reclaimable {
                return Some(format!("queue {} is not reclaimable", queue.name));
            }
            let mut guarantee: Resources = [&queue.guaranteed].into_iter().sum();
            guarantee.raise_to(&share::guarantee(queue));
            let (inside, cuts) = &self.queues[&queue.name];
            let is_covered = !guarantee.is_empty()
                && self.gangs[victim].1
                && *cuts.get_or_init(|| self.cuts_into(queue, inside, &guarantee));
            is_covered
                .then(|| format!("queue {} is within its guarantee of {guarantee}", queue.name))
        })
    }

    /// Whether the queue is within its guarantee, in every resource, before the last victim goes,
    /// whichever that is. A victim is a gang that ends, or else one pod.
    fn cuts_into(&self, queue: &Queue, inside: &[&Gang], guarantee: &Resources) -> bool {
        let Self { cache, eviction, .. } = self;
        let (mut left, mut victims) = (Resources::NONE, Vec::new());
        for gang in inside {
            // Where the guarantee names pools, it covers only a gang that is in one of them.
            let pool =
                queue.pools().next().map(|_| cache.pool_of_minimum(gang).unwrap_or_default());
            let size = |size: Resources| {
                let mut charge = size.clone();
                for (resource, _) in queue.pools() {
                    let named = pool.as_ref().map(|pool| resource.in_pool(pool));
                    charge
                        .raise_to(&named.map(|it| (it, size.get(&resource))).into_iter().collect());
                }
                charge
            };
            left += &size(charge(gang));
            let mut taken = gang.members.clone();
            taken.retain(|(_, cached)| eviction.takes_now(cached) || cached.is_being_evicted());
            let together = if eviction.ends(gang) { usize::MAX } else { 1 };
            victims.extend(taken.chunks(together).map(|victim| size(gang.size_of(victim))));
            // A partial gang may go last of all, since no guarantee covers it.
            if runs_whole(gang) {
                taken.retain(|(_, cached)| eviction.takes_now(cached) && !cached.is_pending());
                left -= &size(gang.size_of(&taken));
            }
        }
        victims.iter().all(|victim| {
            let before: Resources = [&left, victim].into_iter().sum();
            before.iter().all(|(name, amount)| amount <= guarantee.get(name))
        })
    }
}
