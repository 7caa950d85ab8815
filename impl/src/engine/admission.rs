//! Admission: a controller is asked for pods only when its queue can hold them, in order.
//!
//! A group counts the gangs ahead of it and not those behind: once it has pods it can preempt
//! those, or keeps its place in the line.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Action, GangId, Group, Quantity, ResourceName, Resources, Timer, Write};

use super::Engine;
use super::gang::{Class, Gang};
use super::tree::Tree;

impl Gang {
    fn runs(&self) -> bool {
        self.total(|class| class.bound.len()) > 0
    }

    pub fn awaits_admission(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.awaits_admission) && !self.admitting
    }

    /// Its pods may exist, but its group is not seen to be admitted.
    pub fn is_early(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.awaits_admission) && !self.runs()
    }

    /// It has declared what it needs, and its controller is yet to create its minimum.
    pub fn awaits_pods(&self, tree: &Tree) -> bool {
        let declared = |group: &Arc<Group>| {
            !group.min_resources.is_empty() && group.unsupported.is_none() && tree.could_run(group)
        };
        self.group.as_ref().is_some_and(declared)
            && !self.runs()
            && self.lack(|_, class| class.placed() + class.pending.len()) > 0
            && !self.commitment().is_empty()
    }

    /// What it has of its queue's limits or is going to ask for, surplus aside.
    fn commitment(&self) -> Resources {
        let alive = |class: &Class| class.placed() + class.pending.len();
        if self.group.is_none() && (self.is_solo() || self.total(alive) == 0) {
            return self.size(&self.counts(alive));
        }
        if self.served && !self.is_alive() && !self.keeps_demand() {
            return Resources::NONE;
        }
        if self.classes.is_empty() && !self.served {
            return self.charge_for(Resources::NONE);
        }
        let mut size = Resources::NONE;
        self.minimums().iter().for_each(|(each, count)| size.add_times(each, *count));
        self.with_promise(size)
    }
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
    fn due(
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
                let is_due = |child: &usize| with(*child) <= self.due(**at, *child, resource, most);
                size.get(resource).0 > 0
                    && with(**at) > most
                    && !(self.reclaim && path.get(depth + 1).is_some_and(is_due))
            })
        };
        path.iter().enumerate().find(is_full).map(|(_, at)| *at)
    }
}

/// The limit that a group waits for.
pub(super) struct Wait {
    pub branch: usize,
    /// What the gangs ahead of it have of that.
    pub held: Resources,
    /// The first of those that does not run yet.
    pub first: Option<GangId>,
}

impl Engine {
    /// Admits a group that has no turn to wait for. Says whether it has just begun to wait.
    pub(super) fn tend_admission(&mut self, id: &GangId) -> bool {
        let (gang, tree) = (&self.gangs[id], &self.queues.tree);
        let group = gang.group.as_ref().filter(|group| {
            gang.awaits_admission()
                && tree.could_run(group)
                && !self.timers.contains(&Timer::Backoff(id.clone()))
        });
        match group {
            Some(group) if tree.is_limited(tree.home(&group.queue)) && !gang.runs() => {
                return self.unadmitted.insert(id.clone());
            }
            Some(_) => self.admit(id),
            None => _ = self.unadmitted.remove(id),
        }
        false
    }

    fn admit(&mut self, id: &GangId) {
        self.unadmitted.remove(id);
        self.gangs.entry(id.clone()).or_default().admitting = true;
        self.outbox.push(Action::Send { write: Write::Admit { gang: id.clone() } });
    }

    pub(super) fn admit_in_turn(&mut self) {
        for (id, wait) in self.admissions(&self.unadmitted) {
            if wait.is_none() {
                self.admit(&id);
            }
        }
    }

    /// These groups in order, each with what it waits for if it cannot be admitted.
    pub(super) fn admissions(&self, groups: &BTreeSet<GangId>) -> Vec<(GangId, Option<Wait>)> {
        let tree = &*self.queues.tree;
        let limited = self.gangs.iter().filter_map(|(id, gang)| {
            let leaf = Some(tree.home(gang.queue()?)).filter(|leaf| tree.is_limited(*leaf))?;
            // Creation times are whole seconds, so among equals an admitted gang keeps its place.
            let turn = (Reverse(gang.priority()), gang.age(), gang.awaits_admission(), id);
            Some(((self.settings.preemption || !gang.runs(), turn), gang, leaf))
        });
        let mut gangs: Vec<_> = limited.collect();
        gangs.sort_unstable_by_key(|(turn, ..)| *turn);

        let sums = vec![Resources::NONE; tree.branches.len()];
        let mut ahead = Commitments { tree, sums, reclaim: self.settings.reclaim };
        let (mut turns, mut firsts) = (Vec::new(), vec![None::<&GangId>; tree.branches.len()]);
        for ((_, (.., id)), gang, leaf) in gangs {
            if let Some(group) = gang.group.as_ref().filter(|_| groups.contains(id)) {
                let full = ahead.full(leaf, &group.min_resources);
                let wait =
                    |at| Wait { branch: at, held: ahead.held(at), first: firsts[at].cloned() };
                turns.push((id.clone(), full.map(wait)));
                if turns.len() == groups.len() {
                    break;
                }
            }
            let size = gang.commitment();
            let could_run = || {
                gang.queue().and_then(|queue| tree.open_leaf(queue, id)).is_some()
                    && gang.group.as_ref().is_none_or(|group| group.unsupported.is_none())
                    && (gang.is_solo() || tree.fits_limits(leaf, &size))
            };
            if gang.runs() || could_run() {
                ahead.add(leaf, &size);
                for at in
                    tree.branches[leaf].path.iter().filter(|_| !gang.runs() && !size.is_empty())
                {
                    firsts[*at].get_or_insert(id);
                }
            }
        }
        turns
    }
}
