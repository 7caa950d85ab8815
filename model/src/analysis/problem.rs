//! One set of workloads under one scheduler's rules, ready for the checker.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::manifest::Manifests;

use super::{Evictions, Rules, Unusable, guided_run, scenario, timing};
use crate::schedulers::drivers::{AnyModel, Checkable, search};
use crate::schedulers::model::Granularity;
use crate::{Options, Property, Report, Run, Scenario, Verdict};

/// Past this many pods no search ends, and a single step may take long.
const MOST_CHECKED_PODS: u64 = 64;
/// Once the search without lag has cleared many pods, the checker may spend this many states on the
/// other properties, if the pods are few enough.
const STATES_FOR_OTHER_PROPERTIES: usize = 200_000;
const MOST_PODS_FOR_OTHER_PROPERTIES: u64 = 12;
/// How long past the time limit a search has to stop by itself, before decisions are cut short.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Problem<'a> {
    pub manifests: &'a Manifests,
    pub rules: Rules,
    pub scenario: Scenario,
    pub subject: Arc<dyn Checkable>,
    pub promises: BTreeSet<Property>,
    /// What the subject is derived from, unless that is the engine.
    model: Option<Arc<dyn AnyModel>>,
}

fn pods(manifests: &Manifests) -> u64 {
    manifests.workloads.iter().map(|workload| workload.size()).sum()
}

/// Whether single pods are placed by a model, which can be searched without lag.
fn is_model_of_pods(rules: Rules) -> bool {
    rules != Rules::QUIESCE && rules.scheduler.granularity() == Granularity::Pods
}

/// Why the workloads are too many to explore, if they are.
pub(super) fn too_large(manifests: &Manifests, rules: Rules) -> Option<String> {
    let (count, unit) = match rules.scheduler.granularity() {
        Granularity::Workloads => (manifests.workloads.len() as u64, "workloads"),
        Granularity::Pods => (pods(manifests), "pods"),
    };
    let most = if is_model_of_pods(rules) { search::MOST_PODS as u64 } else { MOST_CHECKED_PODS };
    let advice = "check fewer, or the queues only";
    (count > most)
        .then(|| format!("{count} {unit} are more than the {most} that can be explored: {advice}"))
}

impl<'a> Problem<'a> {
    pub fn new(
        name: &str,
        manifests: &'a Manifests,
        rules: Rules,
        engine: &Arc<dyn Checkable>,
    ) -> Result<Self, Unusable> {
        let scenario = scenario::of(name, manifests, rules);
        let (subject, model) = if rules == Rules::QUIESCE {
            (engine.clone(), None)
        } else {
            let model = Arc::<dyn AnyModel>::from(rules.model(manifests, None)?);
            (model.clone().subject(&scenario), Some(model))
        };
        let promises = rules.scheduler.promises(manifests).into_iter().collect();
        Ok(Self { manifests, rules, scenario, subject, promises, model })
    }

    pub fn check(&self, options: &Options) -> Result<Report, Unusable> {
        if is_model_of_pods(self.rules) && pods(self.manifests) > search::MANY_PODS as u64 {
            return self.check_many_pods(options);
        }
        self.search(options)
    }

    /// A loop that lasts in a simulation is followed without a search, and a complete search
    /// without lag that has no cycle passes `no-livelock` alone.
    fn check_many_pods(&self, options: &Options) -> Result<Report, Unusable> {
        let Self { manifests, rules, .. } = *self;
        let began = Instant::now();
        let deadline = options.most_time.and_then(|most| began.checked_add(most));
        let search = |most_states: usize| {
            let most_time = options.most_time.map(|most| most.saturating_sub(began.elapsed()));
            self.search(&Options { most_time, most_states, ..options.clone() })
        };
        let (evictions, states) = rules.model(manifests, deadline)?.search(options.most_states);
        if evictions != Evictions::MaybeEndless {
            let most_states = options.most_states.min(STATES_FOR_OTHER_PROPERTIES);
            let full = (pods(manifests) <= MOST_PODS_FOR_OTHER_PROPERTIES)
                .then(|| search(most_states))
                .transpose()?;
            let full = full.filter(|it| !matches!(it.verdict, Verdict::Inconclusive { .. }));
            return Ok(full.unwrap_or_else(|| self.report(Verdict::Holds, states, began)));
        }
        if let Some(timing) = timing::find(manifests, rules, deadline)?
            && let Some((found, states)) = guided_run::find_loop(self, &timing, deadline)
        {
            return Ok(self.report(Verdict::Violated(found), states, began));
        }
        if pods(manifests) <= MOST_CHECKED_PODS {
            return search(options.most_states);
        }
        let because = format!(
            "{} pods have too many states to explore, and no simulation of them loops",
            pods(manifests)
        );
        Ok(self.report(Verdict::Inconclusive { because }, states, began))
    }

    /// A verdict on `no-livelock` that was reached without the checker's search.
    fn report(&self, verdict: Verdict, states: usize, began: Instant) -> Report {
        let is_other = |it: &Property| it.is_universal() && *it != Property::NoLivelock;
        Report {
            scenario: self.scenario.name.clone(),
            verdict,
            properties: vec![Property::NoLivelock],
            not_judged: Property::ALL.into_iter().filter(is_other).collect(),
            bounds: self.scenario.bounds.clone(),
            states,
            transitions: 0,
            scheduler_states: states,
            elapsed: began.elapsed(),
            elapsed_on_cycles: Duration::ZERO,
            elapsed_on_cross_check: Duration::ZERO,
        }
    }

    fn search(&self, options: &Options) -> Result<Report, Unusable> {
        let options = Options { properties: self.promises.clone(), ..options.clone() };
        let truncation = self.model.as_ref().map(|model| model.truncation());
        if let Some(truncation) = truncation {
            let patience = options.most_time.map(|most| most.saturating_add(GRACE));
            truncation.give_up_at(patience.and_then(|most| Instant::now().checked_add(most)));
        }
        let mut report = self.subject.check(&self.scenario, &options)?;
        let universal = Property::ALL.into_iter().filter(|property| property.is_universal());
        report.not_judged.extend(universal.filter(|property| !self.promises.contains(property)));
        // Outcomes that were left out for lack of time are there again when a counterexample is
        // replayed.
        if let Some(truncation) = truncation
            && truncation.happened()
            && (report.verdict == Verdict::Holds || truncation.is_late())
        {
            report.verdict = Verdict::Inconclusive {
                because: "a single decision had too many outcomes to try them all".into(),
            };
        }
        Ok(report)
    }

    /// A single path, on which a counterexample can be replayed.
    pub fn run(&self) -> Result<Run, Unusable> {
        Ok(self.subject.run(&self.scenario, &self.promises)?)
    }

    pub fn explore(&self, address: SocketAddr) -> Result<(), Unusable> {
        Ok(self.subject.explore(&self.scenario, &self.promises, address)?)
    }
}
