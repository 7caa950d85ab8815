//! Checks manifests partition by partition: with their own workloads and made-up ones, and then for
//! a fix.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use quiesce_api::manifest::{Manifests, Scope};

use super::analyzer::{Analyzer, Loops};
use super::outcome::{Outcome, Search};
use super::problem::{self, Problem};
use super::report::{Finding, QueueSummary, Review, WorkloadSummary, explanation};
use super::verdict::{self, Evidence};
use super::{Evictions, Rules, Unmodelled, Unusable, lints};
use crate::schedulers::drivers::Checkable;
use crate::schedulers::partition::Partition;
use crate::{Options, Subject};

/// What a review is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Whose rules.
    pub rules: Rules,
    /// Whether made-up workloads are tried besides the input's, under another scheduler's rules.
    pub makes_up: bool,
    /// When the time limit began to run.
    pub began: Instant,
}

impl Request {
    /// About the input's workloads and made-up ones, from now on.
    pub fn new(rules: Rules) -> Self {
        Self { rules, makes_up: true, began: Instant::now() }
    }
}

/// Checks manifests. `engine` is the scheduler that [`Rules::QUIESCE`] stands for. The time limit
/// of `options` is for everything together; its properties are not used.
pub fn review<S: Subject>(
    manifests: &Manifests,
    request: &Request,
    engine: &S,
    options: &Options,
) -> Result<Review, Unusable> {
    let Request { rules, makes_up, began } = *request;
    let partitions = rules.partitions(manifests)?;
    if !makes_up && !may_have_workloads(manifests) {
        return Err(Unusable::because("the input has no workload, and none is to be made up"));
    }
    let (makes_up, engine) = (makes_up && rules != Rules::QUIESCE, Arc::new(engine.clone()));
    Analyzer { rules, makes_up, engine, options, began }.review(manifests, partitions)
}

/// Serves Stateright's Explorer for the first set of queues that has workloads. `ready` is called
/// once the input has been found usable.
pub fn explore<S: Subject>(
    manifests: &Manifests,
    rules: Rules,
    engine: &S,
    address: SocketAddr,
    ready: impl FnOnce(&str),
) -> Result<(), Unusable> {
    let Partition { name, manifests, .. } = first_busy_partition(manifests, rules)?;
    let engine: Arc<dyn Checkable> = Arc::new(engine.clone());
    let problem = Problem::new(&name, &manifests, rules, &engine)?;
    ready(&name);
    problem.explore(address)
}

/// What becomes of evictions in the first set of queues that has workloads, under another
/// scheduler's rules. It takes a small part of the time of a [`review`].
pub fn search_without_lag(manifests: &Manifests, rules: Rules) -> Result<Evictions, Unusable> {
    let partition = first_busy_partition(manifests, rules)?;
    Ok(rules.model(&partition.manifests, None)?.search(usize::MAX).0)
}

pub(super) fn first_busy_partition(input: &Manifests, rules: Rules) -> Result<Partition, Unusable> {
    let busy = rules.partitions(input)?.into_iter().find(|it| !it.manifests.workloads.is_empty());
    let busy = busy.ok_or_else(|| Unusable::because("the input has no workload to explore"))?;
    match problem::too_large(&busy.manifests, rules) {
        Some(reason) => Err(Unusable::because(reason)),
        None => Ok(busy),
    }
}

fn may_have_workloads(input: &Manifests) -> bool {
    let is_of_workloads = |scope: &Scope| !matches!(scope, Scope::Cluster | Scope::Queue(_));
    !input.workloads.is_empty() || input.unread.iter().any(|it| is_of_workloads(&it.scope))
}

impl Analyzer<'_> {
    fn review(&self, input: &Manifests, partitions: Vec<Partition>) -> Result<Review, Unusable> {
        let findings = partitions.iter().map(|partition| self.finding(input, partition));
        Ok(Review {
            rules: self.rules,
            findings: findings.collect::<Result<_, _>>()?,
            warnings: lints::overcommitted_guarantees(input, self.rules),
            inventory: input.inventory.iter().map(Into::into).collect(),
        })
    }

    fn finding(&self, input: &Manifests, partition: &Partition) -> Result<Finding, Unusable> {
        let Partition { name, manifests, unmodelled, never_evicts } = partition;
        let outcome = match never_evicts {
            Some(why) => Outcome::holds(format!("no-livelock for any workloads, since {why}"), 0),
            None => self.check_all_workloads(name, manifests, unmodelled, Loops::Steady)?,
        };
        let evidence = match never_evicts {
            Some(_) if !input.may_be_rewritten(self.rules.dialect()) => Evidence::NothingEvicts,
            _ => outcome.evidence(),
        };
        let verdict = verdict::decide(&outcome.verdict, &evidence, unmodelled);
        let not_modelled = listed(unmodelled, &evidence);

        let Outcome { covered, states, search, timing, .. } = outcome;
        let mut finding = Finding::new(name.clone(), verdict, covered, states, not_modelled);
        let first_workload = manifests.workloads.first().map(|workload| &workload.origin);
        finding.origin = self.rules.scheduler.origin(manifests).or(first_workload).cloned();
        finding.timing = timing;
        if let Some(search) = search {
            self.describe(search, manifests, &mut finding)?;
        }
        Ok(finding)
    }

    /// Adds a search to a finding, with a sentence and a fix if it has a violation.
    fn describe(
        &self,
        search: Search,
        partition: &Manifests,
        finding: &mut Finding,
    ) -> Result<(), Unusable> {
        let (searched, rules) = (&search.manifests, self.rules);
        let problem = Problem::new(&finding.name, searched, rules, &self.engine)?;
        if let Some(found) = search.violation() {
            finding.explanation = Some(explanation::of(&problem, found)?);
            finding.fix = self.fix(&finding.name, partition, &searched.workloads)?;
        }
        finding.scenario = Some(problem.scenario);
        finding.queues = QueueSummary::of(searched, rules);
        for workload in &searched.workloads {
            let mut summary = WorkloadSummary::new(workload, searched, rules, &finding.queues);
            if search.is_made_up {
                summary.origin = None;
            }
            finding.workloads.push(summary);
            finding.full_workloads.push(workload.value.clone());
        }
        (finding.search, finding.timeline) = (Some(search.report), search.timeline);
        Ok(())
    }
}

/// Each setting once and in order, marked as decisive only if it is so for this evidence.
fn listed(unmodelled: &[Unmodelled], evidence: &Evidence) -> Vec<Unmodelled> {
    let mut settings = unmodelled.to_vec();
    for setting in &mut settings {
        setting.decisive = verdict::could_overturn(setting, evidence);
    }
    settings.sort();
    settings.dedup_by(|copy, kept| {
        let is_same = (&copy.origin, &copy.setting) == (&kept.origin, &kept.setting);
        kept.decisive |= is_same && copy.decisive;
        is_same
    });
    settings
}
