//! The gangs of a generated cluster.

use quiesce_api::{GangId, NodeName, Resources};
use quiesce_model::scenario::{
    Ending, Exit, GangKind, GangSpec, MemberSpec, NodeSpec, OnEviction, Replacement,
};

use super::cluster::{Draft, NAMESPACES, POOL, POOLS, RACK};
use super::progress::fits;
use crate::trace::Feature;

/// The chance of each oddity in one gang, in percent. In most clusters most are zero.
struct Odds {
    foreign: u32,
    namesakes: u32,
    replaces_early: u32,
    never_replaces: u32,
    refuses_binds: u32,
    refuses_evictions: u32,
    protected: u32,
    never_evicts: u32,
    restarts: u32,
    grows: u32,
    gated: u32,
    already_runs: u32,
}

impl Draft {
    pub(super) fn add_gangs(&mut self) {
        let evicts = self.uses(Feature::Preemption) || self.uses(Feature::Reclaim);
        let reserves = self.uses(Feature::Reservations);
        let mut odds = |in_clusters, in_gangs| in_gangs * u32::from(self.dice.percent(in_clusters));
        let odds = Odds {
            foreign: odds(if reserves { 50 } else { 25 }, 35),
            namesakes: odds(40, 70),
            replaces_early: odds(30, 60),
            never_replaces: odds(20, 40),
            refuses_binds: odds(12, 35),
            refuses_evictions: odds(10, 40),
            protected: odds(20, 40) * u32::from(evicts),
            never_evicts: odds(12, 40) * u32::from(evicts),
            restarts: odds(6, 50),
            grows: odds(15, 50),
            gated: odds(12, 40),
            already_runs: odds(50, 70),
        };
        let priorities =
            match self.dice.percent(if self.uses(Feature::Preemption) { 85 } else { 30 }) {
                true => self.dice.pick(&[&[0, 10][..], &[0, 1, 2], &[-5, 0, 5, 100]]),
                false => &[0],
            };
        let (leaves, mut free) = (self.leaves(), self.scenario.nodes.clone());
        free.retain(|node| !node.absent);
        let first_leaf = self.dice.index(leaves.len().max(1));
        for (at, letter) in ('a'..).enumerate().take(self.dice.pick(&[2, 2, 3, 3, 3, 4, 4, 5])) {
            let mut gang = match at > 0 && self.dice.percent(odds.foreign) {
                true => self.foreign_gang(),
                false => self.own_gang(&odds),
            };
            gang.name = self.gang_name(letter);
            gang.priority = self.dice.pick(priorities);
            if gang.kind != GangKind::Foreign {
                // Mostly in turn, so that queues compete; else at random, so that gangs share one.
                let turn =
                    if self.dice.percent(65) { first_leaf + at } else { self.dice.index(12) };
                gang.queue = leaves.get(turn % leaves.len().max(1)).cloned();
                if !self.scenario.queues.is_empty() && self.dice.percent(4) {
                    // Perhaps one with children, in which nothing may start.
                    gang.queue = Some(self.dice.pick(&self.scenario.queues).name);
                } else if self.dice.percent(odds.already_runs) {
                    self.place(&mut gang, &mut free);
                }
            }
            self.scenario.gangs.push(gang);
        }
    }

    /// With namespaces, a gang often has the name of one in another.
    fn gang_name(&mut self, letter: char) -> GangId {
        if !self.has_namespaces || self.dice.percent(50) {
            return GangId::new(letter.to_string());
        }
        let namesake = GangId::within(NAMESPACES[1], "a");
        match self.scenario.gangs.iter().any(|gang| gang.name == namesake) {
            true => GangId::within(NAMESPACES[1], &letter.to_string()),
            false => namesake,
        }
    }

    /// What `count` equal pods request: mostly a part of some node, and seldom more than it has.
    fn requests(&mut self, count: u32) -> Resources {
        let node = self.dice.pick(&self.scenario.nodes).allocatable;
        let share = if self.dice.percent(60) { count.max(2) } else { 1 };
        let may_skip = self.units.len() > 1;
        let requests = self.amounts(&node, |dice, all| match dice.within(0..=49) {
            0 => all + 1,
            1..=7 if may_skip => 0,
            _ => dice.within(1..=all.div_ceil(share).max(1)).min(all),
        });
        if requests.is_empty() { self.requests(count) } else { requests }
    }

    fn foreign_gang(&mut self) -> GangSpec {
        let on = vec![self.dice.pick(&self.scenario.nodes).name];
        GangSpec {
            kind: GangKind::Foreign,
            members: vec![MemberSpec {
                count: 1,
                requests: self.requests(2),
                on,
                ..MemberSpec::default()
            }],
            preempts: self.uses(Feature::Lifecycle) && self.dice.percent(40),
            ..GangSpec::default()
        }
    }

