//! What an object that installs a chart takes from elsewhere, or changes afterwards.

use serde_json::Value;

use super::Installation;
use crate::manifest::document::Document;
use crate::manifest::strangers::{has_key, named_schedulers};
use crate::manifest::{Dialect, Manifests, Scope};

const KINDS: [&str; 5] =
    ["Application", "ApplicationSet", "HelmChart", "HelmChartConfig", "HelmRelease"];

/// The schedulers' own charts. Without values they install the default configuration.
const CHARTS: [&str; 3] = ["kueue", "volcano", "quiesce"];

/// Fields that name files or objects with further values.
const ELSEWHERE: [&str; 6] =
    ["valuesFrom", "valuesFile", "valuesFiles", "valueFiles", "valuesSecrets", "fileParameters"];

/// Fields that patch what the chart renders.
const PATCHES: [&str; 3] = ["postRenderers", "kustomize", "plugin"];

/// Parts of the names of values that bear on eviction, as Argo CD's `parameters` spell them.
const PARAMETERS: [&str; 4] =
    ["featureGates", "managerConfig", "custom.scheduler_", "enabled_admissions"];

impl Installation {
    /// `found` tells whether the release's own values had any setting.
    pub(super) fn follow_release(
        &mut self,
        document: &Document,
        found: bool,
        manifests: &mut Manifests,
    ) {
        if !KINDS.contains(&document.kind()) {
            return;
        }
        let spec = document.get("spec");
        let mut named = named_schedulers(spec);
        named.extend(named_schedulers(document.get("metadata.name")));
        named.sort();
        named.dedup();
        for dialect in named {
            if has_key(spec, &PATCHES) || sets_parameter(spec) {
                let remark = "its patches or parameters are not applied: check what it renders";
                manifests.doubt(Some(dialect), Scope::Cluster, document, "spec", remark);
            } else if dialect != Dialect::Quiesce
                && (has_key(spec, &ELSEWHERE) || !found && !is_stock(spec))
            {
                self.refer(dialect, document, "spec");
            }
        }
    }
}

fn any_field(value: &Value, test: &impl Fn(&str, &Value) -> bool) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, it)| test(key, it) || any_field(it, test))
        }
        Value::Array(items) => items.iter().any(|item| any_field(item, test)),
        _ => false,
    }
}

fn is_stock(spec: &Value) -> bool {
    let names_one = |text: &str| CHARTS.contains(&text.rsplit('/').next().unwrap_or_default());
    any_field(spec, &|key, value| key == "chart" && value.as_str().is_some_and(names_one))
        || spec["chartRef"]["name"].as_str().is_some_and(names_one)
}

fn sets_parameter(spec: &Value) -> bool {
    let bears = |name: &str| PARAMETERS.iter().any(|part| name.contains(part));
    any_field(spec, &|key, value| match (key, value) {
        ("parameters", Value::Array(all)) => {
            all.iter().filter_map(|it| it["name"].as_str()).any(bears)
        }
        ("set", Value::Object(all)) => all.keys().any(|name| bears(name)),
        _ => false,
    })
}
