//! An engine, the objects that it has been shown, and its decisions in few words.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{
    Action, Event, Kind, Object, Outcome, Place, PodRef, Rule, Scheduler, Timer, Write,
};
use quiesce_model::{Judge, Property};
use quiesce_scheduler::{Engine, Settings};
use serde_json::{Value, json};

pub struct Driver {
    pub engine: Engine,
    /// Those of the engine after a restart.
    pub settings: Settings,
    /// The model knows nothing of most hard constraints, so scripts about those go without.
    pub judge: Option<Judge>,
    /// By kind and name.
    objects: BTreeMap<(String, String), Value>,
    unanswered: Vec<Write>,
    timers: BTreeMap<Timer, u64>,
    /// Timers that the last poll set.
    just_set: BTreeSet<Timer>,
    /// The nodes are yet to be listed.
    is_starting: bool,
}

fn object(kind: &str, fields: &Value) -> Object {
    serde_json::from_value(json!({ kind: fields })).unwrap()
}

fn sorted(words: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut words = Vec::from_iter(words);
    words.sort();
    words.join(separator)
}

/// `nothing` stands for an empty list.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    Some(sorted(items, "; ")).filter(|all| !all.is_empty()).unwrap_or("nothing".into())
}

fn describe_places(places: &[Place]) -> String {
    sorted(places.iter().map(|place| format!(" {}@{}", place.pod.name, place.node)), "")
}

fn describe_pods<'a>(verb: &str, pods: impl IntoIterator<Item = &'a PodRef>) -> String {
    let names = sorted(pods.into_iter().map(|pod| pod.name.to_string()), " ");
    if names.is_empty() { names } else { format!(" {verb} {names}") }
}

fn describe_write(write: &Write) -> String {
    match write {
        Write::Bind(place) => format!("bind {}", place.pod.name),
        Write::TryBind(place) => format!("try-bind {}@{}", place.pod.name, place.node),
        Write::Settle { pod } => format!("settle {}", pod.name),
        Write::Evict { pod } => format!("evict {}", pod.name),
        Write::TryEvict { pod } => format!("try-evict {}", pod.name),
        Write::Admit { gang } => format!("admit {gang}"),
        Write::Confirm { gang, min } => format!("confirm {gang} {min}"),
        other => format!("{other:?}"),
    }
}

fn describe_timer(timer: &Timer) -> String {
    format!("{timer:?}").to_lowercase().replace('(', " ").replace(')', "")
}

fn describe(action: &Action) -> Option<String> {
    Some(match action {
        Action::Bind { places } => format!("bind{}", describe_places(places)),
        Action::Hold { places } if places.is_empty() => "unhold".into(),
        Action::Hold { places } => format!("hold{}", describe_places(places)),
        Action::Claim { places, victims, displaced } => {
            let by = |rule| victims.iter().filter(move |it| it.rule == rule).map(|it| &it.pod);
            let parts = [
                describe_places(places),
                describe_pods("preempts", by(Rule::Preemption)),
                describe_pods("reclaims", by(Rule::Reclaim)),
                describe_pods("displaces", displaced),
            ];
            format!("claim{}", parts.concat())
        }
        Action::Unclaim { pods } => describe_pods("unclaim", pods).trim().into(),
        Action::Evict { pods, .. } => describe_pods("release", pods).trim().into(),
        Action::Send { write } => describe_write(write),
        _ => return None,
    })
}

impl Driver {
    /// The engine's last list comes just before its first poll, so it takes what it is shown until
    /// then for the cluster as it was found.
    pub fn new() -> Self {
        let mut driver = Self {
            engine: Engine::default(),
            settings: Settings::default(),
            judge: Some(Judge::new(Property::all())),
            objects: BTreeMap::new(),
            unanswered: Vec::new(),
            timers: BTreeMap::new(),
            just_set: BTreeSet::new(),
            is_starting: true,
        };
        for kind in Kind::REQUIRED.into_iter().filter(|kind| *kind != Kind::Node) {
            driver.send(&Event::Listed { kind, objects: Vec::new() });
        }
        driver
    }

