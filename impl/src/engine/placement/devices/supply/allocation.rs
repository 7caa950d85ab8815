//! The devices that a claim is given when its pods are about to be bound.

use quiesce_api::{DeviceRequest, DeviceSlice, NodeTerm, Place, Text};

use super::DeviceSupply;
use super::wants::Want;
use crate::engine::cache::Horizon;
use crate::engine::placement::Misfit;

/// The devices that one claim gets.
#[derive(Debug)]
pub struct Allocation {
    /// The claim's `namespace/name`.
    pub claim: Text,
    /// The alternative that each request takes, and its devices.
    pub requests: Vec<(DeviceRequest, Vec<Text>)>,
    /// What a node must meet to reach them all.
    pub nodes: Option<NodeTerm>,
}

impl DeviceSupply<'_> {
    /// Devices for the members' claims that have none, which leave enough for all other claims.
    pub fn allocate(&self, places: &[Place]) -> Result<Vec<Allocation>, Misfit> {
        let wants = self.wants(&self.located(places), &[])?;
        let (problem, solution) = self.solve(&wants, Horizon::Later)?;
        let mut solution = solution.into_iter();
        let allocation = |want: &Want| {
            let chosen =
                |(alternatives, (at, devices)): (&Vec<DeviceRequest>, (usize, Vec<usize>))| {
                    let ids = devices.into_iter().map(|it| problem.devices[it].id.clone());
                    (alternatives[at].clone(), ids.collect::<Vec<_>>())
                };
            let requests: Vec<_> =
                want.spec.requests.iter().zip(&mut solution).map(chosen).collect();
            let is_given = |id: &Text| requests.iter().any(|(_, ids)| ids.contains(id));
            let used = want.slices.iter().filter(|it| it.devices.iter().any(|it| is_given(&it.id)));
            let nodes = reaching_all(used.copied().collect());
            Some(Allocation { claim: want.claim?.clone(), requests, nodes })
        };
        Ok(wants.all[..wants.own].iter().filter_map(allocation).collect())
    }
}

/// What a node must meet to reach all of these slices.
fn reaching_all(slices: Vec<&DeviceSlice>) -> Option<NodeTerm> {
    if let Some(local) = slices.iter().find(|slice| !slice.networked) {
        return local.nodes.clone();
    }
    slices.iter().filter_map(|slice| slice.nodes.clone()).reduce(|mut all, term| {
        for (all, more) in [(&mut all.labels, term.labels), (&mut all.fields, term.fields)] {
            all.0.extend(more.0);
            all.0.sort();
            all.0.dedup();
        }
        all
    })
}
