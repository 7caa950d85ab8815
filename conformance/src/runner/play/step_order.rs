//! Which step comes next: the trace's, or else the one that has waited longest.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use quiesce_api::Timer;
use quiesce_model::{Origin, PodId, Step};

use crate::runner::clock::Clock;
use crate::trace::{Trace, write_of};

/// A step that has been possible for this many steps is taken, even a timer. That makes every
/// cycle fair: no scheduler is blamed for a loop which something withheld from it would have ended.
const FAIRNESS_BOUND: u32 = 64;

pub(super) struct StepOrder<'a> {
    order: Cow<'a, [Step]>,
    /// How many steps of `order` have had their turn.
    done: usize,
    repeat: &'a [Step],
    /// The position in `repeat`.
    position: usize,
    /// For how many steps each possible step has been passed over. A fault need never happen.
    waiting: BTreeMap<Step, u32>,
}

impl<'a> StepOrder<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let (order, repeat) = (Cow::from(&trace.order), &trace.repeat);
        Self { order, done: 0, repeat, position: 0, waiting: BTreeMap::new() }
    }

    /// Goes on as if the trace's order had this step too.
    pub fn extend(&mut self, step: Step) {
        self.order.to_mut().push(step);
    }

    /// Picks one of the possible steps, or none if the run is at rest.
    pub fn next(&mut self, possible: &[Step], clock: &Clock) -> Option<Step> {
        let fair = || possible.iter().filter(|step| step.origin() != Origin::Fault);
        let step = if matches!(possible.first(), Some(Step::Decide(_))) {
            self.choice(possible)
        } else {
            let age = |step| self.waiting.get(step).map_or(0, |age| age + 1);
            self.waiting = fair().map(|step| (step.clone(), age(step))).collect();
            // Nothing waits for demand to be forgotten, and its timer takes minutes.
            let urgent = fair().filter(|step| !matches!(step, Step::Fire(Timer::Forget(_))));
            let oldest = urgent.rev().max_by_key(|step| self.waiting[step]);
            let overdue = oldest.filter(|step| self.waiting[step] >= FAIRNESS_BOUND);
            self.ordered(possible).or(overdue).or_else(|| self.repeated(possible)).or_else(|| {
                fair().min_by_key(|step| match step {
                    Step::Fire(timer) => (2, clock.deadline(timer)),
                    _ if step.origin() == Origin::Script => (1, 0),
                    _ => (0, u64::from(u32::MAX - self.waiting[step])),
                })
            })
        }?;
        self.waiting.remove(step);
        Some(step.clone())
    }

    /// Only the model's own subjects leave choices open. The trace makes them if it can.
    fn choice<'p>(&mut self, possible: &'p [Step]) -> Option<&'p Step> {
        let next = self.order.get(self.done).or(self.repeat.get(self.position));
        let Some(chosen) = possible.iter().find(|step| Some(*step) == next) else {
            return possible.first();
        };
        if self.done < self.order.len() {
            self.done += 1;
        } else {
            self.position = (self.position + 1) % self.repeat.len();
        }
        Some(chosen)
    }

    fn ordered<'p>(&mut self, possible: &'p [Step]) -> Option<&'p Step> {
        self.order[self.done..].iter().find_map(|step| {
            self.done += 1;
            nearest(step, possible)
        })
    }

    fn repeated<'p>(&mut self, possible: &'p [Step]) -> Option<&'p Step> {
        (0..self.repeat.len()).find_map(|_| {
            let step = &self.repeat[self.position];
            self.position = (self.position + 1) % self.repeat.len();
            nearest(step, possible)
        })
    }
}

impl Hash for StepOrder<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.done, self.position, &self.waiting).hash(hasher);
    }
}

/// The step itself or, since this scheduler may have chosen another node or victim than the one
/// that the trace was made with, the same thing happening to the same member or to any.
fn nearest<'p>(step: &Step, possible: &'p [Step]) -> Option<&'p Step> {
    let kind = |step| (discriminant(step), write_of(step).map(discriminant));
    let alike = || possible.iter().filter(|other| kind(other) == kind(step));
    alike().find(|other| *other == step).or_else(|| {
        let slot = slot_of(step)?;
        alike().find(|other| slot_of(other) == Some(slot)).or_else(|| alike().next())
    })
}

fn slot_of(step: &Step) -> Option<u16> {
    match step {
        Step::Exit(pod)
        | Step::End(pod)
        | Step::Overstay(pod)
        | Step::Join(pod)
        | Step::Collect(pod)
        | Step::Complete(pod)
        | Step::DeletePod(pod)
        | Step::SucceedPod(pod)
        | Step::FailPod(pod) => Some(pod.slot),
        _ => Some(PodId::of(&write_of(step)?.pod()?.uid)?.slot),
    }
}
