//! The engine's thread. It gives the [`Decider`] its inputs and the time, and hands its outputs on.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use super::shared::Shared;
use crate::Engine;
use crate::cluster::Options;
use crate::cluster::decider::{Decider, Input, Now, Output};
use crate::cluster::telemetry::Readiness;

/// A flood of events delays a decision by at most this many.
const MAX_INPUTS_PER_ROUND: usize = 100_000;
/// A round is followed by a pause twice as long, within these bounds.
const MIN_PAUSE: Duration = Duration::from_millis(4);
const MAX_PAUSE: Duration = Duration::from_millis(20);

/// Runs until it was told to stop and has nothing left to send.
pub fn run_decider(options: Options, record: &str, inputs: &Receiver<Input>, shared: &Arc<Shared>) {
    let mut decider = Decider::new(options, record, now());
    let mut explainer = None;
    while !decider.is_done() {
        let first = match decider.deadline() {
            Some(due) => inputs.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
            None => inputs.recv().ok(),
        };
        let round = now();
        let started = round.monotonic;
        shared.health.set_busy(Some(started));
        for input in first.into_iter().chain(inputs.try_iter().take(MAX_INPUTS_PER_ROUND)) {
            decider.handle(input, round);
        }
        for output in decider.poll(now()) {
            route(output, started, shared, &mut explainer);
        }

        let status_started = Instant::now();
        for output in decider.poll_status() {
            route(output, started, shared, &mut explainer);
        }
        decider.status_took(status_started.elapsed());
        shared.health.set_busy(None);
        if let Some(ended) = explainer.take_if(|thread| thread.is_finished()) {
            ended.join().expect("status was left unexplained");
        }
        // A round has a cost, however little it has heard. Under a stream of events the pause
        // gathers them into fewer rounds.
        if !decider.has_work() {
            std::thread::sleep((started.elapsed() * 2).clamp(MIN_PAUSE, MAX_PAUSE));
        }
    }
}

fn now() -> Now {
    Now { monotonic: Instant::now(), wall: SystemTime::now() }
}

/// No decision waits for this thread, which can take seconds.
fn explain(engine: Box<Engine>, shared: Arc<Shared>) -> JoinHandle<()> {
    std::thread::spawn(move || {
        let started = Instant::now();
        let explanations = engine.into_explanations();
        shared.send_to_decider(Input::Explained(explanations, started.elapsed()));
    })
}

fn route(
    output: Output,
    started: Instant,
    shared: &Arc<Shared>,
    explainer: &mut Option<JoinHandle<()>>,
) {
    match output {
        Output::Job(priority, job) => shared.gate.submit(priority, job),
        Output::Record(revision) => _ = shared.record.send_replace(Some(revision)),
        Output::Decided(pending_writes) => {
            shared.metrics.decided(started.elapsed(), pending_writes);
            shared.health.set_readiness(Readiness::Synced);
        }
        Output::Explain(engine) => *explainer = Some(explain(engine, shared.clone())),
        Output::Measured(measurement) => shared.metrics.measured(measurement),
    }
}
