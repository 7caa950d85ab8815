//! The mildest change of settings that passes the same check.

use quiesce_api::manifest::Manifests;

use super::finding::{Answer, Fix};
use super::missing::Unusable;
use super::name::Rules;
use super::part::Set;
use super::reviewer::{Reviewer, Wanted};
use super::screen::Outlook;
use super::{kueue, volcano};
use crate::Subject;

/// How many changes a fix may have.
const MOST_CHANGES: usize = 3;

/// What is left of the trouble after a change.
enum Left {
    Nothing,
    Culprits(Set),
    Doubt,
}

struct Search<'a, S> {
    reviewer: &'a Reviewer<'a, S>,
    name: &'a str,
    /// The sets that have defeated some change. They are tried before a whole check is spent.
    known: Vec<Set>,
}

fn with(manifests: &Manifests, workloads: &Set) -> Manifests {
    let mut manifests = manifests.clone();
    manifests.workloads.clone_from(workloads);
    manifests
}

impl<S: Subject> Reviewer<'_, S> {
    /// `culprits` are the workloads that break a property, which may be made up.
    pub(super) fn fix(
        &self,
        name: &str,
        input: &Manifests,
        culprits: &Set,
    ) -> Result<Option<Fix>, Unusable> {
        Search { reviewer: self, name, known: Vec::new() }.mend(input, culprits, MOST_CHANGES)
    }
}

impl<S: Subject> Search<'_, S> {
    /// If no single change will do, the mildest that ends this loop is kept, and a fix is sought
    /// for the loop that is left.
    fn mend(
        &mut self,
        input: &Manifests,
        culprits: &Set,
        most_changes: usize,
    ) -> Result<Option<Fix>, Unusable> {
        let reviewer = self.reviewer;
        let changes = match reviewer.rules {
            Rules::Quiesce => Vec::new(),
            Rules::Kueue0_19 => kueue::changes(&with(input, culprits)),
            Rules::Volcano1_10 | Rules::Volcano1_15 => volcano::changes(&with(input, culprits)),
        };
        let mut partial = None;
        for change in changes.into_iter().take_while(|_| reviewer.out_of_time().is_none()) {
            let mut changed = input.clone();
            (change.apply)(&mut changed);
            if self.may_loop(&changed, culprits)? {
                continue;
            }
            let fix = Fix { origin: change.origin, change: change.text };
            match self.left(&changed)? {
                Left::Nothing => return Ok(Some(fix)),
                Left::Culprits(others) => _ = partial.get_or_insert((fix, changed, others)),
                Left::Doubt => {}
            }
        }
        let Some((first, changed, others)) = partial.filter(|_| most_changes > 1) else {
            return Ok(None);
        };
        let rest = self.mend(&changed, &others, most_changes - 1)?;
        Ok(rest.map(|rest| Fix { origin: None, change: format!("{first}; and {rest}") }))
    }

    fn left(&mut self, changed: &Manifests) -> Result<Left, Unusable> {
        for set in &self.known {
            if self.may_loop(changed, set)? {
                return Ok(Left::Culprits(set.clone()));
            }
        }
        let outcome = self.reviewer.judge(self.name, changed, &[], Wanted::Any)?;
        Ok(match outcome.shown.filter(|shown| shown.violation().is_some()) {
            _ if outcome.answer == Answer::Holds => Left::Nothing,
            Some(shown) => {
                self.known.push(shown.manifests.workloads.clone());
                Left::Culprits(shown.manifests.workloads)
            }
            None => Left::Doubt,
        })
    }

    fn may_loop(&self, manifests: &Manifests, set: &Set) -> Result<bool, Unusable> {
        Ok(self.reviewer.screen(&with(manifests, set))?.0 == Outlook::Suspect)
    }
}
