//! Keeps a Volcano Job's gang the same gang through a restart of the Job.
//!
//! Under `RestartJob` the controller deletes the PodGroup with the pods, and makes a new one once
//! they are gone. If that ended the gang, an eviction would cost it its age and its demand, shares
//! would move, and it could evict its claimant in turn.

use std::time::Duration;

use quiesce_api::kubernetes::Owner;
use quiesce_api::{Group, Resources, Uid};

use super::alarms::Moment;

/// How long after its pods have left a Job's PodGroup is expected back.
const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Restart {
    /// The Job that made the group.
    job: Option<Uid>,
    /// Its pods ran or were leaving at the last look, and when that was last so.
    active: bool,
    last_active: Option<Moment>,
}

impl Restart {
    pub fn observe(&mut self, active: bool, now: Moment) {
        if std::mem::replace(&mut self.active, active) || active {
            self.last_active = Some(now);
        }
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
    pub fn expected(&self, old: &Group, now: Moment) -> Option<(Group, Moment)> {
        let until = self.last_active? + PATIENCE;
        let absent =
            || Group { min_resources: Resources::NONE, awaits_admission: false, ..old.clone() };
        (self.job.is_some() && now < until).then(|| (absent(), until))
    }
}
