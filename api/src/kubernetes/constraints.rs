//! A pod's constraints, hard and soft.

use serde::de::IgnoredAny;
use smol_str::format_smolstr;

use super::{LabelSelector, Metadata, Pod, present};
use crate::{
    Constraints, Effect, HostPort, Mount, NodeTerm, Operator, PodTerm, Preferences, Requirement,
    Selector, Text, Weighted,
};

lenient! {
    pub(super) struct Affinity {
        node_affinity: NodeAffinity,
        pod_affinity: PodAffinity,
        pod_anti_affinity: PodAffinity,
    }

    struct NodeAffinity {
        required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
        preferred_during_scheduling_ignored_during_execution: Vec<PreferredNodes>,
    }

    struct PreferredNodes {
        weight: i32,
        preference: NodeSelectorTerm,
    }

    pub(super) struct NodeSelector {
        node_selector_terms: Vec<NodeSelectorTerm>,
    }

    struct NodeSelectorTerm {
        match_expressions: Selector,
        match_fields: Selector,
    }

    struct PodAffinity {
        required_during_scheduling_ignored_during_execution: Vec<AffinityTerm>,
        preferred_during_scheduling_ignored_during_execution: Vec<PreferredPods>,
    }

    struct PreferredPods {
        weight: i32,
        pod_affinity_term: AffinityTerm,
    }

    struct AffinityTerm {
        label_selector: Option<LabelSelector>,
        match_label_keys: Vec<Text>,
        mismatch_label_keys: Vec<Text>,
        namespaces: Vec<Text>,
        namespace_selector: Option<LabelSelector>,
        topology_key: Text,
    }

    pub(super) struct Spread {
        when_unsatisfiable: Text,
        label_selector: Option<LabelSelector>,
        match_label_keys: Vec<Text>,
        topology_key: Text,
        max_skew: u32,
        min_domains: u32,
        node_affinity_policy: Text,
        node_taints_policy: Text,
    }

    pub(super) struct Toleration {
        key: Text,
        operator: Text,
        value: Text,
        effect: Text,
    }

    pub(super) struct Port {
        container_port: u16,
        host_port: u16,
        #[serde(rename = "hostIP")]
        host_ip: Text,
        protocol: Text,
    }

    pub(super) struct Volume {
        name: Text,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<IgnoredAny>,
        aws_elastic_block_store: Option<IgnoredAny>,
        azure_disk: Option<IgnoredAny>,
        cinder: Option<IgnoredAny>,
        gce_persistent_disk: Option<IgnoredAny>,
        iscsi: Option<IgnoredAny>,
        portworx_volume: Option<IgnoredAny>,
        rbd: Option<IgnoredAny>,
        vsphere_volume: Option<IgnoredAny>,
    }

    struct ClaimSource {
        claim_name: Text,
    }
}

pub(super) fn of(pod: &Pod) -> Constraints {
    let Pod { metadata, spec, .. } = pod;
    let terms = |affinity: &PodAffinity| {
        let required = affinity.required_during_scheduling_ignored_during_execution.iter();
        required.map(|term| term.translate(metadata)).collect()
    };
    let nodes = &spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution;
    let spread = spec.topology_spread_constraints.iter().filter(|spread| !spread.is_soft());
    let running = spec.init_containers.iter().filter(|init| init.is_sidecar());
    let ports = running.chain(&spec.containers).flat_map(|container| &container.ports);
    Constraints {
        node_selector: Selector::having(&spec.node_selector),
        node_affinity: nodes.as_ref().map(NodeSelector::translate),
        tolerations: spec.tolerations.iter().filter_map(Toleration::translate).collect(),
        affinity: terms(&spec.affinity.pod_affinity),
        anti_affinity: terms(&spec.affinity.pod_anti_affinity),
        spread: spread.map(|spread| spread.translate(metadata)).collect(),
        ports: ports.filter_map(|port| port.translate(spec.host_network)).collect(),
        mounts: spec.volumes.iter().filter_map(|volume| volume.translate(metadata)).collect(),
        preferences: preferences(pod),
        devices: Vec::new(),
        unsupported: unsupported(pod),
    }
}

fn preferences(Pod { metadata, spec, .. }: &Pod) -> Preferences {
    let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = &spec.affinity;
    let nodes = node_affinity.preferred_during_scheduling_ignored_during_execution.iter();
    let nodes = nodes.map(|it| Weighted { weight: it.weight, term: it.preference.translate() });
    let pods =
        [(pod_affinity, 1), (pod_anti_affinity, -1)].into_iter().flat_map(|(terms, sign)| {
            terms.preferred_during_scheduling_ignored_during_execution.iter().map(move |it| {
                Weighted {
                    weight: it.weight.saturating_mul(sign),
                    term: it.pod_affinity_term.translate(metadata),
                }
            })
        });
    let spread = spec.topology_spread_constraints.iter().filter(|spread| spread.is_soft());
    let spread = spread.map(|spread| spread.translate(metadata)).map(|spread| PodTerm {
        selector: spread.selector.filter(|selector| !selector.0.is_empty()),
        namespaces: vec![metadata.namespace().into()],
        namespace_selector: None,
        topology_key: spread.topology_key,
    });
    Preferences { nodes: nodes.collect(), pods: pods.collect(), spread: spread.collect() }
}

