//! Finding the row that names the columns, and with it the separator.

use csv::StringRecord;
use quiesce_api::manifest::Origin;

use super::InputError;
use super::rows::{Dialect, LONGEST_ROW, Row, Rows, TooLong};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down the header is looked for.
const MOST_TITLE_ROWS: usize = 20;

/// The headers that a column may have. Where a file has several, the earliest in the list counts.
pub(super) type Names<'a> = &'a [&'a str];

pub(super) struct Header {
    pub origin: Origin,
    pub line: u64,
    pub offset: usize,
    pub delimiter: u8,
    pub has_quotes: bool,
    pub cells: StringRecord,
    /// The letters and digits of each cell that has any, and its position.
    keys: Vec<(String, usize)>,
}

fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl TooLong {
    pub fn error(&self, file: &Origin) -> InputError {
        let cause = format!(
            "the row is longer than {} MiB, or a quotation mark is not closed",
            LONGEST_ROW >> 20
        );
        InputError::at(&Origin { line: Some(self.line), ..file.clone() }, cause)
    }
}

impl Header {
    fn new(file: &Origin, delimiter: u8, row: &Row) -> Self {
        let keys = row.cells.iter().map(key).zip(0..).filter(|(key, _)| !key.is_empty());
        Self {
            origin: Origin { line: Some(row.line), ..file.clone() },
            line: row.line,
            offset: row.offset,
            delimiter,
            has_quotes: row.text.contains('"'),
            cells: row.cells.clone(),
            keys: keys.collect(),
        }
    }

    /// The first of the rows near the top that have the best score, if that is above zero.
    pub fn find(
        file: &Origin,
        text: &str,
        score: impl Fn(&Self) -> usize,
    ) -> Result<Option<Self>, InputError> {
        let (mut best, mut most, mut too_long) = (None, 0, None);
        // A header that starts within the length of one row ends within that of two.
        let top = &text[..text.floor_char_boundary(2 * LONGEST_ROW + 4)];
        for delimiter in DELIMITERS {
            let mut rows = Rows::new(top, 1, Dialect { delimiter, is_verbatim: false });
            for _ in 0..=MOST_TITLE_ROWS {
                let row = rows.read().unwrap_or_else(|found| {
                    too_long.get_or_insert(found);
                    None
                });
                let Some(row) = row.filter(|row| row.offset < LONGEST_ROW) else { break };
                let header = Self::new(file, delimiter, &row);
                let score = score(&header);
                if score > most {
                    (best, most) = (Some(header), score);
                }
            }
        }
        too_long.filter(|_| best.is_none()).map_or(Ok(best), |it| Err(it.error(file)))
    }

    pub fn positions(&self, names: Names) -> Vec<usize> {
        let under = |name: &&str| -> Vec<usize> {
            let wanted = key(name);
            self.keys.iter().filter(|(key, _)| *key == wanted).map(|(_, at)| *at).collect()
        };
        names.iter().map(under).find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub fn has(&self, names: Names) -> bool {
        !self.positions(names).is_empty()
    }

    pub fn require(&self, names: Names) -> Result<(), InputError> {
        let cause = || format!("the header has no column {}", names.join(" or "));
        self.has(names).then_some(()).ok_or_else(|| InputError::at(&self.origin, cause()))
    }
}
