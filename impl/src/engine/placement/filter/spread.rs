//! Topology spread.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Constraints, Node, Pod, Spread, Text};

use super::memo::{Counts, remembered};
use super::misfit::{Misfit, ensure};
use super::{Change, Filters, node};

/// How the pods that one spread constraint counts lie over its domains.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Distribution {
    namespace: Text,
    /// They say which nodes count.
    constraints: Arc<Constraints>,
    /// Which of their spread constraints this is.
    index: usize,
    pods: BTreeMap<Text, u32>,
    /// The domains by their number of pods, so that the emptiest is at hand.
    domains: Counts<u32, Text>,
}

impl Filters {
    pub(super) fn spread(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        for (index, spread) in pod.constraints.spread.iter().enumerate() {
            let mut memo = self.memo.open();
            let is_it = |known: &Distribution| known.index == index && known.serves(pod);
            let count = || self.count_spread(Distribution::empty(pod, index));
            let found = remembered(&mut memo.spreads, is_it, count);
            let domain = node.labels.get(&spread.topology_key);
            let here = domain.and_then(|domain| found.pods.get(domain)).copied().unwrap_or(0);
            let itself = spread.selector.as_ref().is_some_and(|it| it.matches(&pod.labels));
            let enough_domains = found.pods.len() >= spread.min_domains as usize;
            let fewest = found.domains.keys().next().filter(|_| enough_domains).unwrap_or(&0);
            let skew = (here + u32::from(itself)).saturating_sub(*fewest);
            ensure(skew <= spread.max_skew, || Misfit::Spread(spread.topology_key.clone()))?;
        }
        Ok(())
    }

    /// Fills an empty distribution.
    pub(super) fn count_spread(&self, mut found: Distribution) -> Distribution {
        for node in self.nodes.values() {
            if let Some(domain) = found.domain(node)
                && found.pods.insert(domain.clone(), 0).is_none()
            {
                found.domains.count(&0, domain, Change::Add);
            }
        }
        for (pod, node) in self.located() {
            found.count(pod, node, Change::Add);
        }
        found
    }
}

impl Distribution {
    fn empty(pod: &Pod, index: usize) -> Self {
        Self {
            namespace: pod.name.namespace().into(),
            constraints: pod.constraints.clone(),
            index,
            pods: BTreeMap::new(),
            domains: Counts::default(),
        }
    }

    pub(super) fn emptied(&self) -> Self {
        Self { pods: BTreeMap::new(), domains: Counts::default(), ..self.clone() }
    }

    fn spread(&self) -> &Spread {
        &self.constraints.spread[self.index]
    }

    /// Whether the pod would count the same pods on the same nodes.
    fn serves(&self, pod: &Pod) -> bool {
        let (ours, its) = (&self.constraints, &pod.constraints);
        self.namespace == pod.name.namespace()
            && ours.spread == its.spread
            && ours.node_selector == its.node_selector
            && ours.node_affinity == its.node_affinity
            && ours.tolerations == its.tolerations
    }

    /// The node's domain, if the node counts.
    fn domain<'a>(&self, node: &'a Node) -> Option<&'a Text> {
        let (pod, spread) = (&self.constraints, self.spread());
        let counts = pod.spread.iter().all(|any| node.labels.contains_key(&any.topology_key))
            && (spread.ignores_affinity || node::selected(pod, node).is_ok())
            && (!spread.honours_taints || node::tolerated(pod, node).is_ok());
        node.labels.get(&spread.topology_key).filter(|_| counts)
    }

    pub(super) fn count(&mut self, pod: &Pod, node: &Node, change: Change) {
        let selector = self.spread().selector.as_ref().filter(|it| !it.0.is_empty());
        let counts = !pod.terminating
            && self.namespace == pod.name.namespace()
            && selector.is_some_and(|selector| selector.matches(&pod.labels));
        if counts
            && let Some(domain) = self.domain(node)
            && let Some(pods) = self.pods.get_mut(domain)
        {
            self.domains.count(pods, domain, Change::Remove);
            change.number(pods, 1);
            self.domains.count(pods, domain, Change::Add);
        }
    }
}
