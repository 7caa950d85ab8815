//! What a check judges, and when it gives up.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::spec::property::Property;

/// What to judge, and when to give up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The properties that the scheduler is held to.
    pub properties: BTreeSet<Property>,
    /// A search that finds more states than this is inconclusive.
    pub most_states: usize,
    /// A search that takes longer than this is inconclusive.
    pub most_time: Option<Duration>,
    /// A search is inconclusive if the whole process comes near to taking this many bytes.
    pub most_memory: Option<usize>,
    /// Whether Stateright repeats a complete search, and must agree.
    pub cross_check: bool,
    /// Whether the search leaves out what symmetry makes redundant, as in a sweep. Its
    /// counterexamples may then be longer, and it is not cross-checked.
    #[doc(hidden)]
    pub reduces: bool,
    /// How many threads search. The result does not depend on it.
    pub threads: NonZeroUsize,
    /// Kept at the number of states found so far.
    pub progress: Arc<AtomicU64>,
}

impl Default for Options {
    fn default() -> Self {
        Self::judging(Property::all())
    }
}

impl Options {
    /// The default limits, for these properties.
    pub fn judging(properties: impl IntoIterator<Item = Property>) -> Self {
        Self {
            properties: properties.into_iter().collect(),
            most_states: 20_000_000,
            most_time: None,
            most_memory: None,
            cross_check: true,
            reduces: false,
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            progress: Arc::default(),
        }
    }
}