    pub fn send(&mut self, event: &Event) {
        self.engine.handle(event);
        if let Some(judge) = &mut self.judge {
            judge.observe_event(event);
        }
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        self.objects.keys().filter(|it| it.0 == kind).map(|it| it.1.clone()).collect()
    }

    /// Creates an object or sets some of its fields, unseen by the engine.
    pub fn store(&mut self, kind: &str, name: &str, fields: Value) -> Object {
        let key = (kind.into(), name.into());
        let stored = self.objects.entry(key).or_insert(json!({ "name": name }));
        stored.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        object(kind, stored)
    }

    pub fn see(&mut self, kind: &str, name: &str, fields: Value) {
        let object = self.store(kind, name, fields);
        self.send(&Event::Seen { object });
    }

    /// Deletes an object, unseen by the engine.
    pub fn remove(&mut self, kind: &str, name: &str) -> Object {
        object(kind, &self.objects.remove(&(kind.into(), name.into())).expect("it exists"))
    }

    pub fn delete(&mut self, kind: &str, name: &str) {
        let key = self.remove(kind, name).key();
        self.send(&Event::Gone { key });
    }

    pub fn relist(&mut self, kind: &str) {
        self.is_starting &= kind != "node";
        let stored = self.objects.iter().filter(|(key, _)| key.0 == kind);
        let objects = stored.map(|(_, fields)| object(kind, fields)).collect();
        self.send(&Event::Listed { kind: serde_json::from_value(json!(kind)).unwrap(), objects });
    }

    pub fn restart(&mut self) {
        self.engine = Engine::new(self.settings.clone());
        (self.unanswered, self.timers) = Default::default();
        if let Some(judge) = &mut self.judge {
            judge.restart();
        }
        let required = Kind::REQUIRED.map(|kind| format!("{kind:?}").to_lowercase());
        let kinds: BTreeSet<_> =
            self.objects.keys().map(|it| it.0.clone()).chain(required).collect();
        for kind in &kinds {
            self.relist(kind);
        }
    }

    /// The same objects, shown to an engine with no history. Nothing if writes are in flight.
    pub fn twin(&self) -> Option<Self> {
        let mut twin = Self { judge: None, objects: self.objects.clone(), ..Self::new() };
        twin.restart();
        self.unanswered.is_empty().then_some(twin)
    }

    pub fn answer(&mut self, words: &str, outcome: Outcome) {
        let at = self.unanswered.iter().position(|write| describe_write(write) == words);
        let write = self.unanswered.remove(at.expect("the write was sent"));
        self.send(&Event::Answered { write, outcome });
    }

    pub fn fire(&mut self, words: &str) {
        let timer = self.timers.keys().find(|timer| describe_timer(timer) == words).cloned();
        let (timer, _) = self.timers.remove_entry(&timer.expect("the timer is set")).unwrap();
        self.send(&Event::Fired { timer });
    }

    /// The timers that run, with a `*` on those that the last poll set or moved.
    pub fn timers(&self) -> String {
        listed(self.timers.iter().map(|(timer, millis)| {
            let mark = if self.just_set.contains(timer) { "*" } else { "" };
            format!("{} {millis}{mark}", describe_timer(timer))
        }))
    }

    pub fn poll(&mut self) -> String {
        if self.is_starting {
            self.relist("node");
        }
        let had_work = self.engine.has_work();
        let actions = self.engine.poll();
        assert!(had_work || actions.is_empty(), "it decided with no work: {actions:?}");
        assert!(!self.engine.has_work(), "work is left after a poll");
        assert_eq!(self.engine.miscount(), None);
        self.just_set.clear();
        for action in &actions {
            if let Some(judge) = &mut self.judge {
                judge.observe_action(action).unwrap();
            }
            self.unanswered.extend(action.writes());
            match action {
                Action::SetTimer { timer, after_ms } => {
                    self.timers.insert(timer.clone(), *after_ms);
                    self.just_set.insert(timer.clone());
                }
                Action::CancelTimer { timer } => _ = self.timers.remove(timer).expect("it is set"),
                _ => {}
            }
        }
        if let Some(judge) = &self.judge {
            assert_eq!(self.engine.ledger(), judge.recount());
        }
        listed(actions.iter().filter_map(describe))
    }
}
