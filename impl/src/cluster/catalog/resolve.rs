//! Works out groups and pods as the engine is to know them: from what each says itself, from the
//! objects around it, and from the time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use quiesce_api::kubernetes::{Dialect, GroupName, Links, derived_from};
use quiesce_api::{Event, GangId, Group, Key, Membership, Object, Phase, Pod, Text, Uid};

use super::Catalog;
use super::adoption::{Evidence, Wait};
use super::alarms::{Moment, Subject, moment};
use super::roster::{self, Roster};
use crate::cluster::source::{Content, Detail, Record, Source};

/// How long after the end of its grace period a pod counts as stuck. A healthy kubelet needs a few
/// seconds to report that the containers are gone.
const STUCK_AFTER: Duration = Duration::from_secs(30);

/// The length of a UID that the API server gives.
const UID_LENGTH: usize = 36;

/// A pod as the engine knows it.
pub struct View {
    pub pod: Arc<Pod>,
    arrived: Moment,
    wait: Wait,
}

/// What has to be worked out again.
#[derive(Default)]
pub struct Stale {
    /// Those whose pods have changed.
    pub rosters: BTreeSet<GroupName>,
    /// Those whose PodGroup has.
    pub groups: BTreeSet<GroupName>,
    pub pods: BTreeSet<Text>,
}

impl View {
    pub fn of(pod: Arc<Pod>, arrived: Moment) -> Self {
        Self { pod, arrived, wait: Wait::default() }
    }
}

/// Where a dialect's PodGroups are.
pub fn source(dialect: Dialect) -> Option<Source> {
    match dialect {
        Dialect::Volcano => Some(Source::VolcanoGroups),
        Dialect::Coscheduling => Some(Source::CoschedulingGroups),
        Dialect::Kueue => None,
    }
}

impl Catalog {
    /// Takes note that a PodGroup's record has changed.
    pub(super) fn group_changed(&mut self, name: GroupName, is_new: bool, stale: &mut Stale) {
        let is_derived = |record: &Record| {
            let owner = record.owner.as_ref().map(|owner| owner.uid.as_str());
            derived_from(name.name.name())
                .is_some_and(|uid| uid.len() == UID_LENGTH || Some(uid) == owner)
        };
        if is_new && name.dialect == Dialect::Volcano && self.group(&name).is_some_and(is_derived) {
            self.adoption.note(if self.begun { Evidence::Witnessed } else { Evidence::Inherited });
        }
        self.rosters.open(&name);
        stale.groups.insert(name);
    }

    /// Takes note that a pod's record has changed, and that it was on these rosters.
    pub(super) fn pod_changed(&mut self, name: Text, was_on: Vec<GroupName>, stale: &mut Stale) {
        let record = self.sources.get(&Source::Pods).and_then(|pods| pods.get(&name));
        let mut left = was_on;
        if let Some((pod, links)) = record.and_then(Record::pod) {
            let arrived = self.arrival(pod);
            for (group, seat) in roster::seats(pod, links) {
                left.retain(|it| it != group);
                self.rosters.open(group).seat(&name, seat, arrived);
                stale.rosters.insert(group.clone());
            }
        }
        for group in left {
            self.rosters.open(&group).unseat(&name);
            stale.rosters.insert(group);
        }
        stale.pods.insert(name);
    }

    /// A wait is timed on our own clock where it can be, and is not begun again by a restart.
    fn arrival(&self, pod: &Pod) -> Moment {
        if self.begun { self.now } else { moment(pod.created).min(self.now) }
    }

    /// Brings what is stale up to date, and returns the changes.
    pub(super) fn resolve(&mut self, mut stale: Stale) -> Vec<Event> {
        let mut events = Vec::new();
        for name in stale.groups.union(&stale.rosters) {
            self.resolve_group(name, stale.groups.contains(name), &mut stale.pods, &mut events);
        }
        for name in stale.pods {
            self.resolve_pod(name, &mut events);
        }
        events
    }

