//! The last changes to a generated cluster, after which some progress is certain.
//!
//! In a crowded cluster no gang is owed anything, so a scheduler could leak room, or sleep, unseen.

use quiesce_api::{GangId, Queue, QueueName, Resources};
use quiesce_model::Scenario;
use quiesce_model::scenario::{Change, GangKind, GangSpec, MemberSpec};

use super::cluster::Draft;
use super::progress::{Outcome, certain_progress};
use crate::trace::Feature;

/// The gang that comes last.
const LAST: &str = "last";
const MOST_LAST_PODS: u32 = 6;

impl Draft {
    pub(super) fn add_ending(&mut self) {
        match self.dice.within(0..=19) {
            0..=3 => self.thin_out(),
            4..=6 => self.empty_and_fill(),
            7..=9 if self.uses(Feature::Preemption) => self.contest(Feature::Preemption),
            10 | 11 if self.uses(Feature::Reclaim) && self.uses(Feature::Queues) => {
                self.contest(Feature::Reclaim);
            }
            _ => return,
        }
        if self.owes_progress(&self.scenario) && self.dice.percent(40) {
            self.obstruct();
        }
    }

    fn owes_progress(&self, scenario: &Scenario) -> bool {
        !certain_progress(scenario, &self.needs).running.is_empty()
    }

    /// Brings back every node, and opens every queue, after `edit`. Limits stay.
    fn repair(&mut self, edit: impl Fn(Queue) -> Queue) {
        let outcome = Outcome::of(&self.scenario);
        let lost = self.scenario.nodes.iter().filter(|node| !outcome.is_ready(&node.name));
        let mut repairs: Vec<_> = lost.map(|node| Change::AddNode(node.name.clone())).collect();
        for first in &self.scenario.queues {
            let last = outcome.queue(&first.name);
            let open = Queue {
                closed: false,
                namespaces: None,
                reserved: Resources::NONE,
                ..edit(last.unwrap_or(first).clone())
            };
            repairs.extend((last != Some(&open)).then_some(Change::SetQueue(open)));
        }
        self.scenario.script.extend(self.dice.percent(70).then_some(Change::Settle));
        self.scenario.script.extend(repairs);
    }

    /// Deletes gangs until the others must all run, so that a wake-up that is lost shows.
    fn thin_out(&mut self) {
        self.repair(|queue| queue);
        let mut left = Outcome::of(&self.scenario).gang_names();
        while !left.is_empty() && !self.owes_progress(&self.scenario) {
            let gang = left.swap_remove(self.dice.index(left.len()));
            self.scenario.script.push(Change::Delete(gang));
        }
        if left.is_empty() {
            let queue = self.any_leaf();
            self.fill(queue, 0);
        }
    }

    /// Deletes all gangs, and asks for all the room, so that room or quota that has leaked shows.
    fn empty_and_fill(&mut self) {
        self.repair(|queue| queue);
        let left = Outcome::of(&self.scenario).gang_names();
        self.scenario.script.extend(left.into_iter().map(Change::Delete));
        let queue = self.any_leaf();
        self.fill(queue, 0);
    }

    /// Submits a gang for which the feature must evict, so that an eviction that stalls shows.
    fn contest(&mut self, feature: Feature) {
        self.needs.insert(feature);
        let (queue, capacity) = (self.any_leaf(), self.capacity());
        let mut favoured = Vec::from_iter(queue.clone().filter(|_| feature == Feature::Reclaim));
        for queue in self.scenario.queues.iter().rev() {
            favoured.extend(queue.parent.clone().filter(|_| favoured.contains(&queue.name)));
        }
        self.repair(|queue| match favoured.contains(&queue.name) {
            true => Queue { guaranteed: capacity.clone(), limit: Resources::NONE, ..queue },
            false => Queue { guaranteed: Resources::NONE, reclaimable: true, ..queue },
        });
        let highest = self.scenario.gangs.iter().map(|gang| gang.priority).max().unwrap_or(0);
        self.fill(queue, highest + i32::from(feature == Feature::Preemption));
    }

    fn any_leaf(&mut self) -> Option<QueueName> {
        let leaves = self.leaves();
        (!leaves.is_empty()).then(|| self.dice.pick(&leaves))
    }

    /// Submits the most pods that are sure to run: each as large as a node, or else small. The
    /// gangs that need not make way for them are deleted.
    fn fill(&mut self, queue: Option<QueueName>, priority: i32) {
        let node = self.dice.pick(&self.scenario.nodes).allocatable;
        let small = self.amounts(&node, |_, all| all.min(1));
        let is_solo = self.needs.is_empty() && self.dice.percent(50);
        let kind = if is_solo { GangKind::Solo } else { GangKind::Group };
        let most = if is_solo || self.uses(Feature::Gangs) { MOST_LAST_PODS } else { 1 };
        let (name, sizes) = (GangId::from(LAST), [node, small]);
        for (requests, count) in sizes.iter().flat_map(|it| (1..=most).rev().map(move |n| (it, n)))
        {
            let mut filled = self.scenario.clone();
            filled.gangs.push(GangSpec {
                name: name.clone(),
                kind,
                queue: queue.clone(),
                priority,
                members: vec![MemberSpec {
                    count,
                    requests: requests.clone(),
                    ..MemberSpec::default()
                }],
                ..GangSpec::default()
            });
            let rivals = Outcome::of(&filled).rivals(&name, &self.needs);
            filled.script.extend(rivals.into_iter().map(Change::Delete));
            filled.script.push(Change::Submit(name.clone()));
            if certain_progress(&filled, &self.needs).running.contains_key(&name) {
                self.scenario = filled;
                return;
            }
        }
    }

    /// Puts something in the way of the last change, and takes it away once all has settled. No
    /// other event follows, which could make up for a wake-up that is lost.
    fn obstruct(&mut self) {
        let Some(last) = self.scenario.script.pop() else { return };
        let outcome = Outcome::of(&self.scenario);
        let node = self.dice.pick(&self.scenario.nodes).name;
        let back = Change::AddNode(node.clone());
        let mut pairs = vec![[Change::Cordon(node.clone()), back.clone()]];
        pairs.push([Change::DeleteNode(node), back]);
        let is_last = |gang: &&GangSpec| last == Change::Submit(gang.name.clone());
        let gang = self.scenario.gangs.iter().find(is_last);
        if let Some(queue) = gang.and_then(|gang| outcome.queue(&gang.queue())) {
            let obstacles = [
                Change::SetQueue(Queue { closed: true, ..queue.clone() }),
                Change::SetQueue(Queue { namespaces: Some(Vec::new()), ..queue.clone() }),
                Change::DeleteQueue(queue.name.clone()),
            ];
            pairs.extend(obstacles.map(|obstacle| [obstacle, Change::SetQueue(queue.clone())]));
        }
        let group = gang.filter(|gang| gang.kind == GangKind::Group && self.uses(Feature::Gangs));
        let [obstacle, removal] = self.dice.pick(&pairs);
        let mut changes = vec![obstacle, Change::Settle, last.clone(), Change::Settle, removal];
        // While it waits, its minimum may go out of reach too.
        if let Some(gang) = group.filter(|_| self.dice.percent(40)) {
            let set_min = |min| Change::SetMin { gang: gang.name.clone(), min };
            changes.insert(3, set_min(gang.size() + 1));
            changes.extend([Change::Settle, set_min(gang.min())]);
        }
        self.scenario.script.extend(changes);
    }
}
