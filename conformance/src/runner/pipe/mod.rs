//! The pipe protocol of `docs/protocol.md`: JSON lines, one reply to each request.

mod child;
mod log;
mod schema;
mod serve;

use std::borrow::Cow;

use quiesce_api::{Action, Event, Ledger};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use child::Child;
pub use log::Log;
pub use schema::schema;
pub use serve::serve;

use crate::trace::Declaration;

/// The version of the protocol.
const VERSION: u32 = 1;

/// A request, numbered so that a stray line cannot be taken for its reply.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Request<'a> {
    id: u64,
    #[serde(flatten)]
    method: Method<'a>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Method<'a> {
    Hello { version: u32 },
    Start,
    Step { now_ms: u64, events: Cow<'a, [Event]> },
    Audit,
    State,
    Restore { state: Cow<'a, str> },
}

/// A reply, under the number of its request.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}")]
struct Reply<T> {
    id: u64,
    #[serde(flatten)]
    body: T,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct HelloReply {
    version: u32,
    #[serde(flatten)]
    declaration: Declaration,
    /// The optional requests that the scheduler answers: `state`, and with it perhaps `restore`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requests: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct StartReply {}

#[derive(Serialize, Deserialize, JsonSchema)]
struct StepReply {
    actions: Vec<Action>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct StateReply {
    state: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct AuditReply {
    ledger: Option<Ledger>,
}
