//! What a check of manifests found, as a trace for the real scheduler.

mod kueue;
mod kueue_flavors;
mod volcano;

use quiesce_api::Queue;
use quiesce_api::manifest::Manifests;
use quiesce_model::Verdict;
use quiesce_model::analysis::{Cue, Finding, Rules};
use quiesce_model::scenario::{Arrival, Change};

use super::{Feature, Staging, Trace};

impl Trace {
    /// The workloads of a finding, if it shows any, with their queues' settings. A loop is given
    /// the timing under which it lasts, or else the order of its counterexample.
    pub fn from_finding(finding: &Finding, manifests: &Manifests, rules: Rules) -> Option<Self> {
        let scenario = finding.scenario.as_ref()?;
        let mut trace = match &finding.search.as_ref()?.verdict {
            Verdict::Violated(found) if finding.timing.is_none() => {
                Self::from_counterexample(scenario, found)
            }
            _ => Self::from_scenario(scenario),
        };
        let (scenario, mut staging) = (&mut trace.scenario, Staging::default());
        match rules {
            Rules::Quiesce => return Some(trace),
            Rules::Kueue0_19 => kueue::stage(manifests, finding, scenario, &mut staging)?,
            _ => volcano::stage(manifests, scenario, &mut staging),
        }
        if let Some(timing) = &finding.timing {
            let age = |queue: &Queue| timing.queues.iter().position(|name| *name == queue.name);
            scenario.queues.sort_by_key(age);
            scenario.gangs.iter_mut().for_each(|gang| gang.arrives = Arrival::AtStart);
            for cue in &timing.cues {
                let change = match cue {
                    Cue::Submit { workload, late_pods } => {
                        let gang = scenario.gangs.iter_mut().find(|gang| gang.name == *workload)?;
                        gang.later = *late_pods;
                        Change::Submit(workload.clone())
                    }
                    Cue::Complete { workload } => Change::Grow(workload.clone()),
                };
                scenario.script.extend([change, Change::Settle]);
            }
            staging.uid_order.clone_from(&timing.uid_order);
            for habits in &timing.habits {
                let gang = &habits.workload;
                staging.exit_ms.insert(gang.clone(), habits.exit_ms);
                staging.gap_ms.extend((habits.gap_ms > 0).then(|| (gang.clone(), habits.gap_ms)));
            }
        }
        trace.needs = Feature::used_by(scenario);
        trace.cluster = Some(staging);
        Some(trace)
    }
}
