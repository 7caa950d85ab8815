//! The output of `sacct` gives the figures of the plain table that says the same.

use super::{HEADER, has_note, json, plays_as, says};

const SACCT: &str = include_str!("../../../examples/simulate/sacct.txt");
const JOBS: &str = "0,99175,16,vision\n5400,7200,2,speech\n5400,1800,2,speech\n";
const RUNNING: &str = "100800,21600,8,speech\n";

/// The example as `--format` would print it.
fn formatted(fields: &str) -> String {
    let header: Vec<_> = SACCT.lines().next().unwrap().split('|').collect();
    let line = |line: &str| {
        let cells: Vec<_> = line.split('|').collect();
        let cell = |field| cells[header.iter().position(|it| *it == field).unwrap()];
        fields.split(',').map(cell).collect::<Vec<_>>().join("|") + "\n"
    };
    SACCT.lines().map(line).collect()
}

#[test]
fn every_way_to_print_the_same_jobs_gives_the_same_figures() {
    let quoted = |line: &str| format!("\"{}\"\r\n", line.replace('|', "\",\""));
    let earlier = SACCT.replace("|06:00:00|", "|01:00:00|");
    for variant in [
        SACCT.to_owned(),
        SACCT.replace('\n', "|\n"),
        formatted("AllocTRES,Elapsed,Account,Submit,JobID"),
        formatted("Partition,Submit,Elapsed,AllocTRES,Account"),
        SACCT.replace("AllocTRES", "ReqTRES"),
        SACCT.replace("a100=16,gres/gpu=16", "a100=12,gres/gpumem=80G,gres/gpu:h100=4"),
        SACCT.replace("|00:30:00|", "|30:00|").replace("4102_1|", "4102+1|"),
        SACCT.replace("|sweep|", "|\"a|b|").replace('\n', "|\n"),
        SACCT.lines().map(quoted).collect(),
        format!("{earlier}{SACCT}{earlier}"),
    ] {
        plays_as(&variant, &[], &format!("{HEADER}{JOBS}{RUNNING}"));
    }
    plays_as(
        &formatted("JobID,Account,Submit,Start,End,AllocTRES"),
        &[],
        &(HEADER.to_owned() + JOBS),
    );
    let raw = "JobIDRaw|Submit|ElapsedRaw|ReqTRES|AllocTRES\n1|1741000000|90|gres/gpu=1|gres/gpu=4\n\
               1|1741000100|10|gres/gpu=1|\n2|1741000100|0|gres/gpu=1|\n";
    plays_as(raw, &[], &format!("{HEADER}0,90,4,\n100,10,1,\n"));
}

#[test]
fn whatever_is_left_out_or_assumed_is_said() {
    let more = "5+0|a|speech|gpu|1|2025-03-04T12:00:00|x|x|00:01:00|COMPLETED|gres/gpu=1\n\
                6|a|speech|gpu|1|2025-03-04T12:00:00|x|x|00:01:00|COMPLETED|gres/shard=2\n\
                7|a|speech|gpu|1|2025-03-04T12:00:00|x|x|INVALID|NODE_FAIL|gres/gpu=1\n\
                8|a|speech|gpu|1|2025-03-04T12:00:00|Unknown|Unknown|00:00:00|PENDING|\n";
    let result = json(&format!("{SACCT}{more}{}\n", SACCT.lines().nth(1).unwrap()), &[]);
    assert_eq!(result["baseline"]["total"]["jobs"], 5);
    for note in [
        "Job steps, such as .batch and .extern, are no jobs: 2.",
        "Jobs that never ran, or not for a second, are left out: 2.",
        "run time or resources are unknown are left out: 1.",
        "Repeats of a job are left out: 1.",
        "by shards or MPS, are left out: 1.",
        "Jobs that ask for no GPU are left out: 1.",
        "Jobs that still run are played for the time that they have run: 1.",
        "heterogeneous jobs are played as jobs of their own: 1.",
        "whatever their type: a100.",
        "A job's queue is its Account",
    ] {
        has_note(&result, note);
    }
}

#[test]
fn slurms_priority_preempts_nobody() {
    let trace = "JobID|Priority|Submit|Elapsed|AllocTRES\n1|1|0|00:10:00|gres/gpu=8\n\
                 2|9000|60|00:10:00|gres/gpu=8\n";
    let result = json(trace, &["--nodes", "1"]);
    assert_eq!(result["baseline"]["total"]["evictions"], 0);
    has_note(&result, "Slurm's Priority lets no job preempt");
}

#[test]
fn another_field_may_name_the_queue() {
    let jobs = JOBS.replace("vision", "gpu").replace("speech", "gpu");
    let plain = format!("{HEADER}{jobs}{}", RUNNING.replace("speech", "long"));
    plays_as(SACCT, &["--queue-by", "partition"], &plain);
    plays_as(&plain.replace("queue", "team"), &["--queue-by", "Team"], &plain);
    says(SACCT, &["--queue-by", "QOS"], 2, "the header has no column QOS");
}

#[test]
fn what_cannot_be_read_is_refused_with_the_way_out() {
    let with_a_comment = SACCT.replace("|State|", "|Comment|").replace("|sweep|", "|a|b|");
    for (trace, words) in [
        (formatted("JobID,JobName,Account,State"), "no column Submit. Export Slurm's jobs with"),
        (formatted("JobID,Submit,Elapsed"), "no column AllocTRES or ReqTRES"),
        (formatted("JobID,Submit,End,AllocTRES"), "no column ElapsedRaw or Elapsed"),
        (formatted("Account,Submit,Elapsed,AllocTRES"), "no column JobID"),
        (SACCT.replace('|', "   "), "or come from: sacct --allusers"),
        (SACCT.split_once('\n').unwrap().1.into(), "there is no header"),
        (SACCT.replace("gres/gpu", "gres/fpga"), "AccountingStorageTRES"),
        (SACCT.replace("gpu=2,", "gpu=2+,"), "has \"2+\" for a number of GPUs"),
        (SACCT.replace("|02:00:00|", "|0.083|"), ":5: Elapsed \"0.083\" is not [DAYS-]HH:MM:SS"),
        (SACCT.replace("1-03:32:55", "1-03:32"), ":2: Elapsed \"1-03:32\" is not"),
        (with_a_comment, ":5: the row has 12 cells and the header 11"),
    ] {
        says(trace, &[], 2, words);
    }
}
