import Quiesce.Lemmas.Descent
import Quiesce.Lemmas.Standing
import Quiesce.Lemmas.Walk

/-! An allowed claim ends a partial gang, or else improves the ranking. -/

namespace Quiesce

open Cluster

variable {rule : Rule} {c : Cluster} {s old : State} {claim : Claim}

theorem Rule.allows_append {a b : List Clause} :
    rule.allows (a ++ b) ↔ rule.allows a ∧ rule.allows b := by
  simp only [Rule.allows, List.all_append, Bool.and_eq_true]

theorem Rule.allows_broken {conditions : List (Clause × Bool)} :
    rule.allows (broken conditions) ↔ ∀ it ∈ conditions, it.1 ∉ rule.waived → it.2 = true := by
  simp only [Rule.allows, broken, List.all_map, List.all_filter, List.all_eq_true]
  exact forall_congr' fun it => forall_congr' fun _ => by cases it.2 <;> simp

/-- All that the proof uses of the eviction rule. -/
structure Justified (c : Cluster) (s : State) (claim : Claim) : Prop where
  somebody : 0 < claim.places.length
  starving : c.isStarving s claim.toStart
  declared : (c.placedUnits (s.withPlaced claim.toStart)).contains (c.claimant s claim.toStart)
  wholeGangs : c.takesGangsWhole (s.withPlaced claim.toStart) claim.takes
  victims : ∀ unit ∈ c.takenUnits s claim, unit.gang ∈ c.strandedFor s claim.toStart
    ∨ outranks (c.ranking (s.withPlaced claim.toStart)) (c.claimant s claim.toStart) unit

theorem outranks_of_no_objections
    (keeps : rule.KeepsTheOrder) {positions ranking stranded evicts claimant victim}
    (allowed : rule.allows (c.objections s positions ranking stranded evicts claimant victim)) :
    victim.gang ∈ stranded ∨ outranks ranking claimant victim := by
  simp only [Rule.KeepsTheOrder, Rule.Heeds, List.forall_mem_cons] at keeps
  obtain ⟨-, -, -, -, -, hOutranks, hStanding, hDisplaces, -⟩ := keeps
  simp only [objections] at allowed
  split at allowed
  · have := Rule.allows_broken.mp allowed _ List.mem_cons_self hDisplaces
    simp only [Bool.and_eq_true] at this
    exact .inr this.1.1
  · have allowed := (Rule.allows_append.mp allowed).2
    split at allowed
    · exact .inl (List.contains_iff_mem.mp ‹_›)
    · split at allowed
      · exact .inr (Rule.allows_broken.mp allowed _ List.mem_cons_self hStanding)
      · exact .inr (Rule.allows_broken.mp allowed _ List.mem_cons_self hOutranks)

theorem justified_of_allowed (keeps : rule.KeepsTheOrder)
    (allowed : rule.allows (c.claimBreaches s claim)) :
    Justified c s claim := by
  simp only [claimBreaches, placeBreaches, Rule.allows_append, Rule.allows_broken,
    List.forall_mem_cons] at allowed
  obtain ⟨⟨⟨⟨pending, -⟩, victims⟩, -⟩, starving, declared, whole, -⟩ := allowed
  refine ⟨?_, starving (keeps _ (by simp)), declared (keeps _ (by simp)), whole (keeps _ (by simp)),
    ?_⟩
  · have := pending (keeps _ (by simp))
    simp only [Bool.and_eq_true, decide_eq_true_eq] at this
    exact this.1
  · rw [Rule.allows, List.all_flatMap, List.all_eq_true] at victims
    exact fun unit mem => outranks_of_no_objections keeps (victims unit mem)

/-- The claim takes no member of the unit. -/
def Spares (c : Cluster) (s : State) (claim : Claim) (unit : UnitId) : Prop :=
  ∀ p ∈ c.podsOf (s.withPlaced claim.toStart) unit, claim.takes p = false

