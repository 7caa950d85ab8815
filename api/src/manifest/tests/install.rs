//! The schedulers' configuration is found wherever it is kept.

use super::*;

const FAIR: &str =
    "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nfairSharing: {}\n";
const ACTIONS: &str = "actions: allocate, preempt\ntiers: []\n";

/// A key with a block of text.
fn block(indent: usize, key: &str, text: &str) -> String {
    let margin = " ".repeat(indent);
    let lines: String = text.lines().map(|line| format!("{margin}  {line}\n")).collect();
    format!("{margin}{key}: |\n{lines}")
}

fn kueue_values() -> String {
    format!("managerConfig:\n{}", block(2, "controllerManagerConfigYaml", FAIR))
}

fn release(spec: &str) -> String {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "r", &format!("spec: {{{spec}}}"))
}

fn operator(config: &str) -> String {
    object("kueue.openshift.io/v1", "Kueue", "cluster", &format!("spec: {{config: {{{config}}}}}"))
}

fn deployment(name: &str, args: &str) -> String {
    let spec = format!("spec: {{template: {{spec: {{containers: [{{args: [{args}]}}]}}}}}}");
    object("apps/v1", "Deployment", name, &spec)
}

#[test]
fn kueues_configuration_is_found_with_its_line() {
    let application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\n\
        spec:\n  source:\n    chart: kueue\n    helm:\n";
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n";
    for (text, line) in [
        (kueue_values(), 3),
        (format!("{application}{}", block(6, "values", &kueue_values())), 11),
        (format!("{map}{}", block(2, "values.yaml", &kueue_values())), 8),
        (format!("{map}{}", block(2, "any-name", FAIR)), 6),
        (
            release(&format!(
                "values: {{kueue: {{managerConfig: {{controllerManagerConfigYaml: {FAIR:?}}}}}}}"
            )),
            2,
        ),
        (operator("preemption: {preemptionPolicy: FairSharing}"), 2),
        (format!("{FAIR}---\n{}", kueue_values()), 1),
        (format!("{FAIR}{}", operator("preemption: {preemptionPolicy: FairSharing}")), 1),
    ] {
        let manifests = read(&text).unwrap();
        let config = manifests.kueue.config.unwrap_or_else(|| panic!("{text}"));
        assert_eq!((config.strategies.len(), config.origin.line), (2, Some(line)), "{text}");
        assert_eq!(manifests.unread, [], "{text}");
    }
    assert!(refusal(&format!("{FAIR}{}", operator(""))).contains("already configured at f.yaml:1"));
}

#[test]
fn an_earlier_state_in_an_annotation_is_not_a_configuration() {
    let map = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, annotations: {{last: {FAIR:?}}}}}}}"
    );
    assert_eq!(read(&map).unwrap().kueue.config, None);
}

#[test]
fn volcanos_configuration_and_flags_are_found_in_its_values() {
    let values = format!(
        "custom:\n  scheduler_name: batch\n{}",
        block(2, "scheduler_config_override", ACTIONS)
    );
    let manifests = read(&(values + &pod("p", "", "schedulerName: batch"))).unwrap();
    let actions = manifests.volcano.config.unwrap().value.actions;
    assert_eq!(
        (actions.origin.line, actions.value),
        (Some(4), vec!["allocate".into(), "preempt".into()])
    );
    assert_eq!(manifests.workloads[0].dialect, Dialect::Volcano);
}

#[test]
fn a_configuration_that_cannot_be_followed_is_unread() {
    let stock = "chart: {spec: {chart: kueue}}";
    let elsewhere = release(&format!("{stock}, valuesFrom: [{{kind: Secret, name: v}}]"));
    for text in [
        elsewhere.clone(),
        release(&format!("{stock}, postRenderers: [{{}}]")),
        release("chart: {spec: {chart: platform}}, values: {kueue: {enabled: true}}"),
        deployment("kueue-controller-manager", "--config=/c.yaml"),
        "releases: [{chart: charts/kueue, values: [kueue.yaml]}]\n".into(),
        "releases: [{chart: charts/kueue, set: [{name: managerConfig.x}]}]\n".into(),
        "helm: {chart: kueue, valuesFiles: [kueue.yaml]}\n".into(),
        "platform: {fairSharing: true}\n".into(),
        "extraObjects: [{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort}]\n".into(),
        operator("novelty: 1"),
        format!("{FAIR}novelty: 1\n"),
    ] {
        assert_eq!(scopes(&text, Dialect::Kueue), [Scope::Cluster], "{text}");
    }
    for text in
        [release(stock), release("chart: {spec: {chart: nginx}}"), format!("{FAIR}{elsewhere}")]
    {
        assert_eq!(scopes(&text, Dialect::Kueue), [], "{text}");
    }
}

