//! What the scheduler still has to tell the cluster: status and Events.
//!
//! It waits here and not in the gate, so that a newer status replaces an older one, and one that
//! a bind overtakes is never written.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use quiesce_api::{Outcome, Place, PodRef, Text};

use super::recorder::EventRecorder;
use super::update::StatusUpdate;
use crate::cluster::watch::{Cache, Resource};
use crate::cluster::write::{EvictionCause, Report};

/// How many reports are under way at once.
const MAX_IN_FLIGHT: usize = 4;

/// A report costs the API server more than a bind, so reports wait for a lull in the decisions,
/// but no longer than `MAX_DELAY`.
const LULL: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(10);

/// Reports that wait for their turn.
#[derive(Default)]
pub struct Outbox {
    recorder: EventRecorder,
    statuses: BTreeMap<(Resource, Text), StatusUpdate>,
    /// Statuses take turns from here, so that one that keeps changing starves no other.
    cursor: Option<(Resource, Text)>,
    in_flight: usize,
    /// When the latest decision was sent or answered.
    last_decision: Option<Instant>,
    /// Since when some report has been waiting.
    waiting_since: Option<Instant>,
    closed: bool,
}

impl Outbox {
    pub fn evicted(&mut self, pod: &PodRef, cause: &EvictionCause) {
        self.recorder.evicted(pod, cause);
    }

    /// Drops the statuses of pods that are about to be bound, which would make the binds conflict.
    pub fn binding(&mut self, places: &[Place]) {
        self.recorder.binding(places);
        for place in places {
            self.statuses.remove(&(Resource::Pods, place.pod.name.as_str().into()));
        }
    }

    pub fn bind_answered(&mut self, place: &Place, outcome: Outcome) {
        self.recorder.bind_answered(place, outcome);
    }

    /// Replaces all statuses that wait.
    pub fn replace(&mut self, statuses: impl IntoIterator<Item = StatusUpdate>) {
        self.statuses = statuses.into_iter().map(|update| (update.key(), update)).collect();
    }

    /// A decision was sent or answered, so more may follow.
    pub fn defer(&mut self, now: Instant) {
        self.last_decision = Some(now);
    }

    /// Drops the statuses, which a successor works out again, and holds no Event back.
    pub fn close(&mut self) {
        self.statuses.clear();
        self.closed = true;
    }

    /// When the next report may start, if that is a matter of time.
    pub fn deadline(&self) -> Option<Instant> {
        let deadline = self.turn(self.waiting_since?)?;
        (!self.closed && self.in_flight < MAX_IN_FLIGHT).then_some(deadline)
    }

    /// Until when a write that only informs, and has waited since then, gives way to decisions.
    pub fn turn(&self, since: Instant) -> Option<Instant> {
        Some((self.last_decision? + LULL).min(since + MAX_DELAY))
    }

    /// The next report, if it is time for one.
    pub fn start(&mut self, cache: &Cache, now: Instant) -> Option<Report> {
        let waits = !self.recorder.is_empty() || !self.statuses.is_empty();
        self.waiting_since = waits.then(|| self.waiting_since.unwrap_or(now));
        if self.in_flight == MAX_IN_FLIGHT || self.deadline().is_some_and(|deadline| now < deadline)
        {
            return None;
        }
        let alone = |event| Report { patch: None, event: Some(event) };
        let report = self.recorder.pop_preempted().map(alone).or_else(|| self.status_report(cache));
        let report = report.or_else(|| self.recorder.pop_scheduled().map(alone))?;
        self.in_flight += 1;
        Some(report)
    }

    /// The next status that is still due.
    fn status_report(&mut self, cache: &Cache) -> Option<Report> {
        loop {
            match self.next_status()? {
                StatusUpdate::Patch(patch) => {
                    return Some(Report { patch: Some(patch), event: None });
                }
                StatusUpdate::Waiting(pod, reason) => {
                    let Some((patch, is_new)) = reason.patch(&pod, cache) else { continue };
                    let event = self.recorder.waiting(pod, reason, is_new, cache);
                    return Some(Report { patch: Some(patch), event });
                }
            }
        }
    }

    fn next_status(&mut self) -> Option<StatusUpdate> {
        let later =
            self.statuses.range((self.cursor.take().map_or(Unbounded, Excluded), Unbounded));
        self.cursor = later.chain(&self.statuses).next().map(|(key, _)| key.clone());
        self.statuses.remove(self.cursor.as_ref()?)
    }

    pub fn finish(&mut self) {
        self.in_flight -= 1;
    }

    /// Whether everything was sent, once it is closed.
    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::cluster::status::pod::WaitReason;
    use crate::cluster::watch::{see, see_waiting_pod};
    use crate::{Cause, Explanation};

    fn wait_reason(cause: Cause) -> WaitReason {
        WaitReason::of(&Explanation { cause, holders: Vec::new(), blocker: None })
    }

    /// An outbox with an Event that waits since `start`.
    fn deferred(start: Instant) -> Outbox {
        let mut outbox = Outbox::default();
        outbox.evicted(&PodRef::default(), &crate::cluster::write::EvictionCause::Release);
        outbox.defer(start);
        assert!(outbox.start(&Cache::default(), start).is_none());
        outbox
    }

    #[test]
    fn a_report_waits_for_a_lull_or_the_longest_delay_or_the_end_of_the_process() {
        let (start, cache) = (Instant::now(), &Cache::default());
        let mut outbox = deferred(start);
        assert_eq!(outbox.deadline(), Some(start + LULL));
        assert!(outbox.start(cache, start + LULL).is_some());
        assert!(outbox.start(cache, start + LULL).is_none());
        assert_eq!(outbox.deadline(), None, "nothing is left to wake for");

        let mut outbox = deferred(start);
        outbox.defer(start + MAX_DELAY);
        assert!(outbox.start(cache, start + MAX_DELAY).is_some());

        let mut outbox = deferred(start);
        outbox.close();
        assert!(outbox.start(cache, start).is_some());
    }

    #[test]
    fn a_pod_is_patched_at_the_version_that_it_has_when_its_turn_comes() {
        let (mut cache, mut outbox) = (Cache::default(), Outbox::default());
        let wait_reason = Arc::new(wait_reason(Cause::Refused));
        outbox.replace([StatusUpdate::Waiting(see_waiting_pod(&mut cache, "1"), wait_reason)]);
        see_waiting_pod(&mut cache, "2");
        let report = outbox.start(&cache, Instant::now()).unwrap();
        assert_eq!(report.patch.unwrap().version, "2");
    }

    #[test]
    fn a_pod_gets_an_event_for_a_new_cause_and_not_for_new_counts() {
        let (mut cache, mut outbox) = (Cache::default(), Outbox::default());
        let pod = see_waiting_pod(&mut cache, "1");
        let mut is_announced = |cause: Cause| {
            outbox.replace([StatusUpdate::Waiting(pod.clone(), wait_reason(cause).into())]);
            let report = outbox.start(&cache, Instant::now()).unwrap();
            outbox.finish();
            let patched = json!({
                "metadata": {"name": "p", "uid": "uid"},
                "spec": {"schedulerName": "quiesce"},
                "status": report.patch.unwrap().status,
            });
            see(&mut cache, Resource::Pods, "default/p", &patched);
            report.event.is_some()
        };
        let few = |present| Cause::TooFew { role: None, present, needed: 4, gated: 0 };
        let causes = [Cause::NoGroup, few(1), few(2), few(3), Cause::Refused];
        assert_eq!(causes.map(&mut is_announced), [true, true, false, false, true]);
    }
}
