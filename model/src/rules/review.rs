//! Checks manifests part by part: with their own workloads or made-up ones, and then for a fix.

use std::net::SocketAddr;
use std::time::Instant;

use quiesce_api::manifest::{Located, Manifests, Workload};

use super::audit::{self, Observation};
use super::finding::{Actor, Answer, Finding, Fix, Review};
use super::missing::Unusable;
use super::name::Rules;
use super::part::Part;
use super::screen::{Outlook, Screen};
use super::survey::Wanted;
use super::timing::{self, Timing};
use super::trial::{self, Trial};
use super::{guarantees, kueue, own, timeline, volcano};
use crate::{Options, Property, Report, Subject, Verdict};

/// How many pairs of queues all parts together try, beyond those that each must.
const MOST_PAIRS: usize = 60;
/// How many changes a fix may have.
const MOST_CHANGES: usize = 3;
const KUEUE_RACES: &str = ", with at most one exit that races a batch of requeueing";

/// Checks manifests under some rules. `engine` is the scheduler that [`Rules::Quiesce`] stands
/// for. The time limit of `options` is for everything together; its properties are not used.
pub fn review<S: Subject>(
    manifests: &Manifests,
    rules: Rules,
    engine: &S,
    options: &Options,
) -> Result<Review, Unusable> {
    let (began, parts) = (Instant::now(), parts(manifests, rules)?);
    let pairs_each =
        MOST_PAIRS / parts.iter().filter(|part| part.peaceful.is_none()).count().max(1);
    let reviewer = Reviewer { rules, engine, options, began, pairs_each };
    let findings = parts.into_iter().map(|part| reviewer.finding(part));
    Ok(Review {
        rules,
        findings: findings.collect::<Result<_, _>>()?,
        warnings: guarantees::overdrawn(manifests, rules),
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
    Ok(rules.study(&part.manifests, None, Screen)?.0)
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

pub(super) struct Reviewer<'a, S> {
    pub rules: Rules,
    pub options: &'a Options,
    /// How many pairs of queues a survey may try.
    pub pairs_each: usize,
    engine: &'a S,
    began: Instant,
}

/// What a search of one part came to.
pub(super) struct Outcome {
    pub answer: Answer,
    pub covered: String,
    pub states: usize,
    /// The workloads of the one search that is worth showing.
    pub shown: Option<(Vec<Located<Workload>>, Report)>,
    pub timing: Option<Timing>,
}

impl Outcome {
    pub fn bare(answer: Answer) -> Self {
        Self { answer, covered: "nothing".into(), states: 0, shown: None, timing: None }
    }
}

impl<S: Subject> Reviewer<'_, S> {
    fn finding(&self, part: Part) -> Result<Finding, Unusable> {
        let Part { name, mut manifests, mut gaps, peaceful } = part;
        let made_up = manifests.workloads.is_empty();
        let Outcome { mut answer, covered, states, shown, mut timing } = match peaceful {
            Some(reason) => {
                gaps.iter_mut().for_each(|gap| gap.decisive = false);
                let covered = format!("no-livelock for any workloads, since {reason}");
                Outcome { covered, ..Outcome::bare(Answer::Holds) }
            }
            None if made_up => self.survey(&name, manifests.clone(), Wanted::Steady)?,
            None => self.search(&name, &manifests, self.options.cross_check)?,
        };

        let (mut scenario, mut timeline, mut fix, mut search) = (None, Vec::new(), None, None);
        if let Some((workloads, report)) = shown {
            manifests.workloads = workloads;
            let trial = Trial::new(&name, &manifests, self.rules, self.engine)?;
            if let Verdict::Violated(found) = &report.verdict {
                timeline = timeline::of(&trial, found)?;
                let is_loop = found.violation.property == Property::NoLivelock;
                if is_loop && self.rules != Rules::Quiesce {
                    if !made_up {
                        timing = self.timing(&manifests)?;
                    }
                    if !timing.as_ref().is_some_and(Timing::is_steady) {
                        answer = Answer::Inconclusive { because: self.doubt(&manifests)? };
                    }
                }
                fix = self.fix(&name, &manifests, made_up, MOST_CHANGES)?;
            }
            (scenario, search) = (Some(trial.scenario), Some(report));
        }

        gaps.sort();
        gaps.dedup();
        if gaps.iter().any(|gap| gap.decisive) && !matches!(answer, Answer::Inconclusive { .. }) {
            let found = if answer == Answer::Holds { "no violation" } else { "a violation" };
            let because =
                format!("{found} was found, but settings that are not modelled could change that");
            answer = Answer::Inconclusive { because };
        }
        let actors = manifests.workloads.iter().filter(|_| search.is_some());
        let mut workloads: Vec<_> =
            actors.map(|it| Actor::new(it, &manifests, self.rules)).collect();
        workloads.iter_mut().filter(|_| made_up).for_each(|actor| actor.origin = None);
        Ok(Finding {
            name,
            answer,
            covered,
            states,
            not_modelled: gaps,
            search,
            scenario,
            workloads,
            timeline,
            timing,
            fix,
        })
    }

    /// Why a loop for which no steady timing was found is no verdict.
    fn doubt(&self, manifests: &Manifests) -> Result<String, Unusable> {
        let scores = |version| volcano::saving_scores(manifests, version, self.deadline());
        let doubt = match self.rules.volcano().map(scores).transpose()?.flatten() {
            Some(node) => format!(
                "the scores of nodes are not modelled, and there is none if they favour the \
                 {node} node"
            ),
            None if self.out_of_time().is_some() => "no time was left to see if it lasts".into(),
            None => "it needs events to fall just so, and may die out by itself".into(),
        };
        Ok(format!("a loop was found, but {doubt}"))
    }

    /// Explores the workloads that the manifests have.
    pub fn search(
        &self,
        name: &str,
        manifests: &Manifests,
        cross_check: bool,
    ) -> Result<Outcome, Unusable> {
        let count = manifests.workloads.len();
        let covered = format!(
            "the {count} workload{} of the input, arriving in any order{}",
            if count == 1 { "" } else { "s" },
            if self.rules == Rules::Kueue0_19 { KUEUE_RACES } else { "" }
        );
        if let Some(because) = trial::too_large(manifests, self.rules) {
            return Ok(Outcome::bare(Answer::Inconclusive { because }));
        }
        let most_time =
            self.options.most_time.map(|most| most.saturating_sub(self.began.elapsed()));
        let options = Options { most_time, cross_check, ..self.options.clone() };
        let report = Trial::new(name, manifests, self.rules, self.engine)?.check(&options)?;
        let answer = match &report.verdict {
            Verdict::Holds => Answer::Holds,
            Verdict::Violated(_) => Answer::Violated,
            Verdict::Inconclusive { because } => {
                self.out_of_time().unwrap_or(Answer::Inconclusive { because: because.clone() })
            }
        };
        Ok(Outcome {
            answer,
            covered,
            states: report.states,
            shown: Some((manifests.workloads.clone(), report)),
            timing: None,
        })
    }

    pub fn screen(&self, manifests: &Manifests) -> Result<(Outlook, usize), Unusable> {
        self.rules.study(manifests, self.deadline(), Screen)
    }

    pub fn timing(&self, manifests: &Manifests) -> Result<Option<Timing>, Unusable> {
        timing::find(manifests, self.rules, self.deadline())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.most_time?)
    }

    pub fn out_of_states(&self, states: usize) -> Option<Answer> {
        let most = Some(self.options.most_states).filter(|most| states > *most)?;
        Some(Answer::Inconclusive {
            because: format!("the search stopped at its limit of {most} states"),
        })
    }

    pub fn out_of_time(&self) -> Option<Answer> {
        let most = self.options.most_time.filter(|most| self.began.elapsed() >= *most)?;
        Some(Answer::Inconclusive {
            because: format!("the search stopped at its limit of {most:?}"),
        })
    }

    /// The workloads of `failing` are those that break a property. If no single change will do, the
    /// mildest that ends their loop is kept, and a fix is sought for the loop that is left.
    fn fix(
        &self,
        name: &str,
        failing: &Manifests,
        made_up: bool,
        most_changes: usize,
    ) -> Result<Option<Fix>, Unusable> {
        let changes = match self.rules {
            Rules::Quiesce => Vec::new(),
            Rules::Kueue0_19 => kueue::changes(failing),
            Rules::Volcano1_10 | Rules::Volcano1_15 => volcano::changes(failing),
        };
        let mut partial = None;
        for change in changes.into_iter().take_while(|_| self.out_of_time().is_none()) {
            let mut changed = failing.clone();
            (change.apply)(&mut changed);
            if self.screen(&changed)?.0 == Outlook::Suspect
                || self.search(name, &changed, false)?.answer != Answer::Holds
            {
                continue;
            }
            let fix = Fix { origin: change.origin, change: change.text };
            let outcome = match made_up {
                true => self.survey(name, changed.clone(), Wanted::Any)?,
                false => return Ok(Some(fix)),
            };
            if outcome.answer == Answer::Holds {
                return Ok(Some(fix));
            }
            if let Some((workloads, _)) = outcome.shown.filter(|_| most_changes > 1) {
                changed.workloads = workloads;
                partial.get_or_insert((fix, changed));
            }
        }
        let Some((first, failing)) = partial else { return Ok(None) };
        let rest = self.fix(name, &failing, made_up, most_changes - 1)?;
        Ok(rest.map(|rest| Fix { origin: None, change: format!("{first}; and {rest}") }))
    }
}
