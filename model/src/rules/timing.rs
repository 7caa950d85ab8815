//! Whether a loop lasts by itself.
//!
//! The checker knows no clock, so a loop that it finds may need an exit or a placement to fall just
//! so on every lap. Here the rules run against a clock, with random latencies and choices, in
//! search of ordinary exit times under which the evictions go on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::time::Instant;

use quiesce_api::manifest::Manifests;
use quiesce_api::{GangId, QueueName};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::missing::Unusable;
use super::name::Rules;
use super::sketch::{Deed, Member, Pace, Round, Sketch, Study};

const PLANS: usize = 1000;
/// The first plans give every workload the same times, which is the easiest to read. The very
/// first are the shortest, which drift the least against sessions.
const EVEN_PLANS: usize = 60;
/// After these, a controller may be late with its pods, and a Job may take any time to exit.
const PLAIN_PLANS: usize = 250;
const RUNS: u32 = 20;
/// A run has lasted once this many rounds have evicted since the last arrival.
const LAPS: usize = 60;
const MOST_STEPS: usize = 5000;

const SESSION_MS: Range<u32> = 1000..1150;
const CYCLE_MS: Range<u32> = 5..60;
const BATCH_MS: u32 = 1000;
const PAUSE_MS: Range<u32> = 2000..3000;
/// From a write to the reaction of a kubelet or a controller.
const REACTION_MS: Range<u32> = 20..300;
/// From the start of a session until its evictions are seen.
const EVICTION_MS: Range<u32> = 50..500;

/// Times under which a loop goes on by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Timing {
    /// Under Volcano, the workloads' queues, oldest first.
    pub queues: Vec<QueueName>,
    /// What happens outside, each time that the scheduler has come to rest.
    pub cues: Vec<Cue>,
    /// How slow each workload is.
    pub habits: Vec<Habits>,
    /// How many runs were simulated with these times.
    pub runs: u32,
    /// In how many of them the evictions went on.
    pub lasted: u32,
}

/// A change from outside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "cue", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Cue {
    /// A workload arrives.
    Submit {
        /// Its name.
        workload: GangId,
        /// How many of its pods, the last ones, its controller is late with.
        late_pods: u32,
    },
    /// Those pods are created.
    Complete {
        /// Their workload.
        workload: GangId,
    },
}

/// How slow a workload is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Habits {
    /// Its name.
    pub workload: GangId,
    /// How long an evicted pod takes to exit.
    pub exit_ms: u32,
    /// How long its controller then takes to create it again.
    pub gap_ms: u32,
}

impl Timing {
    /// Whether the loop lasted in every run.
    pub fn is_steady(&self) -> bool {
        self.lasted == self.runs
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cue = |cue: &Cue| match cue {
            Cue::Submit { workload, late_pods: 0 } => format!("{workload} arrives"),
            Cue::Submit { workload, late_pods } => {
                format!("{workload} arrives without {late_pods} of its pods")
            }
            Cue::Complete { workload } => format!("the rest of {workload} is created"),
        };
        let habits = |Habits { workload, exit_ms, gap_ms }: &Habits| match gap_ms {
            0 => format!("{workload} exits in {exit_ms} ms"),
            _ => format!("{workload} exits in {exit_ms} ms and is re-created {gap_ms} ms later"),
        };
        let cues: Vec<_> = self.cues.iter().map(cue).collect();
        let habits: Vec<_> = self.habits.iter().map(habits).collect();
        write!(
            f,
            "The loop lasted in {} of {} simulated runs in which {}; {}.",
            self.lasted,
            self.runs,
            cues.join(", then "),
            habits.join(", ")
        )
    }
}

