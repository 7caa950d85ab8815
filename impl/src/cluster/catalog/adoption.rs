//! Whether to wait for Volcano's pod-group controller.
//!
//! That controller makes a PodGroup for each pod that names none, a moment after the pod appears.
//! The group brings the pod's minimum and queue, so the pod must not be placed before it. Nothing
//! in a cluster says whether the controller runs, or for which scheduler names, so both are judged
//! by the groups that it has made and the pods that it has annotated.

use std::collections::BTreeSet;
use std::time::Duration;

use quiesce_api::Text;

use super::alarms::Moment;

/// The scheduler name that the controller serves unless it is told otherwise.
const USUAL_NAME: &str = "volcano";

/// The strongest sign of the controller.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    #[default]
    None,
    /// A group of its making was there at the start, and may have outlived it.
    Inherited,
    /// It has made a group since.
    Witnessed,
}

/// How far one pod's wait has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Wait {
    #[default]
    NotBegun,
    Begun,
    Over,
}

#[derive(Default)]
pub struct Adoption {
    /// Volcano's PodGroup CRD is installed.
    pub possible: bool,
    evidence: Evidence,
    /// The other scheduler names whose pods it has adopted.
    names: BTreeSet<Text>,
}

impl Evidence {
    /// Even the longest wait ends, since a controller can be removed at any time.
    fn patience(self) -> Duration {
        Duration::from_secs(match self {
            Self::None => 10,
            Self::Inherited => 60,
            Self::Witnessed => 600,
        })
    }
}

impl Adoption {
    pub fn note(&mut self, evidence: Evidence) {
        self.evidence = self.evidence.max(evidence);
    }

    fn serves(&self, scheduler: &str) -> bool {
        scheduler == USUAL_NAME || self.names.contains(scheduler)
    }

    pub fn learn(&mut self, scheduler: &Text) {
        self.names.insert(scheduler.clone());
    }

    /// Until when a pod without a group goes on waiting for one.
    pub fn wait(
        &mut self,
        scheduler: &str,
        wait: &mut Wait,
        arrived: Moment,
        now: Moment,
    ) -> Option<Moment> {
        if *wait == Wait::Over || !self.possible || !self.serves(scheduler) {
            // It may be placed from now on, so it is not called back.
            *wait = Wait::Over;
            return None;
        }
        let until = arrived + self.evidence.patience();
        if now < until {
            *wait = Wait::Begun;
            return Some(until);
        }
        if std::mem::replace(wait, Wait::Over) == Wait::Begun {
            // It has gone, until it makes another group.
            self.evidence = Evidence::None;
            self.names.remove(scheduler);
        }
        None
    }
}
