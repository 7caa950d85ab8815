//! The checker with the production engine as its subject, beside Stateright on two-phase commit.
//!
//! Both search breadth first on the same number of threads, and both count distinct states. An
//! argument, `scenarios` or `sweeps`, runs only that part.

mod two_phase;

use std::fs;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use quiesce_conformance::Production;
use quiesce_model::{Options, Report, Scenario, Sweep, Verdict, check, suite};
use stateright::{Checker, Model};

use self::two_phase::TwoPhaseCommit;

/// That of the `quiesce` command. Both searches get it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LARGE: usize = 10_000_000;
/// Linux counts processor time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

fn processor_time() -> Option<Duration> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    ticks.map(|ticks| Some(TICK * ticks.parse().ok()?)).sum()
}

fn peak_mebibytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(peak.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

/// Prints a row for a search that returns its number of states, and gives the states a second.
fn row(name: &str, threads: NonZeroUsize, search: impl FnOnce() -> usize) -> f64 {
    let (began, busy) = (Instant::now(), processor_time());
    let states = search();
    let seconds = began.elapsed().as_secs_f64();
    let busy = processor_time().zip(busy).map_or(f64::NAN, |(now, was)| (now - was).as_secs_f64());
    let rate = states as f64 / seconds;
    println!("| {name} | {threads} | {states} | {seconds:.1} | {busy:.1} | {rate:.0} |");
    rate
}

fn two_phase(managers: usize, threads: NonZeroUsize) -> usize {
    let checker = TwoPhaseCommit { managers }.checker().threads(threads.get()).spawn_bfs().join();
    checker.assert_properties();
    checker.unique_state_count()
}

/// The largest built-in scenario.
fn reclaim() -> Scenario {
    let named = suite().into_iter().find(|scenario| scenario.name == "reclaim-under-every-fault");
    named.expect("the scenario is built in")
}

/// Searches it with a longer lag and late answers, until `LARGE` states have been found.
fn large_reclaim(threads: NonZeroUsize) -> Report {
    let (mut scenario, mut options) = (reclaim(), options(threads, false));
    (scenario.bounds.lag, scenario.bounds.late_answers, options.most_states) = (3, true, LARGE);
    scenario.expect.evictions = None;
    let report = check(&scenario, &Production::new(), &options).expect("the scenario is valid");
    assert!(report.states > LARGE, "{} states: {:?}", report.states, report.verdict);
    report
}

fn options(threads: NonZeroUsize, cross_check: bool) -> Options {
    let mut options = Options::default();
    (options.threads, options.cross_check) = (threads, cross_check);
    options
}

fn exhaust(scenario: &Scenario, options: &Options) -> Report {
    let report = check(scenario, &Production::new(), options).expect("the scenario is valid");
    assert_eq!(report.verdict, Verdict::Holds);
    report
}

fn main() {
    assert_eq!(two_phase(5, NonZeroUsize::MIN), 8_832, "the size of Stateright's example");
    let names: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for (name, part) in [("scenarios", scenarios as fn()), ("sweeps", sweeps)] {
        if names.is_empty() || names.iter().any(|it| it == name) {
            println!("\n| Search | Threads | States | Seconds | CPU seconds | States a second |");
            println!("|---|---|---|---|---|---|");
            part();
        }
    }
}

/// The quick sweep with the recount, as the tests run it, and the same unreduced.
fn sweeps() {
    let all = Options::default().threads;
    let yardstick = row("two-phase commit, 8 managers", all, || two_phase(8, all));
    let states = |sweep: Sweep| {
        let report = sweep.check(&Production::recounted(), &options(all, false));
        assert_eq!((report.verdict, report.covered), (Verdict::Holds, report.clusters));
        report.states as usize
    };
    let timed = |name, adapt: fn(Sweep) -> Sweep| {
        let began = Instant::now();
        (
            row(name, all, || Sweep::quick().into_iter().map(adapt).map(states).sum()),
            began.elapsed(),
        )
    };
    let (rate, reduced) = timed("the quick sweep", |sweep| sweep);
    let (_, unreduced) = timed("the quick sweep, unreduced", Sweep::unreduced);
    println!("\nStates a second, over those of two-phase commit: {:.2}", rate / yardstick);
    println!("Clusters a second, over those unreduced: {:.2}", unreduced.div_duration_f64(reduced));
}

fn scenarios() {
    let (one, all) = (NonZeroUsize::MIN, Options::default().threads);
    // This comes first, since the peak of memory is that of the whole process.
    let mut large = None;
    let large_rate = row("large reclaim", all, || large.insert(large_reclaim(all)).states);
    let (large, peak) = (large.expect("the search has run"), peak_mebibytes());

    let medium = reclaim();
    let [alone, together] = [one, all].map(|threads| {
        let yardstick = row("two-phase commit, 8 managers", threads, || two_phase(8, threads));
        let own = row("reclaim", threads, || exhaust(&medium, &options(threads, false)).states);
        (yardstick, own)
    });
    let mut checked = None;
    let checked_rate = row("reclaim, then Stateright's cross-check", all, || {
        checked.insert(exhaust(&medium, &options(all, true))).states
    });
    let checked = checked.expect("the search has run");

    println!("\nStates a second, over those of two-phase commit on as many threads:");
    println!("  large reclaim             {:.2}", large_rate / together.0);
    println!("  reclaim                   {:.2}", together.1 / together.0);
    println!("  reclaim, one thread       {:.2}", alone.1 / alone.0);
    println!("  reclaim, cross-checked    {:.2}", checked_rate / together.0);
    println!("Speed on {all} threads over that on one: {:.2}", together.1 / alone.1);
    let with_cycles = large.elapsed.div_duration_f64(large.elapsed - large.elapsed_on_cycles);
    println!("The large search with cycles over its safety part: {with_cycles:.2}");
    let own = checked.elapsed - checked.elapsed_on_cross_check;
    println!(
        "The search with cycles over Stateright's for safety, which reuses the engine's steps: {:.2}",
        own.div_duration_f64(checked.elapsed_on_cross_check)
    );
    println!("States of the engine in the large search: {}", large.scheduler_states);
    peak.inspect(|peak| println!("Peak memory of the large search: {peak} MiB"));
}
