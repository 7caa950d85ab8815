//! The devices that are left for some members, and the other claims that want them.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{
    DeviceClaim, DeviceRequest, DeviceSlice, DeviceSpec, GangId, Node, NodeName, Phase, Place, Pod,
    Text, Uid,
};

use super::search::{Alternative, Problem, Request, Solution};
use super::{Devices, Tables};
use crate::engine::cache::{Cache, Horizon, MemberSet, PodInfo};
use crate::engine::placement::Misfit;

/// When the members would have their devices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    /// At this horizon. What is free now must also leave enough for later.
    At(Horizon),
    /// The same, for a claim that has been made, and so counts on stuck pods' going.
    Claimed(Horizon),
    /// Once all of our other gangs have finished.
    Eventually,
}

/// A pod and its node.
type Located<'a> = (&'a Pod, &'a Node);

/// The devices, as they are for one set of members.
pub struct DeviceSupply<'a> {
    tables: &'a Tables,
    cache: &'a Cache,
    when: When,
    members: &'a MemberSet,
    /// The members' identities, if any of them needs devices.
    uids: foldhash::HashSet<&'a Uid>,
    /// The places that are held for the gang at the head of the line.
    hold: &'a [Place],
    /// A member's claim that is still allocated from a bind that never landed.
    stale: Option<&'a Text>,
}

/// The devices that one claim gets.
#[cfg(feature = "cluster")]
#[derive(Debug)]
pub struct Allocation {
    /// The claim's `namespace/name`.
    pub claim: Text,
    /// The alternative that each request takes, and its devices.
    pub requests: Vec<(DeviceRequest, Vec<Text>)>,
    /// What a node must meet to reach them all.
    pub nodes: Option<quiesce_api::NodeTerm>,
}

/// A claim that has no devices yet.
struct Want<'a> {
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    claim: Option<&'a Text>,
    shared: Option<&'a Text>,
    spec: &'a DeviceSpec,
    /// Those that all of its pods reach.
    slices: Vec<&'a DeviceSlice>,
    /// A pod is about to be bound with it, so it gets only devices that are free now.
    now: bool,
    /// A pod that stays uses it.
    later: bool,
}

/// Claims in order of precedence. The first `own` are those that are asked about.
#[derive(Default)]
struct Wants<'a> {
    all: Vec<Want<'a>>,
    own: usize,
    /// The position of each shared claim, while they are gathered.
    shared: BTreeMap<&'a Text, usize>,
}

impl<'a> DeviceSupply<'a> {
    pub fn new(
        devices: &'a Devices,
        cache: &'a Cache,
        members: &'a MemberSet,
        when: When,
        hold: &'a [Place],
    ) -> Self {
        let tables = devices.tables();
        let needy = || members.pods.iter().filter(|pod| !pod.constraints.devices.is_empty());
        let stale = needy().find_map(|pod| {
            let mut claims = pod.constraints.devices.iter().zip(&pod.device_claims);
            claims.find(|(need, claim)| need.shared.is_none() && tables.claims.contains_key(*claim))
        });
        let (uids, stale) = (needy().map(|pod| &pod.uid).collect(), stale.map(|(_, claim)| claim));
        Self { tables, cache, when, members, uids, hold, stale }
    }

    /// Whether some member needs devices.
    pub fn is_needed(&self) -> bool {
        !self.uids.is_empty()
    }

    /// Whether the devices that one member takes can be out of another's reach, or be lacking on
    /// another node. Then the first node that takes a member may be the wrong one.
    pub fn ties_nodes(&self) -> bool {
        let mut needs = self.members.pods.iter().flat_map(|pod| &pod.constraints.devices);
        self.is_needed()
            && (self.cache.nodes().has_networked_devices() || needs.any(|it| it.shared.is_some()))
    }

