//! The results, as Markdown tables and as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::contender::Contender;
use crate::probes::Probed;
use crate::run::Run;
use crate::workload::{Plan, Workload};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Of this format.
    version: u32,
    scale_percent: u16,
    cores: usize,
    /// Figures from a build that is not optimised say nothing.
    optimised: bool,
    versions: BTreeMap<Contender, String>,
    workloads: Vec<Results>,
    /// For each workload that was repeated.
    medians: Vec<Medians>,
}

/// Quiesce's rates over another contender's, in the runs in which both were verified.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Medians {
    workload: Workload,
    contender: Contender,
    runs: usize,
    rate: Option<Spread>,
    steady_rate: Option<Spread>,
}

#[derive(Clone, Copy, Serialize)]
struct Spread {
    median: f64,
    least: f64,
    most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let (least, most, count) = (*values.first()?, *values.last()?, values.len());
        Some(Self { median: values[(count - 1) / 2].midpoint(values[count / 2]), least, most })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    workload: Workload,
    nodes: usize,
    pods: usize,
    evictions_needed: usize,
    runs: Vec<Run>,
    /// Quiesce's figures over each other contender's. A run with a fault has none.
    ratios: BTreeMap<Contender, Ratios>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Ratios {
    rate: f64,
    steady_rate: Option<f64>,
    cpu: f64,
    memory: f64,
}

impl Report {
    pub fn new(scale: u16, versions: impl Iterator<Item = (Contender, String)>) -> Self {
        Self {
            version: 1,
            scale_percent: scale,
            cores: std::thread::available_parallelism().unwrap().get(),
            optimised: !cfg!(debug_assertions),
            versions: versions.filter(|(_, version)| !version.is_empty()).collect(),
            workloads: Vec::new(),
            medians: Vec::new(),
        }
    }

    pub fn add(&mut self, plan: &Plan, runs: Vec<Run>) {
        let verified = runs.iter().filter(|run| run.faults.is_empty());
        let (ours, others): (Vec<_>, _) =
            verified.partition(|it| it.contender == Contender::Quiesce);
        let ratios = others.into_iter().filter_map(|other| {
            let ours = ours.first()?;
            let steady_rates = ours.measure.steady_rate.zip(other.measure.steady_rate);
            let ratios = Ratios {
                steady_rate: steady_rates.map(|(ours, other)| ours / other),
                rate: ours.measure.rate / other.measure.rate,
                cpu: ours.cpu_seconds / other.cpu_seconds,
                memory: ours.peak_mib / other.peak_mib,
            };
            Some((other.contender, ratios))
        });
        self.workloads.push(Results {
            workload: plan.workload,
            nodes: plan.nodes.len(),
            pods: plan.newcomers.len(),
            evictions_needed: plan.evictions_needed(),
            ratios: ratios.collect(),
            runs,
        });
        self.update_medians(plan.workload);
    }

    fn update_medians(&mut self, workload: Workload) {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        let repeats = self.workloads.iter().filter(|it| it.workload == workload);
        for (contender, ratios) in repeats.flat_map(|it| &it.ratios) {
            all.entry(*contender).or_default().push(ratios);
        }
        self.medians.retain(|it| it.workload != workload);
        let repeated = all.into_iter().filter(|(_, ratios)| ratios.len() > 1);
        self.medians.extend(repeated.map(|(contender, ratios)| Medians {
            workload,
            contender,
            runs: ratios.len(),
            rate: Spread::of(ratios.iter().map(|it| it.rate)),
            steady_rate: Spread::of(ratios.iter().filter_map(|it| it.steady_rate)),
        }));
    }

