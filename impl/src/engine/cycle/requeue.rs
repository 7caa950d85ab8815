//! When an unschedulable lane is tried again: once something has changed that could help it.
//!
//! [`Engine::miscount`](crate::Engine::miscount) holds this to a poll that tries every lane.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;

use super::CycleContext;
use super::active_queue::ActiveQueue;
use super::hints::Hints;
use super::unschedulable::{Parked, Reason, Unschedulable};
use crate::engine::cache::{Delta, Move};
use crate::engine::preemption::{self, NoHold, Pass};
use crate::engine::queue::{Lane, News, Position, Rank};

/// After so many decisions of a pass, trying the lanes that lack nodes costs less than asking each
/// about every further one.
const MOST_DECISIONS: usize = 64;

/// The unschedulable lanes, if there are any, and what has happened since they were looked at.
#[derive(Clone, Debug, Default)]
pub(super) struct Requeue {
    lanes: Option<Arc<Unschedulable>>,
    hints: Hints,
}

impl Requeue {
    pub fn is_empty(&self) -> bool {
        self.lanes.is_none()
    }

    pub fn follow(&mut self, delta: &Delta) {
        if !self.is_empty() {
            self.hints.follow(delta);
        }
    }

    pub fn note_move(&mut self, it: &Move) {
        if !self.is_empty() {
            self.hints.note_move(it);
        }
    }

    pub fn note_nodes(&mut self) {
        self.hints.about_nodes = true;
    }

    /// Room or quota has been given up, and no delta says so.
    pub fn note_anything(&mut self) {
        self.hints.is_about_all = true;
    }
}

