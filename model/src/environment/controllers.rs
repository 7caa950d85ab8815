//! Workload controllers: which pods they create, delete and put into groups.

use quiesce_api::{Event, Phase, Timer, Uid};

use super::step::Step;
use super::store::{Deletion, GangState, PodId, PodState};
use super::watch::WatchEvent;
use super::{Delivery, Effects, World};
use crate::scenario::{GangKind, GangSpec, OnEviction, Replacement};

impl World {
    /// Whether its controller, or the garbage collector, is due to delete a pod.
    pub(super) fn is_unwanted(&self, pod: &PodState) -> bool {
        let gang = self.layout.slot(pod.id).gang;
        let state = &self.state.gangs[gang];
        let rolls = || self.running(gang).count() >= usize::from(state.replicas);
        !state.exists
            || self.position(pod.id) >= usize::from(state.replicas)
            || pod.phase == Phase::Succeeded && self.layout.gang_of(pod.id).cleans_up
            || pod.outdated && rolls()
    }

    /// Where a pod's slot comes in its gang.
    fn position(&self, pod: PodId) -> usize {
        usize::from(pod.slot) - self.layout.members[self.layout.slot(pod).gang].start
    }

    pub(super) fn collect(&mut self, pod: PodState) {
        if pod.phase == Phase::Succeeded && self.layout.gang_of(pod.id).cleans_up {
            self.state.gangs[self.layout.slot(pod.id).gang].finished |= 1 << self.position(pod.id);
        }
        self.delete_pod(pod);
    }

    /// What controllers can do besides deleting.
    pub(super) fn controller_steps(&self, steps: &mut Vec<Step>) {
        for (gang, state) in self.state.gangs.iter().enumerate() {
            let slots = self.next_first_slot(gang).into_iter().chain(self.slots_to_refill(gang));
            steps.extend(slots.map(Step::Create));
            steps.extend(state.abandonment_due.then_some(Step::Abandon(gang as u16)));
            steps.extend(state.reacting_to.map(|_| Step::React(gang as u16)));
        }
        steps.extend(
            self.state.pods.iter().filter(|pod| pod.ungrouped).map(|pod| Step::Join(pod.id)),
        );
    }

    pub(super) fn record_eviction(&mut self, pod: PodId) {
        let is_final = self.layout.gang_of(pod).replaces == Replacement::Never;
        let gang = &mut self.state.gangs[self.layout.slot(pod).gang];
        gang.abandonment_due |= is_final && self.client.keeps_record;
        let triggers_reaction = self.layout.spec_of(pod).on_eviction != OnEviction::ReplacePod;
        if let Some(pod) = self.pod_mut(pod) {
            pod.triggers_reaction = triggers_reaction;
        }
    }

    /// What a gang's controller is about to do. Its last restart ends it.
    pub(super) fn reaction(&self, gang: usize) -> Option<OnEviction> {
        let state = self.state.gangs[gang];
        let victim = PodId { slot: state.reacting_to?, life: 0 };
        Some(match self.layout.gang_of(victim).max_retry {
            Some(most) if state.restarts + 1 >= most => OnEviction::EndGang,
            _ => self.layout.spec_of(victim).on_eviction,
        })
    }

    pub(super) fn react(&mut self, gang: usize) {
        let (layout, before) = (self.layout.clone(), self.state.gangs[gang]);
        let Some((reaction, slot)) = self.reaction(gang).zip(before.reacting_to) else { return };
        let role = &layout.spec_of(PodId { slot, life: 0 }).role;
        for pod in self.pods_in(layout.members[gang].clone()).to_vec() {
            if reaction != OnEviction::RestartRole || layout.spec_of(pod.id).role == *role {
                if let Some(pod) = self.pod_mut(pod.id) {
                    pod.triggers_reaction = false;
                }
                self.delete_pod(PodState { triggers_reaction: false, ..pod });
            }
        }
        self.state.gangs[gang].reacting_to = None;
        self.delete_gang(gang);
        if before.exists && reaction != OnEviction::EndGang {
            let GangSpec { awaits_admission, max_retry, .. } = layout.scenario.gangs[gang];
            let restarts = before.restarts + u16::from(max_retry.is_some());
            self.put_gang(
                gang,
                GangState { awaits_admission, restarts, reacting_to: None, ..before },
            );
        }
    }

