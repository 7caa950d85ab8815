//! Explanations: each wait, with who has what is lacking and why they keep it.

use std::collections::BTreeMap;

use quiesce_api::{GangId, QueueName, ResourceName, Resources};

use super::Deferred;
use super::blocker::Blocker;
use super::cause::{Cause, Explanation, Holder, Obstacle};
use super::protection::Protection;
use super::view::View;
use super::waits::{Wait, Waits};
use crate::Engine;

/// What is costly is worked out once, and only if some gang needs it.
pub(super) struct Report<'a> {
    engine: &'a Engine,
    view: View<'a>,
    waits: Waits<'a>,
    holders: BTreeMap<(ResourceName, Option<QueueName>), Vec<Holder>>,
    blocked: Option<BTreeMap<GangId, Blocker>>,
    protection: Option<Protection<'a>>,
}

impl<'a> Report<'a> {
    pub fn of(engine: &'a Engine) -> Self {
        let view = engine.view();
        let waits = view.waits();
        Self { engine, view, waits, holders: BTreeMap::new(), blocked: None, protection: None }
    }

    /// Why a gang waits, and which of its pods wait for something else. Ask once for each gang.
    pub fn explain(&mut self, id: &GangId) -> Option<(Explanation, Vec<Deferred>)> {
        let mut waits = self.waits.remove(id)?;
        let main = waits.iter().position(|it| it.cause.wants_nodes()).unwrap_or_default();
        let main = waits.remove(main);
        let explanation =
            Explanation { blocker: self.blocker(id, &main), ..self.explanation(&main.cause) };
        let others = waits.iter().filter(|wait| wait.cause != main.cause);
        let deferred = others.map(|wait| Deferred {
            pods: wait.pods.iter().map(|pod| pod.reference()).collect(),
            explanation: self.explanation(&wait.cause),
        });
        Some((explanation, deferred.collect()))
    }

    fn explanation(&mut self, cause: &Cause) -> Explanation {
        let lacking = match cause {
            Cause::Limit { queue, limit, .. } => limit.iter().next().map(|it| (it.0, Some(queue))),
            Cause::NoRoom { obstacles, .. } => obstacles.iter().find_map(|(it, _)| match it {
                Obstacle::Lacks(amount) => amount.iter().next().map(|it| (it.0, None)),
                Obstacle::Misfit(_) => None,
            }),
            _ => None,
        };
        let holders = lacking.map(|(resource, queue)| {
            let known = self.holders.entry((resource.clone(), queue.cloned()));
            known.or_insert_with(|| self.view.holders(resource, queue)).clone()
        });
        Explanation { cause: cause.clone(), holders: holders.unwrap_or_default(), blocker: None }
    }

    fn blocker(&mut self, id: &GangId, wait: &Wait) -> Option<Blocker> {
        if !wait.cause.is_contention() {
            return None;
        }
        let found = self.blocked.get_or_insert_with(|| self.engine.blocked()).get(id);
        // A claimant has its victims, and only one that never goes can keep it waiting.
        let claims = wait.cause == Cause::Claimed;
        if let Some(found) = found.filter(|it| !claims || matches!(it, Blocker::Stuck { .. })) {
            return Some(found.clone());
        }
        let mut quota = Resources::NONE;
        match &wait.cause {
            Cause::NoRoom { .. } => {}
            Cause::Limit { limit, used, needed, .. } => {
                quota += used;
                quota += needed;
                quota -= limit;
            }
            _ => return None,
        }
        let (rank, together) = wait.unit.as_ref()?;
        let protection = self.protection.get_or_insert_with(|| Protection::of(self.view));
        protection.blocker(rank, &wait.pods[..*together], &quota)
    }
}
