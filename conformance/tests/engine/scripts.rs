//! The choices that the model leaves free and the manual promises, as scripts in `scripts/`.
//!
//! `== TITLE` begins a case, and the lines before the first one begin every case. A line with
//! `=> TEXT` must give that text. FIELDS are those of the object in the pipe protocol, in YAML.
//!
//! | Line | Does |
//! |---|---|
//! | `node NAME GPUS FIELDS` | shows a node, with the label `host` unless it has others |
//! | `gang NAME MEMBERS FIELDS [/ POD-FIELDS]` | shows a group, and pods `NAME-0`, ... |
//! | `pod NAME MEMBER FIELDS` | shows a pod of the gang before the `-`, or else a foreign one |
//! | `see KIND NAME FIELDS`, `delete KIND NAME...` | shows a new or edited object, or a deletion |
//! | `store KIND NAME FIELDS`, `remove KIND NAME`, `relist KIND` | the same over a broken watch |
//! | `answer OUTCOME WRITE`, `fire TIMER`, `abandon GANG`, `restart` | |
//! | `time SECONDS`, `spread` | tells the time, or restarts with the strategy of that name |
//! | `poll`, `timers`, `explain GANG`, `status GANG`, `find NAME`, `queue NAME` | give text |
//! | `reasons` | gives the waiting pods, by the reason of their condition |
//! | `fits FIELDS` | gives the nodes that take such a pod |
//! | `unjudged` | goes on without the model's judge |
//!
//! A member is `GPUS` or `GPUS@NODE`; members are joined by commas, and `*N` repeats one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use quiesce_api::{Event, Outcome, Timestamp};
use quiesce_scheduler::Strategy;
use serde_json::{Value, json};

use super::driver::{Driver, listed};

/// The first word, and the rest.
fn split(text: &str) -> (&str, &str) {
    text.trim().split_once(' ').unwrap_or((text.trim(), ""))
}

fn with(mut defaults: Value, fields: &str) -> Value {
    let Value::Object(fields) = serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap() else {
        unreachable!("braces make a map")
    };
    defaults.as_object_mut().unwrap().extend(fields);
    defaults
}

fn pod(driver: &mut Driver, name: &str, member: &str, fields: &str) {
    let (gpus, node) = member.split_once('@').map_or((member, None), |it| (it.0, Some(it.1)));
    let mut pod = json!({"uid": name, "requests": {"gpu": gpus}, "node": node});
    if let Some((gang, index)) = name.rsplit_once('-') {
        pod["membership"] = json!({"type": "group", "gang": gang});
        pod["index"] = json!(index.parse::<u32>().unwrap());
    }
    driver.see("pod", name, with(pod, fields));
}

/// Gangs are as old as their place in the script.
fn gang(driver: &mut Driver, name: &str, rest: &str) {
    let (members, fields) = split(rest);
    let (of_group, of_pods) = fields.split_once("/ ").unwrap_or((fields, ""));
    let members = members.split(',').map(|it| it.split_once('*').unwrap_or((it, "1")));
    let members: Vec<_> =
        members.flat_map(|(it, times)| vec![it; times.parse().unwrap()]).collect();
    let created = driver.names("group").len();
    let group = json!({"uid": name, "queue": "default", "min": members.len(), "created": created});
    driver.see("group", name, with(group, of_group));
    for (index, member) in members.iter().enumerate() {
        pod(driver, &format!("{name}-{index}"), member, of_pods);
    }
}

/// Each node has a resource of its own, by which a probe is sent to it.
fn fits(driver: &mut Driver, fields: &str) -> String {
    let nodes = driver.names("node");
    let takes = |node: &String| {
        let membership = json!({"type": "solo", "gang": "probe", "queue": "default"});
        let probe = json!({"uid": "probe", "membership": membership, "requests": { node: 1 }});
        let probe = with(probe, fields);
        let name = probe["name"].as_str().unwrap_or("probe").to_owned();
        driver.see("pod", &name, probe);
        let bound = driver.poll().contains(&format!("bind {name}@"));
        if bound {
            driver.answer(&format!("bind {name}"), Outcome::Done);
        }
        driver.delete("pod", &name);
        bound
    };
    listed(nodes.into_iter().filter(takes)).replace(';', "")
}

