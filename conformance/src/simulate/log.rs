//! What happens to each job in a replay.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Waiting,
    Running,
    /// Evicted, and still on its nodes.
    Terminating,
}

/// What has happened to one job.
#[derive(Clone, Default)]
pub(super) struct Record {
    /// Those that are over.
    phases: Vec<(Phase, Range<Millis>)>,
    /// The work that its checkpoints hold.
    pub saved: Millis,
    /// The work that evictions undid.
    pub unsaved: Millis,
    pub evictions: u64,
    pub finished: bool,
}

/// Jobs are named by their position in the trace.
pub(super) struct Log {
    pub records: Vec<Record>,
    /// The phase of each job that exists, and when that began.
    pub present: BTreeMap<usize, (Phase, Millis)>,
    pub now: Millis,
    last_finish: Millis,
    /// How many actions on pods were judged.
    pub actions: u64,
}

impl Log {
    pub fn new(jobs: usize) -> Self {
        let records = vec![Record::default(); jobs];
        Self { records, present: BTreeMap::new(), now: 0, last_finish: 0, actions: 0 }
    }

    pub fn phase(&self, job: usize) -> Option<Phase> {
        self.present.get(&job).map(|(phase, _)| *phase)
    }

    pub fn count(&self, phase: Phase) -> usize {
        self.present.values().filter(|it| it.0 == phase).count()
    }

    /// The last moment at which a job existed.
    pub fn end(&self) -> Millis {
        if self.present.is_empty() { self.last_finish } else { self.now }
    }

    /// A job's phases up to now.
    pub fn phases(&self, job: usize) -> impl Iterator<Item = (Phase, Range<Millis>)> {
        let current = self.present.get(&job).map(|(phase, since)| (*phase, *since..self.now));
        self.records[job].phases.iter().cloned().chain(current.filter(|it| !it.1.is_empty()))
    }

    /// Ends the job's phase, and says how long that lasted.
    fn leave(&mut self, job: usize) -> Millis {
        let left = self.present.remove(&job).filter(|(_, since)| *since < self.now);
        let Some((phase, since)) = left else { return 0 };
        self.records[job].phases.push((phase, since..self.now));
        self.now - since
    }

    pub fn enter(&mut self, job: usize, phase: Phase) {
        self.leave(job);
        self.present.insert(job, (phase, self.now));
    }

    pub fn evict(&mut self, job: usize, checkpoint: Option<Millis>) {
        let ran = self.leave(job);
        let unsaved = checkpoint.map_or(ran, |every| ran % every.max(1));
        let record = &mut self.records[job];
        record.evictions += 1;
        record.unsaved += unsaved;
        record.saved += ran - unsaved;
        self.enter(job, Phase::Terminating);
    }

    pub fn finish(&mut self, job: usize) {
        self.leave(job);
        self.records[job].finished = true;
        self.last_finish = self.now;
    }
}
