//! Work that is waited for until the time limit, and no longer.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Work on a thread of its own, which ends with the process if it is not done by then.
pub struct Task<T> {
    thread: JoinHandle<()>,
    result: Receiver<T>,
}

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, result) = mpsc::channel();
        Self { thread: thread::spawn(move || _ = sender.send(work())), result }
    }

    pub fn wait(self, longest: Duration) -> Option<T> {
        let result = self.result.recv_timeout(longest);
        if matches!(result, Err(RecvTimeoutError::Disconnected))
            && let Err(panic) = self.thread.join()
        {
            std::panic::resume_unwind(panic);
        }
        result.ok()
    }
}
