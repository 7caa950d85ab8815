//! One set of workloads under one scheduler's rules, ready for the checker.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use quiesce_api::manifest::Manifests;
use quiesce_api::{Action, Event, Ledger};

use super::choices::Overflow;
use super::kueue::Kueue;
use super::missing::Unusable;
use super::name::Rules;
use super::screen::{self, Outlook, Screen};
use super::volcano::{self, Volcano};
use super::{scenario, timing};
use crate::{Options, Property, Report, Scenario, Subject, Verdict};

/// Past this many pods no search ends, and a single step may take long.
const MOST_PODS: u64 = 64;
/// Once the screen has cleared many pods, the checker may spend this many states on the other
/// properties, if the pods are no more than a dozen.
const SPARE_STATES: usize = 200_000;
const DOZEN: u64 = 12;
/// How long past the time limit a search has to stop by itself, before decisions are cut short.
const GRACE: Duration = Duration::from_millis(500);

/// The scheduler that some [`Rules`] stand for.
#[derive(Clone, Debug, Hash)]
pub(super) enum Player<S> {
    Engine(S),
    Volcano(Volcano),
    Kueue(Kueue),
}

pub(super) struct Trial<S> {
    pub scenario: Scenario,
    pub player: Player<S>,
    pub promises: BTreeSet<Property>,
    /// Under Volcano's rules, the manifests if they have so many pods that the screen goes first.
    many: Option<(Manifests, Rules)>,
}

fn pods(manifests: &Manifests) -> u64 {
    manifests.workloads.iter().map(|workload| workload.size()).sum()
}

/// Why the workloads are too many to explore, if they are.
pub(super) fn too_large(manifests: &Manifests, rules: Rules) -> Option<String> {
    let (count, unit) = match rules {
        Rules::Kueue0_19 => (manifests.workloads.len() as u64, "workloads"),
        _ => (pods(manifests), "pods"),
    };
    let most = if rules.volcano().is_some() { screen::MOST_PODS as u64 } else { MOST_PODS };
    (count > most).then(|| format!("{count} {unit} are more than the {most} that can be explored: check fewer, or the queues only"))
}

impl<S: Subject> Trial<S> {
    pub fn new(
        name: &str,
        manifests: &Manifests,
        rules: Rules,
        engine: &S,
    ) -> Result<Self, Unusable> {
        let scenario = scenario::of(name, manifests, rules);
        let (promises, player) = match (rules, rules.volcano()) {
            (_, Some(version)) => {
                let volcano = Volcano::new(manifests, version, &scenario)?;
                (volcano.promises(), Player::Volcano(volcano))
            }
            (Rules::Kueue0_19, _) => {
                (vec![Property::NoLivelock], Player::Kueue(Kueue::new(manifests, &scenario)?))
            }
            // Manifests expect nothing, so there is no progress to judge.
            _ => (
                Property::ALL.into_iter().filter(|p| *p != Property::Progress).collect(),
                Player::Engine(engine.clone()),
            ),
        };
        let is_many = rules.volcano().is_some() && pods(manifests) > screen::MANY_PODS as u64;
        let many = is_many.then(|| (manifests.clone(), rules));
        Ok(Self { scenario, player, promises: promises.into_iter().collect(), many })
    }

    /// With many pods, a loop that lasts in a simulation is followed without a search, and a
    /// complete screen without a cycle passes `no-livelock` alone.
    pub fn check(&self, options: &Options) -> Result<Report, Unusable> {
        let Some((manifests, rules)) = &self.many else { return self.search(options) };
        let began = Instant::now();
        let deadline = options.most_time.and_then(|most| began.checked_add(most));
        let search = |most_states: usize| {
            let most_time = options.most_time.map(|most| most.saturating_sub(began.elapsed()));
            self.search(&Options { most_time, most_states, ..options.clone() })
        };
        let (outlook, states) =
            rules.study(manifests, deadline, Screen { most_states: options.most_states })?;
        if outlook != Outlook::Suspect {
            let most_states = options.most_states.min(SPARE_STATES);
            let full = (pods(manifests) <= DOZEN).then(|| search(most_states)).transpose()?;
            let full = full.filter(|it| !matches!(it.verdict, Verdict::Inconclusive { .. }));
            return Ok(full.unwrap_or_else(|| self.report(Verdict::Holds, states, began)));
        }
        let timing =
            (outlook == Outlook::Suspect).then(|| timing::find(manifests, *rules, deadline));
        if let Some(timing) = timing.transpose()?.flatten()
            && let Some((found, states)) = volcano::walk(self, &timing, deadline)
        {
            return Ok(self.report(Verdict::Violated(found), states, began));
        }
        if pods(manifests) <= MOST_PODS {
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
        let overflow = match &self.player {
            Player::Engine(_) => &Overflow::default(),
            Player::Volcano(volcano) => volcano.overflow(),
            Player::Kueue(kueue) => kueue.overflow(),
        };
        let patience = options.most_time.map(|most| most.saturating_add(GRACE));
        overflow.give_up_at(patience.and_then(|most| Instant::now().checked_add(most)));
        let mut report = crate::check(&self.scenario, &self.player, &options)?;
        let universal = Property::ALL.into_iter().filter(|property| property.is_universal());
        report.not_judged.extend(universal.filter(|property| !self.promises.contains(property)));
        // Outcomes that were left out for lack of time are there again when a story is replayed.
        let doubtful = report.verdict == Verdict::Holds || overflow.is_late();
        if overflow.happened() && doubtful {
            report.verdict = Verdict::Inconclusive {
                because: "a single decision had too many outcomes to try them all".into(),
            };
        }
        Ok(report)
    }

    pub fn explore(&self, address: SocketAddr) -> Result<(), Unusable> {
        Ok(crate::explore(&self.scenario, &self.player, &self.promises, address)?)
    }
}

impl<S: Subject> Subject for Player<S> {
    fn handle(&mut self, event: &Event) {
        match self {
            Self::Engine(engine) => engine.handle(event),
            Self::Volcano(volcano) => volcano.handle(event),
            Self::Kueue(kueue) => kueue.handle(event),
        }
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        fn of<T: Subject, P>(subject: &T, wrap: fn(T) -> P) -> Vec<(P, Vec<Action>)> {
            subject.decisions().into_iter().map(|(next, actions)| (wrap(next), actions)).collect()
        }
        match self {
            Self::Engine(engine) => of(engine, Self::Engine),
            Self::Volcano(volcano) => of(volcano, Self::Volcano),
            Self::Kueue(kueue) => of(kueue, Self::Kueue),
        }
    }

    fn ledger(&self) -> Option<Ledger> {
        if let Self::Engine(engine) = self { engine.ledger() } else { None }
    }
}
