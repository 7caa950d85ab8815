//! Reading the versioned JSON files: traces and histories.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Why a text is not a trace or a history.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct FormatError {
    /// The line at fault, if one is.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl FormatError {
    pub(super) fn new(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }
}

/// The version is looked at first, since another version may differ in anything else.
pub(super) fn read<T: DeserializeOwned>(
    text: &str,
    what: &str,
    version: u32,
) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Versioned {
        version: u32,
    }

    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let located = |error: serde_json::Error| FormatError {
        line: Some(error.line() as u64).filter(|line| *line > 0),
        cause: format!("not a {what} in JSON: {error}"),
    };
    let found = serde_json::from_str::<Versioned>(text).map_err(located)?.version;
    require_version(what, version, found)?;
    serde_json::from_str(text).map_err(located)
}

pub(super) fn require_version(what: &str, known: u32, found: u32) -> Result<(), FormatError> {
    if found == known {
        return Ok(());
    }
    Err(FormatError::new(format!("this release reads {what} version {known}, not {found}")))
}
