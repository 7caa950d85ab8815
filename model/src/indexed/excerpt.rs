//! Questions that the specification can answer from a few gangs.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::sync::Arc;

use quiesce_api::{
    Action, Event, GangId, Membership, NodeName, Pod, PodRef, Queue, QueueName, Resources, Uid,
};

use super::IndexedJudge;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::CachedPod;
use crate::spec::property::judge::Judge;
use crate::spec::property::{Property, Violation};

/// By how much an excerpt grows each time that it does not excuse an eviction.
const GROWTH: usize = 4;

impl IndexedJudge {
    /// A judge of `gang-start` for this pod's gang as it is now, unless no start could break that.
    pub fn judge_of_start(&self, pod: &PodRef) -> Option<Judge> {
        let gang = self.gang_of(&pod.uid).filter(|gang| !self.gangs[*gang].may_start_singly())?;
        Some(Judge::knowing(self.excerpt([gang]), [Property::GangStart].into()))
    }

    /// Judges `eviction-permitted` of one decision, taken after these pods and groups have arrived.
    ///
    /// Other gangs can only excuse an eviction: one that waits may have the room, and one that runs
    /// takes the victim's queue past its guarantee. So it is first put to an excerpt, with a few
    /// of the former and the sums of the latter.
    pub fn judge_eviction(&self, events: &[Event], victims: &[PodRef]) -> Result<(), Violation> {
        let evict = Action::Evict { pods: victims.to_vec(), claimant: None };
        let after_events = |cache: Cache| {
            let mut view = Self::of(cache);
            events.iter().for_each(|event| view.observe_event(event));
            view.cache
        };
        let judge = |cache: Cache| Judge::knowing(cache, BTreeSet::new()).permits(&evict);
        let losers = victims.iter().filter_map(|pod| self.gang_of(&pod.uid));
        let mut involved: BTreeSet<_> = losers.cloned().collect();
        for (pods, gangs) in events.iter().map(|event| self.touched_by(event)) {
            involved.extend(pods.iter().filter_map(|pod| self.gang_of(pod)).cloned());
            involved.extend(gangs.iter().filter_map(|it| self.cache.adoptions.get(it)).cloned());
            involved.extend(gangs);
        }
        let is_excused_by = |count: usize| {
            let waiting = self.waiting.iter().filter(|it| !involved.contains(*it)).take(count);
            let gangs: Vec<&GangId> = involved.iter().chain(waiting).collect();
            let mut excerpt = self.excerpt(gangs.iter().copied());
            self.add_victims(&mut excerpt, victims);
            let mut excerpt = after_events(excerpt);
            self.add_queues(&mut excerpt, &gangs);
            self.add_stand_ins(&mut excerpt, &gangs);
            judge(excerpt).is_ok()
        };
        let counts = successors(Some(1), |count| Some(count * GROWTH));
        let mut counts = counts.take_while(|count| *count <= GROWTH * self.waiting.len().max(1));
        if !self.queues.is_irregular && counts.any(is_excused_by) {
            return Ok(());
        }
        judge(after_events(self.whole()))
    }

    /// A cache with these gangs and nothing else.
    fn excerpt<'a>(&self, gangs: impl IntoIterator<Item = &'a GangId>) -> Cache {
        let all = &self.cache;
        let mut part = Cache { listed: all.listed.clone(), ..Cache::default() };
        for id in gangs {
            let pods = self.gangs.get(id).into_iter().flat_map(|members| &members.all);
            part.pods.extend(pods.map(|uid| (uid.clone(), all.pods[uid].clone())));
            part.groups.extend(all.groups.get(id).map(|it| (id.clone(), it.clone())));
            part.histories.extend(all.histories.get(id).map(|it| (id.clone(), it.clone())));
            part.adoptions.extend(all.adoptions.get(id).map(|it| (id.clone(), it.clone())));
            part.had_pods.extend(all.had_pods.get(id).cloned());
        }
        part
    }

    /// Adds the victims, with their nodes and budgets.
    fn add_victims(&self, part: &mut Cache, victims: &[PodRef]) {
        let all = &self.cache;
        for cached in victims.iter().filter_map(|victim| all.pods.get(&victim.uid)) {
            part.pods.insert(cached.pod.uid.clone(), cached.clone());
            let node = cached.pod.node.iter().filter_map(|name| all.nodes.get(name));
            part.nodes.extend(node.map(|node| (node.name.clone(), node.clone())));
            let budgets = all.budgets.values().filter(|budget| budget.covers(&cached.pod));
            part.budgets.extend(budgets.map(|budget| (budget.name.clone(), budget.clone())));
        }
    }

    /// Adds the queues that these gangs are in, here or in the excerpt.
    fn add_queues(&self, part: &mut Cache, gangs: &[&GangId]) {
        let all = &self.cache.queues;
        let named = gangs.iter().flat_map(|it| [part.named_queue(it), self.cache.named_queue(it)]);
        let leaves = named.flatten().map(|name| all.get(name));
        let queues = leaves.flat_map(|it| successors(it, |it| all.get(it.parent.as_ref()?)));
        let queues = queues.map(|queue| (queue.name.clone(), queue.clone())).collect();
        part.queues = queues;
    }

    /// Adds a pod to each queue, for all that runs there besides these gangs.
    fn add_stand_ins(&self, part: &mut Cache, gangs: &[&GangId]) {
        let running = |name: &QueueName| (name.clone(), self.queues.running_in(name));
        let mut rest: BTreeMap<QueueName, Resources> = part.queues.keys().map(running).collect();
        let below = |it: &Arc<Queue>| Some((it.parent.clone()?, self.queues.running_in(&it.name)));
        let charges = gangs.iter().filter_map(|gang| self.queues.charge_of(gang));
        let shown = charges.map(|charge| (charge.queue.clone(), charge.running.clone()));
        for (queue, counted) in part.queues.values().filter_map(below).chain(shown) {
            rest.entry(queue).and_modify(|rest| *rest -= &counted);
        }
        for (queue, requests) in rest {
            let name = format!("(the rest of {queue})");
            let (uid, gang) = (Uid::new(&name), GangId::new(&name));
            if !part.histories.contains_key(&gang) && !part.groups.contains_key(&gang) {
                let (membership, node) =
                    (Membership::Solo { gang, queue }, Some(NodeName::default()));
                let pod = Pod { uid: uid.clone(), membership, requests, node, ..Pod::default() };
                part.pods
                    .entry(uid)
                    .or_insert(CachedPod { pod: pod.into(), ..CachedPod::default() });
            }
        }
        part.update_histories();
    }
}
