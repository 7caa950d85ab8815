//! Random small clusters, as manifests.

mod kueue;
mod volcano;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const PRIORITIES: u32 = 3;

/// What the clusters of a sample use beyond the basics.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Feature {
    /// Kueue: two flavors with labels or taints, and any fungibility.
    Flavors,
    /// Kueue: Jobs that may be admitted in part.
    Partial,
    /// Kueue: a flavor with a topology.
    Topology,
    /// Kueue: admission fair sharing between two LocalQueues for each ClusterQueue.
    Usage,
}

pub struct Dice(pub ChaCha8Rng);

fn object(api: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"]) = (api.into(), kind.into());
    rest["metadata"]["name"] = name.into();
    rest
}

fn priority_classes() -> Vec<Value> {
    let class = |value: u32| {
        object(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            &format!("p{value}"),
            json!({"value": value}),
        )
    };
    (0..PRIORITIES).map(class).collect()
}

fn template(class: &str, requests: &Value) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": requests}}]);
    json!({"spec": {"priorityClassName": class, "containers": containers}})
}

impl Dice {
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).expect("there are options").clone()
    }

    fn between(&mut self, low: u32, high: u32) -> u32 {
        self.0.random_range(low..=high)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.0.random_ratio(1, count)
    }

    /// Amounts of processor time and, if it plays a part, of memory.
    fn amounts(&mut self, low: u32, high: u32, memory: bool) -> Value {
        let mut amounts = json!({"cpu": self.between(low, high)});
        if memory {
            amounts["memory"] = format!("{}Gi", self.between(low, high)).into();
        }
        amounts
    }
}
