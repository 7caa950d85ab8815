//! The cluster benchmark cannot misread: its score and its audit, without a cluster.

#[path = "../benches/cluster/audit.rs"]
mod audit;
#[path = "../benches/cluster/measure.rs"]
mod measure;

use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::audit::Change::{self, Bound, Evicted, Gone};
use crate::audit::Tenant;
use crate::measure::Measure;

const LIMIT: Duration = Duration::from_secs(10);

fn score(binds_ms: &[u64]) -> Measure {
    Measure::of(binds_ms.iter().copied().map(Duration::from_millis), binds_ms.len(), LIMIT)
}

#[test]
fn binds_in_the_last_partial_second_all_count() {
    let binds: Vec<_> = (2001..=2500).collect();
    let Measure { bound, elapsed, rate, steady_rate, first, p50, p90, p99 } = score(&binds);
    assert_eq!(steady_rate.map(f64::round), Some(1000.0));
    assert_eq!((bound, elapsed, rate), (500, 2.5, 200.0));
    let milliseconds = [first, p50, p90, p99].map(|time| (time.unwrap() * 1000.0).round());
    assert_eq!(milliseconds, [2001.0, 2250.0, 2450.0, 2495.0]);
}

#[test]
fn an_unbound_pod_costs_the_whole_limit_and_its_percentiles() {
    let Measure { bound, elapsed, rate, p50, p90, .. } = score(&[1000, 1000, 1000, 10_001]);
    assert_eq!((bound, elapsed, rate, p50, p90), (3, 10.0, 0.3, Some(1.0), None));
    assert_eq!(score(&[10_001]).rate, 0.0);
    assert_eq!(score(&[1000, 1001, 10_001]).steady_rate, None);
}

/// Whether a score, of which more is better, falls in some run whose binds all come no later.
fn punishes_speed(score: impl Fn(&[u64]) -> f64) -> bool {
    let mut random = ChaCha8Rng::seed_from_u64(130_974);
    (0..2000).any(|_| {
        // Some runs pass the limit.
        let (pods, end) = (random.random_range(1..40), random.random_range(1..12_000));
        let slow: Vec<_> = (0..pods).map(|_| random.random_range(1..=end)).collect();
        let hasten =
            |time: &u64| if random.random() { random.random_range(1..=*time) } else { *time };
        let fast: Vec<_> = slow.iter().map(hasten).collect();
        score(&fast) < score(&slow)
    })
}

#[test]
fn a_faster_run_never_scores_lower() {
    assert!(!punishes_speed(|binds| score(binds).rate));
    let times: [fn(Measure) -> Option<f64>; 5] =
        [|it| it.first, |it| it.p50, |it| it.p90, |it| it.p99, |it| Some(it.elapsed)];
    for time in times {
        assert!(!punishes_speed(|binds| -time(score(binds)).unwrap_or(f64::INFINITY)));
    }
}

#[test]
fn the_usual_shortcuts_would_score_it_lower() {
    assert!(punishes_speed(|binds| {
        let whole_seconds = (binds.iter().max().unwrap() / 1000).max(1);
        let sampled = binds.iter().filter(|time| **time < whole_seconds * 1000).count();
        sampled as f64 / whole_seconds as f64
    }));
    assert!(punishes_speed(|binds| {
        let Measure { bound, elapsed, first, .. } = score(binds);
        bound as f64 / (elapsed - first.unwrap_or(0.0))
    }));
}

/// The faults of a run on a node that holds one pod, where `low` runs and `high` waits.
fn faults(listed_on: Option<&str>, changes: &[(&str, Change)]) -> Vec<String> {
    let pod = |node: Option<&str>, resident| Tenant {
        node: node.map(Into::into),
        millicores: 1,
        resident,
    };
    let pods = [("low".into(), pod(Some("n"), true)), ("high".into(), pod(listed_on, false))];
    audit::faults(&pods.into(), changes.iter().copied(), 1)
}

#[test]
fn a_bind_before_the_victim_is_gone_overfills_its_node() {
    let (evicted, gone, bound) = (("low", Evicted), ("low", Gone), ("high", Bound));
    assert_eq!(faults(Some("n"), &[evicted, gone, bound]), [""; 0]);
    assert_eq!(faults(Some("n"), &[evicted, bound, gone]), ["nodes overfilled: 1"]);
}

#[test]
fn a_newcomer_must_be_seen_bound_be_listed_bound_and_stay() {
    let (gone, bound) = (("low", Gone), ("high", Bound));
    assert_eq!(faults(Some("n"), &[gone]), ["pods unbound: 1"]);
    assert_eq!(faults(None, &[gone, bound]), ["pods unbound: 1"]);
    assert_eq!(faults(Some("n"), &[gone, bound, ("high", Evicted)]), ["pods unbound: 1"]);
}
