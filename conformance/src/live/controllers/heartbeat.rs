//! The kubelet's heartbeats, without which a node controller marks a node as not ready.
//!
//! They are Leases, since a write to the node itself would wake a scheduler that should have woken
//! by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::live::Error;
use crate::live::api::{Address, Kind};
use crate::live::labels::RUN;

const PERIOD: Duration = Duration::from_secs(2);
/// How many heartbeats a run must miss to count as stopped.
const MISSED: u32 = 3;

/// The Lease of a node.
pub fn lease(node: &Address) -> (Address, Value) {
    let address = Kind::LEASE.named(Some("kube-node-lease".to_owned()), node.name.clone());
    let mut body = renewal();
    body["spec"]["holderIdentity"] = node.name.as_str().into();
    (address, body)
}

fn renewal() -> Value {
    json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}})
}

/// Renews the Leases that a label selector picks, until the future is dropped.
pub async fn send(client: Client, selector: String) {
    loop {
        tokio::time::sleep(PERIOD).await;
        for lease in Kind::LEASE.list(&client, &selector).await.unwrap_or_default() {
            // The next heartbeat makes up for one that fails.
            drop(Address::of(&Kind::LEASE, &lease).patch(&client, &renewal()).await);
        }
    }
}

/// The runs that send heartbeats. It watches for a change, since their clocks may differ from ours.
pub async fn running(client: &Client) -> Result<BTreeSet<String>, Error> {
    let before = Kind::LEASE.list(client, RUN).await?;
    let before: BTreeMap<_, _> = before.iter().map(|it| (it.name_any(), &it.data)).collect();
    tokio::time::sleep(PERIOD * MISSED).await;
    let mut after = Kind::LEASE.list(client, RUN).await?;
    after.retain(|lease| before.get(&lease.name_any()) != Some(&&lease.data));
    Ok(after.iter().filter_map(|lease| lease.labels().get(RUN).cloned()).collect())
}
