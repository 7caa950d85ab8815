//! What Kueue remembers between cycles.

use std::collections::BTreeMap;

use super::quota::Grants;
use super::setup::Setup;
use crate::schedulers::choices::Choices;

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
    /// It was evicted, and nothing brings it back.
    Gone,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Queues {
    pub status: Vec<Status>,
    /// Times only ever order workloads of one priority, so these two lists are sorted by
    /// priority first, and then oldest first.
    pub created: Vec<usize>,
    pub admitted: Vec<usize>,
    pub grants: Grants,
    /// For each workload, for how many more batches an admission can fall in the same second as its
    /// own. Kueue's times count seconds, and it breaks their ties by UID.
    pub recent: Vec<u8>,
    /// For each ClusterQueue, the workload that last preempted and still waits.
    pub preemptor: Vec<Option<usize>>,
    /// For the workloads that have flavors left to try, where each of their demands goes on.
    pub scans: BTreeMap<usize, Vec<usize>>,
    /// For the workloads that have preempted on nodes, those that could stay and still do.
    pub spared: BTreeMap<usize, Vec<usize>>,
    /// Quota was released, so the parked workloads return with the next batch.
    pub released: bool,
}

impl Queues {
    pub fn new(setup: &Setup) -> Self {
        let status = vec![Status::Absent; setup.workloads.len()];
        Self {
            recent: vec![0; status.len()],
            status,
            created: Vec::new(),
            admitted: Vec::new(),
            grants: Grants::new(),
            preemptor: vec![None; setup.queues.len()],
            scans: BTreeMap::new(),
            spared: BTreeMap::new(),
            released: false,
        }
    }

    pub fn age(&self, workload: usize) -> Option<usize> {
        self.created.iter().position(|other| *other == workload)
    }

    pub fn scan(&self, workload: usize) -> &[usize] {
        self.scans.get(&workload).map_or(&[], Vec::as_slice)
    }

    /// The admitted workloads beside which the nodes are known to have room for this one.
    pub fn fitted_beside(&self, workload: usize) -> Option<&[usize]> {
        self.spared.get(&workload).map(Vec::as_slice)
    }

    /// Queues a workload that is new or has released its quota. It is parked at once if one of
    /// its like is.
    pub fn queue(&mut self, setup: &Setup, workload: usize) {
        let is_new = self.status[workload] == Status::Absent;
        if is_new {
            self.created.insert(end_of_its_priority(setup, &self.created, workload), workload);
        }
        self.released |= !is_new;
        self.admitted.retain(|other| *other != workload);
        for spared in self.spared.values_mut() {
            spared.retain(|other| *other != workload);
        }
        self.grants.remove(&workload);
        self.recent[workload] = 0;
        self.status[workload] = match equals(setup, workload).any(|it| self.is(it, Status::Parked))
        {
            _ if !is_new && !setup.workloads[workload].comes_back => Status::Gone,
            true => Status::Parked,
            false => Status::Queued,
        };
    }

    pub fn is(&self, workload: usize, status: Status) -> bool {
        self.status[workload] == status
    }

    /// Sets a workload aside, and its like with it.
    pub fn park(&mut self, setup: &Setup, workload: usize) {
        for equal in equals(setup, workload) {
            if self.is(equal, Status::Queued) {
                self.status[equal] = Status::Parked;
            }
        }
    }

    /// A batch of requeueing. It has a timer of its own, so it can fall between any two cycles.
    pub fn unpark(&mut self) {
        self.released = false;
        for left in &mut self.recent {
            *left = left.saturating_sub(1);
        }
        let parked = self.status.iter_mut().filter(|status| **status == Status::Parked);
        for status in parked {
            *status = Status::Queued;
        }
    }

    /// Batches are a second apart, so an admission can tie with any since the last but one.
    pub fn admit(
        &mut self,
        setup: &Setup,
        workload: usize,
        requests: Vec<(usize, u128)>,
        choices: &mut Choices,
    ) {
        let own = &setup.workloads[workload];
        let is_peer =
            |other: usize| other != workload && setup.workloads[other].priority == own.priority;
        let end = end_of_its_priority(setup, &self.admitted, workload);
        let may_tie = |other: &&usize| is_peer(**other) && self.recent[**other] > 0;
        let ties = self.admitted[..end].iter().rev().take_while(may_tie).count();
        let place = if ties == 0 { None } else { choices.any((end - ties..=end).collect()) };
        self.admitted.insert(place.unwrap_or(end), workload);
        self.status[workload] = Status::Admitted;
        let is_timed = !setup.is_abstract && (0..self.status.len()).any(is_peer);
        self.recent[workload] = if is_timed { 2 } else { 0 };
        self.preemptor[own.queue].take_if(|preemptor| *preemptor == workload);
        self.spared.remove(&workload);
        if requests != own.usual {
            self.grants.insert(workload, requests);
        }
    }

    /// Gives each workload the number at its position.
    pub fn renumber(&mut self, numbers: &[usize]) {
        fn rekey<T>(map: &mut BTreeMap<usize, T>, numbers: &[usize]) {
            *map = std::mem::take(map).into_iter().map(|(old, it)| (numbers[old], it)).collect();
        }
        let (status, recent) = (self.status.clone(), self.recent.clone());
        for (old, new) in numbers.iter().enumerate() {
            (self.status[*new], self.recent[*new]) = (status[old], recent[old]);
        }
        let lists =
            [&mut self.created, &mut self.admitted].into_iter().chain(self.spared.values_mut());
        for it in lists.flatten().chain(self.preemptor.iter_mut().flatten()) {
            *it = numbers[*it];
        }
        for spared in self.spared.values_mut() {
            spared.sort_unstable();
        }
        rekey(&mut self.grants, numbers);
        rekey(&mut self.scans, numbers);
        rekey(&mut self.spared, numbers);
    }

    /// Under `BestEffortFIFO`, a workload that has preempted stays at the head. What LocalQueues
    /// have used is not known, so where that counts, the head of any of them may be first.
    pub fn head(&self, setup: &Setup, queue: usize, choices: &mut Choices) -> Option<usize> {
        let waits = |w: &usize| setup.workloads[*w].queue == queue && self.is(*w, Status::Queued);
        let sticky = self.preemptor[queue].filter(|_| !setup.queues[queue].strict);
        let mut line = sticky.into_iter().chain(self.created.iter().copied()).filter(waits);
        if !setup.queues[queue].by_usage {
            return line.next();
        }
        let mut heads = BTreeMap::new();
        for workload in line {
            heads.entry(setup.workloads[workload].local_queue).or_insert(workload);
        }
        choices.any(heads.into_values().collect())
    }
}

/// The workloads that Kueue takes to be equivalent to this one, itself included.
fn equals(setup: &Setup, workload: usize) -> impl Iterator<Item = usize> {
    let first_equal = setup.workloads[workload].first_equal;
    (first_equal..setup.workloads.len())
        .filter(move |other| setup.workloads[*other].first_equal == first_equal)
}

fn end_of_its_priority(setup: &Setup, list: &[usize], workload: usize) -> usize {
    let priority = |workload: usize| setup.workloads[workload].priority;
    list.partition_point(|other| priority(*other) >= priority(workload))
}
