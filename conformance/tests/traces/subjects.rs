//! No trace is hollow: each fails for a scheduler that ignores what it is about.
//!
//! `subjects.yaml` lists flaws, each with the traces that are about it.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Action, Demand, Event, Key, Kind, Ledger, Object, Pod};
use quiesce_conformance::{Declaration, Judgement, Production, Trace, Verdict, play, suite};
use quiesce_model::{Defect, Machines, Property, Subject};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Flaw {
    name: String,
    objects: Vec<Edit>,
    events: Vec<Edit>,
    /// Each timer brings back the pending pods that were deleted.
    timers_revive: bool,
    defect: Option<String>,
    /// A defect that the scheduler has with or without the flaw, and that is harmless alone.
    besides: Option<String>,
    /// The flaw is in its accounts, so it shows those.
    shows_ledger: bool,
    /// Promised on top of what a trace assumes.
    promises: BTreeSet<Property>,
    traces: Vec<String>,
}

/// What has all that `if` has is changed by the merge patch `as` or, without one, never seen.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    #[serde(rename = "if")]
    pattern: Value,
    #[serde(rename = "as")]
    patch: Option<Value>,
}

fn matches(value: &Value, pattern: &Value) -> bool {
    match pattern {
        Value::Object(fields) => {
            value.is_object() && fields.iter().all(|(key, part)| matches(&value[key], part))
        }
        _ => value == pattern,
    }
}

fn merge(value: &mut Value, patch: &Value) {
    let (Some(own), Some(fields)) = (value.as_object_mut(), patch.as_object()) else {
        return value.clone_from(patch);
    };
    for (key, part) in fields {
        match part {
            Value::Null => _ = own.remove(key),
            _ => merge(own.entry(key).or_insert(json!({})), part),
        }
    }
}

fn edited<T: serde::Serialize + serde::de::DeserializeOwned>(it: &T, edits: &[Edit]) -> Option<T> {
    let mut value = json!(it);
    for edit in edits {
        if matches(&value, &edit.pattern) {
            merge(&mut value, edit.patch.as_ref()?);
        }
    }
    Some(serde_json::from_value(value).unwrap())
}

/// A scheduler that is told the world amiss. As a rule it shows no ledger, so that only its
/// actions can fail it.
#[derive(Clone, Debug)]
struct Flawed<S> {
    scheduler: S,
    flaw: Arc<Flaw>,
    /// A defect that only permits too much may show in the last choice, and not in the first.
    takes_last_choice: bool,
    listed: BTreeSet<Kind>,
    pending: Vec<Arc<Pod>>,
    deleted: Vec<Arc<Pod>>,
}

impl<S: Subject> Flawed<S> {
    fn remember(&mut self, event: &Event) {
        let objects = match event {
            Event::Seen { object } => std::slice::from_ref(object),
            Event::Listed { objects, .. } => objects,
            Event::Gone { key: Key::Pod(gone) } => {
                return self.deleted.extend(self.pending.extract_if(.., |it| it.uid == gone.uid));
            }
            _ => &[],
        };
        self.pending.extend(objects.iter().filter_map(|object| match object {
            Object::Pod(pod) if pod.node.is_none() => Some(pod.clone()),
            _ => None,
        }));
    }
}

impl<S: Subject> Subject for Flawed<S> {
    fn handle(&mut self, event: &Event) {
        if self.flaw.timers_revive {
            self.remember(event);
        }
        if matches!(event, Event::Fired { .. }) {
            for pod in self.deleted.drain(..) {
                self.scheduler.handle(&Event::Seen { object: Object::Pod(pod) });
            }
        }
        let is_first_list =
            matches!(event, Event::Listed { kind, .. } if self.listed.insert(*kind));
        let read = |object: &Object| edited(object, &self.flaw.objects);
        let event = match edited(event, if is_first_list { &[] } else { &self.flaw.events }) {
            Some(Event::Seen { object }) => read(&object).map(|object| Event::Seen { object }),
            Some(Event::Listed { kind, objects }) => {
                Some(Event::Listed { kind, objects: objects.iter().filter_map(read).collect() })
            }
            other => other,
        };
        if let Some(event) = event {
            self.scheduler.handle(&event);
        }
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        let mut decisions = self.scheduler.decisions();
        if self.takes_last_choice {
            decisions = decisions.pop().into_iter().collect();
        }
        let flawed = |(scheduler, actions)| (Self { scheduler, ..self.clone() }, actions);
        decisions.into_iter().map(flawed).collect()
    }

