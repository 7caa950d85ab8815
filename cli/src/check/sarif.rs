//! A review as SARIF 2.1.0, which code hosts show on the lines of a pull request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quiesce_api::manifest::Origin;
use quiesce_model::Verdict;
use quiesce_model::analysis::{Finding, Review};
use serde_json::{Value, json};

use super::text;

const INCONCLUSIVE: &str = "inconclusive";
const NOT_MODELLED: &str = "not-modelled";
const PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render(review: &Review) -> Value {
    let mut results: Vec<_> = review.findings.iter().flat_map(results).collect();
    // A setting of the whole cluster is listed for each of its parts.
    let mut seen = std::collections::BTreeSet::new();
    results.retain(|result| seen.insert(result.to_string()));
    let ids = std::collections::BTreeSet::from_iter(results.iter().map(|it| it["ruleId"].as_str()));
    let rules: Vec<_> = ids.into_iter().flatten().map(rule).collect();
    let driver = json!({"name": "quiesce", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    })
}

fn rule(id: &str) -> Value {
    let summary = match id {
        INCONCLUSIVE => "The check has no verdict".into(),
        NOT_MODELLED => "A setting that is not modelled could change the verdict".into(),
        property => format!("The property {property} is violated"),
    };
    json!({"id": id, "shortDescription": {"text": summary}})
}

/// A violation stands where its fix is to be made, or else at its first queue.
fn results(finding: &Finding) -> Vec<Value> {
    let (id, level, mut said) =
        match (&finding.verdict, finding.search.as_ref().map(|it| &it.verdict)) {
            (Verdict::Holds, _) => return Vec::new(),
            (Verdict::Violated(()), Some(Verdict::Violated(found))) => {
                (found.violation.property.name(), "error", vec![format!("{}:", finding.name)])
            }
            (verdict, _) => {
                let because =
                    if let Verdict::Inconclusive { because } = verdict { because } else { "" };
                (INCONCLUSIVE, "warning", vec![format!("{}: {because}.", finding.name)])
            }
        };
    if let Some(sentence) = &finding.explanation {
        said.push(sentence.clone());
    }
    if let Some(fix) = &finding.fix {
        said.push(format!("A fix: {}.", fix.change));
    }
    let queues =
        finding.queues.iter().map(|it| (&it.origin, format!("{}: {}", it.name, it.quotas)));
    let workloads = finding.workloads.iter().filter_map(|workload| {
        Some((workload.origin.as_ref()?, format!("{}: {}", workload.name, workload.shape)))
    });
    let related: Vec<_> = queues.chain(workloads).collect();
    let fix = finding.fix.as_ref().and_then(|fix| fix.origin.as_ref());
    let place = fix.or(related.first().map(|(origin, _)| *origin)).or(finding.origin.as_ref());
    let related = related.iter().zip(1..).map(|((origin, words), id)| {
        json!({"id": id, "physicalLocation": location(origin), "message": message(words)})
    });

    let mut own = result(id, level, &said.join(" "), place);
    own["relatedLocations"] = related.collect();
    let unmodelled = finding.not_modelled.iter().filter(|it| it.decisive).map(|it| {
        let words = format!("Not modelled, and could change the verdict: {}.", it.setting);
        result(NOT_MODELLED, "warning", &words, Some(&it.origin))
    });
    [own].into_iter().chain(unmodelled).collect()
}

fn result(id: &str, level: &str, words: &str, place: Option<&Origin>) -> Value {
    let locations = match place {
        Some(origin) => json!([{"physicalLocation": location(origin)}]),
        None => json!([]),
    };
    json!({"ruleId": id, "level": level, "message": message(words), "locations": locations})
}

/// Brackets would make a link, and braces a placeholder.
fn message(words: &str) -> Value {
    let mut plain = text::plain(words);
    for (mark, escaped) in [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")] {
        plain = plain.replace(mark, escaped);
    }
    json!({"text": plain})
}

/// Relative paths stay so: a code host takes them from the root of the repository.
fn location(origin: &Origin) -> Value {
    let path = origin.file.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), PATH));
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": origin.line.unwrap_or(1)}})
}