/// The timing under which the workloads' evictions last most often, if they ever do.
pub(super) fn find(
    manifests: &Manifests,
    rules: Rules,
    deadline: Option<Instant>,
) -> Result<Option<Timing>, Unusable> {
    let (mut manifests, mut best) = (manifests.clone(), None::<Timing>);
    let busy: BTreeSet<_> = manifests.workloads.iter().map(|w| w.queue.clone()).collect();
    // Volcano breaks ties by the age of queues.
    for _ in 0..if rules.volcano().is_some() { busy.len().min(2) } else { 1 } {
        if let Some((plan, lasted)) = rules.study(&manifests, deadline, Search)?
            && best.as_ref().is_none_or(|best| best.lasted < lasted)
        {
            let name = |at: usize| manifests.workloads[at].name.clone();
            let habits = |(at, times): (usize, &(u32, u32))| Habits {
                workload: name(at),
                exit_ms: times.0,
                gap_ms: times.1,
            };
            let cue = |(turn, at): (usize, &usize)| match plan.order[..turn].contains(at) {
                false => Cue::Submit { workload: name(*at), late_pods: plan.late[*at] },
                true => Cue::Complete { workload: name(*at) },
            };
            let queues = manifests.volcano.queues.iter().map(|queue| queue.name.clone());
            let queues = queues.filter(|name| busy.contains(name)).collect();
            let cues = plan.order.iter().enumerate().map(cue).collect();
            let habits = plan.times.iter().enumerate().map(habits).collect();
            best = Some(Timing { queues, cues, habits, runs: RUNS, lasted });
        }
        if best.as_ref().is_some_and(Timing::is_steady) {
            break;
        }
        manifests.volcano.queues.reverse();
    }
    Ok(best)
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Plan {
    /// A workload arrives at its first mention, and gets its late pods at the second.
    order: Vec<usize>,
    late: Vec<u32>,
    /// For each workload, its exit and its gap.
    times: Vec<(u32, u32)>,
}

struct Search;

impl Study for Search {
    type Result = Option<(Plan, u32)>;

    fn of(self, sketch: &impl Sketch) -> Self::Result {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let (mut tried, mut best) = (BTreeSet::new(), None::<(Plan, u32)>);
        for number in (0..PLANS).take_while(|_| !sketch.overflow().is_late()) {
            let plan = Plan::draw(sketch, number, &mut random);
            let mut lasts = || Run::new(sketch, &plan, &mut random).lasts();
            if !tried.insert(plan.clone()) || !lasts() {
                continue;
            }
            // A plan is dropped as soon as it cannot beat the best.
            let (mut lasted, mut ended) = (0, 0);
            let to_beat = best.as_ref().map_or(0, |(_, lasted)| *lasted);
            while lasted + ended < RUNS && RUNS - ended > to_beat {
                *if lasts() { &mut lasted } else { &mut ended } += 1;
            }
            if lasted > to_beat {
                best = Some((plan, lasted));
            }
            if lasted == RUNS {
                break;
            }
        }
        best
    }
}

impl Plan {
    /// The times keep clear of whole seconds, where they would race with a session or a batch.
    fn draw<S: Sketch>(sketch: &S, number: usize, random: &mut ChaCha8Rng) -> Self {
        let (exits, gaps): (&[u32], &[u32]) = match S::PACE {
            Pace::Sessions => (&[100, 1100, 2200], &[0, 1000, 2000]),
            Pace::Cycles => (&[200, 500, 1300, 1700, 2300, 2700, 3500], &[0]),
        };
        let mut pick = |of: &[u32]| of.choose(random).copied().unwrap_or(0);
        let mut times: Vec<_> =
            (0..sketch.workloads()).map(|_| (pick(exits), pick(gaps))).collect();
        if let Some(first) = times.first().copied().filter(|_| number < EVEN_PLANS) {
            times.fill(first);
        }
        if S::PACE == Pace::Sessions && number < EVEN_PLANS / 4 {
            times.fill((exits[0], 0));
        }
        if S::PACE == Pace::Cycles && number >= PLAIN_PLANS {
            times.iter_mut().for_each(|(exit, _)| *exit = 100 * random.random_range(1..50_u32));
        }
        let may_be_late = S::PACE == Pace::Sessions && number >= PLAIN_PLANS;
        let late = |workload| {
            let size = sketch.members(workload).len() as u32;
            if may_be_late && random.random() { random.random_range(1..=size) } else { 0 }
        };
        let late: Vec<_> = (0..times.len()).map(late).collect();
        let mut order: Vec<_> = (0..times.len()).collect();
        order.extend((0..times.len()).filter(|workload| late[*workload] > 0));
        order.shuffle(random);
        Self { order, late, times }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    Exit(Member),
    Create(Member),
    Batch,
    Round,
}

struct Run<'a, S: Sketch> {
    sketch: &'a S,
    plan: &'a Plan,
    random: &'a mut ChaCha8Rng,
    state: S::State,
    now: u32,
    due: BTreeMap<Chore, u32>,
    /// When each workload was last admitted.
    admitted: BTreeMap<usize, u32>,
    uids: Vec<u32>,
    /// The pods that controllers are late with.
    withheld: BTreeSet<Member>,
}

impl<'a, S: Sketch> Run<'a, S> {
    fn new(sketch: &'a S, plan: &'a Plan, random: &'a mut ChaCha8Rng) -> Self {
        let (due, admitted, withheld) = Default::default();
        let uids = plan.times.iter().map(|_| random.random()).collect();
        Self { sketch, plan, random, state: sketch.start(), now: 0, due, admitted, uids, withheld }
    }

    fn lasts(mut self) -> bool {
        let (mut arrivals, mut laps) = (self.plan.order.iter().enumerate(), 0);
        let overflow = self.sketch.overflow();
        for _ in (0..MOST_STEPS).take_while(|_| !overflow.is_late()) {
            let next = self.due.iter().map(|(chore, at)| (*at, *chore)).min();
            let before = self.state.clone();
            if let Some((at, chore)) = next {
                self.now = at;
                self.due.remove(&chore);
                laps += usize::from(self.perform(chore));
            } else if let Some((turn, &workload)) = arrivals.next() {
                (self.now, laps) = (self.now + self.random.random_range(PAUSE_MS), 0);
                if self.plan.order[..turn].contains(&workload) {
                    self.withheld.retain(|member| member.workload != workload);
                } else {
                    let last = self.sketch.members(workload).into_iter().rev();
                    self.withheld.extend(last.take(self.plan.late[workload] as usize));
                    self.sketch.submit(&mut self.state, workload);
                }
            } else {
                return false;
            }
            if laps == LAPS {
                return true;
            }
            self.look_ahead(self.state != before);
        }
        false
    }

    /// Returns whether anything was evicted.
    fn perform(&mut self, chore: Chore) -> bool {
        let rounds = match chore {
            Chore::Round => self.sketch.rounds(&self.state),
            Chore::Batch => self.sketch.batches(&self.state),
            Chore::Create(member) => {
                self.sketch.create(&mut self.state, member);
                return false;
            }
            Chore::Exit(member) => {
                self.sketch.exit(&mut self.state, member);
                if S::PACE == Pace::Sessions {
                    let gap = self.plan.times[member.workload].1;
                    self.after(gap + 20..gap + 150, Chore::Create(member));
                }
                return false;
            }
        };
        let round = self.choose(rounds);
        for deed in &round.deeds {
            match *deed {
                Deed::Bind(member, _) if S::PACE == Pace::Cycles => {
                    self.admitted.insert(member.workload, self.now);
                }
                Deed::Evict(member) => {
                    // A workload that is evicted before it has pods has none to wait for.
                    let start = self.random.random_range(0..REACTION_MS.end / 2);
                    let started =
                        self.admitted.get(&member.workload).is_none_or(|at| at + start <= self.now);
                    let exit = if started { self.plan.times[member.workload].0 } else { 0 };
                    let lag = if S::PACE == Pace::Sessions { EVICTION_MS } else { REACTION_MS };
                    self.after(exit + lag.start..exit + lag.end, Chore::Exit(member));
                }
                _ => {}
            }
        }
        let evicts = round.evicts();
        self.state = round.after;
        evicts
    }

    /// The clock and the UIDs decide what they can, and chance the rest.
    fn choose(&mut self, mut rounds: Vec<Round<S::State>>) -> Round<S::State> {
        rounds.shuffle(self.random);
        let fits = |round: &Round<S::State>| {
            let stamp = |workload: usize| {
                let is_new = round.deeds.contains(&Deed::Bind(Member::whole(workload), 0));
                let earlier = self.admitted.get(&workload).filter(|_| !is_new);
                (earlier.unwrap_or(&self.now) / 1000, self.uids[workload])
            };
            self.sketch.fits_stamps(&round.after, &stamp)
        };
        rounds.swap_remove(rounds.iter().position(fits).unwrap_or(0))
    }

    fn look_ahead(&mut self, changed: bool) {
        for member in self.sketch.vacancies(&self.state) {
            if !self.withheld.contains(&member) {
                self.after(REACTION_MS, Chore::Create(member));
            }
        }
        if self.sketch.awaits_batch(&self.state) {
            self.after(BATCH_MS..BATCH_MS + 1, Chore::Batch);
        }
        match S::PACE {
            Pace::Sessions if changed || !self.due.is_empty() => {
                self.after(SESSION_MS, Chore::Round)
            }
            Pace::Cycles if changed => self.after(CYCLE_MS, Chore::Round),
            _ => {}
        }
    }

    /// A chore that is already due keeps its time.
    fn after(&mut self, delay: Range<u32>, chore: Chore) {
        self.due.entry(chore).or_insert_with(|| self.now + self.random.random_range(delay));
    }
}
