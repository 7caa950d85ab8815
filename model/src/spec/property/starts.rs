//! The starts that no policy allows, read off the queues and the group.
//!
//! `actions.rs` implies these rules. But the reference scheduler chooses its moves by that file, so
//! a mistake there would pass unseen without a second statement.

use quiesce_api::{Place, Queue, Resources};

use super::{Property, Violation};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};
use crate::spec::gang::Gang;

impl Cache {
    /// What is wrong with binding these pods. That they wait, ungated and in one gang, is for
    /// `judge_pods` to say.
    pub(super) fn forbidden_starts(&self, places: &[Place]) -> Vec<Violation> {
        let gang = places.first().and_then(|place| self.gang_of(&place.pod));
        let Some(gang) = gang.filter(|_| self.judge_pods(places, &[]).is_empty()) else {
            return Vec::new();
        };
        let pods: Vec<_> = places.iter().map(|place| &self.pods[&place.pod.uid]).collect();
        let lineage = self.lineage(gang.id);
        let shut_out = lineage.iter().find_map(|queue| shut_out(&gang, queue));
        // Room that is set aside has been charged already, so taking it passes no limit.
        let is_set_aside = gang.min_resources().is_some_and(|declared| !declared.is_empty())
            || lineage.iter().any(|queue| !queue.reserved.is_empty());
        let mut limited = lineage.iter().filter(|queue| !queue.limit.is_empty() && !is_set_aside);
        let over_limit = limited.find_map(|queue| self.over_limit(&gang, &pods, queue));
        let quota = shut_out.or(over_limit).map(|because| Property::QuotaLimit.broken(because));
        let roles = missing_role(&gang, &pods).map(|because| Property::GangStart.broken(because));
        roles.into_iter().chain(quota).collect()
    }

    /// Whether the places are outside the required domain of the members that are bound.
    pub(super) fn leaves_bound_domain(&self, places: &[Place]) -> bool {
        let all: Vec<_> = self.pods.values().map(|cached| cached.pod.reference()).collect();
        self.without_claims(&all).outside_domain(places).is_some()
    }

    fn over_limit(&self, gang: &Gang, pods: &[&CachedPod], queue: &Queue) -> Option<String> {
        let takes_quota = |cached: &&CachedPod| {
            cached.node(Horizon::Now).is_some()
                && !cached.is_stuck()
                && cached.pod.gang().is_some_and(|gang| self.is_inside(gang, queue))
        };
        let asked: Resources = pods.iter().map(|cached| &cached.pod.requests).sum();
        let mut taken: Resources =
            self.pods.values().filter(takes_quota).map(|cached| &cached.pod.requests).sum();
        taken += &asked;
        let Queue { name, limit, .. } = queue;
        let passes = limit.iter().any(|(it, most)| asked.get(it).0 > 0 && taken.get(it) > most);
        passes.then(|| {
            format!("{} takes queue {name} to {taken}, past its limit of {limit}", gang.id)
        })
    }
}

fn shut_out(gang: &Gang, queue: &Queue) -> Option<String> {
    let namespace = gang.id.namespace();
    let why = match &queue.namespaces {
        _ if queue.closed => "is closed".to_owned(),
        Some(admitted) if admitted.iter().all(|it| it != namespace) => {
            format!("does not admit the namespace {namespace}")
        }
        _ => return None,
    };
    (!gang.lost_a_member())
        .then(|| format!("{} is let into queue {}, which {why}", gang.id, queue.name))
}

fn missing_role(gang: &Gang, pods: &[&CachedPod]) -> Option<String> {
    let group = gang.group.filter(|group| !group.role_min.is_empty() && !gang.is_degraded())?;
    if group.role_min.values().map(|min| *min as usize).sum::<usize>() > gang.min {
        return None;
    }
    let bound = gang.bound();
    let present = bound.iter().map(|(_, cached)| cached).chain(pods).map(|it| &it.pod.role);
    let roles: Vec<_> = present.chain(gang.succeeded().map(|at| &gang.shapes[at].0.role)).collect();
    group.role_min.iter().find_map(|(role, min)| {
        let count = roles.iter().filter(|it| **it == role).count();
        (count < *min as usize)
            .then(|| format!("{} starts with {count} of the role {role}, and needs {min}", gang.id))
    })
}
