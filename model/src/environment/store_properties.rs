//! Quota, minimums, domains, exclusion and disruption budgets, stated on the store.
//!
//! The judge holds a scheduler to what it was told, by the same clauses that the reference
//! scheduler chooses its moves with. Nothing here uses those, so a mistake in one cannot hide
//! itself. A watch lags, though, so each check leaves out what the scheduler could not have known.

use quiesce_api::{POOL_LABELS, Place, Pool, Queue, QueueName, ResourceName, Resources, Write};

use super::World;
use super::store::{PodId, PodState};
use super::watch::WatchEvent;
use crate::scenario::{Arrival, Change, Fault, GangKind, GangSpec, OnEviction};
use crate::spec::property::{Property, Violation};

impl World {
    /// A pod that has just been bound, if that has taken its queues past a limit or into another's
    /// reservation. An edit may not have been seen, so every version of the queues must forbid it.
    pub(super) fn over_quota(&self, pod: PodId) -> Option<Violation> {
        let has_quota = |queue: &Queue| !queue.limit.is_empty() || !queue.reserved.is_empty();
        if !self.layout.queues.iter().any(|it| has_quota(it)) || !self.is_surely_charged(pod) {
            return None;
        }
        let mut queues: Vec<&Queue> = self.scenario().queues.iter().collect();
        let mut because = self.exceeded_quota(&queues, pod)?;
        for change in self.played() {
            match change {
                Change::SetQueue(new) => {
                    queues.retain(|queue| queue.name != new.name);
                    queues.push(new);
                }
                Change::DeleteQueue(name) => queues.retain(|queue| queue.name != *name),
                _ => continue,
            }
            because = self.exceeded_quota(&queues, pod)?;
        }
        Some(Property::QuotaLimit.broken(because))
    }

    fn exceeded_quota(&self, queues: &[&Queue], pod: PodId) -> Option<String> {
        let (name, own) = (self.name_of(pod), self.layout.gang_of(pod).queue());
        let asked = || self.layout.spec_of(pod).requests.positive().map(|(name, _)| name);
        let named = |name: &QueueName| queues.iter().copied().find(|queue| queue.name == *name);
        let path = std::iter::successors(named(&own), |queue| named(queue.parent.as_ref()?));
        let path: Vec<&Queue> = path.take(queues.len()).collect();
        // A queue whose ancestors do not reach the top starts nothing.
        if path.last().is_some_and(|top| top.parent.is_some()) {
            return None;
        }
        for queue in &path {
            let kept = self.kept_by(queues, queue, None);
            let is_raised = |it| kept.get(it) > self.kept_by(queues, queue, Some(pod)).get(it);
            if queue.limit.iter().any(|(it, most)| kept.get(it) > most && is_raised(it)) {
                return Some(format!("{name} landed and took queue {} past its limit", queue.name));
            }
        }

        let implicit = named(&QueueName::DEFAULT).is_none().then(Queue::default);
        let in_all = |without| -> Resources {
            let top = queues.iter().copied().filter(|it| it.parent.is_none()).chain(&implicit);
            top.fold(Resources::NONE, |mut sum, queue| {
                sum += &self.kept_by(queues, queue, without);
                sum
            })
        };
        let supply: Resources = self.scenario().nodes.iter().map(|it| &it.allocatable).sum();
        let is_reserved = |it: &ResourceName| queues.iter().any(|q| q.reserved.get(it).0 > 0);
        let takes_it = |it| in_all(None).get(it) > supply.get(it).max(in_all(Some(pod)).get(it));
        asked()
            .any(|it| is_reserved(it) && takes_it(it))
            .then(|| format!("{name} landed in room that is reserved for others"))
    }

    /// What runs in a queue and below it, or what is reserved there if that is more.
    fn kept_by(&self, queues: &[&Queue], queue: &Queue, without: Option<PodId>) -> Resources {
        let is_charged = |pod: &&PodState| {
            let is_inside = self.layout.gang_of(pod.id).queue() == queue.name;
            let counts = pod.takes_room() && !pod.is_stuck() && Some(pod.id) != without;
            is_inside && counts && self.is_surely_charged(pod.id)
        };
        let pods = self.state.pods.iter().filter(is_charged);
        let mut kept = Resources::NONE;
        for pod in pods {
            let requests = &self.layout.spec_of(pod.id).requests;
            kept += requests;
            if let Some(pool) = pod.node.and_then(|node| self.pool_of(node)) {
                let in_pool = requests.iter().map(|(name, amount)| (name.in_pool(&pool), amount));
                kept += &in_pool.collect();
            }
        }
        for child in queues.iter().filter(|child| child.parent.as_ref() == Some(&queue.name)) {
            kept += &self.kept_by(queues, child, without);
        }
        kept.raise_to(&queue.reserved);
        kept
    }

