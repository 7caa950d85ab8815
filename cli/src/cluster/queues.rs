//! `quiesce queues`.

use std::io::Write;

use miette::IntoDiagnostic;
use serde_json::json;

use super::{Query, print};
use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Queues {
    #[command(flatten)]
    query: Query,
}

impl Queues {
    pub fn run(self) -> miette::Result<Exit> {
        let as_json = self.query.json;
        let snapshot = self.query.snapshot()?;
        let (queues, left_out) = (snapshot.engine().queues(), snapshot.left_out());
        if as_json {
            return print(json!({"version": 1, "queues": queues, "leftOut": left_out}));
        }
        let exit = print(queues)?;
        // Not on standard output, which holds only the table.
        let mut errors = std::io::stderr();
        for pods in &left_out {
            writeln!(errors, "Left out: {pods}.").into_diagnostic()?;
        }
        if !left_out.is_empty() {
            writeln!(errors, "Pass --scheduler-name for each name that Quiesce serves.")
                .into_diagnostic()?;
        }
        Ok(exit)
    }
}
