//! What the machines must do whatever they decide: give up useless room, release failed starts,
//! repeat writes and keep their timers.

use std::collections::BTreeSet;

use quiesce_api::{Action, Place, Timer, Write};

use super::{Defect, Machines, pace_of};
use crate::spec::cache::{Cache, Eviction};
use crate::spec::gang::Gang;
use crate::spec::held::{claimed_places, pods_of};

/// The world has no clock, so any delay will do.
const DELAY_MS: u64 = 1000;

fn failed_starts(cache: &Cache) -> Vec<Gang<'_>> {
    cache.gangs().into_iter().filter(Gang::failed_to_start).collect()
}

impl Machines {
    /// Drops what is about things that are no more, so that equal situations are equal states.
    pub(super) fn tidy(&mut self) {
        let cache = &self.cache;
        self.grown.retain(|gang, _| cache.groups.contains_key(gang));
        self.parked.retain(|uid| cache.pods.contains_key(uid));
        self.pauses.retain(|timer| match timer {
            Timer::Retry(uid) => cache.pods.contains_key(uid),
            Timer::Backoff(gang) => cache.groups.contains_key(gang),
            _ => false,
        });
        self.asked.retain(|write| match write {
            Write::Admit { gang } => {
                cache.groups.get(gang).is_some_and(|group| group.awaits_admission)
            }
            _ => true,
        });
        if !self.overdue.is_empty() {
            let partial = failed_starts(cache);
            self.overdue.retain(|id| partial.iter().any(|gang| gang.id == id));
        }
    }

    pub(super) fn do_chores(&mut self) -> Vec<Action> {
        let mut actions = Vec::new();
        while let Some(action) = self.next_chore() {
            self.cache.apply(&action);
            if let Action::Send { write } = &action {
                self.asked.insert(write.clone());
                if let Write::Confirm { gang, .. } = write {
                    self.grown.insert(gang.clone(), true);
                }
            }
            actions.push(action);
        }
        self.tidy();
        let needed = self.needed_timers();
        let timers = |a: &BTreeSet<Timer>, b| a.difference(b).cloned().collect::<Vec<_>>();
        actions.extend(
            timers(&self.timers, &needed).into_iter().map(|timer| Action::CancelTimer { timer }),
        );
        actions.extend(
            timers(&needed, &self.timers)
                .into_iter()
                .map(|timer| Action::SetTimer { timer, after_ms: DELAY_MS }),
        );
        self.timers = needed;
        actions
    }

    fn next_chore(&self) -> Option<Action> {
        let cache = &self.cache;
        let drops = |places: &[Place]| {
            self.has(Defect::DropsStalledClaims) && cache.stalled(&pods_of(places)).is_some()
        };
        let unclaim = || {
            let claims = cache.gangs().into_iter().flat_map(|gang| gang.claims());
            let useless = claims
                .map(|claim| claimed_places(&claim))
                .find(|places| !cache.claim_stands(places) || drops(places))?;
            (!self.has(Defect::KeepsUselessClaims))
                .then(|| Action::Unclaim { pods: pods_of(&useless) })
        };
        let unhold = || {
            (!cache.hold.is_empty() && !cache.hold_stands(&cache.hold))
                .then(|| Action::Hold { places: Vec::new() })
        };
        let release = || {
            let failed = failed_starts(cache);
            let mut overdue = failed.iter().filter(|gang| self.overdue.contains(gang.id));
            let pods = overdue.find_map(|gang| cache.releasable(gang))?;
            Some(Action::Evict { pods, claimant: None })
        };
        let send = || {
            let due = |write: &Write| {
                !self.asked.contains(write)
                    && pace_of(write).is_none_or(|t| !self.pauses.contains(&t))
            };
            self.needed_writes().into_iter().find(due).map(|write| Action::Send { write })
        };
        unclaim().or_else(unhold).or_else(release).or_else(send)
    }

    fn needed_writes(&self) -> Vec<Write> {
        let cache = &self.cache;
        let mut writes = Vec::new();
        for known in cache.pods.values() {
            let pod = || known.pod.reference();
            let refused_at =
                known.pod.gang().and_then(|gang| cache.memories.get(gang)?.refused_at.clone());
            writes.extend(known.doubtful.then(|| Write::Settle { pod: pod() }));
            writes.extend((known.eviction == Eviction::Owed).then(|| Write::Evict { pod: pod() }));
            writes.extend(
                (known.eviction == Eviction::Refused).then(|| Write::TryEvict { pod: pod() }),
            );
            let unvetted = refused_at.filter(|_| known.is_pending() && !known.vetted);
            writes.extend(unvetted.map(|node| Write::TryBind(Place { pod: pod(), node })));
        }
        for group in cache.groups.values() {
            let gang = || group.name.clone();
            let admits = || match self.has(Defect::AdmitsEverything) {
                true => cache.could_admit(group),
                false => cache.lets_admit(group),
            };
            writes.extend(
                (group.awaits_admission && admits()).then(|| Write::Admit { gang: gang() }),
            );
            let reading = self
                .asked
                .iter()
                .any(|write| matches!(write, Write::Confirm { gang, .. } if *gang == group.name));
            let unread = self.grown.contains_key(&group.name) && !reading;
            writes.extend(unread.then(|| Write::Confirm { gang: gang(), min: group.min }));
        }
        writes
    }

    fn needed_timers(&self) -> BTreeSet<Timer> {
        let cache = &self.cache;
        let mut timers = self.pauses.clone();
        timers.extend(self.copies.keys().cloned().map(Timer::Retry));
        timers.extend(
            cache
                .memories
                .keys()
                .filter(|gang| cache.misses_members(gang))
                .filter(|gang| !cache.keeps_demand(gang) || self.has(Defect::ForgetsSlowVictims))
                .cloned()
                .map(Timer::Forget),
        );
        if !self.has(Defect::NeverReleases) {
            let in_grace =
                failed_starts(cache).into_iter().filter(|gang| !self.overdue.contains(gang.id));
            timers.extend(in_grace.map(|gang| Timer::Grace(gang.id.clone())));
        }
        timers
    }
}
