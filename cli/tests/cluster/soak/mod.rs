//! Seeded runs of random steps, for as long as `QUIESCE_SOAK_SECONDS` says.
//!
//! `QUIESCE_SOAK_SEED` picks the steps and `QUIESCE_SOAK_STEP_MS` their pace. The seed does not fix
//! how they interleave with the scheduler's writes.

mod faults;
mod judge;
mod workloads;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
