//! How pods that wait for good could start, in words.

use quiesce_api::{Action, PodRef, Rule, Victim};

use crate::spec::cache::Cache;
use crate::spec::eviction::victim_pods;

impl Cache {
    /// Where they could go, or else whom they could evict and by which rule.
    pub(super) fn remedy(&self, pods: &[PodRef], has_room: bool) -> String {
        let found = if has_room { self.binds(pods, 1) } else { self.claims(pods, &[], 1) };
        let (places, victims) = match found.into_iter().next() {
            Some(Action::Bind { places }) => (places, Vec::new()),
            Some(Action::Claim { places, victims, .. }) => (places, self.needed(pods, victims)),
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

    /// The victims without the gangs that could be spared.
    fn needed(&self, pods: &[PodRef], mut victims: Vec<Victim>) -> Vec<Victim> {
        let gang = |victim: &Victim| self.pods[&victim.pod.uid].pod.gang();
        let (mut gangs, line_rules) =
            (Vec::from_iter(victims.iter().map(gang)), self.line_rules(pods));
        gangs.dedup();
        for spared in gangs {
            let mut others = victims.clone();
            others.retain(|victim| gang(victim) != spared);
            let emptied = self.after(&Action::Evict { pods: victim_pods(&others), claimant: None });
            if !emptied.later_placements(pods, &line_rules, 1).is_empty() {
                victims = others;
            }
        }
        victims
    }
}
