//! The limits of time and memory that end a search.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::checker::options::Options;

/// The system is asked for the process's memory once in so many states.
const STATES_PER_MEMORY_CHECK: usize = 256;

#[derive(Default)]
pub(crate) struct Limits {
    time: Option<(Instant, Duration)>,
    most_memory: Option<usize>,
    states: AtomicUsize,
    /// A limit that has been reached stays so.
    reached: OnceLock<String>,
}

impl Limits {
    /// The time runs from now.
    pub fn new(options: &Options) -> Self {
        let time = options.most_time.map(|most| (Instant::now(), most));
        Self { time, most_memory: options.most_memory, ..Self::default() }
    }

    /// The limit that has ended the search, in words.
    pub fn reached(&self) -> Option<&str> {
        self.reached.get().map(String::as_str)
    }

    /// Whether the search may go on to one more state.
    pub fn allow_another(&self) -> bool {
        if let Some((_, most)) = self.time.filter(|(began, most)| began.elapsed() >= *most) {
            self.reached.get_or_init(|| format!("{most:?}"));
        }
        if let Some(most) = self.most_memory.filter(|most| self.is_near_memory_limit(*most)) {
            self.reached.get_or_init(|| format!("{} MiB of memory", most >> 20));
        }
        self.reached.get().is_none()
    }

    /// Two fifths are kept for a table that doubles, and for the last look for cycles.
    fn is_near_memory_limit(&self, most: usize) -> bool {
        (self.states.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(STATES_PER_MEMORY_CHECK)
            && memory_stats::memory_stats().is_some_and(|used| used.physical_mem > most / 5 * 3)
    }
}
