//! Finding the one cause that binds, by asking what a start asks and in the same order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use quiesce_api::{
    Constraints, GangId, Node, NodeName, Pod, Quantity, QueueName, ResourceName, Resources,
    RoleName,
};

use super::cause::{Cause, Explanation, Holder, Obstacle, QueueProblem};
use crate::Engine;
use crate::engine::entry::Horizon;
use crate::engine::filter::Filters;
use crate::engine::gang::Gang;
use crate::engine::nodes::Host;
use crate::engine::pack::interchangeable;

/// An explanation has to fit into an Event, which holds 1,024 bytes.
const MOST_HOLDERS: usize = 3;
const MOST_OBSTACLES: usize = 6;

/// What pods ask of nodes.
type Shape = Vec<(Resources, Arc<Constraints>)>;

/// Explains gangs, and remembers what is the same for many of them.
pub(super) struct Diagnosis<'a> {
    engine: &'a Engine,
    shortages: HashMap<Shape, Option<Cause>>,
    holders: BTreeMap<(ResourceName, Option<QueueName>), Vec<Holder>>,
}

impl<'a> Diagnosis<'a> {
    pub fn of(engine: &'a Engine) -> Self {
        Self { engine, shortages: HashMap::new(), holders: BTreeMap::new() }
    }

    pub fn explain(&mut self, id: &GangId) -> Option<Explanation> {
        let engine = self.engine;
        let gang = &engine.gangs[id];
        let unadmitted = gang.group.as_ref().is_some_and(|group| group.awaits_admission);
        let claims = engine.claimants.contains(id);
        let cause = match engine.waiting.contains(id) {
            waiting if claims && !(waiting && gang.is_solo()) => Cause::Claimed,
            true => engine.declaration(id).or_else(|| self.start(id))?,
            false if unadmitted => engine.declaration(id).or_else(|| engine.admission(gang))?,
            false => return None,
        };
        let lacking = match &cause {
            Cause::Limit { queue, limit, .. } => limit.iter().next().map(|it| (it.0, Some(queue))),
            Cause::NoRoom { obstacles, .. } => obstacles.iter().find_map(|(it, _)| match it {
                Obstacle::Lacks(amount) => amount.iter().next().map(|it| (it.0, None)),
                Obstacle::Misfit(_) => None,
            }),
            _ => None,
        };
        let holders = lacking.map(|(resource, queue)| {
            let known = self.holders.entry((resource.clone(), queue.cloned()));
            known.or_insert_with(|| engine.holders(resource, queue)).clone()
        });
        Some(Explanation { cause, holders: holders.unwrap_or_default() })
    }

    /// What keeps a well-declared gang from starting its minimum, or one more member.
    fn start(&mut self, id: &GangId) -> Option<Cause> {
        let engine = self.engine;
        let gang = &engine.gangs[id];
        let pods = if gang.is_whole() {
            let next = gang.classes.iter().find_map(|class| engine.ready(id, class).next());
            next.map(|entry| vec![entry.pod.clone()])
        } else {
            engine.missing_members(id)
        };
        let Some(pods) = pods else { return Some(engine.unready(gang)) };
        let size: Resources = pods.iter().map(|pod| &pod.requests).sum();
        if let Some(at) = engine.limit_passed(id, &size, Horizon::Later) {
            let queue = &engine.queues.tree.branches[at].queue;
            let mut taken = gang.taken[Horizon::Later].clone();
            taken += &size;
            let mut needed = gang.charge_for(taken);
            needed -= &gang.charge(Horizon::Later);
            return Some(over_limit(queue, &engine.charged(&queue.name), &needed));
        }
        let filters = &engine.filters[Horizon::Later];
        let shortage = if pods.iter().any(|pod| Filters::depends_on_pods(pod)) || filters.repels() {
            engine.shortage(&pods)
        } else {
            let shape = pods.iter().map(|pod| (pod.requests.clone(), pod.constraints.clone()));
            self.shortages.entry(shape.collect()).or_insert_with(|| engine.shortage(&pods)).clone()
        };
        let label = pods.iter().find_map(|pod| pod.topology.required.clone());
        shortage.or_else(|| {
            let reserved = engine.takes_reserved(id, &size, Some(Horizon::Later));
            let holder = engine.holder().map(|rank| rank.gang).filter(|holder| holder != id);
            Some(match (label, holder) {
                _ if reserved => Cause::Reserved { needed: size },
                (Some(label), _) => Cause::NoDomain { label, needed: pods.len() },
                (None, Some(gang)) => Cause::Behind { gang },
                (None, None) => Cause::Leaving,
            })
        })
    }
}

