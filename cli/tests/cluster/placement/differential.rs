//! Quiesce and the real kube-scheduler agree on whether a pod can be placed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use quiesce_api::{Action, Constraints, Event, Kind, Object, Quantity, Scheduler, kubernetes};
use quiesce_scheduler::{Engine, Settings};
use serde_json::{Value, json};

use super::case::{Case, NAMESPACES, RUNTIME_CLASS};
use super::{collection, create, list, send};
use crate::harness::{Cluster, eventually};

const CASES: usize = 480;

/// A seeded defect: something that Quiesce fails to see.
type Mutation = fn(&mut Object);

const MUTATIONS: [(&str, Mutation); 14] = [
    ("cpu", |object| {
        if let Object::Pod(pod) = object {
            Arc::make_mut(pod).requests.set(&"cpu".into(), Quantity(1));
        }
    }),
    ("cordons", |object| {
        if let Object::Node(node) = object {
            Arc::make_mut(node).cordoned = false;
        }
    }),
    ("taints", |object| {
        if let Object::Node(node) = object {
            Arc::make_mut(node).taints.clear();
        }
    }),
    ("namespace labels", |object| {
        if let Object::Namespace(namespace) = object {
            Arc::make_mut(namespace).labels.clear();
        }
    }),
    ("volume affinity", |object| {
        if let Object::Volume(volume) = object {
            Arc::make_mut(volume).node_affinity = None;
        }
    }),
    ("storage capacity", |object| {
        if let Object::StorageDriver(driver) = object {
            Arc::make_mut(driver).reports_capacity = false;
        }
    }),
    ("attachments", |object| {
        if let Object::Attachment(attachment) = object {
            Arc::make_mut(attachment).volume = "unknown".into();
        }
    }),
    ("access modes", |object| {
        if let Object::VolumeClaim(claim) = object {
            Arc::make_mut(claim).wants.access.clear();
        }
    }),
    ("tolerations", |object| relax(object, |it| it.tolerations.clear())),
    ("node affinity", |object| relax(object, |it| it.node_affinity = None)),
    ("pod affinity", |object| relax(object, |it| it.affinity.clear())),
    ("anti-affinity", |object| relax(object, |it| it.anti_affinity.clear())),
    ("spread", |object| relax(object, |it| it.spread.clear())),
    ("host ports", |object| relax(object, |it| it.ports.clear())),
];

fn relax(object: &mut Object, change: fn(&mut Constraints)) {
    if let Object::Pod(pod) = object {
        change(Arc::make_mut(&mut Arc::make_mut(pod).constraints));
    }
}

#[tokio::test]
async fn quiesce_and_kube_scheduler_agree() {
    let cluster = Cluster::take().await;
    let cases: BTreeMap<_, _> = (0..CASES).map(Case::new).map(|it| (it.name.clone(), it)).collect();
    set_up(&cluster, &cases).await;
    let view = view(&cluster).await;
    let theirs = placed_by_kube_scheduler(&cluster).await;
    tear_down(&cluster).await;

    let ours = placed_by_quiesce(view.clone());
    let disputed: Vec<_> = ours.symmetric_difference(&theirs).collect();
    for name in &disputed {
        println!("{name}: Quiesce places it: {}", ours.contains(*name));
        for object in cases[*name].objects() {
            println!("{object}");
        }
    }
    assert!(disputed.is_empty(), "{disputed:?}");
    println!("{} of {CASES} probes are placed", ours.len());
    assert!((CASES / 4..CASES * 3 / 4).contains(&ours.len()), "the cases are lopsided");

    for (what, mutate) in MUTATIONS {
        let mut view = view.clone();
        for object in view.values_mut().flatten() {
            mutate(object);
        }
        assert!(placed_by_quiesce(view) != theirs, "no case would notice if {what} were ignored");
    }
}

