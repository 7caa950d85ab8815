//! Exact shares, where other schedulers use floating point.

use std::cmp::Ordering;

/// A fraction with a denominator above zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ratio {
    above: u128,
    below: u128,
}

impl Ratio {
    pub const ZERO: Self = Self { above: 0, below: 1 };
    pub const ONE: Self = Self { above: 1, below: 1 };

    /// `above / below`, or zero where there is nothing to have a share of.
    pub fn of(above: u128, below: u128) -> Self {
        if below == 0 { Self::ZERO } else { Self { above, below } }
    }
}

impl Ord for Ratio {
    /// Compares cross products, or continued fractions where those would overflow.
    fn cmp(&self, other: &Self) -> Ordering {
        let products = (self.above.checked_mul(other.below), other.above.checked_mul(self.below));
        if let (Some(own), Some(others)) = products {
            return own.cmp(&others);
        }
        let whole = (self.above / self.below).cmp(&(other.above / other.below));
        whole.then_with(|| match (self.above % self.below, other.above % other.below) {
            (own, others) if own == 0 || others == 0 => own.cmp(&others),
            (own, others) => Self::of(other.below, others).cmp(&Self::of(self.below, own)),
        })
    }
}

impl PartialOrd for Ratio {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ratio {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ratio {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_order_as_their_cross_products_do() {
        let ratios: Vec<_> = (0..9).flat_map(|a| (1..9).map(move |b| (a, b))).collect();
        for (a, b) in &ratios {
            for (c, d) in &ratios {
                let huge = Ratio::of(a << 100, b << 100);
                for shift in [0, 100] {
                    let other = Ratio::of(c << shift, d << shift);
                    assert_eq!(huge.cmp(&other), (a * d).cmp(&(c * b)));
                }
            }
        }
    }
}
