//! The result as text.

use std::fmt::{self, Display};

use super::{Outcome, table};

pub fn render(outcome: &Outcome) -> impl Display {
    fmt::from_fn(move |f| {
        for assumption in &outcome.assumptions {
            writeln!(f, "{assumption}")?;
        }
        writeln!(f)?;

        let mut rows = table::rows(outcome);
        for row in &mut rows {
            row.cells[0].insert_str(0, &"  ".repeat(row.depth));
        }
        let width = |at: usize| rows.iter().map(|row| row.cells[at].chars().count()).max();
        let widths: Vec<usize> = (0..rows[0].cells.len()).filter_map(width).collect();
        for row in &rows {
            write!(f, "{:<1$}", row.cells[0], widths[0])?;
            for (cell, width) in row.cells.iter().zip(&widths).skip(1) {
                write!(f, "  {cell:>width$}")?;
            }
            writeln!(f)?;
        }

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
