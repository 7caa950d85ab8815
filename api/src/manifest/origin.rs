//! Where in the input something stands.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::Serialize;

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    /// The file, as the user named it.
    pub file: Arc<str>,
    /// The line, counted from 1; none for the file as a whole.
    pub line: Option<u64>,
}

impl Origin {
    /// A file as a whole.
    pub fn file(name: &str) -> Self {
        Self { file: name.into(), line: None }
    }

    /// An error at this place.
    pub fn error(&self, cause: impl fmt::Display) -> ManifestError {
        ManifestError { origin: self.clone(), cause: cause.to_string() }
    }

    /// Marks a value as written here.
    pub fn of<T>(&self, value: T) -> Located<T> {
        Located { origin: self.clone(), value }
    }

    pub(super) fn at(&self, line: u64) -> Self {
        Self { file: self.file.clone(), line: Some(line) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// A value and the place that it was read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Located<T> {
    /// The place.
    pub origin: Origin,
    /// The value.
    pub value: T,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Located<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Input that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct ManifestError {
    /// Where.
    pub origin: Origin,
    /// Why.
    pub cause: String,
}
