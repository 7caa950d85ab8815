//! The built-in scenarios: every file in `scenarios/`.

use crate::scenario::Scenario;

const FILES: &[&str] = include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));

/// The built-in scenarios, in order of name.
pub fn suite() -> Vec<Scenario> {
    let parse = |text: &&str| {
        Scenario::parse(text)
            .unwrap_or_else(|error| panic!("a built-in scenario is wrong: {error}\n{text}"))
    };
    FILES.iter().map(parse).collect()
}
