//! What has happened since the unschedulable lanes were looked at, and which of them it could help.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{GangId, NodeName, QueueName, Resources};

use super::unschedulable::{Parked, Reason, Unplaceable, Unschedulable};
use crate::engine::Settings;
use crate::engine::cache::{Change, Delta, Horizon, Move, depends_on_pods};
use crate::engine::placement::selects_node;
use crate::engine::preemption::{Accounting, Entitlement, NoHold};
use crate::engine::queue::{News, Position, Span, Tree, Units};

/// With more pods than this, it is quicker to try the lanes than to ask each about them.
const MOST_PODS: usize = 64;
/// After a decision, so many lanes of one guarantee root are compared with where they stood. The
/// rest are activated, which the next decision then need not do again.
const MOST_COMPARED: usize = 16;

/// A pod on a node: where its gang stands, and what it takes.
type Resident = (Vec<Span>, Resources);

#[derive(Clone, Debug, Default)]
pub(super) struct Hints {
    gangs: BTreeSet<GangId>,
    /// The queues whose charges may have fallen.
    queues: BTreeSet<QueueName>,
    /// The pods that took or left room for later.
    moves: Vec<Move>,
    /// Something else has changed about nodes or what is on them.
    pub about_nodes: bool,
    /// Room or quota has been given up, and no delta says so.
    pub is_about_all: bool,
    /// What the decisions of the last pass changed for the lanes whose turn was over.
    pub roots: BTreeSet<usize>,
    pub worst: Option<Position>,
}

impl Hints {
    pub fn follow(&mut self, delta: &Delta) {
        let billed = delta.bills.iter();
        self.gangs.extend(billed.clone().map(|(id, _)| id).chain(&delta.touched).cloned());
        self.queues.extend(billed.filter_map(|(_, old)| Some(old.as_ref()?.queue.clone())));
        for it in &delta.moves {
            self.note_move(it);
        }
    }

    pub fn note_move(&mut self, it: &Move) {
        let constraints = &it.pod.constraints;
        let acts_at_a_distance = match it.change {
            Change::Add => !constraints.mounts.is_empty(),
            Change::Remove => depends_on_pods(&it.pod) || !constraints.devices.is_empty(),
        };
        self.about_nodes |=
            acts_at_a_distance || it.is_permanent() || self.moves.len() == MOST_PODS;
        if !self.about_nodes && it.horizon == Horizon::Later {
            self.moves.push(it.clone());
        }
    }

