//! Seeded labels, and disruption budgets over them.
//!
//! Each name ends in the number that Lean knows it by. There a namespace is one more label.

use quiesce_api::{Budget, BudgetName, Labels, Pod, Selector};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

pub(super) fn namespace(rng: &mut ChaCha8Rng) -> &'static str {
    if rng.random_bool(0.9) { "space0" } else { "space1" }
}

fn labels(rng: &mut ChaCha8Rng, has_one: f64) -> Labels {
    let label = ("app".into(), ["app2", "app3"][rng.random_range(0..2)].into());
    rng.random_bool(has_one).then_some(label).into_iter().collect()
}

/// It may be empty, and then selects even the pods that have no label.
fn selector(rng: &mut ChaCha8Rng) -> Selector {
    Selector::having(&labels(rng, 0.8))
}

/// Gives a pod new labels.
pub(super) fn give(rng: &mut ChaCha8Rng, pod: &mut Pod) {
    pod.labels = labels(rng, 0.8);
}

pub(super) fn budgets(rng: &mut ChaCha8Rng) -> Vec<Budget> {
    let count = [0, 0, 0, 1, 1, 2][rng.random_range(0..6)];
    let budget = |number| Budget {
        name: BudgetName::within(namespace(rng), &format!("b{number}")),
        selector: selector(rng),
        allowed: rng.random_range(0..=5),
    };
    (0..count).map(budget).collect()
}
