//! drf's `enableHierarchy`: the shares of a tree that the queues' annotations draw.
//!
//! A branch's share adds up its children's, with those that still want more scaled down to the
//! smallest among them. Volcano does that in floating point, and this in fixed point.

use std::cmp::Ordering;

use super::session::{Phase, Session};
use crate::schedulers::ratio::Ratio;

/// The whole of a resource. Every number up to 16 divides it, so that common shares are exact.
const WHOLE: u128 = 720_720 * 720_720;

/// A job, or all that is below some step of a path.
struct Branch {
    /// Its part of each resource, of [`WHOLE`].
    parts: Vec<u128>,
    /// It has all that it asks for of some resource, or asks for one that is used up.
    is_saturated: bool,
}

impl Branch {
    fn share(&self) -> u128 {
        self.parts.iter().copied().max().unwrap_or(0)
    }
}

impl Session<'_> {
    /// Compares two queues from the top down. `swapped` are tasks that count as placed if they are
    /// not, and as gone if they are.
    pub fn drf_order(&self, a: usize, b: usize, swapped: &[usize]) -> Ordering {
        let path = |queue: usize| &self.setup.queues[queue].drf_path;
        let rank = |queue: usize, depth: usize| {
            let jobs = self.jobs.iter().filter(|(_, phase)| *phase != Phase::Deleted);
            let below = |job: &usize| self.meet(self.setup.jobs[*job].queue, queue, depth + 1);
            let jobs = jobs.map(|(job, _)| *job).filter(below).collect();
            let branch = self.branch(jobs, depth + 1, swapped);
            (branch.is_saturated, Ratio::of(branch.share(), path(queue)[depth].1.into()))
        };
        let depths = 0..path(a).len().min(path(b).len());
        let mut votes = depths.map(|depth| rank(a, depth).cmp(&rank(b, depth)));
        votes.find(|vote| vote.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Whether the paths of two queues have so many first steps, and the same.
    fn meet(&self, a: usize, b: usize, steps: usize) -> bool {
        let pairs = self.setup.queues[a].drf_path.iter().zip(&self.setup.queues[b].drf_path);
        pairs.take_while(|(a, b)| a.0 == b.0).count() >= steps
    }

    /// The branch of the jobs whose paths agree in their first `depth` steps.
    fn branch(&self, mut jobs: Vec<usize>, depth: usize, swapped: &[usize]) -> Branch {
        let mut children = Vec::new();
        while let Some(&first) = jobs.last() {
            let queue = |job: usize| self.setup.jobs[job].queue;
            let relatives =
                jobs.extract_if(.., |job| self.meet(queue(*job), queue(first), depth + 1));
            children.push(match Vec::from_iter(relatives) {
                relatives if relatives.is_empty() => {
                    jobs.pop();
                    self.leaf(first, swapped)
                }
                relatives => self.branch(relatives, depth + 1, swapped),
            });
        }
        let wanting = children.iter().filter(|child| !child.is_saturated).map(Branch::share);
        let least = wanting.filter(|share| *share > 0).fold(WHOLE, u128::min);
        let part = |child: &Branch, resource: usize| match child.is_saturated {
            true => child.parts[resource],
            false => child.parts[resource] * least / child.share().max(1),
        };
        let sum = |resource| children.iter().map(|child| part(child, resource)).sum();
        let is_saturated = children.iter().all(|child| child.is_saturated);
        Branch { parts: self.setup.resources().map(sum).collect(), is_saturated }
    }

    fn leaf(&self, job: usize, swapped: &[usize]) -> Branch {
        let held = |tasks: std::ops::Range<usize>, resource: usize| -> u128 {
            let counts = |at: &usize| self.tasks[*at].status.is_charged() != swapped.contains(at);
            tasks.filter(counts).map(|task| self.role(task).requests[resource]).sum()
        };
        let part =
            |r: usize| held(self.span(job), r).saturating_mul(WHOLE) / self.setup.total[r].max(1);
        // Only the resources of which the job holds something are looked at.
        let is_satisfied = |r: usize| {
            let own = held(self.span(job), r);
            own > 0
                && (own >= self.total(Vec::from_iter(self.span(job)).iter(), r)
                    || held(0..self.tasks.len(), r) >= self.setup.total[r])
        };
        let is_saturated = self.setup.resources().any(is_satisfied);
        Branch { parts: self.setup.resources().map(part).collect(), is_saturated }
    }
}