/// The cause, in terms of one resource that passes the limit.
fn over_limit(queue: &quiesce_api::Queue, used: &Resources, needed: &Resources) -> Cause {
    let excess = |(resource, most): &(&ResourceName, Quantity)| {
        let over = used.get(resource) + needed.get(resource) > *most;
        (needed.get(resource) > Quantity::ZERO, over)
    };
    let worst = queue.limit.iter().max_by_key(excess).map(|(resource, _)| resource);
    let only = |all: &Resources| worst.map(|it| (it.clone(), all.get(it))).into_iter().collect();
    let (limit, used, needed) = (only(&queue.limit), only(used), only(needed));
    Cause::Limit { queue: queue.name.clone(), limit, used, needed }
}

impl Engine {
    /// What is wrong with the gang's PodGroup or queue.
    fn declaration(&self, id: &GangId) -> Option<Cause> {
        let (gang, tree) = (&self.gangs[id], &self.queues.tree);
        let Some(name) = gang.queue() else { return Some(Cause::NoGroup) };
        if let Some(field) = gang.group.as_ref().and_then(|group| group.unsupported.clone()) {
            return Some(Cause::Unsupported { field });
        }
        let problem = |queue: &QueueName, problem| Cause::Queue { queue: queue.clone(), problem };
        let Some(leaf) = tree.leaf(name) else {
            let exists = tree.branches.iter().any(|branch| branch.queue.name == *name);
            return Some(problem(
                name,
                if exists { QueueProblem::NotLeaf } else { QueueProblem::Missing },
            ));
        };
        tree.path(leaf).map(|branch| &branch.queue).find_map(|queue| {
            let admits = |all: &Vec<String>| all.iter().any(|it| it == id.namespace());
            if queue.closed {
                Some(problem(&queue.name, QueueProblem::Closed))
            } else {
                let refuses = !queue.namespaces.as_ref().is_none_or(admits);
                refuses.then(|| problem(&queue.name, QueueProblem::Namespace))
            }
        })
    }

    /// The limit that a PodGroup would pass even in an empty queue.
    fn admission(&self, gang: &Gang) -> Option<Cause> {
        let (group, tree) = (gang.group.as_ref()?, &self.queues.tree);
        let mut queues = tree.path(tree.leaf(&group.queue)?).map(|branch| &branch.queue);
        let small =
            queues.find(|it| it.limit.iter().any(|(r, most)| group.min_resources.get(r) > most));
        small.map(|queue| over_limit(queue, &Resources::NONE, &group.min_resources))
    }

    /// Why too few of the gang's pending members may be placed.
    fn unready(&self, gang: &Gang) -> Cause {
        let entries = || gang.pods.iter().map(|uid| &self.pods[uid]);
        let pending = || entries().filter(|entry| entry.is_unbound());
        if let Some(field) = pending().find_map(|it| it.pod.constraints.unsupported.clone()) {
            return Cause::Unsupported { field };
        }
        let too_few = |role: Option<&RoleName>, needed: usize| {
            let members = entries().filter(|it| it.fills_slot() && !it.is_evicting());
            let (gated, present): (Vec<_>, Vec<_>) = members
                .filter(|entry| role.is_none_or(|role| entry.pod.role == *role))
                .partition(|entry| entry.pod.gated);
            let (present, gated) = (present.len(), gated.len());
            (present < needed).then(|| Cause::TooFew {
                role: role.cloned(),
                present,
                needed,
                gated,
            })
        };
        let mut roles = gang.group.iter().flat_map(|group| &group.role_min);
        if pending().all(|entry| entry.pod.gated) {
            return Cause::Gated;
        }
        too_few(None, gang.min())
            .or_else(|| roles.find_map(|(role, min)| too_few(Some(role), *min as usize)))
            .unwrap_or(Cause::Refused)
    }

