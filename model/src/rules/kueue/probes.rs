//! Small sets of workloads for ClusterQueues that came without any.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::kueue::ClusterQueue;
use quiesce_api::manifest::{Dialect, Located, ManifestError, Manifests, Workload};
use quiesce_api::{Quantity, ResourceName, Resources};

use super::input::preempts;
use super::quota::Setup;
use crate::rules::part::{Probes, choose_pairs, probe};

const MOST_PAIRS: usize = 25;

pub(in crate::rules) fn probes(tree: &Manifests, most_pairs: usize) -> Probes {
    let queues = &tree.kueue.queues;
    let kind = |queue: &Located<ClusterQueue>| {
        let quotas = &queue.pool.quotas;
        let limits = (
            quotas.iter().any(|q| q.borrowing_limit.is_some()),
            quotas.iter().any(|q| q.lending_limit.is_some()),
        );
        format!(
            "{:?}",
            (
                queue.strict,
                queue.within_queue,
                queue.reclaim,
                queue.borrow_up_to.is_some(),
                limits,
                queue.pool.weight == 0
            )
        )
    };
    let settings = |queue: &Located<ClusterQueue>| {
        format!(
            "{:?}",
            (
                kind(queue),
                queue.borrow_up_to,
                &queue.pool.parent,
                &queue.pool.quotas,
                queue.pool.weight
            )
        )
    };
    let (settings, kinds): (Vec<_>, Vec<_>) =
        queues.iter().map(|queue| (settings(queue), kind(queue))).unzip();
    let (mut pairs, different) = choose_pairs(&settings, &kinds, most_pairs.min(MOST_PAIRS));
    let covered = match pairs.len() {
        0 => "the one queue".to_owned(),
        tried if tried == different => "every pair of queues".to_owned(),
        tried => format!(
            "{tried} of {different} different pairs of queues, at least one for each combination of policies"
        ),
    };
    pairs.extend(pairs.is_empty().then_some((0, 0)));
    pairs.retain(|(a, b)| preempts(&queues[*a]) || preempts(&queues[*b]));
    let mut tree = tree.clone();
    tree.workloads.clear();
    let rounds: Vec<_> = [2, 3].iter().flat_map(|n| pairs.iter().map(|pair| (*pair, *n))).collect();
    let of_round = move |(pair, count)| sets(&tree, pair, count).unwrap_or_default();
    Probes {
        bounds: format!("up to 3 workloads of 2 priorities, sized from the quotas, in {covered}"),
        shortfall: None,
        sets: Box::new(rounds.into_iter().flat_map(of_round)),
    }
}

/// Every set of `count` workloads, two or three, whose sizes follow from the two queues' quotas.
fn sets(
    tree: &Manifests,
    (a, b): (usize, usize),
    count: usize,
) -> Result<Vec<Vec<Located<Workload>>>, ManifestError> {
    let setup = Setup::new(tree)?;
    let queues = &tree.kueue.queues;
    let extents: BTreeMap<_, _> =
        [a, b].map(|queue| (queue, setup.extents(&tree.kueue, queue))).into();
    let shared = |resource: &&ResourceName| {
        **resource != ResourceName::PODS
            && extents.values().all(|of| of.get(*resource).is_some_and(|(_, most)| *most > 0))
    };
    let resources: Vec<_> = extents[&a].keys().filter(shared).collect();
    let low =
        [a, b].iter().filter_map(|queue| queues[*queue].borrow_up_to).min().unwrap_or(0).min(0);
    let kinds = |sizes: &dyn Fn(usize) -> BTreeSet<Resources>| {
        let of_queue = |queue: &usize| {
            let name = queues[*queue].origin.of(&queues[*queue].pool.name);
            let of_size = move |size: Resources| {
                [low, low + 1].map(|p| probe(name.clone(), Dialect::Kueue, p, 1, size.clone()))
            };
            sizes(*queue).into_iter().flat_map(of_size)
        };
        extents.keys().flat_map(of_queue).collect::<Vec<_>>()
    };
    let amount = |resource: &ResourceName, amount| (resource.clone(), Quantity(amount));

    let mut families = Vec::new();
    for resource in &resources {
        families.push(kinds(&|queue| {
            let most = extents[&queue][*resource].1;
            let quotas = extents.values().map(|of| of[*resource].0);
            let sizes = quotas.flat_map(|quota| [quota, most.saturating_sub(quota)]).chain([
                most / 3,
                most / 2,
                most - most / 3,
                most,
            ]);
            sizes
                .filter(|size| (1..=most).contains(size))
                .map(|size| [amount(resource, size)].into_iter().collect())
                .collect()
        }));
    }
    for two in resources.windows(2) {
        families.push(kinds(&|queue| {
            let part = |at: usize, halves: u128| {
                amount(two[at], (extents[&queue][two[at]].1 * halves / 2).max(1))
            };
            let size =
                |of: &[(usize, u128)]| of.iter().map(|(at, halves)| part(*at, *halves)).collect();
            [size(&[(0, 1)]), size(&[(1, 1)]), size(&[(0, 1), (1, 1)]), size(&[(0, 2), (1, 2)])]
                .into()
        }));
    }

    let mut sets = Vec::new();
    for kinds in &families {
        for (i, first) in kinds.iter().enumerate() {
            for (j, second) in kinds.iter().enumerate().skip(i) {
                sets.push(vec![first, second]);
                sets.extend(kinds[j..].iter().map(|third| vec![first, second, third]));
            }
        }
    }
    // Raising every priority changes nothing but for the threshold, which the low one meets.
    sets.retain(|set| set.len() == count && set.iter().any(|workload| workload.priority == low));
    Ok(sets.into_iter().map(|set| set.into_iter().cloned().collect()).collect())
}
