//! Pods whose group arrives after them.
//!
//! Once one of an owner's pods has been put into a group, the others count as members too. They
//! would otherwise start alone, or evict their own gang.

use std::sync::Arc;

use quiesce_api::{Membership, Pod, Uid};

use super::Engine;
use super::entry::Entry;
use super::observe::Touched;

impl Engine {
    /// The pod in the group that it is known to be headed for.
    pub(super) fn adopted(&self, pod: &Arc<Pod>) -> Arc<Pod> {
        let loose = pod.gang().filter(|_| !matches!(pod.membership, Membership::Group { .. }));
        let Some(gang) = loose.and_then(|id| self.adoptions.get(id)).cloned() else {
            return pod.clone();
        };
        Arc::new(Pod { membership: Membership::Group { gang }, ..Pod::clone(pod) })
    }

    /// Moves a whole gang into the group that one of its pods now names.
    pub(super) fn learn_adoption(&mut self, pod: &Pod, touched: &mut Touched) {
        let Membership::Group { gang: group } = &pod.membership else { return };
        let old = match self.pods.get(&pod.uid).map(|entry| &entry.pod.membership) {
            Some(Membership::Solo { gang, .. } | Membership::Labelled { gang, .. })
                if gang != group =>
            {
                gang.clone()
            }
            _ => return,
        };
        self.adoptions.insert(old.clone(), group.clone());
        let members: Vec<Uid> = self.gangs[&old].pods.iter().cloned().collect();
        for uid in &members {
            if let Some(entry) = self.take_entry(uid) {
                self.put_entry(Entry { pod: self.adopted(&entry.pod), vetted: false, ..entry });
            }
        }
        self.edit_gang(group, |gang| gang.membership = pod.membership.clone());
        self.forget(&old, |_| false);
        self.edit_gang(&old, |gang| gang.refused_at = None);
        touched.extend([old, group.clone()]);
    }
}
