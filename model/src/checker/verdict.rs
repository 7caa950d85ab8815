//! The three answers that any check can give.

use serde::Serialize;

use super::counterexample::Counterexample;

/// The answer of a check. `Witness` is what shows a violation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "camelCase")]
pub enum Verdict<Witness = Counterexample> {
    /// The check was complete, and every judged property holds within the bounds.
    Holds,
    /// A property is broken. The check stops there, so it says nothing about the others.
    Violated(Witness),
    /// There is no answer.
    Inconclusive {
        /// Why not.
        because: String,
    },
}
