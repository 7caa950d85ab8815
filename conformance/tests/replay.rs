//! Every check of a replay can fail: engines with seeded defects are caught.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::sync::Arc;

use quiesce_api::manifest::{Manifests, Source};
use quiesce_api::{Action, Event, Key, Object, Resources, Scheduler};
use quiesce_conformance::simulate::{Cluster, Hardware, Jobs, Replay, Settings, Verdict, replay};
use quiesce_model::Property;
use quiesce_scheduler::Engine;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Defect {
    None,
    SeesAGpuTooMany,
    IgnoresLimits,
    IgnoresReservations,
    IgnoresMinimums,
    TakesTerminatingForGone,
    MissesADeletion,
    RepeatsAnOldBind,
    EvictsWhatItBinds,
    NeverEvicts,
    DropsItsHold,
    SeesAGpuTooFew,
}

struct Faulty {
    engine: Engine,
    defect: Defect,
    first_bind: Option<Action>,
    first_is_gone: bool,
}

impl Borrow<Engine> for Faulty {
    fn borrow(&self) -> &Engine {
        &self.engine
    }
}

impl Faulty {
    fn distort(&self, object: &mut Object) {
        let gpus = |count| serde_json::from_value(serde_json::json!({"nvidia.com/gpu": count}));
        match (self.defect, object) {
            (Defect::SeesAGpuTooMany, Object::Node(node)) => {
                Arc::make_mut(node).allocatable = gpus(9).unwrap();
            }
            (Defect::SeesAGpuTooFew, Object::Node(node)) => {
                Arc::make_mut(node).allocatable = gpus(7).unwrap();
            }
            (Defect::IgnoresLimits, Object::Queue(it)) => Arc::make_mut(it).limit = Resources::NONE,
            (Defect::IgnoresReservations, Object::Queue(queue)) => {
                Arc::make_mut(queue).reserved = Resources::NONE;
            }
            (Defect::IgnoresMinimums, Object::Group(group)) => Arc::make_mut(group).min = 1,
            (Defect::NeverEvicts, Object::Pod(pod)) => Arc::make_mut(pod).never_evicts = true,
            (Defect::TakesTerminatingForGone, Object::Pod(pod)) if pod.terminating => {
                Arc::make_mut(pod).requests = Resources::NONE;
            }
            _ => {}
        }
    }
}

impl Scheduler for Faulty {
    fn handle(&mut self, event: &Event) {
        let mut event = event.clone();
        match (&mut event, &self.first_bind) {
            (Event::Seen { object }, _) => self.distort(object),
            (Event::Listed { objects, .. }, _) => {
                for object in objects {
                    self.distort(object);
                }
            }
            (Event::Gone { key: Key::Pod(pod) }, Some(Action::Bind { places }))
                if places[0].pod == *pod =>
            {
                self.first_is_gone = true;
                if self.defect == Defect::MissesADeletion {
                    return;
                }
            }
            _ => {}
        }
        self.engine.handle(&event);
    }

    fn poll(&mut self) -> Vec<Action> {
        let mut actions = self.engine.poll();
        let bind = actions.iter().find(|action| matches!(action, Action::Bind { .. })).cloned();
        self.first_bind = self.first_bind.take().or(bind.clone());
        match (self.defect, bind) {
            (Defect::RepeatsAnOldBind, _) if self.first_is_gone => {
                actions.extend(self.first_bind.clone());
            }
            (Defect::EvictsWhatItBinds, Some(Action::Bind { places })) => {
                actions.push(Action::Evict { pods: vec![places[0].pod.clone()], claimant: None });
            }
            (Defect::DropsItsHold, _) if matches!(actions.last(), Some(Action::Hold { .. })) => {
                actions.push(Action::Hold { places: Vec::new() });
            }
            _ => {}
        }
        actions
    }
}

fn crowd(seed: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let row = |at: u32| {
        let gpus = [1, 1, 1, 2, 4, 8, 12][random.random_range(0..7)];
        let queue = ["a", "b", "c"][random.random_range(0..3)];
        let (duration, priority) = (random.random_range(60..900), random.random_range(0..2));
        format!("{},{duration},{gpus},{queue},{priority}\n", at * 40)
    };
    (0..40).map(row).collect()
}

fn verdict(rows: &str, changes: &[&str], defect: Defect, policies: bool) -> Verdict {
    let text = format!("timestamp,duration,gpus,queue,priority\n{rows}");
    let jobs = Jobs::read(&Source { name: "jobs.csv".into(), text }).unwrap();
    let (mut hardware, mut settings) = (Hardware::default(), Settings::default());
    (hardware.nodes, settings.policies) = (Some(4), policies);
    let cluster = Cluster::new(&jobs, &Manifests::default(), &hardware).unwrap();
    let changes: Vec<_> = changes.iter().map(|change| change.parse().unwrap()).collect();
    let cluster = cluster.changed(&changes).unwrap();
    let faulty =
        Faulty { engine: Engine::default(), defect, first_bind: None, first_is_gone: false };
    replay(faulty, &jobs, &cluster, &settings, &|| ()).verdict
}

