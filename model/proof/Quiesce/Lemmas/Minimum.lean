import Quiesce.Spec.Gang

/-! A gang's minimum is unharmed by gaining members, and by losing surplus ones. -/

namespace Quiesce

theorem sumBelow_le {f g : Nat → Nat} {n : Nat} (h : ∀ i < n, f i ≤ g i) :
    sumBelow f n ≤ sumBelow g n := by
  induction n with
  | zero => exact Nat.le_refl _
  | succ n ih => exact Nat.add_le_add (ih fun i hi => h i (by omega)) (h n (by omega))

/-- Losing only members beyond a quota leaves no more of it open. -/
theorem quota_left_le {quota : Nat} {n n' : Counts} {k : Nat}
    (h : ∀ s < k, n s ≤ n' s + beyond quota n s) :
    quota - sumBelow n' k ≤ quota - sumBelow n k := by
  induction k with
  | zero => exact Nat.le_refl _
  | succ k ih =>
    have := ih fun s hs => h s (by omega)
    have := h k (by omega)
    simp only [sumBelow, beyond] at *
    omega

namespace Gang

variable {g : Gang} {n n' : Counts}

/-- `n'` has, of each shape, at least as many as make up the minimum of `n`. -/
def KeepsMinimum (g : Gang) (n n' : Counts) : Prop := ∀ s < g.shapes.length, g.picked n s ≤ n' s

theorem keepsMinimum_of_le (h : ∀ s < g.shapes.length, n s ≤ n' s) : g.KeepsMinimum n n' :=
  fun s hs => Nat.le_trans (Nat.sub_le _ _) (h s hs)

theorem singles_le_beyond (s : Nat) : g.singles n s ≤ beyond g.needsOfAny (g.unneeded n) s := by
  unfold singles; split <;> omega

theorem unneeded_eq (s : Nat) : g.unneeded n s
    = n s - (g.needsOf (g.shape s).role - sumBelow (g.ofRole (g.shape s).role n) s) := by
  simp [unneeded, beyond, ofRole]

theorem singles_le_unneeded (s : Nat) : g.singles n s ≤ g.unneeded n s :=
  Nat.le_trans (singles_le_beyond s) (Nat.sub_le _ _)

theorem singles_le (s : Nat) : g.singles n s ≤ n s :=
  Nat.le_trans (singles_le_unneeded s) (unneeded_eq s ▸ Nat.sub_le _ _)

theorem shortfall_eq_zero_of_singles {s : Nat} (h : 0 < g.singles n s) : g.shortfall n = 0 := by
  unfold singles at h; split at h <;> omega

theorem KeepsMinimum.role (h : g.KeepsMinimum n n') (role : Nat) {k : Nat}
    (hk : k ≤ g.shapes.length) :
    g.needsOf role - sumBelow (g.ofRole role n') k
      ≤ g.needsOf role - sumBelow (g.ofRole role n) k := by
  refine quota_left_le fun s hs => ?_
  by_cases same : (g.shape s).role = role
  · subst same
    have kept := h s (by omega)
    have := singles_le_unneeded (g := g) (n := n) s
    show _ ≤ _ + g.unneeded n s
    simp only [ofRole, if_true, picked] at kept ⊢
    omega
  · simp [ofRole, same]

theorem KeepsMinimum.any (h : g.KeepsMinimum n n') {k : Nat} (hk : k ≤ g.shapes.length) :
    g.needsOfAny - sumBelow (g.unneeded n') k ≤ g.needsOfAny - sumBelow (g.unneeded n) k := by
  refine quota_left_le fun s hs => ?_
  have kept : n s - g.singles n s ≤ n' s := h s (by omega)
  have := h.role (g.shape s).role (k := s) (by omega)
  have := singles_le_beyond (g := g) (n := n) s
  rw [unneeded_eq, unneeded_eq]
  omega

theorem KeepsMinimum.shortfall_le (h : g.KeepsMinimum n n') : g.shortfall n' ≤ g.shortfall n :=
  Nat.add_le_add (sumBelow_le fun role _ => h.role role (Nat.le_refl _)) (h.any (Nat.le_refl _))

theorem shortfall_antitone (h : ∀ s < g.shapes.length, n s ≤ n' s) :
    g.shortfall n' ≤ g.shortfall n :=
  (keepsMinimum_of_le h).shortfall_le

/-- A single stays if as many members of its shape do as came before it. -/
theorem KeepsMinimum.single (h : g.KeepsMinimum n n') {s ordinal : Nat} (hs : s < g.shapes.length)
    (was : ordinal < g.singles n s) (stays : g.picked n s + ordinal < n' s) :
    ordinal < g.singles n' s := by
  have whole : g.shortfall n = 0 := shortfall_eq_zero_of_singles (s := s) (by omega)
  have whole' : g.shortfall n' = 0 := by have := h.shortfall_le; omega
  have := h.role (g.shape s).role (k := s) (by omega)
  have := h.any (k := s) (by omega)
  simp only [picked, singles, whole, whole', if_true, beyond, unneeded_eq s] at was stays ⊢
  omega

/-- A minimum that has members keeps some. -/
theorem KeepsMinimum.inhabited (h : g.KeepsMinimum n n') (needed : g.hasMinimum)
    (was : ∃ s < g.shapes.length, 0 < n s) : ∃ s < g.shapes.length, 0 < n' s := by
  by_cases whole : g.shortfall n = 0
  · refine Classical.byContradiction fun empty => ?_
    have := shortfall_antitone (g := g) (n := n') (n' := fun _ => 0) fun s hs =>
      Nat.le_of_not_lt fun present => empty ⟨s, hs, present⟩
    have := h.shortfall_le
    simp only [hasMinimum, decide_eq_true_eq] at needed
    omega
  · obtain ⟨s, hs, present⟩ := was
    have := h s hs
    simp only [picked, singles, whole, if_false] at this
    exact ⟨s, hs, by omega⟩

end Gang

end Quiesce
