//! Finding the one cause that binds, by asking what a start asks and in the same order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use quiesce_api::{
    Constraints, GangId, Node, NodeName, Pod, Quantity, QueueName, ResourceName, Resources,
    RoleName, Text, Topology,
};

use super::cause::{Cause, Holder, Obstacle, QueueProblem};
use super::view::{Scratch, View};
use crate::engine::cache::{Gang, Horizon, Incomplete, MemberSet, NodeInfo, depends_on_pods};
use crate::engine::placement::{When, interchangeable};
use crate::engine::queue::{Allowance, Packing, Promises, Rank};

/// An explanation has to fit into an Event, which holds 1,024 bytes.
const MOST_HOLDERS: usize = 3;
const MOST_OBSTACLES: usize = 6;

/// Each member's labels are tried on each member's terms, so that is done for few.
const MOST_CONSTRAINTS: usize = 8;

/// What pods ask of nodes.
type Shape = Vec<Asks>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Asks {
    requests: Resources,
    constraints: Arc<Constraints>,
    topology: Topology,
    /// Spread counts the pods of one namespace.
    namespace: Option<Text>,
    /// Labels matter only by the terms that select them: those of the members and of placed pods.
    selected: Vec<bool>,
}

/// Finds what room gangs lack, and remembers what is the same for many of them.
pub(super) struct Diagnosis<'a> {
    view: View<'a>,
    /// What is charged under each branch.
    charged: Vec<Resources>,
    holder: Option<GangId>,
    /// Some pod is leaving, or has left a place that is kept for its replacement.
    has_leavers: bool,
    shortages: HashMap<Shape, Option<Cause>>,
    packs: HashMap<Shape, bool>,
    scratch: Option<Scratch>,
}

impl<'a> Diagnosis<'a> {
    pub fn of(view: View<'a>) -> Self {
        let tree = view.tree();
        let mut charged = vec![Resources::NONE; tree.branches.len()];
        for (queue, usage) in view.quota().usage() {
            for at in &tree.branches[tree.charged_leaf(queue)].path {
                charged[*at] += &usage.charged[Horizon::Later];
            }
        }
        let holder = view.hold.holder(view.cache).map(|rank| rank.gang);
        Self {
            view,
            charged,
            holder,
            has_leavers: view.cache.has_vacated_places()
                || view.cache.pods().values().any(|info| info.is_leaving()),
            shortages: HashMap::new(),
            packs: HashMap::new(),
            scratch: None,
        }
    }

    pub fn charged(&self, branch: usize) -> &Resources {
        &self.charged[branch]
    }

    /// What keeps pods that their limits admit from starting together.
    pub fn room(&mut self, rank: &Rank, pods: &[Arc<Pod>]) -> Cause {
        let (view, id) = (self.view, &rank.gang);
        let alone = pods.len();
        let pods = &match view.cache.rest_of_subgroups(view.cache.gang(id), pods) {
            Ok(rest) => [pods, &rest].concat(),
            Err(Incomplete { subgroup, present }) => {
                let (role, needed) = (RoleName::new(subgroup.name), subgroup.size as usize);
                return Cause::TooFew { role: Some(role), present, needed, gated: 0 };
            }
        };
        let members = MemberSet::new(id, pods.clone());
        if pods.len() > alone
            && let Some(at) = view.quota().exceeded_limit(&members, Horizon::Later)
        {
            return over_limit(&view.tree().branches[at].queue, &self.charged[at], &members.size);
        }
        let pools = view.cache.in_each_pool(&members);
        if let Some(cause) = self.pool_limit(&pools) {
            return cause;
        }
        let kept = match &self.holder {
            _ if view.quota().takes_reserved(&members, Some(Horizon::Later), Promises::Counted) => {
                Some(Cause::Reserved { needed: members.size.clone() })
            }
            Some(gang) if gang != id => Some(Cause::Behind { gang: gang.clone() }),
            _ => None,
        };
        let (shape, no_domain) = (self.shape(pods), no_domain(pods));
        if let Some(cause) = recall(&mut self.shortages, shape.clone(), || view.shortage(pods)) {
            // First fit can fail for unequal members that do fit, and wait for something else.
            let unequal = pods.iter().any(|pod| !interchangeable(pod, &pods[0]));
            let in_doubt = unequal && (kept.is_some() || no_domain.is_some());
            if !(in_doubt && self.packs_anywhere(&members)) {
                return cause;
            }
        }
        // Members that run have chosen their domains.
        let shape = shape.filter(|_| view.cache.gang(id).on_nodes[Horizon::Later] == 0);
        let cause = no_domain.filter(|_| !self.packs(&members, shape));
        if let Some(cause) = cause {
            return cause;
        }
        let members = if pools.is_empty() { Ok(members) } else { self.pool_with_room(pools) };
        let cause =
            members.map_or_else(Some, |it| self.line(&rank.clone().in_pool(it.pool_id()), &it));
        cause.or(kept).unwrap_or(if self.has_leavers { Cause::Leaving } else { Cause::Unhindered })
    }

