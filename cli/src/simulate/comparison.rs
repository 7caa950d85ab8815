//! What a change made better and worse, for the terminal and the page alike.

use quiesce_conformance::simulate::{Figures, Usage, Verdict};
use serde::Serialize;

use super::Outcome;
use super::table::{ALL_QUEUES, Unit};

/// What a change did to a figure, or to all figures of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Effect {
    Better,
    Worse,
    Mixed,
    Same,
}

impl Effect {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Same, it) | (it, Self::Same) => it,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

#[derive(Serialize)]
pub struct Cell {
    pub before: String,
    pub after: String,
    pub effect: Effect,
}

#[derive(Serialize)]
pub struct Row {
    pub effect: Effect,
    pub name: String,
    pub cells: Vec<Cell>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub title: String,
    pub header: Vec<String>,
    /// The queues that fared better, worse and both, and then all queues together.
    pub rows: Vec<Row>,
    /// What the rows leave out.
    pub remarks: Vec<String>,
}

/// A column.
struct Measure {
    name: &'static str,
    unit: Unit,
    more_is_better: bool,
    read: fn(&Usage) -> Option<f64>,
}

impl Measure {
    /// Figures that are printed the same count as the same.
    fn compare(&self, usages: [&Usage; 2]) -> Cell {
        let values = usages.map(self.read);
        let [before, after] = values.map(|it| it.map_or("-".into(), |it| self.unit.number(it)));
        let effect = match values {
            [Some(old), Some(new)] if before != after => {
                if (new > old) == self.more_is_better {
                    Effect::Better
                } else {
                    Effect::Worse
                }
            }
            _ => Effect::Same,
        };
        Cell { before, after, effect }
    }
}

fn measures(waits: Unit, finished_differs: bool) -> Vec<Measure> {
    let cost = |name, unit, read| Measure { name, unit, more_is_better: false, read };
    let finished = cost("Jobs finished", Unit::COUNT, |it| Some(it.finished as f64));
    let finished = finished_differs.then_some(Measure { more_is_better: true, ..finished });
    let costs = [
        cost("Mean wait", waits, |it| Some(it.wait_seconds?.mean)),
        cost("95% wait", waits, |it| Some(it.wait_seconds?.p95)),
        cost("Evictions", Unit::COUNT, |it| Some(it.evictions as f64)),
        cost("GPU-hours lost", Unit::TENTHS, |it| Some(it.lost_gpu_hours)),
    ];
    finished.into_iter().chain(costs).collect()
}

fn queues<'a>(old: &'a Figures, new: &'a Figures) -> Vec<(&'a str, [&'a Usage; 2])> {
    let pairs = old.queues.iter().zip(&new.queues).filter(|(queue, _)| queue.usage.jobs > 0);
    pairs.map(|(old, new)| (old.name.as_str(), [&old.usage, &new.usage])).collect()
}

pub fn of(outcome: &Outcome) -> Option<Comparison> {
    let what_if = outcome.what_if.as_ref()?;
    let (old, new) = (&outcome.baseline, &what_if.figures);
    let title = format!("What if {}?", what_if.changes.join(", "));
    if old.verdict != Verdict::Holds || new.verdict != Verdict::Holds {
        let remarks = vec!["A replay ended early, so the two cannot be compared.".into()];
        return Some(Comparison { title, header: Vec::new(), rows: Vec::new(), remarks });
    }

    let queues = queues(old, new);
    let finished_differs = queues.iter().any(|(_, [old, new])| old.finished != new.finished);
    let measures = measures(Unit::of_waits(outcome), finished_differs);
    let row = |(name, usages): (&str, [&Usage; 2])| {
        let cells: Vec<Cell> = measures.iter().map(|it| it.compare(usages)).collect();
        let effect = cells.iter().fold(Effect::Same, |all, cell| all.and(cell.effect));
        Row { effect, name: name.into(), cells }
    };
    let (same, mut rows): (Vec<_>, Vec<_>) =
        queues.into_iter().map(row).partition(|row| row.effect == Effect::Same);
    rows.sort_by_key(|row| row.effect);
    rows.push(row((ALL_QUEUES, [&old.total, &new.total])));

    let mut remarks = Vec::new();
    if !same.is_empty() {
        let names: Vec<_> = same.into_iter().map(|row| row.name).collect();
        remarks.push(format!("The same in these figures: {}.", names.join(", ")));
    }
    if finished_differs {
        remarks.push("Waits count only the jobs that finished, and those differ.".into());
    }
    let header = measures.iter().map(|it| it.unit.heading(it.name)).collect();
    Some(Comparison { title, header, rows, remarks })
}
