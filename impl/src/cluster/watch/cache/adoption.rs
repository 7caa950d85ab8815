//! Whether to wait for Volcano's pod-group controller.
//!
//! That controller makes a PodGroup for each pod that names none, a moment after the pod appears.
//! The group brings the pod's minimum and queue, so the pod must not be placed before it. Nothing
//! in a cluster says whether the controller runs, or for which scheduler names, so both are judged
//! by the groups that it has made and the pods that it has annotated.

use std::collections::BTreeSet;
use std::time::Duration;

use quiesce_api::Text;

use super::time::UnixTime;

/// The scheduler name that the controller serves unless it is told otherwise.
const DEFAULT_SCHEDULER_NAME: &str = "volcano";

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
    crd_installed: bool,
    evidence: Evidence,
    /// The other scheduler names whose pods it has adopted.
    names: BTreeSet<Text>,
}

impl Evidence {
    /// Even the longest wait ends, since a controller can be removed at any time.
    fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::None => 10,
            Self::Inherited => 60,
            Self::Witnessed => 600,
        })
    }
}

impl Adoption {
    /// Tells whether that is a change.
    pub fn set_crd_installed(&mut self, installed: bool) -> bool {
        std::mem::replace(&mut self.crd_installed, installed) != installed
    }

    pub fn note_evidence(&mut self, evidence: Evidence) {
        self.evidence = self.evidence.max(evidence);
    }

    fn serves(&self, scheduler: &str) -> bool {
        scheduler == DEFAULT_SCHEDULER_NAME || self.names.contains(scheduler)
    }

    /// The controller has adopted a pod with this scheduler name.
    pub fn note_scheduler(&mut self, scheduler: &Text) {
        self.names.insert(scheduler.clone());
    }

    /// Until when a pod without a group goes on waiting for one.
    pub fn wait(
        &mut self,
        scheduler: &str,
        wait: &mut Wait,
        arrived: UnixTime,
        now: UnixTime,
    ) -> Option<UnixTime> {
        if *wait == Wait::Over || !self.crd_installed || !self.serves(scheduler) {
            // It may be placed from now on, so it is not called back.
            *wait = Wait::Over;
            return None;
        }
        let until = arrived + self.evidence.timeout();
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