    /// The limit that stops some members, if one does in every pool that could ever hold them.
    fn pool_limit(&mut self, pools: &[MemberSet]) -> Option<Cause> {
        let view = self.view;
        let limit = |members: &MemberSet| view.quota().exceeded_limit(members, Horizon::Later);
        pools.iter().find_map(limit)?;
        let placement = &mut self.scratch.get_or_insert_with(|| view.scratch()).placement;
        let possible = pools.iter().filter(|it| placement.fits_eventually(view.cache, it));
        let limits: Option<Vec<_>> = possible.map(|it| Some((limit(it)?, it))).collect();
        let (at, members) = *limits?.first()?;
        Some(over_limit(&view.tree().branches[at].queue, &self.charged[at], &members.charge()))
    }

    /// The members in a pool that has room for them, and whose limits admit them.
    fn pool_with_room(&mut self, pools: Vec<MemberSet>) -> Result<MemberSet, Cause> {
        let (view, needed) = (self.view, pools[0].pods.len());
        let placement = &mut self.scratch.get_or_insert_with(|| view.scratch()).placement;
        let has_room = |members: &MemberSet| {
            view.quota().exceeded_limit(members, Horizon::Later).is_none()
                && placement.fits_soon(view.cache, members)
        };
        pools.into_iter().find(has_room).ok_or(Cause::NoPool { needed })
    }

    /// The gang ahead of the pods for which quota is kept.
    fn line(&mut self, rank: &Rank, members: &MemberSet) -> Option<Cause> {
        let tree = self.view.tree();
        tree.lines(self.view.quota().open_leaf(&rank.gang)?).next()?;
        let Scratch { queues, placement, lines } =
            self.scratch.get_or_insert_with(|| self.view.scratch());
        let owed = queues.owed_to_others(self.view.cache, lines, placement, rank, members);
        let Allowance { top, head, .. } = self.view.quota().exceeded_allowance(members, &owed)?;
        Some(match tree.branches.get(*top).map(|branch| &branch.queue) {
            Some(queue) => Cause::Queued {
                queue: queue.name.clone(),
                limit: queue.limit.clone(),
                needed: members.size.clone(),
                gang: Some(head.clone()),
            },
            None => Cause::Behind { gang: head.clone() },
        })
    }

    /// Nothing, if the pods have too many terms of their own.
    fn shape(&self, pods: &[Arc<Pod>]) -> Option<Shape> {
        let filters = self.view.filters();
        let inter_pod = pods.iter().filter(|pod| depends_on_pods(pod));
        let mut own: Vec<&Constraints> = inter_pod.map(|pod| &*pod.constraints).collect();
        own.dedup();
        if own.len() > MOST_CONSTRAINTS {
            return None;
        }
        let asks = |pod: &Arc<Pod>| {
            let terms = own.iter().flat_map(|it| it.affinity.iter().chain(&it.anti_affinity));
            let terms = terms.chain(filters.repelling_terms()).map(|it| filters.selects(it, pod));
            let spreads =
                own.iter().flat_map(|it| &it.spread).filter_map(|it| it.selector.as_ref());
            Asks {
                requests: pod.requests.clone(),
                constraints: pod.constraints.clone(),
                topology: pod.topology.clone(),
                namespace: (!own.is_empty()).then(|| pod.name.namespace().into()),
                selected: terms.chain(spreads.map(|it| it.matches(&pod.labels))).collect(),
            }
        };
        Some(pods.iter().map(asks).collect())
    }

    fn packs(&mut self, members: &MemberSet, shape: Option<Shape>) -> bool {
        recall(&mut self.packs, shape, || {
            let scratch = self.scratch.get_or_insert_with(|| self.view.scratch());
            scratch.placement.fits_soon(self.view.cache, members)
        })
    }