    /// The lanes whose first contender has changed. A placed gang that has may also be a new victim.
    pub fn by_gangs<'l>(
        &self,
        accounting: &mut Accounting,
        lanes: &'l Unschedulable,
        news: &mut News,
    ) -> Vec<&'l Position> {
        let (mut ranking, mut helped) = (accounting.ranking(), Vec::new());
        for lane in &news.lanes {
            helped.extend(
                lanes
                    .position_of(lane)
                    .filter(|(_, rank)| ranking.first_in_lane(lane) != Some(rank)),
            );
        }
        let mut worst = news.worst.take();
        for id in self.gangs.iter().chain(&news.changed) {
            let own = ranking.contenders(id).iter().filter_map(|(_, lane)| lanes.position_of(lane));
            helped.extend(own.filter(|(_, rank)| rank.gang == *id));
            worst = worst.max(ranking.standings().worst_of(id));
        }
        news.worst = worst;
        helped
    }

    /// The lanes that stand elsewhere. Within a pass, of those `after` the last that had its turn.
    pub fn by_standings<'l>(
        accounting: &mut Accounting,
        lanes: &'l Unschedulable,
        news: &News,
        within_pass: Option<Option<&Position>>,
    ) -> Vec<&'l Position> {
        let (quota, standings) = accounting.standings();
        let has_moved = |position: &Position| {
            let Parked { unit, exceeds_share, root, reason, .. } = lanes.get(position);
            // Where victims would stand beside it depends on all that shares their guarantee.
            *root != unit.leaf && matches!(reason, Reason::Nodes(_))
                || standings.standing(unit) != position.0
                || standings.exceeds_share(unit) != *exceeds_share
        };
        let compared = if within_pass.is_some() { MOST_COMPARED } else { usize::MAX };
        let in_roots = news
            .roots
            .iter()
            .flat_map(|root| lanes.in_root(*root, within_pass.flatten()).enumerate());
        let is_known = |position: &Position| {
            quota.open_leaf(&position.1.gang) == Some(lanes.get(position).unit.leaf)
        };
        let helped = in_roots.filter(|(at, it)| *at >= compared || !is_known(it) || has_moved(it));
        helped.map(|(_, position)| position).collect()
    }

    /// The lanes for which enough quota may be free.
    pub fn by_quota<'l>(&self, tree: &Tree, lanes: &'l Unschedulable) -> Vec<&'l Position> {
        let mut helped = Vec::new();
        for queue in &self.queues {
            let path = &tree.branches[tree.charged_leaf(queue)].path;
            helped.extend(path.iter().flat_map(|at| lanes.limited_by(*at)));
        }
        helped
    }

    /// The lanes for which some node may have become of use.
    pub fn by_nodes<'l>(
        &self,
        settings: &Settings,
        accounting: &mut Accounting,
        lanes: &'l Unschedulable,
        news: &News,
    ) -> Vec<&'l Position> {
        if self.about_nodes || !news.protections.is_empty() || lanes.on_nodes().next().is_none() {
            return lanes.on_nodes().collect();
        }
        let residents = self.residents(accounting, news);
        let (cache, filters) = (accounting.cache(), accounting.filters(Horizon::Later));
        let tree = accounting.quota().tree();
        let could_take = |position: &Position, parked: &Parked, span: &Span| {
            let Units { leaf, rank, .. } = &*span.units;
            // Under a guarantee that they share, the claimant's start can move the span.
            let could_move = *leaf != parked.unit.leaf && tree.guarantee_root(*leaf) == parked.root;
            let entitlement = Entitlement::of(&parked.unit, parked.exceeds_share);
            (span.round, rank) > (position.0, &position.1)
                && (could_move
                    || entitlement.may_evict(settings, tree, span)
                    || cache.claimants().contains(&rank.gang))
        };
        let is_helped = |position: &&Position| {
            let parked = lanes.get(position);
            let Parked { reason: Reason::Nodes(members), no_hold, .. } = parked else {
                return false;
            };
            let Unplaceable { pods, least, is_local } = members;
            let suits = |name: &NodeName| {
                cache
                    .nodes()
                    .get(name)
                    .filter(|(node, _)| pods.iter().any(|pod| selects_node(pod, node)))
            };
            // A pod that comes can make room worth holding.
            let watches_room = *no_hold == Some(NoHold::HasRoom);
            if let Some(residents) = residents.as_ref().filter(|_| *is_local && !watches_room) {
                return residents.iter().any(|(name, residents)| {
                    suits(name).is_some_and(|(_, info)| {
                        least.positive().all(|(resource, amount)| {
                            let victims = residents.iter().filter(|(spans, _)| {
                                spans.iter().any(|span| could_take(position, parked, span))
                            });
                            amount
                                <= info.free(resource)
                                    + victims.map(|(_, size)| size.get(resource)).sum()
                        })
                    })
                });
            }
            let mut moves =
                self.moves.iter().filter(|it| it.change == Change::Remove || watches_room);
            Some(*position) < news.worst.as_ref()
                || moves.any(|it| {
                    let mut terms = pods.iter().flat_map(|pod| &pod.constraints.anti_affinity);
                    suits(&it.node).is_some() || terms.any(|term| filters.selects(term, &it.pod))
                })
        };
        lanes.on_nodes().filter(is_helped).collect()
    }

    /// The nodes on which more may be free or evictable, each with its pods. Nothing, if they are many.
    fn residents(
        &self,
        accounting: &mut Accounting,
        news: &News,
    ) -> Option<BTreeMap<NodeName, Vec<Resident>>> {
        let cache = accounting.cache();
        let gangs =
            self.gangs.iter().chain(&news.with_new_spans).filter_map(|id| cache.gangs().get(id));
        let members = gangs.flat_map(|gang| &gang.classes).flat_map(|class| class.placed_members());
        let nodes = members.filter_map(|member| cache.pod(&member.uid).node(Horizon::Later));
        let left = self.moves.iter().filter(|it| it.change == Change::Remove).map(|it| &it.node);
        let nodes: Vec<&NodeName> = nodes.chain(left).take(2 * MOST_PODS).collect();
        if nodes.len() == 2 * MOST_PODS {
            return None;
        }
        let on = |node: &NodeName| {
            (
                node.clone(),
                Vec::from_iter(accounting.filters(Horizon::Later).pods_on(node).cloned()),
            )
        };
        let pods: Vec<_> = BTreeSet::from_iter(nodes).into_iter().map(on).collect();
        let (_, standings) = accounting.standings();
        let ranked = pods.into_iter().map(|(node, pods)| {
            let ranked = pods
                .iter()
                .filter_map(|pod| Some((standings.spans_of(pod.gang()?), pod.requests.clone())));
            (node, ranked.collect())
        });
        Some(ranked.collect())
    }
}
