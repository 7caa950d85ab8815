//! How a log is summed up. Each job is looked at once, however deep its queue is.

use std::collections::BTreeMap;
use std::ops::Range;

use quiesce_api::{Queue, QueueName};

use super::figures::{Figures, QueueFigures, Timeline, Usage, Verdict, Waits};
use super::log::{Log, Phase};
use super::{Cluster, Jobs, Millis};

/// Into how many equal steps a timeline is cut.
const STEPS: usize = 200;
const HOUR: f64 = 3_600_000.0;

/// The sums over some jobs, in GPU-milliseconds.
#[derive(Clone)]
struct Sums {
    jobs: usize,
    evictions: u64,
    spent: u128,
    lost: u128,
    /// Of the jobs that finished.
    waits: Vec<Millis>,
    taken: [u128; STEPS],
    waiting: [u128; STEPS],
}

impl Sums {
    const NONE: Self = Self {
        jobs: 0,
        evictions: 0,
        spent: 0,
        lost: 0,
        waits: Vec::new(),
        taken: [0; STEPS],
        waiting: [0; STEPS],
    };

    fn add_job(&mut self, log: &Log, job: usize, gpus: u128) {
        let (record, mut waited) = (&log.records[job], 0);
        for (phase, time) in log.phases(job) {
            let length = time.end - time.start;
            if phase == Phase::Waiting {
                waited += length;
                spread(&mut self.waiting, &time, log.end(), gpus);
            } else {
                self.spent += gpus * u128::from(length);
                spread(&mut self.taken, &time, log.end(), gpus);
            }
            if phase == Phase::Terminating {
                self.lost += gpus * u128::from(length);
            }
        }
        self.jobs += 1;
        self.evictions += record.evictions;
        self.lost += gpus * u128::from(record.unsaved);
        self.waits.extend(record.finished.then_some(waited));
    }

    fn add(&mut self, other: &Self) {
        self.jobs += other.jobs;
        self.evictions += other.evictions;
        self.spent += other.spent;
        self.lost += other.lost;
        self.waits.extend(&other.waits);
        for step in 0..STEPS {
            self.taken[step] += other.taken[step];
            self.waiting[step] += other.waiting[step];
        }
    }

    fn usage(self, end: Millis) -> Usage {
        let means = |steps: [u128; STEPS]| {
            steps.map(|sum| (100 * sum / u128::from(end.max(1))) as f64 / 100.0).to_vec()
        };
        Usage {
            jobs: self.jobs,
            finished: self.waits.len(),
            gpu_hours: self.spent as f64 / HOUR,
            lost_gpu_hours: self.lost as f64 / HOUR,
            evictions: self.evictions,
            wait_seconds: Waits::of(self.waits),
            timeline: Timeline { taken: means(self.taken), waiting: means(self.waiting) },
        }
    }
}

/// Time is stretched by the number of steps, so that each is exactly `end` long.
fn spread(steps: &mut [u128; STEPS], time: &Range<Millis>, end: Millis, gpus: u128) {
    let [from, until] = [time.start, time.end].map(|it| u128::from(it) * STEPS as u128);
    let length = u128::from(end);
    for step in from / length..until.div_ceil(length) {
        steps[step as usize] += gpus * (until.min((step + 1) * length) - from.max(step * length));
    }
}

/// The figures so far, with no property named.
pub(super) fn sum_up(log: &Log, jobs: &Jobs, cluster: &Cluster, verdict: Verdict) -> Figures {
    let mut leaves: BTreeMap<&QueueName, Sums> = BTreeMap::new();
    for (at, job) in jobs.all.iter().enumerate() {
        leaves.entry(&job.queue).or_insert_with(|| Sums::NONE).add_job(log, at, job.gpus.into());
    }
    let usage = |below: Option<&Queue>| {
        let mut sums = Sums::NONE;
        for (leaf, own) in &leaves {
            if below.is_none_or(|top| cluster.ancestry(leaf).any(|it| it.name == top.name)) {
                sums.add(own);
            }
        }
        sums.usage(log.end())
    };
    let mut queues = BTreeMap::new();
    for (name, queue) in &cluster.queues {
        let mut path: Vec<_> = cluster.ancestry(name).map(|queue| &queue.name).collect();
        path.reverse();
        let figures = QueueFigures {
            name: name.clone(),
            parent: queue.parent.clone(),
            depth: path.len() - 1,
            reserved: cluster.gpus_in(&queue.reserved).unwrap_or_default(),
            guaranteed: cluster.gpus_in(&queue.guaranteed).unwrap_or_default(),
            limit: cluster.gpus_in(&queue.limit),
            usage: usage(Some(queue)),
        };
        queues.insert(path, figures);
    }
    let (total, gpus) = (usage(None), cluster.gpus());
    Figures {
        verdict,
        properties: Vec::new(),
        actions: log.actions,
        nodes: cluster.nodes.len(),
        gpus,
        seconds: seconds(log.end()),
        utilisation: total.gpu_hours * HOUR / (gpus as f64 * log.end().max(1) as f64),
        total,
        queues: queues.into_values().collect(),
        stranded: Vec::new(),
    }
}

fn seconds(time: Millis) -> f64 {
    time as f64 / 1000.0
}

impl Waits {
    fn of(mut waits: Vec<Millis>) -> Option<Self> {
        let (longest, count) = (seconds(*waits.iter().max()?), waits.len());
        let sum: u128 = waits.iter().copied().map(u128::from).sum();
        let mut percentile = |percent: usize| {
            seconds(*waits.select_nth_unstable((count * percent).div_ceil(100) - 1).1)
        };
        let mean = sum as f64 / 1000.0 / count as f64;
        Some(Self { mean, median: percentile(50), p95: percentile(95), longest })
    }
}
