import Quiesce.Lemmas.Claim

/-! Choosing pools never worsens the ranking, as long as no placed unit loses the one that it has.

No guarantee covers a pooled unit that has no pool, and the other rounds look at no pool. So the
walk stays as it was until it covers a unit that it did not. -/

namespace Quiesce

open Cluster

theorem tally_le_of_covers {α : Type} {covers covers' : List α → α → Bool} {weight : α → Nat × Nat}
    (Agree : List α → Prop)
    (more : ∀ covered p, Agree covered → covers covered p →
      covers' covered p ∧ Agree (p :: covered))
    (ahead covered : List α) (agree : Agree covered) :
    tally covers' weight ahead covered ≤ tally covers weight ahead covered := by
  induction ahead generalizing covered with
  | nil => exact List.le_refl _
  | cons p ahead ih =>
    unfold tally
    cases old : covers covered p
    · have := ih covered agree
      cases covers' covered p <;> simp [List.cons_le_cons_iff, this]
    · have ⟨new, agree⟩ := more covered p agree old
      simp [new, List.cons_le_cons_iff, ih _ agree]

variable {rule : Rule} {c : Cluster} {s : State} {poolOf : UnitId → Option Nat}

/-- A unit that a guarantee covers keeps its charge. -/
theorem charge_stays {p : Position} {spent : List Position}
    (fixed : c.poolOf p.unit = none ∨ poolOf p.unit = c.poolOf p.unit)
    (guaranteed : p.guarantor.isSome) (covers : c.coversPool spent p) :
    (c.withPools poolOf).charge p = c.charge p := by
  obtain ⟨q, is⟩ := Option.isSome_iff_exists.mp guaranteed
  cases pooled : p.isPooled
  · simp [charge, pooled]
  · rcases fixed with unsettled | same
    · simp [coversPool, is, charge, pooled, unsettled] at covers
    · simp [charge, withPools, same]

theorem coversPool_stays {p : Position} {spent : List Position}
    (fixed : c.poolOf p.unit = none ∨ poolOf p.unit = c.poolOf p.unit)
    (agree : ∀ q ∈ spent, (c.withPools poolOf).charge q = c.charge q)
    (covers : c.coversPool spent p) : (c.withPools poolOf).coversPool spent p := by
  cases is : p.guarantor with
  | none => simp [coversPool, is]
  | some q =>
    have own := charge_stays (poolOf := poolOf) fixed (by simp [is]) covers
    have others (which : Position → Bool) :
        (spent.filter which).map (c.withPools poolOf).charge = (spent.filter which).map c.charge :=
      List.map_congr_left fun it mem => agree it (List.mem_filter.mp mem).1
    simpa only [coversPool, own, others] using covers

theorem choose_score_le {left : UnitId → Nat} (keeps : rule.KeepsTheOrder)
    (allowed : rule.allows (c.chargeBreaches s poolOf)) :
    World.score ⟨c.withPools poolOf, s, left⟩ ≤ World.score ⟨c, s, left⟩ := by
  have fixed := Rule.allows_broken.mp allowed _ List.mem_cons_self (keeps _ (by simp))
  simp only [List.all_eq_true, Bool.or_eq_true, beq_iff_eq] at fixed
  refine List.cons_le_cons_iff.mpr (.inr ⟨rfl, ?_⟩)
  show tally (fun covered (p : Position) =>
      (c.placedUnits s).contains p.unit && (c.withPools poolOf).admits covered p)
    (fun p => (c.shortfall s p.unit, left p.unit)) c.positions [] ≤ _
  refine tally_le_of_covers
    (fun covered => ∀ q ∈ covered.filter (·.guarantor.isSome),
      (c.withPools poolOf).charge q = c.charge q)
    (fun covered p agree covers => ?_) _ _ (by simp)
  simp only [admits, Bool.and_eq_true] at covers ⊢
  obtain ⟨placed, inTurn, fits, inPool⟩ := covers
  have fixed := fixed _ (List.contains_iff_mem.mp placed)
  refine ⟨⟨placed, inTurn, fits, coversPool_stays fixed agree inPool⟩, fun q mem => ?_⟩
  obtain ⟨mem, guaranteed⟩ := List.mem_filter.mp mem
  rcases List.mem_cons.mp mem with rfl | mem
  · exact charge_stays fixed guaranteed inPool
  · exact agree q (List.mem_filter.mpr ⟨mem, guaranteed⟩)

end Quiesce
