/-! Lists of numbers of one length cannot fall for ever in dictionary order. -/

namespace Quiesce

theorem acc_of_length (n : Nat) :
    ∀ l : List Nat, l.length = n → Acc (fun a b : List Nat => a.length = b.length ∧ a < b) l := by
  induction n with
  | zero =>
    intro l h
    cases List.eq_nil_of_length_eq_zero h
    exact ⟨_, fun _ h => absurd h.2 (List.not_lt_nil _)⟩
  | succ n ih =>
    suffices ∀ x (l : List Nat), l.length = n →
        Acc (fun a b : List Nat => a.length = b.length ∧ a < b) (x :: l) from
      fun | x :: l, h => this x l (by simpa using h)
    intro x
    induction x using Nat.strongRecOn with | _ x smallerHead
    intro l h
    induction ih l h with | intro l _ smallerTail
    refine ⟨_, fun | y :: m, ⟨same, less⟩ => ?_⟩
    have : m.length = l.length := by simpa using same
    rcases List.cons_lt_cons_iff.mp less with head | ⟨rfl, tail⟩
    · exact smallerHead y head m (by omega)
    · exact smallerTail m ⟨this, tail⟩ (by omega)

/-- A score that never rises after step `n` falls only finitely often. -/
theorem falls_finitely (score : Nat → List Nat) (n : Nat)
    (length : ∀ i ≥ n, (score (i + 1)).length = (score i).length)
    (neverRises : ∀ i ≥ n, score (i + 1) ≤ score i) :
    ∃ m, ∀ i ≥ m, ¬ score (i + 1) < score i := by
  have later (i : Nat) (hi : i ≥ n) (d : Nat) :
      (score (i + d)).length = (score i).length ∧ score (i + d) ≤ score i := by
    induction d with
    | zero => exact ⟨rfl, List.le_refl _⟩
    | succ d ih =>
      exact ⟨(length (i + d) (by omega)).trans ih.1,
        List.le_trans (neverRises (i + d) (by omega)) ih.2⟩
  suffices ∀ l, ∀ i ≥ n, score i = l → ∃ m, ∀ i ≥ m, ¬ score (i + 1) < score i from
    this _ n (Nat.le_refl _) rfl
  intro l
  induction acc_of_length _ l rfl with | intro l _ ih
  rintro i hi rfl
  by_cases falls : ∃ j ≥ i, score (j + 1) < score j
  · obtain ⟨j, hj, falls⟩ := falls
    obtain ⟨d, rfl⟩ := Nat.exists_eq_add_of_le hj
    refine ih _ ⟨(later i hi (d + 1)).1, ?_⟩ (i + (d + 1)) (by omega) rfl
    rcases List.le_iff_lt_or_eq.mp (later i hi d).2 with less | same
    · exact List.lt_trans falls less
    · exact same ▸ falls
  · exact ⟨i, fun j hj h => falls ⟨j, hj, h⟩⟩

theorem countP_lt {α : Type} {p q : α → Bool} {l : List α} {x : α}
    (mono : ∀ x, p x → q x) (mem : x ∈ l) (hp : p x = false) (hq : q x) :
    l.countP p < l.countP q := by
  obtain ⟨a, b, rfl⟩ := List.append_of_mem mem
  have := List.countP_mono_left (l := a) fun x _ => mono x
  have := List.countP_mono_left (l := b) fun x _ => mono x
  simp [hp, hq]
  omega

end Quiesce
