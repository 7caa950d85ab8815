//! What an object that installs a chart takes from elsewhere, or changes afterwards.

use serde_json::Value;

use super::Installation;
use super::references::Wanted;
use crate::manifest::document::Document;
use crate::manifest::reader::InstallReader;
use crate::manifest::unknown_kinds::{has_key, named_schedulers};
use crate::manifest::{Dialect, Manifests};

const KINDS: [&str; 6] = [
    "Application",
    "ApplicationSet",
    "HelmChart",
    "HelmChartConfig",
    "HelmRelease",
    "Kustomization",
];

/// Fields that name files or objects with further values.
const ELSEWHERE: [&str; 6] =
    ["valuesFrom", "valuesFile", "valuesFiles", "valueFiles", "valuesSecrets", "fileParameters"];

/// Fields that patch what the chart renders.
const PATCHES: [&str; 6] =
    ["postRenderers", "patches", "jsonPatches", "strategicMergePatches", "kustomize", "plugin"];

impl Installation {
    /// `found` tells whether the release's own values had any setting.
    pub(super) fn follow_release(
        &mut self,
        document: &Document,
        found: bool,
        manifests: &mut Manifests,
    ) {
        for path in releases(document) {
            let spec = document.get(&path);
            let mut named = named_schedulers(spec);
            named.extend(named_schedulers(document.get("metadata.name")));
            named.sort();
            named.dedup();
            for dialect in named {
                if has_key(spec, &PATCHES) || sets_parameter(spec) {
                    let remark = "its patches or parameters are not applied: check what it renders";
                    manifests.note_possible_rewrite(Some(dialect), document, &path, remark);
                } else if dialect != Dialect::Quiesce {
                    // A chart that wraps the scheduler's has values of its own, and may add queues.
                    if !found && !is_upstream(spec) {
                        let wanted = Wanted::Contents(folder(spec));
                        self.references.add(dialect, wanted, document, &path);
                    }
                    for name in values_elsewhere(spec) {
                        self.references.add(dialect, Wanted::Values(name.into()), document, &path);
                    }
                }
            }
        }
    }
}

/// The paths at which a document describes a release. The files of Helmfile and Fleet have no kind.
fn releases(document: &Document) -> Vec<String> {
    match document.kind() {
        "" if document.has("helm.chart") => vec!["helm".into()],
        "" => document.items("releases").unwrap_or_default(),
        kind if KINDS.contains(&kind) => vec!["spec".into()],
        _ => Vec::new(),
    }
}

/// Where in its repository a release has its chart or manifests.
fn folder(spec: &Value) -> Option<String> {
    let places = ["/path", "/source/path", "/sources/0/path", "/chart/spec/chart", "/chart"];
    places.into_iter().find_map(|place| Some(spec.pointer(place)?.as_str()?.into()))
}

/// The names of the files and objects from which a release takes values.
fn values_elsewhere(spec: &Value) -> Vec<&str> {
    let listed = ["values", "secrets"].into_iter().filter_map(|it| spec[it].as_array()).flatten();
    let mut names: Vec<_> = listed.filter_map(Value::as_str).collect();
    collect_names(spec, &mut names);
    names
}

fn collect_names<'a>(value: &'a Value, names: &mut Vec<&'a str>) {
    let name = |entry: &'a Value| {
        let places = [
            entry,
            &entry["path"],
            &entry["name"],
            &entry["configMapKeyRef"]["name"],
            &entry["secretKeyRef"]["name"],
        ];
        places.into_iter().find_map(Value::as_str).unwrap_or("another object")
    };
    for (key, field) in value.as_object().into_iter().flatten() {
        match field {
            _ if !ELSEWHERE.contains(&key.as_str()) => collect_names(field, names),
            Value::Array(entries) => names.extend(entries.iter().map(name)),
            entry => names.push(name(entry)),
        }
    }
    for item in value.as_array().into_iter().flatten() {
        collect_names(item, names);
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

fn is_upstream(spec: &Value) -> bool {
    let names_one = |text: &str| {
        let chart = text.rsplit('/').next().unwrap_or_default();
        InstallReader::any(|it| it.charts.contains(&chart))
    };
    any_field(spec, &|key, value| key == "chart" && value.as_str().is_some_and(names_one))
        || spec["chartRef"]["name"].as_str().is_some_and(names_one)
}

fn sets_parameter(spec: &Value) -> bool {
    let bears =
        |name: &str| InstallReader::any(|it| it.parameters.iter().any(|part| name.contains(part)));
    any_field(spec, &|key, value| match (key, value) {
        ("parameters" | "set", Value::Array(all)) => {
            all.iter().filter_map(|it| it["name"].as_str()).any(bears)
        }
        ("set", Value::Object(all)) => all.keys().any(|name| bears(name)),
        _ => false,
    })
}
