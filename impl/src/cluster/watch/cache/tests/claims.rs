//! What claims are charged, and to whom.

use super::*;

type Written = (Resource, Value);

const GPU: &str = "deviceclass/gpu";

/// A node of four cores, whose pool has its name.
fn node(name: &str, gpus: usize) -> [Written; 2] {
    let mut node = object(Resource::Nodes, name, json!({}));
    node.1["metadata"]["labels"] = json!({"quiesce.dev/pool": name});
    node.1["status"] = json!({"allocatable": {"cpu": 4, "pods": 9}});
    let devices = Vec::from_iter((0..gpus).map(|at| json!({"name": format!("d{at}")})));
    let pool = json!({"name": name, "resourceSliceCount": 1});
    let slice = json!({"driver": "d", "nodeName": name, "pool": pool, "devices": devices});
    [node, object(Resource::DeviceSlices, name, slice)]
}

/// The class `gpu`, the node `n` with two of them, and these objects.
fn cluster(objects: &[Written]) -> Fixture {
    let class = [object(Resource::DeviceClasses, "gpu", json!({}))];
    Fixture::listing(&[&class[..], &node("n", 2), objects].concat())
}

fn asking(name: &str, request: Value) -> Written {
    let mut claim =
        object(Resource::DeviceClaims, name, json!({"devices": {"requests": [request]}}));
    claim.1["metadata"]["namespace"] = "default".into();
    claim
}

fn claim(name: &str) -> Written {
    asking(name, json!({"name": "r", "exactly": {"deviceClassName": "gpu"}}))
}

/// A claim that has the first device of `n`.
fn reserved(name: &str, pods: &[&str]) -> Written {
    let mut claim = claim(name);
    let users = pods.iter().map(|it| json!({"resource": "pods", "name": it, "uid": it}));
    let results = json!([{"driver": "d", "pool": "n", "device": "d0"}]);
    claim.1["metadata"]["finalizers"] = json!([quiesce_api::kubernetes::DELETE_PROTECTION]);
    claim.1["status"] = json!({"allocation": {"devices": {"results": results}}, "reservedFor": Vec::from_iter(users)});
    claim
}

fn user(name: &str, claim: &str) -> Written {
    let mut pod = pod(name, "quiesce", json!({}));
    pod.1["spec"]["resourceClaims"] = json!([{"name": "c", "resourceClaimName": claim}]);
    pod
}

fn with(field: &str, value: Value, mut pod: Written) -> Written {
    pod.1["spec"][field] = value;
    pod
}

fn terminating(mut pod: Written) -> Written {
    pod.1["metadata"]["deletionTimestamp"] = START.1.into();
    pod
}

fn queue(name: &str, spec: Value) -> Written {
    object(Resource::Queues, name, spec)
}

fn charged<const N: usize>(fixture: &Fixture, pods: [&str; N]) -> [u128; N] {
    pods.map(|pod| fixture.pod(pod).requests.get(&GPU.into()).0)
}

