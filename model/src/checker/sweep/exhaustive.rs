//! Every cluster within stated bounds.

use std::fmt;

use quiesce_api::{Quantity, Queue, ResourceName, Resources};

use super::variation::{self, Variation};
use crate::scenario::{Arrival, Bounds, GangSpec, MemberSpec, NodeSpec, Scenario};

/// Larger batches share more, and make a short sweep a narrower sample.
const LARGEST_BATCH: usize = 36;

/// Each combination of these choices is one cluster. Every gang is in queue `a` or `b`, has
/// priority 0 or 1, and arrives at any moment.
#[derive(Clone, Debug)]
pub(super) struct Family {
    /// The nodes' sizes.
    nodes: &'static [&'static [u32]],
    /// The guarantees of `a` and `b`.
    guarantees: &'static [[u32; 2]],
    gangs: u32,
    /// A gang's members, its minimum, and each member's size.
    shapes: &'static [[u32; 3]],
    /// If there are any, each cluster has one.
    variations: &'static [Variation],
}

pub(super) const PAIRS: Family = Family {
    nodes: &[&[3], &[2, 1]],
    guarantees: &[[0, 0], [2, 1]],
    gangs: 2,
    shapes: &[[1, 1, 1], [1, 1, 2], [2, 2, 1], [2, 1, 1], [3, 1, 1]],
    variations: variation::NONE,
};

pub(super) const CONTENDING_PAIRS: Family = Family {
    nodes: &[&[2]],
    guarantees: &[[0, 2]],
    gangs: 2,
    shapes: &[[1, 1, 2]],
    variations: variation::NONE,
};

pub(super) const SMALL_PAIRS: Family = Family {
    nodes: &[&[2], &[1, 1]],
    guarantees: &[[0, 0], [0, 2]],
    gangs: 2,
    shapes: &[[1, 1, 1], [1, 1, 2], [2, 2, 1], [2, 1, 1]],
    variations: variation::NONE,
};

pub(super) const SINGLES: Family = Family {
    nodes: &[&[4]],
    guarantees: &[[0, 0], [2, 2]],
    gangs: 3,
    shapes: &[[1, 1, 1], [1, 1, 2], [1, 1, 3]],
    variations: variation::NONE,
};

pub(super) const WIDE_PAIRS: Family = Family {
    nodes: &[&[3], &[4], &[2, 1], &[2, 2], &[3, 1], &[3, 2]],
    guarantees: &[[0, 0], [2, 0], [0, 2], [2, 1], [1, 2], [1, 3]],
    gangs: 2,
    shapes: &[
        [1, 1, 1],
        [1, 1, 2],
        [1, 1, 3],
        [2, 2, 1],
        [2, 2, 2],
        [2, 1, 1],
        [2, 1, 2],
        [3, 1, 1],
        [3, 2, 1],
    ],
    variations: variation::NONE,
};

pub(super) const WIDE_TRIPLES: Family = Family {
    nodes: &[&[4], &[3, 1], &[2, 2]],
    guarantees: &[[0, 0], [2, 2], [3, 1], [1, 3]],
    gangs: 3,
    shapes: &[[1, 1, 1], [1, 1, 2], [1, 1, 3], [2, 2, 1], [2, 1, 1], [2, 1, 2]],
    variations: variation::NONE,
};

pub(super) const TRIPLES: Family = Family {
    nodes: &[&[3]],
    guarantees: &[[2, 1]],
    gangs: 3,
    shapes: &[[1, 1, 2], [2, 2, 1], [2, 1, 1]],
    variations: variation::NONE,
};

/// The smallest clusters in which reclaim and priority together make simpler rules loop.
pub(super) const QUADS: Family = Family {
    nodes: &[&[4]],
    guarantees: &[[2, 2]],
    gangs: 4,
    shapes: &[[1, 1, 2], [1, 1, 4]],
    variations: variation::NONE,
};

