import Quiesce.Spec.Run
import Quiesce.Lemmas.Minimum

/-! What moves do to the numbers of placed pods, and so to the units. -/

namespace Quiesce

namespace State

variable {s : State} {which which' : Status → Bool} {f f' : Pod → Status} {gang shape : Nat}

theorem count_eq : s.count which gang shape
    = s.pods.countP fun p => p.gang == gang && p.shape == shape && which p.status :=
  List.countP_eq_length_filter.symm

theorem count_edit : (s.edit f).count which gang shape
    = s.pods.countP fun p => p.gang == gang && p.shape == shape && which (f p) := by
  rw [count_eq, edit, List.countP_map]; rfl

theorem edit_edit : (s.edit f).edit f' = s.edit fun p => f' { p with status := f p } := by
  simp [edit, Function.comp_def]

theorem count_le_edit (h : ∀ p : Pod, which p.status → which (f p)) :
    s.count which gang shape ≤ (s.edit f).count which gang shape := by
  rw [count_edit, count_eq]
  exact List.countP_mono_left fun p _ => by have := h p; grind

theorem count_edit_eq (h : ∀ p : Pod, p.gang = gang → which (f p) = which p.status) :
    (s.edit f).count which gang = s.count which gang := by
  funext shape
  rw [count_edit, count_eq]
  exact List.countP_congr fun p _ => by have := h p; grind

theorem has_iff : s.has which gang ↔ ∃ p ∈ s.pods, p.gang = gang ∧ which p.status := by simp [has]

theorem has_edit : (s.edit f).has which gang ↔ ∃ p ∈ s.pods, p.gang = gang ∧ which (f p) := by
  simp [has, edit]

theorem countP_members (test : Pod → Bool) : (s.members gang shape).countP test
    = s.pods.countP fun p => p.gang == gang && p.shape == shape && p.status.isPlaced && test p := by
  simp only [members, those, List.countP_append, List.countP_filter]
  induction s.pods with
  | nil => rfl
  | cons p pods ih =>
    simp only [List.countP_cons, ← ih]
    cases p.status <;> simp [Status.isBound, Status.isClaimed, Status.isPlaced] <;> grind

theorem length_members : (s.members gang shape).length = s.placed gang shape := by
  simpa [placed, count_eq] using countP_members (s := s) (gang := gang) (shape := shape) fun _ =>
    true

theorem mem_members {p : Pod} (h : p ∈ s.members gang shape) :
    p ∈ s.pods ∧ p.gang = gang ∧ p.status.isPlaced := by
  simp only [members, those, List.mem_append, List.mem_filter] at h
  cases hs : p.status <;> simp_all [Status.isBound, Status.isClaimed, Status.isPlaced]

theorem bound_le_placed : s.bound gang shape ≤ s.placed gang shape := by
  rw [← length_members, members, List.length_append]
  exact Nat.le_add_right _ _

theorem placed_le_put {start : Start} {status : Nat → Status} (h : ∀ node, (status node).isPlaced) :
    s.placed gang shape ≤ (s.put start status).placed gang shape :=
  count_le_edit fun p hp => by cases start.nodeOf p <;> simp [*]

theorem placed_le_withPlaced {start : Start} :
    s.placed gang shape ≤ (s.withPlaced start).placed gang shape :=
  placed_le_put fun _ => rfl

theorem count_put_other {start : Start} {status : Nat → Status} (other : gang ≠ start.gang) :
    (s.put start status).count which gang = s.count which gang :=
  count_edit_eq fun p hp => by simp [Start.nodeOf, hp, other]

theorem put_withoutClaim {start : Start} {status : Nat → Status} :
    (s.withoutClaim start).put start status = s.put start status := by
  simp only [withoutClaim, put, edit_edit]
  congr 1; funext p
  cases h : start.nodeOf p with
  | none => simp [h]
  | some node => simp only [Start.nodeOf] at h ⊢; split at h <;> simp_all [Status.isPending]

/-- Only a start binds. -/
theorem bound_of_put {start : Start} {status : Nat → Status}
    (h : ∀ node, (status node).isBound = false)
    (has : (s.put start status).has Status.isBound gang) : s.has Status.isBound gang := by
  obtain ⟨p, mem, its, bound⟩ := has_edit.mp has
  exact has_iff.mpr ⟨p, mem, its, by cases hn : start.nodeOf p <;> simp_all⟩

/-- A pod that is bound after a claim was bound before it, and is no victim. -/
theorem bound_of_afterClaim {claim : Claim} (has : (s.afterClaim claim).has Status.isBound gang) :
    ∃ p ∈ s.pods, p.gang = gang ∧ p.status.isBound ∧ claim.takes p = false := by
  obtain ⟨p, mem, its, bound⟩ := has_edit.mp (bound_of_put (fun _ => rfl) has)
  refine ⟨p, mem, its, ?_⟩
  cases ht : claim.takes p <;> cases hs : p.status <;> simp_all [Status.taken, Status.isBound]

theorem mem_withPlaced_of_bound {start : Start} {p : Pod} (mem : p ∈ s.pods)
    (bound : p.status.isBound) :
    p ∈ (s.withPlaced start).pods := by
  have : start.nodeOf p = none := by
    cases hs : p.status <;> simp_all [Start.nodeOf, Status.isBound, Status.isPending]
  exact List.mem_map.mpr ⟨p, mem, by simp [this]⟩

