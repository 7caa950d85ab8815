//! One pass over the gangs that wait: whose turn it is, and what follows from how each fares.

use std::sync::Arc;

use quiesce_api::{GangId, Pod};

use super::CycleContext;
use super::active_queue::ActiveQueue;
use super::start::{Attempt, Setback};
use super::unschedulable::{Reason, Unplaceable};
use crate::engine::cache::{Cache, Horizon};
use crate::engine::preemption::{self, Lack, NoHold, Pass};
use crate::engine::queue::{Lane, Rank};

impl CycleContext<'_> {
    /// Tries the first contender of each lane, and says whether the budget lasted. Whatever starts
    /// wakes the engine for another pass, since it can change what the others may do.
    pub(super) fn start_waiting(&mut self) -> bool {
        self.accounting.catch_up();
        let mut pass = self.pass();
        let mut queue = self.active_queue(&mut pass);
        self.budget.halted.clear();
        loop {
            self.requeue_next(&mut queue);
            if queue.is_empty() {
                return true;
            }
            let next = queue.pop(&mut self.accounting.ranking());
            let Some((rank, lane)) =
                next.filter(|(_, lane)| !self.budget.halted.contains(&lane.leaf))
            else {
                continue;
            };
            match self.try_lane(&mut pass, &rank, &lane) {
                Attempt::GotRoom => {
                    self.follow_decision(&mut pass, &mut queue);
                    queue.push_next(&mut self.accounting.ranking(), &rank, &lane);
                    if self.is_budget_spent() {
                        return false;
                    }
                }
                Attempt::Repelled => {
                    let last = self.last_repelled_alike(rank, &lane);
                    queue.push_next(&mut self.accounting.ranking(), &last, &lane);
                }
                Attempt::PutOff => _ = self.budget.halted.insert(lane.leaf),
                Attempt::Waits(_) => {}
            }
        }
    }

    /// Tries a contender unless sums rule it out, and sets its lane aside if it is plain why it waits.
    fn try_lane(&mut self, pass: &mut Pass, rank: &Rank, lane: &Arc<Lane>) -> Attempt {
        let Some(size) = &lane.size else { return self.try_contender(pass, rank) };
        let lack = preemption::lack(&mut self.accounting, pass, rank, size);
        if let Some(lack) = &lack {
            let may_hold = !rank.surplus && matches!(lack, Lack::Room(..));
            if !may_hold || !self.hold.is_open_to(self.accounting.cache(), rank) {
                self.park(
                    rank,
                    lane,
                    Reason::Lacks(lack.clone()),
                    may_hold.then_some(NoHold::Behind),
                );
                return Attempt::Waits(None);
            }
        }
        let attempt = self.try_contender(pass, rank);
        let Attempt::Waits(Some(Setback { unplaceable, no_hold })) = attempt else {
            return attempt;
        };
        let reason = match (lack, no_hold) {
            (_, NoHold::Other) | (Some(_), NoHold::HasRoom) => None,
            (Some(lack), _) => Some(Reason::Lacks(lack)),
            (None, _) => unplaceable.and_then(Unplaceable::of).map(Reason::Nodes),
        };
        if let Some(reason) = reason.filter(|_| pass.stranded(&mut self.accounting).is_empty()) {
            self.park(rank, lane, reason, Some(no_hold));
        }
        Attempt::Waits(None)
    }

    fn follow_decision(&mut self, pass: &mut Pass, queue: &mut ActiveQueue) {
        let mut ranking = self.accounting.ranking();
        let news = ranking.take_news();
        queue.note_decision();
        for id in &news.changed {
            for (rank, lane) in ranking.contenders(id) {
                queue.push(&mut ranking, rank, lane);
            }
        }
        pass.note_news(&news);
        self.requeue(pass, news, Some(queue));
    }

    fn is_budget_spent(&mut self) -> bool {
        self.budget.is_spent(|| {
            let cache = self.accounting.cache();
            let claimed: usize = cache.claimants().iter().map(|id| cache.gang(id).claimed()).sum();
            claimed + self.accounting.ranking().lanes().len()
        })
    }

    /// The last in a row of contenders that other pods' anti-affinity keeps from the same nodes.
    fn last_repelled_alike(&mut self, mut rank: Rank, lane: &Lane) -> Rank {
        let Some(first) = pending(self.accounting.cache(), &rank.gang).next().cloned() else {
            return rank;
        };
        let is_alike = |context: &Self, id: &GangId| {
            let accounting = &context.accounting;
            let [now, later] = Horizon::BOTH.map(|horizon| accounting.filters(horizon));
            pending(accounting.cache(), id)
                .all(|pod| now.repels_alike(&first, pod) && later.repels_alike(&first, pod))
        };
        if is_alike(self, &rank.gang) {
            while let Some(next) = self.accounting.ranking().next_in_lane(&rank, lane).cloned()
                && is_alike(self, &next.gang)
            {
                rank = next;
            }
        }
        rank
    }
}

fn pending<'c>(cache: &'c Cache, id: &GangId) -> impl Iterator<Item = &'c Arc<Pod>> + use<'c> {
    let members = cache.gang(id).classes.iter().flat_map(|class| &class.pending);
    members.map(|member| &cache.pod(&member.uid).pod)
}
