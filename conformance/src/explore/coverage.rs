//! What a run has shown of a scheduler that is seen only from outside.
//!
//! A *reaction* is a kind of event and the kinds of action in reply, in a context. There are two
//! contexts: what last happened to the same object, and which kinds of write and timer are pending.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use quiesce_api::{Action, Event, Key, Object, Timer, Write};

use crate::trace::RoundTrip;

/// Each reaction in a run, with the position of the first event that shows it.
pub(super) fn reactions(round_trips: &[RoundTrip]) -> BTreeMap<u64, usize> {
    let (mut context, mut reactions) = (Context::default(), BTreeMap::new());
    for (at, round_trip) in round_trips.iter().enumerate() {
        for reaction in context.follow(round_trip) {
            reactions.entry(reaction).or_insert(at);
        }
    }
    reactions
}

#[derive(Default)]
struct Context {
    /// The last two things that happened to each object. A pod goes by its name, so that a
    /// namesake inherits them.
    recent: HashMap<String, [u64; 2]>,
    writes: Vec<Write>,
    timers: BTreeSet<Timer>,
}

impl Context {
    fn follow(&mut self, round_trip: &RoundTrip) -> [u64; 2] {
        let RoundTrip { start, event, actions, .. } = round_trip;
        if *start {
            (self.writes, self.timers) = Default::default();
        }
        let (kind, object) = classify(event);
        let reply: BTreeSet<_> = actions.iter().map(kind_of_action).collect();
        let writes = self.writes.iter().map(|write| hash(discriminant(write)));
        let timers = self.timers.iter().map(|timer| hash((discriminant(timer), "timer")));
        let pending: BTreeSet<_> = writes.chain(timers).collect();
        let recent = self.note(object, kind);

        match event {
            Event::Answered { write, .. } => self.writes.retain(|other| other != write),
            Event::Fired { timer } => _ = self.timers.remove(timer),
            _ => {}
        }
        for action in actions {
            match action {
                Action::SetTimer { timer, .. } => _ = self.timers.insert(timer.clone()),
                Action::CancelTimer { timer } => _ = self.timers.remove(timer),
                _ => {}
            }
            for write in action.writes() {
                self.note(object_of(&write), hash(discriminant(&write)));
                self.writes.push(write);
            }
        }
        [hash((kind, &reply, recent)), hash((kind, &reply, pending))]
    }

    /// Returns what had happened to the object before.
    fn note(&mut self, object: String, happening: u64) -> [u64; 2] {
        let recent = self.recent.entry(object).or_default();
        std::mem::replace(recent, [happening, recent[0]])
    }
}

/// The kind of an event, and the name of what it is about.
fn classify(event: &Event) -> (u64, String) {
    let (detail, object) = match event {
        Event::Seen { object: Object::Pod(pod) } => {
            let state = (pod.node.is_some(), pod.phase, pod.terminating, pod.stuck, pod.gated);
            (hash((state, pod.gang().is_some())), pod.name.to_string())
        }
        Event::Seen { object } => (hash(discriminant(object)), name_in(&object.key())),
        Event::Gone { key } => (hash(discriminant(key)), name_in(key)),
        Event::Listed { kind, .. } => (hash(kind), String::new()),
        Event::Answered { write, outcome } => {
            (hash((discriminant(write), outcome)), object_of(write))
        }
        Event::Fired { timer } => match timer {
            Timer::Grace(gang) | Timer::Forget(gang) | Timer::Backoff(gang) => {
                (hash(discriminant(timer)), gang.to_string())
            }
            _ => (hash(discriminant(timer)), String::new()),
        },
        _ => (0, String::new()),
    };
    (hash((discriminant(event), detail)), object)
}

fn kind_of_action(action: &Action) -> u64 {
    let writes = action.writes();
    hash((discriminant(action), writes.first().map(discriminant), writes.len() > 1))
}

fn name_in(key: &Key) -> String {
    match key {
        Key::Pod(pod) => pod.name.to_string(),
        Key::Group(gang) => gang.to_string(),
        Key::Node(node) => node.to_string(),
        Key::Queue(queue) => queue.to_string(),
        _ => String::new(),
    }
}

fn object_of(write: &Write) -> String {
    match write {
        Write::Admit { gang } | Write::Confirm { gang, .. } => gang.to_string(),
        _ => write.pod().map(|pod| pod.name.to_string()).unwrap_or_default(),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
