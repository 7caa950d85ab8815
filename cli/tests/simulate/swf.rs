//! The Standard Workload Format gives the figures of the plain table that says the same.

use super::{HEADER, has_note, json, plays_as, says};

const SWF: &str = "\
; Version: 2.2
; Note: duration; timestamp
; MaxProcs: 20 (12 8)
;
  1    0  5 3600   16 -1 -1  16 7200 -1  1  7  1 -1  1 -1 -1 -1
  2   60 -1  90.5  -1 -1 -1   4 7200 -1  0  8  2 -1  1 -1  1 10
  3  100 -1   -1   -1 -1 -1   8 7200 -1  5  8  2 -1  1 -1 -1 -1
  4  200  0   -1    8 -1 -1   8 7200 -1 -1  8  2 -1  1 -1 -1 -1
  5  300  0  100    8 -1 -1   8 7200 -1  2  9 -1 -1  2 -1 -1 -1
  5   -1  9   50    8 -1 -1   8 7200 -1  3  9 -1 -1  2 -1 -1 -1
  6  400  0   30    1 -1 -1   1 7200 -1  1  7  1 -1  2 -1 -1 -1
  6  400  0   10    1 -1 -1   1 7200 -1  2  7  1 -1  2 -1 -1 -1
  6   -1  5   20    1 -1 -1   1 7200 -1  3  7  1 -1  2 -1 -1 -1
";

fn plain([a, b, c, d]: [&str; 4]) -> String {
    format!("{HEADER}0,3600,16,{a}\n60,90.5,4,{b}\n300,150,8,{c}\n400,30,1,{d}\n")
}

#[test]
fn each_job_that_ran_is_played_once() {
    let bare = SWF.split_once(";\n").unwrap().1;
    for variant in [SWF, bare, &bare.replace(' ', "\t"), &SWF.replace('\n', " ; note\r\n\r\n")] {
        plays_as(variant, &[], &plain(["group-1", "group-2", "", "group-1"]));
    }
    plays_as(SWF, &["--queue-by", "Queue"], &plain(["queue-1", "queue-1", "queue-2", "queue-2"]));
}

#[test]
fn whatever_is_left_out_or_assumed_is_said() {
    let result = json(SWF, &["--gpus-per-node", "4"]);
    assert_eq!(result["baseline"]["nodes"], 5);
    for note in [
        "A processor is played as a GPU.",
        "Further lines of preempted jobs are no jobs: 3.",
        "cancelled before they ran are left out: 1.",
        "run time or size is unknown are left out: 1.",
        "take what they requested: 1.",
        "Jobs that follow another arrive at their submit time regardless: 1.",
        "A job's queue is its group",
        "enough for the 20 processors in the trace's header",
    ] {
        has_note(&result, note);
    }
}

#[test]
fn a_bad_line_is_refused() {
    for (old, new, words) in [
        ("  1 10\n", "\n", ":6: the line has 16 fields"),
        ("90.5", "90,5", ":6: run time \"90,5\" (field 4) is not a number"),
        ("90.5", "-2", "(field 4) must be seconds from 0"),
        ("90.5", "NaN", "(field 4) must be seconds from 0"),
        ("3600   16", "3600 65537", "(field 5) must be a whole number from 0 to 65536"),
    ] {
        says(SWF.replace(old, new), &[], 2, words);
    }
    says(SWF, &["--queue-by", "account"], 2, "these can: group, queue, partition, user");
}
