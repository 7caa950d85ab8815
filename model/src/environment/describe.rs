//! Steps, actions and states in words, with the scenario's own names.

use std::fmt;

use quiesce_api::{Action, Event, Key, Object, Outcome, Phase, Place, PodRef, Timer, Write};

use super::World;
use super::step::Step;
use super::store::{PodId, PodState};
use crate::scenario::{Change, OnEviction};

fn list<T>(items: impl IntoIterator<Item = T>, word: impl Fn(T) -> String) -> String {
    items.into_iter().map(word).collect::<Vec<_>>().join(", ")
}

fn names<'a>(pods: impl IntoIterator<Item = &'a PodRef>) -> String {
    list(pods, |pod| pod.name.to_string())
}

fn placements(places: &[Place], preposition: &str) -> String {
    list(places, |place| format!("{} {preposition} {}", place.pod.name, place.node))
}

fn describe_write(write: &Write) -> String {
    match write {
        Write::Bind(place) => format!("bind of {} to {}", place.pod.name, place.node),
        Write::TryBind(place) => format!("dry-run bind of {}", place.pod.name),
        Write::Settle { pod } => format!("fresh read of {}", pod.name),
        Write::Evict { pod } => format!("eviction of {}", pod.name),
        Write::TryEvict { pod } => format!("dry-run eviction of {}", pod.name),
        Write::Admit { gang } => format!("admission of {gang}"),
        Write::Confirm { gang, .. } => format!("fresh read of {gang}"),
        other => format!("{other:?}"),
    }
}

/// An action as a sentence. Setting and cancelling timers gets none.
pub fn describe_action(action: &Action) -> Option<String> {
    let sentence = match action {
        Action::Bind { places } => format!("binds {}", placements(places, "to")),
        Action::Claim { places, victims, displaced } => {
            let mut sentence = format!("holds room for {}", placements(places, "on"));
            if !victims.is_empty() {
                sentence = format!(
                    "evicts {} and {sentence}",
                    names(victims.iter().map(|victim| &victim.pod))
                );
            }
            if !displaced.is_empty() {
                sentence = format!("{sentence}, in place of {}", names(displaced));
            }
            sentence
        }
        Action::Unclaim { pods } => format!("gives up the room held for {}", names(pods)),
        Action::Hold { places } if places.is_empty() => {
            "stops holding room for the head of the line".into()
        }
        Action::Hold { places } => {
            format!("holds room, as it frees, for {}", placements(places, "on"))
        }
        Action::Evict { pods, claimant: Some(gang) } => {
            format!("evicts {} for {gang}", names(pods))
        }
        Action::Evict { pods, claimant: None } => format!("evicts {}", names(pods)),
        Action::Send { write } => format!("sends the {}", describe_write(write)),
        _ => return None,
    };
    Some(format!("The scheduler {sentence}."))
}

impl World {
    pub(crate) fn name_of(&self, pod: PodId) -> String {
        match usize::from(pod.slot) < self.layout.slots.len() {
            true => self.layout.reference(pod).name.to_string(),
            false => pod.uid().to_string(),
        }
    }

    /// A step that is about to be taken, as a sentence. A decision gets none: its actions do.
    pub fn describe(&self, step: &Step) -> Option<String> {
        let pod = |pod: &PodId| self.layout.reference(*pod).name;
        let gang = |gang: &u16| &self.scenario().gangs[usize::from(*gang)].name;
        Some(match step {
            Step::Decide(_) => return None,
            Step::Deliver(kind) => {
                let event = self.state.watches.iter().find(|event| event.kind() == *kind)?;
                return self.describe_event(&event.expand(&self.layout));
            }
            Step::Relist(kind) => format!("The scheduler lists every {kind:?} afresh."),
            Step::Land(write) => format!("The {} reaches the API server.", describe_write(write)),
            Step::Answer(write) => format!("The {} is answered.", describe_write(write)),
            Step::LandLate(write) => format!("The {} lands after all.", describe_write(write)),
            Step::Drop(write) => format!("The {} never lands.", describe_write(write)),
            Step::Create(slot) => {
                let slot = &self.layout.slots[usize::from(*slot)];
                let created = self.layout.members[slot.gang].start
                    + usize::from(self.state.gangs[slot.gang].created);
                let again =
                    self.layout.slots.get(created).is_none_or(|next| next.name != slot.name);
                format!("{} is {}created.", slot.name, if again { "re-" } else { "" })
            }
            Step::Exit(id) => format!("{} is gone.", pod(id)),
            Step::Collect(id) | Step::DeletePod(id) => format!("{} is deleted.", pod(id)),
            Step::Complete(id) | Step::SucceedPod(id) => format!("{} finishes.", pod(id)),
            Step::FailPod(id) => format!("{} fails.", pod(id)),
            Step::End(id) => format!("{} ends while terminating.", pod(id)),
            Step::Overstay(id) => format!("{} outstays its grace period.", pod(id)),
            Step::Mature(id) => format!("{} has run for its minimum time.", pod(id)),
            Step::Join(id) => format!("{} is put into its group.", pod(id)),
            Step::Abandon(index) => format!("{} will not replace its victims.", gang(index)),
            Step::React(index) => {
                let sentence = match self.reaction((*index).into())? {
                    OnEviction::EndGang => "ends it, and deletes its other pods",
                    OnEviction::RestartRole => {
                        "restarts it, and deletes the other pods of that role"
                    }
                    _ => "restarts it, and deletes its other pods",
                };
                format!("The controller of {} {sentence}.", gang(index))
            }
            Step::Preempt(id) => format!("Another scheduler preempts for {}.", pod(id)),
            Step::Seat(id) => format!("Another scheduler binds {}.", pod(id)),
            Step::Nominate(id) => format!("The nomination of {} lands.", pod(id)),
            Step::LoseNomination(id) => format!("The nomination of {} fails.", pod(id)),
            Step::Fire(timer) => match timer {
                Timer::Grace(gang) => format!("The grace period of {gang} ends."),
                Timer::Forget(gang) => {
                    format!("The missing members of {gang} stop counting as demand.")
                }
                Timer::Backoff(gang) => format!("The timer for {gang} fires."),
                Timer::Retry(uid) => {
                    format!("The timer for {} fires.", self.name_of(PodId::of(uid)?))
                }
                _ => "A timer fires.".into(),
            },
            Step::Arrive(index) => format!("{} is submitted.", gang(index)),
            Step::Play => return describe_change(self.next_change()?),
            Step::DeleteGang(index) => format!("{} is deleted.", gang(index)),
            Step::LoseNode(node) => format!("Node {} is lost.", self.layout.node_name(*node)),
            Step::ReturnNode(node) => format!("Node {} is back.", self.layout.node_name(*node)),
            Step::FailWrite(write) => format!("The {} fails.", describe_write(write)),
            Step::TimeOut(write) => format!("The {} times out.", describe_write(write)),
            Step::LoseAnswer(write) => {
                format!("The {} lands, and its answer is lost.", describe_write(write))
            }
            Step::Break(kind) => format!("The {kind:?} watch breaks."),
            Step::Restart => "The scheduler restarts.".into(),
            Step::Takeover => "The scheduler restarts with writes still on their way.".into(),
        })
    }

