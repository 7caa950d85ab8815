//! The pods and the PodGroup that go by one name, and what follows from them together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quiesce_api::kubernetes::{Dialect, GroupName, Links};
use quiesce_api::{GangId, Group, Membership, Phase, Pod, Resources, RoleName, Text, Uid};

use super::alarms::Moment;
use super::restart::{Presence, Restart};

/// Pods that a controller creates together are no further apart than this.
const QUIET: Duration = Duration::from_secs(1);

/// The longest that an elastic group's first pods are held back for the others.
const LONGEST_HOLD: Duration = Duration::from_secs(3);

/// A roster for each name that a pod or a PodGroup uses.
#[derive(Default)]
pub struct Rosters(BTreeMap<GroupName, Roster>);

#[derive(Default)]
pub struct Roster {
    /// What the engine calls the gang.
    pub gang: GangId,
    /// The PodGroup as the engine knows it.
    pub group: Option<Arc<Group>>,
    pub state: State,
    pub restart: Restart,
    /// The names of the pods that a dry run has made up.
    pub stand_ins: Vec<Text>,
    /// Boxed, since a pod without an owner has a roster to itself, and a map allocates for many.
    seats: BTreeMap<Text, Box<Seat>>,
    /// How many of the seats are members', how many of those are live, and of those bound.
    members: u32,
    live: u32,
    bound: u32,
    /// How many members are terminating, and how many are evicted.
    leaving: u32,
    evicted: u32,
    placed_by_others: u32,
    live_by_role: BTreeMap<RoleName, u32>,
    /// The size of a Kueue pod group whose pods may come one at a time.
    gradual: Option<u32>,
    first_arrival: Moment,
    last_arrival: Moment,
}

/// What a roster means for its group and its pods.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct State {
    /// Pods name the group, and none of them is ours to place in it.
    pub foreign: bool,
    /// How much of the minimum another scheduler has placed, if some of the pods are ours.
    pub placed_by_others: u32,
    /// Its pods are held back, because others that may take precedence are about to come.
    pub gathering: bool,
    /// Its pods come one at a time, so each must start alone.
    pub singly: bool,
    /// They were all there while none or all of them were bound, and all are still there.
    together: bool,
}

/// One pod's part in a roster.
pub struct Seat {
    uid: Uid,
    /// It is ours, and in this gang.
    member: bool,
    /// It is a member that has not ended and is not terminating.
    live: bool,
    bound: bool,
    leaving: bool,
    evicted: bool,
    /// It is another scheduler's, and counts towards the minimum.
    placed_by_other: bool,
    role: RoleName,
    gradual: Option<u32>,
}

/// The name of the gang that a pod is in, or is in once that PodGroup exists.
pub fn home(links: &Links) -> Option<&GroupName> {
    let named = links.group.as_ref().filter(|it| links.served || it.dialect != Dialect::Kueue);
    named.or(links.derived.as_ref())
}

/// The rosters that a pod is on, and its seat in each.
pub fn seats<'a>(pod: &Pod, links: &'a Links) -> impl Iterator<Item = (&'a GroupName, Seat)> {
    let seat = |member| Seat {
        uid: pod.uid.clone(),
        member,
        live: member && pod.phase == Phase::Active && !pod.terminating,
        bound: pod.node.is_some(),
        leaving: member && pod.terminating,
        evicted: member && links.evicted,
        placed_by_other: !links.served
            && pod.node.is_some()
            && !pod.terminating
            && pod.phase != Phase::Failed,
        role: pod.role.clone(),
        gradual: match pod.membership {
            Membership::Labelled { min, .. } if member && links.gradual => Some(min),
            _ => None,
        },
    };
    // Volcano's controller makes a group even for the pods of another dialect's gang.
    let spare = links.derived.as_ref().filter(|derived| home(links) != Some(derived));
    let home = home(links).map(|name| (name, seat(links.served)));
    home.into_iter().chain(spare.map(|name| (name, seat(false))))
}

impl Rosters {
    pub fn get(&self, name: &GroupName) -> Option<&Roster> {
        self.0.get(name)
    }

