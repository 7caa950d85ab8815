//! Which states of the scheduler are kept in full.

use std::sync::Arc;

use foldhash::fast::FixedState;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, UnitWeighter};

use crate::scenario::Scenario;

/// Roughly how many bytes the cached states take.
const CACHE_BYTES: usize = 512 << 20;
/// Roughly what a state takes with its judge, and what each object of the scenario adds.
const STATE_BYTES: usize = 24_000;
const OBJECT_BYTES: usize = 700;
/// A breadth-first search needs a state soon after it was found, and then seldom again. So most of
/// the room goes to new states, and only this part to those that are used often.
const HOT_PART: f64 = 0.1;

pub(super) type StateCache<T> = Cache<u32, Arc<T>, UnitWeighter, FixedState>;

pub(super) fn capacity_for(scenario: &Scenario) -> usize {
    let pods: usize = scenario.gangs.iter().map(|gang| gang.size() as usize).sum();
    let objects = pods + scenario.nodes.len() + scenario.queues.len() + scenario.gangs.len();
    CACHE_BYTES / (STATE_BYTES + objects * OBJECT_BYTES)
}

pub(super) fn with_capacity<T>(states: usize) -> StateCache<T> {
    let options = OptionsBuilder::new()
        .estimated_items_capacity(states)
        .weight_capacity(states as u64)
        .hot_allocation(HOT_PART)
        .build()
        .expect("the capacity is set");
    Cache::with_options(options, UnitWeighter, FixedState::default(), DefaultLifecycle::default())
}
