//! Other projects' objects, and the signals that other controllers read.

use super::*;

#[tokio::test]
async fn a_podless_group_is_admitted_only_in_an_owned_queue_and_within_its_limit() {
    let cluster = Cluster::take().await;
    let group = |name, queue, cpu| {
        let spec = json!({"minMember": 1, "queue": queue, "minResources": {"cpu": cpu}});
        object(VOLCANO, "PodGroup", name, spec)
    };
    let queue = |name| object(VOLCANO, "Queue", name, json!({"capability": {"cpu": 2}}));
    create(&cluster, &[node("n", 8), queue("ours"), queue("theirs")]);
    create(&cluster, &[group("a-large", "ours", 3), group("b-other", "theirs", 1)]);
    create(&cluster, &[group("c-small", "ours", 2)]);
    let _scheduler = cluster.quiesce(&["--own-queue=ours"]);
    let path = |name| format!("{GROUPS}/{name}");
    expect(&cluster, &path("c-small"), "/status/phase", "Inqueue").await;
    expect(&cluster, &path("a-large"), "/status/phase", "Pending").await;

    create(&cluster, &[in_group("member", "c-small")]);
    expect(&cluster, &path("c-small"), "/status/phase", "Running").await;
    assert_eq!(get(&cluster, &path("a-large")).await["status"]["phase"], "Pending");
    assert_eq!(get(&cluster, &path("b-other")).await["status"], Value::Null);
}

#[tokio::test]
async fn gangs_of_each_dialect_start_whole_under_several_scheduler_names() {
    let cluster = Cluster::take().await;
    let member = |name: &str, key: &str, scheduler: &str| {
        let mut pod = pod(name, json!({"kueue.x-k8s.io/pod-group-total-count": "2"}));
        pod["metadata"]["labels"] = json!({key: name[..name.len() - 2]});
        pod["spec"]["schedulerName"] = scheduler.into();
        pod
    };
    let plugins = |name| member(name, "scheduling.x-k8s.io/pod-group", "scheduler-plugins");
    let kueue = |name| member(name, "kueue.x-k8s.io/pod-group-name", "quiesce");
    let group =
        object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "plugins", json!({"minMember": 2}));
    let foreign = member("foreign-0", "app", "someone-else");
    create(&cluster, &[node("n", 8), group, plugins("plugins-0"), kueue("kueue-0"), foreign]);
    let _scheduler =
        cluster.quiesce(&["--scheduler-name=quiesce", "--scheduler-name=scheduler-plugins"]);
    waiting(&cluster, "plugins-0").await;
    waiting(&cluster, "kueue-0").await;

    create(&cluster, &[plugins("plugins-1"), kueue("kueue-1")]);
    for pod in ["plugins-0", "plugins-1", "kueue-0", "kueue-1"] {
        assert_eq!(bound(&cluster, pod).await, "n");
    }
    let foreign = get(&cluster, &format!("{PODS}/foreign-0")).await;
    assert_eq!(foreign["status"]["conditions"], Value::Null);
}

#[tokio::test]
async fn a_crd_is_discovered_while_running_and_a_queue_admits_only_its_namespaces() {
    let cluster = Cluster::take().await;
    cluster.kubectl(&["delete", "--ignore-not-found", "--filename=-"], CRDS);
    create(&cluster, &[node("n", 8), in_queue("welcome", "open"), in_queue("stranger", "private")]);
    // Without any queue at all, both would run in `default`.
    create(&cluster, &[object("scheduling.volcano.sh/v1beta1", "Queue", "other", json!({}))]);
    let _scheduler = cluster.quiesce(&[]);
    waiting(&cluster, "welcome").await;

    cluster.install_crds(CRDS);
    let queue =
        |name, namespace| object(OURS, "Queue", name, json!({"allowedNamespaces": [namespace]}));
    create(&cluster, &[queue("private", "research"), queue("open", "default")]);
    bound(&cluster, "welcome").await;
    let names_the_cause = async || {
        let condition = waiting(&cluster, "stranger").await;
        condition["message"].as_str()?.contains("namespace").then_some(())
    };
    eventually("the namespace is named", names_the_cause).await;
}

