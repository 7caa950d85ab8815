//! Judging a cluster's history, in which only the scheduler's landed writes can be seen.
//!
//! Each bind is put to the model's judge as if the scheduler had seen the store as it then was.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Key, Object, Phase, Place, Pod};
use quiesce_model::scenario::Expect;
use quiesce_model::{IndexedJudge, Judge, Property, Violation};

use super::evictions::Evictions;
use super::progress::Pods;
use crate::runner::failure::{Cycle, Failure, LAPS, Verdict};
use crate::runner::judgement::Judgement;
use crate::runner::setting::describe_cluster;
use crate::trace::{ClusterEntry, ClusterEvent, History};

/// What is judged of several entries together.
const OF_THE_RUN: [Property; 5] = [
    Property::NoLivelock,
    Property::GangStart,
    Property::EvictionPermitted,
    Property::GangWhole,
    Property::Progress,
];

pub(super) fn judge(history: &History, entries: &[ClusterEntry]) -> Judgement {
    let observable = IndexedJudge::OF_ONE_BIND.into_iter().chain(OF_THE_RUN).collect();
    let mut judged = &history.scheduler.obligations() & &observable;
    // Settings in the scheduler's own terms may permit what the scenario's queues would not.
    if history.trace.cluster.is_some() {
        judged.remove(&Property::EvictionPermitted);
    }
    let expect = history.trace.expectation(&history.scheduler);
    let mut monitor = Monitor::new(&judged, expect, Pods::new(&history.trace.scenario));
    monitor.steps.push(describe_cluster(&history.trace.scenario));
    let seen = monitor.handle_all(entries);
    let verdict = match (seen, &history.cut_short) {
        (Ok(()), Some(reason)) => {
            monitor.livelock().unwrap_or_else(|| Verdict::Inconclusive { because: reason.clone() })
        }
        (seen, _) => match seen.and_then(|()| monitor.at_rest()) {
            Ok(()) => Verdict::Holds,
            Err(violation) => Failure::verdict(violation, monitor.steps, None),
        },
    };
    Judgement::new(&history.trace, &history.scheduler, verdict, &judged)
}

/// The gang that loses a pod, and a digest of how many pods each gang runs after that.
type EvictionState = (Option<GangId>, u64);

struct Monitor {
    judged: BTreeSet<Property>,
    expect: Expect,
    pods: Pods,
    /// Hears everything at once.
    current: IndexedJudge,
    /// Hears of other people's changes to nodes, queues, groups and foreign pods only when the
    /// scheduler is known to have. A bind is at fault only if it is wrong in both views.
    lagging: IndexedJudge,
    unsettled: Vec<Event>,
    /// The latest of those events that shows each group.
    unsettled_groups: BTreeMap<GangId, Event>,
    /// Each gang's binds since the last settling, and a judge of the gang as it was before them.
    starts: BTreeMap<GangId, (Option<Judge>, Vec<Place>)>,
    /// Gangs that lost a pod since the last settling, which may have cut their start short.
    disturbed: BTreeSet<GangId>,
    first_evictions: Evictions,
    evictions: usize,
    /// The steps at which each state was seen since the last outside change.
    states: BTreeMap<EvictionState, Vec<usize>>,
    steps: Vec<String>,
}

impl Monitor {
    fn new(judged: &BTreeSet<Property>, expect: Expect, pods: Pods) -> Self {
        Self {
            judged: judged.clone(),
            expect,
            pods,
            current: IndexedJudge::new(),
            lagging: IndexedJudge::new(),
            unsettled: Vec::new(),
            unsettled_groups: BTreeMap::new(),
            starts: BTreeMap::new(),
            disturbed: BTreeSet::new(),
            first_evictions: Evictions::new(judged),
            evictions: 0,
            states: BTreeMap::new(),
            steps: Vec::new(),
        }
    }

    fn handle_all(&mut self, entries: &[ClusterEntry]) -> Result<(), Violation> {
        for entry in entries {
            self.handle(entry)?;
        }
        Ok(())
    }

    fn handle(&mut self, entry: &ClusterEntry) -> Result<(), Violation> {
        let (ClusterEvent::Change(event)
        | ClusterEvent::Bind(event)
        | ClusterEvent::Eviction(event)) = &entry.event
        else {
            self.describe(entry, "The scheduler has caught up.".into());
            return self.settle();
        };
        let pod = self.pods.handle(event);
        self.first_evictions.handle(&entry.event, pod.as_ref(), &self.pods);
        let gang = pod.as_ref().and_then(|pod| pod.gang());
        match (&entry.event, &pod) {
            (ClusterEvent::Bind(_), Some(pod)) => self.bind(entry, pod)?,
            (ClusterEvent::Eviction(_), Some(pod)) => {
                self.describe(entry, format!("The scheduler evicts {}.", pod.name));
                self.evictions += 1;
                let state = (gang.cloned(), self.pods.digest());
                self.states.entry(state).or_default().push(self.steps.len());
            }
            _ => self.describe(entry, describe_change(event)),
        }

        let leaves = pod.as_ref().is_some_and(|pod| pod.terminating || pod.phase == Phase::Failed);
        match event {
            Event::Gone { key: Key::Group(gang) } => _ = self.disturbed.insert(gang.clone()),
            _ if leaves || matches!(event, Event::Gone { .. }) => {
                self.disturbed.extend(gang.cloned())
            }
            _ => {}
        }
        self.current.observe_event(event);
        // The scheduler may have seen a foreign pod go, and not yet the one that takes its place.
        if gang.is_some() || matches!(event, Event::Gone { key: Key::Pod(_) }) {
            self.lagging.observe_event(event);
        }
        if gang.is_none() {
            self.unsettled.push(event.clone());
        }
        if let Event::Seen { object: Object::Group(group) } = event {
            self.unsettled_groups.insert(group.name.clone(), event.clone());
        }
        Ok(())
    }

