//! Two-phase commit, after Gray and Lamport's "Consensus on Transaction Commit": the yardstick.
//!
//! It has the state space of Stateright's example, and keeps its state in the same kinds of
//! collection, so that a state costs what it costs there.

use std::collections::BTreeSet;

use stateright::{Model, Property};

pub struct TwoPhaseCommit {
    pub managers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    Commit,
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Manager {
    Working,
    Prepared,
    Finished(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Message {
    Vote(usize),
    Order(Outcome),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transaction {
    managers: Vec<Manager>,
    /// Whose vote the coordinator has counted.
    counted: Vec<bool>,
    decided: Option<Outcome>,
    /// A message that was sent can be received any number of times.
    sent: BTreeSet<Message>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Decide(Outcome),
    Count(usize),
    Vote(usize),
    GiveUp(usize),
    Obey(usize, Outcome),
}

impl Transaction {
    fn finished(&self, outcome: Outcome) -> usize {
        self.managers.iter().filter(|manager| **manager == Manager::Finished(outcome)).count()
    }
}

impl Model for TwoPhaseCommit {
    type State = Transaction;
    type Action = Move;

    fn init_states(&self) -> Vec<Transaction> {
        vec![Transaction {
            managers: vec![Manager::Working; self.managers],
            counted: vec![false; self.managers],
            decided: None,
            sent: BTreeSet::new(),
        }]
    }

    fn actions(&self, now: &Transaction, moves: &mut Vec<Move>) {
        let open = now.decided.is_none();
        if open {
            moves.push(Move::Decide(Outcome::Abort));
            moves.extend((!now.counted.contains(&false)).then_some(Move::Decide(Outcome::Commit)));
        }
        for (at, manager) in now.managers.iter().enumerate() {
            if open && now.sent.contains(&Message::Vote(at)) {
                moves.push(Move::Count(at));
            }
            if *manager == Manager::Working {
                moves.extend([Move::Vote(at), Move::GiveUp(at)]);
            }
            moves.extend(now.decided.map(|outcome| Move::Obey(at, outcome)));
        }
    }

    fn next_state(&self, now: &Transaction, taken: Move) -> Option<Transaction> {
        let mut next = now.clone();
        match taken {
            Move::Decide(outcome) => {
                next.decided = Some(outcome);
                next.sent.insert(Message::Order(outcome));
            }
            Move::Count(at) => next.counted[at] = true,
            Move::Vote(at) => {
                next.managers[at] = Manager::Prepared;
                next.sent.insert(Message::Vote(at));
            }
            Move::GiveUp(at) => next.managers[at] = Manager::Finished(Outcome::Abort),
            Move::Obey(at, outcome) => next.managers[at] = Manager::Finished(outcome),
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("nobody commits while another aborts", |_, now: &Transaction| {
                now.finished(Outcome::Commit) == 0 || now.finished(Outcome::Abort) == 0
            }),
            Property::sometimes("all commit", |_, now: &Transaction| {
                now.finished(Outcome::Commit) == now.managers.len()
            }),
            Property::sometimes("all abort", |_, now: &Transaction| {
                now.finished(Outcome::Abort) == now.managers.len()
            }),
        ]
    }
}