    fn own_gang(&mut self, odds: &Odds) -> GangSpec {
        use GangKind::{Group, Labelled, Solo};

        let kind = self.dice.pick(&[Group, Group, Group, Group, Labelled, Labelled, Solo]);
        let mut gang = GangSpec { kind, members: self.members(kind, odds), ..GangSpec::default() };
        if gang.size() > 1 && self.dice.percent(odds.grows) {
            gang.later = 1;
        }
        let first = gang.size() - gang.later;
        let of_roles: u32 = gang.members.iter().map(|members| members.min).sum();
        if kind != Solo && !self.uses(Feature::Gangs) {
            gang.min = Some(1);
        } else if kind != Solo && (of_roles > 0 || self.dice.percent(30)) {
            gang.min = Some(self.dice.within(of_roles.clamp(1, first)..=first));
        }
        if self.dice.percent(odds.replaces_early) {
            gang.replaces = Replacement::WhileExiting;
        } else if self.dice.percent(odds.never_replaces) {
            gang.replaces = Replacement::Never;
        }
        gang.namesakes = self.dice.percent(odds.namesakes);
        gang.protected = self.dice.percent(odds.protected);
        gang.never_evicts = self.dice.percent(odds.never_evicts);
        if kind == Group && self.dice.percent(odds.restarts) {
            let reaction = self.dice.pick(&[OnEviction::RestartGang, OnEviction::EndGang]);
            for members in &mut gang.members {
                members.on_eviction = reaction;
            }
        }
        self.add_features(&mut gang);
        gang
    }

    fn members(&mut self, kind: GangKind, odds: &Odds) -> Vec<MemberSpec> {
        let has_minimums = kind == GangKind::Group && self.uses(Feature::Roles);
        let sets = match self.dice.percent(if has_minimums { 75 } else { 12 }) {
            true => vec![("x", self.dice.within(1..=2)), ("y", self.dice.within(1..=2))],
            false => vec![("", self.dice.pick(&[1, 1, 1, 2, 2, 2, 3]))],
        };
        let size = sets.iter().map(|(_, count)| count).sum();
        let members = |(role, count): (&str, u32)| MemberSpec {
            role: role.into(),
            count,
            requests: self.requests(size),
            min: if has_minimums && !role.is_empty() { self.dice.within(0..=count) } else { 0 },
            node_selector: match self.uses(Feature::Selectors) && self.dice.percent(60) {
                true => [(POOL.into(), self.dice.pick(&POOLS).into())].into(),
                false => [].into(),
            },
            gated: self.dice.percent(odds.gated),
            refuse_binds: self.dice.percent(odds.refuses_binds),
            refuse_evictions: self.dice.percent(odds.refuses_evictions),
            ..MemberSpec::default()
        };
        sets.into_iter().map(members).collect()
    }

    fn add_features(&mut self, gang: &mut GangSpec) {
        if self.uses(Feature::Admission) && gang.kind == GangKind::Group {
            gang.awaits_admission = self.dice.percent(60);
            if self.dice.percent(70) {
                let pods = gang.members.iter().flat_map(|it| vec![&it.requests; it.count as usize]);
                gang.min_resources = pods.take(gang.min() as usize).sum();
            }
        }
        if self.uses(Feature::Budgets) && self.dice.percent(65) {
            gang.max_unavailable = Some(self.dice.within(0..=gang.size().max(2) - 1));
        }
        if self.uses(Feature::Topology) && gang.kind != GangKind::Solo {
            match self.dice.within(0..=9) {
                0..=5 => gang.required_topology = Some(RACK.into()),
                6 => gang.preferred_topology = Some(RACK.into()),
                _ => {}
            }
        }
        if self.uses(Feature::Lifecycle) {
            match self.dice.within(0..=9) {
                0 | 1 => gang.exits = Exit::Late,
                2 => gang.exits = Exit::Never,
                3 => gang.exits_as = Some(Ending::Succeeded),
                4 => gang.exits_as = Some(Ending::Failed),
                5 => gang.cleans_up = true,
                6 => gang.joins_late = gang.kind == GangKind::Group,
                _ => {}
            }
        }
    }

    /// Has the gang run already, if its first members all fit on the nodes that are `free`.
    fn place(&mut self, gang: &mut GangSpec, free: &mut Vec<NodeSpec>) {
        if gang.awaits_admission || gang.later > 0 || gang.members.iter().any(|it| it.gated) {
            return;
        }
        let (mut left, mut placed) = (free.clone(), gang.clone());
        let rack = self.dice.pick(&left).labels.get(RACK).cloned();
        for members in &mut placed.members {
            let suits = |node: &&mut NodeSpec| {
                let has = |(key, value)| node.labels.get(key) == Some(value);
                let is_in_rack = rack.is_some() && node.labels.get(RACK) == rack.as_ref();
                members.node_selector.iter().all(has)
                    && (gang.required_topology.is_none() || is_in_rack)
                    && fits(&members.requests, &node.allocatable)
            };
            let seat = |_| {
                let node = left.iter_mut().find(suits)?;
                node.allocatable -= &members.requests;
                Some(node.name.clone())
            };
            let Some(on) = (0..members.count).map(seat).collect::<Option<Vec<NodeName>>>() else {
                return;
            };
            members.on = on;
        }
        // Now and then an earlier scheduler has left its work half done.
        if self.dice.percent(10) {
            placed.members.last_mut().and_then(|members| members.on.pop());
        }
        (*gang, *free) = (placed, left);
    }
}
