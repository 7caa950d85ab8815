//! The mildest change of settings that passes the same check.

use quiesce_api::manifest::Manifests;

use super::analyzer::{Analyzer, Loops};
use super::{Evictions, Fix, Unusable};
use crate::Verdict;
use crate::schedulers::workload_sets::WorkloadSet;

/// How many changes a fix may have.
const MOST_CHANGES: usize = 3;

/// What is left of the trouble after a change.
enum Remainder {
    Nothing,
    Violation(WorkloadSet),
    Inconclusive,
}

struct FixSearch<'a> {
    analyzer: &'a Analyzer,
    name: &'a str,
    /// The sets that have defeated some change. They are tried before a whole check is spent.
    counterexamples: Vec<WorkloadSet>,
}

fn with(manifests: &Manifests, workloads: &WorkloadSet) -> Manifests {
    let mut manifests = manifests.clone();
    manifests.workloads.clone_from(workloads);
    manifests
}

impl Analyzer {
    /// `violators` are the workloads that break a property, which may be made up.
    pub(super) fn fix(
        &self,
        name: &str,
        input: &Manifests,
        violators: &WorkloadSet,
    ) -> Result<Option<Fix>, Unusable> {
        FixSearch { analyzer: self, name, counterexamples: Vec::new() }.find(
            input,
            violators,
            MOST_CHANGES,
        )
    }
}

impl FixSearch<'_> {
    /// If no single change will do, the mildest that ends this loop is kept, and a fix is sought
    /// for the loop that is left.
    fn find(
        &mut self,
        input: &Manifests,
        violators: &WorkloadSet,
        most_changes: usize,
    ) -> Result<Option<Fix>, Unusable> {
        let analyzer = self.analyzer;
        let changes = analyzer.rules.scheduler.fixes(&with(input, violators));
        let mut partial = None;
        for change in changes.into_iter().take_while(|_| analyzer.out_of_time().is_none()) {
            let mut changed = input.clone();
            (change.apply)(&mut changed);
            if self.may_loop(&changed, violators)? {
                continue;
            }
            let fix = Fix { origin: change.origin, change: change.text };
            match self.remainder(&changed)? {
                Remainder::Nothing => return Ok(Some(fix)),
                Remainder::Violation(others) => _ = partial.get_or_insert((fix, changed, others)),
                Remainder::Inconclusive => {}
            }
        }
        let Some((first, changed, others)) = partial.filter(|_| most_changes > 1) else {
            return Ok(None);
        };
        let rest = self.find(&changed, &others, most_changes - 1)?;
        Ok(rest.map(|rest| Fix { origin: None, change: format!("{first}; and {rest}") }))
    }

    fn remainder(&mut self, changed: &Manifests) -> Result<Remainder, Unusable> {
        for set in &self.counterexamples {
            if self.may_loop(changed, set)? {
                return Ok(Remainder::Violation(set.clone()));
            }
        }
        let outcome = self.analyzer.check_all_workloads(self.name, changed, &[], Loops::Any)?;
        Ok(match outcome.search.filter(|search| search.violation().is_some()) {
            _ if outcome.verdict == Verdict::Holds => Remainder::Nothing,
            Some(search) => {
                self.counterexamples.push(search.manifests.workloads.clone());
                Remainder::Violation(search.manifests.workloads)
            }
            None => Remainder::Inconclusive,
        })
    }

    fn may_loop(&self, manifests: &Manifests, set: &WorkloadSet) -> Result<bool, Unusable> {
        Ok(self.analyzer.search_without_lag(&with(manifests, set))?.0 == Evictions::MaybeEndless)
    }
}
