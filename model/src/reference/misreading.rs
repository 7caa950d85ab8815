//! How the seeded defects misread objects.

use std::sync::Arc;

use quiesce_api::{Event, Object, Phase, Pod, Quantity, Queue, ResourceName};

use super::Defect;
use crate::spec::queue::share::guarantee;

/// Thousandths of a core.
const CORE: u128 = 1000;

impl Defect {
    /// The event with its objects as the defect reads them.
    pub(crate) fn misread(self, event: &Event) -> Event {
        let mut event = event.clone();
        let objects = match &mut event {
            Event::Seen { object } => std::slice::from_mut(object),
            Event::Listed { objects, .. } => objects,
            _ => &mut [],
        };
        let together = objects.to_vec();
        for object in objects {
            match (self, object) {
                (_, Object::Pod(pod)) => self.misread_pod(Arc::make_mut(pod)),
                (Self::TrustsStaleBudgets, Object::Budget(budget)) => {
                    Arc::make_mut(budget).desired_healthy = 0;
                }
                (Self::EvictsSinglePods, Object::Group(group)) => Arc::make_mut(group).min = 1,
                (Self::ChargesTwice, Object::Group(group)) if !group.awaits_admission => {
                    let once = group.min_resources.clone();
                    Arc::make_mut(group).min_resources += &once;
                }
                (Self::InheritsGuarantees, Object::Queue(queue)) => {
                    if let Some(parent) = parent_among(&together, queue) {
                        Arc::make_mut(queue).guaranteed.raise_to(&parent.guaranteed);
                    }
                }
                (Self::MergesPools, Object::Queue(queue)) => {
                    Arc::make_mut(queue).guaranteed = guarantee(queue);
                }
                (Self::IgnoresPoolLimits, Object::Queue(queue)) => {
                    Arc::make_mut(queue).limit = queue.limit.without_pools();
                }
                _ => {}
            }
        }
        event
    }

    fn misread_pod(self, pod: &mut Pod) {
        let has_succeeded = pod.phase == Phase::Succeeded;
        match self {
            Self::IgnoresTerminating if pod.terminating => pod.phase = Phase::Failed,
            Self::ForgetsSucceeded | Self::ReleasesFinishingGangs if has_succeeded => {
                pod.phase = Phase::Failed;
            }
            Self::ExitCountsAsSuccess if has_succeeded => pod.terminating = false,
            Self::WaitsForStuckVictim => pod.stuck = false,
            Self::IgnoresSubgroupDomains => pod.topology.domains.clear(),
            Self::SplitsSubgroups => pod.topology.subgroup = None,
            Self::IgnoresMinRunTime => pod.min_run_time = 0,
            Self::IgnoresCooldown => pod.cooldown = 0,
            Self::StaysYoung => pod.min_run_time = 1,
            Self::IgnoresNominees => pod.nominated = None,
            Self::IgnoresExclusion => {
                let constraints = Arc::make_mut(&mut pod.constraints);
                (constraints.ports, constraints.anti_affinity) = Default::default();
            }
            Self::CountsDevicesByNode => Arc::make_mut(&mut pod.constraints).devices.clear(),
            Self::UndercountsRequests => {
                let cores = pod.requests.get(&ResourceName::CPU).0 / CORE;
                pod.requests.set(&ResourceName::CPU, Quantity(cores * CORE));
            }
            Self::WrapsQuantities => {
                let fits = pod.requests.iter().filter(|(_, it)| i64::try_from(it.0).is_ok());
                pod.requests = fits.map(|(name, amount)| (name.clone(), amount)).collect();
            }
            _ => {}
        }
    }
}

fn parent_among<'a>(objects: &'a [Object], child: &Queue) -> Option<&'a Queue> {
    objects.iter().find_map(|object| match object {
        Object::Queue(queue) if Some(&queue.name) == child.parent.as_ref() => Some(&**queue),
        _ => None,
    })
}
