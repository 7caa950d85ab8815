//! The scheduler's end of the pipe.

use std::io::{self, BufRead, Write};

use serde::Serialize;

use super::{AuditReply, HelloReply, Method, Reply, Request, StartReply, StepReply, VERSION};
use crate::runner::Candidate;

/// Answers the pipe protocol for a candidate until the input ends.
pub fn serve(
    candidate: &mut dyn Candidate,
    input: impl BufRead,
    mut output: impl Write,
) -> io::Result<()> {
    for (number, line) in (1..).zip(input.lines()) {
        let Request { id, method } = serde_json::from_str(&line?)
            .map_err(|error| io::Error::other(format!("request {number}: {error}")))?;
        match method {
            Method::Hello { .. } => {
                let declaration = candidate.declaration().clone();
                reply(
                    &mut output,
                    id,
                    HelloReply { version: VERSION, declaration, requests: Vec::new() },
                )?;
            }
            Method::Start => {
                candidate.start().map_err(io::Error::other)?;
                reply(&mut output, id, StartReply {})?;
            }
            Method::Step { now_ms, events } => {
                let actions = candidate.step(now_ms, &events).map_err(io::Error::other)?;
                reply(&mut output, id, StepReply { actions })?;
            }
            Method::Audit => {
                let ledger = candidate.ledger().map_err(io::Error::other)?;
                reply(&mut output, id, AuditReply { ledger })?;
            }
            Method::State | Method::Restore { .. } => {
                return Err(io::Error::other(format!("request {number} was not offered")));
            }
        }
    }
    Ok(())
}

fn reply(output: &mut impl Write, id: u64, body: impl Serialize) -> io::Result<()> {
    writeln!(output, "{}", serde_json::to_string(&Reply { id, body })?)?;
    output.flush()
}
