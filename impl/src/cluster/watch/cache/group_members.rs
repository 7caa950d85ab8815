//! The pods and the PodGroup that go by one name, and what follows from them together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quiesce_api::kubernetes::{GroupConvention, GroupName, GroupNetwork};
use quiesce_api::{GangId, Group, Resources, RoleName, Text};

use super::job_restart::{JobRestart, Presence};
use super::member::{Counts, Member, MemberStatus};
use super::time::UnixTime;

/// Pods that a controller creates together are no further apart than this.
const CREATION_GAP: Duration = Duration::from_secs(1);

/// The longest that an elastic group's first pods are held back for the others.
const MAX_HOLD: Duration = Duration::from_secs(3);

/// The members of each name that a pod or a PodGroup uses.
#[derive(Default)]
pub struct MembersByGroup(BTreeMap<GroupName, GroupMembers>);

#[derive(Default)]
pub struct GroupMembers {
    /// What the engine calls the gang.
    pub gang: GangId,
    /// The PodGroup as the engine knows it.
    pub group: Option<Arc<Group>>,
    /// What its PodGroup adds to its pods, or last did.
    pub network: Option<Arc<GroupNetwork>>,
    pub state: State,
    pub restart: JobRestart,
    /// The names of the pods that a dry run has made up.
    pub placeholders: Vec<Text>,
    /// Boxed, since a pod without an owner has a set to itself, and a map allocates for many.
    members: BTreeMap<Text, Box<Member>>,
    counts: Counts,
    /// The size of a Kueue pod group whose pods may come one at a time.
    gradual: Option<u32>,
    first_arrival: UnixTime,
    last_arrival: UnixTime,
}

/// What the members together mean for their group and for each of them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct State {
    /// Pods name the group, and none of them is ours to place in it.
    pub foreign: bool,
    /// How much of the minimum another scheduler has placed, if some of the pods are ours.
    pub placed_by_others: u32,
    /// Its pods are held back, because others that may take precedence are about to come.
    pub awaits_members: bool,
    pub creation: Creation,
}

/// How a controller creates the pods of a Kueue pod group.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Creation {
    /// The group is of a kind that always comes together, or its first pods are just arriving.
    #[default]
    Undetermined,
    /// They were all there while none or all of them were bound, and all are still there.
    Together,
    /// They come one at a time, so each must start alone.
    OneByOne,
}

impl MembersByGroup {
    pub fn get(&self, name: &GroupName) -> Option<&GroupMembers> {
        self.0.get(name)
    }

    pub fn get_mut(&mut self, name: &GroupName) -> Option<&mut GroupMembers> {
        self.0.get_mut(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&GroupName, &GroupMembers)> {
        self.0.iter()
    }

    /// The members of the groups of all dialects with this `namespace/name`.
    pub fn namesakes(&self, name: GangId) -> impl Iterator<Item = (&GroupName, &GroupMembers)> {
        let each = GroupConvention::ALL.map(|dialect| GroupName { name: name.clone(), dialect });
        each.into_iter().filter_map(|name| self.0.get_key_value(&name))
    }

    /// The members of the gang that the engine knows by this name.
    pub fn of(&self, gang: &GangId) -> Option<(&GroupName, &GroupMembers)> {
        let bare = gang.name().split_once(':').map_or(gang.name(), |(_, bare)| bare);
        self.namesakes(GangId::within(gang.namespace(), bare)).find(|(_, it)| it.gang == *gang)
    }

    /// The first dialect to use a name keeps it, so that no gang is renamed while it runs. The
    /// others put their API group before it.
    pub fn get_or_create(&mut self, name: &GroupName) -> &mut GroupMembers {
        let taken = !self.0.contains_key(name) && self.of(&name.name).is_some();
        self.0.entry(name.clone()).or_insert_with(|| {
            let GroupName { name, dialect } = name;
            let qualified = || format!("{}:{}", dialect.api_group(), name.name());
            let gang =
                if taken { GangId::within(name.namespace(), &qualified()) } else { name.clone() };
            GroupMembers { gang, ..GroupMembers::default() }
        })
    }

    pub fn remove_if_empty(&mut self, name: &GroupName) {
        if self.0.get(name).is_some_and(|it| it.members.is_empty() && it.group.is_none()) {
            self.0.remove(name);
        }
    }
}

impl GroupMembers {
    pub fn pods(&self) -> impl Iterator<Item = &Text> {
        self.members.keys()
    }

