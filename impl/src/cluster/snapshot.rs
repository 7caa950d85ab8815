//! The cluster as it is now, for the commands that only look.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use futures::future::try_join_all;
use quiesce_api::kubernetes::Owner;
use quiesce_api::{GangId, Kind, Phase, Pod, Resources, Scheduler, Text};
use serde::Serialize;

use super::catalog::{Catalog, Update};
use super::server::Server;
use super::source::Source;
use super::{Error, Scope, watch};
use crate::{Engine, GangStatus, Settings};

/// A cluster that was listed once into a fresh engine.
pub struct Snapshot {
    engine: Engine,
    catalog: Catalog,
}

/// The pods of another scheduler that count in no queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// Their `schedulerName`.
    pub scheduler: Text,
    /// How many are bound.
    pub running: usize,
    /// What those take.
    pub used: Resources,
    /// How many are not.
    pub pending: usize,
}

/// Lists the cluster once into a fresh engine. It writes nothing.
pub async fn snapshot(scope: &Scope) -> Result<Engine, Error> {
    Ok(Snapshot::take(scope).await?.engine)
}

impl Snapshot {
    /// Lists the cluster. It writes nothing.
    pub async fn take(scope: &Scope) -> Result<Self, Error> {
        let server = &Server::connect(scope.kubeconfig.as_deref(), scope.request_timeout).await?;
        let lists =
            Source::ALL.map(async |source| match watch::list(server, source, scope).await {
                Ok((records, Some(_))) => Ok((source, Update::Listed(records))),
                Ok((_, None)) => Ok((source, Update::Uninstalled)),
                Err(failure) => {
                    Err(Error::List { resource: source.name(), cause: failure.to_string() })
                }
            });
        let lists = try_join_all(lists).await?;
        let (mut catalog, mut engine) = (Catalog::default(), Engine::new(Settings::default()));
        catalog.tick(SystemTime::now());
        for (source, list) in lists {
            catalog.apply(source, list).iter().for_each(|event| engine.handle(event));
        }
        Ok(Self { engine, catalog })
    }

    /// The engine, which has not been polled.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The gangs that a `namespace/name` stands for: those of that name, else that of the pod, else
    /// those of the owner. A gang with only other schedulers' pods is not among them.
    pub fn find(&self, name: &str) -> Vec<GangStatus> {
        let name = &qualified(name);
        let mut gangs: BTreeSet<_> = self.catalog.namesakes(name).cloned().collect();
        if gangs.is_empty() {
            gangs.extend(self.engine.find(name.as_str()));
            if !self.catalog.pods().any(|pod| pod.name.as_str() == name.as_str()) {
                gangs.extend(self.owned_by(name).filter_map(Pod::gang).cloned());
                gangs.extend(self.groups_of(name).cloned());
            }
        }
        let served: BTreeSet<_> = self
            .catalog
            .pods()
            .filter(|pod| self.other(pod).is_none())
            .filter_map(Pod::gang)
            .collect();
        let is_podless_group = |gang: &GangId| {
            self.catalog.find(Kind::Group, gang.as_str()).is_some()
                && self.catalog.pods_of(gang).next().is_none()
        };
        gangs.retain(|gang| served.contains(gang) || is_podless_group(gang));
        self.engine.gangs().into_iter().filter(|it| gangs.contains(&it.gang)).collect()
    }

    /// The scheduler of the pods that a `namespace/name` stands for, if it is not one of ours.
    pub fn other_scheduler(&self, name: &str) -> Option<&str> {
        let name = qualified(name);
        let named = self.catalog.pods().filter(|pod| pod.name.as_str() == name.as_str());
        let members = self.catalog.namesakes(&name).flat_map(|gang| self.catalog.pods_of(gang));
        let mut pods = named.chain(members.map(|(pod, _)| pod)).chain(self.owned_by(&name));
        pods.find_map(|pod| self.other(pod)).map(Text::as_str)
    }

    /// What the queues do not show, by scheduler.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let mut all = BTreeMap::<_, LeftOut>::new();
        let pods =
            self.catalog.pods().filter(|it| it.gang().is_none() && it.phase == Phase::Active);
        for (scheduler, pod) in pods.filter_map(|pod| Some((self.other(pod)?, pod))) {
            let empty = || LeftOut { scheduler: scheduler.clone(), ..LeftOut::default() };
            let pods = all.entry(scheduler).or_insert_with(empty);
            if pod.node.is_some() {
                pods.running += 1;
                pods.used += &pod.requests;
            } else {
                pods.pending += 1;
            }
        }
        all.into_values().collect()
    }

    fn other(&self, pod: &Pod) -> Option<&Text> {
        self.catalog.links(pod).filter(|links| !links.served).map(|links| &links.scheduler)
    }

    fn owned_by(&self, name: &GangId) -> impl Iterator<Item = &Pod> {
        self.catalog.pods().filter(move |pod| {
            let owns = |owner: &Owner| {
                // A Deployment names each of its ReplicaSets after itself and the template's hash.
                let hash =
                    pod.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
                let deployment =
                    hash.and_then(|it| owner.name.strip_suffix(it.as_str())?.strip_suffix('-'));
                owner.name == name.name() || deployment == Some(name.name())
            };
            pod.name.namespace() == name.namespace()
                && self.catalog.owner(&pod.reference()).is_some_and(owns)
        })
    }

    /// A Volcano Job that is not admitted has a PodGroup, and no pods.
    fn groups_of(&self, name: &GangId) -> impl Iterator<Item = &GangId> {
        let owned = self.catalog.owned_groups().filter(move |(gang, owner)| {
            gang.namespace() == name.namespace() && owner.name == name.name()
        });
        owned.map(|(gang, _)| gang)
    }
}

fn qualified(name: &str) -> GangId {
    let name = GangId::new(name);
    GangId::within(name.namespace(), name.name())
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scheduler, running, used, pending } = self;
        write!(f, "pods of scheduler {scheduler}, {pending} pending and {running} running")?;
        if *running > 0 { write!(f, " with {used}") } else { Ok(()) }
    }
}