    fn ledger(&self) -> Option<Ledger> {
        self.scheduler.ledger().filter(|_| self.flaw.shows_ledger)
    }

    fn pins_writes(&self) -> bool {
        self.scheduler.pins_writes()
    }

    fn fences(&self) -> bool {
        self.scheduler.fences()
    }

    fn record(&self) -> Option<Vec<Demand>> {
        self.scheduler.record()
    }

    fn successor(&self, fresh: &Self) -> Self {
        Self { scheduler: self.scheduler.successor(&fresh.scheduler), ..fresh.clone() }
    }
}

impl<S: Hash> Hash for Flawed<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.scheduler, &self.listed, &self.pending, &self.deleted).hash(hasher);
    }
}

impl Flaw {
    fn play_to(
        &self,
        scheduler: impl Subject,
        trace: &Trace,
        takes_last_choice: bool,
    ) -> Judgement {
        let (flaw, promises) = (Arc::new(self.clone()), &trace.assumes | &self.promises);
        let (listed, pending, deleted) = Default::default();
        let flawed = Flawed { scheduler, flaw, takes_last_choice, listed, pending, deleted };
        play(trace, &flawed, &Declaration { promises, ..Declaration::complete("flawed") })
    }

    /// Whether the trace fails with the flaw, and passes for the same scheduler without it.
    fn is_caught_by(&self, trace: &Trace) -> bool {
        let sound = Self {
            promises: self.promises.clone(),
            shows_ledger: self.shows_ledger,
            ..Self::default()
        };
        let tells_apart = |flawed: Judgement, sound: &dyn Fn() -> Judgement| {
            flawed.failure().is_some() && sound().verdict == Ok(Verdict::Holds)
        };
        let Some(defect) = self.defect.as_ref().or(self.besides.as_ref()) else {
            let play = |flaw: &Self| flaw.play_to(Production::new(), trace, false);
            return tells_apart(play(self), &|| play(&sound));
        };
        let defect = *Defect::ALL.iter().find(|it| it.name() == defect).expect(defect);
        let without =
            || if self.besides.is_some() { Machines::with(defect) } else { Machines::new() };
        [false, true].into_iter().any(|last| {
            let flawed = self.play_to(Machines::with(defect), trace, last);
            tells_apart(flawed, &|| sound.play_to(without(), trace, last))
        })
    }
}

fn flaws() -> Vec<Flaw> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/subjects.yaml");
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
fn every_trace_has_a_subject() {
    let listed: BTreeSet<_> = flaws().into_iter().flat_map(|flaw| flaw.traces).collect();
    let built_in: BTreeSet<_> = suite().iter().map(|trace| trace.name().to_owned()).collect();
    let odd: Vec<_> = listed.symmetric_difference(&built_in).collect();
    assert!(odd.is_empty(), "in subjects.yaml or the suite, and not in both: {odd:?}");
}

#[test]
fn every_trace_fails_for_a_scheduler_that_ignores_its_subject() {
    let (suite, mut hollow) = (suite(), Vec::new());
    for flaw in flaws() {
        let traces = suite.iter().filter(|trace| flaw.traces.iter().any(|it| it == trace.name()));
        let missed = traces.filter(|trace| !flaw.is_caught_by(trace));
        hollow.extend(missed.map(|trace| format!("{} misses: {}", trace.name(), flaw.name)));
    }
    assert!(hollow.is_empty(), "{hollow:#?}");
}

#[test]
fn a_trace_about_something_else_misses_a_flaw() {
    let flaw = flaws().into_iter().find(|flaw| flaw.name == "ignores the minimums of roles");
    assert!(!flaw.unwrap().is_caught_by(&crate::schedulers::built_in("gang-fits")));
}
