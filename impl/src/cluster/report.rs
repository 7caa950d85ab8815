//! What the scheduler still has to tell the cluster: status and Events.
//!
//! It waits here and not in the gate, so that a newer status replaces an older one, and one that
//! a bind overtakes is never written.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::{Outcome, Place, PodRef, Text};
use serde_json::Value;

use super::catalog::Catalog;
use super::notice::Notice;
use super::source::{Address, Source};
use super::status::{Due, Why};

/// How many reports are under way at once.
const AT_ONCE: usize = 4;

/// Events are best effort: beyond this many, the oldest are dropped.
const MOST_NOTICES: usize = 10_000;

/// A report costs the API server more than a bind, so reports wait for a lull in the decisions,
/// but no longer than their patience.
const LULL: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(10);

/// A change to the status of one version of an object.
pub struct Patch {
    pub object: Address,
    pub version: Text,
    pub status: Value,
}

/// A patch, an Event, or a patch and then an Event if the patch lands.
pub struct Report {
    pub patch: Option<Patch>,
    pub notice: Option<Notice>,
}

type Subject = (Source, Text);

/// Reports that wait for their turn.
#[derive(Default)]
pub struct Outbox {
    evictions: VecDeque<Notice>,
    bindings: VecDeque<Notice>,
    /// The first of each set of binds that is under way, and how many others it has.
    firsts: HashMap<PodRef, usize>,
    statuses: BTreeMap<Subject, Due>,
    /// What each waiting pod was last told, and how many of those there were after the last sweep.
    told: HashMap<PodRef, Arc<Why>>,
    swept: usize,
    /// Statuses take turns from here, so that one that keeps changing starves no other.
    last: Option<Subject>,
    under_way: usize,
    /// When the latest decision was sent or answered.
    busy: Option<Instant>,
    /// Since when some report has been waiting.
    waiting: Option<Instant>,
    closing: bool,
}

impl Outbox {
    pub fn evicted(&mut self, notice: Notice) {
        push(&mut self.evictions, notice);
    }

    /// Pods that are bound together share one Event, since each costs more than its bind. Their
    /// statuses are dropped, which would only make the binds conflict.
    pub fn binding(&mut self, places: &[Place]) {
        self.firsts.extend(places.first().map(|first| (first.pod.clone(), places.len() - 1)));
        for place in places {
            self.statuses.remove(&(Source::Pods, place.pod.name.as_str().into()));
        }
    }

    pub fn bind_answered(&mut self, place: &Place, outcome: Outcome) {
        if let Some(others) = self.firsts.remove(&place.pod).filter(|_| outcome == Outcome::Done) {
            push(&mut self.bindings, Notice::scheduled(place, others));
        }
    }

    /// Replaces all statuses that wait.
    pub fn replace(&mut self, statuses: impl IntoIterator<Item = Due>) {
        self.statuses = statuses.into_iter().map(|due| (due.subject(), due)).collect();
    }

    /// A decision was sent or answered, so more may follow.
    pub fn give_way(&mut self, now: Instant) {
        self.busy = Some(now);
    }

    /// Drops the statuses, which a successor works out again, and holds no Event back.
    pub fn close(&mut self) {
        self.statuses.clear();
        self.closing = true;
    }

    /// When the next report may start, if that is a matter of time.
    pub fn deadline(&self) -> Option<Instant> {
        let deadline = (self.busy? + LULL).min(self.waiting? + PATIENCE);
        (!self.closing && self.under_way < AT_ONCE).then_some(deadline)
    }

    /// The next report, if it is time for one.
    pub fn start(&mut self, catalog: &Catalog, now: Instant) -> Option<Report> {
        let waits = self.evictions.len() + self.bindings.len() + self.statuses.len() > 0;
        self.waiting = waits.then(|| self.waiting.unwrap_or(now));
        if self.under_way == AT_ONCE || self.deadline().is_some_and(|deadline| now < deadline) {
            return None;
        }
        let alone = |notice| Report { patch: None, notice: Some(notice) };
        let report = self.evictions.pop_front().map(alone).or_else(|| self.status(catalog));
        let report = report.or_else(|| self.bindings.pop_front().map(alone))?;
        self.under_way += 1;
        Some(report)
    }

    /// The next status that is still due.
    fn status(&mut self, catalog: &Catalog) -> Option<Report> {
        loop {
            let (pod, why) = match self.next_status()? {
                Due::Patch(patch) => return Some(Report { patch: Some(patch), notice: None }),
                Due::Waiting(pod, why) => (pod, why),
            };
            let Some((patch, new_reason)) = why.patch(&pod, catalog) else { continue };
            // Counts and holders change with every pod that comes or goes, and are no news.
            let is_news = new_reason || self.told.get(&pod).is_some_and(|it| it.gist != why.gist);
            let notice = is_news.then(|| Notice::waiting(&pod, &why.message));
            self.told.insert(pod, why);
            if self.told.len() > 2 * self.swept {
                self.told.retain(|pod, _| catalog.pod(pod).is_some_and(|pod| pod.node.is_none()));
                self.swept = self.told.len();
            }
            return Some(Report { patch: Some(patch), notice });
        }
    }

