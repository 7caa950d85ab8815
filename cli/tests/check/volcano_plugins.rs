//! Volcano's hierarchies, further plugins and Job policies: each one turns a verdict.

use crate::check_given;
use crate::volcano::{config, job, nodes, queue};

const LOOPS: &[&str] = &["Then, for ever:", "lasted in 20 of 20"];
const MAY_LOOP: &[&str] = &["Then, for ever:", "may die out by itself"];

/// The gang plugin, and these in the tier after it.
fn after_gang(plugins: &str) -> String {
    config("reclaim", &format!("[{{plugins: [{{name: gang}}]}}, {{plugins: [{plugins}]}}]"))
}

/// One plugin in the tier before capacity.
fn before_capacity(plugin: &str) -> String {
    let tiers =
        format!("[{{plugins: [{plugin}]}}, {{plugins: [{{name: gang}}, {{name: capacity}}]}}]");
    config("reclaim", &tiers)
}

/// Blue evicts red, which then uses nothing and takes the room back. `red` and `blue` are further
/// settings of the queues.
fn seesaw(red: &str, blue: &str) -> String {
    queue("red", &format!("deserved: {{cpu: 1}}, {red}"))
        + &queue("blue", &format!("deserved: {{cpu: 3}}, {blue}"))
        + &job("red", 1, 1, 4)
        + &job("blue", 1, 1, 3)
}

/// Two queues that each deserve the whole node, so capacity gives up neither.
fn equals() -> String {
    let teams = ["red", "blue"].map(|it| queue(it, "deserved: {cpu: 4}") + &job(it, 1, 1, 4));
    nodes(1, 4) + &teams.concat()
}

fn with_pod_metadata(manifests: &str, metadata: &str) -> String {
    manifests.replace("template: {", &format!("template: {{metadata: {{{metadata}}}, "))
}

#[test]
fn a_parents_capability_binds_only_in_a_hierarchy() {
    let cluster = nodes(1, 4) + &queue("top", "capability: {cpu: 3}") + &seesaw("parent: top", "");
    let with = |plugin| check_given(&(after_gang(plugin) + &cluster), &[]);
    with("{name: capacity}").is(1, LOOPS);
    with("{name: capacity, enableHierarchy: true}").is(0, &[]);
}

#[test]
fn a_parent_within_its_share_shields_its_children_if_it_has_a_say() {
    let with = |levels: u32, deserved: u32| {
        let plugin = format!(
            "{{name: capacity, enableHierarchy: true, arguments: {{ancestorReclaimLevel: {levels}}}}}"
        );
        let top = queue("top", &format!("deserved: {{cpu: {deserved}}}"));
        check_given(&(after_gang(&plugin) + &nodes(1, 4) + &top + &seesaw("parent: top", "")), &[])
    };
    with(1, 4).is(0, &[]);
    with(1, 1).is(1, LOOPS);
    with(0, 4).is(1, LOOPS);
}

#[test]
fn drf_reclaims_by_the_weights_of_its_hierarchy() {
    let placed = |name: &str, weight: u32| {
        let notes = format!(
            "{name}, annotations: {{volcano.sh/hierarchy: root/{name}/{name}, \
             volcano.sh/hierarchy-weights: 1/{weight}/1}}}}"
        );
        queue(name, "").replace(&format!("{name}}}"), &notes)
    };
    let with = |is_tree: bool, weight: u32| {
        let tiers = format!(
            "[{{plugins: [{{name: gang, enableReclaimable: false}}, \
             {{name: drf, enableHierarchy: {is_tree}}}]}}]"
        );
        let teams = placed("red", weight)
            + &placed("blue", 1)
            + &job("red", 1, 1, 4)
            + &job("blue", 1, 2, 1);
        check_given(&(config("reclaim", &tiers) + &nodes(1, 4) + &teams), &[])
    };
    with(true, 9).is(1, LOOPS);
    with(true, 1).is(0, &[]);
    with(false, 9).is(0, &[]);
}

#[test]
fn queues_in_different_node_groups_never_meet() {
    let node = |group: &str| {
        let metadata = format!("{group}, labels: {{volcano.sh/nodegroup-name: {group}}}");
        nodes(1, 4).replace("host0", &metadata)
    };
    let seeks = |group: &str| {
        format!(
            "affinity: {{nodeGroupAffinity: \
             {{requiredDuringSchedulingIgnoredDuringExecution: [{group}]}}}}"
        )
    };
    let with = |inherits: bool, blue: &str| {
        let plugins =
            format!("{{name: capacity}}, {{name: nodegroup, enableHierarchy: {inherits}}}");
        let queues = queue("top", &seeks("east")) + &seesaw("parent: top", &seeks(blue));
        check_given(&(after_gang(&plugins) + &node("east") + &node("west") + &queues), &[])
    };
    with(true, "east").is(1, LOOPS);
    with(true, "west").is(0, &[]);
    with(false, "east").is(0, &[]);
}

