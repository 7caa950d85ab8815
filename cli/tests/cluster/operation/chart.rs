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
    let metrics = served(&first, "/metrics", "quiesce_queue_resources{").await;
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
    for log in [first.log(), second.log()] {
        assert!(!log.contains("forbidden"), "{log}");
    }
    drop(second);

    helm(&["upgrade", "quiesce", "chart", "--set=dryRun=true"]);
    let dry = start(&cluster);
    served(&dry, "/readyz", "dry run").await;
    helm(&["uninstall", "quiesce"]);
}