    /// Whether the members get their devices at these places, which are in the members' order.
    pub fn serves(&self, places: &[Place]) -> bool {
        if !self.is_needed() {
            return true;
        }
        let all = self.located(places);
        let alone = |pods: &[Located<'a>]| self.admits(pods, &[]).is_ok();
        if self.ties_nodes() {
            return alone(&all);
        }
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (pod, node) in all {
            by_node.entry(&node.name).or_default().push((pod, node));
        }
        by_node.values().all(|pods| alone(pods))
    }

    /// How many such pods, up to `most`, get their devices on the node, beside other members.
    pub fn capacity<'b>(&self, pod: Located<'b>, most: usize, beside: &[Located<'b>]) -> usize
    where
        'a: 'b,
    {
        let fit = |count: usize| self.admits(&vec![pod; count], beside).is_ok();
        if most == 0 || !fit(1) {
            return 0;
        }
        let (mut fits, mut fails) = (1, most + 1);
        while fails - fits > 1 {
            let count = fits.midpoint(fails);
            *(if fit(count) { &mut fits } else { &mut fails }) = count;
        }
        fits
    }

    /// Whether some members get their devices, beside others that have been given a node.
    pub fn admits(&self, pods: &[Located], beside: &[Located]) -> Result<(), Misfit> {
        if !self.is_needed() {
            return Ok(());
        }
        let wants = self.wants(pods, beside)?;
        self.solve(&wants, Horizon::Later)?;
        // Pods that are leaving take their devices until they are gone.
        if self.is_now() && wants.all.iter().any(|want| !want.later) {
            self.solve(&wants, Horizon::Now)?;
        }
        Ok(())
    }

    /// Devices for the members' claims that have none, which leave enough for all other claims.
    #[cfg(feature = "cluster")]
    pub fn allocate(&self, places: &[Place]) -> Result<Vec<Allocation>, Misfit> {
        let wants = self.wants(&self.located(places), &[])?;
        let (problem, solution) = self.solve(&wants, Horizon::Later)?;
        let mut solution = solution.into_iter();
        let allocation = |want: &Want| {
            let chosen =
                |(alternatives, (at, devices)): (&Vec<DeviceRequest>, (usize, Vec<usize>))| {
                    let ids = devices.into_iter().map(|it| problem.devices[it].id.clone());
                    (alternatives[at].clone(), ids.collect::<Vec<_>>())
                };
            let requests: Vec<_> =
                want.spec.requests.iter().zip(&mut solution).map(chosen).collect();
            let is_given = |id: &Text| requests.iter().any(|(_, ids)| ids.contains(id));
            let used = want.slices.iter().filter(|it| it.devices.iter().any(|it| is_given(&it.id)));
            let nodes = reaching_all(used.copied().collect());
            Some(Allocation { claim: want.claim?.clone(), requests, nodes })
        };
        Ok(wants.all[..wants.own].iter().filter_map(allocation).collect())
    }

    fn located(&self, places: &[Place]) -> Vec<Located<'a>> {
        let nodes = places.iter().map(|place| self.cache.nodes().get(&place.node));
        let pairs = self.members.pods.iter().zip(nodes);
        pairs.filter_map(|(pod, node)| Some((&**pod, node?.0))).collect()
    }

    fn is_now(&self) -> bool {
        matches!(self.when, When::At(Horizon::Now) | When::Claimed(Horizon::Now))
    }
}

/// Who has what.
impl DeviceSupply<'_> {
    /// Whether a pod with room will still have it.
    fn stays(&self, info: &PodInfo) -> bool {
        let pod = &info.pod;
        let is_stuck = pod.stuck && pod.terminating && pod.phase == Phase::Active;
        let is_fellow = |id: &GangId| *id == self.members.gang && !self.cache.gang(id).is_solo();
        match self.when {
            When::At(_) => is_stuck || info.stays(),
            When::Claimed(_) => info.stays(),
            When::Eventually => {
                let runs_on = |id| is_fellow(id) && info.claim().is_none();
                is_stuck || info.stays() && pod.gang().is_none_or(runs_on)
            }
        }
    }

    /// Whether a claim will still have its devices. Our own reservation for a pod that is neither
    /// bound nor being bound is taken back.
    fn lasts(&self, claim: &DeviceClaim) -> bool {
        let users = claim.users.iter().chain(self.tables.sharers.of(&claim.name).map(|it| &it.0));
        let keeps = |info: &PodInfo| {
            self.stays(info) && (info.pod.gang().is_none() || info.node(Horizon::Now).is_some())
        };
        claim.kept || users.filter_map(|uid| self.cache.pods().get(uid)).any(keeps)
    }

    fn is_free(&self, device: &Text, now: bool) -> bool {
        self.tables.holders.of(device).all(|it| !now && !self.lasts(&self.tables.claims[it]))
    }

    /// Whether a member can use those of its claims that have devices.
    fn joins(&self, (pod, node): Located, others: &[&Pod]) -> Result<(), Misfit> {
        let is_leaving = |claim: &Text| Misfit::DevicesReturning(claim.clone());
        if let Some(claim) = self.stale.filter(|_| self.is_now()) {
            return Err(is_leaving(claim));
        }
        for name in pod.constraints.devices.iter().filter_map(|need| need.shared.as_ref()) {
            let mut users = BTreeSet::new();
            match self.tables.claims.get(name) {
                Some(claim) if self.lasts(claim) => {
                    if !claim.nodes.iter().all(|terms| terms.iter().any(|it| it.matches(node))) {
                        return Err(Misfit::DevicesElsewhere(name.clone()));
                    }
                    users.extend(&claim.users);
                }
                // A claimant may count on these devices, so the claim is not revived.
                Some(_) if self.is_now() => return Err(is_leaving(name)),
                _ => {}
            }
            users.extend(self.tables.sharers.of(name).map(|it| &it.0));
            let stays = |uid| self.cache.pods().get(uid).is_some_and(|info| self.stays(info));
            users.retain(|uid| !self.uids.contains(*uid) && (self.is_now() || stays(*uid)));
            if users.len() + others.iter().filter(|it| uses(it, name)).count()
                > DeviceClaim::MOST_USERS
            {
                return Err(Misfit::DeviceClaimFull(name.clone()));
            }
        }
        Ok(())
    }
}

