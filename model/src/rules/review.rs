//! Checks manifests part by part: with their own workloads or made-up ones, and then for a fix.

use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::Instant;

use quiesce_api::GangId;
use quiesce_api::manifest::{Located, Manifests, Workload};

use super::finding::{Actor, Answer, Finding, Fix, Review};
use super::missing::Unusable;
use super::name::Rules;
use super::part::Part;
use super::screen::Screened;
use super::trial::{self, Trial};
use super::{guarantees, kueue, own, timeline, volcano};
use crate::{Options, Report, Subject, Verdict};

/// Checks manifests under some rules. `engine` is the scheduler that [`Rules::Quiesce`] stands
/// for. The time limit of `options` is for everything together; its properties are not used.
pub fn review<S: Subject>(
    manifests: &Manifests,
    rules: Rules,
    engine: &S,
    options: &Options,
) -> Result<Review, Unusable> {
    let reviewer = Reviewer { rules, engine, options, began: Instant::now() };
    let findings = parts(manifests, rules)?.into_iter().map(|part| reviewer.finding(part));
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
    let part =
        parts(manifests, rules)?.into_iter().find(|part| !part.manifests.workloads.is_empty());
    let part = part.ok_or_else(|| Unusable::because("the input has no workload to explore"))?;
    if let Some(because) = trial::too_large(&part.manifests, rules) {
        return Err(Unusable::because(because));
    }
    let trial = Trial::new(&part.name, &part.manifests, rules, engine)?;
    ready(&part.name);
    trial.explore(address)
}

fn parts(manifests: &Manifests, rules: Rules) -> Result<Vec<Part>, Unusable> {
    match (rules, rules.volcano()) {
        (_, Some(version)) => Ok(vec![volcano::part(manifests, version)?]),
        (Rules::Kueue0_19, _) => kueue::parts(manifests),
        _ => Ok(vec![own::part(manifests)?]),
    }
}

struct Reviewer<'a, S> {
    rules: Rules,
    engine: &'a S,
    options: &'a Options,
    began: Instant,
}

/// What a search of one part came to.
struct Outcome {
    answer: Answer,
    covered: String,
    states: usize,
    /// The workloads of the one search that is worth showing.
    shown: Option<(Vec<Located<Workload>>, Report)>,
}

