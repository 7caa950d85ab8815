//! Slurm's accounting records, as `sacct --parsable2` prints them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::header::{Header, Names};
use super::table::{Column, Layout, Table};
use super::{InputError, Job, Millis, Reading, cells, shown};

pub(super) const COMMAND: &str = "sacct --allusers --allocations --parsable2 --starttime DATE \
                                  --format JobID,Account,Submit,Elapsed,State,AllocTRES";

const SUBMIT: Names = &["Submit"];
const ELAPSED: Names = &["ElapsedRaw", "Elapsed"];
const TRES: Names = &["AllocTRES", "ReqTRES"];
pub(super) const REQUIRED: [Names; 3] = [SUBMIT, &["ElapsedRaw", "Elapsed", "End"], TRES];
pub(super) const ID: Names = &["JobID", "JobIDRaw"];
const OF_JOBS_ONLY: Names = &["Partition", "User"];
/// Slurm shares a cluster among accounts, as Quiesce does among queues.
const QUEUE: Names = &["Account", "Partition", "QOS", "Group", "User"];
/// What users write is printed as it is, bars included.
const FREE_TEXT: [&str; 8] = [
    "JobName",
    "Comment",
    "AdminComment",
    "SystemComment",
    "Constraints",
    "Extra",
    "SubmitLine",
    "WorkDir",
];
/// How many GPU models a note names.
const MOST_MODELS: usize = 8;

pub(super) fn read(
    text: &str,
    header: &Header,
    queue_by: Option<&str>,
) -> Result<Reading, InputError> {
    let mut table = table(text, header, queue_by)?;
    let mut reading = Reading::default();
    reading.note("The trace is Slurm's. A job arrives at its Submit, whatever it depends on.");
    keep_jobs_that_ran(&mut table, &mut reading);

    let submitted = cells::moments(&table, Column::Submitted)?;
    let durations = durations(&table)?;
    let rows = longest_of_each_run(&table, &durations);
    reading.count("Repeats of a job are left out", table.lines.len() - rows.len());
    let (mut models, mut sharing) = (BTreeSet::new(), 0);
    for &row in &rows {
        let is_allocated = table.cell(Column::Allocated, row).is_some_and(|it| !it.is_empty());
        let column = if is_allocated { Column::Allocated } else { Column::Requested };
        let refusal = |cause| table.error(column, row, cause);
        let gres = Gres::parse(&table.column(column)[row]).map_err(refusal)?;
        if gres.gpus == 0.0 && gres.shares_a_gpu {
            sharing += 1;
            continue;
        }
        models.extend(gres.models);
        reading.jobs.push(Job {
            line: table.lines[row],
            submitted: submitted[row],
            duration: durations[row],
            gpus: Job::gpus(gres.gpus).map_err(refusal)?,
            queue: cells::queue(&table, row)?,
            priority: 0,
        });
    }
    reading.count("Jobs that take part of a GPU, by shards or MPS, are left out", sharing);
    reading.drop_jobs_without_gpus();
    if reading.jobs.is_empty() && !rows.is_empty() {
        reading.note("Slurm records GPUs only if AccountingStorageTRES has gres/gpu.");
    }
    describe(&table, header, &models, &mut reading);
    Ok(reading)
}