#[test]
fn a_resource_quota_may_keep_a_job_out() {
    let quota = "---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, \
                 spec: {hard: {cpu: 100}}}\n";
    let config = after_gang("{name: resourcequota}, {name: capacity}");
    let looping = config.clone() + &nodes(1, 4) + &seesaw("", "");
    check_given(&looping, &[]).is(1, LOOPS);
    check_given(&(looping + quota), &[]).is(3, MAY_LOOP);
    check_given(&(config + &equals() + quota), &[]).is(0, &[]);
}

#[test]
fn a_job_whose_waiting_time_is_over_evicts_without_being_able_to_start() {
    let red = queue("red", "deserved: {cpu: 1}") + &job("red", 1, 1, 4);
    let cluster = nodes(1, 4) + &red + &queue("blue", "deserved: {cpu: 3}") + &job("blue", 2, 2, 3);
    let with = |plugin: &str, cluster: &str| {
        let config = before_capacity(plugin).replace("gang}", "gang, enableReclaimable: false}");
        check_given(&(config + cluster), &[])
    };
    with("{name: sla}", &cluster).is(0, &[]);
    with("{name: sla, arguments: {sla-waiting-time: 1h}}", &cluster).is(1, LOOPS);
    let own = cluster.replace("blue-job}", "blue-job, annotations: {sla-waiting-time: 1h}}");
    with("{name: sla}", &own).is(1, LOOPS);
}

#[test]
fn pdb_gives_up_every_pod_that_no_budget_may_spare() {
    let budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, \
                  spec: {maxUnavailable: 1, selector: {matchLabels: {app: any}}}}\n";
    let cluster = with_pod_metadata(&equals(), "labels: {app: any}");
    check_given(&(before_capacity("{name: priority}") + &cluster + budget), &[]).is(0, &[]);
    check_given(&(before_capacity("{name: pdb}") + &cluster), &[]).is(1, LOOPS);
    check_given(&(before_capacity("{name: pdb}") + &cluster + budget), &[]).is(3, MAY_LOOP);
}

#[test]
fn a_cooldown_only_slows_a_loop_down() {
    let cluster = with_pod_metadata(&equals(), "annotations: {volcano.sh/cooldown-time: 10m}");
    let manifests = before_capacity("{name: cdp}") + &cluster;
    check_given(&manifests, &[]).is(1, LOOPS);
    // The older plugin has no say in reclaiming.
    check_given(&manifests, &["--rules", "volcano@1.10"]).is(0, &[]);
}

#[test]
fn task_topology_may_serve_the_roles_in_any_order() {
    let small = "tasks: [{name: small, replicas: 1, minAvailable: 0, \
                 template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}, ";
    let cluster = nodes(1, 4) + &seesaw("", "").replacen("tasks: [", small, 1);
    let cluster = cluster.replacen("name: w, ", "name: w, minAvailable: 0, ", 1);
    let with = |plugins| check_given(&(after_gang(plugins) + &cluster), &[]);
    with("{name: capacity}").is(0, &[]);
    with("{name: task-topology}, {name: capacity}").is(3, MAY_LOOP);
}

#[test]
fn network_topology_blocks_a_verdict_only_if_a_job_asks_for_it() {
    let manifests = after_gang("{name: network-topology-aware}, {name: capacity}") + &equals();
    check_given(&manifests, &[]).is(0, &["the scores of the plugin network-topology-aware"]);
    let asking = "queue: red, networkTopology: {mode: hard, highestTierAllowed: 1},";
    check_given(&manifests.replace("queue: red,", asking), &[]).is(3, &["networkTopology"]);
}

#[test]
fn a_job_that_restarts_on_eviction_loops_only_while_it_has_retries() {
    let with = |action: &str, retries: u32| {
        let policy = format!(
            "maxRetry: {retries}, policies: [{{event: PodEvicted, action: {action}}}], tasks:"
        );
        let cluster = equals().replace("tasks:", &policy);
        check_given(&(before_capacity("{name: conformance}") + &cluster), &[])
    };
    with("RestartJob", 1000).is(1, LOOPS);
    with("RestartTask", 1000).is(1, LOOPS);
    with("RestartJob", 3).is(0, &[]);
    with("AbortJob", 1000).is(0, &[]);
}
