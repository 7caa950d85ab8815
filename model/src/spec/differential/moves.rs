//! Seeded starts and claims. Most are nearly right, so that each clause is at times the only one
//! that refuses a move.

use quiesce_api::{Action, Place, PodRef, Rule, Victim};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use crate::spec::cache::Cache;
use crate::spec::cache::pod::Horizon;
use crate::spec::eviction::{claim, objections};
use crate::spec::unit::{Unit, unit_gained};

const STARTS: usize = 2;
const CLAIMS: usize = 3;

/// What a gang would place, or any of its members.
fn members(cache: &Cache, rng: &mut ChaCha8Rng, likely: &[Vec<PodRef>]) -> Option<Vec<PodRef>> {
    if rng.random_bool(0.8) {
        return likely.choose(rng).cloned();
    }
    let first = cache.pods.values().filter(|cached| cached.is_pending()).choose(rng)?;
    let mut pods = Vec::new();
    for cached in cache.pods_of(first.pod.gang()?) {
        if cached == first || rng.random_bool(if cached.is_pending() { 0.6 } else { 0.05 }) {
            pods.push(cached.pod.reference());
        }
    }
    Some(pods)
}

fn anywhere(cache: &Cache, rng: &mut ChaCha8Rng, pods: &[PodRef]) -> Vec<Place> {
    let place = |pod: &PodRef| {
        let claimed = cache.pods[&pod.uid].claimed.as_ref().filter(|_| rng.random_bool(0.9));
        let node = claimed.or_else(|| cache.nodes.keys().choose(rng)).unwrap();
        Place { pod: pod.clone(), node: node.clone() }
    };
    pods.iter().map(place).collect()
}

fn start(cache: &Cache, rng: &mut ChaCha8Rng, pods: &[PodRef]) -> Action {
    let found = rng.random_bool(0.6).then(|| cache.placements(pods, cache.load(Horizon::Now), 1));
    let places = found.and_then(|mut found| found.pop());
    Action::Bind { places: places.unwrap_or_else(|| anywhere(cache, rng, pods)) }
}

/// Takes units in a random order until the members fit.
fn claim_for(cache: &Cache, rng: &mut ChaCha8Rng, pods: &[PodRef]) -> Option<Action> {
    let counted = cache.with_placed(pods);
    let units = cache.units_for_claim(&counted, pods);
    let claimant = unit_gained(&units, pods)?;
    let mut candidates: Vec<&Unit> = units.iter().collect();
    candidates.shuffle(rng);
    if rng.random_bool(0.9) {
        candidates.retain(|unit| unit.rank.gang != claimant.rank.gang);
    }
    if rng.random() {
        candidates.sort_by_key(|unit| objections(claimant, unit).len());
    }

    let seating = |taken: &[&Unit]| {
        let emptied = cache.after(&claim(claimant, taken, Vec::new()));
        emptied.placements(pods, emptied.later_load(pods, false), 1).pop()
    };
    let (mut taken, mut places): (Vec<&Unit>, _) = (Vec::new(), seating(&[]));
    for unit in candidates {
        if places.is_some() && rng.random_bool(0.85) {
            break;
        }
        let whole = unit.takes_the_gang && rng.random_bool(0.9);
        let goes = |it: &Unit| it.rank == unit.rank || whole && it.rank.gang == unit.rank.gang;
        taken.retain(|it| !goes(it));
        taken.extend(units.iter().filter(|it| goes(it)));
        places = seating(&taken);
    }
    let places = places.filter(|_| rng.random_bool(0.95));
    let mut action = claim(claimant, &taken, places.unwrap_or_else(|| anywhere(cache, rng, pods)));
    if let Action::Claim { victims, displaced, .. } = &mut action {
        // Lean has one list for both, and evicts whichever of them is bound.
        let is_bound = |pod: &mut PodRef| cache.pods[&pod.uid].node(Horizon::Now).is_some();
        let bound = displaced.extract_if(.., is_bound);
        victims.extend(bound.map(|pod| Victim { pod, rule: Rule::Preemption }));
        let mut idle = counted.pods.values().filter(|cached| cached.node(Horizon::Later).is_none());
        match rng.random_range(0..40) {
            0 => _ = victims.pop(),
            1 => displaced.extend(idle.next().map(|cached| cached.pod.reference())),
            _ => {}
        }
    }
    Some(action)
}

/// Some starts, then some claims.
pub(super) fn sample(cache: &Cache, rng: &mut ChaCha8Rng) -> Vec<Action> {
    let (mut starting, mut starving) = (Vec::new(), Vec::new());
    for set in cache.pending_sets() {
        if set.starving {
            starving.push(set.pods.clone());
        }
        starting.push(set.pods);
    }
    for claim in cache.gangs().iter().flat_map(|gang| gang.claims()) {
        starting.push(claim.iter().map(|cached| cached.pod.reference()).collect());
    }

    let mut actions = Vec::new();
    for at in 0..STARTS + CLAIMS {
        let likely = if at < STARTS { &starting } else { &starving };
        let Some(pods) = members(cache, rng, likely) else { continue };
        let pools = cache.in_each_pool(&pods);
        let cache = pools.choose(rng).filter(|_| rng.random_bool(0.9)).map_or(cache, |it| it);
        let action = match at < STARTS {
            true => Some(start(cache, rng, &pods)),
            false => claim_for(cache, rng, &pods),
        };
        actions.extend(action.filter(|action| !actions.contains(action)));
    }
    actions
}
