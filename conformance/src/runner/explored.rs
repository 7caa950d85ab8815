//! The figures of an exploration.

use std::fmt;

use serde::Serialize;

/// How much an [`Exploration`](crate::Exploration) covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explored {
    /// Its seed.
    pub seed: u32,
    /// How many runs it made.
    pub runs: u64,
    /// How many of them were on generated clusters.
    pub generated: u64,
    /// How many of them were in a seeded order.
    pub ordered: u64,
    /// How many faults those had in all.
    pub faults: u64,
    /// How many runs failed.
    pub fail: u64,
    /// How many runs were inconclusive.
    pub inconclusive: u64,
    /// How many steps the scheduler was asked for.
    pub steps: u64,
    /// How many kinds of event and reply it saw, each counted once for each context.
    pub reactions: usize,
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, runs, generated, ordered, faults, fail, inconclusive, steps, reactions } =
            self;
        writeln!(
            f,
            "explored with seed {seed}: {runs} runs, {fail} failed, {inconclusive} inconclusive"
        )?;
        write!(
            f,
            "covered: {generated} runs on generated clusters, {ordered} in seeded orders, \
             {faults} faults, {steps} steps, {reactions} distinct reactions"
        )
    }
}
