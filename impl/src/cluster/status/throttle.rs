//! When status is worked out again.

use std::time::{Duration, Instant};

/// Status takes at most a tenth of a core, however large the cluster.
const PERIOD_PER_TIME_TAKEN: u32 = 10;

/// How long status waits for an engine that has more to decide.
const MAX_PUT_OFF: Duration = Duration::from_secs(5);

pub struct Throttle {
    interval: Duration,
    /// Status may have changed since it was last worked out.
    stale: bool,
    not_before: Instant,
    put_off_since: Option<Instant>,
    /// The latest round, until it is known how long it took.
    round: Option<Round>,
}

struct Round {
    started: Instant,
    took: Duration,
    is_over: bool,
}

impl Throttle {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self { interval, stale: false, not_before: now, put_off_since: None, round: None }
    }

    pub fn invalidate(&mut self) {
        self.stale = true;
    }

    pub fn deadline(&self) -> Option<Instant> {
        let is_idle = self.round.as_ref().is_none_or(|round| round.is_over);
        (self.stale && is_idle).then_some(self.not_before)
    }

    /// Whether a round is due. If so, the caller begins it.
    pub fn try_start(&mut self, now: Instant, is_busy: bool) -> bool {
        if self.deadline().is_none_or(|due| now < due)
            || is_busy && now < *self.put_off_since.get_or_insert(now) + MAX_PUT_OFF
        {
            return false;
        }
        (self.stale, self.put_off_since, self.not_before) = (false, None, now + self.interval);
        self.round = Some(Round { started: now, took: Duration::ZERO, is_over: false });
        true
    }

    /// The round ends with the work that is charged next.
    pub fn finish(&mut self) {
        if let Some(round) = &mut self.round {
            round.is_over = true;
        }
    }

    /// Some of the round's work took this long.
    pub fn charge(&mut self, took: Duration) {
        let Some(round) = &mut self.round else { return };
        round.took += took;
        self.not_before = self.not_before.max(round.started + round.took * PERIOD_PER_TIME_TAKEN);
        self.round.take_if(|round| round.is_over);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_round_waits_for_the_last_one_for_its_cost_and_a_while_for_the_engine() {
        let start = Instant::now();
        let mut throttle = Throttle::new(SECOND, start);
        throttle.invalidate();
        assert!(throttle.try_start(start, false));
        throttle.invalidate();
        throttle.charge(SECOND);
        assert_eq!(throttle.deadline(), None);
        throttle.finish();
        throttle.charge(SECOND);
        throttle.charge(SECOND);
        let due = start + 20 * SECOND;
        assert_eq!(throttle.deadline(), Some(due));
        assert!(!throttle.try_start(due, true));
        assert!(throttle.try_start(due + MAX_PUT_OFF, true));
    }
}
