//! The queues that are tried together. Of queues with equal settings, the first stand for all.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quiesce_api::QueueName;
use quiesce_api::manifest::volcano::{Objects, Queue};

/// The queues that can have jobs: of those with equal settings, the first three.
pub(super) struct Groups(Vec<Representative>);

struct Representative {
    /// Its position in the input.
    queue: usize,
    /// The last queue before it with the same settings.
    previous_equal: Option<usize>,
}

impl Groups {
    pub fn of(objects: &Objects) -> Self {
        let [proportion, capacity, nodegroup] =
            ["proportion", "capacity", "nodegroup"].map(|it| objects.has_plugin(it));
        let is_tree = objects.has_hierarchy("capacity") || objects.has_hierarchy("nodegroup");
        let parents: BTreeSet<_> = objects.queues.iter().flat_map(|queue| &queue.parent).collect();
        let settings = |queue: &Queue| {
            let quota = (queue.priority, &queue.guarantee, &queue.capability);
            let settings = (
                (queue.reclaimable, queue.open, queue.parent.as_ref().filter(|_| is_tree)),
                proportion.then_some((quota, queue.weight)),
                capacity.then_some((quota, &queue.deserved)),
                nodegroup.then_some((&queue.affinity, queue.name == QueueName::DEFAULT)),
                objects.has_hierarchy("drf").then_some(&queue.drf_path),
            );
            format!("{settings:?}")
        };
        let (mut equals, mut representatives) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (at, queue) in objects.queues.iter().enumerate() {
            let equals = equals.entry(settings(queue)).or_default();
            let takes_jobs = !(objects.has_hierarchy("capacity") && parents.contains(&queue.name));
            if takes_jobs && equals.len() < 3 {
                representatives
                    .push(Representative { queue: at, previous_equal: equals.last().copied() });
                equals.push(at);
            }
        }
        Self(representatives)
    }

    /// Each queue with each before it, and then twice, for two jobs of its own.
    pub fn singles_and_pairs(self: Rc<Self>) -> impl Iterator<Item = Vec<usize>> {
        let pairs = (0..self.0.len()).flat_map(|b| (0..=b).map(move |a| [a, b]));
        pairs.filter_map(move |pair| self.group(&pair))
    }

    /// Each three queues.
    pub fn triples(self: Rc<Self>) -> impl Iterator<Item = Vec<usize>> {
        let pairs = (0..self.0.len()).flat_map(|c| (0..c).map(move |b| (b, c)));
        let triples = pairs.flat_map(|(b, c)| (0..b).map(move |a| [a, b, c]));
        triples.filter_map(move |triple| self.group(&triple))
    }

    /// The representatives' queues, unless an earlier group has the same settings.
    fn group(&self, representatives: &[usize]) -> Option<Vec<usize>> {
        let queues: Vec<_> = representatives.iter().map(|at| self.0[*at].queue).collect();
        let is_first = |at: &usize| {
            self.0[*at].previous_equal.is_none_or(|previous_equal| queues.contains(&previous_equal))
        };
        representatives.iter().all(is_first).then_some(queues)
    }
}
