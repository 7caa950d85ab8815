import Quiesce.Lemmas.Pods

/-! Every placed unit has a standing, since the spare round covers whatever is left. -/

namespace Quiesce.Cluster

open List

variable {c : Cluster} {s : State}

/-- The units that these positions cover whatever has been spent. -/
def unconditional (positions : List Position) : List UnitId :=
  positions.filterMap fun p => if !p.passedOver && p.budget.isNone then some p.unit else none

/-- Each is the predecessor of the next, and `before` that of the first. -/
def IsChain (c : Cluster) : (before : Option UnitId) → List UnitId → Prop
  | _, [] => True
  | before, unit :: rest => c.predecessor unit = before ∧ c.IsChain (some unit) rest

theorem chain_is_covered {placed : UnitId → Bool} (ahead covered : List Position)
    (chain : List UnitId) (before : Option UnitId) (linked : c.IsChain before chain)
    (offered : chain <+ unconditional ahead) (allPlaced : ∀ unit ∈ chain, placed unit)
    (begun : ∀ first ∈ before, ∃ p ∈ covered, p.unit = first) :
    ∀ unit ∈ chain, ∃ p ∈ covered
      ++ walk (fun done p => placed p.unit && c.admits done p) ahead covered,
      p.unit = unit := by
  induction ahead generalizing covered chain before with
  | nil => simp_all [unconditional]
  | cons p ahead ih =>
    have cases : chain <+ unconditional ahead ∨ ∃ rest, chain = p.unit :: rest
        ∧ rest <+ unconditional ahead ∧ p.passedOver = false ∧ p.budget = none := by
      simp only [unconditional, filterMap_cons] at offered
      by_cases free : (!p.passedOver && p.budget.isNone) = true
      · simp only [free, if_true] at offered
        exact (sublist_cons_iff.mp offered).imp_right fun ⟨rest, is, sub⟩ =>
          ⟨rest, is, sub, by simpa using free⟩
      · simp only [free] at offered
        exact .inl offered
    unfold walk
    rcases cases with later | ⟨rest, rfl, later, notPassed, noBudget⟩
    · split
      · have := ih (p :: covered) chain before linked later allPlaced (by grind)
        grind
      · exact ih covered chain before linked later allPlaced begun
    · split
      · have := ih (p :: covered) rest _ linked.2 later (by grind) (by simp)
        grind
      · rename_i refused
        have already : ∃ q ∈ covered, q.unit = p.unit := by
          have := allPlaced p.unit mem_cons_self
          cases before <;>
            simp_all [admits, Position.fits, coversPool, Position.guarantor, linked.1] <;> grind
        have := ih covered rest _ linked.2 later (by grind) (by simpa using already)
        grind

theorem sublist_flatMap {α β : Type} {l : List α} {x : α} (f : α → List β) (mem : x ∈ l) :
    f x <+ l.flatMap f :=
  sublist_flatten_of_mem (mem_map_of_mem mem)

theorem sublist_unconditional {chain : List UnitId} (sub : chain <+ c.units)
    (known : ∀ unit ∈ chain, unit.gang < c.gangs.length) : chain <+ unconditional c.positions := by
  refine Sublist.trans ?_ ((sublist_flatMap (x := Round.spare) _ (by simp [rounds])).filterMap _)
  simp only [filterMap_filterMap, filterMap_map]
  refine Sublist.trans ?_ (sub.filterMap _)
  clear sub
  induction chain with
  | nil => exact nil_sublist _
  | cons unit chain ih =>
    rw [filterMap_cons_some (b := unit)]
    · exact (ih fun it mem => known it (mem_cons_of_mem _ mem)).cons_cons _
    · simp [known unit mem_cons_self, budget, guard]

