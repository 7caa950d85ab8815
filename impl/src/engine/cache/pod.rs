//! One pod, and what the engine has done about it: three small state machines.

use std::sync::Arc;

use quiesce_api::{NodeName, Outcome, Phase, Pod};

use super::Horizon;

/// The room that the engine has given a pod which the watch still shows unbound.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Assignment {
    #[default]
    None,
    /// Room is held for it until the pods that are there have left.
    Claimed(NodeName),
    /// A bind was sent. Only an answer or the watch ends this, never time.
    Assumed(NodeName),
    /// The bind's outcome is unknown, and it may still land.
    InDoubt(NodeName),
}

/// An eviction that the watch does not show yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Eviction {
    #[default]
    None,
    Sent,
    /// It has to be sent again.
    Failed,
    /// The pod is no victim until a dry run passes.
    Refused,
}

/// What holds back the next write about a pod. A question is a dry run or a fresh read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Pacing {
    #[default]
    Ready,
    Asking,
    BackingOff,
    /// Another write has failed while a question is in flight.
    AskingAndBackingOff,
}

/// What an answer about a pod calls for.
#[derive(Debug, PartialEq, Eq)]
pub enum AfterAnswer {
    Proceed,
    BackOff,
    /// The pod has lost its room on this node, and backs off.
    BindRefused(NodeName),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodInfo {
    pub pod: Arc<Pod>,
    pub assignment: Assignment,
    pub eviction: Eviction,
    /// How often its claim has been moved away from a stuck pod.
    pub claim_moves: usize,
    /// A dry-run bind has passed since its gang's last refusal.
    pub passed_dry_run: bool,
    /// One bind has timed out without landing. A second counts as a refusal.
    has_lost_a_bind: bool,
    pacing: Pacing,
}

impl PodInfo {
    pub fn is_evicting(&self) -> bool {
        matches!(self.eviction, Eviction::Sent | Eviction::Failed)
    }

    /// It will run, or go on running.
    pub fn stays(&self) -> bool {
        self.pod.phase == Phase::Active && !self.pod.terminating && !self.is_evicting()
    }

    /// It still counts now, and no longer later.
    pub fn is_leaving(&self) -> bool {
        self.pod.phase == Phase::Active && !self.stays()
    }

    /// It fills one of its gang's slots. A victim that exits with 0 does not.
    pub fn fills_slot(&self) -> bool {
        !self.pod.terminating && self.pod.phase != Phase::Failed
    }

    pub fn has_succeeded(&self) -> bool {
        !self.pod.terminating && self.pod.phase == Phase::Succeeded
    }

    /// The watch shows it bound and alive.
    pub fn runs(&self) -> bool {
        !self.pod.terminating && self.pod.phase == Phase::Active && self.pod.node.is_some()
    }

    /// It is another scheduler's, and that has freed room for it on a node.
    pub fn is_nominee(&self) -> bool {
        self.pod.nominated.is_some() && self.pod.gang().is_none() && self.is_unbound()
    }

    pub fn claim(&self) -> Option<&NodeName> {
        match &self.assignment {
            Assignment::Claimed(node) => Some(node),
            _ => None,
        }
    }

    /// The node on which it takes room.
    pub fn node(&self, horizon: Horizon) -> Option<&NodeName> {
        let counts = match horizon {
            Horizon::Now => self.pod.phase == Phase::Active && self.claim().is_none(),
            Horizon::Later => self.stays(),
        };
        match &self.assignment {
            _ if !counts => None,
            Assignment::None => self.pod.node.as_ref(),
            Assignment::Claimed(node) | Assignment::Assumed(node) | Assignment::InDoubt(node) => {
                Some(node)
            }
        }
    }

    /// It is still to be bound, whether or not room is claimed for it.
    pub fn is_unbound(&self) -> bool {
        self.stays() && self.node(Horizon::Now).is_none()
    }

    /// Whether a decision could come out differently with it than with its former self.
    pub fn differs_for_decisions(&self, former: &Self) -> bool {
        (&self.assignment, self.eviction, self.passed_dry_run)
            != (&former.assignment, former.eviction, former.passed_dry_run)
    }

