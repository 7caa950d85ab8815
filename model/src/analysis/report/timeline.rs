//! A counterexample step by step, with who holds what after each.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Key, Object, PodRef};
use serde::Serialize;

use crate::analysis::Unusable;
use crate::analysis::problem::Problem;
use crate::schedulers::model::Granularity;
use crate::{Counterexample, Exchange, Step, describe_action};

/// One thing that happens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TimelineEntry {
    /// What happens, as a sentence.
    pub text: String,
    /// It is a part of the loop.
    pub repeats: bool,
    /// What each workload that has pods then holds.
    pub holdings: BTreeMap<GangId, Holding>,
}

/// The pods of one workload. Where whole workloads are admitted, each counts as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Holding {
    /// How many wait.
    pub waiting: u32,
    /// How many are placed.
    pub running: u32,
    /// How many are evicted and still hold their room.
    pub leaving: u32,
}

#[derive(Clone, Copy)]
enum PodPhase {
    Waiting,
    Running,
    Leaving,
}

#[derive(Default)]
struct Timeline {
    /// Whole workloads are admitted, and no pod is bound.
    admits_workloads: bool,
    /// Those of them that nothing brings back after an eviction.
    unowned: BTreeSet<GangId>,
    repeats: bool,
    pods: BTreeMap<PodRef, (GangId, PodPhase)>,
    entries: Vec<TimelineEntry>,
}

/// Replays the counterexample. Traffic with the API server is left out.
pub(in crate::analysis) fn of(
    problem: &Problem,
    found: &Counterexample,
) -> Result<Vec<TimelineEntry>, Unusable> {
    let mut run = problem.run()?;
    let unowned = problem.manifests.workloads.iter().filter(|workload| !workload.comes_back);
    let mut timeline = Timeline {
        admits_workloads: problem.rules.scheduler.granularity() == Granularity::Workloads,
        unowned: unowned.map(|workload| workload.name.clone()).collect(),
        ..Timeline::default()
    };
    for (at, step) in found.steps.iter().chain(&found.cycle).enumerate() {
        timeline.repeats = at >= found.steps.len();
        let text = match step {
            Step::Deliver(_) | Step::Land(_) | Step::Answer(_) => None,
            Step::Fire(_) if timeline.admits_workloads => {
                Some("The workloads that were set aside are due to be tried again.".into())
            }
            _ if timeline.admits_workloads => None,
            _ => run.world().describe(step),
        };
        let exchanges = run.take(step);
        for exchange in &exchanges {
            timeline.note_event(exchange);
        }
        timeline.push(text);
        for exchange in &exchanges {
            timeline.note_action(exchange);
        }
    }
    Ok(timeline.entries)
}

impl Timeline {
    fn note_event(&mut self, exchange: &Exchange) {
        match exchange {
            Exchange::Event(Event::Seen { object: Object::Pod(pod) })
                if !self.pods.contains_key(&pod.reference()) || self.admits_workloads =>
            {
                let Some(gang) = pod.gang().filter(|_| pod.node.is_none()) else { return };
                let known = self.pods.len();
                self.pods.retain(|_, (other, _)| !self.admits_workloads || other != gang);
                let has_exited = self.pods.len() < known;
                if has_exited && self.unowned.contains(gang) {
                    return self.push(Some(format!("{gang} has exited and is gone.")));
                }
                let news =
                    if has_exited { "has exited and is queued again" } else { "is submitted" };
                self.pods.insert(pod.reference(), (gang.clone(), PodPhase::Waiting));
                self.push(self.admits_workloads.then(|| format!("{gang} {news}.")));
            }
            Exchange::Event(Event::Gone { key: Key::Pod(pod) }) if !self.admits_workloads => {
                _ = self.pods.remove(pod)
            }
            _ => {}
        }
    }

    fn note_action(&mut self, exchange: &Exchange) {
        let Exchange::Action(action) = exchange else { return };
        let (phase, pods): (_, Vec<_>) = match action {
            Action::Bind { places } => {
                (PodPhase::Running, places.iter().map(|place| &place.pod).collect())
            }
            Action::Evict { pods, .. } => (PodPhase::Leaving, pods.iter().collect()),
            Action::Claim { victims, .. } => {
                (PodPhase::Leaving, victims.iter().map(|victim| &victim.pod).collect())
            }
            _ => return,
        };
        let mut gangs = Vec::new();
        for pod in pods {
            if let Some((gang, now)) = self.pods.get_mut(pod) {
                *now = phase;
                gangs.push(gang.to_string());
            }
        }
        self.push(match action {
            Action::Evict { claimant: Some(claimant), .. } if self.admits_workloads => {
                Some(format!("The scheduler evicts {} for {claimant}.", gangs.join(", ")))
            }
            _ if self.admits_workloads => {
                Some(format!("The scheduler admits {}.", gangs.join(", ")))
            }
            _ => describe_action(action),
        });
    }

    fn push(&mut self, text: Option<String>) {
        let Some(mut text) = text else { return };
        // Pods that are first created one after another share a sentence.
        let created =
            |text: &str| Some(text.strip_suffix(" created.")?.rsplit_once(' ')?.0.to_owned());
        if let Some((earlier, pod)) =
            self.entries.last().and_then(|last| created(&last.text)).zip(created(&text))
        {
            self.entries.pop();
            text = format!("{earlier}, {pod} are created.");
        }
        let mut holdings = BTreeMap::<GangId, Holding>::new();
        for (gang, phase) in self.pods.values() {
            let holding = holdings.entry(gang.clone()).or_default();
            *match phase {
                PodPhase::Waiting => &mut holding.waiting,
                PodPhase::Running => &mut holding.running,
                PodPhase::Leaving => &mut holding.leaving,
            } += 1;
        }
        self.entries.push(TimelineEntry { text, repeats: self.repeats, holdings });
    }
}
