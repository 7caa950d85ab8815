//! A decision's evictions are all or none, whatever stops one of them.

use quiesce_api::Queue;
use tokio::net::TcpListener;

use super::*;

/// So many victims that the scheduler looks for what could refuse one, before any dry run.
const MANY: u32 = 16;

/// Runs `low` on the whole node. Its last member has the label `shielded`.
async fn run_low(bed: &mut TestBed, size: u32) {
    bed.put_node(&node("n", size.max(4))).await.unwrap();
    let mut low = Job::gang("low", "default", size, size, &cpu(size.max(4) / size));
    low.pods.last_mut().unwrap().labels.insert("shielded".into(), "yes".into());
    bed.submit(low).await.unwrap();
    runs(bed, "low", size as usize).await;
    bed.rest().await.unwrap();
}

/// Covers the shielded member, and does the disruption controller's part.
fn add_budget(cluster: &Cluster, namespace: &str, name: &str, allowed: u32) {
    let budget = json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"maxUnavailable": allowed, "selector": {"matchLabels": {"shielded": "yes"}}},
    });
    cluster.apply(&budget.to_string());
    allow(cluster, namespace, name, allowed);
}

fn allow(cluster: &Cluster, namespace: &str, budget: &str, allowed: u32) {
    let status = json!({"status": {
        "observedGeneration": 1,
        "disruptionsAllowed": allowed,
        "currentHealthy": 1,
        "desiredHealthy": 1_u32.saturating_sub(allowed),
        "expectedPods": 1,
    }});
    let patch = format!("--patch={status}");
    let arguments = ["patch", "pdb", budget, "-n", namespace, "--subresource=status", &patch];
    cluster.kubectl(&arguments, "");
}

/// Has `high` claim the node, and calls `shield` between that decision and its first request.
/// Nobody may be evicted until `lift` is called, and then `high` must start.
async fn nobody_goes_while_one_cannot(
    size: u32,
    refusal: &str,
    shield: impl AsyncFnOnce(&Cluster, &str),
    lift: impl FnOnce(&Cluster, &str),
) {
    let (cluster, proxy, mut bed) = start().await;
    let scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    run_low(&mut bed, size).await;
    let (first, requests) = if size < MANY { ("/eviction", 4) } else { ("budgets?limit=1", 1) };
    let (asked, mut held) = tokio::sync::mpsc::unbounded_channel();
    proxy.rule(move |path| match path.contains(first) && asked.send(()).is_ok() {
        true => Treatment::Hold,
        false => Treatment::Pass,
    });
    bed.submit(gang("high", size).with_priority(10)).await.unwrap();
    eventually("every victim is asked about", async || (held.len() >= requests).then_some(()))
        .await;
    held.close();
    let namespace = bed.cluster_name("default");
    shield(&cluster, &namespace).await;
    proxy.release();

    logs(&scheduler, refusal).await;
    let record = assert_holds(&mut bed).await;
    assert_eq!((record.running("low"), record.evictions().count()), (size as usize, 0));
    assert!(!scheduler.log().contains("nothing guards"));

    lift(&cluster, &namespace);
    runs(&bed, "high", size as usize).await;
    assert_eq!(assert_holds(&mut bed).await.evictions().count(), size as usize);
    assert_eq!(scheduler.log().contains("nothing guards"), size >= MANY);
}

fn delete_budgets(cluster: &Cluster, namespace: &str) {
    cluster.kubectl(&["delete", "pdb", "--all", "-n", namespace], "");
}

#[tokio::test]
async fn a_member_under_two_budgets_spares_its_whole_gang() {
    let shield = async |cluster: &Cluster, namespace: &str| {
        for name in ["one", "two"] {
            add_budget(cluster, namespace, name, 1);
        }
    };
    nobody_goes_while_one_cannot(4, "more than one PodDisruptionBudget", shield, delete_budgets)
        .await;
}

#[tokio::test]
async fn a_member_whose_budget_is_spent_spares_its_whole_gang() {
    let shield = async |cluster: &Cluster, namespace: &str| add_budget(cluster, namespace, "b", 0);
    for size in [4, MANY] {
        nobody_goes_while_one_cannot(size, "disruption budget", shield, delete_budgets).await;
    }
}

