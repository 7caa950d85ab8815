//! The status of Volcano's PodGroups. scheduler-plugins' controller writes that of its own.

use quiesce_api::{Kind, Phase};
use serde_json::{Value, json};

use super::patch::{condition, merge_patch, status_patch};
use super::pod::WaitReason;
use crate::GangStatus;
use crate::cluster::Scope;
use crate::cluster::watch::{Cache, Content, Entry};
use crate::cluster::write::StatusPatch;

/// How a gang's pods stand in the cluster, whatever the engine has in flight. One that is
/// terminating is not counted: how it ends says nothing about its work.
#[derive(Clone, Copy, Default)]
struct Members {
    unbound: usize,
    bound: usize,
    /// Those of the bound whose containers have started.
    started: usize,
    succeeded: usize,
    failed: usize,
}

pub fn group_patch(
    gang: &GangStatus,
    wait_reason: Option<&WaitReason>,
    cache: &Cache,
    scope: &Scope,
) -> Option<StatusPatch> {
    let found = cache.find(Kind::Group, gang.gang.as_str())?;
    let Entry { content: Content::VolcanoGroup(group, _), status, .. } = found.1 else {
        return None;
    };
    let (mut members, mut min) = (Members::default(), group.min.max(1));
    let (mut ours, mut others) = (false, false);
    for (pod, links) in cache.pods_of(&gang.gang) {
        if !links.served || pod.gang() != Some(&gang.gang) {
            if !links.served && pod.phase == Phase::Active {
                // That pod's scheduler writes the status.
                return None;
            }
            others = true;
            continue;
        }
        (ours, min) = (true, min.max(pod.min));
        match pod.phase {
            _ if pod.terminating => {}
            Phase::Active if pod.node.is_none() => members.unbound += 1,
            Phase::Active => {
                members.bound += 1;
                members.started += usize::from(links.running);
            }
            Phase::Succeeded => members.succeeded += 1,
            Phase::Failed => members.failed += 1,
        }
    }
    let current = status["phase"].as_str().unwrap_or_default();
    // Without pods of ours, a group that has run may be another scheduler's.
    let starting = matches!(current, "" | "Pending" | "Inqueue");
    if !ours && (others || !starting || !scope.owns(&group.queue)) || is_volcanos(status, scope) {
        return None;
    }
    let min = min as usize;
    // The engine also counts successes whose pods are gone, and binds that are under way.
    let succeeded = members.succeeded.max(gang.succeeded);
    let short = gang.running.max(members.bound) + succeeded < min;
    let phase = phase(current, Members { succeeded, ..members }, min, short);
    let desired = match wait_reason {
        _ if members.bound + succeeded >= min => {
            Some(["Scheduled", "True", "MinimumPlaced", "Its minimum is placed."])
        }
        Some(WaitReason { reason, message, .. }) => {
            Some(["Unschedulable", "True", reason, message])
        }
        None => None,
    };
    let desired = json!({
        "phase": phase,
        "conditions": desired.map(|desired| [condition(status, desired)]),
        "running": members.bound,
        "succeeded": members.succeeded,
        "failed": members.failed,
    });
    Some(status_patch(found, merge_patch(status, desired)?))
}

/// Whether Volcano's scheduler keeps this status. While it runs it does so for every group that has
/// bound pods, whoever bound them, and would undo each of our writes. Only it sets `transitionID`.
fn is_volcanos(status: &Value, scope: &Scope) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["transitionID"].as_str().is_some_and(|id| !id.is_empty()))
        && !scope.schedulers.iter().any(|name| name == "volcano")
}

/// A PodGroup's next phase, as Volcano's scheduler has it, but for two things. A group is not
/// `Completed` while a pod waits. And only the engine admits it, which is never taken back.
fn phase(current: &str, members: Members, min: usize, short: bool) -> &str {
    let Members { unbound, bound, started, succeeded, failed } = members;
    let idle = unbound + bound == 0;
    match current {
        _ if started > 0 && short => "Unknown",
        // Its pods may have been cleaned up since.
        _ if idle && (succeeded + failed >= min || current == "Completed") => "Completed",
        _ if succeeded >= min || bound > 0 && bound + succeeded + failed >= min => "Running",
        "" | "Pending" => "Pending",
        _ => "Inqueue",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The phase of a group of minimum 2 with so many pods waiting, running, succeeded and failed.
    fn next(current: &str, [unbound, bound, succeeded, failed]: [usize; 4]) -> &str {
        let members = Members { unbound, bound, started: bound, succeeded, failed };
        phase(current, members, 2, bound + succeeded < 2)
    }

    #[test]
    fn status_neither_admits_a_group_nor_takes_its_admission_back() {
        assert_eq!(next("", [2, 0, 0, 0]), "Pending");
        assert_eq!(next("Inqueue", [2, 0, 0, 0]), "Inqueue");
        assert_eq!(next("Inqueue", [0, 1, 1, 0]), "Running");
        assert_eq!(next("Running", [2, 0, 0, 0]), "Inqueue");
        assert_eq!(next("Running", [0, 0, 2, 0]), "Completed");
        assert_eq!(next("Completed", [0; 4]), "Completed");
    }

    #[test]
    fn a_group_that_failed_is_completed_and_one_that_runs_in_part_is_unknown() {
        assert_eq!(next("Running", [0, 0, 0, 2]), "Completed");
        assert_eq!(next("Running", [0, 0, 1, 1]), "Completed");
        assert_eq!(next("Completed", [2, 0, 0, 2]), "Inqueue");
        assert_eq!(next("Running", [1, 1, 0, 0]), "Unknown");
        assert_eq!(next("Running", [0, 1, 0, 1]), "Unknown");
        let binding = Members { unbound: 1, bound: 1, started: 1, ..Members::default() };
        assert_eq!(phase("Inqueue", binding, 2, false), "Inqueue", "a start is no loss");
    }
}
