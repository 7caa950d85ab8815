//! The Standard Workload Format of the Parallel Workloads Archive: a line of 18 numbers for each
//! job, with -1 for what is unknown, and comments after `;`.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::QueueName;
use quiesce_api::manifest::Origin;

use super::cells::SECONDS;
use super::{InputError, Job, MOST_JOBS, MOST_QUEUES, Millis, Reading, shown};

const FIELDS: usize = 18;
/// A first line of this many numbers is taken for a job, so that one of the wrong length is named.
const FEWEST_FIELDS: usize = 5;
/// What can name a queue, with its field, in order of preference.
const OWNERS: [(&str, usize); 4] = [("group", 13), ("queue", 15), ("partition", 16), ("user", 12)];
const CANCELLED: f64 = 5.0;
/// The statuses of a line that records one stretch of a job that was preempted.
const PARTIAL: [f64; 3] = [2.0, 3.0, 4.0];

/// The lines that are not blank or comments, each with its number.
fn data(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().map(|line| line.split_once(';').map_or(line, |it| it.0).trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

pub(super) fn is_swf(text: &str) -> bool {
    data(text).next().is_some_and(|(_, line)| {
        let fields = line.split_whitespace().take(FEWEST_FIELDS);
        fields.filter(|field| field.parse::<f64>().is_ok()).count() == FEWEST_FIELDS
    })
}

/// What is read of a line.
struct Record {
    line: u64,
    number: Option<u64>,
    submitted: Option<Millis>,
    duration: Option<Millis>,
    allocated: Option<u64>,
    requested: Option<u64>,
    status: f64,
    owners: [Option<u64>; OWNERS.len()],
    has_predecessor: bool,
}

impl Record {
    fn parse(line: u64, text: &str) -> Result<Self, String> {
        let fields: Vec<&str> = text.split_whitespace().take(FIELDS + 1).collect();
        if fields.len() != FIELDS {
            let count = text.split_whitespace().count();
            return Err(format!(
                "the line has {count} fields, and the Standard Workload Format {FIELDS}"
            ));
        }
        let whole = |value| Job::whole(value, 0.0, 1e15).map(|it| it as u64);
        let moment = |value: f64| match SECONDS.contains(&value) {
            true => Ok((value * 1000.0).round() as Millis),
            false => Err("must be seconds from 0 to 10^10".to_owned()),
        };
        let mut owners = [None; OWNERS.len()];
        for (owner, (name, at)) in owners.iter_mut().zip(OWNERS) {
            *owner = field(&fields, at, name, whole)?;
        }
        Ok(Self {
            line,
            number: field(&fields, 1, "job number", whole)?,
            submitted: field(&fields, 2, "submit time", moment)?,
            duration: field(&fields, 4, "run time", Job::duration)?,
            allocated: field(&fields, 5, "allocated processors", Job::gpus)?,
            requested: match fields[4].parse::<f64>() == Ok(-1.0) {
                true => field(&fields, 8, "requested processors", Job::gpus)?,
                false => None,
            },
            status: field(&fields, 11, "status", Ok)?.unwrap_or(-1.0),
            owners,
            has_predecessor: field(&fields, 17, "preceding job", whole)?.is_some_and(|it| it > 0),
        })
    }
}

/// The field at a position that is counted from 1, unless it is unknown.
fn field<T>(
    fields: &[&str],
    at: usize,
    name: &str,
    check: impl Fn(f64) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let text = fields[at - 1];
    let value = text.parse::<f64>().map_err(|_| "is not a number".to_owned());
    let value = value.and_then(|value| (value != -1.0).then(|| check(value)).transpose());
    value.map_err(|cause| format!("{name} {:?} (field {at}) {cause}", shown(text)))
}

pub(super) fn read(
    file: &Origin,
    text: &str,
    queue_by: Option<&str>,
) -> Result<Reading, InputError> {
    let mut records = Vec::new();
    for (line, text) in data(text) {
        let record = match records.len() {
            MOST_JOBS => Err(format!("there are more than {MOST_JOBS} rows")),
            _ => Record::parse(line, text),
        };
        let origin = || Origin { line: Some(line), ..file.clone() };
        records.push(record.map_err(|cause| InputError::at(&origin(), cause))?);
    }
    let mut reading = Reading { size: most_processors(text), ..Reading::default() };
    reading.note("The trace is in the Standard Workload Format. A processor is played as a GPU.");
    let lines = records.len();
    let mut records = join_stretches(file, records)?;
    reading.count("Further lines of preempted jobs are no jobs", lines - records.len());

    let mut leave_out = |which: &str, is_left_out: fn(&Record) -> bool| {
        let before = records.len();
        records.retain(|record| !is_left_out(record));
        reading.count(&format!("Jobs {which} are left out"), before - records.len());
    };
    leave_out("that were cancelled before they ran", |it| {
        it.status == CANCELLED && it.duration.is_none_or(|time| time == 0)
    });
    leave_out("whose submission, run time or size is unknown", |it| {
        it.submitted.and(it.duration).and(it.allocated.or(it.requested)).is_none()
    });
    let requested = records.iter().filter(|it| it.allocated.is_none()).count();
    reading.count("Jobs whose allocation is unknown take what they requested", requested);
    let dependent = records.iter().filter(|it| it.has_predecessor).count();
    reading.count("Jobs that follow another arrive at their submit time regardless", dependent);

    let owner = owner(&records, queue_by).map_err(|cause| InputError::at(file, cause))?;
    let job = |record: &Record| {
        let queue = owner.and_then(|at| Some(format!("{}-{}", OWNERS[at].0, record.owners[at]?)));
        Some(Job {
            line: record.line,
            submitted: record.submitted?,
            duration: record.duration?,
            gpus: record.allocated.or(record.requested)?,
            queue: queue.map_or(QueueName::DEFAULT, QueueName::new),
            priority: 0,
        })
    };
    reading.jobs = records.iter().filter_map(job).collect();
    reading.drop_jobs_without_gpus();
    match owner.map(|at| OWNERS[at].0) {
        Some(name) => reading.assume(format!(
            "A job's queue is its {name}, as in {name}-1, or default if that is unknown; \
             --queue-by names another field."
        )),
        None => reading.assume(format!(
            "No field sorts the jobs into 2 to {MOST_QUEUES} queues, so all run in default."
        )),
    }
    reading.assume(Reading::NO_PRIORITIES);
    Ok(reading)
}

/// The size of the machine, from the header's `MaxProcs`.
fn most_processors(text: &str) -> Option<u64> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut comments = lines.map_while(|line| line.strip_prefix(';'));
    comments.find_map(|comment| {
        let (label, value) = comment.split_once(':')?;
        let is_size = label.trim().eq_ignore_ascii_case("MaxProcs");
        value.split_whitespace().next()?.parse().ok().filter(|size| is_size && *size > 0)
    })
}

/// A log may have a line for each stretch that a preempted job ran, with or without one for the
/// whole job. Without one, the first stretch stands for the job and lasts as long as all together.
fn join_stretches(file: &Origin, records: Vec<Record>) -> Result<Vec<Record>, InputError> {
    let (stretches, mut jobs): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| PARTIAL.contains(&record.status));
    let whole: BTreeSet<_> = jobs.iter().map(|job| job.number).collect();
    let mut joined = BTreeMap::new();
    for stretch in stretches.into_iter().filter(|it| !whole.contains(&it.number)) {
        let at = *joined.entry(stretch.number).or_insert(jobs.len());
        let Some(job) = jobs.get_mut(at) else {
            jobs.push(stretch);
            continue;
        };
        let sum = job.duration.zip(stretch.duration).map(|(a, b)| (a + b) as f64 / 1000.0);
        job.duration = sum.map(Job::duration).transpose().map_err(|cause| {
            let origin = Origin { line: Some(stretch.line), ..file.clone() };
            InputError::at(&origin, format!("the job's run time {cause}"))
        })?;
    }
    jobs.sort_by_key(|job| job.line);
    Ok(jobs)
}

/// Which of the [`OWNERS`] names the queue: by default the first that tells jobs apart, and has no
/// more values than there may be queues.
fn owner(records: &[Record], queue_by: Option<&str>) -> Result<Option<usize>, String> {
    let values = |at: usize| records.iter().map(|it| it.owners[at]).collect::<BTreeSet<_>>().len();
    let Some(chosen) = queue_by else {
        return Ok((0..OWNERS.len()).find(|at| (2..=MOST_QUEUES).contains(&values(*at))));
    };
    let found = OWNERS.iter().position(|(name, _)| chosen.eq_ignore_ascii_case(name));
    let names = OWNERS.map(|(name, _)| name).join(", ");
    found.map(Some).ok_or(format!("{chosen} cannot name the queue; these can: {names}"))
}
