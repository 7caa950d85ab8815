//! Who uses what.

use std::collections::BTreeMap;
use std::fmt;

use quiesce_api::{QueueName, Resources};
use serde::Serialize;

use crate::Engine;
use crate::engine::entry::Horizon;

/// The queues, each followed by those below it. It displays as a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct QueueTree(pub Vec<QueueStatus>);

/// One queue. Its use includes that of the queues below it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueStatus {
    /// Its name.
    pub name: QueueName,
    /// The queue above it.
    pub parent: Option<QueueName>,
    /// How many queues are above it.
    pub depth: usize,
    /// What it is guaranteed.
    pub guaranteed: Resources,
    /// What it never exceeds.
    pub limit: Resources,
    /// What its pods take.
    pub used: Resources,
    /// The part of that which its guarantee does not cover.
    pub borrowed: Resources,
    /// What its pending pods request.
    pub waiting: Resources,
    /// How many gangs have members that run.
    pub running_gangs: usize,
    /// How many gangs have members that wait.
    pub waiting_gangs: usize,
}

impl Engine {
    /// The queue tree. A queue whose ancestor is missing is not part of it.
    pub fn queues(&self) -> QueueTree {
        let tree = &self.queues.tree;
        let mut rows = BTreeMap::new();
        for branch in &tree.branches {
            let status = QueueStatus {
                name: branch.queue.name.clone(),
                parent: branch.queue.parent.clone(),
                depth: branch.path.len() - 1,
                guaranteed: branch.guarantee.clone(),
                limit: branch.queue.limit.clone(),
                ..QueueStatus::default()
            };
            rows.insert(branch.path.as_slice(), status);
        }
        let paths: BTreeMap<_, _> =
            tree.branches.iter().map(|it| (&it.queue.name, &it.path)).collect();
        for gang in self.gangs.values() {
            let Some(path) = gang.queue().and_then(|queue| paths.get(queue)) else { continue };
            let unbound = gang.counts(|class| class.pending.len() + class.claimed.len());
            let waiting = gang.size(&unbound);
            for depth in 0..path.len() {
                let Some(row) = rows.get_mut(&path[..=depth]) else { continue };
                row.used += &gang.taken[Horizon::Now];
                row.waiting += &waiting;
                row.running_gangs += usize::from(gang.total(|class| class.bound.len()) > 0);
                row.waiting_gangs += usize::from(unbound.iter().any(|count| *count > 0));
            }
        }
        for row in rows.values_mut() {
            row.borrowed = row.used.clone();
            row.borrowed -= &row.guaranteed;
        }
        QueueTree(rows.into_values().collect())
    }
}

impl fmt::Display for QueueTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell =
            |amounts: &Resources| if amounts.is_empty() { "-".into() } else { amounts.to_string() };
        let row = |it: &QueueStatus| {
            let name = format!("{}{}", "  ".repeat(it.depth), it.name);
            [
                name,
                cell(&it.guaranteed),
                cell(&it.limit),
                cell(&it.used),
                cell(&it.borrowed),
                cell(&it.waiting),
            ]
        };
        let head =
            ["QUEUE", "GUARANTEED", "LIMIT", "USED", "BORROWED", "WAITING"].map(String::from);
        let rows: Vec<_> = [head].into_iter().chain(self.0.iter().map(row)).collect();
        let widths: [usize; 6] =
            std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
        let line = |row: &[String; 6]| {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
            cells.collect::<Vec<_>>().join("   ").trim_end().to_owned()
        };
        f.write_str(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
