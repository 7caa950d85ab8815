//! Results as text.

use std::fmt::{self, Display, Formatter};
use std::io::Write;

use indicatif::HumanCount;
use quiesce_api::manifest::Origin;
use quiesce_model::analysis::{Finding, Review, Rules};
use quiesce_model::{Property, Report, SweepReport, Verdict};

use super::inventory;

/// Text in which no name from the input can steer a terminal.
pub fn plain(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Prints. A reader that has gone away changes no verdict.
pub fn print(text: impl Display) {
    _ = std::io::stdout().write_all(plain(text).as_bytes());
}

pub fn scenario(report: &Report) -> impl Display {
    fmt::from_fn(move |f| {
        headline(f, &report.scenario, &report.verdict)?;
        search(f, report)?;
        writeln!(f)
    })
}

pub fn sweep(subject: &str, report: &SweepReport) -> impl Display {
    fmt::from_fn(move |f| {
        headline(f, subject, &report.verdict)?;
        if let (Verdict::Violated(_), Some(scenario)) = (&report.verdict, &report.scenario) {
            writeln!(f, "  scenario    {}", serde_json::json!(scenario))?;
        }
        writeln!(f, "  bounds      {}", report.bounds)?;
        writeln!(f, "  covered     {} of {} clusters", report.covered, report.clusters)?;
        writeln!(f, "  states      {}\n", HumanCount(report.states))
    })
}

fn headline(f: &mut Formatter<'_>, name: &str, verdict: &Verdict) -> fmt::Result {
    match verdict {
        Verdict::Holds => writeln!(f, "{name}: holds"),
        Verdict::Violated(found) => writeln!(f, "{name}: VIOLATED: {found}"),
        Verdict::Inconclusive { because } => writeln!(f, "{name}: inconclusive: {because}"),
    }
}

fn search(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let names = |properties: &[Property]| {
        properties.iter().map(|p| p.name()).collect::<Vec<_>>().join(", ")
    };
    writeln!(f, "  properties  {}", names(&report.properties))?;
    if !report.not_judged.is_empty() {
        writeln!(f, "  not judged  {}", names(&report.not_judged))?;
    }
    writeln!(f, "  bounds      {}", report.bounds)?;
    let extent = if report.verdict == Verdict::Holds { ", exhaustive" } else { "" };
    writeln!(
        f,
        "  states      {} in {:.2?}{extent}",
        HumanCount(report.states as u64),
        report.elapsed
    )
}

/// Why it loops, if anything does.
pub fn opening(review: &Review) -> Option<String> {
    let finding = review.leading()?;
    let loops = finding.timeline.iter().any(|moment| moment.repeats);
    let lead = match (finding.verdict == Verdict::Violated(()), loops) {
        (true, true) => "It loops",
        (false, true) => "It may loop",
        (true, false) => "It fails",
        (false, false) => "It may fail",
    };
    Some(format!("{lead}: {}", finding.explanation.as_ref()?))
}

pub fn review(review: &Review) -> impl Display {
    fmt::from_fn(move |f| {
        if let Some(sentence) = &opening(review) {
            writeln!(f, "{sentence}\n")?;
        }
        writeln!(f, "Rules: {}", review.rules)?;
        for line in &inventory::lines(review) {
            writeln!(f, "{line}")?;
        }
        for warning in &review.warnings {
            writeln!(f, "Warning: {warning}")?;
        }
        for found in &review.findings {
            let leads = review.leading().is_some_and(|leading| leading.name == found.name);
            finding(f, found, review.rules, leads)?;
        }
        Ok(())
    })
}

/// How likely a loop under another scheduler's rules is to last.
pub fn timing(finding: &Finding, rules: Rules) -> Option<String> {
    const FRAGILE: &str = "The loop needs a particular order of events or placement. It lasted \
                           under none of the timings tried.";
    let loops = finding.timeline.iter().any(|moment| moment.repeats) && rules != Rules::QUIESCE;
    loops.then(|| finding.timing.as_ref().map_or(FRAGILE.into(), ToString::to_string))
}

fn finding(f: &mut Formatter<'_>, finding: &Finding, rules: Rules, leads: bool) -> fmt::Result {
    let found = finding.search.as_ref().and_then(|report| match &report.verdict {
        Verdict::Violated(found) => Some(found),
        _ => None,
    });
    write!(f, "\n{}: ", finding.name)?;
    match &finding.verdict {
        Verdict::Holds => writeln!(f, "holds")?,
        Verdict::Violated(()) => writeln!(f, "VIOLATED")?,
        Verdict::Inconclusive { because } => writeln!(f, "inconclusive: {because}")?,
    }
    writeln!(f, "  covered     {}", finding.covered)?;
    match &finding.search {
        Some(report) => search(f, report)?,
        None if finding.states > 0 => {
            writeln!(f, "  states      {}", HumanCount(finding.states as u64))?
        }
        None => {}
    }
    for it in &finding.not_modelled {
        let weight = if it.decisive { ", and could change the verdict" } else { "" };
        writeln!(f, "  not modelled{weight}: {} ({})", it.setting, it.origin)?;
    }
    let Some(found) = found else { return Ok(()) };

    writeln!(f, "\n{}", found.violation)?;
    if !leads && let Some(sentence) = &finding.explanation {
        writeln!(f, "{sentence}")?;
    }
    if !finding.queues.is_empty() {
        writeln!(f, "\nThe queues:")?;
    }
    for queue in &finding.queues {
        writeln!(f, "  {} ({}): {}", queue.name, queue.origin, queue.quotas)?;
    }
    writeln!(f, "\nThe workloads:")?;
    for workload in &finding.workloads {
        let (name, queue) = (&workload.name, &workload.queue);
        let at = |origin: &Option<Origin>, otherwise: &str| {
            origin.as_ref().map_or(otherwise.into(), Origin::to_string)
        };
        let (declared, queue_declared) =
            (at(&workload.origin, "made up"), at(&workload.queue_origin, "built in"));
        writeln!(
            f,
            "  {name} ({declared}) in queue {queue} ({queue_declared}): {}",
            workload.shape
        )?;
    }
    let mut numbers = 1..;
    for moments in finding.timeline.chunk_by(|a, b| a.repeats == b.repeats) {
        writeln!(f, "\n{}", if moments[0].repeats { "Then, for ever:" } else { "The steps in:" })?;
        for (moment, number) in moments.iter().zip(&mut numbers) {
            writeln!(f, "{number:>4}. {}", moment.text)?;
        }
    }
    if let Some(timing) = &timing(finding, rules) {
        writeln!(f, "\n{timing}")?;
    }
    match &finding.fix {
        Some(fix) => writeln!(f, "\nA fix that passes the same check: {fix}."),
        None => writeln!(f, "\nNo fix was found within the limits."),
    }
}
