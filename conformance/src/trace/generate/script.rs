//! What happens to a generated cluster.

use std::iter;

use quiesce_model::scenario::{Change, Exit, GangKind, GangSpec, Member};

use super::cluster::Draft;
use crate::trace::Feature;

impl Draft {
    pub(super) fn add_script(&mut self) {
        // Each strand keeps its own order, and they are shuffled together.
        let gangs = self.scenario.gangs.clone();
        let mut strands: Vec<_> = gangs.iter().map(|gang| self.arrival(gang)).collect();
        for _ in 0..self.dice.pick(&[0, 0, 1, 1, 2, 2, 3, 4, 6]) {
            let at = self.dice.index(gangs.len());
            match self.dice.within(0..=19) {
                0..=10 => strands[at].extend(self.change_of_gang(&gangs[at])),
                11..=14 => strands.push(self.change_of_node()),
                15..=18 => strands.push(self.change_of_queue()),
                _ => strands.push(vec![Change::Restart]),
            }
        }
        let absent = self.scenario.nodes.iter().filter(|node| node.absent);
        strands.extend(absent.map(|node| vec![Change::AddNode(node.name.clone())]));
        strands.retain(|strand| !strand.is_empty());

        let settles = self.dice.pick(&[0, 30, 70]);
        while !strands.is_empty() {
            let at = self.dice.index(strands.len());
            if self.dice.percent(settles) {
                self.scenario.script.push(Change::Settle);
            }
            self.scenario.script.push(strands[at].remove(0));
            strands.retain(|strand| !strand.is_empty());
        }
    }

    fn arrival(&mut self, gang: &GangSpec) -> Vec<Change> {
        let runs =
            gang.kind != GangKind::Foreign && gang.members.iter().any(|it| !it.on.is_empty());
        // At the start, a foreign pod could take the room of one that is to run already.
        let is_late = gang.kind == GangKind::Foreign || !runs && self.dice.percent(70);
        let is_ungated = gang.members.iter().any(|it| it.gated) && self.dice.percent(70);
        let changes = [
            is_late.then(|| Change::Submit(gang.name.clone())),
            (gang.later > 0).then(|| Change::Grow(gang.name.clone())),
            is_ungated.then(|| Change::Ungate(gang.name.clone())),
        ];
        changes.into_iter().flatten().collect()
    }

    fn change_of_gang(&mut self, spec: &GangSpec) -> Vec<Change> {
        let gang = spec.name.clone();
        let member = Member { gang: gang.clone(), member: self.dice.within(0..=spec.size() - 1) };
        let is_ours = spec.kind != GangKind::Foreign;
        let has_minimum = spec.kind == GangKind::Group && self.uses(Feature::Gangs);
        let each = (0..spec.size()).map(|member| Member { gang: spec.name.clone(), member });
        let may_return = spec.exits != Exit::Never;
        match self.dice.within(0..=26) {
            0..=2 => vec![Change::Delete(gang)],
            // A gang is submitted again only once its pods are gone.
            3..=6 if may_return => {
                vec![Change::Delete(gang.clone()), Change::Submit(gang)]
            }
            7 | 8 if is_ours => vec![Change::Finish(gang)],
            9 if is_ours => vec![Change::SucceedPod(member)],
            10 | 11 => vec![Change::FailPod(member)],
            12 | 13 if has_minimum => {
                vec![Change::SetMin { gang, min: self.dice.within(1..=spec.size() + 1) }]
            }
            14 if spec.size() > 1 => vec![Change::Shrink { gang, members: spec.size() - 1 }],
            15 if is_ours => vec![Change::Roll(gang)],
            16..=18 if is_ours && may_return => vec![
                Change::Settle,
                self.dice.pick(&[Change::Finish(gang.clone()), Change::SucceedPod(member)]),
                Change::Delete(gang.clone()),
                Change::Submit(gang),
            ],
            19..=21 => iter::once(Change::Settle).chain(each.map(Change::FailPod)).collect(),
            22 => each.map(Change::DeletePod).collect(),
            _ => vec![Change::DeletePod(member)],
        }
    }

    fn change_of_node(&mut self) -> Vec<Change> {
        let node = self.dice.pick(&self.scenario.nodes).name;
        let loss =
            self.dice.pick(&[Change::DeleteNode(node.clone()), Change::Cordon(node.clone())]);
        [loss].into_iter().chain(self.dice.percent(60).then_some(Change::AddNode(node))).collect()
    }

    fn change_of_queue(&mut self) -> Vec<Change> {
        if self.scenario.queues.is_empty() {
            return self.change_of_node();
        }
        let queue = self.dice.pick(&self.scenario.queues);
        let change = match self.dice.percent(15) {
            true => Change::DeleteQueue(queue.name.clone()),
            false => Change::SetQueue(self.edited(queue.clone())),
        };
        [change]
            .into_iter()
            .chain(self.dice.percent(40).then_some(Change::SetQueue(queue)))
            .collect()
    }
}
