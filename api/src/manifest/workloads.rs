//! Gathers pods and pod templates into gangs.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{Document, join};
use super::kinds::Known;
use super::workload::{self, Role, Workload};
use super::{Dialect, ManifestError, Manifests, Scope, Unread};
use crate::kubernetes::{self, Metadata, Priorities};
use crate::{GangId, Membership, Phase, RoleName};

pub(super) const KUEUE_QUEUE: &str = "kueue.x-k8s.io/queue-name";
const KUEUE_PRIORITY: &str = "kueue.x-k8s.io/priority-class";

/// Kueue admits the pods of a Deployment one by one, so each becomes a workload.
const MOST_SINGLE_PODS: u32 = 100;

struct Collector<'a> {
    priorities: &'a Priorities,
    manifests: &'a mut Manifests,
    /// The position of each gang among the workloads.
    gangs: BTreeMap<GangId, usize>,
    role_minimums: BTreeMap<GangId, BTreeMap<RoleName, u32>>,
    /// The namespace, kind and name of each object whose pods are accounted for.
    owners: BTreeSet<(String, String, String)>,
    /// The same of each object that makes pods from a template.
    controllers: BTreeSet<(&'a str, &'a str, &'a str)>,
}

pub(super) fn collect(
    documents: &[(Known, Document)],
    priorities: &Priorities,
    manifests: &mut Manifests,
) -> Result<(), ManifestError> {
    let (gangs, role_minimums, owners) = Default::default();
    let controllers =
        documents.iter().filter(|(known, _)| matches!(known, Known::Controller | Known::BatchJob));
    let controllers = controllers.map(|(_, d)| (d.namespace(), d.kind(), d.name())).collect();
    let mut collector =
        Collector { priorities, manifests, gangs, role_minimums, owners, controllers };
    // Owners come before what they own, so that an export of both counts each pod once; groups
    // come before the pods that join them.
    let stage = |(known, document): &&(Known, Document)| match known {
        Known::VolcanoJob => 0,
        Known::VolcanoGroup | Known::Coscheduling => 1,
        Known::JobSet => 2,
        Known::Controller if document.kind() != "ReplicaSet" => 2,
        Known::Controller | Known::BatchJob => 3,
        Known::Pod => 4,
        Known::KueueWorkload => 5,
        _ => 6,
    };
    let mut documents: Vec<_> = documents.iter().collect();
    documents.sort_by_key(stage);
    for (known, document) in documents {
        collector.add(*known, document)?;
    }
    collector.finish();
    Ok(())
}

