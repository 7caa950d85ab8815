//! What the reference scheduler must do whatever it decides: give up useless room, release failed
//! starts, repeat writes and keep its timers.

use std::collections::BTreeSet;

use quiesce_api::{Action, Place, Timer, Write};

use super::{Defect, GroupRead, Machines, backoff_timer};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::Eviction;
use crate::spec::gang::Gang;
use crate::spec::placement::held_room::{claimed_places, pods_of};

/// The world has no clock, so any delay will do.
const DELAY_MS: u64 = 1000;

fn failed_starts(cache: &Cache) -> Vec<Gang<'_>> {
    cache.gangs().into_iter().filter(Gang::failed_to_start).collect()
}

impl Machines {
    /// Drops what is about things that are no more, so that equal situations are equal states.
    pub(super) fn canonicalize(&mut self) {
        let cache = &self.cache;
        self.grown.retain(|gang, _| cache.groups.contains_key(gang));
        self.given_up.retain(|uid| cache.pods.contains_key(uid));
        self.backoffs.retain(|timer| match timer {
            Timer::Retry(uid) => cache.pods.contains_key(uid),
            Timer::Backoff(gang) => cache.groups.contains_key(gang),
            _ => false,
        });
        self.in_flight.retain(|write| match write {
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

    pub(super) fn take_follow_ups(&mut self) -> Vec<Action> {
        let mut actions = Vec::new();
        while let Some(action) = self.next_follow_up() {
            self.cache.apply(&action);
            if let Action::Send { write } = &action {
                self.in_flight.insert(write.clone());
                if let Write::Confirm { gang, .. } = write {
                    self.grown.insert(gang.clone(), GroupRead::Sent);
                }
            }
            actions.push(action);
        }
        self.canonicalize();
        let needed = self.needed_timers();
        for timer in self.timers.difference(&needed).cloned() {
            actions.push(Action::CancelTimer { timer });
        }
        for timer in needed.difference(&self.timers).cloned() {
            actions.push(Action::SetTimer { timer, after_ms: DELAY_MS });
        }
        self.timers = needed;
        actions
    }

    fn next_follow_up(&self) -> Option<Action> {
        let cache = &self.cache;
        let drops = |places: &[Place]| {
            self.has(Defect::DropsStalledClaims) && cache.stalled(&pods_of(places)).is_some()
        };
        let unclaim = || {
            let claims = cache.gangs().into_iter().flat_map(|gang| gang.claims());
            let useless = claims
                .map(|claim| claimed_places(&claim))
                .find(|places| !cache.claim_is_valid(places) || drops(places))?;
            (!self.has(Defect::KeepsUselessClaims))
                .then(|| Action::Unclaim { pods: pods_of(&useless) })
        };
        let unhold = || {
            (!cache.hold.is_empty() && !cache.hold_is_valid(&cache.hold))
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
                !self.in_flight.contains(write)
                    && backoff_timer(write).is_none_or(|timer| !self.backoffs.contains(&timer))
            };
            self.needed_writes().into_iter().find(due).map(|write| Action::Send { write })
        };
        unclaim().or_else(unhold).or_else(release).or_else(send)
    }

    fn needed_writes(&self) -> Vec<Write> {
        let cache = &self.cache;
        let mut writes = Vec::new();
        for cached in cache.pods.values() {
            let pod = || cached.pod.reference();
            if cached.bind_timeout.is_unsettled() {
                writes.push(Write::Settle { pod: pod() });
            }
            match cached.eviction {
                Eviction::Failed => writes.push(Write::Evict { pod: pod() }),
                Eviction::Refused => writes.push(Write::TryEvict { pod: pod() }),
                Eviction::None | Eviction::Sent => {}
            }
            if let Some(node) = cached.pod.gang().and_then(|gang| cache.refusals.get(gang))
                && cached.is_pending()
                && !cached.passed_dry_run
            {
                writes.push(Write::TryBind(Place { pod: pod(), node: node.clone() }));
            }
        }
        for group in cache.groups.values() {
            let admits = || match self.has(Defect::AdmitsEverything) {
                true => cache.could_admit(group),
                false => cache.may_admit(group),
            };
            if group.awaits_admission && admits() {
                writes.push(Write::Admit { gang: group.name.clone() });
            }
            let reads_it =
                |write: &Write| matches!(write, Write::Confirm { gang, .. } if *gang == group.name);
            if self.grown.contains_key(&group.name) && !self.in_flight.iter().any(reads_it) {
                writes.push(Write::Confirm { gang: group.name.clone(), min: group.min });
            }
        }
        writes
    }

    fn needed_timers(&self) -> BTreeSet<Timer> {
        let cache = &self.cache;
        let mut timers = self.backoffs.clone();
        timers.extend(self.stale_copies.keys().cloned().map(Timer::Retry));
        timers.extend(
            cache
                .histories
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
