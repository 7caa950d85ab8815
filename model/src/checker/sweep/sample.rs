//! Seeded clusters that mix what the exhaustive families leave out.

use std::fmt;

use quiesce_api::{Quantity, Queue, Resources};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::exhaustive::cpus;
use crate::scenario::{Arrival, Bounds, GangKind, GangSpec, MemberSpec, NodeSpec, Scenario};

/// The clusters that the first seeds give.
#[derive(Clone, Debug)]
pub(super) struct Samples {
    pub count: usize,
    /// The most pods in all; at least two.
    pub pods: u32,
}

const MOST_GANGS: u32 = 4;

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gangs, pods) = (self.pods.min(MOST_GANGS), self.pods);
        write!(
            f,
            "seeded samples of up to 3 nodes, 3 queues, {gangs} gangs, {pods} pods and 2 resources, \
             with trees, weights, limits, reserves, roles, domains and budgets"
        )
    }
}

fn amounts(cpu: u32, gpu: u32) -> Resources {
    let mut amounts = cpus(cpu);
    if gpu > 0 {
        amounts.set(&"gpu".into(), Quantity(gpu.into()));
    }
    amounts
}

pub(super) fn cluster(seed: u64, pods: u32, bounds: Bounds) -> Scenario {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut upto = |most: u32| random.random_range(0..=most);
    let name = |prefix: &str, at: u32| format!("{prefix}{at}");

    let nodes = (0..=upto(2)).map(|at| NodeSpec {
        name: name("n", at).as_str().into(),
        allocatable: amounts(1 + upto(2), upto(2)),
        labels: [("rack".into(), name("r", upto(1)))].into(),
        absent: false,
    });
    let nodes = nodes.collect();

    let (last_queue, nested) = (upto(2), upto(2) == 0);
    let queues = (0..=last_queue).map(|at| {
        let guaranteed = amounts(upto(1) * upto(3), upto(1) * upto(2));
        Queue {
            name: name("q", at).as_str().into(),
            parent: (nested && at > 0 && upto(3) > 0).then(|| "q0".into()),
            weight: upto(2),
            reserved: if upto(7) == 0 { guaranteed.clone() } else { Resources::NONE },
            limit: if upto(4) == 0 { cpus(3) } else { Resources::NONE },
            guaranteed,
            reclaimable: upto(9) > 0,
            ..Queue::default()
        }
    });
    let queues: Vec<Queue> = queues.collect();
    let leaves: Vec<_> = queues
        .iter()
        .filter(|queue| queues.iter().all(|q| q.parent.as_ref() != Some(&queue.name)))
        .collect();

    let count = 2 + upto(pods.min(MOST_GANGS) - 2);
    let mut spare_pods = pods - count;
    let gangs = (0..count).map(|at| {
        let size = 1 + upto(spare_pods.min(2));
        spare_pods -= size - 1;
        let counts = if size > 1 && upto(2) == 0 { vec![1, size - 1] } else { vec![size] };
        let members = counts.into_iter().zip(["x", "y"]).map(|(count, role)| MemberSpec {
            role: role.into(),
            count,
            requests: amounts(1 + upto(1), upto(1)),
            min: u32::from(upto(3) == 0),
            ..MemberSpec::default()
        });
        GangSpec {
            members: members.collect(),
            name: name("g", at).as_str().into(),
            kind: [GangKind::Group, GangKind::Group, GangKind::Labelled, GangKind::Solo]
                [upto(3) as usize],
            queue: Some(leaves[upto(leaves.len() as u32 - 1) as usize].name.clone()),
            priority: upto(2) as i32,
            min: Some(1 + upto(size - 1)),
            arrives: if upto(2) == 0 { Arrival::AtStart } else { Arrival::AnyTime },
            min_resources: if upto(9) == 0 { cpus(2) } else { Resources::NONE },
            required_topology: (upto(5) == 0).then(|| "rack".into()),
            never_evicts: upto(11) == 0,
            max_unavailable: (upto(9) == 0).then_some(1),
            ..GangSpec::default()
        }
    });
    let gangs = gangs.collect();
    Scenario { name: format!("sample-{seed}"), nodes, queues, gangs, bounds, ..Scenario::default() }
}
