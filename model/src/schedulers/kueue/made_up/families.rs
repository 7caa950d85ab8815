//! What made-up workloads ask for: one slot, two flavors of a resource, or two resources.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use foldhash::{HashSet, HashSetExt};
use quiesce_api::manifest::{Dialect, Located, Workload};
use quiesce_api::{Quantity, ResourceName, Resources};

use super::comparisons::{Load, contend, fingerprint};
use super::sizes;
use crate::schedulers::kueue::eligibility::confine;
use crate::schedulers::kueue::setup::Setup;
use crate::schedulers::kueue::tree::Tree;
use crate::schedulers::workload_sets::{WorkloadSet, made_up_workload};

/// Sets without priorities, each with its fingerprint. They end early at the deadline.
pub(super) fn sets(
    tree: &Tree<'_>,
    queue_choice: &[usize],
    deadline: Option<Instant>,
) -> Vec<(u64, WorkloadSet)> {
    let mut families = Families { tree, queue_choice, seen: HashSet::new(), sets: Vec::new() };
    let in_time = |_: &_| deadline.is_none_or(|deadline| Instant::now() < deadline);
    let slots = families.slots();
    let mut searched = BTreeMap::new();
    for it in slots.iter().copied().take_while(in_time) {
        families.of_slot(it, &mut searched);
    }
    for (at, first) in slots.iter().enumerate() {
        for second in slots[at + 1..].iter().copied().take_while(in_time) {
            match tree.slots[*first].0 == tree.slots[second].0 {
                true => families.of_flavors([*first, second]),
                false => families.of_resources([*first, second], &mut searched),
            }
        }
    }
    families.sets
}

/// The sizes that were found, by the [proportions](sizes::proportions) of the slots.
type Searched = BTreeMap<Vec<u128>, Vec<Vec<u128>>>;

struct Families<'a> {
    tree: &'a Tree<'a>,
    queue_choice: &'a [usize],
    seen: HashSet<u64>,
    sets: Vec<(u64, WorkloadSet)>,
}