#[tokio::test]
async fn an_eviction_names_its_claimant_and_rule() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let scheduler = cluster.quiesce(&[]);
    reclaim(&cluster).await;
    assert_eq!(
        event(&cluster, "victim", "Preempted").await,
        "Evicted for gang default/pod:claimant:owner:0 (rule: reclaim)"
    );
    let victim = get(&cluster, &format!("{PODS}/victim")).await;
    let mut conditions = victim["status"]["conditions"].as_array().unwrap().iter();
    assert!(conditions.any(|it| it["type"] == "DisruptionTarget" && it["status"] == "True"));
    served(&scheduler, "/metrics", "quiesce_evictions_total{rule=\"reclaim\"} 1\n").await;

    end(&cluster, "victim");
    assert_eq!(
        event(&cluster, "claimant", "Scheduled").await,
        "Successfully assigned default/claimant to n"
    );
}

#[tokio::test]
async fn a_nomination_is_cleared_when_its_node_is_lost() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let _scheduler = cluster.quiesce(&[]);
    reclaim(&cluster).await;
    cluster.kubectl(&["delete", "node", "n"], "");
    let cleared = async || {
        let claimant = get(&cluster, &format!("{PODS}/claimant")).await;
        claimant["status"]["nominatedNodeName"].is_null().then_some(())
    };
    eventually("the nomination is cleared", cleared).await;
}

#[tokio::test]
async fn a_disruption_budget_shields_a_victim_until_it_allows_the_eviction() {
    let cluster = Cluster::take().await;
    let queue = |name, cpu| object(VOLCANO, "Queue", name, json!({"deserved": {"cpu": cpu}}));
    let budget = object("policy/v1", "PodDisruptionBudget", "all", json!({"selector": {}}));
    create(&cluster, &[node("n", 1), queue("owner", 1), queue("borrower", 0), budget]);
    create(&cluster, &[in_queue("victim", "borrower")]);
    let _scheduler = cluster.quiesce(&[]);
    bound(&cluster, "victim").await;
    let set_status = |object, status: Value| {
        let patch = format!("--patch={}", json!({"status": status}));
        cluster.kubectl(&["patch", object, "--subresource=status", "--type=merge", &patch], "");
    };
    let ready = json!([{"type": "Ready", "status": "True"}]);
    set_status("pod/victim", json!({"phase": "Running", "conditions": ready}));
    create(&cluster, &[in_queue("claimant", "owner")]);
    waiting(&cluster, "claimant").await;
    let victim = format!("{PODS}/victim");
    assert_eq!(get(&cluster, &victim).await["metadata"]["deletionTimestamp"], Value::Null);

    set_status("pdb/all", json!({"observedGeneration": 1, "disruptionsAllowed": 1}));
    field(&cluster, &victim, "/metadata/deletionTimestamp").await;
}

#[tokio::test]
async fn the_queue_crd_refuses_what_makes_no_sense() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let try_create = async |spec: Value| {
        let body = object(OURS, "Queue", "q", spec).to_string().into_bytes();
        let request = http::Request::post(format!("/apis/{OURS}/queues?dryRun=All")).body(body);
        cluster.client.request_text(request.unwrap()).await.map_err(|error| error.to_string())
    };
    let sound =
        json!({"reserved": {"cpu": "500m"}, "guaranteed": {"cpu": 1}, "limit": {"cpu": "1k"}});
    assert!(try_create(sound).await.unwrap().contains(r#""weight":1"#));
    for (spec, cause) in [
        (
            json!({"guaranteed": {"memory": "1Gi"}, "limit": {"memory": "1G"}}),
            "must not exceed limit",
        ),
        (json!({"reserved": {"cpu": 2}, "guaranteed": {"cpu": 1}}), "must not exceed guaranteed"),
        (json!({"limit": {"cpu": -1}}), "spec.limit.cpu"),
        (json!({"limit": {"memory": "4GB"}}), "spec.limit.memory"),
        (json!({"weight": -1}), "spec.weight"),
        (json!({"parent": "q"}), "its own parent"),
    ] {
        let refusal = try_create(spec).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
