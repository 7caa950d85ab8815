//! The engine's thread. It gives the [`Decider`] its inputs and the time, and hands its outputs on.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use super::decide::{Decider, Input, Now, Output};
use super::{Options, Shared};

/// A flood of events delays a decision by at most this many.
const MOST_INPUTS_PER_ROUND: usize = 100_000;
/// A round is followed by a pause twice as long, up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Runs until it was told to stop and has nothing left to send.
pub fn drive(options: Options, record: &str, inbox: &Receiver<Input>, shared: &Shared) {
    let mut decider = Decider::new(options, record, now());
    while !decider.is_done() {
        let first = match decider.deadline() {
            Some(due) => inbox.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
            None => inbox.recv().ok(),
        };
        let round = now();
        let started = round.monotonic;
        shared.health.busy(Some(started));
        for input in first.into_iter().chain(inbox.try_iter().take(MOST_INPUTS_PER_ROUND)) {
            decider.handle(input, round);
        }
        decider.poll(now()).into_iter().for_each(|output| hand_on(output, started, shared));

        let review = Instant::now();
        decider.review().into_iter().for_each(|output| hand_on(output, started, shared));
        decider.review_took(review.elapsed());
        shared.health.busy(None);
        // A poll looks at every claim, however little it has heard. Under a stream of events the
        // pause gathers them into fewer rounds.
        std::thread::sleep(LONGEST_PAUSE.min(started.elapsed() * 2));
    }
}

fn now() -> Now {
    Now { monotonic: Instant::now(), wall: SystemTime::now() }
}

fn hand_on(output: Output, started: Instant, shared: &Shared) {
    match output {
        Output::Job(lane, job) => shared.gate.submit(lane, job),
        Output::Record(revision) => _ = shared.record.send_replace(Some(revision)),
        Output::Decided(unanswered) => {
            shared.metrics.decided(started.elapsed(), unanswered);
            shared.health.synced();
        }
        Output::Measured(measurement) => shared.metrics.measured(measurement),
    }
}
