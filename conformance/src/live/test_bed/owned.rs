//! The objects that a test bed owns: it notes each one that it creates, and touches no other.

use quiesce_api::{GangId, NodeName};
use serde_json::{Value, json};

use super::TestBed;
use crate::live::api::{Address, Grace, Kind, RETRY};
use crate::live::controllers::heartbeat;
use crate::live::labels::RUN;
use crate::live::{Error, kueue, removal};

/// Admission forbids a pod until its own cache has the pod's new PriorityClass and ServiceAccount.
const ADMISSION_ATTEMPTS: u32 = 25;

impl TestBed {
    /// Removes everything that the test bed created. It goes on after a failure, and reports the
    /// first.
    pub async fn close(mut self) -> Result<(), Error> {
        self.tasks.shutdown().await;
        let mut closed = Ok(());
        for namespace in self.created.iter().filter(|address| address.kind == Kind::NAMESPACE) {
            closed = closed.and(removal::empty(&self.client, namespace, &Kind::POD).await);
        }
        for address in self.created.iter().rev() {
            match self.delete(address).await {
                // Without an answer every further request would only wait as long.
                Err(error) if error.code().is_none() => return closed.and(Err(error)),
                deleted => closed = closed.and(deleted),
            }
        }
        closed
    }

    /// Creates an object, or changes it if the test bed created it before.
    pub(super) async fn put(&mut self, address: &Address, mut body: Value) -> Result<(), Error> {
        body["metadata"]["labels"][RUN] = self.objects.run.as_str().into();
        if self.created.contains(address) {
            address.patch(&self.client, &body).await?;
        } else {
            // Noted first, so that it is removed even if the run is interrupted before the answer.
            self.created.push(address.clone());
            let mut attempts = 0..ADMISSION_ATTEMPTS;
            while let Err(error) = address.create(&self.client, body.clone()).await {
                let may_pass = address.kind == Kind::POD && error.code() == Some(403);
                if !may_pass || attempts.next().is_none() {
                    return Err(error);
                }
                tokio::time::sleep(RETRY).await;
            }
        }
        Ok(())
    }

    /// The same for an object whose `status`, if it has one, may be a subresource.
    pub(super) async fn put_with_status(
        &mut self,
        address: &Address,
        body: Value,
    ) -> Result<(), Error> {
        let status = body.get("status").map(|status| json!({"status": status}));
        self.put(address, body).await?;
        let Some(status) = status else { return Ok(()) };
        match address.patch_status(&self.client, &status).await {
            Err(error) if error.code() == Some(404) => Ok(()),
            patched => patched,
        }
    }

    /// Creates a node with its heartbeat, or changes it.
    pub(super) async fn write_node(&mut self, name: &NodeName, body: Value) -> Result<(), Error> {
        let address = self.objects.global(Kind::NODE, name.as_str());
        if !self.created.contains(&address) {
            let (lease, renewal) = heartbeat::lease(&address);
            self.put(&lease, renewal).await?;
            // Admission taints a new node as not ready, which the second write undoes. A node
            // controller would too, but perhaps after the next probe.
            self.put(&address, body.clone()).await?;
            return self.put(&address, body).await;
        }
        self.put_with_status(&address, body).await
    }

    pub(super) async fn remove(&mut self, address: &Address) -> Result<(), Error> {
        if self.created.contains(address) {
            self.delete(address).await?;
            self.created.retain(|other| other != address);
        }
        Ok(())
    }

    async fn delete(&self, address: &Address) -> Result<(), Error> {
        if address.kind == kueue::JOB {
            kueue::delete_job(&self.client, address).await
        } else if address.kind == Kind::NAMESPACE {
            // What the scheduler and a controller manager put there.
            let mut contents =
                vec![Kind::POD, Kind::EVENT, Kind::SERVICE_ACCOUNT, Kind::CONFIG_MAP];
            contents.extend(self.objects.profile.is_kueue.then_some(kueue::WORKLOAD));
            removal::remove_namespace(&self.client, address, &contents).await
        } else {
            address.delete(&self.client, None, Grace::None).await
        }
    }

    /// Creates an object for a job's pods to name as their controller.
    pub(super) async fn put_owner(&mut self, gang: &GangId) -> Result<Value, Error> {
        let address = self.objects.gang_address(&Kind::CONFIG_MAP, gang);
        self.put(&address, json!({})).await?;
        let owner = address.api(&self.client).get(&address.name).await;
        let uid = owner.map_err(|error| address.failed("read", error))?.metadata.uid;
        let Address { kind: Kind { version, name: kind, .. }, name, .. } = address;
        Ok(
            json!({"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": true}),
        )
    }

    pub(super) async fn ensure_namespace(&mut self, name: &str) -> Result<(), Error> {
        let namespace = self.objects.global(Kind::NAMESPACE, name);
        if self.created.contains(&namespace) {
            return Ok(());
        }
        self.put(&namespace, json!({})).await?;
        // Admission wants this account, and only a controller manager would create it.
        let account = Kind::SERVICE_ACCOUNT.named(Some(namespace.name), "default".to_owned());
        match self.put(&account, json!({})).await {
            Err(error) if error.code() == Some(409) => Ok(()),
            created => created,
        }
    }

    pub(super) async fn ensure_priority(&mut self, value: i32, never: bool) -> Result<(), Error> {
        let (address, body) = self.objects.priority_class(value, never);
        if self.created.contains(&address) { Ok(()) } else { self.put(&address, body).await }
    }
}
