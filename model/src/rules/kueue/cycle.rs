//! The queues of waiting workloads, and one scheduling cycle over their heads.

use quiesce_api::manifest::kueue::Policy;

use super::preemption::Claim;
use super::quota::{Setup, Usage};
use crate::rules::choices::Choices;

/// Where a workload stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Status {
    Absent,
    Queued,
    /// Found inadmissible, and set aside until quota is released.
    Parked,
    Admitted,
    /// It keeps its quota until its pods have left.
    Evicted,
}

/// All that Kueue remembers between cycles.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Queues {
    pub status: Vec<Status>,
    /// Times only ever order workloads of one priority, so these two lists are sorted by
    /// priority first, and then oldest first.
    created: Vec<usize>,
    pub admitted: Vec<usize>,
    /// For each workload, for how many more batches an admission can fall in the same second as its
    /// own. Kueue's times count seconds, and it breaks their ties by UID.
    recent: Vec<u8>,
    /// For each ClusterQueue, the workload that last preempted and still waits.
    preemptor: Vec<Option<usize>>,
    /// Quota was released, so the parked workloads return with the next batch.
    pub released: bool,
}

/// The head of a queue, and what it would take to admit it.
struct Entry {
    workload: usize,
    queue: usize,
    need: Need,
    /// The height of the subtree that it would borrow from.
    borrowing: usize,
}

#[derive(PartialEq)]
enum Need {
    Nothing,
    /// Who would have to go; nobody if no permitted set makes room.
    Victims(Vec<usize>),
    Impossible,
}

/// A victim and its claimant.
pub(super) type Eviction = (usize, usize);

/// One cycle, or one batch of requeueing.
pub(super) type Rule = fn(&mut Queues, &Setup, &mut Choices) -> Vec<Eviction>;

impl Queues {
    pub fn new(setup: &Setup) -> Self {
        let status = vec![Status::Absent; setup.workloads.len()];
        Self {
            recent: vec![0; status.len()],
            status,
            created: Vec::new(),
            admitted: Vec::new(),
            preemptor: vec![None; setup.queues.len()],
            released: false,
        }
    }

    pub fn age(&self, workload: usize) -> Option<usize> {
        self.created.iter().position(|other| *other == workload)
    }

    /// Queues a workload that is new or has released its quota. It is parked at once if one of
    /// its like is.
    pub fn queue(&mut self, setup: &Setup, workload: usize) {
        if self.status[workload] == Status::Absent {
            self.created.insert(end_of_its_priority(setup, &self.created, workload), workload);
        }
        self.released |= self.admitted.contains(&workload);
        self.admitted.retain(|other| *other != workload);
        self.recent[workload] = 0;
        let barred = alike(setup, workload).any(|other| self.status[other] == Status::Parked);
        self.status[workload] = if barred { Status::Parked } else { Status::Queued };
    }

    /// A batch of requeueing as it usually goes: the scheduler has dealt with the last exit before
    /// it, and gets through the batch before the next. Both take milliseconds.
    pub fn requeue(&mut self, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
        let mut evictions = self.cycle_until_still(setup, choices);
        self.unpark();
        evictions.extend(self.cycle_until_still(setup, choices));
        evictions
    }

    /// The batch alone. It has a timer of its own, so it can fall between any two cycles.
    pub fn unpark(&mut self) {
        self.released = false;
        self.recent.iter_mut().for_each(|left| *left = left.saturating_sub(1));
        let parked = self.status.iter_mut().filter(|status| **status == Status::Parked);
        parked.for_each(|status| *status = Status::Queued);
    }

    fn cycle_until_still(&mut self, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
        let mut evictions = Vec::new();
        loop {
            let before = self.status.clone();
            evictions.extend(self.cycle(setup, choices));
            if self.status == before {
                return evictions;
            }
        }
    }

