//! `quiesce queues`.

use serde_json::json;

use super::{Look, print};
use crate::exit::Exit;

pub fn run(look: Look) -> miette::Result<Exit> {
    let as_json = look.json;
    let queues = look.snapshot()?.queues();
    if as_json { print(json!({"version": 1, "queues": queues})) } else { print(queues) }
}
