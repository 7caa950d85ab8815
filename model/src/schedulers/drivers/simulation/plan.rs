//! The order of arrivals and the delays of one simulated loop.

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::run::Run;
use super::{LAPS, RUNS};
use crate::schedulers::model::{Granularity, Model};

/// The first plans give every workload the same times, which is the easiest to read. The very first
/// are the shortest, which drift the least against periodic scheduling.
pub(super) const UNIFORM_PLANS: usize = 60;
/// After these, a controller may be late with its pods, and a Job may take any time to exit.
const REGULAR_PLANS: usize = 250;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Plan {
    /// A workload arrives at its first mention, and gets its late pods at the second.
    pub order: Vec<usize>,
    /// For each workload, how many of its pods are late.
    pub late: Vec<u32>,
    /// For each workload, the milliseconds until a victim exits, and from then until it is created.
    pub times: Vec<(u32, u32)>,
    /// The workloads whose UIDs must ascend in this order.
    pub uid_order: Vec<usize>,
}

impl Plan {
    /// The times end halfway between two sessions or batches, so as to race with neither.
    pub(super) fn draw<M: Model>(model: &M, number: usize, random: &mut ChaCha8Rng) -> Self {
        let (exits, gaps): (&[u32], &[u32]) = match M::GRANULARITY {
            Granularity::Pods => (&[100, 1400, 2600], &[0, 1300, 2500]),
            Granularity::Workloads => (&[200, 500, 1300, 1700, 2300, 2700, 3500], &[0]),
        };
        let mut pick = |of: &[u32]| of.choose(random).copied().unwrap_or(0);
        let mut times: Vec<_> = (0..model.workloads()).map(|_| (pick(exits), pick(gaps))).collect();
        if let Some(first) = times.first().copied().filter(|_| number < UNIFORM_PLANS) {
            times.fill(first);
        }
        if M::GRANULARITY == Granularity::Pods && number < UNIFORM_PLANS / 4 {
            times.fill((exits[0], 0));
        }
        if M::GRANULARITY == Granularity::Workloads && number >= REGULAR_PLANS {
            for (exit, _) in &mut times {
                *exit = 100 * random.random_range(1..50_u32);
            }
        }
        let may_be_late = M::GRANULARITY == Granularity::Pods && number >= REGULAR_PLANS;
        let late = |workload| {
            let size = model.pods(workload).len() as u32;
            if may_be_late && random.random() { random.random_range(1..=size) } else { 0 }
        };
        let late: Vec<_> = (0..times.len()).map(late).collect();
        let mut order: Vec<_> = (0..times.len()).collect();
        order.extend((0..times.len()).filter(|workload| late[*workload] > 0));
        order.shuffle(random);
        Self { order, late, times, uid_order: Vec::new() }
    }

    /// In how many runs it lasts, if in more than so many. It is dropped as soon as it cannot.
    pub(super) fn lasts_more_than(
        &self,
        to_beat: u32,
        model: &impl Model,
        random: &mut ChaCha8Rng,
    ) -> Option<u32> {
        let mut lasted = RUNS;
        for _ in 0..RUNS {
            lasted -= u32::from(Run::new(model, self, random).laps(LAPS) < LAPS);
            if lasted <= to_beat {
                return None;
            }
        }
        Some(lasted)
    }

    /// Leaves to chance each UID without which it is still steady.
    pub(super) fn with_fewest_uids(mut self, model: &impl Model, random: &mut ChaCha8Rng) -> Self {
        for at in (0..self.uid_order.len()).rev() {
            let mut looser = self.clone();
            looser.uid_order.remove(at);
            if looser.lasts_more_than(RUNS - 1, model, random).is_some() {
                self = looser;
            }
        }
        self
    }

    /// Takes over the other's arrivals, or its times for one workload.
    pub(super) fn with_part_of(&self, other: Self, random: &mut ChaCha8Rng) -> Self {
        let (mut plan, part) = (self.clone(), random.random_range(0..=self.times.len()));
        match other.times.get(part) {
            Some(times) => plan.times[part] = *times,
            None => (plan.order, plan.late) = (other.order, other.late),
        }
        plan
    }

    pub(super) fn with_other_uids(&self, random: &mut ChaCha8Rng) -> Self {
        let mut uid_order: Vec<_> = (0..self.times.len()).collect();
        uid_order.shuffle(random);
        uid_order.truncate(random.random_range(2..=uid_order.len().max(2)));
        Self { uid_order, ..self.clone() }
    }
}
