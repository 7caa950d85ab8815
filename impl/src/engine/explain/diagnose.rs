//! Finding the one cause that binds, by asking what a start asks and in the same order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use quiesce_api::{
    Constraints, GangId, Node, NodeName, Pod, Quantity, QueueName, ResourceName, Resources,
    RoleName, Topology,
};

use super::cause::{Cause, Holder, Obstacle, QueueProblem};
use crate::Engine;
use crate::engine::entry::Horizon;
use crate::engine::filter::Filters;
use crate::engine::gang::Gang;
use crate::engine::line::Allowance;
use crate::engine::nodes::Host;
use crate::engine::pack::{Party, Room, interchangeable};
use crate::engine::queues::Promises;
use crate::engine::rank::Rank;
use crate::engine::standing::Standings;

/// An explanation has to fit into an Event, which holds 1,024 bytes.
const MOST_HOLDERS: usize = 3;
const MOST_OBSTACLES: usize = 6;

/// What pods ask of nodes.
type Shape = Vec<(Resources, Arc<Constraints>, Topology)>;

/// Finds what room gangs lack, and remembers what is the same for many of them.
pub(super) struct Diagnosis<'a> {
    engine: &'a Engine,
    /// What is charged under each branch.
    charged: Vec<Resources>,
    holder: Option<GangId>,
    shortages: HashMap<Shape, Option<Cause>>,
    packs: HashMap<Shape, bool>,
    /// Packing updates indexes, so it is done in a copy.
    copy: Option<Engine>,
    standings: Standings,
}

impl<'a> Diagnosis<'a> {
    pub fn of(engine: &'a Engine) -> Self {
        let tree = &engine.queues.tree;
        let mut charged = vec![Resources::NONE; tree.branches.len()];
        for (queue, account) in &engine.queues.accounts {
            for at in &tree.branches[tree.home(queue)].path {
                charged[*at] += &account.charged[Horizon::Later];
            }
        }
        let holder = engine.holder().map(|rank| rank.gang);
        Self {
            engine,
            charged,
            holder,
            shortages: HashMap::new(),
            packs: HashMap::new(),
            copy: None,
            standings: Standings::default(),
        }
    }

    pub fn charged(&self, branch: usize) -> &Resources {
        &self.charged[branch]
    }

    /// What keeps pods that their limits admit from starting together.
    pub fn room(&mut self, rank: &Rank, pods: &[Arc<Pod>]) -> Cause {
        let (engine, id) = (self.engine, &rank.gang);
        let needed = pods.iter().map(|pod| &pod.requests).sum();
        let kept = match &self.holder {
            _ if engine.takes_reserved(id, &needed, Some(Horizon::Later), Promises::Counted) => {
                Some(Cause::Reserved { needed })
            }
            Some(gang) if gang != id => Some(Cause::Behind { gang: gang.clone() }),
            _ => None,
        };
        let (shape, no_domain) = (self.shape(pods), no_domain(pods));
        if let Some(cause) = recall(&mut self.shortages, shape.clone(), || engine.shortage(pods)) {
            // First fit can fail for unequal members that do fit, and wait for something else.
            let unequal = pods.iter().any(|pod| !interchangeable(pod, &pods[0]));
            let in_doubt = unequal && (kept.is_some() || no_domain.is_some());
            if !(in_doubt && self.packs_anywhere(pods)) {
                return cause;
            }
        }
        // Members that run have chosen their domains.
        let shape = shape.filter(|_| engine.gangs[id].seated[Horizon::Later] == 0);
        let cause = no_domain.filter(|_| !self.packs(pods, shape));
        cause.or_else(|| self.line(rank, pods)).or(kept).unwrap_or(Cause::Leaving)
    }

    /// The gang ahead of the pods for which quota is kept.
    fn line(&mut self, rank: &Rank, pods: &[Arc<Pod>]) -> Option<Cause> {
        let tree = &self.engine.queues.tree;
        tree.lines(self.engine.open_leaf(&rank.gang)?).next()?;
        let copy = self.copy.get_or_insert_with(|| self.engine.clone());
        let mut party = Party::new(pods.to_vec(), false);
        party.terms = copy.terms(&mut self.standings, rank, &party.size);
        let Allowance { top, head, .. } = copy.overtaken(&rank.gang, &party)?;
        Some(match tree.branches.get(*top).map(|branch| &branch.queue) {
            Some(queue) => Cause::Queued {
                queue: queue.name.clone(),
                limit: queue.limit.clone(),
                needed: party.size.clone(),
                gang: Some(head.clone()),
            },
            None => Cause::Behind { gang: head.clone() },
        })
    }

