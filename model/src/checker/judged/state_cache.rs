//! Which states of the scheduler are kept in full.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::JudgedSubject;

/// A panic in one thread ends the whole search, so poison has nothing to add.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The place of one state, which may be empty.
#[derive(Default)]
pub(super) struct Slot {
    judged: Mutex<Option<Arc<JudgedSubject>>>,
    used: AtomicBool,
}

impl Slot {
    pub fn holding(judged: Arc<JudgedSubject>) -> Self {
        Self { judged: Mutex::new(Some(judged)), used: AtomicBool::new(true) }
    }

    pub fn get(&self) -> Option<Arc<JudgedSubject>> {
        self.used.store(true, Ordering::Relaxed);
        lock(&self.judged).clone()
    }

    pub fn fill(&self, judged: Arc<JudgedSubject>) {
        *lock(&self.judged) = Some(judged);
    }

    pub fn take(&self) -> Option<Arc<JudgedSubject>> {
        lock(&self.judged).take()
    }
}

/// Keeps a bounded number of slots filled. The oldest is emptied first, but one that was used
/// since it was last looked at goes to the back of the line.
pub(super) struct StateCache<K> {
    line: Mutex<VecDeque<K>>,
    most: usize,
}

impl<K: Copy> StateCache<K> {
    pub fn new(most: usize) -> Self {
        Self { line: Mutex::default(), most }
    }

    /// Notes that the slot of `key` was filled, and makes room for it.
    pub fn admit<'a>(&self, key: K, slot: impl Fn(K) -> &'a Slot) {
        let mut line = lock(&self.line);
        let mut dropped = None;
        while line.len() >= self.most
            && let Some(oldest) = line.pop_front()
        {
            match slot(oldest).used.swap(false, Ordering::Relaxed) {
                true => line.push_back(oldest),
                false => dropped = slot(oldest).take(),
            }
        }
        line.push_back(key);
        // Freeing a state is slow, so it happens outside the lock.
        drop(line);
        drop(dropped);
    }
}
