//! What is in `deploy/`.

use std::process::Command;

use super::*;
use crate::harness::QUIESCE;

/// Runs a program in `deploy/`. It must succeed.
fn run(program: &str, arguments: &[&str]) -> String {
    let deploy = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
    let output = Command::new(program).args(arguments).current_dir(deploy).output().expect(program);
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

#[test]
fn the_plain_manifests_are_the_rendered_chart() {
    let arguments =
        ["template", "quiesce", "chart", "--namespace=quiesce-system", "--include-crds"];
    let plain = include_str!("../../../../deploy/quiesce.yaml");
    assert!(documents(&run("helm", &arguments)) == documents(plain), "run deploy/render");
}

fn rendered(values: &str) -> Vec<Value> {
    documents(&run("helm", &["template", "quiesce", "chart", "--namespace=charted", values]))
}

#[test]
fn a_dry_run_may_only_read() {
    let values = "--set=dryRun=true,extraOwners[0].apiGroup=a.io,extraOwners[0].resources={fleets}";
    let objects = rendered(values);
    let roles = objects.iter().filter(|it| it["kind"] == "Role" || it["kind"] == "ClusterRole");
    let rules = Vec::from_iter(roles.flat_map(|role| role["rules"].as_array().unwrap()));
    assert!(rules.iter().any(|rule| rule["resources"] == json!(["fleets"])));
    for rule in rules {
        let mut verbs = rule["verbs"].as_array().unwrap().iter();
        assert!(verbs.all(|verb| ["get", "list", "watch"].iter().any(|it| verb == it)), "{rule}");
    }
}

#[test]
fn each_eviction_switch_becomes_its_own_argument() {
    for (off, on) in [("reclaim", "preemption"), ("preemption", "reclaim")] {
        let objects = rendered(&format!("--set={off}=false"));
        let deployment = objects.iter().find(|it| it["kind"] == "Deployment").unwrap();
        let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
        for expected in [format!("--{off}=false"), format!("--{on}=true")] {
            assert!(arguments.unwrap().contains(&expected.into()), "{arguments:?}");
        }
    }
}

#[test]
fn the_alerts_fire_when_they_should_and_reach_the_operator() {
    run("promtool", &["check", "rules", "chart/alerts.yaml"]);
    run("promtool", &["test", "rules", "monitoring/alerts.test.yaml"]);
    let enable = "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true";
    let rendered = documents(&run("helm", &["template", "quiesce", "chart", enable]));
    let kind = |kind| rendered.iter().find(|object| object["kind"] == kind).expect(kind);
    assert_eq!(kind("PrometheusRule")["spec"], documents(ALERTS)[0]);
    let selected = &kind("ServiceMonitor")["spec"]["selector"]["matchLabels"];
    assert_eq!(selected, &kind("Service")["metadata"]["labels"]);
}

const ALERTS: &str = include_str!("../../../../deploy/chart/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../../deploy/monitoring/dashboard.json");

/// Starts what the Deployment would, as its ServiceAccount, but listening on loopback.
fn start(cluster: &Cluster) -> Process {
    let look =
        |arguments: &[&str]| cluster.kubectl(&[arguments, &["--namespace=charted"]].concat(), "");
    let deployment: Value =
        serde_json::from_str(&look(&["get", "deployment/quiesce", "-ojson"])).unwrap();
    let spec = &deployment["spec"]["template"]["spec"];
    let token = look(&["create", "token", spec["serviceAccountName"].as_str().unwrap()]);
    let kubeconfig = cluster.kubeconfig_with_token(token.trim());
    let arguments = spec["containers"][0]["args"].as_array().unwrap().iter();
    let mut arguments: Vec<_> = arguments.map(|it| it.as_str().unwrap().to_owned()).collect();
    *arguments.iter_mut().find(|it| it.starts_with("--listen=")).unwrap() =
        "--listen=127.0.0.1:0".into();
    arguments.push(format!("--kubeconfig={}", kubeconfig.display()));
    Process::start(QUIESCE, &arguments)
}

#[tokio::test]
async fn the_charts_account_can_do_all_that_the_scheduler_does() {
    let cluster = Cluster::take().await;
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
    let helm = |arguments: &[&str]| {
        run("helm", &[arguments, &[&kubeconfig, "--namespace=charted"]].concat())
    };
    cluster.kubectl(&["delete", "--ignore-not-found", "--filename=-"], CRDS);
    helm(&["install", "quiesce", "chart", "--create-namespace"]);
    // The restricted standard warns about a Deployment whose pods it would refuse.
    cluster
        .kubectl(&["label", "namespace/charted", "pod-security.kubernetes.io/warn=restricted"], "");
    let deployment = cluster.kubectl(&["get", "deployment/quiesce", "-ncharted", "-ojson"], "");
    let again = ["create", "--dry-run=server", "--warnings-as-errors", "--filename=-"];
    let mut twin: Value = serde_json::from_str(&deployment).unwrap();
    twin["metadata"] = json!({"name": "twin", "namespace": "charted"});
    cluster.kubectl(&again, &twin.to_string());

    let mut first = start(&cluster);
    reclaim(&cluster).await;
    event(&cluster, "victim", "Preempted").await;
    let spec = json!({"minMember": 1, "queue": "borrower"});
    create(&cluster, &[object(VOLCANO, "PodGroup", "podless", spec)]);
    expect(&cluster, &format!("{GROUPS}/podless"), "/status/phase", "Inqueue").await;
    field(&cluster, &format!("/apis/{OURS}/queues/owner"), "/status").await;
    field(&cluster, &format!("/apis/{VOLCANO}/queues/borrower"), "/status").await;
    let waits = r#"quiesce_waiting_pods{queue="owner",reason="WaitingForVictims"} 1"#;
    let metrics = served(&first, "/metrics", waits).await;
    for line in [
        r#"quiesce_waiting_gangs{queue="owner",reason="WaitingForVictims"} 1"#,
        r#"quiesce_wait_seconds_count{queue="borrower"} 1"#,
        r#"quiesce_queue_evictions_total{queue="borrower",rule="reclaim"} 1"#,
        r#"quiesce_evictions_total{rule="reclaim"} 1"#,
    ] {
        assert!(metrics.contains(line), "{line} is not among\n{metrics}");
    }
    create(&cluster, &[object(OURS, "Queue", "capped", json!({"limit": {"cpu": "1500m"}}))]);
    let limit = r#"quiesce_queue_resources{queue="capped",resource="cpu",amount="limit"} 1.5"#;
    served(&first, "/metrics", limit).await;
    let words =
        [ALERTS, DASHBOARD].map(|text| text.split(|c: char| c != '_' && !c.is_alphanumeric()));
    for name in words.into_iter().flatten().filter(|word| word.starts_with("quiesce_")) {
        assert!(metrics.contains(&format!("\n{name}")), "{name} is not among\n{metrics}");
    }

    first.signal("TERM");
    assert!(eventually("it has stopped", async || first.ended()).await.success());
    let second = start(&cluster);
    logged(&second, "fencing earlier binds").await;
    served(&second, "/readyz", "leading").await;
    end(&cluster, "victim");
    bound(&cluster, "claimant").await;
    crate::devices::bind_a_pod_with_a_claim(&cluster).await;
    for log in [first.log(), second.log()] {
        assert!(!log.contains("forbidden"), "{log}");
    }
    drop(second);

    helm(&["upgrade", "quiesce", "chart", "--set=dryRun=true"]);
    let dry = start(&cluster);
    served(&dry, "/readyz", "dry run").await;
    helm(&["uninstall", "quiesce"]);
}

#[tokio::test]
async fn the_charts_pods_are_created_where_critical_pods_need_a_quota() {
    let mut cluster = Cluster::take().await;
    let critical = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]});
    let api = "apiserver.config.k8s.io/v1";
    let limits = json!({
        "apiVersion": api,
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [critical]}],
    });
    let plugins = json!([{"name": "ResourceQuota", "configuration": limits}]);
    let admission =
        json!({"apiVersion": api, "kind": "AdmissionConfiguration", "plugins": plugins});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, admission.to_string()).unwrap();
    let as_on_gke = format!("--admission-control-config-file={}", file.path().display());
    cluster.restart_api_server_with(&[&as_on_gke]).await;
    let _controllers = cluster.kube_controller_manager();

    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
    let helm = |arguments: &[&str]| {
        run("helm", &[arguments, &[&kubeconfig, "--namespace=limited"]].concat())
    };
    let without = "--set=resourceQuota.enabled=false";
    helm(&["install", "limited", "chart", "--create-namespace", "--skip-crds", without]);
    let sets = "/apis/apps/v1/namespaces/limited/replicasets";
    let refusal = field(&cluster, sets, "/items/0/status/conditions/0/message").await;
    assert!(refusal.as_str().unwrap().contains("insufficient quota to match"), "{refusal}");

    helm(&["upgrade", "limited", "chart", "--reset-values"]);
    field(&cluster, "/api/v1/namespaces/limited/pods", "/items/1").await;
    helm(&["uninstall", "limited"]);
}
