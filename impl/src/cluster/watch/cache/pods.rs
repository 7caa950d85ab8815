//! Resolves a pod: from what it says itself, from the objects around it, and from the time.

use std::sync::Arc;
use std::time::Duration;

use quiesce_api::kubernetes::{GroupName, Links};
use quiesce_api::{Event, Key, Membership, Object, Phase, Pod, Text};

use super::adoption::Wait;
use super::group_members::GroupMembers;
use super::member::{gang_name, memberships};
use super::run_time::next_end;
use super::time::{UnixTime, unix_time};
use super::{Cache, Dirty, Requeue};
use crate::cluster::watch::entry::Entry;
use crate::cluster::watch::resource::Resource;

/// How long after the end of its grace period a pod counts as stuck. A healthy kubelet needs a few
/// seconds to report that the containers are gone.
const STUCK_AFTER: Duration = Duration::from_secs(30);

/// A pod as the engine knows it.
pub struct ResolvedPod {
    pub pod: Arc<Pod>,
    arrived: UnixTime,
    wait: Wait,
}

impl ResolvedPod {
    pub fn new(pod: Arc<Pod>, arrived: UnixTime) -> Self {
        Self { pod, arrived, wait: Wait::default() }
    }
}

impl Cache {
    /// Takes note that a pod's entry has changed, and that it was among the members of these groups.
    pub(super) fn pod_changed(
        &mut self,
        name: Text,
        mut old_sets: Vec<GroupName>,
        dirty: &mut Dirty,
    ) {
        let entry = self.store.get(Resource::Pods, &name);
        if let Some((pod, links)) = entry.and_then(Entry::pod) {
            let arrived = self.arrival(pod);
            for (group, member) in memberships(pod, links) {
                old_sets.retain(|it| it != group);
                self.group_members.get_or_create(group).insert(&name, member, arrived);
                dirty.group_members.insert(group.clone());
            }
        }
        for group in old_sets {
            self.group_members.get_or_create(&group).remove(&name);
            dirty.group_members.insert(group);
        }
        self.link_claims(&name, dirty);
        dirty.pods.insert(name);
    }

    /// A wait is timed on our own clock where it can be, and is not begun again by a restart.
    fn arrival(&self, pod: &Pod) -> UnixTime {
        if self.synced { self.now } else { unix_time(pod.created).min(self.now) }
    }

    /// Works a pod out again, and tells the engine if it has changed.
    pub(super) fn resolve_pod(&mut self, name: Text, events: &mut Vec<Event>) {
        let entry = self.store.get(Resource::Pods, &name);
        let is_placeholder = entry.is_none() && name.contains(':');
        if is_placeholder {
            return;
        }
        let written = entry.and_then(Entry::pod);
        let mut old = self.pods.remove(&name);
        let replaced =
            |old: &mut ResolvedPod| written.is_none_or(|(pod, _)| pod.uid != old.pod.uid);
        if let Some(gone) = old.take_if(replaced) {
            events.push(Event::Gone { key: Key::Pod(gone.pod.reference()) });
        }
        let Some((written, links)) = written else {
            return self.requeue(Requeue::Pod(name), None);
        };
        let (known, arrived, mut wait) = match old {
            Some(ResolvedPod { pod, arrived, wait }) => (Some(pod), arrived, wait),
            None => (None, self.arrival(written), Wait::NotBegun),
        };

        let group_members = gang_name(links).and_then(|group| self.group_members.get(group));
        let unadopted = links.group.is_none() && group_members.is_some_and(|it| it.group.is_none());
        let awaits_group_until = if unadopted && written.node.is_none() {
            self.adoption.wait(&links.scheduler, &mut wait, arrived, self.now)
        } else {
            None
        };
        let stuck_later = stuck_from(written, links).filter(|time| self.now < *time);
        let pod = self.resolved_pod(written, links, group_members, awaits_group_until.is_some());
        let pod = self.with_devices(pod, links, known.as_ref());

        if let Some(known) = &known
            && let Some(intermediate) = self.intermediate_pod(known, &pod, links)
        {
            events.push(Event::Seen { object: Object::Pod(intermediate.into()) });
        }
        if known.as_ref() != Some(&pod) {
            events.push(Event::Seen { object: Object::Pod(pod.clone()) });
        }
        let due = [awaits_group_until, stuck_later, next_end(&pod)].into_iter().flatten().min();
        self.pods.insert(name.clone(), ResolvedPod { pod, arrived, wait });
        self.requeue(Requeue::Pod(name), due);
    }

    /// A pod with what its gang, its queue and the time add to it. Most pods are as they describe
    /// themselves, and share their entry's memory.
    fn resolved_pod(
        &self,
        written: &Arc<Pod>,
        links: &Links,
        group_members: Option<&GroupMembers>,
        awaits_group: bool,
    ) -> Arc<Pod> {
        let mut pod = written.clone();
        let membership = self.membership(written, links, group_members, awaits_group);
        let queue = match &membership {
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
            _ => group_members.and_then(|group_members| Some(&group_members.group.as_ref()?.queue)),
        };
        if links.served
            && let Some(rules) = queue.and_then(|queue| self.queues.node_groups.get(queue))
        {
            rules.apply_to(Arc::make_mut(&mut Arc::make_mut(&mut pod).constraints));
        }
        if links.served {
            self.add_run_times(&mut pod, queue);
            if let Some(GroupMembers { network: Some(network), group, .. }) = group_members {
                self.add_network(Arc::make_mut(&mut pod), network, group.as_deref());
            }
        }
        let gated = written.gated
            || links.served && group_members.is_some_and(|it| it.state.awaits_members);
        let stuck = stuck_from(written, links).is_some_and(|time| time <= self.now);
        if stuck || gated != written.gated || membership != written.membership {
            let pod = Arc::make_mut(&mut pod);
            if let Membership::Labelled { .. } = membership {
                // A labelled gang's minimum has the pod's own worked in.
                pod.min = 0;
            }
            (pod.membership, pod.gated, pod.stuck) = (membership, gated, stuck);
        }
        pod
    }
}

/// From when a terminating pod that takes room counts as stuck.
fn stuck_from(pod: &Pod, links: &Links) -> Option<UnixTime> {
    let takes_room = pod.node.is_some() && pod.phase == Phase::Active;
    takes_room.then_some(unix_time(links.deletion?) + STUCK_AFTER)
}
