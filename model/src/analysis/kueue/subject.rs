//! Kueue's cycles as decisions. A workload is a gang of one pod, and to bind it is to admit it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::manifest::{ManifestError, Manifests};
use quiesce_api::{Action, Event, GangId, Object, Place, PodRef, Timer};

use super::cycle::{Eviction, Rule};
use super::queues::{Queues, Status};
use super::setup::Setup;
use crate::analysis::choices::{Choices, Overflow};
use crate::{Scenario, Subject};

/// Kueue in a scenario that was made from the same manifests. Queues do not change there, and no
/// write fails.
#[derive(Clone, Debug)]
pub(in crate::analysis) struct Kueue {
    setup: Arc<Setup>,
    scenario: Arc<Scenario>,
    queues: Queues,
    pods: Vec<PodRef>,
    batch: Batch,
    /// A batch has raced with an exit. That may happen once in a run: any state that it leads to
    /// counts, but no loop lasts that must hit a gap of milliseconds on every lap.
    raced: bool,
    /// A cycle starts once the writes of the one before have landed.
    unanswered: usize,
}

/// The next batch of requeueing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Batch {
    None,
    Timed,
    Due,
}

impl Kueue {
    pub fn new(manifests: &Manifests, scenario: &Scenario) -> Result<Self, ManifestError> {
        let setup = Setup::new(manifests)?;
        Ok(Self {
            queues: Queues::new(&setup),
            pods: vec![PodRef::default(); setup.workloads.len()],
            setup: Arc::new(setup),
            scenario: Arc::new(scenario.clone()),
            batch: Batch::None,
            raced: false,
            unanswered: 0,
        })
    }

    pub fn overflow(&self) -> &Overflow {
        &self.setup.overflow
    }

    /// The workloads that nothing brings back after an eviction.
    pub fn unowned(&self) -> impl Iterator<Item = GangId> {
        let gangs = self.scenario.gangs.iter().zip(&self.setup.workloads);
        gangs.filter(|(_, workload)| !workload.comes_back).map(|(gang, _)| gang.name.clone())
    }

    fn race(&self) -> Option<(Self, Vec<Action>)> {
        let may_race = self.batch == Batch::Due && !self.raced;
        (may_race && self.queues.status.contains(&Status::Parked)).then(|| {
            let mut next = Self { batch: Batch::None, raced: true, ..self.clone() };
            next.queues.unpark();
            (next, Vec::new())
        })
    }

    fn commit(&self, (queues, evictions): (Queues, Vec<Eviction>)) -> (Self, Vec<Action>) {
        let admitted =
            queues.admitted.iter().filter(|workload| !self.queues.admitted.contains(workload));
        let place = |at: &usize| Place {
            pod: self.pods[*at].clone(),
            node: self.scenario.nodes[0].name.clone(),
        };
        let mut actions: Vec<_> =
            admitted.map(|at| Action::Bind { places: vec![place(at)] }).collect();
        let mut victims = BTreeMap::<_, Vec<_>>::new();
        for (victim, claimant) in evictions {
            victims
                .entry(&self.scenario.gangs[claimant].name)
                .or_default()
                .push(self.pods[victim].clone());
        }
        actions.extend(
            victims
                .into_iter()
                .map(|(gang, pods)| Action::Evict { pods, claimant: Some(gang.clone()) }),
        );
        let unanswered = actions.iter().map(|action| action.writes().len()).sum();
        let batch = if queues.released { self.batch } else { Batch::None };
        (Self { queues, batch, unanswered, ..self.clone() }, actions)
    }
}

impl Subject for Kueue {
    fn handle(&mut self, event: &Event) {
        match event {
            // Kueue releases a victim's quota and queues it again in one step, so both wait here
            // for the pod that replaces it.
            Event::Seen { object: Object::Pod(pod) } if pod.node.is_none() && !pod.terminating => {
                let at = self.scenario.gangs.iter().position(|gang| Some(&gang.name) == pod.gang());
                if let Some(at) = at.filter(|at| {
                    matches!(self.queues.status[*at], Status::Absent | Status::Evicted)
                }) {
                    self.pods[at] = pod.reference();
                    self.queues.queue(&self.setup, at);
                }
            }
            Event::Fired { .. } => self.batch = Batch::Due,
            Event::Answered { .. } => self.unanswered -= 1,
            _ => {}
        }
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if self.queues.released && self.batch == Batch::None {
            let timer = Timer::Backoff("requeueing".into());
            return vec![(
                Self { batch: Batch::Timed, ..self.clone() },
                vec![Action::SetTimer { timer, after_ms: 1000 }],
            )];
        }
        if self.unanswered > 0 {
            return Vec::new();
        }
        let rule: Rule = if self.batch == Batch::Due { Queues::requeue } else { Queues::cycle };
        let outcomes = Choices::outcomes(&self.setup.overflow, |choices| {
            let mut queues = self.queues.clone();
            let evictions = rule(&mut queues, &self.setup, choices);
            (queues, evictions)
        });
        outcomes
            .into_iter()
            .filter(|(queues, _)| *queues != self.queues)
            .map(|outcome| self.commit(outcome))
            .chain(self.race())
            .collect()
    }
}

impl Hash for Kueue {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.queues, &self.pods, self.batch, self.raced, self.unanswered).hash(hasher);
    }
}
