//! A job trace: a plain table, Slurm's accounting records, or the Standard Workload Format.

mod cells;
mod header;
mod plain;
mod rows;
mod sacct;
mod swf;
mod table;

use std::borrow::Cow;
use std::collections::BTreeSet;

use quiesce_api::QueueName;
use quiesce_api::manifest::{Origin, Source};

use self::header::{Header, Names};
use super::{InputError, Millis};

const MOST_JOBS: usize = 1_000_000;
pub(super) const MOST_QUEUES: usize = 256;
const MOST_GPUS_A_JOB: f64 = 65_536.0;
/// Ten years, in seconds.
const LONGEST_JOB: f64 = 315_360_000.0;
/// How many characters of the input a message shows.
const SHOWN: usize = 40;

/// One job of the trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Job {
    pub line: u64,
    pub submitted: Millis,
    pub duration: Millis,
    pub gpus: u64,
    pub queue: QueueName,
    pub priority: i32,
}

/// The range of each value, whatever the format. An error completes a sentence about the value.
impl Job {
    fn whole(value: f64, least: f64, most: f64) -> Result<f64, String> {
        let is_valid = value.fract() == 0.0 && (least..=most).contains(&value);
        let wanted = || format!("must be a whole number from {least} to {most}");
        is_valid.then_some(value).ok_or_else(wanted)
    }

    fn duration(seconds: f64) -> Result<Millis, String> {
        let millis = (0.0..=LONGEST_JOB).contains(&seconds).then(|| (seconds * 1000.0).round());
        let wanted = || format!("must be seconds from 0 to {LONGEST_JOB}");
        millis.map(|it| it as Millis).ok_or_else(wanted)
    }

    fn gpus(count: f64) -> Result<u64, String> {
        Self::whole(count, 0.0, MOST_GPUS_A_JOB).map(|it| it as u64)
    }

    fn priority(value: f64) -> Result<i32, String> {
        Self::whole(value, i32::MIN.into(), i32::MAX.into()).map(|it| it as i32)
    }
}

fn shown(text: &str) -> &str {
    text.char_indices().nth(SHOWN).map_or(text, |(end, _)| &text[..end])
}

/// What the reader of one format makes of a file.
#[derive(Default)]
struct Reading {
    jobs: Vec<Job>,
    notes: Vec<String>,
    size: Option<u64>,
}

impl Reading {
    const NO_QUEUES: &str = "The trace names no queues, so all jobs run in default.";
    const NO_PRIORITIES: &str = "The trace has no priorities, so all jobs have the same.";

    fn note(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }

    /// Notes how the jobs are played, if there are any.
    fn assume(&mut self, sentence: impl Into<String>) {
        if !self.jobs.is_empty() {
            self.note(sentence);
        }
    }

    /// Notes what holds for some rows, if it does for any.
    fn count(&mut self, statement: &str, count: usize) {
        if count > 0 {
            self.note(format!("{statement}: {count}."));
        }
    }

    fn drop_jobs_without_gpus(&mut self) {
        let before = self.jobs.len();
        self.jobs.retain(|job| job.gpus > 0);
        self.count("Jobs that ask for no GPU are left out", before - self.jobs.len());
    }

    /// Tells the format by the content, since a pipe has no name.
    fn of(file: &Origin, text: &str, queue_by: Option<&str>) -> Result<Self, InputError> {
        let present =
            |header: &Header, all: [Names; 3]| all.iter().filter(|it| header.has(it)).count();
        // A plain table that is whole is never Slurm's, and `JobID` alone hints at it.
        let as_plain = |header: &Header| 2 * present(header, plain::REQUIRED);
        let as_sacct = |header: &Header| match present(header, sacct::REQUIRED) {
            0 => usize::from(header.has(sacct::ID)),
            count => 2 * count,
        };
        let whole = 2 * plain::REQUIRED.len();
        let score = |header: &Header| as_plain(header).max(as_sacct(header));
        let header = Header::find(file, text, score);
        let is_table = matches!(&header, Ok(Some(header)) if score(header) == whole);
        if !is_table && swf::is_swf(text) {
            return swf::read(file, text, queue_by);
        }
        match header? {
            Some(it) if as_sacct(&it) > as_plain(&it) => sacct::read(text, &it, queue_by),
            Some(it) => plain::read(text, &it, queue_by),
            None => Err(InputError::at(
                file,
                format!(
                    "there is no header with the columns timestamp, duration and num_gpus. A \
                     trace may also be in the Standard Workload Format, or come from: {}",
                    sacct::COMMAND
                ),
            )),
        }
    }
}

/// Jobs in order of submission, and of their rows where that is the same.
#[derive(Clone, Debug)]
pub struct Jobs {
    file: Origin,
    pub(super) all: Vec<Job>,
    /// How many GPUs the cluster had, if the trace says.
    pub(super) cluster_size: Option<u64>,
    notes: Vec<String>,
}

impl Jobs {
    /// Reads a table with the columns `timestamp`, `duration` and `num_gpus`, and optionally
    /// `queue` and `priority`; or the output of `sacct --parsable2`; or the Standard Workload
    /// Format. A value that can be read in two ways is refused.
    pub fn read(source: &Source) -> Result<Self, InputError> {
        Self::read_by(source, None)
    }

    /// Likewise, with the column or field that names a job's queue.
    pub fn read_by(source: &Source, queue_by: Option<&str>) -> Result<Self, InputError> {
        let file = Origin::file(&source.name);
        let mut text = Cow::from(source.text.trim_start_matches('\u{feff}'));
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let Reading { jobs: mut all, notes, size } = Reading::of(&file, &text, queue_by)?;
        all.sort_by_key(|job| job.submitted);
        let Some(first) = all.first().map(|job| job.submitted) else {
            let cause = ["there is no job that asks for a GPU.".into(), notes.join(" ")].join(" ");
            return Err(InputError::at(&file, cause.trim_end()));
        };
        for job in &mut all {
            job.submitted -= first;
        }
        let queues = all.iter().map(|job| &job.queue).collect::<BTreeSet<_>>().len();
        if queues > MOST_QUEUES {
            let cause = format!(
                "the jobs name {queues} queues, and the most is {MOST_QUEUES}: --queue-by takes \
                 them from another column"
            );
            return Err(InputError::at(&file, cause));
        }
        Ok(Self { file, all, cluster_size: size, notes })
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
