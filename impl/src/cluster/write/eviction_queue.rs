//! Holds a decision's evictions back until each has passed a dry run, so that a budget or a webhook
//! that shields one victim does not cost the others their work for nothing. They also wait for the
//! record of demand, so that a successor knows of every victim that is missing.

use std::collections::VecDeque;

use quiesce_api::{Outcome, PodRef};

/// Identifies one decision's evictions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchId(usize);

/// A victim whose eviction is to be tried for a decision.
pub type DryRun = (BatchId, PodRef);

/// One batch for each decision that waits. They leave in order, since each may count on room that
/// an earlier one frees.
#[derive(Default)]
pub struct EvictionQueue {
    batches: VecDeque<Batch>,
    /// The identity of the first.
    first: usize,
    /// The latest revision of the record whose write has ended.
    recorded: u64,
}

struct Batch {
    victims: Vec<PodRef>,
    /// The revision of the record that includes them.
    revision: u64,
    dry_runs: DryRuns,
}

#[derive(Clone, Copy)]
enum DryRuns {
    /// All that have ended have passed, and so many have not ended.
    Outstanding(usize),
    Failed,
}

impl DryRuns {
    fn after(self, outcome: Outcome) -> Self {
        match (self, outcome) {
            (Self::Outstanding(count), Outcome::Done | Outcome::Gone) => {
                Self::Outstanding(count - 1)
            }
            _ => Self::Failed,
        }
    }
}

/// Evictions that leave the queue, and what becomes of them.
#[derive(Debug, PartialEq, Eq)]
pub enum Ready {
    Send(Vec<PodRef>),
    Withhold(Vec<PodRef>),
}

impl EvictionQueue {
    /// Takes over a decision's evictions, and returns the dry runs that it needs.
    pub fn push(&mut self, victims: Vec<PodRef>, revision: u64) -> Vec<DryRun> {
        let batch = BatchId(self.first + self.batches.len());
        // A single eviction is all or none by itself.
        let tried = if victims.len() > 1 { victims.as_slice() } else { &[] };
        let requests: Vec<_> = tried.iter().map(|pod| (batch, pod.clone())).collect();
        if !victims.is_empty() {
            let dry_runs = DryRuns::Outstanding(requests.len());
            self.batches.push_back(Batch { victims, revision, dry_runs });
        }
        requests
    }

    pub fn dry_run_ended(&mut self, BatchId(id): BatchId, outcome: Outcome) {
        let at = id.checked_sub(self.first);
        if let Some(batch) = at.and_then(|at| self.batches.get_mut(at)) {
            batch.dry_runs = batch.dry_runs.after(outcome);
        }
    }

    pub fn recorded(&mut self, revision: u64) {
        self.recorded = self.recorded.max(revision);
    }

    /// The next evictions that need not wait any longer. A failure takes all later batches with it.
    pub fn pop_ready(&mut self) -> Option<Ready> {
        let first = self.batches.front()?;
        match first.dry_runs {
            DryRuns::Failed => Some(Ready::Withhold(self.take(self.batches.len()))),
            DryRuns::Outstanding(0) if first.revision <= self.recorded => {
                Some(Ready::Send(self.take(1)))
            }
            DryRuns::Outstanding(_) => None,
        }
    }

    /// Gives up every decision, and tells how many evictions that leaves unsent.
    pub fn abandon(&mut self) -> usize {
        self.take(self.batches.len()).len()
    }

    fn take(&mut self, count: usize) -> Vec<PodRef> {
        self.first += count;
        self.batches.drain(..count).flat_map(|batch| batch.victims).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pods(names: &str) -> Vec<PodRef> {
        names.split(' ').map(|name| PodRef { name: name.into(), uid: name.into() }).collect()
    }

    #[test]
    fn evictions_wait_for_every_dry_run_and_for_their_record() {
        let mut queue = EvictionQueue::default();
        assert_eq!(queue.push(pods("alone"), 0), []);
        assert_eq!(queue.pop_ready(), Some(Ready::Send(pods("alone"))));

        let dry_runs = queue.push(pods("a b"), 2);
        for ((batch, _), outcome) in dry_runs.into_iter().zip([Outcome::Done, Outcome::Gone]) {
            assert_eq!(queue.pop_ready(), None);
            queue.dry_run_ended(batch, outcome);
        }
        queue.recorded(1);
        assert_eq!(queue.pop_ready(), None);
        queue.recorded(2);
        assert_eq!(queue.pop_ready(), Some(Ready::Send(pods("a b"))));
    }

    #[test]
    fn a_dry_run_that_does_not_pass_stops_its_decision_and_those_that_may_build_on_it() {
        for outcome in [Outcome::Refused, Outcome::Failed, Outcome::Unknown] {
            let mut queue = EvictionQueue::default();
            let (batch, _) = queue.push(pods("a b"), 0)[0];
            queue.push(pods("c"), 0);
            assert_eq!(queue.pop_ready(), None);
            queue.dry_run_ended(batch, outcome);
            assert_eq!(queue.pop_ready(), Some(Ready::Withhold(pods("a b c"))));

            let (again, _) = queue.push(pods("a b"), 0)[0];
            queue.dry_run_ended(again, Outcome::Done);
            queue.dry_run_ended(batch, Outcome::Done);
            assert_eq!(queue.pop_ready(), None, "a late answer counted for another decision");
        }
    }
}
