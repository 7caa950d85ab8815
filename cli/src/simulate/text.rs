//! The result as text.

use std::fmt::{self, Display};

use super::{Outcome, table};

pub fn render(outcome: &Outcome) -> impl Display {
    fmt::from_fn(move |f| {
        outcome.assumptions.iter().try_for_each(|assumption| writeln!(f, "{assumption}"))?;
        writeln!(f)?;

        let mut rows = table::rows(outcome);
        rows.iter_mut().for_each(|row| row.cells[0].insert_str(0, &"  ".repeat(row.depth)));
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
            table::findings(figures).iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        let seconds = outcome.elapsed_ms as f64 / 1000.0;
        writeln!(f, "\nResult: {} ({seconds:.1}s).", outcome.result)
    })
}