impl CycleContext<'_> {
    /// Sets a lane aside whose first contender could not start.
    pub(super) fn park(
        &mut self,
        rank: &Rank,
        lane: &Arc<Lane>,
        reason: Reason,
        no_hold: Option<NoHold>,
    ) {
        let ranking = self.accounting.ranking();
        let is_first = ranking.first_in_lane(lane) == Some(rank);
        let Some(unit) = ranking.quota().next_unit(rank).filter(|_| is_first) else { return };
        let root = ranking.quota().tree().guarantee_root(unit.leaf);
        let Requeue { lanes, hints } = &mut *self.cycle.requeue;
        let lanes = lanes.get_or_insert_with(|| {
            *hints = Hints::default();
            let mut lanes = Unschedulable::default();
            lanes.active.extend(ranking.lanes().cloned());
            Arc::new(lanes)
        });
        let standings = ranking.into_standings();
        let (round, exceeds_share) = (standings.standing(&unit), standings.exceeds_share(&unit));
        let parked = Parked { lane: lane.clone(), root, unit, exceeds_share, reason, no_hold };
        Arc::make_mut(lanes).park((round, rank.clone()), parked);
    }

    /// The first contender of each lane that might start.
    pub(super) fn active_queue(&mut self, pass: &mut Pass) -> ActiveQueue {
        let news = self.accounting.ranking().take_news();
        if news.is_all_new {
            *self.cycle.requeue = Requeue::default();
        }
        self.requeue(pass, news, None);
        let requeue = &mut *self.cycle.requeue;
        requeue.lanes.take_if(|lanes| lanes.is_empty());
        if let Some(lanes) =
            requeue.lanes.as_mut().filter(|it| it.active.capacity() > 4 * it.active.len() + 64)
        {
            Arc::make_mut(lanes).active.shrink_to_fit();
        }
        let mut ranking = self.accounting.ranking();
        let lanes: Vec<_> = match &requeue.lanes {
            Some(lanes) => lanes.active.iter().collect(),
            None => ranking.lanes().collect(),
        };
        let mut queue = ActiveQueue::new(&ranking);
        for lane in lanes {
            if let Some(first) = ranking.first_in_lane(lane) {
                queue.push(&mut ranking, first, lane);
            }
        }
        queue
    }

    /// Activates the lanes that might start after all that has changed. A pass that is under way
    /// gets them in its `queue`.
    pub(super) fn requeue(
        &mut self,
        pass: &mut Pass,
        mut news: News,
        mut queue: Option<&mut ActiveQueue>,
    ) {
        let Requeue { lanes: Some(lanes), hints: next } = &mut *self.cycle.requeue else { return };
        let (mut hints, accounting) = (std::mem::take(next), &mut self.accounting);
        let (mut helped, mut outranking) = (BTreeSet::new(), Vec::new());
        if hints.is_about_all || !pass.stranded(accounting).is_empty() {
            helped.extend(lanes.after(None));
        } else if !lanes.is_empty() {
            helped.extend(hints.by_gangs(accounting, lanes, &mut news));
            helped.extend(hints.by_quota(accounting.quota().tree(), lanes));
            hints.about_nodes |= queue.as_ref().is_some_and(|it| it.decisions() > MOST_DECISIONS);
            helped.extend(hints.by_nodes(self.settings, accounting, lanes, &news));
            let within_pass = queue.as_deref().map(ActiveQueue::reached);
            if within_pass.is_some() {
                (next.roots, next.worst) = (hints.roots, hints.worst.max(news.worst.clone()));
                next.roots.extend(&news.roots);
            } else {
                news.roots.append(&mut hints.roots);
                news.worst = hints.worst.max(news.worst);
            }
            helped.extend(Hints::by_standings(accounting, lanes, &news, within_pass));
            let ahead =
                lanes.after(within_pass.flatten()).take_while(|it| Some(*it) < news.worst.as_ref());
            outranking.extend(ahead.filter(|it| !helped.contains(it)).cloned());
        }
        let mut helped: Vec<Position> = helped.into_iter().cloned().collect();
        // Those that outrank a new victim may lack less, and mostly still lack something.
        for position in outranking {
            let Parked { lane, reason: Reason::Lacks(old), .. } = lanes.get(&position) else {
                continue;
            };
            let size = lane.size.as_ref().filter(|_| queue.is_none());
            let new = size.and_then(|size| preemption::lack(accounting, pass, &position.1, size));
            match new.filter(|new| discriminant(new) == discriminant(old)) {
                Some(new) if new == *old => {}
                Some(new) => Arc::make_mut(lanes).set_lack(&position, new),
                None => helped.push(position),
            }
        }
        if helped.is_empty() && news.lanes.is_empty() {
            return;
        }
        let (lanes, ranking) = (Arc::make_mut(lanes), accounting.ranking());
        for position in helped {
            let Some(lane) = lanes.activate(&position) else { continue };
            news.lanes.push(lane.clone());
            if let Some(queue) = &mut queue {
                queue.take_in(position, lane);
            }
        }
        for lane in news.lanes {
            if ranking.first_in_lane(&lane).is_none() {
                lanes.active.remove(&lane);
            } else if lanes.position_of(&lane).is_none() {
                lanes.active.insert(lane);
            }
        }
    }

    /// Activates the next lanes for which enough room is free, or for which room would be held. The
    /// first that gets it mostly leaves none for the others, which are then never looked at.
    pub(super) fn requeue_next(&mut self, queue: &mut ActiveQueue) {
        let Some(lanes) = &mut self.cycle.requeue.lanes else { return };
        let holder = self.hold.holder(self.accounting.cache());
        let free = self.accounting.free();
        loop {
            let is_ahead =
                |(_, rank): &&Position| holder.as_ref().is_none_or(|holder| rank < holder);
            let content = free.iter().flat_map(|(name, free)| lanes.first_satisfied_by(name, free));
            let next: BTreeSet<Position> =
                lanes.first_behind_hold().filter(is_ahead).chain(content).cloned().collect();
            let mut are_in_time = true;
            for position in next {
                let lane = Arc::make_mut(lanes).activate(&position);
                are_in_time &= lane.is_some_and(|lane| queue.take_in(position, lane));
            }
            if are_in_time {
                return;
            }
        }
    }
}
