//! The differential test between this specification and the definitions in `model/proof`, which
//! the theorems are about. `scripts/proof` runs it.

mod cluster;
mod encoding;
mod moves;
mod tests;
