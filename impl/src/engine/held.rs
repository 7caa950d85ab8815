//! Held room: a claimant's, which leaving pods are freeing, and that of the gang at the head of
//! the line, which frees as other gangs finish.

use std::collections::BTreeMap;

use quiesce_api::{Action, GangId, NodeName, Place, Resources};

use super::entry::{Grant, Horizon};
use super::gang::{Class, Member};
use super::pack::{Party, Room};
use super::rank::Rank;
use super::standing::Standings;
use super::walk::Round;
use super::{Engine, Stir};

impl Engine {
    /// The cluster is the only store: claims survive a restart as the pods' nominated nodes.
    pub(super) fn restore_claims(&mut self) {
        for rank in self
            .waiting
            .iter()
            .flat_map(|id| self.contenders(id))
            .filter(|rank| !rank.surplus)
            .collect::<Vec<_>>()
        {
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
                if self.quota_admits(&rank.gang, &Party::new(pods, false).size, Horizon::Later)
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
            let rests = places.iter().any(|place| self.pods[&place.pod.uid].resting);
            let Some(mut party) = self.party_at(&places, false).filter(|_| !rests) else {
                continue;
            };
            if self.is_free(&rank.gang, &party, &places) {
                // It takes the room that it was counted in, which undoes no other claim.
                let stir = self.stir.max(Stir::Freed);
                self.bind(places);
                self.stir = stir;
            } else if places.len() > 1 || self.nodes.could_take(&party.size) {
                self.set_claim(&places, false);
                if !self.try_bind(&mut standings, &rank, &mut party) {
                    self.set_claim(&places, true);
                }
            }
        }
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
                || !gang.is_whole() && gang.complete(Class::placed, &gang.counts(among)).is_some())
    }

    fn has_room(&self, party: &Party, places: &[Place], horizon: Horizon) -> bool {
        let mut asked: BTreeMap<&NodeName, Resources> = BTreeMap::new();
        places
            .iter()
            .zip(&party.pods)
            .for_each(|(place, pod)| *asked.entry(&place.node).or_default() += &pod.requests);
        asked.iter().all(|(name, asked)| {
            self.nodes.get(name).is_some_and(|(node, host)| {
                asked.iter().all(|(resource, amount)| {
                    host.taken[horizon].get(resource) + amount <= node.allocatable.get(resource)
                })
            })
        })
    }

    /// Affinity and spread were settled when the room was claimed, as they are for a pod that
    /// runs. Looking again would let a later start undo a claim, and evictions could recur.
    fn is_clear(&self, party: &Party, places: &[Place], horizon: Horizon) -> bool {
        let filters = &self.filters[horizon];
        self.has_room(party, places, horizon)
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
            && self.quota_admits(id, &party.size, Horizon::Later)
    }

    fn is_free(&self, id: &GangId, party: &Party, places: &[Place]) -> bool {
        self.is_clear(party, places, Horizon::Now)
            && self.quota_admits(id, &party.size, Horizon::Now)
    }

    /// Room is held only for a gang that has none, that could fit, and that its limits admit.
    fn may_hold(&self, id: &GangId, party: &Party) -> bool {
        let gang = &self.gangs[id];
        (gang.is_solo() || gang.seated[Horizon::Later] == 0)
            && self.could_start(id, party)
            && self.limit_passed(id, &party.size, Horizon::Later).is_none()
            && !self.takes_reserved(id, &party.size, None)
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
        let stands = party.is_some_and(|(rank, party)| self.may_hold(&rank.gang, &party))
            && self.fits_at(&places, false, Room::Eventual);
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
            .is_some_and(|party| !self.has_room(&party, &places, Horizon::Later))
        {
            self.set_hold(places);
        }
    }

    fn set_hold(&mut self, places: Vec<Place>) {
        self.stir_if(!self.hold.is_empty());
        self.hold = places.clone();
        self.outbox.push(Action::Hold { places });
    }

    /// With both counted as placed, a contender passes the head of the line if it outranks it or
    /// its own queue's guarantee covers it.
    pub(super) fn yields_to_hold(&mut self, standings: &mut Standings, contender: &Rank) -> bool {
        let Some(holder) = self.holder().filter(|holder| holder.gang != contender.gang) else {
            return false;
        };
        // A running gang must get the members that it declared, or it might never finish.
        let gang = &self.gangs[&contender.gang];
        if gang.charge(Horizon::Later) != gang.taken[Horizon::Later] {
            return false;
        }
        let Some((own, holder)) = self.next_run(contender).zip(self.next_run(&holder)) else {
            return false;
        };
        self.refresh(standings);
        let standing = standings.beside(self, &own, &holder);
        standing != Round::Own
            && (standing, contender) > (standings.of(self, &holder), &holder.rank)
    }
}
