//! The objects that a test bed owns: it notes each one that it creates, and touches no other.

use kube::api::{DeleteParams, ListParams, PostParams};
use quiesce_api::GangId;
use serde_json::{Value, json};

use super::TestBed;
use crate::live::api::{Address, Grace, Kind, RETRY};
use crate::live::labels::RUN;
use crate::live::{Error, kueue};

/// Admission forbids a pod until its own cache has the pod's new PriorityClass and ServiceAccount.
const ADMISSION_ATTEMPTS: u32 = 25;

impl TestBed {
    /// Removes everything that the test bed created. It goes on after a failure, and reports the
    /// first.
    pub async fn close(mut self) -> Result<(), Error> {
        self.tasks.shutdown().await;
        let mut closed = Ok(());
        for namespace in self.created.iter().filter(|address| address.kind == Kind::NAMESPACE) {
            closed = closed.and(self.empty(namespace).await);
        }
        for address in self.created.iter().rev() {
            match self.delete(address).await {
                // Without an answer every further request would only wait as long.
                Err(error) if error.code().is_none() => return closed.and(Err(error)),
                deleted => closed = closed.and(deleted),
            }
            if address.kind == Kind::NAMESPACE {
                closed = closed.and(self.finalize(address).await);
            }
        }
        closed
    }

    async fn empty(&self, namespace: &Address) -> Result<(), Error> {
        let at_once = DeleteParams::default().grace_period(0);
        for kind in [Kind::POD, Kind::EVENT] {
            let api = kind.api(&self.client, Some(&namespace.name));
            let emptied = api.delete_collection(&at_once, &ListParams::default()).await;
            emptied.map_err(|error| namespace.failed("empty", error))?;
        }
        Ok(())
    }

    /// A bare API server has no controller that would finish a namespace's deletion.
    async fn finalize(&self, namespace: &Address) -> Result<(), Error> {
        let body = json!({"metadata": {"name": namespace.name}, "spec": {"finalizers": []}});
        let (api, params) = (namespace.api(&self.client), PostParams::default());
        match api.replace_subresource("finalize", &namespace.name, &params, &body).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            finished => finished.map(drop).map_err(|error| namespace.failed("remove", error)),
        }
    }

    /// Creates an object, or changes it if the test bed created it before.
    pub(super) async fn put(&mut self, address: &Address, mut body: Value) -> Result<(), Error> {
        body["metadata"]["labels"][RUN] = self.objects.run.as_str().into();
        let known = self.created.contains(address);
        if known {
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
        if address.kind == Kind::VOLCANO_QUEUE || (known && address.kind == Kind::NODE) {
            address.patch_status(&self.client, &json!({"status": body["status"]})).await?;
        }
        Ok(())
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
        } else {
            address.delete(&self.client, None, Grace::None).await
        }
    }

    /// Creates an object for a job's pods to name as their controller.
    pub(super) async fn put_owner(&mut self, gang: &GangId) -> Result<Value, Error> {
        let address = Address { kind: Kind::CONFIG_MAP, ..self.objects.group_address(gang) };
        self.put(&address, json!({})).await?;
        let owner = address.api(&self.client).get(&address.name).await;
        let uid = owner.map_err(|error| address.failed("read", error))?.metadata.uid;
        let Address { kind: Kind(version, kind), name, .. } = address;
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
