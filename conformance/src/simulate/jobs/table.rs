//! The cells below the header.

use std::cell::LazyCell;
use std::fmt::Display;

use quiesce_api::Text;
use quiesce_api::manifest::Origin;

use super::header::{Header, Names};
use super::rows::{Dialect, Row, Rows};
use super::{InputError, MOST_JOBS, shown};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Submitted,
    Duration,
    Gpus,
    Queue,
    Priority,
    // The rest are Slurm's.
    Id,
    Cluster,
    Start,
    End,
    State,
    Allocated,
    Requested,
    /// A field that a job has and its steps lack.
    OfJobsOnly,
}

const COLUMNS: usize = Column::OfJobsOnly as usize + 1;

/// How a format's table is read.
pub(super) struct Layout<'a> {
    /// Those that the header lacks are passed over.
    pub columns: &'a [(Column, Names<'a>)],
    /// The columns in which every job has a digit.
    pub numeric: &'a [Column],
    pub is_verbatim: bool,
    /// The positions of the columns whose text may hold the separator, unquoted.
    pub free_text: &'a [usize],
}

/// The cells of the columns that are read, without empty rows and repeats of the header.
pub(super) struct Table {
    file: Origin,
    pub dialect: Dialect,
    pub lines: Vec<u64>,
    headers: [Text; COLUMNS],
    cells: [Vec<Text>; COLUMNS],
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

/// Whether quotation marks enclose a further job. Two stray marks do that, and look like those of a
/// cell of several lines.
fn encloses_a_job(row: &Row, header: &Header, numbers: &[usize]) -> bool {
    let jobs = || row.text.lines().map(|line| is_job(line, header.delimiter, numbers));
    row.text.trim_end().contains('\n')
        && match row.line == header.line {
            true => jobs().skip(1).any(|is_job| is_job),
            false => jobs().filter(|is_job| *is_job).count() > 1,
        }
}

impl Table {
    pub fn read(text: &str, header: &Header, layout: &Layout) -> Result<Self, InputError> {
        let dialect = Dialect { delimiter: header.delimiter, is_verbatim: layout.is_verbatim };
        let mut table = Self {
            file: Origin { line: None, ..header.origin.clone() },
            dialect,
            lines: Vec::new(),
            headers: Default::default(),
            cells: Default::default(),
        };
        let positions = table.locate(header, layout)?;
        let numbers = positions.iter().filter(|(column, _)| layout.numeric.contains(column));
        let numbers: Vec<usize> = numbers.map(|(_, at)| *at).collect();
        // Surplus cells are free text, if no column that is read could have been moved by only some.
        let free_text = layout.free_text.iter().copied();
        let free_text = free_text.clone().min().zip(free_text.max());
        let last_free = free_text
            .filter(|(first, last)| positions.iter().all(|(_, at)| at < first || at > last))
            .map(|(_, last)| last);

        let (text, width) = (&text[header.offset..], header.cells.len());
        let quotes_pair = LazyCell::new(|| text.matches('"').count().is_multiple_of(2));
        let mut rows = Rows::new(text, header.line, dialect);
        while let Some(row) = rows.read().map_err(|it| it.error(&table.file))? {
            let cells = row.cells;
            let has_lines = || cells.iter().any(|cell| cell.trim().contains('\n'));
            let cause = if encloses_a_job(&row, header, &numbers) {
                "a quotation mark is not closed on its line, and takes in other jobs".into()
            } else if row.line == header.line || *cells == header.cells {
                continue;
            } else if table.lines.len() == MOST_JOBS {
                format!("there are more than {MOST_JOBS} rows")
            } else if cells.as_slice().contains('\n') && !*quotes_pair && has_lines() {
                "a quotation mark is not closed".into()
            } else if positions.iter().any(|(_, at)| *at >= cells.len())
                || last_free.is_none() && cells.iter().skip(width).any(|it| !it.trim().is_empty())
                || last_free.is_none() && free_text.is_some() && cells.len() > width
            {
                format!("the row has {} cells and the header {width}", cells.len())
            } else {
                table.lines.push(row.line);
                for (column, at) in &positions {
                    let is_moved = last_free.is_some_and(|last| *at > last);
                    let at = at + if is_moved { cells.len().saturating_sub(width) } else { 0 };
                    table.cells[*column as usize].push(cells[at].trim().into());
                }
                continue;
            };
            return Err(InputError::at(&Origin { line: Some(row.line), ..table.file }, cause));
        }
        Ok(table)
    }

    fn locate(
        &mut self,
        header: &Header,
        layout: &Layout,
    ) -> Result<Vec<(Column, usize)>, InputError> {
        let mut positions = Vec::new();
        for (column, names) in layout.columns {
            let found = header.positions(names);
            let Some(at) = found.first() else { continue };
            let name = shown(header.cells[*at].trim());
            if found.len() > 1 {
                let cause = format!("the header has the column {name} twice");
                return Err(InputError::at(&header.origin, cause));
            }
            self.headers[*column as usize] = name.into();
            positions.push((*column, *at));
        }
        Ok(positions)
    }

    /// As the file spells it, or empty if the file lacks the column.
    pub fn header(&self, column: Column) -> &str {
        &self.headers[column as usize]
    }

    /// One cell for each row, or none if the file lacks the column.
    pub fn column(&self, column: Column) -> &[Text] {
        &self.cells[column as usize]
    }

    pub fn cell(&self, column: Column, row: usize) -> Option<&str> {
        self.column(column).get(row).map(|cell| cell.as_str())
    }

    /// Drops the rows for which `is_dropped` holds, and counts them.
    pub fn drop_rows(&mut self, mut is_dropped: impl FnMut(&Self, usize) -> bool) -> usize {
        let kept: Vec<bool> = (0..self.lines.len()).map(|row| !is_dropped(self, row)).collect();
        fn keep<T>(all: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            all.retain(|_| kept.next() == Some(&true));
        }
        keep(&mut self.lines, &kept);
        for column in &mut self.cells {
            keep(column, &kept);
        }
        kept.len() - self.lines.len()
    }

    pub fn error(&self, column: Column, row: usize, cause: impl Display) -> InputError {
        let (header, cell) = (self.header(column), shown(&self.column(column)[row]));
        let origin = Origin { line: Some(self.lines[row]), ..self.file.clone() };
        InputError::at(&origin, format!("{header} {cell:?} {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use quiesce_api::manifest::Source;

    use crate::simulate::Jobs;

    #[test]
    fn no_two_quotation_marks_lose_a_row_in_silence() {
        let clean =
            "a,timestamp,duration,gpus,b\nx,0,1,1,y\n,0,5,+1,\nx,0,\"1,5\",1,y\nx,0,1,1,y\n";
        let rows = |text: &str| {
            Jobs::read(&Source { name: "f".into(), text: text.into() }).map(|it| it.count())
        };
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
