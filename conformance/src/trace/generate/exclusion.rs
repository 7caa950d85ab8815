//! The host ports and anti-affinity of a generated cluster.

use quiesce_api::{GangId, NodeName};
use quiesce_model::scenario::{AntiAffinity, GangKind, GangSpec, MemberSpec};

use super::cluster::{Draft, HOST, RACK};
use crate::trace::Feature;

/// A pod's gang, and what it demands.
pub(super) type Pod<'a> = (&'a GangId, &'a MemberSpec);

/// Whether two pods cannot run on one node that has every label.
pub(super) fn exclude_each_other(a: Pod, b: Pod) -> bool {
    share_a_port(a, b) || keys_to_keep_apart(a, b).next().is_some()
}

fn share_a_port(a: Pod, b: Pod) -> bool {
    a.1.host_port.is_some() && a.1.host_port == b.1.host_port
}

/// The node labels of which two pods may share no value.
fn keys_to_keep_apart<'a>(a: Pod<'a>, b: Pod<'a>) -> impl Iterator<Item = &'a String> {
    let key = |(pod, other): (Pod<'a>, Pod)| {
        let term = pod.1.anti_affinity.as_ref().filter(|term| term.gang == *other.0)?;
        Some(&term.topology_key)
    };
    [(a, b), (b, a)].into_iter().filter_map(key)
}

impl Draft {
    pub(super) fn add_exclusions(&mut self) {
        if !self.uses(Feature::Exclusion) {
            return;
        }
        let gangs = self.scenario.gangs.clone();
        for (at, gang) in gangs.iter().enumerate() {
            for (set, plain) in gang.members.iter().enumerate() {
                let mut members = plain.clone();
                if self.dice.percent(50) {
                    members.host_port = Some(self.dice.pick(&[80, 80, 80, 443]));
                }
                if self.dice.percent(35) {
                    let gang = self.dice.pick(&gangs).name;
                    let topology_key = self.dice.pick(&[HOST, RACK]).into();
                    members.anti_affinity = Some(AntiAffinity { gang, topology_key });
                }
                self.scenario.gangs[at].members[set] = members;
                if self.begins_in_conflict() {
                    self.scenario.gangs[at].members[set] = plain.clone();
                }
            }
        }
    }

    /// Whether two of the pods that run from the start exclude each other.
    fn begins_in_conflict(&self) -> bool {
        let ours = self.scenario.gangs.iter().filter(|gang| gang.kind != GangKind::Foreign);
        let running: Vec<_> = ours.flat_map(running).collect();
        let domain = |name: &NodeName, key| {
            self.scenario.nodes.iter().find(|node| node.name == *name)?.labels.get(key)
        };
        running.iter().enumerate().any(|(at, &(a, here))| {
            running[..at].iter().any(|&(b, there)| {
                let is_shared =
                    |key| domain(here, key).is_some_and(|it| Some(it) == domain(there, key));
                here == there && share_a_port(a, b) || keys_to_keep_apart(a, b).any(is_shared)
            })
        })
    }
}

fn running(gang: &GangSpec) -> impl Iterator<Item = (Pod<'_>, &NodeName)> {
    gang.members.iter().flat_map(move |it| it.on.iter().map(move |node| ((&gang.name, it), node)))
}
