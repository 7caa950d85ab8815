//! A bar on standard error while a search runs, if that is a terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};

/// It disappears when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// The size of a search is not known beforehand, so the bar fills towards the time limit.
    pub fn show(name: &str, states: &Arc<AtomicU64>, limit: Option<Duration>) -> Self {
        let states = Arc::clone(states);
        let count = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = write!(out, "{}", HumanCount(states.load(Ordering::Relaxed)));
        };
        let spent = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let Some(limit) = limit else { return };
            let filled =
                (20 * state.elapsed().as_millis() / limit.as_millis().max(1)).min(20) as usize;
            _ = write!(out, "[{:<20}] of {}s", "=".repeat(filled), limit.as_secs());
        };
        let style =
            ProgressStyle::with_template("{spinner} {msg}: {states} states, {elapsed} {spent}");
        let style = style
            .expect("the template is valid")
            .with_key("states", count)
            .with_key("spent", spent);
        let bar =
            ProgressBar::new_spinner().with_style(style).with_message(super::text::plain(name));
        bar.enable_steady_tick(Duration::from_millis(250));
        Self(bar)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