theorem Spares.keepsMinimum {gang : Nat} (spares : Spares c s claim (.minimum gang)) :
    (c.gang gang).KeepsMinimum ((s.withPlaced claim.toStart).placed gang)
      ((s.afterClaim claim).placed gang) :=
  fun shape known => State.le_placed_afterClaim (Nat.sub_le _ _) fun p mem =>
    spares p (List.mem_flatMap.mpr ⟨shape, List.mem_range.mpr known, mem⟩)

namespace Justified

variable (h : Justified c s claim)
include h

/-- A gang of which any member stays keeps its minimum. -/
theorem spares_minimum {p : Pod} (mem : p ∈ (s.withPlaced claim.toStart).pods)
    (placed : p.status.isPlaced)
    (stays : claim.takes p = false) : Spares c s claim (.minimum p.gang) := by
  simpa [placed, stays, Spares] using List.all_eq_true.mp h.wholeGangs p mem

theorem spares_of_bound {gang : Nat} (has : (s.afterClaim claim).has Status.isBound gang) :
    s.has Status.isBound gang ∧ Spares c s claim (.minimum gang) := by
  obtain ⟨p, mem, rfl, bound, stays⟩ := State.bound_of_afterClaim has
  refine ⟨State.has_iff.mpr ⟨p, mem, rfl, bound⟩,
    h.spares_minimum (State.mem_withPlaced_of_bound mem bound) ?_ stays⟩
  cases hs : p.status <;> simp_all [Status.isBound, Status.isPlaced]

