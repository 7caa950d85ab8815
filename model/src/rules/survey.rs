//! Queues that came without workloads: made-up sets are screened, and suspects go to the checker.

use std::num::NonZero;
use std::sync::atomic::Ordering;

use quiesce_api::GangId;
use quiesce_api::manifest::Manifests;

use super::finding::Answer;
use super::missing::Unusable;
use super::part::{Probes, Set};
use super::review::{Outcome, Reviewer};
use super::screen::Outlook;
use super::timing::Timing;
use super::{kueue, volcano};
use crate::Subject;

/// How many sets are screened before their suspects are looked at.
const BATCH: usize = 256;
/// After a loop that needs luck, this many more suspects are tried for one that does not.
const MOST_FURTHER: usize = 200;

/// Which loop ends a survey.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Any,
    Steady,
}

impl<S: Subject> Reviewer<'_, S> {
    /// Tries made-up sets of workloads: on every pair of queues those of two, then larger ones.
    pub(super) fn survey(
        &self,
        name: &str,
        mut manifests: Manifests,
        wanted: Wanted,
    ) -> Result<Outcome, Unusable> {
        let Probes { bounds, shortfall, mut sets } = match self.rules.volcano() {
            Some(version) => volcano::probes(&manifests, version, self.deadline()),
            None => kueue::probes(&manifests, self.pairs_each),
        };
        let (mut answer, mut tried, mut states) = (Answer::Holds, 0, 0);
        let (mut first_loop, mut further) = (None::<Outcome>, 0);
        'survey: loop {
            let mut batch: Vec<_> = sets.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            for (workload, number) in batch.iter_mut().flat_map(|set| set.iter_mut().zip(1..)) {
                workload.name = GangId::new(format!("{}-job{number}", workload.queue));
            }
            let outlooks = self.screen_all(&manifests, &batch)?;
            for (set, (outlook, count)) in batch.iter().zip(outlooks) {
                if let Some(stop) = self.out_of_time().or_else(|| self.out_of_states(states)) {
                    answer = stop;
                    break 'survey;
                }
                (tried, states) = (tried + 1, states + count);
                if outlook != Outlook::Suspect {
                    continue;
                }
                manifests.workloads = set.clone();
                let timing = if wanted == Wanted::Steady { self.timing(&manifests)? } else { None };
                let steady = timing.as_ref().is_some_and(Timing::is_steady);
                if first_loop.is_some() && !steady {
                    further += 1;
                    if further == MOST_FURTHER {
                        break 'survey;
                    }
                    continue;
                }
                let outcome = self.search(name, &manifests, false)?;
                states += outcome.states;
                if outcome.answer != Answer::Violated {
                    answer = answer.max(outcome.answer);
                    continue;
                }
                let how = if first_loop.is_some() { "loop by itself" } else { "fail" };
                let covered = format!(
                    "made-up workloads, of which set {tried} is the first to {how}: {bounds}"
                );
                first_loop = Some(Outcome { covered, timing, ..outcome });
                if steady || wanted == Wanted::Any {
                    break 'survey;
                }
            }
            self.options.progress.store(states as u64, Ordering::Relaxed);
        }
        if let Some(because) = shortfall {
            answer = answer.max(Answer::Inconclusive { because });
        }
        let covered = format!("no-livelock for {tried} made-up sets of workloads: {bounds}");
        let clean = Outcome { covered, ..Outcome::bare(answer) };
        Ok(Outcome { states, ..first_loop.unwrap_or(clean) })
    }

    /// Screens the sets on every core, and returns the results in their order.
    fn screen_all(&self, of: &Manifests, sets: &[Set]) -> Result<Vec<(Outlook, usize)>, Unusable> {
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(sets.len());
        // Neighbours cost about the same, so they are dealt out like cards.
        let share = |first: usize| {
            let mut manifests = of.clone();
            let screen = |set: &Set| {
                manifests.workloads.clone_from(set);
                self.screen(&manifests)
            };
            sets.iter().skip(first).step_by(threads).map(screen).collect::<Result<Vec<_>, _>>()
        };
        let shares: Result<Vec<_>, _> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|at| scope.spawn(move || share(at))).collect();
            let joined = workers.into_iter().map(|worker| worker.join());
            joined.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        let shares = shares?;
        Ok((0..sets.len()).map(|at| shares[at % threads][at / threads]).collect())
    }
}
