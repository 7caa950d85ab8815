//! Splitting text into rows of cells, at a cost that no row can inflate.

use std::io::{Read, Take};

use csv::{Reader, ReaderBuilder, StringRecord};

/// In bytes. A cell takes several times its size, so a row of only separators is dear.
pub(super) const LONGEST_ROW: usize = 1 << 20;

/// How cells are set apart.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Quotation marks are text like any other, as `sacct` prints them.
    pub is_verbatim: bool,
}

pub(super) struct Row<'a> {
    /// The first line, counted from 1.
    pub line: u64,
    /// Where it starts in the text.
    pub offset: usize,
    /// All of its lines, as they are written.
    pub text: &'a str,
    /// Not trimmed.
    pub cells: &'a StringRecord,
}

/// A row is longer than [`LONGEST_ROW`].
pub(super) struct TooLong {
    pub line: u64,
}

/// The rows of a text whose line ends are `\n`.
pub(super) struct Rows<'a> {
    text: &'a str,
    first_line: u64,
    reader: Reader<Take<&'a [u8]>>,
    cells: StringRecord,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, first_line: u64, dialect: Dialect) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(dialect.delimiter)
            .quoting(!dialect.is_verbatim)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes().take(0));
        Self { text, first_line, reader, cells: StringRecord::new() }
    }

    /// The next row that is not empty.
    pub fn read(&mut self) -> Result<Option<Row<'_>>, TooLong> {
        loop {
            let before = self.reader.position();
            let rest = &self.text.as_bytes()[before.byte() as usize..];
            let blank = rest.iter().take_while(|byte| **byte == b'\n').count();
            let offset = before.byte() as usize + blank;
            let line = self.first_line + before.line() - 1 + blank as u64;
            self.reader.get_mut().set_limit((blank + LONGEST_ROW + 1) as u64);
            // Reading text from memory fails only where that limit cuts a character in two.
            let is_read = self.reader.read_record(&mut self.cells).map_err(|_| TooLong { line })?;
            let end = self.reader.position().byte() as usize;
            if !is_read {
                return Ok(None);
            } else if end - offset > LONGEST_ROW {
                return Err(TooLong { line });
            } else if !self.cells.as_slice().trim().is_empty() {
                let text = &self.text[offset..end];
                return Ok(Some(Row { line, offset, text, cells: &self.cells }));
            }
        }
    }
}
