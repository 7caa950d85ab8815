//! The result as text.

use std::fmt::{self, Display, Formatter};

use super::comparison::{self, Comparison};
use super::{Outcome, table};

pub fn render(outcome: &Outcome) -> impl Display {
    fmt::from_fn(move |f| {
        if let Some(warning) = &outcome.derived_quotas {
            writeln!(f, "{warning}")?;
        }
        if let Some(comparison) = comparison::of(outcome) {
            if outcome.derived_quotas.is_some() {
                writeln!(f)?;
            }
            compare(f, &comparison)?;
        }
        for assumption in outcome.other_assumptions() {
            writeln!(f, "{assumption}")?;
        }
        writeln!(f)?;

        let indented = |mut row: table::Row| {
            row.cells[0].insert_str(0, &"  ".repeat(row.depth));
            row.cells
        };
        columns(f, &Vec::from_iter(table::rows(outcome).into_iter().map(indented)), 1)?;

        for (name, figures) in outcome.replays() {
            writeln!(f, "\n{name}: {}.", table::headline(figures))?;
            for line in table::findings(figures) {
                writeln!(f, "  {line}")?;
            }
        }
        let seconds = outcome.elapsed_ms as f64 / 1000.0;
        writeln!(f, "\nResult: {} ({seconds:.1}s).", outcome.result)
    })
}

fn compare(f: &mut Formatter, comparison: &Comparison) -> fmt::Result {
    let Comparison { title, header, rows, remarks } = comparison;
    writeln!(f, "{title}")?;
    if !rows.is_empty() {
        let width = |at: usize| rows.iter().map(|row| row.cells[at].after.len()).max();
        let widths: Vec<usize> = (0..header.len()).filter_map(width).collect();
        let mut lines = vec![[&["Effect".into(), "Queue".into()], &header[..]].concat()];
        for row in rows {
            let cells = row.cells.iter().zip(&widths);
            let cells = cells.map(|(it, width)| format!("{} -> {:>width$}", it.before, it.after));
            let names = [format!("{:?}", row.effect), row.name.clone()];
            lines.push(names.into_iter().chain(cells).collect());
        }
        columns(f, &lines, 2)?;
    }
    for remark in remarks {
        writeln!(f, "{remark}")?;
    }
    writeln!(f)
}

/// The first `names` columns are flush left, and the others flush right.
fn columns(f: &mut Formatter, rows: &[Vec<String>], names: usize) -> fmt::Result {
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    for row in rows {
        let padded = row.iter().zip(&widths).enumerate().map(|(at, (cell, width))| {
            if at < names { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        writeln!(f, "{}", padded.collect::<Vec<_>>().join("  "))?;
    }
    Ok(())
}