theorem isChain_singles (gang shape first count : Nat) :
    c.IsChain (c.predecessor (.single gang shape first))
      ((range' first count).map (.single gang shape)) := by
  induction count generalizing first with
  | zero => trivial
  | succ count ih => exact ⟨rfl, ih (first + 1)⟩

theorem known_of_shapes {gang : Nat} (h : 0 < (c.gang gang).shapes.length) :
    gang < c.gangs.length :=
  Nat.lt_of_not_le fun past => by simp [Cluster.gang, getElem?_eq_none past] at h

theorem solo_has_no_minimum {g : Gang} (solo : g.solo) : g.hasMinimum = false := by
  have zero (n) : sumBelow (fun _ => 0) n = 0 := by induction n <;> simp_all [sumBelow]
  simp [Gang.hasMinimum, Gang.shortfall, Gang.needsOf, Gang.needsOfAny, solo, zero]

/-- A single comes after its minimum and its like of lower ordinals. -/
theorem chain_sublist_units {gang shape ordinal : Nat}
    (mem : .single gang shape ordinal ∈ c.units) :
    (if (c.gang gang).hasMinimum then [.minimum gang] else [])
      ++ (range (ordinal + 1)).map (.single gang shape) <+ c.units := by
  obtain ⟨ranked, it, declared, slot⟩ :
      gang ∈ c.gangsByRank ∧ ∃ it, (it, shape) ∈ (c.gang gang).shapes.zipIdx ∧ ordinal
        < it.slots := by
    simp only [units, unitsOf, mem_append, mem_filter, mem_flatMap, mem_cons, mem_map,
      mem_range] at mem
    grind
  have all : .minimum gang :: (range (ordinal + 1)).map (.single gang shape)
    <+ c.gangsByRank.flatMap c.unitsOf :=
    Sublist.trans (Sublist.cons_cons _ (((range_sublist.mpr slot).map _).trans
      (sublist_flatMap (fun (it : Shape × Nat) =>
      (range it.1.slots).map (UnitId.single gang it.2)) declared)))
      (sublist_flatMap c.unitsOf ranked)
  refine Sublist.trans ?_ ((all.filter _).append (all.filter _))
  cases solo : (c.gang gang).solo
  · split <;> simp [isSurplus, filter_map, Function.comp_def, solo, filter_eq_self.mpr,
      filter_eq_nil_iff.mpr]
  · simp [isSurplus, filter_map, Function.comp_def, solo, solo_has_no_minimum solo,
      filter_eq_self.mpr,
      filter_eq_nil_iff.mpr]

theorem has_standing {unit : UnitId} (placed : (c.placedUnits s).contains unit) :
    (c.ranking s).any (·.unit == unit) := by
  suffices ∃ chain, unit ∈ chain ∧ c.IsChain none chain ∧ chain <+ c.units
      ∧ ∀ it ∈ chain, it.gang < c.gangs.length ∧ c.isPlaced s it by
    obtain ⟨chain, mem, linked, sub, all⟩ := this
    have ⟨p, among, is⟩ :=
      chain_is_covered (placed := (c.placedUnits s).contains) c.positions [] chain none
      linked (sublist_unconditional sub fun it mem => (all it mem).1)
      (fun it mem => mem_placedUnits.mpr ⟨sub.subset mem, (all it mem).2⟩) nofun unit mem
    exact any_eq_true.mpr ⟨p, among, by simp [is]⟩
  have ⟨mem, is⟩ := mem_placedUnits.mp placed
  cases unit with
  | minimum gang =>
    have ⟨_, _, known, _⟩ := isPlaced_minimum.mp is
    exact ⟨[_], mem_cons_self, ⟨rfl, trivial⟩, singleton_sublist.mpr mem,
      forall_mem_singleton.mpr ⟨known_of_shapes (Nat.zero_lt_of_lt known), is⟩⟩
  | single gang shape ordinal =>
    have ⟨known, below⟩ := isPlaced_single.mp is
    have hasShapes := known_of_shapes (Nat.zero_lt_of_lt known)
    have := Gang.singles_le (g := c.gang gang) (n := s.placed gang) shape
    refine ⟨_, by simp, ?_, chain_sublist_units mem, fun it among => ?_⟩
    · have linked := isChain_singles (c := c) gang shape 0 (ordinal + 1)
      rw [predecessor, ← range_eq_range'] at linked
      split
      · exact ⟨rfl, by simpa [*] using linked⟩
      · simpa [*] using linked
    · simp only [mem_append, mem_ite_nil_right, mem_singleton, mem_map, mem_range] at among
      rcases among with ⟨needed, rfl⟩ | ⟨i, lower, rfl⟩
      · exact ⟨hasShapes, isPlaced_minimum.mpr ⟨needed, shape, known, by omega⟩⟩
      · exact ⟨hasShapes, isPlaced_single.mpr ⟨known, by omega⟩⟩

end Quiesce.Cluster
