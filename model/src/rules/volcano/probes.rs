//! Small sets of jobs for queues that came without any.

use std::collections::BTreeSet;

use quiesce_api::manifest::{Dialect, Located, Manifests, Workload, volcano};
use quiesce_api::{Quantity, ResourceName, Resources};

use crate::rules::part::{Probes, choose_pairs, probe};

const MOST_PAIRS: usize = 10;
const MOST_NODES: usize = 3;

/// Replicas, and how many of them are the minimum.
const SHAPES: [(u32, u32); 5] = [(1, 1), (2, 1), (2, 2), (3, 1), (3, 3)];

/// Keeps the first few nodes, and that part of every queue's amounts, since a few small jobs
/// cannot fill more. Returns whether anything changed.
pub(in crate::rules) fn scale_down(manifests: &mut Manifests) -> bool {
    let whole: Resources = manifests.nodes.iter().map(|node| &node.allocatable).sum();
    if manifests.nodes.len() <= MOST_NODES {
        return false;
    }
    let resource = contested(manifests);
    manifests
        .nodes
        .sort_by_key(|node| (node.cordoned, std::cmp::Reverse(node.allocatable.get(&resource))));
    manifests.nodes.truncate(MOST_NODES);
    let kept: Resources = manifests.nodes.iter().map(|node| &node.allocatable).sum();
    for queue in &mut manifests.volcano.queues {
        let queue = &mut queue.value;
        for amounts in [&mut queue.guarantee, &mut queue.deserved, &mut queue.capability] {
            let scaled = |(name, amount): (&ResourceName, Quantity)| {
                let part = amount.0.saturating_mul(kept.get(name).0).checked_div(whole.get(name).0);
                (name.clone(), part.map_or(amount, Quantity))
            };
            *amounts = amounts.iter().map(scaled).collect();
        }
    }
    true
}

/// The resource that jobs ask for: an accelerator if there is one, else processor time.
fn contested(manifests: &Manifests) -> ResourceName {
    let offered = manifests.nodes.iter().flat_map(|node| node.allocatable.positive());
    offered
        .map(|(name, _)| name)
        .find(|name| name.as_str().ends_with("gpu"))
        .cloned()
        .unwrap_or(ResourceName::CPU)
}

pub(in crate::rules) fn probes(manifests: &Manifests) -> Probes {
    let kind = |queue: &volcano::Queue| {
        format!(
            "{:?}",
            (queue.reclaimable, queue.open, queue.guarantee.is_empty(), queue.deserved.is_empty())
        )
    };
    let settings = |q: &volcano::Queue| {
        format!("{:?}", (kind(q), q.weight, q.priority, &q.guarantee, &q.deserved, &q.capability))
    };
    let (settings, kinds): (Vec<_>, Vec<_>) =
        manifests.volcano.queues.iter().map(|q| (settings(q), kind(q))).unzip();
    let (mut pairs, different) = choose_pairs(&settings, &kinds, MOST_PAIRS);
    let bounds = format!(
        "2 jobs of up to 3 pods, sized from the nodes' and queues' {}, on {} nodes, in the first queue and in {} of {different} different pairs of queues",
        contested(manifests),
        manifests.nodes.len(),
        pairs.len(),
    );
    pairs.push((0, 0));
    let mut all: Vec<_> = pairs.into_iter().flat_map(|pair| sets(manifests, pair)).collect();
    all.sort_by_key(|set| set.iter().map(|job| job.size()).sum::<u64>() > 2);
    Probes { bounds, shortfall: None, sets: Box::new(all.into_iter()) }
}

/// Every set of one job in each of two queues. In a single queue, priorities differ too.
fn sets(manifests: &Manifests, (a, b): (usize, usize)) -> Vec<Vec<Located<Workload>>> {
    let (queues, resource) = (&manifests.volcano.queues, contested(manifests));
    let node =
        manifests.nodes.iter().map(|node| node.allocatable.get(&resource).0).max().unwrap_or(0);
    let deserved = [a, b].map(|queue| queues[queue].deserved.get(&resource).0);
    let sizes = [node, node * 2 / 3, node / 2, node / 3].into_iter().chain(deserved);
    let sizes: BTreeSet<_> = sizes.filter(|size| (1..=node).contains(size)).collect();
    let jobs = |queue: usize, priority: i32| {
        let name = queues[queue].origin.of(&queues[queue].name);
        let job = |(size, (replicas, min)): (u128, (u32, u32))| {
            let requests = [(resource.clone(), Quantity(size))].into_iter().collect();
            let mut job = probe(name.clone(), Dialect::Volcano, priority, replicas, requests);
            (job.min, job.awaits_admission) = (min, true);
            job.min_resources = Some(job.minimum_requests());
            job
        };
        sizes
            .iter()
            .flat_map(|size| SHAPES.map(|shape| (*size, shape)))
            .map(job)
            .collect::<Vec<_>>()
    };
    let (firsts, seconds) =
        (jobs(a, 0), [jobs(b, 0), if a == b { jobs(b, 1) } else { Vec::new() }].concat());
    let sets = firsts
        .iter()
        .flat_map(|first| seconds.iter().map(|second| vec![first.clone(), second.clone()]));
    let mut sets: Vec<_> = sets.collect();
    sets.sort_by_key(|set| set.iter().map(|job| job.size()).sum::<u64>());
    sets
}
