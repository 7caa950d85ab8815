//! Exact amounts, and Kubernetes' notation for them.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use crate::ResourceName;

/// An amount of one resource: millicores for `cpu`, whole units for everything else.
///
/// Parsed amounts are at most [`Quantity::MAX`], which leaves room to add up any cluster and to
/// multiply the sum by a weight without wrapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(pub u128);

/// Why a text is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QuantityError {
    /// The text does not follow the notation.
    #[error("`{0}` is not a quantity: write a number with an optional suffix, such as 500m or 2Gi")]
    Malformed(String),
    /// The amount is below zero.
    #[error("`{0}` is negative")]
    Negative(String),
    /// The amount is above [`Quantity::MAX`], or has too many digits.
    #[error("`{0}` is too large: a quantity is at most 2^70 and has at most 60 digits")]
    TooLarge(String),
}

const MAX_DIGITS: usize = 60;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self(0);
    /// The largest amount that [`Quantity::parse`] returns.
    pub const MAX: Self = Self(1 << 70);

    /// Reads Kubernetes' notation, rounding up to the resource's unit as the scheduler does.
    ///
    /// ```
    /// use quiesce_api::{Quantity, ResourceName};
    /// assert_eq!(Quantity::parse("1.5", &ResourceName::CPU), Ok(Quantity(1500)));
    /// assert_eq!(Quantity::parse("2Ki", &ResourceName::MEMORY), Ok(Quantity(2048)));
    /// ```
    pub fn parse(text: &str, resource: &ResourceName) -> Result<Self, QuantityError> {
        Self::parse_scaled(text, if resource.is_cpu() { 3 } else { 0 })
    }

    /// Reads Kubernetes' notation in units of 10^-`decimals`, rounding up.
    pub fn parse_scaled(text: &str, decimals: u8) -> Result<Self, QuantityError> {
        let shown = || text.chars().take(80).collect::<String>();
        let malformed = || QuantityError::Malformed(shown());
        let too_large = || QuantityError::TooLarge(shown());

        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(malformed());
        }
        let (twos, tens) = suffix_powers(suffix).ok_or_else(malformed)?;
        if whole.len() + fraction.len() > MAX_DIGITS {
            return Err(too_large());
        }
        let digits = shifted_digits(whole.bytes().chain(fraction.bytes()), twos);
        if digits.iter().all(|digit| *digit == 0) {
            return Ok(Self::ZERO);
        }
        if text.starts_with('-') {
            return Err(QuantityError::Negative(shown()));
        }

        let tens = tens + i64::from(decimals) - fraction.len() as i64;
        let cut = usize::try_from(-tens).unwrap_or(0).min(digits.len());
        let (dropped, kept) = digits.split_at(cut);
        let round_up = u128::from(dropped.iter().any(|digit| *digit != 0));
        kept.iter()
            .rev()
            .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(*digit))
            .and_then(|sum| sum.checked_mul(10u128.checked_pow(tens.clamp(0, 99) as u32)?))
            .and_then(|sum| sum.checked_add(round_up))
            .map(Self)
            .filter(|quantity| *quantity <= Self::MAX)
            .ok_or_else(too_large)
    }

    /// Writes the amount in Kubernetes' notation, without loss.
    pub fn format(self, resource: &ResourceName) -> String {
        let amount = self.0;
        if resource.is_cpu() {
            return match amount % 1000 {
                0 => (amount / 1000).to_string(),
                _ => format!("{amount}m"),
            };
        }
        let in_bytes = ["memory", "storage", "hugepages"].map(|w| resource.as_str().contains(w));
        match (amount.trailing_zeros() / 10).min(6) {
            steps if steps > 0 && amount > 0 && in_bytes.contains(&true) => {
                let suffix = BINARY_SUFFIXES[steps as usize - 1];
                format!("{}{suffix}", amount >> (10 * steps))
            }
            _ => amount.to_string(),
        }
    }

    /// What is left after taking `other`, or zero.
    #[must_use]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// The powers of two and of ten that a suffix stands for.
fn suffix_powers(suffix: &str) -> Option<(u32, i64)> {
    if let Some(step) = BINARY_SUFFIXES.iter().position(|s| *s == suffix) {
        return Some((10 * (step as u32 + 1), 0));
    }
    if let Some(step) = DECIMAL_SUFFIXES.iter().position(|s| *s == suffix) {
        return Some((0, 3 * step as i64 - 9));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((0, exponent.into()))
}

/// The decimal digits of a number times 2^`twos`, least significant first.
fn shifted_digits(text: impl DoubleEndedIterator<Item = u8>, twos: u32) -> Vec<u128> {
    let mut text = text.rev().peekable();
    let (mut digits, mut carry) = (Vec::new(), 0);
    while text.peek().is_some() || carry > 0 {
        carry += text.next().map_or(0, |byte| u128::from(byte - b'0') << twos);
        digits.push(carry % 10);
        carry /= 10;
    }
    digits
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memory(text: &str) -> Result<u128, QuantityError> {
        Quantity::parse(text, &ResourceName::MEMORY).map(|quantity| quantity.0)
    }

    #[test]
    fn every_spelling_is_read_exactly_and_rounded_up() {
        for (text, amount) in [
            ("1.", 1),
            (".5", 1),
            ("+2k", 2000),
            ("100m", 1),
            ("1n", 1),
            ("-0", 0),
            ("0e999999", 0),
            ("1e-999999", 1),
            ("1E3", 1000),
            ("1E", 10u128.pow(18)),
            ("1.5Gi", 3 << 29),
            ("0.1Ki", 103),
            ("1024Ei", 1 << 70),
        ] {
            assert_eq!(memory(text), Ok(amount), "{text}");
        }
    }

    #[test]
    fn amounts_past_64_bits_do_not_wrap() {
        let cpus = Quantity::parse("1e16", &ResourceName::CPU);
        assert_eq!(cpus, Ok(Quantity(10u128.pow(19))));
        for text in ["1025Ei", "1e22", "1e2000000000", &"9".repeat(61)] {
            assert!(matches!(memory(text), Err(QuantityError::TooLarge(_))));
        }
    }

    #[test]
    fn bad_spellings_are_refused() {
        for text in ["", ".", "1K", "1.2.3", "Gi", "1 Gi", "1e", "1GB", "--1"] {
            assert!(matches!(memory(text), Err(QuantityError::Malformed(_))));
        }
        assert!(matches!(memory("-1"), Err(QuantityError::Negative(_))));
    }

    #[test]
    fn formatting_loses_nothing() {
        for resource in [ResourceName::CPU, ResourceName::MEMORY] {
            for amount in [0, 1, 1000, 1024, 1500, 3 << 29, 1 << 70].map(Quantity) {
                let text = amount.format(&resource);
                assert_eq!(Quantity::parse(&text, &resource), Ok(amount));
            }
        }
    }
}
