//! When status is worked out again.

use std::time::{Duration, Instant};

/// Status takes at most a tenth of the engine's thread, however large the cluster.
const PERIOD_PER_TIME_TAKEN: u32 = 10;

pub struct Throttle {
    interval: Duration,
    /// Status may have changed since it was last worked out.
    stale: bool,
    not_before: Instant,
    /// When it was worked out, until it is known how long that took.
    started: Option<Instant>,
}

impl Throttle {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self { interval, stale: false, not_before: now, started: None }
    }

    pub fn invalidate(&mut self) {
        self.stale = true;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.stale.then_some(self.not_before)
    }

    /// Whether status is due. If so, the caller works it out.
    pub fn try_start(&mut self, now: Instant) -> bool {
        let is_due = self.stale && now >= self.not_before;
        if is_due {
            (self.stale, self.started, self.not_before) = (false, Some(now), now + self.interval);
        }
        is_due
    }

    pub fn finish(&mut self, took: Duration) {
        if let Some(started) = self.started.take() {
            self.not_before = self.not_before.max(started + took * PERIOD_PER_TIME_TAKEN);
        }
    }
}
