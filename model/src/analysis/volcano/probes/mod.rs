//! Made-up jobs for the queues, on the cluster as it is.

mod contested;
mod groups;
mod sizes;

use std::rc::Rc;
use std::time::Instant;

use quiesce_api::ResourceName;
use quiesce_api::manifest::Manifests;

use self::groups::Groups;
use self::sizes::{Arena, MOST_IN_SMALL_JOB, MOST_NODE_SIZES, node_sizes};
use super::config::Version;
use crate::analysis::part::{Probes, Set};
use crate::analysis::screen::MOST_PODS;
use crate::analysis::sketch::Sketch;
use crate::analysis::timing;

/// On more nodes than this, jobs that span them have too many states to explore.
const MOST_EXPLORED_NODES: usize = 16;
/// On more nodes than this, those jobs are simulated first, to find a loop early.
const MOST_UNSIMULATED_NODES: usize = 4;
/// So many sets of one group that loop in a simulation are passed on.
const MOST_GLIMPSED: usize = 4;

/// Which sets of a group are due. Every group has its turn in one stage before the next begins.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    SinglePods,
    SmallJobs,
    Triples,
    WideJobs,
}

struct Maker {
    manifests: Manifests,
    version: Version,
    deadline: Option<Instant>,
    resources: Vec<ResourceName>,
}

/// The sets end early once the deadline has passed.
pub(in crate::analysis) fn probes(
    manifests: &Manifests,
    version: Version,
    deadline: Option<Instant>,
) -> Probes {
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
    let maker = Rc::new(Maker { manifests: manifests.clone(), version, deadline, resources });
    let all = || groups.clone().singles_and_pairs().chain(groups.clone().triples());
    let is_at_peace =
        |group: Vec<usize>| !maker.is_late() && maker.arenas(&group).iter().all(Arena::is_peaceful);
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
        let varied = maker.resources.iter().any(is_varied);
        varied.then(|| format!("made-up jobs fit only the {MOST_NODE_SIZES} largest sizes of node"))
    };
    let shortfall = shortfall.filter(|_| !all().all(is_at_peace));
    let stage = move |stage| {
        let (maker, clock) = (maker.clone(), maker.clone());
        let groups: Box<dyn Iterator<Item = _>> = match stage {
            Stage::Triples => Box::new(groups.clone().triples()),
            _ => Box::new(groups.clone().singles_and_pairs()),
        };
        groups.take_while(move |_| !clock.is_late()).flat_map(move |it| maker.sets(&it, stage))
    };
    let stages = [Stage::SinglePods, Stage::SmallJobs, Stage::WideJobs, Stage::Triples];
    Probes { bounds, shortfall, sets: Box::new(stages.into_iter().flat_map(stage)) }
}

fn pods(set: &Set) -> usize {
    set.iter().map(|job| job.size() as usize).sum()
}

impl Maker {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn arenas(&self, group: &[usize]) -> Vec<Arena<'_>> {
        let of = |resource| Arena::all(&self.manifests, self.version, group, resource);
        self.resources.iter().flat_map(of).collect()
    }

    fn sets(&self, group: &[usize], stage: Stage) -> Vec<Set> {
        self.arenas(group).iter().flat_map(|arena| self.sets_in(arena, stage)).collect()
    }

    fn sets_in(&self, arena: &Arena, stage: Stage) -> Vec<Set> {
        let nodes = self.manifests.nodes.len();
        // If the largest jobs cannot evict, they stand for all.
        if arena.is_peaceful() {
            let is_first = matches!(stage, Stage::SinglePods | Stage::Triples);
            return is_first.then(|| arena.largest()).into_iter().collect();
        }
        let glimpsed = |sets: Vec<Set>| {
            let sets = sets.into_iter().filter(|set| pods(set) <= MOST_PODS);
            let sets = sets.take_while(|_| !self.is_late());
            let loops = |set: &Set| self.glimpses_loop(arena, set);
            let most = if nodes > MOST_UNSIMULATED_NODES { MOST_GLIMPSED } else { 0 };
            sets.filter(loops).take(most).collect::<Vec<_>>()
        };
        let explored = |sets| if nodes <= MOST_EXPLORED_NODES { sets } else { Vec::new() };
        let small = |has_two_pods: bool| {
            arena.small_pairs().into_iter().filter(move |set| (pods(set) == 2) == has_two_pods)
        };
        match stage {
            Stage::SinglePods => small(true).collect(),
            Stage::SmallJobs => {
                glimpsed(arena.wide_pairs()).into_iter().chain(small(false)).collect()
            }
            Stage::WideJobs => explored(arena.wide_pairs()),
            Stage::Triples => [glimpsed(arena.triples()), explored(arena.triples())].concat(),
        }
    }

    fn glimpses_loop(&self, arena: &Arena, set: &Set) -> bool {
        arena.sketch(set).is_some_and(|sketch| {
            sketch.overflow().give_up_at(self.deadline);
            !sketch.is_peaceful() && timing::glimpses_loop(&sketch)
        })
    }
}
