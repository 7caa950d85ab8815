//! The two lemmas behind `no-livelock`: a start or a claim improves the ranking, and nothing but a
//! change from outside worsens it.
//!
//! They are consequences of the rule, and so must never be a condition of a move. Only the judge
//! and the checker ask.

use std::cmp::Reverse;

use quiesce_api::{Action, Event, Key, Object, Outcome, Pod, PodRef, Write};

use super::clause::{Breach, Clause};
use super::{Property, Violation};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon, is_alive};
use crate::spec::gang::Gang;
use crate::spec::placement::held_room::{claimed_places, pods_of};
use crate::spec::standing::Ranking;

/// The greater is the better: it has fewer partial gangs, or as many and the better ranking.
type Score = (Reverse<usize>, Ranking);

impl Cache {
    pub(super) fn judge_lemma(&self, action: &Action) -> Option<Breach> {
        let (places, evicted): (_, Vec<&PodRef>) = match action {
            Action::Bind { places } => (places, Vec::new()),
            Action::Claim { places, victims, .. } => {
                (places, victims.iter().map(|victim| &victim.pod).collect())
            }
            Action::Send { write: Write::Bind(place) } => {
                return self.judge_lemma(&Action::Bind { places: vec![place.clone()] });
            }
            _ => return None,
        };
        let first = places.first().filter(|_| self.judge_pods(places, &evicted).is_empty())?;
        let (before, after) = (self.ranking(), self.after(action).ranking());
        // Binding a claimant changes nothing: it has counted as placed since its claim.
        let was_counted = places.iter().all(|place| self.pods[&place.pod.uid].claimed.is_some());
        // Only something outside strands a gang, so releases cannot recur by themselves.
        let releases = || {
            let stranded = self.stranded();
            let mut gangs = evicted.iter().filter_map(|pod| self.pods[&pod.uid].pod.gang());
            gangs.any(|gang| stranded.contains(gang))
        };
        let improves = after > before || was_counted && after == before || releases();
        Clause::Improves.unless(improves, &first.pod.name)
    }

    /// Whether the actions of one decision leave the ranking worse.
    ///
    /// A claim that moves away from a stuck pod may, and does so only finitely often.
    pub fn worsened_by_decision(&self, actions: &[Action]) -> Option<Violation> {
        let takes_a_place = |action: &Action| {
            matches!(action, Action::Unclaim { .. } | Action::Claim { .. } | Action::Evict { .. })
        };
        if actions.is_empty() || !self.has_claims() && !actions.iter().any(takes_a_place) {
            return None;
        }
        let (mut before, mut after, mut rest) = (self.score(), self.clone(), actions);
        let mut is_worse = false;
        while let [action, others @ ..] = rest {
            rest = others;
            if let (Action::Unclaim { pods }, [claim @ Action::Claim { places, .. }, others @ ..]) =
                (action, others)
                && after.may_move(pods)
                && after.outside_pool(places).is_none()
                && places.len() == pods.len()
                && places.iter().all(|place| pods.contains(&place.pod))
            {
                is_worse |= after.score() < before;
                after = after.after(action).after(claim);
                (before, rest) = (after.score(), others);
            } else {
                after.apply(action);
            }
        }
        (is_worse || after.score() < before)
            .then(|| Property::RankingImproves.broken("a decision worsens the ranking"))
    }

    /// Whether an event leaves the ranking worse, although it answers no fault and leaves objects,
    /// demand and ages as they were. A victim's exit must leave the last two so.
    pub fn worsened_by_event(&self, event: &Event, after: &Self) -> Option<Violation> {
        if self.is_exit_of_a_victim(event) && self.declares_other_than(after) {
            return Some(
                Property::RankingImproves.broken("an eviction changes a gang's demand or age"),
            );
        }
        let keeps_every_place = || !self.has_claims() && self.placed().eq(after.placed());
        let is_worse = !follows_a_fault(event)
            && !keeps_every_place()
            && self != after
            && !self.has_changed_outside(after)
            && after.score() < self.score();
        is_worse.then(|| {
            Property::RankingImproves.broken("the ranking worsens, with nothing changing outside")
        })
    }

    /// A claim counts only while it is valid, so that whatever ends it is the step that worsens.
    fn score(&self) -> Score {
        let claims = self.gangs().into_iter().flat_map(|gang| gang.claims());
        let void = claims.map(|it| claimed_places(&it)).filter(|it| !self.claim_is_valid(it));
        let cache = self.without_claims(&void.flat_map(|it| pods_of(&it)).collect::<Vec<_>>());
        (Reverse(cache.gangs().iter().filter(|gang| gang.is_partial()).count()), cache.ranking())
    }

    fn has_claims(&self) -> bool {
        self.pods.values().any(|cached| cached.claimed.is_some())
    }

