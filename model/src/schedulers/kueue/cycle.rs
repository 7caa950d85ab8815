//! One scheduling cycle over the heads of the queues.

use quiesce_api::manifest::kueue::Policy;

use super::nomination::{Entry, Need};
use super::queues::{Queues, Status};
use super::quota::Usage;
use super::setup::Setup;
use crate::schedulers::choices::Choices;

/// A victim and its claimant.
pub(super) type Eviction = (usize, usize);

/// One cycle, or one batch of requeueing.
pub(super) type Rule = fn(&mut Queues, &Setup, &mut Choices) -> Vec<Eviction>;

impl Queues {
    /// A batch of requeueing as it usually goes: the scheduler has dealt with the last exit before
    /// it, and gets through the batch before the next. Both take milliseconds.
    pub fn requeue(&mut self, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
        let mut evictions = self.cycle_until_still(setup, choices);
        self.unpark();
        evictions.extend(self.cycle_until_still(setup, choices));
        evictions
    }

    /// A head that cannot start may go round its flavors for ever.
    fn cycle_until_still(&mut self, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
        let (mut evictions, mut earlier) = (Vec::new(), Vec::new());
        loop {
            let now = (self.status.clone(), self.scans.clone());
            if earlier.contains(&now) {
                return evictions;
            }
            earlier.push(now);
            evictions.extend(self.cycle(setup, choices));
        }
    }

    /// Every head is judged against the same snapshot; then they take their turns.
    pub fn cycle(&mut self, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
        if !self.status.contains(&Status::Queued) {
            return Vec::new();
        }
        let grants = self.grants.clone();
        let mut usage = Usage::by(setup, &grants, &self.admitted);
        let mut entries = Vec::new();
        for queue in 0..setup.queues.len() {
            let head = self.head(setup, queue, choices);
            entries.extend(head.map(|head| Entry::new(self, &usage, head, choices)));
        }

        let (mut evictions, mut leaving, mut nodes_changed) = (Vec::new(), Vec::new(), false);
        while let Some(entry) = self.take_next(&usage, &mut entries) {
            let Entry { workload, queue, .. } = entry;
            self.scans.remove(&workload);
            let victims = match &entry.need {
                Need::Nothing => &[][..],
                Need::Victims(victims) if !victims.is_empty() => victims,
                Need::Victims(_) | Need::Impossible => {
                    self.set_quota_aside(&mut usage, &entry);
                    if !self.keep_scan(entry) && !setup.queues[queue].strict {
                        self.park(setup, workload);
                    }
                    continue;
                }
            };
            let needs_nodes = setup.needs_nodes(&entry.requests);
            if victims.iter().any(|victim| leaving.contains(victim))
                || !usage.without(&leaving).without(victims).fits(queue, &entry.requests)
                || (needs_nodes && nodes_changed && choices.either())
            {
                self.keep_scan(entry);
                continue;
            }
            usage.add(queue, &entry.requests);
            nodes_changed |= needs_nodes;
            if victims.is_empty() {
                self.admit(setup, workload, entry.requests, choices);
                continue;
            }
            leaving.extend(victims);
            self.preemptor[queue] = Some(workload);
            if needs_nodes {
                let staying = self.admitted.iter().copied().filter(|it| !victims.contains(it));
                self.spared.insert(workload, staying.collect());
            }
            for &victim in victims {
                if std::mem::replace(&mut self.status[victim], Status::Evicted) == Status::Admitted
                {
                    evictions.push((victim, workload));
                }
            }
        }
        evictions
    }

    /// Returns whether the workload has flavors left to try.
    fn keep_scan(&mut self, entry: Entry) -> bool {
        let goes_on = entry.scan.iter().any(|next| *next > 0);
        if goes_on {
            self.scans.insert(entry.workload, entry.scan);
        }
        goes_on
    }

    /// For a head that finds no victims, if it could not get its quota back from whoever comes
    /// later in this cycle.
    fn set_quota_aside(&self, usage: &mut Usage<'_>, entry: &Entry) {
        let (setup, queue) = (usage.setup, entry.queue);
        let exposed = setup.queues[queue].reclaim != Policy::Any || self.is_preferred(setup, entry);
        if exposed && entry.need != Need::Impossible {
            usage.set_aside(queue, &entry.requests, entry.borrowing > 0);
        }
    }
}
