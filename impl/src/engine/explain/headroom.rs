//! What the queues' limits have left, as it is given out to waiting gangs in order.

use std::collections::BTreeMap;

use quiesce_api::{GangId, Quantity, ResourceName, Resources};

use super::cause::Cause;
use super::view::View;
use crate::engine::cache::Horizon;
use crate::engine::queue::Tree;

pub(super) struct Headroom<'a> {
    tree: &'a Tree,
    /// For each branch: its charges, what its children keep, and what has been given out.
    inside: Vec<Resources>,
    /// The first gang to be given some of a branch's limit.
    first: BTreeMap<(usize, ResourceName), &'a GangId>,
    /// For each leaf, the first gang that waits for more of a resource, and at which branch.
    heads: BTreeMap<(usize, ResourceName), (usize, &'a GangId)>,
}

impl<'a> Headroom<'a> {
    pub fn of(view: View<'a>) -> Self {
        let tree = view.tree();
        let (first, heads) = Default::default();
        let mut headroom = Self { tree, inside: tree.idle.clone(), first, heads };
        for (queue, usage) in view.quota().usage() {
            headroom.add(tree.charged_leaf(queue), &usage.charged[Horizon::Later]);
        }
        headroom
    }

    /// What a branch reserves and does not use. Those above it count that as used.
    fn idle(&self, at: usize, resource: &ResourceName) -> Quantity {
        let reserved = self.tree.branches[at].queue.reserved.get(resource);
        reserved.saturating_sub(self.inside[at].get(resource))
    }

    fn add(&mut self, leaf: usize, amounts: &Resources) {
        for (resource, mut amount) in amounts.positive() {
            for at in self.tree.branches[leaf].path.iter().rev().copied() {
                let (idle, inside) = (self.idle(at, resource), self.inside[at].get(resource));
                self.inside[at].set(resource, inside + amount);
                amount = amount.saturating_sub(idle);
            }
        }
    }

    /// The lowest branch whose limit has less left than is needed, and of what.
    fn short(&self, leaf: usize, needed: &Resources) -> Option<(usize, ResourceName)> {
        needed.positive().find_map(|(resource, mut amount)| {
            let passed = self.tree.branches[leaf].path.iter().rev().copied().find(|at| {
                amount = amount.saturating_sub(self.idle(*at, resource));
                let queue = &self.tree.branches[*at].queue;
                let kept = self.inside[*at].get(resource).max(queue.reserved.get(resource));
                queue.limit.named(resource).is_some_and(|most| amount > most.saturating_sub(kept))
            });
            passed.map(|at| (at, resource.clone()))
        })
    }

    /// Why a gang cannot be charged `needed` more, after those before it.
    pub fn refusal(&self, id: &GangId, leaf: usize, needed: &Resources) -> Option<Cause> {
        let head = |resource: &ResourceName| self.heads.get(&(leaf, resource.clone())).copied();
        let (at, resource, ahead) = match self.short(leaf, needed) {
            Some((at, resource)) => {
                let first = self.first.get(&(at, resource.clone())).copied();
                (at, resource, first)
            }
            None => needed.positive().find_map(|(resource, _)| {
                head(resource).map(|(at, gang)| (at, resource.clone(), Some(gang)))
            })?,
        };
        let queue = &self.tree.branches[at].queue;
        let only = |all: &Resources| [(resource.clone(), all.get(&resource))].into_iter().collect();
        let (queue, limit, needed) = (queue.name.clone(), only(&queue.limit), only(needed));
        Some(match ahead {
            Some(gang) => {
                let gang = Some(gang).filter(|gang| *gang != id).cloned();
                Cause::Queued { queue, limit, needed, gang }
            }
            None => Cause::Limit { queue, limit, used: only(&self.inside[at]), needed },
        })
    }

    pub fn give(&mut self, id: &'a GangId, leaf: usize, amounts: &Resources) {
        self.add(leaf, amounts);
        for at in &self.tree.branches[leaf].path {
            let limit = &self.tree.branches[*at].queue.limit;
            for (resource, _) in amounts.positive().filter(|(it, _)| limit.named(it).is_some()) {
                self.first.entry((*at, resource.clone())).or_insert(id);
            }
        }
    }

    /// Notes that a gang waits for a limit. If that can ever hold it, nobody behind it in its queue
    /// is given what it lacks.
    pub fn wait(&mut self, id: &'a GangId, leaf: usize, needed: &Resources) {
        let mut limits = self.tree.path(leaf).flat_map(|branch| branch.queue.limit.iter());
        if limits.all(|(resource, most)| needed.get(resource) <= most)
            && let Some((at, resource)) = self.short(leaf, needed)
        {
            self.heads.entry((leaf, resource)).or_insert((at, id));
        }
    }
}