impl<S: Subject> Reviewer<'_, S> {
    fn finding(&self, part: Part) -> Result<Finding, Unusable> {
        let Part { name, mut manifests, mut gaps, peaceful } = part;
        let made_up = manifests.workloads.is_empty();
        let scaled =
            made_up && self.rules.volcano().is_some() && volcano::scale_down(&mut manifests);
        let Outcome { mut answer, mut covered, states, shown } = match peaceful {
            Some(reason) => {
                gaps.iter_mut().for_each(|gap| gap.decisive = false);
                let covered = format!("no-livelock for any workloads, since {reason}");
                Outcome { answer: Answer::Holds, covered, states: 0, shown: None }
            }
            None if made_up => self.survey(&name, manifests.clone())?,
            None => self.search(&name, &manifests, self.options.cross_check)?,
        };
        if scaled && peaceful.is_none() {
            covered += ", with the cluster and its quotas scaled down to those nodes";
        }

        let (mut scenario, mut timeline, mut fix, mut search) = (None, Vec::new(), None, None);
        if let Some((workloads, report)) = shown {
            manifests.workloads = workloads;
            let trial = Trial::new(&name, &manifests, self.rules, self.engine)?;
            if let Verdict::Violated(found) = &report.verdict {
                timeline = timeline::of(&trial, found)?;
                fix = self.fix(&name, &manifests, made_up)?;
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
        } else if scaled && answer == Answer::Violated {
            answer = Answer::Inconclusive {
                because: "a violation was found, but only in a scale model of the cluster".into(),
            };
        }
        let actors = manifests.workloads.iter().filter(|_| search.is_some());
        let workloads =
            actors.map(|workload| Actor::new(workload, &manifests, self.rules)).collect();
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
            fix,
        })
    }

    /// Explores the workloads that the manifests have.
    fn search(
        &self,
        name: &str,
        manifests: &Manifests,
        cross_check: bool,
    ) -> Result<Outcome, Unusable> {
        let count = manifests.workloads.len();
        let covered = format!(
            "the {count} workload{} of the input, arriving in any order",
            if count == 1 { "" } else { "s" }
        );
        if let Some(because) = trial::too_large(manifests, self.rules) {
            return Ok(Outcome {
                answer: Answer::Inconclusive { because },
                covered: "nothing".into(),
                states: 0,
                shown: None,
            });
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
        })
    }

    fn screen(&self, manifests: &Manifests) -> Result<Screened, Unusable> {
        let of_volcano =
            |version| volcano::screen(manifests, version, &|| self.out_of_time().is_some());
        Ok(self.rules.volcano().map_or_else(
            || kueue::screen(manifests, &|| self.out_of_time().is_some()),
            of_volcano,
        )?)
    }

    fn out_of_time(&self) -> Option<Answer> {
        let most = self.options.most_time.filter(|most| self.began.elapsed() >= *most)?;
        Some(Answer::Inconclusive {
            because: format!("the search stopped at its limit of {most:?}"),
        })
    }

    /// Tries made-up sets of workloads: on every pair of queues those of two, then larger ones.
    fn survey(&self, name: &str, mut manifests: Manifests) -> Result<Outcome, Unusable> {
        let version = self.rules.volcano();
        let probes =
            if version.is_some() { volcano::probes(&manifests) } else { kueue::probes(&manifests) };
        let (mut answer, mut tried, mut states) = (Answer::Holds, 0, 0);
        let rounds = [true, false]
            .into_iter()
            .flat_map(|small| probes.pairs.iter().map(move |pair| (small, *pair)));
        'survey: for (small, pair) in rounds {
            manifests.workloads.clear();
            let sets = if version.is_some() {
                volcano::sets(&manifests, pair)
            } else {
                kueue::sets(&manifests, pair)?
            };
            for set in sets
                .into_iter()
                .filter(|set| small == (set.iter().map(|w| w.size()).sum::<u64>() <= 2))
            {
                manifests.workloads = set;
                for (workload, number) in manifests.workloads.iter_mut().zip(1..) {
                    workload.name = GangId::new(format!("{}-job{number}", workload.queue));
                }
                tried += 1;
                match self.screen(&manifests)? {
                    Screened::Clear(count) => states += count,
                    Screened::Suspect => {
                        let outcome = self.search(name, &manifests, false)?;
                        states += outcome.states;
                        if outcome.answer == Answer::Violated {
                            let covered = format!(
                                "made-up workloads, of which set {tried} is the first to fail: {}",
                                probes.bounds
                            );
                            return Ok(Outcome { covered, states, ..outcome });
                        }
                        answer = answer.max(outcome.answer);
                    }
                }
                self.options.progress.store(states as u64, Ordering::Relaxed);
                let most = self.options.most_states;
                let too_many = || Answer::Inconclusive {
                    because: format!("the search stopped at its limit of {most} states"),
                };
                if let Some(stop) = self.out_of_time().or_else(|| (states > most).then(too_many)) {
                    answer = stop;
                    break 'survey;
                }
            }
        }
        let covered =
            format!("no-livelock for {tried} made-up sets of workloads: {}", probes.bounds);
        Ok(Outcome { answer, covered, states, shown: None })
    }

    /// The workloads of `failing` are those that break a property.
    fn fix(&self, name: &str, failing: &Manifests, made_up: bool) -> Result<Option<Fix>, Unusable> {
        let changes = match self.rules {
            Rules::Quiesce => Vec::new(),
            Rules::Kueue0_19 => kueue::changes(failing),
            Rules::Volcano1_10 | Rules::Volcano1_15 => volcano::changes(failing),
        };
        for change in changes {
            let mut changed = failing.clone();
            (change.apply)(&mut changed);
            if self.screen(&changed)? != Screened::Suspect
                && self.search(name, &changed, false)?.answer == Answer::Holds
                && (!made_up || self.survey(name, changed)?.answer == Answer::Holds)
            {
                return Ok(Some(Fix { origin: change.origin, change: change.text }));
            }
        }
        Ok(None)
    }
}
