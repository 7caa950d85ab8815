//! Numbers and dates, as spreadsheets spell them.
//!
//! `1,234` and `01/02/2024` each have two readings. A column follows one convention, so any cell
//! that has only one reading settles it for the rest. If none does, the column is refused.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use quiesce_api::QueueName;

use super::table::{Column, Table};
use super::{InputError, Job, Millis};

/// Dates that have one reading. Points only ever separate a date that begins with the day.
const DATES: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%b %d, %Y",
];
const DAY_FIRST: [&str; 3] = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// The years 2000 to 2050, as spreadsheets count days.
const SERIAL_DAYS: Range<f64> = 36_526.0..54_789.0;
/// Seconds up to the year 2286. Milliseconds since 1970 are far beyond.
pub(super) const SECONDS: Range<f64> = 0.0..1e10;
/// Kubernetes' limit on a name.
const LONGEST_NAME: usize = 253;

/// What a cell means under each of two conventions.
type Readings<T> = [Option<T>; 2];

fn disambiguate<T: PartialEq + Copy>(
    table: &Table,
    column: Column,
    read: impl Fn(&str) -> Readings<T>,
    [wanted, ambiguity]: [&str; 2],
) -> Result<Vec<T>, InputError> {
    let mut possible = [true; 2];
    let mut all = Vec::new();
    for (row, cell) in table.column(column).iter().enumerate() {
        let readings = read(cell);
        possible = [0, 1].map(|way| possible[way] && readings[way].is_some());
        match (readings, possible) {
            ([None, None], _) => return Err(table.error(column, row, format!("is not {wanted}"))),
            (_, [false, false]) => {
                return Err(table.error(column, row, "is spelled unlike the rows above it"));
            }
            _ => all.push(readings),
        }
    }
    match all.iter().position(|[one, other]| one != other) {
        Some(row) if possible == [true; 2] => Err(table.error(column, row, ambiguity)),
        _ => Ok(all.iter().filter_map(|readings| readings[usize::from(!possible[0])]).collect()),
    }
}

/// A number whose decimals follow `point`, and whose thousands may be set apart.
fn number(cell: &str, point: char) -> Option<f64> {
    let (whole, decimals) = cell.split_once(point).unwrap_or((cell, ""));
    let groups: Vec<_> = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let plain =
        if decimals.is_empty() { groups.concat() } else { groups.concat() + "." + decimals };
    plain.parse().ok().filter(|value: &f64| value.is_finite() && (groups.len() == 1 || grouped))
}

/// `[DAYS-]HH:MM:SS` in seconds. Two parts could be hours or minutes, unless Slurm wrote them.
fn clock(cell: &str, is_slurms: bool) -> Option<f64> {
    let (days, time) = cell.split_once('-').map_or((None, cell), |it| (Some(it.0), it.1));
    let parts: Option<Vec<u32>> = time.splitn(4, ':').map(|part| part.parse().ok()).collect();
    let (hours, seconds) = match (&parts?[..], days) {
        (&[hours, minutes @ 0..60, seconds @ 0..60], _) => (hours, minutes * 60 + seconds),
        (&[minutes @ 0..60, seconds @ 0..60], None) if is_slurms => (0, minutes * 60 + seconds),
        _ => return None,
    };
    let days: u32 = days.map_or(Some(0), |days| days.parse().ok().filter(|_| hours < 24))?;
    Some((f64::from(days) * 24.0 + f64::from(hours)) * 3600.0 + f64::from(seconds))
}

pub(super) fn numbers(table: &Table, column: Column) -> Result<Vec<f64>, InputError> {
    let read = |cell: &str| match column {
        Column::Priority if cell.is_empty() => [Some(0.0); 2],
        Column::Duration if cell.contains(':') => [clock(cell, table.dialect.is_verbatim); 2],
        // Where commas separate the cells, a point does not separate thousands.
        _ if table.dialect.delimiter == b',' && !cell.contains(',') => [number(cell, '.'); 2],
        _ => ['.', ','].map(|point| number(cell, point)),
    };
    let wanted = if column == Column::Duration { "seconds or [DAYS-]HH:MM:SS" } else { "a number" };
    let ambiguity = "may have decimals or thousands: write it without separating thousands, and \
                 with other than three decimals";
    disambiguate(table, column, read, [wanted, ambiguity])
}

pub(super) fn durations(table: &Table) -> Result<Vec<Millis>, InputError> {
    let column = Column::Duration;
    let check = |(row, seconds)| Job::duration(seconds).map_err(|it| table.error(column, row, it));
    numbers(table, column)?.into_iter().enumerate().map(check).collect()
}

/// Kubernetes' names are in lower case, so `Vision` can only mean `vision`.
pub(super) fn queue(table: &Table, row: usize) -> Result<QueueName, InputError> {
    match table.cell(Column::Queue, row).filter(|name| !name.is_empty()) {
        None => Ok(QueueName::DEFAULT),
        Some(name) if name.len() > LONGEST_NAME || name.contains(char::is_control) => {
            let wanted = format!("must be one line of at most {LONGEST_NAME} bytes");
            Err(table.error(Column::Queue, row, wanted))
        }
        Some(name) => Ok(QueueName::new(name.to_lowercase())),
    }
}

/// A moment without an offset is taken to be in UTC: only differences matter.
fn moment(cell: &str, dates: &[&str]) -> Option<Millis> {
    let on = |format: &&str| {
        let (fields, length) = BrokenDownTime::parse_prefix(format, cell).ok()?;
        let date: Date = fields.to_date().ok().filter(|date| date.year() >= 1970)?;
        let rest = cell.get(length..)?.trim_start_matches([' ', ',', 'T']).trim_end_matches(" UTC");
        let time = match rest {
            "" => Time::midnight(),
            _ => TIMES.iter().find_map(|format| Time::strptime(format, rest).ok())?,
        };
        TimeZone::fixed(Offset::UTC).to_timestamp(date.to_datetime(time)).ok()
    };
    let moment = dates.iter().find_map(on).or_else(|| cell.parse::<Timestamp>().ok())?;
    moment.as_millisecond().try_into().ok()
}

/// A column's moments: all dates, or all seconds.
pub(super) fn moments(table: &Table, column: Column) -> Result<Vec<Millis>, InputError> {
    let is_number = |cell: &str| number(cell, '.').or(number(cell, ',')).is_some();
    if !table.column(column).first().is_some_and(|cell| is_number(cell)) {
        let read = |cell: &str| {
            let cell = cell.replace(['\u{a0}', '\u{202f}'], " ");
            match moment(&cell, &DATES) {
                None => [moment(&cell, &DAY_FIRST), moment(&cell, &MONTH_FIRST)],
                certain => [certain; 2],
            }
        };
        let ambiguity = "may begin with the day or the month: write dates as YYYY-MM-DD";
        return disambiguate(
            table,
            column,
            read,
            ["a date such as 2024-01-31 08:00:00", ambiguity],
        );
    }
    let seconds = numbers(table, column)?;
    let all_within = |range: Range<f64>| seconds.iter().all(|value| range.contains(value));
    if all_within(SERIAL_DAYS) || all_within(19_700_101.0..20_991_232.0) {
        let ambiguity =
            "may be seconds or a date: write dates as YYYY-MM-DD, or count seconds from 0";
        return Err(table.error(column, 0, ambiguity));
    }
    match seconds.iter().position(|value| !SECONDS.contains(value)) {
        Some(row) => Err(table.error(column, row, "must be seconds from 0 to 10^10, or a date")),
        None => Ok(seconds.iter().map(|value| (value * 1000.0).round() as Millis).collect()),
    }
}
