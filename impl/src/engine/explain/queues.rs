//! Who uses what.

use std::collections::BTreeMap;
use std::fmt;

use quiesce_api::{Quantity, Queue, QueueName, ResourceName, Resources};
use serde::Serialize;

use super::view::View;
use crate::engine::cache::{Gang, Horizon};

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
    /// Its own minimum run time in seconds, or else the one that it inherits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_run_time: Option<u32>,
    /// The part of what is used that a minimum run time keeps from being evicted.
    #[serde(skip_serializing_if = "Resources::is_empty")]
    pub young: Resources,
    /// How many gangs have members that run.
    pub running_gangs: usize,
    /// How many gangs have members that wait.
    pub waiting_gangs: usize,
    /// It has gangs and does not exist, or it has no path to the top. It then starts nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub orphaned: bool,
}

impl View<'_> {
    pub fn queue_tree(self) -> QueueTree {
        let tree = self.tree();
        let declared = |queue: &Queue| QueueStatus {
            name: queue.name.clone(),
            parent: queue.parent.clone(),
            limit: queue.limit.clone(),
            ..QueueStatus::default()
        };
        let mut rows = BTreeMap::new();
        for branch in tree.branches.iter().filter(|branch| !branch.is_fallback) {
            let (depth, mut guaranteed) = (branch.path.len() - 1, branch.guarantee.clone());
            for (name, amount) in branch.in_pools.amounts() {
                guaranteed.set(name, amount);
            }
            let min_run_time = self.min_run_time(&branch.path);
            let status = QueueStatus { depth, guaranteed, min_run_time, ..declared(&branch.queue) };
            rows.insert(branch.path.as_slice(), status);
        }
        let detached = tree.declared.iter().filter(|(name, _)| tree.position(name).is_none());
        let mut orphans: BTreeMap<_, _> = detached.map(|(name, it)| (name, declared(it))).collect();
        for gang in self.cache.gangs().values() {
            let Some(queue) = gang.queue() else { continue };
            let Some(at) = tree.position(queue) else {
                if !gang.pods.is_empty() {
                    let missing = || QueueStatus { name: queue.clone(), ..QueueStatus::default() };
                    orphans.entry(queue).or_insert_with(missing).add(gang);
                }
                continue;
            };
            let path = &tree.branches[at].path;
            let young = self.min_run_time(path).map(|_| self.cache.young_part(gang));
            for depth in 0..path.len() {
                if let Some(row) = rows.get_mut(&path[..=depth]) {
                    row.add(gang);
                    row.young += young.as_ref().unwrap_or(&Resources::NONE);
                }
            }
        }
        let orphans = orphans.into_values().map(|row| QueueStatus { orphaned: true, ..row });
        let mut rows: Vec<_> = rows.into_values().chain(orphans).collect();
        for row in &mut rows {
            row.borrowed = borrowed(&row.used, &row.guaranteed);
        }
        QueueTree(rows)
    }

    fn min_run_time(self, path: &[usize]) -> Option<u32> {
        let mut queues = path.iter().rev().map(|at| &self.tree().branches[*at].queue);
        queues.find_map(|queue| queue.min_run_time).filter(|seconds| *seconds > 0)
    }
}

/// Where a guarantee names pools, an idle one does not make up for another that is overdrawn.
fn borrowed(used: &Resources, guaranteed: &Resources) -> Resources {
    let mut borrowed = Resources::NONE;
    let in_pools = |resource: &ResourceName| {
        let is_part =
            |name: &ResourceName| name.split_pool().is_some_and(|(of, _)| of == *resource);
        Vec::from_iter(guaranteed.iter().filter(|(name, _)| is_part(name)))
    };
    let free = |resource: &ResourceName| {
        guaranteed.get(resource).saturating_sub(in_pools(resource).iter().map(|it| it.1).sum())
    };
    for (name, amount) in used.iter() {
        let covered = match name.split_pool() {
            Some((resource, _)) => guaranteed.get(name) + free(&resource),
            None => {
                in_pools(name).iter().map(|(it, most)| used.get(it).min(*most)).sum::<Quantity>()
                    + free(name)
            }
        };
        if amount > covered {
            borrowed.set(name, amount.saturating_sub(covered));
        }
    }
    borrowed
}

impl QueueStatus {
    fn add(&mut self, gang: &Gang) {
        let unbound = gang.counts(|class| class.pending.len() + class.claimed.len());
        self.used += &gang.taken[Horizon::Now];
        self.waiting += &gang.size(&unbound);
        self.running_gangs += usize::from(gang.bound() > 0);
        self.waiting_gangs += usize::from(unbound.iter().any(|count| *count > 0));
    }
}

impl fmt::Display for QueueTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell =
            |amounts: &Resources| if amounts.is_empty() { "-".into() } else { amounts.to_string() };
        let row = |it: &QueueStatus| {
            let name = match (it.orphaned, &it.parent) {
                (false, _) => format!("{}{}", "  ".repeat(it.depth), it.name),
                (true, None) => format!("{} (does not exist)", it.name),
                (true, Some(parent)) => format!("{} (parent {parent} is not in the tree)", it.name),
            };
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
        f.write_str(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))?;
        let mut gap = "\n\n";
        for QueueStatus { name, min_run_time, young, .. } in &self.0 {
            let Some(seconds) = min_run_time else { continue };
            let time = jiff::SignedDuration::from_secs((*seconds).into());
            write!(
                f,
                "{}{name} has a minimum run time of {time:#}",
                std::mem::replace(&mut gap, "\n")
            )?;
            if !young.is_empty() {
                write!(f, ", which shields {young}")?;
            }
        }
        Ok(())
    }
}
