//! Seeded orders: which step of the world comes next, drawn while the scheduler runs.
//!
//! At even odds nothing would be put off for long, and races need just that. So each sort of step
//! has a speed, which stays for a while: one watch crawls while writes land at once, and so on.

use std::fmt;

use quiesce_api::Kind;
use quiesce_model::scenario::{Bounds, Fault};
use quiesce_model::{Origin, Scenario, Step};

use crate::trace::Dice;

const SPEEDS: [u32; 6] = [1, 8, 40, 40, 40, 200];
/// How often each fault may happen in one run.
const MOST_OF_EACH_FAULT: u8 = 3;
/// However large the scenario is, the fair order takes over after this many steps.
const MOST_STEPS: usize = 240;

/// A seed, and the moments at which other seeds take over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Order {
    pub seed: u64,
    pub branches: Vec<Branch>,
}

/// Once the scheduler has been told `at` events, the order goes on from `seed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Branch {
    pub at: usize,
    pub seed: u64,
}

impl Order {
    /// Reads what [`Display`](fmt::Display) writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split("-at-");
        let seed = parts.next()?.parse().ok()?;
        let branch = |part: &str| {
            let (at, seed) = part.split_once('-')?;
            Some(Branch { at: at.parse().ok()?, seed: seed.parse().ok()? })
        };
        let order = Self { seed, branches: parts.map(branch).collect::<Option<_>>()? };
        (order.to_string() == text).then_some(order)
    }

    /// The bounds within which it is drawn. They allow more faults than it will take.
    pub fn bounds(&self) -> Bounds {
        let mut dice = Dice::new(!self.seed);
        // With takeovers every nomination is a write of its own, which makes runs longer.
        let takes_over = dice.percent(25);
        let faults = Fault::ALL.into_iter().filter(|it| *it != Fault::Takeover || takes_over);
        Bounds {
            lag: dice.pick(&[1, 2, 4, 8, 8]),
            late_answers: dice.percent(60),
            batching: false,
            most_faults: None,
            faults: faults.map(|fault| (fault, MOST_OF_EACH_FAULT)).collect(),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.seed)?;
        self.branches.iter().try_for_each(|Branch { at, seed }| write!(f, "-at-{at}-{seed}"))
    }
}

/// Steps that share a speed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Watch(Kind),
    Landing,
    LateLanding,
    Answer,
    Creation,
    Exit,
    Controller,
    Timer,
    Script,
}

impl Sort {
    fn of(step: &Step) -> Self {
        match step {
            Step::Deliver(kind) | Step::Relist(kind) => Self::Watch(*kind),
            Step::Land(_) | Step::Nominate(_) => Self::Landing,
            Step::LandLate(_) | Step::Drop(_) => Self::LateLanding,
            Step::Answer(_) => Self::Answer,
            Step::Create(_) => Self::Creation,
            Step::Exit(_) | Step::End(_) => Self::Exit,
            Step::Fire(_) => Self::Timer,
            Step::Play | Step::Arrive(_) | Step::ReturnNode(_) => Self::Script,
            _ => Self::Controller,
        }
    }
}

/// Draws the steps of one order.
pub(super) struct Drawing<'a> {
    dice: Dice,
    branches: &'a [Branch],
    speeds: Vec<(Sort, u32)>,
    /// The faults that are still to happen.
    faults: Vec<Fault>,
    /// The chance, in percent, that one happens at a given step.
    haste: u32,
    most_steps: usize,
    pub steps: Vec<Step>,
}

impl<'a> Drawing<'a> {
    pub fn new(order: &'a Order, scenario: &Scenario) -> Self {
        let pods: usize = scenario.gangs.iter().map(|gang| gang.size() as usize).sum();
        let mut drawing = Self {
            dice: Dice::new(order.seed),
            branches: &order.branches,
            speeds: Vec::new(),
            faults: Vec::new(),
            haste: 0,
            most_steps: MOST_STEPS.min(30 + 12 * pods + 4 * scenario.script.len()),
            steps: Vec::new(),
        };
        drawing.plan_faults(&[3, 6, 12]);
        drawing
    }

