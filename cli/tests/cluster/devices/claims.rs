//! What claims get, and why they wait.

use super::*;

const FAST: &[&str] = &["--status-interval=50ms"];

#[tokio::test]
async fn a_gang_gets_all_of_its_devices_or_none() {
    let cluster = Cluster::take().await;
    let _running = (cluster.kube_controller_manager(), cluster.quiesce(FAST));
    let audit = Audit::start(&cluster);
    create_all(&cluster, classes()).await;
    create_all(&cluster, gpu_node("a", json!({}), &["H100", "L4"])).await;
    create_all(&cluster, [template("any", some("gpu", 1)), template("best", some("h100", 1))])
        .await;

    // The member that takes any GPU comes first, and must leave the H100 to the other.
    let mut pair = gang("pair", 2, &uses(&["any"], &[]));
    pair[1]["spec"]["resourceClaims"] = uses(&["best"], &[]);
    create_all(&cluster, pair).await;
    for member in ["pair-0", "pair-1"] {
        bound(&cluster, member).await;
    }
    let given = reserved(&cluster).await;
    assert_eq!([&given["pair-0"], &given["pair-1"]], [&["a/d1"], &["a/d0"]]);

    // Each class has enough for this gang, but both count the same two devices.
    create_all(&cluster, gpu_node("b", json!({}), &["H100", "H100"])).await;
    let mut three = gang("three", 3, &uses(&["best"], &[]));
    three[0]["spec"]["resourceClaims"] = uses(&["any"], &[]);
    create_all(&cluster, three).await;
    waits(&cluster, "three-2", "Unschedulable", "too few matching devices are free").await;
    assert_eq!(reserved(&cluster).await, given);

    send(&cluster, "DELETE", &format!("{PODS}/pair-0"), &Value::Null).await;
    assert_eq!(bound(&cluster, "three-0").await, "a");
    assert_eq!(bound(&cluster, "three-2").await, "b");
    nothing_leaks(&cluster).await;
    audit.assert_none_given_twice();
}

#[tokio::test]
async fn a_gang_shares_a_network_device_that_all_its_nodes_reach_and_is_charged_once() {
    let cluster = Cluster::take().await;
    let _running = (cluster.kube_controller_manager(), cluster.quiesce(FAST));
    create_all(&cluster, classes()).await;
    // Best fit would begin with the rack that has too few nodes.
    for (name, rack) in [("a", "small"), ("b", "large"), ("c", "large")] {
        create_all(&cluster, gpu_node(name, json!({"rack": rack}), &["L4"])).await;
    }
    create_all(&cluster, ["small", "large"].map(|it| slice(it, near("rack", it), &["link"]))).await;
    let queue = Kind("quiesce.dev/v1alpha1", "Queue");
    create(&cluster, &queue.manifest("default", json!({"limit": {"deviceclass/link": 1}}))).await;
    create_all(&cluster, [template("one", some("gpu", 1))]).await;
    create_all(&cluster, ["fabric", "more"].map(|name| claim(name, some("link", 1)))).await;
    create_all(&cluster, gang("ring", 2, &uses(&["one"], &["fabric"]))).await;
    let mut nodes = [bound(&cluster, "ring-0").await, bound(&cluster, "ring-1").await];
    nodes.sort();
    assert_eq!(nodes, ["b", "c"]);

    // Who joins later goes where the device is. The limit keeps both users of another claim out.
    create(&cluster, &pod("late", uses(&[], &["fabric"]))).await;
    assert_ne!(bound(&cluster, "late").await, "a");
    assert_eq!(reserved(&cluster).await["late"], ["large/d0"]);
    create_all(&cluster, ["over", "too"].map(|name| pod(name, uses(&[], &["more"])))).await;
    waits(&cluster, "over", "QuotaExceeded", "uses 1 deviceclass/link").await;
    waits(&cluster, "too", "WaitingForDevices", "charged to pod default/over").await;

    let (queues, explained) =
        (ask(&cluster, &["queues"]), ask(&cluster, &["explain", "default/over"]));
    assert!(queues.contains("deviceclass/link"), "{queues}");
    assert!(explained.contains("limit of 1 deviceclass/link"), "{explained}");

    let fabric = format!("/apis/{DRA}/namespaces/default/resourceclaims/fabric");
    for user in ["ring-0", "ring-1", "late"] {
        assert_eq!(devices(&send(&cluster, "GET", &fabric, &Value::Null).await), ["large/d0"]);
        send(&cluster, "DELETE", &format!("{PODS}/{user}"), &Value::Null).await;
    }
    bound(&cluster, "over").await;
    bound(&cluster, "too").await;
    nothing_leaks(&cluster).await;
}

#[tokio::test]
async fn what_is_missing_or_not_implemented_is_named() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(FAST);
    create_all(&cluster, classes().into_iter().chain(gpu_node("a", json!({}), &["H100"]))).await;
    let queue = Kind("quiesce.dev/v1alpha1", "Queue");
    create(&cluster, &queue.manifest("default", json!({"limit": {"deviceclass/h100": 1}}))).await;
    let privileged =
        json!({"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}});
    send(&cluster, "PATCH", "/api/v1/namespaces/default", &privileged).await;

    let with = |field: &str, value: Value| {
        let mut devices = some("gpu", 1);
        devices["requests"][0]["exactly"][field] = value;
        devices
    };
    let either = ["h100", "gpu"].map(|class| json!({"name": class, "deviceClassName": class}));
    let either = json!({"requests": [{"name": "main", "firstAvailable": either}]});
    let cases = [
        (
            "admin",
            with("adminAccess", true.into()),
            "Unsupported",
            "requests[0].exactly.adminAccess",
        ),
        ("either", either, "Unsupported", "quota on deviceclass/h100"),
        ("classless", some("tpu", 1), "WaitingForDevices", "device class tpu, which does not"),
        (
            "typo",
            with("selectors", json!([selector("GPU.modle == 'L4'")])),
            "WaitingForDevices",
            "modle",
        ),
    ];
    for (name, devices, ..) in &cases {
        create_all(&cluster, [claim(name, devices.clone()), pod(name, uses(&[], &[name]))]).await;
    }
    create_all(&cluster, [pod("early", uses(&[], &["later"])), pod("unmade", uses(&["t"], &[]))])
        .await;
    for (name, _, reason, words) in cases {
        waits(&cluster, name, reason, words).await;
    }
    waits(&cluster, "unmade", "WaitingForDevices", "not made yet from template default/t").await;
    waits(&cluster, "early", "WaitingForDevices", "default/later does not exist").await;
    create(&cluster, &claim("later", some("gpu", 1))).await;
    bound(&cluster, "early").await;
}
