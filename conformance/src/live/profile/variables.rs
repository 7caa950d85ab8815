//! What a profile's templates can read. Names are those on the cluster, and what is empty is `None`.

use quiesce_api::{Quantity, ResourceName, Resources};
use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub name: String,
    /// The name of the topology's object.
    pub topology: String,
    /// A pod's `affinity` against the start barrier.
    pub barrier_affinity: Value,
}

#[derive(Default, Serialize)]
pub struct Queue {
    pub name: String,
    pub parent: Option<String>,
    pub weight: u32,
    pub reserved: Option<Resources>,
    pub guaranteed: Option<Resources>,
    pub limit: Option<Resources>,
    pub reclaimable: bool,
    pub closed: bool,
    pub namespaces: Option<Vec<String>>,
    pub probe: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gang {
    pub name: String,
    pub namespace: String,
    pub kind: &'static str,
    pub queue: String,
    pub min: u32,
    pub role_min: Option<Value>,
    pub min_resources: Option<Resources>,
    pub priority: i32,
    pub priority_class: Option<String>,
    pub protected: bool,
    pub required_topology: Option<String>,
    pub preferred_topology: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Pod {
    pub name: String,
    pub role: Option<String>,
    pub index: Option<u32>,
}

#[derive(Default, Serialize)]
pub struct Node {
    pub name: String,
    pub probe: bool,
}

#[derive(Default, Serialize)]
pub struct Topology {
    /// Node labels, the widest first.
    pub levels: Vec<String>,
}

/// These variables with every field, for checking a template before any trace is played.
pub(super) fn sample(names: &[&str]) -> Value {
    let one: Resources = [(ResourceName::CPU, Quantity(1000))].into_iter().collect();
    let amounts = || Some(one.clone());
    let all = json!({
        "run": Run::default(),
        "queue": Queue {
            weight: 1,
            reserved: amounts(),
            guaranteed: amounts(),
            limit: amounts(),
            ..Queue::default()
        },
        "gang": Gang { kind: "group", min: 1, ..Gang::default() },
        "pod": Pod { index: Some(0), ..Pod::default() },
        "node": Node::default(),
        "topology": Topology { levels: vec!["zone".into()] },
        "status": null,
    });
    let picked = names.iter().map(|name| ((*name).to_owned(), all[name].clone()));
    picked.collect::<Map<_, _>>().into()
}