    fn bind(&mut self, entry: &ClusterEntry, pod: &Pod) -> Result<(), Violation> {
        let Some(node) = pod.node.clone() else { return Ok(()) };
        self.describe(entry, format!("The scheduler binds {} to {node}.", pod.name));
        let place = Place { pod: pod.reference(), node };
        if let Some(gang) = pod.gang() {
            let start = self.starts.entry(gang.clone());
            let new = || (self.current.judge_of_start(&place.pod), Vec::new());
            start.or_insert_with(new).1.push(place.clone());
            // Whoever binds a member has seen its group. Without that it would be in no queue.
            let group = self.unsettled_groups.get(gang);
            group.into_iter().for_each(|seen| self.lagging.observe_event(seen));
        }
        if !self.current.plainly_allows(&place) && !self.lagging.plainly_allows(&place) {
            let bind = Action::Bind { places: vec![place.clone()] };
            let judge =
                |it: &IndexedJudge| it.to_judge(IndexedJudge::OF_ONE_BIND).observe_action(&bind);
            judge(&self.lagging).or_else(|_| judge(&self.current))?;
        }
        self.lagging.note_bind(&place);
        self.current.note_bind(&place);
        progress(self.pods.excess(&self.expect))
    }

    /// Binds are separate writes, so those of a gang between two settlings count as one start.
    fn settle(&mut self) -> Result<(), Violation> {
        for event in self.unsettled.drain(..) {
            self.lagging.observe_event(&event);
        }
        self.unsettled_groups.clear();
        self.states.clear();
        self.first_evictions.settle()?;
        let disturbed = std::mem::take(&mut self.disturbed);
        let is_judged = self.judged.contains(&Property::GangStart);
        for (gang, (judge, places)) in std::mem::take(&mut self.starts) {
            if let Some(mut judge) = judge.filter(|_| is_judged && !disturbed.contains(&gang)) {
                judge.observe_action(&Action::Bind { places })?;
            }
        }
        Ok(())
    }

    fn at_rest(&mut self) -> Result<(), Violation> {
        self.steps.push("Nothing more happens.".into());
        self.settle()?;
        self.current.to_judge(self.judged.get(&Property::GangWhole).copied()).at_rest()?;
        progress(self.pods.shortfall(&self.expect, self.evictions))
    }

    /// Real timing varies from lap to lap, so a lap is from one state to the next like it.
    fn livelock(mut self) -> Option<Verdict> {
        let visits = self.states.values().max_by_key(|visits| visits.len())?;
        let count = Some(visits.len() - 1).filter(|count| *count >= LAPS)?;
        self.steps.truncate(visits[1]);
        let because =
            format!("the same state came back {count} times, in {} evictions", self.evictions);
        let violation = Violation { property: Property::NoLivelock, because };
        Some(Failure::verdict(violation, self.steps, Some(Cycle { from: visits[0] + 1, count })))
    }

    fn describe(&mut self, entry: &ClusterEntry, sentence: String) {
        self.steps.push(format!(
            "[{:>3}.{} s] {sentence}",
            entry.at_ms / 1000,
            entry.at_ms % 1000 / 100
        ));
    }
}

fn progress(missed: Option<String>) -> Result<(), Violation> {
    missed.map_or(Ok(()), |because| Err(Violation { property: Property::Progress, because }))
}

fn describe_change(event: &Event) -> String {
    let name = |key: &Key| match key {
        Key::Node(name) => format!("Node {name}"),
        Key::Queue(name) => format!("Queue {name}"),
        Key::Group(name) => format!("Group {name}"),
        Key::Pod(pod) => pod.name.to_string(),
        other => format!("{other:?}"),
    };
    match event {
        Event::Seen { object: Object::Pod(pod) } => match (&pod.node, pod.phase) {
            (_, Phase::Succeeded | Phase::Failed) => format!("{} has ended.", pod.name),
            _ if pod.terminating => format!("{} is terminating.", pod.name),
            (Some(node), _) => format!("{} is on {node}.", pod.name),
            (None, _) => format!("{} is pending.", pod.name),
        },
        Event::Seen { object } => format!("{} is written.", name(&object.key())),
        Event::Gone { key } => format!("{} is gone.", name(key)),
        _ => "The store changes.".into(),
    }
}
