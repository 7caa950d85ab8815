//! How the answer to a write changes the cache.

use quiesce_api::{NodeName, Outcome, Write};

use super::Cache;
use super::pod::{BindTimeout, CachedPod, Eviction};

impl Cache {
    pub(super) fn handle_answer(&mut self, write: &Write, outcome: Outcome) {
        if let Write::Admit { gang } = write
            && outcome != Outcome::Done
        {
            self.admitting.remove(gang);
        }
        let Some(cached) = write.pod().and_then(|pod| self.pods.get_mut(&pod.uid)) else { return };
        if outcome == Outcome::Gone {
            let uid = cached.pod.uid.clone();
            self.drop_pod(&uid);
            self.deleted.insert(uid);
            return;
        }
        cached.eviction = cached.eviction.after(write, outcome);
        let refused_at = cached.handle_bind_answer(write, outcome);
        if cached.is_leaving() {
            cached.claimed = None;
        }
        if let Some(node) = refused_at {
            cached.passed_dry_run = false;
            self.refusals.extend(cached.pod.gang().map(|gang| (gang.clone(), node)));
        }
    }
}

impl CachedPod {
    /// Returns the node, if the bind counts as refused. One that merely did not land keeps its room
    /// as a claim.
    fn handle_bind_answer(&mut self, write: &Write, outcome: Outcome) -> Option<NodeName> {
        match (write, outcome) {
            (Write::Bind(_), Outcome::Unknown) if self.binding.is_some() => {
                self.bind_timeout.time_out();
            }
            (Write::Bind(_), Outcome::Failed) => self.claimed = self.binding.take(),
            (Write::Bind(_), Outcome::Refused) => return self.binding.take(),
            (Write::Settle { .. }, Outcome::Done) => self.bind_timeout.settle_as_landed(),
            (Write::Settle { .. }, Outcome::Refused) if self.bind_timeout.is_unsettled() => {
                let is_second = self.bind_timeout == BindTimeout::SecondUnsettled;
                self.bind_timeout.settle_as_lost();
                if is_second {
                    return self.binding.take();
                }
                self.claimed = self.binding.take();
            }
            (Write::TryBind(_), Outcome::Done) => self.passed_dry_run = self.is_pending(),
            _ => {}
        }
        None
    }
}

impl Eviction {
    fn after(self, write: &Write, outcome: Outcome) -> Self {
        match (self, write, outcome) {
            (Self::Sent, Write::Evict { .. }, Outcome::Failed | Outcome::Unknown) => Self::Failed,
            (Self::Sent, Write::Evict { .. }, Outcome::Refused) => Self::Refused,
            (Self::Refused, Write::TryEvict { .. }, Outcome::Done) => Self::None,
            _ => self,
        }
    }
}
