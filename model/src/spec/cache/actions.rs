//! How the scheduler's own actions change the cache, before the watch shows them.

use quiesce_api::{Action, NodeName, Place, PodRef, Write};

use super::Cache;
use super::pod::{CachedPod, Eviction};

impl Cache {
    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::Bind { places } => {
                self.place(places, |cached, node| {
                    (cached.binding, cached.claimed) = (Some(node), None);
                });
                self.clear_refusals();
            }
            Action::Claim { places, displaced, .. } => {
                self.edit(displaced, |cached| cached.claimed = None);
                self.place(places, |cached, node| cached.claimed = Some(node));
            }
            Action::Unclaim { pods } => {
                let moves = usize::from(self.may_move(pods));
                self.edit(pods, |cached| {
                    (cached.claimed, cached.moves) = (None, cached.moves + moves)
                });
            }
            Action::Send { write: Write::Admit { gang } }
                if self.groups.get(gang).is_some_and(|group| group.awaits_admission) =>
            {
                self.admitting.insert(gang.clone());
            }
            Action::Hold { places } => self.hold = places.clone(),
            _ => {}
        }
        for write in action.writes() {
            if let Write::Evict { pod } = write {
                self.evict(&pod);
            }
        }
    }

    fn place(&mut self, places: &[Place], change: impl Fn(&mut CachedPod, NodeName)) {
        for place in places {
            if let Some(cached) =
                self.pods.get_mut(&place.pod.uid).filter(|cached| cached.is_pending())
            {
                change(cached, place.node.clone());
            }
            if self.hold.iter().any(|held| held.pod == place.pod) {
                self.hold.clear();
            }
        }
    }

    fn evict(&mut self, pod: &PodRef) {
        let Some(cached) = self.pods.get_mut(&pod.uid) else { return };
        let is_new = !cached.is_leaving();
        cached.claimed = None;
        if !cached.pod.terminating {
            cached.eviction = Eviction::Sent;
        }
        if is_new {
            let pod = cached.pod.clone();
            self.expect_replacement(&pod);
        }
    }
}