    /// What the scheduler learns from a watch event or from bad news about a write.
    pub fn describe_event(&self, event: &Event) -> Option<String> {
        let seen = match event {
            Event::Seen { object: Object::Pod(pod) } => match (&pod.node, pod.phase) {
                (_, Phase::Succeeded | Phase::Failed) => format!("that {} has ended", pod.name),
                _ if pod.terminating => format!("{} terminating", pod.name),
                (Some(node), _) => format!("{} on {node}", pod.name),
                (None, _) if pod.gated => format!("{} gated", pod.name),
                (None, _) => format!("{} pending", pod.name),
            },
            Event::Seen { object } => describe_key(&object.key()),
            Event::Gone { key } => format!("that {} is gone", describe_key(key)),
            Event::Answered { write, outcome: Outcome::Gone } => {
                return Some(format!("The {} is answered: not found.", describe_write(write)));
            }
            Event::Answered { write, outcome: Outcome::Refused } => {
                return Some(format!("The {} is refused.", describe_write(write)));
            }
            _ => return None,
        };
        Some(format!("The scheduler sees {seen}."))
    }

    fn describe_pod(&self, pod: &PodState) -> String {
        let place =
            pod.node.map_or("pending".into(), |node| format!("on {}", self.layout.node_name(node)));
        let state = match pod.phase {
            Phase::Active if pod.is_terminating() => ", terminating",
            Phase::Active => "",
            Phase::Succeeded => ", succeeded",
            Phase::Failed => ", failed",
        };
        format!("{} {place}{state}", self.layout.reference(pod.id).name)
    }
}

fn describe_key(key: &Key) -> String {
    match key {
        Key::Node(node) => format!("node {node}"),
        Key::Queue(queue) => format!("queue {queue}"),
        Key::Group(gang) => format!("the group {gang}"),
        Key::Budget(budget) => format!("the disruption budget of {budget}"),
        Key::Pod(pod) => pod.name.to_string(),
        other => format!("{other:?}"),
    }
}

fn describe_change(change: &Change) -> Option<String> {
    Some(match change {
        Change::Settle | Change::Rest => return None,
        Change::Submit(gang) => format!("{gang} is submitted."),
        Change::Delete(gang) => format!("{gang} is deleted."),
        Change::Finish(gang) => format!("{gang} finishes."),
        Change::Grow(gang) => format!("{gang} asks for more members."),
        Change::Shrink { gang, members } => format!("{gang} is scaled down to {members}."),
        Change::Ungate(gang) => format!("The scheduling gates of {gang} are removed."),
        Change::Roll(gang) => format!("A rolling update of {gang} begins."),
        Change::SetMin { gang, min } => format!("The minimum of {gang} is set to {min}."),
        Change::DeletePod(pod) => format!("Member {} of {} is deleted.", pod.member, pod.gang),
        Change::SucceedPod(pod) => format!("Member {} of {} finishes.", pod.member, pod.gang),
        Change::FailPod(pod) => format!("Member {} of {} fails.", pod.member, pod.gang),
        Change::DeleteNode(node) => format!("Node {node} is deleted."),
        Change::AddNode(node) => format!("Node {node} is ready."),
        Change::Cordon(node) => format!("Node {node} is cordoned."),
        Change::SetQueue(queue) => format!("Queue {} is edited.", queue.name),
        Change::DeleteQueue(queue) => format!("Queue {queue} is deleted."),
        Change::Restart => "The scheduler restarts.".into(),
    })
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = &self.state;
        let nodes = state.nodes.iter().zip(&self.scenario().nodes);
        let unseen = state
            .watches
            .iter()
            .filter_map(|event| self.describe_event(&event.expand(&self.layout)));
        let writes = state
            .requests
            .iter()
            .map(|request| format!("{} ({:?})", describe_write(&request.write), request.stage));
        f.debug_struct("World")
            .field("nodes", &list(nodes, |(state, spec)| format!("{} {state:?}", spec.name)))
            .field("pods", &state.pods.iter().map(|pod| self.describe_pod(pod)).collect::<Vec<_>>())
            .field("still to come from the watches", &unseen.collect::<Vec<_>>())
            .field("writes", &writes.collect::<Vec<_>>())
            .field("timers", &state.timers)
            .field("next change", &self.next_change())
            .finish()
    }
}
