//! The comparisons. Each shows with seeded defects that it can fail.

mod deletions;
mod rule;
