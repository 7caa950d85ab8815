use super::*;
use crate::live::{Job, Profile};
use crate::trace::Declaration;

const HEAD: &str = "version: 1\nname: mine\nschedulerName: mine\n";

fn objects(profile: &Profile) -> Objects {
    Objects { run: "r".into(), ..Objects::new(profile.definition()) }
}

fn own(rest: &str) -> Objects {
    objects(&Profile::parse(&format!("{HEAD}features: []\n{rest}")).unwrap())
}

fn queue(fields: Value) -> Queue {
    serde_json::from_value(fields).unwrap()
}

#[test]
fn every_shipped_file_is_a_valid_profile_that_is_built_in_under_its_name() {
    let mut names = vec![Profile::Kueue.name()];
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/profiles")).unwrap() {
        let path = entry.unwrap().path();
        let name = Profile::parse(&std::fs::read_to_string(&path).unwrap()).unwrap().name();
        assert_eq!(path.file_stem().unwrap().to_str(), Some(&*name));
        names.push(name);
    }
    let mut built_in = Profile::ALL.map(|profile| profile.name());
    names.sort();
    built_in.sort();
    assert_eq!(names, built_in);
    assert_eq!(Profile::Quiesce.declaration(), Declaration::complete("quiesce"));
}

#[test]
fn a_queue_is_written_in_each_scheduler_s_units() {
    let team = queue(json!({
        "name": "team",
        "parent": "all",
        "guaranteed": {"cpu": "1500m"},
        "limit": {"memory": "1Mi", "nvidia.com/gpu": 2},
    }));
    let spec = |profile| objects(&profile).queue(&team).unwrap().unwrap().1["spec"].take();
    let amounts =
        |quota: i32, limit: Value| json!({"quota": quota, "limit": limit, "overQuotaWeight": 1});
    let resources = json!({
        "cpu": amounts(1500, json!(-1)),
        "memory": amounts(0, json!(1.048576)),
        "gpu": amounts(0, json!(2)),
    });
    assert_eq!(spec(Profile::Kai), json!({"parentQueue": "r-all", "resources": resources}));
    let volcano = json!({
        "parent": "r-all",
        "weight": 1,
        "reclaimable": true,
        "deserved": {"cpu": "1500m"},
        "capability": {"memory": "1Mi", "nvidia.com/gpu": "2"},
    });
    assert_eq!(spec(Profile::Volcano), volcano);
}

#[test]
fn a_topology_has_a_map_for_each_level() {
    let levels = vec!["zone".into(), "rack".into()];
    let (_, body) = objects(&Profile::Kai).topology(levels).unwrap().unwrap();
    assert_eq!(body["spec"]["levels"], json!([{"nodeLabel": "zone"}, {"nodeLabel": "rack"}]));
}

#[test]
fn text_that_is_filled_in_stays_text() {
    let objects =
        own("pod: {spec: {hostname: '{{ pod.role }}', subdomain: \"{{ 'a' ~ pod.role }}\"}}");
    let mut job = Job::gang("a", "q", 1, 1, &Resources::NONE);
    for role in ["{{ 1 + 1 }}", "x\"\nnodeName: real", "007", "null", "[a, b]", "<&>"] {
        job.pods[0].role = role.into();
        let spec = &objects.pod(&job.pods[0], job.group.as_ref(), job.exit).unwrap()["spec"];
        assert_eq!(spec["hostname"], role);
        assert_eq!(spec["subdomain"], format!("a{role}"));
        assert_eq!(spec.get("nodeName"), None);
    }
}

