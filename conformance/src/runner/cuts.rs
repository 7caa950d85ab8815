//! The ways to make a trace smaller. Each keeps the order's other steps about what they were about.

use std::collections::BTreeSet;
use std::ops::Range;

use quiesce_api::{Timer, Uid, Write};
use quiesce_model::{PodId, Step};

use crate::trace::Trace;

/// Makes its nth cut, if it has that many.
pub(super) type Cut = fn(&mut Trace, usize) -> Option<()>;

pub(super) const OF_SCENARIO: [Cut; 5] =
    [drop_gang, drop_member, drop_node, drop_change, drop_queue];

/// A seeded order is long, and most of it is idle, so steps go by the handful first.
pub(super) const OF_STEPS: [Cut; 4] =
    [drop_steps::<16>, drop_steps::<4>, drop_steps::<1>, |trace, at| {
        drop_from_end(&mut trace.repeat, at).map(drop)
    }];

pub(super) fn drop_order(trace: &mut Trace, at: usize) -> Option<()> {
    if at > 0 || trace.order.is_empty() && trace.repeat.is_empty() {
        return None;
    }
    (trace.order, trace.repeat) = (Vec::new(), Vec::new());
    Some(())
}

fn drop_steps<const COUNT: usize>(trace: &mut Trace, at: usize) -> Option<()> {
    let start = trace.order.len().checked_sub((at + 1) * COUNT)?;
    trace.order.drain(start..start + COUNT);
    Some(())
}

/// With the gang goes all that names it.
fn drop_gang(trace: &mut Trace, at: usize) -> Option<()> {
    let dropped = drop_from_end(&mut trace.scenario.gangs, at)?;
    let (gang, position) = (&dropped.name, trace.scenario.gangs.len() - at);
    for at in (0..trace.scenario.script.len()).rev() {
        if trace.scenario.script[at].gang() == Some(gang) {
            remove_change(trace, at);
        }
    }
    for members in trace.scenario.gangs.iter_mut().flat_map(|other| &mut other.members) {
        members.anti_affinity.take_if(|term| term.gang == *gang);
    }
    if let Some(staging) = &mut trace.cluster {
        staging.exit_ms.remove(gang);
        staging.gap_ms.remove(gang);
        staging.uid_order.retain(|other| other != gang);
    }
    let first: u32 = trace.scenario.gangs[..position].iter().map(|gang| gang.size()).sum();
    remove_slots(trace, first as u16..(first + dropped.size()) as u16);
    retain_steps(trace, |step| match step {
        Step::Arrive(gang) | Step::Abandon(gang) | Step::DeleteGang(gang) | Step::React(gang) => {
            close_gap(gang, &(position as u16..position as u16 + 1))
        }
        _ => true,
    });
    Some(())
}

fn drop_member(trace: &mut Trace, at: usize) -> Option<()> {
    let mut end = 0;
    let sets = trace.scenario.gangs.iter_mut().flat_map(|gang| &mut gang.members);
    let set = sets.filter(|set| set.count > 0).inspect(|set| end += set.count as u16).nth(at)?;
    set.count -= 1;
    set.on.truncate(set.count as usize);
    remove_slots(trace, end - 1..end);
    Some(())
}

fn drop_node(trace: &mut Trace, at: usize) -> Option<()> {
    drop_from_end(&mut trace.scenario.nodes, at)?;
    let position = (trace.scenario.nodes.len() - at) as u16;
    retain_steps(trace, |step| match step {
        Step::LoseNode(node) | Step::ReturnNode(node) => close_gap(node, &(position..position + 1)),
        _ => true,
    });
    Some(())
}

fn drop_change(trace: &mut Trace, at: usize) -> Option<()> {
    remove_change(trace, trace.scenario.script.len().checked_sub(at + 1)?);
    Some(())
}

/// Only a queue that no gang or queue is in: a missing one would be a new situation.
fn drop_queue(trace: &mut Trace, at: usize) -> Option<()> {
    let scenario = &mut trace.scenario;
    let parents = scenario.queues.iter().filter_map(|queue| queue.parent.clone());
    let used: BTreeSet<_> = scenario.gangs.iter().map(|gang| gang.queue()).chain(parents).collect();
    let mut idle = (0..scenario.queues.len()).filter(|i| !used.contains(&scenario.queues[*i].name));
    let position = idle.nth(at)?;
    scenario.queues.remove(position);
    Some(())
}

fn drop_from_end<T>(items: &mut Vec<T>, at: usize) -> Option<T> {
    Some(items.remove(items.len().checked_sub(at + 1)?))
}

/// With a change goes the step that plays it.
fn remove_change(trace: &mut Trace, at: usize) {
    trace.scenario.script.remove(at);
    let mut plays = 0..;
    trace.order.retain(|step| *step != Step::Play || plays.next() != Some(at));
}

fn retain_steps(trace: &mut Trace, keep: impl Fn(&mut Step) -> bool) {
    trace.order.retain_mut(&keep);
    trace.repeat.retain_mut(&keep);
}

/// Drops the steps about these slots, and renumbers those after them.
fn remove_slots(trace: &mut Trace, slots: Range<u16>) {
    let renumber = |uid: &mut Uid| {
        let Some(mut pod) = PodId::of(uid) else { return true };
        let stays = close_gap(&mut pod.slot, &slots);
        *uid = pod.uid();
        stays
    };
    retain_steps(trace, |step| match step {
        Step::Create(slot) => close_gap(slot, &slots),
        Step::Exit(pod)
        | Step::End(pod)
        | Step::Overstay(pod)
        | Step::Collect(pod)
        | Step::Complete(pod)
        | Step::Join(pod)
        | Step::Preempt(pod)
        | Step::Seat(pod)
        | Step::Nominate(pod)
        | Step::LoseNomination(pod)
        | Step::DeletePod(pod)
        | Step::SucceedPod(pod)
        | Step::FailPod(pod) => close_gap(&mut pod.slot, &slots),
        Step::Fire(Timer::Retry(uid)) => renumber(uid),
        Step::Land(write)
        | Step::Answer(write)
        | Step::LandLate(write)
        | Step::Drop(write)
        | Step::FailWrite(write)
        | Step::TimeOut(write)
        | Step::LoseAnswer(write) => match write {
            Write::Bind(place) | Write::TryBind(place) => renumber(&mut place.pod.uid),
            Write::Settle { pod } | Write::Evict { pod } | Write::TryEvict { pod } => {
                renumber(&mut pod.uid)
            }
            _ => true,
        },
        _ => true,
    });
}

/// Moves a position down if it is past the gap, and says whether it was outside.
fn close_gap(position: &mut u16, gap: &Range<u16>) -> bool {
    let is_outside = !gap.contains(position);
    if *position >= gap.end {
        *position -= gap.end - gap.start;
    }
    is_outside
}
