//! Small, crowded clusters that use the features which a scheduler declares.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Quantity, ResourceName, Resources};
use quiesce_model::Scenario;
use quiesce_model::scenario::NodeSpec;

use super::dice::{Dice, seeds};
use super::progress::certain_progress;
use crate::trace::{Feature, Trace};

/// The node label that gangs take for their domain.
pub(super) const RACK: &str = "rack";
/// The node label whose value is the node's name.
pub(super) const HOST: &str = "host";
/// The node label that pods select by.
pub(super) const POOL: &str = "pool";
pub(super) const POOLS: [&str; 2] = ["blue", "green"];
pub(super) const NAMESPACES: [&str; 2] = ["default", "team"];

/// A cluster in the making.
pub(super) struct Draft {
    pub dice: Dice,
    /// The declared features that this cluster uses. One that used them all at once would seldom
    /// get far with any.
    features: BTreeSet<Feature>,
    /// Each resource, and the amount of which all others are small multiples. So sums often meet
    /// a bound exactly, or miss it by one.
    pub units: Vec<(ResourceName, u128)>,
    /// Whether gangs are in several namespaces.
    pub has_namespaces: bool,
    /// The features on which its expected progress rests.
    pub needs: BTreeSet<Feature>,
    pub scenario: Scenario,
}

/// Makes a cluster, its gangs and a script from a seed, with no feature but these.
///
/// The trace imposes no order and no fault. It expects only the progress that any scheduler with
/// those features owes. Its name, `cluster-FEATURES-SEED`, holds both arguments.
///
/// ```
/// use quiesce_conformance::{Feature, generate_cluster};
///
/// let features = [Feature::Gangs, Feature::Queues].into();
/// let trace = generate_cluster(&features, 7);
/// assert_eq!(trace.name(), "cluster-9-7");
/// assert!(trace.needs.is_subset(&features));
/// ```
pub fn generate_cluster(features: &BTreeSet<Feature>, seed: u64) -> Trace {
    let mut draft = Draft::new(features, seed);
    draft.add_nodes();
    draft.add_queues();
    draft.add_gangs();
    draft.add_exclusions();
    draft.add_script();
    draft.add_ending();

    let mut scenario = draft.scenario;
    let bits = Feature::ALL.iter().enumerate().filter(|(_, feature)| features.contains(feature));
    let mask: u64 = bits.map(|(bit, _)| 1 << bit).sum();
    scenario.name = format!("cluster-{mask:x}-{seed}");
    scenario.about = "A generated cluster.".into();
    scenario.bounds.batching = false;
    scenario.expect = certain_progress(&scenario, &draft.needs);
    let plain = Trace::from_scenario(&scenario);
    Trace { assumes: BTreeSet::new(), needs: &plain.needs | &draft.needs, ..plain }
}

/// Generated clusters without end. Each `seed` gives others.
pub fn generate_clusters(
    features: &BTreeSet<Feature>,
    seed: u32,
) -> impl Iterator<Item = Trace> + use<> {
    let features = features.clone();
    seeds(seed).map(move |seed| generate_cluster(&features, seed))
}

/// The generated cluster of this name.
pub(crate) fn cluster_named(name: &str) -> Option<Trace> {
    let (mask, seed) = name.strip_prefix("cluster-")?.split_once('-')?;
    let mask = u64::from_str_radix(mask, 16).ok()?;
    let bits = Feature::ALL.into_iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
    let trace = generate_cluster(&bits.map(|(_, feature)| feature).collect(), seed.parse().ok()?);
    (trace.name() == name).then_some(trace)
}

impl Draft {
    fn new(declared: &BTreeSet<Feature>, seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let chance = |feature| match feature {
            Feature::Gangs | Feature::Queues | Feature::Preemption | Feature::Reclaim => 80,
            Feature::QueueTrees => 50,
            _ => 25,
        };
        let used = Feature::ALL.into_iter().filter(|feature| dice.percent(chance(*feature)));
        let features = used.filter(|feature| declared.contains(feature)).collect();
        let mut units = vec![
            (ResourceName::CPU, dice.pick(&[1000, 1000, 1000, 500, 300])),
            (ResourceName::MEMORY, dice.pick(&[1 << 30, 1 << 30, 1 << 29, 1_000_000_000])),
            ("nvidia.com/gpu".into(), 1),
        ];
        // Sums of these pass 64 bits.
        if dice.percent(6) {
            units[1].1 = 10u128.pow(18);
        }
        units.truncate(dice.pick(&[1, 1, 2, 2, 2, 3]));
        let has_namespaces = dice.percent(20);
        Self {
            dice,
            features,
            units,
            has_namespaces,
            needs: BTreeSet::new(),
            scenario: Scenario::default(),
        }
    }