    fn placed(&self) -> impl Iterator<Item = PodRef> {
        let placed = self.pods.values().filter(|cached| cached.node(Horizon::Later).is_some());
        placed.map(|cached| cached.pod.reference())
    }

    fn foreign_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().map(|cached| &*cached.pod).filter(|pod| pod.gang().is_none())
    }

    fn has_changed_outside(&self, after: &Self) -> bool {
        let is_lost = |pod: PodRef| after.pods.get(&pod.uid).is_none_or(|it| !is_alive(&it.pod));
        let is_bound_by_another = |cached: &CachedPod| {
            let known = self.pods.get(&cached.pod.uid).and_then(|it| it.node(Horizon::Now));
            cached.node(Horizon::Now).is_some_and(|node| Some(node) != known)
        };
        (&self.nodes, &self.queues, &self.groups) != (&after.nodes, &after.queues, &after.groups)
            || self.foreign_pods().ne(after.foreign_pods())
            || self.placed().any(is_lost)
            || after.pods.values().any(is_bound_by_another)
            || self.declares_other_than(after)
    }

    fn declares_other_than(&self, other: &Self) -> bool {
        self.gangs().iter().map(declaration).ne(other.gangs().iter().map(declaration))
    }

    fn is_exit_of_a_victim(&self, event: &Event) -> bool {
        let uid = match event {
            Event::Seen { object: Object::Pod(pod) } if pod.terminating => &pod.uid,
            Event::Gone { key: Key::Pod(pod) } => &pod.uid,
            _ => return false,
        };
        self.pods.get(uid).is_some_and(|it| it.is_being_evicted() && is_alive(&it.pod))
    }
}

fn follows_a_fault(event: &Event) -> bool {
    match event {
        Event::Answered { write, outcome } => {
            matches!(write, Write::Bind(_) | Write::Evict { .. } | Write::Settle { .. })
                && !matches!(outcome, Outcome::Done | Outcome::Gone)
        }
        Event::Listed { .. } | Event::Recalled { .. } => true,
        _ => false,
    }
}

/// A gang's demand and age, and all else that its rank and size depend on.
fn declaration<'a>(gang: &Gang<'a>) -> impl PartialEq + use<'a> {
    let slots: Vec<_> = gang.shapes.iter().map(|(shape, it)| (*shape, it.declared)).collect();
    (gang.id, gang.queue, gang.priority, gang.age, gang.min, slots, gang.succeeded().count())
}

#[cfg(test)]
mod tests {
    use quiesce_api::Timer;

    use super::*;
    use crate::{Exchange, Machines, Run, suite};

    /// The cache just after the first claim, and the places of that.
    fn after_a_claim() -> (Cache, Vec<quiesce_api::Place>) {
        let scenario = suite().into_iter().find(|it| it.name == "preemption-in-batches").unwrap();
        let mut run = Run::new(&scenario, &Machines::new(), &Property::all()).unwrap();
        let (mut cache, mut exchanges) = (Cache::default(), run.prelude().to_vec());
        loop {
            for exchange in exchanges {
                match exchange {
                    Exchange::Event(event) => cache.handle(&event),
                    Exchange::Action(action) => {
                        cache.apply(&action);
                        if let Action::Claim { places, .. } = action {
                            return (cache, places);
                        }
                    }
                    _ => {}
                }
            }
            exchanges = run.take(&run.steps()[0]);
        }
    }

    #[test]
    fn a_victim_stays_demand_when_it_exits() {
        let (before, _) = after_a_claim();
        let victim = &before.pods.values().find(|it| it.is_being_evicted()).unwrap().pod;
        let (exit, mut after) = (Event::Gone { key: Key::Pod(victim.reference()) }, before.clone());
        after.handle(&exit);
        assert!(before.worsened_by_event(&exit, &after).is_none());
        after.forget(victim.gang().unwrap());
        assert!(before.worsened_by_event(&exit, &after).is_some());
    }

    #[test]
    fn only_a_fault_or_a_change_from_outside_may_end_a_claim() {
        let (before, places) = after_a_claim();
        let mut after = before.after(&Action::Unclaim { pods: pods_of(&places) });
        let timer = Event::Fired { timer: Timer::Retry(places[0].pod.uid.clone()) };
        assert!(before.worsened_by_event(&timer, &before).is_none());
        assert!(before.worsened_by_event(&timer, &after).is_some());

        let write = Write::Bind(places[0].clone());
        let refusal = Event::Answered { write, outcome: Outcome::Refused };
        assert!(before.worsened_by_event(&refusal, &after).is_none());
        let node_loss = Event::Gone { key: Key::Node(places[0].node.clone()) };
        after.handle(&node_loss);
        assert!(before.worsened_by_event(&node_loss, &after).is_none());
    }
}
