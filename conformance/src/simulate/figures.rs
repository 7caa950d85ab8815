//! What a replay reports, and the log from which that is summed up.

use std::collections::BTreeMap;
use std::ops::Range;

use quiesce_api::QueueName;
use quiesce_model::{Property, Violation};
use serde::Serialize;

use super::{Cluster, Jobs, Millis};

/// Into how many equal steps a timeline is cut.
const STEPS: u64 = 200;
const HOUR: f64 = 3_600_000.0;

/// The result of one replay. Unless the verdict is a pass, it covers only the part that was played.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Figures {
    /// Whether the engine kept the `properties` to the end of the trace.
    pub verdict: Verdict,
    /// The properties that were judged.
    pub properties: Vec<Property>,
    /// How many actions on pods were judged.
    pub actions: u64,
    /// How many nodes the cluster has.
    pub nodes: usize,
    /// How many GPUs they have.
    pub gpus: u64,
    /// The time from the first submission until the last job ended.
    pub seconds: f64,
    /// The part of that time for which GPUs were taken, from 0 to 1.
    pub utilisation: f64,
    /// All jobs.
    pub total: Usage,
    /// The queues, each followed by those below it.
    pub queues: Vec<QueueFigures>,
    /// The first few jobs that can never start.
    pub stranded: Vec<Stranded>,
}

/// How a replay ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "camelCase")]
pub enum Verdict {
    /// The whole trace was played, and no property was broken.
    Holds,
    /// The engine broke a property.
    Violated {
        /// Which, and how.
        violation: Violation,
        /// When, counted from the first submission.
        second: u64,
        /// The trace's line for the job that the engine acted on.
        line: Option<u64>,
    },
    /// It was cut short.
    Inconclusive {
        /// Why.
        because: String,
    },
}

/// A queue's quotas in GPUs, and how the jobs in and below it fared.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QueueFigures {
    /// Its name.
    pub name: QueueName,
    /// The queue above it.
    pub parent: Option<QueueName>,
    /// How many queues are above it.
    pub depth: usize,
    /// What it never lends.
    pub reserved: u64,
    /// What it can reclaim.
    pub guaranteed: u64,
    /// What it never exceeds.
    pub limit: Option<u64>,
    /// Its jobs.
    #[serde(flatten)]
    pub usage: Usage,
}

/// How some jobs fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// How many the trace has.
    pub jobs: usize,
    /// How many of them finished.
    pub finished: usize,
    /// What they took, lost hours included.
    pub gpu_hours: f64,
    /// Work that evictions undid, and the time that victims took to exit.
    pub lost_gpu_hours: f64,
    /// How often one of them was evicted.
    pub evictions: u64,
    /// How long those that finished waited, before their start and after evictions together.
    pub wait_seconds: Option<Waits>,
    /// What they took and waited for over time.
    pub timeline: Timeline,
}

/// A distribution of waits. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub median: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The maximum.
    pub longest: f64,
}

/// Mean numbers of GPUs, in equal steps that together make up [`Figures::seconds`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// Taken by jobs.
    pub taken: Vec<f64>,
    /// Asked for by jobs that wait.
    pub waiting: Vec<f64>,
}

/// A job that still waits when all others have ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stranded {
    /// Its line in the trace.
    pub line: u64,
    /// The engine's explanation.
    pub because: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Waiting,
    Running,
    /// Evicted, and still on its nodes.
    Leaving,
}

/// What has happened to one job.
#[derive(Clone, Default)]
struct Record {
    stages: Vec<(Stage, Range<Millis>)>,
    unsaved: Millis,
    evictions: u64,
    finished: bool,
}

impl Record {
    fn time_in(&self, stage: Stage) -> Millis {
        self.stages.iter().filter(|it| it.0 == stage).map(|(_, time)| time.end - time.start).sum()
    }
}

pub(super) struct Log<'a> {
    jobs: &'a Jobs,
    records: Vec<Record>,
    end: Millis,
}

impl<'a> Log<'a> {
    pub fn new(jobs: &'a Jobs) -> Self {
        Self { jobs, records: vec![Record::default(); jobs.count()], end: 0 }
    }

    pub fn spend(&mut self, job: usize, stage: Stage, time: Range<Millis>) {
        self.end = self.end.max(time.end);
        if !time.is_empty() {
            self.records[job].stages.push((stage, time));
        }
    }

