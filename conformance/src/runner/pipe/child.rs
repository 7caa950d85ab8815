//! The runner's end of the pipe: a program that may hang, die or print anything.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use quiesce_api::{Action, Event, Ledger};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    AuditReply, HelloReply, Log, Method, Reply, Request, StartReply, StateReply, StepReply, VERSION,
};
use crate::runner::{Broken, Candidate};
use crate::trace::Declaration;

/// The longest reply, in bytes.
const LONGEST_LINE: u64 = 4 << 20;

/// A program that speaks the pipe protocol, as a [`Candidate`].
///
/// Its standard error is ours. If it breaks, it is killed, and the next
/// [`start`](Candidate::start) runs it again.
#[derive(Debug)]
pub struct Child {
    command: Command,
    timeout: Duration,
    greeting: HelloReply,
    log: Option<Log>,
    process: Option<Process>,
}

impl Child {
    /// Runs the command and greets it. `timeout` is the real time that it has for each reply.
    pub fn spawn(command: Command, timeout: Duration) -> Result<Self, Broken> {
        Self::spawn_logged(command, timeout, None)
    }

    /// The same, with every exchange written to the log.
    pub fn spawn_logged(
        mut command: Command,
        timeout: Duration,
        log: Option<Log>,
    ) -> Result<Self, Broken> {
        let (process, greeting) = Process::spawn(&mut command, timeout, log.as_ref())?;
        Ok(Self { command, timeout, greeting, log, process: Some(process) })
    }

    fn offers(&self, request: &str) -> bool {
        self.greeting.requests.iter().any(|offered| offered == request)
    }

    fn ask<T: DeserializeOwned>(&mut self, method: Method<'_>) -> Result<T, Broken> {
        let mut process =
            self.process.take().ok_or_else(|| Broken("the scheduler is not running".into()))?;
        let body = process.ask(method, self.log.as_ref())?;
        self.process = Some(process);
        Ok(body)
    }
}

impl Candidate for Child {
    fn declaration(&self) -> &Declaration {
        &self.greeting.declaration
    }

    fn begin(&mut self, trace: &str) {
        if let Some(log) = &mut self.log {
            log.begin(trace);
        }
    }

    fn time_limit(&self) -> Option<Duration> {
        Some(self.timeout.saturating_mul(2))
    }

    fn start(&mut self) -> Result<(), Broken> {
        if self.process.is_none() {
            self.process =
                Some(Process::spawn(&mut self.command, self.timeout, self.log.as_ref())?.0);
        }
        self.ask(Method::Start).map(|StartReply {}| ())
    }

    fn step(&mut self, now_ms: u64, events: &[Event]) -> Result<Vec<Action>, Broken> {
        self.ask(Method::Step { now_ms, events: events.into() })
            .map(|StepReply { actions }| actions)
    }

    fn ledger(&mut self) -> Result<Option<Ledger>, Broken> {
        self.ask(Method::Audit).map(|AuditReply { ledger }| ledger)
    }

    fn state(&mut self) -> Result<Option<String>, Broken> {
        let state = self.offers("state").then(|| self.ask(Method::State)).transpose()?;
        Ok(state.map(|StateReply { state }| state))
    }

    fn restore(&mut self, state: &str) -> Result<bool, Broken> {
        let restore = Method::Restore { state: state.into() };
        let reply = self.offers("restore").then(|| self.ask::<StartReply>(restore));
        Ok(reply.transpose()?.is_some())
    }
}

/// One life of the program. A thread does the reading and writing, since either can block.
#[derive(Debug)]
struct Process {
    child: process::Child,
    requests: Sender<String>,
    replies: Receiver<io::Result<Vec<u8>>>,
    timeout: Duration,
    last_id: u64,
}

