//! Keeping a deadline that the work itself may overrun.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;
use std::{panic, thread};

/// That of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// What `work` reports before the deadline. It has a thread of its own, which is left behind if it
/// is late. It should stop once a report is refused.
pub fn before_deadline<T: Send + 'static>(
    deadline: Option<Instant>,
    work: impl FnOnce(&dyn Fn(T) -> bool) + Send + 'static,
) -> Vec<T> {
    let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let (mut reports, (sender, receiver)) = (Vec::new(), mpsc::channel());
    if left().is_some_and(|left| left.is_zero()) {
        return reports;
    }
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    let worker = worker.spawn(move || work(&|report| sender.send(report).is_ok()));
    let worker = worker.expect("a thread can be started");
    loop {
        match left().map_or_else(|| Ok(receiver.recv()?), |left| receiver.recv_timeout(left)) {
            Ok(report) => reports.push(report),
            Err(RecvTimeoutError::Timeout) => return reports,
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
    reports
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn work_that_never_ends_is_left_behind_with_what_it_has_reported() {
        let (_never, blocked) = mpsc::channel::<()>();
        let deadline = Instant::now() + Duration::from_secs(2);
        let reports = before_deadline(Some(deadline), move |report| {
            report(1);
            _ = blocked.recv();
            report(2);
        });
        assert_eq!(reports, [1]);
    }
}