fn broken(verdict: &Verdict) -> Option<Property> {
    match verdict {
        Verdict::Violated(found) => Some(found.violation.property),
        _ => None,
    }
}

const QUOTAS: [&str; 4] = ["a.guaranteed=8", "a.limit=13", "b.guaranteed=14", "b.reserved=9"];

#[test]
fn the_engine_keeps_every_property_in_a_crowded_cluster() {
    for (seed, policies) in (0..2).flat_map(|seed| [(seed, false), (seed, true)]) {
        assert_eq!(verdict(&crowd(seed), &QUOTAS, Defect::None, policies), Verdict::Holds);
        assert_eq!(verdict(&crowd(seed), &[], Defect::None, policies), Verdict::Holds);
    }
}

#[test]
fn each_safety_property_catches_a_defect() {
    for (defect, property) in [
        (Defect::SeesAGpuTooMany, Property::NodeCapacity),
        (Defect::TakesTerminatingForGone, Property::NodeCapacity),
        (Defect::IgnoresLimits, Property::QuotaLimit),
        (Defect::IgnoresMinimums, Property::GangStart),
        (Defect::MissesADeletion, Property::CacheConverges),
        (Defect::RepeatsAnOldBind, Property::NoDeletedScheduled),
    ] {
        let quotas = if property == Property::QuotaLimit { &QUOTAS[..] } else { &[] };
        let found = verdict(&crowd(1), quotas, defect, false);
        assert_eq!(broken(&found), Some(property), "{defect:?}: {found:?}");
    }
}

#[test]
fn reserved_room_is_judged_to_the_last_gpu() {
    let reserved = ["b.guaranteed=9", "b.reserved=9"];
    for (gpus, property) in [(1, None), (2, Some(Property::QuotaLimit))] {
        let rows = format!("0,60,22,a,0\n1,60,{gpus},c,0\n100,1,1,b,0\n");
        assert_eq!(
            broken(&verdict(&rows, &reserved, Defect::IgnoresReservations, false)),
            property
        );
    }
}

#[test]
fn a_judge_that_is_shown_sums_agrees_with_one_that_hears_everything() {
    let defects = [Defect::SeesAGpuTooMany, Defect::IgnoresLimits, Defect::IgnoresReservations];
    let mut compared = 0;
    for (seed, defect) in (0..12).flat_map(|seed| defects.map(|defect| (seed, defect))) {
        let whole = verdict(&crowd(seed), &QUOTAS, defect, true);
        if broken(&whole).is_none_or(Property::is_universal) {
            assert_eq!(verdict(&crowd(seed), &QUOTAS, defect, false), whole, "{defect:?}");
            compared += usize::from(whole != Verdict::Holds);
        }
    }
    assert!(compared >= 12, "only {compared} violations were compared");
}

#[test]
fn each_policy_catches_a_defect() {
    let borrowed = "0,900,32,a,0\n10,900,24,b,0\n";
    let shares = ["a.guaranteed=8", "b.guaranteed=24"];
    for (rows, changes, defect, property) in [
        (borrowed, &shares[..], Defect::EvictsWhatItBinds, Property::EvictionJustified),
        (borrowed, &shares, Defect::NeverEvicts, Property::GuaranteeHonoured),
        ("0,900,8,a,0\n", &[], Defect::SeesAGpuTooFew, Property::NoLostWakeup),
        ("0,900,8,a,0\n1,900,32,a,0\n", &[], Defect::DropsItsHold, Property::RoomHeld),
    ] {
        let found = verdict(rows, changes, defect, true);
        assert_eq!(broken(&found), Some(property), "{defect:?}: {found:?}");
    }
}

#[test]
fn evicting_for_ever_is_no_pass() {
    let found = verdict("0,60,1,a,0\n", &[], Defect::EvictsWhatItBinds, false);
    assert!(matches!(found, Verdict::Inconclusive { .. }), "{found:?}");
}

#[test]
fn a_replay_that_is_cut_short_has_the_figures_so_far() {
    let text = "timestamp,duration,gpus\n0,3600,8\n0,3600,8\n0,3600,8\n".into();
    let jobs = Jobs::read(&Source { name: "jobs.csv".into(), text }).unwrap();
    let mut hardware = Hardware::default();
    hardware.nodes = Some(1);
    let cluster = Cluster::new(&jobs, &Manifests::default(), &hardware).unwrap();
    let (replay, seen) = (Replay::new(&jobs, &cluster, Settings::default()), RefCell::new(vec![]));
    replay.play(Engine::default(), &|| seen.borrow_mut().push(replay.cut_short()));

    let first = &seen.borrow()[0];
    let because = "the time limit was reached while 2 jobs waited".into();
    assert_eq!(first.verdict, Verdict::Inconclusive { because });
    assert_eq!((first.total.finished, first.total.gpu_hours, first.seconds), (1, 8.0, 3600.0));
    assert_eq!(first.total.timeline.waiting[100], 16.0);
}
