import Quiesce.Spec.Score

/-! The prefix lemma: whether a unit is covered depends only on the units covered before it.

Nothing here knows what a budget is. `admits` is any test, and `old`, `counted` and `new` say which
units are placed before a move, with its claimant counted, and after it. -/

namespace Quiesce

variable {α : Type}

theorem length_tally (covers : List α → α → Bool) (weight : α → Nat × Nat) (ahead covered :
    List α) :
    (tally covers weight ahead covered).length = 3 * ahead.length := by
  induction ahead generalizing covered with
  | nil => rfl
  | cons p ahead ih => unfold tally; split <;> simp [ih] <;> omega

/-- Placing more never worsens the ranking. -/
theorem tally_le {admits : List α → α → Bool} {old new : α → Bool} {w w' : α → Nat × Nat}
    (stays : ∀ p, old p → new p ∧ (w' p).1 ≤ (w p).1 ∧ (w' p).2 ≤ (w p).2) (ahead covered :
      List α) :
    tally (fun c p => new p && admits c p) w' ahead covered
      ≤ tally (fun c p => old p && admits c p) w ahead covered := by
  induction ahead generalizing covered with
  | nil => exact List.le_refl _
  | cons p ahead ih =>
    have := stays p
    have := ih covered
    have := ih (p :: covered)
    unfold tally
    cases admits covered p <;> cases ho : old p <;> cases hn : new p <;>
      simp_all [List.cons_le_cons_iff] <;> grind

/-- A list up to and including the first that passes a test. -/
def through (test : α → Bool) (l : List α) : List α := l.take (l.findIdx test + 1)

/-- If all that is covered up to the claimant stays, and the claimant gains, the ranking improves,
whatever becomes of the rest. -/
theorem tally_lt {admits : List α → α → Bool} {old counted new isClaimant : α → Bool}
    {w w' : α → Nat × Nat} (counts : ∀ p, old p → counted p)
    (ahead covered : List α)
    (found : (walk (fun c p => counted p && admits c p) ahead covered).any isClaimant)
    (stays : ∀ p ∈ through isClaimant (walk (fun c p => counted p && admits c p) ahead covered),
      new p ∧ (w' p).1 ≤ (w p).1
        ∧ (isClaimant p → old p → (w' p).1 < (w p).1 ∨ (w' p).2 < (w p).2)
        ∧ (isClaimant p = false → (w' p).2 ≤ (w p).2)) :
    tally (fun c p => new p && admits c p) w' ahead covered
      < tally (fun c p => old p && admits c p) w ahead covered := by
  induction ahead generalizing covered with
  | nil => simp [walk] at found
  | cons p ahead ih =>
    unfold walk at found stays
    unfold tally
    by_cases h : (counted p && admits covered p) = true
    · simp only [h, if_true] at found stays
      have ⟨hn, _, gains, same⟩ := stays p (by simp [through])
      have ha : admits covered p := by simp_all
      cases ho : old p
      · simp [hn, ha, List.cons_lt_cons_iff]
      · simp only [hn, ha, Bool.and_self, if_true, List.cons_lt_cons_iff, true_and]
        cases hc : isClaimant p
        · have rest :=
            ih (p :: covered) (by simpa only [List.any_cons, hc, Bool.false_or] using found)
            fun q hq => stays q (by
              simp only [through, List.findIdx_cons, hc, cond_false, List.take_succ_cons]
              exact List.mem_cons_of_mem _ hq)
          have := same hc
          simp only [rest, and_true]
          omega
        · have := gains hc ho
          by_cases (w' p).1 < (w p).1
          · exact .inr (.inl ‹_›)
          · exact .inr (.inr ⟨by omega, .inl (by omega)⟩)
    · simp only [h] at found stays
      have rest := ih covered found stays
      have ho : (old p && admits covered p) = false := by
        have := counts p
        cases ho : old p <;> simp_all
      simp only [ho]
      split <;> simp [List.cons_lt_cons_iff, rest]

/-- What a walk has accepted so far was accepted on the strength of nothing else. -/
theorem accepted_of_mem_take {covers : List α → α → Bool} {p : α} (ahead covered : List α) (n : Nat)
    (mem : p ∈ (walk covers ahead covered).take n) :
    ∃ before, covers before p
      ∧ ∀ q ∈ before, q ∈ covered ∨ q ∈ (walk covers ahead covered).take n := by
  induction ahead generalizing covered n with
  | nil => simp [walk] at mem
  | cons first ahead ih =>
    unfold walk at mem ⊢
    by_cases h : covers covered first
    · simp only [h, if_true] at mem ⊢
      match n with
      | 0 => simp at mem
      | n + 1 =>
        rcases List.mem_cons.mp mem with rfl | mem
        · exact ⟨covered, h, fun _ => .inl⟩
        · have ⟨before, accepted, among⟩ := ih _ n mem
          exact ⟨before, accepted, fun q hq => by have := among q hq; grind⟩
    · simp only [h] at mem ⊢
      exact ih _ n mem

theorem findIdx_lt_of_mem_take {test : α → Bool} {x : α} (passes : test x) :
    ∀ (l : List α) (n : Nat), x ∈ l.take n → l.findIdx test < n
  | [], _, mem | _ :: _, 0, mem => by simp at mem
  | y :: l, n + 1, mem => by
    have := findIdx_lt_of_mem_take passes l n
    grind

end Quiesce
