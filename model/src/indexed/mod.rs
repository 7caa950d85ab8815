//! A judge for the store of a large cluster.
//!
//! [`Judge`] counts everything afresh at every step, so a history costs it the square of its length.
//! This one keeps the same cache through indexes, and gives the same verdicts. It lets pass what its
//! sums show to be allowed, and puts all else to the specification.

mod binds;
mod excerpt;
mod members;
mod nodes;
mod queues;

use std::collections::BTreeSet;

use foldhash::HashMap;
use quiesce_api::{Event, GangId, Key, Kind, Object, Place, Resources, Uid};

use self::members::Members;
use self::nodes::Nodes;
use self::queues::{Charge, Queues};
use crate::spec::cache::Cache;
use crate::spec::property::Property;
use crate::spec::property::judge::Judge;

/// Follows a store, in which nothing is seen of a scheduler but the binds that land.
#[derive(Default)]
pub struct IndexedJudge {
    /// What follows from its queues is up to date only in [`Self::whole`].
    cache: Cache,
    gangs: HashMap<GangId, Members>,
    /// The gangs that have a pending pod, or have yet to get their pods.
    waiting: BTreeSet<GangId>,
    nodes: Nodes,
    queues: Queues,
}

/// Whether a pod is put into the indexes or taken out of them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Count {
    In,
    Out,
}

impl Count {
    fn number(self, number: &mut usize, counts: bool) {
        match self {
            Self::In => *number += usize::from(counts),
            Self::Out => *number -= usize::from(counts),
        }
    }

    fn sum(self, sum: &mut Resources, amount: &Resources) {
        match self {
            Self::In => *sum += amount,
            Self::Out => *sum -= amount,
        }
    }

    fn set<T: Ord + Clone>(self, set: &mut BTreeSet<T>, item: &T) {
        match self {
            Self::In => set.insert(item.clone()),
            Self::Out => set.remove(item),
        };
    }
}

impl IndexedJudge {
    /// A judge that has listed an empty cluster.
    pub fn new() -> Self {
        Self::of(Cache { listed: Kind::REQUIRED.into(), ..Cache::default() })
    }

    fn of(mut cache: Cache) -> Self {
        let (nodes, queues) = (std::mem::take(&mut cache.nodes), std::mem::take(&mut cache.queues));
        let mut judge = Self { cache, ..Self::default() };
        for (name, node) in nodes {
            judge.nodes.replace(&mut judge.cache, &name, Some(node));
        }
        for (name, queue) in queues {
            judge.queues.replace(&mut judge.cache, &name, Some(queue));
        }
        let mut gangs: BTreeSet<_> = judge.cache.groups.keys().cloned().collect();
        for uid in Vec::from_iter(judge.cache.pods.keys().cloned()) {
            gangs.extend(judge.count(&uid, Count::In));
        }
        gangs.iter().for_each(|gang| judge.follow(gang));
        judge
    }

    /// The store changes.
    pub fn observe_event(&mut self, event: &Event) {
        let cache = &mut self.cache;
        match event {
            Event::Seen { object: Object::Node(node) } => {
                self.nodes.replace(cache, &node.name, Some(node.clone()));
            }
            Event::Gone { key: Key::Node(name) } => self.nodes.replace(cache, name, None),
            Event::Seen { object: Object::Queue(queue) } => {
                self.queues.replace(cache, &queue.name, Some(queue.clone()));
            }
            Event::Gone { key: Key::Queue(name) } => self.queues.replace(cache, name, None),
            Event::Seen { .. } | Event::Gone { .. } => {
                let (pods, gangs) = self.touched_by(event);
                self.edit(&pods, gangs, |cache| cache.absorb(event));
            }
            _ => {
                let mut cache = self.whole();
                cache.handle(event);
                *self = Self::of(cache);
            }
        }
    }

    /// The scheduler binds a pod. The event that shows it on its node must follow.
    pub fn note_bind(&mut self, place: &Place) {
        self.edit(std::slice::from_ref(&place.pod.uid), Vec::new(), |cache| {
            if let Some(cached) = cache.pods.get_mut(&place.pod.uid).filter(|it| it.is_pending()) {
                (cached.binding, cached.claimed) = (Some(place.node.clone()), None);
            }
        });
    }

    /// A plain judge that has heard the same. That takes a pass over the whole store.
    pub fn to_judge(&self, promised: impl IntoIterator<Item = Property>) -> Judge {
        Judge::knowing(self.whole(), promised.into_iter().collect())
    }

    fn whole(&self) -> Cache {
        let mut cache = self.cache.clone();
        cache.follow_queues();
        cache
    }

    fn gang_of(&self, pod: &Uid) -> Option<&GangId> {
        self.cache.pods.get(pod)?.pod.gang()
    }

    /// The pods that an event may change, and gangs that it may change besides theirs.
    fn touched_by(&self, event: &Event) -> (Vec<Uid>, Vec<GangId>) {
        match event {
            Event::Seen { object: Object::Pod(pod) } => {
                // A pod that is put into a group takes its owner's other pods along.
                let left = self.gang_of(&pod.uid).filter(|gang| Some(*gang) != pod.gang());
                let pods = match left {
                    Some(gang) => self.gangs[gang].all.iter().cloned().collect(),
                    None => vec![pod.uid.clone()],
                };
                (pods, pod.gang().into_iter().cloned().collect())
            }
            Event::Gone { key: Key::Pod(pod) } => (vec![pod.uid.clone()], Vec::new()),
            Event::Seen { object: Object::Group(group) } => (Vec::new(), vec![group.name.clone()]),
            Event::Gone { key: Key::Group(name) } => (Vec::new(), vec![name.clone()]),
            _ => Default::default(),
        }
    }

    fn edit(&mut self, pods: &[Uid], gangs: Vec<GangId>, change: impl FnOnce(&mut Cache)) {
        let mut gangs = BTreeSet::from_iter(gangs);
        gangs.extend(pods.iter().filter_map(|pod| self.count(pod, Count::Out)));
        change(&mut self.cache);
        gangs.extend(pods.iter().filter_map(|pod| self.count(pod, Count::In)));
        gangs.iter().for_each(|gang| self.follow(gang));
    }

    /// Returns the pod's gang, which has to be [followed](Self::follow) afterwards.
    fn count(&mut self, pod: &Uid, count: Count) -> Option<GangId> {
        let cached = self.cache.pods.get(pod)?;
        self.nodes.count(cached, count);
        let gang = cached.pod.gang()?;
        self.gangs.entry(gang.clone()).or_default().count(cached, count);
        Some(gang.clone())
    }

    /// Brings all that follows from a gang's members and its group up to date.
    fn follow(&mut self, gang: &GangId) {
        let (cache, members) = (&mut self.cache, self.gangs.entry(gang.clone()).or_default());
        members.update_history(cache, gang);
        let is_podless = cache.groups.contains_key(gang) && !cache.had_pods.contains(gang);
        let waits = if members.pending > 0 || is_podless { Count::In } else { Count::Out };
        waits.set(&mut self.waiting, gang);
        let queue = cache.queue_of(gang).filter(|_| !members.placed.is_empty());
        let charge = queue.map(|queue| Charge {
            queue: queue.clone(),
            most: members.charge_with(cache, gang, None),
            running: members.running.clone(),
        });
        self.queues.charge(cache, gang, charge);
    }
}
