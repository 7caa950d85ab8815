//! What a trace says about a scheduler.

use std::collections::BTreeSet;
use std::fmt;

use quiesce_model::Property;
use serde::{Serialize, Serializer};

use super::failure::{Failure, Verdict, listed};
use crate::trace::{Declaration, Feature, Trace};

/// The result of one trace.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Judgement {
    /// The trace's name.
    pub trace: String,
    /// How it went, or why it was not run.
    #[serde(flatten, serialize_with = "serialize_verdict")]
    pub verdict: Result<Verdict, Unsupported>,
    /// The properties that were not promised or could not be observed.
    pub not_judged: BTreeSet<Property>,
    /// If it passed without being held to all that it expects, the promises which that rests on.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub waived: BTreeSet<Property>,
    /// It is listed as a known failure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expected_to_fail: bool,
}

/// Why a trace was not run. This is neither a pass nor a failure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    /// It needs these features, which the scheduler does not declare.
    #[error("needs {}", listed(.0))]
    Features(BTreeSet<Feature>),
    /// This cannot be set up for the scheduler on a cluster.
    #[error("cannot stage {0}")]
    Setup(&'static str),
}

impl Judgement {
    /// A trace that was run, and held to the `judged` properties.
    pub(super) fn new(
        trace: &Trace,
        scheduler: &Declaration,
        mut verdict: Verdict,
        judged: &BTreeSet<Property>,
    ) -> Self {
        if let Verdict::Violated(failure) = &mut verdict
            && failure.rule == Property::Progress
        {
            failure.about.clone_from(&trace.scenario.about);
        }
        let waived =
            if verdict == Verdict::Holds { trace.waiver(scheduler) } else { BTreeSet::new() };
        let mut not_judged = &BTreeSet::from(Property::ALL) - judged;
        not_judged.extend((!waived.is_empty()).then_some(Property::Progress));
        Self { not_judged, waived, ..Self::unjudged(trace, Ok(verdict)) }
    }

    /// A trace that was not run.
    pub fn unsupported(trace: &Trace, why: Unsupported) -> Self {
        Self::unjudged(trace, Err(why))
    }

    /// A trace that could not be run to its end.
    pub fn inconclusive(trace: &Trace, because: impl fmt::Display) -> Self {
        Self::unjudged(trace, Ok(Verdict::Inconclusive { because: because.to_string() }))
    }

    fn unjudged(trace: &Trace, verdict: Result<Verdict, Unsupported>) -> Self {
        Self {
            trace: trace.name().to_owned(),
            verdict,
            not_judged: Property::ALL.into(),
            waived: BTreeSet::new(),
            expected_to_fail: false,
        }
    }

    /// What broke, if the trace failed.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.verdict {
            Ok(Verdict::Violated(failure)) => Some(failure),
            _ => None,
        }
    }
}

/// A report speaks of passes and failures, as a test suite's does.
fn serialize_verdict<S: Serializer>(
    verdict: &Result<Verdict, Unsupported>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(tag = "verdict", rename_all = "camelCase")]
    enum Json<'a> {
        Pass,
        Fail(&'a Failure),
        Unsupported {
            lacks: &'a BTreeSet<Feature>,
            #[serde(skip_serializing_if = "Option::is_none")]
            obstacle: Option<&'a str>,
        },
        Inconclusive {
            reason: &'a str,
        },
    }

    let none = BTreeSet::new();
    let json = match verdict {
        Ok(Verdict::Holds) => Json::Pass,
        Ok(Verdict::Violated(failure)) => Json::Fail(failure),
        Ok(Verdict::Inconclusive { because }) => Json::Inconclusive { reason: because },
        Err(Unsupported::Features(lacks)) => Json::Unsupported { lacks, obstacle: None },
        Err(Unsupported::Setup(what)) => Json::Unsupported { lacks: &none, obstacle: Some(what) },
    };
    json.serialize(serializer)
}
