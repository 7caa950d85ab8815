//! Virtual time, which moves only when a timer fires.

use quiesce_api::{Action, Deadlines, Event, Timer};

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    pub now_ms: u64,
    deadlines: Deadlines<Timer, u64>,
}

impl Clock {
    pub fn handle_event(&mut self, event: &Event) {
        if let Event::Fired { timer } = event {
            self.now_ms = self.now_ms.max(self.deadline(timer));
        }
    }

    pub fn handle_action(&mut self, action: &Action) {
        if let Action::SetTimer { timer, after_ms } = action {
            self.deadlines.set(timer.clone(), self.now_ms.saturating_add(*after_ms));
        }
    }

    /// When the timer was last set to fire. The world knows whether it still will.
    pub fn deadline(&self, timer: &Timer) -> u64 {
        self.deadlines.get(timer).unwrap_or_default()
    }
}
