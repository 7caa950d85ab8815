//! What a pod set asks of Kueue's topologies, which decides the flavors that it may have.

use crate::Topology;
use crate::manifest::kueue::Quota;
use crate::manifest::workloads::pod_sets::PodSet;
use crate::manifest::workloads::reading::Reading;

/// Each kind of request as an annotation, after `kueue.x-k8s.io/podset-`, and as a Workload's field.
const REQUESTS: [(&str, &str); 6] = [
    ("required-topology", "required"),
    ("preferred-topology", "preferred"),
    ("unconstrained-topology", "unconstrained"),
    ("slice-required-topology", "podSetSliceRequiredTopology"),
    ("slice-required-topology-constraints", "podsetSliceRequiredTopologyConstraints"),
    ("slice-size", "podSetSliceSize"),
];
const GROUP: (&str, &str) = ("group-name", "podSetGroupName");

impl Reading<'_> {
    /// The rules do not know the nodes, so one kind of request is as good as another.
    pub(crate) fn read_topology(&mut self, set: &PodSet, topology: &mut Topology) {
        let holder = set.path.strip_suffix(".template").unwrap_or_default();
        let request = &self.document.get(holder)["topologyRequest"];
        let has = |(mark, field): (&str, &str)| {
            let mark = format!("kueue.x-k8s.io/podset-{mark}");
            !set.template["metadata"]["annotations"][mark].is_null() || !request[field].is_null()
        };
        if topology.required.is_none() && REQUESTS.into_iter().any(has) {
            topology.preferred.get_or_insert_with(|| "kubernetes.io/hostname".into());
        }
        let is_choice =
            |pair: &[Quota]| pair[0].group == pair[1].group && pair[0].flavor != pair[1].flavor;
        let mut queues = self.manifests.kueue.queues.iter();
        if has(GROUP) && queues.any(|queue| queue.pool.quotas.windows(2).any(is_choice)) {
            self.note_unread(&set.path, "the pod sets of a group get one flavor together");
        }
    }
}
