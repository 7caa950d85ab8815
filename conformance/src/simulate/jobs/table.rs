//! Finding the header, and the cells below it.

use std::fmt::Display;

use csv::{ReaderBuilder, StringRecord, Trim};
use quiesce_api::Text;
use quiesce_api::manifest::Origin;

use super::{InputError, MOST_JOBS};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down the header is looked for.
const MOST_TITLE_ROWS: usize = 20;
/// How much of a cell a message shows.
const SHOWN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Submitted,
    Duration,
    Gpus,
    Queue,
    Priority,
}

impl Column {
    const ALL: [Self; 5] =
        [Self::Submitted, Self::Duration, Self::Gpus, Self::Queue, Self::Priority];
    const REQUIRED: [Self; 3] = [Self::Submitted, Self::Duration, Self::Gpus];

    /// Its headers. Where a file has several, the earliest in this list counts.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Submitted => &["submit_time", "submitted", "timestamp"],
            Self::Duration => &["duration", "duration_seconds", "duration_s"],
            Self::Gpus => &["num_gpus", "gpus"],
            Self::Queue => &["queue", "cluster"],
            Self::Priority => &["priority"],
        }
    }

    fn positions(self, header: &StringRecord) -> Vec<usize> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let under = |name: &&str| -> Vec<usize> {
            (0..header.len()).filter(|at| letters(&header[*at]) == letters(name)).collect()
        };
        self.names().iter().map(under).find(|found| !found.is_empty()).unwrap_or_default()
    }
}

/// The cells of the columns that are read, without empty rows.
pub(super) struct Table {
    file: Origin,
    pub delimiter: u8,
    pub lines: Vec<u64>,
    headers: [Text; Column::ALL.len()],
    cells: [Vec<Text>; Column::ALL.len()],
}

/// The rows that are not empty, each with its line. Line ends must be `\n`.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Reading text from memory into rows of any length cannot fail.
    let records = reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    records.filter(|row| row.iter().any(|cell| !cell.is_empty())).filter_map(|row| {
        // A row's position is that of the blank lines before it.
        let from = row.position()?;
        let blank = text.bytes().skip(from.byte() as usize).take_while(|byte| *byte == b'\n');
        Some((from.line() + blank.count() as u64, row))
    })
}

/// Whether a line would be a job on its own: it has digits at these positions, with its quotation
/// marks heeded or not.
fn is_job(line: &str, delimiter: u8, numbers: &[usize]) -> bool {
    let has_number = |at: usize, heeds_marks: bool| {
        let mut is_quoted = false;
        let mut cells = line.as_bytes().split(|byte| {
            is_quoted ^= heeds_marks && *byte == b'"';
            *byte == delimiter && !is_quoted
        });
        cells.nth(at).is_some_and(|cell| cell.iter().any(u8::is_ascii_digit))
    };
    [true, false].into_iter().any(|heeds| numbers.iter().all(|at| has_number(*at, heeds)))
}

/// The line of the first row, from the header on, in which quotation marks enclose a further job.
/// Two stray marks do that, and look like those of a cell of several lines.
/// `starts` has the first line of each row.
fn row_enclosing_jobs(
    text: &str,
    delimiter: u8,
    header: u64,
    numbers: &[usize],
    starts: Vec<u64>,
) -> Option<u64> {
    let mut starts = starts.into_iter().peekable();
    let jobs = (1..).zip(text.lines()).filter(|(_, line)| is_job(line, delimiter, numbers));
    let (mut row, mut taken) = (0, header);
    for (line, _) in jobs.skip_while(|(line, _)| *line <= header) {
        while let Some(start) = starts.next_if(|start| *start <= line) {
            row = start;
        }
        if std::mem::replace(&mut taken, row) == row {
            return Some(row);
        }
    }
    None
}

impl Table {
    pub fn read(file: &Origin, text: &str) -> Result<Self, InputError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let error = |line, cause| InputError::at(&Origin { line, ..file.clone() }, cause);

