//! The cluster as it is now, for the commands that only look.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use futures::future::try_join_all;
use quiesce_api::kubernetes::Owner;
use quiesce_api::{GangId, Kind, Phase, Pod, Resources, Scheduler, Text};
use serde::Serialize;

use super::client::ApiServer;
use super::watch::{Cache, Resource, Update};
use super::{Error, Scope, watch};
use crate::{Engine, GangStatus, Settings};

/// A cluster that was listed once into a fresh engine.
pub struct Snapshot {
    engine: Engine,
    cache: Cache,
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

impl Snapshot {
    /// Lists the cluster. It writes nothing.
    pub async fn take(scope: &Scope) -> Result<Self, Error> {
        let server =
            &ApiServer::connect(scope.kubeconfig.as_deref(), scope.request_timeout).await?;
        let lists =
            Resource::ALL.map(async |resource| match watch::list(server, resource, scope).await {
                Ok((entries, Some(_))) => Ok((resource, Update::Listed(entries))),
                Ok((_, None)) => Ok((resource, Update::Uninstalled)),
                Err(failure) => {
                    Err(Error::List { resource: resource.name(), cause: failure.to_string() })
                }
            });
        let lists = try_join_all(lists).await?;
        let (mut cache, mut engine) = (Cache::default(), Engine::new(Settings::default()));
        cache.tick(SystemTime::now());
        engine.handle(&cache.time());
        for (resource, list) in lists {
            for event in cache.apply(resource, list) {
                engine.handle(&event);
            }
        }
        Ok(Self { engine, cache })
    }

    /// The engine, which has not been polled.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The gangs that a `namespace/name` stands for: those of that name, else that of the pod, else
    /// those of the owner. A gang with only other schedulers' pods is not among them.
    pub fn find(&self, name: &str) -> Vec<GangStatus> {
        let name = &qualified(name);
        let mut gangs: BTreeSet<_> = self.cache.namesakes(name).cloned().collect();
        if gangs.is_empty() {
            gangs.extend(self.engine.find(name.as_str()));
            if !self.cache.pods().any(|pod| pod.name.as_str() == name.as_str()) {
                gangs.extend(self.owned_by(name).filter_map(Pod::gang).cloned());
                gangs.extend(self.groups_of(name).cloned());
            }
        }
        let served: BTreeSet<_> = self
            .cache
            .pods()
            .filter(|pod| self.foreign_scheduler(pod).is_none())
            .filter_map(Pod::gang)
            .collect();
        let is_podless_group = |gang: &GangId| {
            self.cache.find(Kind::Group, gang.as_str()).is_some()
                && self.cache.pods_of(gang).next().is_none()
        };
        gangs.retain(|gang| served.contains(gang) || is_podless_group(gang));
        self.engine.gangs().into_iter().filter(|it| gangs.contains(&it.gang)).collect()
    }

    /// The scheduler of the pods that a `namespace/name` stands for, if it is not one of ours.
    pub fn other_scheduler(&self, name: &str) -> Option<&str> {
        let name = qualified(name);
        let named = self.cache.pods().filter(|pod| pod.name.as_str() == name.as_str());
        let members = self.cache.namesakes(&name).flat_map(|gang| self.cache.pods_of(gang));
        let mut pods = named.chain(members.map(|(pod, _)| pod)).chain(self.owned_by(&name));
        pods.find_map(|pod| self.foreign_scheduler(pod)).map(Text::as_str)
    }

    /// What the queues do not show, by scheduler.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let mut all = BTreeMap::<_, LeftOut>::new();
        let pods = self.cache.pods().filter(|it| it.gang().is_none() && it.phase == Phase::Active);
        for (scheduler, pod) in pods.filter_map(|pod| Some((self.foreign_scheduler(pod)?, pod))) {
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

    fn foreign_scheduler(&self, pod: &Pod) -> Option<&Text> {
        self.cache.links(pod).filter(|links| !links.served).map(|links| &links.scheduler)
    }

    fn owned_by(&self, name: &GangId) -> impl Iterator<Item = &Pod> {
        self.cache.pods().filter(move |pod| {
            let owns = |owner: &Owner| {
                // A Deployment names each of its ReplicaSets after itself and the template's hash.
                let hash =
                    pod.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
                let deployment =
                    hash.and_then(|it| owner.name.strip_suffix(it.as_str())?.strip_suffix('-'));
                owner.name == name.name() || deployment == Some(name.name())
            };
            pod.name.namespace() == name.namespace()
                && self.cache.owner(&pod.reference()).is_some_and(owns)
        })
    }

    /// A Volcano Job that is not admitted has a PodGroup, and no pods.
    fn groups_of(&self, name: &GangId) -> impl Iterator<Item = &GangId> {
        let owned = self.cache.owned_groups().filter(move |(gang, owner)| {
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
