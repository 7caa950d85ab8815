//! The limit: a client that knows the answer, lists nothing, and sends only evictions and binds.

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::Path;

use futures::{StreamExt, stream};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::json;
use tokio::sync::watch;

use crate::audit::Change;
use crate::objects::{PODS, post};
use crate::observer;
use crate::workload::{Newcomer, Plan};

/// How many newcomers are under way at once. More are no faster.
const CONCURRENCY: usize = 64;

/// Carries the plan out, and then stays, as a scheduler would.
pub async fn run(kubeconfig: &Path, plan: &Plan) -> Infallible {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    let client = Client::try_from(config).unwrap();
    let gone = watch::Sender::new(HashSet::new());
    if plan.evictions_needed() > 0 {
        let (position, client, gone) =
            (observer::position(&client).await, client.clone(), gone.clone());
        let note = move |name, change| {
            gone.send_if_modified(|gone| change == Change::Gone && gone.insert(name));
        };
        tokio::spawn(async move { observer::follow(&client, position, note).await });
    }
    let place = |newcomer| place(&client, newcomer, gone.subscribe());
    stream::iter(&plan.newcomers).for_each_concurrent(CONCURRENCY, place).await;
    std::future::pending().await
}

async fn place(client: &Client, newcomer: &Newcomer, mut gone: watch::Receiver<HashSet<String>>) {
    let Newcomer { name, node, victims, .. } = newcomer;
    for victim in victims {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": victim}});
        post(client, &format!("{PODS}/{victim}/eviction"), &eviction).await;
    }
    gone.wait_for(|gone| victims.iter().all(|victim| gone.contains(victim))).await.unwrap();
    let binding = json!({"metadata": {"name": name}, "target": {"kind": "Node", "name": node}});
    post(client, &format!("{PODS}/{name}/binding"), &binding).await;
}
