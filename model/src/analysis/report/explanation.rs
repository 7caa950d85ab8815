//! A violation in one plain sentence.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Object};

use crate::analysis::Unusable;
use crate::analysis::problem::Problem;
use crate::{Counterexample, Exchange};

/// What happens in one lap of a loop.
#[derive(Default)]
struct Lap {
    /// By claimant.
    victims: BTreeMap<GangId, BTreeSet<GangId>>,
    placed: BTreeSet<GangId>,
}

pub(in crate::analysis) fn of(
    problem: &Problem,
    found: &Counterexample,
) -> Result<String, Unusable> {
    let Problem { manifests, rules, .. } = problem;
    let Lap { victims, placed } = lap(problem, found)?;
    let workload = |name: &GangId| manifests.workloads.iter().find(|it| it.name == *name);
    let clause = |(claimant, victims): (&GangId, &BTreeSet<GangId>)| {
        let queue = |name| workload(name).map(|it| &it.queue);
        let reason = match workload(claimant) {
            _ if victims.iter().all(|it| queue(it) == queue(claimant)) => "in their own queue",
            Some(claimant) => rules.scheduler.reclaim_reason(manifests, claimant),
            None => "to reclaim room for its queue",
        };
        format!("{claimant} evicts {} {reason}", list(victims))
    };
    let evictions = victims.iter().map(clause).collect::<Vec<_>>().join(", and ");
    let starved: BTreeSet<_> = victims.keys().filter(|it| !placed.contains(it)).cloned().collect();
    Ok(match victims.len() {
        0 => format!("{}.", found.violation),
        _ if starved.is_empty() => {
            format!("{evictions}, so the same room changes hands again and again.")
        }
        _ => format!(
            "{evictions}, but the room goes back to {} before {} can start, so it begins again.",
            list(&placed),
            list(&starved)
        ),
    })
}

/// Reads as `a, b and c`.
fn list(names: &BTreeSet<GangId>) -> String {
    let names: Vec<_> = names.iter().map(GangId::as_str).collect();
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

fn lap(problem: &Problem, found: &Counterexample) -> Result<Lap, Unusable> {
    let mut run = problem.run()?;
    let (mut gangs, mut lap) = (BTreeMap::new(), Lap::default());
    for (at, step) in found.steps.iter().chain(&found.cycle).enumerate() {
        for exchange in run.take(step) {
            match exchange {
                Exchange::Event(Event::Seen { object: Object::Pod(pod) }) => {
                    gangs.extend(pod.gang().map(|gang| (pod.reference(), gang.clone())));
                }
                _ if at < found.steps.len() => {}
                Exchange::Action(Action::Bind { places }) => {
                    lap.placed.extend(places.iter().filter_map(|it| gangs.get(&it.pod).cloned()));
                }
                Exchange::Action(Action::Evict { pods, claimant: Some(claimant) }) => {
                    let victims = pods.iter().filter_map(|pod| gangs.get(pod).cloned());
                    lap.victims.entry(claimant).or_default().extend(victims);
                }
                _ => {}
            }
        }
    }
    Ok(lap)
}
