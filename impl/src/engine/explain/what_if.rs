//! Finding blockers by lifting them, one after another, in a copy of the engine.
//!
//! Whoever then gets room was kept from it by the one just lifted. That takes one poll for each
//! kind of blocker that is present, and a few for the passing of time, however many gangs wait. It
//! cannot disagree with the rules.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{
    Action, Event, GangId, Key, NodeName, Object, Place, Pod, Rule, Scheduler, Victim,
};

use super::blocker::Blocker;
use crate::Engine;
use crate::engine::cache::{Cache, Eviction, Horizon};

struct WhatIf<'a> {
    engine: &'a Engine,
    copy: Option<Engine>,
    found: BTreeMap<GangId, Blocker>,
}

impl Engine {
    /// The gangs that wait only for young victims, stuck pods, disruption budgets or the settings.
    pub(super) fn blocked(&self) -> BTreeMap<GangId, Blocker> {
        let mut what_if = WhatIf { engine: self, copy: None, found: BTreeMap::new() };
        what_if.later();
        what_if.without_stuck_pods();
        what_if.without_budgets();
        if !self.settings.preemption {
            let off = Blocker::SwitchedOff { rule: Rule::Preemption };
            what_if.lift(|copy| copy.settings.preemption = true, |_, _| Some(off.clone()));
        }
        if !self.settings.reclaim {
            let off = Blocker::SwitchedOff { rule: Rule::Reclaim };
            what_if.lift(|copy| copy.settings.reclaim = true, |_, _| Some(off.clone()));
        }
        what_if.found
    }
}

/// What forbids these evictions. `drawn` counts those that each budget has been asked for.
fn forbids<'a>(
    cache: &'a Cache,
    victims: &[Victim],
    drawn: &mut BTreeMap<&'a quiesce_api::BudgetName, usize>,
) -> Option<Blocker> {
    let budgets = cache.disruption_budgets();
    let (mut overlap, mut refusal, mut touched) = (None, None, BTreeMap::new());
    for info in victims.iter().filter_map(|victim| cache.pods().get(&victim.pod.uid)) {
        let pod = || info.pod.name.clone();
        let covering = budgets.iter().filter(|(_, budget)| budget.covers(&info.pod));
        let names: Vec<_> = covering.map(|(name, _)| name).collect();
        if let [one, other, ..] = names[..] {
            overlap = Some(Blocker::Budgets { pod: pod(), budgets: [one.clone(), other.clone()] });
        }
        if info.eviction == Eviction::Refused {
            refusal = Some(Blocker::Refusal { pod: pod() });
        }
        for name in names {
            let sent = || cache.evictions_under(&budgets[name]);
            *drawn.entry(name).or_insert_with(sent) += 1;
            touched.insert(name, &info.pod.uid);
        }
    }
    let overdrawn = touched.into_iter().find_map(|(name, near)| {
        let (allowed, needed) = (cache.disruptions_allowed(&budgets[name], near), drawn[name]);
        (needed > allowed).then(|| Blocker::Budget { budget: name.clone(), allowed, needed })
    });
    overlap.or(overdrawn).or(refusal)
}

/// The gang among the victims that is the last to have run long enough.
fn youngest(cache: &Cache, victims: &[Victim]) -> Option<Blocker> {
    let mut gangs = BTreeMap::<&GangId, Vec<&Pod>>::new();
    for info in victims.iter().filter_map(|victim| cache.pods().get(&victim.pod.uid)) {
        gangs.entry(info.pod.gang()?).or_default().push(&info.pod);
    }
    let ends =
        gangs.iter().filter_map(|(id, pods)| Some((cache.young_until(cache.gang(id), pods)?, *id)));
    ends.max().map(|(until, gang)| Blocker::MinRunTime { gang: gang.clone(), until })
}