    pub fn is_verified(&self) -> bool {
        self.workloads.iter().flat_map(|results| &results.runs).all(|run| run.faults.is_empty())
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let build = if self.optimised { "" } else { ", NOT OPTIMISED" };
        writeln!(out, "{} cores, scale {}%{build}", self.cores, self.scale_percent)?;
        for (contender, version) in &self.versions {
            writeln!(out, "{contender}: {version}")?;
        }
        self.workloads.iter().try_for_each(|results| write!(out, "\n{results}"))?;
        if self.medians.is_empty() {
            return Ok(());
        }
        let head = ["median (range)", "Quiesce over", "runs", "rate", "from first bind to last"];
        let mut rows = vec![head.map(String::from).to_vec()];
        for Medians { workload, contender, runs, rate, steady_rate } in &self.medians {
            let spreads = [rate, steady_rate].map(|spread| match spread {
                Some(Spread { median, least, most }) => {
                    format!("{median:.2} ({least:.2} to {most:.2})")
                }
                None => "-".into(),
            });
            let names = [workload.to_string(), contender.to_string(), runs.to_string()];
            rows.push(names.into_iter().chain(spreads).collect());
        }
        writeln!(out)?;
        table(out, &rows)
    }
}

impl Display for Results {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Self { workload, nodes, pods, evictions_needed, runs, ratios } = self;
        let mut rows = Vec::new();
        let mut row = |title: &str, cell: &dyn Fn(&Run) -> Option<String>| {
            let cells: Vec<_> = runs.iter().map(cell).collect();
            if cells.iter().any(Option::is_some) {
                let cells = cells.into_iter().map(Option::unwrap_or_default);
                rows.push([title.to_owned()].into_iter().chain(cells).collect());
            }
        };
        let title = format!("{workload}: {nodes} nodes, {pods} pods");
        row(&title, &|run| Some(run.contender.to_string()));
        row("outcome", &|run| {
            Some(if run.faults.is_empty() { "verified".into() } else { run.faults.join("; ") })
        });
        row("pods/s", &|run| Some(format!("{:.1}", run.measure.rate)));
        row("pods/s from first bind to last", &|run| {
            Some(format!("{:.1}", run.measure.steady_rate?))
        });
        row("s to first bind, p50, p90, p99, end", &|Run { measure: it, .. }| {
            let times = [it.first, it.p50, it.p90, it.p99, Some(it.elapsed)];
            Some(times.map(|time| time.map_or("-".into(), |it| format!("{it:.2}"))).join(", "))
        });
        row("probes; s of wait, p50, p99, longest", &|run| {
            let Probed { count, p50, p99, longest, .. } = run.probes.as_ref()?;
            let waits = [*p50, *p99, Some(*longest)];
            let waits = waits.map(|time| time.map_or("-".into(), |it| format!("{it:.2}")));
            Some(format!("{count}; {}", waits.join(", ")))
        });
        row("CPU s for a probe", &|run| Some(format!("{:.3}", run.probes.as_ref()?.cpu_seconds)));
        row("CPU s", &|run| Some(format!("{:.2}", run.cpu_seconds)));
        row("peak MiB", &|run| Some(format!("{:.0}", run.peak_mib)));
        row("API server and etcd, CPU s", &|run| Some(format!("{:.1}", run.server_cpu_seconds)));
        row(&format!("evictions, of {evictions_needed} needed"), &|run| {
            (run.evictions + evictions_needed > 0).then(|| run.evictions.to_string())
        });
        let kinds: BTreeMap<_, _> = runs.iter().flat_map(|run| &run.writes).collect();
        for kind in kinds.into_keys() {
            row(kind, &|run| run.writes.get(kind).map(u64::to_string));
        }
        row("of these, after the last bind", &|run| Some(run.late_writes.to_string()));
        row("Quiesce's rate, CPU, memory over it", &|run| {
            let Ratios { rate, cpu, memory, .. } = ratios.get(&run.contender)?;
            Some(format!("{rate:.2}, {cpu:.2}, {memory:.2}"))
        });
        row("and its rate from first bind to last", &|run| {
            Some(format!("{:.2}", ratios.get(&run.contender)?.steady_rate?))
        });
        table(out, &rows)
    }
}

fn table(out: &mut Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let rule = (0..rows[0].len()).map(|column| "-".repeat(width(column))).collect();
    for row in [&rows[0], &rule].into_iter().chain(&rows[1..]) {
        for (column, cell) in row.iter().enumerate() {
            write!(out, "| {cell:<0$} ", width(column))?;
        }
        writeln!(out, "|")?;
    }
    Ok(())
}
