//! Gangs within a gang. A subgroup of which no member is bound starts whole or not at all.
//!
//! Likewise, whoever is the first to use a shared resource claim starts with the member that is
//! charged for it, or that charge would pass no limit.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{Pod, Subgroup, Text, Uid};

use super::{Cache, Gang, Horizon, PodInfo};

/// A subgroup that has too few members ready to start.
pub struct Incomplete {
    pub subgroup: Subgroup,
    pub present: usize,
}

impl Cache {
    /// Whether these members can start without others of their subgroups.
    pub fn splits_no_subgroup(&self, gang: &Gang, pods: &[Arc<Pod>]) -> bool {
        self.lacking(gang, pods).is_empty() && self.lacking_payer(gang, pods).is_none()
    }

    /// The members that these have to start with, so that their subgroups are whole and their claims
    /// are charged.
    pub fn rest_of_subgroups(
        &self,
        gang: &Gang,
        pods: &[Arc<Pod>],
    ) -> Result<Vec<Arc<Pod>>, Incomplete> {
        let mut rest = self.fellows(gang, pods)?;
        while let Some((claim, payer)) = self.lacking_payer(gang, pods.iter().chain(&rest)) {
            if !gang.may_place(payer) || payer.is_backing_off() {
                return Err(Incomplete { subgroup: Subgroup { name: claim, size: 2 }, present: 1 });
            }
            rest.push(payer.pod.clone());
            rest.extend(self.fellows(gang, &[pods, &rest].concat())?);
        }
        Ok(rest)
    }

    /// A claim of these pods, and another member that is to be charged for it and has no room.
    fn lacking_payer<'p>(
        &self,
        gang: &Gang,
        pods: impl IntoIterator<Item = &'p Arc<Pod>, IntoIter: Clone>,
    ) -> Option<(Text, &PodInfo)> {
        let pods = pods.into_iter();
        let needs = pods.clone().flat_map(|pod| &pod.constraints.devices);
        let payers: BTreeMap<_, _> =
            needs.filter_map(|need| need.payer.as_ref().zip(need.shared.as_ref())).collect();
        payers.into_iter().find_map(|(uid, claim)| {
            let payer =
                self.pods().get(uid).filter(|_| !gang.is_solo() && gang.pods.contains(uid))?;
            let lacks = payer.is_unbound()
                && payer.claim().is_none()
                && pods.clone().all(|pod| pod.uid != *uid);
            lacks.then(|| (claim.clone(), payer))
        })
    }

    fn fellows(&self, gang: &Gang, pods: &[Arc<Pod>]) -> Result<Vec<Arc<Pod>>, Incomplete> {
        let (mut lacking, mut rest) = (self.lacking(gang, pods), Vec::new());
        if lacking.is_empty() {
            return Ok(rest);
        }
        let chosen: foldhash::HashSet<&Uid> = pods.iter().map(|pod| &pod.uid).collect();
        for pod in (0..gang.classes.len()).flat_map(|at| self.ready(gang, at, Bound::Unbounded)) {
            if let Some(count @ 1..) =
                pod.topology.subgroup.as_ref().and_then(|it| lacking.get_mut(it))
                && !chosen.contains(&pod.uid)
            {
                *count -= 1;
                rest.push(pod.clone());
            }
        }
        match lacking.into_iter().find(|(_, count)| *count > 0) {
            Some((subgroup, count)) => Err(Incomplete {
                subgroup: subgroup.clone(),
                present: subgroup.size as usize - count,
            }),
            None => Ok(rest),
        }
    }

    /// How many more members each subgroup needs that these would be the first of.
    fn lacking<'p>(&self, gang: &Gang, pods: &'p [Arc<Pod>]) -> BTreeMap<&'p Subgroup, usize> {
        let mut lacking = BTreeMap::new();
        for subgroup in pods.iter().filter_map(|pod| pod.topology.subgroup.as_ref()) {
            let count = lacking.entry(subgroup).or_insert(subgroup.size as usize);
            *count = count.saturating_sub(1);
        }
        lacking.retain(|_, count| *count > 0 && !gang.is_solo());
        if !lacking.is_empty() {
            let has_begun = |info: &&PodInfo| {
                info.has_succeeded()
                    || info.claim().is_none() && info.node(Horizon::Later).is_some()
            };
            let begun = gang.pods.iter().map(|uid| self.pod(uid)).filter(has_begun);
            for subgroup in begun.filter_map(|info| info.pod.topology.subgroup.as_ref()) {
                lacking.remove(subgroup);
            }
        }
        lacking
    }
}
