//! Which of the pods that share a claim is charged for it.
//!
//! It is the first that the claim is reserved for. So a pod that joins never takes the charge over,
//! and a restart finds the same one. The engine evicts it only together with all the others.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use quiesce_api::kubernetes::{ClaimLink, ClaimState, Links};
use quiesce_api::{Membership, Phase, Pod, Text, Uid};

use crate::cluster::watch::cache::member::gang_name;
use crate::cluster::watch::cache::{Cache, Dirty};
use crate::cluster::watch::resource::Resource;

impl Cache {
    /// The name of the pod that is charged for a claim which pods name directly.
    pub fn payer(&self, claim: &str) -> Option<&str> {
        self.claims.payers.get(claim).map(Text::as_str)
    }

    /// Chooses again for the claims that are dirty, and returns the pods that get a charge by that.
    pub(in crate::cluster::watch::cache) fn choose_payers(
        &mut self,
        dirty: &mut Dirty,
    ) -> BTreeSet<Text> {
        let mut new = BTreeSet::new();
        for name in std::mem::take(&mut dirty.shared_claims) {
            let payer = self.best_payer(&name);
            if payer.as_ref() != self.claims.payers.get(&name) {
                dirty.pods.extend(self.claims.users(Resource::DeviceClaims, &name).cloned());
                new.extend(payer.clone());
                match payer {
                    Some(payer) => self.claims.payers.insert(name, payer),
                    None => self.claims.payers.remove(&name),
                };
            }
        }
        new
    }

    /// Pods that wait are taken in the order in which they would start.
    fn best_payer(&self, name: &Text) -> Option<Text> {
        let reserved = self.claim(name).into_iter().flat_map(|(_, claim)| &claim.reserved_for);
        let assumed = self.claims.assumed.get(name).into_iter().flat_map(|it| &it.users);
        let positions: foldhash::HashMap<Uid, usize> = (assumed
            .map(|it| (it.clone(), usize::MAX - 1)))
        .chain(reserved.filter_map(ClaimState::consuming_pod).zip(0..))
        .collect();
        let rank = |user: &Text| {
            let (pod, links) = self.store.get(Resource::Pods, user)?.pod()?;
            let position = positions.get(&pod.uid).copied().unwrap_or(usize::MAX);
            let is_over = (pod.phase != Phase::Active, pod.terminating);
            let class = (Reverse(pod.precedence), Reverse(pod.priority), pod.created, &pod.role);
            let rank = (is_over, position, pod.gated, class, pod.index, &pod.name);
            (links.served || pod.node.is_some()).then_some(rank)
        };
        let best = self.claims.users(Resource::DeviceClaims, name).filter_map(rank).min();
        best.map(|(.., name)| name.as_str().into())
    }

    /// The pod that is charged for the claim behind a link, if pods name that directly.
    pub(super) fn payer_of(&self, link: &ClaimLink) -> Option<(&Pod, &Links)> {
        let payer = self.payer(link.claim.as_ref()?)?;
        self.store.get(Resource::Pods, payer)?.pod().map(|(pod, links)| (&**pod, links))
    }

    /// The pod that pays for a shared claim, unless this one starts with it. If others could have
    /// the claim allocated, they would pass the limit that keeps that one waiting.
    pub(super) fn awaited_payer(&self, pod: &Pod, links: &Links, link: &ClaimLink) -> Option<&Pod> {
        let (payer, theirs) = self.payer_of(link).filter(|_| link.template.is_none())?;
        let is_solo = matches!(pod.membership, Membership::Solo { .. });
        let is_apart = is_solo || gang_name(links) != gang_name(theirs);
        (payer.uid != pod.uid && is_apart).then_some(payer)
    }
}
