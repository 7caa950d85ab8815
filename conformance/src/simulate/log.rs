//! What happens to each job in a replay, and how that is summed up.

use std::collections::BTreeMap;
use std::ops::Range;

use quiesce_api::QueueName;

use super::figures::{Figures, QueueFigures, Timeline, Usage, Verdict, Waits};
use super::{Cluster, Jobs, Millis};

/// Into how many equal steps a timeline is cut.
const STEPS: u64 = 200;
const HOUR: f64 = 3_600_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Waiting,
    Running,
    /// Evicted, and still on its nodes.
    Terminating,
}

/// What has happened to one job.
#[derive(Clone, Default)]
struct Record {
    phases: Vec<(Phase, Range<Millis>)>,
    unsaved: Millis,
    evictions: u64,
    finished: bool,
}

impl Record {
    fn time_in(&self, phase: Phase) -> Millis {
        self.phases.iter().filter(|it| it.0 == phase).map(|(_, time)| time.end - time.start).sum()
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

    pub fn spend(&mut self, job: usize, phase: Phase, time: Range<Millis>) {
        self.end = self.end.max(time.end);
        if !time.is_empty() {
            self.records[job].phases.push((phase, time));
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
            for queue in cluster.ancestry(&job.queue) {
                members.entry(&queue.name).or_default().push(at);
            }
        }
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
            let leaving = record.time_in(Phase::Terminating);
            spent += gpus * u128::from(record.time_in(Phase::Running) + leaving);
            lost += gpus * u128::from(record.unsaved + leaving);
            usage.jobs += 1;
            usage.evictions += record.evictions;
            if record.finished {
                waits.push(record.time_in(Phase::Waiting));
            }
            for (phase, time) in &record.phases {
                let steps = if *phase == Phase::Waiting { &mut waiting } else { &mut taken };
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
