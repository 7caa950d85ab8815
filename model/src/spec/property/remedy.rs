//! How pods that wait for good could start, in words.

use quiesce_api::{Action, PodRef, Rule, Victim};

use crate::spec::cache::Cache;

impl Cache {
    /// Where they could go, or else whom they could evict and by which rule.
    pub(super) fn remedy(&self, pods: &[PodRef], has_room: bool) -> String {
        let found = if has_room { self.binds(pods, 1).pop() } else { self.some_claim(pods) };
        let (places, victims) = match found {
            Some(Action::Bind { places }) => (places, Vec::new()),
            Some(Action::Claim { places, victims, .. }) => (places, victims),
            _ => return String::new(),
        };
        let word = |victim: &Victim| match victim.rule {
            Rule::Preemption => format!("preempting {}", victim.pod.name),
            Rule::Reclaim => format!("reclaiming {}", victim.pod.name),
        };
        match &places[..] {
            [first, ..] if victims.is_empty() => format!(" on {}", first.node),
            _ => format!(" by {}", victims.iter().map(word).collect::<Vec<_>>().join(" and ")),
        }
    }
}
