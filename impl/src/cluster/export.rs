//! Reads a cluster's scheduling configuration for an offline check. It only ever lists.

use std::path::Path;
use std::time::Duration;

use quiesce_api::manifest::Source;
use serde_json::Value;

use super::Error;
use super::client::{ApiServer, Request};

const DEADLINE: Duration = Duration::from_secs(60);

const CORE: &[&str] = &["/api/v1"];
const APPS: &[&str] = &["/apis/apps/v1"];
const VOLCANO: &[&str] = &["/apis/scheduling.volcano.sh/v1beta1"];
const KUEUE: &[&str] = &["/apis/kueue.x-k8s.io/v1beta2", "/apis/kueue.x-k8s.io/v1beta1"];

/// Where a resource may be served, its name, and a selector. Only the schedulers' own ConfigMaps
/// are asked for.
type Listing = (&'static [&'static str], &'static str, &'static str);

const SETTINGS: [Listing; 13] = [
    (CORE, "nodes", ""),
    (CORE, "namespaces", ""),
    (CORE, "configmaps", "metadata.name%3Dvolcano-scheduler-configmap"),
    (CORE, "configmaps", "metadata.name%3Dkueue-manager-config"),
    (APPS, "deployments", "metadata.name%3Dkueue-controller-manager"),
    (&["/apis/scheduling.k8s.io/v1"], "priorityclasses", ""),
    (&["/apis/quiesce.dev/v1alpha1"], "queues", ""),
    (VOLCANO, "queues", ""),
    (KUEUE, "clusterqueues", ""),
    (KUEUE, "cohorts", ""),
    (KUEUE, "localqueues", ""),
    (KUEUE, "resourceflavors", ""),
    (KUEUE, "workloadpriorityclasses", ""),
];

const WORKLOADS: [Listing; 9] = [
    (CORE, "limitranges", ""),
    (CORE, "resourcequotas", ""),
    (&["/apis/node.k8s.io/v1"], "runtimeclasses", ""),
    (&["/apis/policy/v1"], "poddisruptionbudgets", ""),
    (CORE, "pods", "status.phase!%3DSucceeded,status.phase!%3DFailed"),
    (VOLCANO, "podgroups", ""),
    (&["/apis/scheduling.x-k8s.io/v1alpha1"], "podgroups", ""),
    (&["/apis/batch.volcano.sh/v1alpha1"], "jobs", ""),
    (KUEUE, "workloads", ""),
];

/// Nodes, queues and the schedulers' configuration, and the workloads if they are wanted, as one
/// JSON source for each page of a list. A kind that is not installed is passed over.
pub async fn export(kubeconfig: &Path, with_workloads: bool) -> Result<Vec<Source>, Error> {
    let server = ApiServer::connect(Some(kubeconfig), DEADLINE).await?;
    let mut sources = Vec::new();
    for (prefixes, resource, selector) in
        SETTINGS.iter().chain(WORKLOADS.iter().filter(|_| with_workloads))
    {
        for prefix in *prefixes {
            if list(&server, &format!("{prefix}/{resource}"), selector, &mut sources).await? {
                break;
            }
        }
    }
    Ok(sources)
}

/// Returns whether the path is served.
async fn list(
    server: &ApiServer,
    path: &str,
    selector: &str,
    sources: &mut Vec<Source>,
) -> Result<bool, Error> {
    let mut token = String::new();
    loop {
        let query = format!("{path}?limit=250&fieldSelector={selector}&continue={token}");
        let page: Value = match server.send(&query, Request::Get).await {
            Ok(page) => page,
            Err(failure) if failure.code() == Some(404) => return Ok(false),
            Err(failure) => {
                return Err(Error::List { resource: path.into(), cause: failure.to_string() });
            }
        };
        sources.push(Source { name: format!("<cluster>{path}"), text: page.to_string() });
        // The token is in URL-safe Base64.
        page["metadata"]["continue"].as_str().unwrap_or_default().clone_into(&mut token);
        if token.is_empty() {
            return Ok(true);
        }
    }
}
