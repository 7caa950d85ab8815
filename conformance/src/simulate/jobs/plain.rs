//! A table with one row for each job.

use super::header::{Header, Names};
use super::table::{Column, Layout, Table};
use super::{InputError, Job, Reading, cells};

pub(super) const REQUIRED: [Names; 3] = [
    &["submit_time", "submitted", "timestamp"],
    &["duration", "duration_seconds", "duration_s"],
    &["num_gpus", "gpus"],
];

pub(super) fn read(
    text: &str,
    header: &Header,
    queue_by: Option<&str>,
) -> Result<Reading, InputError> {
    let chosen = queue_by.map(|name| [name]);
    let chosen = chosen.as_ref().map(|names| &names[..]);
    for names in REQUIRED.into_iter().chain(chosen) {
        header.require(names)?;
    }
    let [submitted, duration, gpus] = REQUIRED;
    let layout = Layout {
        columns: &[
            (Column::Submitted, submitted),
            (Column::Duration, duration),
            (Column::Gpus, gpus),
            (Column::Queue, chosen.unwrap_or(&["queue", "cluster"])),
            (Column::Priority, &["priority"]),
        ],
        numeric: &[Column::Duration, Column::Gpus],
        is_verbatim: false,
        free_text: &[],
    };
    let table = Table::read(text, header, &layout)?;
    let submitted = cells::moments(&table, Column::Submitted)?;
    let durations = cells::durations(&table)?;
    let gpus = cells::numbers(&table, Column::Gpus)?;
    let priorities = cells::numbers(&table, Column::Priority)?;

    let mut reading = Reading::default();
    for (row, line) in table.lines.iter().enumerate() {
        let priority = Job::priority(priorities.get(row).copied().unwrap_or_default());
        reading.jobs.push(Job {
            line: *line,
            submitted: submitted[row],
            duration: durations[row],
            gpus: Job::gpus(gpus[row]).map_err(|it| table.error(Column::Gpus, row, it))?,
            queue: cells::queue(&table, row)?,
            priority: priority.map_err(|it| table.error(Column::Priority, row, it))?,
        });
    }
    reading.drop_jobs_without_gpus();
    if table.column(Column::Queue).iter().all(|name| name.is_empty()) {
        reading.assume(Reading::NO_QUEUES);
    }
    if table.column(Column::Priority).is_empty() {
        reading.assume(Reading::NO_PRIORITIES);
    }
    Ok(reading)
}