    pub fn get_mut(&mut self, name: &GroupName) -> Option<&mut Roster> {
        self.0.get_mut(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&GroupName, &Roster)> {
        self.0.iter()
    }

    /// The rosters of all dialects with this `namespace/name`.
    pub fn namesakes(&self, name: GangId) -> impl Iterator<Item = (&GroupName, &Roster)> {
        let each = Dialect::ALL.map(|dialect| GroupName { name: name.clone(), dialect });
        each.into_iter().filter_map(|name| self.0.get_key_value(&name))
    }

    /// The roster of the gang that the engine knows by this name.
    pub fn of(&self, gang: &GangId) -> Option<(&GroupName, &Roster)> {
        let bare = gang.name().split_once(':').map_or(gang.name(), |(_, bare)| bare);
        self.namesakes(GangId::within(gang.namespace(), bare)).find(|(_, it)| it.gang == *gang)
    }

    /// The first dialect to use a name keeps it, so that no gang is renamed while it runs. The
    /// others put their API group before it.
    pub fn open(&mut self, name: &GroupName) -> &mut Roster {
        let taken = !self.0.contains_key(name) && self.of(&name.name).is_some();
        self.0.entry(name.clone()).or_insert_with(|| {
            let GroupName { name, dialect } = name;
            let qualified = || format!("{}:{}", dialect.api_group(), name.name());
            let gang =
                if taken { GangId::within(name.namespace(), &qualified()) } else { name.clone() };
            Roster { gang, ..Roster::default() }
        })
    }

    pub fn close_if_empty(&mut self, name: &GroupName) {
        if self.0.get(name).is_some_and(|it| it.seats.is_empty() && it.group.is_none()) {
            self.0.remove(name);
        }
    }
}

impl Roster {
    pub fn pods(&self) -> impl Iterator<Item = &Text> {
        self.seats.keys()
    }

    pub fn presence(&self) -> Presence {
        Presence { live: self.live > 0, leaving: self.leaving > 0, evicted: self.evicted > 0 }
    }

    pub fn seat(&mut self, pod: &Text, seat: Seat, arrived: Moment) {
        let known = self.unseat(pod).is_some_and(|old| old.uid == seat.uid);
        if seat.live && !known {
            if self.live == 0 {
                self.first_arrival = arrived;
            }
            self.last_arrival = self.last_arrival.max(arrived);
        }
        if seat.live {
            self.gradual = seat.gradual;
        }
        if seat.live && !seat.role.as_str().is_empty() {
            *self.live_by_role.entry(seat.role.clone()).or_default() += 1;
        }
        self.members += u32::from(seat.member);
        self.leaving += u32::from(seat.leaving);
        self.evicted += u32::from(seat.evicted);
        self.placed_by_others += u32::from(seat.placed_by_other);
        self.live += u32::from(seat.live);
        self.bound += u32::from(seat.live && seat.bound);
        self.seats.insert(pod.clone(), seat.into());
    }

    pub fn unseat(&mut self, pod: &Text) -> Option<Seat> {
        let seat = self.seats.remove(pod)?;
        self.members -= u32::from(seat.member);
        self.leaving -= u32::from(seat.leaving);
        self.evicted -= u32::from(seat.evicted);
        self.placed_by_others -= u32::from(seat.placed_by_other);
        self.live -= u32::from(seat.live);
        self.bound -= u32::from(seat.live && seat.bound);
        if let Some(count) = self.live_by_role.get_mut(&seat.role).filter(|_| seat.live) {
            *count -= 1;
            if *count == 0 {
                self.live_by_role.remove(&seat.role);
            }
        }
        Some(*seat)
    }

    /// Its state, given its PodGroup's minimum and tasks, and when time alone will change that.
    pub fn assess(
        &self,
        declared: Option<(u32, &BTreeMap<RoleName, u32>)>,
        now: Moment,
    ) -> (State, Option<Moment>) {
        let starting = self.live > 0 && self.bound == 0;
        let quiet = self.last_arrival + QUIET;
        let hold = quiet.min(self.first_arrival + LONGEST_HOLD);
        let gathering = starting
            && now < hold
            && declared.is_some_and(|(min, tasks)| self.expects_rivals(min, tasks));
        // Nothing on a pod tells `OrderedReady` from `Parallel`, but pods that all exist before
        // any runs have not come one at a time.
        let short = self.gradual.is_some_and(|size| self.live < size);
        let arriving = short && starting && now < quiet;
        // A gang that is first seen in the middle of its start may have come either way.
        let found_whole = self.bound == self.live && !self.state.singly;
        let together =
            self.gradual.is_some() && !short && (starting || found_whole || self.state.together);
        let singly = self.gradual.is_some() && !together && !arriving;
        let foreign = self.members == 0 && !self.seats.is_empty();
        let placed_by_others = if foreign { 0 } else { self.placed_by_others };
        let alarm = gathering.then_some(hold).or(arriving.then_some(quiet));
        (State { foreign, placed_by_others, gathering, singly, together }, alarm)
    }

    /// Whether pods are still to come that compete with those present for a place in the minimum.
    fn expects_rivals(&self, min: u32, tasks: &BTreeMap<RoleName, u32>) -> bool {
        let listed: u64 = tasks.values().copied().map(u64::from).sum();
        let lacks = |(role, count): (&RoleName, &u32)| {
            self.live_by_role.get(role).copied().unwrap_or(0) < min.min(*count).max(1)
        };
        // Tasks that add up to the minimum leave no choice. If to less, their sizes are not known.
        tasks.len() > 1 && (listed < min.into() || listed > min.into() && tasks.iter().any(lacks))
    }

    /// A PodGroup as the engine is to know it.
    pub fn present(&self, group: &Group, priority: Option<i32>) -> Group {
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