    /// The pool of a node that still exists.
    fn pool_of(&self, node: u16) -> Option<Pool> {
        let spec = &self.scenario().nodes[usize::from(node)];
        let pool = POOL_LABELS.iter().find_map(|label| spec.labels.get(*label))?;
        self.state.nodes[usize::from(node)].exists().then(|| Pool::new(pool))
    }

    fn is_surely_charged(&self, pod: PodId) -> bool {
        let gang = self.layout.slot(pod).gang;
        self.state.gangs[gang].exists && self.is_known_when_bound(gang)
    }

    /// Whether the scheduler knows each pod as a member of the gang by the time that it has a node.
    fn is_known_when_bound(&self, gang: usize) -> bool {
        let spec = &self.scenario().gangs[gang];
        let is_late = spec.arrives != Arrival::AtStart || self.layout.scripted.contains(&gang);
        let arrives_bound = is_late && spec.members.iter().any(|members| !members.on.is_empty());
        spec.kind != GangKind::Foreign && !spec.joins_late && !arrives_bound
    }

    /// Binds that are about to be sent, if they are their gang's first and less than its minimum.
    pub(super) fn partial_start(&self, places: &[Place]) -> Option<Violation> {
        let pods: Vec<PodId> = places.iter().filter_map(|it| PodId::of(&it.pod.uid)).collect();
        let gang = self.layout.slots.get(usize::from(pods.first()?.slot))?.gang;
        let spec = &self.scenario().gangs[gang];
        let edits = self.played().iter().filter_map(|change| match change {
            Change::SetMin { gang, min } if *gang == spec.name => Some(*min),
            _ => None,
        });
        let min = edits.clone().fold(spec.min(), u32::min);
        let has_roles = spec.kind == GangKind::Group
            && spec.members.iter().map(|members| members.min).sum::<u32>() <= min;
        let lacks_a_role = || {
            spec.members.iter().any(|members| {
                let of_role =
                    pods.iter().filter(|it| self.layout.spec_of(**it).role == members.role);
                of_role.count() < members.min as usize
            })
        };
        let is_short = pods.len() < min as usize || has_roles && lacks_a_role();
        let has_minimum = spec.kind != GangKind::Solo && self.is_known_when_bound(gang);
        (is_short && has_minimum && !self.may_seem_started(gang)).then(|| {
            let because = format!("the first binds of {} are less than its minimum", spec.name);
            Property::GangStart.broken(because)
        })
    }

    /// Whether the scheduler could believe that some member is bound or has succeeded.
    fn may_seem_started(&self, gang: usize) -> bool {
        let (state, slots) = (&self.state, &self.layout.members[gang]);
        let is_member = |pod: PodId| slots.contains(&pod.slot.into());
        let is_news = |event: &WatchEvent| match event {
            WatchEvent::Pod(pod) => is_member(pod.id) && pod.node.is_some(),
            WatchEvent::PodGone(pod) => is_member(*pod),
            _ => false,
        };
        let is_bind = |write: &Write| matches!(write, Write::Bind(place) if PodId::of(&place.pod.uid).is_some_and(is_member));
        let succeeds =
            |change: &Change| matches!(change, Change::Finish(_) | Change::SucceedPod(_));
        self.pods_in(slots.clone()).iter().any(|pod| pod.node.is_some())
            || state.requests.iter().any(|request| is_bind(&request.write))
            || state.watches.iter().any(is_news)
            || self.has_had([Fault::Relist, Fault::LostAnswer, Fault::PodSuccess])
            || self.played().iter().any(succeeds)
    }

