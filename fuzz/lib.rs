//! What the fuzz targets share.

use std::sync::LazyLock;

/// Whether each target puts a seeded defect into what it tests, to show that it can fail.
pub static HAS_DEFECT: LazyLock<bool> = LazyLock::new(|| std::env::var_os("FUZZ_DEFECT").is_some());
