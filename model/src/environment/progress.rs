//! Holding the store to what the scenario expects.

use quiesce_api::{GangId, PodRef, Timer, Write};

use super::World;
use super::store::PodId;
use super::writes::Stage;
use crate::scenario::{Fault, Situation};
use crate::spec::property::{Property, Violation};

impl World {
    /// Whether every gang has arrived and the script has run out.
    pub fn is_played_out(&self) -> bool {
        self.next_change().is_none() && self.yet_to_arrive().next().is_none()
    }

    /// How many members of a gang are bound and neither ended nor terminating.
    pub fn running_members(&self, gang: &GangId) -> u32 {
        self.layout.gang_index(gang).map_or(0, |gang| self.running(gang).count() as u32)
    }

    /// Whether no fault has deleted or ended anything. If one has, no progress is expected.
    pub fn is_as_scripted(&self) -> bool {
        !Fault::ALL
            .iter()
            .any(|fault| fault.changes_the_workload() && self.state.faults[*fault as usize] > 0)
    }

    /// The first expectation that this state, taken as at rest, misses.
    pub(crate) fn missed_progress(&self) -> Option<Violation> {
        if !self.is_played_out() || !self.is_as_scripted() {
            return None;
        }
        let expect = &self.scenario().expect;
        let total = self.state.pods.iter().filter(|pod| pod.runs()).count() as u32;
        let running = expect.running.iter().find_map(|(gang, expected)| {
            let count = self.running_members(gang);
            (!expected.contains(count))
                .then(|| format!("{gang} should run {expected} pods, and runs {count}"))
        });
        let in_all = || {
            let expected = expect.total.filter(|expected| !expected.contains(total))?;
            Some(format!("{expected} pods should run, and {total} do"))
        };
        let misplaced = || {
            expect.on.iter().find_map(|(gang, nodes)| {
                let mut used = self
                    .running(self.gang(gang))
                    .filter_map(|pod| Some(self.layout.node_name(pod.node?)));
                used.find(|node| !nodes.contains(node))
                    .map(|node| format!("{gang} should not run on {node}"))
            })
        };
        let evictions = || {
            let count = self.state.evictions;
            let expected = expect.evictions.filter(|expected| !expected.contains(count))?;
            let or_more = if count > expected.ends().1 { " or more" } else { "" };
            Some(format!("{expected} pods should be evicted, and {count}{or_more} were"))
        };
        let because = running.or_else(in_all).or_else(misplaced).or_else(evictions)?;
        Some(Property::Progress.broken(because))
    }

    pub(super) fn too_many_running(&self, gang: usize) -> Option<Violation> {
        let name = &self.scenario().gangs[gang].name;
        let most = *self.scenario().expect.never_above.get(name)?;
        (self.running_members(name) > most && self.is_as_scripted()).then(|| {
            Property::Progress.broken(format!("{name} should never run more than {most} pods"))
        })
    }

    /// Whether the world shows the situation, unless that is one of the scheduler's.
    pub(crate) fn shows(&self, situation: Situation) -> Option<bool> {
        let deleted =
            |pod: &&PodRef| PodId::of(&pod.uid).is_some_and(|pod| self.pod(pod).is_none());
        let mut requests = self.state.requests.iter();
        let mut targets = requests
            .clone()
            .filter(|request| request.stage == Stage::Sent)
            .filter_map(|request| request.write.pod());
        Some(match situation {
            Situation::Bind => requests.any(|request| matches!(request.write, Write::Bind(_))),
            Situation::Eviction => {
                requests.any(|request| matches!(request.write, Write::Evict { .. }))
            }
            Situation::LateWrite => requests.any(|request| request.stage.is_late()),
            Situation::StuckPod => self.state.pods.iter().any(|pod| pod.is_stuck()),
            Situation::WriteToDeleted => targets.any(|pod| deleted(&pod)),
            Situation::WriteToNamesake => targets.filter(deleted).any(|old| {
                self.state.pods.iter().any(|pod| self.layout.reference(pod.id).name == old.name)
            }),
            Situation::TimerOfDeleted => self.state.timers.iter().any(|timer| match timer {
                Timer::Retry(uid) => PodId::of(uid).is_some_and(|pod| self.pod(pod).is_none()),
                Timer::Grace(gang) | Timer::Backoff(gang) => {
                    self.layout.gang_index(gang).is_some_and(|gang| !self.state.gangs[gang].exists)
                }
                _ => false,
            }),
            _ => return None,
        })
    }
}
