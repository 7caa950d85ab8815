//! Microsoft's Philly trace, as it is published.

use assert_cmd::Command;
use serde_json::Value;

const TRACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/philly_jobs.csv");

#[test]
fn every_job_finishes_and_the_hours_add_up() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    let output = command.args(["simulate", TRACE, "--nodes", "150", "--json"]).assert().success();
    let result: Value = serde_json::from_slice(&output.get_output().stdout).unwrap();
    let (figures, total) = (&result["baseline"], &result["baseline"]["total"]);
    assert_eq!(total["finished"], 82_247);
    assert_eq!(figures["queues"].as_array().unwrap().len(), 15);

    // The column `gpu_time` is not read by the simulator.
    let text = std::fs::read_to_string(TRACE).unwrap();
    let gpu_time = |row: &str| row.split(',').nth(3).unwrap().parse::<f64>().unwrap();
    let published = text.trim_end().lines().skip(1).map(gpu_time).sum::<f64>() / 3600.0;
    let useful = total["gpuHours"].as_f64().unwrap() - total["lostGpuHours"].as_f64().unwrap();
    assert!((useful - published).abs() < 1e-3, "{useful} against {published}");
}
