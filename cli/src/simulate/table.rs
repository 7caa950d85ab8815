//! The figures in words and cells, for the terminal and the page alike.

use indicatif::HumanCount;
use quiesce_conformance::simulate::{Figures, TimedViolation, Usage, Verdict, Waits};
use serde::Serialize;

use super::Outcome;

pub const ALL_QUEUES: &str = "All queues";
const USAGE: [&str; 8] =
    ["Jobs", "GPU-hours", "Wait: mean", "median", "95%", "longest", "Evictions", "GPU-hours lost"];

/// How all numbers of a column are written.
#[derive(Clone, Copy)]
pub struct Unit {
    symbol: &'static str,
    size: f64,
    decimals: usize,
}

impl Unit {
    pub const COUNT: Self = Self { symbol: "", size: 1.0, decimals: 0 };
    pub const TENTHS: Self = Self { decimals: 1, ..Self::COUNT };

    /// One for all waits, so that they can be compared. It suits the longest mean.
    pub fn of_waits(outcome: &Outcome) -> Self {
        let queues = outcome.replays().into_iter().flat_map(|(_, figures)| &figures.queues);
        match queues.filter_map(|it| Some(it.usage.wait_seconds?.mean)).fold(0.0, f64::max) {
            ..120.0 => Self { symbol: "s", size: 1.0, decimals: 0 },
            ..7200.0 => Self { symbol: "min", size: 60.0, decimals: 1 },
            _ => Self { symbol: "h", size: 3600.0, decimals: 2 },
        }
    }

    pub fn number(self, value: f64) -> String {
        let digits = format!("{:.*}", self.decimals, value / self.size);
        let (whole, decimals) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        whole.parse().map_or_else(|_| whole.to_owned(), count) + decimals
    }

    pub fn heading(self, name: &str) -> String {
        if self.symbol.is_empty() { name.into() } else { format!("{name} ({})", self.symbol) }
    }
}

/// A length of time, in the unit that suits it.
pub fn time(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} d", seconds / 86_400.0),
    }
}

fn count(value: usize) -> String {
    HumanCount(value as u64).to_string()
}

#[derive(Serialize)]
pub struct Row {
    pub depth: usize,
    /// It shows the row above it after the change.
    pub changed: bool,
    pub cells: Vec<String>,
}

fn usage(usage: &Usage, waits: Unit) -> [String; USAGE.len()] {
    let time = |seconds| format!("{} {}", waits.number(seconds), waits.symbol);
    let wait = |pick: fn(Waits) -> f64| usage.wait_seconds.map(pick).map_or("-".into(), time);
    let jobs = match usage.finished {
        finished if finished == usage.jobs => count(finished),
        finished => format!("{} of {}", count(finished), count(usage.jobs)),
    };
    [
        jobs,
        Unit::TENTHS.number(usage.gpu_hours),
        wait(|it| it.mean),
        wait(|it| it.median),
        wait(|it| it.p95),
        wait(|it| it.longest),
        count(usage.evictions as usize),
        Unit::TENTHS.number(usage.lost_gpu_hours),
    ]
}

fn rows_of(figures: &Figures, changed: bool, waits: Unit) -> Vec<Row> {
    let row = |depth, name: &str, quotas: [Option<u64>; 3], of: &Usage| {
        let name = if changed { "  what if" } else { name };
        let quotas = quotas.map(|gpus| gpus.map_or("-".into(), |gpus| count(gpus as usize)));
        Row { depth, changed, cells: [&[name.to_owned()][..], &quotas, &usage(of, waits)].concat() }
    };
    let queues = figures.queues.iter().map(|it| {
        let reserved = Some(it.reserved).filter(|gpus| *gpus > 0);
        row(it.depth, it.name.as_str(), [reserved, Some(it.guaranteed), it.limit], &it.usage)
    });
    queues.chain([row(0, ALL_QUEUES, [None; 3], &figures.total)]).collect()
}

/// The header, and for each queue its row and then that after the change.
pub fn rows(outcome: &Outcome) -> Vec<Row> {
    let header = ["Queue", "Reserved", "Guaranteed", "Limit"].into_iter().chain(USAGE);
    let mut rows = vec![Row { depth: 0, changed: false, cells: header.map(Into::into).collect() }];
    let waits = Unit::of_waits(outcome);
    let mut changed = outcome.what_if.iter().flat_map(|it| rows_of(&it.figures, true, waits));
    for row in rows_of(&outcome.baseline, false, waits) {
        rows.push(row);
        rows.extend(changed.next());
    }
    rows
}

pub fn headline(figures: &Figures) -> String {
    format!(
        "{} GPUs on {} node{}, {:.1}% used over {}",
        count(figures.gpus as usize),
        count(figures.nodes),
        if figures.nodes == 1 { "" } else { "s" },
        100.0 * figures.utilisation,
        time(figures.seconds)
    )
}

/// What was judged and found, and which jobs were left.
pub fn findings(figures: &Figures) -> Vec<String> {
    let partial = "The figures cover only what was played.";
    let mut lines = vec![match &figures.verdict {
        Verdict::Holds => {
            let names: Vec<_> = figures.properties.iter().map(|it| it.name()).collect();
            format!("Held over {} actions: {}.", count(figures.actions as usize), names.join(", "))
        }
        Verdict::Violated(TimedViolation { violation, second, line, .. }) => {
            let job = line.map(|line| format!(" by the job of line {line}")).unwrap_or_default();
            format!("Violated at second {second}{job}: {violation}. {partial}")
        }
        Verdict::Inconclusive { because } => format!("Inconclusive: {because}. {partial}"),
    }];
    if !figures.stranded.is_empty() {
        let left = count(figures.total.jobs - figures.total.finished);
        lines.push(format!("Jobs that can never start, and count in no wait: {left}."));
        lines.extend(figures.stranded.iter().map(|it| format!("Line {}: {}", it.line, it.because)));
    }
    let tops = figures.queues.iter().filter(|queue| queue.depth == 0);
    let guaranteed = tops.fold(0, |sum: u64, queue| sum.saturating_add(queue.guaranteed));
    if guaranteed > figures.gpus {
        lines.push(format!("The guarantees add up to {guaranteed} GPUs, more than there are."));
    }
    lines
}