#[test]
fn a_template_adds_to_a_pod_but_cannot_let_it_leave_the_test_bed() {
    let objects = own(&format!(
        "pod:\n  metadata: {{labels: {{{RUN}: other, size: '{{{{ gang.min }}}}'}}}}\n  \
         spec: {{nodeSelector: {{{RUN}: other, pool: a}}, tolerations: [{{operator: Exists}}]}}"
    ));
    let job = Job::gang("a", "q", 2, 2, &Resources::NONE);
    let pod = objects.pod(&job.pods[0], job.group.as_ref(), job.exit).unwrap();
    assert_eq!(pod["metadata"]["labels"], json!({RUN: "r", "size": "2"}));
    assert_eq!(pod["spec"]["nodeSelector"], json!({RUN: "r", "pool": "a"}));
    assert_eq!(pod["spec"]["tolerations"], json!([{"key": RUN, "value": "r"}]));
}

#[test]
fn an_edit_removes_the_limits_that_a_queue_has_lost() {
    let objects = objects(&Profile::Quiesce);
    let body = |limit| objects.queue(&queue(json!({"limit": limit}))).unwrap().unwrap().1;
    let mut patch = body(json!({"cpu": 1}));
    add_removals(&mut patch, &body(json!({"cpu": 2, "memory": 1})));
    assert_eq!(patch["spec"]["limit"], json!({"cpu": "1", "memory": null}));
}

#[test]
fn admission_is_read_from_a_group_s_status() {
    let objects = objects(&Profile::Volcano);
    let statuses =
        [json!(null), json!({}), json!({"phase": "Pending"}), json!({"phase": "Inqueue"})];
    assert_eq!(statuses.map(|it| objects.is_admitted(&it).unwrap()), [false, false, false, true]);
}

#[test]
fn a_bad_profile_is_refused_with_its_cause() {
    let pod = |value: &str| format!("features: []\npod:\n  spec:\n    hostname: {value}");
    let cases = [
        ("features: [gang]".to_owned(), "gangs"),
        ("features: [gangs]".into(), "`gangs` needs a template that reads `gang.min`"),
        ("features: []\npromises: [kindness]".into(), "kindness"),
        ("features: []\nqueues: {}".into(), "queues"),
        ("features: []\nqueue: {kind: Queue}".into(), "needs its `apiVersion`"),
        ("features: []\nqueue: {apiVersion: ../v1, kind: Q}".into(), "needs its `apiVersion`"),
        ("features: []\ngroup: {apiVersion: v1, kind: G}".into(), "must read `gang.name`"),
        ("features: []\npod: {metadata: {labels: a}}".into(), "`pod.metadata.labels`: this must"),
        ("features: []\npod: {spec: {nodeName: real}}".into(), "`pod.spec.nodeName`: the runner"),
        ("features: []\npod: {'{{ pod.role }}': 1}".into(), "a key cannot be an expression"),
        (pod("'{{ gang.minimum }}'"), "`pod.spec.hostname`: `minimum` in `gang.minimum` is none"),
        (pod("'{{ queue.name }}'"), "`queue` in `queue.name` is none of"),
        (pod("'{{ gang.min | twice }}'"), "twice"),
        (pod("'{{ gang.min + }}'"), "syntax error"),
        (pod("'a-{{ gang.min }}'"), "`~` joins"),
        (pod("'{{ gang.name }}-{{ gang.min }}'"), "`~` joins"),
        (pod("'{{ gang.min }} 1 }}'"), "`~` joins"),
        (pod("'{{ gang.min\u{a0}}}'"), "line 7 has a no-break space"),
        (pod("{{ gang.min }}"), "needs quotes"),
        (pod("\"{{ '1' | units('0') }}\""), "the unit is zero"),
        (pod(&format!("'{{{{ 1{} }}}}'", "+1".repeat(600))), "at most 1000 bytes"),
        ("#".repeat(300_000), "at most 256 KiB"),
    ];
    for (rest, expected) in cases {
        let cause = Profile::parse(&format!("{HEAD}{rest}")).unwrap_err().cause;
        assert!(cause.contains(expected), "{expected}: {cause}");
    }
    let other = Profile::parse("version: 2\nshape: new").unwrap_err();
    assert_eq!(other.cause, "this release reads profile version 1, not 2");
}