/// Who wants what.
impl<'a> DeviceSupply<'a> {
    /// The unallocated claims of the pods, and those of other pods that want the same slices.
    fn wants<'b>(&self, pods: &[Located<'b>], beside: &[Located<'b>]) -> Result<Wants<'b>, Misfit>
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

    /// The solution begins with the requests of the claims that are asked about.
    fn solve<'b>(
        &self,
        wants: &Wants<'b>,
        horizon: Horizon,
    ) -> Result<(Problem<'b>, Solution), Misfit> {
        let (mut problem, mut offsets) = (Problem::default(), BTreeMap::new());
        let mut obstacle = None;
        let counts = |(_, it): &(_, &Want)| if horizon == Horizon::Now { it.now } else { it.later };
        for (claim, want) in wants.all.iter().enumerate().filter(counts) {
            let first = problem.constraints.len();
            problem.constraints.extend(want.spec.matches.iter().map(|it| &it.attribute));
            for requests in &want.spec.requests {
                let mut alternatives = Vec::new();
                for request in requests {
                    let mut found = self.candidates(want, request, &mut problem, &mut offsets);
                    match found.obstacle.take().filter(|_| claim < wants.own) {
                        Some(fails @ Misfit::SelectorFails(_)) => return Err(fails),
                        other => obstacle = obstacle.or(other),
                    }
                    let applying = want.spec.matches.iter().zip(first..);
                    let applying = applying.filter(|(it, _)| request.is_among(&it.requests));
                    alternatives.push(Alternative {
                        candidates: found.free,
                        count: request.count.map_or(found.all.max(1), |it| it as usize),
                        constraints: applying.map(|(_, at)| at).collect(),
                    });
                }
                problem.requests.push(Request { claim, alternatives });
            }
        }
        match problem.solve() {
            Some(solution) => Ok((problem, solution)),
            None => Err(obstacle.unwrap_or(Misfit::NoDevices)),
        }
    }

    /// Enters the slices that it looks at into the problem. `offsets` says where each begins.
    fn candidates<'b>(
        &self,
        want: &Want<'b>,
        request: &DeviceRequest,
        problem: &mut Problem<'b>,
        offsets: &mut BTreeMap<&'b Text, usize>,
    ) -> Candidates {
        let mut found = Candidates::default();
        for slice in want.slices.iter().filter(|slice| has_class(slice, request)) {
            let offset = *offsets.entry(&slice.name).or_insert_with(|| {
                problem.devices.extend(&slice.devices);
                problem.devices.len() - slice.devices.len()
            });
            let verdicts: Vec<_> = request.selectors.iter().map(|it| slice.select(it)).collect();
            for (at, device) in slice.devices.iter().enumerate() {
                match verdicts.iter().map(|all| &all[at]).find(|it| **it != Ok(true)) {
                    _ if !device.classes.contains(&request.class) => continue,
                    Some(Err(cause)) => found.obstacle = Some(Misfit::SelectorFails(cause.clone())),
                    Some(Ok(_)) => continue,
                    None if slice.incomplete => {
                        _ = found.obstacle.get_or_insert(Misfit::PoolIncomplete)
                    }
                    None => match &device.unsupported {
                        Some(field) => {
                            found.obstacle.get_or_insert(Misfit::DeviceUnsupported(field.clone()));
                        }
                        None if self.is_free(&device.id, want.now) => found.free.push(offset + at),
                        None => {}
                    },
                }
                found.all += 1;
            }
        }
        // Nobody knows what all of a pool's devices are while some of its slices are missing.
        if request.count.is_none() && want.slices.iter().any(|slice| slice.incomplete) {
            found.free.clear();
            found.obstacle.get_or_insert(Misfit::PoolIncomplete);
        }
        found
    }
}

/// The devices that a request selects.
#[derive(Default)]
struct Candidates {
    all: usize,
    /// Those that it can have.
    free: Vec<usize>,
    /// What else keeps it from one than that it is taken.
    obstacle: Option<Misfit>,
}

fn uses(pod: &Pod, claim: &Text) -> bool {
    pod.constraints.devices.iter().any(|need| need.shared.as_ref() == Some(claim))
}

fn has_class(slice: &DeviceSlice, request: &DeviceRequest) -> bool {
    slice.devices.iter().any(|device| device.classes.contains(&request.class))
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

/// What a node must meet to reach all of these slices.
#[cfg(feature = "cluster")]
fn reaching_all(slices: Vec<&DeviceSlice>) -> Option<quiesce_api::NodeTerm> {
    if let Some(local) = slices.iter().find(|slice| !slice.networked) {
        return local.nodes.clone();
    }
    slices.iter().filter_map(|slice| slice.nodes.clone()).reduce(|mut all, term| {
        for (all, more) in [(&mut all.labels, term.labels), (&mut all.fields, term.fields)] {
            all.0.extend(more.0);
            all.0.sort();
            all.0.dedup();
        }
        all
    })
}
