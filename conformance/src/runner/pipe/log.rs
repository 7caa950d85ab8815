//! A record of all that crosses the pipe, for the author of a scheduler to read.

use std::fmt;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use crate::runner::Broken;

/// Where exchanges are written, as a line of JSON each. Its clones share the one output.
#[derive(Clone)]
pub struct Log {
    output: Arc<Mutex<dyn Write + Send>>,
    trace: Option<String>,
}

impl Log {
    /// Every line is flushed at once, so that a run which is killed loses none.
    pub fn new(output: impl Write + Send + 'static) -> Self {
        Self { output: Arc::new(Mutex::new(output)), trace: None }
    }

    pub(super) fn begin(&mut self, trace: &str) {
        self.trace = Some(trace.to_owned());
    }

    /// Both messages are kept as they were written, unless the reply is no JSON.
    pub(super) fn record(
        &self,
        request: &str,
        reply: Option<&[u8]>,
        error: Option<&String>,
    ) -> Result<(), Broken> {
        let quoted = |text: &str| Value::from(text).to_string();
        let reply = reply.and_then(|line| str::from_utf8(line).ok()).map(str::trim);
        let reply = reply.filter(|line| serde_json::from_str::<Value>(line).is_ok());
        let fields = [
            self.trace.as_deref().map(|trace| format!("\"trace\":{}", quoted(trace))),
            Some(format!("\"request\":{request}")),
            reply.map(|reply| format!("\"reply\":{}", reply.replace('\r', ""))),
            error.map(|error| format!("\"error\":{}", quoted(error))),
        ];
        let line = format!("{{{}}}\n", Vec::from_iter(fields.into_iter().flatten()).join(","));
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let written = output.write_all(line.as_bytes()).and_then(|()| output.flush());
        written.map_err(|error| Broken(format!("cannot write the log of the pipe: {error}")))
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log").field("trace", &self.trace).finish_non_exhaustive()
    }
}
