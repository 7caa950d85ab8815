//! Choosing among victims that the rule holds equal, by the work that is lost with them.

use std::collections::BTreeMap;

use quiesce_api::{Quantity, Text};

use super::Accounting;
use super::candidates::Candidate;
use super::victims::with_their_surplus;
use crate::engine::cache::{Cache, Horizon, MemberSet};

/// What some victims cost: first the dearest tier among them, then their work, then their pods.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Loss {
    tier: usize,
    work: u128,
    pods: usize,
}

impl Loss {
    pub fn of(cache: &Cache, victims: &[&Candidate]) -> Self {
        let pods = || victims.iter().flat_map(|unit| unit.evicted());
        Self {
            tier: victims.iter().map(|unit| unit.tier).max().unwrap_or(0),
            work: pods().map(|uid| cache.work(uid)).sum(),
            pods: pods().count(),
        }
    }
}

/// Orders each tier by the work that a unit loses for each part that it frees of what is needed.
/// A large gang that has just started can then go before a small one, unless little is needed.
pub(super) fn least_work_first(
    accounting: &mut Accounting,
    members: &MemberSet,
    candidates: &mut [&Candidate],
) {
    if !accounting.cache().knows_the_time() {
        return;
    }
    let (deficit, cache) = (accounting.deficit(&members.size), accounting.cache());
    let lacking = if deficit.is_empty() { &members.size } else { &deficit };
    let (resource, Quantity(needed)) = cache.nodes().scarcest(lacking);
    let price = |unit: &&Candidate| {
        let (work, freed) = unit.stake(cache);
        let freed = freed.get(&resource).0.min(needed);
        work.saturating_mul(needed).checked_div(freed).unwrap_or(u128::MAX)
    };
    for tier in candidates.chunk_by_mut(|a, b| a.tier == b.tier).filter(|tier| tier[0].tier > 0) {
        tier.sort_by_cached_key(price);
    }
}

/// The label of a domain that all of the members must share.
pub(super) fn common_domain(members: &MemberSet) -> Option<Text> {
    let mut domains = members.pods[0].topology.required_domains();
    let common = domains.find(|domain| {
        members.pods.iter().all(|pod| pod.topology.required_domains().any(|it| it == *domain))
    });
    Some(common?.label)
}

/// For each domain that the members could get, the candidates that are in it. The domain comes
/// first that is cheapest to free, as far as sums can tell.
pub(super) fn by_domain<'c>(
    accounting: &mut Accounting,
    members: &MemberSet,
    candidates: &[&'c Candidate],
    most: usize,
) -> Vec<Vec<&'c Candidate>> {
    let Some(label) = common_domain(members) else { return Vec::new() };
    let cache = accounting.cache();
    let (resource, Quantity(needed)) = cache.nodes().scarcest(&members.size);
    // What each candidate frees in each domain, by its position.
    let mut domains = BTreeMap::<Text, BTreeMap<usize, u128>>::new();
    for (at, unit) in candidates.iter().enumerate() {
        for info in unit.pods.iter().map(|uid| cache.pod(uid)) {
            let node = info.node(Horizon::Later).and_then(|name| cache.nodes().get(name));
            if let Some(value) = node.and_then(|(node, _)| node.labels.get(&label)) {
                let freed = domains.entry(value.clone()).or_default().entry(at).or_default();
                *freed += info.pod.requests.get(&resource).0;
            }
        }
    }
    let mut estimates = Vec::new();
    for (value, units) in &domains {
        let mut free = accounting.free_in(&label, value, &resource);
        let mut victims = Vec::new();
        for (at, freed) in units {
            victims.push(candidates[*at]);
            free += freed;
            if free >= needed {
                estimates.push((Loss::of(accounting.cache(), &victims), *at, units));
                break;
            }
        }
    }
    estimates.sort_by_key(|(loss, last, _)| (*loss, *last));
    let inside = |(.., units): &(_, _, &BTreeMap<usize, u128>)| {
        with_their_surplus(candidates, |at| units.contains_key(&at))
    };
    estimates.iter().take(most).map(inside).collect()
}
