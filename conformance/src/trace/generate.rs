//! Further traces, generated from the model to cover its transitions.

use std::collections::{BTreeSet, HashSet};
use std::mem::{Discriminant, discriminant};

use quiesce_api::Write;
use quiesce_model::scenario::Situation;
use quiesce_model::{Machines, Origin, Run, Step};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Trace;
use crate::play::write_of;

const LONGEST_WALK: usize = 80;

/// A kind of step, the kind of write that it is about, and the situations that it is taken in.
type Transition = (Discriminant<Step>, Option<Discriminant<Write>>, [bool; Situation::ALL.len()]);

/// Walks the specification through the trace's scenario at random, within its bounds and with its
/// faults, and keeps each walk that takes a transition which no earlier one took.
///
/// The walks are seeded, so the result is the same every time.
pub fn generate(trace: &Trace, walks: u32) -> Vec<Trace> {
    let mut covered = HashSet::new();
    let mut traces = Vec::new();
    for seed in 1..=walks {
        let before = covered.len();
        let order = walk(trace, seed, &mut covered);
        if covered.len() > before {
            let mut walked = Trace { order, repeat: Vec::new(), ..trace.clone() };
            walked.scenario.name = format!("{}-walk-{seed}", trace.name());
            traces.push(walked);
        }
    }
    traces
}

fn walk(trace: &Trace, seed: u32, covered: &mut HashSet<Transition>) -> Vec<Step> {
    let mut random = ChaCha8Rng::seed_from_u64(seed.into());
    let mut order = Vec::new();
    let Ok(mut run) = Run::new(&trace.scenario, &Machines::new(), &BTreeSet::new()) else {
        return order;
    };
    while order.len() < LONGEST_WALK {
        // Faults are many, and at even odds their budget would be spent before anything happens.
        let mut steps = run.steps();
        if steps.iter().any(|step| step.origin() != Origin::Fault) && random.random_ratio(3, 4) {
            steps.retain(|step| step.origin() != Origin::Fault);
        }
        if steps.is_empty() {
            break;
        }
        let step = steps.swap_remove(random.random_range(0..steps.len()));
        let situations = Situation::ALL.map(|situation| run.shows(situation));
        covered.insert((discriminant(&step), write_of(&step).map(discriminant), situations));
        run.take(&step);
        order.push(step);
    }
    order
}
