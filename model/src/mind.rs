//! A scheduler together with its judge, and a memo of their steps.
//!
//! Many states of the world share one state of the scheduler. Equal views give equal actions, so
//! each step of the scheduler is taken and judged once, however many states it occurs in.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use quiesce_api::{Action, Event, Ledger, Uid};

use crate::judge::Judge;
use crate::property::Violation;
use crate::subject::{AnySubject, fingerprint};

pub(crate) struct Mind {
    pub subject: Box<dyn AnySubject>,
    pub judge: Judge,
    pub fingerprint: u64,
    pub ledger: Option<Ledger>,
    /// A pod that the scheduler still keeps although it has learnt of its deletion.
    pub ghost: Option<Uid>,
    decisions: OnceLock<Vec<Decision>>,
    at_rest: OnceLock<Result<(), Violation>>,
}

pub(crate) struct Decision {
    pub next: Arc<Mind>,
    pub actions: Vec<Action>,
    pub verdict: Result<(), Violation>,
}

impl Mind {
    pub fn knows(&self, uid: &Uid) -> bool {
        let cache = &self.judge.cache;
        cache.pods.contains_key(uid)
            || cache.deleted.contains(uid)
            || cache.hold.iter().any(|place| place.pod.uid == *uid)
            || self.ledger.as_ref().is_some_and(|ledger| ledger.pods.contains(uid))
    }

    pub fn at_rest(&self) -> Result<(), Violation> {
        self.at_rest.get_or_init(|| self.judge.at_rest()).clone()
    }
}

/// A map that keeps what was used lately. A breadth-first search seldom looks further back.
struct Recent<K> {
    young: HashMap<K, Arc<Mind>, foldhash::fast::FixedState>,
    old: HashMap<K, Arc<Mind>, foldhash::fast::FixedState>,
    most: usize,
}

impl<K: Hash + Eq + Copy> Recent<K> {
    fn new(most: usize) -> Self {
        Self { young: HashMap::default(), old: HashMap::default(), most }
    }

    fn get(&mut self, key: K) -> Option<Arc<Mind>> {
        self.young
            .get(&key)
            .cloned()
            .or_else(|| self.old.remove(&key).map(|mind| self.put(key, mind)))
    }

    fn put(&mut self, key: K, mind: Arc<Mind>) -> Arc<Mind> {
        if self.young.len() >= self.most {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, mind.clone());
        mind
    }
}

pub(crate) struct Memo {
    minds: Recent<u64>,
    steps: Recent<(u64, u64)>,
}

impl Memo {
    /// Keeps up to twice `most` states of the scheduler.
    pub fn new(most: usize) -> Self {
        Self { minds: Recent::new(most), steps: Recent::new(most) }
    }

    pub fn intern(&mut self, subject: Box<dyn AnySubject>, judge: Judge) -> Arc<Mind> {
        let fingerprint = fingerprint(&(subject.fingerprint(), &judge.cache));
        self.minds.get(fingerprint).unwrap_or_else(|| {
            let ledger = subject.books();
            let listed = ledger.iter().filter(|_| judge.cache.is_listed());
            let ghost = listed
                .flat_map(|ledger| &ledger.pods)
                .find(|uid| !judge.cache.pods.contains_key(uid))
                .cloned();
            let (decisions, at_rest) = (OnceLock::new(), OnceLock::new());
            self.minds.put(
                fingerprint,
                Arc::new(Mind { subject, judge, fingerprint, ledger, ghost, decisions, at_rest }),
            )
        })
    }

    /// `key` stands for the event, which is built only if this step is new.
    pub fn hear(&mut self, mind: &Mind, key: u64, event: impl FnOnce() -> Event) -> Arc<Mind> {
        self.steps.get((mind.fingerprint, key)).unwrap_or_else(|| {
            let (mut subject, mut judge, event) =
                (mind.subject.boxed(), mind.judge.clone(), event());
            subject.hear(&event);
            judge.hear(&event);
            let next = self.intern(subject, judge);
            self.steps.put((mind.fingerprint, key), next)
        })
    }

    pub fn restart(&mut self, mind: &Mind) -> Arc<Mind> {
        let mut judge = mind.judge.clone();
        judge.restart();
        self.intern(mind.subject.restarted(), judge)
    }

    pub fn decisions<'a>(&mut self, mind: &'a Mind) -> &'a [Decision] {
        mind.decisions.get_or_init(|| {
            let judged = |(subject, actions): (_, Vec<Action>)| {
                let mut judge = mind.judge.clone();
                let verdicts: Vec<_> = actions.iter().map(|action| judge.watch(action)).collect();
                Decision {
                    next: self.intern(subject, judge),
                    actions,
                    verdict: verdicts.into_iter().collect(),
                }
            };
            mind.subject.choices().into_iter().map(judged).collect()
        })
    }
}
