//! Trying what would happen if some pods gave up their room, as Volcano's `Statement` does.

use std::ops::{Deref, DerefMut};

use quiesce_api::Uid;

use super::Accounting;
use crate::engine::cache::{Assignment, Eviction, PodInfo};

/// The accounts, with removals that are undone unless the transaction succeeds.
pub struct Transaction<'t, 'a> {
    accounting: &'t mut Accounting<'a>,
    /// For each removal that is in force, its pods as they were.
    undo: Vec<Vec<(Uid, Assignment, Eviction)>>,
}

/// One removal, which can be undone by itself.
pub struct Removal(usize);

impl<'a> Accounting<'a> {
    /// Commits if `attempt` gives something, and otherwise rolls back.
    pub fn transaction<R>(
        &mut self,
        attempt: impl FnOnce(&mut Transaction<'_, 'a>) -> Option<R>,
    ) -> Option<R> {
        let mut transaction = Transaction { accounting: self, undo: Vec::new() };
        let result = attempt(&mut transaction);
        if result.is_none() {
            for at in (0..transaction.undo.len()).rev() {
                transaction.undo(Removal(at));
            }
        }
        result
    }
}

impl Transaction<'_, '_> {
    /// Takes their room from members of one gang: a claim is dropped, and a bound pod is evicted.
    pub fn remove<'u>(&mut self, pods: impl IntoIterator<Item = &'u Uid>) -> Removal {
        let cache = self.accounting.cache();
        let save =
            |uid: &Uid| (uid.clone(), cache.pod(uid).assignment.clone(), cache.pod(uid).eviction);
        let saved: Vec<_> = pods.into_iter().map(save).collect();
        let remove = |info: &mut PodInfo| {
            if info.claim().is_some() {
                info.assignment = Assignment::None;
            } else {
                info.evict();
            }
        };
        _ = self.accounting.update(|it| it.edit_members(saved.iter().map(|it| (&it.0, remove))));
        self.undo.push(saved);
        Removal(self.undo.len() - 1)
    }

    pub fn undo(&mut self, Removal(at): Removal) {
        let saved = std::mem::take(&mut self.undo[at]);
        let restore = saved.iter().map(|(uid, assignment, eviction)| {
            (uid, |info: &mut PodInfo| {
                (info.assignment, info.eviction) = (assignment.clone(), *eviction)
            })
        });
        _ = self.accounting.update(|update| update.edit_members(restore));
    }
}

impl<'a> Deref for Transaction<'_, 'a> {
    type Target = Accounting<'a>;

    fn deref(&self) -> &Self::Target {
        self.accounting
    }
}

impl DerefMut for Transaction<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.accounting
    }
}
