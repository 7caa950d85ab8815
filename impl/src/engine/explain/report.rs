//! Explanations: each verdict, with who has what is lacking and why they keep it.

use std::collections::BTreeMap;

use quiesce_api::{GangId, QueueName, ResourceName, Resources};

use super::Deferred;
use super::blocker::Blocker;
use super::cause::{Cause, Explanation, Holder, Obstacle};
use super::line::{Verdict, Verdicts};
use super::shields::Shields;
use crate::Engine;

/// What is costly is worked out once, and only if some gang needs it.
pub(super) struct Report<'a> {
    engine: &'a Engine,
    verdicts: Verdicts<'a>,
    holders: BTreeMap<(ResourceName, Option<QueueName>), Vec<Holder>>,
    blocked: Option<BTreeMap<GangId, Blocker>>,
    shields: Option<Shields<'a>>,
}

impl<'a> Report<'a> {
    pub fn of(engine: &'a Engine) -> Self {
        let verdicts = engine.verdicts();
        Self { engine, verdicts, holders: BTreeMap::new(), blocked: None, shields: None }
    }

    /// Why a gang waits, and which of its pods wait for something else. Ask once for each gang.
    pub fn explain(&mut self, id: &GangId) -> Option<(Explanation, Vec<Deferred>)> {
        let mut verdicts = self.verdicts.remove(id)?;
        let main = verdicts.iter().position(|it| it.cause.wants_nodes()).unwrap_or_default();
        let main = verdicts.remove(main);
        let explanation =
            Explanation { blocker: self.blocker(id, &main), ..self.explanation(&main.cause) };
        let others = verdicts.iter().filter(|verdict| verdict.cause != main.cause);
        let deferred = others.map(|verdict| Deferred {
            pods: verdict.pods.iter().map(|pod| pod.reference()).collect(),
            explanation: self.explanation(&verdict.cause),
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
            known.or_insert_with(|| self.engine.holders(resource, queue)).clone()
        });
        Explanation { cause: cause.clone(), holders: holders.unwrap_or_default(), blocker: None }
    }

    fn blocker(&mut self, id: &GangId, verdict: &Verdict) -> Option<Blocker> {
        if !verdict.cause.is_contention() {
            return None;
        }
        let found = self.blocked.get_or_insert_with(|| self.engine.blocked()).get(id);
        // A claimant has its victims, and only one that never goes can keep it waiting.
        let claims = verdict.cause == Cause::Claimed;
        if let Some(found) = found.filter(|it| !claims || matches!(it, Blocker::Stuck { .. })) {
            return Some(found.clone());
        }
        let mut quota = Resources::NONE;
        match &verdict.cause {
            Cause::NoRoom { .. } => {}
            Cause::Limit { limit, used, needed, .. } => {
                quota += used;
                quota += needed;
                quota -= limit;
            }
            _ => return None,
        }
        let (rank, together) = verdict.unit.as_ref()?;
        let shields = self.shields.get_or_insert_with(|| Shields::of(self.engine));
        shields.blocker(rank, &verdict.pods[..*together], &quota)
    }
}
