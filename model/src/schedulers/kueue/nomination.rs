//! What it would take to admit the head of a queue: which flavors, how many pods, which victims.

use std::cmp::Reverse;

use quiesce_api::manifest::kueue::Policy;

use super::preemption::{self, VictimSearch};
use super::queues::Queues;
use super::quota::{Requests, Usage};
use super::setup::{Demand, Policies, add_pods};
use crate::schedulers::choices::Choices;

/// The head of a queue, and what it would take to admit it.
pub(super) struct Entry {
    pub workload: usize,
    pub queue: usize,
    pub need: Need,
    pub requests: Vec<(usize, u128)>,
    /// The height of the subtree that it would borrow from.
    pub borrowing: usize,
    /// For each demand of each pod set, the flavor at which the next attempt would go on.
    pub scan: Vec<usize>,
}

#[derive(PartialEq)]
pub(super) enum Need {
    Nothing,
    /// Who would have to go; nobody if no permitted set makes room.
    Victims(Vec<usize>),
    Impossible,
}

/// How a request can be met, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    NoCandidates,
    /// With a victim in its own queue.
    Preempt,
    Reclaim,
    Fit,
}

/// A mode, and the height of the subtree that would be borrowed from.
type Terms = (Mode, usize);

/// One flavor's answer to a demand.
struct Offer<'a> {
    pod: &'a Requests,
    /// Those of the resource that is worst off.
    terms: Terms,
    short: Vec<usize>,
    borrowing: usize,
}

struct Nomination<'a> {
    queues: &'a Queues,
    usage: &'a Usage<'a>,
    workload: usize,
    queue: usize,
    policies: &'a Policies,
    choices: &'a mut Choices,
    /// Its possible victims in order, once they have been needed.
    order: Option<Vec<usize>>,
}

impl Entry {
    /// A workload that cannot have all of its pods takes as many as a bisection finds room for.
    pub fn new(queues: &Queues, usage: &Usage<'_>, workload: usize, choices: &mut Choices) -> Self {
        let (queue, sets) = {
            let workload = &usage.setup.workloads[workload];
            (workload.queue, &workload.pod_sets)
        };
        let policies = &usage.setup.queues[queue];
        let mut nomination =
            Nomination { queues, usage, workload, queue, policies, choices, order: None };
        let mut best = nomination.entry(0, 1);
        let spare: u64 = sets.iter().map(|set| u64::from(set.count - set.fewest)).sum();
        if best.can_start() || spare == 0 {
            return best;
        }
        let (mut low, mut high) = (0, spare + 1);
        while low < high {
            let cut = low.midpoint(high);
            let entry = nomination.entry(cut, spare);
            if entry.can_start() {
                (best, high) = (entry, cut);
            } else {
                low = cut + 1;
            }
        }
        best
    }

    fn can_start(&self) -> bool {
        match &self.need {
            Need::Nothing => true,
            Need::Victims(victims) => !victims.is_empty(),
            Need::Impossible => false,
        }
    }
}

