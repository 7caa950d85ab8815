//! Checks manifests part by part: with their own workloads and made-up ones, and then for a fix.

use std::net::SocketAddr;
use std::time::Instant;

use quiesce_api::manifest::{Dialect, Manifests, Origin, Scope};

use super::audit::{self, Observation};
use super::finding::{Actor, Answer, Finding, Quotas, Review};
use super::gap::Gap;
use super::missing::Unusable;
use super::name::Rules;
use super::outcome::Outcome;
use super::part::Part;
use super::reviewer::{Reviewer, Wanted};
use super::screen::{Outlook, Screen};
use super::trial::{self, Trial};
use super::{guarantees, kueue, own, volcano, why};
use crate::{Options, Subject};

/// The input's workloads are checked first if they are no more than this, which takes moments.
const FEW: usize = 6;

/// What a review is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// Whose rules.
    pub rules: Rules,
    /// Whether made-up workloads are tried besides the input's, under another scheduler's rules.
    pub makes_up: bool,
    /// When the time limit began to run.
    pub began: Instant,
}

impl Question {
    /// About the input's workloads and made-up ones, from now on.
    pub fn new(rules: Rules) -> Self {
        Self { rules, makes_up: true, began: Instant::now() }
    }
}

/// Checks manifests. `engine` is the scheduler that [`Rules::Quiesce`] stands for. The time limit
/// of `options` is for everything together; its properties are not used.
pub fn review<S: Subject>(
    manifests: &Manifests,
    question: &Question,
    engine: &S,
    options: &Options,
) -> Result<Review, Unusable> {
    let Question { rules, makes_up, began } = *question;
    let parts = parts(manifests, rules)?;
    let is_of_workloads = |scope: &Scope| !matches!(scope, Scope::Cluster | Scope::Queue(_));
    if !makes_up
        && manifests.workloads.is_empty()
        && !manifests.unread.iter().any(|unread| is_of_workloads(&unread.scope))
    {
        return Err(Unusable::because("the input has no workload, and none is to be made up"));
    }
    let makes_up = makes_up && rules != Rules::Quiesce;
    let reviewer = Reviewer { rules, makes_up, engine, options, began };
    let dialect = if rules == Rules::Kueue0_19 { Dialect::Kueue } else { Dialect::Volcano };
    let is_final = !manifests.may_be_rewritten(dialect);
    let findings = parts.into_iter().map(|part| reviewer.finding(part, is_final));
    Ok(Review {
        rules,
        findings: findings.collect::<Result<_, _>>()?,
        warnings: guarantees::overdrawn(manifests, rules),
        inventory: manifests.inventory.iter().map(Into::into).collect(),
    })
}

/// Serves Stateright's Explorer for the first part of the manifests that has workloads. `ready`
/// is called once the input has been found usable.
pub fn explore<S: Subject>(
    manifests: &Manifests,
    rules: Rules,
    engine: &S,
    address: SocketAddr,
    ready: impl FnOnce(&str),
) -> Result<(), Unusable> {
    let part = first_busy_part(manifests, rules)?;
    let trial = Trial::new(&part.name, &part.manifests, rules, engine)?;
    ready(&part.name);
    trial.explore(address)
}

/// Screens the first part of the manifests that has workloads, under another scheduler's rules.
/// It takes a small part of the time of a [`review`].
pub fn outlook(manifests: &Manifests, rules: Rules) -> Result<Outlook, Unusable> {
    let part = first_busy_part(manifests, rules)?;
    Ok(rules.study(&part.manifests, None, Screen::FULL)?.0)
}

/// Holds another scheduler's rules to what it was seen to do with the first part of the manifests
/// that has workloads. Returns the position of the first observation that they do not allow.
pub fn audit(
    manifests: &Manifests,
    rules: Rules,
    history: &[Observation],
) -> Result<Option<usize>, Unusable> {
    audit::first_departure(first_busy_part(manifests, rules)?.manifests, rules, history)
}

fn first_busy_part(manifests: &Manifests, rules: Rules) -> Result<Part, Unusable> {
    let part =
        parts(manifests, rules)?.into_iter().find(|part| !part.manifests.workloads.is_empty());
    let part = part.ok_or_else(|| Unusable::because("the input has no workload to explore"))?;
    trial::too_large(&part.manifests, rules).map_or(Ok(part), |why| Err(Unusable::because(why)))
}