#[test]
fn a_feature_gate_is_unread_only_if_it_is_not_at_its_default_and_could_matter() {
    let places = |gate: &str, on: bool| {
        [
            format!("{FAIR}featureGates: {{{gate}: {on}}}\n"),
            format!(
                "kueue: {{controllerManager: {{featureGates: [{{name: {gate}, enabled: {on}}}]}}}}\n"
            ),
            deployment("kueue-controller-manager", &format!("--feature-gates, '{gate}={on}'")),
        ]
    };
    for (gate, on, expected) in [
        ("ElasticJobsViaWorkloadSlices", true, &[][..]),
        ("PrioritySortingWithinCohort", true, &[]),
        ("LocalQueueMetrics", false, &[]),
        ("TASBalancedPlacement", true, &[]),
        ("PrioritySortingWithinCohort", false, &[Scope::Cluster]),
        ("NotYetInvented", true, &[Scope::Cluster]),
    ] {
        for text in places(gate, on) {
            assert_eq!(scopes(&text, Dialect::Kueue), expected, "{text}");
        }
    }
    for text in places("PrioritizePreemptorWorkloads", true) {
        assert!(read(&text).unwrap().kueue.gates["PrioritizePreemptorWorkloads"].value);
    }
}

#[test]
fn a_flag_of_volcanos_scheduler_is_unread_unless_it_is_known_to_be_idle() {
    let scheduler = |args| scopes(&deployment("volcano-scheduler", args), Dialect::Volcano);
    assert_eq!(
        scheduler("--logtostderr, --scheduler-conf=/c, --leader-elect=false, -v=3, '2>&1'"),
        []
    );
    for args in [
        "--priority-class=false",
        "--node-selector, 'a:b'",
        "--feature-gates=PriorityClass=false",
        "--novelty",
    ] {
        assert_eq!(scheduler(args), [Scope::Cluster], "{args}");
    }
}

#[test]
fn all_values_that_a_release_names_must_be_in_the_input() {
    let count_unread = |spec: &str, beside: &str| {
        scopes(&(release(&format!("chart: kueue, {spec}")) + beside), Dialect::Kueue).len()
    };
    let (map, values) = (object("v1", "ConfigMap", "v", ""), format!("---\n{}", kueue_values()));
    assert_eq!(count_unread("valuesFrom: [{name: v}]", &map), 0);
    assert_eq!(count_unread("valuesFrom: [{name: v}, {name: w}]", &map), 1);
    assert_eq!(
        count_unread("valuesFrom: [{name: v}]", &object("v1", "Secret", "v", "data: {a: YQ==}")),
        1
    );
    assert_eq!(count_unread("helm: {valueFiles: [$values/f.yaml]}", &values), 0);
    assert_eq!(count_unread("helm: {valueFiles: [f.yaml, live.yaml]}", &values), 1);
}

#[test]
fn kueues_gates_are_found_anywhere_among_values() {
    for text in [
        "manager: {extraArgs: ['--feature-gates=PrioritySortingWithinCohort=false']}",
        "args: [--feature-gates, PrioritySortingWithinCohort=false]",
        "queueing: {featureGates: {PrioritySortingWithinCohort: false}}",
        "config: 'featureGates: {PrioritySortingWithinCohort: false}'",
    ] {
        assert_eq!(scopes(text, Dialect::Kueue), [Scope::Cluster], "{text}");
    }
    let others =
        "kueue: {ray: {featureGates: {RayThing: true}, args: [--feature-gates=Other=true]}}";
    assert_eq!(scopes(others, Dialect::Kueue), []);
}

#[test]
fn a_gate_on_which_two_places_disagree_is_unread() {
    let values = |on| format!("---\nfeatureGates: {{PartialAdmission: {on}}}\n");
    assert_eq!(scopes(&(values(false) + &values(false)), Dialect::Kueue), []);
    assert_eq!(scopes(&(values(false) + &values(true)), Dialect::Kueue), [Scope::Cluster]);
}

#[test]
fn another_charts_values_do_not_stand_for_a_releases_nor_a_configuration_for_its_chart() {
    let is_complete = |spec: &str, file: &str| {
        let source = |name: &str, text| Source { name: name.into(), text };
        let sources = [source("repo/app.yaml", release(spec)), source(file, kueue_values())];
        !Manifests::read(&sources).unwrap().may_be_rewritten(Dialect::Kueue)
    };
    let stock = "chart: kueue, helm: {valueFiles: [$values/batch/values.yaml]}";
    assert!(is_complete(stock, "repo/batch/values.yaml"));
    assert!(!is_complete(stock, "repo/grafana/values.yaml"));
    let own = "chart: {spec: {chart: ./charts/kueue-teams}}";
    assert!(is_complete(own, "repo/charts/kueue-teams/values.yaml"));
    assert!(!is_complete(own, "repo/values.yaml"));
}
