//! A gang's members as counts, from which its history follows without a pass over them.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{GangId, Group, Membership, Pod, Resources, RoleName, Timestamp, Uid};

use super::Count;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon, fills_a_slot, has_succeeded, runs};
use crate::spec::gang::history::History;
use crate::spec::gang::phase::RunHistory;
use crate::spec::gang::slots::Shape;

#[derive(Default)]
pub(super) struct Members {
    pub all: BTreeSet<Uid>,
    /// Those that take room on a node.
    pub placed: BTreeSet<Uid>,
    pub pending: usize,
    /// Those that are gated or in a subgroup.
    restricted: usize,
    /// What they take of quota.
    taken: Resources,
    /// What those that run take.
    pub running: Resources,
    /// Those that fill a slot.
    shapes: BTreeMap<Shape, Tally>,
    /// The gang is known, and needs no more members than run.
    is_whole: bool,
}

#[derive(Default)]
struct Tally {
    by_age: BTreeSet<(Timestamp, Uid)>,
    running: usize,
    succeeded: usize,
}

impl Members {
    pub fn count(&mut self, cached: &CachedPod, count: Count) {
        let pod = &cached.pod;
        count.set(&mut self.all, &pod.uid);
        count.number(&mut self.pending, cached.is_pending());
        count.number(&mut self.restricted, pod.gated || pod.topology.subgroup.is_some());
        if cached.node(Horizon::Now).is_some() {
            count.set(&mut self.placed, &pod.uid);
            if !cached.is_stuck() {
                count.sum(&mut self.taken, &pod.requests);
            }
        }
        if runs(pod) {
            count.sum(&mut self.running, &pod.requests);
        }
        if fills_a_slot(pod) {
            let tally = self.shapes.entry(Shape::of(pod)).or_default();
            count.set(&mut tally.by_age, &(pod.created, pod.uid.clone()));
            count.number(&mut tally.running, runs(pod));
            count.number(&mut tally.succeeded, has_succeeded(pod));
        }
    }

    /// Whether no start of any of them could break `gang-start`.
    pub fn may_start_singly(&self) -> bool {
        self.is_whole && self.restricted == 0
    }

    /// The most that the gang is charged, perhaps with one more member placed.
    pub fn charge_with(&self, cache: &Cache, id: &GangId, more: Option<&Pod>) -> Resources {
        let mut charge: Resources = more.iter().map(|it| &it.requests).chain([&self.taken]).sum();
        if let Some(group) = cache.groups.get(id) {
            charge.raise_to(&group.min_resources);
        }
        charge
    }

    /// What [`Cache::update_histories`] does for this gang.
    pub fn update_history(&mut self, cache: &mut Cache, id: &GangId) {
        self.shapes.retain(|_, tally| !tally.by_age.is_empty());
        self.is_whole = false;
        let group = cache.groups.get(id).map(|group| &**group);
        if let Some(last) = self.all.last() {
            let history = cache.histories.entry(id.clone()).or_default();
            history.membership = cache.pods[last].pod.membership.clone();
            cache.had_pods.extend(group.map(|_| id.clone()));
        }
        let Some(history) = cache.histories.get_mut(id) else { return };
        self.count_slots(history);
        if self.sum(|tally| tally.running) == 0 {
            history.run = RunHistory::Incomplete;
        }
        match history.membership {
            _ if history.slots.is_empty() && self.all.is_empty() => _ = cache.histories.remove(id),
            Membership::Solo { .. } => {
                self.is_whole = true;
                history.run.drop_presumption();
            }
            Membership::Labelled { min, .. } => self.update_run(history, min, None),
            _ => group.into_iter().for_each(|it| self.update_run(history, it.min, Some(it))),
        }
    }

    fn sum(&self, part: impl Fn(&Tally) -> usize) -> usize {
        self.shapes.values().map(part).sum()
    }

    fn count_slots(&self, history: &mut History) {
        for (shape, tally) in &self.shapes {
            tally.by_age.first().into_iter().for_each(|(age, _)| history.declare(shape, *age));
        }
        for (shape, slots) in &mut history.slots {
            slots.fill(self.shapes.get(shape).map_or(0, |tally| tally.by_age.len()), 0);
        }
        let filled = self.sum(|tally| tally.by_age.len());
        if filled == self.sum(|tally| tally.succeeded) {
            history.end_run(filled);
        }
    }

    fn update_run(&mut self, history: &mut History, min: u32, group: Option<&Group>) {
        if self.sum(|tally| tally.running) == 0 {
            return;
        }
        let min = self.shapes.keys().map(|shape| shape.min).fold(min.max(1), u32::max) as usize;
        let have = |role: Option<&RoleName>| -> usize {
            let present = self.shapes.iter().map(|(shape, it)| (shape, it.running + it.succeeded));
            let all = present.chain(history.slots.iter().map(|(shape, it)| (shape, it.retired)));
            all.filter(|(shape, _)| role.is_none_or(|it| shape.role == *it)).map(|it| it.1).sum()
        };
        let roles = || group.iter().flat_map(|it| &it.role_min).map(|(it, n)| (it, *n as usize));
        let has_roles = roles().map(|(_, min)| min).sum::<usize>() > min
            || roles().all(|(role, min)| have(Some(role)) >= min);
        let members = have(None);
        self.is_whole = members >= min && has_roles;
        if self.is_whole || history.run == RunHistory::PresumedWhole {
            history.run = RunHistory::RanWhole(history.run.with(min, members));
        }
    }
}