    pub fn presence(&self) -> Presence {
        Presence {
            live: self.counts.live > 0,
            leaving: self.counts.terminating > 0,
            evicted: self.counts.evicted > 0,
        }
    }

    pub fn insert(&mut self, pod: &Text, member: Member, arrived: UnixTime) {
        let known = self.remove(pod).is_some_and(|old| old.uid == member.uid);
        if member.status == MemberStatus::Live {
            if !known {
                if self.counts.live == 0 {
                    self.first_arrival = arrived;
                }
                self.last_arrival = self.last_arrival.max(arrived);
            }
            self.gradual = member.gradual;
        }
        self.counts.add(&member, 1);
        self.members.insert(pod.clone(), member.into());
    }

    pub fn remove(&mut self, pod: &Text) -> Option<Member> {
        let member = self.members.remove(pod)?;
        self.counts.add(&member, -1);
        Some(*member)
    }

    /// Its state, given its PodGroup's minimum and tasks, and when time alone will change that.
    pub fn compute_state(
        &self,
        declared: Option<(u32, &BTreeMap<RoleName, u32>)>,
        now: UnixTime,
    ) -> (State, Option<UnixTime>) {
        let starting = self.counts.live > 0 && self.counts.bound == 0;
        let quiet = self.last_arrival + CREATION_GAP;
        let hold = quiet.min(self.first_arrival + MAX_HOLD);
        let awaits_members = starting
            && now < hold
            && declared.is_some_and(|(min, tasks)| self.expects_competitors(min, tasks));
        // Nothing on a pod tells `OrderedReady` from `Parallel`, but pods that all exist before
        // any runs have not come one at a time.
        let short = self.gradual.is_some_and(|size| self.counts.live < size);
        let arriving = short && starting && now < quiet;
        let creation = match self.state.creation {
            _ if self.gradual.is_none() || arriving => Creation::Undetermined,
            _ if short => Creation::OneByOne,
            _ if starting => Creation::Together,
            // A gang that is first seen in the middle of its start may have come either way.
            Creation::Undetermined if self.counts.bound < self.counts.live => Creation::OneByOne,
            Creation::Undetermined => Creation::Together,
            known => known,
        };
        let foreign = self.counts.ours == 0 && !self.members.is_empty();
        let placed_by_others = if foreign { 0 } else { self.counts.placed_by_others };
        let requeue_at = awaits_members.then_some(hold).or(arriving.then_some(quiet));
        (State { foreign, placed_by_others, awaits_members, creation }, requeue_at)
    }

    /// Whether pods are still to come that compete with those present for a place in the minimum.
    fn expects_competitors(&self, min: u32, tasks: &BTreeMap<RoleName, u32>) -> bool {
        let listed: u64 = tasks.values().copied().map(u64::from).sum();
        let lacks = |(role, count): (&RoleName, &u32)| {
            self.counts.live_by_role.get(role).copied().unwrap_or(0) < min.min(*count).max(1)
        };
        // Tasks that add up to the minimum leave no choice. If to less, their sizes are not known.
        tasks.len() > 1 && (listed < min.into() || listed > min.into() && tasks.iter().any(lacks))
    }

    /// A PodGroup as the engine is to know it.
    pub fn resolve(&self, group: &Group, priority: Option<i32>) -> Group {
        let group = Group { name: self.gang.clone(), priority, ..group.clone() };
        if !self.state.foreign && self.state.placed_by_others == 0 {
            return group;
        }
        // Its size and its roles include pods that are not ours to admit or place.
        Group {
            role_min: BTreeMap::new(),
            min_resources: Resources::NONE,
            awaits_admission: false,
            ..group
        }
    }
}