    /// Nothing, if labels may tell pods apart.
    fn shape(&self, pods: &[Arc<Pod>]) -> Option<Shape> {
        let social = pods.iter().any(|pod| Filters::depends_on_pods(pod));
        let asks =
            |it: &Arc<Pod>| (it.requests.clone(), it.constraints.clone(), it.topology.clone());
        (!social && !self.engine.filters[Horizon::Later].repels())
            .then(|| pods.iter().map(asks).collect())
    }

    fn packs(&mut self, pods: &[Arc<Pod>], shape: Option<Shape>) -> bool {
        recall(&mut self.packs, shape, || {
            let copy = self.copy.get_or_insert_with(|| self.engine.clone());
            copy.pack(&Party::new(pods.to_vec(), false), Room::Freeing).is_some()
        })
    }

    fn packs_anywhere(&mut self, pods: &[Arc<Pod>]) -> bool {
        let free = |pod: &Arc<Pod>| Pod { topology: Topology::default(), ..Pod::clone(pod) };
        let pods: Vec<_> = pods.iter().map(free).map(Arc::new).collect();
        self.packs(&pods, self.shape(&pods))
    }
}

/// Without a shape, the answer holds for one gang only.
fn recall<T: Clone>(
    known: &mut HashMap<Shape, T>,
    shape: Option<Shape>,
    ask: impl FnOnce() -> T,
) -> T {
    match shape {
        Some(shape) => known.entry(shape).or_insert_with(ask).clone(),
        None => ask(),
    }
}

/// The cause if the pods' required domains have no room; nothing if they require none.
fn no_domain(pods: &[Arc<Pod>]) -> Option<Cause> {
    let mut sets = BTreeMap::<_, usize>::new();
    for topology in pods.iter().map(|pod| &pod.topology) {
        let Some(label) = &topology.required else { continue };
        *sets.entry((label, &topology.set)).or_default() += 1;
    }
    let ((label, _), needed) = sets.first_key_value()?;
    Some(match sets.len() {
        1 => Cause::NoDomain { label: (*label).clone(), needed: *needed },
        sets => Cause::NoDomains { sets },
    })
}

/// The cause, in terms of one resource that passes the limit.
pub(super) fn over_limit(
    queue: &quiesce_api::Queue,
    used: &Resources,
    needed: &Resources,
) -> Cause {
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
    pub(super) fn declaration(&self, id: &GangId) -> Option<Cause> {
        let (gang, tree) = (&self.gangs[id], &self.queues.tree);
        let Some(name) = gang.queue() else { return Some(Cause::NoGroup) };
        if let Some(field) = gang.group.as_ref().and_then(|group| group.unsupported.clone()) {
            return Some(Cause::Unsupported { field });
        }
        if gang.lost_a_member() {
            return None;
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

    /// Why too few of the gang's pending members may be placed.
    pub(super) fn unready(&self, gang: &Gang) -> Cause {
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
    pub(super) fn shortage(&self, pods: &[Arc<Pod>]) -> Option<Cause> {
        let social = pods.len() > 1 && pods.iter().any(|pod| Filters::depends_on_pods(pod));
        let mut own = social.then(|| self.filters[Horizon::Later].clone());
        let mut seated: BTreeMap<&NodeName, Resources> = BTreeMap::new();
        let nodes: Vec<_> = self.nodes.all().collect();
        // The nodes before `from` did not take the last pod, and those before `full` lack its room.
        let (mut from, mut full) = (0, 0);
        for (fit, pod) in pods.iter().enumerate() {
            let filters = own.as_ref().unwrap_or(&self.filters[Horizon::Later]);
            let lacks = |(node, host): &(&Node, &Host)| {
                let taken =
                    |name| seated.get(&node.name).map(|it| it.get(name)).unwrap_or_default();
                let mut asked = pod.requests.positive();
                asked.find(|(name, amount)| taken(name) + *amount > host.free(name))
            };
            let obstacle = |seat @ (node, _): &(&Node, &Host)| {
                let lacks = lacks(seat)
                    .map(|(name, amount)| [(name.clone(), amount)].into_iter().collect());
                let misfit = |tried: Result<(), _>| tried.err().map(Obstacle::Misfit);
                misfit(filters.admits_alone(pod, node))
                    .or(lacks.map(Obstacle::Lacks))
                    .or_else(|| misfit(filters.admits(pod, node)))
            };
            let alike =
                |last: &Arc<Pod>| interchangeable(pod, last) && filters.repels_alike(pod, last);
            if pods[..fit].last().is_some_and(|last| last.requests != pod.requests) {
                full = 0;
            }
            full += nodes[full..].iter().take_while(|seat| lacks(seat).is_some()).count();
            if !pods[..fit].last().is_some_and(alike) {
                from = full;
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
    pub(super) fn holders(
        &self,
        resource: &ResourceName,
        under: Option<&QueueName>,
    ) -> Vec<Holder> {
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
        tree.path(tree.home(queue)).any(|it| it.queue.name == *top)
    }
}