fn ask(driver: &mut Driver, verb: &str, rest: &str) -> String {
    let engine = &driver.engine;
    match verb {
        "poll" => driver.poll(),
        "timers" => driver.timers(),
        "explain" => {
            let status = engine.gangs().into_iter().find(|it| it.gang.as_str() == rest);
            assert_eq!(status, engine.gang(&rest.into()));
            let explanation = engine.explain(&rest.into());
            let wants_nodes = explanation.as_ref().map(|it| it.cause.reason() == "Unschedulable");
            assert_eq!(status.is_some_and(|it| it.wants_nodes), wants_nodes == Some(true));
            listed(explanation.map(|it| format!("{}: {it}", it.cause.reason())))
        }
        "status" => listed(engine.gang(&rest.into()).map(|it| it.to_string().replace('\n', ". "))),
        "reasons" => {
            let mut pods = std::collections::BTreeMap::<_, String>::new();
            for (pod, why) in engine.gangs().iter().flat_map(|gang| gang.waiting()) {
                *pods.entry(why.reason()).or_default() += &format!(" {}", pod.name);
            }
            listed(pods.iter().map(|(reason, pods)| format!("{reason}:{pods}")))
        }
        "find" => listed(engine.find(rest).iter().map(ToString::to_string)),
        "queue" => {
            listed(engine.queues().0.iter().filter(|it| it.name.as_str() == rest).map(|it| {
                let parent = it.parent.as_ref().map_or("-", |parent| parent.as_str());
                format!(
                    "under {parent} at depth {}, guaranteed {}, limit {}, uses {}, borrows {}, \
                 waits for {}; gangs run {}, wait {}",
                    it.depth,
                    it.guaranteed,
                    it.limit,
                    it.used,
                    it.borrowed,
                    it.waiting,
                    it.running_gangs,
                    it.waiting_gangs
                )
            }))
        }
        "fits" => {
            let twin = driver.twin();
            let found = fits(driver, rest);
            if let Some(mut twin) = twin {
                assert_eq!(fits(&mut twin, rest), found, "afresh");
            }
            found
        }
        _ => panic!("there is no question {verb}"),
    }
}

fn perform(driver: &mut Driver, line: &str) {
    let (command, expected) = line.split_once(" => ").map_or((line, None), |it| (it.0, Some(it.1)));
    let (verb, rest) = split(command);
    if let Some(expected) = expected {
        return assert_eq!(ask(driver, verb, rest), expected);
    }
    let (first, rest) = split(rest);
    let (second, fields) = split(rest);
    match verb {
        "node" => {
            let allocatable = json!({"gpu": second, first: 1});
            let node = json!({"allocatable": allocatable, "labels": {"host": first}});
            driver.see("node", first, with(node, fields));
        }
        "gang" => gang(driver, first, rest),
        "pod" => pod(driver, first, second, fields),
        "see" => driver.see(first, second, with(json!({}), fields)),
        "store" => _ = driver.store(first, second, with(json!({}), fields)),
        "delete" => {
            for name in rest.split(' ') {
                driver.delete(first, name);
            }
        }
        "remove" => _ = driver.remove(first, second),
        "relist" => driver.relist(first),
        "answer" => driver.answer(rest, serde_json::from_value(json!(first)).unwrap()),
        "fire" => driver.fire(&format!("{first} {second}")),
        "abandon" => driver.send(&Event::Abandoned { gang: first.into() }),
        "restart" => driver.restart(),
        "time" => driver.send(&Event::Time { now: Timestamp(first.parse().unwrap()) }),
        "spread" => {
            driver.settings.strategy = Strategy::Spread;
            driver.restart();
        }
        "unjudged" => driver.judge = None,
        _ => panic!("there is no command {verb}"),
    }
}

fn play(script: &str) {
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file!());
    let text = std::fs::read_to_string(here.with_extension("").join(format!("{script}.txt")));
    let text = text.unwrap();
    let lines = (1..).zip(text.lines()).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
    let lines: Vec<(usize, &str)> = lines.collect();
    let parts: Vec<_> = lines.split(|(_, line)| line.starts_with("==")).collect();
    assert!(parts.len() > 1, "{script} has no case");
    let mut failed = Vec::new();
    for case in &parts[1..] {
        let mut driver = Driver::new();
        for (number, line) in parts[0].iter().chain(*case) {
            if catch_unwind(AssertUnwindSafe(|| perform(&mut driver, line))).is_err() {
                eprintln!("at {script}.txt:{number}: {line}");
                failed.push(number);
                break;
            }
        }
    }
    assert!(failed.is_empty(), "{script}.txt fails at the lines {failed:?}");
}

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            play(stringify!($name));
        }
    )*};
}

scripts!(packing, line, victims, standings, holding, writes, gangs, filters, volumes, explanations);
scripts!(preferences, domains, run_time, pools);
