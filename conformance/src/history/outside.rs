//! Judging a cluster's history, in which only the scheduler's landed writes can be seen.
//!
//! Each bind is put to the model's judge as if the scheduler had seen the store as it then was.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Key, Kind, Object, Phase, Place, Pod};
use quiesce_model::scenario::Expect;
use quiesce_model::{Judge, Property, Violation};

use super::progress::Pods;
use super::{Entry, History, Sighting};
use crate::verdict::{Cycle, Failure, LAPS};
use crate::{Judgement, Verdict};

/// What is judged of each bind by itself.
const OF_ONE_BIND: [Property; 3] =
    [Property::NodeCapacity, Property::QuotaLimit, Property::Topology];
/// What is judged of several entries together.
const OF_THE_RUN: [Property; 4] =
    [Property::NoLivelock, Property::GangStart, Property::GangWhole, Property::Progress];

pub(super) fn judge(history: &History, entries: &[Entry]) -> Judgement {
    let observable = OF_ONE_BIND.into_iter().chain(OF_THE_RUN).collect();
    let judged = &history.scheduler.obligations() & &observable;
    let mut onlooker = Onlooker::new(&judged, history.trace.expectation(&history.scheduler));
    let seen = entries.iter().try_for_each(|entry| onlooker.see(entry));
    let verdict = match (seen, &history.cut_short) {
        (Ok(()), Some(reason)) => {
            onlooker.livelock().unwrap_or_else(|| Verdict::Inconclusive { reason: reason.clone() })
        }
        (seen, _) => match seen.and_then(|()| onlooker.at_rest()) {
            Ok(()) => Verdict::Pass,
            Err(violation) => Failure::verdict(violation, onlooker.story, None),
        },
    };
    let trace = history.trace.name().to_owned();
    Judgement { trace, verdict, not_judged: &Property::all() - &judged }
}

/// The gang that loses a pod, and how many pods each gang runs after that.
type Moment = (Option<GangId>, BTreeMap<GangId, usize>);

struct Onlooker {
    expect: Expect,
    pods: Pods,
    /// Hears everything at once.
    current: Judge,
    /// Hears of other people's changes to nodes, queues, groups and foreign pods only when the
    /// scheduler is known to have. A bind is at fault only if it is wrong in both views.
    lagging: Judge,
    unsettled: Vec<Event>,
    /// Judges `gang-start`, and `gang-whole` if that is promised.
    gangs: Judge,
    /// Each gang's binds since the last settling, and the judge as it was before them.
    starts: BTreeMap<GangId, (Judge, Vec<Place>)>,
    /// Gangs that lost a pod since the last settling, which may have cut their start short.
    disturbed: BTreeSet<GangId>,
    evictions: usize,
    /// The steps at which each moment was seen since the last outside change.
    moments: BTreeMap<Moment, Vec<usize>>,
    story: Vec<String>,
}

fn listed_judge(properties: BTreeSet<Property>) -> Judge {
    let mut judge = Judge::new(properties);
    for kind in Kind::REQUIRED {
        judge.hear(&Event::Listed { kind, objects: Vec::new() });
    }
    judge
}

impl Onlooker {
    fn new(judged: &BTreeSet<Property>, expect: Expect) -> Self {
        Self {
            expect,
            pods: Pods::default(),
            current: listed_judge(OF_ONE_BIND.into()),
            lagging: listed_judge(OF_ONE_BIND.into()),
            unsettled: Vec::new(),
            gangs: listed_judge(judged & &[Property::GangStart, Property::GangWhole].into()),
            starts: BTreeMap::new(),
            disturbed: BTreeSet::new(),
            evictions: 0,
            moments: BTreeMap::new(),
            story: Vec::new(),
        }
    }

