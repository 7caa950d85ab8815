//! Holds a decision's evictions back until each has passed a dry run, so that a budget or a webhook
//! that shields one victim does not cost the others their work for nothing. They also wait for the
//! record of demand, so that a successor knows of every victim that is missing.

use std::collections::VecDeque;

use quiesce_api::{Outcome, PodRef};

/// Tells one decision from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(usize);

/// The decisions that wait. They leave in order, since each may count on room that an earlier one
/// frees.
#[derive(Default)]
pub struct Vetting {
    decisions: VecDeque<Decision>,
    /// The ticket of the first.
    first: usize,
    /// The latest revision of the record whose write has ended.
    recorded: u64,
}

struct Decision {
    victims: Vec<PodRef>,
    /// The revision of the record that includes them.
    revision: u64,
    unvetted: usize,
    refused: bool,
}

/// What becomes of evictions.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Send(Vec<PodRef>),
    Withhold(Vec<PodRef>),
}

impl Vetting {
    /// Takes over a decision's evictions, and returns the dry runs that it needs.
    pub fn hold(&mut self, victims: Vec<PodRef>, revision: u64) -> Vec<(Ticket, PodRef)> {
        let ticket = Ticket(self.first + self.decisions.len());
        // A single eviction is all or none by itself.
        let vetted = victims.iter().filter(|_| victims.len() > 1);
        let dry_runs: Vec<_> = vetted.map(|pod| (ticket, pod.clone())).collect();
        if !victims.is_empty() {
            let unvetted = dry_runs.len();
            self.decisions.push_back(Decision { victims, revision, unvetted, refused: false });
        }
        dry_runs
    }

    pub fn vetted(&mut self, Ticket(ticket): Ticket, outcome: Outcome) {
        let at = ticket.checked_sub(self.first);
        if let Some(decision) = at.and_then(|at| self.decisions.get_mut(at)) {
            decision.unvetted -= 1;
            decision.refused |= !matches!(outcome, Outcome::Done | Outcome::Gone);
        }
    }

    pub fn recorded(&mut self, revision: u64) {
        self.recorded = self.recorded.max(revision);
    }

    /// The next verdict that is ready. A refusal takes all later decisions with it.
    pub fn next(&mut self) -> Option<Verdict> {
        let Decision { revision, unvetted, refused, .. } = *self.decisions.front()?;
        if refused {
            return Some(Verdict::Withhold(self.take(self.decisions.len())));
        }
        (unvetted == 0 && revision <= self.recorded).then(|| Verdict::Send(self.take(1)))
    }

    /// Gives up every decision, and tells how many evictions that leaves unsent.
    pub fn abandon(&mut self) -> usize {
        self.take(self.decisions.len()).len()
    }

    fn take(&mut self, count: usize) -> Vec<PodRef> {
        self.first += count;
        self.decisions.drain(..count).flat_map(|decision| decision.victims).collect()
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
        let mut vetting = Vetting::default();
        assert_eq!(vetting.hold(pods("alone"), 0), []);
        assert_eq!(vetting.next(), Some(Verdict::Send(pods("alone"))));

        let dry_runs = vetting.hold(pods("a b"), 2);
        for ((ticket, _), outcome) in dry_runs.into_iter().zip([Outcome::Done, Outcome::Gone]) {
            assert_eq!(vetting.next(), None);
            vetting.vetted(ticket, outcome);
        }
        vetting.recorded(1);
        assert_eq!(vetting.next(), None);
        vetting.recorded(2);
        assert_eq!(vetting.next(), Some(Verdict::Send(pods("a b"))));
    }

    #[test]
    fn a_dry_run_that_does_not_pass_stops_its_decision_and_those_that_may_build_on_it() {
        for outcome in [Outcome::Refused, Outcome::Failed, Outcome::Unknown] {
            let mut vetting = Vetting::default();
            let (ticket, _) = vetting.hold(pods("a b"), 0)[0];
            vetting.hold(pods("c"), 0);
            assert_eq!(vetting.next(), None);
            vetting.vetted(ticket, outcome);
            assert_eq!(vetting.next(), Some(Verdict::Withhold(pods("a b c"))));

            let (again, _) = vetting.hold(pods("a b"), 0)[0];
            vetting.vetted(again, Outcome::Done);
            vetting.vetted(ticket, Outcome::Done);
            assert_eq!(vetting.next(), None, "a late answer counted for another decision");
        }
    }
}
