//! The write gate that ships, under every interleaving that loom can produce.
//!
//! Each race runs as it is, and again with the guard that protects it removed, when it must fail.
//! loom sees neither tokio nor the channel that feeds the engine; the cluster tests cover those.

use std::cell::Cell;
use std::collections::HashMap;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use loom::sync::atomic::{AtomicBool, Ordering::SeqCst};
use loom::sync::{self, Notify};
use loom::thread;
use quiesce_api::Uid;

use crate::fair_queue::{Tenant, WritePriority};
use crate::gate::{Gate, Withdrawn};

thread_local! {
    /// loom runs all threads of a model on the thread of its test.
    static REMOVED: Cell<&'static str> = const { Cell::new("") };
}

macro_rules! guard {
    ($name:ident, $guard:expr) => {
        if crate::REMOVED.get() != stringify!($name) {
            $guard
        }
    };
}

#[path = "../src/cluster/write/fair_queue.rs"]
mod fair_queue;
#[path = "../src/cluster/write/gate.rs"]
mod gate;

/// A job is the pod that it binds. The pointer is not under test, so it is std's.
type Shared = std::sync::Arc<Gate<Uid>>;

fn pod() -> Uid {
    Uid::new("pod")
}

/// A gate that leads for a second after the returned time, and knows the pod.
fn leading() -> (Shared, Instant) {
    let (gate, now) = (Shared::new(Gate::new()), Instant::now());
    gate.lead_until(now + Duration::from_secs(1));
    gate.seen(pod(), "1".into());
    (gate, now)
}

/// Runs `change` on another thread. The flag is raised once it has returned.
fn concurrently(
    gate: &Shared,
    change: impl FnOnce(&Gate<Uid>) + 'static,
) -> (sync::Arc<AtomicBool>, thread::JoinHandle<()>) {
    let (gate, done) = (gate.clone(), sync::Arc::new(AtomicBool::new(false)));
    let flag = done.clone();
    let thread = thread::spawn(move || {
        change(&gate);
        flag.swap(true, SeqCst);
    });
    (done, thread)
}

/// Reads a flag with a write, so that loom explores both orders.
fn raised(flag: &AtomicBool) -> bool {
    flag.fetch_or(false, SeqCst)
}

struct Task(Notify);

impl Wake for Task {
    fn wake(self: std::sync::Arc<Self>) {
        self.0.notify();
    }
}

/// Sleeps until the gate yields, as the dispatcher does. A lost wake-up is a deadlock.
fn next(gate: &Gate<Uid>) -> Option<Uid> {
    let task = std::sync::Arc::new(Task(Notify::new()));
    let waker = Waker::from(task.clone());
    loop {
        match gate.poll_next(&Context::from_waker(&waker), |_| true) {
            Poll::Ready(next) => return next.map(|(_, job)| job),
            Poll::Pending => task.0.wait(),
        }
    }
}

/// Dispatches one job, which must be withdrawn if `learnt` was raised first.
fn dispatch(gate: &Gate<Uid>, now: Instant, learnt: &AtomicBool, why: Withdrawn) {
    let job = next(gate).expect("a job was submitted");
    let too_late = raised(learnt);
    match gate.permit(Some(&job), || now) {
        Ok(_) => assert!(!too_late, "a withdrawn write was sent"),
        Err(withdrawn) => assert_eq!(withdrawn, why),
    }
}

fn against_a_queued_bind(change: fn(&Gate<Uid>), why: Withdrawn) {
    let (gate, now) = leading();
    gate.submit(WritePriority::Urgent(Tenant::default()), pod());
    let (learnt, other) = concurrently(&gate, change);
    dispatch(&gate, now, &learnt, why);
    other.join().unwrap();
}

fn delete_against_dispatch() {
    against_a_queued_bind(|gate| gate.deleted(&pod()), Withdrawn::Deleted);
}

fn relist_against_dispatch() {
    let namesake = |gate: &Gate<Uid>| gate.listed(HashMap::from([("new".into(), "2".into())]));
    against_a_queued_bind(namesake, Withdrawn::Deleted);
}

/// A retry timer fires on the engine's thread, which has not heard of the deletion yet, while the
/// reply to an earlier write is still on its way.
fn timer_against_delete() {
    let (gate, now) = leading();
    let (learnt, watch) = concurrently(&gate, |gate| gate.deleted(&pod()));
    let (_, timer) =
        concurrently(&gate, |gate| gate.submit(WritePriority::Urgent(Tenant::default()), pod()));
    gate.refresh(&pod(), "2".into());
    dispatch(&gate, now, &learnt, Withdrawn::Deleted);
    watch.join().unwrap();
    timer.join().unwrap();
}

/// A renewal that was under way must not reopen the gate.
fn lost_lease_against_a_write() {
    let lose = |gate: &Gate<Uid>| {
        gate.close();
        gate.lead_until(Instant::now() + Duration::from_secs(60));
    };
    against_a_queued_bind(lose, Withdrawn::NotLeading);
}