    /// The same with a newer version of the pod. What that shows is no longer awaited.
    pub(super) fn with_pod(mut self, pod: Arc<Pod>) -> Self {
        let is_ending = pod.terminating || pod.phase != Phase::Active;
        if is_ending {
            self.eviction = Eviction::None;
        }
        if is_ending || pod.node.is_some() {
            return Self { pod, eviction: self.eviction, pacing: self.pacing, ..Self::default() };
        }
        Self { pod, ..self }
    }
}

/// The transitions of [`Assignment`] and [`Eviction`].
impl PodInfo {
    pub fn evict(&mut self) {
        assert!(self.stays() && !self.is_unbound(), "{} has no room to lose", self.pod.name);
        self.eviction = Eviction::Sent;
    }

    pub fn bind_answered(&mut self, outcome: Outcome) -> AfterAnswer {
        let Assignment::Assumed(node) = self.assignment.clone() else {
            return AfterAnswer::Proceed;
        };
        match outcome {
            Outcome::Done | Outcome::Gone => AfterAnswer::Proceed,
            Outcome::Unknown => {
                self.assignment = Assignment::InDoubt(node);
                AfterAnswer::Proceed
            }
            Outcome::Failed => {
                self.keep_room(node);
                AfterAnswer::BackOff
            }
            Outcome::Refused => self.refuse_bind(node),
        }
    }

    /// A bind that was in doubt has been fenced and the pod read afresh. `Done` says that it landed.
    pub fn settle_answered(&mut self, outcome: Outcome) -> AfterAnswer {
        self.end_question();
        match (self.assignment.clone(), outcome) {
            (Assignment::InDoubt(node), Outcome::Done) => {
                self.assignment = Assignment::Assumed(node);
                AfterAnswer::Proceed
            }
            (Assignment::InDoubt(node), Outcome::Refused) if self.has_lost_a_bind => {
                self.refuse_bind(node)
            }
            (Assignment::InDoubt(node), Outcome::Refused) => {
                self.has_lost_a_bind = true;
                self.keep_room(node);
                AfterAnswer::Proceed
            }
            (_, Outcome::Done) => AfterAnswer::Proceed,
            _ => AfterAnswer::BackOff,
        }
    }

    pub fn dry_run_bind_answered(&mut self, outcome: Outcome) -> AfterAnswer {
        self.end_question();
        if outcome != Outcome::Done {
            return AfterAnswer::BackOff;
        }
        self.passed_dry_run = self.is_unbound();
        AfterAnswer::Proceed
    }

    pub fn eviction_answered(&mut self, outcome: Outcome) -> AfterAnswer {
        self.eviction = match (self.eviction, outcome) {
            (Eviction::Sent, Outcome::Refused) => Eviction::Refused,
            (Eviction::Sent, Outcome::Failed | Outcome::Unknown) => Eviction::Failed,
            _ => return AfterAnswer::Proceed,
        };
        AfterAnswer::BackOff
    }

    pub fn dry_run_eviction_answered(&mut self, outcome: Outcome) -> AfterAnswer {
        self.end_question();
        if outcome != Outcome::Done {
            return AfterAnswer::BackOff;
        }
        if self.eviction == Eviction::Refused {
            self.eviction = Eviction::None;
        }
        AfterAnswer::Proceed
    }

    /// The bind has certainly not landed, for a passing reason, so the room stays the pod's.
    fn keep_room(&mut self, node: NodeName) {
        self.assignment = if self.stays() { Assignment::Claimed(node) } else { Assignment::None };
    }

    fn refuse_bind(&mut self, node: NodeName) -> AfterAnswer {
        (self.assignment, self.passed_dry_run) = (Assignment::None, false);
        AfterAnswer::BindRefused(node)
    }
}

/// The transitions of [`Pacing`].
impl PodInfo {
    pub fn is_asking(&self) -> bool {
        matches!(self.pacing, Pacing::Asking | Pacing::AskingAndBackingOff)
    }

    /// Nothing is sent about it until its timer fires.
    pub fn is_backing_off(&self) -> bool {
        matches!(self.pacing, Pacing::BackingOff | Pacing::AskingAndBackingOff)
    }

    pub fn ask(&mut self) {
        assert_eq!(self.pacing, Pacing::Ready, "a question is sent out of turn");
        self.pacing = Pacing::Asking;
    }

    fn end_question(&mut self) {
        self.pacing = if self.is_backing_off() { Pacing::BackingOff } else { Pacing::Ready };
    }

    pub fn back_off(&mut self) {
        self.pacing =
            if self.is_asking() { Pacing::AskingAndBackingOff } else { Pacing::BackingOff };
    }

    pub fn end_backoff(&mut self) {
        self.pacing = if self.is_asking() { Pacing::Asking } else { Pacing::Ready };
    }
}
