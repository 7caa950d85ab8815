//! Quiesce and the real kube-scheduler agree on whether a pod's claims can be met.
//!
//! Each case is a node, the devices around it, and a probe. Each scheduler gets a copy of its own
//! and really allocates, so the API server also validates what Quiesce writes.

use futures::stream;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const CASES: u64 = 240;

const SELECTORS: [&str; 6] = [
    "GPU.model == 'L4'",
    "GPU.numa == 1",
    "device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) > 0",
    "has(GPU.firmware) && GPU.firmware.isGreaterThan(semver('1.9.0'))",
    "cel.bind(it, GPU, it.model.lowerAscii().startsWith('h') || it.numa == 0)",
    "!('vendor' in device.attributes['other.example.com'])",
];

/// A seeded defect: something that is kept from Quiesce, in a third copy of some cases.
type Mutation = fn(&mut Value);

const MUTATIONS: [(&str, Mutation); 6] = [
    ("selectors", |it| remove(it, "selectors")),
    ("matchAttribute", |it| remove(it, "constraints")),
    ("All", |it| remove(it, "allocationMode")),
    ("allocated claims", |it| {
        if it["kind"] == "ResourceClaim" {
            remove(it, "status");
        }
    }),
    ("later alternatives", |it| {
        let requests = it.pointer_mut("/spec/devices/requests").and_then(Value::as_array_mut);
        for all in requests.into_iter().flatten().filter_map(|it| it.get_mut("firstAvailable")) {
            all.as_array_mut().unwrap().truncate(1);
        }
    }),
    ("the reach of pools", |it| {
        if let Some(key) =
            it.pointer_mut("/spec/nodeSelector/nodeSelectorTerms/0/matchExpressions/0/key")
        {
            *key = "case".into();
        }
    }),
];

fn remove(value: &mut Value, field: &str) {
    match value {
        Value::Object(fields) => {
            fields.remove(field);
            fields.values_mut().for_each(|it| remove(it, field));
        }
        Value::Array(all) => all.iter_mut().for_each(|it| remove(it, field)),
        _ => {}
    }
}

fn case(seed: u64, name: &str, scheduler: &str) -> Vec<Value> {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut objects = vec![node(name, json!({"case": name}))];
    let network = near(["case", "elsewhere"].choose(rng).unwrap(), name);
    let pools = [("own", json!({"nodeName": name}), 2..7), ("net", network, 0..4)];
    let mut taken = Vec::new();
    for (suffix, reach, sizes) in pools {
        let pool = format!("{name}-{suffix}");
        let size = rng.random_range(sizes);
        let models: Vec<_> = (0..size).map(|_| *["H100", "L4"].choose(rng).unwrap()).collect();
        let mut slice = slice(&pool, reach, &models);
        for device in slice["spec"]["devices"].as_array_mut().unwrap() {
            if let Some(version) = [Some("1.2.0"), Some("1.10.0"), None].choose(rng).unwrap() {
                device["attributes"]["firmware"] = json!({"version": version});
            }
            if rng.random_bool(0.2) {
                device["attributes"]["other.example.com/vendor"] = json!({"bool": true});
            }
            if rng.random_bool(0.25) {
                taken.push(json!({"request": "main", "driver": DRIVER, "pool": pool, "device": device["name"]}));
            }
        }
        if rng.random_bool(0.1) {
            // What an earlier generation had is gone.
            let mut old =
                super::slice(&format!("{pool}-old"), json!({"nodeName": name}), &["H100"; 8]);
            old["spec"]["pool"] = json!({"name": pool, "generation": 0, "resourceSliceCount": 1});
            objects.extend((suffix == "own").then_some(old));
        }
        objects.push(slice);
    }
    if !taken.is_empty() {
        let mut other = claim(&format!("{name}-taken"), some("gpu", taken.len()));
        other["status"] = json!({"allocation": {"devices": {"results": taken}}});
        objects.push(other);
    }
    let claims: Vec<_> = (0..rng.random_range(4..9) / 4).map(|at| format!("{name}-{at}")).collect();
    objects.extend(claims.iter().map(|name| claim(name, requests(rng))));
    let mut probe = pod(name, uses(&[], &Vec::from_iter(claims.iter().map(String::as_str))));
    probe["spec"]["schedulerName"] = scheduler.into();
    probe["spec"]["nodeSelector"] = json!({"case": name});
    objects.push(probe);
    objects
}

