//! Nondeterminism in straight-line code: a rule asks for a choice, and is run again until every
//! combination of answers has been given.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use foldhash::HashSet;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// How often one rule is run before the rest of its combinations are given up.
const MOST_RUNS: usize = 1000;

/// Remembers that some combinations were given up, so that no pass is claimed.
#[derive(Debug, Default)]
pub(crate) struct Truncation {
    happened: AtomicBool,
    /// A single decision can take minutes, and a search looks at the clock only between them.
    deadline: OnceLock<Instant>,
}

impl Clone for Truncation {
    fn clone(&self) -> Self {
        Self { happened: self.happened().into(), deadline: self.deadline.clone() }
    }
}

impl Truncation {
    pub fn record(&self) {
        self.happened.store(true, Ordering::Relaxed);
    }

    pub fn happened(&self) -> bool {
        self.happened.load(Ordering::Relaxed)
    }

    /// From that moment on, every rule is run only once.
    pub fn give_up_at(&self, deadline: Option<Instant>) {
        if let Some(deadline) = deadline {
            self.deadline.get_or_init(|| deadline);
        }
    }

    pub fn is_late(&self) -> bool {
        self.deadline.get().is_some_and(|deadline| Instant::now() >= *deadline)
    }
}

/// The answers of one run.
#[derive(Default)]
pub(crate) struct Choices {
    /// Each choice so far: the answer, and how many there are.
    script: Vec<(usize, usize)>,
    asked: usize,
    /// The junctions that runs have passed.
    passed: HashSet<u64>,
    /// An earlier run has tried all that this one can still lead to.
    is_redundant: bool,
    /// If there is one, it gives the answers.
    random: Option<Box<ChaCha8Rng>>,
}

impl Choices {
    /// Every distinct result of a rule.
    pub fn outcomes<T: Ord>(
        truncation: &Truncation,
        mut rule: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        let mut choices = Self::default();
        let mut outcomes = BTreeSet::new();
        for run in 1.. {
            (choices.asked, choices.is_redundant) = (0, false);
            let outcome = rule(&mut choices);
            if !choices.is_redundant {
                outcomes.insert(outcome);
            }
            while choices.script.pop_if(|(answer, count)| *answer + 1 == *count).is_some() {}
            let Some((answer, _)) = choices.script.last_mut() else { break };
            *answer += 1;
            if run == MOST_RUNS || truncation.is_late() {
                truncation.record();
                break;
            }
        }
        outcomes.into_iter().collect()
    }

    /// Answers for a single run, drawn at random.
    pub fn drawn(seed: u64) -> Self {
        Self { random: Some(ChaCha8Rng::seed_from_u64(seed).into()), ..Self::default() }
    }

    /// Marks a point that different answers can lead to, so that only the first run to get there
    /// is followed up. The fingerprint must cover all that the rest of the run depends on.
    pub fn junction(&mut self, fingerprint: impl FnOnce() -> u64) {
        if self.asked > 0 && self.asked == self.script.len() && !self.is_redundant {
            self.is_redundant = !self.passed.insert(fingerprint());
        }
    }

    /// Yes or no.
    pub fn either(&mut self) -> bool {
        self.any(vec![true, false]).unwrap_or(true)
    }

    /// Any one of the options, if there are any.
    pub fn any<T>(&mut self, mut options: Vec<T>) -> Option<T> {
        if options.len() < 2 || self.is_redundant {
            return options.pop();
        }
        if let Some(random) = &mut self.random {
            return Some(
                options.swap_remove(random.random_range(0..options.len() as u32) as usize),
            );
        }
        if self.asked == self.script.len() {
            self.script.push((0, options.len()));
        }
        self.asked += 1;
        Some(options.swap_remove(self.script[self.asked - 1].0))
    }

    /// The items in any order, except that those of one class keep theirs.
    pub fn shuffle<T, C: PartialEq>(
        &mut self,
        mut items: Vec<T>,
        class: impl Fn(&T) -> C,
    ) -> Vec<T> {
        let mut shuffled = Vec::with_capacity(items.len());
        loop {
            let leads = |at: &usize| items[..*at].iter().all(|it| class(it) != class(&items[*at]));
            let Some(at) = self.any((0..items.len()).filter(leads).collect()) else {
                return shuffled;
            };
            shuffled.push(items.remove(at));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_order_of_distinct_classes_is_given() {
        let truncation = Truncation::default();
        let orders = Choices::outcomes(&truncation, |c| c.shuffle(vec![10, 11, 20], |n| n / 10));
        assert_eq!(orders, [[10, 11, 20], [10, 20, 11], [20, 10, 11]]);
        assert!(!truncation.happened());
    }

    #[test]
    fn runs_that_meet_at_a_junction_are_followed_up_once() {
        let truncation = Truncation::default();
        let sums = Choices::outcomes(&truncation, |choices| {
            (0..20).fold(0, |sum, toss| {
                choices.junction(|| toss * 100 + sum);
                sum + u64::from(choices.either())
            })
        });
        assert_eq!(sums, Vec::from_iter(0..=20));
        assert!(!truncation.happened());
    }

    #[test]
    fn too_many_combinations_are_reported() {
        let truncation = Truncation::default();
        Choices::outcomes(&truncation, |choices| choices.shuffle((0..8).collect(), |n: &u8| *n));
        assert!(truncation.happened());
    }
}
