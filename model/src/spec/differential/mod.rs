//! The differential tests between this specification and the definitions in `model/proof`, which
//! the theorems are about. `scripts/proof` runs them.

mod cluster;
mod encoding;
mod moves;
mod oracle;
mod tests;
mod traits;
