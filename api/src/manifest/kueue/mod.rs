//! Kueue's queues, cohorts, configuration and workloads, in versions `v1beta1` and `v1beta2`.

mod config;
mod flavor;
pub(super) mod gates;
mod install;
pub(super) mod managed_jobs;
mod marks;
mod openshift;
mod priority;
mod topology;
mod transformations;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

pub use config::{Config, Strategy};
pub use flavor::{Flavor, Fungibility};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Document;
use super::inventory::Disposition;
use super::kinds::Category;
use super::reader::{Keywords, QueueNames, Reader};
use super::workloads::Form;
use super::{Dialect, Located, ManifestError, Manifests, parents};
use crate::kubernetes::LabelSelector;
use crate::{Quantity, QueueName, ResourceName, Selector, Text};

const GROUP: &str = "kueue.x-k8s.io";
const BETAS: &[&str] = &["v1beta2", "v1beta1"];

pub(super) const READER: Reader = Reader {
    dialect: Dialect::Kueue,
    name: "Kueue",
    kinds: &[
        (GROUP, "ClusterQueue", BETAS),
        (GROUP, "Cohort", &["v1beta2", "v1beta1", "v1alpha1"]),
        (GROUP, "LocalQueue", BETAS),
        (GROUP, "ResourceFlavor", BETAS),
        (GROUP, "WorkloadPriorityClass", BETAS),
    ],
    read: |document, manifests| add(document, manifests).map(|()| Disposition::Read),
    other_kinds: &[
        (GROUP, "Workload", BETAS, Category::Workload(Form::Workload)),
        (install::CONFIG_GROUP, "Configuration", BETAS, Category::Configuration),
    ],
    further_kinds: &[("kueue.openshift.io", "Kueue", &["v1"], Category::Operator)],
    cluster_scoped: &["ClusterQueue", "Cohort", "ResourceFlavor", "WorkloadPriorityClass"],
    refuse_cycles: |manifests| {
        let cohorts = manifests.kueue.cohorts.iter().map(|it| (&it.name, (&it.parent, &it.origin)));
        parents::refuse("Cohort", &cohorts.collect())
    },
    queue_names: QueueNames {
        kinds: &[(GROUP, "ClusterQueue"), (GROUP, "Cohort")],
        paths: &[
            "metadata.name",
            "spec.cohort",
            "spec.cohortName",
            "spec.parent",
            "spec.parentName",
        ],
        concerns: Some(Dialect::Kueue),
    },
    understands_mark: marks::is_understood,
    pods: None,
    keywords: Keywords {
        names: &["kueue", "fairsharing", "clusterqueue", "nominalquota"],
        settings: &[
            &["kueue.x-k8s.io/v1"],
            &["fairSharing"],
            &["nominalQuota"],
            &["WithinCohort"],
            &["withinClusterQueue"],
            &["kueue", "featureGates"],
        ],
        workloads: &[&["kueue.x-k8s.io/queue-name"]],
        queue_marks: &["kueue.x-k8s.io/queue-name"],
        keys: &[
            "admissionFairSharing",
            "borrowingLimit",
            "clusterQueues",
            "cohort",
            "cohortName",
            "coveredResources",
            "excludeResourcePrefixes",
            "fairSharing",
            "flavorFungibility",
            "lendingLimit",
            "managedJobsNamespaceSelector",
            "manageJobsWithoutQueueName",
            "nominalQuota",
            "preemptionStrategies",
            "reclaimWithinCohort",
            "borrowWithinCohort",
            "withinClusterQueue",
        ],
        is_own_group: |group| group.ends_with(GROUP),
    },
    install: install::READER,
};

/// Kueue's part of the input, workloads aside.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// The ClusterQueues.
    pub queues: Vec<Located<ClusterQueue>>,
    /// The Cohorts that have an object. Others exist only as a name.
    pub cohorts: Vec<Located<Pool>>,
    /// The LocalQueues, by namespace and name.
    pub local_queues: BTreeMap<(Text, Text), Located<LocalQueue>>,
    /// The ResourceFlavors.
    pub flavors: BTreeMap<Text, Flavor>,
    /// The WorkloadPriorityClasses.
    pub priorities: BTreeMap<Text, i32>,
    /// The Configuration.
    pub config: Option<Located<Config>>,
    /// The feature gates that the Configuration or the controller's arguments set.
    pub gates: BTreeMap<String, Located<bool>>,
}

