//! A job trace, read from CSV.

mod cells;
mod table;

use std::collections::BTreeSet;

use quiesce_api::QueueName;
use quiesce_api::manifest::{Origin, Source};

use self::table::{Column, Table};
use super::{InputError, Millis};

const MOST_JOBS: usize = 1_000_000;
pub(super) const MOST_QUEUES: usize = 256;
const MOST_GPUS_A_JOB: f64 = 65_536.0;
/// Ten years, in seconds.
const LONGEST_JOB: f64 = 315_360_000.0;
/// Kubernetes' limit on a name.
const LONGEST_NAME: usize = 253;

/// One row of the trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Job {
    pub line: u64,
    pub submitted: Millis,
    pub duration: Millis,
    pub gpus: u64,
    pub queue: QueueName,
    pub priority: i32,
}

/// Jobs in order of submission, and of their rows where that is the same.
#[derive(Clone, Debug)]
pub struct Jobs {
    file: Origin,
    pub(super) all: Vec<Job>,
    notes: Vec<String>,
}

impl Jobs {
    /// Reads a table with the columns `timestamp`, `duration` and `num_gpus`, and optionally
    /// `queue` and `priority`. A value that can be read in two ways is refused.
    pub fn read(source: &Source) -> Result<Self, InputError> {
        let file = Origin::file(&source.name);
        let table = Table::read(&file, &source.text)?;
        let submitted = cells::moments(&table)?;
        let durations = cells::numbers(&table, Column::Duration)?;
        let gpus = cells::numbers(&table, Column::Gpus)?;
        let priorities = cells::numbers(&table, Column::Priority)?;

        let mut all = Vec::new();
        for (row, line) in table.lines.iter().enumerate() {
            let within = |column, value: f64, least: f64, most: f64| {
                let whole = column == Column::Duration || value.fract() == 0.0;
                let kind = if column == Column::Duration { "seconds" } else { "a whole number" };
                let wanted = || format!("must be {kind} from {least} to {most}");
                (whole && (least..=most).contains(&value))
                    .then_some(value)
                    .ok_or_else(|| table.error(column, row, wanted()))
            };
            let duration = within(Column::Duration, durations[row], 0.0, LONGEST_JOB)?;
            let priority = priorities.get(row).copied().unwrap_or_default();
            all.push(Job {
                line: *line,
                submitted: submitted[row],
                duration: (duration * 1000.0).round() as Millis,
                gpus: within(Column::Gpus, gpus[row], 0.0, MOST_GPUS_A_JOB)? as u64,
                queue: queue(&table, row)?,
                priority: within(Column::Priority, priority, i32::MIN.into(), i32::MAX.into())?
                    as i32,
            });
        }

        let mut notes = Vec::new();
        all.retain(|job| job.gpus > 0);
        if all.len() < table.lines.len() {
            let count = table.lines.len() - all.len();
            notes.push(format!("Jobs that ask for no GPU are left out: {count}."));
        }
        if table.column(Column::Queue).iter().all(|name| name.is_empty()) {
            notes.push("The trace names no queues, so all jobs run in default.".into());
        }
        if table.column(Column::Priority).is_empty() {
            notes.push("The trace has no priorities, so all jobs have the same.".into());
        }
        all.sort_by_key(|job| job.submitted);
        let Some(first) = all.first().map(|job| job.submitted) else {
            return Err(InputError::at(&file, "there is no job that asks for a GPU"));
        };
        for job in &mut all {
            job.submitted -= first;
        }
        let queues = all.iter().map(|job| &job.queue).collect::<BTreeSet<_>>().len();
        if queues > MOST_QUEUES {
            let cause = format!("the jobs name {queues} queues, and the most is {MOST_QUEUES}");
            return Err(InputError::at(&file, cause));
        }
        Ok(Self { file, all, notes })
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// What was assumed or left out, in sentences.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(super) fn origin(&self, job: &Job) -> Origin {
        Origin { line: Some(job.line), ..self.file.clone() }
    }
}

/// Kubernetes' names are in lower case, so `Vision` can only mean `vision`.
fn queue(table: &Table, row: usize) -> Result<QueueName, InputError> {
    match table.column(Column::Queue).get(row).filter(|name| !name.is_empty()) {
        None => Ok(QueueName::DEFAULT),
        Some(name) if name.len() > LONGEST_NAME || name.contains(char::is_control) => {
            let wanted = format!("must be one line of at most {LONGEST_NAME} bytes");
            Err(table.error(Column::Queue, row, wanted))
        }
        Some(name) => Ok(QueueName::new(name.to_lowercase())),
    }
}
