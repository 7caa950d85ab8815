//! Held room: a claimant's, which leaving pods are freeing, and that of the gang at the head of
//! the line, which frees as other gangs finish.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, GangId, NodeName, Place, Resources};

use super::entry::{Entry, Grant, Horizon};
use super::gang::{Class, Member};
use super::pack::{Party, Room, nominated};
use super::rank::Rank;
use super::standing::Standings;
use super::{Engine, Stir};

/// What stuck pods are taken to do. A claim that has been made counts on their going, and nothing
/// new does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stuck {
    Go,
    Stay,
}

impl Engine {
    /// The cluster is the only store: claims survive a restart as the pods' nominated nodes.
    pub(super) fn restore_claims(&mut self) {
        let contenders = self.waiting.iter().flat_map(|id| self.contenders(id));
        let ranks: BTreeSet<Rank> = contenders.filter(|rank| !rank.surplus).collect();
        let mut standings = Standings::default();
        for rank in ranks {
            let parties = match rank.class {
                None => Vec::from_iter(self.missing_members(&rank.gang)),
                Some(class) => self
                    .ready(&rank.gang, &self.gangs[&rank.gang].classes[class])
                    .map(|e| vec![e.pod.clone()])
                    .collect(),
            };
            for pods in parties {
                let nominated = pods
                    .iter()
                    .map(|pod| Some(Place { pod: pod.reference(), node: pod.nominated.clone()? }));
                let Some(places) = nominated.collect::<Option<Vec<_>>>() else { continue };
                let mut party = Party::new(pods, false);
                party.terms = self.terms(&mut standings, &rank, &party.size);
                if self.quota_admits(&rank.gang, &party, Horizon::Later)
                    && self.fits_at(&places, false, Room::Freeing)
                {
                    self.commit_claim(places, &[]);
                }
            }
        }
    }

    /// Every claim with its rank, best first.
    pub(super) fn claims(&self) -> Vec<(Rank, Vec<Place>)> {
        let mut claims = Vec::new();
        for (id, gang) in self.claimants.iter().map(|id| (id, &self.gangs[id])) {
            let places = |class: &Class| -> Vec<Place> {
                let entries = class.claimed.iter().map(|member| &self.pods[&member.uid]);
                entries
                    .filter_map(|entry| {
                        Some(Place { pod: entry.pod.reference(), node: entry.claim()?.clone() })
                    })
                    .collect()
            };
            if gang.is_solo() {
                for (at, class) in gang.classes.iter().enumerate() {
                    claims.extend(
                        places(class)
                            .into_iter()
                            .map(|place| (Rank::of(id, gang, Some(at)), vec![place])),
                    );
                }
            } else {
                claims.push((
                    Rank::of(id, gang, None),
                    gang.classes.iter().flat_map(places).collect(),
                ));
            }
        }
        claims.sort();
        claims
    }

    fn set_claim(&mut self, places: &[Place], claimed: bool) {
        self.set_grants(places, if claimed { Grant::Claimed } else { |_| Grant::None });
    }

    /// Gives up the claims that are of no use, the worst first.
    pub(super) fn review_claims(&mut self) {
        for (rank, places) in self.claims().into_iter().rev() {
            self.set_claim(&places, false);
            let party = self.party_at(&places, false);
            if party.is_some_and(|party| self.claim_stands(&rank.gang, &party, &places)) {
                self.set_claim(&places, true);
            } else {
                self.gang_chores.insert(rank.gang);
                let pods = places.into_iter().map(|place| place.pod).collect();
                self.outbox.push(Action::Unclaim { pods });
            }
        }
    }

    /// Binds the claimants whose room is free, or who find free room elsewhere, the best first.
    pub(super) fn bind_claimants(&mut self) {
        let mut standings = Standings::default();
        for (rank, places) in self.claims() {
            // A claim that moved may have displaced this one.
            let is_ready = |entry: &Entry| !entry.resting && entry.claim().is_some();
            let ready = places.iter().all(|place| is_ready(&self.pods[&place.pod.uid]));
            let Some(mut party) = self.party_at(&places, false).filter(|_| ready) else {
                continue;
            };
            if self.is_free(&rank.gang, &party, &places) {
                // It takes the room that it was counted in, which undoes no other claim.
                let stir = self.stir.max(Stir::Freed);
                self.bind(places);
                self.stir = stir;
            } else if places.len() > 1 || self.nodes.stuck > 0 || self.nodes.could_take(&party.size)
            {
                self.set_claim(&places, false);
                // What was known of others holds only beside the same claims.
                (standings.stranded, standings.hopeless) = Default::default();
                party.terms = self.terms(&mut standings, &rank, &party.size);
                let has_moved = self.try_bind(&mut standings, &rank, &mut party)
                    || self.move_claim(&mut standings, &rank, &mut party, &places);
                if !has_moved {
                    self.set_claim(&places, true);
                }
            }
        }
    }

    /// Claims other room for a party whose own waits for a stuck pod. A claim moves once for each
    /// stuck pod in the cluster; otherwise victims that are all slow would be evicted in turn.
    fn move_claim(
        &mut self,
        standings: &mut Standings,
        rank: &Rank,
        party: &mut Party,
        places: &[Place],
    ) -> bool {
        let may_move = places.iter().all(|it| self.pods[&it.pod.uid].moves < self.nodes.stuck)
            && !self.has_room(party, places, Horizon::Later, Stuck::Stay);
        let Some(run) = self.next_run(rank).filter(|_| may_move) else { return false };
        let before = self.outbox.len();
        if !self.claim(standings, run, party) {
            return false;
        }
        let pods = places.iter().map(|place| place.pod.clone()).collect();
        self.outbox.insert(before, Action::Unclaim { pods });
        self.edit_members(
            places.iter().map(|it| (&it.pod.uid, |entry: &mut Entry| entry.moves += 1)),
        );
        true
    }

