//! Admission: a controller is asked for pods only when its queue can hold them, in order.

use std::cmp::Reverse;

use foldhash::HashMap;
use quiesce_api::{
    GangId, Group, Phase, Quantity, Queue, QueueName, ResourceName, Resources, Timestamp,
};

use super::line::{Allowance, remaining};
use super::share::guarantee;
use crate::spec::cache::Cache;
use crate::spec::gang::Gang;

/// A gang's place in the order of admission. Creation times are whole seconds, so among equals one
/// that has been admitted keeps its place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn<'a> {
    priority: Reverse<i32>,
    age: Timestamp,
    unadmitted: bool,
    gang: &'a GangId,
}

/// What a gang has of its queue's limits, or is going to ask for.
struct Commitment<'a> {
    turn: Turn<'a>,
    queue: &'a QueueName,
    size: Resources,
    runs: bool,
    /// Its controller has created its minimum.
    has_pods: bool,
    /// Its pods start one by one, so it can use a limit that they exceed together.
    solo: bool,
}

impl Cache {
    fn fits_limits(&self, queue: &QueueName, size: &Resources) -> bool {
        let within = |it: &&Queue| it.limit.iter().all(|(name, most)| size.get(name) <= most);
        self.path(queue).iter().all(within)
    }

    /// Whether a group could ever run within its limits.
    pub fn could_admit(&self, group: &Group) -> bool {
        self.is_open_to(&group.queue, &group.name)
            && self.fits_limits(&group.queue, &group.min_resources)
    }

    fn commitments(&self) -> HashMap<&GangId, Commitment<'_>> {
        let waits = |it: &Group| it.awaits_admission && !self.admitting.contains(&it.name);
        let mut all = HashMap::default();
        for group in self.groups.values() {
            let priority = Reverse(group.priority.unwrap_or_default());
            let turn =
                Turn { priority, age: group.created, unadmitted: waits(group), gang: &group.name };
            let is_done = self.had_pods.contains(&group.name);
            let size = if is_done { Resources::NONE } else { group.min_resources.clone() };
            all.insert(
                &group.name,
                Commitment {
                    turn,
                    queue: &group.queue,
                    size,
                    runs: false,
                    has_pods: false,
                    solo: false,
                },
            );
        }
        for gang in self.gangs() {
            let mut alive = gang.members.clone();
            alive.retain(|(_, cached)| cached.pod.phase == Phase::Active && !cached.is_leaving());
            let mut size = match gang.group {
                None if gang.solo || alive.is_empty() => gang.size_of(&alive),
                _ => gang.minimums().iter().sum(),
            };
            if let Some(min_resources) =
                gang.min_resources().filter(|_| !gang.open_slots().is_empty())
            {
                size.raise_to(min_resources);
            }
            // A group whose pods have all ended is not going to ask for anything.
            let has_ended = gang.members.iter().all(|(_, it)| it.pod.phase != Phase::Active);
            if self.had_pods.contains(gang.id) && has_ended && !self.keeps_demand(gang.id) {
                size = Resources::NONE;
            }
            let turn = Turn {
                priority: Reverse(gang.priority),
                age: gang.age,
                unadmitted: gang.group.is_some_and(waits),
                gang: gang.id,
            };
            let (runs, has_pods) = (!gang.bound().is_empty(), gang.is_whole(&alive));
            all.insert(
                gang.id,
                Commitment { turn, queue: gang.queue, size, runs, has_pods, solo: gang.solo },
            );
        }
        all
    }

    /// Some controllers create pods only for a group that is admitted, and others at once. Pods that
    /// are early leave to the best gang before them, under each limit, what it has declared.
    pub fn early_allowance(&self, gang: &Gang) -> Allowance {
        if gang.group.is_none_or(|it| !it.awaits_admission) || !gang.bound().is_empty() {
            return Vec::new();
        }
        let all = self.commitments();
        let order = |it: &Commitment| (it.turn.priority, it.turn.age, it.turn.gang.clone());
        let expected = |group: &&Group| {
            let it = &all[&group.name];
            !(it.runs || it.has_pods || it.size.is_empty() || group.min_resources.is_empty())
                && group.unsupported.is_none()
                && self.could_admit(group)
                && order(it) < order(&all[gang.id])
        };
        let left = |queue: &Queue| {
            let groups = self.groups.values().map(|group| &**group).filter(expected);
            let inside = groups.filter(|group| self.path(&group.queue).contains(&queue));
            let head = inside.min_by_key(|group| order(&all[&group.name]))?;
            Some((Some(queue.name.clone()), remaining(&queue.limit, &head.min_resources)))
        };
        self.path(gang.queue).into_iter().filter_map(left).collect()
    }

    /// What the gangs in and below a queue have of a resource, up to each limit on the way.
    fn committed(&self, queue: &Queue, resource: &ResourceName, ahead: &[&Commitment]) -> Quantity {
        let own = ahead.iter().filter(|it| *self.leaf_of(it.queue) == queue.name);
        let below = self.children(Some(&queue.name)).map(|it| self.committed(it, resource, ahead));
        let all = own.map(|it| it.size.get(resource)).chain(below).sum();
        queue.limit.named(resource).map_or(all, |most| most.min(all))
    }

    /// Whether each limit holds the group beside the gangs ahead of it. Those behind it do not
    /// count: once it has pods it can preempt them, or keeps its place in the line.
    pub fn may_admit(&self, group: &Group) -> bool {
        let path = self.path(&group.queue);
        if !self.could_admit(group) || path.iter().all(|queue| queue.limit.is_empty()) {
            return self.could_admit(group);
        }
        let all = self.commitments();
        let own = &all[&group.name];
        let could_run = |it: &Commitment| {
            let id = it.turn.gang;
            self.is_open_to(it.queue, id)
                && self.groups.get(id).is_none_or(|group| group.unsupported.is_none())
                && (it.solo || self.fits_limits(it.queue, &it.size))
        };
        let ahead: Vec<_> =
            all.values().filter(|it| it.turn < own.turn && (it.runs || could_run(it))).collect();
        let holds = |(depth, queue): (usize, &&Queue)| {
            queue.limit.iter().all(|(name, most)| {
                let needed = group.min_resources.get(name);
                let of = |queue: &Queue| self.committed(queue, name, &ahead);
                // Under a parent's limit a child can reclaim its guarantee, or its part by weight.
                let is_due = |child: &&Queue| {
                    let rivals = self.children(Some(&queue.name));
                    let rivals = rivals.filter(|it| it == child || of(it).0 > 0);
                    let weights: u128 = rivals.map(|it| u128::from(it.weight)).sum();
                    let part = Quantity(most.0 * u128::from(child.weight) / weights.max(1));
                    of(child) + needed <= part.max(guarantee(child).get(name))
                };
                needed.0 == 0
                    || of(queue) + needed <= most
                    || path.get(depth + 1).is_some_and(is_due)
            })
        };
        own.runs || path.iter().enumerate().all(holds)
    }
}
