//! Profiles that a user has written.

use std::fs;

use serde_json::{Value, json};

use super::{assert_conforms, conform, inventory};
use crate::faults::REPLICA;
use crate::harness::Cluster;

fn conform_as(cluster: &Cluster, profile: &str, rest: &[&str]) -> (i32, Value, String) {
    let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
    fs::write(&file, profile).unwrap();
    conform(cluster, file.path().to_str().unwrap(), rest)
}

/// The first example in the manual's page.
fn example() -> &'static str {
    let page = include_str!("../../../../docs/profiles.md");
    page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0
}

#[tokio::test]
async fn the_manual_s_profile_passes_and_fails_once_its_template_is_wrong() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(REPLICA);
    let arguments = ["gang-fits", "gang-does-not-fit", "--reruns=0"];
    assert_conforms(conform_as(&cluster, example(), &arguments), 2);

    let wrong = example().replace("{{ gang.min }}", "{{ [gang.min, 1] | min }}");
    let (status, report, errors) = conform_as(&cluster, &wrong, &arguments);
    assert_eq!((status, &report["results"][1]["rule"]), (1, &json!("progress")), "{errors}");
}

#[tokio::test]
async fn without_a_start_barrier_no_pod_takes_the_room_of_one_that_runs_from_the_start() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(REPLICA);
    let gang = |name, on: &[&str]| json!({"name": name, "members": [{"count": 1, "requests": {"cpu": 1}, "on": on}]});
    let scenario = json!({
        "version": 1,
        "name": "taken",
        "nodes": [{"name": "n1", "allocatable": {"cpu": 1}}],
        "gangs": [gang("waits", &[]), gang("runs", &["n1"])],
        "expect": {"running": {"waits": 0, "runs": 1}},
    });
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, json!({"version": 1, "scenario": scenario}).to_string()).unwrap();
    assert_conforms(conform_as(&cluster, example(), &[file.path().to_str().unwrap()]), 1);
}

#[tokio::test]
async fn a_profile_that_does_not_suit_the_cluster_is_an_error_and_leaves_nothing() {
    let cluster = Cluster::take().await;
    let before = inventory(&cluster);
    for (right, wrong, cause) in [
        ("kind: PodGroup", "kind: Flock", "install its CRD"),
        ("scheduling.x-k8s.io/v1alpha1", "example.com/v1", "install its CRD"),
        ("{{ gang.name }}", "{{ 'no label: ' ~ gang.name }}", "a valid label must"),
        ("{{ gang.min }}", "{{ gang.least }}", "`least` in `gang.least` is none of"),
    ] {
        let profile = example().replace(right, wrong);
        let (status, _, errors) = conform_as(&cluster, &profile, &["gang-fits"]);
        let words: Vec<_> = errors.split_whitespace().filter(|word| *word != "│").collect();
        assert!(status == 2 && words.join(" ").contains(cause), "{status}: {errors}");
    }
    assert_eq!(inventory(&cluster), before);
}