    /// Every head is judged against the same snapshot; then they take their turns.
    pub fn cycle(&mut self, setup: &Setup, choices: &mut Choices) -> Vec<Eviction> {
        let mut usage = Usage::none(setup);
        for workload in &self.admitted {
            usage.add(setup.workloads[*workload].queue, setup.requests(*workload));
        }
        let heads = (0..setup.queues.len()).filter_map(|queue| self.head(setup, queue));
        let mut entries: Vec<_> = heads.map(|head| self.nominate(&usage, head, choices)).collect();

        let (mut evictions, mut leaving) = (Vec::new(), Vec::new());
        while let Some(entry) = self.take_next(&usage, &mut entries) {
            let Entry { workload, queue, .. } = entry;
            let victims = match &entry.need {
                Need::Nothing => &[][..],
                Need::Victims(victims) if !victims.is_empty() => victims,
                Need::Victims(_) | Need::Impossible => {
                    self.pass_over(&mut usage, &entry);
                    continue;
                }
            };
            let overlaps = victims.iter().any(|victim| leaving.contains(victim));
            if overlaps
                || !usage.without(&leaving).without(victims).fits(queue, setup.requests(workload))
            {
                continue;
            }
            usage.add(queue, setup.requests(workload));
            leaving.extend(victims);
            if victims.is_empty() {
                self.admit(setup, workload, choices);
                self.preemptor[queue].take_if(|preemptor| *preemptor == workload);
            } else {
                self.preemptor[queue] = Some(workload);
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

    /// Batches are a second apart, so an admission can tie with any since the last but one.
    fn admit(&mut self, setup: &Setup, workload: usize, choices: &mut Choices) {
        let is_peer = |other: usize| {
            other != workload
                && setup.workloads[other].priority == setup.workloads[workload].priority
        };
        let end = end_of_its_priority(setup, &self.admitted, workload);
        let may_tie = |other: &&usize| is_peer(**other) && self.recent[**other] > 0;
        let ties = self.admitted[..end].iter().rev().take_while(may_tie).count();
        let place = if ties == 0 { None } else { choices.any((end - ties..=end).collect()) };
        self.admitted.insert(place.unwrap_or(end), workload);
        self.status[workload] = Status::Admitted;
        self.recent[workload] = if (0..self.status.len()).any(is_peer) { 2 } else { 0 };
    }

    /// Under `BestEffortFIFO`, a workload that has preempted stays at the head.
    fn head(&self, setup: &Setup, queue: usize) -> Option<usize> {
        let waits =
            |w: &usize| setup.workloads[*w].queue == queue && self.status[*w] == Status::Queued;
        let sticky = self.preemptor[queue].filter(|_| !setup.queues[queue].strict);
        sticky.into_iter().chain(self.created.iter().copied()).find(waits)
    }

    /// Each resource is judged alone first; only then are victims sought for all together.
    fn nominate(&self, usage: &Usage<'_>, workload: usize, choices: &mut Choices) -> Entry {
        let setup = usage.setup;
        let queue = setup.workloads[workload].queue;
        let impossible = Entry { workload, queue, need: Need::Impossible, borrowing: 0 };
        let Some(requests) = &setup.workloads[workload].requests else { return impossible };
        let policies = &setup.queues[queue];
        let preempts_while_borrowing = policies.borrow_up_to.is_some()
            || (!setup.strategies.is_empty() && policies.reclaim != Policy::Never);
        let mut victims = |requests: &[_], short: &[_]| {
            Claim { setup, queues: self, usage, claimant: workload, requests, short }
                .victims(choices)
        };

        let (mut short, mut borrowing) = (Vec::new(), 0);
        for &(slot, amount) in requests {
            let (mut height, may_reclaim) = usage.reach(queue, slot, amount);
            if !usage.fits(queue, &[(slot, amount)]) {
                let may_preempt = amount <= setup.pools[queue].quota[slot]
                    || may_reclaim
                    || preempts_while_borrowing;
                if !may_preempt || amount > setup.potential(queue, slot) {
                    return impossible;
                }
                height = usage
                    .without(&victims(&[(slot, amount)], &[slot]))
                    .reach(queue, slot, amount)
                    .0;
                short.push(slot);
            }
            borrowing = borrowing.max(height);
        }
        let need =
            if short.is_empty() { Need::Nothing } else { Need::Victims(victims(requests, &short)) };
        Entry { workload, queue, need, borrowing }
    }

    fn is_preferred(&self, setup: &Setup, entry: &Entry) -> bool {
        setup.prefers_preemptors && self.preemptor[entry.queue] == Some(entry.workload)
    }

    /// Classic order puts whoever borrows least first; fair sharing holds a tournament.
    fn take_next(&self, usage: &Usage<'_>, entries: &mut Vec<Entry>) -> Option<Entry> {
        let setup = usage.setup;
        let next = if setup.strategies.is_empty() {
            let rank = |entry: &Entry| {
                (!self.is_preferred(setup, entry), entry.borrowing, self.age(entry.workload))
            };
            (0..entries.len()).min_by_key(|at| rank(&entries[*at]))
        } else {
            self.winner(usage, entries, setup.root(entries.first()?.queue))
        };
        Some(entries.remove(next?))
    }

    /// In each cohort the child wins that would have the lowest share with its own winner.
    fn winner(&self, usage: &Usage<'_>, entries: &[Entry], pool: usize) -> Option<usize> {
        let setup = usage.setup;
        if setup.is_queue(pool) {
            return entries.iter().position(|entry| entry.queue == pool);
        }
        let contest = |child: &usize| {
            let at = self.winner(usage, entries, *child)?;
            let entry = &entries[at];
            let requests =
                if entry.need == Need::Impossible { &[] } else { setup.requests(entry.workload) };
            let usage = usage.with(entry.queue, requests);
            let borrows = usage.borrows_any(*child, requests.iter().map(|(slot, _)| *slot));
            Some((
                (
                    !self.is_preferred(setup, entry),
                    borrows,
                    usage.share(*child),
                    self.age(entry.workload),
                ),
                at,
            ))
        };
        setup.pools[pool].children.iter().filter_map(contest).min().map(|(_, at)| at)
    }

    /// A head that cannot be admitted. If it could not get its quota back from whoever comes
    /// later in this cycle, that quota is set aside.
    fn pass_over(&mut self, usage: &mut Usage<'_>, entry: &Entry) {
        let (setup, queue) = (usage.setup, entry.queue);
        let exposed = setup.queues[queue].reclaim != Policy::Any || self.is_preferred(setup, entry);
        for &(slot, amount) in setup
            .requests(entry.workload)
            .iter()
            .filter(|_| exposed && entry.need != Need::Impossible)
        {
            let pool = &setup.pools[queue];
            let beyond = if entry.borrowing > 0 { pool.borrowing_limit[slot] } else { Some(0) };
            let room = beyond.map_or(amount, |beyond| {
                (pool.quota[slot] + beyond).saturating_sub(usage.of(queue, slot))
            });
            usage.add(queue, &[(slot, amount.min(room))]);
        }
        for other in alike(setup, entry.workload).filter(|_| !setup.queues[queue].strict) {
            if self.status[other] == Status::Queued {
                self.status[other] = Status::Parked;
            }
        }
    }
}

/// The workloads that Kueue takes to be equivalent to this one, itself included.
fn alike(setup: &Setup, workload: usize) -> impl Iterator<Item = usize> {
    (0..setup.workloads.len())
        .filter(move |other| setup.workloads[*other] == setup.workloads[workload])
}

fn end_of_its_priority(setup: &Setup, list: &[usize], workload: usize) -> usize {
    let priority = |workload: usize| setup.workloads[workload].priority;
    list.partition_point(|other| priority(*other) >= priority(workload))
}