fn table(text: &str, header: &Header, queue_by: Option<&str>) -> Result<Table, InputError> {
    let advise = |error: InputError| InputError {
        cause: format!("{}. Export Slurm's jobs with: {COMMAND}", error.cause),
        ..error
    };
    header.require(SUBMIT).and(header.require(TRES)).map_err(advise)?;
    if !header.has(&["Start"]) || !header.has(&["End"]) {
        header.require(ELAPSED).map_err(advise)?;
    }
    if !header.has(OF_JOBS_ONLY) {
        // Nothing else would tell a job from its steps.
        header.require(ID).map_err(advise)?;
    }
    let chosen = queue_by.map(|name| [name]);
    let chosen = chosen.as_ref().map(|names| &names[..]);
    chosen.map_or(Ok(()), |names| header.require(names))?;

    // With another separator, or with quotation marks, a spreadsheet has saved it since.
    let is_verbatim = header.delimiter == b'|' && !header.has_quotes;
    let free_text = FREE_TEXT.iter().filter(|_| is_verbatim).flat_map(|it| header.positions(&[it]));
    let layout = Layout {
        columns: &[
            (Column::Id, ID),
            (Column::Cluster, &["Cluster"]),
            (Column::OfJobsOnly, OF_JOBS_ONLY),
            (Column::Submitted, SUBMIT),
            (Column::Start, &["Start"]),
            (Column::End, &["End"]),
            (Column::Duration, ELAPSED),
            (Column::State, &["State"]),
            (Column::Allocated, &["AllocTRES"]),
            (Column::Requested, &["ReqTRES"]),
            (Column::Queue, chosen.unwrap_or(QUEUE)),
        ],
        numeric: &[Column::Submitted],
        is_verbatim,
        free_text: &free_text.collect::<Vec<_>>(),
    };
    Table::read(text, header, &layout).map_err(advise)
}

fn is_one_of(cell: Option<&str>, words: &[&str]) -> bool {
    cell.is_some_and(|cell| words.iter().any(|word| cell.eq_ignore_ascii_case(word)))
}

fn is_unknown(table: &Table, column: Column, row: usize) -> bool {
    is_one_of(table.cell(column, row), &["", "Unknown", "None", "INVALID"])
}

fn keep_jobs_that_ran(table: &mut Table, reading: &mut Reading) {
    let steps = table.drop_rows(|table, row| match table.cell(Column::Id, row) {
        Some(id) => id.contains('.'),
        None => table.cell(Column::OfJobsOnly, row) == Some(""),
    });
    reading.count("Job steps, such as .batch and .extern, are no jobs", steps);

    let idle = table.drop_rows(|table, row| {
        let is_zero = |it: &str| it.contains('0') && it.chars().all(|c| "0:-.".contains(c));
        let [elapsed, start, end] =
            [Column::Duration, Column::Start, Column::End].map(|it| table.cell(it, row));
        is_unknown(table, Column::Start, row)
            || is_one_of(table.cell(Column::State, row), &["PENDING"])
            || elapsed.map_or(start == end, is_zero)
    });
    reading.count("Jobs that never ran, or not for a second, are left out", idle);

    let unknown = table.drop_rows(|table, row| {
        let has_elapsed = table.cell(Column::Duration, row).is_some();
        let is_empty = |column| table.cell(column, row).is_none_or(str::is_empty);
        is_unknown(table, Column::Submitted, row)
            || is_unknown(table, if has_elapsed { Column::Duration } else { Column::End }, row)
            || is_empty(Column::Allocated) && is_empty(Column::Requested)
    });
    reading.count("Jobs whose submission, run time or resources are unknown are left out", unknown);
}

fn durations(table: &Table) -> Result<Vec<Millis>, InputError> {
    let (column, header) = (Column::Duration, table.header(Column::Duration));
    if header.is_empty() {
        let starts = cells::moments(table, Column::Start)?;
        let ends = cells::moments(table, Column::End)?;
        let between = |row: usize| {
            Job::duration((ends[row] as f64 - starts[row] as f64) / 1000.0).map_err(|_| {
                table.error(Column::End, row, "is not within ten years after Start: add Elapsed")
            })
        };
        return (0..starts.len()).map(between).collect();
    }
    // A spreadsheet turns a time into a number of days, which must not pass for seconds.
    let is_raw = header.to_lowercase().contains("raw");
    match table.column(column).iter().position(|cell| !is_raw && !cell.contains(':')) {
        Some(row) => Err(table.error(column, row, "is not [DAYS-]HH:MM:SS")),
        None => cells::durations(table),
    }
}