    /// Whether a starving gang could start with this party, which has no room at the moment.
    fn could_start(&self, id: &GangId, party: &Party) -> bool {
        let gang = &self.gangs[id];
        let among = |class: &Class| {
            party.pods.iter().filter(|pod| class.pending.contains(&Member::of(pod))).count()
        };
        self.open_leaf(id).is_some()
            && party.pods.iter().all(|pod| {
                gang.may_place(&self.pods[&pod.uid]) && self.pods[&pod.uid].claim().is_none()
            })
            && (gang.is_solo()
                || !gang.is_whole()
                    && (gang.is_degraded()
                        || gang.complete(Class::placed, &gang.counts(among)).is_some()))
    }

    fn has_room(&self, party: &Party, places: &[Place], horizon: Horizon, stuck: Stuck) -> bool {
        let nominated = nominated(&self.nominees, &self.pods, party);
        let mut asked: BTreeMap<&NodeName, Resources> = BTreeMap::new();
        places
            .iter()
            .zip(&party.pods)
            .for_each(|(place, pod)| *asked.entry(&place.node).or_default() += &pod.requests);
        asked.iter().all(|(name, asked)| {
            self.nodes.get(name).is_some_and(|(node, host)| {
                asked.iter().all(|(resource, amount)| {
                    let mut taken = host.taken[horizon].get(resource);
                    taken += nominated.get(*name).map(|it| it.get(resource)).unwrap_or_default();
                    if horizon == Horizon::Later && stuck == Stuck::Go {
                        taken = taken.saturating_sub(host.stuck.get(resource));
                    }
                    taken + amount <= node.allocatable.get(resource)
                })
            })
        })
    }

    /// Affinity and spread were settled when the room was claimed, as they are for a pod that
    /// runs. Looking again would let a later start undo a claim, and evictions could recur.
    fn is_clear(&self, party: &Party, places: &[Place], horizon: Horizon) -> bool {
        let filters = &self.filters[horizon];
        self.has_room(party, places, horizon, Stuck::Go)
            && places.iter().zip(&party.pods).all(|(place, pod)| {
                self.nodes.get(&place.node).is_some_and(|(node, _)| {
                    filters.admits_alone(pod, node).is_ok() && !filters.clashes(pod, node)
                })
            })
    }

    fn claim_stands(&self, id: &GangId, party: &Party, places: &[Place]) -> bool {
        self.could_start(id, party)
            && self.is_clear(party, places, Horizon::Later)
            && self.keeps_domains(party, places)
            && self.quota_admits(id, party, Horizon::Later)
    }

    fn is_free(&self, id: &GangId, party: &Party, places: &[Place]) -> bool {
        self.is_clear(party, places, Horizon::Now) && self.quota_admits(id, party, Horizon::Now)
    }

    /// Room is held only for a starving gang that could fit, and that is not waiting for quota.
    fn may_hold(&self, id: &GangId, party: &Party) -> bool {
        (self.gangs[id].is_solo() || !self.claimants.contains(id))
            && self.could_start(id, party)
            && self.limit_passed(id, &party.size, Horizon::Later).is_none()
            && self.fits_quota_alone(id, &party.size)
            && self.overtaken(id, party).is_none()
    }

    /// The rank of the unit that room is held for.
    pub(super) fn holder(&self) -> Option<Rank> {
        let pod = &self.pods.get(&self.hold.first()?.pod.uid)?.pod;
        let (id, gang) = self.gangs.get_key_value(pod.gang()?)?;
        let class = gang.classes.iter().position(|class| class.pending.contains(&Member::of(pod)));
        Some(Rank::of(id, gang, class.filter(|_| gang.is_solo())))
    }

    pub(super) fn review_hold(&mut self) {
        let places = self.hold.clone();
        let party = self.holder().zip(self.party_at(&places, false));
        let stands = party.is_some_and(|(rank, mut party)| {
            party.terms = self.terms(&mut Standings::default(), &rank, &party.size);
            self.may_hold(&rank.gang, &party)
        }) && self.fits_at(&places, false, Room::Eventual);
        if !places.is_empty() && !stands {
            self.set_hold(Vec::new());
        }
    }

    /// Makes a gang that cannot start the head of the line, if it ranks before the present one.
    pub(super) fn try_hold(&mut self, rank: &Rank, party: &Party) {
        let is_ahead =
            self.holder().is_none_or(|holder| rank.gang != holder.gang && *rank < holder);
        if !is_ahead || !self.may_hold(&rank.gang, party) {
            return;
        }
        let Some(places) = self.pack(party, Room::Eventual) else { return };
        // If the room is there, the gang waits for something that holding it would not bring.
        if self
            .party_at(&places, false)
            .is_some_and(|party| !self.has_room(&party, &places, Horizon::Later, Stuck::Stay))
        {
            self.set_hold(places);
        }
    }

    fn set_hold(&mut self, places: Vec<Place>) {
        self.stir_if(!self.hold.is_empty());
        self.hold = places.clone();
        self.outbox.push(Action::Hold { places });
    }

    pub(super) fn yields_to_hold(&mut self, standings: &mut Standings, contender: &Rank) -> bool {
        self.holder().is_some_and(|holder| self.waits_behind(standings, contender, &holder))
    }
}
