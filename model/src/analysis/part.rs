//! The pieces that an input is checked in.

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

/// Small sets of workloads to try.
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
    own.map(|unread| {
        Gap::decisive(&unread.origin, unread.setting.clone()).within(unread.scope.clone())
    })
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
