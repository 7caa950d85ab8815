//! Finding out whether anything could refuse one pod's eviction and allow its neighbour's.
//!
//! That takes a disruption budget or an admission rule. What else can refuse, such as RBAC or a
//! namespace that is being deleted, refuses every pod of the namespace, so one dry run finds it.

use quiesce_api::{Outcome, PodRef, Text, Write};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tracing::{debug, info};

use super::Writer;
use crate::cluster::client::Request;
use crate::cluster::write::job::WriteContext;

/// Everything that configures admission, and what of it a server need not have.
const ADMISSION: [&str; 6] = [
    "v1/validatingwebhookconfigurations",
    "v1/mutatingwebhookconfigurations",
    "v1/validatingadmissionpolicies",
    "v1/mutatingadmissionpolicies",
    "v1beta1/mutatingadmissionpolicies",
    "v1alpha1/mutatingadmissionpolicies",
];
const OPTIONAL: &str = "mutatingadmissionpolicies";

#[derive(Deserialize)]
struct List<Item> {
    items: Vec<Item>,
}

/// A configuration of webhooks, or a policy.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    webhooks: Vec<Rules>,
    spec: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    match_constraints: Rules,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rules {
    #[serde(alias = "resourceRules")]
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<Text>,
    resources: Vec<Text>,
}

impl Configuration {
    /// Selectors, conditions and bindings can only narrow the rules, and are not read.
    fn may_see_evictions(&self) -> bool {
        let has = |all: &[Text], any: &[&str]| all.iter().any(|it| any.contains(&it.as_str()));
        let all = self.webhooks.iter().chain([&self.spec.match_constraints]);
        // `*` alone stands for no subresource.
        all.flat_map(|it| &it.rules).any(|rule| {
            has(&rule.api_groups, &["", "*"])
                && has(&rule.resources, &["pods/eviction", "pods/*", "*/eviction", "*/*"])
        })
    }
}

impl Writer {
    /// Whether the evictions of this pod's namespace could be refused, by reads that are as fresh
    /// as a dry run would be. What cannot be read counts as a guard.
    pub async fn finds_guards(&self, pod: &PodRef) -> bool {
        let namespace = pod.name.namespace();
        let budgets =
            format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets?limit=1");
        let budgets = self.server.send::<List<IgnoredAny>>(&budgets, Request::Get).await;
        if !budgets.is_ok_and(|list| list.items.is_empty()) {
            return true;
        }
        for resource in ADMISSION {
            let path = format!("/apis/admissionregistration.k8s.io/{resource}");
            match self.server.send::<List<Configuration>>(&path, Request::Get).await {
                Ok(list) if !list.items.iter().any(Configuration::may_see_evictions) => {}
                Ok(_) => return true,
                Err(failure) if failure.code() == Some(404) && resource.ends_with(OPTIONAL) => {}
                Err(failure) => {
                    debug!(resource, %failure, "cannot list, so each eviction gets a dry run");
                    return true;
                }
            }
        }
        let trial = Write::TryEvict { pod: pod.clone() };
        let is_guarded = self.write(&trial, &WriteContext::default()).await != Outcome::Done;
        if !is_guarded {
            info!(namespace, "nothing guards evictions, so one dry run stands for all");
        }
        is_guarded
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_rule_guards_evictions_if_it_names_them_or_every_subresource() {
        for (group, resource, guards) in [
            ("", "pods/eviction", true),
            ("", "pods/*", true),
            ("*", "*/eviction", true),
            ("*", "*/*", true),
            ("*", "*", false),
            ("", "pods", false),
            ("cert-manager.io", "*/*", false),
        ] {
            let rules = json!([{}, {"apiGroups": [group], "resources": ["nodes", resource]}]);
            let webhooks = json!({"webhooks": [{}, {"rules": rules}]});
            let policy = json!({"spec": {"matchConstraints": {"resourceRules": rules}}});
            for object in [webhooks, policy] {
                let configuration: Configuration = from_value(object).unwrap();
                assert_eq!(configuration.may_see_evictions(), guards, "{group} {resource}");
            }
        }
    }
}