    /// Those faults that leave the workload alone are the likeliest, since progress is then judged.
    fn plan_faults(&mut self, hastes: &[u32]) {
        use Fault::{FailedWrite, LostAnswer, PodDeletion, Relist, Restart};

        let likely =
            [FailedWrite, FailedWrite, LostAnswer, LostAnswer, Relist, Restart, PodDeletion];
        let all = [&likely[..], &likely, &Fault::ALL].concat();
        let count = self.dice.pick(&[0, 1, 1, 2, 2, 3, 4]);
        self.faults = (0..count).map(|_| self.dice.pick(&all)).collect();
        self.haste = self.dice.pick(hastes);
    }

    /// One of the possible steps, or none if the order has ended. The scheduler has been `told`
    /// so many events.
    pub fn next(&mut self, possible: &[Step], told: usize) -> Option<Step> {
        while let Some((branch, later)) = self.branches.split_first().filter(|it| it.0.at <= told) {
            (self.dice, self.branches) = (Dice::new(branch.seed), later);
            self.speeds.clear();
            self.plan_faults(&[10, 25, 50]);
        }
        if self.steps.len() >= self.most_steps {
            return None;
        }
        let is_idle = |step: &Step| step.origin() == Origin::Fault || matches!(step, Step::Fire(_));
        let is_quiet = possible.iter().all(is_idle);
        let step = match self.fault(possible, is_quiet) {
            Some(fault) => fault,
            None if is_quiet && self.dice.percent(25) => return None,
            None => self.ordinary_step(possible)?,
        };
        // Half of the time the scheduler learns of a fault before its writes have landed.
        if step.fault().is_some() && self.dice.percent(50) {
            self.speeds = vec![(Sort::Landing, SPEEDS[0])];
        }
        self.steps.push(step.clone());
        Some(step.clone())
    }

    fn fault<'p>(&mut self, possible: &'p [Step], is_quiet: bool) -> Option<&'p Step> {
        let is_writing =
            possible.iter().any(|step| matches!(step, Step::Land(_) | Step::LandLate(_)));
        (0..self.faults.len()).find_map(|at| {
            let fault = self.faults[at];
            let ways: Vec<_> = possible.iter().filter(|it| it.fault() == Some(fault)).collect();
            let chance = match fault {
                _ if is_quiet => 70,
                // What is on its way is what a scheduler loses track of.
                _ if is_writing => 10 + self.haste,
                _ => self.haste.div_ceil(2),
            };
            (!ways.is_empty() && self.dice.percent(chance)).then(|| {
                self.faults.swap_remove(at);
                self.dice.pick(&ways)
            })
        })
    }

    fn ordinary_step<'p>(&mut self, possible: &'p [Step]) -> Option<&'p Step> {
        if self.dice.percent(5) {
            self.speeds.clear();
        }
        let ordinary = || possible.iter().filter(|step| step.fault().is_none());
        let mut sorts: Vec<_> = ordinary().map(Sort::of).collect();
        sorts.sort_unstable();
        sorts.dedup();
        let speeds: Vec<_> = sorts.iter().map(|sort| self.speed(*sort)).collect();
        let sort = sorts[self.dice.weighted(&speeds)?];
        let steps: Vec<_> = ordinary().filter(|step| Sort::of(step) == sort).collect();
        Some(self.dice.pick(&steps))
    }

    fn speed(&mut self, sort: Sort) -> u32 {
        if let Some((_, speed)) = self.speeds.iter().find(|(other, _)| *other == sort) {
            return *speed;
        }
        // A script that runs ahead is over before the scheduler has had anything to decide.
        let is_slow = matches!(sort, Sort::Script | Sort::Timer | Sort::LateLanding);
        let speed = self.dice.pick(&SPEEDS[..if is_slow { 3 } else { SPEEDS.len() }]);
        self.speeds.push((sort, speed));
        speed
    }
}