/-- A single stays placed if the claim spares it and its like before it. -/
theorem single_stays {gang shape ordinal : Nat}
    (placed : c.isPlaced (s.withPlaced claim.toStart) (.single gang shape ordinal))
    (spares : ∀ i ≤ ordinal, Spares c s claim (.single gang shape i)) :
    c.isPlaced (s.afterClaim claim) (.single gang shape ordinal) := by
  obtain ⟨known, was⟩ := isPlaced_single.mp placed
  generalize hs : s.withPlaced claim.toStart = counted at was
  generalize hp : (c.gang gang).picked (counted.placed gang) shape = picked
  have length := State.length_members (s := counted) (gang := gang) (shape := shape)
  have within : picked + ordinal < counted.placed gang shape := by
    have := Gang.singles_le (g := c.gang gang) (n := counted.placed gang) shape
    simp only [← hp, Gang.picked]; omega
  have singles (i) (lo : picked ≤ i) (hi : i ≤ picked + ordinal) :
      claim.takes ((counted.members gang shape)[i]'(by omega)) = false :=
    spares (i - picked) (by omega) _ (by simp [podsOf, hs, hp, Nat.add_sub_cancel' lo])
  have minimum : Spares c s claim (.minimum gang) := by
    have ⟨mem, its, placed⟩ :=
      State.mem_members (List.getElem_mem (l := counted.members gang shape) (n :=
        picked) (by omega))
    exact its ▸ h.spares_minimum (hs ▸ mem) placed (singles picked (by omega) (by omega))
  subst hs
  refine isPlaced_single.mpr ⟨known, minimum.keepsMinimum.single known was ?_⟩
  rw [hp]
  refine State.le_placed_afterClaim within fun p mem => ?_
  obtain ⟨i, hi, rfl⟩ := List.mem_take_iff_getElem.mp mem
  by_cases lo : picked ≤ i
  · exact singles i lo (by omega)
  · exact minimum _ (List.mem_flatMap.mpr
      ⟨shape, List.mem_range.mpr known, List.mem_take_iff_getElem.mpr ⟨i, by omega, rfl⟩⟩)

/-- Every unit up to and including the claimant stays, and lacks no more than it did. -/
theorem prefix_stays
    (noStranded : ∀ unit ∈ c.takenUnits s claim, unit.gang ∉ c.strandedFor s claim.toStart)
    {p : Position}
    (mem : p ∈ through (·.unit == c.claimant s claim.toStart)
    (c.ranking (s.withPlaced claim.toStart))) :
    (c.placedUnits (s.afterClaim claim)).contains p.unit
      ∧ c.shortfall (s.afterClaim claim) p.unit
        ≤ c.shortfall (s.withPlaced claim.toStart) p.unit := by
  let Ahead (unit : UnitId) := ∃ p ∈ through (·.unit == c.claimant s claim.toStart)
    (c.ranking (s.withPlaced claim.toStart)), p.unit = unit
  have facts : ∀ unit, Ahead unit → (c.placedUnits (s.withPlaced claim.toStart)).contains unit
      ∧ Spares c s claim unit ∧ ∀ first, c.predecessor unit = some first → Ahead first := by
    rintro _ ⟨p, mem, rfl⟩
    obtain ⟨before, accepted, among⟩ := accepted_of_mem_take _ _ _ mem
    simp only [admits, Bool.and_eq_true] at accepted
    refine ⟨accepted.1, fun pod its => Bool.eq_false_iff.mpr fun takes => ?_, fun first is => ?_⟩
    · have taken : p.unit ∈ c.takenUnits s claim :=
        List.mem_filter.mpr ⟨List.contains_iff_mem.mp accepted.1,
          List.any_eq_true.mpr ⟨pod, its, takes⟩⟩
      have behind := (h.victims _ taken).resolve_left (noStranded _ taken)
      have := findIdx_lt_of_mem_take (test := (·.unit == p.unit)) (by simp) _ _ mem
      simp only [outranks, decide_eq_true_eq] at behind
      omega
    · obtain ⟨q, mem, same⟩ : ∃ q ∈ before, q.unit = first := by simpa [is] using accepted.2.1.2
      exact ⟨q, (among q mem).resolve_left (by simp), same⟩
  have ahead : Ahead p.unit := ⟨p, mem, rfl⟩
  generalize p.unit = unit at ahead
  obtain ⟨placed, spares, -⟩ := facts unit ahead
  rw [mem_placedUnits] at placed ⊢
  cases unit with
  | minimum gang =>
    have ⟨needed, present⟩ := isPlaced_minimum.mp placed.2
    exact ⟨⟨placed.1, isPlaced_minimum.mpr ⟨needed, spares.keepsMinimum.inhabited needed present⟩⟩,
      spares.keepsMinimum.shortfall_le⟩
  | single gang shape ordinal =>
    have lower (d i) (h : Ahead (.single gang shape (i + d))) : Ahead (.single gang shape i) := by
      induction d with
      | zero => exact h
      | succ d ih => exact ih ((facts _ h).2.2 _ rfl)
    refine ⟨⟨placed.1, h.single_stays placed.2 fun i le => ?_⟩, Nat.le_refl _⟩
    obtain ⟨d, rfl⟩ := Nat.exists_eq_add_of_le le
    exact (facts _ (lower d i ahead)).2.1

/-- The claimant is a new unit, or lacks less. -/
theorem gains (was : c.isPlaced s (c.claimant s claim.toStart)) :
    c.shortfall (s.withPlaced claim.toStart) (c.claimant s claim.toStart)
      < c.shortfall s (c.claimant s claim.toStart) := by
  have starving := h.starving
  have := h.somebody
  unfold claimant at was ⊢
  cases solo : (c.gang claim.gang).solo <;> simp only [solo, isStarving] at was starving ⊢
  · simp only [Bool.false_eq_true, if_false, Bool.and_eq_true, decide_eq_true_eq,
      shortfall] at starving ⊢
    omega
  · exact absurd (isPlaced_single.mp was).2 (Nat.not_lt.mpr (Gang.singles_le _))

/-- A gang of which it takes a unit is not left partial with the same unit. -/
theorem not_partial_of_taken {unit : UnitId} (taken : unit ∈ c.takenUnits s claim) :
    c.isPartial (s.afterClaim claim) unit.gang = false := by
  refine Bool.eq_false_iff.mpr fun isPartial => ?_
  have ⟨bound, lacks⟩ := isPartial_iff.mp isPartial
  have spares := (h.spares_of_bound bound).2
  have ⟨placed, takes⟩ := List.mem_filter.mp taken
  cases unit with
  | minimum gang =>
    have ⟨p, mem, takes⟩ := List.any_eq_true.mp takes
    simp [spares p mem] at takes
  | single gang shape ordinal =>
    have present := (isPlaced_single.mp (List.mem_filter.mp placed).2).2
    have := Gang.shortfall_eq_zero_of_singles (Nat.zero_lt_of_lt present)
    have := spares.keepsMinimum.shortfall_le
    simp only [UnitId.gang] at *
    omega

/-- `old` is the state before the claim or, for a claim that moves, before it was given up. -/
theorem score_lt {left left' : UnitId → Nat}
    (counts : ∀ gang shape, old.placed gang shape ≤ (s.withPlaced claim.toStart).placed gang shape)
    (bound : ∀ gang, s.has Status.isBound gang → old.has Status.isBound gang)
    (stranded : ∀ unit ∈ c.takenUnits s claim, unit.gang ∈ c.strandedFor s claim.toStart →
      c.isPartial old unit.gang)
    (others : ∀ unit ≠ c.claimant s claim.toStart, left' unit = left unit)
    (gains : c.isPlaced old (c.claimant s claim.toStart) →
      c.shortfall (s.withPlaced claim.toStart) (c.claimant s claim.toStart)
        < c.shortfall old (c.claimant s claim.toStart)
        ∨ left' (c.claimant s claim.toStart) < left (c.claimant s claim.toStart)) :
    World.score ⟨c, s.afterClaim claim, left'⟩ < World.score ⟨c, old, left⟩ := by
  have noneNew (gang) (isPartial : c.isPartial (s.afterClaim claim) gang) :
    c.isPartial old gang := by
    have ⟨has, lacks⟩ := isPartial_iff.mp isPartial
    have ⟨had, spares⟩ := h.spares_of_bound has
    have := spares.keepsMinimum.shortfall_le
    have := Gang.shortfall_antitone (g := c.gang gang) fun shape _ => counts gang shape
    exact isPartial_iff.mpr ⟨bound gang had, by omega⟩
  refine List.cons_lt_cons_iff.mpr ?_
  by_cases releases : ∃ unit ∈ c.takenUnits s claim, unit.gang ∈ c.strandedFor s claim.toStart
  · obtain ⟨unit, taken, is⟩ := releases
    exact .inl (countP_lt noneNew (List.mem_range.mpr (isPartial_of_stranded is).1)
      (h.not_partial_of_taken taken) (stranded unit taken is))
  refine (Nat.lt_or_eq_of_le (List.countP_mono_left fun gang _ => noneNew gang)).imp_right (⟨·, ?_⟩)
  refine tally_lt (α := Position) (isClaimant := (·.unit == c.claimant s claim.toStart))
    (counted := fun p => (c.placedUnits (s.withPlaced claim.toStart)).contains p.unit)
    (fun _ => placedUnits_mono counts) _ _ (has_standing h.declared) fun p mem => ?_
  have ⟨stays, lacks⟩ := h.prefix_stays (fun unit taken is => releases ⟨unit, taken, is⟩) mem
  have := shortfall_antitone (c := c) (unit := p.unit) counts
  refine ⟨stays, by dsimp only; omega, fun is was => ?_, fun other => ?_⟩
  · have is : p.unit = c.claimant s claim.toStart := by simpa using is
    have := gains (is ▸ (mem_placedUnits.mp was).2)
    rw [← is] at this
    dsimp only
    omega
  · exact Nat.le_of_eq (others _ (by simpa using other))

end Justified

end Quiesce
