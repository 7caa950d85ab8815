//! What HyperNodes add to nodes, and what a PodGroup's `networkTopology` and subgroups add to pods.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use quiesce_api::kubernetes::{GroupNetwork, NetworkTopology};
use quiesce_api::{Event, Group, Kind, Node, Object, Pod, RoleName, SharedDomain, Subgroup, Text};

use super::hyper_nodes::{Tiers, tier_label};
use super::{Cache, Dirty};
use crate::cluster::watch::entry::{Content, Entry};
use crate::cluster::watch::resource::Resource;

impl Cache {
    /// Takes note that a node's entry has changed.
    pub(super) fn locate_node(&mut self, name: &Text) {
        self.hyper_nodes.set_node(name, self.store.get(Resource::Nodes, name).and_then(node));
    }

    /// Takes in the HyperNodes that have changed, and returns the nodes that this moves.
    pub(super) fn rebuild_network(&mut self, dirty: &mut Dirty) -> Vec<Event> {
        if dirty.hyper_nodes.is_empty() {
            return Vec::new();
        }
        let (all, entries) = (&mut self.hyper_nodes, self.store.entries(Resource::Nodes));
        let nodes: Vec<&Node> = entries.filter_map(|(_, entry)| node(entry)).collect();
        let before: Vec<_> =
            nodes.iter().map(|it| all.labels_of(it.name.as_str()).cloned()).collect();
        let tiers = all.tiers.clone();
        for name in std::mem::take(&mut dirty.hyper_nodes) {
            let written = match self.store.get(Resource::HyperNodes, &name).map(|it| &it.content) {
                Some(Content::HyperNode(written)) => Some(&**written),
                _ => None,
            };
            all.set(&name, written, &nodes);
        }
        all.link();
        if all.tiers != tiers {
            let groups = self.group_members.iter().filter(|(_, it)| it.network.is_some());
            dirty.pods.extend(groups.flat_map(|(_, it)| it.pods()).cloned());
        }
        let names = nodes.iter().map(|node| node.name.as_str());
        let moved = names
            .zip(before)
            .filter(|(name, old)| self.hyper_nodes.labels_of(name) != old.as_ref());
        let moved = moved.filter_map(|(name, _)| self.object(Kind::Node, name));
        moved.map(|object| Event::Seen { object }).collect()
    }

    /// Gives a member the domains and the subgroup that its PodGroup asks for.
    pub(super) fn add_network(&self, pod: &mut Pod, network: &GroupNetwork, group: Option<&Group>) {
        if let Err(field) = add(pod, network, group, &self.hyper_nodes.tiers) {
            Arc::make_mut(&mut pod.constraints).unsupported.get_or_insert(field.into());
        }
    }
}

fn node(entry: &Entry) -> Option<&Node> {
    match &entry.content {
        Content::Object(Object::Node(node)) => Some(node),
        _ => None,
    }
}

/// An error names what cannot be honoured. The role comes first, since standings depend on it.
fn add(
    pod: &mut Pod,
    network: &GroupNetwork,
    group: Option<&Group>,
    tiers: &Tiers,
) -> Result<(), String> {
    let mut policies = network.policies.iter();
    let subgroup = policies.find_map(|policy| Some((policy, policy.subgroup(&pod.labels)?)));
    if let Some((policy, name)) = &subgroup {
        let size = policy.size();
        pod.topology.subgroup = (size > 1).then(|| Subgroup { name: name.clone(), size });
        if size > 1 && pod.index.is_none() {
            pod.index = Some(rank_of(name));
        }
        if policy.min_sub_groups > 0 && pod.role.as_str() != policy.name {
            if group.is_some_and(|group| group.role_min.contains_key(&pod.role)) {
                return Err(format!(
                    "minSubGroups of {} beside minTaskMember of {}",
                    policy.name, pod.role
                ));
            }
            pod.role = RoleName::new(&policy.name);
        }
    }
    let mut shared = domains(network.topology.as_ref(), "podgroup:", tiers)?;
    if let Some((policy, name)) = subgroup {
        shared.extend(domains(
            policy.network_topology.as_ref(),
            &format!("subgroup:{name}"),
            tiers,
        )?);
    }
    pod.topology.domains.splice(..0, shared);
    Ok(())
}

/// A rank for all of a subgroup's pods, so that the lowest ranks are whole subgroups: its number,
/// or else one that a restart finds again.
fn rank_of(subgroup: &str) -> u32 {
    let number = subgroup.split_once('/').and_then(|(_, values)| values.parse().ok());
    let hash = || FixedState::default().hash_one(subgroup) as u32;
    number.unwrap_or_else(hash)
}

/// As in Volcano, a set gets the lowest tier that holds it. Only a hard mode with a tier forbids
/// anything, and the whole cluster is the tier above the highest.
fn domains(
    asked: Option<&NetworkTopology>,
    set: &str,
    tiers: &Tiers,
) -> Result<Vec<SharedDomain>, String> {
    let Some(asked) = asked else { return Ok(Vec::new()) };
    let unknown = |tier: &dyn std::fmt::Display| {
        format!("networkTopology with the tier {tier}, which no HyperNode has,")
    };
    let name = &asked.highest_tier_name;
    let highest = match asked.highest_tier_allowed {
        _ if asked.mode == "soft" => None,
        None if !name.is_empty() => Some(*tiers.names.get(name).ok_or_else(|| unknown(name))?),
        tier => tier,
    };
    let highest = highest.filter(|tier| tiers.numbers.last().is_none_or(|top| tier <= top));
    let known = |tier: u32| tiers.numbers.range(..=tier).next_back().ok_or_else(|| unknown(&tier));
    let required = highest.map(known).transpose()?;
    let within = tiers.numbers.iter().filter(|tier| required.is_none_or(|most| *tier <= most));
    let domain = |tier: &u32| SharedDomain {
        preferred: Some(tier) != required,
        label: tier_label(*tier),
        set: set.into(),
    };
    Ok(within.map(domain).collect())
}
