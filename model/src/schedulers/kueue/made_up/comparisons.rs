//! How the rules' comparisons come out for some sizes.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use crate::schedulers::kueue::quota::{Grants, Usage};
use crate::schedulers::kueue::setup::{Setup, Workload, add_pods};

/// A workload without a priority.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Load {
    pub queue: usize,
    /// What it holds with each choice of flavors, in the order in which they are tried.
    pub options: Vec<Vec<(usize, u128)>>,
}

impl Load {
    pub fn of(workload: &Workload) -> Self {
        let mut options = vec![Vec::new()];
        for set in &workload.pod_sets {
            for demand in &set.demands {
                let with = |start: &Vec<_>, pod: &Vec<_>| {
                    let mut sum = start.clone();
                    add_pods(&mut sum, pod, set.count);
                    sum
                };
                let longer = |start| demand.iter().flatten().map(move |pod| with(start, pod));
                options = options.iter().flat_map(longer).collect();
            }
        }
        Self { queue: workload.queue, options }
    }
}

/// Whether some workload can find less room than it asks for.
pub(super) fn contend(setup: &Setup, loads: &[&Load]) -> bool {
    let grants = Grants::new();
    let mut usage = Usage::by(setup, &grants, &[]);
    loads.iter().any(|load| {
        load.options.iter().any(|option| {
            let fits = usage.fits(load.queue, option);
            usage.add(load.queue, option);
            !fits
        })
    })
}

/// Equal for sets whose queues have the same policies and places in the tree, and for which each
/// comparison with a quota, a limit or another's share comes out the same, whoever is admitted.
pub(super) fn fingerprint(setup: &Setup, loads: &[&Load]) -> u64 {
    let (mut hasher, mut slots) = (FixedState::default().build_hasher(), Vec::new());
    for pool in &setup.pools {
        (pool.parent, pool.height).hash(&mut hasher);
    }
    for (at, load) in loads.iter().enumerate() {
        let first_equal = loads.iter().position(|other| other == load);
        (load.queue, &setup.queues[load.queue], first_equal == Some(at)).hash(&mut hasher);
        for option in &load.options {
            (option.len(), setup.needs_nodes(option)).hash(&mut hasher);
            for (slot, _) in option {
                let known = slots.iter().position(|other| other == slot);
                known.hash(&mut hasher);
                if known.is_none() {
                    slots.push(*slot);
                }
            }
        }
    }
    let grants = Grants::new();
    let usage = Usage::by(setup, &grants, &[]);
    let mut walk = Walk { usage, loads, slots, waiting: Vec::new(), hasher };
    walk.admit_from(0);
    walk.hasher.finish()
}

/// Goes through every choice of who is admitted, and with which flavors.
struct Walk<'a, H> {
    usage: Usage<'a>,
    loads: &'a [&'a Load],
    slots: Vec<usize>,
    waiting: Vec<&'a Load>,
    hasher: H,
}

impl<H: Hasher> Walk<'_, H> {
    fn admit_from(&mut self, at: usize) {
        let Some(&load) = self.loads.get(at) else { return self.compare() };
        self.waiting.push(load);
        self.admit_from(at + 1);
        self.waiting.pop();
        for option in &load.options {
            self.usage.add(load.queue, option);
            self.admit_from(at + 1);
            self.usage.remove(load.queue, option);
        }
    }

    fn compare(&mut self) {
        let Self { usage, slots, waiting, hasher, .. } = self;
        let (setup, is_fair) = (usage.setup, usage.setup.has_fair_sharing());
        for (at, pool) in setup.pools.iter().enumerate() {
            for slot in slots.iter() {
                let rank = usage.of(at, *slot).cmp(&pool.quota[*slot]);
                // Only classic preemption asks whether a queue is below its quota.
                (rank.is_gt(), rank.is_lt() && !is_fair && setup.is_queue(at)).hash(hasher);
            }
            if is_fair && pool.children.len() > 1 {
                let shares: Vec<_> = pool.children.iter().map(|it| usage.share(*it)).collect();
                for (at, share) in shares.iter().enumerate() {
                    for other in &shares[..at] {
                        share.cmp(other).hash(hasher);
                    }
                }
            }
        }
        for load in waiting.iter() {
            for option in &load.options {
                let fits = |amount| usage.fits(load.queue, std::slice::from_ref(amount));
                for amount in option {
                    fits(amount).hash(hasher);
                }
                let others = waiting.iter().filter(|other| other.queue != load.queue);
                if others.clone().next().is_some() && !option.iter().all(fits) {
                    let mut usage = usage.clone();
                    usage.set_aside(load.queue, option, false);
                    for other in others {
                        for it in &other.options {
                            usage.fits(other.queue, it).hash(hasher);
                        }
                    }
                }
            }
        }
    }
}