impl Nomination<'_> {
    /// With `cut / spare` of the pods left out that each pod set can do without. Each resource is
    /// judged alone first; only then are victims sought for all together.
    fn entry(&mut self, cut: u64, spare: u64) -> Entry {
        let Self { workload, queue, usage, queues, .. } = *self;
        let (requests, scan) = (Vec::new(), Vec::new());
        let mut entry =
            Entry { workload, queue, need: Need::Impossible, requests, borrowing: 0, scan };
        let (mut short, mut fits) = (Vec::new(), true);
        let mut starts = queues.scan(workload).iter().copied();
        for set in &usage.setup.workloads[workload].pod_sets {
            let left_out = u128::from(set.count - set.fewest) * u128::from(cut) / u128::from(spare);
            let (count, earlier_sets) = (set.count - left_out as u32, entry.scan.len());
            for demand in &set.demands {
                let start = starts.next().unwrap_or(0);
                let Some((offer, next)) = self.choose(demand, start, count, &entry.requests) else {
                    entry.scan.truncate(earlier_sets);
                    return Entry { requests: Vec::new(), borrowing: 0, ..entry };
                };
                add_pods(&mut entry.requests, offer.pod, count);
                entry.borrowing = entry.borrowing.max(offer.borrowing);
                entry.scan.push(next);
                short.extend(offer.short);
                fits &= offer.terms.0 == Mode::Fit;
            }
        }

        let mut obstacles = Vec::new();
        if usage.setup.needs_nodes(&entry.requests) {
            let Some(found) = self.obstacles() else { return entry };
            (fits, obstacles) = (fits && found.is_empty(), found);
            short = entry.requests.iter().map(|(slot, _)| *slot).collect();
        }
        entry.need = match fits {
            true => Need::Nothing,
            false => Need::Victims(self.victims(&entry.requests, &short, &obstacles)),
        };
        entry
    }

    /// The best flavor from `start` on, and where the next attempt would go on.
    fn choose<'d>(
        &mut self,
        demand: &'d Demand,
        start: usize,
        count: u32,
        assigned: &Requests,
    ) -> Option<(Offer<'d>, usize)> {
        let (fungibility, mut best) = (self.policies.fungibility, None::<Offer<'d>>);
        for (at, pod) in demand.iter().enumerate().skip(start) {
            let Some(offer) = pod.as_ref().and_then(|pod| self.offer(pod, count, assigned)) else {
                continue;
            };
            let goes_on = match offer.terms {
                (Mode::NoCandidates, _) => true,
                (mode, borrowing) => {
                    (mode != Mode::Fit && fungibility.avoids_preempting)
                        || (borrowing > 0 && fungibility.avoids_borrowing)
                }
            };
            if !goes_on {
                return Some((offer, (at + 1) % demand.len()));
            }
            if best.as_ref().is_none_or(|best| self.worth(offer.terms) > self.worth(best.terms)) {
                best = Some(offer);
            }
        }
        best.map(|best| (best, 0))
    }

    fn worth(&self, (mode, borrowing): Terms) -> impl Ord + use<> {
        let first = if self.policies.fungibility.prefers_preempting { borrowing } else { 0 };
        (mode != Mode::NoCandidates, Reverse(first), mode, Reverse(borrowing))
    }

    fn offer<'d>(
        &mut self,
        pod: &'d Requests,
        count: u32,
        assigned: &Requests,
    ) -> Option<Offer<'d>> {
        let mut offer = Offer { pod, terms: (Mode::Fit, 0), short: Vec::new(), borrowing: 0 };
        for &(slot, each) in pod {
            let earlier = assigned.iter().find(|(other, _)| *other == slot).map_or(0, |it| it.1);
            let terms = self.terms(slot, earlier + each * u128::from(count))?;
            if self.worth(terms) < self.worth(offer.terms) {
                offer.terms = terms;
            }
            if terms.0 != Mode::Fit {
                offer.short.push(slot);
            }
            offer.borrowing = offer.borrowing.max(terms.1);
        }
        Some(offer)
    }

    fn terms(&mut self, slot: usize, amount: u128) -> Option<Terms> {
        let Self { usage, queue, policies, .. } = *self;
        let setup = usage.setup;
        let (height, may_reclaim) = usage.reach(queue, slot, amount);
        if usage.fits(queue, &[(slot, amount)]) {
            return Some((Mode::Fit, height));
        }
        let may_preempt = amount <= setup.pools[queue].quota[slot]
            || may_reclaim
            || policies.borrow_up_to.is_some()
            || (setup.has_fair_sharing() && policies.reclaim != Policy::Never);
        if !may_preempt || amount > setup.potential(queue, slot) {
            return None;
        }
        let victims = self.victims(&[(slot, amount)], &[slot], &[]);
        let mode = match victims.iter().any(|victim| setup.workloads[*victim].queue == queue) {
            _ if victims.is_empty() => return Some((Mode::NoCandidates, height)),
            true => Mode::Preempt,
            false => Mode::Reclaim,
        };
        Some((mode, usage.without(&victims).reach(queue, slot, amount).0))
    }

    /// Who is in its way on the nodes, or nothing if it would not fit even alone. The nodes are
    /// not known, so that may be anybody but those beside whom it has been found to fit.
    fn obstacles(&mut self) -> Option<Vec<usize>> {
        let Self { queues, usage, workload, .. } = *self;
        let beside = queues.fitted_beside(workload);
        if beside.is_none() && self.choices.either() {
            return None;
        }
        let mut others = queues.admitted.clone();
        others.retain(|other| {
            usage.setup.needs_nodes(usage.held(*other))
                && beside.is_none_or(|beside| !beside.contains(other))
                && self.choices.either()
        });
        Some(others)
    }

    fn victims(&mut self, requests: &Requests, short: &[usize], obstacles: &[usize]) -> Vec<usize> {
        let Self { queues, usage, workload: claimant, .. } = *self;
        let order = self
            .order
            .get_or_insert_with(|| preemption::order(queues, usage, claimant, self.choices));
        VictimSearch {
            setup: usage.setup,
            queues,
            usage,
            claimant,
            requests,
            short,
            obstacles,
            order,
        }
        .victims(self.choices)
    }
}
