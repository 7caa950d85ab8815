//! Keeps a Volcano Job's gang the same gang through a restart of the Job.
//!
//! Under `RestartJob` the controller deletes the PodGroup with the pods, and makes a new one once
//! they are gone. If that ended the gang, an eviction would cost it its age and its demand, shares
//! would move, and it could evict its claimant in turn.
//!
//! A Job that is deleted or fails loses its PodGroup in the same way, and must not keep its place
//! in the queue. So a group outlasts its pods only after an eviction.

use std::time::Duration;

use quiesce_api::kubernetes::Owner;
use quiesce_api::{Group, Resources, Uid};

use super::time::UnixTime;

/// How long after its pods have left a Job's PodGroup is expected back.
const RESTART_TIMEOUT: Duration = Duration::from_secs(180);

/// Which kinds of member a gang has.
#[derive(Clone, Copy, Default)]
pub struct Presence {
    pub live: bool,
    pub leaving: bool,
    pub evicted: bool,
}

#[derive(Default)]
pub struct JobRestart {
    /// The Job that made the group.
    job: Option<Uid>,
    /// Its members at the last look, and whether its PodGroup existed.
    members: Presence,
    declared: bool,
    /// When it last had members that were leaving, or were there with their PodGroup.
    last_active: Option<UnixTime>,
    last_evicted: Option<UnixTime>,
    /// An eviction came shortly before the group's deletion, or was seen after it.
    follows_eviction: bool,
}

impl JobRestart {
    pub fn observe(&mut self, members: Presence, declared: bool, now: UnixTime) {
        for (members, declared) in [(self.members, self.declared), (members, declared)] {
            if members.leaving || declared && members.live {
                self.last_active = Some(now);
            }
            if members.evicted {
                self.last_evicted = Some(now);
            }
        }
        let recent = self.last_evicted.is_some_and(|time| now < time + RESTART_TIMEOUT);
        self.follows_eviction = recent || self.follows_eviction && !self.declared;
        (self.members, self.declared) = (members, declared);
    }

    /// A group that exists, with the identity of the one before it if one Job made both.
    pub fn continued(&mut self, new: Group, owner: Option<&Owner>, old: Option<&Group>) -> Group {
        let job = owner.filter(|it| it.api_version.starts_with("batch.volcano.sh/"));
        let earlier = std::mem::replace(&mut self.job, job.map(|job| job.uid.clone()));
        match old.filter(|_| earlier.is_some() && earlier == self.job) {
            Some(old) => Group { uid: old.uid.clone(), created: old.created, ..new },
            None => new,
        }
    }

    /// What stands for a deleted group, if it is expected back, and until when.
    pub fn expected(&self, old: &Group, now: UnixTime) -> Option<(Group, UnixTime)> {
        let until = self.last_active? + RESTART_TIMEOUT;
        let absent =
            || Group { min_resources: Resources::NONE, awaits_admission: false, ..old.clone() };
        // While there are pods, their watch may have yet to show the eviction.
        let may_return = self.follows_eviction || self.members.live || self.members.leaving;
        (self.job.is_some() && may_return && now < until).then(|| (absent(), until))
    }
}
