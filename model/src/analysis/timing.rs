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
/// first are the shortest, which drift the least against sessions. After these, every
/// other plan is the most promising so far with one thing changed.
const EVEN_PLANS: usize = 60;
/// After these, a controller may be late with its pods, and a Job may take any time to exit.
const PLAIN_PLANS: usize = 250;
const RUNS: u32 = 20;
/// A run has lasted once this many rounds have evicted since the last arrival.
pub(super) const LAPS: usize = 60;
/// A glance tries so many of the even plans, each for so many laps.
const GLANCES: usize = 12;
const GLANCED_LAPS: usize = 8;
/// How many steps a run may take for each pod, counting at least ten.
const STEPS_PER_POD: usize = 500;

/// Volcano waits a second after the end of each session, which takes a while to write its statuses.
const SESSION_MS: Range<u32> = 1000..1250;
const CYCLE_MS: Range<u32> = 5..40;
const BATCH_MS: u32 = 1000;
const PAUSE_MS: Range<u32> = 2000..3000;
/// From a write to the reaction of a kubelet or a controller.
const REACTION_MS: Range<u32> = 20..300;
/// From the start of a session until its evictions are seen.
const EVICTION_MS: Range<u32> = 20..250;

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
    /// Under Kueue, workloads whose UIDs must ascend in this order. UIDs are random, and decide
    /// between admissions of one second for as long as the workloads exist.
    pub uid_order: Vec<GangId>,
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
        let uids: Vec<_> = self.uid_order.iter().map(GangId::to_string).collect();
        let luck = match uids.is_empty() {
            true => String::new(),
            false => format!("; the random UIDs of {} ascend in this order", uids.join(", ")),
        };
        write!(
            f,
            "The loop lasted in {} of {} simulated runs in which {}; {}{luck}.",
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
            let uid_order = plan.uid_order.iter().copied().map(name).collect();
            best = Some(Timing { queues, cues, habits, uid_order, runs: RUNS, lasted });
        }
        if best.as_ref().is_some_and(Timing::is_steady) {
            break;
        }
        manifests.volcano.queues.reverse();
    }
    Ok(best)
}

