//! Preemption under fair sharing: the queue with the highest share yields first.
//!
//! Unlike in [classic](super::classic) preemption, a claimant may evict in order to borrow, without
//! `borrowWithinCohort`. Its queue's share must then compare well with the victim's, by one of the
//! Configuration's `preemptionStrategies`.
//!
//! The table at the top of [`kueue`](crate::schedulers::kueue) compares both with Quiesce's rule.

use std::cmp::Reverse;

use quiesce_api::manifest::kueue::Strategy;

use super::VictimSearch;
use crate::schedulers::choices::Choices;
use crate::schedulers::kueue::quota::Usage;

impl VictimSearch<'_> {
    pub fn fair_sharing(&self, choices: &mut Choices) -> Vec<usize> {
        let own = self.queue();
        let claimed = self.usage.with(own, self.requests);
        let within_quota = !self.is_borrower(&claimed, own);
        let (mut victims, mut candidates, mut retry) = (Vec::new(), self.candidates(), Vec::new());

        while let Some(queue) = self.next_queue(&claimed.without(&victims), &candidates, choices) {
            let usage = claimed.without(&victims);
            while let Some(workload) = self.take(&mut candidates, queue) {
                if queue == own
                    || within_quota
                    || self.allows(self.setup.strategies[0], &usage, workload)
                {
                    victims.push(workload);
                    break;
                }
                retry.push(workload);
            }
            if self.fits(&victims, true) {
                return self.needed_victims(victims, true);
            }
        }

        // The second strategy takes at most one workload of each queue.
        let Some(&strategy) = self.setup.strategies.get(1) else { return Vec::new() };
        while let Some(queue) = self.next_queue(&claimed.without(&victims), &retry, choices) {
            let usage = claimed.without(&victims);
            victims
                .extend(self.take(&mut retry, queue).filter(|w| self.allows(strategy, &usage, *w)));
            retry.retain(|workload| self.queue_of(*workload) != queue);
            if self.fits(&victims, true) {
                return self.needed_victims(victims, true);
            }
        }
        Vec::new()
    }

    fn take(&self, candidates: &mut Vec<usize>, queue: usize) -> Option<usize> {
        let first = candidates.iter().position(|workload| self.queue_of(*workload) == queue)?;
        Some(candidates.remove(first))
    }

    /// Shares are compared just below the lowest cohort that has both queues.
    fn allows(&self, strategy: Strategy, usage: &Usage<'_>, workload: usize) -> bool {
        let (own, other) = (self.queue(), self.queue_of(workload));
        let top = |from, apart| self.setup.branch(from, apart).last().unwrap_or(from);
        let claimant = usage.share(top(own, other));
        match strategy {
            Strategy::LessThanOrEqualToFinalShare => {
                claimant <= usage.without(&[workload]).share(top(other, own))
            }
            Strategy::LessThanInitialShare => claimant < usage.share(top(other, own)),
        }
    }

    /// From the root down, follows the highest share among those with a candidate to offer.
    fn next_queue(
        &self,
        usage: &Usage<'_>,
        candidates: &[usize],
        choices: &mut Choices,
    ) -> Option<usize> {
        let exposed = |workload: &&usize| {
            self.setup
                .branch(self.queue_of(**workload), self.queue())
                .all(|pool| usage.borrows(pool))
        };
        let first_below = |pool: usize| {
            let below =
                |workload: &&usize| self.setup.path(self.queue_of(**workload)).any(|p| p == pool);
            candidates.iter().filter(exposed).find(below)
        };
        let mut pool = self.setup.root(self.queue());
        first_below(pool)?;
        while !self.setup.is_queue(pool) {
            // A cohort wins a tie with a queue; between cohorts, map order decides.
            let rank = |child: usize| {
                let first = first_below(child)?;
                let is_cohort = !self.setup.is_queue(child);
                Some((
                    usage.share(child),
                    is_cohort,
                    (!is_cohort).then(|| Reverse(self.rank(*first))),
                ))
            };
            let children = self.setup.pools[pool].children.iter().copied();
            let best = children.clone().filter_map(rank).max();
            pool = choices.any(children.filter(|child| rank(*child) == best).collect())?;
        }
        Some(pool)
    }
}
