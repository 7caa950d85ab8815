//! The pods of a cluster's history, and whether they are where the trace expects them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Event, GangId, Key, Object, Phase, Pod, Uid};
use quiesce_model::scenario::{Between, Expect, Scenario};

pub(super) struct Pods {
    all: BTreeMap<Uid, Arc<Pod>>,
    /// The gangs as the scenario names them.
    declared: BTreeSet<GangId>,
}

impl Pods {
    pub fn new(scenario: &Scenario) -> Self {
        let declared = scenario.gangs.iter().map(|gang| gang.name.clone()).collect();
        Self { all: BTreeMap::new(), declared }
    }

    /// Takes in an event, and returns the pod that it is about as last seen.
    pub fn handle(&mut self, event: &Event) -> Option<Arc<Pod>> {
        match event {
            Event::Seen { object: Object::Pod(pod) } => {
                self.all.insert(pod.uid.clone(), pod.clone());
                Some(pod.clone())
            }
            Event::Gone { key: Key::Pod(pod) } => self.all.remove(&pod.uid),
            _ => None,
        }
    }

    fn running(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let runs = |pod: &Pod| pod.node.is_some() && pod.phase == Phase::Active && !pod.terminating;
        self.all.values().filter(move |pod| runs(pod))
    }

    /// A runner chooses the namespace of a gang that has none.
    fn members<'a>(&'a self, gang: &'a GangId) -> impl Iterator<Item = &'a Arc<Pod>> {
        let bare = gang.name() == gang.as_str();
        let is = move |own: &GangId| {
            own == gang || bare && own.name() == gang.name() && !self.declared.contains(own)
        };
        self.running().filter(move |pod| pod.gang().is_some_and(is))
    }

    pub fn has_pending(&self, gang: &GangId) -> bool {
        self.all.values().any(|pod| pod.gang() == Some(gang) && pod.node.is_none())
    }

    /// How many members of each gang run.
    pub fn running_by_gang(&self) -> BTreeMap<GangId, usize> {
        let mut running_by_gang = BTreeMap::new();
        for gang in self.running().filter_map(|pod| pod.gang()) {
            *running_by_gang.entry(gang.clone()).or_default() += 1;
        }
        running_by_gang
    }

    /// What is wrong at any moment.
    pub fn excess(&self, expect: &Expect) -> Option<String> {
        let mut ceilings = expect.never_above.iter();
        let (gang, most) = ceilings.find(|(g, most)| self.members(g).count() > **most as usize)?;
        Some(format!("{gang} should never run more than {most} pods"))
    }

    /// What is wrong at rest.
    pub fn shortfall(&self, expect: &Expect, evictions: usize) -> Option<String> {
        let compare = |what: &str, expected: Between, count: usize| {
            let is_met = u32::try_from(count).is_ok_and(|count| expected.contains(count));
            (!is_met).then(|| format!("{what}: expected {expected}, saw {count}"))
        };
        let running = expect.running.iter().map(|(gang, expected)| {
            compare(&format!("running pods of {gang}"), *expected, self.members(gang).count())
        });
        let misplaced = expect.on.iter().map(|(gang, nodes)| {
            let mut used = self.members(gang).flat_map(|pod| &pod.node);
            used.find(|node| !nodes.contains(node)).map(|node| format!("{gang} runs on {node}"))
        });
        let total = expect.total.map(|it| compare("running pods", it, self.running().count()));
        let evicted = expect.evictions.map(|it| compare("evictions", it, evictions));
        running.chain(total).chain(misplaced).chain(evicted).flatten().next()
    }
}