impl Families<'_> {
    /// Those that some queue can use, devices first. Of resources that are alike in every pool,
    /// two stand for all.
    fn slots(&self) -> Vec<usize> {
        let tree = self.tree;
        let mut by_resource = BTreeMap::<_, Vec<_>>::new();
        for slot in 0..tree.slots.len() {
            if self.queue_choice.iter().any(|queue| self.most(*queue, slot) > 0) {
                let resource = tree.slots[slot].0;
                let is_ordinary = !resource.as_str().contains('/');
                by_resource.entry((is_ordinary, resource)).or_default().push(slot);
            }
        }
        let mut alike = BTreeMap::new();
        by_resource.retain(|(is_ordinary, _), slots| {
            let pools = self.queue_choice.iter().flat_map(|queue| tree.path(*queue));
            let terms = pools.flat_map(|at| {
                let pool = &tree.pools[at];
                slots.iter().map(|&it| (pool.quota[it], pool.kept[it], pool.borrowing_limit[it]))
            });
            let flavors = Vec::from_iter(slots.iter().map(|slot| tree.slots[*slot].1));
            let count = alike.entry((flavors, Vec::from_iter(terms))).or_insert(0);
            *count += 1;
            *is_ordinary || *count <= 2
        });
        by_resource.into_values().flatten().collect()
    }

    fn group(&self, queue: usize, slot: usize) -> Option<usize> {
        let quotas = &self.tree.objects.queues[queue].pool.quotas;
        let quota = quotas.iter().find(|it| (&it.resource, &it.flavor) == self.tree.slots[slot]);
        quota.map(|quota| quota.group)
    }

    /// The most that a workload of a queue can have of a slot.
    fn most(&self, queue: usize, slot: usize) -> u128 {
        self.group(queue, slot).map_or(0, |_| self.tree.potential(queue, slot))
    }

    /// A workload that may have these slots, and asks for these amounts of their resources.
    fn workload(&self, queue: usize, slots: &[usize], amounts: &[u128]) -> Located<Workload> {
        let (tree, objects) = (self.tree, self.tree.objects);
        let named = slots.iter().zip(amounts).filter(|(_, amount)| **amount > 0);
        let requests: Resources =
            named.map(|(slot, amount)| (tree.slots[*slot].0.clone(), Quantity(*amount))).collect();
        // Several pods would multiply the other amount, so that is asked of the first alone.
        let pods = u32::try_from(requests.get(&ResourceName::PODS).0).unwrap_or(u32::MAX).max(1);
        let is_mixed = requests.iter().count() > 1;
        let queue = &objects.queues[queue];
        let name = queue.origin.of(&queue.pool.name);
        let mut workload = made_up_workload(
            name.clone(),
            Dialect::Kueue,
            0,
            if is_mixed { 1 } else { pods },
            requests,
        );
        if is_mixed && pods > 1 {
            workload.roles.extend(
                made_up_workload(name, Dialect::Kueue, 0, pods - 1, Resources::NONE).value.roles,
            );
        }
        let flavors: Vec<_> = slots.iter().map(|slot| tree.slots[*slot].1).collect();
        for role in &mut workload.roles {
            confine(&mut role.pod, objects, queue, &flavors);
        }
        workload
    }

    /// Sizes from [`sizes::search`]. Slots whose quotas are in proportion share one search.
    fn of_slot(&mut self, slot: usize, searched: &mut Searched) {
        let Some((setup, at)) = self.smallest(slot) else { return };
        if self.queue_choice.iter().any(|queue| self.most(*queue, slot) == 0) {
            return;
        }
        let unit = sizes::unit(&setup, at);
        let key = sizes::proportions(&setup, at);
        let queues: Vec<_> = setup.workloads.iter().map(|workload| workload.queue).collect();
        let found = searched.entry(key).or_insert_with(|| sizes::search(&setup, &queues, at));
        let mut kinds = BTreeMap::new();
        let mut picks = |sizes: &Vec<u128>| {
            let mut wanted: Vec<_> = self.queue_choice.iter().copied().zip(sizes.clone()).collect();
            wanted.sort_unstable();
            let number = |kind| {
                let next = kinds.len();
                *kinds.entry(kind).or_insert(next)
            };
            wanted.into_iter().map(number).collect::<Vec<_>>()
        };
        let picks: Vec<_> = found.iter().map(&mut picks).collect();
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|(_, number)| *number);
        let workload = |((queue, size), _)| self.workload(queue, &[slot], &[size * unit]);
        self.keep(&Vec::from_iter(kinds.into_iter().map(workload)), picks);
    }

    /// The rules for a tiny workload in each queue, and where they have the slot.
    fn smallest(&self, slot: usize) -> Option<(Setup, usize)> {
        let tiny = |queue: &usize| self.workload(*queue, &[slot], &[1]);
        let setup =
            Setup::of(self.tree, &Vec::from_iter(self.queue_choice.iter().map(tiny))).ok()?;
        let at = setup.slots.binary_search(&slot).ok()?;
        Some((setup, at))
    }

    /// The sizes at which a workload by itself begins to borrow, stops fitting twice, and stops
    /// fitting at all.
    fn boundary_sizes(
        &self,
        queue: usize,
        slot: usize,
        unit: u128,
    ) -> impl Iterator<Item = u128> + use<> {
        let (quota, most) = (self.tree.pools[queue].quota[slot], self.most(queue, slot));
        let sizes = [unit, quota, quota + unit, most / 2 / unit * unit, most];
        sizes.into_iter().filter(move |size| (1..=most).contains(size))
    }

    /// Each workload may have the one flavor, the other, or both.
    fn of_flavors(&mut self, slots: [usize; 2]) {
        let unit = |slot| self.smallest(slot).map_or(1, |(setup, at)| sizes::unit(&setup, at));
        let units = slots.map(unit);
        self.of_kinds(|families, queue| {
            let mut kinds = Vec::new();
            for choice in [&[0][..], &[1], &[0, 1]] {
                let allowed: Vec<_> = choice.iter().map(|at| slots[*at]).collect();
                if allowed.iter().all(|slot| families.most(queue, *slot) > 0) {
                    let sizes = choice
                        .iter()
                        .flat_map(|at| families.boundary_sizes(queue, slots[*at], units[*at]));
                    let sizes = BTreeSet::from_iter(sizes).into_iter();
                    kinds.extend(sizes.map(|size| families.workload(queue, &allowed, &[size])));
                }
            }
            kinds
        });
    }

    /// Of three workloads, each asks for half of what it can have of either resource or both, for
    /// its queue's quota of both, or for all of both.
    fn of_resources(&mut self, slots: [usize; 2], searched: &mut Searched) {
        let is_one_group = |queue: &usize| {
            let [first, second] = slots.map(|slot| self.group(*queue, slot));
            first.is_some() && first == second
        };
        let [first, second] = slots.map(|slot| self.tree.slots[slot].1);
        if first != second && self.queue_choice.iter().any(is_one_group) {
            return;
        }
        if let [a, b] = *self.queue_choice {
            return self.of_pair([a, b], slots, searched);
        }
        self.of_kinds(|families, queue| {
            let most = slots.map(|slot| families.most(queue, slot));
            let half = most.map(|most| (most / 2).max(most.min(1)));
            let quota =
                slots.map(|it| families.tree.pools[queue].quota[it].min(families.most(queue, it)));
            let shapes = BTreeSet::from([[half[0], 0], [0, half[1]], half, quota, most]);
            let shapes = shapes.into_iter().filter(|amounts| *amounts != [0, 0]);
            shapes.map(|amounts| families.workload(queue, &slots, &amounts)).collect()
        });
    }

    /// Sizes from [`sizes::search_two`].
    fn of_pair(&mut self, queue_choice: [usize; 2], slots: [usize; 2], searched: &mut Searched) {
        let tiny = |queue| slots.map(|slot| self.most(queue, slot).min(1));
        let tiny = queue_choice.map(|queue| self.workload(queue, &slots, &tiny(queue)));
        let Ok(setup) = Setup::of(self.tree, &tiny) else { return };
        let [Ok(first), Ok(second)] = slots.map(|slot| setup.slots.binary_search(&slot)) else {
            return;
        };
        let (at, queues) = ([first, second], [0, 1].map(|it| setup.workloads[it].queue));
        let key = at.map(|slot| sizes::proportions(&setup, slot)).concat();
        let found = searched.entry(key).or_insert_with(|| sizes::search_two(&setup, queues, at));
        let units = at.map(|slot| sizes::unit(&setup, slot));
        for sizes in found.iter() {
            let amounts = |own: usize| [0, 1].map(|it| sizes[2 * own + it] * units[it]);
            let pair = [0, 1].map(|own| self.workload(queue_choice[own], &slots, &amounts(own)));
            self.keep(&pair, vec![vec![0, 1]]);
        }
    }

    /// Every choice of one kind for each workload.
    fn of_kinds(&mut self, of_queue: impl Fn(&Self, usize) -> Vec<Located<Workload>>) {
        let (mut kinds, mut picks, mut range) = (Vec::new(), vec![Vec::new()], 0..0);
        for (at, queue) in self.queue_choice.iter().enumerate() {
            if at == 0 || self.queue_choice[at - 1] != *queue {
                kinds.extend(of_queue(self, *queue));
                range = range.end..kinds.len();
            }
            let longer = |start: &Vec<usize>| {
                let later =
                    range.clone().filter(|kind| start.last().is_none_or(|last| last <= kind));
                Vec::from_iter(later.map(|kind| [&start[..], &[kind]].concat()))
            };
            picks = picks.iter().flat_map(longer).collect();
        }
        self.keep(&kinds, picks);
    }

    /// Keeps each pick of kinds that competes, and whose comparisons come out in a new way.
    fn keep(&mut self, kinds: &[Located<Workload>], picks: Vec<Vec<usize>>) {
        let Ok(setup) = Setup::of(self.tree, kinds) else { return };
        let loads: Vec<_> = setup.workloads.iter().map(Load::of).collect();
        for pick in picks {
            let picked: Vec<_> = pick.iter().map(|kind| &loads[*kind]).collect();
            if picked.iter().any(|load| load.options.is_empty())
                || (setup.on_nodes.is_empty() && !contend(&setup, &picked))
            {
                continue;
            }
            let digest = fingerprint(&setup, &picked);
            if self.seen.insert(digest) {
                self.sets.push((digest, pick.iter().map(|kind| kinds[*kind].clone()).collect()));
            }
        }
    }
}