    fn resolve_group(
        &mut self,
        name: &GroupName,
        edited: bool,
        pods: &mut BTreeSet<Text>,
        events: &mut Vec<Event>,
    ) {
        let Some(roster) = self.rosters.get_mut(name) else { return };
        let record = source(name.dialect)
            .and_then(|source| self.sources.get(&source)?.get(name.name.as_str()));
        let declared = record.and_then(|record| match &record.content {
            Content::Ranked(group, class) => Some((&**group, self.priorities.value(class))),
            Content::Object(Object::Group(group)) => Some((&**group, group.priority)),
            _ => None,
        });
        let tasks = record.and_then(|record| match &record.detail {
            Detail::Tasks(tasks) => Some(tasks),
            _ => None,
        });
        let (state, mut alarm) = roster.assess(declared.map(|it| it.0.min).zip(tasks), self.now);
        let moved = std::mem::replace(&mut roster.state, state) != state;
        let old = roster.group.clone();
        roster.restart.observe(roster.presence(), declared.is_some(), self.now);
        if edited || moved || declared.is_none() {
            let new = if let Some((group, priority)) = declared {
                let group = roster.present(group, priority);
                let owner = record.and_then(|record| record.owner.as_deref());
                Some(Arc::new(roster.restart.continued(group, owner, old.as_deref())))
            } else {
                let expected = old.as_ref().and_then(|old| roster.restart.expected(old, self.now));
                let (group, until) = expected.unzip();
                alarm = alarm.or(until);
                group.map(Arc::new)
            };
            // Beside another scheduler's pods, ours carry the minimum themselves.
            let mixed = state.placed_by_others > 0;
            let passed_on = [&old, &new]
                .map(|it| it.as_ref().map(|group| (&group.queue, mixed.then_some(group.min))));
            if moved || passed_on[0] != passed_on[1] {
                pods.extend(roster.pods().cloned());
            }
            if new != old {
                events.push(match new.clone() {
                    Some(group) => Event::Seen { object: Object::Group(group) },
                    None => Event::Gone { key: Key::Group(roster.gang.clone()) },
                });
                roster.group = new;
            }
        }
        self.alarms.set(Subject::Group(name.clone()), alarm);
        let uids: [Option<&Uid>; 2] = [&old, &roster.group].map(|it| Some(&it.as_ref()?.uid));
        if uids[0] != uids[1] || roster.pods().next().is_some() {
            let gone = roster.stand_ins.drain(..).filter_map(|name| self.views.remove(&name));
            events.extend(gone.map(|view| Event::Gone { key: Key::Pod(view.pod.reference()) }));
        }
        self.rosters.close_if_empty(name);
    }

    fn resolve_pod(&mut self, name: Text, events: &mut Vec<Event>) {
        let record = self.sources.get(&Source::Pods).and_then(|pods| pods.get(&name));
        if record.is_none() && name.contains(':') {
            // A stand-in.
            return;
        }
        let written = record.and_then(Record::pod);
        let mut old = self.views.remove(&name);
        let replaced = |old: &mut View| written.is_none_or(|(pod, _)| pod.uid != old.pod.uid);
        if let Some(gone) = old.take_if(replaced) {
            events.push(Event::Gone { key: Key::Pod(gone.pod.reference()) });
        }
        let Some((written, links)) = written else {
            return self.alarms.set(Subject::Pod(name), None);
        };
        let known = old.as_ref().map(|view| view.pod.clone());
        let mut view = old.unwrap_or_else(|| View::of(written.clone(), self.arrival(written)));

        let roster = roster::home(links).and_then(|group| self.rosters.get(group));
        let unadopted = links.group.is_none() && roster.is_some_and(|it| it.group.is_none());
        let awaited = (unadopted && written.node.is_none())
            .then(|| self.adoption.wait(&links.scheduler, &mut view.wait, view.arrived, self.now))
            .flatten();
        let stuck_from = (links.deletion.map(|time| moment(time) + STUCK_AFTER))
            .filter(|_| written.node.is_some() && written.phase == Phase::Active);
        let alarm = awaited.or(stuck_from.filter(|time| self.now < *time));
        self.alarms.set(Subject::Pod(name.clone()), alarm);

        // Most pods are as they describe themselves, and share their record's memory.
        view.pod = written.clone();
        let membership = self.membership(written, links, roster, awaited.is_some());
        let queue = match &membership {
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
            _ => roster.and_then(|roster| Some(&roster.group.as_ref()?.queue)),
        };
        let confined =
            queue.filter(|_| links.served).and_then(|it| self.queues.node_groups.get(it));
        if let Some(selector) = confined {
            let constraints = Arc::make_mut(&mut Arc::make_mut(&mut view.pod).constraints);
            constraints.node_selector.0.extend_from_slice(&selector.0);
        }
        let gated = written.gated || links.served && roster.is_some_and(|it| it.state.gathering);
        let stuck = stuck_from.is_some_and(|time| time <= self.now);
        if stuck || gated != written.gated || membership != written.membership {
            let pod = Arc::make_mut(&mut view.pod);
            // A labelled gang's minimum has the pod's own worked in.
            pod.min = if matches!(membership, Membership::Labelled { .. }) { 0 } else { pod.min };
            (pod.membership, pod.gated, pod.stuck) = (membership, gated, stuck);
        }
        if let Some(aside) = known.as_ref().and_then(|it| self.step_aside(it, &view.pod, links)) {
            events.push(Event::Seen { object: Object::Pod(aside.into()) });
        }
        if known.as_ref() != Some(&view.pod) {
            events.push(Event::Seen { object: Object::Pod(view.pod.clone()) });
        }
        self.views.insert(name, view);
    }

