//! A scenario's devices as objects, and the property that none is given twice, stated on the store.
//!
//! A claim gets its devices with the first bind of a pod that uses it, and loses them with the last
//! such pod. The writes to claims are the shell's, and are tested on a real API server.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Device, DeviceNeed, DeviceRequest, DeviceSlice, DeviceSpec, Text};

use super::World;
use super::store::PodState;
use crate::scenario::{ClaimSpec, DevicePool};
use crate::spec::property::{Property, Violation};

pub(super) fn slice(pool: &DevicePool) -> Arc<DeviceSlice> {
    let device = |at| Device {
        id: format!("driver/{}/{at}", pool.name).into(),
        classes: pool.classes.iter().map(Text::from).collect(),
        ..Device::default()
    };
    Arc::new(DeviceSlice {
        name: pool.name.as_str().into(),
        networked: pool.nodes.len() > 1,
        devices: (0..pool.count).map(device).collect(),
        ..DeviceSlice::default()
    })
}

pub(super) fn need(claim: &ClaimSpec) -> DeviceNeed {
    let (class, count) = (claim.class.as_str().into(), Some(claim.count.into()));
    let request = DeviceRequest { class, count, ..DeviceRequest::default() };
    DeviceNeed {
        shared: claim.shared.as_ref().map(Text::from),
        spec: Arc::new(DeviceSpec { requests: vec![vec![request]], matches: Vec::new() }),
        ..DeviceNeed::default()
    }
}

impl World {
    /// A pod that has just been bound, if there are no devices left for its claim.
    pub(super) fn lacks_devices(&self, pod: PodState) -> Option<Violation> {
        let served = |pod: &PodState| {
            let (claim, node) = (self.layout.spec_of(pod.id).claim.as_ref()?, pod.node?);
            Some((claim, self.scenario().device_pool(self.layout.node_name(node), &claim.class)))
        };
        let (own, pool) = served(&pod)?;
        let (mut shared, mut given, mut is_split) = (BTreeSet::new(), 0, false);
        for (claim, its_pool) in
            self.state.pods.iter().filter(|it| it.takes_room()).filter_map(served)
        {
            if its_pool != pool {
                is_split |= claim.shared.is_some() && claim.shared == own.shared;
            } else if claim.shared.as_ref().is_none_or(|name| shared.insert(name)) {
                given += u32::from(claim.count);
            }
        }
        let lacks = match pool {
            _ if is_split => "out of reach of the devices that it shares".into(),
            Some(pool) if given > pool.count.into() => {
                format!("with a device of {} that is taken", pool.name)
            }
            Some(_) => return None,
            None => "where there are no devices for it".into(),
        };
        // The pods of a node that has been deleted reach no pool.
        let because = format!("{} landed {lacks}", self.name_of(pod.id));
        (!self.has_lost_a_node()).then(|| Property::NodeCapacity.broken(because))
    }
}