    pub fn evict(&mut self, job: usize, unsaved: Millis) {
        self.records[job].evictions += 1;
        self.records[job].unsaved += unsaved;
    }

    pub fn finish(&mut self, job: usize) {
        self.records[job].finished = true;
    }

    /// The figures, with nothing judged.
    pub fn sum_up(&self, cluster: &Cluster) -> Figures {
        let mut members: BTreeMap<&QueueName, Vec<usize>> = BTreeMap::new();
        for (at, job) in self.jobs.all.iter().enumerate() {
            cluster.lineage(&job.queue).for_each(|q| members.entry(&q.name).or_default().push(at));
        }
        let mut queues = BTreeMap::new();
        for (name, queue) in &cluster.queues {
            let mut path: Vec<_> = cluster.lineage(name).map(|queue| &queue.name).collect();
            path.reverse();
            let figures = QueueFigures {
                name: name.clone(),
                parent: queue.parent.clone(),
                depth: path.len() - 1,
                reserved: cluster.gpus_in(&queue.reserved).unwrap_or_default(),
                guaranteed: cluster.gpus_in(&queue.guaranteed).unwrap_or_default(),
                limit: cluster.gpus_in(&queue.limit),
                usage: self.usage(members.remove(name).unwrap_or_default()),
            };
            queues.insert(path, figures);
        }
        let (total, gpus) = (self.usage(0..self.records.len()), cluster.gpus());
        Figures {
            verdict: Verdict::Holds,
            properties: Vec::new(),
            actions: 0,
            nodes: cluster.nodes.len(),
            gpus,
            seconds: seconds(self.end),
            utilisation: total.gpu_hours * HOUR / (gpus as f64 * self.end.max(1) as f64),
            total,
            queues: queues.into_values().collect(),
            stranded: Vec::new(),
        }
    }

    fn usage(&self, jobs: impl IntoIterator<Item = usize>) -> Usage {
        let (mut usage, mut waits) = (Usage::default(), Vec::new());
        let (mut taken, mut waiting) = (vec![0; STEPS as usize], vec![0; STEPS as usize]);
        let (mut spent, mut lost) = (0, 0);
        for job in jobs {
            let (record, gpus) = (&self.records[job], u128::from(self.jobs.all[job].gpus));
            let leaving = record.time_in(Stage::Leaving);
            spent += gpus * u128::from(record.time_in(Stage::Running) + leaving);
            lost += gpus * u128::from(record.unsaved + leaving);
            usage.jobs += 1;
            usage.evictions += record.evictions;
            waits.extend(record.finished.then(|| record.time_in(Stage::Waiting)));
            for (stage, time) in &record.stages {
                let steps = if *stage == Stage::Waiting { &mut waiting } else { &mut taken };
                self.spread(steps, time, gpus);
            }
        }
        let means = |steps: Vec<u128>| {
            let hundredths = steps.into_iter().map(|sum| 100 * sum / u128::from(self.end.max(1)));
            hundredths.map(|mean| mean as f64 / 100.0).collect()
        };
        Usage {
            finished: waits.len(),
            gpu_hours: spent as f64 / HOUR,
            lost_gpu_hours: lost as f64 / HOUR,
            wait_seconds: Waits::of(waits),
            timeline: Timeline { taken: means(taken), waiting: means(waiting) },
            ..usage
        }
    }

    /// Time is stretched by the number of steps, so that each is exactly `self.end` long.
    fn spread(&self, steps: &mut [u128], time: &Range<Millis>, gpus: u128) {
        let [from, until] = [time.start, time.end].map(|it| u128::from(it) * u128::from(STEPS));
        let length = u128::from(self.end);
        for step in from / length..until.div_ceil(length) {
            steps[step as usize] +=
                gpus * (until.min((step + 1) * length) - from.max(step * length));
        }
    }
}

fn seconds(time: Millis) -> f64 {
    time as f64 / 1000.0
}

impl Waits {
    fn of(mut waits: Vec<Millis>) -> Option<Self> {
        waits.sort_unstable();
        let longest = seconds(*waits.last()?);
        let percentile = |percent: usize| seconds(waits[(waits.len() * percent).div_ceil(100) - 1]);
        let mean = waits.iter().copied().map(seconds).sum::<f64>() / waits.len() as f64;
        Some(Self { mean, median: percentile(50), p95: percentile(95), longest })
    }
}
