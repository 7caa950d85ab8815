//! Gangs whose pods or names bear on each other.

use super::*;

fn task(name: &str, role: &str) -> (Source, Value) {
    pod(name, "volcano", json!({"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": role}))
}

fn job(min: u32) -> Told {
    let spec = json!({"minMember": min, "minTaskMember": {"main": 2, "extra": 2}});
    Told::listing(&[object(Source::VolcanoGroups, "g", spec)])
}

fn kueue(name: &str, gradual: bool) -> (Source, Value) {
    let marks = json!({
        "kueue.x-k8s.io/pod-group-name": "g",
        "kueue.x-k8s.io/pod-group-total-count": "2",
        "kueue.x-k8s.io/pod-group-serving": gradual.to_string(),
    });
    pod(name, "quiesce", marks)
}

fn minimum(told: &Told, pod: &str) -> u32 {
    match told.pod(pod).membership {
        Membership::Labelled { min, .. } => min,
        ref other => panic!("unexpected {other:?}"),
    }
}

#[test]
fn an_elastic_jobs_pods_are_held_until_every_task_can_compete() {
    let mut told = job(2);
    for (name, role) in [("a", "extra"), ("b", "extra"), ("c", "main")] {
        told.see(&task(name, role));
        assert!(told.pods().all(|pod| pod.gated));
    }
    told.see(&task("d", "main"));
    assert!(told.pods().all(|pod| !pod.gated));
    assert_eq!(told.catalog.deadline(), None);
}

#[test]
fn the_hold_is_brief_and_spares_a_job_that_is_rigid_or_runs() {
    let mut told = job(2);
    told.see(&task("a", "extra"));
    told.at(1000);
    assert!(!told.pod("a").gated);
    told.see(&bound(task("a", "extra")));
    told.see(&task("b", "extra"));
    assert!(!told.pod("b").gated);

    let mut told = job(4);
    told.see(&task("a", "extra"));
    assert!(!told.pod("a").gated);
}

#[test]
fn a_kueue_group_starts_singly_only_if_its_pods_come_one_at_a_time() {
    let mut told = Told::new();
    told.see(&kueue("a", true));
    assert_eq!(minimum(&told, "a"), 2);
    told.at(1000);
    assert_eq!(minimum(&told, "a"), 1);
    told.see(&bound(kueue("a", true)));
    told.see(&kueue("b", true));
    assert_eq!(["a", "b"].map(|pod| minimum(&told, pod)), [1, 1]);

    let mut told = Told::new();
    told.see(&kueue("a", true));
    told.see(&kueue("b", true));
    told.at(1000);
    told.see(&bound(kueue("a", true)));
    assert_eq!(["a", "b"].map(|pod| minimum(&told, pod)), [2, 2]);

    let restarted = Told::listing(&[bound(kueue("a", true)), kueue("b", true)]);
    assert_eq!(minimum(&restarted, "a"), 1, "or it would be released as a failed start");

    let mut told = Told::new();
    told.see(&kueue("a", false));
    told.at(1000);
    assert_eq!(minimum(&told, "a"), 2);
}

#[test]
fn namesakes_of_three_dialects_are_three_gangs_and_none_is_renamed() {
    let volcano = object(Source::VolcanoGroups, "g", json!({"minMember": 3}));
    let all = [
        kueue("k", false),
        object(Source::CoschedulingGroups, "g", json!({"minMember": 5})),
        pod("c", "quiesce", json!({"scheduling.x-k8s.io/pod-group": "g"})),
        volcano.clone(),
        task("v", "main"),
    ];
    let names =
        |told: &Told| ["k", "c", "v"].map(|it| told.pod(it).gang().unwrap().name().to_owned());
    let told = Told::listing(&all);
    assert_eq!(names(&told), ["kueue.x-k8s.io:g", "scheduling.x-k8s.io:g", "g"]);
    assert_eq!((told.group("g").min, told.group("scheduling.x-k8s.io:g").min), (3, 5));

    let mut told = Told::new();
    all.iter().for_each(|object| told.see(object));
    assert_eq!(names(&told), ["g", "scheduling.x-k8s.io:g", "scheduling.volcano.sh:g"]);
    let (address, _) = told.catalog.find(Kind::Group, "default/scheduling.volcano.sh:g").unwrap();
    assert_eq!((address.source, address.name.as_str()), (Source::VolcanoGroups, "default/g"));
    assert!(told.catalog.find(Kind::Group, "default/g").is_none());

    all.iter().for_each(|object| told.delete(object));
    assert!(told.objects.is_empty() && told.catalog.rosters.iter().next().is_none());
}