fn requests(rng: &mut ChaCha8Rng) -> Value {
    // kube-scheduler stops with an error where `All` meets devices that do not match each other.
    let matches = rng.random_bool(0.4);
    let alternative = |rng: &mut ChaCha8Rng| {
        let mut it = json!({"deviceClassName": *["gpu", "gpu", "h100"].choose(rng).unwrap()});
        if !matches && rng.random_bool(0.3) {
            it["allocationMode"] = "All".into();
        } else {
            it["count"] = rng.random_range(1..3).into();
        }
        if rng.random_bool(0.4) {
            it["selectors"] = json!([selector(SELECTORS.choose(rng).unwrap())]);
        }
        it
    };
    let names = &["first", "second"][..rng.random_range(1..3)];
    let request = |name: &&str| {
        if rng.random_bool(0.6) {
            return json!({"name": name, "exactly": alternative(rng)});
        }
        let mut both = [alternative(rng), alternative(rng)];
        // After one device of a later alternative's `All`, kube-scheduler goes on with the first's.
        remove(&mut both[1], "allocationMode");
        (both[0]["name"], both[1]["name"]) = ("best".into(), "next".into());
        json!({"name": name, "firstAvailable": both})
    };
    let mut devices = json!({"requests": Vec::from_iter(names.iter().map(request))});
    if matches {
        let attribute = format!("{DRIVER}/{}", ["numa", "model", "firmware"].choose(rng).unwrap());
        let among = &names[..rng.random_range(0..2)];
        devices["constraints"] = json!([{"matchAttribute": attribute, "requests": among}]);
    }
    devices["config"] =
        json!([{"requests": ["first"], "opaque": {"driver": DRIVER, "parameters": {}}}]);
    devices
}

#[tokio::test]
async fn quiesce_and_kube_scheduler_agree() {
    let cluster = Cluster::take().await;
    let mut classes = classes();
    classes[1]["spec"]["config"] = json!([{"opaque": {"driver": DRIVER, "parameters": {"a": 1}}}]);
    create_all(&cluster, classes).await;
    let (mut objects, mut mutants) = (Vec::new(), Vec::new());
    for seed in 0..CASES {
        objects.extend(case(seed, &format!("theirs-{seed}"), "default-scheduler"));
        objects.extend(case(seed, &format!("ours-{seed}"), "quiesce"));
        let whole = case(seed, &format!("mutant-{seed}"), "quiesce");
        let mut turns = MUTATIONS.iter().cycle().skip(seed as usize).take(MUTATIONS.len());
        turns.find_map(|(what, mutate)| {
            let mut mutant = whole.clone();
            mutant.iter_mut().for_each(mutate);
            (mutant != whole).then(|| {
                objects.extend(mutant);
                mutants.push((*what, seed));
            })
        });
    }
    stream::iter(&objects).for_each_concurrent(16, |object| create(&cluster, object)).await;

    let schedulers = (cluster.kube_scheduler(), cluster.quiesce(&["--status-interval=200ms"]));
    let verdict = |pod: &Value| {
        let is_placed = pod["status"]["conditions"].get(0)?["status"] == "True";
        Some((text(&pod["metadata"]["name"]).to_owned(), is_placed))
    };
    let mut placed = BTreeMap::new();
    while placed.len() < 2 * CASES as usize + mutants.len() {
        placed = eventually("more probes are tried", async || {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
            let pods = list::<Value>(&cluster, "v1", "Pod").await;
            let now: BTreeMap<String, bool> = pods.iter().filter_map(verdict).collect();
            (now.len() > placed.len()).then_some(now)
        })
        .await;
    }
    drop(schedulers);
    let claims = list::<Value>(&cluster, DRA, "ResourceClaim").await;
    for all in [
        PODS,
        "/api/v1/namespaces/default/events",
        "/api/v1/nodes",
        &format!("/apis/{DRA}/resourceslices"),
    ] {
        send(&cluster, "DELETE", all, &Value::Null).await;
    }

    let mut given = BTreeSet::new();
    assert!(claims.iter().flat_map(devices).all(|it| given.insert(it)), "a device is given twice");
    // Both are free in their choice of devices, but not in the first request's alternative.
    let outcome = |copy: &str, seed: u64| {
        let name = format!("{copy}-{seed}");
        let first = claims.iter().find(|it| it["metadata"]["name"] == format!("{name}-0")).unwrap();
        let devices = &first["status"]["allocation"]["devices"];
        let request = &devices["results"][0]["request"];
        let applies = |it: &&Value| items(&it["requests"]).any(|it| it == request || it == "first");
        let config =
            items(&devices["config"]).filter(applies).map(|it| (&it["source"], &it["opaque"]));
        (placed[&name], request, Vec::from_iter(config))
    };
    for seed in 0..CASES {
        let case = Value::from(case(seed, "case", ""));
        assert_eq!(outcome("ours", seed), outcome("theirs", seed), "seed {seed}: {case}");
    }
    let fit = (0..CASES).filter(|seed| outcome("ours", *seed).0).count() as u64;
    println!("{fit} of {CASES} probes are placed");
    assert!((CASES / 4..CASES * 3 / 4).contains(&fit), "the cases are lopsided");
    for (what, _) in MUTATIONS {
        let mut seeds = mutants.iter().filter(|it| it.0 == what).map(|it| it.1);
        let is_noticed = seeds.any(|seed| outcome("mutant", seed).0 != outcome("theirs", seed).0);
        assert!(is_noticed, "no case would notice if {what} were ignored");
    }
}
