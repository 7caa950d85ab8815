//! Why a request did not succeed, and what that says about its write.

use std::error::Error as _;
use std::io::ErrorKind;
use std::time::Duration;

use http::header::RETRY_AFTER;
use kube::core::Status;
use kube::core::response::StatusDetails;
use quiesce_api::Outcome;

/// A server that asks for a longer pause gets this one.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Why a request did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{} ({})", .0.message, .0.code)]
    Rejected(Box<Status>),
    #[error("no connection: {0}")]
    Unsent(String),
    /// It may have landed.
    #[error("no usable reply: {0}")]
    Unanswered(String),
}

impl Failure {
    /// The HTTP status, if the server gave one.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Rejected(status) => Some(status.code),
            Self::Unsent(_) | Self::Unanswered(_) => None,
        }
    }

    /// The pause that the server asked for, which may be none.
    pub fn retry_after(&self) -> Duration {
        let Self::Rejected(status) = self else { return Duration::ZERO };
        let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        MAX_RETRY_AFTER.min(Duration::from_secs(seconds.into()))
    }

    /// What this says about a write to `path`, or `None` for a conflict, which only a fresh read
    /// can explain.
    pub fn outcome(&self, path: &str) -> Option<Outcome> {
        let status = match self {
            Self::Rejected(status) => status,
            Self::Unsent(_) => return Some(Outcome::Failed),
            Self::Unanswered(_) => return Some(Outcome::Unknown),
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

    /// Priority and fairness answers in plain text, with its `Retry-After` only in the header.
    pub(super) fn rejected(head: &http::response::Parts, body: &[u8]) -> Self {
        let text = || Status::failure(String::from_utf8_lossy(body).trim(), "");
        let mut status: Status = serde_json::from_slice(body).unwrap_or_else(|_| text());
        status.code = head.status.as_u16();
        let header = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        if let Some(seconds) = header.and_then(seconds_until) {
            let details = status.details.get_or_insert_with(|| StatusDetails {
                name: String::new(),
                group: String::new(),
                kind: String::new(),
                uid: String::new(),
                causes: Vec::new(),
                retry_after_seconds: 0,
            });
            details.retry_after_seconds = details.retry_after_seconds.max(seconds);
        }
        Self::Rejected(status.boxed())
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Rejected(status);
        }
        let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
        let text = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
        // Only a refused connection shows that nothing was sent.
        let refused = causes()
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|cause| cause.kind() == ErrorKind::ConnectionRefused);
        if refused { Self::Unsent(text) } else { Self::Unanswered(text) }
    }
}

/// A `Retry-After` is a number of seconds or, from some gateways, a date.
fn seconds_until(header: &str) -> Option<u32> {
    header.trim().parse().ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        (date.as_second() - jiff::Timestamp::now().as_second()).try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rejected(status: Value) -> Option<Outcome> {
        let path = "/api/v1/namespaces/team/pods/p/eviction?dryRun=All";
        Failure::Rejected(serde_json::from_value(status).unwrap()).outcome(path)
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

    #[test]
    fn the_longer_pause_of_header_and_body_is_obeyed_up_to_a_minute() {
        let seconds = |header: &str, body: &str| {
            let response = http::Response::builder().status(429).header(RETRY_AFTER, header);
            let (head, ()) = response.body(()).unwrap().into_parts();
            let failure = Failure::rejected(&head, body.as_bytes());
            assert_eq!(failure.code(), Some(429));
            failure.retry_after().as_secs()
        };
        assert_eq!(seconds("8", "Too many requests, please try again later."), 8);
        assert_eq!(seconds("8", r#"{"message": "not a Status"}"#), 8);
        assert_eq!(seconds("1", r#"{"details": {"retryAfterSeconds": 10}}"#), 10);
        assert_eq!(seconds("86400", ""), 60);
        assert_eq!(seconds("Fri, 01 Jan 2100 00:00:00 GMT", ""), 60);
        assert_eq!(seconds("Thu, 01 Jan 1970 00:00:00 GMT", ""), 0);
        assert_eq!(seconds("soon", ""), 0);
    }
}
