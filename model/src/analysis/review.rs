//! Checks manifests partition by partition: with their own workloads and made-up ones, and then for
//! a fix.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::manifest::{Manifests, Scope};

use super::analyzer::{Analyzer, Loops};
use super::outcome::{Outcome, Search};
use super::problem::{self, Problem};
use super::report::{Finding, QueueSummary, Review, WorkloadSummary, explanation};
use super::verdict::{self, Evidence};
use super::{Evictions, Rules, Unmodelled, Unusable, lints};
use crate::schedulers::drivers::Checkable;
use crate::schedulers::partition::Partition;
use crate::{Options, Subject, before_deadline};

/// How long past the time limit a partition's check has to end by itself, before it is left behind.
const GRACE: Duration = Duration::from_secs(1);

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
    let analyzer = Analyzer { rules, makes_up, engine, options: options.clone(), began };
    Ok(Review {
        rules,
        findings: analyzer.findings(partitions, manifests.may_be_rewritten(rules.dialect()))?,
        warnings: lints::overcommitted_guarantees(manifests, rules),
        inventory: manifests.inventory.iter().map(Into::into).collect(),
    })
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

impl Analyzer {
    /// One for each partition. `is_open` says that something unread may change the settings.
    fn findings(self, partitions: Vec<Partition>, is_open: bool) -> Result<Vec<Finding>, Unusable> {
        let (analyzer, partitions) = (Arc::new(self), Arc::new(partitions));
        let deadline = analyzer.deadline().and_then(|it| it.max(Instant::now()).checked_add(GRACE));
        let (worker, all) = (analyzer.clone(), partitions.clone());
        let reports = before_deadline(deadline, move |report| {
            for (at, partition) in all.iter().enumerate() {
                let checked = worker.check(partition, is_open, |it| _ = report(Ok((at, it))));
                if let Err(unusable) = checked {
                    report(Err(unusable));
                    return;
                }
                if worker.out_of_time().is_some() {
                    return;
                }
            }
        });
        let mut found = reports.into_iter().collect::<Result<BTreeMap<_, _>, _>>()?;
        let finding = |(at, partition)| match found.remove(&at) {
            Some(finding) => Ok(finding),
            None => analyzer.finding(partition, is_open, analyzer.without_search(partition)),
        };
        partitions.iter().enumerate().map(finding).collect()
    }

    /// Reports a finding as soon as there is one, and again once it has a fix.
    fn check(
        &self,
        partition: &Partition,
        is_open: bool,
        report: impl Fn(Finding),
    ) -> Result<(), Unusable> {
        let Partition { name, manifests, unmodelled, never_evicts } = partition;
        let outcome = match never_evicts {
            Some(_) => self.without_search(partition),
            None => self.check_all_workloads(name, manifests, unmodelled, Loops::Steady)?,
        };
        let violated = outcome.search.as_ref().filter(|search| search.violation().is_some());
        let violators = violated.map(|search| search.manifests.workloads.clone());
        let mut finding = self.finding(partition, is_open, outcome)?;
        if let Some(violators) = violators {
            report(finding.clone());
            finding.fix = self.fix(name, manifests, &violators)?;
        }
        report(finding);
        Ok(())
    }

    /// What can be said of a partition that needs no search, or that no time is left for.
    fn without_search(&self, partition: &Partition) -> Outcome {
        match partition.never_evicts {
            Some(why) => Outcome::holds(format!("no-livelock for any workloads, since {why}"), 0),
            None => Outcome {
                verdict: self.out_of_time().expect("only the time limit skips a search"),
                ..Outcome::holds("nothing".into(), 0)
            },
        }
    }

    fn finding(
        &self,
        partition: &Partition,
        is_open: bool,
        outcome: Outcome,
    ) -> Result<Finding, Unusable> {
        let Partition { name, manifests, unmodelled, never_evicts } = partition;
        let evidence = match never_evicts {
            Some(_) if !is_open => Evidence::NothingEvicts,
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
            self.describe(search, &mut finding)?;
        }
        Ok(finding)
    }

    /// Adds a search to a finding, with a sentence if it has a violation.
    fn describe(&self, search: Search, finding: &mut Finding) -> Result<(), Unusable> {
        let (searched, rules) = (&search.manifests, self.rules);
        let problem = Problem::new(&finding.name, searched, rules, &self.engine)?;
        if let Some(found) = search.violation() {
            finding.explanation = Some(explanation::of(&problem, found)?);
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
