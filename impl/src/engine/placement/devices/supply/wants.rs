//! The claims that have no devices yet, and compete with those of the members.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{DeviceSlice, DeviceSpec, NodeName, Place, Pod, Text};

use super::{DeviceSupply, Located, When, has_class, uses};
use crate::engine::cache::Horizon;
use crate::engine::placement::Misfit;

/// A claim that has no devices yet.
pub(super) struct Want<'a> {
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub claim: Option<&'a Text>,
    shared: Option<&'a Text>,
    pub spec: &'a DeviceSpec,
    /// Those that all of its pods reach.
    pub slices: Vec<&'a DeviceSlice>,
    /// A pod is about to be bound with it, so it gets only devices that are free now.
    pub now: bool,
    /// A pod that stays uses it.
    pub later: bool,
}

/// Claims in order of precedence. The first `own` are those that are asked about.
#[derive(Default)]
pub(super) struct Wants<'a> {
    pub all: Vec<Want<'a>>,
    pub own: usize,
    /// The position of each shared claim, while they are gathered.
    shared: BTreeMap<&'a Text, usize>,
}

impl<'a> DeviceSupply<'a> {
    /// The unallocated claims of the pods, and those of other pods that want the same slices.
    pub(super) fn wants<'b>(
        &self,
        pods: &[Located<'b>],
        beside: &[Located<'b>],
    ) -> Result<Wants<'b>, Misfit>
    where
        'a: 'b,
    {
        let members: Vec<&Pod> = pods.iter().chain(beside).map(|(pod, _)| *pod).collect();
        for pod in pods {
            self.joins(*pod, &members)?;
        }
        let mut nodes: BTreeSet<_> = pods.iter().map(|(_, node)| node.name.clone()).collect();
        loop {
            let (wants, known) = (self.competing(pods, beside, Some(&nodes)), nodes.len());
            if wants.all.iter().flat_map(Want::useful_slices).any(|slice| slice.networked) {
                return Ok(self.competing(pods, beside, None));
            }
            // A shared claim needs devices that all of its pods reach.
            for claim in wants.all.iter().filter_map(|want| want.shared) {
                let members = beside.iter().filter(|(pod, _)| uses(pod, claim));
                let is_user = |it: &&Place| {
                    self.cache.pods().get(&it.pod.uid).is_some_and(|it| uses(&it.pod, claim))
                };
                nodes.extend(members.map(|(_, node)| node.name.clone()));
                nodes.extend(self.hold.iter().filter(is_user).map(|place| place.node.clone()));
                nodes.extend(self.tables.sharers.of(claim).map(|(.., node)| node.clone()));
            }
            if nodes.len() == known {
                return Ok(wants);
            }
        }
    }

    /// The same, with only the other pods on some nodes, or on all.
    fn competing<'b>(
        &self,
        pods: &[Located<'b>],
        beside: &[Located<'b>],
        nodes: Option<&BTreeSet<NodeName>>,
    ) -> Wants<'b>
    where
        'a: 'b,
    {
        let is_near = |node: &NodeName| nodes.is_none_or(|nodes| nodes.contains(node));
        let mut wants = Wants::default();
        for pod in pods {
            self.add(&mut wants, *pod, (self.is_now(), true), false);
        }
        wants.own = wants.all.len();
        if wants.own == 0 {
            return wants;
        }
        for pod in beside.iter().filter(|(_, node)| is_near(&node.name)) {
            self.add(&mut wants, *pod, (self.is_now(), true), false);
        }
        let residents = &self.tables.residents.0;
        let residents: Vec<_> = match nodes {
            Some(nodes) => nodes.iter().filter_map(|it| residents.get_key_value(it)).collect(),
            None => residents.iter().collect(),
        };
        for (name, here) in residents {
            let Some((node, _)) = self.cache.nodes().get(name) else { continue };
            let mut uids: Vec<_> = here.iter().map(|(uid, _)| uid).collect();
            uids.dedup();
            for info in
                uids.iter().filter(|it| !self.uids.contains(**it)).map(|it| self.cache.pod(it))
            {
                let (is_there, later) = (info.node(Horizon::Now).is_some(), self.stays(info));
                let now = is_there && self.when != When::Eventually;
                if later || now && self.is_now() {
                    self.add(&mut wants, (&info.pod, node), (now, later), is_there);
                }
            }
        }
        for place in self.hold.iter().filter(|it| is_near(&it.node)) {
            let pod = self.cache.pods().get(&place.pod.uid).map(|info| &*info.pod);
            if let Some((pod, (node, _))) = pod.zip(self.cache.nodes().get(&place.node)) {
                self.add(&mut wants, (pod, node), (false, true), false);
            }
        }
        wants.keep_connected();
        wants
    }

    /// `is_there` says that the pod is bound or being bound, so what its own claims have is its.
    fn add<'b>(
        &self,
        wants: &mut Wants<'b>,
        (pod, node): Located<'b>,
        (now, later): (bool, bool),
        is_there: bool,
    ) {
        for (at, need) in pod.constraints.devices.iter().enumerate() {
            let (shared, claim) = (need.shared.as_ref(), pod.device_claims.get(at));
            let allocated = shared.or(claim).and_then(|name| self.tables.claims.get(name));
            if allocated.is_some_and(|it| is_there || shared.is_some() && self.lasts(it)) {
                continue;
            }
            let next = wants.all.len();
            let at = shared.map_or(next, |name| *wants.shared.entry(name).or_insert(next));
            match wants.all.get_mut(at) {
                Some(want) => {
                    want.slices.retain(|own| node.devices.iter().any(|it| it.name == own.name));
                    (want.now, want.later) = (want.now || now, want.later || later);
                }
                None => {
                    let slices = node.devices.iter().map(|slice| &**slice).collect();
                    wants.all.push(Want { claim, shared, spec: &need.spec, slices, now, later });
                }
            }
        }
    }
}

impl<'a> Want<'a> {
    fn useful_slices(&self) -> impl Iterator<Item = &'a DeviceSlice> {
        let requests = || self.spec.requests.iter().flatten();
        self.slices.iter().copied().filter(move |slice| requests().any(|it| has_class(slice, it)))
    }
}

impl Wants<'_> {
    /// Drops the claims that take nothing from those that are asked about, however indirectly. As
    /// with a node that is overfull, what they lack is no concern of pods that ask for other things.
    fn keep_connected(&mut self) {
        let mut others = self.all.split_off(self.own);
        let (mut slices, mut counted) = (BTreeSet::new(), 0);
        while counted < self.all.len() && !others.is_empty() {
            slices.extend(
                self.all[counted..].iter().flat_map(Want::useful_slices).map(|it| &it.name),
            );
            counted = self.all.len();
            let competes = |it: &mut Want| it.useful_slices().any(|it| slices.contains(&it.name));
            self.all.extend(others.extract_if(.., competes));
        }
    }
}