/// What a ClusterQueue and a Cohort have in common.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pool {
    /// Its name.
    pub name: QueueName,
    /// The cohort above it.
    pub parent: Option<QueueName>,
    /// Its quotas, in the order in which flavors are tried.
    pub quotas: Vec<Quota>,
    /// Its weight in fair sharing, in billionths.
    pub weight: u128,
}

/// The quota for one resource of one flavor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quota {
    /// The position of its resource group.
    pub group: usize,
    /// The flavor.
    pub flavor: Text,
    /// The resource.
    pub resource: ResourceName,
    /// `nominalQuota`.
    pub nominal: Quantity,
    /// `borrowingLimit`.
    pub borrowing_limit: Option<Quantity>,
    /// `lendingLimit`.
    pub lending_limit: Option<Quantity>,
}

/// A ClusterQueue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClusterQueue {
    /// Its quotas and its place in the tree.
    pub pool: Pool,
    /// The namespaces that it admits; none if absent.
    pub namespaces: Option<Selector>,
    /// Its strategy is `StrictFIFO`.
    pub strict: bool,
    /// It has a `stopPolicy`.
    pub stopped: bool,
    /// `preemption.withinClusterQueue`.
    pub within_queue: Policy,
    /// `preemption.reclaimWithinCohort`.
    pub reclaim: Policy,
    /// If it may preempt while borrowing, the highest priority that its victims may have.
    pub borrow_up_to: Option<i32>,
    /// How it chooses among flavors.
    pub fungibility: Fungibility,
    /// It serves the LocalQueue first that has used least: `UsageBasedAdmissionFairSharing`.
    pub by_usage: bool,
}

/// Whom a workload may preempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Policy {
    /// Nobody.
    #[default]
    Never,
    /// Workloads of lower priority.
    LowerPriority,
    /// Those, and newer ones of its own priority.
    LowerOrNewerEqualPriority,
    /// Anybody.
    Any,
}

/// A LocalQueue.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LocalQueue {
    /// Its ClusterQueue.
    pub queue: QueueName,
    /// It has a `stopPolicy`.
    pub stopped: bool,
}

fn add(document: &Document, manifests: &mut Manifests) -> Result<(), ManifestError> {
    let (origin, name) = (document.origin(""), Text::from(document.name()));
    if !["Configuration", "WorkloadPriorityClass"].contains(&document.kind()) {
        manifests.note_unread_fields(Dialect::Kueue, document, &document.stray_fields());
    }
    match document.kind() {
        "ClusterQueue" => {
            let queue = cluster_queue(document, manifests)?;
            manifests.kueue.queues.push(origin.of(queue));
        }
        "Cohort" => {
            let parent = if document.api().1 == "v1alpha1" { "parent" } else { "parentName" };
            let mut unknown =
                document.other_fields("spec", &[parent, "resourceGroups", "fairSharing"]);
            unknown.extend(unknown_in_pool(document)?);
            manifests.note_unread_fields(Dialect::Kueue, document, &unknown);
            manifests.kueue.cohorts.push(origin.of(pool(document, parent)?));
        }
        "LocalQueue" => {
            let fields = ["clusterQueue", "stopPolicy", "fairSharing"];
            manifests.note_unread_fields(
                Dialect::Kueue,
                document,
                &document.other_fields("spec", &fields),
            );
            let queue = LocalQueue {
                queue: document.read("spec.clusterQueue")?,
                stopped: is_stopped(document)?,
            };
            manifests
                .kueue
                .local_queues
                .insert((document.namespace().into(), name), origin.of(queue));
        }
        "ResourceFlavor" => flavor::add(document, manifests)?,
        "WorkloadPriorityClass" => {
            let value = document.read::<Option<i32>>("value")?;
            manifests
                .kueue
                .priorities
                .insert(name, value.ok_or_else(|| document.error("value", "is missing"))?);
        }
        _ => config::add_config(document, manifests)?,
    }
    Ok(())
}