    fn packs_anywhere(&mut self, members: &MemberSet) -> bool {
        let free = |pod: &Arc<Pod>| Pod { topology: Topology::default(), ..Pod::clone(pod) };
        let members =
            MemberSet::new(&members.gang, members.pods.iter().map(free).map(Arc::new).collect());
        self.packs(&members, self.shape(&members.pods))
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
    for domain in pods.iter().flat_map(|pod| pod.topology.required_domains()) {
        *sets.entry(domain).or_default() += 1;
    }
    let (domain, needed) = sets.first_key_value()?;
    Some(match sets.len() {
        1 => Cause::NoDomain { label: domain.label.clone(), needed: *needed },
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

impl View<'_> {
    /// What is wrong with the gang's PodGroup or queue.
    pub(super) fn declaration(self, id: &GangId) -> Option<Cause> {
        let (gang, tree) = (self.cache.gang(id), self.tree());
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
    pub(super) fn unready(self, gang: &Gang) -> Cause {
        let infos = || gang.pods.iter().map(|uid| self.cache.pod(uid));
        let pending = || infos().filter(|info| info.is_unbound());
        if let Some(field) = pending().find_map(|it| it.pod.constraints.unsupported.clone()) {
            return Cause::Unsupported { field };
        }
        let too_few = |role: Option<&RoleName>, needed: usize| {
            let members = infos().filter(|it| it.fills_slot() && !it.is_evicting());
            let (gated, present): (Vec<_>, Vec<_>) = members
                .filter(|info| role.is_none_or(|role| info.pod.role == *role))
                .partition(|info| info.pod.gated);
            let (present, gated) = (present.len(), gated.len());
            (present < needed).then(|| Cause::TooFew {
                role: role.cloned(),
                present,
                needed,
                gated,
            })
        };
        let mut roles = gang.group.iter().flat_map(|group| &group.role_min);
        if pending().all(|info| info.pod.gated) {
            return Cause::Gated;
        }
        too_few(None, gang.min())
            .or_else(|| roles.find_map(|(role, min)| too_few(Some(role), *min as usize)))
            .unwrap_or(Cause::Refused)
    }

    /// Puts the pods on the first nodes that take them, and says what stops the next one. For
    /// unequal members, fewer may fit that way than in the best packing.
    pub(super) fn shortage(self, pods: &[Arc<Pod>]) -> Option<Cause> {
        let is_inter_pod = pods.len() > 1 && pods.iter().any(|pod| depends_on_pods(pod));
        let mut own = is_inter_pod.then(|| self.filters().clone());
        let mut tried: BTreeMap<&NodeName, Resources> = BTreeMap::new();
        let nodes: Vec<_> = self.cache.nodes().all().collect();
        let gang = pods.first().and_then(|pod| pod.gang()).cloned().unwrap_or_default();
        let (members, mut placed) = (MemberSet::new(&gang, pods.to_vec()), Vec::new());
        let devices = self.placement.devices(self.cache, &members, When::At(Horizon::Later));
        // The nodes before `from` did not take the last pod, and those before `full` lack its room.
        let (mut from, mut full) = (0, 0);
        for (fit, pod) in pods.iter().enumerate() {
            let filters = own.as_ref().unwrap_or(self.filters());
            let lacks = |(node, info): &(&Node, &NodeInfo)| {
                let taken = |name| tried.get(&node.name).map(|it| it.get(name)).unwrap_or_default();
                let mut asked = pod.requests.positive();
                asked.find(|(name, amount)| taken(name) + *amount > info.free(name))
            };
            let obstacle = |pair @ (node, _): &(&Node, &NodeInfo)| {
                let lacks = lacks(pair)
                    .map(|(name, amount)| [(name.clone(), amount)].into_iter().collect());
                let misfit = |tried: Result<(), _>| tried.err().map(Obstacle::Misfit);
                misfit(filters.admits_alone(pod, node))
                    .or(lacks.map(Obstacle::Lacks))
                    .or_else(|| misfit(filters.admits(pod, node)))
                    .or_else(|| misfit(devices.admits(&[(pod, node)], &placed)))
            };
            let alike =
                |last: &Arc<Pod>| interchangeable(pod, last) && filters.repels_alike(pod, last);
            if pods[..fit].last().is_some_and(|last| last.requests != pod.requests) {
                full = 0;
            }
            full += nodes[full..].iter().take_while(|pair| lacks(pair).is_some()).count();
            if !pods[..fit].last().is_some_and(alike) {
                from = full;
            }
            let Some(at) = (from..nodes.len()).find(|at| obstacle(&nodes[*at]).is_none()) else {
                let mut counts: BTreeMap<Obstacle, usize> = BTreeMap::new();
                for found in nodes.iter().filter_map(obstacle) {
                    *counts.entry(found).or_default() += 1;
                }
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
            placed.push((&**pod, nodes[at].0));
            *tried.entry(&nodes[at].0.name).or_default() += &pod.requests;
            if let Some(filters) = &mut own {
                filters.insert(pod, &nodes[at].0.name);
            }
        }
        None
    }

    /// Those who hold most of a resource, in the cluster or under one queue.
    pub(super) fn holders(self, resource: &ResourceName, under: Option<&QueueName>) -> Vec<Holder> {
        let inside = |gang: &Gang| {
            under.is_none_or(|top| gang.queue().is_some_and(|queue| self.is_under(queue, top)))
        };
        let gangs = self.cache.gangs().iter().filter(|(_, gang)| inside(gang));
        let ours =
            gangs.map(|(id, it)| (it.charge(Horizon::Later).get(resource), Some(id), it.queue()));
        let foreign =
            under.is_none().then(|| (self.cache.nodes().foreign().get(resource), None, None));
        let mut all: Vec<_> = ours.chain(foreign).filter(|it| it.0 > Quantity::ZERO).collect();
        all.sort_by_key(|(amount, id, _)| (Reverse(*amount), id.is_none(), *id));
        let holder = |(amount, gang, queue): (_, Option<&GangId>, Option<&QueueName>)| Holder {
            gang: gang.cloned(),
            queue: queue.cloned(),
            holds: [(resource.clone(), amount)].into_iter().collect(),
        };
        all.into_iter().take(MOST_HOLDERS).map(holder).collect()
    }

    fn is_under(self, queue: &QueueName, top: &QueueName) -> bool {
        let tree = self.tree();
        tree.path(tree.charged_leaf(queue)).any(|it| it.queue.name == *top)
    }
}
