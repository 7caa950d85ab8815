//! Budgets and quotas of a namespace, for Volcano's plugins to read. Their status must stay as it
//! is written.

use std::collections::BTreeSet;

use quiesce_api::{Quantity, Resources};
use quiesce_model::Scenario;
use serde_json::json;

use super::TestBed;
use crate::live::Error;
use crate::live::api::Kind;
use crate::live::labels::RUN;
use crate::trace::Staging;

const BUDGET: Kind = Kind::new("policy/v1", "PodDisruptionBudget");
const QUOTA: Kind = Kind::new("v1", "ResourceQuota");

impl TestBed {
    pub(crate) async fn put_namespace_limits(
        &mut self,
        scenario: &Scenario,
        staging: &Staging,
    ) -> Result<(), Error> {
        let budget = staging.disruptions_allowed.map(|count| {
            let selector = json!({"matchLabels": {RUN: self.objects.run}});
            let spec = json!({"maxUnavailable": count, "selector": selector});
            (BUDGET, spec, json!({"disruptionsAllowed": count}))
        });
        // The scope leaves out every pod of the test bed, so the API server refuses none. Volcano's
        // scheduler does not look at scopes.
        let quota = staging.resource_quota.as_ref().map(|hard| {
            let used: Resources =
                hard.iter().map(|(name, _)| (name.clone(), Quantity(0))).collect();
            let spec = json!({"hard": hard, "scopes": ["Terminating"]});
            (QUOTA, spec, json!({"hard": hard, "used": used}))
        });
        let namespaces: BTreeSet<_> = scenario.gangs.iter().map(|it| it.name.namespace()).collect();
        for (kind, spec, status) in budget.into_iter().chain(quota) {
            for namespace in &namespaces {
                self.ensure_namespace(namespace).await?;
                let address = kind.named(Some(self.objects.prefixed(namespace)), "all".to_owned());
                self.put(&address, json!({"spec": spec})).await?;
                address.patch_status(&self.client, &json!({"status": status})).await?;
            }
        }
        Ok(())
    }

    /// Fails if a disruption controller has taken over the status of a budget.
    pub(crate) async fn check_budgets(&self) -> Result<(), Error> {
        if self.created.iter().all(|address| address.kind != BUDGET) {
            return Ok(());
        }
        let budgets = BUDGET.list(&self.client, &self.objects.selector()).await?;
        match budgets.iter().any(|budget| budget.data["status"]["conditions"].is_array()) {
            true => Err(Error::Unsupported("a fixed budget beside a disruption controller")),
            false => Ok(()),
        }
    }
}
