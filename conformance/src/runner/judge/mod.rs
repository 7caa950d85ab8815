//! Judging a history after the run.

mod cluster;
mod evictions;
mod pipe;
mod progress;

use super::{Judgement, Unsupported};
use crate::trace::{History, Observed};

impl History {
    /// Judges what can be observed in it.
    ///
    /// A runner can judge a cluster's history as it grows, with `cut_short` set, and stop at the
    /// first failure: a loop fails once it has been seen often enough.
    pub fn judge(&self) -> Judgement {
        let lacks = self.trace.lacks(&self.scheduler);
        match &self.observed {
            _ if !lacks.is_empty() => {
                Judgement::unsupported(&self.trace, Unsupported::Features(lacks))
            }
            Observed::Pipe(round_trips) => pipe::judge(self, round_trips),
            Observed::Cluster(entries) => cluster::judge(self, entries),
        }
    }
}