/// The text at a path, which must be one of the options. The first is the default.
fn one_of<'a>(
    document: &Document,
    path: &str,
    options: &[&'a str],
) -> Result<&'a str, ManifestError> {
    let text: Option<String> = document.read(path)?;
    let chosen = options.iter().find(|option| text.as_ref().is_none_or(|text| text == *option));
    let cause = || format!("`{}` is not one of {}", document.text(path), options.join(", "));
    chosen.copied().ok_or_else(|| document.error(path, cause()))
}

fn is_stopped(document: &Document) -> Result<bool, ManifestError> {
    Ok(one_of(document, "spec.stopPolicy", &["None", "Hold", "HoldAndDrain"])? != "None")
}

fn cluster_queue(
    document: &Document,
    manifests: &mut Manifests,
) -> Result<ClusterQueue, ManifestError> {
    let cohort = if document.api().1 == "v1beta1" { "cohort" } else { "cohortName" };
    // A workload that waits for its admission checks holds quota and is preempted like any other.
    // `concurrentAdmissionPolicy` needs a feature gate, which is reported itself.
    let spec = [
        cohort,
        "resourceGroups",
        "queueingStrategy",
        "namespaceSelector",
        "preemption",
        "stopPolicy",
        "fairSharing",
        "flavorFungibility",
        "admissionChecks",
        "admissionChecksStrategy",
        "admissionScope",
        "concurrentAdmissionPolicy",
    ];
    let known: [(&str, &[&str]); 5] = [
        ("spec", &spec),
        ("spec.admissionScope", &["admissionMode"]),
        ("spec.flavorFungibility", &["whenCanBorrow", "whenCanPreempt", "preference"]),
        ("spec.preemption", &["withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"]),
        ("spec.preemption.borrowWithinCohort", &["policy", "maxPriorityThreshold"]),
    ];
    for (path, fields) in known {
        manifests.note_unread_queue_fields(
            Dialect::Kueue,
            document,
            &document.other_fields(path, fields),
        );
    }
    manifests.note_unread_queue_fields(Dialect::Kueue, document, &unknown_in_pool(document)?);

    let policy = |field: &str, options: &[&str]| {
        let path = format!("spec.preemption.{field}");
        one_of(document, &path, options).and_then(|_| document.read::<Policy>(&path))
    };
    let reclaim = policy("reclaimWithinCohort", &["Never", "LowerPriority", "Any"])?;
    let borrows =
        policy("borrowWithinCohort.policy", &["Never", "LowerPriority"])? != Policy::Never;
    if borrows && reclaim == Policy::Never {
        return Err(document.error(
            "spec.preemption.borrowWithinCohort",
            "needs a reclaimWithinCohort other than Never",
        ));
    }
    let threshold: Option<i32> =
        document.read("spec.preemption.borrowWithinCohort.maxPriorityThreshold")?;
    let modes = ["NoAdmissionFairSharing", "UsageBasedAdmissionFairSharing"];
    let namespaces: Option<LabelSelector> = document.read("spec.namespaceSelector")?;
    Ok(ClusterQueue {
        pool: pool(document, cohort)?,
        namespaces: namespaces.as_ref().map(LabelSelector::translate),
        strict: one_of(document, "spec.queueingStrategy", &["BestEffortFIFO", "StrictFIFO"])?
            == "StrictFIFO",
        stopped: is_stopped(document)?,
        within_queue: policy(
            "withinClusterQueue",
            &["Never", "LowerPriority", "LowerOrNewerEqualPriority"],
        )?,
        reclaim,
        borrow_up_to: borrows.then_some(threshold.unwrap_or(i32::MAX)),
        fungibility: flavor::fungibility(document)?,
        by_usage: one_of(document, "spec.admissionScope.admissionMode", &modes)? == modes[1],
    })
}

