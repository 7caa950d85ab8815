//! The queues of a generated cluster.

use quiesce_api::{Quantity, Queue, QueueName, Resources};

use super::cluster::{Draft, NAMESPACES};
use crate::trace::Feature;

impl Draft {
    pub(super) fn add_queues(&mut self) {
        if !self.uses(Feature::Queues) {
            return;
        }
        let inner = if self.uses(Feature::QueueTrees) { self.dice.within(1..=3) } else { 0 };
        let leaves = match self.uses(Feature::Reclaim) || self.uses(Feature::Reservations) {
            true => self.dice.pick(&[2, 2, 2, 3, 3, 4]),
            false => self.dice.within(1..=3),
        };
        let mut parents: Vec<Option<QueueName>> = vec![None];
        for number in 1..=inner + leaves {
            // The newest parent is the likeliest, so that trees grow deep.
            let is_deep = self.dice.percent(if number <= inner + 1 { 75 } else { 35 });
            let at = if is_deep { parents.len() - 1 } else { self.dice.index(parents.len()) };
            let name = QueueName::new(format!("q{number}"));
            let parent = parents[at].clone();
            parents.extend((number <= inner).then(|| Some(name.clone())));
            self.scenario.queues.push(Queue { name, parent, ..Queue::default() });
        }
        let has_guarantees = self.uses(Feature::Reclaim) && self.dice.percent(85);
        if has_guarantees || self.uses(Feature::Reservations) {
            self.share_out(None, &self.capacity());
        }
        let limited = self.dice.pick(&[0, 0, 30, 30, 60]);
        for mut queue in std::mem::take(&mut self.scenario.queues) {
            if self.dice.percent(limited) {
                queue.limit = self.limit_above(&queue.guaranteed);
            }
            if self.uses(Feature::Reservations) && self.dice.percent(50) {
                queue.reserved = self.amounts(&queue.guaranteed, |dice, all| dice.within(0..=all));
            }
            if self.uses(Feature::Reclaim) {
                queue.weight = self.dice.pick(&[1, 1, 1, 1, 2, 3]);
                queue.reclaimable = self.dice.percent(90);
            }
            queue.closed = self.dice.percent(3);
            if self.has_namespaces && self.dice.percent(30) {
                queue.namespaces = Some(vec![self.dice.pick(&NAMESPACES).into()]);
            }
            self.scenario.queues.push(queue);
        }
    }

    /// Guarantees parts of `whole` to the children of a queue. Each resource is split on its own,
    /// so a queue can be rich in one and poor in another.
    fn share_out(&mut self, parent: Option<&QueueName>, whole: &Resources) {
        let queues = &self.scenario.queues;
        let mut children: Vec<_> =
            (0..queues.len()).filter(|at| queues[*at].parent.as_ref() == parent).collect();
        let mut left = whole.clone();
        while !children.is_empty() {
            let at = children.swap_remove(self.dice.index(children.len()));
            let takes_the_rest = children.is_empty() && self.dice.percent(80);
            let part = self.amounts(&left, |dice, left| match left {
                _ if takes_the_rest => left,
                2.. if dice.percent(80) => dice.within(1..=left - 1),
                _ => dice.within(0..=left),
            });
            left -= &part;
            self.share_out(Some(&self.scenario.queues[at].name.clone()), &part);
            self.scenario.queues[at].guaranteed = part;
        }
    }

    /// A limit on some of the resources, now and then of zero.
    fn limit_above(&mut self, guaranteed: &Resources) -> Resources {
        let drawn = self.amounts(&self.capacity(), |dice, all| match dice.percent(85) {
            true => dice.within(1..=all.max(2) - 1),
            false => 0,
        });
        let surely = self.dice.index(self.units.len());
        let limited =
            (0..).zip(&self.units).filter(|(at, _)| *at == surely || self.dice.percent(50));
        let most = |resource| Quantity::max(drawn.get(resource), guaranteed.get(resource));
        limited.map(|(_, (resource, _))| (resource.clone(), most(resource))).collect()
    }

    /// The queues that gangs can run in.
    pub(super) fn leaves(&self) -> Vec<QueueName> {
        let queues = &self.scenario.queues;
        let is_leaf = |it: &&Queue| queues.iter().all(|q| q.parent.as_ref() != Some(&it.name));
        queues.iter().filter(is_leaf).map(|queue| queue.name.clone()).collect()
    }

    /// The queue with one thing changed.
    pub(super) fn edited(&mut self, mut queue: Queue) -> Queue {
        match self.dice.within(0..=9) {
            0 | 1 => queue.closed = !queue.closed,
            2 if !queue.limit.is_empty() => queue.limit = Resources::NONE,
            3 if self.uses(Feature::Reclaim) => queue.reclaimable = !queue.reclaimable,
            4 | 5 if self.uses(Feature::Reclaim) => {
                queue.guaranteed = self.amounts(&self.capacity(), |dice, all| dice.within(0..=all));
                (queue.reserved, queue.limit) = (Resources::NONE, Resources::NONE);
            }
            6 if self.uses(Feature::QueueTrees) => {
                // Parents come before their children, so an earlier one cannot close a cycle.
                let earlier = self.scenario.queues.iter().take_while(|it| it.name != queue.name);
                let parents: Vec<_> = earlier.map(|it| it.parent.clone()).chain([None]).collect();
                queue.parent = self.dice.pick(&parents);
            }
            _ => queue.limit = self.limit_above(&queue.guaranteed),
        }
        queue
    }
}