impl Collector<'_> {
    fn add(&mut self, known: Known, document: &Document) -> Result<(), ManifestError> {
        let owners = document.get("metadata.ownerReferences").as_array().into_iter().flatten();
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let mut owners =
            owners.map(|o| (document.namespace().to_owned(), text(&o["kind"]), text(&o["name"])));
        let accounted_for =
            if owners.any(|owner| self.owners.contains(&owner)) || has_ended(document) {
                true
            } else {
                match known {
                    Known::VolcanoJob => {
                        let job = workload::volcano_job(document, self.priorities, self.manifests)?;
                        self.declare(document, job);
                        true
                    }
                    // Volcano's controller made it for a workload, from which it follows.
                    Known::VolcanoGroup if self.is_derived(document) => false,
                    Known::VolcanoGroup | Known::Coscheduling => {
                        let mut group = workload::group(document, self.priorities, self.manifests)?;
                        group.dialect = if known == Known::Coscheduling {
                            Dialect::Quiesce
                        } else {
                            Dialect::Volcano
                        };
                        self.role_minimums
                            .insert(group.name.clone(), document.read("spec.minTaskMember")?);
                        self.declare(document, group);
                        false
                    }
                    Known::Pod
                    | Known::Controller
                    | Known::BatchJob
                    | Known::JobSet
                    | Known::KueueWorkload => self.add_pods(known, document)?,
                    Known::Budget => {
                        self.manifests.skip(Some(Dialect::Quiesce), document, "");
                        false
                    }
                    Known::OtherWorkload | Known::LimitRange => {
                        self.manifests.skip(None, document, "");
                        false
                    }
                    _ => false,
                }
            };
        if accounted_for {
            self.owners.insert((
                document.namespace().into(),
                document.kind().into(),
                document.name().into(),
            ));
        }
        Ok(())
    }

    fn is_derived(&self, group: &Document) -> bool {
        let owner = |field| group.text(&format!("metadata.ownerReferences[0].{field}"));
        group.name().starts_with("podgroup-")
            && self.controllers.contains(&(group.namespace(), owner("kind"), owner("name")))
    }

    /// Adds a gang, under another name if its own is taken.
    fn declare(&mut self, document: &Document, mut workload: Workload) -> usize {
        let at = self.manifests.workloads.len();
        while self.gangs.contains_key(&workload.name) {
            workload.name = GangId::new(format!("{}-{at}", workload.name));
        }
        self.gangs.insert(workload.name.clone(), at);
        self.manifests.workloads.push(document.origin("").of(workload));
        at
    }

    /// Returns whether the pods belong to one of the schedulers.
    fn add_pods(&mut self, known: Known, document: &Document) -> Result<bool, ManifestError> {
        let templates = templates(known, document)?;
        let Some((first, _)) = templates.first() else { return Ok(false) };
        let Some(dialect) = dialect(known, document, first) else {
            if known == Known::Pod {
                let pod = document.read::<kubernetes::Pod>("")?.describe(false);
                if let Some(node) = pod.node.filter(|_| pod.phase == Phase::Active) {
                    *self.manifests.foreign.entry(node).or_default() += &pod.requests;
                }
            }
            return Ok(false);
        };
        let own: Metadata = document.read("metadata")?;
        let mut template: kubernetes::Pod = document.read(first)?;
        template.metadata.namespace = document.namespace().into();
        template.metadata.labels.extend(own.labels.clone());
        template.metadata.annotations.extend(own.annotations.clone());
        if dialect == Dialect::Kueue {
            // Kueue ignores Volcano's groups and queues.
            let is_kueues =
                |key: &crate::Text, _: &mut crate::Text| key.starts_with("kueue.x-k8s.io/");
            template.metadata.labels.retain(is_kueues);
            template.metadata.annotations.retain(is_kueues);
        }
        let mut roles = Vec::new();
        for (path, replicas) in &templates {
            roles.push(Role::read(document, path, *replicas, self.priorities)?);
        }

        let owner = own.controller().filter(|_| known == Known::Pod && dialect != Dialect::Kueue);
        let name = GangId::within(
            document.namespace(),
            owner.map_or(document.name(), |owner| &owner.name),
        );
        let mut gang = Workload::new(name, dialect, template.metadata.queue());
        gang.priority = roles[0].pod.priority;
        let mut shared = owner.is_some();
        match template.describe(true).membership {
            Membership::Group { gang: name } if !self.gangs.contains_key(&name) => {
                let cause = format!("the PodGroup {name} is missing from the input");
                return Err(document.error(&join(first, "metadata"), cause));
            }
            Membership::Group { gang: name } => (gang.name, shared) = (name, true),
            Membership::Labelled { gang: name, min, .. } => {
                gang.min = min;
                if !name.as_str().contains(':') {
                    (gang.name, shared) = (name, true);
                }
            }
            _ => gang.undeclared = true,
        }
        if dialect == Dialect::Kueue {
            self.read_kueue_settings(known, document, &template.metadata, &mut gang)?;
            if document.kind() == "Deployment" {
                self.add_singly(document, &gang, &roles[0]);
                return Ok(true);
            }
        }
        let known_gang = self.gangs.get(&gang.name).copied().filter(|_| shared);
        let at = known_gang.unwrap_or_else(|| self.declare(document, gang));
        roles.into_iter().for_each(|role| self.manifests.workloads[at].join(role));
        Ok(true)
    }

    fn read_kueue_settings(
        &mut self,
        known: Known,
        document: &Document,
        marks: &Metadata,
        gang: &mut Workload,
    ) -> Result<(), ManifestError> {
        let mut class = marks.mark(KUEUE_PRIORITY).map(|class| (class.as_str(), "metadata.labels"));
        if known == Known::KueueWorkload {
            gang.queue = document.read("spec.queueName")?;
            let priority: Option<i32> = document.read("spec.priority")?;
            gang.priority = priority.unwrap_or(gang.priority);
            let named = ["spec.priorityClassRef.name", "spec.priorityClassName"]
                .into_iter()
                .find(|path| document.has(path));
            class = named.filter(|_| priority.is_none()).map(|path| (document.text(path), path));
            let sets = document.items("spec.podSets")?;
            let partial: Vec<_> = sets.iter().map(|set| format!("{set}.minCount")).collect();
            self.manifests.skip_any(Dialect::Kueue, document, &partial);
        }
        if let Some((class, path)) = class {
            let value = self
                .manifests
                .kueue
                .priorities
                .get(class)
                .copied()
                .or(self.priorities.value(class));
            let missing = || {
                document.error(
                    path,
                    format!("the WorkloadPriorityClass {class} is missing from the input"),
                )
            };
            gang.priority = value.ok_or_else(missing)?;
        }
        for key in ["kueue.x-k8s.io/job-min-parallelism", "kueue.x-k8s.io/elastic-job"] {
            if marks.mark(key).is_some() {
                self.manifests.skip(
                    Some(Dialect::Kueue),
                    document,
                    &format!("metadata.annotations.{key}"),
                );
            }
        }
        Ok(())
    }

    fn add_singly(&mut self, document: &Document, gang: &Workload, role: &Role) {
        if role.replicas > MOST_SINGLE_PODS {
            self.manifests.skip(Some(Dialect::Kueue), document, "spec.replicas");
        }
        for index in 0..role.replicas.min(MOST_SINGLE_PODS) {
            let name = GangId::new(format!("{}-{index}", gang.name));
            let roles = vec![Role { replicas: 1, ..role.clone() }];
            self.declare(document, Workload { name, roles, ..gang.clone() });
        }
    }

    fn finish(self) {
        let Manifests { workloads, unread, .. } = self.manifests;
        for workload in workloads.iter_mut() {
            let minimums = self.role_minimums.get(&workload.name);
            for role in &mut workload.roles {
                role.min =
                    minimums.and_then(|all| all.get(&role.name).copied()).unwrap_or(role.min);
            }
            if workload.size() < workload.min.into() && (minimums.is_some() || workload.size() > 0)
            {
                let (name, size, min) = (&workload.name, workload.size(), workload.min);
                let setting =
                    format!("the missing pods of {name}: the input has {size} of at least {min}");
                unread.push(workload.origin.of(Unread {
                    dialect: Some(workload.dialect),
                    setting,
                    scope: Scope::LeftOut,
                }));
            }
        }
        workloads.retain(|workload| workload.size() >= workload.min.into());
    }
}

