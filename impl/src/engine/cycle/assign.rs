//! Giving members their room for good: the one place where binds and claims are made.

use quiesce_api::{Action, NodeName, Place, PodRef, Victim};

use super::CycleContext;
use crate::engine::cache::{Assignment, Cache, Change, Horizon, Move, PodInfo, WakeUp};
use crate::engine::preemption::Claim;

impl CycleContext<'_> {
    /// `wake_up` says how much this can change for other gangs.
    pub(super) fn bind(&mut self, places: Vec<Place>, wake_up: WakeUp) {
        self.assign(&places, Assignment::Assumed);
        assert_not_overfilled(self.accounting.cache(), &places, Horizon::Now);
        let cache = self.accounting.cache();
        let gang = cache.pod(&places[0].pod.uid).pod.gang();
        // A start can end a refusal.
        if let Some(id) = gang.filter(|id| cache.gang(id).refused_at.is_some()).cloned() {
            self.update(|update| update.touch(&id));
        }
        self.cycle.wake_up.raise(wake_up);
        self.budget.spend(places.len());
        self.cycle.outbox.push(Action::Bind { places });
    }

    pub(super) fn make_claim(&mut self, Claim { places, victims, displaced, losers }: Claim) {
        self.update(|update| {
            for victim in &victims {
                let info = update.cache().pod(&victim.pod.uid);
                assert!(info.is_evicting(), "the victim {} still counts as staying", info.pod.name);
                update.owe(&victim.pod.uid);
            }
        });
        self.hint_at_losses(&victims, &displaced);
        self.budget.spend(places.len() + victims.len());
        self.assign(&places, Assignment::Claimed);
        assert_not_overfilled(self.accounting.cache(), &places, Horizon::Later);
        self.cycle.gangs_to_follow_up.extend(losers);
        self.cycle.wake_up.raise(WakeUp::Changed);
        self.cycle.outbox.push(Action::Claim { places, victims, displaced });
    }

    /// They have left the accounts in a transaction, which tells the cycle nothing.
    fn hint_at_losses(&mut self, victims: &[Victim], displaced: &[PodRef]) {
        if !displaced.is_empty() {
            self.cycle.requeue.note_anything();
        }
        for info in victims.iter().map(|victim| self.accounting.cache().pod(&victim.pod.uid)) {
            let Some(node) = info.node(Horizon::Now).cloned() else { continue };
            let (pod, horizon, change) = (info.pod.clone(), Horizon::Later, Change::Remove);
            self.cycle.requeue.note_move(&Move { pod, node, horizon, change });
        }
    }

    fn assign(&mut self, places: &[Place], assignment: fn(NodeName) -> Assignment) {
        let edits = places.iter().map(|place| {
            (&place.pod.uid, move |info: &mut PodInfo| {
                assert!(info.is_unbound(), "{} is given room twice", info.pod.name);
                info.assignment = assignment(place.node.clone());
            })
        });
        self.update(|update| update.edit_members(edits));
        let cache = self.accounting.cache();
        if let Some(id) = cache.pod(&places[0].pod.uid).pod.gang() {
            self.hold.end_if_served(cache, id);
            self.cycle.gangs_to_follow_up.insert(id.clone());
        }
    }
}

/// Placement has found that the pods fit. This asks the nodes' own sums, once they are counted in.
fn assert_not_overfilled(cache: &Cache, places: &[Place], horizon: Horizon) {
    for Place { pod, node } in places {
        let fits = cache.nodes().get(node).is_some_and(|(node, info)| {
            let mut asked = cache.pod(&pod.uid).pod.requests.positive();
            asked.all(|(name, _)| info.taken[horizon].get(name) <= node.allocatable.get(name))
        });
        assert!(fits, "{} overfills {node}", pod.name);
    }
}