impl WhatIf<'_> {
    /// Changes the copy, and blames each start that follows on what `blame` finds.
    fn lift(
        &mut self,
        change: impl FnOnce(&mut Engine),
        mut blame: impl FnMut(&[Place], &[Victim]) -> Option<Blocker>,
    ) {
        let copy = self.copy.get_or_insert_with(|| {
            let mut copy = self.engine.clone();
            // What is due anyway is nobody's fault.
            copy.poll();
            copy
        });
        change(copy);
        copy.cycle.wake();
        // A gang can start in the room that another's victims leave over.
        let mut latest = None;
        for action in copy.poll() {
            let (places, victims) = match &action {
                Action::Bind { places } => (places, &[][..]),
                Action::Claim { places, victims, .. } => (places, &victims[..]),
                _ => continue,
            };
            latest = blame(places, victims).or(latest);
            let pod = places.first().and_then(|place| self.engine.cache.pods().get(&place.pod.uid));
            if let Some((id, blocker)) = pod.and_then(|it| it.pod.gang()).zip(latest.as_ref()) {
                self.found.entry(id.clone()).or_insert_with(|| blocker.clone());
            }
        }
    }

    /// Lets minimum run times and cooldowns end in their order. Each step passes a quarter as many
    /// moments as all before it, so a wait may end somewhat earlier than is said, and no later.
    fn later(&mut self) {
        let cache = &self.engine.cache;
        let mut ends = BTreeMap::<_, Vec<&Pod>>::new();
        for info in cache.pods().values() {
            let pod = &*info.pod;
            let own = [pod.min_run_time, pod.cooldown].map(|seconds| cache.end_of(pod, seconds));
            for end in own.into_iter().flatten().filter(|_| info.stays() && !info.is_unbound()) {
                ends.entry(end).or_default().push(pod);
            }
        }
        let (ends, mut passed) = (Vec::from_iter(ends), 0);
        while passed < ends.len() {
            let step = &ends[passed..ends.len().min(passed + 1 + passed / 4)];
            let (now, _) = step[step.len() - 1];
            let age = |copy: &mut Engine| {
                for pod in step.iter().flat_map(|(_, pods)| pods) {
                    let left = |time| if cache.end_of(pod, time) > Some(now) { time } else { 0 };
                    let (min_run_time, cooldown) = (left(pod.min_run_time), left(pod.cooldown));
                    let pod = Pod { min_run_time, cooldown, ..Pod::clone(pod) };
                    copy.handle(&Event::Seen { object: Object::Pod(pod.into()) });
                }
            };
            self.lift(age, |_, victims| youngest(cache, victims));
            passed += step.len();
        }
        // A claimant has its victims.
        self.found.retain(|id, _| !cache.claimants().contains(id));
    }

    fn without_stuck_pods(&mut self) {
        let infos = self.engine.cache.pods().values().filter(|info| info.pod.stuck);
        let on_nodes = infos.filter_map(|info| Some((info.node(Horizon::Now)?, &*info.pod)));
        let mut stuck: Vec<(&NodeName, &Pod)> = on_nodes.collect();
        stuck.sort_by_key(|(node, pod)| (*node, &pod.name));
        let Some(first) = stuck.first() else { return };
        let remove = |copy: &mut Engine| {
            for (_, pod) in &stuck {
                copy.handle(&Event::Gone { key: Key::Pod(pod.reference()) });
            }
        };
        self.lift(remove, |places, _| {
            let on = |place: &Place| {
                let at = stuck.partition_point(|(node, _)| **node < place.node);
                stuck.get(at).filter(|(node, _)| **node == place.node)
            };
            let (node, pod) = places.iter().find_map(on).unwrap_or(first);
            Some(Blocker::Stuck { pod: pod.name.clone(), node: NodeName::clone(node) })
        });
    }

    fn without_budgets(&mut self) {
        let (engine, mut drawn) = (self.engine, BTreeMap::new());
        let refused =
            engine.cache.pods().iter().filter(|(_, info)| info.eviction == Eviction::Refused);
        let refused: BTreeSet<_> = refused.map(|(uid, _)| uid).collect();
        if engine.cache.disruption_budgets().is_empty() && refused.is_empty() {
            return;
        }
        let remove = |copy: &mut Engine| {
            for name in engine.cache.disruption_budgets().keys() {
                copy.handle(&Event::Gone { key: Key::Budget(name.clone()) });
            }
            for uid in refused {
                if copy.cache.pods().contains_key(uid) {
                    copy.context()
                        .update(|it| it.edit_pod(uid, |info| info.eviction = Eviction::None));
                }
            }
        };
        self.lift(remove, |_, victims| forbids(&engine.cache, victims, &mut drawn));
    }
}
