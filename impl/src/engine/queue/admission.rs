//! Admission: a controller is asked for pods only when its queue can hold them, in order.
//!
//! A group counts the gangs ahead of it and not those behind: once it has pods it can preempt
//! those, or keeps its place in the line.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use quiesce_api::{GangId, Group, Quantity, ResourceName, Resources};

use super::{Quota, Tree};
use crate::engine::Settings;
use crate::engine::cache::{Class, Gang};

/// The limit that a group waits for.
pub struct AdmissionWait {
    pub branch: usize,
    /// What the gangs ahead of it have of that.
    pub held: Resources,
    /// The first of those that does not run yet.
    pub first: Option<GangId>,
}

impl<'a> Quota<'a> {
    /// These groups in order, each with what it waits for if it cannot be admitted.
    pub fn admissions(
        self,
        settings: &Settings,
        groups: &BTreeSet<GangId>,
    ) -> Vec<(GangId, Option<AdmissionWait>)> {
        let tree = self.tree();
        let sums = vec![Resources::NONE; tree.branches.len()];
        let mut ahead = Commitments { tree, sums, reclaim: settings.reclaim };
        let (mut turns, mut firsts) = (Vec::new(), vec![None::<&GangId>; tree.branches.len()]);
        for (id, gang, leaf) in self.limited_gangs_in_turn(settings) {
            if let Some(group) = gang.group.as_ref().filter(|_| groups.contains(id)) {
                let wait = ahead.full(leaf, &group.min_resources).map(|at| AdmissionWait {
                    branch: at,
                    held: ahead.held(at),
                    first: firsts[at].cloned(),
                });
                turns.push((id.clone(), wait));
                if turns.len() == groups.len() {
                    break;
                }
            }
            let (size, runs) = (commitment(gang), gang.bound() > 0);
            let could_run = || {
                gang.queue().and_then(|queue| tree.open_leaf(queue, id)).is_some()
                    && gang.is_supported()
                    && (gang.is_solo() || tree.fits_limits(leaf, &size))
            };
            if !runs && !could_run() {
                continue;
            }
            ahead.add(leaf, &size);
            if !runs && !size.is_empty() {
                for at in &tree.branches[leaf].path {
                    firsts[*at].get_or_insert(id);
                }
            }
        }
        turns
    }

    /// The gangs under some limit, each with its leaf. Those that cannot be preempted come first.
    fn limited_gangs_in_turn(self, settings: &Settings) -> Vec<(&'a GangId, &'a Gang, usize)> {
        let tree = self.tree();
        let limited = self.cache.gangs().iter().filter_map(|(id, gang)| {
            let leaf = tree.charged_leaf(gang.queue()?);
            tree.is_limited(leaf).then_some((id, gang, leaf))
        });
        let mut gangs: Vec<_> = limited.collect();
        gangs.sort_by_cached_key(|(id, gang, _)| {
            let can_be_passed = settings.preemption || gang.bound() == 0;
            // Creation times are whole seconds, so among equals an admitted gang keeps its place.
            (can_be_passed, Reverse(gang.priority()), gang.age(), gang.awaits_admission(), *id)
        });
        gangs
    }
}

/// A gang has declared what it needs, and its controller is yet to create its minimum.
pub(super) fn awaits_pods(gang: &Gang, tree: &Tree) -> bool {
    let is_declared = |group: &Group| {
        !group.min_resources.is_empty() && group.unsupported.is_none() && tree.could_run(group)
    };
    gang.group.as_deref().is_some_and(is_declared)
        && gang.bound() == 0
        && gang.lack(|_, class| class.placed() + class.pending.len()) > 0
        && !commitment(gang).is_empty()
}

/// What a gang has of its queue's limits or is going to ask for, surplus aside.
fn commitment(gang: &Gang) -> Resources {
    let alive = |class: &Class| class.placed() + class.pending.len();
    if gang.group.is_none() && (gang.is_solo() || gang.total(alive) == 0) {
        return gang.size(&gang.counts(alive));
    }
    if gang.has_had_pods() && !gang.is_alive() && !gang.keeps_demand() {
        return Resources::NONE;
    }
    if gang.classes.is_empty() && !gang.has_had_pods() {
        return gang.charge_for(Resources::NONE);
    }
    let mut size = Resources::NONE;
    for (each, count) in gang.minimums() {
        size.add_times(&each, count);
    }
    gang.with_promise(size)
}

/// What the gangs so far have committed each branch to.
struct Commitments<'a> {
    tree: &'a Tree,
    sums: Vec<Resources>,
    reclaim: bool,
}

impl Commitments<'_> {
    /// A branch has no more than its limit, however much waits in it.
    fn of(&self, at: usize, resource: &ResourceName) -> Quantity {
        let all = self.sums[at].get(resource);
        self.tree.branches[at].queue.limit.named(resource).map_or(all, |most| most.min(all))
    }

    fn held(&self, at: usize) -> Resources {
        self.sums[at].iter().map(|(name, _)| (name.clone(), self.of(at, name))).collect()
    }

    fn add(&mut self, leaf: usize, size: &Resources) {
        for (resource, mut more) in size.positive() {
            for at in self.tree.branches[leaf].path.iter().rev() {
                let (before, sum) = (self.of(*at, resource), self.sums[*at].get(resource));
                self.sums[*at].set(resource, sum + more);
                more = self.of(*at, resource).saturating_sub(before);
            }
        }
    }

    /// What a child can reclaim of its parent's limit: its guarantee, or its part by weight.
    fn reclaimable_by(
        &self,
        parent: usize,
        child: usize,
        resource: &ResourceName,
        most: Quantity,
    ) -> Quantity {
        let branches = &self.tree.branches;
        let weight = |at: &usize| u128::from(branches[*at].queue.weight);
        let rivals = branches[parent].children.iter();
        let rivals = rivals.filter(|at| **at == child || self.of(**at, resource).0 > 0);
        let part = most.0 * weight(&child) / rivals.map(weight).sum::<u128>().max(1);
        Quantity(part).max(branches[child].guarantee.get(resource))
    }

    /// The highest branch that cannot hold `size` more in a leaf.
    fn full(&self, leaf: usize, size: &Resources) -> Option<usize> {
        let path = &self.tree.branches[leaf].path;
        let is_full = |(depth, at): &(usize, &usize)| {
            self.tree.branches[**at].queue.limit.iter().any(|(resource, most)| {
                let with = |at: usize| self.of(at, resource) + size.get(resource);
                let can_reclaim = |child: &usize| {
                    with(*child) <= self.reclaimable_by(**at, *child, resource, most)
                };
                size.get(resource).0 > 0
                    && with(**at) > most
                    && !(self.reclaim && path.get(depth + 1).is_some_and(can_reclaim))
            })
        };
        path.iter().enumerate().find(is_full).map(|(_, at)| *at)
    }
}
