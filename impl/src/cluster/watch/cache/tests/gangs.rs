//! Gangs whose pods or names bear on each other.

use super::*;

fn task(name: &str, role: &str) -> (Resource, Value) {
    pod(name, "volcano", json!({"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": role}))
}

fn job(min: u32) -> Fixture {
    let spec = json!({"minMember": min, "minTaskMember": {"main": 2, "extra": 2}});
    Fixture::listing(&[object(Resource::VolcanoGroups, "g", spec)])
}

fn kueue(name: &str, gradual: bool) -> (Resource, Value) {
    let marks = json!({
        "kueue.x-k8s.io/pod-group-name": "g",
        "kueue.x-k8s.io/pod-group-total-count": "2",
        "kueue.x-k8s.io/pod-group-serving": gradual.to_string(),
    });
    pod(name, "quiesce", marks)
}

fn minimum(fixture: &Fixture, pod: &str) -> u32 {
    match fixture.pod(pod).membership {
        Membership::Labelled { min, .. } => min,
        ref other => panic!("unexpected {other:?}"),
    }
}

#[test]
fn an_elastic_jobs_pods_are_held_until_every_task_can_compete() {
    let mut fixture = job(2);
    for (name, role) in [("a", "extra"), ("b", "extra"), ("c", "main")] {
        fixture.see(&task(name, role));
        assert!(fixture.pods().all(|pod| pod.gated));
    }
    fixture.see(&task("d", "main"));
    assert!(fixture.pods().all(|pod| !pod.gated));
    assert_eq!(fixture.cache.deadline(), None);
}

#[test]
fn the_hold_is_brief_and_spares_a_job_that_is_rigid_or_runs() {
    let mut fixture = job(2);
    fixture.see(&task("a", "extra"));
    fixture.at(1000);
    assert!(!fixture.pod("a").gated);
    fixture.see(&bound(task("a", "extra")));
    fixture.see(&task("b", "extra"));
    assert!(!fixture.pod("b").gated);

    let mut fixture = job(4);
    fixture.see(&task("a", "extra"));
    assert!(!fixture.pod("a").gated);
}

#[test]
fn a_kueue_group_starts_singly_only_if_its_pods_come_one_at_a_time() {
    let mut fixture = Fixture::new();
    fixture.see(&kueue("a", true));
    assert_eq!(minimum(&fixture, "a"), 2);
    fixture.at(1000);
    assert_eq!(minimum(&fixture, "a"), 1);
    fixture.see(&bound(kueue("a", true)));
    fixture.see(&kueue("b", true));
    assert_eq!(["a", "b"].map(|pod| minimum(&fixture, pod)), [1, 1]);

    let mut fixture = Fixture::new();
    fixture.see(&kueue("a", true));
    fixture.see(&kueue("b", true));
    fixture.at(1000);
    fixture.see(&bound(kueue("a", true)));
    assert_eq!(["a", "b"].map(|pod| minimum(&fixture, pod)), [2, 2]);

    let restarted = Fixture::listing(&[bound(kueue("a", true)), kueue("b", true)]);
    assert_eq!(minimum(&restarted, "a"), 1, "or it would be released as a failed start");

    let mut fixture = Fixture::new();
    fixture.see(&kueue("a", false));
    fixture.at(1000);
    assert_eq!(minimum(&fixture, "a"), 2);
}

#[test]
fn namesakes_of_three_dialects_are_three_gangs_and_none_is_renamed() {
    let volcano = object(Resource::VolcanoGroups, "g", json!({"minMember": 3}));
    let all = [
        kueue("k", false),
        object(Resource::CoschedulingGroups, "g", json!({"minMember": 5})),
        pod("c", "quiesce", json!({"scheduling.x-k8s.io/pod-group": "g"})),
        volcano.clone(),
        task("v", "main"),
    ];
    let names = |fixture: &Fixture| {
        ["k", "c", "v"].map(|it| fixture.pod(it).gang().unwrap().name().to_owned())
    };
    let fixture = Fixture::listing(&all);
    assert_eq!(names(&fixture), ["kueue.x-k8s.io:g", "scheduling.x-k8s.io:g", "g"]);
    assert_eq!((fixture.group("g").min, fixture.group("scheduling.x-k8s.io:g").min), (3, 5));

    let mut fixture = Fixture::new();
    for object in &all {
        fixture.see(object);
    }
    assert_eq!(names(&fixture), ["g", "scheduling.x-k8s.io:g", "scheduling.volcano.sh:g"]);
    let (address, _) = fixture.cache.find(Kind::Group, "default/scheduling.volcano.sh:g").unwrap();
    assert_eq!((address.resource, address.name.as_str()), (Resource::VolcanoGroups, "default/g"));
    assert!(fixture.cache.find(Kind::Group, "default/g").is_none());

    for object in &all {
        fixture.delete(object);
    }
    assert!(fixture.objects.is_empty() && fixture.cache.group_members.iter().next().is_none());
}