impl Process {
    fn spawn(
        command: &mut Command,
        timeout: Duration,
        log: Option<&Log>,
    ) -> Result<(Self, HelloReply), Broken> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| {
            Broken(format!("cannot run `{}`: {error}", command.get_program().display()))
        })?;
        let mut input = child.stdin.take().expect("standard input is piped");
        let mut output = BufReader::new(child.stdout.take().expect("standard output is piped"));
        let (requests, to_send) = mpsc::channel::<String>();
        let (received, replies) = mpsc::channel();
        thread::spawn(move || {
            for line in to_send {
                if received.send(exchange(&mut input, &mut output, &line)).is_err() {
                    break;
                }
            }
        });
        let mut process = Self { child, requests, replies, timeout, last_id: 0 };

        // Another version may declare itself otherwise, so the version is looked at first.
        let greeting: Value = process.ask(Method::Hello { version: VERSION }, log)?;
        if let Some(version) = greeting.get("version").filter(|version| **version != VERSION) {
            return Err(Broken(format!(
                "the scheduler speaks version {version} of the protocol; this is version {VERSION}"
            )));
        }
        let greeting = HelloReply::deserialize(greeting).map_err(|error| {
            Broken(format!("the scheduler's reply to `hello` is wrong: {error}"))
        })?;
        Ok((process, greeting))
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        method: Method<'_>,
        log: Option<&Log>,
    ) -> Result<T, Broken> {
        self.last_id += 1;
        let id = self.last_id;
        let kind = match method {
            Method::Hello { .. } => "hello",
            Method::Start => "start",
            Method::Step { .. } => "step",
            Method::Audit => "audit",
            Method::State => "state",
            Method::Restore { .. } => "restore",
        };
        let request = serde_json::to_string(&Request { id, method }).expect("keys are strings");
        let line = self.line_after(&request);
        let reply = line.as_ref().map_err(String::clone).and_then(|line| read_reply(id, line));
        if let Some(log) = log {
            log.record(&request, line.as_deref().ok(), reply.as_ref().err())?;
        }
        reply.map_err(|cause| {
            Broken(format!("asked `{kind}` (request {id}), the scheduler {cause}"))
        })
    }

    fn line_after(&mut self, request: &str) -> Result<Vec<u8>, String> {
        self.requests.send(format!("{request}\n")).map_err(|_| self.describe_exit())?;
        let line = match self.replies.recv_timeout(self.timeout) {
            Ok(Ok(line)) if !line.is_empty() => line,
            Ok(_) | Err(RecvTimeoutError::Disconnected) => return Err(self.describe_exit()),
            Err(RecvTimeoutError::Timeout) => {
                return Err(format!(
                    "gave no reply within {:?}; it must end each reply with a newline and flush it",
                    self.timeout
                ));
            }
        };
        if line.len() as u64 > LONGEST_LINE {
            return Err(format!("printed a line of more than {} MiB", LONGEST_LINE >> 20));
        }
        Ok(line)
    }

    /// How the program ended. Its pipes close a moment before its status can be had.
    fn describe_exit(&mut self) -> String {
        for _ in 0..200 {
            if let Ok(Some(status)) = self.child.try_wait() {
                return format!("ended ({status})");
            }
            thread::sleep(Duration::from_millis(10));
        }
        "closed its standard output".into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either call fails only if the program has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_reply<T: DeserializeOwned>(id: u64, line: &[u8]) -> Result<T, String> {
    let shown = || String::from_utf8_lossy(line.trim_ascii()).chars().take(200).collect::<String>();
    match serde_json::from_slice::<Reply<T>>(line) {
        Ok(reply) if reply.id == id => Ok(reply.body),
        Ok(reply) => Err(format!("replied to request {} instead", reply.id)),
        Err(error) => Err(format!(
            "printed {:?}, which is not a reply ({error}); logs belong on standard error",
            shown()
        )),
    }
}

fn exchange(
    input: &mut ChildStdin,
    output: &mut BufReader<ChildStdout>,
    request: &str,
) -> io::Result<Vec<u8>> {
    // If the program no longer reads, what it printed last says more than the broken pipe.
    let _ = input.write_all(request.as_bytes());
    let mut line = Vec::new();
    output.take(LONGEST_LINE + 1).read_until(b'\n', &mut line)?;
    Ok(line)
}
