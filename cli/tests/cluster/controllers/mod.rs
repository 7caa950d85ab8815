//! `quiesce run` beside real controllers, on a [`TestCluster`].

mod gangs;
mod healthy;
mod livelock;
mod signals;
mod starvation;
mod teams;
mod volcano;

use serde_json::{Value, json};

use crate::testbed::*;

/// One of the ways to write a [`Workload`].
type Form = fn(&Workload) -> Value;

/// Creates a budget, and waits until its controller allows this many disruptions.
async fn protect(bed: &TestCluster, budget: Value, allowed: usize) -> Object {
    let budget = bed.create(budget).await;
    let allows = |it: &Object| it["status"]["disruptionsAllowed"] == allowed;
    let shown = |store: &Store| store.get(Kind::BUDGET, budget.name()).is_some_and(allows);
    bed.until("the budget is worked out", shown).await;
    budget
}