    /// When a pod joins a group, the engine has the rest of its gang follow, now and in future.
    /// That holds only for the group that Volcano's controller has made for their owner. On its
    /// way to any other, the pod first leaves its gang for one of its own.
    fn step_aside(&self, old: &Pod, new: &Pod, links: &Links) -> Option<Pod> {
        let Membership::Group { gang: group } = &new.membership else { return None };
        let (Membership::Solo { gang, queue } | Membership::Labelled { gang, queue, .. }) =
            &old.membership
        else {
            return None;
        };
        let derived = links.derived.as_ref().and_then(|name| self.rosters.get(name));
        // The controller makes the group before it annotates the pod, whichever is seen first.
        let is_made = |roster: &Roster| roster.group.is_some() || links.is_adopted();
        let all_follow = self.rosters.of(gang).is_none()
            && derived.is_some_and(|it| it.gang == *group && is_made(it));
        (gang != group && !all_follow).then(|| {
            let gang = GangId::within(gang.namespace(), &format!("uid:{}", new.uid));
            Pod { membership: Membership::Solo { gang, queue: queue.clone() }, ..new.clone() }
        })
    }

    /// Whether an event shows a pod on its way, and not as it now is.
    pub(super) fn is_step_aside(&self, event: &Event) -> bool {
        let Event::Seen { object: Object::Pod(pod) } = event else { return false };
        self.views.get(pod.name.as_str()).is_some_and(|it| it.pod.membership != pod.membership)
    }

    fn membership(
        &self,
        pod: &Pod,
        links: &Links,
        roster: Option<&Roster>,
        awaits_group: bool,
    ) -> Membership {
        let group = roster.and_then(|roster| roster.group.as_deref());
        if !links.served {
            return self.charge(pod, &links.scheduler, group);
        }
        let has_group = group.is_some();
        let placed = roster.map_or(0, |roster| roster.state.placed_by_others);
        if let Some(group) = group.filter(|_| placed > 0) {
            let min = group.min.max(pod.min).saturating_sub(placed).max(1);
            return Membership::Labelled {
                gang: group.name.clone(),
                queue: group.queue.clone(),
                min,
            };
        }
        match (&pod.membership, roster) {
            (Membership::Group { .. }, Some(roster)) => {
                Membership::Group { gang: roster.gang.clone() }
            }
            (_, Some(roster)) if links.group.is_none() && (has_group || awaits_group) => {
                Membership::Group { gang: roster.gang.clone() }
            }
            (Membership::Labelled { queue, min, .. }, Some(roster)) if links.group.is_some() => {
                let min = if roster.state.singly { 1 } else { *min };
                Membership::Labelled { gang: roster.gang.clone(), queue: queue.clone(), min }
            }
            (membership, _) => membership.clone(),
        }
    }

    /// Where another scheduler's pod is charged, if what it names exists. It stands alone, because
    /// the engine would release it with a gang that fails to start.
    fn charge(&self, pod: &Pod, scheduler: &str, group: Option<&Group>) -> Membership {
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
}
