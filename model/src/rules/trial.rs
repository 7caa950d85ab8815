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
use super::scenario;
use super::volcano::Volcano;
use crate::{Options, Property, Report, Scenario, Subject, Verdict};

/// Past this many pods no search ends, and a single step may take long.
const MOST_PODS: u64 = 64;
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
}

/// Why the workloads are too many to explore, if they are.
pub(super) fn too_large(manifests: &Manifests, rules: Rules) -> Option<String> {
    let (count, unit) = match rules {
        Rules::Kueue0_19 => (manifests.workloads.len() as u64, "workloads"),
        _ => (manifests.workloads.iter().map(|workload| workload.size()).sum(), "pods"),
    };
    (count > MOST_PODS).then(|| format!("{count} {unit} are more than the {MOST_PODS} that can be explored: check fewer, or the queues only"))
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
        Ok(Self { scenario, player, promises: promises.into_iter().collect() })
    }

    pub fn check(&self, options: &Options) -> Result<Report, Unusable> {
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