#[test]
fn a_pod_that_joins_a_claim_never_takes_its_charge_over() {
    let older = |mut pod: Written| {
        pod.1["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z".into();
        pod
    };
    let pods = [bound(user("first", "c")), older(bound(user("elder", "c")))];
    let mut fixture = cluster(&[&pods[..], &[reserved("c", &["first", "elder"])]].concat());
    assert_eq!(charged(&fixture, ["first", "elder"]), [1, 0]);
    fixture.see(&terminating(pods[0].clone()));
    assert_eq!(charged(&fixture, ["first", "elder"]), [0, 1]);
}

#[test]
fn replacements_wait_for_the_one_that_is_charged_while_the_claim_is_still_allocated() {
    let old = [terminating(bound(user("old", "c"))), reserved("c", &["old"])];
    let new = [user("a", "c"), user("b", "c"), queue("default", json!({"limit": {GPU: 0}}))];
    let mut fixture = cluster(&[&old[..], &new].concat());
    assert_eq!(fixture.decisions(), "");
}

#[test]
fn a_charge_that_moves_among_victims_adds_no_demand() {
    let [a, b] = ["a", "b"].map(|name| bound(user(name, "c")));
    let both = json!({"name": "r", "exactly": {"deviceClassName": "gpu", "count": 2}});
    let urgent = with("priority", 9.into(), user("urgent", "both"));
    let mut fixture =
        cluster(&[a, b.clone(), reserved("c", &["b", "a"]), asking("both", both), urgent]);
    assert_eq!(fixture.decisions(), "evict a b");
    let owed = fixture.engine.record();
    fixture.see(&terminating(b));
    assert_eq!(fixture.engine.record(), owed);
}

#[test]
fn alternatives_wait_wherever_they_could_evade_quota() {
    let either =
        [2, 1].map(|it| json!({"name": format!("n{it}"), "deviceClassName": "gpu", "count": it}));
    let mut fixture =
        cluster(&[asking("c", json!({"name": "r", "firstAvailable": either})), user("p", "c")]);
    let in_pool = format!("{GPU}@n");
    for (own, other, waits) in [
        (json!({"limit": {GPU: 1}}), json!({}), true),
        (json!({"limit": {"cpu": 1}}), json!({"limit": {GPU: 1}}), false),
        (json!({"limit": {&in_pool: 1}}), json!({}), true),
        // No guarantee shields it, so it can be reclaimed.
        (json!({}), json!({"guaranteed": {GPU: 1}}), false),
        (json!({"guaranteed": {"cpu": 1}}), json!({"guaranteed": {&in_pool: 1}}), true),
        (json!({"guaranteed": {"cpu": 1}}), json!({}), false),
        (json!({}), json!({"reserved": {GPU: 1}}), true),
    ] {
        fixture.see(&queue("default", own.clone()));
        fixture.see(&queue("other", other.clone()));
        let field = fixture.pod("p").constraints.unsupported.as_ref();
        assert_eq!(field.is_some_and(|it| it.contains("firstAvailable")), waits, "{own} {other}");
    }
}

#[test]
fn under_quota_all_counts_for_the_most_that_the_pods_nodes_have() {
    let all = json!({"name": "r", "exactly": {"deviceClassName": "gpu", "allocationMode": "All"}});
    let pods = ["any", "picky", "running"];
    let mut fixture = cluster(&pods.map(|name| asking(name, all.clone())));
    fixture.see(&user("any", "any"));
    fixture.see(&with("nodeSelector", json!({"quiesce.dev/pool": "n"}), user("picky", "picky")));
    fixture.see(&bound(user("running", "running")));
    for object in node("large", 8).iter().rev() {
        fixture.see(object);
    }
    assert_eq!(charged(&fixture, pods), [2, 2, 2]);
    fixture.see(&queue("default", json!({"limit": {GPU: 7}})));
    assert_eq!(charged(&fixture, pods), [8, 2, 2]);
    assert_eq!(fixture.decisions(), "");
    fixture.see(&queue("default", json!({"limit": {GPU: 10}})));
    assert_eq!(fixture.decisions(), "bind any");
}

/// `payer` is the first victim by rank. It shares one GPU with `other`.
fn sharing(other: Written, more: &[Written]) -> Fixture {
    let payer = with("priority", (-1).into(), bound(user("payer", "c")));
    cluster(&[&[payer, bound(other), reserved("c", &["payer", "other"])], more].concat())
}

#[test]
fn the_pod_that_is_charged_for_a_claim_goes_only_with_all_that_share_it() {
    let urgent = with("priority", 9.into(), user("urgent", "own"));
    let limited = [urgent, claim("own"), queue("default", json!({"limit": {GPU: 1}}))];
    assert_eq!(sharing(user("other", "c"), &limited).decisions(), "evict other payer");
    let dear = with("priority", 10.into(), user("other", "c"));
    assert_eq!(sharing(dear, &limited).decisions(), "");

    let large = json!([{"resources": {"requests": {"cpu": 3}}}]);
    let urgent =
        with("priority", 9.into(), with("containers", large, pod("urgent", "quiesce", json!({}))));
    assert_eq!(sharing(user("other", "c"), &[urgent]).decisions(), "evict other");
}

#[test]
fn no_member_has_a_claim_allocated_without_the_one_that_is_charged() {
    let member = |mut pod: Written| {
        pod.1["metadata"]["annotations"]["scheduling.k8s.io/group-name"] = "g".into();
        pod
    };
    let mut fixture = cluster(&[
        object(Resource::VolcanoGroups, "g", json!({"minMember": 1})),
        member(bound(pod("head", "quiesce", json!({"volcano.sh/task-spec": "head"})))),
        member(user("w0", "c")),
        member(user("w1", "c")),
        claim("c"),
        queue("default", json!({"limit": {GPU: 0}})),
    ]);
    assert_eq!(fixture.decisions(), "");
    let gangs = fixture.engine.gangs();
    let reasons = Vec::from_iter(gangs[0].waiting().map(|(_, why)| why.reason()));
    assert_eq!(reasons, ["QuotaExceeded"; 2]);
    fixture.see(&queue("default", json!({"limit": {GPU: 1}})));
    assert!(fixture.decisions().starts_with("bind w0"));
}

#[test]
fn a_network_device_is_taken_from_a_node_that_is_too_small_for_the_claimant() {
    let ([small, mut network], [mut large, _]) = (node("n", 1), node("large", 0));
    network.1["spec"]["nodeName"].take();
    large.1["status"]["allocatable"]["cpu"] = 8.into();
    let cores = json!([{"resources": {"requests": {"cpu": 8}}}]);
    let urgent = with("priority", 9.into(), with("containers", cores, user("urgent", "own")));
    let holder = [bound(user("holder", "c")), reserved("c", &["holder"])];
    let mut fixture =
        cluster(&[&holder[..], &[small, network, large, claim("own"), urgent]].concat());
    assert_eq!(fixture.decisions(), "evict holder");
}

#[test]
fn a_victim_takes_along_the_pod_that_shares_its_network_device_from_another_node() {
    let ([own, mut network], [mut small, _]) = (node("n", 1), node("small", 0));
    network.1["spec"]["nodeName"].take();
    small.1["status"]["allocatable"]["cpu"] = 1.into();
    let cores = json!([{"resources": {"requests": {"cpu": 4}}}]);
    let urgent =
        with("priority", 9.into(), with("containers", cores, pod("urgent", "quiesce", json!({}))));
    let users = [bound(user("payer", "c")), with("nodeName", "small".into(), user("far", "c"))];
    let objects = [own, network, small, urgent, reserved("c", &["payer", "far"])];
    assert_eq!(cluster(&[&users[..], &objects].concat()).decisions(), "evict far payer");
}