/// Whether the evictions go on in one of a few short runs. For many pods that is much quicker than
/// a search, but it clears nothing.
pub(super) fn glimpses_loop(sketch: &impl Sketch) -> bool {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    (0..GLANCES).any(|number| {
        let plan = Plan::draw(sketch, 2 * number, &mut random);
        let run = Run { draws_ages: true, ..Run::new(sketch, &plan, &mut random) };
        run.laps(GLANCED_LAPS) == GLANCED_LAPS
    })
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Plan {
    /// A workload arrives at its first mention, and gets its late pods at the second.
    order: Vec<usize>,
    late: Vec<u32>,
    /// For each workload, its exit and its gap.
    times: Vec<(u32, u32)>,
    uid_order: Vec<usize>,
}

struct Search;

impl Study for Search {
    type Result = Option<(Plan, u32)>;

    fn of<S: Sketch>(self, sketch: &S) -> Self::Result {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let (mut tried, mut best) = (BTreeSet::new(), None::<(Plan, u32)>);
        // The plan whose first run went furthest, and how many laps that was.
        let mut lead = None::<(Plan, usize)>;
        for number in (0..PLANS).take_while(|_| !sketch.overflow().is_late()) {
            let mut plan = Plan::draw(sketch, number, &mut random);
            let promising = best.as_ref().map(|it| &it.0).or(lead.as_ref().map(|it| &it.0));
            if let Some(promising) = promising.filter(|_| number >= EVEN_PLANS && number % 2 == 1) {
                let tie = S::PACE == Pace::Cycles && best.is_some() && random.random();
                plan = match tie {
                    true => promising.with_other_uids(&mut random),
                    false => promising.with_part_of(plan, &mut random),
                };
            }
            if !tried.insert(plan.clone()) {
                continue;
            }
            let laps = Run::new(sketch, &plan, &mut random).laps(LAPS);
            if lead.as_ref().is_none_or(|(_, furthest)| laps >= *furthest) {
                lead = Some((plan.clone(), laps));
            }
            let to_beat = best.as_ref().map_or(0, |(_, lasted)| *lasted);
            match (laps == LAPS).then(|| plan.beats(to_beat, sketch, &mut random)).flatten() {
                Some(RUNS) => return Some((plan.with_fewest_uids(sketch, &mut random), RUNS)),
                Some(lasted) => best = Some((plan, lasted)),
                None => {}
            }
        }
        best
    }
}

impl Plan {
    /// The times end halfway between two sessions or batches, so as to race with neither.
    fn draw<S: Sketch>(sketch: &S, number: usize, random: &mut ChaCha8Rng) -> Self {
        let (exits, gaps): (&[u32], &[u32]) = match S::PACE {
            Pace::Sessions => (&[100, 1400, 2600], &[0, 1300, 2500]),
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
        Self { order, late, times, uid_order: Vec::new() }
    }

    /// In how many runs it lasts, if in more than so many. It is dropped as soon as it cannot.
    fn beats(&self, to_beat: u32, sketch: &impl Sketch, random: &mut ChaCha8Rng) -> Option<u32> {
        let mut lasted = RUNS;
        for _ in 0..RUNS {
            lasted -= u32::from(Run::new(sketch, self, random).laps(LAPS) < LAPS);
            if lasted <= to_beat {
                return None;
            }
        }
        Some(lasted)
    }

    /// Leaves to chance each UID without which it is still steady.
    fn with_fewest_uids(mut self, sketch: &impl Sketch, random: &mut ChaCha8Rng) -> Self {
        for at in (0..self.uid_order.len()).rev() {
            let mut looser = self.clone();
            looser.uid_order.remove(at);
            if looser.beats(RUNS - 1, sketch, random).is_some() {
                self = looser;
            }
        }
        self
    }

    /// Takes over the other's arrivals, or its times for one workload.
    fn with_part_of(&self, other: Self, random: &mut ChaCha8Rng) -> Self {
        let (mut plan, part) = (self.clone(), random.random_range(0..=self.times.len()));
        match other.times.get(part) {
            Some(times) => plan.times[part] = *times,
            None => (plan.order, plan.late) = (other.order, other.late),
        }
        plan
    }

    fn with_other_uids(&self, random: &mut ChaCha8Rng) -> Self {
        let mut uid_order: Vec<_> = (0..self.times.len()).collect();
        uid_order.shuffle(random);
        uid_order.truncate(random.random_range(2..=uid_order.len().max(2)));
        Self { uid_order, ..self.clone() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    Exit(Member),
    React(usize),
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
    /// The workloads that their controllers have restarted.
    restarted: BTreeSet<usize>,
    /// The order of the input does not say how old the queues are.
    draws_ages: bool,
}

impl<'a, S: Sketch> Run<'a, S> {
    fn new(sketch: &'a S, plan: &'a Plan, random: &'a mut ChaCha8Rng) -> Self {
        let (due, admitted, withheld, restarted, now, draws_ages) = Default::default();
        let mut uids: Vec<u32> = plan.times.iter().map(|_| random.random()).collect();
        let mut ordered: Vec<_> = plan.uid_order.iter().map(|workload| uids[*workload]).collect();
        ordered.sort_unstable();
        plan.uid_order.iter().zip(ordered).for_each(|(workload, uid)| uids[*workload] = uid);
        let state = sketch.start();
        Self {
            sketch,
            plan,
            random,
            state,
            now,
            due,
            admitted,
            uids,
            withheld,
            restarted,
            draws_ages,
        }
    }

    /// How many rounds evict after the last arrival, up to `most`.
    fn laps(mut self, most: usize) -> usize {
        let (mut arrivals, mut laps) = (self.plan.order.iter().enumerate(), 0);
        let overflow = self.sketch.overflow();
        let most_steps = STEPS_PER_POD * self.sketch.size().max(10);
        for _ in (0..most_steps).take_while(|_| !overflow.is_late()) {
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
                    self.submit(workload);
                }
            } else {
                break;
            }
            if laps == most {
                break;
            }
            self.look_ahead(self.state != before);
        }
        laps
    }

    fn submit(&mut self, workload: usize) {
        let ways = self.draws_ages.then(|| self.sketch.submissions(&self.state, workload));
        match ways.as_ref().and_then(|ways| ways.choose(self.random)) {
            Some(state) => self.state = state.clone(),
            None => self.sketch.submit(&mut self.state, workload),
        }
    }

    /// Returns whether anything was evicted.
    fn perform(&mut self, chore: Chore) -> bool {
        let rounds = match chore {
            Chore::Round => self.sketch.likely_rounds(&self.state, &mut || self.random.random()),
            Chore::React(workload) => {
                self.sketch.react(&mut self.state, workload);
                self.restarted.insert(workload);
                for member in self.sketch.leaving(&self.state) {
                    self.let_leave(member);
                }
                return false;
            }
            Chore::Batch => {
                self.sketch.unpark(&mut self.state);
                return false;
            }
            Chore::Create(member) => {
                if self.sketch.vacancies(&self.state).contains(&member) {
                    self.sketch.create(&mut self.state, member);
                }
                return false;
            }
            Chore::Exit(member) => {
                self.sketch.exit(&mut self.state, member);
                if self.sketch.vacancies(&self.state).contains(&member) {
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
                Deed::Evict(member) => self.let_leave(member),
                _ => {}
            }
        }
        let evicts = round.evicts();
        self.state = round.after;
        evicts
    }

    /// Kueue starts a Job even if the very next cycle evicts it, so that one too takes its time.
    fn let_leave(&mut self, member: Member) {
        let exit = self.plan.times[member.workload].0;
        let lag = if S::PACE == Pace::Sessions { EVICTION_MS } else { REACTION_MS };
        self.after(exit + lag.start..exit + lag.end, Chore::Exit(member));
    }

    /// The clock and the UIDs decide what they can, and chance the rest.
    fn choose(&mut self, mut rounds: Vec<Round<S::State>>) -> Round<S::State> {
        rounds.shuffle(self.random);
        let fits = |round: &Round<S::State>| {
            let stamp = |workload: usize| {
                let is_new = round.deeds.contains(&Deed::Bind(Member::whole(workload), 0));
                let earlier = self.admitted.get(&workload).filter(|_| !is_new);
                // Of one second, the lowest UID counts as the newest.
                (earlier.unwrap_or(&self.now) / 1000, !self.uids[workload])
            };
            self.sketch.fits_stamps(&round.after, &stamp)
        };
        rounds.swap_remove(rounds.iter().position(fits).unwrap_or(0))
    }

    fn look_ahead(&mut self, changed: bool) {
        for member in self.sketch.vacancies(&self.state) {
            if !self.withheld.contains(&member) {
                let is_again = self.restarted.contains(&member.workload);
                let gap = if is_again { self.plan.times[member.workload].1 } else { 0 };
                self.after(gap + REACTION_MS.start..gap + REACTION_MS.end, Chore::Create(member));
            }
        }
        for workload in self.sketch.provoked(&self.state) {
            self.after(REACTION_MS, Chore::React(workload));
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
