import Quiesce.Examples
import Quiesce.Lemmas.Cache
import Quiesce.Lemmas.Disruption
import Quiesce.Lemmas.Exclusion

/-! What Quiesce promises, for any number of resources, queues, gangs, nodes, pools and pods.

The statements use only the definitions under `Spec/`. `Step`, in `Spec/Run.lean` and in
`Spec/Cache.lean`, names every premise. -/

namespace Quiesce

section Evictions

variable {rule : Rule}

/-- Quiesce's rule is one of those that the theorems below are about. -/
theorem quiesce_heeds (clauses : List Clause) : Rule.quiesce.Heeds clauses :=
  fun _ _ => List.not_mem_nil

theorem quiesce_keeps_the_order : Rule.quiesce.KeepsTheOrder := quiesce_heeds _

/-- The ranking leaves nobody out. -/
theorem every_placed_unit_has_a_standing {c : Cluster} {s unit} (placed : unit ∈ c.placedUnits s) :
    ∃ p ∈ c.ranking s, p.unit = unit := by
  simpa using Cluster.has_standing (List.contains_iff_mem.mpr placed)

/-- Every claim, move and release leaves fewer partial gangs, or as many and a better ranking. -/
theorem every_eviction_improves (keeps : rule.KeepsTheOrder) {w event w'}
    (step : Step rule w event w') (evicts : event.evicts) : w'.score < w.score :=
  step.score_lt keeps evicts

/-- Nothing else that the system does by itself undoes that. -/
theorem only_the_outside_worsens (keeps : rule.KeepsTheOrder) {w event w'}
    (step : Step rule w event w') (own : event ≠ .outside) : w'.score ≤ w.score :=
  step.score_le keeps own

/-- The outside may go on for ever, if it leaves what is declared alone and the score no worse. -/
theorem evictions_stop_unless_disturbed (keeps : rule.KeepsTheOrder) (run : Run rule)
    (disturbanceStops : Finitely run.Disturbed) : Finitely fun i => (run.event i).evicts := by
  obtain ⟨n, undisturbed⟩ := disturbanceStops
  have calm (i) (hi : i ≥ n) : (run.world (i + 1)).cluster.declared = (run.world i).cluster.declared
      ∧ (run.world (i + 1)).score ≤ (run.world i).score := Classical.byContradiction fun worse =>
    undisturbed i hi ⟨Classical.byContradiction fun own =>
      worse ⟨(run.step i).same_cluster own, only_the_outside_worsens keeps (run.step i) own⟩, worse⟩
  obtain ⟨m, level⟩ := falls_finitely (fun i => (run.world i).score) n
    (fun i hi => length_score (calm i hi).1) (fun i hi => (calm i hi).2)
  exact ⟨m, fun i hi evicts => level i hi (every_eviction_improves keeps (run.step i) evicts)⟩

/-- **No livelock.** A run with finitely many outside changes has finitely many evictions. -/
theorem evictions_stop (keeps : rule.KeepsTheOrder) (run : Run rule)
    (outsideStops : Finitely fun i => run.event i = .outside) :
    Finitely fun i => (run.event i).evicts :=
  have ⟨n, own⟩ := outsideStops
  evictions_stop_unless_disturbed keeps run ⟨n, fun i hi disturbed => own i hi disturbed.1⟩

/-- The same, said of pods and not of events: from some point on, no placed pod loses its place. -/
theorem placed_pods_stay (keeps : rule.KeepsTheOrder) (run : Run rule)
    (outsideStops : Finitely fun i => run.event i = .outside) :
    Finitely fun i => ¬ (run.world i).state.placedPods ⊆ (run.world (i + 1)).state.placedPods := by
  have ⟨m, calm⟩ := evictions_stop keeps run outsideStops
  have ⟨n, own⟩ := outsideStops
  exact ⟨n + m, fun i _ lost =>
    lost ((run.step i).placed_stay (own i (by omega)) (calm i (by omega)))⟩

/-- **No mutual reclaim.** Two gangs do not take each other's room for ever. -/
theorem no_mutual_reclaim (keeps : rule.KeepsTheOrder) (run : Run rule)
    (outsideStops : Finitely fun i => run.event i = .outside) (a b : Nat) :
    Finitely fun i => run.Takes a b i ∨ run.Takes b a i := by
  have ⟨n, calm⟩ := evictions_stop keeps run outsideStops
  refine ⟨n, fun i hi takes => calm i hi ?_⟩
  rcases takes with ⟨_, is | is, _⟩ | ⟨_, is | is, _⟩ <;> simp [is, Event.evicts]

/-- The rule does allow reclaim. -/
theorem some_run_reclaims :
    ∃ run : Run .quiesce, (∀ i, run.event i ≠ .outside) ∧ run.Takes 1 0 0 :=
  ⟨Example.reclaim, fun | 0 | 1 | 2 | _ + 3 => nofun, Example.second, .inl rfl, rfl, by decide⟩

/-- It is not enough that only starving gangs reclaim: with whole gangs as victims, two of them take
each other's room for ever, with no outside change at all. -/
theorem starving_only_loops :
    ∃ run : Run .starvingOnly, (∀ i, run.event i ≠ .outside)
      ∧ ¬ Finitely (run.Takes 0 1) ∧ ¬ Finitely (run.Takes 1 0) :=
  ⟨Example.loop, fun _ => Example.loopEvent_ne_outside _,
    fun ⟨n, stops⟩ => stops _ (by omega) (Example.loop_takes n).2,
    fun ⟨n, stops⟩ => stops _ (by omega) (Example.loop_takes n).1⟩

/-- It is not enough that a claimant outranks its victims, if it is charged to another pool once it
is placed: two gangs then take each other's room for ever. -/
theorem changing_charges_loops :
    ∃ run : Run ⟨[.fixedCharge]⟩, (∀ i, run.event i ≠ .outside)
      ∧ ¬ Finitely (run.Takes 0 1) ∧ ¬ Finitely (run.Takes 1 0) :=
  ⟨Example.recharge, fun _ => Example.rechargeEvent_ne_outside _,
    fun ⟨n, stops⟩ => stops _ (by omega) (Example.recharge_takes n).2,
    fun ⟨n, stops⟩ => stops _ (by omega) (Example.recharge_takes n).1⟩

/-- **Our own evictions never make a budget refuse one of them**, however stale its status is and
in whatever order they land. Only an outside step can bring that about. -/
theorem only_the_outside_causes_refusals (heeds : rule.Heeds [.desiredHealthy]) {w event w'}
    (step : Step rule w event w') (own : event ≠ .outside) :
    ∀ b ∈ w.cluster.disruptionBudgets, w'.state.MayRefuse b → w.state.MayRefuse b :=
  fun _ known => step.mayRefuse heeds own known

/-- It is not enough to keep within the evictions that a budget was last seen to allow. -/
theorem stale_budgets_refuse :
    ∃ run : Run ⟨[.desiredHealthy]⟩, (∀ i, run.event i ≠ .outside)
      ∧ ∃ b ∈ (run.world 2).cluster.disruptionBudgets,
        ¬ (run.world 2).state.MayRefuse b ∧ (run.world 3).state.MayRefuse b :=
  ⟨Example.overdraw, fun | 0 | 1 | 2 | _ + 3 => nofun, _, List.mem_cons_self,
    by simp only [State.mayRefuse_iff]; decide⟩

/-- **Only the outside ends a claim by a host port or anti-affinity.** No other step puts a pod
beside a claimant that it excludes, or a claimant beside such a pod. Bound pods are as safe. -/
theorem only_the_outside_excludes (holds : rule.HoldsRoom) {w event w'}
    (step : Step rule w event w') (own : event ≠ .outside) :
    w'.cluster.excluded w'.state ⊆ w.cluster.excluded w.state :=
  step.excluded holds own

/-- It is not enough that a start fits beside the pods that are bound. -/
theorem unheld_claims_are_excluded :
    ∃ run : Run ⟨[.claimed]⟩, (∀ i, run.event i ≠ .outside)
      ∧ (run.world 2).cluster.excluded (run.world 2).state = []
      ∧ ∃ p ∈ (run.world 3).state.pods, p.status = .claimed 0
        ∧ (run.world 3).cluster.resident p 0 ∈ (run.world 3).cluster.excluded (run.world 3).state :=
  ⟨Example.overtake, fun | 0 | 1 | 2 | _ + 3 => nofun, by decide⟩

end Evictions

namespace Deletion

variable {store : Store} {w w' : World}

/-- **No deleted pod is scheduled.** Once a deletion has been learnt, by event, relist or 404, that
UID is never bound, given room or evicted, whatever the lag and across relists and restarts. -/
theorem deleted_pods_are_never_scheduled (reached : Reachable store w) {act pod}
    (step : Step store w (.acts act pod) w') : pod ∉ w.learnt := by
  cases step with | act inCache => exact fun learnt => (reached.invariant.learnt _ learnt).1 inCache

/-- A write lands on the pod that it was meant for or on none, however late it is. -/
theorem no_write_lands_on_a_namesake (reached : Reachable store w) {write pod}
    (step : Step store w (.lands write pod) w') : pod = write.pod := by
  cases step with | land sent accepted => exact accepted.2.2 (reached.invariant.pinned _ sent)

/-- A 404 can overtake the watch, which then still shows the pod alive. -/
theorem some_deletion_is_learnt_early :
    ∃ store w pod, Reachable store w ∧ pod ∈ w.learnt ∧ store.tells w.watched (.seen pod) :=
  have ⟨w, early⟩ := Example.late_event
  ⟨_, w, _, early⟩

end Deletion

end Quiesce