    pub fn uses(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// An amount of each resource, of which `units` is given the units in `of`. Zeros are left out.
    pub fn amounts(
        &mut self,
        of: &Resources,
        mut units: impl FnMut(&mut Dice, u32) -> u32,
    ) -> Resources {
        let amount = |(resource, unit): &(ResourceName, u128)| {
            let count = units(&mut self.dice, (of.get(resource).0 / unit) as u32);
            (count > 0).then(|| (resource.clone(), Quantity(u128::from(count) * unit)))
        };
        self.units.iter().filter_map(amount).collect()
    }

    pub fn capacity(&self) -> Resources {
        self.scenario.nodes.iter().map(|node| &node.allocatable).sum()
    }

    fn add_nodes(&mut self) {
        let choose_nodes = [Feature::Topology, Feature::Selectors, Feature::Exclusion];
        let count = match choose_nodes.into_iter().any(|feature| self.uses(feature)) {
            true => self.dice.within(2..=4),
            false => self.dice.pick(&[1, 1, 1, 2, 2, 2, 3]),
        };
        let sizes = if count == 1 { 2..=6 } else { 1..=4 };
        let usual = self.amounts(&Resources::NONE, |dice, _| dice.within(sizes.clone()).max(2));
        let are_alike = self.dice.percent(50);
        for number in 1..=count {
            let mut allocatable = match are_alike || number == 1 {
                true => usual.clone(),
                false => self.amounts(&usual, |dice, _| dice.within(sizes.clone())),
            };
            if let Some((gpu, _)) = self.units.get(2).filter(|_| number > 1 && !are_alike) {
                allocatable = allocatable
                    .iter()
                    .filter(|(resource, _)| *resource != gpu || self.dice.percent(50))
                    .map(|(resource, amount)| (resource.clone(), amount))
                    .collect();
            }
            let (name, mut labels) = (format!("n{number}"), BTreeMap::new());
            if self.uses(Feature::Exclusion) {
                labels.insert(HOST.into(), name.clone());
            }
            let has_racks = self.uses(Feature::Topology) || self.uses(Feature::Exclusion);
            if has_racks && self.dice.percent(90) {
                labels.insert(RACK.into(), self.dice.pick(&["r1", "r2"]).into());
            }
            if self.uses(Feature::Selectors) && self.dice.percent(80) {
                labels.insert(POOL.into(), self.dice.pick(&POOLS).into());
            }
            let name = name.as_str().into();
            let absent = number > 1 && self.dice.percent(10);
            self.scenario.nodes.push(NodeSpec { name, allocatable, labels, absent });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_are_valid_and_use_each_declared_feature_and_no_other() {
        let all = BTreeSet::from(Feature::ALL);
        let without = Feature::ALL.map(|feature| &all - &[feature].into());
        for features in without.into_iter().chain([all.clone(), BTreeSet::new()]) {
            let mut used = BTreeSet::new();
            for trace in (0..200).map(|seed| generate_cluster(&features, seed)) {
                assert_eq!(Trace::parse(&trace.to_json()).as_ref(), Ok(&trace));
                assert!(trace.needs.is_subset(&features), "{}: {:?}", trace.name(), trace.needs);
                used.extend(trace.needs);
            }
            assert!(features != all || used == all, "{used:?}");
        }
    }

    #[test]
    fn a_name_gives_its_cluster_and_no_other_text_gives_any() {
        let trace = generate_cluster(&Feature::ALL.into(), u64::MAX);
        assert_eq!(cluster_named(trace.name()), Some(trace));
        for name in ["cluster-9", "cluster-9-07", "cluster-9-+7", "cluster-ffffffff-7", "cluster--"]
        {
            assert_eq!(cluster_named(name), None, "{name}");
        }
    }
}