/// The path of each pod template, and how many pods run from it at once.
fn templates(known: Known, document: &Document) -> Result<Vec<(String, u32)>, ManifestError> {
    let count = |path: &str| document.read::<Option<u32>>(path);
    let job = |spec: &str, copies: u32| {
        let parallelism = count(&format!("{spec}.parallelism"))?.unwrap_or(1);
        let pods = parallelism.min(count(&format!("{spec}.completions"))?.unwrap_or(u32::MAX));
        Ok((format!("{spec}.template"), pods.saturating_mul(copies)))
    };
    match known {
        Known::Controller => {
            Ok(vec![("spec.template".into(), count("spec.replicas")?.unwrap_or(1))])
        }
        Known::BatchJob => Ok(vec![job("spec", 1)?]),
        Known::JobSet => (document.items("spec.replicatedJobs")?.iter())
            .map(|set| {
                job(
                    &format!("{set}.template.spec"),
                    count(&format!("{set}.replicas"))?.unwrap_or(1),
                )
            })
            .collect(),
        Known::KueueWorkload => (document.items("spec.podSets")?.iter())
            .map(|set| {
                Ok((format!("{set}.template"), count(&format!("{set}.count"))?.unwrap_or(1)))
            })
            .collect(),
        _ => Ok(vec![(String::new(), 1)]),
    }
}

fn dialect(known: Known, document: &Document, template: &str) -> Option<Dialect> {
    let template = document.get(template);
    let marked = |part: &str, key: &str| {
        [&document.value, template].iter().any(|o| o["metadata"][part][key].is_string())
    };
    match template["spec"]["schedulerName"].as_str() {
        Some("quiesce") => Some(Dialect::Quiesce),
        _ if known == Known::KueueWorkload || marked("labels", KUEUE_QUEUE) => Some(Dialect::Kueue),
        Some("volcano") => Some(Dialect::Volcano),
        _ if marked("annotations", "scheduling.k8s.io/group-name") => Some(Dialect::Volcano),
        _ => None,
    }
}

/// Whether an exported workload will never ask for room again.
fn has_ended(document: &Document) -> bool {
    let over =
        ["Succeeded", "Failed", "Complete", "Completed", "Finished", "Aborted", "Terminated"];
    let conditions = document.get("status.conditions").as_array().into_iter().flatten();
    let held = conditions.filter(|c| c["status"] == "True").filter_map(|c| c["type"].as_str());
    let phases = [document.text("status.phase"), document.text("status.state.phase")];
    held.chain(phases).any(|state| over.contains(&state)) || document.get("spec.active") == false
}