    /// Seats the pods on the first nodes that take them, and says what stops the next one.
    fn shortage(&self, pods: &[Arc<Pod>]) -> Option<Cause> {
        let social = pods.len() > 1 && pods.iter().any(|pod| Filters::depends_on_pods(pod));
        let mut own = social.then(|| self.filters[Horizon::Later].clone());
        let mut seated: BTreeMap<&NodeName, Resources> = BTreeMap::new();
        let nodes: Vec<_> = self.nodes.all().collect();
        let mut from = 0;
        for (fit, pod) in pods.iter().enumerate() {
            let filters = own.as_ref().unwrap_or(&self.filters[Horizon::Later]);
            let obstacle = |(node, host): &(&Node, &Host)| {
                let taken =
                    |name| seated.get(&node.name).map(|it| it.get(name)).unwrap_or_default();
                let mut asked = pod.requests.positive();
                let lacks = asked.find(|(name, amount)| taken(name) + *amount > host.free(name));
                let lacks =
                    lacks.map(|(name, amount)| [(name.clone(), amount)].into_iter().collect());
                let misfit = |tried: Result<(), _>| tried.err().map(Obstacle::Misfit);
                misfit(filters.admits_alone(pod, node))
                    .or(lacks.map(Obstacle::Lacks))
                    .or_else(|| misfit(filters.admits(pod, node)))
            };
            let alike =
                |last: &Arc<Pod>| interchangeable(pod, last) && filters.repels_alike(pod, last);
            if !pods[..fit].last().is_some_and(alike) {
                from = 0;
            }
            let Some(at) = (from..nodes.len()).find(|at| obstacle(&nodes[*at]).is_none()) else {
                let mut counts: BTreeMap<Obstacle, usize> = BTreeMap::new();
                nodes
                    .iter()
                    .filter_map(obstacle)
                    .for_each(|it| *counts.entry(it).or_default() += 1);
                let mut obstacles = Vec::from_iter(counts);
                obstacles.sort_by_key(|(it, count)| (!it.is_everywhere(), Reverse(*count)));
                obstacles.truncate(MOST_OBSTACLES);
                return Some(Cause::NoRoom {
                    fit,
                    needed: pods.len(),
                    nodes: nodes.len(),
                    obstacles,
                });
            };
            from = at;
            *seated.entry(&nodes[at].0.name).or_default() += &pod.requests;
            own.iter_mut().for_each(|filters| filters.insert(pod, &nodes[at].0.name));
        }
        None
    }

    /// Those who hold most of a resource, in the cluster or under one queue.
    fn holders(&self, resource: &ResourceName, under: Option<&QueueName>) -> Vec<Holder> {
        let inside = |gang: &Gang| {
            under.is_none_or(|top| gang.queue().is_some_and(|queue| self.is_under(queue, top)))
        };
        let gangs = self.gangs.iter().filter(|(_, gang)| inside(gang));
        let ours =
            gangs.map(|(id, it)| (it.charge(Horizon::Later).get(resource), Some(id), it.queue()));
        let foreign = under.is_none().then(|| (self.nodes.foreign.get(resource), None, None));
        let mut all: Vec<_> = ours.chain(foreign).filter(|it| it.0 > Quantity::ZERO).collect();
        all.sort_by_key(|(amount, ..)| Reverse(*amount));
        let holder = |(amount, gang, queue): (_, Option<&GangId>, Option<&QueueName>)| Holder {
            gang: gang.cloned(),
            queue: queue.cloned(),
            holds: [(resource.clone(), amount)].into_iter().collect(),
        };
        all.into_iter().take(MOST_HOLDERS).map(holder).collect()
    }

    fn is_under(&self, queue: &QueueName, top: &QueueName) -> bool {
        let tree = &self.queues.tree;
        tree.leaf(queue).is_some_and(|leaf| tree.path(leaf).any(|it| it.queue.name == *top))
    }

    fn charged(&self, top: &QueueName) -> Resources {
        let accounts = self.queues.accounts.iter().filter(|(queue, _)| self.is_under(queue, top));
        accounts.map(|(_, account)| &account.charged[Horizon::Later]).sum()
    }
}
