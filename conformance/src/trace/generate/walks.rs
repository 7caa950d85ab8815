//! Further traces, generated from the model to cover its transitions.

use std::collections::{BTreeSet, HashSet};
use std::mem::{Discriminant, discriminant};

use quiesce_api::Write;
use quiesce_model::scenario::Situation;
use quiesce_model::{Machines, Origin, Run, Step};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::trace::{Trace, write_of};

const LONGEST_WALK: usize = 80;

/// A kind of step, the kind of write that it is about, and the situations that it is taken in.
type Transition = (Discriminant<Step>, Option<Discriminant<Write>>, [bool; Situation::ALL.len()]);

/// Traces that were generated from one trace, and how much of its scenario they cover.
///
/// A transition is a kind of step, about a kind of write, in a set of [`Situation`]s.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Generated {
    /// The walks that were kept.
    pub traces: Vec<Trace>,
    /// How many transitions they take.
    pub taken: usize,
    /// How many were possible in some state that a walk came to. Other states may have more.
    pub offered: usize,
}

impl Generated {
    /// The most walks through one trace that can be asked for by name, or on the command line.
    pub const MOST_WALKS: u32 = 10_000;
}

#[derive(Default)]
struct Coverage {
    taken: HashSet<Transition>,
    offered: HashSet<Transition>,
}

/// Walks the specification through the trace's scenario, within its bounds and with its faults, and
/// keeps each walk that takes a transition which no earlier one took. A walk takes such a
/// transition where it can, and goes on at random where it cannot.
///
/// The walks are seeded, so the result is the same every time.
pub fn generate(trace: &Trace, walks: u32) -> Generated {
    let mut coverage = Coverage::default();
    let mut traces = Vec::new();
    for seed in 1..=walks {
        let before = coverage.taken.len();
        let order = walk(trace, seed, &mut coverage);
        if coverage.taken.len() > before {
            let mut walked = Trace { order, repeat: Vec::new(), ..trace.clone() };
            walked.scenario.name = format!("{}-walk-{seed}", trace.name());
            traces.push(walked);
        }
    }
    Generated { traces, taken: coverage.taken.len(), offered: coverage.offered.len() }
}

/// The walk of this name through one of the traces. It depends on the walks before it, so those
/// are taken again.
pub(crate) fn walk_named(name: &str, traces: &[Trace]) -> Option<Trace> {
    let (base, number) = name.rsplit_once("-walk-")?;
    let base = traces.iter().find(|trace| trace.name() == base)?;
    let walks = number.parse().ok().filter(|walks| *walks <= Generated::MOST_WALKS)?;
    generate(base, walks).traces.pop().filter(|walk| walk.name() == name)
}

fn walk(trace: &Trace, seed: u32, coverage: &mut Coverage) -> Vec<Step> {
    let mut random = ChaCha8Rng::seed_from_u64(seed.into());
    let mut order = Vec::new();
    let mut scenario = trace.scenario.clone();
    scenario.bounds.batching = false;
    let Ok(mut run) = Run::new(&scenario, &Machines::new(), &BTreeSet::new()) else {
        return order;
    };
    while order.len() < LONGEST_WALK {
        let situations = Situation::ALL.map(|situation| run.shows(situation));
        let transition =
            |step: &Step| (discriminant(step), write_of(step).map(discriminant), situations);
        let is_new = |step: &Step| !coverage.taken.contains(&transition(step));
        let is_no_fault = |step: &Step| step.origin() != Origin::Fault;
        let mut steps = run.steps();
        coverage.offered.extend(steps.iter().map(transition));
        if steps.iter().any(is_new) {
            steps.retain(is_new);
        } else if steps.iter().any(is_no_fault) && random.random_ratio(3, 4) {
            // Faults are many, and at even odds their budget would be spent before anything
            // happens.
            steps.retain(is_no_fault);
        }
        if steps.is_empty() {
            break;
        }
        let step = steps.swap_remove(random.random_range(0..steps.len()));
        coverage.taken.insert(transition(&step));
        run.take(&step);
        order.push(step);
    }
    order
}