/// The paths of the unknown fields in what a ClusterQueue and a Cohort have in common.
fn unknown_in_pool(document: &Document) -> Result<Vec<String>, ManifestError> {
    let mut unknown = document.other_fields("spec.fairSharing", &["weight"]);
    for group in document.items("spec.resourceGroups")? {
        unknown.extend(document.other_fields(&group, &["coveredResources", "flavors"]));
        for flavor in document.items(&format!("{group}.flavors"))? {
            unknown.extend(document.other_fields(&flavor, &["name", "resources"]));
        }
    }
    Ok(unknown)
}

fn pool(document: &Document, parent_field: &str) -> Result<Pool, ManifestError> {
    let parent: QueueName = document.read(&format!("spec.{parent_field}"))?;
    let parent = Some(parent).filter(|parent| !parent.as_str().is_empty());
    let mut quotas = Vec::new();
    let mut grouped = BTreeSet::new();
    for (position, group) in document.items("spec.resourceGroups")?.into_iter().enumerate() {
        let covered: Vec<ResourceName> = document.read(&format!("{group}.coveredResources"))?;
        if let Some(twice) = covered.iter().find(|resource| !grouped.insert((*resource).clone())) {
            return Err(document.error(&group, format!("{twice} is covered twice")));
        }
        for flavor in document.items(&format!("{group}.flavors"))? {
            let start = quotas.len();
            for path in document.items(&format!("{flavor}.resources"))? {
                let quota = quota(document, position, &flavor, &path)?;
                if parent.is_none() && quota.borrowing_limit.or(quota.lending_limit).is_some() {
                    return Err(document.error(
                        &path,
                        format!("a borrowing or lending limit needs spec.{parent_field}"),
                    ));
                }
                quotas.push(quota);
            }
            let listed: BTreeSet<_> = quotas[start..].iter().map(|quota| &quota.resource).collect();
            if quotas.len() - start != covered.len() || listed != covered.iter().collect() {
                return Err(document.error(&flavor, "its resources differ from coveredResources"));
            }
        }
    }
    let weight =
        amount(document, "spec.fairSharing.weight", |text| Quantity::parse_scaled(text, 9))?;
    if weight.is_some_and(|weight| weight.0 > 1 << 50) {
        return Err(document.error("spec.fairSharing.weight", "is above 1000000"));
    }
    Ok(Pool {
        name: document.name().into(),
        parent,
        quotas,
        weight: weight.map_or(1_000_000_000, |weight| weight.0),
    })
}

fn quota(
    document: &Document,
    group: usize,
    flavor: &str,
    path: &str,
) -> Result<Quota, ManifestError> {
    let fields = ["name", "nominalQuota", "borrowingLimit", "lendingLimit"];
    if let Some(unknown) = document.other_fields(path, &fields).first() {
        return Err(
            document.error(unknown, format!("unknown field; a quota has {}", fields.join(", ")))
        );
    }
    let resource: ResourceName = document.read(&format!("{path}.name"))?;
    let field = |name: &str| {
        amount(document, &format!("{path}.{name}"), |text| Quantity::parse(text, &resource))
    };
    let nominal =
        field("nominalQuota")?.ok_or_else(|| document.error(path, "nominalQuota is missing"))?;
    let (borrowing_limit, lending_limit) = (field("borrowingLimit")?, field("lendingLimit")?);
    if document.kind() == "ClusterQueue" && lending_limit > Some(nominal) {
        return Err(document.error(&format!("{path}.lendingLimit"), "is above nominalQuota"));
    }
    Ok(Quota {
        group,
        flavor: document.read(&format!("{flavor}.name"))?,
        resource,
        nominal,
        borrowing_limit,
        lending_limit,
    })
}

fn amount(
    document: &Document,
    path: &str,
    parse: impl Fn(&str) -> Result<Quantity, crate::QuantityError>,
) -> Result<Option<Quantity>, ManifestError> {
    let parsed = match document.get(path) {
        Value::Null => return Ok(None),
        Value::String(text) => parse(text.trim()),
        other => parse(&other.to_string()),
    };
    parsed.map(Some).map_err(|cause| document.error(path, cause))
}
