//! Quantities: no text panics, formatting loses nothing, and amounts agree with plain arithmetic.

#![no_main]

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use quiesce_api::{Quantity, QuantityError, ResourceName};

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Text(&'a str),
    /// A well-formed quantity, small enough to work out in 128 bits.
    Spelled {
        digits: u32,
        decimals: u8,
        suffix: u8,
    },
}

/// Each suffix with the fraction that it stands for.
const SUFFIXES: [(&str, u128, u128); 12] = [
    ("n", 1, 1_000_000_000),
    ("u", 1, 1_000_000),
    ("m", 1, 1_000),
    ("", 1, 1),
    ("k", 1_000, 1),
    ("G", 1_000_000_000, 1),
    ("E", 1_000_000_000_000_000_000, 1),
    ("Ki", 1 << 10, 1),
    ("Ti", 1 << 40, 1),
    ("Ei", 1 << 60, 1),
    ("e7", 10_000_000, 1),
    ("E-4", 1, 10_000),
];

fn parse(text: &str, resource: &ResourceName) -> Result<Quantity, QuantityError> {
    let amount = Quantity::parse(text, resource)?;
    // The seeded defect: the amount passes through a float.
    Ok(if *quiesce_fuzz::HAS_DEFECT { Quantity(amount.0 as f64 as u128) } else { amount })
}

fuzz_target!(|input: Input<'_>| {
    for (resource, unit) in [(ResourceName::CPU, 1000), (ResourceName::MEMORY, 1)] {
        match input {
            Input::Text(text) => {
                if let Ok(amount) = parse(text, &resource) {
                    assert!(amount <= Quantity::MAX);
                    assert_eq!(parse(&amount.format(&resource), &resource), Ok(amount));
                }
            }
            Input::Spelled { digits, decimals, suffix } => {
                let (suffix, times, over) = SUFFIXES[usize::from(suffix) % SUFFIXES.len()];
                let (digits, width) = (u128::from(digits), usize::from(decimals % 12) + 1);
                let scale = 10u128.pow(width as u32);
                let text = format!("{}.{:0width$}{suffix}", digits / scale, digits % scale);
                let amount = Quantity((digits * times * unit).div_ceil(scale * over));
                let expected = match amount <= Quantity::MAX {
                    true => Ok(amount),
                    false => Err(QuantityError::TooLarge(text.clone())),
                };
                assert_eq!(parse(&text, &resource), expected, "{text}");
            }
        }
    }
});
