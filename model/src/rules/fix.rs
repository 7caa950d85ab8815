//! The mildest change of settings that passes the same check.

use quiesce_api::manifest::{Located, Manifests, Workload};

use super::finding::{Answer, Fix};
use super::missing::Unusable;
use super::name::Rules;
use super::reviewer::{Reviewer, Wanted};
use super::screen::Outlook;
use super::{kueue, volcano};
use crate::Subject;

/// How many changes a fix may have.
const MOST_CHANGES: usize = 3;

impl<S: Subject> Reviewer<'_, S> {
    /// `culprits` are the workloads that break a property, which may be made up.
    pub(super) fn fix(
        &self,
        name: &str,
        input: &Manifests,
        culprits: &[Located<Workload>],
    ) -> Result<Option<Fix>, Unusable> {
        self.mend(name, input, culprits, MOST_CHANGES)
    }

    /// If no single change will do, the mildest that ends this loop is kept, and a fix is sought
    /// for the loop that is left.
    fn mend(
        &self,
        name: &str,
        input: &Manifests,
        culprits: &[Located<Workload>],
        most_changes: usize,
    ) -> Result<Option<Fix>, Unusable> {
        let with_culprits = |manifests: &Manifests| {
            let mut manifests = manifests.clone();
            manifests.workloads = culprits.to_vec();
            manifests
        };
        let changes = match self.rules {
            Rules::Quiesce => Vec::new(),
            Rules::Kueue0_19 => kueue::changes(&with_culprits(input)),
            Rules::Volcano1_10 | Rules::Volcano1_15 => volcano::changes(&with_culprits(input)),
        };
        let mut partial = None;
        for change in changes.into_iter().take_while(|_| self.out_of_time().is_none()) {
            let mut changed = input.clone();
            (change.apply)(&mut changed);
            if self.screen(&with_culprits(&changed))?.0 == Outlook::Suspect {
                continue;
            }
            let fix = Fix { origin: change.origin, change: change.text };
            let outcome = self.judge(name, &changed, &[], Wanted::Any)?;
            if outcome.answer == Answer::Holds {
                return Ok(Some(fix));
            }
            let shown = outcome.shown.filter(|it| it.violation().is_some() && most_changes > 1);
            if let Some(shown) = shown {
                partial.get_or_insert((fix, changed, shown.manifests.workloads));
            }
        }
        let Some((first, changed, culprits)) = partial else { return Ok(None) };
        let rest = self.mend(name, &changed, &culprits, most_changes - 1)?;
        Ok(rest.map(|rest| Fix { origin: None, change: format!("{first}; and {rest}") }))
    }
}