fn parts(manifests: &Manifests, rules: Rules) -> Result<Vec<Part>, Unusable> {
    match (rules, rules.volcano()) {
        (_, Some(version)) => Ok(vec![volcano::part(manifests, version)?]),
        (Rules::Kueue0_19, _) => kueue::parts(manifests),
        _ => Ok(vec![own::part(manifests)?]),
    }
}

fn first_origin(part: &Manifests, rules: Rules) -> Option<&Origin> {
    let queue = match rules {
        Rules::Quiesce => part.queues.first().map(|queue| &queue.origin),
        Rules::Kueue0_19 => part.kueue.queues.first().map(|queue| &queue.origin),
        _ => part.volcano.config.as_ref().map(|config| &config.origin),
    };
    queue.or(part.workloads.first().map(|workload| &workload.origin))
}

impl<S: Subject> Reviewer<'_, S> {
    /// `is_final` tells that nothing unread may add queues or change their settings.
    fn finding(&self, part: Part, is_final: bool) -> Result<Finding, Unusable> {
        let Part { name, manifests, mut gaps, peaceful } = part;
        let mut outcome = match peaceful {
            Some(reason) => {
                gaps.iter_mut().for_each(|gap| gap.decisive &= !is_final);
                Outcome::holds(format!("no-livelock for any workloads, since {reason}"), 0)
            }
            None => self.judge(&name, &manifests, &gaps, Wanted::Steady)?,
        };
        let is_shown = outcome.violation().is_some();
        let cast = outcome.cast();
        let is_decisive = |gap: &Gap| if is_shown { gap.may_undo(&cast) } else { gap.may_hide() };
        gaps.iter_mut().for_each(|gap| gap.decisive = is_decisive(gap));
        gaps.sort();
        gaps.dedup_by(|a, b| (&a.origin, &a.setting) == (&b.origin, &b.setting));
        if gaps.iter().any(|gap| gap.decisive) && !outcome.is_inconclusive() {
            let found = if is_shown { "a violation" } else { "no violation" };
            let because =
                format!("{found} was found, but settings that are not modelled could change that");
            outcome.answer = Answer::Inconclusive { because };
        }

        let Outcome { answer, covered, states, shown, timing } = outcome;
        let origin = first_origin(&manifests, self.rules).cloned();
        let mut finding =
            Finding { origin, timing, ..Finding::new(name, answer, covered, states, gaps) };
        let Some(shown) = shown else { return Ok(finding) };
        let (played, rules) = (&shown.manifests, self.rules);
        let trial = Trial::new(&finding.name, played, rules, self.engine)?;
        if let Some(found) = shown.violation() {
            finding.why = Some(why::sentence(&trial, found, played, rules)?);
            finding.fix = self.fix(&finding.name, &manifests, &played.workloads)?;
        }
        finding.queues = Quotas::of(played, rules);
        for workload in &played.workloads {
            let mut actor = Actor::new(workload, played, rules, &finding.queues);
            actor.origin.take_if(|_| shown.is_made_up);
            finding.workloads.push(actor);
        }
        finding.cast = shown.manifests.workloads.into_iter().map(|it| it.value).collect();
        (finding.scenario, finding.timeline) = (Some(trial.scenario), shown.timeline);
        Ok(Finding { search: Some(shown.report), ..finding })
    }

    /// The input's workloads and made-up ones. A violation that no gap could undo ends it.
    pub(super) fn judge(
        &self,
        name: &str,
        manifests: &Manifests,
        gaps: &[Gap],
        wanted: Wanted,
    ) -> Result<Outcome, Unusable> {
        let given = || self.given(name, manifests, wanted);
        let made_up = || self.made_up(name, manifests, wanted);
        let (first, second): (&dyn Fn() -> _, &dyn Fn() -> _) = match manifests.workloads.len() {
            _ if !self.makes_up => return given(),
            0 => return made_up(),
            1..=FEW => (&given, &made_up),
            _ => (&made_up, &given),
        };
        let is_sure = |outcome: &Outcome| {
            outcome.answer == Answer::Violated
                && !gaps.iter().any(|it| it.may_undo(&outcome.cast()))
        };
        let first = first()?;
        if is_sure(&first) {
            return Ok(first);
        }
        let second = second()?;
        Ok(if is_sure(&second) { second } else { first.and(second) })
    }
}
