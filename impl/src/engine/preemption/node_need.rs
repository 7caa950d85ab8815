//! What a node must offer before it is worth evicting anybody there.

use std::sync::Arc;

use quiesce_api::{NodeName, Pod, ResourceName};

use super::{Accounting, Contender};
use crate::engine::cache::{Cache, Class, Confinement, Horizon};
use crate::engine::placement::{select_alike, selects_node};
use crate::engine::queue::Span;
use crate::engine::table::Table;

/// Room for the smallest member, of the scarcest resource, on a node that some member may use.
#[derive(Clone)]
pub(super) struct NodeNeed {
    resource: ResourceName,
    amount: u128,
    /// A member for each way in which they select nodes.
    pods: Vec<Arc<Pod>>,
    /// Their pool, if it confines them all.
    pool: Option<Confinement>,
}

impl NodeNeed {
    /// Nothing, if a victim can help from any node: by its quota, or by what it keeps away.
    pub fn of(accounting: &Accounting, contender: &Contender) -> Option<Self> {
        let members = &contender.members;
        if !accounting.admits(contender, Horizon::Later) || accounting.looks_beyond_node(members) {
            return None;
        }
        let (resource, _) = accounting.cache().nodes().scarcest(&members.size);
        let amount = members.pods.iter().map(|pod| pod.requests.get(&resource).0).min()?;
        let mut pods = members.pods.clone();
        pods.dedup_by(|a, b| select_alike(a, b));
        let pool =
            members.pool.clone().filter(|it| members.pods.iter().all(|pod| it.confines(pod)));
        Some(Self { resource, amount, pods, pool })
    }

    pub fn part_of(&self, pod: &Pod) -> u128 {
        pod.requests.get(&self.resource).0
    }

    /// Whether some node would offer it without all the members that these spans could stand for.
    pub fn could_be_met<'s>(&self, cache: &Cache, spans: impl Iterator<Item = &'s Span>) -> bool {
        let classes = spans.flat_map(|span| {
            let (rank, classes) = (&span.units.rank, &cache.gang(&span.units.rank.gang).classes);
            rank.class.map_or(&classes[..], |at| &classes[at..=at])
        });
        let mut missing = Table::<&NodeName, Option<u128>>::default();
        classes.flat_map(Class::placed_members).any(|member| {
            let info = cache.pod(&member.uid);
            info.node(Horizon::Later).is_some_and(|node| {
                let left = missing.entry(node).or_insert_with(|| self.missing_on(cache, node));
                *left = left.map(|left| left.saturating_sub(self.part_of(&info.pod)));
                *left == Some(0)
            })
        })
    }

    /// How much has to be freed on a node, unless no member may use it.
    pub fn missing_on(&self, cache: &Cache, name: &NodeName) -> Option<u128> {
        let (node, info) = cache.nodes().get(name)?;
        let suits = self.pool.as_ref().is_none_or(|pool| pool.admits(&self.pods[0], node))
            && self.pods.iter().any(|pod| selects_node(pod, node));
        suits.then(|| self.amount.saturating_sub(info.free(&self.resource).0))
    }
}

impl PartialEq for NodeNeed {
    fn eq(&self, other: &Self) -> bool {
        let pool = |need: &Self| need.pool.as_ref().map(|pool| pool.id);
        (&self.resource, self.amount, pool(self)) == (&other.resource, other.amount, pool(other))
            && self.pods.len() == other.pods.len()
            && self.pods.iter().zip(&other.pods).all(|(a, b)| select_alike(a, b))
    }
}
