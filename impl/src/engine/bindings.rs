//! What the volumes of a pod need between the decision to bind it and the write.

use quiesce_api::Place;

use super::Engine;
use super::entry::Horizon;
use super::filter::{Binding, Misfit};

impl Engine {
    /// What must happen to the pod's claims before it is bound there. Nothing has to for a pod
    /// that is gone: its bind is withdrawn.
    pub(crate) fn bindings(&self, place: &Place) -> Result<Vec<Binding>, Misfit> {
        let pod = self.pods.get(&place.pod.uid).map(|entry| &entry.pod);
        let Some(pod) = pod.filter(|pod| !pod.constraints.mounts.is_empty()) else {
            return Ok(Vec::new());
        };
        let gone = || Misfit::VolumeElsewhere(pod.constraints.mounts[0].claim.clone());
        let (node, _) = self.nodes.get(&place.node).ok_or_else(gone)?;
        self.filters[Horizon::Later].bindings(pod, node)
    }
}