#[test]
fn stand_ins_make_up_the_minimum_until_a_real_pod_comes() {
    let spec = json!({"minMember": 3, "minResources": {"cpu": 1, "nvidia.com/gpu": 2}});
    let mut told = Told::listing(&[object(Source::VolcanoGroups, "g", spec)]);
    for _ in 0..2 {
        let events = told.catalog.stand_in(&"default/g".into());
        told.hear(events);
        told.list(Source::Pods, &[]);
    }
    let total: quiesce_api::Resources = told.pods().map(|pod| &pod.requests).sum();
    assert_eq!(json!(total), json!({"cpu": "1", "nvidia.com/gpu": "2", "pods": "3"}));
    told.see(&task("real", "main"));
    assert_eq!(told.pods().count(), 1);
}

fn jobs_group(uid: &str, created: &str) -> (Source, Value) {
    let mut group = object(Source::VolcanoGroups, "g", json!({"minResources": {"cpu": 1}}));
    let job = json!({"apiVersion": "batch.volcano.sh/v1alpha1", "uid": "job", "controller": true});
    group.1["metadata"] =
        json!({"name": "g", "uid": uid, "creationTimestamp": created, "ownerReferences": [job]});
    group
}

fn exiting(name: &str, evicted: bool) -> (Source, Value) {
    let mut pod = bound(task(name, "main"));
    pod.1["metadata"]["deletionTimestamp"] = START.1.into();
    let eviction = json!({"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"});
    pod.1["status"] = json!({"conditions": Vec::from_iter(evicted.then_some(eviction))});
    pod
}

#[test]
fn a_volcano_job_that_restarts_keeps_its_gang_and_one_that_ends_does_not() {
    let (first, second) = (jobs_group("1", "2026-01-01T00:00:00Z"), jobs_group("2", START.1));
    let victim = exiting("a", true);
    let mut told = Told::listing(&[first.clone(), victim.clone()]);
    let before = told.group("g").clone();
    told.delete(&first);
    told.at(900_000);
    told.delete(&victim);
    assert!(told.group("g").min_resources.is_empty() && !told.group("g").awaits_admission);
    told.see(&second);
    assert_eq!(*told.group("g"), before);
    assert_eq!(told.catalog.find(Kind::Group, "default/g").unwrap().0.uid.as_str(), "2");

    told.delete(&second);
    told.at(1_080_000);
    assert!(told.objects.is_empty());
}

#[test]
fn an_eviction_keeps_a_restarting_job_whichever_watch_is_ahead() {
    let (group, victim, slow) = (jobs_group("1", START.1), exiting("a", true), exiting("b", false));
    for pods_lag in [false, true] {
        let running = ["a", "b"].map(|name| bound(task(name, "main")));
        let mut told = Told::listing(&[&running[..], std::slice::from_ref(&group)].concat());
        if pods_lag {
            told.delete(&group);
        }
        told.see(&victim);
        told.delete(&victim);
        told.delete(&group);
        told.see(&slow);
        told.at(900_000);
        told.delete(&slow);
        assert_eq!(told.group("g").uid.as_str(), "1");
    }
}

#[test]
fn a_volcano_job_that_is_deleted_leaves_its_queue_with_its_last_pod() {
    let (group, long_ago, last) =
        (jobs_group("1", START.1), exiting("a", true), exiting("b", false));
    let mut told = Told::listing(&[group.clone(), long_ago.clone(), bound(task("b", "main"))]);
    told.delete(&long_ago);
    told.at(900_000);
    told.see(&last);
    told.delete(&group);
    told.delete(&last);
    assert!(told.objects.is_empty());
}

#[test]
fn a_scheduler_plugins_group_that_has_ended_is_promised_nothing() {
    for (phase, ended) in [("Running", false), ("Finished", true), ("Failed", true)] {
        let mut group =
            object(Source::CoschedulingGroups, "g", json!({"minResources": {"cpu": 1}}));
        group.1["status"] = json!({"phase": phase});
        assert_eq!(Told::listing(&[group]).group("g").min_resources.is_empty(), ended, "{phase}");
    }
}