/-- If a claim takes none of the first `n` members of a shape, at least `n` are placed after it. -/
theorem le_placed_afterClaim {claim : Claim} {n : Nat}
    (present : n ≤ (s.withPlaced claim.toStart).placed gang shape)
    (spared : ∀ p ∈ ((s.withPlaced claim.toStart).members gang shape).take n,
      claim.takes p = false) :
    n ≤ (s.afterClaim claim).placed gang shape := by
  have first := (List.take_sublist n ((s.withPlaced claim.toStart).members gang shape)).countP_le
    (p := (!claim.takes ·))
  rw [List.countP_eq_length.mpr (by simpa using spared), List.length_take, length_members,
    Nat.min_eq_left present, countP_members] at first
  refine Nat.le_trans first ?_
  simp only [afterClaim, withPlaced, put, take, edit_edit, placed, count_edit]
  simp only [edit, List.countP_map]
  refine List.countP_mono_left fun p _ h => ?_
  have spared : claim.takes p = false := by simp_all [Claim.takes]
  simp only [spared, Bool.false_eq_true, if_false]
  exact (Bool.and_eq_true_iff.mp h).1

theorem placed_eq_of_placedPods {s' : State} (same : s'.placedPods = s.placedPods) :
    s'.placed = s.placed := by
  funext gang shape
  have := congrArg (List.countP fun it => it.2.1 == gang && it.2.2 == shape) same
  simpa [placedPods, placed, count_eq, List.countP_filter, Function.comp_def] using this

end State

namespace Cluster

variable {c : Cluster} {s s' : State} {unit : UnitId}

theorem isPlaced_minimum {gang : Nat} : c.isPlaced s (.minimum gang)
    ↔ (c.gang gang).hasMinimum ∧ ∃ shape < (c.gang gang).shapes.length, 0
      < s.placed gang shape := by
  simp [isPlaced]

theorem isPlaced_single {gang shape ordinal : Nat} : c.isPlaced s (.single gang shape ordinal)
    ↔ shape < (c.gang gang).shapes.length ∧ ordinal
      < (c.gang gang).singles (s.placed gang) shape := by
  simp [isPlaced]

theorem mem_placedUnits : (c.placedUnits s).contains unit ↔ unit ∈ c.units ∧ c.isPlaced s unit := by
  simp [placedUnits]

theorem isPartial_iff {gang : Nat} :
    c.isPartial s gang ↔ s.has Status.isBound gang ∧ 0
      < (c.gang gang).shortfall (s.placed gang) := by
  simp [isPartial]

/-- With more pods placed, every unit is still there. -/
theorem placedUnits_mono (more : ∀ gang shape, s.placed gang shape ≤ s'.placed gang shape)
    (was : (c.placedUnits s).contains unit) : (c.placedUnits s').contains unit := by
  rw [mem_placedUnits] at was ⊢
  refine ⟨was.1, ?_⟩
  have keeps (gang) := Gang.keepsMinimum_of_le (g := c.gang gang) fun shape _ => more gang shape
  cases unit with
  | minimum gang =>
    have ⟨needed, present⟩ := isPlaced_minimum.mp was.2
    exact isPlaced_minimum.mpr ⟨needed, (keeps gang).inhabited needed present⟩
  | single gang shape ordinal =>
    have ⟨known, present⟩ := isPlaced_single.mp was.2
    have := more gang shape
    have := Gang.singles_le (g := c.gang gang) (n := s.placed gang) shape
    exact isPlaced_single.mpr ⟨known,
      (keeps gang).single known present (by unfold Gang.picked; omega)⟩

theorem shortfall_antitone (more : ∀ gang shape, s.placed gang shape ≤ s'.placed gang shape) :
    c.shortfall s' unit ≤ c.shortfall s unit := by
  cases unit with
  | minimum gang => exact Gang.shortfall_antitone fun shape _ => more gang shape
  | single => exact Nat.le_refl _

theorem ne_of_stranded {start : Start} {gang : Nat} (h : gang ∈ c.strandedFor s start) :
    gang ≠ start.gang := by
  simp only [strandedFor, List.mem_filter, Bool.and_eq_true, decide_eq_true_eq] at h
  exact h.2.1.1

theorem isPartial_of_stranded {start : Start} {gang : Nat} (h : gang ∈ c.strandedFor s start) :
    gang < c.gangs.length ∧ c.isPartial s gang := by
  simp only [strandedFor, isStranded, isDegraded, List.mem_filter, List.mem_range, Bool.and_eq_true,
    decide_eq_true_eq, Bool.not_eq_true'] at h
  obtain ⟨known, ⟨⟨⟨⟨bound, lacks⟩, _⟩, noClaims⟩, _⟩, _⟩ := And.intro h.1 h.2.1.2
  refine ⟨known, isPartial_iff.mpr ⟨bound,
    Nat.lt_of_lt_of_le lacks (Gang.shortfall_antitone fun shape _ => ?_)⟩⟩
  simp only [State.placed, State.bound, State.count_eq]
  refine List.countP_mono_left fun p mem => ?_
  have := List.any_eq_false.mp noClaims p mem
  cases hs : p.status <;> simp_all [Status.isBound, Status.isClaimed, Status.isPlaced]

end Cluster

end Quiesce