#[tokio::test]
async fn a_member_that_admission_shields_spares_its_whole_gang() {
    const API: &str = "admissionregistration.k8s.io/v1";
    let shield = async |cluster: &Cluster, namespace: &str| {
        let expression =
            format!("request.namespace != '{namespace}' || !request.name.startsWith('low-3')");
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]});
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": expression, "message": "it is shielded"}],
        });
        let binding = json!({"policyName": "shield", "validationActions": ["Deny"]});
        for (kind, spec) in
            [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        {
            let object = json!({"apiVersion": API, "kind": kind, "metadata": {"name": "shield"}, "spec": spec});
            cluster.apply(&object.to_string());
        }
        eventually("the policy is in force", async || {
            let path = format!("/api/v1/namespaces/{namespace}/pods/low-3/eviction?dryRun=All");
            let body = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "low-3"}});
            let request = http::Request::post(path).body(body.to_string().into_bytes()).unwrap();
            let refusal = cluster.client.request_text(request).await.err()?;
            refusal.to_string().contains("it is shielded").then_some(())
        })
        .await;
    };
    let lift = |cluster: &Cluster, _: &str| {
        let kinds = "validatingadmissionpolicy,validatingadmissionpolicybinding";
        cluster.kubectl(&["delete", kinds, "shield"], "");
    };
    for size in [4, MANY] {
        nobody_goes_while_one_cannot(size, "it is shielded", shield, lift).await;
    }
}

#[tokio::test]
async fn a_victim_whose_budget_is_deleted_during_its_eviction_keeps_its_room() {
    let (cluster, _, mut bed) = start().await;
    let scheduler = cluster.quiesce(REPLICA);
    run_low(&mut bed, 1).await;
    let namespace = bed.cluster_name("default");
    add_budget(&cluster, &namespace, "fleeting", 1);

    // An eviction draws on the budget through its status. A webhook that only keeps its caller
    // waiting leaves time to delete the budget right then.
    let webhook = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let registration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "delay-budgets"},
        "webhooks": [{
            "name": "delay-budgets.test.quiesce.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 3,
            "clientConfig": {"url": format!("https://{}/", webhook.local_addr().unwrap())},
            "rules": [{
                "apiGroups": ["policy"],
                "apiVersions": ["v1"],
                "operations": ["UPDATE"],
                "resources": ["poddisruptionbudgets/status"],
            }],
        }],
    });
    cluster.apply(&registration.to_string());
    let mut allowed = 1;
    eventually("the webhook is in force", async || {
        allowed += 1;
        allow(&cluster, &namespace, "fleeting", allowed);
        tokio::time::timeout(Duration::from_millis(100), webhook.accept()).await.ok().map(drop)
    })
    .await;

    bed.submit(gang("high", 4).with_priority(10)).await.unwrap();
    let waiting = tokio::time::timeout(TIMEOUT, webhook.accept()).await.unwrap();
    delete_budgets(&cluster, &namespace);
    drop((waiting, webhook));

    logs(&scheduler, r#"\"fleeting\" not found (404)"#).await;
    runs(&bed, "high", 4).await;
    let record = assert_holds(&mut bed).await;
    assert_eq!((record.running("low"), record.evictions().count()), (0, 1));
}

#[tokio::test]
async fn reclaim_and_preemption_are_switched_off_separately() {
    for (switch, starts, waits) in
        [("--reclaim=false", "high", "owed"), ("--preemption=false", "owed", "high")]
    {
        let (cluster, _, mut bed) = start().await;
        let owner = Queue { name: "owner".into(), guaranteed: cpu(4), ..Queue::default() };
        bed.put_queue(&owner).await.unwrap();
        let _scheduler = cluster.quiesce(&[switch]);
        run_low(&mut bed, 4).await;
        let claimant = |name| match name {
            "high" => gang(name, 4).with_priority(10),
            _ => Job::gang(name, "owner", 4, 4, &cpu(1)),
        };
        bed.submit(claimant(waits)).await.unwrap();
        bed.rest().await.unwrap();
        assert_eq!(bed.record().evictions().count(), 0, "{switch}");

        bed.withdraw(&format!("default/{waits}").as_str().into()).await.unwrap();
        bed.submit(claimant(starts)).await.unwrap();
        runs(&bed, starts, 4).await;
    }
}
