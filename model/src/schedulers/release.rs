//! What an analysis may ask of a scheduler.

use std::time::Instant;

use quiesce_api::manifest::{Dialect, Located, Manifests, Origin, Workload};
use quiesce_api::{Queue, QueueName, Resources};

use super::drivers::AnyModel;
use super::model::Granularity;
use super::partition::Partition;
use super::unusable::Unusable;
use super::workload_sets::WorkloadSets;
use crate::Property;

/// One release of a scheduler.
///
/// Two methods are required. Leaving out any other can make a check slower, inconclusive, or judge
/// fewer properties, but cannot hide a loop. A parameter `input` is all that the user gave, and
/// `partition` the manifests of one [`Partition`], perhaps with other workloads.
pub(crate) trait SchedulerRelease: Sync {
    /// How the reader marks its workloads and settings.
    fn dialect(&self) -> Dialect;

    /// Its rules for these nodes, queues and workloads: any [`Model`](super::model::Model), boxed.
    fn model(&self, partition: &Manifests) -> Result<Box<dyn AnyModel>, Unusable>;

    // What is checked.

    /// What it places. Its model must say the same.
    fn granularity(&self) -> Granularity {
        Granularity::Pods
    }

    /// Whether it is checked with a job controller that waits to be enqueued and follows restart
    /// policies. Without one, a workload that needs either is listed as not modelled.
    fn has_job_controller(&self) -> bool {
        false
    }

    /// Whether the input is meant for it, so that `--rules` can be left out.
    fn is_addressed(&self, input: &Manifests) -> bool {
        has_workload(input, self.dialect())
    }

    /// Refuses input that is incomplete, lists what is not modelled, and takes independent queues
    /// apart.
    fn partitions(&self, input: &Manifests) -> Result<Vec<Partition>, Unusable> {
        Ok(vec![Partition::whole_cluster(input, self.dialect(), self.granularity())?])
    }

    /// The properties that it is held to. The others are printed as not judged.
    fn promises(&self, _partition: &Manifests) -> Vec<Property> {
        vec![Property::NoLivelock]
    }

    /// Small sets of workloads that may loop in these queues. They may end early at the deadline.
    fn made_up_workloads(&self, _partition: &Manifests, _: Option<Instant>) -> WorkloadSets {
        WorkloadSets::none("these rules cannot make up workloads: check with --workloads-only")
    }

    /// Whether the policies let none of the workloads evict another, which spares a search.
    fn forbids_preemption(&self, _partition: &Manifests) -> bool {
        false
    }

    // Whether a loop is real.

    /// Something that no manifest says, and that its model therefore leaves to a free choice. A
    /// pass covers every way in which that can fall, but a loop must do without it.
    fn unknown(&self, _partition: &Manifests) -> Option<&'static str> {
        None
    }

    /// The partition with every [unknown](Self::unknown) settled, if it has any.
    fn without_unknowns(&self, _partition: &Manifests) -> Option<Manifests> {
        None
    }

    /// Why a loop that lasted in no simulation may not be real, if its rules know a reason.
    fn doubt_about_loop(
        &self,
        _partition: &Manifests,
        _: Option<Instant>,
    ) -> Result<Option<String>, Unusable> {
        Ok(None)
    }

    /// If it breaks ties by the age of queues, the queues as its model takes them, oldest first.
    fn queues_by_age(&self, _partition: &Manifests) -> Vec<QueueName> {
        Vec::new()
    }

    /// Changes [that order](Self::queues_by_age): the lower its key, the older a queue.
    fn sort_queues(&self, _partition: &mut Manifests, _key: &dyn Fn(&QueueName) -> Option<usize>) {}

    // What is reported.

    /// Changes of settings that may end the loop of these workloads, the mildest first. Each is
    /// checked before it is suggested.
    fn fixes(&self, _partition: &Manifests) -> Vec<CandidateFix> {
        Vec::new()
    }

    /// What all of its queues together are guaranteed.
    fn guaranteed(&self, _input: &Manifests) -> Resources {
        Resources::NONE
    }

    /// Each queue with its quotas in words.
    fn describe_queues(&self, _partition: &Manifests) -> Vec<Located<(QueueName, String)>> {
        Vec::new()
    }

    /// What a workload asks for in words, if its pods and their requests do not say it.
    fn describe_size(&self, _partition: &Manifests, _: &Workload) -> Option<String> {
        None
    }

    /// What a claimant evicts the workloads of other queues for.
    fn reclaim_reason(&self, _partition: &Manifests, _claimant: &Workload) -> &'static str {
        "to reclaim room for its queue"
    }

    /// The line that stands for the partition.
    fn origin<'a>(&self, _partition: &'a Manifests) -> Option<&'a Origin> {
        None
    }

    /// The queues of a scenario. A model takes its own from the manifests, so these are for a
    /// replay on the real scheduler.
    fn scenario_queues(&self, _partition: &Manifests) -> Vec<Queue> {
        Vec::new()
    }

    /// The labels of nodes that such a replay needs.
    fn scenario_node_labels(&self) -> &'static [&'static str] {
        &[]
    }
}

pub(super) fn has_workload(input: &Manifests, dialect: Dialect) -> bool {
    input.workloads.iter().any(|workload| workload.dialect == dialect)
}

/// Reads as `guarantee 2 cpu; weight 1`. Amounts that are empty are left out.
pub(super) fn describe_quotas(amounts: [(&str, &Resources); 3], weight: u32) -> String {
    let amounts = amounts.into_iter().filter(|(_, amounts)| !amounts.is_empty());
    let words: String = amounts.map(|(field, amounts)| format!("{field} {amounts}; ")).collect();
    format!("{words}weight {weight}")
}

/// A change of settings that may end a loop.
pub(crate) struct CandidateFix {
    pub origin: Option<Origin>,
    pub text: String,
    pub apply: Box<dyn Fn(&mut Manifests)>,
}

impl CandidateFix {
    pub fn new(
        origin: Option<&Origin>,
        text: String,
        apply: impl Fn(&mut Manifests) + 'static,
    ) -> Self {
        Self { origin: origin.cloned(), text, apply: Box::new(apply) }
    }
}
