import Quiesce.Lemmas.Pool

/-! What each step of the system does to the score. -/

namespace Quiesce

open Cluster

variable {rule : Rule} {c : Cluster} {s s' : State} {left : UnitId → Nat} {w w' : World} {event :
    Event}

theorem score_le_of_more (more : ∀ gang shape, s.placed gang shape ≤ s'.placed gang shape)
    (bound : ∀ gang, c.isPartial s' gang → s.has Status.isBound gang) :
    World.score ⟨c, s', left⟩ ≤ World.score ⟨c, s, left⟩ := by
  refine List.cons_le_cons_iff.mpr ((Nat.lt_or_eq_of_le ?_).imp_right (⟨·, ?_⟩))
  · refine List.countP_mono_left fun gang _ is => isPartial_iff.mpr ⟨bound gang is, ?_⟩
    exact Nat.lt_of_lt_of_le (isPartial_iff.mp is).2 (Gang.shortfall_antitone fun shape _ =>
      more gang shape)
  · refine tally_le (α := Position) (fun _ was => ?_) _ _
    exact ⟨placedUnits_mono more was, shortfall_antitone more, Nat.le_refl _⟩

theorem has_put_other {start : Start} {status : Nat → Status} {which : Status → Bool} {gang : Nat}
    (other : gang ≠ start.gang) : (s.put start status).has which gang ↔ s.has which gang := by
  rw [State.put, State.has_edit, State.has_iff]
  exact exists_congr fun p => and_congr_right fun _ => and_congr_right fun its => by
    simp [Start.nodeOf, its, other]

theorem start_score_le (keeps : rule.KeepsTheOrder) {start : Start}
    (allowed : rule.allows (c.startBreaches s start)) :
    World.score ⟨c, s.afterStart start, left⟩ ≤ World.score ⟨c, s, left⟩ := by
  refine score_le_of_more (fun _ _ => State.placed_le_put fun _ => rfl) fun gang is => ?_
  have ⟨has, lacks⟩ := isPartial_iff.mp is
  by_cases own : gang = start.gang
  · subst own
    have minimum := (Rule.allows_append.mp allowed).1
    simp only [placeBreaches, Rule.allows_broken, List.forall_mem_cons] at minimum
    have minimum := minimum.2.2.1 (keeps _ (by simp))
    simp only [isDegraded, Bool.or_eq_true, Bool.and_eq_true, decide_eq_true_eq] at minimum
    have := Gang.shortfall_antitone (g := c.gang start.gang) fun shape _ =>
      State.bound_le_placed (s := s.afterStart start) (gang := start.gang) (shape := shape)
    exact (minimum.resolve_left (by omega)).1.1
  · exact (has_put_other own).mp has

theorem release_score_lt {gang : Nat} (known : gang < c.gangs.length) (is : c.isPartial s gang) :
    World.score ⟨c, s.afterRelease gang, left⟩ < World.score ⟨c, s, left⟩ := by
  have bound {other} (has : (s.afterRelease gang).has Status.isBound other) :
      other ≠ gang ∧ s.has Status.isBound other := by
    obtain ⟨p, mem, rfl, bound⟩ := State.has_edit.mp has
    have : p.gang ≠ gang ∧ p.status.isBound := by
      by_cases p.gang = gang <;> cases hs : p.status <;>
        simp_all [Pod.isBoundIn, Status.taken, Status.isBound]
    exact ⟨this.1, State.has_iff.mpr ⟨p, mem, rfl, this.2⟩⟩
  refine List.cons_lt_cons_iff.mpr (.inl (countP_lt (fun other is => ?_) (List.mem_range.mpr known)
    (Bool.eq_false_iff.mpr fun is => (bound (isPartial_iff.mp is).1).1 rfl) is))
  have ⟨has, lacks⟩ := isPartial_iff.mp is
  have same : (s.afterRelease gang).placed other = s.placed other :=
    State.count_edit_eq fun p its => by simp [Pod.isBoundIn, its, (bound has).1]
  exact isPartial_iff.mpr ⟨(bound has).2, same ▸ lacks⟩

theorem Step.score_lt (keeps : rule.KeepsTheOrder) (step : Step rule w event w')
    (evicts : event.evicts) :
    w'.score < w.score := by
  cases step with
  | outside | background | choose | start => cases evicts
  | release known is => exact release_score_lt known is
  | claim allowed others =>
    have h := justified_of_allowed keeps allowed
    exact h.score_lt (fun _ _ => State.placed_le_withPlaced) (fun _ => id)
      (fun _ _ is => (isPartial_of_stranded is).2) others fun was => .inl (h.gains was)
  | @move c s _ _ _ claim givenUp allowed uses others =>
    subst givenUp
    refine (justified_of_allowed keeps allowed).score_lt
      (fun _ _ => by
        rw [State.withPlaced, State.put_withoutClaim]; exact State.placed_le_withPlaced)
      (fun _ => State.bound_of_put fun _ => rfl) (fun unit _ is => ?_) others fun _ => .inr uses
    have other := ne_of_stranded is
    have ⟨has, lacks⟩ := isPartial_iff.mp (isPartial_of_stranded is).2
    rw [State.placed, State.withoutClaim, State.count_put_other other] at lacks
    exact isPartial_iff.mpr ⟨(has_put_other other).mp has, lacks⟩

theorem Step.score_le (keeps : rule.KeepsTheOrder) (step : Step rule w event w')
    (own : event ≠ .outside) :
    w'.score ≤ w.score := by
  by_cases evicts : event.evicts
  · exact List.le_of_lt (step.score_lt keeps evicts)
  cases step with
  | outside => exact absurd rfl own
  | claim | move | release => exact absurd rfl evicts
  | choose allowed => exact choose_score_le keeps allowed
  | start allowed => exact start_score_le keeps allowed
  | background change =>
    refine score_le_of_more (fun _ _ => by
      rw [State.placed_eq_of_placedPods change.samePodsPlaced]; exact Nat.le_refl _)
      fun gang is => ?_
    obtain ⟨p, mem, rfl, bound⟩ := State.has_iff.mp (isPartial_iff.mp is).1
    exact change.bindsNothing p mem bound

theorem Step.same_cluster (step : Step rule w event w') (own : event ≠ .outside) :
    w'.cluster.declared = w.cluster.declared := by
  cases step <;> simp_all [declared, withPools]

theorem length_score (same : w'.cluster.declared = w.cluster.declared) :
    w'.score.length = w.score.length := by
  have same : w'.cluster.positions = w.cluster.positions :=
    (congrArg positions same : w'.cluster.declared.positions = w.cluster.declared.positions)
  simp [World.score, World.rankingScore, length_tally, same]

/-- A step that is neither outside nor an eviction takes no pod's place. -/
theorem Step.placed_stay (step : Step rule w event w') (own : event ≠ .outside)
    (calm : ¬ event.evicts) :
    w.state.placedPods ⊆ w'.state.placedPods := by
  cases step with
  | outside => exact absurd rfl own
  | claim | move | release => exact absurd rfl calm
  | choose => exact List.Subset.refl _
  | background change => exact change.samePodsPlaced ▸ List.Subset.refl _
  | @start c s _ start =>
    intro _ mem
    obtain ⟨p, among, rfl⟩ := List.mem_map.mp mem
    have ⟨mem, placed⟩ := List.mem_filter.mp among
    refine List.mem_map.mpr ⟨_, List.mem_filter.mpr ⟨List.mem_map_of_mem mem, ?_⟩, rfl⟩
    dsimp only
    cases start.nodeOf p
    · exact placed
    · rfl

end Quiesce