    /// Whether a gang's controller may create pods.
    fn may_create(&self, gang: usize) -> bool {
        let state = &self.state.gangs[gang];
        let is_admitted = self.scenario().gangs[gang].joins_late || !state.awaits_admission;
        is_admitted && state.reacting_to.is_none()
    }

    pub(super) fn abandon(&mut self, gang: usize, effects: &mut Effects) {
        self.state.gangs[gang].abandonment_due = false;
        let gang = self.scenario().gangs[gang].name.clone();
        effects.deliveries.push(Delivery::Event(Event::Abandoned { gang }));
    }

    /// The slot whose first pod is due. A controller creates those one by one, in order.
    pub(super) fn next_first_slot(&self, gang: usize) -> Option<u16> {
        let state = &self.state.gangs[gang];
        let slot = self.layout.members[gang].start as u16 + state.created;
        let spec = &self.scenario().gangs[gang];
        let due = state.exists && self.may_create(gang) && state.created < state.replicas;
        let waits = || self.running(gang).count() < usize::from(state.created);
        let due = due && !(spec.in_order && waits());
        (due && self.may_appear(slot)).then_some(slot)
    }

    /// The slots whose pod is due to be replaced.
    pub(super) fn slots_to_refill(&self, gang: usize) -> impl Iterator<Item = u16> {
        let (spec, state) = (&self.scenario().gangs[gang], self.state.gangs[gang]);
        let replaces = spec.replaces != Replacement::Never && self.may_create(gang);
        let created = if replaces { state.created.min(state.replicas) } else { 0 };
        let overlaps = spec.replaces == Replacement::WhileExiting && !spec.namesakes;
        let is_finished = move |at: u32| state.finished.checked_shr(at).unwrap_or(0) & 1 == 1;
        let slots = (0..).zip(self.layout.members[gang].clone().take(created.into()));
        let slots = slots.filter(move |(at, _)| !is_finished(*at)).map(|(_, slot)| slot);
        let vacant = move |slot: &usize| {
            self.pods_in(*slot..slot + 1).iter().all(|pod| overlaps && pod.is_terminating())
        };
        slots.filter(vacant).map(|slot| slot as u16).filter(|slot| self.may_appear(*slot))
    }

    /// Unless it preempts, another scheduler's pod appears only where the store has room for it.
    fn may_appear(&self, slot: u16) -> bool {
        let pod = PodId { slot, life: 0 };
        let fits = |node: u16| {
            self.state.nodes[usize::from(node)].exists() && self.has_room(node, pod, |_| true)
        };
        let gang = self.layout.gang_of(pod);
        gang.kind != GangKind::Foreign
            || gang.preempts
            || self.layout.slot(pod).on.is_some_and(fits)
    }

    pub(super) fn create(&mut self, slot: u16, remembers: impl Fn(PodId) -> bool) {
        let mut lives = (0..u16::MAX).map(|life| PodId { slot, life });
        let id = lives.find(|pod| !self.mentions(*pod) && !remembers(*pod));
        let id = id.expect("a slot's old pods are forgotten long before its lives run out");
        let (gang, on) = (self.layout.slot(id).gang, self.layout.slot(id).on);
        let &GangSpec { kind, preempts, joins_late, .. } = self.layout.gang_of(id);
        let first = self.next_first_slot(gang) == Some(slot);
        let state = &mut self.state.gangs[gang];
        state.created += u16::from(first);
        let original = first && state.submissions == 1;
        let node = on.filter(|_| !preempts && (original || kind == GangKind::Foreign));
        let gated = self.layout.spec_of(id).gated && !state.ungated && node.is_none();
        self.put_pod(PodState {
            id,
            node,
            nominated: None,
            phase: Phase::Active,
            deletion: Deletion::None,
            // A group carries its gang's age, so there a pod's own would only multiply states.
            replacement: !original && matches!(kind, GangKind::Labelled | GangKind::Solo),
            ungrouped: joins_late && node.is_none(),
            gated,
            young: self.layout.begins_young(id),
            outdated: false,
            nomination_in_flight: None,
            triggers_reaction: false,
        });
    }

    fn mentions(&self, pod: PodId) -> bool {
        let is = |uid: &Uid| PodId::of(uid) == Some(pod);
        self.pod(pod).is_some()
            || self.state.watches.contains(&WatchEvent::PodGone(pod))
            || self
                .state
                .requests
                .iter()
                .any(|request| request.write.pod().is_some_and(|pod| is(&pod.uid)))
            || self.state.timers.iter().any(|timer| matches!(timer, Timer::Retry(uid) if is(uid)))
    }
}
