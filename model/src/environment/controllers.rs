//! Workload controllers: which pods they create, delete and put into groups.

use quiesce_api::{Event, Phase, Timer, Uid};

use super::store::{GangState, Notice, PodId, PodState};
use super::{Delivery, Effects, Step, World};
use crate::scenario::{GangKind, GangSpec, OnEviction, Replacement};

impl World {
    /// Whether its controller, or the garbage collector, is due to delete a pod.
    pub(super) fn is_unwanted(&self, pod: &PodState) -> bool {
        let gang = self.cast.slot(pod.id).gang;
        let state = &self.state.gangs[gang];
        let rolls = || self.running(gang).count() >= usize::from(state.wanted);
        !state.exists
            || self.position(pod.id) >= usize::from(state.wanted)
            || pod.phase == Phase::Succeeded && self.cast.gang_of(pod.id).cleans_up
            || pod.outdated && rolls()
    }

    /// Where a pod's slot comes in its gang.
    fn position(&self, pod: PodId) -> usize {
        usize::from(pod.slot) - self.cast.members[self.cast.slot(pod).gang].start
    }

    pub(super) fn collect(&mut self, pod: PodState) {
        if pod.phase == Phase::Succeeded && self.cast.gang_of(pod.id).cleans_up {
            self.state.gangs[self.cast.slot(pod.id).gang].finished |= 1 << self.position(pod.id);
        }
        self.delete_pod(pod);
    }

    /// What controllers can do besides deleting.
    pub(super) fn controller_steps(&self, steps: &mut Vec<Step>) {
        for (gang, state) in self.state.gangs.iter().enumerate() {
            let slots = self.next_first_slot(gang).into_iter().chain(self.slots_to_refill(gang));
            steps.extend(slots.map(Step::Create));
            steps.extend(state.abandons.then_some(Step::Abandon(gang as u16)));
            steps.extend(state.provoked_by.map(|_| Step::React(gang as u16)));
        }
        steps.extend(self.state.pods.iter().filter(|pod| pod.loose).map(|pod| Step::Join(pod.id)));
    }

    pub(super) fn note_victim(&mut self, pod: PodId) {
        let is_final = self.cast.gang_of(pod).replaces == Replacement::Never;
        let gang = &mut self.state.gangs[self.cast.slot(pod).gang];
        gang.abandons |= is_final && self.manners.keeps_record;
        let provokes = self.cast.spec_of(pod).on_eviction != OnEviction::ReplacePod;
        self.pod_mut(pod).into_iter().for_each(|pod| pod.provokes = provokes);
    }

    /// What a gang's controller is about to do. Its last restart ends it.
    pub(super) fn reaction(&self, gang: usize) -> Option<OnEviction> {
        let state = self.state.gangs[gang];
        let victim = PodId { slot: state.provoked_by?, life: 0 };
        Some(match self.cast.gang_of(victim).max_retry {
            Some(most) if state.restarts + 1 >= most => OnEviction::EndGang,
            _ => self.cast.spec_of(victim).on_eviction,
        })
    }

    pub(super) fn react(&mut self, gang: usize) {
        let (cast, before) = (self.cast.clone(), self.state.gangs[gang]);
        let Some((reaction, slot)) = self.reaction(gang).zip(before.provoked_by) else { return };
        let role = &cast.spec_of(PodId { slot, life: 0 }).role;
        for pod in self.pods_in(cast.members[gang].clone()).to_vec() {
            if reaction != OnEviction::RestartRole || cast.spec_of(pod.id).role == *role {
                self.pod_mut(pod.id).into_iter().for_each(|pod| pod.provokes = false);
                self.delete_pod(PodState { provokes: false, ..pod });
            }
        }
        self.state.gangs[gang].provoked_by = None;
        self.delete_gang(gang);
        if before.exists && reaction != OnEviction::EndGang {
            let GangSpec { awaits_admission, max_retry, .. } = cast.scenario.gangs[gang];
            let restarts = before.restarts + u16::from(max_retry.is_some());
            self.put_gang(
                gang,
                GangState { awaits_admission, restarts, provoked_by: None, ..before },
            );
        }
    }

