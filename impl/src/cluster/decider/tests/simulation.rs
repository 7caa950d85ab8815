//! Runs the core in virtual time against a [`Store`]. Writes fail, conflict and land late, also
//! after the leader that sent them has died.
//!
//! A restart may evict nothing extra, except a gang that a predecessor's late eviction has hit:
//! evictions are not fenced.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{Deadlines, Outcome, PodRef, Write};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::cluster::Options;
use crate::cluster::decider::Decider;
use crate::cluster::decider::message::{Input, Now, Output};
use crate::cluster::fake_store::{Store, gang, is_terminating, member, node};
use crate::cluster::leader::{DemandRecord, Revision};
use crate::cluster::watch::{OwnerState, Resource};
use crate::cluster::write::{Job, Reply};

/// Times are in milliseconds. Gangs arrive and faults happen before the first, the slow victims
/// exit at the second, and the core must be at rest at the last two.
const FAULTS_END: u64 = 30_000;
const FIRST_REST: u64 = 120_000;
const SECOND_REST: u64 = 210_000;

/// A webhook refuses every eviction of this pod.
const SHIELDED: &str = "default/low2-1";

/// What the shell could get wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// A new leader lists the cluster without fencing.
    NoFence,
    /// A nomination that failed is taken to have landed.
    NominationsNeverFail,
    /// Dry runs always pass.
    NoDryRuns,
    /// A new leader ignores its predecessor's record.
    NoRecord,
}

enum Step {
    Create(Value),
    Exit(PodRef),
    /// Another controller changes a pod, so that writes to it conflict.
    Touch,
    /// A victim becomes preemptable or not, so a successor would not choose it again.
    Preemptable(PodRef, bool),
    Start,
    /// One of the engine's writes reaches the store, with the version that its pod had when it left.
    Write {
        term: usize,
        write: Write,
        version: Option<Value>,
        awaited: bool,
    },
    /// Any other job of the leader of this term does.
    Land(usize, Job),
    Record(usize, Revision),
    Deliver(usize, Input),
}

pub struct Simulation {
    random: ChaCha8Rng,
    defect: Option<Defect>,
    origin: Instant,
    now: u64,
    /// Steps are named by their position, so those of the same time are taken in order.
    agenda: Deadlines<usize, u64>,
    steps: Vec<Option<Step>>,
    store: Store,
    leader: Option<Decider>,
    /// Changes when a leader dies, and when one starts.
    term: usize,
    /// When the watch delivers its latest event.
    watched: u64,
    /// The term of the latest leader.
    listed_in: usize,
    claimants: usize,
    /// Gangs that an unfenced eviction hit.
    excused: usize,
    slow_victims: bool,
    /// The UIDs of pods whose gang ran whole with them.
    ran_whole: BTreeSet<String>,
    pub coverage: Coverage,
    /// For whoever has to understand a failure.
    pub history: Vec<String>,
}

/// Shows that the runs reach what they are meant to.
#[derive(Debug, Default)]
pub struct Coverage {
    /// Of pods that ran whole. The others belong to failed starts.
    pub evictions: usize,
    pub claims_at_rest: usize,
    pub writes_of_dead_leaders: usize,
}

