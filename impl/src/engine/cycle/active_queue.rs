//! The contenders that are still to be tried in one pass, like kube-scheduler's active queue.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::engine::queue::{Lane, Position, Rank, Ranking, Round, Units};

pub(super) struct ActiveQueue {
    order: BTreeMap<Position, Arc<Lane>>,
    /// Within one queue the ranks are order enough, and standings wait for an eviction.
    has_several_queues: bool,
    /// The worst position that has had its turn.
    reached: Option<Position>,
    /// Until something is decided, all stand where they were put.
    decisions: usize,
}

impl ActiveQueue {
    pub fn new(ranking: &Ranking) -> Self {
        Self {
            order: BTreeMap::new(),
            has_several_queues: ranking.several_queues_contend(),
            reached: None,
            decisions: 0,
        }
    }

    fn standing(&self, ranking: &mut Ranking, rank: &Rank, lane: &Lane) -> Round {
        if !self.has_several_queues {
            return Round::Spare;
        }
        let cache = ranking.quota().cache();
        ranking.standings().standing(&Units::one(cache, rank, cache.gang(&rank.gang), lane.leaf))
    }

    pub fn push(&mut self, ranking: &mut Ranking, rank: &Rank, lane: &Arc<Lane>) {
        self.order.insert((self.standing(ranking, rank, lane), rank.clone()), lane.clone());
    }

    pub fn push_next(&mut self, ranking: &mut Ranking, rank: &Rank, lane: &Arc<Lane>) {
        if let Some(next) = ranking.next_in_lane(rank, lane) {
            self.push(ranking, next, lane);
        }
    }

    /// Takes in a lane that was unschedulable. If its turn is over, it waits for the next pass, and
    /// this says no.
    pub fn take_in(&mut self, (round, rank): Position, lane: Arc<Lane>) -> bool {
        let position = (if self.has_several_queues { round } else { Round::Spare }, rank);
        let is_in_time = self.reached.as_ref() < Some(&position);
        if is_in_time {
            self.order.insert(position, lane);
        }
        is_in_time
    }

    /// The best contender. An earlier start of this pass may have evicted one, or spent its budget.
    /// It can take several calls to find it, and nothing is left once [`ActiveQueue::is_empty`].
    pub fn pop(&mut self, ranking: &mut Ranking) -> Option<(Rank, Arc<Lane>)> {
        let (position, lane) = self.order.pop_first()?;
        if self.reached.as_ref() < Some(&position) {
            self.reached = Some(position.clone());
        }
        let (standing, rank) = position;
        if self.decisions == 0 {
            return Some((rank, lane));
        }
        if !ranking.contenders(&rank.gang).iter().any(|(other, _)| *other == rank) {
            self.push_next(ranking, &rank, &lane);
        } else if self.standing(ranking, &rank, &lane) > standing {
            self.push(ranking, &rank, &lane);
        } else {
            return Some((rank, lane));
        }
        None
    }

    pub fn note_decision(&mut self) {
        self.decisions += 1;
    }

    pub fn decisions(&self) -> usize {
        self.decisions
    }

    /// A position up to which every lane has had its turn, if standings tell.
    pub fn reached(&self) -> Option<&Position> {
        self.reached.as_ref().filter(|_| self.has_several_queues)
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}
