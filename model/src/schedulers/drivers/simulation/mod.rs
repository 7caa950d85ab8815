//! Whether a loop lasts by itself.
//!
//! The checker knows no clock, so a loop that it finds may need an exit or a placement to fall just
//! so on every lap. Here the rules run against a clock, with random latencies and choices, in
//! search of ordinary exit times under which the evictions go on.

mod plan;
mod run;

use std::collections::BTreeSet;

use quiesce_api::manifest::{Reaction, Workload};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) use self::plan::Plan;
use self::plan::UNIFORM_PLANS;
pub(super) use self::run::REQUEUE_MS;
use self::run::Run;
use crate::schedulers::model::{Granularity, Model};

const PLANS: usize = 1000;
/// How often a plan is run.
pub(crate) const RUNS: u32 = 20;
/// A run has lasted once this many scheduling cycles have evicted since the last arrival.
const LAPS: usize = 60;
/// A quick search tries so many of the uniform plans, each for so many laps.
const QUICK_PLANS: usize = 12;
const QUICK_LAPS: usize = 8;

/// The plan under which the evictions last most often, and in how many runs, if they ever do. After
/// the uniform plans, every other one is the most promising so far with one thing changed.
pub(super) fn best_plan<M: Model>(model: &M) -> Option<(Plan, u32)> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let (mut tried, mut best) = (BTreeSet::new(), None::<(Plan, u32)>);
    // The plan whose first run went furthest, and how many laps that was.
    let mut lead = None::<(Plan, usize)>;
    for number in (0..PLANS).take_while(|_| !model.truncation().is_late()) {
        let mut plan = Plan::draw(model, number, &mut random);
        let promising = best.as_ref().map(|it| &it.0).or(lead.as_ref().map(|it| &it.0));
        if let Some(promising) = promising.filter(|_| number >= UNIFORM_PLANS && number % 2 == 1) {
            let tie = M::GRANULARITY == Granularity::Workloads && best.is_some() && random.random();
            plan = match tie {
                true => promising.with_other_uids(&mut random),
                false => promising.with_part_of(plan, &mut random),
            };
        }
        if !tried.insert(plan.clone()) {
            continue;
        }
        let laps = Run::new(model, &plan, &mut random).laps(LAPS);
        if lead.as_ref().is_none_or(|(_, furthest)| laps >= *furthest) {
            lead = Some((plan.clone(), laps));
        }
        let to_beat = best.as_ref().map_or(0, |(_, lasted)| *lasted);
        match (laps == LAPS).then(|| plan.lasts_more_than(to_beat, model, &mut random)).flatten() {
            Some(RUNS) => return Some((plan.with_fewest_uids(model, &mut random), RUNS)),
            Some(lasted) => best = Some((plan, lasted)),
            None => {}
        }
    }
    best
}

/// Whether the evictions go on in one of a few short runs. For many pods that is much quicker than
/// a search, but it clears nothing.
pub(crate) fn finds_loop_quickly(model: &impl Model) -> bool {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    (0..QUICK_PLANS).any(|number| {
        let plan = Plan::draw(model, 2 * number, &mut random);
        let run = Run::new(model, &plan, &mut random).with_queues_of_any_age();
        run.laps(QUICK_LAPS) == QUICK_LAPS
    })
}

/// At which restart a workload fails. One that may restart for as many laps as make a loop steady
/// counts as restarting for ever.
pub(crate) fn max_retry(workload: &Workload) -> Option<u16> {
    let restarts = workload.roles.iter().any(|role| role.on_eviction != Reaction::ReplacePod);
    u16::try_from(workload.retries).ok().filter(|most| restarts && usize::from(*most) < LAPS)
}
