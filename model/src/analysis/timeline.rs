//! A counterexample moment by moment, with who holds what after each.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Key, Object, PodRef};
use serde::Serialize;

use super::missing::Unusable;
use super::trial::{Player, Trial};
use crate::{Counterexample, Exchange, Run, Step, Subject, tell_action};

/// One thing that happens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Moment {
    /// What happens, as a sentence.
    pub text: String,
    /// It is a part of the loop.
    pub repeats: bool,
    /// What each workload that has pods then holds.
    pub holdings: BTreeMap<GangId, Holding>,
}

/// The pods of one workload. Under Kueue's rules a whole workload counts as one.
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
enum Stand {
    Waiting,
    Running,
    Leaving,
}

#[derive(Default)]
struct Teller {
    /// Whole workloads are admitted, and no pod is bound.
    admits: bool,
    /// Those of them that nothing brings back after an eviction.
    unowned: BTreeSet<GangId>,
    repeats: bool,
    pods: BTreeMap<PodRef, (GangId, Stand)>,
    moments: Vec<Moment>,
}

/// Replays the counterexample. Traffic with the API server is left out.
pub(super) fn of<S: Subject>(
    trial: &Trial<S>,
    found: &Counterexample,
) -> Result<Vec<Moment>, Unusable> {
    let mut run = Run::new(&trial.scenario, &trial.player, &trial.promises)?;
    let mut teller = Teller::default();
    if let Player::Kueue(kueue) = &trial.player {
        (teller.admits, teller.unowned) = (true, kueue.unowned().collect());
    }
    for (at, step) in found.steps.iter().chain(&found.cycle).enumerate() {
        teller.repeats = at >= found.steps.len();
        let text = match step {
            Step::Deliver(_) | Step::Land(_) | Step::Answer(_) => None,
            Step::Fire(_) if teller.admits => {
                Some("The workloads that were set aside are due to be tried again.".into())
            }
            _ if teller.admits => None,
            _ => run.world().tell(step),
        };
        let exchanges = run.take(step);
        exchanges.iter().for_each(|exchange| teller.hear(exchange));
        teller.say(text);
        exchanges.iter().for_each(|exchange| teller.watch(exchange));
    }
    Ok(teller.moments)
}

impl Teller {
    fn hear(&mut self, exchange: &Exchange) {
        match exchange {
            Exchange::Event(Event::Seen { object: Object::Pod(pod) })
                if !self.pods.contains_key(&pod.reference()) || self.admits =>
            {
                let Some(gang) = pod.gang().filter(|_| pod.node.is_none()) else { return };
                let known = self.pods.len();
                self.pods.retain(|_, (other, _)| !self.admits || other != gang);
                let has_exited = self.pods.len() < known;
                if has_exited && self.unowned.contains(gang) {
                    return self.say(Some(format!("{gang} has exited and is gone.")));
                }
                let news =
                    if has_exited { "has exited and is queued again" } else { "is submitted" };
                self.pods.insert(pod.reference(), (gang.clone(), Stand::Waiting));
                self.say(self.admits.then(|| format!("{gang} {news}.")));
            }
            Exchange::Event(Event::Gone { key: Key::Pod(pod) }) if !self.admits => {
                _ = self.pods.remove(pod)
            }
            _ => {}
        }
    }

    fn watch(&mut self, exchange: &Exchange) {
        let Exchange::Action(action) = exchange else { return };
        let (stand, pods): (_, Vec<_>) = match action {
            Action::Bind { places } => {
                (Stand::Running, places.iter().map(|place| &place.pod).collect())
            }
            Action::Evict { pods, .. } => (Stand::Leaving, pods.iter().collect()),
            Action::Claim { victims, .. } => {
                (Stand::Leaving, victims.iter().map(|victim| &victim.pod).collect())
            }
            _ => return,
        };
        let mut gangs = Vec::new();
        for pod in pods {
            if let Some((gang, now)) = self.pods.get_mut(pod) {
                *now = stand;
                gangs.push(gang.to_string());
            }
        }
        self.say(match action {
            Action::Evict { claimant: Some(claimant), .. } if self.admits => {
                Some(format!("The scheduler evicts {} for {claimant}.", gangs.join(", ")))
            }
            _ if self.admits => Some(format!("The scheduler admits {}.", gangs.join(", "))),
            _ => tell_action(action),
        });
    }

    fn say(&mut self, text: Option<String>) {
        let Some(mut text) = text else { return };
        // Pods that are first created one after another share a sentence.
        let created =
            |text: &str| Some(text.strip_suffix(" created.")?.rsplit_once(' ')?.0.to_owned());
        if let Some((earlier, pod)) =
            self.moments.last().and_then(|last| created(&last.text)).zip(created(&text))
        {
            self.moments.pop();
            text = format!("{earlier}, {pod} are created.");
        }
        let mut holdings = BTreeMap::<GangId, Holding>::new();
        for (gang, stand) in self.pods.values() {
            let holding = holdings.entry(gang.clone()).or_default();
            *match stand {
                Stand::Waiting => &mut holding.waiting,
                Stand::Running => &mut holding.running,
                Stand::Leaving => &mut holding.leaving,
            } += 1;
        }
        self.moments.push(Moment { text, repeats: self.repeats, holdings });
    }
}