/// Time passes, as for a paused process, and nobody tells the gate.
fn expiry_against_a_write() {
    let (gate, now) = leading();
    gate.submit(WritePriority::Urgent(Tenant::default()), pod());
    let (expired, time) = concurrently(&gate, |_| {});
    let job = next(&gate).unwrap();
    let too_late = raised(&expired);
    let clock = || now + Duration::from_secs(raised(&expired).into());
    let sent = gate.permit(Some(&job), clock).is_ok();
    assert!(!(sent && too_late), "a withdrawn write was sent");
    time.join().unwrap();
}

fn submit_against_sleep() {
    let (gate, _) = leading();
    let (_, engine) = concurrently(&gate, |gate| {
        gate.submit(WritePriority::Urgent(Tenant::default()), "first".into());
        gate.submit(WritePriority::Routine, "second".into());
    });
    assert_eq!([next(&gate), next(&gate)], [Some("first".into()), Some("second".into())]);
    engine.join().unwrap();
}

fn close_against_sleep() {
    let (gate, _) = leading();
    let (_, lease) = concurrently(&gate, Gate::close);
    assert_eq!(next(&gate), None);
    lease.join().unwrap();
}

macro_rules! races {
    ($($race:ident without $guard:ident => $failure:literal;)*) => {$(
        mod $race {
            #[test]
            fn holds() {
                crate::REMOVED.set("");
                loom::model(crate::$race);
            }

            #[test]
            #[should_panic(expected = $failure)]
            fn fails_without_its_guard() {
                crate::REMOVED.set(stringify!($guard));
                loom::model(crate::$race);
            }
        }
    )*};
}

races! {
    delete_against_dispatch without deleted => "a withdrawn write was sent";
    relist_against_dispatch without deleted => "a withdrawn write was sent";
    timer_against_delete without deleted => "a withdrawn write was sent";
    lost_lease_against_a_write without closed => "a withdrawn write was sent";
    expiry_against_a_write without expired => "a withdrawn write was sent";
    submit_against_sleep without wake_on_submit => "deadlock";
    close_against_sleep without wake_on_close => "deadlock";
}

#[test]
fn decisions_overtake_status_and_carry_the_latest_version() {
    REMOVED.set("");
    loom::model(|| {
        let (gate, now) = leading();
        gate.submit(WritePriority::Routine, "status".into());
        gate.submit(WritePriority::Urgent(Tenant::default()), pod());
        assert_eq!(next(&gate), Some(pod()));
        gate.refresh(&pod(), "10".into());
        gate.seen(pod(), "9".into());
        assert_eq!(gate.permit(Some(&pod()), || now), Ok(Some("10".into())));
    });
}

#[test]
fn binds_take_turns_with_other_decisions() {
    REMOVED.set("");
    loom::model(|| {
        let (gate, _) = leading();
        gate.submit(WritePriority::Routine, "status".into());
        for job in ["evict-1", "evict-2", "evict-3"] {
            gate.submit(WritePriority::Urgent(Tenant::default()), job.into());
        }
        for job in ["bind-1", "bind-2"] {
            gate.submit(WritePriority::Binds(Tenant::default()), job.into());
        }
        for job in ["evict-1", "bind-1", "evict-2", "bind-2", "evict-3", "status"] {
            assert_eq!(next(&gate), Some(job.into()));
        }
    });
}

#[test]
fn tenants_take_turns_and_one_that_may_not_send_keeps_its_place() {
    let tenant =
        |queue: &str, namespace: &str| Tenant { queue: queue.into(), namespace: namespace.into() };
    let (large, mut jobs) = (tenant("a", "x"), fair_queue::FairQueue::default());
    jobs.push(WritePriority::Routine, "status");
    for job in ["large-1", "large-2", "large-3"] {
        jobs.push(WritePriority::Binds(large.clone()), job);
    }
    jobs.push(WritePriority::Binds(tenant("b", "x")), "queue");
    jobs.push(WritePriority::Urgent(tenant("a", "y")), "namespace");
    let mut next = |may_send| Some(jobs.pop(|it| may_send || *it != large)?.1);
    assert_eq!([true; 2].map(&mut next), ["large-1", "queue"].map(Some));
    assert_eq!([false; 3].map(&mut next), [Some("namespace"), Some("status"), None]);
    assert_eq!([true; 3].map(&mut next), [Some("large-2"), Some("large-3"), None]);
}

#[test]
fn a_gate_leads_from_its_first_renewal_until_it_is_closed() {
    REMOVED.set("");
    loom::model(|| {
        let gate = Gate::<Uid>::new();
        assert!(!gate.is_leading());
        gate.lead_until(Instant::now() + Duration::from_secs(3600));
        assert!(gate.is_leading());
        gate.close();
        assert!(!gate.is_leading());
    });
}
