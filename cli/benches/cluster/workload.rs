//! What is scheduled, and one right answer.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

/// The name that every pod asks for and every contender answers to.
pub const SCHEDULER: &str = "contender";

pub const NODE_MILLICORES: u32 = 4000;
pub const GPUS_PER_NODE: usize = 8;

const GANG_SIZE: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// 500 empty nodes, and 30 gangs of 100 pods
    Backlog,
    /// 250 empty nodes of 8 GPUs, and 20 gangs of 100 pods that each claim one
    BacklogClaims,
    /// 200 full nodes, and 200 newcomers that each evict 3 of a node's 4 pods
    Preemption,
    /// The same at 500 nodes, with a volume for each newcomer
    PreemptionPvs,
    /// 500 nodes that run 4,000 jobs of one GPU, and 4,000 in a queue that is guaranteed them all
    Reclaim,
    /// Probes, while a gang of 2,000 unequal members preempts 800 pods on 200 nodes
    NoisyGang,
    /// Probes, beside 2,000 pods that repel each other on 500 nodes
    NoisyAffinity,
    /// Probes, while 500 newcomers preempt at once
    NoisyClaimants,
    /// 5,000 nodes that run 149,000 pods, and 10 gangs of 100. It runs only if it is named
    Limits,
}

impl Workload {
    /// Whether the newcomers come to a contender that runs, and are another tenant's noise.
    pub fn is_noisy(self) -> bool {
        matches!(self, Self::NoisyGang | Self::NoisyAffinity | Self::NoisyClaimants)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().unwrap().get_name())
    }
}

/// A workload at one size.
pub struct Plan {
    pub workload: Workload,
    pub scale: u16,
    pub nodes: Vec<String>,
    /// The pods that run from the start.
    pub residents: Vec<Resident>,
    pub newcomers: Vec<Newcomer>,
}

pub struct Resident {
    pub name: String,
    pub millicores: u32,
    pub node: String,
}

/// A pod that waits at the start.
pub struct Newcomer {
    pub name: String,
    pub millicores: u32,
    pub gang: Option<String>,
    /// Where it could go, if there is room for it. Only the bare client is told.
    pub node: Option<String>,
    /// Who would have to leave for that.
    pub victims: Vec<String>,
}

impl Plan {
    /// `scale` is in percent.
    pub fn new(workload: Workload, scale: u16) -> Self {
        let scaled = |count: usize| (count * usize::from(scale)).div_ceil(100);
        let on = |nodes: usize| Self {
            workload,
            scale,
            nodes: (0..nodes).map(|index| format!("node-{index:04}")).collect(),
            residents: Vec::new(),
            newcomers: Vec::new(),
        };
        let full = |nodes: usize| on(scaled(nodes)).with_residents(4, 900);
        match workload {
            // Nodes follow the whole gangs, so that those fit at any scale.
            Workload::Backlog => on(scaled(30) * 500 / 30).with_gangs(scaled(30), 500),
            Workload::BacklogClaims => {
                on((scaled(20) * GANG_SIZE).div_ceil(GPUS_PER_NODE)).with_gangs(scaled(20), 400)
            }
            Workload::Preemption => full(200).with_preemptors(),
            Workload::PreemptionPvs | Workload::NoisyClaimants => full(500).with_preemptors(),
            // A pod has the same part of its node's CPUs as of its GPUs, so one audit covers both.
            Workload::Reclaim => on(scaled(500)).with_residents(GPUS_PER_NODE, 500).with_heirs(),
            Workload::NoisyGang => full(200).with_unequal_gang(),
            Workload::NoisyAffinity => on(scaled(500)).with_loners(),
            Workload::Limits => {
                let mut plan = on(scaled(5000)).with_residents(30, 100).with_gangs(scaled(10), 500);
                plan.residents.truncate(plan.residents.len() - plan.newcomers.len());
                plan
            }
        }
    }

    /// How many newcomers there is room for.
    pub fn binds_needed(&self) -> usize {
        self.newcomers.iter().filter(|newcomer| newcomer.node.is_some()).count()
    }

    /// The fewest evictions that make that room.
    pub fn evictions_needed(&self) -> usize {
        self.newcomers.iter().map(|newcomer| newcomer.victims.len()).sum()
    }

    fn with_residents(mut self, each: usize, millicores: u32) -> Self {
        for node in &self.nodes {
            let names = residents(node, each).into_iter();
            self.residents.extend(names.map(|name| Resident {
                name,
                millicores,
                node: node.clone(),
            }));
        }
        self
    }

    fn with_gangs(mut self, gangs: usize, millicores: u32) -> Self {
        for (index, node) in (0..gangs * GANG_SIZE).zip(self.nodes.iter().cycle()) {
            let gang = format!("gang-{:04}", index / GANG_SIZE);
            self.newcomers.push(Newcomer {
                name: format!("{gang}-{:02}", index % GANG_SIZE),
                gang: Some(gang),
                ..Newcomer::alone(index, millicores, node, Vec::new())
            });
        }
        self
    }

    fn with_preemptors(mut self) -> Self {
        for (index, node) in self.nodes.iter().enumerate() {
            self.newcomers.push(Newcomer::alone(index, 3000, node, residents(node, 3)));
        }
        self
    }

    /// One in the place of each resident.
    fn with_heirs(mut self) -> Self {
        for (index, Resident { name, millicores, node }) in self.residents.iter().enumerate() {
            self.newcomers.push(Newcomer::alone(index, *millicores, node, vec![name.clone()]));
        }
        self
    }

    /// Of 37 sizes. Any ten members fit an empty node, no eleven do, and no ten fit beside a
    /// resident.
    fn with_unequal_gang(mut self) -> Self {
        let slots = self.nodes.iter().flat_map(|node| [node; 10]);
        for ((index, node), millicores) in slots.enumerate().zip((364..=400).cycle()) {
            let victims = if index % 10 == 0 { residents(node, 4) } else { Vec::new() };
            let member = Newcomer::alone(index, millicores, node, victims);
            self.newcomers.push(Newcomer { gang: Some("gang".into()), ..member });
        }
        self
    }

    /// Four for each node, of which it takes one.
    fn with_loners(mut self) -> Self {
        for index in 0..4 * self.nodes.len() {
            let node = self.nodes.get(index).cloned();
            self.newcomers.push(Newcomer { node, ..Newcomer::alone(index, 100, "", Vec::new()) });
        }
        self
    }
}

impl Newcomer {
    fn alone(index: usize, millicores: u32, node: &str, victims: Vec<String>) -> Self {
        let name = format!("high-{index:04}");
        Self { name, millicores, gang: None, node: Some(node.into()), victims }
    }
}

/// The names of a node's first residents.
fn residents(node: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("low-{node}-{index}")).collect()
}
