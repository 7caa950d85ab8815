//! Classic preemption: quota and priority decide, and shares play no part.
//!
//! A claimant that stays within its quota takes any borrower that its policies permit. One that
//! borrows too takes only those of lower priority, and only with `borrowWithinCohort`.

use super::VictimSearch;

/// Why a workload may be evicted, in the order in which victims are taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum VictimClass {
    /// A subtree that has the claimant but not the victim has quota for the request.
    Quota,
    /// It is in another queue that borrows.
    Borrower,
    SameQueue,
}

impl VictimSearch<'_> {
    pub fn classic(&self) -> Vec<usize> {
        let (own, threshold) = (self.queue(), self.setup.queues[self.queue()].borrow_up_to);
        let mut candidates = self.candidates();
        candidates.retain(|workload| self.is_exposed(*workload, &[]));
        let mut candidates: Vec<_> = candidates.into_iter().map(|w| (w, self.class(w))).collect();
        candidates.sort_by_key(|(workload, class)| (self.stays(*workload), *class));

        let has = |wanted| candidates.iter().any(|(_, class)| *class == wanted);
        let under_quota = self.short.iter().all(|slot| !self.usage.borrows_with(own, *slot, 1));
        let attempts: &[bool] = match threshold {
            _ if !has(VictimClass::Quota) && !has(VictimClass::Borrower) => &[true],
            None if !under_quota => &[true],
            None if !has(VictimClass::Quota) => &[false, true],
            _ => &[true, false],
        };
        for &may_borrow in attempts {
            let mut victims = Vec::new();
            for &(workload, class) in &candidates {
                let priority = self.setup.workloads[workload].priority;
                let outranked = priority < self.setup.workloads[self.claimant].priority
                    && threshold.is_some_and(|threshold| priority <= threshold);
                let permitted = class != VictimClass::Borrower || !may_borrow || outranked;
                if permitted && self.is_exposed(workload, &victims) {
                    victims.push(workload);
                    if self.fits(&victims, may_borrow) {
                        return self.needed_victims(victims, may_borrow);
                    }
                }
            }
        }
        Vec::new()
    }

    /// Whether every pool that has the workload but not the claimant still borrows. That is asked
    /// before the workload is taken, so its queue may end below its quota.
    fn is_exposed(&self, workload: usize, victims: &[usize]) -> bool {
        let usage = self.usage.without(victims);
        self.setup
            .branch(self.queue_of(workload), self.queue())
            .all(|pool| self.is_borrower(&usage, pool))
    }

    fn class(&self, workload: usize) -> VictimClass {
        if self.queue_of(workload) == self.queue() {
            return VictimClass::SameQueue;
        }
        let mut rest = self.requests.to_vec();
        for pool in self.setup.branch(self.queue(), self.queue_of(workload)) {
            if rest.iter().all(|(slot, amount)| !self.usage.borrows_with(pool, *slot, *amount)) {
                return VictimClass::Quota;
            }
            for (slot, amount) in &mut rest {
                *amount = amount.saturating_sub(self.usage.kept_free(pool, *slot));
            }
        }
        VictimClass::Borrower
    }
}
