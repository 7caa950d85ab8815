import Quiesce.Spec.Cluster

/-! Disruption budgets: what the scheduler counts, and when the API server refuses an eviction. -/

namespace Quiesce

/-- Its eviction has been sent, and may or may not have landed. -/
def Pod.isBeingEvicted (p : Pod) : Bool := p.status matches .leaving _ && p.seen != .terminating

namespace State

variable (s : State) (b : DisruptionBudget)

def beingEvicted : Nat := s.pods.countP fun p => p.traits.matches b.selector && p.isBeingEvicted

/-- The pods under a budget that go on running once every eviction has landed. -/
def leftRunning : Nat :=
  s.pods.countP (fun p => p.traits.matches b.selector && p.seen == .running && !p.isBeingEvicted)
    + s.foreign.countP (·.traits.matches b.selector)

/-- The API server refuses to evict a running pod unless more than `desiredHealthy` run. Evictions
land in any order, so any number of their pods may still run. -/
def MayRefuse : Prop :=
  ∃ stillRunning, 0 < stillRunning ∧ stillRunning ≤ s.beingEvicted b
    ∧ s.leftRunning b + stillRunning ≤ b.desiredHealthy

end State

end Quiesce
