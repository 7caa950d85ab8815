//! Generated clusters, played on a real one.

use super::{assert_conforms, conform};
use crate::faults::REPLICA;
use crate::harness::Cluster;

#[tokio::test]
async fn quiesce_passes_generated_clusters_and_each_seed_gives_others() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(REPLICA);
    let [one, other] = ["--seed=1", "--seed=2"].map(|seed| {
        let run = conform(&cluster, "quiesce", &["--time-limit=3", seed]);
        let first = run.1["results"][0]["trace"].as_str().expect(&run.2).to_owned();
        assert_conforms(run, 1);
        first
    });
    assert!(one.starts_with("cluster-") && one != other, "{one} {other}");
}

#[tokio::test]
async fn a_scheduler_without_gangs_or_queues_fails_one_that_its_name_plays_again() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler_named("quiesce");
    let quick = ["--no-reduce", "--patience=20"];
    let (status, found, errors) =
        conform(&cluster, "quiesce", &[&quick[..], &["--time-limit=300", "--fail-fast"]].concat());
    assert_eq!((status, found["totals"]["fail"].as_u64()), (1, Some(1)), "{found:#}{errors}");

    let failed = found["results"].as_array().unwrap().last().unwrap();
    let name = [failed["trace"].as_str().unwrap()];
    let (status, again, errors) = conform(&cluster, "quiesce", &[&quick[..], &name].concat());
    let again = &again["results"][0];
    assert_eq!((status, &again["story"][0]), (1, &failed["story"][0]), "{errors}");
    // The order in which kube-scheduler takes equal pods decides which rule it breaks first.
    for rule in [&failed["rule"], &again["rule"]] {
        assert!(rule == "gang-start" || rule == "gang-whole", "{rule}");
    }
}

#[tokio::test]
async fn a_seed_alone_is_refused() {
    let cluster = Cluster::take().await;
    let (status, _, errors) = conform(&cluster, "quiesce", &["--seed=1"]);
    assert!(status == 2 && errors.contains("--seed needs --time-limit"), "{errors}");
}