/// Exports of adjacent periods both list a job that spans them, the earlier one in part. A requeued
/// job keeps its number, but each run has a submission of its own.
fn longest_of_each_run(table: &Table, durations: &[Millis]) -> Vec<usize> {
    if table.column(Column::Id).is_empty() {
        return (0..durations.len()).collect();
    }
    let mut runs = BTreeMap::new();
    for row in 0..durations.len() {
        let run = [Column::Id, Column::Cluster, Column::Submitted, Column::Start];
        let longest = runs.entry(run.map(|column| table.cell(column, row))).or_insert(row);
        *longest = std::cmp::min_by_key(*longest, row, |row| Reverse(durations[*row]));
    }
    let mut rows: Vec<usize> = runs.into_values().collect();
    rows.sort_unstable();
    rows
}

/// Notes how the jobs that are played differ from those that Slurm ran.
fn describe(table: &Table, header: &Header, models: &BTreeSet<&str>, reading: &mut Reading) {
    let played = reading.jobs.iter().filter_map(|job| table.lines.binary_search(&job.line).ok());
    let (mut running, mut components, mut clusters) = (0, 0, BTreeSet::new());
    for row in played {
        let runs = is_one_of(table.cell(Column::State, row), &["RUNNING", "SUSPENDED"]);
        running += usize::from(runs || is_unknown(table, Column::End, row));
        components += usize::from(table.cell(Column::Id, row).is_some_and(|id| id.contains('+')));
        clusters.extend(table.cell(Column::Cluster, row));
    }
    reading.count("Jobs that still run are played for the time that they have run", running);
    reading.count("Components of heterogeneous jobs are played as jobs of their own", components);
    if clusters.len() > 1 {
        reading.note(format!("The jobs of {} clusters are played on one.", clusters.len()));
    }
    if !models.is_empty() {
        let named = Vec::from_iter(models.iter().take(MOST_MODELS).map(|it| shown(it))).join(", ");
        let more = if models.len() > MOST_MODELS { " and others" } else { "" };
        reading.note(format!("All GPUs count the same, whatever their type: {named}{more}."));
    }
    match table.header(Column::Queue) {
        "" => reading.assume(Reading::NO_QUEUES),
        name => {
            reading.assume(format!("A job's queue is its {name}; --queue-by names another field."))
        }
    }
    reading.assume(match header.has(&["Priority"]) {
        true => "Slurm's Priority lets no job preempt, so all jobs have the same priority.",
        false => Reading::NO_PRIORITIES,
    });
}

/// The generic resources in a list such as `cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=64G`.
#[derive(Default)]
struct Gres<'a> {
    gpus: f64,
    models: Vec<&'a str>,
    shares_a_gpu: bool,
}

impl<'a> Gres<'a> {
    fn parse(list: &'a str) -> Result<Self, String> {
        let (mut gres, mut total) = (Self::default(), None);
        for entry in list.split(',').map(str::trim) {
            let (name, count) = entry.split_once('=').ok_or("is not a list of NAME=COUNT")?;
            let (name, model) = name.split_once(':').map_or((name, None), |it| (it.0, Some(it.1)));
            gres.shares_a_gpu |= is_one_of(Some(name), &["gres/shard", "gres/mps"]);
            if !name.eq_ignore_ascii_case("gres/gpu") {
                continue;
            }
            let (digits, unit) = count.strip_suffix('K').map_or((count, 1.0), |it| (it, 1024.0));
            let wrong = |_| format!("has {:?} for a number of GPUs", shown(count));
            let count = unit * digits.parse::<f64>().map_err(wrong)?;
            match model {
                Some(_) => gres.gpus += count,
                None => total = Some(count),
            }
            gres.models.extend(model);
        }
        // Where Slurm tracks both, the count without a type includes those with one.
        Ok(Self { gpus: total.unwrap_or(gres.gpus), ..gres })
    }
}
