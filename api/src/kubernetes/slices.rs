//! Kueue's slices: runs of a PodSet's ranks that each need a domain of their own.

use serde::Deserialize;
use smol_str::format_smolstr;

use super::membership::{RANKS_PER_JOB, annotation, index, role};
use super::{Metadata, Pod};
use crate::{SharedDomain, Text};

const TOPOLOGY: &str = "kueue.x-k8s.io/podset-slice-required-topology";
const SIZE: &str = "kueue.x-k8s.io/podset-slice-size";
const LAYERS: &str = "kueue.x-k8s.io/podset-slice-required-topology-constraints";
const OFFSET: &str = "kueue.x-k8s.io/pod-index-offset";
const HOSTNAME: &str = "kubernetes.io/hostname";

/// Kueue has the same limit.
const MOST_LAYERS: usize = 3;

#[derive(Deserialize)]
struct Layer {
    topology: Text,
    size: u32,
}

/// The domains of the slices that a pod is in, widest first, or the field that cannot be honoured.
pub(super) fn of(Pod { metadata, spec, .. }: &Pod) -> Result<Vec<SharedDomain>, Text> {
    let mut layers = layers(metadata).map_err(annotation)?;
    // Kueue may have cut the slices already, and pinned their pods.
    let is_pinned = |key: &str| spec.node_selector.contains_key(key);
    layers.retain(|layer| !is_pinned(&layer.topology) && !is_pinned(HOSTNAME));
    if layers.is_empty() {
        return Ok(Vec::new());
    }
    let no_index = || Text::new_static("a slice's pod without an index label");
    let index = index(metadata).ok_or_else(no_index)?;
    let offset = metadata.mark(OFFSET).map_or(Ok(0), |it| it.parse::<u32>());
    let offset = offset.map_err(|_| annotation(OFFSET))?;
    let (job, rank) = (index / RANKS_PER_JOB, index % RANKS_PER_JOB);
    let Some(rank) = rank.checked_sub(offset) else { return Ok(Vec::new()) };
    let pod_set = metadata.mark("kueue.x-k8s.io/podset").cloned().unwrap_or_default();
    let role = role(metadata);
    let slice = |Layer { topology, size }| SharedDomain {
        preferred: false,
        label: topology,
        set: format_smolstr!("slice:{pod_set}:{role}:{job}:{size}:{}", rank / size),
    };
    Ok(layers.into_iter().map(slice).collect())
}

fn layers(pod: &Metadata) -> Result<Vec<Layer>, &'static str> {
    match (pod.mark(TOPOLOGY), pod.mark(LAYERS)) {
        (None, None) => Ok(Vec::new()),
        (Some(_), Some(_)) => Err(LAYERS),
        (Some(topology), None) => {
            // A JobSet's slices are its Jobs unless it says otherwise.
            let whole_job = pod.mark("jobset.sigs.k8s.io/job-index").map(|_| RANKS_PER_JOB);
            let size = pod.mark(SIZE).map_or(whole_job, |size| size.parse().ok());
            let size = size.filter(|size| *size > 0).ok_or(SIZE)?;
            Ok(vec![Layer { topology: topology.clone(), size }])
        }
        (None, Some(json)) => {
            let layers: Vec<Layer> = serde_json::from_str(json).map_err(|_| LAYERS)?;
            let is_valid = layers.len() <= MOST_LAYERS
                && layers.iter().all(|layer| layer.size > 0 && !layer.topology.is_empty())
                && layers.windows(2).all(|pair| pair[0].size % pair[1].size == 0);
            if is_valid { Ok(layers) } else { Err(LAYERS) }
        }
    }
}
