//! The JSON Schema of the messages, generated from the types that write and read them.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::{AuditReply, HelloReply, Reply, Request, StartReply, StateReply, StepReply};

/// The JSON Schema of a request and its reply, which is a line of the [`Log`](super::Log).
pub fn schema() -> String {
    // A request has every field that is always written. A reply needs those that have no default.
    let mut written = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut read = SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let request = written.subschema_for::<Request>();
    let replies = [
        reply_to::<HelloReply>("hello", &mut read),
        reply_to::<StartReply>("start", &mut read),
        reply_to::<StepReply>("step", &mut read),
        reply_to::<AuditReply>("audit", &mut read),
        reply_to::<StateReply>("state", &mut read),
        reply_to::<StartReply>("restore", &mut read),
    ];
    let mut definitions = written.take_definitions(true);
    for (name, definition) in read.take_definitions(true) {
        let other = definitions.insert(name.clone(), definition.clone());
        assert!(other.is_none_or(|other| other == definition), "{name} is not read as written");
    }
    // A file's queue has no unknown fields, but the protocol's may gain some.
    if let Some(queue) = definitions.get_mut("Queue").and_then(Value::as_object_mut) {
        queue.remove("additionalProperties");
    }
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Exchange",
        "description": "A request of the pipe protocol and its reply: one line of the log.",
        "type": "object",
        "properties": {
            "trace": {"description": "The trace that was being played.", "type": "string"},
            "request": request,
            "reply": {"description": "Its shape depends on the request.", "type": "object"},
            "error": {"description": "Why the reply was missing or refused.", "type": "string"},
        },
        "required": ["request"],
        "allOf": replies,
        "$defs": definitions,
    });
    format!("{schema:#}\n")
}

fn reply_to<T: JsonSchema>(method: &str, generator: &mut SchemaGenerator) -> Value {
    json!({
        "if": {"properties": {"request": {"properties": {"type": {"const": method}}}}},
        "then": {"properties": {"reply": generator.subschema_for::<Reply<T>>()}},
    })
}
