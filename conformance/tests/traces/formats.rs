//! Traces as files, and reports as JUnit.

use std::collections::BTreeSet;
use std::{env, fs};

use quiesce_conformance::{
    Declaration, Feature, Judgement, Report, Trace, Unsupported, pipe, suite,
};

use crate::schedulers::built_in;

#[test]
fn the_suite_is_large_and_needs_every_feature() {
    let traces = suite();
    let names: BTreeSet<_> = traces.iter().map(Trace::name).collect();
    assert!(names.len() == traces.len() && names.len() >= 60, "{names:?}");
    let needed: BTreeSet<_> = traces.iter().flat_map(|trace| trace.needs.clone()).collect();
    assert_eq!(needed, Feature::ALL.into());
}

#[test]
fn a_trace_reads_back_the_same_however_it_was_saved() {
    for trace in suite() {
        let windows = format!("\u{feff}{}", trace.to_json().replace('\n', "\r\n"));
        assert_eq!(Trace::parse(&windows), Ok(trace));
    }
}

#[test]
fn a_bad_trace_is_refused_with_its_cause() {
    let good = built_in("gang-fits").to_json();
    for (right, wrong, line, cause) in [
        ("\"version\": 1", "\"version\": 2, \"new\": 0", None, "trace version 1, not 2"),
        ("\"needs\"", "\"wants\"", Some(3), "unknown field `wants`"),
        ("\"gangs\"", "\"magic\"", Some(4), "unknown variant `magic`"),
        ("\"submit\": \"a\"", "\"submit\": \"z\"", None, "no gang `z`"),
        ("\"count\": 4", "\"count\": 4000", None, "at most 256"),
    ] {
        let error = Trace::parse(&good.replacen(right, wrong, 1)).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error:?}");
    }
}

#[test]
fn the_published_schemas_are_current() {
    for (name, schema) in [("trace", Trace::schema()), ("pipe", pipe::schema())] {
        let path = format!("{}/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        if env::var_os("UPDATE_SCHEMA").is_some() {
            fs::write(&path, &schema).unwrap();
        }
        let published = fs::read_to_string(path).unwrap();
        assert!(published.lines().eq(schema.lines()), "run again with UPDATE_SCHEMA=1");
    }
}

#[test]
fn junit_keeps_text_as_text() {
    let mut trace = built_in("gang-fits");
    trace.scenario.name = "<a>&".into();
    let results = vec![
        Judgement::inconclusive(&trace, "printed </error>"),
        Judgement::unsupported(&trace, Unsupported::Features([Feature::QueueTrees].into())),
    ];
    let xml = Report::new(Declaration::complete("\"it\""), results).junit();
    for part in ["&lt;a&gt;&amp;", "<error message=\"printed &lt;/error&gt;\"", "needs queue-trees"]
    {
        assert!(xml.contains(part), "{xml}");
    }
}