fn unsupported(pod: &Pod) -> Option<Text> {
    let spec = &pod.spec;
    let fields = [
        ("spec.schedulingGroup", spec.scheduling_group.is_some()),
        ("spec.workloadRef", spec.workload_ref.is_some()),
    ];
    let field = fields.into_iter().find_map(|(field, set)| set.then(|| field.into()));
    let disk = |(at, volume): (usize, &Volume)| {
        Some(format_smolstr!("spec.volumes[{at}].{}", volume.inline_disk()?))
    };
    field.or_else(|| spec.volumes.iter().enumerate().find_map(disk))
}

/// The effect, if it is known.
pub(super) fn effect(text: &str) -> Option<Effect> {
    match text {
        "NoSchedule" => Some(Effect::NoSchedule),
        "NoExecute" => Some(Effect::NoExecute),
        "PreferNoSchedule" => Some(Effect::PreferNoSchedule),
        _ => None,
    }
}

/// Narrows a selector by the pod's own values of some labels. The API server does so when it
/// creates a pod, and what it wrote then stands even if the labels have changed since.
fn narrow(selector: &mut Option<Selector>, keys: &[Text], operator: Operator, pod: &Metadata) {
    let Some(Selector(requirements)) = selector else { return };
    for (key, value) in keys.iter().filter_map(|key| pod.labels.get_key_value(key)) {
        let merged = |r: &Requirement| r.key == *key && r.operator == operator;
        if !requirements.iter().any(merged) {
            requirements.push(Requirement {
                key: key.clone(),
                operator,
                values: vec![value.clone()],
            });
        }
    }
}

impl NodeSelector {
    pub(super) fn translate(&self) -> Vec<NodeTerm> {
        self.node_selector_terms.iter().map(NodeSelectorTerm::translate).collect()
    }
}

impl NodeSelectorTerm {
    fn translate(&self) -> NodeTerm {
        NodeTerm { labels: self.match_expressions.clone(), fields: self.match_fields.clone() }
    }
}

impl AffinityTerm {
    fn translate(&self, pod: &Metadata) -> PodTerm {
        let mut selector = self.label_selector.as_ref().map(LabelSelector::translate);
        narrow(&mut selector, &self.match_label_keys, Operator::In, pod);
        narrow(&mut selector, &self.mismatch_label_keys, Operator::NotIn, pod);
        let own = self.namespaces.is_empty() && self.namespace_selector.is_none();
        PodTerm {
            selector,
            namespaces: if own { vec![pod.namespace().into()] } else { self.namespaces.clone() },
            namespace_selector: self.namespace_selector.as_ref().map(LabelSelector::translate),
            topology_key: self.topology_key.clone(),
        }
    }
}

impl Spread {
    fn is_soft(&self) -> bool {
        self.when_unsatisfiable == "ScheduleAnyway"
    }

    fn translate(&self, pod: &Metadata) -> crate::Spread {
        let mut selector = self.label_selector.as_ref().map(LabelSelector::translate);
        narrow(&mut selector, &self.match_label_keys, Operator::In, pod);
        crate::Spread {
            selector,
            topology_key: self.topology_key.clone(),
            max_skew: self.max_skew,
            min_domains: self.min_domains,
            ignores_affinity: self.node_affinity_policy == "Ignore",
            honours_taints: self.node_taints_policy == "Honor",
        }
    }
}

impl Toleration {
    /// Nothing if it cannot match any taint.
    fn translate(&self) -> Option<crate::Toleration> {
        let value = match self.operator.as_str() {
            "" | "Equal" => Some(self.value.clone()),
            "Exists" => None,
            _ => return None,
        };
        let effect = if self.effect.is_empty() { None } else { Some(effect(&self.effect)?) };
        Some(crate::Toleration { key: present(&self.key), value, effect })
    }
}

impl Port {
    fn translate(&self, host_network: bool) -> Option<HostPort> {
        let port =
            if host_network && self.host_port == 0 { self.container_port } else { self.host_port };
        (port > 0).then(|| HostPort {
            port,
            protocol: present(&self.protocol).unwrap_or_else(|| "TCP".into()),
            address: present(&self.host_ip).filter(|address| address != "0.0.0.0"),
        })
    }
}

impl Volume {
    fn translate(&self, pod: &Metadata) -> Option<Mount> {
        let namespace = pod.namespace();
        let claim = match (&self.persistent_volume_claim, self.ephemeral) {
            (Some(source), _) => format_smolstr!("{namespace}/{}", source.claim_name),
            (None, Some(_)) => format_smolstr!("{namespace}/{}-{}", pod.name, self.name),
            (None, None) => return None,
        };
        Some(Mount { claim, ephemeral: self.ephemeral.is_some() })
    }

    /// A disk named in the pod itself has sharing rules and attach limits of its own.
    fn inline_disk(&self) -> Option<&'static str> {
        let sources = [
            ("awsElasticBlockStore", self.aws_elastic_block_store),
            ("azureDisk", self.azure_disk),
            ("cinder", self.cinder),
            ("gcePersistentDisk", self.gce_persistent_disk),
            ("iscsi", self.iscsi),
            ("portworxVolume", self.portworx_volume),
            ("rbd", self.rbd),
            ("vsphereVolume", self.vsphere_volume),
        ];
        sources.into_iter().find_map(|(field, source)| source.map(|_| field))
    }
}