#[test]
fn placeholders_make_up_the_minimum_until_a_real_pod_comes() {
    let spec = json!({"minMember": 3, "minResources": {"cpu": 1, "nvidia.com/gpu": 2}});
    let mut fixture = Fixture::listing(&[object(Resource::VolcanoGroups, "g", spec)]);
    for _ in 0..2 {
        let events = fixture.cache.add_placeholders(&"default/g".into());
        fixture.deliver(events);
        fixture.list(Resource::Pods, &[]);
    }
    let total: quiesce_api::Resources = fixture.pods().map(|pod| &pod.requests).sum();
    assert_eq!(json!(total), json!({"cpu": "1", "nvidia.com/gpu": "2", "pods": "3"}));
    fixture.see(&task("real", "main"));
    assert_eq!(fixture.pods().count(), 1);
}

fn jobs_group(uid: &str, created: &str) -> (Resource, Value) {
    let mut group = object(Resource::VolcanoGroups, "g", json!({"minResources": {"cpu": 1}}));
    let job = json!({"apiVersion": "batch.volcano.sh/v1alpha1", "uid": "job", "controller": true});
    group.1["metadata"] =
        json!({"name": "g", "uid": uid, "creationTimestamp": created, "ownerReferences": [job]});
    group
}

fn exiting(name: &str, evicted: bool) -> (Resource, Value) {
    let mut pod = bound(task(name, "main"));
    pod.1["metadata"]["deletionTimestamp"] = START.1.into();
    let eviction = json!({"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"});
    pod.1["status"] = json!({"conditions": if evicted { vec![eviction] } else { Vec::new() }});
    pod
}

#[test]
fn a_volcano_job_that_restarts_keeps_its_gang_and_one_that_ends_does_not() {
    let (first, second) = (jobs_group("1", "2026-01-01T00:00:00Z"), jobs_group("2", START.1));
    let victim = exiting("a", true);
    let mut fixture = Fixture::listing(&[first.clone(), victim.clone()]);
    let before = fixture.group("g").clone();
    fixture.delete(&first);
    fixture.at(900_000);
    fixture.delete(&victim);
    assert!(fixture.group("g").min_resources.is_empty() && !fixture.group("g").awaits_admission);
    fixture.see(&second);
    assert_eq!(*fixture.group("g"), before);
    assert_eq!(fixture.cache.find(Kind::Group, "default/g").unwrap().0.uid.as_str(), "2");

    fixture.delete(&second);
    fixture.at(1_080_000);
    assert!(fixture.objects.is_empty());
}

#[test]
fn an_eviction_keeps_a_restarting_job_whichever_watch_is_ahead() {
    let (group, victim, slow) = (jobs_group("1", START.1), exiting("a", true), exiting("b", false));
    for pods_lag in [false, true] {
        let running = ["a", "b"].map(|name| bound(task(name, "main")));
        let mut fixture = Fixture::listing(&[&running[..], std::slice::from_ref(&group)].concat());
        if pods_lag {
            fixture.delete(&group);
        }
        fixture.see(&victim);
        fixture.delete(&victim);
        fixture.delete(&group);
        fixture.see(&slow);
        fixture.at(900_000);
        fixture.delete(&slow);
        assert_eq!(fixture.group("g").uid.as_str(), "1");
    }
}

#[test]
fn a_volcano_job_that_is_deleted_leaves_its_queue_with_its_last_pod() {
    let (group, long_ago, last) =
        (jobs_group("1", START.1), exiting("a", true), exiting("b", false));
    let mut fixture =
        Fixture::listing(&[group.clone(), long_ago.clone(), bound(task("b", "main"))]);
    fixture.delete(&long_ago);
    fixture.at(900_000);
    fixture.see(&last);
    fixture.delete(&group);
    fixture.delete(&last);
    assert!(fixture.objects.is_empty());
}

#[test]
fn a_scheduler_plugins_group_that_has_ended_is_promised_nothing() {
    for (phase, ended) in [("Running", false), ("Finished", true), ("Failed", true)] {
        let mut group =
            object(Resource::CoschedulingGroups, "g", json!({"minResources": {"cpu": 1}}));
        group.1["status"] = json!({"phase": phase});
        assert_eq!(
            Fixture::listing(&[group]).group("g").min_resources.is_empty(),
            ended,
            "{phase}"
        );
    }
}
