//! Which of the heads of a cycle has the next turn.

use super::nomination::Entry;
use super::queues::Queues;
use super::quota::Usage;
use super::setup::Setup;

impl Queues {
    pub fn take_next(&self, usage: &Usage<'_>, entries: &mut Vec<Entry>) -> Option<Entry> {
        let setup = usage.setup;
        let next = if setup.has_fair_sharing() && entries.len() > 1 {
            self.first_by_fair_sharing(usage, entries, setup.root(entries[0].queue))
        } else {
            self.first_in_classic_order(setup, entries)
        };
        Some(entries.remove(next?))
    }

    /// Whoever borrows least, and then the oldest of the highest priority.
    fn first_in_classic_order(&self, setup: &Setup, entries: &[Entry]) -> Option<usize> {
        let rank = |entry: &Entry| {
            (!self.is_preferred(setup, entry), entry.borrowing, self.age(entry.workload))
        };
        (0..entries.len()).min_by_key(|at| rank(&entries[*at]))
    }

    /// A tournament: in each cohort, the child wins that would have the lowest share with its own
    /// winner.
    fn first_by_fair_sharing(
        &self,
        usage: &Usage<'_>,
        entries: &[Entry],
        pool: usize,
    ) -> Option<usize> {
        let setup = usage.setup;
        if setup.is_queue(pool) {
            return entries.iter().position(|entry| entry.queue == pool);
        }
        let contest = |child: &usize| {
            let at = self.first_by_fair_sharing(usage, entries, *child)?;
            let entry = &entries[at];
            let usage = usage.with(entry.queue, &entry.requests);
            let borrows = usage.borrows_any(*child, entry.requests.iter().map(|(slot, _)| *slot));
            let is_ordinary = !self.is_preferred(setup, entry);
            Some(((is_ordinary, borrows, usage.share(*child), self.age(entry.workload)), at))
        };
        setup.pools[pool].children.iter().filter_map(contest).min().map(|(_, at)| at)
    }

    /// With the gate `PrioritizePreemptorWorkloads`, a head that has preempted comes first.
    pub fn is_preferred(&self, setup: &Setup, entry: &Entry) -> bool {
        setup.prefers_preemptors && self.preemptor[entry.queue] == Some(entry.workload)
    }
}
