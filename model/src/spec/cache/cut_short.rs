//! Whether the specification has ever had to guess.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Set once a search for a placement or for victims has stopped at its limit and answered no.
///
/// All clones of a cache share it, so it speaks for a whole check and is no part of any state.
#[derive(Clone, Debug, Default)]
pub(crate) struct CutShort(Arc<AtomicBool>);

impl CutShort {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl PartialEq for CutShort {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for CutShort {}

impl Hash for CutShort {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
