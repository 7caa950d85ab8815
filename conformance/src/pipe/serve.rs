//! The scheduler's end of the pipe.

use std::io::{self, BufRead, Write};

use serde::Serialize;

use super::{Audited, Greeted, Question, Reply, Request, Started, Stepped, VERSION};
use crate::Candidate;

/// Answers the pipe protocol for a candidate until the input ends.
pub fn serve(
    candidate: &mut dyn Candidate,
    input: impl BufRead,
    mut output: impl Write,
) -> io::Result<()> {
    for (number, line) in (1..).zip(input.lines()) {
        let Request { id, question } = serde_json::from_str(&line?)
            .map_err(|error| io::Error::other(format!("request {number}: {error}")))?;
        match question {
            Question::Hello { .. } => {
                let declaration = candidate.declaration().clone();
                reply(&mut output, id, Greeted { version: VERSION, declaration })?;
            }
            Question::Start => {
                candidate.start().map_err(io::Error::other)?;
                reply(&mut output, id, Started {})?;
            }
            Question::Step { now_ms, events } => {
                let actions = candidate.step(now_ms, &events).map_err(io::Error::other)?;
                reply(&mut output, id, Stepped { actions })?;
            }
            Question::Audit => {
                let ledger = candidate.ledger().map_err(io::Error::other)?;
                reply(&mut output, id, Audited { ledger })?;
            }
        }
    }
    Ok(())
}

fn reply(output: &mut impl Write, id: u64, answer: impl Serialize) -> io::Result<()> {
    writeln!(output, "{}", serde_json::to_string(&Reply { id, answer })?)?;
    output.flush()
}
