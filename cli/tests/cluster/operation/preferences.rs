//! Which of the nodes that fit a pod gets.

use super::*;

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[tokio::test]
async fn a_gang_that_needs_no_gpu_leaves_the_gpu_node_to_one_that_does() {
    let cluster = Cluster::take().await;
    let (mut accelerated, mut train) = (node("accelerated", 4), pod("train", json!({})));
    accelerated["status"]["allocatable"]["nvidia.com/gpu"] = 1.into();
    train["spec"]["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": 1});
    let group = object(VOLCANO, "PodGroup", "etl", json!({"minMember": 4}));
    create(&cluster, &[accelerated, node("plain", 8), group]);
    let names = ["etl-0", "etl-1", "etl-2", "etl-3"];
    create(&cluster, &names.map(|name| in_group(name, "etl")));
    let _scheduler = cluster.quiesce(&[]);
    for name in names {
        assert_eq!(bound(&cluster, name).await, "plain");
    }
    create(&cluster, &[train]);
    assert_eq!(bound(&cluster, "train").await, "accelerated");
}

/// In each case best fit would choose `a`, and only one preference speaks for `b`.
#[tokio::test]
async fn each_kind_of_preference_moves_a_pod_as_it_does_under_kube_scheduler() {
    let cluster = Cluster::take().await;
    let near = |case: &str| json!({"labelSelector": {"matchLabels": {"app": case}}, "topologyKey": "zone"});
    let weighted = |case| json!({PREFERRED: [{"weight": 100, "podAffinityTerm": near(case)}]});
    let in_b = json!({"matchExpressions": [{"key": "side", "operator": "In", "values": ["b"]}]});
    let mut spread = near("spread");
    (spread["maxSkew"], spread["whenUnsatisfiable"]) = (1.into(), "ScheduleAnyway".into());
    // The pod's own spec, and the side and affinity of a pod that runs already.
    let cases = [
        ("taint", json!({}), None),
        (
            "node",
            json!({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": in_b}]}}}),
            None,
        ),
        ("near", json!({"affinity": {"podAffinity": weighted("near")}}), Some(("b", Value::Null))),
        (
            "far",
            json!({"affinity": {"podAntiAffinity": weighted("far")}}),
            Some(("a", Value::Null)),
        ),
        ("spread", json!({"topologySpreadConstraints": [spread]}), Some(("a", Value::Null))),
        ("shunned", json!({}), Some(("a", json!({"podAntiAffinity": weighted("shunned")})))),
    ];
    let (mut objects, mut probes) = (Vec::new(), Vec::new());
    for scheduler in ["quiesce", "default-scheduler"] {
        for (case, spec, resident) in &cases {
            let pair = format!("{scheduler}-{case}");
            let labelled = |name: &str| {
                let mut pod = under(scheduler, pod(name, json!({})));
                pod["metadata"]["labels"] = json!({"app": case});
                pod
            };
            // kube-scheduler favours the emptier node, so for it `a` is that.
            let sizes = if scheduler == "quiesce" { [8, 16] } else { [16, 8] };
            for (side, cpu) in ["a", "b"].into_iter().zip(sizes) {
                let mut node = node(&format!("{pair}-{side}"), cpu);
                node["metadata"]["labels"] =
                    json!({"pair": pair, "side": side, "zone": node["metadata"]["name"]});
                if (*case, side) == ("taint", "a") {
                    node["spec"]["taints"] = json!([{"key": "k", "effect": "PreferNoSchedule"}]);
                }
                objects.push(node);
            }
            if let Some((side, affinity)) = resident {
                let mut pod = on(&format!("{pair}-{side}"), labelled(&format!("{pair}-resident")));
                pod["spec"]["affinity"] = affinity.clone();
                objects.push(pod);
            }
            let mut probe = labelled(&pair);
            probe["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
            probe["spec"]["nodeSelector"] = json!({"pair": pair});
            objects.push(probe);
            probes.push(pair);
        }
    }
    create(&cluster, &objects);
    let _schedulers = [cluster.quiesce(&[]), cluster.kube_scheduler()];
    for probe in probes {
        assert_eq!(bound(&cluster, &probe).await, format!("{probe}-b"));
    }
}

#[tokio::test]
async fn the_strategy_says_whether_the_fullest_or_the_emptiest_node_is_taken() {
    let cluster = Cluster::take().await;
    create(&cluster, &[node("small", 2), node("large", 8)]);
    for (strategy, expected) in [("pack", "small"), ("spread", "large")] {
        create(&cluster, &[pod(strategy, json!({}))]);
        let lease = format!("--lease-name={strategy}");
        let _scheduler = cluster.quiesce(&["--placement", strategy, &lease]);
        assert_eq!(bound(&cluster, strategy).await, expected);
    }
}
