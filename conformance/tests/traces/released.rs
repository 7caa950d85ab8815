//! What the release 9b6abfb wrote opens whole, and is judged as that release judged it.

use std::path::Path;

use quiesce_api::manifest::{Manifests, Source};
use quiesce_conformance::{History, InProcess, Observed, Production, Runner, Trace};
use quiesce_model::{Options, Property, Scenario, Verdict, check};
use serde::Serialize;
use serde_json::{Value, json};

fn fixtures(path: &str, count: usize) -> Vec<Source> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/traces/9b6abfb");
    let sources = Source::load(&[folder.join(path)]).unwrap();
    assert_eq!(sources.len(), count);
    sources
}

/// Everything in `stored` must be in `rewritten`, which may spell out defaults beside it.
fn assert_kept(stored: &Value, rewritten: &Value, place: &str) {
    match (stored, rewritten) {
        (Value::Object(fields), Value::Object(_)) => {
            for (key, value) in fields {
                assert_kept(value, &rewritten[key], &format!("{place}.{key}"));
            }
        }
        // Features are a set, and those that the scenario implies are added to it.
        (Value::Array(items), Value::Array(others)) if place.ends_with(".needs") => {
            assert!(items.iter().all(|item| others.contains(item)), "{place}");
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (at, (item, other)) in items.iter().zip(others).enumerate() {
                assert_kept(item, other, &format!("{place}[{at}]"));
            }
        }
        // A quantity can be given as a number, and is written as text.
        (Value::Number(number), Value::String(text)) => {
            assert_eq!(number.to_string(), *text, "{place}");
        }
        _ => assert_eq!(stored, rewritten, "{place}"),
    }
}

fn assert_whole(source: &Source, opened: &impl Serialize) {
    let stored =
        serde_json::from_str(&source.text).or_else(|_| serde_saphyr::from_str(&source.text));
    assert_kept(&stored.unwrap(), &json!(opened), &source.name);
}

#[test]
fn its_scenarios_still_hold() {
    for source in fixtures("scenarios", 6) {
        let scenario = Scenario::parse(&source.text).expect(&source.name);
        assert_whole(&source, &scenario);
        let report = check(&scenario, &Production::new(), &Options::default()).unwrap();
        assert_eq!(report.verdict, Verdict::Holds, "{}", source.name);
    }
}

#[test]
fn its_traces_still_pass_unless_they_expect_a_release_on_a_timer() {
    let mut runner = Runner::new(InProcess::quiesce());
    for source in fixtures("traces", 13) {
        let trace = Trace::parse(&source.text).expect(&source.name);
        assert_whole(&source, &trace);
        let (judgement, _) = runner.record(&trace);
        if trace.name() == "gang-remnant-released" {
            // It expects a gang to be evicted for losing a member. See "Upgrading" in the CHANGELOG.
            assert_eq!(judgement.failure().map(|failure| failure.rule), Some(Property::Progress));
        } else {
            assert_eq!(judgement.verdict, Ok(Verdict::Holds), "{}", source.name);
        }
    }
}

#[test]
fn its_histories_keep_their_verdicts() {
    let mut of_clusters = 0;
    for source in fixtures("histories", 6) {
        let history = History::parse(&source.text).expect(&source.name);
        assert_whole(&source, &history);
        of_clusters += usize::from(matches!(history.observed, Observed::Cluster(_)));
        let judgement = history.judge();
        if history.trace.name() == "pods-wake-on-delete" {
            let failure = judgement.failure().expect("the broken scheduler overfills a node");
            assert_eq!((failure.rule, failure.step), (Property::NodeCapacity, 14));
        } else {
            assert_eq!(judgement.verdict, Ok(Verdict::Holds), "{}", source.name);
        }
    }
    assert_eq!(of_clusters, 1);
}

#[test]
fn its_queues_mean_the_same() {
    let manifests = Manifests::read(&fixtures("queues.yaml", 1)).unwrap();
    assert!(manifests.unread.is_empty(), "{:?}", manifests.unread);
    let gpus = |count| json!({"nvidia.com/gpu": count});
    let meant = json!([
        {"name": "research", "weight": 1, "guaranteed": gpus("16"), "limit": gpus("32"),
         "reclaimable": true},
        {"name": "vision", "parent": "research", "weight": 2, "reserved": gpus("2"),
         "guaranteed": gpus("8"), "reclaimable": true, "namespaces": ["vision"]},
    ]);
    let queues: Vec<_> = manifests.queues.iter().map(|queue| &queue.value).collect();
    assert_eq!(json!(queues), meant);
}
