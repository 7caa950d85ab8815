//! The pieces that an input is checked in.

use std::cmp::{max, min};
use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::{Dialect, Located, Manifests, Origin, Role, Workload};
use quiesce_api::{GangId, Quantity, QueueName, ResourceName, Resources};

use super::gap::Gap;

/// Queues that can take room from each other and from nobody else, with their workloads.
pub(super) struct Part {
    pub name: String,
    /// Complete: every workload names a queue that is there.
    pub manifests: Manifests,
    pub gaps: Vec<Gap>,
    /// Why nothing in it is ever evicted, if its settings alone say so.
    pub peaceful: Option<&'static str>,
}

/// Made-up workloads for queues that came without any.
pub(super) struct Probes {
    /// What is covered, in words.
    pub bounds: String,
    /// What was sampled or left out, if anything. Then finding no loop is no pass.
    pub shortfall: Option<String>,
    /// The sets, the smallest first.
    pub sets: Box<dyn Iterator<Item = Set>>,
}

/// Workloads that are tried together.
pub(super) type Set = Vec<Located<Workload>>;

/// A change of settings.
pub(super) struct Change {
    pub origin: Option<Origin>,
    pub text: String,
    pub apply: Box<dyn Fn(&mut Manifests)>,
}

impl Change {
    pub fn new(
        origin: Option<&Origin>,
        text: String,
        apply: impl Fn(&mut Manifests) + 'static,
    ) -> Self {
        Self { origin: origin.cloned(), text, apply: Box::new(apply) }
    }
}

/// The settings that the reader passed over and that this scheduler would act on.
pub(super) fn unread(manifests: &Manifests, dialect: Dialect) -> impl Iterator<Item = Gap> {
    let own =
        manifests.unread.iter().filter(move |unread| unread.dialect.is_none_or(|d| d == dialect));
    own.map(|unread| Gap::decisive(&unread.origin, unread.setting.clone()))
}

/// A made-up workload of identical pods. It stands where its queue does.
pub(super) fn probe(
    queue: Located<&QueueName>,
    dialect: Dialect,
    priority: i32,
    replicas: u32,
    mut requests: Resources,
) -> Located<Workload> {
    requests.set(&ResourceName::PODS, Quantity(1));
    let mut workload = Workload::new(GangId::default(), dialect, queue.value.clone());
    workload.priority = priority;
    workload.roles.push(Role::plain("pod".into(), replicas, priority, requests));
    queue.origin.of(workload)
}

/// Chooses pairs among some queues: one for each combination of kinds, then others up to `most`.
/// Of pairs whose queues have the same settings, one stands for all. Also returns how many
/// different pairs there are.
pub(super) fn choose_pairs(
    settings: &[String],
    kinds: &[String],
    most: usize,
) -> (Vec<(usize, usize)>, usize) {
    fn sorted(of: &[String], (a, b): (usize, usize)) -> (&String, &String) {
        (min(&of[a], &of[b]), max(&of[a], &of[b]))
    }
    // Two queues of each setting are enough to form every pair.
    let mut seen = BTreeMap::new();
    let rare = |at: &usize| *seen.entry(&settings[*at]).and_modify(|n| *n += 1).or_insert(1) <= 2;
    let queues: Vec<_> = (0..settings.len()).filter(rare).collect();
    let twins = queues.len() - seen.len();
    let different = seen.len() * (seen.len() - 1) / 2 + twins;

    let all =
        queues.iter().enumerate().flat_map(|(at, a)| queues[at + 1..].iter().map(|b| (*a, *b)));
    let mut combinations = BTreeSet::new();
    let mut pairs: Vec<_> =
        all.clone().filter(|pair| combinations.insert(sorted(kinds, *pair))).collect();
    let mut taken: BTreeSet<_> = pairs.iter().map(|pair| sorted(settings, *pair)).collect();
    let more = most.saturating_sub(pairs.len());
    pairs.extend(all.filter(|pair| taken.insert(sorted(settings, *pair))).take(more));
    (pairs, different)
}