    /// Whether a gang's controller may create pods.
    fn may_create(&self, gang: usize) -> bool {
        let state = &self.state.gangs[gang];
        let is_admitted = self.scenario().gangs[gang].joins_late || !state.awaits_admission;
        is_admitted && state.provoked_by.is_none()
    }

    pub(super) fn abandon(&mut self, gang: usize, effects: &mut Effects) {
        self.state.gangs[gang].abandons = false;
        let gang = self.scenario().gangs[gang].name.clone();
        effects.deliveries.push(Delivery::Event(Event::Abandoned { gang }));
    }

    /// The slot whose first pod is due. A controller creates those one by one, in order.
    pub(super) fn next_first_slot(&self, gang: usize) -> Option<u16> {
        let state = &self.state.gangs[gang];
        let slot = self.cast.members[gang].start as u16 + state.begun;
        let spec = &self.scenario().gangs[gang];
        let due = state.exists && self.may_create(gang) && state.begun < state.wanted;
        let waits = || self.running(gang).count() < usize::from(state.begun);
        let due = due && !(spec.in_order && waits());
        (due && self.may_appear(slot)).then_some(slot)
    }

    /// The slots whose pod is due to be replaced.
    pub(super) fn slots_to_refill(&self, gang: usize) -> impl Iterator<Item = u16> {
        let (spec, state) = (&self.scenario().gangs[gang], self.state.gangs[gang]);
        let replaces = spec.replaces != Replacement::Never && self.may_create(gang);
        let begun = if replaces { state.begun.min(state.wanted) } else { 0 };
        let overlaps = spec.replaces == Replacement::WhileExiting && !spec.namesakes;
        let is_finished = move |at: u32| state.finished.checked_shr(at).unwrap_or(0) & 1 == 1;
        let slots = (0..).zip(self.cast.members[gang].clone().take(begun.into()));
        let slots = slots.filter(move |(at, _)| !is_finished(*at)).map(|(_, slot)| slot);
        let vacant = move |slot: &usize| {
            self.pods_in(*slot..slot + 1).iter().all(|pod| overlaps && pod.terminating)
        };
        slots.filter(vacant).map(|slot| slot as u16).filter(|slot| self.may_appear(*slot))
    }

    /// Unless it preempts, another scheduler's pod appears only where the store has room for it.
    fn may_appear(&self, slot: u16) -> bool {
        let pod = PodId { slot, life: 0 };
        let fits = |node: u16| {
            self.state.nodes[usize::from(node)].exists() && self.has_room(node, pod, |_| true)
        };
        let gang = self.cast.gang_of(pod);
        gang.kind != GangKind::Foreign || gang.preempts || self.cast.slot(pod).on.is_some_and(fits)
    }

    pub(super) fn create(&mut self, slot: u16, known: impl Fn(PodId) -> bool) {
        let mut lives = (0..u16::MAX).map(|life| PodId { slot, life });
        let id = lives.find(|pod| !self.mentions(*pod) && !known(*pod));
        let id = id.expect("a slot's old pods are forgotten long before its lives run out");
        let (gang, on) = (self.cast.slot(id).gang, self.cast.slot(id).on);
        let &GangSpec { kind, preempts, joins_late, .. } = self.cast.gang_of(id);
        let first = self.next_first_slot(gang) == Some(slot);
        let state = &mut self.state.gangs[gang];
        state.begun += u16::from(first);
        let original = first && state.submissions == 1;
        let node = on.filter(|_| !preempts && (original || kind == GangKind::Foreign));
        self.put_pod(PodState {
            id,
            node,
            nominated: None,
            phase: Phase::Active,
            terminating: false,
            // A group carries its gang's age, so there a pod's own would only multiply states.
            replacement: !original && matches!(kind, GangKind::Labelled | GangKind::Solo),
            stuck: false,
            loose: joins_late && node.is_none(),
            outdated: false,
            nominating: None,
            provokes: false,
        });
    }

    fn mentions(&self, pod: PodId) -> bool {
        let is = |uid: &Uid| PodId::of(uid) == Some(pod);
        self.pod(pod).is_some()
            || self.state.watches.contains(&Notice::PodGone(pod))
            || self.state.requests.iter().any(|r| r.write.pod().is_some_and(|p| is(&p.uid)))
            || self.state.timers.iter().any(|timer| matches!(timer, Timer::Retry(uid) if is(uid)))
    }
}
