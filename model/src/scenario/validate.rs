//! Reading a scenario, and refusing one that makes no sense.

use std::fmt::Display;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use quiesce_api::{NodeName, Queue};

use super::{Change, GangKind, GangSpec, Scenario};

/// The most nodes, queues, gangs, pods or changes in one scenario.
const MOST_OF_EACH: usize = 50_000;

/// Why a scenario cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct ScenarioError {
    /// The line at fault, if the scenario was read from text and one line is.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

fn require(holds: bool, cause: impl FnOnce() -> String) -> Result<(), ScenarioError> {
    if holds { Ok(()) } else { Err(ScenarioError { line: None, cause: cause() }) }
}

fn validate_queue(queue: &Queue) -> Result<(), ScenarioError> {
    let fault = queue.pool_fault();
    require(fault.is_none(), || format!("queue `{}`: {}", queue.name, fault.unwrap_or_default()))
}

/// The names of one kind of thing in a scenario.
struct Names<'a, T> {
    kind: &'static str,
    names: HashSet<&'a T>,
}

impl<'a, T: Eq + Hash + Display> Names<'a, T> {
    fn of(kind: &'static str, names: impl Iterator<Item = &'a T>) -> Result<Self, ScenarioError> {
        let mut seen = HashSet::default();
        for name in names {
            require(!name.to_string().is_empty(), || format!("a {kind} has no name"))?;
            require(seen.insert(name), || format!("there are two {kind}s named `{name}`"))?;
        }
        require(seen.len() <= MOST_OF_EACH, || format!("more than {MOST_OF_EACH} {kind}s"))?;
        Ok(Self { kind, names: seen })
    }

    fn has(&self, name: &T) -> Result<(), ScenarioError> {
        require(self.names.contains(name), || format!("there is no {} `{name}`", self.kind))
    }
}

impl Scenario {
    /// Reads a scenario from YAML or JSON, and validates it.
    pub fn parse(text: &str) -> Result<Self, ScenarioError> {
        let scenario: Self = serde_saphyr::from_str(text).map_err(|error| ScenarioError {
            line: error.location().map(|location| location.line()),
            cause: match error.budget_breach() {
                Some(_) => {
                    "the scenario is past its limits: the file is too large, or nested too deeply"
                        .into()
                }
                None => error.without_snippet().to_string(),
            },
        })?;
        scenario.validate()?;
        Ok(scenario)
    }

    /// Checks the version, the sizes, and that every name refers to something.
    pub fn validate(&self) -> Result<(), ScenarioError> {
        require(self.version == Self::VERSION, || {
            format!("this release reads scenario version {}, not {}", Self::VERSION, self.version)
        })?;
        let nodes = Names::of("node", self.nodes.iter().map(|node| &node.name))?;
        let gangs = Names::of("gang", self.gangs.iter().map(|gang| &gang.name))?;
        Names::of("queue", self.queues.iter().map(|queue| &queue.name))?;
        for queue in self.all_queues() {
            validate_queue(queue)?;
        }
        let pods: u64 = self.gangs.iter().map(|gang| u64::from(gang.size())).sum();
        require(pods <= MOST_OF_EACH as u64, || format!("more than {MOST_OF_EACH} pods"))?;
        require(self.script.len() <= MOST_OF_EACH, || format!("more than {MOST_OF_EACH} changes"))?;

        self.validate_devices(&nodes)?;
        for gang in &self.gangs {
            validate_gang(gang)?;
            for node in gang.members.iter().flat_map(|members| &members.on) {
                nodes.has(node)?;
            }
            for term in gang.members.iter().flat_map(|members| &members.anti_affinity) {
                gangs.has(&term.gang)?;
            }
        }
        let has_run_times = self.queues.iter().any(|queue| queue.min_run_time.is_some());
        for change in &self.script {
            match change {
                Change::DeletePod(pod) | Change::SucceedPod(pod) | Change::FailPod(pod) => {
                    let has = |gang: &GangSpec| gang.name == pod.gang && pod.member < gang.size();
                    require(self.gangs.iter().any(has), || {
                        format!("there is no member {} of a gang `{}`", pod.member, pod.gang)
                    })?;
                }
                Change::DeleteNode(node) | Change::AddNode(node) | Change::Cordon(node) => {
                    nodes.has(node)?;
                }
                Change::SetQueue(new) if has_run_times || new.min_run_time.is_some() => {
                    let old = self.queues.iter().find(|old| old.name == new.name);
                    let old = old.map_or((None, &None), |old| (old.min_run_time, &old.parent));
                    require(old == (new.min_run_time, &new.parent), || {
                        format!(
                            "the script cannot change the `minRunTime` of `{}`, or whose it inherits",
                            new.name
                        )
                    })?;
                }
                _ => change.gang().map_or(Ok(()), |gang| gangs.has(gang))?,
            }
        }
        let expect = &self.expect;
        for gang in expect.running.keys().chain(expect.on.keys()).chain(expect.never_above.keys()) {
            gangs.has(gang)?;
        }
        for node in expect.on.values().flatten() {
            nodes.has(node)?;
        }
        Ok(())
    }

