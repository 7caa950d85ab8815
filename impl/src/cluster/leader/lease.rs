//! Reading and writing the Lease object.

use k8s_openapi::api::coordination::v1::Lease;
use quiesce_api::Outcome;
use serde_json::json;

use super::demand::Revision;
use crate::cluster::Election;
use crate::cluster::client::{ApiServer, Failure, Request};

/// The annotation that holds the record of demand.
const RECORD_ANNOTATION: &str = "quiesce.dev/demand";

/// One Lease, which may not exist yet.
pub struct LeaseLock {
    server: ApiServer,
    /// The path of the namespace's Leases.
    leases: String,
    name: String,
}

impl LeaseLock {
    pub fn new(server: &ApiServer, election: &Election) -> Self {
        let namespace = election.namespace.as_deref().unwrap_or(server.namespace());
        Self {
            // One hung request must leave time for another.
            server: server.with_timeout(election.renew_deadline / 2),
            leases: format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
            name: election.name.clone(),
        }
    }

    pub async fn read(&self) -> Result<Option<Lease>, Failure> {
        match self.server.send(&self.path(), Request::Get).await {
            Err(failure) if failure.code() == Some(404) => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub async fn write(&self, mut lease: Lease) -> Result<Lease, Failure> {
        if lease.metadata.resource_version.is_some() {
            return self.server.send(&self.path(), Request::Put(&json!(lease))).await;
        }
        lease.metadata.name = Some(self.name.clone());
        self.server.send(&self.leases, Request::Post(&json!(lease))).await
    }

    pub fn is_refusal(&self, failure: &Failure) -> bool {
        failure.outcome(&self.path()) == Some(Outcome::Refused)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.leases, self.name)
    }
}

/// The record of demand that a Lease carries; empty if none.
pub fn record(lease: &Lease) -> String {
    let annotations = lease.metadata.annotations.as_ref();
    annotations.and_then(|all| all.get(RECORD_ANNOTATION)).cloned().unwrap_or_default()
}

pub fn with_record(lease: &Lease, revision: Option<&Revision>) -> Lease {
    let mut lease = lease.clone();
    let annotations = &mut lease.metadata.annotations;
    match revision.map(|revision| revision.text.as_str()) {
        None => {}
        Some("") => {
            if let Some(all) = annotations {
                all.remove(RECORD_ANNOTATION);
            }
        }
        Some(text) => {
            _ = annotations.get_or_insert_default().insert(RECORD_ANNOTATION.into(), text.into())
        }
    }
    lease
}

pub fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}
