//! What a search is worth, given that some settings of the input are not modelled.
//!
//! "Holds" is a promise, and so is "violated". Either stands only if no setting that the rules
//! leave out could overturn it.

use quiesce_api::GangId;
use quiesce_api::manifest::Scope;

use crate::Verdict;
use crate::schedulers::unmodelled::Unmodelled;

/// What a verdict rests on.
pub(super) enum Evidence<'a> {
    /// No policy or action evicts, and nothing unread can add one.
    NothingEvicts,
    /// No violation was found.
    NoViolation,
    /// One was found, in which these of the input's workloads take part. Made-up ones do not count.
    Violation { participants: Vec<&'a GangId> },
}

/// The verdict of a search, unless a setting that is not modelled could overturn it.
pub(super) fn decide(found: &Verdict<()>, evidence: &Evidence, all: &[Unmodelled]) -> Verdict<()> {
    let stands = !all.iter().any(|setting| could_overturn(setting, evidence));
    if stands || matches!(found, Verdict::Inconclusive { .. }) {
        return found.clone();
    }
    let found = if *found == Verdict::Holds { "no violation" } else { "a violation" };
    let because =
        format!("{found} was found, but settings that are not modelled could change that");
    Verdict::Inconclusive { because }
}

pub(super) fn could_overturn(setting: &Unmodelled, evidence: &Evidence) -> bool {
    match evidence {
        _ if !setting.decisive => false,
        Evidence::NothingEvicts => false,
        // A setting that can only forbid moves hides no violation.
        Evidence::NoViolation => !setting.only_forbids,
        Evidence::Violation { participants } => match &setting.scope {
            Scope::Cluster | Scope::Queue(_) => true,
            Scope::Workload(workload) => participants.contains(&workload),
            Scope::Workloads => !participants.is_empty(),
            // A workload may be slow to arrive, so a loop among the others is one all the same.
            Scope::LeftOut => false,
        },
    }
}

/// The verdict on two searches together: a violation outweighs a doubt, and a doubt a pass.
pub(super) fn worse(a: Verdict<()>, b: Verdict<()>) -> Verdict<()> {
    match (a, b) {
        (Verdict::Violated(()), _) | (_, Verdict::Violated(())) => Verdict::Violated(()),
        (Verdict::Holds, other) | (other, Verdict::Holds) => other,
        (Verdict::Inconclusive { because: a }, Verdict::Inconclusive { because: b }) => {
            Verdict::Inconclusive { because: a.max(b) }
        }
    }
}
