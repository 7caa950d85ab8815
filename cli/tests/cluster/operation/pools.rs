//! Quota by GPU model.

use super::*;

const GPU: &str = "nvidia.com/gpu";
const MODEL: &str = "nvidia.com/gpu.product";

fn gpu_node(name: &str, model: &str) -> Value {
    let mut node = node(name, 8);
    node["metadata"]["labels"] = json!({MODEL: model});
    node["status"]["allocatable"][GPU] = 8.into();
    node
}

/// The pod with a whole node's GPUs, of one model or of any.
fn with_gpus(mut pod: Value, model: Option<&str>) -> Value {
    pod["spec"]["containers"][0]["resources"]["limits"] = json!({GPU: 8});
    if let Some(model) = model {
        pod["spec"]["nodeSelector"] = json!({MODEL: model});
    }
    pod
}

fn queue(name: &str, spec: Value) -> Value {
    object(OURS, "Queue", name, spec)
}

#[tokio::test]
async fn a_team_reclaims_its_h100s_while_its_l4s_are_idle() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let (h100, l4) = ("nvidia.com/gpu@H100", "nvidia.com/gpu@L4");
    let nodes = [("h1", "H100"), ("h2", "H100"), ("l1", "L4"), ("l2", "L4"), ("l3", "L4")];
    create(&cluster, &nodes.map(|(name, model)| gpu_node(name, model)));
    // By count, the borrower is within its guarantee.
    let team = queue("team", json!({"guaranteed": {h100: 16, l4: 8}, "limit": {h100: 16}}));
    create(&cluster, &[team, queue("guest", json!({"guaranteed": {l4: 16}}))]);
    let loans = ["loan-0", "loan-1"];
    create(&cluster, &loans.map(|name| with_gpus(in_queue(name, "guest"), Some("H100"))));
    let scheduler = cluster.quiesce(&[]);
    let guest = "/apis/quiesce.dev/v1alpha1/queues/guest";
    expect(&cluster, guest, "/status/borrowed/nvidia.com~1gpu@H100", "16").await;

    let group = object(VOLCANO, "PodGroup", "train", json!({"minMember": 2, "queue": "team"}));
    let members = ["train-0", "train-1"];
    create(&cluster, &[group]);
    create(&cluster, &members.map(|name| with_gpus(in_group(name, "train"), Some("H100"))));
    for loan in loans {
        field(&cluster, &format!("{PODS}/{loan}"), "/metadata/deletionTimestamp").await;
        end(&cluster, loan);
    }
    assert_eq!(
        [bound(&cluster, members[0]).await, bound(&cluster, members[1]).await],
        ["h1", "h2"]
    );

    let more = [("any", None), ("named", Some("H100"))];
    create(&cluster, &more.map(|(name, model)| with_gpus(in_queue(name, "team"), model)));
    assert_eq!(bound(&cluster, "any").await, "l1");
    let words = waits_as(&cluster, "named", "QuotaExceeded").await;
    assert!(words.contains(&format!("uses 16 {h100} of its limit")), "{words}");
    assert!(command(&cluster, &["explain", "named"], 0).contains(&words));
    let queues: Value = serde_json::from_str(&command(&cluster, &["queues", "--json"], 0)).unwrap();
    let team = queues["queues"].as_array().unwrap().iter().find(|it| it["name"] == "team").unwrap();
    assert_eq!([GPU, h100, l4].map(|name| &team["used"][name]), ["24", "16", "8"]);
    let used = format!("queue=\"team\",resource=\"{l4}\",amount=\"used\"}} 8");
    served(&scheduler, "/metrics", &used).await;
}

#[tokio::test]
async fn the_api_server_refuses_a_reserved_pool_and_a_malformed_one() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    for (spec, cause) in [
        (json!({"reserved": {"nvidia.com/gpu@H100": 1}}), "not reserved"),
        (json!({"guaranteed": {"nvidia.com/gpu@": 1}}), "RESOURCE@POOL"),
        (json!({"limit": {"nvidia.com/gpu@a@b": 1}}), "RESOURCE@POOL"),
        (json!({"guaranteed": {"cpu@arm": 2}, "limit": {"cpu@arm": 1}}), "must not exceed"),
    ] {
        let request = http::Request::post("/apis/quiesce.dev/v1alpha1/queues")
            .header("content-type", "application/json")
            .body(queue("bad", spec).to_string().into_bytes());
        let refusal = cluster.client.request::<Value>(request.unwrap()).await.unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}
