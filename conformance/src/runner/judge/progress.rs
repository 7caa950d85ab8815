//! The pods of a cluster's history, and whether they are where the trace expects them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use quiesce_api::{Event, GangId, Key, Object, Phase, Pod, Uid};
use quiesce_model::scenario::{Between, Expect, Scenario};

#[derive(Default)]
pub(super) struct Pods {
    all: BTreeMap<Uid, Arc<Pod>>,
    /// The gangs as the scenario names them.
    declared: BTreeSet<GangId>,
    gangs: BTreeMap<GangId, Counts>,
    /// The members that run, under each name that the scenario may know their gang by.
    members: BTreeMap<GangId, BTreeSet<Uid>>,
    /// Those of the names that have gained a member since they were held to their ceilings.
    grown: BTreeSet<GangId>,
    digest: u64,
}

#[derive(Default)]
struct Counts {
    running: usize,
    unbound: usize,
}

fn runs(pod: &Pod) -> bool {
    pod.node.is_some() && pod.phase == Phase::Active && !pod.terminating
}

/// A gang's part in the digest.
fn term(gang: &GangId, running: usize) -> u64 {
    let hash = || BuildHasherDefault::<DefaultHasher>::default().hash_one((gang, running));
    if running == 0 { 0 } else { hash() }
}

impl Pods {
    pub fn new(scenario: &Scenario) -> Self {
        let declared = scenario.gangs.iter().map(|gang| gang.name.clone()).collect();
        Self { declared, ..Self::default() }
    }

    /// Takes in an event, and returns the pod that it is about as last seen.
    pub fn handle(&mut self, event: &Event) -> Option<Arc<Pod>> {
        let (old, new) = match event {
            Event::Seen { object: Object::Pod(pod) } => {
                (self.all.insert(pod.uid.clone(), pod.clone()), Some(pod.clone()))
            }
            Event::Gone { key: Key::Pod(pod) } => (self.all.remove(&pod.uid), None),
            _ => return None,
        };
        old.iter().for_each(|pod| self.count(pod, -1));
        new.iter().for_each(|pod| self.count(pod, 1));
        new.or(old)
    }

    fn count(&mut self, pod: &Pod, by: isize) {
        let Some(gang) = pod.gang() else { return };
        let counts = self.gangs.entry(gang.clone()).or_default();
        if pod.node.is_none() {
            counts.unbound = counts.unbound.strict_add_signed(by);
        }
        if !runs(pod) {
            return;
        }
        self.digest ^= term(gang, counts.running);
        counts.running = counts.running.strict_add_signed(by);
        self.digest ^= term(gang, counts.running);
        // A runner chooses the namespace of a gang that has none.
        let bare = (!self.declared.contains(gang)).then(|| GangId::new(gang.name()));
        for name in bare.into_iter().chain([gang.clone()]) {
            let members = self.members.entry(name.clone()).or_default();
            if by > 0 {
                members.insert(pod.uid.clone());
                self.grown.insert(name);
            } else {
                members.remove(&pod.uid);
            }
        }
    }

    fn running(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.all.values().filter(|pod| runs(pod))
    }

    fn members(&self, gang: &GangId) -> impl Iterator<Item = &Arc<Pod>> {
        self.members.get(gang).into_iter().flatten().map(|uid| &self.all[uid])
    }

    pub fn has_pending(&self, gang: &GangId) -> bool {
        self.gangs.get(gang).is_some_and(|counts| counts.unbound > 0)
    }

    /// How many members of the gang run.
    pub fn running_in(&self, gang: &GangId) -> usize {
        self.gangs.get(gang).map_or(0, |counts| counts.running)
    }

    /// A hash of that number for every gang.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// What is wrong at any moment.
    pub fn excess(&mut self, expect: &Expect) -> Option<String> {
        std::mem::take(&mut self.grown).into_iter().find_map(|gang| {
            let most = *expect.never_above.get(&gang)?;
            (self.members[&gang].len() > most as usize)
                .then(|| format!("{gang} should never run more than {most} pods"))
        })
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