    /// A pod that has just been bound, if that is outside the domain in which its gang runs.
    pub(super) fn outside_domain(&self, pod: PodState) -> Option<Violation> {
        let (gang, spec) = (self.layout.slot(pod.id).gang, self.layout.gang_of(pod.id));
        let label = spec.required_topology.as_ref()?;
        let domain = |node: u16| self.scenario().nodes[usize::from(node)].labels.get(label);
        let own = domain(pod.node?);

        // The old members of a gang that is being evicted say nothing about its next start.
        let stays = |pod: &PodState| {
            let is_its_eviction =
                |write: &Write| matches!(write, Write::Evict { pod: it } if it.uid == pod.id.uid());
            !self.state.requests.iter().any(|request| is_its_eviction(&request.write))
        };
        let evictions_land = !self.has_had(WRITE_FAULTS)
            && !self.played().contains(&Change::Restart)
            && spec.max_unavailable.is_none()
            && spec.members.iter().all(|members| !members.refuse_evictions);
        let mut given = self.layout.members[gang].clone().filter_map(|it| self.layout.slots[it].on);
        let began_together = given.next().is_none_or(|a| given.all(|b| domain(a) == domain(b)));
        let is_apart = |other: &PodState| other.node.map(domain) != Some(own) && stays(other);
        let splits = self.running(gang).any(is_apart)
            && stays(&pod)
            && evictions_land
            && began_together
            && self.is_known_when_bound(gang);
        (own.is_none() || splits).then(|| {
            let because = format!("{} landed outside its gang's {label}", self.name_of(pod.id));
            Property::Topology.broken(because)
        })
    }

    /// A pod that has just been bound, if that is beside one which holds its port or must avoid it.
    pub(super) fn excluded(&self, pod: PodState) -> Option<Violation> {
        let layout = &self.layout;
        let avoids = |pod: &PodState, other: &PodState| {
            layout.spec_of(pod.id).anti_affinity.as_ref().is_some_and(|term| {
                // The pods of a node that has been deleted are in no domain.
                let domain = |pod: &PodState| {
                    self.scenario().nodes[usize::from(pod.node?)].labels.get(&term.topology_key)
                };
                let is_near = domain(pod).is_some() && domain(pod) == domain(other);
                term.gang == layout.gang_of(other.id).name && is_near && !self.has_lost_a_node()
            })
        };
        let port = layout.spec_of(pod.id).host_port;
        let excludes = |other: &&PodState| {
            let has_port = port.is_some() && layout.spec_of(other.id).host_port == port;
            (has_port && other.node == pod.node || avoids(&pod, other) || avoids(other, &pod))
                && self.is_known_when_bound(layout.slot(other.id).gang)
        };
        let others =
            self.state.pods.iter().filter(|other| other.takes_room() && other.id != pod.id);
        let other = { others }.find(excludes)?;
        let (pod, other) = (self.name_of(pod.id), self.name_of(other.id));
        Some(
            Property::NodeCapacity
                .broken(format!("{pod} landed beside {other}, which excludes it")),
        )
    }

    pub(super) fn has_lost_a_node(&self) -> bool {
        self.has_had([Fault::NodeLoss])
            || self.played().iter().any(|change| matches!(change, Change::DeleteNode(_)))
    }

    /// An eviction that a budget has refused, if only the scheduler can have used that budget up.
    /// The proof counts a refusal as a change from outside.
    pub(super) fn refusal_of_its_own_making(&self, pod: PodId) -> Option<Violation> {
        let only_submits =
            |change: &Change| matches!(change, Change::Submit(_) | Change::Settle | Change::Rest);
        let ends_pods = |gang: &GangSpec| {
            let reacts = gang.members.iter().any(|it| it.on_eviction != OnEviction::ReplacePod);
            gang.preempts || gang.endless || reacts
        };
        let is_undisturbed = !self.has_had(Fault::ALL)
            && self.played().iter().all(only_submits)
            && !self.scenario().gangs.iter().any(ends_pods);
        is_undisturbed.then(|| {
            Property::RankingImproves.broken(format!(
                "the eviction of {} is refused, since earlier ones have used up its budget",
                self.name_of(pod)
            ))
        })
    }

    /// The part of the script that has happened.
    fn played(&self) -> &[Change] {
        &self.scenario().script[..self.state.script_position.into()]
    }

    fn has_had(&self, faults: impl IntoIterator<Item = Fault>) -> bool {
        faults.into_iter().any(|fault| self.state.faults[fault as usize] > 0)
    }
}

/// The faults after which a write may never land.
const WRITE_FAULTS: [Fault; 4] =
    [Fault::FailedWrite, Fault::LostAnswer, Fault::Restart, Fault::Takeover];
