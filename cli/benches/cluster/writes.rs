//! Counts writes where every contender's are seen alike: in the API server's own metrics.

use std::collections::BTreeMap;

use kube::Client;

/// Requests by kind, such as `POST pods/binding`, whatever their answers were.
pub type Writes = BTreeMap<String, u64>;

/// The kubelets' kind of request.
const REMOVAL: &str = "DELETE pods";

/// The API server's totals.
pub async fn scrape(client: &Client) -> Writes {
    let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
    let mut writes = Writes::new();
    for (kind, count) in client.request_text(request).await.unwrap().lines().filter_map(sample) {
        *writes.entry(kind).or_default() += count;
    }
    writes
}

/// Leases are left out, since the API server renews its own, and so are the benchmark's new pods.
fn sample(line: &str) -> Option<(String, u64)> {
    let (labels, count) = line.strip_prefix("apiserver_request_total{")?.rsplit_once("} ")?;
    let label = |name| {
        let mut labels = labels.split(',').filter_map(|label| label.split_once('='));
        labels.find(|(key, _)| *key == name).map(|(_, value)| value.trim_matches('"'))
    };
    let (verb, resource) = (label("verb")?, label("resource")?);
    if matches!(verb, "GET" | "LIST" | "WATCH") || resource == "leases" {
        return None;
    }
    let kind = format!("{verb} {resource}/{}", label("subresource")?);
    let kind = Some(kind.trim_end_matches('/')).filter(|kind| *kind != "POST pods")?;
    Some((kind.into(), count.parse::<f64>().ok()? as u64))
}

/// What was written between two scrapes, less the kubelets' removals.
pub fn between(before: &Writes, after: &Writes, removals: u64) -> Writes {
    let own = |(kind, count): (&String, &u64)| {
        let others = before.get(kind).unwrap_or(&0) + if kind == REMOVAL { removals } else { 0 };
        (*count > others).then(|| (kind.clone(), count - others))
    };
    after.iter().filter_map(own).collect()
}
