//! What is scheduled, and one right answer.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

/// The name that every pod asks for and every contender answers to.
pub const SCHEDULER: &str = "contender";

pub const NODE_MILLICORES: u32 = 4000;
pub const RESIDENT_MILLICORES: u32 = 900;
pub const GANG_SIZE: usize = 100;
pub const GPUS_PER_NODE: usize = 8;

const RESIDENTS_PER_NODE: usize = 4;
const VICTIMS_PER_PREEMPTOR: usize = 3;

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
    pub gangs: Vec<String>,
    /// The pods that run from the start, and their nodes.
    pub residents: Vec<(String, String)>,
    pub newcomers: Vec<Newcomer>,
    pub newcomer_millicores: u32,
}

/// A pod that waits at the start.
pub struct Newcomer {
    pub name: String,
    pub gang: Option<String>,
    /// Where it could go. Only the bare client is told.
    pub node: String,
    /// Who would have to leave for that.
    pub victims: Vec<String>,
}

impl Plan {
    /// `scale` is in percent.
    pub fn new(workload: Workload, scale: u16) -> Self {
        let scaled = |count: usize| (count * usize::from(scale)).div_ceil(100);
        let names = |prefix: &str, count: usize| -> Vec<_> {
            (0..count).map(|index| format!("{prefix}-{index:04}")).collect()
        };
        let (nodes, gangs, newcomer_millicores) = match workload {
            Workload::Backlog => {
                // Nodes follow the whole gangs, so that those fit at any scale.
                let gangs = names("gang", scaled(30));
                (names("node", gangs.len() * 500 / 30), gangs, 500)
            }
            Workload::BacklogClaims => {
                let gangs = names("gang", scaled(20));
                (names("node", (gangs.len() * GANG_SIZE).div_ceil(GPUS_PER_NODE)), gangs, 400)
            }
            Workload::Preemption => (names("node", scaled(200)), Vec::new(), 3000),
            Workload::PreemptionPvs => (names("node", scaled(500)), Vec::new(), 3000),
        };
        let (residents, newcomers) = match workload {
            Workload::Backlog | Workload::BacklogClaims => (Vec::new(), members(&gangs, &nodes)),
            Workload::Preemption | Workload::PreemptionPvs => {
                let on = |node: &String| residents(node).map(|name| (name, node.clone()));
                (nodes.iter().flat_map(on).collect(), preemptors(&nodes))
            }
        };
        Self { workload, scale, nodes, gangs, residents, newcomers, newcomer_millicores }
    }

    /// The fewest evictions that make room for every newcomer.
    pub fn evictions_needed(&self) -> usize {
        self.newcomers.iter().map(|newcomer| newcomer.victims.len()).sum()
    }
}

fn members(gangs: &[String], nodes: &[String]) -> Vec<Newcomer> {
    let slots = gangs.iter().flat_map(|gang| (0..GANG_SIZE).map(move |index| (gang, index)));
    let member = |((gang, index), node): ((&String, _), &String)| Newcomer {
        name: format!("{gang}-{index:02}"),
        gang: Some(gang.clone()),
        node: node.clone(),
        victims: Vec::new(),
    };
    slots.zip(nodes.iter().cycle()).map(member).collect()
}

fn residents(node: &str) -> [String; RESIDENTS_PER_NODE] {
    std::array::from_fn(|index| format!("low-{node}-{index}"))
}

fn preemptors(nodes: &[String]) -> Vec<Newcomer> {
    let preemptor = |(index, node): (_, &String)| Newcomer {
        name: format!("high-{index:04}"),
        gang: None,
        node: node.clone(),
        victims: residents(node)[..VICTIMS_PER_PREEMPTOR].to_vec(),
    };
    nodes.iter().enumerate().map(preemptor).collect()
}
