import Quiesce.Lemmas.Step

/-! What each step of the system does to the pods under a disruption budget. -/

namespace Quiesce

variable {rule : Rule} {c : Cluster} {s : State} {b : DisruptionBudget} {w w' : World}

namespace State

theorem mayRefuse_iff : s.MayRefuse b ↔ 0 < s.beingEvicted b ∧ s.leftRunning b < b.desiredHealthy :=
  ⟨fun ⟨_, _⟩ => by omega, fun _ => ⟨1, by omega⟩⟩

/-- An edit that evicts none of a budget's pods means nothing to it. -/
theorem mayRefuse_edit {f : Pod → Status} (same : ∀ p ∈ s.pods, p.traits.matches b.selector →
    { p with status := f p }.isBeingEvicted = p.isBeingEvicted) :
    (s.edit f).MayRefuse b ↔ s.MayRefuse b := by
  have evicted : (s.edit f).beingEvicted b = s.beingEvicted b := by
    simp only [beingEvicted, edit, List.countP_map]
    exact List.countP_congr fun p mem => by have := same p mem; grind
  have left : (s.edit f).leftRunning b = s.leftRunning b := by
    simp only [leftRunning, edit, List.countP_map, Nat.add_right_cancel_iff]
    exact List.countP_congr fun p mem => by have := same p mem; grind
  rw [MayRefuse, MayRefuse, evicted, left]

theorem mayRefuse_put {start : Start} {status : Nat → Status}
    (stays : ∀ node other, status node ≠ .leaving other) :
    (s.put start status).MayRefuse b ↔ s.MayRefuse b :=
  mayRefuse_edit fun p _ _ => by
    cases h : start.nodeOf p with
    | none => rfl
    | some node =>
      have := stays node
      cases hs : p.status <;> simp_all [Start.nodeOf, Status.isPending, Pod.isBeingEvicted]

theorem mayRefuse_take {takes : Pod → Bool} (heeds : rule.Heeds [.desiredHealthy])
    (allowed : rule.allows (c.budgetBreaches s takes)) (known : b ∈ c.disruptionBudgets)
    (refuses : (s.take takes).MayRefuse b) : s.MayRefuse b := by
  refine (mayRefuse_edit fun p mem covered => ?_).mp refuses
  by_cases victim : takes p ∧ p.status.isBound
  · obtain ⟨number, listed⟩ := List.getElem?_of_mem known
    have healthy := Rule.allows_broken.mp allowed _ List.mem_cons_self (heeds _ List.mem_cons_self)
    have := List.all_eq_true.mp healthy (b, number) (List.mem_filter.mpr
      ⟨List.mem_zipIdx_iff_getElem?.mpr listed,
        List.any_eq_true.mpr ⟨p, List.mem_filter.mpr ⟨mem, by simpa using victim⟩, covered⟩⟩)
    exact absurd (mayRefuse_iff.mp refuses).2 (by simpa using this)
  · cases ht : takes p <;> cases hs : p.status <;>
      simp_all [Status.taken, Status.isBound, Pod.isBeingEvicted]

theorem mayRefuse_claim {claim : Claim} (heeds : rule.Heeds [.desiredHealthy])
    (allowed : rule.allows (c.claimBreaches s claim)) (known : b ∈ c.disruptionBudgets)
    (refuses : (s.afterClaim claim).MayRefuse b) : s.MayRefuse b :=
  mayRefuse_take heeds (Rule.allows_append.mp (Rule.allows_append.mp allowed).1).2 known
    ((mayRefuse_put (by simp)).mp refuses)

end State

theorem Step.mayRefuse {event : Event} (heeds : rule.Heeds [.desiredHealthy])
    (step : Step rule w event w') (own : event ≠ .outside) (known : b ∈ w.cluster.disruptionBudgets)
    (refuses : w'.state.MayRefuse b) : w.state.MayRefuse b := by
  cases step with
  | choose => exact refuses
  | outside => exact absurd rfl own
  | background change =>
    have := change.evictsNothing b known
    have := change.onlyVictimsStop b known
    simp only [State.mayRefuse_iff] at refuses ⊢
    omega
  | start => exact (State.mayRefuse_put (by simp)).mp refuses
  | claim allowed => exact State.mayRefuse_claim heeds allowed known refuses
  | move givenUp allowed =>
    subst givenUp
    exact (State.mayRefuse_put (by simp)).mp (State.mayRefuse_claim heeds allowed known refuses)
  | release _ _ allowed => exact State.mayRefuse_take heeds allowed known refuses

end Quiesce
