//! Whether the rules allow what a real scheduler was seen to do.
//!
//! They do if there is a run of theirs that hears the same outside changes in the same order and
//! makes exactly the same writes, each no sooner than what it rests on, and that has nothing left
//! to do wherever the real one rested.

use std::collections::BTreeSet;

use foldhash::{HashSet, HashSetExt};

use crate::schedulers::model::{CycleOutcome, Granularity, Model, PodIndex, Update, Write};
use crate::schedulers::unusable::Unusable;

/// What happens outside the scheduler.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    Submit(usize),
    Create(PodIndex),
    Exit(PodIndex),
    Restart(usize),
    /// The scheduler has seen everything, and does nothing more.
    Rest,
    End,
}

/// What was seen on a cluster, with each observation's position. The last change is the end.
#[derive(Default)]
pub(crate) struct History {
    pub changes: Vec<(usize, Change)>,
    pub writes: Vec<(usize, Write)>,
}

/// One attempt to explain it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Attempt<S> {
    state: S,
    applied: usize,
    explained: Vec<bool>,
    /// A workload can be evicted before its Job has reacted to the admission. Nothing then shows,
    /// and its quota comes back at once.
    unseen_admissions: BTreeSet<PodIndex>,
}

impl History {
    pub(super) fn first_departure<M: Model>(&self, model: &M) -> Result<Option<usize>, Unusable> {
        let explained = vec![false; self.writes.len()];
        let first =
            Attempt { state: model.start(), applied: 0, explained, unseen_admissions: [].into() };
        let (mut open, mut known, mut furthest) = (vec![first], HashSet::new(), 0);
        while let Some(attempt) = open.pop() {
            let (at, change) = self.changes[attempt.applied];
            let unexplained = self.writes.iter().zip(&attempt.explained).find(|(_, done)| !**done);
            let unexplained = unexplained.map_or(usize::MAX, |((at, _), _)| *at);
            furthest = furthest.max(at.min(unexplained));
            let mut next = self.decisions(model, &attempt);
            // A write that was seen before a change cannot rest on it.
            if at < unexplained && attempt.unseen_admissions.is_empty() {
                if change == Change::End {
                    return Ok(None);
                }
                next.extend(apply(model, &attempt, change));
            }
            open.extend(next.into_iter().filter(|next| known.insert(next.clone())));
        }
        match model.truncation().happened() {
            true => {
                Err(Unusable::because("a single decision had too many outcomes to try them all"))
            }
            false => Ok(Some(furthest)),
        }
    }

    fn decisions<M: Model>(&self, model: &M, from: &Attempt<M::State>) -> Vec<Attempt<M::State>> {
        let mut next = Vec::new();
        if model.awaits_requeue(&from.state) {
            let mut attempt = from.clone();
            model.unpark(&mut attempt.state);
            next.push(attempt);
        }
        for CycleOutcome { writes, after } in model.cycle_outcomes(&from.state) {
            let mut attempts = vec![Attempt { state: after, ..from.clone() }];
            for write in writes {
                attempts = attempts.iter().flat_map(|it| self.explain::<M>(it, write)).collect();
            }
            next.extend(attempts);
        }
        for pod in model.leaving(&from.state) {
            let mut attempt = from.clone();
            if attempt.unseen_admissions.remove(&pod) {
                model.exit(&mut attempt.state, pod);
                next.push(attempt);
            }
        }
        next
    }

    /// A write must be the next one seen about its pod, and come before the next rest.
    fn explain<M: Model>(&self, from: &Attempt<M::State>, write: Write) -> Vec<Attempt<M::State>> {
        let mut next = Vec::new();
        // A history does not show claimants.
        let write = if let Write::Evict(pod, _) = write { Write::Evict(pod, None) } else { write };
        match write {
            Write::Evict(pod, _) if from.unseen_admissions.contains(&pod) => {
                return vec![from.clone()];
            }
            Write::Bind(pod, _) if M::GRANULARITY == Granularity::Workloads => {
                next.push(Attempt {
                    unseen_admissions: &from.unseen_admissions | &[pod].into(),
                    ..from.clone()
                });
            }
            _ => {}
        }
        let about = |write: Write| match write {
            Write::Enqueue(workload) => Err(workload),
            Write::Bind(pod, _) | Write::Evict(pod, _) => Ok(pod),
        };
        let rest = self.changes[from.applied..].iter().find(|(_, change)| *change == Change::Rest);
        let open = |at: &usize| !from.explained[*at] && about(self.writes[*at].1) == about(write);
        if let Some(at) = (0..self.writes.len()).find(open)
            && self.writes[at].1 == write
            && rest.is_none_or(|(rest, _)| self.writes[at].0 < *rest)
        {
            let mut attempt = from.clone();
            attempt.explained[at] = true;
            next.push(attempt);
        }
        next
    }
}

fn apply<M: Model>(
    model: &M,
    from: &Attempt<M::State>,
    change: Change,
) -> Option<Attempt<M::State>> {
    let mut next = Attempt { applied: from.applied + 1, ..from.clone() };
    let state = &mut next.state;
    match change {
        Change::Submit(new) if !model.has_workload(state, new) => {
            model.observe(state, Update::Submitted(new))
        }
        Change::Create(pod) if model.missing_pods(state).contains(&pod) => {
            model.observe(state, Update::Created(pod))
        }
        Change::Exit(pod) if model.leaving(state).contains(&pod) => model.exit(state, pod),
        Change::Restart(of) if model.pending_restarts(state).contains(&of) => {
            model.restart(state, of)
        }
        Change::Rest if rests(model, state) => {}
        _ => return None,
    }
    Some(next)
}

fn rests<M: Model>(model: &M, state: &M::State) -> bool {
    !model.awaits_requeue(state)
        && model.cycle_outcomes(state).iter().any(|outcome| outcome.after == *state)
}