    fn validate_devices(&self, nodes: &Names<NodeName>) -> Result<(), ScenarioError> {
        Names::of("device pool", self.devices.iter().map(|pool| &pool.name))?;
        let (mut reached, mut shared) = (HashSet::default(), HashMap::default());
        for pool in &self.devices {
            for node in &pool.nodes {
                nodes.has(node)?;
                for class in &pool.classes {
                    require(reached.insert((node, class)), || {
                        format!("node `{node}` reaches two device pools of class `{class}`")
                    })?;
                }
            }
        }
        for gang in &self.gangs {
            for claim in gang.members.iter().flat_map(|members| &members.claim) {
                let name = &gang.name;
                require(gang.kind != GangKind::Foreign, || {
                    format!("gang `{name}` is foreign, so it can have no `claim`")
                })?;
                require((1..=32).contains(&claim.count), || {
                    format!("a claim of gang `{name}` must have a `count` from 1 to 32")
                })?;
                let is_alike = |it| *shared.entry(it).or_insert(claim) == claim;
                require(claim.shared.as_ref().is_none_or(is_alike), || {
                    format!(
                        "gang `{name}` asks for other devices than the rest that share its claim"
                    )
                })?;
            }
        }
        Ok(())
    }
}

fn validate_gang(gang: &GangSpec) -> Result<(), ScenarioError> {
    let name = &gang.name;
    require(gang.size() > 0, || format!("gang `{name}` has no members"))?;
    require(gang.later <= gang.size(), || format!("gang `{name}` has fewer members than `later`"))?;
    require(gang.kind == GangKind::Group || !gang.awaits_admission, || {
        format!("gang `{name}` awaits admission, which only a gang of kind `group` can")
    })?;
    require(gang.kind == GangKind::Group || !gang.joins_late, || {
        format!("gang `{name}` joins late, which only a gang of kind `group` can")
    })?;
    require(gang.kind == GangKind::Foreign || !gang.preempts, || {
        format!("gang `{name}` sets `preempts`, which only a gang of kind `foreign` can")
    })?;
    require(gang.size() <= u64::BITS || !gang.cleans_up, || {
        format!("gang `{name}` cleans up, so it can have at most {} members", u64::BITS)
    })?;
    let roles: HashSet<_> = gang.members.iter().map(|members| &members.role).collect();
    require(roles.len() == gang.members.len(), || {
        format!("gang `{name}` needs a different `role` for each set of members")
    })?;
    for members in &gang.members {
        let (placed, count) = (members.on.len(), members.count as usize);
        require(placed <= count, || format!("gang `{name}` has more nodes in `on` than members"))?;
        require(gang.kind != GangKind::Foreign || placed == count, || {
            format!("gang `{name}` is foreign, so `on` must name a node for each member")
        })?;
    }
    Ok(())
}
