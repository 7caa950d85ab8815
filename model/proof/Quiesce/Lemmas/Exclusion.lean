import Quiesce.Lemmas.Step

/-! Whoever is placed keeps apart from all that stay, so no step excludes anyone. -/

namespace Quiesce

open Cluster

variable {rule : Rule} {c : Cluster} {s s' : State} {start : Start} {a b : Resident} {w w' : World}

theorem Topology.excludes_comm {t : Topology} : t.excludes a b = t.excludes b a := Bool.or_comm _ _

theorem mem_load {horizon : Horizon} : a ∈ c.load s horizon ↔ a ∈ s.foreign
    ∨ ∃ p ∈ s.pods, ∃ node, p.status.node horizon = some node ∧ c.resident p node = a := by
  simp [load]

theorem mem_load_edit {f : Pod → Status} : a ∈ c.load (s.edit f) .later ↔ a ∈ s.foreign
    ∨ ∃ p ∈ s.pods, ∃ node, (f p).node .later = some node ∧ c.resident p node = a := by
  simp [load, State.edit, resident, requests]

/-- Two pods that exclude each other after a change were both there before it. -/
def KeepsApart (c : Cluster) (s s' : State) : Prop :=
  ∀ a ∈ c.load s' .later, ∀ b ∈ c.load s' .later, a.uid ≠ b.uid → c.topology.excludes a b →
    a ∈ c.load s .later

theorem KeepsApart.excluded (h : KeepsApart c s s') : c.excluded s' ⊆ c.excluded s := by
  intro a
  simp only [Cluster.excluded, Topology.isExcluded, List.mem_filter, List.any_eq_true,
    Bool.and_eq_true, decide_eq_true_eq]
  exact fun ⟨ha, b, hb, other, excludes⟩ => ⟨h a ha b hb other excludes,
    b, h b hb a ha other.symm (Topology.excludes_comm ▸ excludes), other, excludes⟩

theorem excluded_edit {f : Pod → Status}
    (leaves : ∀ p node, (f p).node .later = some node → p.status.node .later = some node) :
    c.excluded (s.edit f) ⊆ c.excluded s :=
  KeepsApart.excluded fun a ha _ _ _ _ => by
    rw [mem_load_edit] at ha
    rw [mem_load]
    grind

theorem excluded_take {takes : Pod → Bool} : c.excluded (s.take takes) ⊆ c.excluded s :=
  excluded_edit fun p node => by
    cases takes p <;> cases p.status <;> simp [Status.taken, Status.node]

theorem excluded_withoutClaim : c.excluded (s.withoutClaim start) ⊆ c.excluded s :=
  excluded_edit fun p node => by cases start.nodeOf p <;> simp [Status.node]

/-- Seated pods keep apart from the load, and from each other. -/
theorem apart_of_canSeat {nodeOf : Pod → Option Nat} {pods : List Pod} {load : List Resident}
    (seated : c.canSeat (nodeOf · |>.toList) pods load) :
    ∀ p ∈ pods, ∀ node, nodeOf p = some node →
      (∀ b ∈ load, c.topology.excludes (c.resident p node) b = false)
      ∧ ∀ q ∈ pods, ∀ other, nodeOf q = some other → p.uid ≠ q.uid →
        c.topology.excludes (c.resident p node) (c.resident q other) = false := by
  induction pods generalizing load with
  | nil => simp
  | cons first pods ih =>
    simp only [canSeat, List.any_eq_true, Option.mem_toList, Bool.and_eq_true, Bool.not_eq_true',
      List.any_eq_false] at seated
    obtain ⟨own, its, ⟨-, apart⟩, rest⟩ := seated
    have ih := ih rest
    have := @Topology.excludes_comm
    simp only [List.forall_mem_cons] at ih ⊢
    grind

theorem excluded_put {status : Nat → Status} {horizon : Horizon}
    (there : ∀ node, (status node).node .later = some node)
    (counts : horizon = .later ∨ horizon = .laterWithStuck) (fits : c.fits s start horizon) :
    c.excluded (s.put start status) ⊆ c.excluded s := by
  let IsNew (a) := ∃ p ∈ s.podsIn start, ∃ node, start.nodeOf p = some node ∧ c.resident p node = a
  have origin (a) (ha : a ∈ c.load (s.put start status) .later) :
      a ∈ c.load s .later ∨ IsNew a := by
    rcases mem_load_edit.mp ha with foreign | ⟨p, mem, node, on, rfl⟩
    · exact .inl (mem_load.mpr (.inl foreign))
    cases h : start.nodeOf p with
    | none => exact .inl (mem_load.mpr (.inr ⟨p, mem, node, by simpa [h] using on, rfl⟩))
    | some _ =>
      exact .inr ⟨p, by simp [State.podsIn, mem, h], node, by simpa [h, there] using on, rfl⟩
  have counted (a) (ha : a ∈ c.load s .later) : a ∈ c.load s horizon :=
    mem_load.mpr ((mem_load.mp ha).imp_right fun ⟨p, mem, node, on, is⟩ =>
      ⟨p, mem, node, by rcases counts with rfl | rfl <;> cases hs : p.status <;>
        simp_all [Status.node], is⟩)
  refine KeepsApart.excluded fun a ha b hb other excludes => (origin a ha).resolve_right ?_
  rintro ⟨p, mem, node, its, rfl⟩
  have ⟨fromOld, fromNew⟩ := apart_of_canSeat fits p mem node its
  rcases origin b hb with old | ⟨q, mem, node, its, rfl⟩
  · simp [fromOld b (counted b old)] at excludes
  · simp [fromNew q mem node its other] at excludes

theorem excluded_start (holds : rule.HoldsRoom) (allowed : rule.allows (c.startBreaches s start)) :
    c.excluded (s.afterStart start) ⊆ c.excluded s := by
  have allowed := (Rule.allows_append.mp allowed).2
  split at allowed
  · have now := Rule.allows_broken.mp allowed
    simp only [List.forall_mem_cons] at now
    have ⟨fits, limit, reserved⟩ := And.intro (now.1 (holds _ (by simp)))
      (And.intro (now.2.1 (holds _ (by simp))) (now.2.2.1 (holds _ (by simp))))
    rename_i breaks
    rw [fits, limit, reserved] at breaks
    cases breaks
  · have claimed := Rule.allows_broken.mp allowed _ List.mem_cons_self (holds _ (by simp))
    rw [State.afterStart, ← State.put_withoutClaim]
    have fits := (Bool.and_eq_true_iff.mp claimed).1
    exact (excluded_put (fun _ => rfl) (by split <;> simp) fits).trans excluded_withoutClaim

theorem excluded_claim {claim : Claim} (holds : rule.HoldsRoom)
    (allowed : rule.allows (c.claimBreaches s claim)) :
    c.excluded (s.afterClaim claim) ⊆ c.excluded s := by
  have clauses := Rule.allows_broken.mp (Rule.allows_append.mp allowed).2
  simp only [List.forall_mem_cons] at clauses
  have enough := clauses.2.2.2.2.1 (holds _ (by simp))
  exact (excluded_put (fun _ => rfl) (.inr rfl) (Bool.and_eq_true_iff.mp enough).1).trans
    excluded_take

theorem Step.excluded {event : Event} (holds : rule.HoldsRoom) (step : Step rule w event w')
    (own : event ≠ .outside) : w'.cluster.excluded w'.state ⊆ w.cluster.excluded w.state := by
  cases step with
  | outside => exact absurd rfl own
  | background change =>
    refine KeepsApart.excluded fun a ha b hb other excludes => ?_
    refine Decidable.byContradiction fun new => ?_
    exact List.any_eq_false.mp (change.newcomersKeepApart a ha new) b hb (by simp_all)
  | choose => exact List.Subset.refl _
  | start allowed => exact excluded_start holds allowed
  | claim allowed => exact excluded_claim holds allowed
  | move givenUp allowed =>
    subst givenUp
    exact (excluded_claim holds allowed).trans excluded_withoutClaim
  | release => exact excluded_take

end Quiesce