async fn set_up(cluster: &Cluster, cases: &BTreeMap<String, Case>) {
    let [plain, blue] = NAMESPACES;
    let items = json!([
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": plain}},
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": blue, "labels": {"team": "blue"}}},
        {
            "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": RUNTIME_CLASS},
            "handler": "none", "overhead": {"podFixed": {"cpu": "200m"}},
        },
    ]);
    cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    let objects = stream::iter(cases.values().flat_map(Case::objects));
    objects.for_each_concurrent(16, |object| create(cluster, object)).await;
}

/// The harness would delete the pods and nodes too, but one at a time.
async fn tear_down(cluster: &Cluster) {
    let pods = NAMESPACES.map(|namespace| collection("v1", "Pod", Some(namespace)));
    let events = collection("v1", "Event", Some(NAMESPACES[0]));
    let all = pods.into_iter().chain([events, collection("v1", "Node", None)]);
    let now = json!({"gracePeriodSeconds": 0});
    futures::future::join_all(all.map(async |path| send(cluster, "DELETE", &path, &now).await))
        .await;
}

/// The cluster as `quiesce run` would see it under the name `default-scheduler`.
async fn view(cluster: &Cluster) -> BTreeMap<Kind, Vec<Object>> {
    let mut view: BTreeMap<_, _> = Kind::REQUIRED.map(|kind| (kind, Vec::new())).into();
    macro_rules! read {
        ($version:literal: $($name:literal, $wire:ident($($argument:expr)?) => $kind:ident;)*) => {$(
            let items = list::<kubernetes::$wire>(cluster, $version, $name).await;
            let objects = items.iter().map(|it| Object::$kind(it.translate($($argument)?).into()));
            view.insert(Kind::$kind, objects.collect());
        )*};
    }
    read! { "v1":
        "Pod", Pod(&["default-scheduler"]) => Pod;
        "Node", Node() => Node;
        "Namespace", Namespace() => Namespace;
        "PersistentVolume", PersistentVolume() => Volume;
        "PersistentVolumeClaim", PersistentVolumeClaim() => VolumeClaim;
    }
    read! { "storage.k8s.io/v1":
        "StorageClass", StorageClass() => StorageClass;
        "CSIDriver", CsiDriver() => StorageDriver;
        "CSIStorageCapacity", CsiStorageCapacity() => StorageCapacity;
        "CSINode", CsiNode() => AttachLimits;
        "VolumeAttachment", VolumeAttachment() => Attachment;
    }
    view
}

fn placed_by_quiesce(view: BTreeMap<Kind, Vec<Object>>) -> BTreeSet<String> {
    let mut engine = Engine::new(Settings::default());
    for (kind, objects) in view {
        engine.handle(&Event::Listed { kind, objects });
    }
    let places = engine.poll().into_iter().flat_map(|action| match action {
        Action::Bind { places } => places,
        _ => Vec::new(),
    });
    places.map(|place| place.pod.name.name().to_owned()).collect()
}

async fn placed_by_kube_scheduler(cluster: &Cluster) -> BTreeSet<String> {
    let _scheduler = cluster.kube_scheduler();
    let probes = collection("v1", "Pod", Some(NAMESPACES[0]));
    let probes = format!("{probes}?fieldSelector=spec.schedulerName=default-scheduler");
    let verdict = |probe: &Value| {
        let scheduled = probe["status"]["conditions"].get(0)?;
        // Nobody provisions volumes here, so a pod that waits for one times out on its node.
        let waited = scheduled["message"].as_str().is_some_and(|it| it.contains("PreBind"));
        Some((
            probe["metadata"]["name"].as_str()?.to_owned(),
            scheduled["status"] == "True" || waited,
        ))
    };
    let verdicts: Vec<_> = eventually("kube-scheduler has tried every probe", async || {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        let probes = send(cluster, "GET", &probes, &Value::Null).await;
        probes["items"].as_array()?.iter().map(verdict).collect()
    })
    .await;
    assert_eq!(verdicts.len(), CASES);
    verdicts.into_iter().filter_map(|(name, placed)| placed.then_some(name)).collect()
}
