//! Which gang a pod is in, given the PodGroups and the other pods around it.

use quiesce_api::kubernetes::Links;
use quiesce_api::{Event, GangId, Group, Membership, Object, Pod};

use super::Cache;
use super::group_members::{Creation, GroupMembers};

impl Cache {
    pub(super) fn membership(
        &self,
        pod: &Pod,
        links: &Links,
        group_members: Option<&GroupMembers>,
        awaits_group: bool,
    ) -> Membership {
        let group = group_members.and_then(|group_members| group_members.group.as_deref());
        if !links.served {
            return self.foreign_membership(pod, &links.scheduler, group);
        }
        let has_group = group.is_some();
        let placed = group_members.map_or(0, |group_members| group_members.state.placed_by_others);
        if let Some(group) = group.filter(|_| placed > 0) {
            let min = group.min.max(pod.min).saturating_sub(placed).max(1);
            return Membership::Labelled {
                gang: group.name.clone(),
                queue: group.queue.clone(),
                min,
            };
        }
        match (&pod.membership, group_members) {
            (Membership::Group { .. }, Some(group_members)) => {
                Membership::Group { gang: group_members.gang.clone() }
            }
            (_, Some(group_members)) if links.group.is_none() && (has_group || awaits_group) => {
                Membership::Group { gang: group_members.gang.clone() }
            }
            (Membership::Labelled { queue, min, .. }, Some(group_members))
                if links.group.is_some() =>
            {
                let min = if group_members.state.creation == Creation::OneByOne { 1 } else { *min };
                Membership::Labelled { gang: group_members.gang.clone(), queue: queue.clone(), min }
            }
            (membership, _) => membership.clone(),
        }
    }

    /// Where another scheduler's pod is charged, if what it names exists. It stands alone, because
    /// the engine would release it with a gang that fails to start.
    fn foreign_membership(&self, pod: &Pod, scheduler: &str, group: Option<&Group>) -> Membership {
        match (&pod.membership, group) {
            (Membership::Group { .. }, Some(Group { name, queue, .. })) => Membership::Solo {
                gang: GangId::within(name.namespace(), &format!("podgroup:{}", name.name())),
                queue: queue.clone(),
            },
            // During a rolling update its owner has pods of ours too, whose gang has that name.
            (Membership::Solo { gang, queue }, _) if self.queues.exists(queue) => {
                Membership::Solo {
                    gang: GangId::within(gang.namespace(), &format!("{scheduler}:{}", gang.name())),
                    queue: queue.clone(),
                }
            }
            _ => Membership::Foreign,
        }
    }

    /// When a pod joins a group, the engine has the rest of its gang follow, now and in future.
    /// That holds only for the group that Volcano's controller has made for their owner. On its
    /// way to any other, the pod first leaves its gang for one of its own.
    pub(super) fn intermediate_pod(&self, old: &Pod, new: &Pod, links: &Links) -> Option<Pod> {
        let Membership::Group { gang: group } = &new.membership else { return None };
        let (Membership::Solo { gang, queue } | Membership::Labelled { gang, queue, .. }) =
            &old.membership
        else {
            return None;
        };
        let derived = links.derived.as_ref().and_then(|name| self.group_members.get(name));
        // The controller makes the group before it annotates the pod, whichever is seen first.
        let is_made =
            |group_members: &GroupMembers| group_members.group.is_some() || links.is_adopted();
        let all_follow = self.group_members.of(gang).is_none()
            && derived.is_some_and(|it| it.gang == *group && is_made(it));
        (gang != group && !all_follow).then(|| {
            let gang = GangId::within(gang.namespace(), &format!("uid:{}", new.uid));
            Pod { membership: Membership::Solo { gang, queue: queue.clone() }, ..new.clone() }
        })
    }

    /// Whether an event shows a pod on its way, and not as it now is.
    pub(super) fn is_intermediate(&self, event: &Event) -> bool {
        let Event::Seen { object: Object::Pod(pod) } = event else { return false };
        self.pods.get(pod.name.as_str()).is_some_and(|it| it.pod.membership != pod.membership)
    }
}
