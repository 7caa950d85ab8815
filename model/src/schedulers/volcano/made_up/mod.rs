//! Made-up jobs for the queues, on the cluster as it is.

mod contested;
mod groups;
mod sizes;

use std::rc::Rc;
use std::time::Instant;

use quiesce_api::ResourceName;
use quiesce_api::manifest::Manifests;

use self::groups::Groups;
use self::sizes::{Contention, MOST_IN_SMALL_JOB, MOST_NODE_SIZES, node_sizes};
use super::config::Version;
use crate::schedulers::drivers::search::MOST_PODS;
use crate::schedulers::drivers::simulation;
use crate::schedulers::model::Model;
use crate::schedulers::workload_sets::{WorkloadSet, WorkloadSets};

/// On more nodes than this, jobs that span them have too many states to explore.
const MOST_EXPLORED_NODES: usize = 16;
/// On more nodes than this, those jobs are simulated first, to find a loop early.
const MOST_UNSIMULATED_NODES: usize = 4;
/// So many sets of one group that loop in a simulation are passed on.
const MOST_SIMULATED_LOOPS: usize = 4;

/// Which sets of a group are due. Every group has its turn in one stage before the next begins.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    SinglePods,
    SmallJobs,
    Triples,
    WideJobs,
}

struct Generator {
    manifests: Manifests,
    version: Version,
    deadline: Option<Instant>,
    resources: Vec<ResourceName>,
}

/// The sets end early once the deadline has passed.
pub(super) fn workload_sets(
    manifests: &Manifests,
    version: Version,
    deadline: Option<Instant>,
) -> WorkloadSets {
    let (groups, nodes) = (Rc::new(Groups::of(&manifests.volcano)), manifests.nodes.len());
    let resources = contested::resources(manifests);
    let names: Vec<_> = resources.iter().map(ResourceName::as_str).collect();
    let bounds = format!(
        "2 jobs in every queue and every pair of queues, and 3 in every triple, of up to \
         {MOST_IN_SMALL_JOB} pods or up to one on every node, sized where the comparisons of {} \
         with the nodes and quotas change, on {nodes} node{}",
        names.join(" and "),
        if nodes == 1 { "" } else { "s" },
    );
    let generator =
        Rc::new(Generator { manifests: manifests.clone(), version, deadline, resources });
    let all = || groups.clone().singles_and_pairs().chain(groups.clone().triples());
    let never_evicts = |group: Vec<usize>| {
        !generator.is_late() && generator.contentions(&group).iter().all(Contention::never_evicts)
    };
    let is_varied = |resource: &ResourceName| {
        let sizes = manifests.nodes.iter().map(|node| node.allocatable.get(resource).0);
        node_sizes(sizes).len() > MOST_NODE_SIZES
    };
    let shortfall = if nodes > MOST_EXPLORED_NODES {
        Some(format!(
            "on more than {MOST_EXPLORED_NODES} nodes, made-up jobs that span them are only \
             simulated, and only up to {MOST_PODS} pods"
        ))
    } else {
        let varied = generator.resources.iter().any(is_varied);
        varied.then(|| format!("made-up jobs fit only the {MOST_NODE_SIZES} largest sizes of node"))
    };
    let shortfall = shortfall.filter(|_| !all().all(never_evicts));
    let stage = move |stage| {
        let (generator, clock) = (generator.clone(), generator.clone());
        let groups: Box<dyn Iterator<Item = _>> = match stage {
            Stage::Triples => Box::new(groups.clone().triples()),
            _ => Box::new(groups.clone().singles_and_pairs()),
        };
        groups.take_while(move |_| !clock.is_late()).flat_map(move |it| generator.sets(&it, stage))
    };
    let stages = [Stage::SinglePods, Stage::SmallJobs, Stage::WideJobs, Stage::Triples];
    WorkloadSets { bounds, shortfall, sets: Box::new(stages.into_iter().flat_map(stage)) }
}

fn pods(set: &WorkloadSet) -> usize {
    set.iter().map(|job| job.size() as usize).sum()
}

impl Generator {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn contentions(&self, group: &[usize]) -> Vec<Contention<'_>> {
        let of = |resource| Contention::all(&self.manifests, self.version, group, resource);
        self.resources.iter().flat_map(of).collect()
    }

    fn sets(&self, group: &[usize], stage: Stage) -> Vec<WorkloadSet> {
        self.contentions(group)
            .iter()
            .flat_map(|contention| self.sets_in(contention, stage))
            .collect()
    }

    fn sets_in(&self, contention: &Contention, stage: Stage) -> Vec<WorkloadSet> {
        let nodes = self.manifests.nodes.len();
        // If the largest jobs cannot evict, they stand for all.
        if contention.never_evicts() {
            let is_first = matches!(stage, Stage::SinglePods | Stage::Triples);
            return is_first.then(|| contention.largest()).into_iter().collect();
        }
        let simulated = |sets: Vec<WorkloadSet>| {
            let sets = sets.into_iter().filter(|set| pods(set) <= MOST_PODS);
            let sets = sets.take_while(|_| !self.is_late());
            let loops = |set: &WorkloadSet| self.finds_loop_quickly(contention, set);
            let most = if nodes > MOST_UNSIMULATED_NODES { MOST_SIMULATED_LOOPS } else { 0 };
            sets.filter(loops).take(most).collect::<Vec<_>>()
        };
        let explored = |sets| if nodes <= MOST_EXPLORED_NODES { sets } else { Vec::new() };
        let small = |has_two_pods: bool| {
            contention.small_pairs().into_iter().filter(move |set| (pods(set) == 2) == has_two_pods)
        };
        match stage {
            Stage::SinglePods => small(true).collect(),
            Stage::SmallJobs => {
                simulated(contention.wide_pairs()).into_iter().chain(small(false)).collect()
            }
            Stage::WideJobs => explored(contention.wide_pairs()),
            Stage::Triples => {
                [simulated(contention.triples()), explored(contention.triples())].concat()
            }
        }
    }

    fn finds_loop_quickly(&self, contention: &Contention, set: &WorkloadSet) -> bool {
        contention.model(set).is_some_and(|model| {
            model.truncation().give_up_at(self.deadline);
            !model.never_evicts() && simulation::finds_loop_quickly(&model)
        })
    }
}