impl Simulation {
    /// Four gangs of low priority, one more than the nodes take, and one or two that preempt them.
    pub fn new(seed: u64, defect: Option<Defect>) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut this = Self {
            claimants: random.random_range(1..=2),
            slow_victims: random.random(),
            random,
            defect,
            origin: Instant::now(),
            now: 0,
            agenda: Deadlines::default(),
            steps: Vec::new(),
            store: Store::default(),
            leader: None,
            term: 0,
            watched: 0,
            listed_in: 0,
            excused: 0,
            ran_whole: BTreeSet::new(),
            coverage: Coverage::default(),
            history: Vec::new(),
        };
        let low = (0..4).map(|at| (format!("low{at}"), 0, 0..3000));
        let high = (0..this.claimants).map(|at| (format!("high{at}"), 10, 2000..12_000));
        for (gang, priority, arrival) in low.chain(high) {
            let at = this.random.random_range(arrival);
            for index in 0..2 {
                this.schedule(at, Step::Create(member(&gang, index, priority)));
            }
        }
        for _ in 0..20 {
            let at = this.random.random_range(0..15_000);
            this.schedule(at, Step::Touch);
        }
        let mut stale = |name, change: fn(&mut Value)| {
            let mut pod = member(name, 0, -1);
            pod["status"]["nominatedNodeName"] = "n0".into();
            change(&mut pod);
            this.store.create(pod, 0);
        };
        stale("incomplete", |_| {});
        stale("gated", |pod| pod["spec"]["schedulingGates"] = json!([{"name": "gate"}]));
        stale("groupless", |pod| {
            pod["metadata"]["annotations"] = json!({"scheduling.k8s.io/group-name": "missing"});
        });
        stale("foreign", |pod| pod["spec"]["schedulerName"] = "another".into());
        this.schedule(0, Step::Start);
        this
    }

    /// Fails with the rule that was broken.
    pub fn run(&mut self) -> Result<(), String> {
        self.run_until(FIRST_REST)?;
        self.check_rest()?;
        self.slow_victims = false;
        self.run_until(SECOND_REST)?;
        self.check_rest()?;
        let mut claimants = self.store.pods.values().filter(|pod| gang(pod).starts_with("high"));
        if claimants.any(|pod| node(pod).is_none()) { Err("progress".into()) } else { Ok(()) }
    }

    fn run_until(&mut self, end: u64) -> Result<(), String> {
        for _ in 0..20_000 {
            let deadline = self.leader.as_ref().and_then(Decider::deadline);
            let deadline = deadline.map(|due| (due - self.origin).as_millis() as u64);
            let next = self.agenda.earliest();
            self.now = deadline.into_iter().chain(next).fold(end, u64::min).max(self.now);
            if self.now == end {
                return Ok(());
            }
            while let Some(at) = self.agenda.pop_due(self.now) {
                let step = self.steps[at].take().expect("a step is due once");
                self.take(step)?;
                self.watch();
            }
            self.round();
        }
        Err("rest".into())
    }

    fn clock(&self) -> Now {
        let passed = Duration::from_millis(self.now);
        Now { monotonic: self.origin + passed, wall: SystemTime::UNIX_EPOCH + passed }
    }

    fn schedule(&mut self, after: u64, step: Step) {
        self.agenda.set(self.steps.len(), self.now + after);
        self.steps.push(Some(step));
    }

    fn log(&mut self, what: std::fmt::Arguments<'_>) {
        self.history.push(format!("{:6} ms, term {}: {what}", self.now, self.term));
    }

    fn fault(&mut self, chance: f64) -> bool {
        self.now < FAULTS_END && self.random.random_bool(chance)
    }

    fn delay(&mut self) -> u64 {
        let longest = if self.fault(0.3) { 8000 } else { 20 };
        self.random.random_range(1..longest)
    }

    fn deliver(&mut self, term: usize, input: Input) {
        let after = self.random.random_range(1..20);
        self.schedule(after, Step::Deliver(term, input));
    }

    fn reply(&mut self, term: usize, reply: Reply) {
        self.deliver(term, Input::Replied(reply));
    }

    /// The watch is late, but in order.
    fn watch(&mut self) {
        for update in std::mem::take(&mut self.store.changes) {
            self.watched = self.watched.max(self.now + self.random.random_range(1..200));
            let step = Step::Deliver(self.term, Input::Watched(Resource::Pods, update));
            self.schedule(self.watched - self.now, step);
        }
    }

    fn round(&mut self) {
        let now = self.clock();
        let Some(leader) = &mut self.leader else { return };
        let mut outputs = leader.poll(now);
        let decided = outputs.iter().any(|output| matches!(output, Output::Job(..)));
        let victims = Vec::from_iter(outputs.iter().filter_map(|output| match output {
            Output::Job(_, Job::Write(Write::Evict { pod }, _)) => Some(pod.clone()),
            _ => None,
        }));
        let risk = if victims.is_empty() { 0.15 } else { 0.5 };
        outputs.extend(leader.poll_status());
        let dies = decided && self.fault(risk);
        for output in outputs {
            match output {
                // It was still in the gate.
                Output::Job(..) if dies && self.fault(0.4) => {}
                Output::Job(_, job) => self.send(job),
                Output::Record(revision) => self.schedule(10, Step::Record(self.term, revision)),
                Output::Explain(engine) => {
                    let explained = Input::Explained(engine.into_explanations(), Duration::ZERO);
                    let after = self.delay();
                    self.schedule(after, Step::Deliver(self.term, explained));
                }
                Output::Decided(_) | Output::Measured(_) => {}
            }
        }
        if dies && self.fault(0.5) {
            for pod in victims {
                self.schedule(1, Step::Preemptable(pod.clone(), false));
                self.schedule(FAULTS_END - self.now + 1, Step::Preemptable(pod, true));
            }
        }
        if dies {
            (self.leader, self.term) = (None, self.term + 1);
            let after = self.random.random_range(1..3000);
            self.schedule(after, Step::Start);
        }
    }

    fn send(&mut self, job: Job) {
        let (term, after) = (self.term, self.delay());
        let (failed, unknown) = (self.fault(0.15), self.fault(0.1));
        if let Job::Write(write @ (Write::Bind(_) | Write::Evict { .. }), _) = &job {
            self.log(format_args!("sends {write:?}, failed: {failed}, unknown: {unknown}"));
        }
        match &job {
            Job::Nominate(_) if failed && self.defect == Some(Defect::NominationsNeverFail) => {}
            Job::Nominate(patch) if failed || unknown => {
                self.reply(term, Reply::NominationFailed(patch.object.name.clone()));
                if !failed {
                    self.schedule(after, Step::Land(term, job));
                }
            }
            Job::Write(write, _) if failed => {
                self.reply(term, Reply::Write(write.clone(), Outcome::Failed));
            }
            Job::Write(write, _) => {
                let version = write.pod().and_then(|pod| self.store.version(pod));
                if unknown {
                    self.reply(term, Reply::Write(write.clone(), Outcome::Unknown));
                }
                self.schedule(
                    after,
                    Step::Write { term, write: write.clone(), version, awaited: !unknown },
                );
            }
            Job::DryRunEviction(batch, _) if failed && unknown => {
                self.reply(term, Reply::DryRunEviction(*batch, Outcome::Failed));
            }
            _ => self.schedule(after, Step::Land(term, job)),
        }
    }

    fn take(&mut self, step: Step) -> Result<(), String> {
        let now = self.clock();
        match step {
            Step::Create(pod) => {
                let pod = self.store.create(pod, self.now / 1000);
                self.log(format_args!("{} is created", pod.name));
            }
            Step::Exit(pod) if self.slow_victims => self.schedule(10_000, Step::Exit(pod)),
            Step::Exit(pod) => {
                let old = self.store.get(&pod).unwrap();
                let index = usize::from(pod.name.as_str().ends_with('1'));
                let priority = old["spec"]["priority"].as_i64().unwrap().try_into().unwrap();
                let (new, after) = (member(gang(old), index, priority), self.delay());
                self.store.delete(pod.name.as_str());
                self.log(format_args!("{} has exited", pod.name));
                self.schedule(after, Step::Create(new));
            }
            Step::Touch => {
                let at = self.random.random_range(0..self.store.pods.len());
                let name = self.store.pods.keys().nth(at).unwrap().clone();
                self.store.edit(&name, |_| {});
            }
            Step::Preemptable(pod, is_preemptable) => {
                if self.store.get(&pod).is_some() {
                    self.store.edit(pod.name.as_str(), |pod| {
                        pod["metadata"]["annotations"]["volcano.sh/preemptable"] =
                            is_preemptable.to_string().into();
                    });
                }
            }
            Step::Start => self.start(),
            Step::Write { term, write, version, awaited } => {
                self.coverage.writes_of_dead_leaders += usize::from(term != self.term);
                let awaited = awaited && term == self.term;
                let is_stale = write.pod().and_then(|pod| self.store.version(pod)) != version;
                match &write {
                    // After a conflict, only a sender that still waits tries a newer version.
                    Write::Bind(_) if is_stale && !awaited => return Ok(()),
                    Write::Evict { pod } => self.excuse_if_unfenced(term, pod),
                    _ => {}
                }
                self.log(format_args!("{write:?} of term {term} arrives"));
                let outcome = self.write(&write)?;
                if awaited {
                    self.reply(term, Reply::Write(write, outcome));
                }
            }
            Step::Land(term, job) => self.land(term, job)?,
            // The Lease's version keeps a dead leader's record out.
            Step::Record(term, Revision { number, text }) if term == self.term => {
                self.store.record = text;
                self.deliver(term, Input::Recorded { number, is_kept: true });
            }
            Step::Deliver(term, input) if term == self.term => {
                if let Some(leader) = &mut self.leader {
                    leader.handle(input, now);
                }
            }
            Step::Record(..) | Step::Deliver(..) => {}
        }
        Ok(())
    }

    fn start(&mut self) {
        if self.defect != Some(Defect::NoFence) {
            let unbound = self.store.pods.iter().filter(|(_, pod)| node(pod).is_none());
            for name in Vec::from_iter(unbound.map(|(name, _)| name.clone())) {
                self.store.edit(&name, |_| {});
            }
        }
        self.store.changes.clear();
        self.term += 1;
        self.listed_in = self.term;
        self.log(format_args!("a leader starts"));
        if self.defect == Some(Defect::NoRecord) {
            self.store.record.clear();
        }
        let mut leader = Decider::new(Options::default(), &self.store.record, self.clock());
        for resource in Resource::ALL {
            leader.handle(Input::Watched(resource, self.store.list(resource)), self.clock());
        }
        self.leader = Some(leader);
    }

    fn land(&mut self, term: usize, job: Job) -> Result<(), String> {
        let reply = match job {
            Job::DryRunEviction(batch, _) if self.defect == Some(Defect::NoDryRuns) => {
                Reply::DryRunEviction(batch, Outcome::Done)
            }
            Job::DryRunEviction(batch, pod) => {
                Reply::DryRunEviction(batch, self.write(&Write::TryEvict { pod })?)
            }
            Job::InheritedEviction(pod) => {
                self.log(format_args!("the eviction of {} is completed", pod.name));
                Reply::InheritedEviction(pod.clone(), self.write(&Write::Evict { pod })?)
            }
            Job::Nominate(patch) => {
                self.store.patch(&patch);
                return Ok(());
            }
            Job::Report(report) => {
                if let Some(patch) = &report.patch {
                    self.store.patch(patch);
                }
                Reply::ReportEnded
            }
            Job::ReadOwners(owners) => {
                Reply::Owners(owners.into_iter().map(|it| (it.uid, OwnerState::Keeps(2))).collect())
            }
            Job::Write(..) | Job::PatchVolume(_) | Job::PatchClaim(_) | Job::FindGuards(_) => {
                unreachable!("these are steps of their own, or need volumes or more pods")
            }
        };
        self.reply(term, reply);
        Ok(())
    }

    fn write(&mut self, write: &Write) -> Result<Outcome, String> {
        let pod = write.pod().expect("there are no PodGroups");
        let Some(found) = self.store.get(pod).cloned() else { return Ok(Outcome::Gone) };
        Ok(match write {
            Write::Bind(place) => {
                let outcome = self.store.bind(place);
                self.check_bind(&found)?;
                outcome
            }
            Write::Settle { .. } => {
                self.store.edit(pod.name.as_str(), |_| {});
                if node(&found).is_some() { Outcome::Done } else { Outcome::Refused }
            }
            Write::Evict { .. } | Write::TryEvict { .. } if pod.name.as_str() == SHIELDED => {
                Outcome::Refused
            }
            Write::Evict { .. } if !is_terminating(&found) => {
                self.check_eviction(pod, &found)?;
                self.store.terminate(pod);
                let after = self.delay();
                self.schedule(after, Step::Exit(pod.clone()));
                Outcome::Done
            }
            _ => Outcome::Done,
        })
    }

    /// Evictions are not fenced. A successor can know of those that had begun when it listed the
    /// cluster, but one that hits a whole gang later may cost that gang on top of its own choice.
    fn excuse_if_unfenced(&mut self, term: usize, pod: &PodRef) {
        let Some(found) = self.store.get(pod).filter(|_| term < self.listed_in) else { return };
        let members = self.store.pods.values().filter(|it| gang(it) == gang(found));
        let running = members.filter(|it| node(it).is_some() && !is_terminating(it));
        self.excused += usize::from(running.count() == 2);
    }

    fn check_bind(&mut self, pod: &Value) -> Result<(), String> {
        let bound = || self.store.pods.values().filter(|pod| node(pod).is_some());
        if bound().map(node).collect::<BTreeSet<_>>().len() < bound().count() {
            return Err("node-capacity".into());
        }
        let members =
            Vec::from_iter(bound().filter(|it| gang(it) == gang(pod) && !is_terminating(it)));
        let uids = members.iter().map(|it| it["metadata"]["uid"].as_str().unwrap().to_owned());
        self.ran_whole.extend(uids.filter(|_| members.len() == 2));
        Ok(())
    }

    /// Each claimant needs one gang's room, and gains nothing from the gang that is shielded.
    fn check_eviction(&mut self, pod: &PodRef, found: &Value) -> Result<(), String> {
        if !self.ran_whole.contains(pod.uid.as_str()) {
            return Ok(());
        }
        self.coverage.evictions += 1;
        let is_useless = gang(found).starts_with("high") || SHIELDED.contains(gang(found));
        if is_useless || self.coverage.evictions > 2 * (self.claimants + self.excused) {
            return Err(format!("extra-eviction: {} at {} ms", pod.name, self.now));
        }
        Ok(())
    }

    fn check_rest(&mut self) -> Result<(), String> {
        let engine = &self.leader.as_ref().expect("the faults have ended").engine;
        let claimed = engine.claimed();
        self.coverage.claims_at_rest += claimed.len();
        let mut wanted: BTreeMap<_, _> =
            claimed.iter().map(|it| (it.pod.name.as_str(), it.node.as_str())).collect();
        wanted.insert("default/foreign-0", "n0");
        let unbound = self.store.pods.iter().filter(|(_, pod)| node(pod).is_none());
        let shown: BTreeMap<_, _> = unbound
            .filter_map(|(name, it)| {
                Some((name.as_str(), it["status"]["nominatedNodeName"].as_str()?))
            })
            .collect();
        if shown != wanted {
            return Err(format!("nominations: {shown:?}, and not {wanted:?}"));
        }
        let stored = DemandRecord::parse(&self.store.record, Duration::ZERO).recalled();
        let demands = engine.record();
        if stored != (!demands.is_empty()).then_some(quiesce_api::Event::Recalled { demands }) {
            return Err(format!("record: {stored:?}"));
        }
        Ok(())
    }
}