    fn next_status(&mut self) -> Option<Due> {
        let later = self.statuses.range((self.last.take().map_or(Unbounded, Excluded), Unbounded));
        self.last = later.chain(&self.statuses).next().map(|(subject, _)| subject.clone());
        self.statuses.remove(self.last.as_ref()?)
    }

    pub fn finish(&mut self) {
        self.under_way -= 1;
    }

    /// Whether everything was sent, once it is closed.
    pub fn is_idle(&self) -> bool {
        self.under_way == 0
    }
}

fn push(notices: &mut VecDeque<Notice>, notice: Notice) {
    if notices.len() == MOST_NOTICES {
        notices.pop_front();
    }
    notices.push_back(notice);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::catalog::tests::{see, see_waiting_pod};
    use crate::{Cause, Explanation};

    fn why(cause: Cause) -> Why {
        Why::of(&Explanation { cause, holders: Vec::new(), blocker: None })
    }

    /// An outbox with an Event that waits since `start`.
    fn giving_way(start: Instant) -> Outbox {
        let mut outbox = Outbox::default();
        outbox.evicted(Notice::waiting(&PodRef::default(), ""));
        outbox.give_way(start);
        assert!(outbox.start(&Catalog::default(), start).is_none());
        outbox
    }

    #[test]
    fn a_report_waits_for_a_lull_or_the_end_of_its_patience_or_of_the_process() {
        let (start, catalog) = (Instant::now(), &Catalog::default());
        let mut outbox = giving_way(start);
        assert_eq!(outbox.deadline(), Some(start + LULL));
        assert!(outbox.start(catalog, start + LULL).is_some());
        assert!(outbox.start(catalog, start + LULL).is_none());
        assert_eq!(outbox.deadline(), None, "nothing is left to wake for");

        let mut outbox = giving_way(start);
        outbox.give_way(start + PATIENCE);
        assert!(outbox.start(catalog, start + PATIENCE).is_some());

        let mut outbox = giving_way(start);
        outbox.close();
        assert!(outbox.start(catalog, start).is_some());
    }

    #[test]
    fn pods_that_are_bound_together_share_one_event() {
        let place = |name: &str| Place {
            pod: PodRef { name: name.into(), uid: name.into() },
            node: "n".into(),
        };
        let (mut outbox, places) = (Outbox::default(), ["x/a", "x/b", "x/c"].map(place));
        outbox.binding(&places);
        places.iter().rev().for_each(|place| outbox.bind_answered(place, Outcome::Done));
        let notes = Vec::from_iter(outbox.bindings.iter().map(|it| it.event("")["note"].clone()));
        assert_eq!(
            notes,
            ["Successfully assigned x/a to n, and placed 2 more of its gang with it"]
        );
    }

    #[test]
    fn a_pod_is_patched_at_the_version_that_it_has_when_its_turn_comes() {
        let (mut catalog, mut outbox) = (Catalog::default(), Outbox::default());
        let why = Arc::new(why(Cause::Refused));
        outbox.replace([Due::Waiting(see_waiting_pod(&mut catalog, "1"), why)]);
        see_waiting_pod(&mut catalog, "2");
        let report = outbox.start(&catalog, Instant::now()).unwrap();
        assert_eq!(report.patch.unwrap().version, "2");
    }

    #[test]
    fn a_pod_gets_an_event_for_a_new_cause_and_not_for_new_counts() {
        let (mut catalog, mut outbox) = (Catalog::default(), Outbox::default());
        let pod = see_waiting_pod(&mut catalog, "1");
        let mut is_announced = |cause: Cause| {
            outbox.replace([Due::Waiting(pod.clone(), why(cause).into())]);
            let report = outbox.start(&catalog, Instant::now()).unwrap();
            outbox.finish();
            let patched = json!({
                "metadata": {"name": "p", "uid": "uid"},
                "spec": {"schedulerName": "quiesce"},
                "status": report.patch.unwrap().status,
            });
            see(&mut catalog, Source::Pods, "default/p", &patched);
            report.notice.is_some()
        };
        let few = |present| Cause::TooFew { role: None, present, needed: 4, gated: 0 };
        let causes = [Cause::NoGroup, few(1), few(2), few(3), Cause::Refused];
        assert_eq!(causes.map(&mut is_announced), [true, true, false, false, true]);
    }
}
