//! Minimum run times and cooldowns, which end by the wall clock.
//!
//! They count from the bind, as the API server recorded it, so a restart does not begin them again.

use std::sync::Arc;
use std::time::Duration;

use quiesce_api::{Event, Pod, QueueName, Timestamp};

use super::Cache;
use super::time::{UnixTime, unix_time};

impl Cache {
    /// The wall clock, for the engine.
    pub fn time(&self) -> Event {
        Event::Time { now: Timestamp(self.now.as_secs().try_into().unwrap_or(i64::MAX)) }
    }

    /// Gives a pod of ours the times that it has yet to run for.
    pub(super) fn add_run_times(&self, pod: &mut Arc<Pod>, queue: Option<&QueueName>) {
        let of_queue = queue.and_then(|queue| self.queues.min_run_times.get(queue));
        let left = [of_queue.copied().unwrap_or(0), pod.cooldown].map(|seconds| {
            if end(pod, seconds).is_some_and(|end| end <= self.now) { 0 } else { seconds }
        });
        if left != [pod.min_run_time, pod.cooldown] {
            let pod = Arc::make_mut(pod);
            [pod.min_run_time, pod.cooldown] = left;
        }
    }
}

/// When the first of a pod's times is over.
pub(super) fn next_end(pod: &Pod) -> Option<UnixTime> {
    [pod.min_run_time, pod.cooldown].into_iter().filter_map(|seconds| end(pod, seconds)).min()
}

fn end(pod: &Pod, seconds: u32) -> Option<UnixTime> {
    let started = pod.started.filter(|_| seconds > 0)?;
    Some(unix_time(started) + Duration::from_secs(seconds.into()))
}
