//! The result as one HTML page that needs no other file.

use minijinja::{Environment, context};
use quiesce_conformance::simulate::{Figures, Usage};
use serde::Serialize;

use super::{Outcome, comparison, table};

/// Lines over time, in a square of 100 by 100 whose top left is the origin.
#[derive(Serialize)]
struct Plot {
    title: String,
    /// The values at the top edge, halfway down, and at the bottom.
    scale: [f64; 3],
    /// One for each replay.
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    points: String,
    /// The height of the guarantee, or of the cluster's size.
    mark: Option<f64>,
}

/// One replay's values, how long it lasted, and the level that is marked.
type Series<'a> = (&'a [f64], f64, Option<u64>);

/// The least round number that is at least `value`, and whose half is whole.
fn ceiling(value: f64) -> f64 {
    let power = 10f64.powf(value.max(1.0).log10().floor());
    let round = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0].map(|it| (it * power).round());
    round.into_iter().find(|top| *top >= value.max(2.0) && top % 2.0 == 0.0).unwrap_or(value)
}

fn plot(title: String, series: &[Series], seconds: f64) -> Plot {
    let values = series.iter().flat_map(|(values, ..)| values.iter().copied());
    let marks = series.iter().filter_map(|(.., mark)| mark.map(|gpus| gpus as f64));
    let top = ceiling(values.chain(marks).fold(0.0, f64::max));
    let height = |value: f64| 100.0 - 100.0 * value / top;
    let line = |(values, lasted, mark): &Series| {
        let width = 100.0 * lasted / seconds / values.len() as f64;
        let step = |(at, value): (usize, &f64)| {
            let (x, y) = (at as f64 * width, height(*value));
            format!("{x:.2},{y:.1} {:.2},{y:.1} ", x + width)
        };
        let points = values.iter().enumerate().map(step).collect();
        Line { points, mark: mark.map(|gpus| height(gpus as f64)) }
    };
    Plot { title, scale: [top, top / 2.0, 0.0], lines: series.iter().map(line).collect() }
}

/// What some jobs took and what they waited for, in each replay.
fn pair<'a>(
    name: &str,
    replays: &[&'a Figures],
    seconds: f64,
    pick: impl Fn(&'a Figures) -> (&'a Usage, u64),
) -> [Plot; 2] {
    let (mut taken, mut waiting) = (Vec::new(), Vec::new());
    for figures in replays {
        let (usage, mark) = pick(figures);
        taken.push((&usage.timeline.taken[..], figures.seconds, Some(mark)));
        waiting.push((&usage.timeline.waiting[..], figures.seconds, None));
    }
    [
        plot(format!("{name}: GPUs taken"), &taken, seconds),
        plot(format!("{name}: GPUs waited for"), &waiting, seconds),
    ]
}

pub fn render(outcome: &Outcome) -> Result<String, minijinja::Error> {
    let (names, replays): (Vec<_>, Vec<_>) = outcome.replays().into_iter().unzip();
    let seconds = replays.iter().map(|figures| figures.seconds).fold(0.001, f64::max);
    let queues = outcome.baseline.queues.iter().enumerate().filter(|(_, it)| it.usage.jobs > 0);
    let queues = queues.flat_map(|(at, queue)| {
        pair(queue.name.as_str(), &replays, seconds, |figures| {
            (&figures.queues[at].usage, figures.queues[at].guaranteed)
        })
    });
    let summaries = names.iter().zip(&replays).map(|(name, figures)| {
        context! { name, headline => table::headline(figures), findings => table::findings(figures) }
    });

    let mut templates = Environment::new();
    // The extension switches escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.get_template("page.html")?.render(context! {
        trace => outcome.trace,
        result => outcome.result,
        derived_quotas => outcome.derived_quotas,
        comparison => comparison::of(outcome),
        assumptions => outcome.other_assumptions().collect::<Vec<_>>(),
        replays => summaries.collect::<Vec<_>>(),
        rows => table::rows(outcome),
        times => ["0".into(), table::time(seconds / 2.0), table::time(seconds)],
        cluster => pair(table::ALL_QUEUES, &replays, seconds, |it| (&it.total, it.gpus)),
        queues => queues.collect::<Vec<_>>(),
    })
}