        let present = |row: &StringRecord| {
            Column::REQUIRED.iter().filter(|column| !column.positions(row).is_empty()).count()
        };
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            rows(&text, delimiter).take(MOST_TITLE_ROWS + 1).map(move |row| (delimiter, row))
        });
        let best = candidates.min_by_key(|(_, (_, row))| std::cmp::Reverse(present(row)));
        let Some((delimiter, (header_line, header))) = best.filter(|it| present(&it.1.1) > 0)
        else {
            let cause = "there is no header with the columns timestamp, duration and num_gpus";
            return Err(error(None, cause.into()));
        };

        let mut table = Self {
            file: file.clone(),
            delimiter,
            lines: Vec::new(),
            headers: Default::default(),
            cells: Default::default(),
        };
        let mut positions = Vec::new();
        for column in Column::ALL {
            let cause = match column.positions(&header)[..] {
                [at] => {
                    table.headers[column as usize] = header[at].into();
                    positions.push((column, at));
                    continue;
                }
                [] if !Column::REQUIRED.contains(&column) => continue,
                [] => format!("the header has no column {}", column.names().join(" or ")),
                [at, ..] => format!("the header has the column {} twice", &header[at]),
            };
            return Err(error(Some(header_line), cause));
        }

        let width = |row: &StringRecord| {
            (0..row.len()).rfind(|at| !row[*at].is_empty()).map_or(0, |last| last + 1)
        };
        let quotes_pair = text.matches('"').count().is_multiple_of(2);
        let (mut starts, mut bad_row) = (Vec::new(), None);
        for (line, row) in rows(&text, delimiter) {
            starts.push(line);
            if line <= header_line || bad_row.is_some() {
                continue;
            }
            let cause = if table.lines.len() == MOST_JOBS {
                format!("there are more than {MOST_JOBS} jobs")
            } else if !quotes_pair && row.iter().any(|cell| cell.contains('\n')) {
                "a quotation mark is not closed".into()
            } else if width(&row) > header.len() || positions.iter().any(|it| it.1 >= row.len()) {
                format!("the row has {} cells and the header {}", row.len(), header.len())
            } else {
                table.lines.push(line);
                for (column, at) in &positions {
                    table.cells[*column as usize].push(row[*at].into());
                }
                continue;
            };
            bad_row = Some(error(Some(line), cause));
        }

        // Stray quotation marks explain a bad row, so they are reported first.
        let numbers = [Column::Duration, Column::Gpus].map(|it| it.positions(&header)).concat();
        if let Some(line) = row_enclosing_jobs(&text, delimiter, header_line, &numbers, starts) {
            let cause = "a quotation mark is not closed on its line, and takes in other jobs";
            return Err(error(Some(line), cause.into()));
        }
        bad_row.map_or(Ok(table), Err)
    }

    /// One cell for each row, or none if the file lacks the column.
    pub fn column(&self, column: Column) -> &[Text] {
        &self.cells[column as usize]
    }

    pub fn error(&self, column: Column, row: usize, cause: impl Display) -> InputError {
        let (header, cell) = (&self.headers[column as usize], &self.column(column)[row]);
        let shown: String = cell.chars().take(SHOWN).collect();
        let origin = Origin { line: Some(self.lines[row]), ..self.file.clone() };
        InputError::at(&origin, format!("{header} {shown:?} {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_quotation_marks_lose_a_row_in_silence() {
        let clean =
            "a,timestamp,duration,gpus,b\nx,0,1,1,y\n,0,.5,+1,\nx,0,\"1,5\",1,y\nx,0,1,1,y\n";
        let rows = |text: &str| Table::read(&Origin::file("f"), text).map(|it| it.lines.len());
        assert_eq!(rows(clean).ok(), Some(4));
        for second in 0..=clean.len() {
            for first in 0..=second {
                let mut text = clean.to_owned();
                for at in [second, first] {
                    text.insert(at, '"');
                    assert!(rows(&text).ok().is_none_or(|rows| rows == 4), "{text}");
                }
            }
        }
    }
}