    fn see(&mut self, entry: &Entry) -> Result<(), Violation> {
        let (Sighting::Change(event) | Sighting::Bind(event) | Sighting::Eviction(event)) =
            &entry.saw
        else {
            self.tell(entry, "The scheduler has caught up.".into());
            return self.settle();
        };
        let pod = self.pods.hear(event);
        let gang = pod.as_ref().and_then(|pod| pod.gang());
        match (&entry.saw, &pod) {
            (Sighting::Bind(_), Some(pod)) => self.bind(entry, pod)?,
            (Sighting::Eviction(_), Some(pod)) => {
                self.tell(entry, format!("The scheduler evicts {}.", pod.name));
                self.evictions += 1;
                let moment = (gang.cloned(), self.pods.census());
                self.moments.entry(moment).or_default().push(self.story.len());
            }
            _ => self.tell(entry, tell_change(event)),
        }

        let leaves = pod.as_ref().is_some_and(|pod| pod.terminating || pod.phase == Phase::Failed);
        match event {
            Event::Gone { key: Key::Group(gang) } => _ = self.disturbed.insert(gang.clone()),
            _ if leaves || matches!(event, Event::Gone { .. }) => {
                self.disturbed.extend(gang.cloned())
            }
            _ => {}
        }
        self.current.hear(event);
        self.gangs.hear(event);
        match gang {
            Some(_) => self.lagging.hear(event),
            None => self.unsettled.push(event.clone()),
        }
        Ok(())
    }

    fn bind(&mut self, entry: &Entry, pod: &Pod) -> Result<(), Violation> {
        let Some(node) = pod.node.clone() else { return Ok(()) };
        self.tell(entry, format!("The scheduler binds {} to {node}.", pod.name));
        let place = Place { pod: pod.reference(), node };
        if let Some(gang) = pod.gang() {
            let start = self.starts.entry(gang.clone());
            start.or_insert_with(|| (self.gangs.clone(), Vec::new())).1.push(place.clone());
        }
        let bind = Action::Bind { places: vec![place] };
        // It is judged with the rest of its start. This tells that start from a gang that ran whole.
        _ = self.gangs.watch(&bind);
        self.lagging.watch(&bind).or(self.current.watch(&bind))?;
        progress(self.pods.excess(&self.expect))
    }

    /// Binds are separate writes, so those of a gang between two settlings count as one start.
    fn settle(&mut self) -> Result<(), Violation> {
        self.unsettled.drain(..).for_each(|event| self.lagging.hear(&event));
        self.moments.clear();
        let disturbed = std::mem::take(&mut self.disturbed);
        let starts = std::mem::take(&mut self.starts).into_iter();
        starts
            .filter(|(gang, _)| !disturbed.contains(gang))
            .try_for_each(|(_, (mut judge, places))| judge.watch(&Action::Bind { places }))
    }

    fn at_rest(&mut self) -> Result<(), Violation> {
        self.story.push("Nothing more happens.".into());
        self.settle()?;
        self.gangs.at_rest()?;
        progress(self.pods.shortfall(&self.expect, self.evictions))
    }

    /// Real timing varies from lap to lap, so a lap is from one moment to the next like it.
    fn livelock(mut self) -> Option<Verdict> {
        let steps = self.moments.values().max_by_key(|steps| steps.len())?;
        let count = Some(steps.len() - 1).filter(|count| *count >= LAPS)?;
        self.story.truncate(steps[1]);
        let because =
            format!("the same state came back {count} times, in {} evictions", self.evictions);
        let violation = Violation { property: Property::NoLivelock, because };
        Some(Failure::verdict(violation, self.story, Some(Cycle { from: steps[0] + 1, count })))
    }

    fn tell(&mut self, entry: &Entry, sentence: String) {
        self.story.push(format!(
            "[{:>3}.{} s] {sentence}",
            entry.at_ms / 1000,
            entry.at_ms % 1000 / 100
        ));
    }
}

fn progress(missed: Option<String>) -> Result<(), Violation> {
    missed.map_or(Ok(()), |because| Err(Violation { property: Property::Progress, because }))
}

fn tell_change(event: &Event) -> String {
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
