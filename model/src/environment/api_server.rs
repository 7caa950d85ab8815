//! What the API server does with a write, and what only it can see go wrong.

use quiesce_api::{Outcome, Place, PodRef, Write};

use super::store::{GangState, PodId, PodState};
use super::writes::Request;
use super::{Effects, World};
use crate::scenario::GangKind;
use crate::spec::property::Property;

impl World {
    pub(super) fn execute(&mut self, write: &Write, effects: &mut Effects) -> Outcome {
        let done_if = |holds| if holds { Outcome::Done } else { Outcome::Refused };
        if let Write::Admit { gang } | Write::Confirm { gang, .. } = write {
            let gang = self.layout.gang_index(gang).filter(|gang| self.state.gangs[*gang].exists);
            let Some((gang, state)) = gang.map(|gang| (gang, self.state.gangs[gang])) else {
                return Outcome::Gone;
            };
            if let Write::Confirm { min, .. } = write {
                return done_if(state.min == *min);
            }
            if state.awaits_admission {
                self.put_gang(gang, GangState { awaits_admission: false, ..state });
            }
            return Outcome::Done;
        }
        let Some(pod) = write.pod().and_then(|pod| self.target(pod, effects)) else {
            return Outcome::Gone;
        };
        match write {
            Write::Bind(_) | Write::TryBind(_) if self.layout.spec_of(pod.id).refuse_binds => {
                Outcome::Refused
            }
            Write::Bind(_) | Write::TryBind(_) if pod.node.is_some() => Outcome::Unknown,
            Write::Bind(place) => self.bind(pod, place, effects),
            Write::Settle { pod: settled } => {
                let fenced = |request: &Request| {
                    request.stage.is_late()
                        && matches!(&request.write, Write::Bind(place) if place.pod == *settled)
                };
                self.state.requests.retain(|request| !fenced(request));
                done_if(pod.node.is_some())
            }
            Write::Evict { .. } if self.may_evict(pod) => {
                if !pod.is_terminating() {
                    effects.evicted = true;
                    self.record_eviction(pod.id);
                    let most = self.scenario().expect.evictions.map(|expected| expected.ends().1);
                    self.state.evictions +=
                        u32::from(most.is_some_and(|most| self.state.evictions <= most));
                }
                self.delete_pod(self.pod(pod.id).unwrap_or(pod));
                Outcome::Done
            }
            Write::Evict { .. } => {
                if self.is_kept_by_budget(pod) {
                    effects.violations.extend(self.refusal_of_its_own_making(pod.id));
                }
                Outcome::Refused
            }
            Write::TryEvict { .. } => done_if(self.may_evict(pod)),
            _ => Outcome::Done,
        }
    }

    /// A write that is not pinned to the UID lands on whichever pod has the name.
    fn target(&self, pod: &PodRef, effects: &mut Effects) -> Option<PodState> {
        let own = PodId::of(&pod.uid).and_then(|id| self.pod(id));
        if own.is_some() || self.client.pins_writes {
            return own;
        }
        let namesake = self
            .state
            .pods
            .iter()
            .find(|other| self.layout.reference(other.id).name == pod.name)?;
        let because = format!("a write meant for a deleted {} lands on its namesake", pod.name);
        effects.violations.push(Property::NoDeletedScheduled.broken(because));
        Some(*namesake)
    }

    fn may_evict(&self, pod: PodState) -> bool {
        !self.layout.spec_of(pod.id).refuse_evictions && !self.is_kept_by_budget(pod)
    }

    fn is_kept_by_budget(&self, pod: PodState) -> bool {
        let has_budget = self.layout.gang_of(pod.id).max_unavailable.is_some();
        let status = self.state.gangs[self.layout.slot(pod.id).gang].budget;
        has_budget && status.allowed == 0 && pod.runs()
    }

    fn bind(&mut self, pod: PodState, place: &Place, effects: &mut Effects) -> Outcome {
        let Some(node) = self.layout.node_index(&place.node) else { return Outcome::Refused };
        // A foreign pod may have arrived unseen, but for its own pods a scheduler has no excuse.
        let is_ours = |other| self.layout.gang_of(other).kind != GangKind::Foreign;
        if !self.has_room(node, pod.id, is_ours) {
            let because = format!("{} landed on {}, which was full", place.pod.name, place.node);
            effects.violations.push(Property::NodeCapacity.broken(because));
        }
        let pod = PodState { node: Some(node), nominated: None, nomination_in_flight: None, ..pod };
        self.put_pod(pod);
        effects.violations.extend(self.excluded(pod));
        effects.violations.extend(self.lacks_devices(pod));
        effects.violations.extend(self.over_quota(pod.id));
        effects.violations.extend(self.outside_domain(pod));
        effects.violations.extend(self.too_many_running(self.layout.slot(pod.id).gang));
        Outcome::Done
    }
}
