//! How the engine's costs grow with the cluster: `cargo bench --bench engine`.

mod baseline;
mod cases;
mod cluster;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};

use crate::baseline::Scan;
use crate::cluster::{BLOCK, Cluster, PODS_PER_GANG, PODS_PER_NODE, queue_name};

const SIZES: [usize; 3] = [500, 5_000, 50_000];
const PLACED: &str = "placed pod";
const SCANNED: &str = "placed pod, scanning every node";

/// Runs cases under criterion, and keeps their means for the ratios.
struct Figures {
    criterion: Criterion,
    nodes: usize,
    /// Each case's figure at each size so far.
    rows: Vec<(&'static str, &'static str, Vec<f64>)>,
}

impl Figures {
    fn note(&mut self, case: &'static str, unit: &'static str, figure: f64) {
        match self.rows.iter_mut().find(|(name, ..)| *name == case) {
            Some((.., figures)) => figures.push(figure),
            None => self.rows.push((case, unit, vec![figure])),
        }
    }

    /// One call of `once` does `count` of what the case is about.
    fn time(&mut self, case: &'static str, count: usize, mut once: impl FnMut() -> Duration) {
        let (mut total, mut calls) = (Duration::ZERO, 0);
        let mut group = self.criterion.benchmark_group(case);
        group.sampling_mode(SamplingMode::Flat);
        group.bench_function(BenchmarkId::from_parameter(self.nodes), |bencher| {
            // The first call may build an index, which a running scheduler does once.
            if calls == 0 {
                once();
            }
            bencher.iter_custom(|iterations| {
                let elapsed = (0..iterations).map(|_| once()).sum();
                (total, calls) = (total + elapsed, calls + iterations);
                elapsed / count as u32
            });
        });
        group.finish();
        if calls > 0 {
            self.note(case, "µs", total.as_secs_f64() * 1e6 / (calls as f64 * count as f64));
        }
    }

    fn print(&self) {
        println!("\n| Case | {} nodes | Growth |", SIZES.map(|it| it.to_string()).join(" | "));
        println!("|---|---|---|---|---|");
        for (case, unit, row) in &self.rows {
            let figures: Vec<_> = row.iter().map(|it| format!("{it:.1} {unit}")).collect();
            let growth: Vec<_> = row.windows(2).map(|it| format!("{:.2}", it[1] / it[0])).collect();
            println!("| {case} | {} | {} |", figures.join(" | "), growth.join(", "));
        }
        let at_5000 = |case| self.rows.iter().find(|row| row.0 == case)?.2.get(1);
        if let Some((scanned, placed)) = at_5000(SCANNED).zip(at_5000(PLACED)) {
            println!("\nAt 5,000 nodes, scanning costs {:.1} times as much.", scanned / placed);
        }
    }
}

/// The process's resident memory in bytes, where Linux tells it.
fn resident() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

fn main() {
    let criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .nresamples(2_000)
        .configure_from_args();
    let mut figures = Figures { criterion, nodes: 0, rows: Vec::new() };
    // All are built first and none is dropped, so that no cluster lives in another's freed memory.
    let clusters = SIZES.map(|nodes| {
        let before = resident();
        let cluster = Cluster::new(nodes, PODS_PER_NODE + 10);
        if let Some((before, after)) = before.zip(resident()) {
            figures.note("memory per pod", "B", (after - before) / (nodes * PODS_PER_NODE) as f64);
        }
        cluster
    });
    for (nodes, mut cluster) in SIZES.into_iter().zip(clusters) {
        figures.nodes = nodes;
        figures.time(PLACED, PODS_PER_GANG, || cases::place(&mut cluster, PODS_PER_GANG, None));
        let (mut scan, gang) = (Scan::of(&cluster), cluster.newcomer(queue_name(0), 10, None));
        figures.time(SCANNED, gang.pods.len(), || cases::scan(&mut scan, &gang));
        let in_domain = || cases::place(&mut cluster, 1_000, Some(BLOCK));
        figures.time("gang of 1,000 in a required domain", 1, in_domain);

        cluster.resize(nodes, PODS_PER_NODE);
        figures.time("reclaim of 100 pods", 1, || cases::reclaim(&mut cluster));
        for (case, queues) in [
            ("event, 100,000 waiting in 10 queues", 10),
            ("event, 100,000 waiting in every queue", cluster.queues),
        ] {
            let waiting = cases::crowd(&mut cluster, queues);
            figures.time(case, 1, || cases::event(&mut cluster));
            cluster.step(&Vec::from_iter(waiting.iter().flat_map(|gang| gang.departure())));
        }
    }
    figures.print();
}
