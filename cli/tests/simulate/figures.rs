//! Figures that can be worked out on paper.

use serde_json::{Value, json};

use super::{HEADER, json, run, says};

/// `a` fills both nodes for three hours. After 90 minutes `b`, which is guaranteed more than one
/// node, asks for one.
fn borrowed() -> String {
    format!("{HEADER}0,10800,16,a\n5400,3600,8,b\n90000,21600,16,b\n")
}

fn of_a(arguments: &[&str]) -> Value {
    json(&borrowed(), &[arguments, &["--nodes", "2"]].concat())["baseline"]["queues"][0].clone()
}

#[test]
fn jobs_take_turns_in_order_of_submission() {
    let trace = format!("{HEADER}20,100,8,a\n0,100,8,a\n10,200,8,a\n400,100,4,a\n400,9,0,a\n");
    let result = json(&trace, &["--nodes", "1"]);
    let figures = &result["baseline"];
    assert_eq!((&result["version"], &result["result"]), (&json!(1), &json!("holds")));
    assert_eq!(figures["seconds"], 500.0);
    assert!((figures["utilisation"].as_f64().unwrap() - 0.9).abs() < 1e-9);
    let waits = json!({"mean": 92.5, "median": 0.0, "p95": 280.0, "longest": 280.0});
    assert_eq!(figures["total"]["waitSeconds"], waits);
    let at = |step: usize| ["taken", "waiting"].map(|it| &figures["total"]["timeline"][it][step]);
    assert_eq!([at(0), at(20), at(199)], [[8.0, 0.0], [8.0, 16.0], [4.0, 0.0]]);
    assert_eq!(result["assumptions"][0], "Jobs that ask for no GPU are left out: 1.");
}

#[test]
fn an_eviction_loses_the_work_since_the_last_checkpoint_and_the_time_to_exit() {
    for (checkpoint, unsaved_hours) in [("never", 1.5), ("1h", 0.5), ("0s", 0.0)] {
        let a = of_a(&["--checkpoint", checkpoint, "--exit-time", "15m"]);
        let lost = 16.0 * (unsaved_hours + 0.25);
        assert_eq!((&a["evictions"], &a["lostGpuHours"]), (&json!(1), &json!(lost)));
        assert_eq!(a["gpuHours"], 48.0 + lost);
        assert_eq!(a["waitSeconds"]["longest"], 3600.0);
    }
}

#[test]
fn a_higher_priority_preempts() {
    let trace = "timestamp,duration,gpus,priority\n0,100,8,\n50,100,8,1\n";
    assert_eq!(json(trace, &["--nodes", "1"])["baseline"]["total"]["evictions"], 1);
}

#[test]
fn of_equal_victims_the_one_with_the_least_to_lose_goes() {
    let trace = "timestamp,duration,gpus,priority\n0,9000,1,0\n1,9000,7,0\n1800,60,1,1\n";
    let total = &json(trace, &["--nodes", "1", "--exit-time", "0s"])["baseline"]["total"];
    assert_eq!(total["lostGpuHours"], 0.5);
}

#[test]
fn a_what_if_opens_with_what_got_better_and_worse() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let trace = format!("{}200000,1,1,c\n", borrowed());
    let change = ["--nodes", "2", "--what-if", "a.reclaimable=false"];
    let (_, text) = run(trace, &[&change[..], &["--report", path.to_str().unwrap()]].concat());
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let lines: Vec<_> = text.lines().map(words).collect();
    assert!(lines[0].starts_with("The quotas are derived"), "{text}");
    assert_eq!(
        lines[2..8],
        [
            "What if a.reclaimable=false?",
            "Effect Queue Mean wait (min) 95% wait (min) Evictions GPU-hours lost",
            "Better a 60.0 -> 0.0 60.0 -> 0.0 1 -> 0 8.1 -> 0.0",
            "Worse b 0.2 -> 45.0 0.5 -> 90.0 0 -> 0 0.0 -> 0.0",
            "Mixed All queues 15.1 -> 22.5 60.0 -> 90.0 1 -> 0 8.1 -> 0.0",
            "The same in these figures: c.",
        ]
    );
    assert!(lines.iter().all(|line| !line.starts_with("b ") || !line.contains(" s ")), "{text}");

    let page = std::fs::read_to_string(path).unwrap();
    let parts = ["The quotas are derived", ">Better<td>a", ">Worse<td>b", "Baseline"];
    assert!(parts.map(|part| page.find(part).unwrap()).is_sorted());
}

#[test]
fn a_change_under_which_a_job_never_starts_is_not_better() {
    let trace = format!("{HEADER}0,60,8,a\n0,60,16,a\n");
    let (_, text) = run(trace, &["--nodes", "2", "--what-if", "nodes=1"]);
    assert!(text.contains("Jobs finished") && text.contains("Mixed   a"), "{text}");
}

#[test]
fn a_change_is_played_beside_the_baseline() {
    let result = json(&borrowed(), &["--nodes", "2", "--what-if", "a.reclaimable=false"]);
    let b = |replay: &str| &result[replay]["queues"][1]["waitSeconds"]["longest"];
    assert_eq!([b("baseline"), b("whatIf")], [30.0, 5400.0]);
    assert_eq!(result["whatIf"]["changes"], json!(["a.reclaimable=false"]));

    let more = ["--nodes", "2", "--what-if", "nodes=3", "--what-if", "B.Guaranteed=12"];
    says(borrowed(), &more, 0, "With nodes=3, B.Guaranteed=12: 24 GPUs on 3 nodes");
    for (change, words) in [
        ("c.limit=1", "there is no queue c; there are a, b"),
        ("b.limit=1", "fewer than its guarantee of 10: change both"),
        ("b.reserved=11", "more than its guarantee of 10"),
        ("b.quota=1", "QUEUE.guaranteed=GPUS"),
        ("nodes=0", "1 to 50000 nodes"),
    ] {
        says(borrowed(), &["--nodes", "2", "--what-if", change], 2, words);
    }
}

#[test]
fn a_job_that_can_never_start_is_explained() {
    let trace = format!("{HEADER}0,60,8,a\n0,60,24,a\n");
    says(&*trace, &["--nodes", "2"], 0, "Line 3: 2 of the 3 pods that must start together fit");
    says(trace, &["--nodes", "2"], 0, "1 of 2");
}

#[test]
fn a_replay_that_is_cut_short_is_inconclusive() {
    says(borrowed(), &["--time-limit", "0"], 3, "Inconclusive: the time limit was reached");
}

#[test]
fn what_was_judged_is_named() {
    says(borrowed(), &[], 0, "quota-limit, gang-start.");
    says(borrowed(), &["--policies", "--nodes", "2"], 0, "gang-start, eviction-justified");
}

#[test]
fn names_stay_text_in_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let trace = format!("{HEADER}0,60,8,\"<script>\"\"x\"\n");
    let change = "<script>\"x.weight=2";
    assert_eq!(run(trace, &["--report", path.to_str().unwrap(), "--what-if", change]).0, 0);
    let page = std::fs::read_to_string(path).unwrap();
    assert!(page.contains("&lt;script&gt;&quot;x: GPUs taken") && !page.contains("<script"));
    assert_eq!(page.matches("<polyline").count(), 8);
}
