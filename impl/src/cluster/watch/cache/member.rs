//! One pod's part in the groups that it names, and the sums over a group's pods.

use std::collections::BTreeMap;

use quiesce_api::kubernetes::{GroupConvention, GroupName, Links};
use quiesce_api::{Membership, Phase, Pod, RoleName, Uid};

/// One pod's part in a group.
pub struct Member {
    pub uid: Uid,
    pub status: MemberStatus,
    bound: bool,
    evicted: bool,
    role: RoleName,
    pub gradual: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemberStatus {
    /// It is ours, pending or running.
    Live,
    Terminating,
    Ended,
    /// It is another scheduler's, and counts towards the minimum.
    PlacedByOther,
    /// It only names the group.
    Uncounted,
}

impl Member {
    /// `ours` says that the pod is ours to place, and in this gang.
    fn new(pod: &Pod, links: &Links, ours: bool) -> Self {
        let placed = pod.node.is_some() && !pod.terminating && pod.phase != Phase::Failed;
        let status = match pod.phase {
            _ if !links.served && placed => MemberStatus::PlacedByOther,
            _ if !ours => MemberStatus::Uncounted,
            _ if pod.terminating => MemberStatus::Terminating,
            Phase::Active => MemberStatus::Live,
            Phase::Succeeded | Phase::Failed => MemberStatus::Ended,
        };
        let gradual = match pod.membership {
            Membership::Labelled { min, .. } if ours && links.gradual => Some(min),
            _ => None,
        };
        let (bound, evicted) = (pod.node.is_some(), ours && links.evicted);
        Self { uid: pod.uid.clone(), status, bound, evicted, role: pod.role.clone(), gradual }
    }
}

/// The name of the gang that a pod is in, or is in once that PodGroup exists.
pub fn gang_name(links: &Links) -> Option<&GroupName> {
    let named =
        links.group.as_ref().filter(|it| links.served || it.dialect != GroupConvention::Kueue);
    named.or(links.derived.as_ref())
}

/// The groups that a pod is in, and its part in each.
pub fn memberships<'a>(
    pod: &Pod,
    links: &'a Links,
) -> impl Iterator<Item = (&'a GroupName, Member)> {
    let own = gang_name(links).map(|name| (name, Member::new(pod, links, links.served)));
    // Volcano's controller makes a group even for the pods of another dialect's gang.
    let unused = links.derived.as_ref().filter(|derived| gang_name(links) != Some(derived));
    own.into_iter().chain(unused.map(|name| (name, Member::new(pod, links, false))))
}

/// Sums over the members of a set.
#[derive(Default)]
pub struct Counts {
    pub ours: u32,
    pub live: u32,
    /// Those of the live that have a node.
    pub bound: u32,
    pub terminating: u32,
    pub evicted: u32,
    pub placed_by_others: u32,
    pub live_by_role: BTreeMap<RoleName, u32>,
}

impl Counts {
    /// Counts a member in, with `1`, or out, with `-1`.
    pub fn add(&mut self, member: &Member, sign: i32) {
        let add = |count: &mut u32, applies: bool| {
            let sum = count.checked_add_signed(sign * i32::from(applies));
            *count = sum.expect("a member is counted out only as it was counted in");
        };
        let live = member.status == MemberStatus::Live;
        let terminating = member.status == MemberStatus::Terminating;
        add(&mut self.ours, live || terminating || member.status == MemberStatus::Ended);
        add(&mut self.live, live);
        add(&mut self.bound, live && member.bound);
        add(&mut self.terminating, terminating);
        add(&mut self.evicted, member.evicted);
        add(&mut self.placed_by_others, member.status == MemberStatus::PlacedByOther);
        if live && !member.role.as_str().is_empty() {
            let count = self.live_by_role.entry(member.role.clone()).or_default();
            add(count, true);
            if *count == 0 {
                self.live_by_role.remove(&member.role);
            }
        }
    }
}