pub(super) const VARIED: Family = Family {
    nodes: &[&[3]],
    guarantees: &[[0, 2]],
    gangs: 2,
    shapes: &[[2, 2, 1], [2, 1, 1]],
    variations: variation::ALL,
};

pub(super) const WIDE_VARIED: Family = Family { variations: variation::ALL, ..SMALL_PAIRS };

pub(super) fn cpus(count: u32) -> Resources {
    [(ResourceName::CPU, Quantity(u128::from(count) * 1000))]
        .into_iter()
        .filter(|_| count > 0)
        .collect()
}

impl Family {
    /// The oldest gang is always in `a`.
    pub fn len(&self) -> usize {
        let settings = self.nodes.len() * self.guarantees.len() * self.variations.len().max(1);
        settings * (self.shapes.len() * 4).pow(self.gangs) / 2
    }

    /// How many of the family's clusters this one stands for, if a scheduler does no more with
    /// priorities than to compare them. That in which all gangs have 0 is then that in which all have 1.
    pub fn stands_for(&self, cluster: &Scenario) -> usize {
        let gangs = &cluster.gangs[..self.gangs as usize];
        let all_have = |priority| gangs.iter().all(|gang| gang.priority == priority);
        1 + usize::from(all_have(0)) - usize::from(all_have(1))
    }

    /// How many clusters in a row differ only in their variation and in their last gangs' shapes. A
    /// scheduler is in the same states in these until it sees the difference.
    pub fn batch_size(&self) -> usize {
        let size = |gangs| self.variations.len().max(1) * self.shapes.len().pow(gangs);
        (1..=self.gangs).map(size).rfind(|size| *size <= LARGEST_BATCH).unwrap_or(size(0))
    }

    pub fn cluster(&self, number: usize, bounds: Bounds) -> Scenario {
        let mut digits = number;
        let mut choose = |among: usize| {
            let choice = digits % among;
            digits /= among;
            choice
        };
        let variation = self.variations.get(choose(self.variations.len().max(1)));
        let mut shapes: Vec<_> = (0..self.gangs).map(|_| choose(self.shapes.len())).collect();
        let node = |(at, size): (usize, &u32)| NodeSpec {
            name: format!("n{at}").as_str().into(),
            allocatable: cpus(*size),
            ..NodeSpec::default()
        };
        let queue = |(name, size): (&str, u32)| Queue {
            name: name.into(),
            guaranteed: cpus(size),
            ..Queue::default()
        };
        let gang = |at: u32| {
            let [count, min, size] = self.shapes[shapes.pop().unwrap_or_default()];
            GangSpec {
                name: format!("g{at}").as_str().into(),
                queue: Some(["a", "b"][choose(if at == 0 { 1 } else { 2 })].into()),
                priority: choose(2) as i32,
                min: Some(min),
                members: vec![MemberSpec { count, requests: cpus(size), ..MemberSpec::default() }],
                arrives: Arrival::AnyTime,
                ..GangSpec::default()
            }
        };
        let gangs = (0..self.gangs).map(gang).collect();
        let nodes = self.nodes[choose(self.nodes.len())].iter().enumerate().map(node).collect();
        let guarantees = self.guarantees[choose(self.guarantees.len())];
        let queues = ["a", "b"].into_iter().zip(guarantees).map(queue).collect();
        let mut cluster = Scenario {
            name: format!("cluster-{number}"),
            nodes,
            queues,
            gangs,
            bounds,
            ..Scenario::default()
        };
        if let Some((_, variation)) = variation {
            variation(&mut cluster);
        }
        cluster
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, guarantees, gangs, shapes, variations } = self;
        write!(
            f,
            "every cluster with nodes of {nodes:?} cpu, two queues guaranteed {guarantees:?}, and {gangs} gangs of \
             priority 0 or 1 with [members, minimum, cpu] in {shapes:?}, the oldest in the first queue"
        )?;
        let names: Vec<_> = variations.iter().map(|(name, _)| *name).collect();
        if names.is_empty() { Ok(()) } else { write!(f, ", under each of: {}", names.join(", ")) }
    }
}
