//! Whether the devices that are left serve some members.
//!
//! `holders` says who keeps which device, `wants` gathers the claims that compete for the rest, and
//! `problem` puts those to the search. `allocation` turns its answer into what a claim is given.

#[cfg(feature = "cluster")]
mod allocation;
mod holders;
mod problem;
mod wants;

use std::collections::BTreeMap;

use quiesce_api::{DeviceRequest, DeviceSlice, Node, Place, Pod, Text, Uid};

#[cfg(feature = "cluster")]
pub use self::allocation::Allocation;
use super::{Devices, Tables};
use crate::engine::cache::{Cache, Horizon, MemberSet};
use crate::engine::placement::Misfit;

/// When the members would have their devices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// At this horizon. What is free now must also leave enough for later.
    At(Horizon),
    /// The same, for a claim that has been made, and so counts on stuck pods' going.
    Claimed(Horizon),
    /// Once all of our other gangs have finished.
    Eventually,
}

/// A pod and its node.
type Located<'a> = (&'a Pod, &'a Node);

/// The devices, as they are for one set of members.
pub struct DeviceSupply<'a> {
    tables: &'a Tables,
    cache: &'a Cache,
    when: When,
    members: &'a MemberSet,
    /// The members' identities, if any of them needs devices.
    uids: foldhash::HashSet<&'a Uid>,
    /// The places that are held for the gang at the head of the line.
    hold: &'a [Place],
    /// A member's claim that is still allocated from a bind that never landed.
    stale: Option<&'a Text>,
}

impl<'a> DeviceSupply<'a> {
    pub fn new(
        devices: &'a Devices,
        cache: &'a Cache,
        members: &'a MemberSet,
        when: When,
        hold: &'a [Place],
    ) -> Self {
        let tables = devices.tables();
        let needy = || members.pods.iter().filter(|pod| !pod.constraints.devices.is_empty());
        let stale = needy().find_map(|pod| {
            let mut claims = pod.constraints.devices.iter().zip(&pod.device_claims);
            claims.find(|(need, claim)| need.shared.is_none() && tables.claims.contains_key(*claim))
        });
        let (uids, stale) = (needy().map(|pod| &pod.uid).collect(), stale.map(|(_, claim)| claim));
        Self { tables, cache, when, members, uids, hold, stale }
    }

    /// Whether some member needs devices.
    pub fn is_needed(&self) -> bool {
        !self.uids.is_empty()
    }

    /// Whether the devices that one member takes can be out of another's reach, or be lacking on
    /// another node. Then the first node that takes a member may be the wrong one.
    pub fn ties_nodes(&self) -> bool {
        let mut needs = self.members.pods.iter().flat_map(|pod| &pod.constraints.devices);
        self.is_needed()
            && (self.cache.nodes().has_networked_devices() || needs.any(|it| it.shared.is_some()))
    }

    /// Whether the members get their devices at these places, which are in the members' order.
    pub fn serves(&self, places: &[Place]) -> bool {
        if !self.is_needed() {
            return true;
        }
        let all = self.located(places);
        let alone = |pods: &[Located<'a>]| self.admits(pods, &[]).is_ok();
        if self.ties_nodes() {
            return alone(&all);
        }
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (pod, node) in all {
            by_node.entry(&node.name).or_default().push((pod, node));
        }
        by_node.values().all(|pods| alone(pods))
    }

    /// How many such pods, up to `most`, get their devices on the node, beside other members.
    pub fn capacity<'b>(&self, pod: Located<'b>, most: usize, beside: &[Located<'b>]) -> usize
    where
        'a: 'b,
    {
        let fit = |count: usize| self.admits(&vec![pod; count], beside).is_ok();
        if most == 0 || !fit(1) {
            return 0;
        }
        let (mut fits, mut fails) = (1, most + 1);
        while fails - fits > 1 {
            let count = fits.midpoint(fails);
            *(if fit(count) { &mut fits } else { &mut fails }) = count;
        }
        fits
    }

    /// Whether some members get their devices, beside others that have been given a node.
    pub fn admits(&self, pods: &[Located], beside: &[Located]) -> Result<(), Misfit> {
        if !self.is_needed() {
            return Ok(());
        }
        let wants = self.wants(pods, beside)?;
        self.solve(&wants, Horizon::Later)?;
        // Pods that are leaving take their devices until they are gone.
        if self.is_now() && wants.all.iter().any(|want| !want.later) {
            self.solve(&wants, Horizon::Now)?;
        }
        Ok(())
    }

    fn located(&self, places: &[Place]) -> Vec<Located<'a>> {
        let nodes = places.iter().map(|place| self.cache.nodes().get(&place.node));
        let pairs = self.members.pods.iter().zip(nodes);
        pairs.filter_map(|(pod, node)| Some((&**pod, node?.0))).collect()
    }

    fn is_now(&self) -> bool {
        matches!(self.when, When::At(Horizon::Now) | When::Claimed(Horizon::Now))
    }
}

fn uses(pod: &Pod, claim: &Text) -> bool {
    pod.constraints.devices.iter().any(|need| need.shared.as_ref() == Some(claim))
}

fn has_class(slice: &DeviceSlice, request: &DeviceRequest) -> bool {
    slice.devices.iter().any(|device| device.classes.contains(&request.class))
}
