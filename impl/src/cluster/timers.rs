//! The engine's timers, kept on the engine's own thread so that a cancelled one cannot fire.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use quiesce_api::Timer;

/// Deadlines by timer.
#[derive(Default)]
pub struct Timers {
    deadlines: HashMap<Timer, Instant>,
    in_order: BTreeSet<(Instant, Timer)>,
}

impl Timers {
    /// Sets a timer, or moves it.
    pub fn set(&mut self, timer: Timer, deadline: Instant) {
        self.cancel(&timer);
        self.deadlines.insert(timer.clone(), deadline);
        self.in_order.insert((deadline, timer));
    }

    pub fn cancel(&mut self, timer: &Timer) {
        if let Some((timer, deadline)) = self.deadlines.remove_entry(timer) {
            self.in_order.remove(&(deadline, timer));
        }
    }

    /// The earliest deadline.
    pub fn next(&self) -> Option<Instant> {
        self.in_order.first().map(|(deadline, _)| *deadline)
    }

    /// Takes one timer that is due.
    pub fn pop(&mut self, now: Instant) -> Option<Timer> {
        self.next().filter(|deadline| *deadline <= now)?;
        let (_, timer) = self.in_order.pop_first()?;
        self.deadlines.remove(&timer);
        Some(timer)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_timer_fires_once_at_its_last_deadline_unless_cancelled() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let (moved, cancelled) = (Timer::Grace("a/moved".into()), Timer::Retry("gone".into()));
        let mut timers = Timers::default();
        timers.set(moved.clone(), at(1));
        timers.set(cancelled.clone(), at(2));
        timers.set(moved.clone(), at(3));
        timers.cancel(&cancelled);
        assert_eq!(timers.pop(at(2)), None);
        assert_eq!(timers.pop(at(3)), Some(moved));
        assert_eq!(timers.next(), None);
    }
}
