//! Many small sets of workloads: each is screened, and suspects go to the checker.

use std::sync::atomic::Ordering;

use quiesce_api::GangId;
use quiesce_api::manifest::Manifests;

use super::finding::Answer;
use super::missing::Unusable;
use super::outcome::Outcome;
use super::part::{Probes, Set};
use super::reviewer::{Reviewer, Wanted};
use super::screen::Outlook;
use super::{kueue, parallel, volcano};
use crate::Subject;

/// How many sets are screened before their suspects are looked at.
const BATCH: usize = 256;
/// After a loop that needs luck, this many more suspects are tried for one that does not.
const MOST_FURTHER: usize = 200;

impl<S: Subject> Reviewer<'_, S> {
    pub(super) fn made_up(
        &self,
        name: &str,
        manifests: &Manifests,
        wanted: Wanted,
    ) -> Result<Outcome, Unusable> {
        let mut queues = manifests.clone();
        queues.workloads.clear();
        queues.foreign.clear();
        let probes = match self.rules.volcano() {
            Some(version) => volcano::probes(&queues, version, self.deadline()),
            None => kueue::probes(&queues, self.deadline()),
        };
        let named = |mut set: Set| {
            for (workload, number) in set.iter_mut().zip(1..) {
                workload.name = GangId::new(format!("{}-job{number}", workload.queue));
            }
            set
        };
        let probes = Probes {
            bounds: format!("made-up sets of workloads: {}", probes.bounds),
            sets: Box::new(probes.sets.map(named)),
            ..probes
        };
        let mut outcome = self.survey(name, &queues, probes, wanted)?;
        outcome.shown.iter_mut().for_each(|shown| shown.is_made_up = true);
        Ok(outcome)
    }

    /// Puts each set in the place of the workloads, until one has a violation that is wanted.
    pub(super) fn survey(
        &self,
        name: &str,
        manifests: &Manifests,
        Probes { bounds, shortfall, mut sets }: Probes,
        wanted: Wanted,
    ) -> Result<Outcome, Unusable> {
        let mut manifests = manifests.clone();
        let (mut answer, mut tried, mut states) = (Answer::Holds, 0, 0);
        let (mut found, mut further) = (None::<Outcome>, 0);
        'survey: loop {
            let batch: Vec<_> = sets.by_ref().take(BATCH).collect();
            if let Some(stop) = self.out_of_time() {
                answer = stop;
                break;
            } else if batch.is_empty() {
                break;
            }
            let screen = |manifests: &mut Manifests, set: &Set| {
                manifests.workloads.clone_from(set);
                self.screen(manifests)
            };
            let outlooks = parallel::map_with(&batch, || manifests.clone(), screen);
            for (set, outlook) in batch.into_iter().zip(outlooks) {
                let (outlook, count) = outlook?;
                if let Some(stop) = self.out_of_time().or_else(|| self.out_of_states(states)) {
                    answer = stop;
                    break 'survey;
                }
                (tried, states) = (tried + 1, states + count);
                if outlook != Outlook::Suspect {
                    continue;
                }
                manifests.workloads = set;
                if found.is_some() && !self.is_steady(&manifests)? {
                    further += 1;
                    if further == MOST_FURTHER {
                        break 'survey;
                    }
                    continue;
                }
                let outcome = self.examine(name, &manifests, false, wanted)?;
                states += outcome.states;
                if outcome.violation().is_none() {
                    answer = answer.max(outcome.answer);
                    continue;
                }
                let how = if found.is_some() { "loop by itself" } else { "fail" };
                let covered = format!("{bounds}, of which set {tried} is the first to {how}");
                if found.insert(Outcome { covered, ..outcome }).answer == Answer::Violated {
                    break 'survey;
                }
            }
            self.options.progress.store(states as u64, Ordering::Relaxed);
        }
        if let Some(because) = shortfall.filter(|_| answer == Answer::Holds) {
            answer = Answer::Inconclusive { because };
        }
        let clean =
            Outcome { answer, ..Outcome::holds(format!("no-livelock for {tried} {bounds}"), 0) };
        Ok(Outcome { states, ..found.unwrap_or(clean) })
    }
}
