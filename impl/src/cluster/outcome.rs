//! What a failed request says about its write.

use kube::core::response::StatusDetails;
use quiesce_api::Outcome;

use super::server::Failure;

/// The outcome, or `None` for a conflict, which only a fresh read can explain.
pub fn of(path: &str, failure: &Failure) -> Option<Outcome> {
    let status = match failure {
        Failure::Rejected(status) => status,
        Failure::Unsent(_) => return Some(Outcome::Failed),
        Failure::Unanswered(_) => return Some(Outcome::Unknown),
    };
    let says = |words| status.message.contains(words);
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    // What is missing can be something else that the request needs, such as an eviction's budget.
    let is_addressed =
        status.details.as_ref().is_none_or(|StatusDetails { kind, name, .. }| {
            let steps = || path.split(['/', '?']);
            kind.is_empty()
                || steps().zip(steps().skip(1)).any(|(it, own)| it == kind && own == name)
        });
    Some(match status.code {
        // A webhook chooses its own code.
        _ if says("admission webhook") && says("denied the request") => Outcome::Refused,
        404 if status.reason == "NotFound" && is_addressed => Outcome::Gone,
        409 => return None,
        429 if causes.any(|cause| cause.reason == "DisruptionBudget") => Outcome::Refused,
        500 if says("more than one PodDisruptionBudget") => Outcome::Refused,
        401 | 404 | 429 => Outcome::Failed,
        408 | 500.. => Outcome::Unknown,
        _ => Outcome::Refused,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rejected(status: Value) -> Option<Outcome> {
        let path = "/api/v1/namespaces/team/pods/p/eviction?dryRun=All";
        of(path, &Failure::Rejected(serde_json::from_value(status).unwrap()))
    }

    #[test]
    fn throttling_passes_but_a_disruption_budget_does_not() {
        assert_eq!(rejected(json!({"code": 429})), Some(Outcome::Failed));
        let budget = json!({"code": 429, "details": {"causes": [{"reason": "DisruptionBudget"}]}});
        assert_eq!(rejected(budget), Some(Outcome::Refused));
    }

    #[test]
    fn only_the_api_server_can_say_that_an_object_is_gone() {
        assert_eq!(rejected(json!({"code": 404, "reason": "NotFound"})), Some(Outcome::Gone));
        assert_eq!(rejected(json!({"code": 404, "message": "proxy"})), Some(Outcome::Failed));
        let message = "admission webhook \"w\" denied the request: no such tenant";
        let denial = json!({"code": 404, "reason": "NotFound", "message": message});
        assert_eq!(rejected(denial), Some(Outcome::Refused));
    }

    #[test]
    fn a_pod_is_not_gone_because_its_budget_is() {
        let missing = |kind, name| {
            let details = json!({"kind": kind, "name": name});
            rejected(json!({"code": 404, "reason": "NotFound", "details": details}))
        };
        assert_eq!(missing("poddisruptionbudgets", "p"), Some(Outcome::Failed));
        assert_eq!(missing("pods", "another"), Some(Outcome::Failed));
        assert_eq!(missing("pods", "p"), Some(Outcome::Gone));
        assert_eq!(missing("namespaces", "team"), Some(Outcome::Gone));
    }

    #[test]
    fn a_server_error_may_have_landed() {
        assert_eq!(rejected(json!({"code": 504})), Some(Outcome::Unknown));
        assert_eq!(rejected(json!({"code": 409})), None);
    }
}
