//! When pods and groups must be looked at again.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use quiesce_api::kubernetes::GroupName;
use quiesce_api::{Text, Timestamp};

/// A time on the wall clock, counted from 1970.
pub type Moment = Duration;

pub fn moment(Timestamp(seconds): Timestamp) -> Moment {
    Duration::from_secs(seconds.try_into().unwrap_or(0))
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Pod(Text),
    Group(GroupName),
}

/// At most one alarm for each subject.
#[derive(Default)]
pub struct Alarms {
    times: HashMap<Subject, Moment>,
    order: BTreeSet<(Moment, Subject)>,
}

impl Alarms {
    pub fn set(&mut self, subject: Subject, time: Option<Moment>) {
        if let Some(old) = self.times.remove(&subject) {
            self.order.remove(&(old, subject.clone()));
        }
        if let Some(time) = time {
            self.times.insert(subject.clone(), time);
            self.order.insert((time, subject));
        }
    }

    pub fn next(&self) -> Option<Moment> {
        self.order.first().map(|(time, _)| *time)
    }

    pub fn pop(&mut self, now: Moment) -> Option<Subject> {
        self.next().filter(|time| *time <= now)?;
        let (_, subject) = self.order.pop_first()?;
        self.times.remove(&subject);
        Some(subject)
    }
}
