//! Which of the claims that have devices keep them, and who may join those.

use std::collections::BTreeSet;

use quiesce_api::{DeviceClaim, GangId, Phase, Pod, Text};

use super::{DeviceSupply, Located, When, uses};
use crate::engine::cache::{Horizon, PodInfo};
use crate::engine::placement::Misfit;

impl DeviceSupply<'_> {
    /// Whether a pod with room will still have it.
    pub(super) fn stays(&self, info: &PodInfo) -> bool {
        let pod = &info.pod;
        let is_stuck = pod.stuck && pod.terminating && pod.phase == Phase::Active;
        let is_fellow = |id: &GangId| *id == self.members.gang && !self.cache.gang(id).is_solo();
        match self.when {
            When::At(_) => is_stuck || info.stays(),
            When::Claimed(_) => info.stays(),
            When::Eventually => {
                let runs_on = |id| is_fellow(id) && info.claim().is_none();
                is_stuck || info.stays() && pod.gang().is_none_or(runs_on)
            }
        }
    }

    /// Whether a claim will still have its devices. Our own reservation for a pod that is neither
    /// bound nor being bound is taken back.
    pub(super) fn lasts(&self, claim: &DeviceClaim) -> bool {
        let users = self.tables.users(&claim.name);
        let keeps = |info: &PodInfo| {
            self.stays(info) && (info.pod.gang().is_none() || info.node(Horizon::Now).is_some())
        };
        claim.kept || users.filter_map(|uid| self.cache.pods().get(uid)).any(keeps)
    }

    pub(super) fn is_free(&self, device: &Text, now: bool) -> bool {
        self.tables.holders.of(device).all(|it| !now && !self.lasts(&self.tables.claims[it]))
    }

    /// Whether a member can use those of its claims that have devices.
    pub(super) fn joins(&self, (pod, node): Located, others: &[&Pod]) -> Result<(), Misfit> {
        let is_leaving = |claim: &Text| Misfit::DevicesReturning(claim.clone());
        if let Some(claim) = self.stale.filter(|_| self.is_now()) {
            return Err(is_leaving(claim));
        }
        for name in pod.constraints.devices.iter().filter_map(|need| need.shared.as_ref()) {
            let mut users = BTreeSet::new();
            match self.tables.claims.get(name) {
                Some(claim) if self.lasts(claim) => {
                    if !claim.nodes.iter().all(|terms| terms.iter().any(|it| it.matches(node))) {
                        return Err(Misfit::DevicesElsewhere(name.clone()));
                    }
                    users.extend(&claim.users);
                }
                // A claimant may count on these devices, so the claim is not revived.
                Some(_) if self.is_now() => return Err(is_leaving(name)),
                _ => {}
            }
            users.extend(self.tables.sharers.of(name).map(|it| &it.0));
            let stays = |uid| self.cache.pods().get(uid).is_some_and(|info| self.stays(info));
            users.retain(|uid| !self.uids.contains(*uid) && (self.is_now() || stays(*uid)));
            if users.len() + others.iter().filter(|it| uses(it, name)).count()
                > DeviceClaim::MOST_USERS
            {
                return Err(Misfit::DeviceClaimFull(name.clone()));
            }
        }
        Ok(())
    }
}
