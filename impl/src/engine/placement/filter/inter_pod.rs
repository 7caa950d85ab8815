//! Host ports, pod affinity and pod anti-affinity.

use std::collections::BTreeMap;
use std::slice;

use quiesce_api::{Constraints, HostPort, Labels, Node, Pod, PodTerm, Text};

use super::memo::{Counts, remembered};
use super::misfit::{Misfit, ensure};
use super::{Change, Filters, Objects};

/// The anti-affinity terms of placed pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct AntiAffinityTerms {
    /// By node label and its value.
    domains: BTreeMap<Text, Counts<Text, PodTerm>>,
    /// Wherever they are.
    all: Counts<(), PodTerm>,
}

/// The placed pods that some terms all select, by each term's node label and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Selected {
    pub terms: Vec<PodTerm>,
    domains: Counts<Text, Text>,
}

/// A node without a label that affinity or spread goes by is in none of their domains.
pub(super) fn has_topology(pod: &Constraints, node: &Node) -> Result<(), Misfit> {
    let near = pod.affinity.iter().map(|term| &term.topology_key);
    let mut keys = near.chain(pod.spread.iter().map(|spread| &spread.topology_key));
    let missing = keys.find(|key| !node.labels.contains_key(*key));
    missing.map_or(Ok(()), |key| Err(Misfit::NoTopology(key.clone())))
}

impl Filters {
    /// Whether the anti-affinity of placed pods keeps both pods from the same nodes.
    pub fn repels_alike(&self, a: &Pod, b: &Pod) -> bool {
        let mut terms = self.placed.anti_affinity.all.of(&());
        (a.name.namespace(), &a.labels) == (b.name.namespace(), &b.labels)
            || terms.all(|it| self.objects.selects(it, a) == self.objects.selects(it, b))
    }

    /// The anti-affinity terms of placed pods, each once.
    pub fn repelling_terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.placed.anti_affinity.all.of(&())
    }

    /// Whether the anti-affinity of some placed pod selects this one.
    pub fn repels_pod(&self, pod: &Pod) -> bool {
        self.placed.anti_affinity.all.of(&()).any(|term| self.objects.selects(term, pod))
    }

    pub fn selects(&self, term: &PodTerm, pod: &Pod) -> bool {
        self.objects.selects(term, pod)
    }

    /// Whether a term selects a placed pod in the node's domain.
    pub fn finds_pod_near(&self, term: &PodTerm, node: &Node) -> bool {
        self.selected(slice::from_ref(term), |found| found.is_near(&term.topology_key, node))
    }

    /// How many placed pods a term selects, by the value of its node label.
    pub fn count_by_domain(&self, term: &PodTerm) -> BTreeMap<Text, u32> {
        self.selected(slice::from_ref(term), |found| found.domains.counts_of(&term.topology_key))
    }

    pub(super) fn ports(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        for wanted in &pod.constraints.ports {
            let mut taken = self.pods_on(&node.name).flat_map(|other| &other.constraints.ports);
            ensure(!taken.any(|taken| overlap(wanted, taken)), || Misfit::HostPort(wanted.port))?;
        }
        Ok(())
    }

    pub(super) fn affinity(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        let terms = &pod.constraints.affinity;
        if terms.is_empty() {
            return Ok(());
        }
        self.selected(terms, |selected| {
            // Pods that seek each other could never start if the first had to find one.
            let first = selected.domains.is_empty() && self.objects.all_select(terms, pod);
            for key in terms.iter().map(|term| &term.topology_key) {
                ensure(first || selected.is_near(key, node), || Misfit::Affinity(key.clone()))?;
            }
            Ok(())
        })
    }

    pub(super) fn anti_affinity(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        for term in &pod.constraints.anti_affinity {
            let misfit = || Misfit::AntiAffinity(term.topology_key.clone());
            ensure(!self.finds_pod_near(term, node), misfit)?;
        }
        for (key, domains) in &self.placed.anti_affinity.domains {
            let mut terms = node.labels.get(key).into_iter().flat_map(|value| domains.of(value));
            if terms.any(|term| self.objects.selects(term, pod)) {
                self.memo.open().has_repelled = true;
                return Err(Misfit::Repelled(key.clone()));
            }
        }
        Ok(())
    }

    fn selected<R>(&self, terms: &[PodTerm], read: impl FnOnce(&Selected) -> R) -> R {
        let count = || self.count_selected(terms);
        read(remembered(&mut self.memo.open().selected, |known| known.terms == terms, count))
    }

    pub(super) fn count_selected(&self, terms: &[PodTerm]) -> Selected {
        let mut selected = Selected { terms: terms.to_vec(), domains: Counts::default() };
        for (pod, node) in self.located() {
            selected.count(&self.objects, pod, node, Change::Add);
        }
        selected
    }
}

fn overlap(a: &HostPort, b: &HostPort) -> bool {
    let addresses = a.address.as_ref().zip(b.address.as_ref());
    a.port == b.port && a.protocol == b.protocol && addresses.is_none_or(|(a, b)| a == b)
}

impl Objects {
    fn selects(&self, term: &PodTerm, pod: &Pod) -> bool {
        let namespace = pod.name.namespace();
        let by_labels = || {
            let unknown = Labels::new();
            let labels = self.namespaces.get(namespace).map_or(&unknown, |known| &known.labels);
            term.namespace_selector.as_ref().is_some_and(|selector| selector.matches(labels))
        };
        term.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
            && (term.namespaces.iter().any(|listed| listed == namespace) || by_labels())
    }

    fn all_select(&self, terms: &[PodTerm], pod: &Pod) -> bool {
        terms.iter().all(|term| self.selects(term, pod))
    }
}

impl Selected {
    pub(super) fn count(&mut self, objects: &Objects, pod: &Pod, node: &Node, change: Change) {
        if objects.all_select(&self.terms, pod) {
            for term in &self.terms {
                if let Some((key, value)) = node.labels.get_key_value(&term.topology_key) {
                    self.domains.count(key, value, change);
                }
            }
        }
    }

    fn is_near(&self, key: &Text, node: &Node) -> bool {
        node.labels.get(key).is_some_and(|value| self.domains.contains(key, value))
    }
}

impl AntiAffinityTerms {
    pub(super) fn count(&mut self, pod: &Pod, node: &Node, change: Change) {
        for term in &pod.constraints.anti_affinity {
            if let Some((key, value)) = node.labels.get_key_value(&term.topology_key) {
                self.all.count(&(), term, change);
                let domains = self.domains.entry(key.clone()).or_default();
                domains.count(value, term, change);
                if domains.is_empty() {
                    self.domains.remove(key);
                }
            }
        }
    }
}
